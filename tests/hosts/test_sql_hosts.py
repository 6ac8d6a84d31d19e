"""pennon.duckdb and pennon.datafusion, against each host on the same rows in its own memory."""

import importlib.util
import math
import random
import re
from datetime import datetime, timedelta, timezone

import lance
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import pennon
from pennon import _source
from pennon._arrow_dataset import Dataset
from pennon._arrow_expression import FloatOrder
from support import rounds, write_table
from support.hosts import AWKWARD, FIELDS, FLOATS, TEXTS, awkward_table, plain_table, watching_reads
from support.hosts.sql import (
    OPERATORS,
    DataFusion,
    DuckDB,
    assert_same_rows,
    ids,
    literal,
    quoted,
    register_twins,
    text_literal,
)

# A host fails so before it calls any pyarrow dataset: DataFusion if a filter starts with a constant
# null, and DuckDB 1.5 if a list has a date past the year 9999.
CANNOT_WRITE_FILTER = "for &: 'pyarrow.lib.BooleanScalar'|^ArrowTypeError: .*(datetime.date|'str')"


@pytest.fixture(params=[DuckDB, DataFusion])
def host(request):
    return request.param()


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    path = tmp_path_factory.mktemp("awkward")
    write_table(path, awkward_table(), max_rows_per_file=150)
    return path


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    path = tmp_path_factory.mktemp("plain")
    write_table(path, plain_table(), max_rows_per_file=300)
    return path


def is_duckdb_1(host):
    return isinstance(host, DuckDB) and host.release < (2,)


def keeps_conditions_on(host, type):
    """The types for which a release of DuckDB 1 hands over nothing."""
    if not is_duckdb_1(host):
        return False
    if pa.types.is_decimal(type) and type.precision <= 18:
        return True
    if host.release < (1, 5):
        return False
    lacks_pytz = getattr(type, "tz", None) and not importlib.util.find_spec("pytz")
    return host.release < (1, 5, 3) or type == pa.uint64() or lacks_pytz


def random_test(rng, host):
    name = rng.choice([*AWKWARD, "f32", "f64", "f64"])
    value = quoted(name)
    if rng.random() < 0.15:
        field, name = rng.choice(list(FIELDS.items()))
        value = host.field(field)
    type, pool = AWKWARD[name]
    a, b, *more = (literal(host, type, item) for item in rng.choices(pool, k=rng.randrange(2, 7)))
    maybe_not = rng.choice(["", "NOT "])
    operator = rng.choice(OPERATORS)
    return rng.choice(
        [f"{value} {operator} {a}"] * 6
        + [f"{value} {maybe_not}IN ({', '.join([a, b, *more])})"] * 3
        + [
            f"{value} {maybe_not}IN ({a}, {b}, NULL)",
            f"{value} {maybe_not}BETWEEN {a} AND {b}",
            f"{rng.choice([value, value, 'st', 'items'])} IS {maybe_not}NULL",
            rng.choice(["flag", f"f64 {operator} g64", f"text {operator} large", "i8 % 2 = 0"]),
            f"{rng.choice(['dec', 'f32', 'i8'])} {operator} {rng.choice([0.1, 0.105, 300, 0])}",
            f"items {operator} {rng.choice(['[1]', '[1, 2]', '[1, NULL]'])}",
            f"{rng.choice(['starts_with', 'contains'])}(text, {text_literal(rng.choice(TEXTS))})",
        ]
    )


def random_condition(rng, host, depth):
    if depth == 0 or rng.random() < 0.3:
        return random_test(rng, host)
    a, b = (random_condition(rng, host, depth - 1) for _ in range(2))
    return rng.choice([f"({a}) AND ({b})", f"({a}) OR ({b})", f"NOT ({a})"])


@pytest.mark.parametrize("is_pushed", [True, False], ids=["pushed", "evaluated"])
@pytest.mark.parametrize("seed", range(rounds(2)))
def test_random_conditions_keep_the_rows_that_the_host_keeps(host, awkward, is_pushed, seed):
    """A query with a limit takes no conditions, so the adapter evaluates them all."""
    host.register("ours", awkward if is_pushed else pennon.open(awkward).scan(limit=10**6))
    host.load("theirs", awkward_table())
    rng = random.Random(f"{is_pushed}{seed}")
    compared = narrowed = 0
    for _ in range(120):
        condition = random_condition(rng, host, 2)
        try:
            expected = ids(host, "theirs", condition)
        except Exception:  # types that do not compare; DataFusion has no class of its own
            continue
        try:
            with watching_reads() as reads:
                found = ids(host, "ours", condition)
        except Exception as error:
            assert re.search(CANNOT_WRITE_FILTER, str(error)), condition
            continue
        assert found == expected, condition
        compared += 1
        narrowed += 0 < reads.total("rows_returned") < 400
    assert compared > 100 and (
        narrowed > (5 if is_duckdb_1(host) else 30) if is_pushed else narrowed == 0
    )


