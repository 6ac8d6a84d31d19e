"""Comet's operators read our scan directly, and a scan that Comet does not run says why."""

import datetime

import pytest
from pyspark.sql.functions import udf

import pennon.spark
from support.hosts import plain_table
from support.spark import configured, load, plan_text
from support.spark.comet import (
    SCAN,
    SWITCH,
    WITHOUT_COMET,
    consumers,
    final_plan,
    operators_above_scans,
)
from support.spark.joins import PER_DAY, create_star, run_star, total_of
from support.tables import write_table

pytestmark = pytest.mark.usefixtures("items")

AGGREGATE = "SELECT st.x, sum(price), max(name) FROM {t} GROUP BY ALL"
JOIN = "SELECT /*+ %s(b) */ a.id, b.vector FROM {t} a JOIN {t} b ON a.st.x = b.id"
# Each query, and the operators that read its scans.
QUERIES = {
    "filter": ("SELECT * FROM {t} WHERE hash(id) % 5 = 0", ["CometFilter"]),
    "pushed filter": ("SELECT sum(price) FROM {t} WHERE id > 1500", ["CometHashAggregate"]),
    "aggregate": (AGGREGATE, ["CometProject"]),
    "embeddings": ("SELECT id, vector[0] * vector[1], size(vector) FROM {t}", ["CometProject"]),
    "shuffled embeddings": ("SELECT /*+ REPARTITION(3, id) */ * FROM {t}", ["CometExchange"]),
    "sort": ("SELECT * FROM {t} SORT BY name", ["CometSort"]),
    "top": ("SELECT * FROM {t} ORDER BY price DESC LIMIT 7", ["CometTakeOrderedAndProjectExec"]),
    "broadcast join": (JOIN % "BROADCAST", ["CometProject", "CometBroadcastExchange"]),
    "merge join": (JOIN % "MERGE", ["CometProject", "CometExchange"]),
    "union": ("SELECT * FROM {t} UNION ALL SELECT * FROM {t}", ["CometUnion"] * 2),
    "coalesce": ("SELECT /*+ COALESCE(1) */ * FROM {t}", ["CometCoalesce"]),
    "no columns": ("SELECT sum(2) FROM {t}", ["CometHashAggregate"]),
    "no rows": ("SELECT sum(price) FROM {t} WHERE name = 'none'", ["CometHashAggregate"]),
    "extremes": ("SELECT min(name), max(price), count(name) FROM {t}", ["CometProject"]),
    "offset": ("SELECT sum(id) FROM (SELECT id FROM {t} OFFSET 1500)", ["CometHashAggregate"]),
    "rows": ("SELECT * FROM {t}", ["CometColumnarToRow"]),
}


def rows(frame):
    return sorted(frame.collect(), key=repr)


def on_parquet(spark, query):
    with configured(spark, WITHOUT_COMET):
        return rows(spark.sql(query.format(t="copy")))


def explained(frame, mode):
    return frame._sc._jvm.PythonSQLUtils.explainString(frame._jdf.queryExecution(), mode)


@pytest.mark.parametrize("name", QUERIES)
def test_comet_reads_the_scan_with_nothing_between(spark, name):
    query, expected = QUERIES[name]
    frame = spark.sql(query.format(t="items"))
    assert rows(frame) == on_parquet(spark, query)
    assert consumers(frame) == expected, final_plan(frame)
    for above in operators_above_scans(frame):
        # Spark's own nodes only mark the stages, and the batches become rows once, at the top.
        working = [name for name in above if not name.endswith(("QueryStage", "Read", "Plan"))]
        assert all(name.startswith("Comet") for name in working), final_plan(frame)
        assert [name for name in working if "Columnar" in name] == working[-1:], final_plan(frame)


@pytest.mark.parametrize("is_adaptive", [True, False])
def test_an_exchange_is_reused_only_for_an_equal_scan(spark, is_adaptive):
    side = "(SELECT id, %s AS n FROM {t} WHERE id < %d)"
    with configured(spark, {"spark.sql.adaptive.enabled": is_adaptive}):
        for other in [("price", 900), ("price", 800), ("name", 900)]:
            query = f"SELECT /*+ MERGE(b) */ a.n, b.n FROM {side} a JOIN {side} b USING (id)"
            query %= ("price", 900, *other)
            frame = spark.sql(query.format(t="items"))
            assert rows(frame) == on_parquet(spark, query)
            assert ("ReusedExchange" in final_plan(frame)) == (other == ("price", 900))


def test_a_subquery_beside_a_parquet_scan(spark):
    query = "SELECT id FROM copy WHERE price > (SELECT avg(price) * 1.99 FROM {t})"
    frame = spark.sql(query.format(t="items"))
    assert rows(frame) == on_parquet(spark, query) != []
    assert consumers(frame) == ["CometHashAggregate"]


def test_a_cached_scan_and_a_python_function(spark):
    query = "SELECT id, vector FROM {t} WHERE id < 1200"
    cached = spark.sql(query.format(t="items")).cache()
    try:
        assert rows(cached) == rows(cached.select("*")) == on_parquet(spark, query)
        assert SCAN in final_plan(cached)
    finally:
        cached.unpersist()
    sums = spark.table("items").select(udf(sum, "float")("vector"))
    expected = on_parquet(spark, "SELECT vector[0] + vector[1] FROM {t}")
    assert sorted(sums.collect()) == sorted(expected)
    assert SCAN in final_plan(sums)


def test_an_empty_table(spark, tmp_path):
    empty = load(spark, write_table(tmp_path, plain_table().slice(0, 0)).uri)
    total = empty.selectExpr("max(id)", "count(name)")
    assert total.collect() == [(None, 0)] and empty.collect() == []
    assert consumers(empty) == ["CometColumnarToRow"]


