"""save(), SQL and writeTo() each commit one version, or nothing."""

import itertools

import pytest
from pyspark.sql.functions import col, lit

import pennon
from support import write_table
from support.spark import SERIES, extended_session, load, plan_text
from support.spark.pins import add_catalog, ids
from support.spark.writes import data_files, save, stored, stored_ids

NAMES = (f"written{number}" for number in itertools.count())
VECTOR = "v.arrow.fixed-size-list.size"


@pytest.fixture
def lake(spark, tmp_path):
    """The name of a catalog of tmp_path. Spark never reads a catalog's settings twice."""
    name = next(NAMES)
    add_catalog(spark, name, impl="dir", root=tmp_path)
    return name


def failing(spark):
    """Its first task succeeds."""
    return spark.range(0, 4, 1, 2).selectExpr("if(id < 3, id, raise_error('on purpose')) AS id")


def test_each_mode_of_save(spark, tmp_path):
    for mode in ("error", "ignore", "append", "overwrite"):
        save(spark.range(0, 3, 1, 2), tmp_path / mode, mode)
        assert (stored_ids(tmp_path / mode), stored(tmp_path / mode).version) == ([0, 1, 2], 1)
    path, more = tmp_path / "error", spark.range(3, 5)
    with pytest.raises(Exception, match="already"):
        save(more, path)
    save(failing(spark), path, "ignore")
    save(more, path, "append", tag="longer")
    save(more.withColumn("new", lit("x")), path, "overwrite")
    assert stored(path).version == 3
    assert stored(path).to_table().to_pydict() == {"id": [3, 4], "new": ["x", "x"]}
    assert ids(load(spark, path, tag="longer")) == [0, 1, 2, 3, 4]


def test_no_rows_make_a_table_without_fragments(spark, tmp_path):
    save(spark.range(0, 9, 1, 3).where("id < 0"), tmp_path)
    assert (stored(tmp_path).schema.names, stored(tmp_path).get_fragments()) == (["id"], [])


def test_an_append_matches_columns_as_insert_does(spark, tmp_path):
    save(spark.sql("SELECT 1L id, array(1F, 2F) v, 'a' note"), tmp_path, **{VECTOR: 2})
    save(spark.sql("SELECT array(3D, 4D) V, 2 ID"), tmp_path, "append", **{VECTOR: 2})
    assert stored(tmp_path).to_table().to_pylist()[1] == {"id": 2, "v": [3, 4], "note": None}
    for query, options, message in [
        ("SELECT 3 id, 'red' colour", {}, "'colour' is not in the table"),
        ("SELECT 3 id, array(1F) v", {}, "'v' .*length"),
        ("SELECT 3 id", {VECTOR: 3}, "no array 'v' of that fixed size"),
    ]:
        with pytest.raises(Exception, match=message):
            save(spark.sql(query), tmp_path, "append", **options)
    assert (stored(tmp_path).version, len(data_files(tmp_path))) == (2, 2)


def test_the_options_of_a_write(spark, tmp_path):
    options = {"stable_row_ids": True, "file_format": "2.1", "compression": "small"}
    save(spark.range(0, 10, 1, 1), tmp_path, max_rows_per_file=4, tag="first", **options)
    table = stored(tmp_path)
    assert [part.count_rows() for part in table.get_fragments()] == [4, 4, 2]
    assert (table.data_storage_version, table.has_stable_row_ids) == ("2.1", True)
    pennon.open(tmp_path).create_branch("side")
    save(spark.range(10, 11), tmp_path, "append", branch="side")
    assert load(spark, tmp_path, branch="side").count() == 11
    for wrong, message in [
        ({"tag": "first"}, "first"),
        ({"version": 1}, "unknown option 'version'"),
        ({"compression": "zip"}, "must be fast or small"),
        ({VECTOR: 2}, "names no column that is an array"),
    ]:
        with pytest.raises(Exception, match=message):
            save(spark.range(1), tmp_path, "overwrite", **wrong)
    with pytest.raises(Exception, match="has no partitions"):
        spark.range(1).write.format("lance").partitionBy("id").mode("append").save(str(tmp_path))
    assert stored(tmp_path).version == 1


