"""Pushed predicates keep the rows that Spark itself keeps of the same data in Parquet."""

import random

import pyarrow as pa
import pytest

from support import rounds, write_table
from support.spark import load, plan_text
from support.spark_predicates import check, create_views, predicate


@pytest.fixture(scope="module", autouse=True)
def views(spark, tmp_path_factory):
    create_views(spark, tmp_path_factory.mktemp("predicates"))


@pytest.mark.parametrize("seed", range(rounds(4)))
def test_random_predicates(spark, seed):
    rng = random.Random(seed)
    predicates = [predicate(rng, rng.choice([0, 1, 1, 2, 3])) for _ in range(60)]
    assert check(spark, predicates, "indexed" if seed % 2 else "lance") < 20


def test_values_that_spark_sees_changed_are_compared_as_it_sees_them(spark):
    bounds = {
        "u64": ["-1", "1", "-9223372036854775808"],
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
    predicates += ["u64 NOT IN (-1, 1)", "instant IN (timestamp_micros(-1), timestamp_micros(1))"]
    predicates += ["f32 = float('-0.0')", "f64 > double('Infinity')", "f64 = g64", "i8 < i64"]
    predicates += [" OR ".join(f"id = {3 * i}" for i in range(300))]
    assert check(spark, predicates) == 0


def test_literals_at_the_ends_of_their_types(spark):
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
    check(spark, [f"{column} < {bound}" for column, values in bounds.items() for bound in values])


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
    assert check(spark, predicates) == len(predicates)


@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Tokyo"])
def test_hourly_timestamps_in_a_jvm_that_is_not_in_utc(spark, tmp_path, zone):
    write_table(tmp_path, {"t": pa.array(range(0, 360_000, 3600), pa.timestamp("s", zone))})
    bound = "TIMESTAMP '1970-01-03 02:00:00Z'" if zone else "TIMESTAMP_NTZ '1970-01-03 02:00:00'"
    later = load(spark, tmp_path).where(f"t > {bound}")
    assert "Filter " not in plan_text(later)
    assert later.count() == 49
