"""pennon.duckdb and pennon.datafusion, against each host on the same rows in its own memory."""

import math
import random
from datetime import datetime, timedelta, timezone

import datafusion
import duckdb
import lance
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import pennon
from pennon import _source
from pennon._arrow_dataset import Dataset
from support import rounds, write_table
from support.hosts import AWKWARD, FIELDS, TEXTS, awkward_table, plain_table, watching_reads

# DataFusion fails so, before it calls any pyarrow dataset, if a filter starts with a constant null.
CANNOT_WRITE_FILTER = "unsupported operand type(s) for &: 'pyarrow.lib.BooleanScalar'"


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def text_literal(text):
    return " || chr(0) || ".join("'" + part.replace("'", "''") + "'" for part in text.split("\0"))


class DuckDB:
    def __init__(self):
        self.session = duckdb.connect(config={"threads": 2})

    def register(self, name, source, **options):
        pennon.duckdb.register(self.session, name, source, **options)

    def load(self, name, table):
        self.session.from_arrow(table).create(name)

    def run(self, sql):
        return self.session.sql(sql).to_arrow_table()

    def field(self, name):
        return f"st.{quoted(name)}"

    def literal(self, type, value):
        if pa.types.is_binary(type):
            return f"from_hex('{value.hex()}')"
        if pa.types.is_duration(type):
            return f"to_microseconds({value})"
        if pa.types.is_date(type):
            return f"(DATE '1970-01-01' + {value})"
        text = pa.array([value], type).cast(pa.string())[0].as_py()
        if pa.types.is_timestamp(type):
            return f"'{text}'::{'TIMESTAMPTZ' if type.tz else 'TIMESTAMP_' + type.unit}"
        return f"'{text}'::TIME"


class DataFusion:
    def __init__(self):
        self.session = datafusion.SessionContext()

    def register(self, name, source, **options):
        pennon.datafusion.register(self.session, name, source, **options)

    def load(self, name, table):
        self.session.from_arrow(table, name)

    def run(self, sql):
        return self.session.sql(sql).to_arrow_table()

    def field(self, name):
        return f"st['{name}']"

    def literal(self, type, value):
        if pa.types.is_binary(type):
            return f"X'{value.hex()}'"
        if pa.types.is_date(type):
            return f"arrow_cast({value}, 'Date32')"
        unit = {"s": "Second", "ms": "Millisecond", "us": "Microsecond", "ns": "Nanosecond"}[
            type.unit
        ]
        if pa.types.is_timestamp(type):
            zone = f'Some("{type.tz}")' if type.tz else "None"
            return f"arrow_cast({value}, 'Timestamp({unit}, {zone})')"
        return (
            f"arrow_cast({value}, '{'Time64' if pa.types.is_time(type) else 'Duration'}({unit})')"
        )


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


def ids(host, table, condition):
    return sorted(host.run(f"SELECT id FROM {table} WHERE {condition}")["id"].to_pylist())


def literal(host, type, value):
    if isinstance(value, str):
        return f"({text_literal(value)})"
    if pa.types.is_floating(type):
        sign = "-" if math.copysign(1, value) < 0 else ""
        return f"({sign}CAST('{abs(value)}' AS {'FLOAT' if type == pa.float32() else 'DOUBLE'}))"
    if pa.types.is_decimal(type):
        return f"CAST('{value:f}' AS DECIMAL({type.precision}, {type.scale}))"
    if pa.types.is_temporal(type) or pa.types.is_binary(type):
        return host.literal(type, value)
    return str(value)


def random_test(rng, host):
    name = rng.choice([*AWKWARD, "f32", "f64", "f64"])
    value = quoted(name)
    if rng.random() < 0.15:
        field, name = rng.choice(list(FIELDS.items()))
        value = host.field(field)
    type, pool = AWKWARD[name]
    a, b, *more = (literal(host, type, item) for item in rng.choices(pool, k=rng.randrange(2, 7)))
    maybe_not = rng.choice(["", "NOT "])
    operator = rng.choice(["=", "<>", "<", "<=", ">", ">="])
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
            assert CANNOT_WRITE_FILTER in str(error), condition
            continue
        assert found == expected, condition
        compared += 1
        narrowed += 0 < reads.total("rows_returned") < 400
    assert compared > 100 and (narrowed > 30 if is_pushed else narrowed == 0)


@pytest.mark.parametrize(
    "condition",
    [
        "id >= 990",
        "price < 2.6",
        "name = 'item 7'",
        "id IN (1, 500, 777, 900, 2000)",
        "name NOT IN ('item 1', 'item 2', 'item 3', 'item 4', 'item 5')",
        "id BETWEEN 10 AND 20",
        "name IS NULL",
        "name IS NOT NULL",
        "id < 3 OR name = 'item 501'",
        "NOT (id > 3 AND name IS NOT NULL)",
    ],
)
def test_only_the_matching_rows_leave_pennon(host, plain, condition):
    host.register("ours", plain)
    host.load("theirs", plain_table())
    with watching_reads() as reads:
        found = ids(host, "ours", condition)
    assert found == ids(host, "theirs", condition)
    assert 0 < reads.total("rows_returned") == len(found) < 1000
    assert reads.columns <= {"id", "price"}