def test_a_tables_life_in_sql(spark, lake, tmp_path):
    table, path = f"{lake}.t", tmp_path / "t.lance"
    spark.sql(
        f"CREATE TABLE {table} (id bigint NOT NULL COMMENT 'key', v array<float>, s varchar(2)) "
        f"COMMENT 'things' TBLPROPERTIES ('{VECTOR}' = '2')"
    )
    schema = stored(path).schema
    assert (schema.field("id").nullable, schema.field("v").type.list_size) == (False, 2)
    described = {tuple(row) for row in spark.sql(f"DESCRIBE EXTENDED {table}").collect()}
    assert {("id", "bigint", "key"), ("Comment", "things", "")} <= described

    spark.sql(f"INSERT INTO {table} VALUES (1, array(1, 2), 'a'), (2, null, null)")
    spark.sql(f"INSERT INTO {table} SELECT id + 2, v, s FROM {table}")
    assert ids(spark.table(table)) == [1, 2, 3, 4]
    for row, message in [("null, null, null", "(?i)null"), ("5, null, 'abc'", "length")]:
        with pytest.raises(Exception, match=message):
            spark.sql(f"INSERT INTO {table} VALUES ({row})")
    spark.sql(f"INSERT OVERWRITE {table} SELECT * FROM {table} WHERE id > 2")
    assert (stored_ids(path), stored(path).version) == ([3, 4], 4)
    assert stored(path).schema.equals(schema, check_metadata=True)
    spark.sql(f"TRUNCATE TABLE {table}")
    assert stored_ids(path) == []

    spark.sql(f"DROP TABLE {table}")
    spark.sql(f"DROP TABLE IF EXISTS {table}")
    assert not path.exists()


def test_create_and_replace_are_one_commit(spark, lake, tmp_path):
    table, path = f"{lake}.t", tmp_path / "t.lance"
    create = f"CREATE TABLE {table} USING pennon OPTIONS (tag 'first') AS SELECT * FROM range(3)"
    spark.sql(f"EXPLAIN {create}").collect()
    assert not path.exists()
    with pytest.raises(Exception, match="on purpose"):
        failing(spark).writeTo(table).create()
    assert not spark.catalog.tableExists(table)
    with pytest.raises(Exception, match="TABLE_OR_VIEW_NOT_FOUND"):
        spark.range(1).writeTo(table).replace()

    spark.sql(create)
    with pytest.raises(Exception, match="TABLE_OR_VIEW_ALREADY_EXISTS"):
        spark.sql(create)
    with pytest.raises(Exception, match="on purpose"):
        failing(spark).writeTo(table).replace()
    assert (stored_ids(path), stored(path).version) == ([0, 1, 2], 1)
    spark.sql(f"REPLACE TABLE {table} AS SELECT id * 2 AS id, 'x' AS s FROM {table}")
    assert (stored_ids(path), stored(path).version) == ([0, 2, 4], 2)
    spark.sql(f"CREATE OR REPLACE TABLE {table} (other int)")
    assert (stored(path).schema.names, stored(path).version) == (["other"], 3)
    assert ids(spark.sql(f"SELECT * FROM {table} VERSION AS OF 'first'")) == [0, 1, 2]


def test_drop_table_removes_the_name_that_a_failed_write_leaves(spark, tmp_path):
    session = extended_session(spark)
    add_catalog(session, "failed", impl="dir", root=tmp_path)
    session.sql("CREATE NAMESPACE failed.n")
    for namespace in ("failed", "failed.n"):
        with pytest.raises(Exception, match="on purpose"):
            failing(session).coalesce(1).writeTo(f"{namespace}.t").create()
        session.sql(f"DROP TABLE {namespace}.t")
        assert session.sql(f"SHOW TABLES IN {namespace}").collect() == []
        with pytest.raises(Exception, match="TABLE_OR_VIEW_NOT_FOUND"):
            session.sql(f"DROP TABLE {namespace}.t")
    session.sql("DROP TABLE IF EXISTS failed.missing.t")
    assert [entry.name for entry in tmp_path.iterdir()] == ["__manifest"]


def test_write_to_and_save_as_table(spark, lake, tmp_path):
    table, path = f"{lake}.t", tmp_path / "t.lance"
    spark.range(1).write.saveAsTable(table)
    spark.table(table).selectExpr("id + 1 AS id").writeTo(table).option("tag", "two").append()
    spark.range(2, 3).write.mode("append").option("tag", "three").saveAsTable(table)
    save(spark.range(3, 4), "t", "append", catalog=lake)
    assert stored_ids(path) == [0, 1, 2, 3]
    assert {name: tag["version"] for name, tag in stored(path).tags.list().items()} == {
        "two": 2,
        "three": 3,
    }
    spark.range(4, 5).writeTo(table).overwrite(lit(True))
    spark.range(5, 6).writeTo(table).overwritePartitions()
    assert (stored_ids(path), stored(path).version) == ([5], 6)
    with pytest.raises(Exception, match="overwrite by filter"):
        spark.range(1).writeTo(table).overwrite(col("id") > 0)


