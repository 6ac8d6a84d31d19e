"""Finding a table and a version of it: by path, by options in every spelling, and by catalog."""

import datetime

import lance
import pytest
from pyspark.errors import AnalysisException

import pennon
from support import write_table
from support.remote.catalogs import CREDENTIAL, MockRest, write_catalog
from support.remote.folder_store import buckets_in
from support.remote.loopback import Server
from support.spark import SERIES, configured, load, plan_text, scan_node
from support.spark.pins import add_catalog, commit_time, ids, write_history


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    return write_history(tmp_path_factory.mktemp("lake") / "history.lance")


@pytest.fixture(scope="module")
def lake(spark, tmp_path_factory):
    """The root of the catalog `lake`, whose tables have 3 rows in version 1 and 6 in version 2."""
    root = tmp_path_factory.mktemp("catalog")
    client = write_catalog(root)
    lance.dataset(namespace_client=client, table_id=["shop", "items"]).tags.create("first", 1)
    add_catalog(spark, "lake", impl="dir", root=root)
    return root


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 1, 2]),
        ({"version": 1}, [0]),
        ({"lance.version": 1}, [0]),
        ({"VERSION": 1, "lance.version": 1}, [0]),
        ({"versionAsOf": 2}, [0, 1]),
        ({"versionAsOf": "second"}, [0, 1]),
        ({"tag": "second"}, [0, 1]),
        ({"lance.tag": "second"}, [0, 1]),
        ({"branch": "side"}, [0, 10]),
        ({"branch": "side", "version": 1}, [0]),
        ({"as_of": "2999-01-01"}, [0, 1, 2]),
        ({"block_size": 4096, "storage.aws_region": "eu-west-1"}, [0, 1, 2]),
    ],
    ids=str,
)
def test_pins(spark, history, options, expected):
    assert ids(load(spark, history, **options)) == expected


def test_a_time_without_an_offset_is_in_the_sessions_zone(spark, history):
    second = commit_time(pennon.open(history), 2)
    assert ids(load(spark, history, as_of=second.isoformat())) == [0, 1]
    with configured(spark, {"spark.sql.session.timeZone": "+09:00"}):
        local = (second + datetime.timedelta(hours=9)).replace(tzinfo=None)
        assert ids(load(spark, history, timestampAsOf=str(local))) == [0, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"version": 1, "lance.version": 2}, "version=1 and lance.version=2 conflict"),
        ({"tag": "a", "lance.tag": "b"}, "conflict"),
        ({"version": 1, "versionAsOf": 2}, "given both as 1 and as 2"),
        ({"version": 1, "lance.tag": "second"}, "at most one"),
        ({"version": 0}, "version must be a whole number from 1 on"),
        ({"version": "latest"}, "version must be a whole number"),
        ({"version": 9}, "has no version 9; its versions are: 1 to 3"),
        ({"tag": "third"}, "second"),
        ({"as_of": "yesterday"}, "must be a time such as"),
        ({"as_of": "2026-02-30"}, "must be a time such as"),
        ({"verison": 1}, "unknown option 'verison'"),
        ({"lance.namespace": "shop"}, "needs the option catalog"),
        ({"lance.catalog": "lake"}, "not a location"),
        ({"batch_size": -1}, "batch_size must be a whole number from 1 to"),
        ({"split_bytes": "big"}, "a size such as"),
        ({"pushDownFilters": "no"}, "true or false"),
        ({"fullTextQuery": "word"}, "call pennon_search"),
        ({"nearest": "{}"}, "call Pennon.nearest"),
    ],
    ids=str,
)
def test_no_option_is_dropped(spark, history, options, message):
    with pytest.raises(Exception, match=message):
        load(spark, history, **options)


def test_a_failure_has_the_engines_status(spark, tmp_path):
    with pytest.raises(Exception, match="🚩.lance") as caught:
        load(spark, tmp_path / "🚩.lance")
    assert caught.value.java_exception.status() == "not_found"
    with pytest.raises(Exception, match="hdfs") as caught:
        load(spark, "hdfs://127.0.0.1/items.lance")
    assert caught.value.java_exception.reason().get() == "storage_scheme"
    with pytest.raises(Exception, match="takes one table"):
        spark.read.format("pennon").load(["a.lance", "b.lance"])
    with pytest.raises(Exception, match="name the table"):
        spark.read.format("pennon").load()


