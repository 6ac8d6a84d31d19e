"""Each mention of a table reads the version that its own options select, or is refused."""

import uuid

import pyarrow as pa
import pytest

import pennon
from support import run_python, write_table
from support.remote.folder_store import buckets_in
from support.remote.loopback import Server
from support.spark import SERIES, load, plan_text
from support.spark.pins import (
    LATEST,
    QUERIES,
    add_catalog,
    assert_each_mention_has_its_pin,
    ids,
    ids_of_each,
    write_history,
)

TABLE = "past.t"


@pytest.fixture(scope="module")
def history(spark, tmp_path_factory):
    root = tmp_path_factory.mktemp("past")
    add_catalog(spark, "past", impl="dir", root=root)
    return write_history(root / "t.lance")


@pytest.fixture
def moving(spark, history, request):
    """A table of two versions, in the catalog under the test's name. The tag `live` is at 1."""
    path = history.parent / f"{request.node.name}.lance"
    write_table(path, {"id": [0]}).tags.create("live", 1)
    yield f"past.{request.node.name}", write_table(path, {"id": [1]}, mode="append")
    spark.catalog.clearCache()


def test_each_option_that_selects_data(spark, history):
    assert_each_mention_has_its_pin(spark, TABLE, history)


@pytest.mark.parametrize("query", QUERIES)
def test_two_versions_in_one_query(spark, history, query):
    spark.read.option("version", 1).table(TABLE).createOrReplaceTempView("oldest")
    old = f"{TABLE} WITH (version = 1)" if SERIES >= (4, 0) else "oldest"
    assert ids(spark.sql(query.format(t=TABLE, old=old))) == QUERIES[query]


def test_a_number_with_a_leading_zero_is_a_tag(spark, history):
    mentions = [f"{TABLE} VERSION AS OF {pin}" for pin in ("1", "'01'")]
    assert ids_of_each(spark, mentions) == [[0], [0, 1]]


def test_a_cached_result_does_not_outlive_its_tag_or_its_branch(spark, moving):
    name, table = moving
    side = table.create_branch("side", 1)

    def frames():
        options = [{"tag": "live"}, {"branch": "side"}, {"version": 1}]
        return [spark.read.options(**each).table(name) for each in options]

    cached = [frame.cache() for frame in frames()]
    assert [frame.count() for frame in cached] == [1, 1, 1]
    table.tags.update("live", 2)
    write_table(side.uri, {"id": [10]}, mode="append")
    assert [ids(frame) for frame in frames()] == [[0, 1], [0, 10], [0]]
    assert ids(spark.table(name)) == [0, 1]
    for frame in [*cached, frames()[2]]:
        assert "InMemoryTableScan" in plan_text(frame.where("id >= 0"))
        assert ids(frame) == [0]


def test_a_cached_table_does_not_serve_its_pins(spark, moving):
    name, table = moving
    spark.sql(f"CACHE TABLE {name}")
    assert ids(spark.read.option("tag", "live").table(name)) == [0]
    assert "InMemoryRelation" in plan_text(spark.table(name))
    write_table(table.uri, {"id": [2]}, mode="append").tags.update("live", 3)
    assert ids(spark.read.option("tag", "live").table(name)) == LATEST


if SERIES < (4, 0):

    def test_a_client_of_spark_connect_is_refused_a_table_by_name(spark, history):
        """Its DataFrames are resolved together. The server marks their threads as is done here."""
        jvm = spark._jvm
        artifacts = getattr(getattr(jvm.org.apache.spark, "JobArtifactSet$"), "MODULE$")
        client = artifacts.getClass().getDeclaredField("currentClientSessionState")
        client.setAccessible(True)
        state = jvm.org.apache.spark.JobArtifactState("client", jvm.scala.Option.empty())
        client.get(artifacts).set(jvm.scala.Some(state))
        try:
            with pytest.raises(Exception, match="past.t by its name.* Spark Connect .* load()"):
                plan_text(spark.table(TABLE))
            assert "Version: 3" in plan_text(spark.read.format("pennon").load(str(history)))
        finally:
            client.get(artifacts).remove()