def test_what_a_catalog_refuses(spark, lake, tmp_path):
    spark.sql(f"CREATE TABLE {lake}.t (id bigint)")
    for command, message in [
        ("CREATE TABLE {}.u (id int) PARTITIONED BY (id)", "has no partitions"),
        ("CREATE TABLE {}.u (id int) USING json", "none in the format json"),
        ("CREATE TABLE {}.u (id int) LOCATION '/elsewhere'", "chooses the locations"),
        ("CREATE TABLE {}.u (id int) TBLPROPERTIES (colour = 'red')", "unknown option 'colour'"),
        ("CREATE TABLE {}.u (id int) OPTIONS (storage.region 'eu')", "no storage option"),
        ("CREATE TABLE {}.u (`a.b` int)", "a.b"),
        ("CREATE NAMESPACE {}.n COMMENT 'kept'", "no properties of a namespace"),
        ("ALTER TABLE {}.t ADD COLUMN more int", "cannot alter"),
        ("UPDATE {}.t SET id = 1", "UPDATE is not supported"),
    ]:
        with pytest.raises(Exception, match=message):
            spark.sql(command.format(lake))
    assert pennon.Catalog("dir", root=tmp_path).tables() == ["t"]


def test_namespaces(spark, lake, tmp_path):
    for command in ("NAMESPACE {}.a", "NAMESPACE IF NOT EXISTS {}.a", "NAMESPACE {}.a.b"):
        spark.sql(f"CREATE {command.format(lake)}")
    spark.range(2).writeTo(f"{lake}.a.b.t").create()
    catalog = pennon.Catalog("dir", root=tmp_path)
    assert pennon.open(catalog=catalog, namespace="a.b", table="t").count_rows() == 2
    with pytest.raises(Exception, match="not empty"):
        spark.sql(f"DROP NAMESPACE {lake}.a")
    spark.sql(f"DROP NAMESPACE {lake}.a CASCADE")
    assert catalog.namespaces() == []


@pytest.mark.on_executors
def test_delete_from(spark, lake, tmp_path):
    table, path = f"{lake}.t", tmp_path / "t.lance"
    write_table(path, {"id": range(12), "s": ["a", None, "b"] * 4}, max_rows_per_file=4)
    files = data_files(path)
    for condition, is_in_engine, left in [
        ("s <> 'a' AND id < 6", True, [0, 1, 3, 4, 6, 7, 8, 9, 10, 11]),
        ("id % 4 = 3", False, [0, 1, 4, 6, 8, 9, 10]),
        ("id IN (SELECT id * 2 FROM range(3)) OR upper(s) = 'B'", False, [1, 6, 9, 10]),
        ("id % 4 = 3", False, [1, 6, 9, 10]),
        ("true", True, []),
    ]:
        command = spark.sql(f"DELETE FROM {table} WHERE {condition}")
        assert ("PennonDelete" not in plan_text(command)) == is_in_engine
        assert stored_ids(path) == left
    assert data_files(path) == files


def test_a_view_sees_its_own_changes_unless_it_is_pinned(spark, tmp_path):
    write_table(tmp_path, {"id": [1]})
    pennon.open(tmp_path).create_branch("side")
    for view, options in [("own", ""), ("side", ", branch 'side'"), ("old", ", version 1")]:
        spark.sql(
            f"CREATE OR REPLACE TEMP VIEW {view} USING pennon OPTIONS (path '{tmp_path}'{options})"
        )
    spark.sql("INSERT INTO own VALUES (2), (3)")
    spark.sql("DELETE FROM own WHERE id = 2")
    spark.sql("INSERT INTO side VALUES (10), (11)")
    spark.sql("DELETE FROM side WHERE id IN (1, 11)")
    assert [ids(spark.table(view)) for view in ("own", "side", "old")] == [[1, 3], [10], [1]]
    for command in ("INSERT INTO old VALUES (4)", "DELETE FROM old WHERE id = 1"):
        with pytest.raises(Exception, match="where it is pinned"):
            spark.sql(command)
    assert stored_ids(tmp_path) == [1, 3]