def test_the_alias_and_a_view(spark, history):
    assert ids(spark.read.format("lance").option("lance.version", 1).load(str(history))) == [0]
    spark.sql(f"CREATE TEMPORARY VIEW second USING pennon OPTIONS (path '{history}', version 2)")
    assert ids(spark.table("second")) == [0, 1]
    if SERIES >= (4, 0):
        spark.sql(f"CREATE TABLE kept USING pennon OPTIONS (tag 'second') LOCATION '{history}'")
        assert ids(spark.table("kept")) == [0, 1]
        spark.sql(f"CREATE TABLE latest USING pennon COMMENT 'all' LOCATION '{history}'")
        assert ids(spark.table("latest")) == [0, 1, 2]
        assert ids(spark.read.option("version", 1).table("latest")) == [0]


if SERIES >= (4, 0):  # Spark 3.5 keeps no table of such a source

    def test_the_options_of_create_table_hold_for_its_scans(spark, history):
        options = "pushDownFilters false, batch_size 2, version 2"
        spark.sql(f"CREATE TABLE tuned USING pennon OPTIONS ({options}) LOCATION '{history}'")
        for reader, batch_size in [(spark.read, 2), (spark.read.option("BATCH_SIZE", 5), 5)]:
            frame = reader.table("tuned").where("id > 0")
            plan = scan_node(frame).scan().nativeScanPlan().get()
            assert (plan.getBatchSize(), plan.hasPushedFilterSql()) == (batch_size, False)
            assert ids(frame) == [1]
        with pytest.raises(Exception, match="given both as 2 and as 1"):
            spark.read.option("version", 1).table("tuned").collect()
        with pytest.raises(Exception, match="go with load"):
            spark.read.option("namespace", "other").table("tuned").collect()


def test_a_frame_keeps_its_time_when_the_sessions_zone_changes(spark, history):
    frame = load(spark, history, as_of="2200-01-01")
    with configured(spark, {"spark.sql.session.timeZone": "+09:00"}):
        assert ids(frame) == [0, 1, 2]


def test_a_frame_keeps_its_version_while_the_table_and_its_tag_move(spark, tmp_path):
    path = tmp_path / "moving.lance"
    write_table(path, {"id": [1, 2]}).tags.create("live", 1)
    latest, tagged = load(spark, path), load(spark, path, tag="live")
    write_table(path, {"other": ["x"]}, mode="overwrite").tags.update("live", 2)
    assert ids(latest) == ids(tagged) == [1, 2]
    assert "Version: 1" in plan_text(tagged)
    assert load(spark, path, tag="live").columns == ["other"]


def test_a_cached_result_serves_only_its_own_version_of_its_own_table(spark, tmp_path):
    path = tmp_path / "t.lance"
    write_table(path, {"id": [1]})
    add_catalog(spark, "cached", impl="dir", root=tmp_path)
    named = spark.table("cached.t")
    assert load(spark, path).cache().count() == 1
    assert "InMemoryTableScan" in plan_text(load(spark, path))
    write_table(path, {"id": [2]}, mode="append")
    assert (ids(named), ids(spark.table("cached.t")), ids(load(spark, path))) == (
        [1],
        [1, 2],
        [1, 2],
    )
    path.rename(tmp_path / "old")
    write_table(path, {"id": [3]})
    assert ids(load(spark, path)) == [3]
    spark.catalog.clearCache()


def test_listing_a_catalog(spark, lake):
    assert [row[0] for row in spark.sql("SHOW NAMESPACES IN lake").collect()] == ["shop", "unused"]
    assert spark.sql("SHOW NAMESPACES IN lake.shop").first()[0] == "shop.`eu.west`"
    tables = spark.sql("SHOW TABLES IN lake.shop").collect()
    assert [row.tableName for row in tables] == ["a$b", "items", "soon"]
    odd = spark.table("lake.shop.`eu.west`.`größe 5%41?#&.v2```")
    assert odd.first().name == "shop/eu.west/größe 5%41?#&.v2`"
    with pytest.raises(AnalysisException, match="TABLE_OR_VIEW_NOT_FOUND"):
        spark.table("lake.shop.none")
    with pytest.raises(AnalysisException, match="SCHEMA_NOT_FOUND"):
        spark.sql("SHOW TABLES IN lake.none").collect()