def test_a_limit_and_metadata_columns(spark, items):
    frame = load(spark, items, splits=3).selectExpr("id", "_rowaddr >> 32 AS fragment")
    frame = frame.where("id > 1995").limit(6)
    assert frame.collect() == [(i, i // 1000) for i in range(1996, 2002)]
    assert consumers(frame) == ["CometProject"]


def test_a_nearest_search(spark, items):
    search = {"vector_column": "vector", "query": [1000.2, 3], "k": 5, "prefilter": "id % 2 = 0"}
    frame = pennon.spark.nearest(spark, items, splits=3, **search)
    expected = pennon.open(items).nearest(**search).to_arrow()
    assert [row.asDict(recursive=True) for row in frame.collect()] == expected.to_pylist()
    assert consumers(frame) == ["CometTakeOrderedAndProjectExec"]


def test_a_text_and_a_hybrid_search(spark, items):
    table = pennon.open(items)
    frame = spark.sql(f"SELECT id + 0 FROM pennon_search('{items}', 'item 77', 3, splits => 3)")
    assert [row[0] for row in frame.collect()] == table.search("item 77", k=3).to_arrow()[
        "id"
    ].to_pylist()
    assert consumers(frame) == ["CometTakeOrderedAndProjectExec"]
    search = {"vector_column": "vector", "query": [2000.2, 3], "k": 5, "text_column": "name"}
    frame = pennon.spark.hybrid(spark, items, text="77", splits=3, **search).selectExpr("id + 0")
    expected = table.nearest(full_text_query="77", **search).to_arrow()
    assert [row[0] for row in frame.collect()] == expected["id"].to_pylist()
    assert consumers(frame) == ["CometProject"]


@pytest.mark.parametrize("is_adaptive", [True, False])
def test_a_join_filters_the_scan_as_it_runs(spark, tmp_path, is_adaptive):
    create_star(spark, tmp_path)
    query = "SELECT sum(amount) FROM sales JOIN days USING (day) WHERE week = %d"
    with configured(spark, {"spark.sql.adaptive.enabled": is_adaptive}):
        total, scan, returned, scanned = run_star(spark, query % 3)
        assert (total, returned) == (total_of(range(30, 40)), 10 * PER_DAY)
        assert scan.nodeName().startswith(SCAN) and scanned == returned
        assert spark.sql(query % 77).collect() == [(None,)]
        frame = spark.sql(query % 4)
        assert frame.collect() == [(total_of(range(40, 50)),)]
        assert "ReusedExchange" in plan_text(frame), "the days are read twice"


def test_a_commit_after_loading_changes_nothing(spark, tmp_path):
    table = write_table(tmp_path, {"id": range(100)})
    frame = load(spark, tmp_path).selectExpr("sum(id)")
    table.delete("id > 9")
    assert frame.collect() == [(sum(range(100)),)]
    assert load(spark, tmp_path).selectExpr("sum(id)").collect() == [(sum(range(10)),)]


@pytest.mark.parametrize("query", ["SELECT id + 1 FROM items", "SELECT id FROM items"])
def test_metrics(spark, items, query):
    frame = spark.sql(query).coalesce(1)
    count = len(frame.collect())
    metrics = frame._jdf.queryExecution().executedPlan().collectLeaves().head().metrics()
    assert metrics.apply("numOutputRows").value() == count == pennon.open(items).count_rows()
    assert metrics.apply("rowsDecoded").value() >= count
    assert metrics.apply("bytesRead").value() > 0


@pytest.mark.parametrize("mode", ["simple", "formatted"])
def test_explain_describes_the_scan(spark, items, mode):
    text = explained(spark.sql("SELECT price FROM items WHERE id < 5"), mode)
    assert SCAN in text and items in text and "id < 5" in text and "BatchScan" not in text


def assert_falls_back(frame, reason):
    for mode in ("simple", "formatted"):
        text = explained(frame, mode)
        assert f"Not in Comet: {reason}" in text and "BatchScan" in text and SCAN not in text
    provider = {"spark.sql.extendedExplainProviders": "org.apache.comet.ExtendedExplainInfo"}
    with configured(frame.sparkSession, provider):
        assert reason in explained(frame, "simple").partition("Extended Information (Comet)")[2]


@pytest.mark.parametrize("key", [SWITCH, "spark.comet.exec.enabled"])
def test_switched_off(spark, key):
    with configured(spark, {key: "false"}):
        frame = spark.sql(AGGREGATE.format(t="items"))
        assert rows(frame) == on_parquet(spark, AGGREGATE)
        assert_falls_back(frame, f"{key} is not true")


def test_the_switch_is_off_by_default(spark):
    with configured(spark, {SWITCH: "true"}):
        spark.conf.unset(SWITCH)
        assert_falls_back(spark.sql("SELECT id FROM items"), f"{SWITCH} is not true")


def test_a_pushed_count_falls_back(spark):
    query = "SELECT count(*) FROM {t} WHERE id > 10"
    frame = spark.sql(query.format(t="items"))
    assert rows(frame) == on_parquet(spark, query)
    assert_falls_back(frame, "PUSHED_AGGREGATION")


def test_only_a_scan_that_reads_an_unsupported_type_falls_back(spark, tmp_path):
    wait = datetime.timedelta(seconds=3)
    frame = load(spark, write_table(tmp_path, {"id": [1], "waits": [[wait]]}).uri)
    assert frame.collect() == [(1, [wait])]
    assert_falls_back(frame, "Comet does not read the type of column waits, array<interval day")
    assert consumers(frame.selectExpr("id + 1")) == ["CometProject"]
