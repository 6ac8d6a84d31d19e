"""The work that Spark hands down to a scan, and what the scan tells Spark in return."""

import json
import zipfile

import lance
import numpy as np
import pyarrow as pa
import pytest

import pennon
from support import write_table
from support.spark import configured, load, plan_text, run, scan_node

ROWS = 30_000
LIVE = [i for i in range(ROWS) if i % 10]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """Three fragments. Version 2 has lost every tenth row."""
    path = tmp_path_factory.mktemp("scans") / "t.lance"
    ids = np.arange(ROWS)
    noise = pa.array([np.random.default_rng(i).bytes(40) for i in ids])
    owner = pa.StructArray.from_arrays([ids % 7, noise], ["rank", "noise"])
    owners = pa.ListArray.from_arrays(np.arange(ROWS + 1), owner)
    columns = {"id": ids, "owner": owner, "owners": owners}
    write_table(path, columns, max_rows_per_file=10_000, enable_stable_row_ids=True).delete(
        "id % 10 = 0"
    )
    return path


def test_the_jar_is_small_and_holds_only_our_own_classes():
    (jar,) = pennon.spark.jars()
    with zipfile.ZipFile(jar) as archive:
        assert sum(entry.compress_size for entry in archive.infolist()) < 10_000_000
        files = [name for name in archive.namelist() if not name.endswith("/")]
    assert [name for name in files if not name.startswith(("org/pennon/", "META-INF/"))] == []


@pytest.mark.parametrize("field", ["owner.rank", "owners.rank[0]"])
def test_only_the_wanted_leaves_are_read(spark, path, field):
    frame = load(spark, path).selectExpr(f"sum({field})")
    assert "noise" not in scan_node(frame).scan().readSchema().catalogString()
    rows, metrics = run(frame)
    assert rows[0][0] == sum(i % 7 for i in LIVE)
    assert metrics["numOutputRows"] == len(LIVE)
    assert metrics["requests"] > 0
    assert 0 < metrics["bytesRead"] < ROWS * 10


def test_a_filter_is_not_applied_twice_and_can_be_kept_from_the_scan(spark, path):
    for pushes, scanned in [("true", 3), ("false", len(LIVE))]:
        frame = load(spark, path, pushDownFilters=pushes).where("id BETWEEN 9 AND 12").select("id")
        rows, metrics = run(frame)
        assert ([row.id for row in rows], metrics["numOutputRows"]) == ([9, 11, 12], scanned)
        assert ("Filter " in plan_text(frame)) == (pushes == "false")


def test_limits(spark, path):
    ids = load(spark, path, splits=3).select("id")
    assert "PushedLimit: 5" in plan_text(ids.limit(5))
    rows, metrics = run(ids.limit(5))
    assert ([row.id for row in rows], metrics["numOutputRows"]) == (LIVE[:5], 5)
    assert len(ids.where("id > 9990").limit(20).collect()) == 20
    assert [row.id for row in ids.offset(8).limit(3).collect()] == LIVE[8:11]
    kept_by_spark = ids.where("id % 9999 = 0").limit(2)
    assert "PushedLimit" not in plan_text(kept_by_spark)
    assert [row.id for row in kept_by_spark.collect()] == [9999, 19998]
    assert ids.limit(7).count() == 7


@pytest.mark.on_executors
def test_counts(spark, path):
    frame = load(spark, path, splits=3)
    whole = frame.selectExpr("count(*)", "count(1) + 1").limit(1)
    rows, metrics = run(whole)
    assert (tuple(rows[0]), metrics["bytesRead"]) == ((len(LIVE), len(LIVE) + 1), 0)
    rows, metrics = run(frame.where("id >= 15000").selectExpr("count(*)"))
    assert rows[0][0] == 13_500
    assert metrics["numOutputRows"] <= 12
    assert frame.where("id < 0").count() == 0
    assert frame.where("id % 2 = 0").count() == 12_000
    assert tuple(frame.selectExpr("count(*)", "max(id)").first()) == (len(LIVE), ROWS - 1)
    assert frame.groupBy("owner.rank").count().count() == 7


def test_the_distinct_values_of_a_constant_are_not_counted_as_rows(spark, path):
    """Spark hands both down as COUNT(*)."""
    frame = load(spark, path, splits=3).selectExpr("id", "'web' AS source")
    filters = {"true": len(LIVE), "id < 0": 0, "id = 1": 1, "id < 3": 2, "id < 4": 3}
    filters |= {"id IN (1, 2, 10001, 10002, 10003, 20001)": 6, "id > 5": len(LIVE) - 5}
    for condition, rows in filters.items():
        counts = frame.where(condition).selectExpr("count(*)", "count(DISTINCT source)")
        assert "PushedAggregates" in plan_text(counts)
        assert tuple(counts.first()) == (rows, min(rows, 1)), condition
    assert frame.selectExpr("count(DISTINCT 1)").first()[0] == 1