def test_time_travel_in_sql(spark, lake):
    table = pennon.open(catalog=pennon.Catalog("dir", root=lake), namespace="shop", table="items")
    first = commit_time(table, 1).isoformat()
    for clause in ["VERSION AS OF 1", "VERSION AS OF 'first'", f"TIMESTAMP AS OF '{first}'"]:
        assert ids(spark.sql(f"SELECT * FROM lake.shop.items {clause}")) == [0, 1, 2]
    assert spark.table("lake.shop.items").count() == 6
    with pytest.raises(Exception, match="its versions are"):
        spark.sql("SELECT * FROM lake.shop.items VERSION AS OF 7")


def test_one_query_reads_two_versions(spark, lake):
    old, new = "lake.shop.items VERSION AS OF 1", "lake.shop.items"
    answers = [f"(SELECT {f} FROM {t})" for f in ("count(*)", "count(id + 1)") for t in (old, new)]
    assert tuple(spark.sql(f"SELECT {', '.join(answers)}").first()) == (3, 6, 3, 6)
    assert spark.sql(f"SELECT id FROM {old} UNION ALL SELECT id FROM {new}").count() == 9


def test_a_pin_among_the_options_of_a_catalogs_table(spark, lake):
    for option in ({"version": 1}, {"lance.tag": "first"}, {"versionAsOf": 1}):
        assert ids(spark.read.options(**option).table("lake.shop.items")) == [0, 1, 2]
    with pytest.raises(Exception, match="unknown option 'verison'"):
        spark.read.option("verison", 1).table("lake.shop.items").collect()
    with pytest.raises(Exception, match="go with load"):
        spark.read.option("namespace", "unused").table("lake.shop.items").collect()


@pytest.mark.parametrize(
    ("name", "namespace"),
    [("items", "shop"), ("shop.items", None), ("lake.shop.items", "shop"), ("shop.items", "shop")],
)
def test_feasts_spelling_of_a_catalogs_table(spark, lake, name, namespace):
    options = {"lance.catalog": "lake", "lance.version": 1}
    options |= {"lance.namespace": namespace} if namespace else {}
    assert ids(spark.read.format("lance").options(**options).load(name)) == [0, 1, 2]


def test_wrong_names(spark, lake):
    with pytest.raises(Exception, match="conflict"):
        load(spark, "shop.items", catalog="lake", namespace="unused")
    with pytest.raises(Exception, match="spark.sql.catalog.sea is not set"):
        load(spark, "items", catalog="sea")
    with pytest.raises(Exception, match="in backticks"):
        load(spark, "shop..items", catalog="lake")


def test_the_settings_of_lance_sparks_catalog(spark, lake):
    add_catalog(
        spark, "theirs", "org.lance.spark.LanceNamespaceSparkCatalog", impl="dir", root=lake
    )
    assert load(spark, "shop.items", catalog="theirs").count() == 6
    add_catalog(spark, "below", impl="dir", root=lake, parent="shop/eu.west", parent_delimiter="/")
    assert spark.sql("SHOW TABLES IN below").first().tableName == "größe 5%41?#&.v2`"
    add_catalog(spark, "flat", impl="dir", root=lake, single_level_ns="true")
    assert spark.sql("SHOW NAMESPACES IN flat").first()[0] == "default"
    assert spark.table("flat.default.top").count() == 6


@pytest.mark.on_executors
def test_executors_reach_a_rest_catalog_and_a_store_and_no_plan_shows_a_secret(spark, history):
    keys = {"aws_access_key_id": "id", "aws_secret_access_key": "hush-key", "allow_http": "true"}
    uri = f"s3://{history.parent.name}/history.lance"
    with (
        Server(buckets_in(history.parent.parent)) as store,
        MockRest({("shop", "items"): {"location": uri}}) as rest,
    ):
        rest.needs_token = True
        keys |= {"aws_endpoint": store.url, "aws_region": "eu-west-1"}
        settings = {f"storage.{key}": value for key, value in keys.items()}
        add_catalog(spark, "web", impl="rest", credential=CREDENTIAL, **rest.options, **settings)
        for frame in (spark.table("web.shop.items"), load(spark, uri, **keys)):
            assert ids(frame) == [0, 1, 2]
            assert "hush" not in frame._jdf.queryExecution().toString()
            descriptor = scan_node(frame).scan().nativeScanPlan().get()
            assert "hush" not in descriptor.getPlanJson()
            assert dict(descriptor.getStorageOptions()) == keys
        with pytest.raises(Exception, match="verison"):
            load(spark, uri, verison=1, **keys)


def test_an_unstable_file_format_is_refused_by_load(spark, tmp_path):
    write_table(tmp_path, {"id": [1]}, file_format="2.3")
    with pytest.raises(Exception, match=r"2\.3"):
        load(spark, tmp_path)
