"""Pushed aggregates, orders and offsets give what Spark itself makes of all the rows."""

import random

import pyarrow as pa
import pytest

from support import rounds, write_table
from support.spark import SERIES, configured, load, plan_text, run
from support.spark.predicates import COLUMNS, create_views, quoted
from support.spark.values import ROUNDING, TYPES

ORDERED = [quoted(name) for name in COLUMNS if name != "clock"] + ["st.x", "st.`a.b`", "st.`t```"]
ROUNDED = ["`naive`", "`day64`", "`lag`", "`instant`"]


@pytest.fixture(scope="module")
def session(spark, tmp_path_factory):
    """Beside each view is one with `_rows` after its name, into which nothing can be pushed."""
    session, folder = spark.newSession(), tmp_path_factory.mktemp("order")
    create_views(session, folder)
    for view in ("indexed", "fine"):
        frame = load(session, folder / view, splits=3)
        frame.createOrReplaceTempView(view)
        with configured(session, ROUNDING):
            frame.localCheckpoint().createTempView(f"{view}_rows")
    return session


def assert_same_values(pushed, rows, values):
    """Spark compares them, since Python's times have too short a range."""
    named = [f"{value} AS v{i}" for i, value in enumerate(values)]
    ours = pushed.selectExpr(*named)
    assert "PushedAggregates" in plan_text(ours)
    both = ours.alias("a").crossJoin(rows.selectExpr(*named).alias("b"))
    (same,) = both.selectExpr(*(f"a.v{i} <=> b.v{i}" for i in range(len(values)))).collect()
    assert [value for value, is_same in zip(values, same, strict=True) if not is_same] == []


@pytest.mark.on_executors
@pytest.mark.parametrize(
    ("view", "condition", "more"),
    [
        ("indexed", "true", []),
        ("indexed", "id = -1", ["count(*)"]),
        ("fine", "id BETWEEN 147 AND 152", ["count(*)", "count(DISTINCT 1)"]),
    ],
)
def test_aggregates(session, view, condition, more):
    values = [f"{function}({name})" for name in ORDERED for function in ("min", "max")]
    values += [f"count({name})" for name in ("f64", "text", "clock", "st", "st.x", "items")]
    pushed, rows = (session.table(name).where(condition) for name in (view, f"{view}_rows"))
    with configured(session, ROUNDING if view == "fine" else {}):
        assert_same_values(pushed, rows, values + more)


def test_extremes_of_every_type_that_has_an_order(spark, tmp_path):
    columns = {
        f"c{i}": pa.array([*values, None], kind)
        for i, (kind, _, values) in enumerate(TYPES)
        if not kind.num_fields and not pa.types.is_time(kind)
    }
    frame = load(spark, write_table(tmp_path, columns, file_format="2.2").uri)
    frame = frame.select("*", "_rowid", "_fragid")
    values = [f"{function}({name})" for name in frame.columns for function in ("min", "max")]
    assert_same_values(frame, frame.localCheckpoint(), values)


def test_aggregates_of_no_rows(spark, tmp_path):
    write_table(tmp_path, {"id": [1], "name": ["a"]}).delete("true")
    for values, expected in [
        (["count(name)", "min(id)"], (0, None)),
        (["max(name)", "count(*)"], (None, 0)),
    ]:
        frame = load(spark, tmp_path).selectExpr(*values)
        assert "PushedAggregates" in plan_text(frame)
        assert frame.collect() == [expected]


def test_what_has_another_order_in_spark_stays_with_it(spark, tmp_path):
    write_table(tmp_path, {"name": ["a", "B", "c"], "list": [[3], [1], [2]]})
    frame = load(spark, tmp_path)
    cases = [(frame, "list", [1]), (frame, "upper(name)", "A")]
    if SERIES >= (4, 0):
        collated = spark.read.format("pennon").schema("name string COLLATE UTF8_LCASE")
        cases.append((collated.load(str(tmp_path)), "name", "a"))
    for table, value, least in cases:
        first = table.selectExpr(f"{value} AS v").orderBy("v").limit(1)
        for query in (table.selectExpr(f"min({value})"), first):
            assert "PushedAggregates" not in plan_text(query) and "PushedOrder" not in plan_text(
                query
            )
            assert query.collect() == [(least,)]
    distinct = frame.selectExpr("count(DISTINCT name)")
    assert "PushedAggregates" not in plan_text(distinct)


@pytest.mark.parametrize("seed", range(rounds(2)))
def test_the_first_rows_in_random_orders(session, seed):
    rng = random.Random(seed)
    view = ["indexed", "fine"][seed % 2]
    for name in ["`f64`", "`instant`", *rng.sample(ORDERED, 4)]:
        way = f"{rng.choice(['ASC', 'DESC'])} NULLS {rng.choice(['FIRST', 'LAST'])}"
        rest = f"WHERE id > 9 ORDER BY {name} {way}, id DESC LIMIT 50 OFFSET {rng.choice([0, 9])}"
        with configured(session, ROUNDING if view == "fine" else {}):
            pushed, rows = (
                session.sql(f"SELECT id FROM {t} {rest}") for t in (view, f"{view}_rows")
            )
            assert pushed.collect() == rows.collect(), rest
            assert ("PushedOrder" in plan_text(pushed)) != (view == "fine" and name in ROUNDED), (
                rest
            )


@pytest.fixture(scope="module")
def numbers(tmp_path_factory):
    """The ids below 3,000 but for every tenth, in three fragments."""
    path = tmp_path_factory.mktemp("numbers")
    write_table(path, {"id": range(3000)}, max_rows_per_file=1000).delete("id % 10 = 0")
    return path


LIVE = [i for i in range(3000) if i % 10]


@pytest.mark.on_executors
def test_each_split_returns_only_its_first_rows(spark, numbers):
    def top(**options):
        frame = load(spark, numbers, splits=3, **options)
        rows, metrics = run(frame.orderBy(frame.id.desc()).limit(4))
        assert [row.id for row in rows] == LIVE[:-5:-1]
        return metrics["numOutputRows"]

    assert (top(), top(topN_push_down=False)) == (3 * 4, len(LIVE))


@pytest.mark.on_executors
@pytest.mark.parametrize("offset", [1, 899, 1795, 2699, 5000])
def test_the_rows_before_an_offset_are_not_read(spark, numbers, offset):
    frame = load(spark, numbers, splits=3).offset(offset)
    rows, metrics = run(frame)
    assert ([row.id for row in rows], metrics["numOutputRows"]) == (LIVE[offset:], len(rows))
    page = frame.limit(12)
    assert f"PushedOffset: {offset}, PushedLimit: 12" in plan_text(page)
    assert [row.id for row in page.collect()] == LIVE[offset : offset + 12]


def test_an_offset_stays_with_spark_if_no_split_can_start_there(spark, numbers):
    filtered = load(spark, numbers).where("id > 5").offset(1000).limit(2)
    whole = load(spark, numbers, whole_fragments=True).offset(1005).limit(2)
    for frame in (filtered, whole):
        assert "PushedOffset" not in plan_text(frame)
        assert [row.id for row in frame.collect()] == LIVE[1005:1007]