else:

    def test_the_tables_of_create_table(spark, history):
        spark.sql(f"CREATE TABLE created USING pennon LOCATION '{history}'")
        assert_each_mention_has_its_pin(spark, "created", history)

    def test_each_way_to_mention_a_table(spark, history):
        spark.sql(f"CREATE TEMPORARY VIEW brief AS SELECT * FROM {TABLE} WITH (tag = 'second')")
        spark.sql(f"CREATE VIEW lasting AS SELECT * FROM {TABLE} WITH (version = 1)")
        now = "TIMESTAMP AS OF timestamp_seconds(4e9)"
        mentions = {
            "brief": [0, 1],
            "lasting": [0],
            TABLE: LATEST,
            "IDENTIFIER('past' || '.t') WITH (version = 1)": [0],
            f"{TABLE} WITH (versionAsOf = 2, branch = 'side')": [0, 10],
            f"{TABLE} VERSION AS OF 2": [0, 1],
            f"{TABLE} VERSION AS OF 2 WITH (branch = 'side')": [0, 10],
            f"{TABLE} {now}": LATEST,
            f"{TABLE} {now} WITH (branch = 'side')": [0, 10],
        }
        for order in (list(mentions), list(mentions)[::-1]):
            assert ids_of_each(spark, order) == [mentions[mention] for mention in order]
        changes = f"TABLE {TABLE} EXCEPT SELECT * FROM {TABLE} WITH (version = 1)"
        spark.sql(f"CREATE TABLE changes USING parquet AS {changes}")
        spark.sql(f"INSERT INTO changes {changes}")
        assert ids(spark.table("changes")) == [1, 1, 2, 2]
        assert ids(spark.sql(f"EXECUTE IMMEDIATE '{changes}'")) == [1, 2]
        assert ids(spark.sql(f"SELECT * FROM ({changes}) WHERE id > ?", [1])) == [2]

    def test_a_later_mention_has_its_options_checked(spark, history):
        for options, message in [("verison = 1", "unknown option"), ("version = 9", "1 to 3")]:
            with pytest.raises(Exception, match=message):
                spark.sql(f"SELECT * FROM {TABLE}, {TABLE} WITH ({options})")

    def test_a_pin_holds_where_the_latest_version_is_refused(spark, history):
        path = history.parent / "logged.lance"
        key = pa.field("id", pa.int64(), False, {"lance-schema:unenforced-primary-key": "true"})
        table = write_table(path, pa.table([[1]], pa.schema([key])))
        table.initialize_mem_wal()
        table.tags.create("committed", 2)
        spark.sql(f"CREATE TABLE logged USING pennon LOCATION '{path}'")
        with table.mem_wal_writer(str(uuid.uuid4())) as writer:
            writer.put(pa.table([[2]], pa.schema([key])))
        assert ids(load(spark, path, version=2)) == [1]
        assert ids(spark.sql("SELECT * FROM past.logged VERSION AS OF 2")) == [1]
        for name in ("past.logged", "logged"):
            assert ids(spark.read.option("version", 2).table(name)) == [1]
            pinned = [f"{name} WITH (version = 1)", f"{name} WITH (tag = 'committed')"]
            assert ids_of_each(spark, pinned) == [[1], [1]]
            for mentions in [[name], [*pinned, name], [*pinned, f"{name} WITH (batch_size = 1)"]]:
                with pytest.raises(Exception, match="MemWAL.*pin version 2"):
                    ids_of_each(spark, mentions)

    def test_a_view_takes_no_pin(spark, history):
        spark.sql(f"CREATE TEMPORARY VIEW direct USING pennon OPTIONS (path '{history}')")
        spark.sql(f"CREATE VIEW inner_query AS SELECT (SELECT max(id) FROM {TABLE}) AS id")
        for view in ("direct", "inner_query"):
            with pytest.raises(Exception, match=f"{view} is a view, and Spark passes no pin"):
                spark.read.option("version", 1).table(view)
        assert ids(spark.read.option("fetchsize", 1).table("direct")) == LATEST

    def test_other_sources_keep_their_options(spark, tmp_path):
        (tmp_path / "rows.csv").write_text("a;b\n")
        spark.sql(f"CREATE TABLE words (x string, y string) USING csv LOCATION '{tmp_path}'")
        words = spark.sql("SELECT * FROM words WITH (sep = ';', version = 1)")
        assert tuple(words.first()) == ("a", "b")

    def test_a_pin_is_resolved_at_once_and_has_its_versions_columns(spark, moving):
        name, table = moving
        write_table(table.uri, {"other": ["x"]}, mode="overwrite")
        frame = spark.read.option("tag", "live").table(name)
        table.tags.update("live", 3)
        assert [tuple(row) for row in frame.select("*", "_rowid").collect()] == [(0, 0)]

    def test_one_query_resolves_a_tag_once(spark, history):
        serve, asked = buckets_in(history.parent.parent), []

        def counting(request):
            asked.append(request.path)
            return serve(request)

        with Server(counting) as store:
            keys = {"endpoint": store.url, "allow_http": "true", "skip_signature": "true"}
            keys = {f"storage.{key}": value for key, value in (keys | {"region": "x"}).items()}
            add_catalog(spark, "far", impl="dir", root=f"s3://{history.parent.name}", **keys)
            tagged = "SELECT id FROM far.t WITH (tag = 'second'"
            assert ids(spark.sql(f"{tagged}) WHERE id IN ({tagged}, batch_size = 1))")) == [0, 1]
        assert sum("second.json" in path for path in asked) == 1

    def in_a_new_jvm(history, folder, way):
        """What a query on two versions gives for each kind of named table, and then load()."""
        code = """
            import sys
            from pathlib import Path

            from support.spark import load, running_spark
            from support.spark.pins import add_catalog, ids

            way, jar, history, folder = *sys.argv[1:3], *map(Path, sys.argv[3:])
            with running_spark(folder, [], {} if way == "ADD JAR" else {way: jar}) as spark:
                if way == "ADD JAR":
                    spark.sql(f"ADD JAR {jar}")
                add_catalog(spark, "past", impl="dir", root=history.parent)
                spark.sql(f"CREATE TABLE created USING pennon LOCATION '{history}'")
                for t in ("past.t", "created"):
                    try:
                        print(ids(spark.sql(f"TABLE {t} EXCEPT FROM {t} WITH (version = 1)")))
                    except Exception as error:
                        print(str(error).splitlines()[1])
                print(ids(load(spark, "t", catalog="past", version=1)))
        """
        arguments = [way, *pennon.spark.jars(), history, folder]
        return run_python(code, *arguments, timeout=600).splitlines()

    def test_the_jar_on_the_drivers_class_path(history, tmp_path):
        answers = in_a_new_jvm(history, tmp_path, "spark.driver.extraClassPath")
        assert answers == ["[1, 2]", "[1, 2]", "[0]"]

    def test_a_jar_that_is_added_later_reads_no_table_by_name(history, tmp_path):
        *refusals, loaded = in_a_new_jvm(history, tmp_path, "ADD JAR")
        assert ["began without pennon-spark.jar" in line for line in refusals] == [True, True]
        assert loaded == "[0]"
