"""Pushed predicates keep the rows that Spark itself keeps of the same data in Parquet."""

import random

import pyarrow as pa
import pytest

from support import rounds, write_table
from support.spark import configured, load, plan_text, run, scan_node
from support.spark.predicates import check, create_views, predicate


@pytest.fixture(scope="module", autouse=True)
def views(spark, tmp_path_factory):
    create_views(spark, tmp_path_factory.mktemp("predicates"))


@pytest.mark.parametrize("seed", range(rounds(4)))
def test_random_predicates(spark, seed):
    rng = random.Random(seed)
    predicates = [predicate(rng, rng.choice([0, 1, 1, 2, 3])) for _ in range(60)]
    assert check(spark, predicates, ["lance", "indexed", "fine"][seed % 3]) < 20


@pytest.mark.parametrize("view", ["indexed", "fine"])
def test_values_that_spark_has_in_another_type_are_compared_as_it_sees_them(spark, view):
    bounds = {
        "u64": ["-1", "1", str(2**63), str(2**64 - 1), str(2**64)],
        "instant": ["timestamp_micros(-1)", "timestamp_micros(0)"],
        "day64": ["date '1969-12-31'"],
    }
    predicates = [
        f"{column} {operator} {bound}"
        for column, values in bounds.items()
        for bound in values
        for operator in ("=", "!=", "<", "<=", ">", ">=")
    ]
    predicates += [f"NOT ({column} <=> {values[0]})" for column, values in bounds.items()]
    predicates += [
        f"u64 NOT IN (-1, 1, {2**64 - 1})",
        "instant IN (timestamp_micros(-1), timestamp_micros(1))",
    ]
    predicates += ["f32 = float('-0.0')", "f64 > double('Infinity')", "f64 = g64", "i8 < i64"]
    predicates += [" OR ".join(f"id = {3 * i}" for i in range(300))]
    assert check(spark, predicates, view) == 0


@pytest.mark.parametrize("view", ["indexed", "fine"])
def test_literals_at_the_ends_of_their_types(spark, view):
    most = 2**63 - 1
    bounds = {
        "tokyo": [f"timestamp_micros({most})", f"timestamp_micros({-most})"],
        "instant": [f"timestamp_micros({most - 1})", f"timestamp_micros({-most})"],
        "day": [f"date_from_unix_date({2**31 - 1})", f"date_from_unix_date({-(2**31)})"],
        "day64": [f"date_from_unix_date({2**31 - 1})"],
        "lag": ["INTERVAL '106751991' DAY", "INTERVAL '-106751991' DAY"],
        "wide": [f"{'9' * 28}.{'9' * 10}"],
        "f32": ["float('1.4E-45')", "float('3.4028235E38')"],
        "f64": ["double('4.9E-324')"],
    }
    check(spark, [f"{name} < {bound}" for name, values in bounds.items() for bound in values], view)


def test_what_has_no_exact_translation_stays_with_spark(spark):
    predicates = [
        "i8 % 2 = 1 OR flag",
        "NOT (upper(text) = 'A' AND flag)",
        "u64 < i64",
        "naive = coarse",
        "clock > 1000",
        "hour(tokyo) = 17",
        "text > CAST(X'ff' AS string)",
        "items = array(1L)",
        "bytes IN (X'61', NULL)",
        f"bytes IN ({', '.join(f'unhex({i})' for i in range(50, 70))}, NULL)",
        "instant <= timestamp_micros(9223372036854775807)",
    ]
    assert check(spark, predicates, "fine") == len(predicates)


def test_text_is_compared_with_a_number_by_spark_alone(spark, tmp_path):
    write_table(tmp_path, {"s": ["9", "10", "007"], "i": [10, 9, 7]})
    expected = {"s < i": ["9"], "s = i": ["007"], "s IN (7, 8)": None, "s = string(i)": []}
    for is_ansi in ("true", "false"):
        with configured(spark, {"spark.sql.ansi.enabled": is_ansi}):
            for condition, texts in expected.items():
                frame = load(spark, tmp_path).where(condition)
                unpushed = load(spark, tmp_path, pushDownFilters=False).where(condition)
                assert frame.collect() == unpushed.collect()
                assert texts is None or [row.s for row in frame.collect()] == texts


def test_a_uint64_is_looked_up_in_its_index(spark, tmp_path):
    values = pa.array([*range(50_000), 2**63, 2**64 - 1], pa.uint64())
    table = write_table(tmp_path, {"u": values})
    table.create_scalar_index("u", "BTREE")
    for condition in ("u > 50000", f"u IN ({2**63}, {2**64 - 1}, -7)"):
        frame = load(spark, tmp_path).where(condition)
        rows, metrics = run(frame)
        assert [row.u for row in rows] == [2**63, 2**64 - 1]
        assert metrics["rowsDecoded"] < 10_000
        assert (
            table.count_rows(scan_node(frame).scan().nativeScanPlan().get().getPushedFilterSql())
            == 2
        )


@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Tokyo"])
def test_hourly_timestamps_in_a_jvm_that_is_not_in_utc(spark, tmp_path, zone):
    write_table(tmp_path, {"t": pa.array(range(0, 360_000, 3600), pa.timestamp("s", zone))})
    bound = "TIMESTAMP '1970-01-03 02:00:00Z'" if zone else "TIMESTAMP_NTZ '1970-01-03 02:00:00'"
    later = load(spark, tmp_path).where(f"t > {bound}")
    assert "Filter " not in plan_text(later)
    assert later.count() == 49
