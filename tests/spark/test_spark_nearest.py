"""A nearest search as a distributed read, from PySpark and through the Java API."""

import struct

import pytest
from pyspark.sql import DataFrame

import pennon
from support import write_table
from support.spark import load, pennon_class, scan_node
from support.tables.indexed import indexed, points, rows_of

QUERY = points(1, seed=9)[0]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """An index covers the first 1,500 of 2,000 rows."""
    path = tmp_path_factory.mktemp("nearest") / "t.lance"
    indexed(path, points(1500, seed=1), "flat", 4)
    write_table(path, rows_of(points(500, seed=2), 1500), mode="append").delete("id % 9 = 0")
    return path


def nearest(spark, path, **settings):
    return pennon.spark.nearest(spark, path, **{"vector_column": "v", "query": QUERY} | settings)


def hits(frame):
    return [tuple(row) for row in frame.select("id", "_distance").collect()]


def direct(path, k, version=None, **settings):
    found = pennon.open(path, version=version).nearest("v", QUERY, k, **settings).to_arrow()
    return list(zip(found["id"].to_pylist(), found["_distance"].to_pylist(), strict=True))


@pytest.mark.on_executors
@pytest.mark.parametrize(
    "settings",
    [
        {"use_index": False},
        {"nprobes": 4, "refine_factor": 2},
        {"metric": "cosine", "prefilter": "`group` < 3"},
        {"use_index": False, "version": 1},
    ],
    ids=str,
)
def test_the_merged_splits_are_the_direct_search(spark, path, settings):
    frame = nearest(spark, path, k=12, splits=5, **settings)
    assert frame.columns == ["id", "group", "v", "_distance"]
    assert scan_node(frame).inputPartitions().size() >= 5
    assert hits(frame) == direct(path, 12, **settings)
    assert len(hits(frame)) == 12


def test_work_on_the_result_does_not_change_the_search(spark, path):
    frame = nearest(spark, path, k=12, splits=5, use_index=False)
    expected = direct(path, 12, use_index=False)
    assert frame.count() == 12
    assert hits(frame.limit(3)) == expected[:3]
    assert hits(frame.where("id > 1000")) == [hit for hit in expected if hit[0] > 1000]
    assert frame.join(load(spark, path), "id").count() == 12
    assert nearest(spark, path, k=12, prefilter="id < 5").count() == 4
    reason = scan_node(frame).scan().nativeScanFallbackReason().get()
    assert reason.getCode() == "NEAREST_SEARCH"


def test_ties_go_to_the_lower_row_id(spark, tmp_path):
    write_table(tmp_path, rows_of(points(1, seed=3).repeat(60, axis=0)), max_rows_per_file=10)
    assert [hit[0] for hit in hits(nearest(spark, tmp_path, k=15, splits=6))] == list(range(15))


def test_from_java(spark, path):
    buffer = spark._jvm.java.nio.ByteBuffer.wrap(struct.pack(f">{len(QUERY)}f", *QUERY))
    floats = spark.sparkContext._gateway.new_array(spark._jvm.float, len(QUERY))
    buffer.asFloatBuffer().get(floats)
    search = pennon_class(spark, "NearestSearch").of("v", floats, 7)
    search = search.metric("dot").prefilter("id > 100").useIndex(False)
    found = pennon_class(spark).nearest(spark._jsparkSession, str(path), search, {"splits": "4"})
    assert hits(DataFrame(found, spark)) == direct(path, 7, metric="dot", prefilter="id > 100")
    assert list(found.columns()) == ["id", "group", "v", "_distance"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"query": [1.0]}, "the query has 1 number"),
        ({"query": []}, "the query is empty"),
        ({"query": [float("nan")] * 64}, "finite"),
        ({"vector_column": "w"}, "'w'"),
        ({"k": 0}, "k must be a whole number from 1"),
        ({"metric": "taxi"}, "taxi"),
        ({"prefilter": "id >"}, "id >"),
        ({"postfilter": "id > 1"}, "unknown option 'postfilter'"),
    ],
    ids=str,
)
def test_a_wrong_search_fails_at_once(spark, path, settings, message):
    with pytest.raises(Exception, match=message):
        nearest(spark, path, **settings)