@pytest.mark.parametrize(
    ("condition", "kept_by"),
    [
        ("id >= 990", ""),
        ("price < 2.6", ""),
        ("name = 'item 7'", ""),
        ("id IN (1, 500, 777, 900, 2000)", ""),
        ("id BETWEEN 10 AND 20", ""),
        ("name NOT IN ('item 1', 'item 2', 'item 3', 'item 4', 'item 5')", "DuckDB1"),
        ("name IS NULL", "DuckDB1"),
        ("name IS NOT NULL", "DuckDB1"),
        ("id < 3 OR name = 'item 501'", "DuckDB1"),
        ("NOT (id > 3 AND name IS NOT NULL)", "DuckDB1"),
        ("st.x = 7", "DataFusion"),
        ("name LIKE 'item 12%'", "DuckDB2 DataFusion"),
        ("contains(name, '99')", "DuckDB1 DuckDB2 DataFusion"),
    ],
)
def test_only_the_matching_rows_leave_pennon(host, plain, condition, kept_by):
    host.register("ours", plain)
    host.load("theirs", plain_table())
    with watching_reads() as reads:
        found = ids(host, "ours", condition)
    assert found == ids(host, "theirs", condition)
    if (f"DuckDB{host.release[0]}" if isinstance(host, DuckDB) else "DataFusion") in kept_by:
        assert reads.total("rows_returned") == 1000
    else:
        assert 0 < reads.total("rows_returned") == len(found) < 1000
        assert reads.columns <= {"id", "price"} or is_duckdb_1(host)  # which asks for all it tests


@pytest.mark.parametrize("name", [name for name in AWKWARD if name not in ("span", "naive")])
def test_each_type_is_pushed(host, tmp_path, name):
    """DuckDB keeps to itself the conditions on durations and on nanoseconds."""
    type, pool = AWKWARD[name]
    register_twins(host, tmp_path, awkward_table().select(["id", name]))
    value = 1.0 if pool is FLOATS else pool[1]
    with watching_reads() as reads:
        found = ids(host, "ours", f"{quoted(name)} = {literal(host, type, value)}")
    is_kept = keeps_conditions_on(host, type)
    assert found and reads.total("rows_returned") == (400 if is_kept else len(found))


@pytest.mark.parametrize("is_pushed", [True, False], ids=["pushed", "evaluated"])
@pytest.mark.parametrize("others", [0, 1], ids=["one", "two"])
@pytest.mark.parametrize("type", [pa.float32(), pa.float64()], ids=str)
def test_each_host_keeps_its_own_floats(host, tmp_path, type, others, is_pushed):
    values = pa.array([*FLOATS, None], type)
    table = pa.table({"id": range(11), "x": values} | dict.fromkeys("y" * others, values[::-1]))
    write_table(tmp_path, table)
    host.register("ours", tmp_path if is_pushed else pennon.open(tmp_path).scan(limit=99))
    host.load("theirs", table)
    for bound in (literal(host, type, value) for value in (0.0, -0.0, math.nan, -math.nan)):
        tests = [f"{operator} {bound}" for operator in OPERATORS]
        tests += [f"IN ({bound}, 3, 5, 7)", f"NOT IN ({bound}, 3, 5, 7)", f"BETWEEN -2 AND {bound}"]
        assert_same_rows(host, [f"x {test}" for test in tests])
    assert_same_rows(host, ["x > 2", "x < 2", "x IN (SELECT x FROM ours)"])
    assert_same_rows(host, ["x = y", "x < y", "x > 0 OR y >= 0"] * others)


@pytest.mark.parametrize("zone", [None, "UTC", "America/New_York"])
def test_hourly_timestamps(host, tmp_path, zone):
    hours = [datetime(2024, 3, 8, tzinfo=timezone.utc) + timedelta(hours=i) for i in range(100)]
    times = pa.array(hours, pa.timestamp("us", zone))
    write_table(tmp_path, {"id": range(100), "t": times})
    host.register("hours", tmp_path)
    with watching_reads() as reads:
        found = ids(host, "hours", f"t > '{times[50].as_py().isoformat()}'")
    assert len(found) == 49
    assert reads.total("rows_returned") == (100 if keeps_conditions_on(host, times.type) else 49)


TICKS = [-86_400_001, -1001, -1000, -999, -1, 0, 1, 999, 1000, 1001, 2000, 86_400_001, None]
INSTANTS = [
    "1969-12-31 23:59:58.9995",
    "1969-12-31 23:59:59.999999",
    "1970-01-01 00:00:00",
    "1970-01-01 00:00:00.000001",
    "1970-01-01 00:00:01.0005",
]