def test_a_delete_through_an_old_view_is_from_the_latest_version(spark, tmp_path):
    write_table(tmp_path, {"id": [1, 2]})
    load(spark, tmp_path).createOrReplaceTempView("aged")
    pennon.open(tmp_path).append([{"id": 1}, {"id": 3}])
    spark.sql("DELETE FROM aged WHERE id = 1")
    assert ids(spark.table("aged")) == stored_ids(tmp_path) == [2, 3]
    pennon.write([{"id": "2"}], tmp_path, mode="overwrite")
    with pytest.raises(Exception, match="PennonException"):
        spark.sql("DELETE FROM aged WHERE id = 2")
    assert stored_ids(tmp_path) == ["2"]


def test_a_change_through_a_view_of_a_branch_spares_the_main_line(spark, lake, tmp_path):
    path = tmp_path / "t.lance"
    write_table(path, {"id": [1, 2]})
    pennon.open(path).create_branch("side")
    spark.read.option("branch", "side").table(f"{lake}.t").createOrReplaceTempView("aside")
    if SERIES >= (4, 0):
        spark.sql("INSERT INTO aside VALUES (1), (3)")
        spark.sql("DELETE FROM aside WHERE id = 1")
        assert ids(load(spark, path, branch="side")) == [2, 3]
    else:
        for change in ("INSERT INTO aside VALUES (3)", "DELETE FROM aside WHERE id = 1"):
            with pytest.raises(Exception, match="use load"):
                spark.sql(change)
        loaded = load(spark, "t", catalog=lake, branch="side")
        loaded.createOrReplaceTempView("aside")
        spark.sql("INSERT INTO aside VALUES (3)")
        assert ids(load(spark, path, branch="side")) == [1, 2, 3]
    assert stored_ids(path) == [1, 2]


def test_a_cached_table_shows_what_is_written_to_it(spark, lake):
    table = f"{lake}.t"
    spark.range(2).writeTo(table).create()
    spark.sql(f"CACHE TABLE {table}")
    try:
        spark.sql(f"INSERT INTO {table} VALUES (2)")
        assert ids(spark.table(table)) == [0, 1, 2]
        spark.sql(f"DELETE FROM {table} WHERE id = 0")
        assert ids(spark.table(table)) == [1, 2]
        spark.sql(f"CACHE TABLE {table}")
        spark.sql(f"DELETE FROM {table} WHERE id = 1")
        assert ids(spark.table(table)) == [2]
    finally:
        spark.catalog.clearCache()


if SERIES >= (4, 0):

    def test_the_options_of_insert_are_not_those_of_its_query(spark, lake, tmp_path):
        table, path = f"{lake}.t", tmp_path / "t.lance"
        write_table(path, {"id": [1]})
        pennon.open(path).create_branch("side").append([{"id": 10}])
        spark.sql(f"INSERT INTO {table} WITH (tag = 'two') SELECT id + 1 FROM {table}")
        spark.sql(f"INSERT INTO {table} WITH (branch = 'side') SELECT id + 20 FROM {table}")
        spark.sql(f"INSERT INTO {table} SELECT id FROM {table} WITH (branch = 'side')")
        assert ids(load(spark, path, tag="two")) == [1, 2]
        assert ids(load(spark, path, branch="side")) == [1, 10, 21, 22]
        assert stored_ids(path) == [1, 1, 2, 10, 21, 22]

    def test_the_options_of_insert_into_a_view_are_refused(spark, tmp_path):
        write_table(tmp_path, {"id": [1]})
        load(spark, tmp_path).createOrReplaceTempView("plain")
        load(spark, tmp_path).createOrReplaceGlobalTempView("plain")
        for view in ("Plain", "global_temp.plain"):
            with pytest.raises(Exception, match="passes no option of INSERT"):
                spark.sql(f"INSERT OVERWRITE {view} WITH (branch = 'side') VALUES (2)")
        assert stored_ids(tmp_path) == [1]

    def test_a_table_of_sparks_own_catalog(spark, tmp_path):
        write_table(tmp_path, {"id": [1]})
        spark.sql(f"CREATE TABLE outside USING pennon LOCATION '{tmp_path}'")
        spark.sql("INSERT INTO outside VALUES (2), (3)")
        spark.sql("DELETE FROM outside WHERE id % 3 = 1")
        assert ids(spark.table("outside")) == [2, 3]
        writer = spark.range(1).write.format("pennon").option("path", str(tmp_path))
        for name, mode in [("outside", "overwrite"), ("another", "error")]:
            with pytest.raises(Exception, match="use save"):
                writer.saveAsTable(name, mode=mode)
        spark.sql("DROP TABLE outside")
        assert stored_ids(tmp_path) == [2, 3]