@pytest.mark.parametrize(
    ("condition", "handed_over_by"),
    [("st.x = 7", DuckDB), ("name LIKE 'item 12%'", ()), ("contains(name, '99')", ())],
)
def test_what_only_some_hosts_hand_over(host, plain, condition, handed_over_by):
    host.register("ours", plain)
    host.load("theirs", plain_table())
    with watching_reads() as reads:
        found = ids(host, "ours", condition)
    assert found == ids(host, "theirs", condition)
    assert reads.total("rows_returned") == (
        len(found) if isinstance(host, handed_over_by) else 1000
    )


@pytest.mark.parametrize("name", [name for name in AWKWARD if name not in ("span", "naive")])
def test_each_type_is_pushed(host, awkward, name):
    """DuckDB keeps to itself the conditions on durations and on nanoseconds."""
    host.register("ours", awkward)
    type, pool = AWKWARD[name]
    with watching_reads() as reads:
        found = ids(host, "ours", f"{quoted(name)} = {literal(host, type, pool[1])}")
    assert 0 < reads.total("rows_returned") == len(found)


def test_each_host_keeps_its_own_floats(host, tmp_path):
    write_table(tmp_path, {"id": range(6), "x": [0.0, -0.0, math.nan, -math.nan, 3.0, None]})
    host.register("t", tmp_path)
    is_duckdb = isinstance(host, DuckDB)
    assert ids(host, "t", "x = 0") == [0, 1]
    assert ids(host, "t", "x > 2") == ([2, 3, 4] if is_duckdb else [2, 4])
    assert ids(host, "t", "x < 2") == ([0, 1] if is_duckdb else [0, 1, 3])
    assert ids(host, "t", "x NOT IN (3, 4, 5, 6, 7)") == [0, 1, 2, 3]
    assert host.run("SELECT count(*) AS n FROM t WHERE x < 2")["n"][0].as_py() == 3 - is_duckdb


@pytest.mark.parametrize("zone", [None, "UTC", "America/New_York"])
def test_hourly_timestamps(host, tmp_path, zone):
    hours = [datetime(2024, 3, 8, tzinfo=timezone.utc) + timedelta(hours=i) for i in range(100)]
    times = pa.array(hours, pa.timestamp("us", zone))
    write_table(tmp_path, {"id": range(100), "t": times})
    host.register("hours", tmp_path)
    with watching_reads() as reads:
        found = ids(host, "hours", f"t > '{times[50].as_py().isoformat()}'")
    assert len(found) == reads.total("rows_returned") == 49


@pytest.mark.parametrize("unit", ["s", "ms"])
def test_a_bound_that_is_finer_than_the_column(host, tmp_path, unit):
    ticks = pa.array([0, 1, 2, 1000, 2000], pa.int32())
    instants = ticks.cast(pa.int64()).cast(pa.timestamp(unit, "UTC"))
    table = pa.table({"id": range(5), "t": instants, "c": ticks.cast(pa.time32(unit))})
    write_table(tmp_path, table)
    host.register("ours", tmp_path)
    host.load("theirs", table)
    for operator in "=", "<>", "<", "<=", ">", ">=":
        conditions = [f"t {operator} '1970-01-01T00:00:01.0005Z'"]
        conditions += [f"c {operator} '00:00:01.0005'"] * isinstance(host, DuckDB)
        for condition in conditions:
            assert ids(host, "ours", condition) == ids(host, "theirs", condition), condition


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
        (pa.array([1.0, math.nan, None, -0.0, -math.nan]).dictionary_encode(), ["x > 0", "x < 1"]),
        (pa.array([0, 86_400_000, None], pa.date64()), ["x > DATE '1970-01-01'"]),
        (pa.array(["2", "[1]", None], pa.json_()), ["x = '2'"]),
        (pa.nulls(2), ["x = 1"]),
    ],
    ids=["list", "struct", "dictionary", "date64", "json", "null"],
)
def test_rarer_types(host, tmp_path, values, conditions):
    table = pa.table({"id": range(len(values)), "x": values})
    write_table(tmp_path, table)
    host.register("ours", tmp_path)
    host.load("theirs", table)
    for condition in [*conditions, "x IS NULL"]:
        assert ids(host, "ours", condition) == ids(host, "theirs", condition), condition


def test_names_that_differ_only_in_case(host, tmp_path):
    table = pa.table({"id": [1, 2], "a": [1, 2], "A": [2, 1]})
    write_table(tmp_path, table)
    host.register("ours", tmp_path)
    host.load("theirs", table)
    for name in host.run("SELECT * FROM theirs").column_names:
        condition = f"{quoted(name)} = 1"
        assert ids(host, "ours", condition) == ids(host, "theirs", condition)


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
    assert reads.total("rows_returned") == 2 and reads.columns == {"id", "_distance"}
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


def test_functions_that_hosts_may_come_to_send_are_evaluated_or_refused(plain):
    dataset = Dataset(_source.source_of(plain, {}), signed_nans=False)
    doubled = pc.multiply(pc.field("id"), 2) < 6
    assert dataset.scanner(["id"], doubled).to_reader().read_all()["id"].to_pylist() == [0, 1, 2]
    with pytest.raises(pennon.UnsupportedError, match="round"):
        dataset.scanner(["id"], pc.round(pc.field("price"), 1) == 1).to_reader().read_all()
    with pytest.raises(NotImplementedError):
        dataset.partition_expression  # noqa: B018