@pytest.mark.parametrize(
    "type",
    [
        *(pa.timestamp(unit, "UTC") for unit in ("s", "ms", "ns")),
        *(pa.timestamp(unit) for unit in ("ms", "ns")),
        pa.date64(),
        pa.time32("ms"),
        pa.time64("ns"),
    ],
    ids=str,
)
def test_a_bound_that_is_finer_or_coarser_than_the_column(host, tmp_path, type):
    is_clock = pa.types.is_time(type)
    ticks = TICKS[5:11] if is_clock else TICKS
    times = pa.array(ticks, f"int{type.bit_width}").view(type)
    nested = pa.StructArray.from_arrays([times], ["t"])
    register_twins(host, tmp_path, pa.table({"id": range(len(ticks)), "t": times, "st": nested}))
    zone = "Z" * bool(getattr(type, "tz", None))
    bounds = [f"'{text[11:] if is_clock else text}{zone}'" for text in INSTANTS]
    if isinstance(host, DuckDB) and zone and (type.unit != "ns" or is_duckdb_1(host)):
        bounds += ["'9999-12-31'", "'infinity'", "'-infinity'"]
    conditions = [f"t {operator} {bound}" for operator in OPERATORS for bound in bounds]
    conditions += [f"t IN ({', '.join(bounds)})", "t IN (SELECT t FROM ours WHERE id % 3 = 0)"]
    conditions += [f"{host.field('t')} {operator} {bounds[3]}" for operator in OPERATORS]
    assert_same_rows(host, conditions)


@pytest.mark.parametrize("name", ["naive", "u64", "tokyo", "text", "bytes", "dec"])
def test_the_conditions_that_a_host_adds_for_joins_and_sorts(host, tmp_path, name):
    register_twins(host, tmp_path, awkward_table(60).select(["id", name]))
    for sql in (
        "SELECT a.id FROM {0} a JOIN {0} b USING ({1}) WHERE b.id < 5 ORDER BY a.id",
        "SELECT id FROM {0} WHERE {1} IN (SELECT {1} FROM {0} WHERE id < 5) ORDER BY id",
        "SELECT id FROM {0} ORDER BY {1} NULLS FIRST, id LIMIT 20",
        "SELECT id FROM {0} ORDER BY {1} DESC NULLS LAST, id LIMIT 20",
    ):
        ours, theirs = (host.run(sql.format(table, name))["id"] for table in ("ours", "theirs"))
        assert ours.to_pylist() == theirs.to_pylist() != [], sql


def test_text_meets_a_number_by_the_hosts_rule(host, tmp_path):
    table = pa.table({"id": range(3), "s": ["9", "10", "007"], "i": [10, 9, 7]})
    register_twins(host, tmp_path, table)
    assert_same_rows(host, ["s = i", "s = 7", "i = '07'", "s < CAST(i AS VARCHAR)"])


def test_a_list_with_a_null_in_it(host, plain):
    host.register("t", plain)
    assert ids(host, "t", "id IN (1, 2, NULL)") == [1, 2]
    assert ids(host, "t", "id NOT IN (1, 2, NULL)") == []
    assert ids(host, "t", "id = NULL") == []


@pytest.mark.parametrize(
    ("values", "conditions"),
    [
        (
            pa.array([[0.0], [-0.0], None, [math.nan], [-math.nan], [None], []]),
            ["x = [0.0]", "x > [0.0]", "x <= [0.0]"],
        ),
        (pa.array([{"a": 1}, {"a": None}, None, {"a": 2}]), ["x = {'a': 1}", "x < {'a': 2}"]),
        (
            pa.array([0.0, 1.0, math.nan, None, -math.nan, -0.0]).dictionary_encode(),
            ["x > 0", "x < 1", "x = 0", "x < y"],
        ),
        (pa.array([b"a", None, b"b"]).dictionary_encode(), ["x IN (SELECT y FROM ours)"]),
        (pa.array([b"a" * 16, None, b"b" * 16], pa.uuid()), ["x IN (SELECT y FROM ours)"]),
        (pa.array([0x7FF8 << 48, (0x7FF0 << 48) + 1]).view(pa.float64()), ["x < y", "x = y"]),
        (pa.array([0, 86_400_000, None], pa.date64()), ["x > DATE '1970-01-01'"]),
        (pa.array(["2", "[1]", None], pa.json_()), ["x = '2'"]),
        (pa.nulls(2), ["x = 1", "x = y"]),
    ],
    ids=[
        "list",
        "struct",
        "dictionary",
        "coded bytes",
        "uuid",
        "signalling NaN",
        "date64",
        "json",
        "null",
    ],
)
def test_rarer_types(host, tmp_path, values, conditions):
    table = pa.table({"id": range(len(values)), "x": values, "y": values[::-1]})
    register_twins(host, tmp_path, table)
    assert_same_rows(host, [*conditions, "x IS NULL"])