def test_a_count_over_no_splits_is_zero(spark, tmp_path):
    write_table(tmp_path, {"id": [1]}).delete("true")
    assert load(spark, tmp_path).count() == load(spark, tmp_path).where("id > 0").count() == 0


def test_metadata_columns(spark, path):
    names = ["_rowid", "_rowaddr", "_fragid", "_row_created_at_version"]
    names += ["_row_last_updated_at_version"]
    frame = load(spark, path)
    assert frame.columns == ["id", "owner", "owners"]
    found = frame.where("_fragid = 2 AND _rowaddr < 8589934594").select("id", *names)
    assert "Filter " not in plan_text(found)
    assert [kind for _, kind in found.dtypes] == ["bigint"] * 3 + ["int"] + ["bigint"] * 2
    assert [tuple(row) for row in found.collect()] == [(20_001, 20_001, 2 << 32 | 1, 2, 1, 1)]


def test_splits_follow_the_options_or_else_sparks_settings(spark, path):
    def tasks(**options):
        return scan_node(load(spark, path, **options)).inputPartitions().size()

    assert (tasks(), tasks(splits=7), tasks(splits=7, whole_fragments=True)) == (1, 7, 3)
    assert tasks(split_bytes="100k") > 10
    with configured(spark, {"spark.sql.files.maxPartitionBytes": "100k"}):
        assert tasks() == tasks(split_bytes="100k")
    with configured(spark, {"spark.sql.files.openCostInBytes": "1k"}):
        assert tasks() == 2
    assert [row.id for row in load(spark, path, splits=7).select("id").collect()] == LIVE


def test_batches_keep_to_their_size(spark, path):
    scan = scan_node(load(spark, path, batch_size=700).select("id")).scan()
    reader = scan.createReaderFactory().createColumnarReader(scan.planInputPartitions()[0])
    sizes = [reader.get().numRows() for _ in iter(reader.next, False)]
    reader.close()
    assert (sum(sizes), max(sizes) <= 700) == (len(LIVE), True)


def test_statistics_choose_the_join(spark, path):
    frame = load(spark, path)
    statistics = scan_node(frame.select("id")).scan().estimateStatistics()
    assert statistics.numRows().getAsLong() == len(LIVE)
    with configured(spark, {"spark.sql.autoBroadcastJoinThreshold": "1m"}):
        assert "BroadcastHashJoin" in plan_text(frame.join(frame.select("id"), "id"))
        assert "BroadcastHashJoin" not in plan_text(frame.join(load(spark, path), "id"))


def test_equal_scans_share_an_exchange_and_others_do_not(spark, path):
    def joined(left, right):
        return left.select("id").join(right.select("id").hint("merge"), "id")

    small = load(spark, path).where("id < 100")
    same = joined(small, load(spark, path).where("id < 100"))
    assert "ReusedExchange" in plan_text(same)
    assert len(same.collect()) == 90
    for other in load(spark, path, version=1).where("id < 100"), small.where("owner.rank = 1"):
        assert "ReusedExchange" not in plan_text(joined(small, other))


def copied(spark, value):
    """Through Java's serialisation."""
    jvm = spark._jvm
    serializer = jvm.org.apache.spark.SparkEnv.get().closureSerializer().newInstance()
    tag = getattr(getattr(jvm.scala.reflect, "ClassTag$"), "MODULE$").Any()
    return serializer.deserialize(serializer.serialize(value, tag), tag)


def test_the_descriptor_lets_another_reader_run_the_scan(spark, path):
    frame = load(spark, path, splits=7, batch_size=500).where("id > 5 AND owner.rank IN (1, 2)")
    frame = frame.select("id", "owner.rank")
    scan = scan_node(frame).scan()
    assert not scan.nativeScanFallbackReason().isPresent()
    plan = copied(spark, scan.nativeScanPlan().get())
    assert (plan.getDescriptorVersion(), plan.getResolvedVersion()) == (1, 2)
    assert (plan.getDatasetUri(), plan.getBatchSize()) == (str(path), 500)
    assert json.loads(plan.getSparkReadSchemaJson()) == load(spark, path).schema.jsonValue()
    assert plan.getProjectedReadSchemaJson() == scan.readSchema().json()
    assert list(plan.getProjectedColumns()) == ["id", "owner"]
    absent = [plan.hasLimit(), plan.hasOffset(), plan.hasNamespaceImpl(), plan.hasTableId()]
    assert absent == [False] * 4
    assert [(s.getSplitIndex(), list(s.getFragmentIds())) for s in plan.getSplits()] == [
        (i, [i]) for i in range(3)
    ]

    expected = [row.id for row in frame.collect()]
    theirs = lance.dataset(plan.getDatasetUri(), version=plan.getResolvedVersion())
    assert theirs.to_table(["id"], plan.getPushedFilterSql())["id"].to_pylist() == expected
    assert json.loads(plan.getPlanJson())["scan_id"] == plan.getScanId()
    ours = pennon.Plan.from_json(plan.getPlanJson())
    assert ours.execute().to_arrow()["id"].to_pylist() == expected
    assert scan_node(frame.limit(4)).scan().nativeScanPlan().get().getLimit() == 4