def test_names_that_differ_only_in_case(host, tmp_path):
    table = pa.table({"id": [1, 2], "a": [1.0, 2.0], "A": [2.0, 1.0]})
    register_twins(host, tmp_path, table)
    names = host.run("SELECT * FROM theirs").column_names
    assert host.run("SELECT * FROM ours").column_names == names
    assert_same_rows(host, [f"{quoted(name)} = 1" for name in names])


def test_a_filter_that_is_not_pushed_comes_before_a_limit(host, plain):
    host.register("t", plain)
    found = host.run("SELECT id FROM t WHERE id % 100 = 99 LIMIT 3")["id"].to_pylist()
    assert [id % 100 for id in found] == [99] * 3


def test_counts_joins_and_empty_tables(host, plain, tmp_path):
    host.register("t", plain)
    assert host.run("SELECT count(*) AS n FROM t")["n"].to_pylist() == [1000]
    joined = host.run("SELECT a.id FROM t a JOIN t b ON a.id = b.price WHERE b.id < 9")
    assert sorted(joined["id"].to_pylist()) == [0, 1, 2]
    write_table(tmp_path, plain_table()[:0])
    host.register("nothing", tmp_path)
    assert ids(host, "nothing", "id > 0") == []
    assert host.run("SELECT count(*) AS n FROM nothing")["n"].to_pylist() == [0]


def test_a_search_is_a_table(host, plain):
    search = pennon.open(plain).nearest("vector", [500.2, 3], 5, prefilter="id <> 501")
    host.register("hits", search)
    assert host.run("SELECT id FROM hits ORDER BY _distance")["id"].to_pylist() == (
        search.to_arrow()["id"].to_pylist()
    )
    with watching_reads() as reads:
        assert ids(host, "hits", "id < 500") == [498, 499]
    assert reads.total("rows_returned") == 2 and reads.columns == {"id"}
    assert ids(host, "hits", "_distance < 1") == [500]
    assert host.run("SELECT count(*) AS n FROM hits")["n"].to_pylist() == [5]


def test_a_registered_table_keeps_its_pin(host, tmp_path):
    write_table(tmp_path, {"id": [1]})
    write_table(tmp_path, {"id": [2]}, mode="append")
    host.register("latest", tmp_path)
    host.register("pinned", tmp_path, version=1)
    host.register("theirs", lance.dataset(tmp_path, version=1))
    write_table(tmp_path, {"id": [3]}, mode="append")
    assert [ids(host, name, "true") for name in ("latest", "pinned", "theirs")] == [
        [1, 2],
        [1],
        [1],
    ]


def test_a_failed_read_fails_the_query(host, tmp_path):
    write_table(tmp_path, {"id": range(10)})
    host.register("t", tmp_path)
    (file,) = (tmp_path / "data").iterdir()
    file.unlink()
    with pytest.raises(Exception, match=file.name):
        ids(host, "t", "true")


def test_datafusion_gets_a_partition_for_each_split(plain):
    host = DataFusion()
    host.register("t", plain, splits=4)
    frame = host.session.sql("SELECT id FROM t")
    assert frame.execution_plan().partition_count == 4
    with watching_reads() as reads:
        parts = [pa.Table.from_batches(part)["id"] for part in frame.collect_partitioned()]
    assert [id for part in parts for id in part.to_pylist()] == list(range(1000))
    assert sorted(query.counters["rows_returned"] for query in reads.queries) == sorted(
        map(len, parts)
    )


def test_datafusion_cuts_only_a_scan_that_was_given_no_splits(plain):
    host, dataset = DataFusion(), pennon.open(plain)
    scan = dataset.scan(filter="id < 990")
    queries = [scan, scan.plan(2).execute(), dataset.scan(limit=990), dataset.take(range(990))]
    for at, (query, partitions) in enumerate(zip(queries, [4, 1, 1, 1], strict=True)):
        host.register(f"t{at}", query, splits=4)
        frame = host.session.sql(f"SELECT id FROM t{at}")
        assert frame.execution_plan().partition_count == partitions
        assert sorted(frame.to_pydict()["id"]) == list(range(990))


def test_functions_that_hosts_may_come_to_send_are_evaluated_or_refused(plain):
    dataset = Dataset(_source.source_of(plain, {}), FloatOrder())
    doubled = pc.multiply(pc.field("id"), 2) < 6
    assert dataset.scanner(["id"], doubled).to_reader().read_all()["id"].to_pylist() == [0, 1, 2]
    with pytest.raises(pennon.UnsupportedError, match="round"):
        dataset.scanner(["id"], pc.round(pc.field("price"), 1) == 1).to_reader().read_all()
    with pytest.raises(NotImplementedError):
        dataset.partition_expression  # noqa: B018