def test_the_descriptor_of_a_branch_in_a_catalog(spark, tmp_path):
    table = write_table(tmp_path / "t.lance", {"id": [1]})
    write_table(table.create_branch("side", 1).uri, {"id": [2]}, mode="append")
    write_table(table.uri, {"id": [3]}, mode="append")
    settings = {"": "unused", ".impl": "dir", ".root": str(tmp_path)}
    settings |= {".storage.region": "catalog's", ".storage.timeout": "9s"}
    with configured(spark, {f"spark.sql.catalog.c{key}": text for key, text in settings.items()}):
        frame = load(spark, "t", catalog="c", branch="side", **{"storage.region": "read's"})
    plan = scan_node(frame).scan().nativeScanPlan().get()
    names = (plan.getCatalogName(), plan.getNamespaceImpl(), list(plan.getTableId()))
    assert names == ("c", "dir", ["t"])
    assert plan.getNamespaceProperties()["root"] == str(tmp_path)
    assert dict(plan.getStorageOptions()) == {"region": "read's", "timeout": "9s"}
    theirs = lance.dataset(plan.getDatasetUri(), version=plan.getResolvedVersion())
    assert theirs.to_table()["id"].to_pylist() == [1, 2]


@pytest.mark.parametrize(
    ("query", "code", "kind", "expected"),
    [
        ("SELECT count(*), max(id) FROM {t}", "PUSHED_AGGREGATION", "aggregate", [len(LIVE)]),
        ("SELECT id FROM {t} ORDER BY id DESC LIMIT 2", "TOP_N", "sort", LIVE[:-3:-1]),
        ("SELECT id FROM {t} LIMIT 2 OFFSET 9100", "PUSHED_OFFSET", "scan", LIVE[9100:9102]),
    ],
)
def test_what_version_1_lacks_is_described_only_on_request(
    spark, path, query, code, kind, expected
):
    scan = scan_node(spark.sql(query, t=load(spark, path, splits=3))).scan()
    assert not scan.nativeScanPlan().isPresent() and not scan.nativeScanPlan(1).isPresent()
    assert scan.nativeScanFallbackReason().get().getCode() == code
    assert not scan.nativeScanFallbackReason(2).isPresent()
    plan = copied(spark, scan.nativeScanPlan(2).get())
    assert (plan.getDescriptorVersion(), plan.getKind()) == (2, kind)
    assert plan.getProjectedReadSchemaJson() == scan.readSchema().json()
    work = [*plan.getAggregates(), *plan.getOrderBy(), plan.getOffset(), plan.getLimit()]
    assert (
        work
        == {
            "aggregate": ["count(*)", "max(id)", None, None],
            "sort": ["id desc nulls last", None, 2],
            "scan": [9100, 2],
        }[kind]
    )
    ours = pennon.Plan.from_json(plan.getPlanJson())
    result = ours.finish([ours.execute(split) for split in ours.splits]).to_arrow()
    assert result[0].to_pylist() == expected


def test_the_descriptor_names_the_indexes_that_prune_the_scan(spark, tmp_path):
    ids = np.arange(20_000)
    table = pennon.write({"id": ids, "kind": ids // 100, "rest": ids}, tmp_path / "t.lance")
    table.create_index("id", "BTREE").create_index("kind", "BITMAP")

    def indexes(condition, **options):
        scan = scan_node(load(spark, tmp_path / "t.lance", **options).where(condition)).scan()
        plan = copied(spark, scan.nativeScanPlan(2).get())
        assert (plan.getDescriptorVersion(), plan.getKind()) == (1, "scan")
        return [(i.getName(), i.getType(), i.getColumn()) for i in plan.getScalarIndexes()]

    assert indexes("id = 7 AND rest > 3") == [("id_idx", "BTREE", "id")]
    assert indexes("kind = 7") == [("kind_idx", "BITMAP", "kind")]
    assert indexes("id = 7 OR rest = 3") == indexes("id = 7", use_scalar_index=False) == []
