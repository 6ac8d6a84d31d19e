"""What sorts and aggregates read and hold, and what they refuse."""

import itertools
import json
import shutil

import numpy as np
import pyarrow as pa
import pytest

import pennon
from support import run_python
from support.command import arrow_table
from support.compare import assert_tables_equal
from support.remote.folder_store import buckets_in
from support.remote.loopback import Server
from support.stress import scan, stress
from support.tables.shapes import store_options, uri_of

COUNT = 200_000
KEYS = np.random.default_rng(0).permutation(COUNT)
ROWS = pa.table(
    {
        "id": np.arange(COUNT),
        "key": pa.array(KEYS, mask=KEYS == 500),
        "group": KEYS % 3,
        "name": pa.array(KEYS + 10**9).cast(pa.string()),
    }
).cast(
    pa.schema(
        [pa.field("id", pa.int64(), False), ("key", "int64"), ("group", "int64"), ("name", "utf8")]
    )
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("store") / "tables/t.lance"
    pennon.write(ROWS, path, max_rows_per_file=70_000).create_index("key", "BTREE")
    return path


@pytest.fixture(scope="module")
def table(path):
    return pennon.open(path)


def decoded(query):
    query.to_arrow()
    return query.counters["rows_decoded"]


@pytest.mark.parametrize("column", ["id", "group", "name"])
@pytest.mark.parametrize("direction", ["asc", "desc"])
def test_only_the_keys_and_the_winners_are_read(table, column, direction):
    query = table.scan(order_by=f"{column} {direction}", offset=5, limit=10)
    assert_tables_equal(query, ROWS.sort_by([(column, f"{direction}ending")])[5:15])
    assert decoded(query) == COUNT + 10 * ROWS.num_columns


@pytest.mark.parametrize("nulls", [0.00002, 0.9999])
def test_the_bound_holds_across_batches_with_nulls_and_ties(tmp_path, nulls):
    """A null shares its rank with the least or the greatest integer."""
    rng = np.random.default_rng(1)
    values = rng.choice([-(2**63), 0, 2**63 - 1], COUNT, p=[0.3, 0.4, 0.3])
    rows = ROWS.select(["id", "group"]).append_column(
        "x", pa.array(values, mask=rng.random(COUNT) < nulls)
    )
    table = pennon.write(rows, tmp_path)
    for names, way, place in itertools.product(
        [["x"], ["x", "group"]], ["asc", "desc"], ["first", "last"]
    ):
        sign = 1 if way == "asc" else -1
        ranks = np.where(rows["x"].is_null(), -2 if place == "first" else 2, np.sign(values) * sign)
        expected = np.argsort(ranks * 3 + KEYS % 3 * sign * ("group" in names), kind="stable")
        order = [f"{name} {way} nulls {place}" for name in names]
        found = table.scan(["id"], order_by=order, limit=30).to_arrow()
        assert found["id"].to_pylist() == expected[:30].tolist()


@pytest.mark.parametrize("filter", [None, "id % 50 = 0"])
@pytest.mark.parametrize("order", ["key", "key desc", "key nulls first, name"])
def test_a_btree_spares_the_scan(table, order, filter):
    found, scanned = (
        table.scan(order_by=order, filter=filter, limit=10, use_index=uses)
        for uses in (True, False)
    )
    assert_tables_equal(found, scanned)
    assert "tried first" in found.explain() and "turned off" in scanned.explain()
    assert decoded(found) < COUNT / 4 < COUNT <= decoded(scanned)


def test_aggregates_come_from_the_manifest_and_the_index(table):
    assert decoded(table.aggregate(["count(*)", "count(id)"])) == 0
    values = ["min(key)", "max(key)", "count(key)", "count(*)"]
    found, scanned = (table.aggregate(values, use_index=uses) for uses in (True, False))
    assert [*found.to_arrow().to_pylist()[0].values()] == [0, COUNT - 1, COUNT - 1, COUNT]
    assert_tables_equal(found, scanned)
    assert decoded(found) < COUNT / 4 < COUNT == decoded(scanned)


def test_an_index_without_its_files_is_passed_over(tmp_path):
    pennon.write(ROWS[:5000], tmp_path).create_index("id", "BTREE")
    shutil.rmtree(tmp_path / "_indices")
    table = pennon.open(tmp_path)
    assert_tables_equal(table.scan(order_by="id desc", limit=1), ROWS[4999:5000])
    assert table.aggregate(["min(id)"]).to_arrow().to_pylist() == [{"min(id)": 0}]


def test_a_remote_table(path):
    with Server(buckets_in(path.parents[1])) as server:
        table = pennon.open(uri_of(path), storage_options=store_options(server))
        expected = ROWS.sort_by("name")
        assert_tables_equal(table.scan(order_by="name"), expected)
        assert_tables_equal(table.scan(order_by="name", limit=9), expected[:9])
        assert_tables_equal(table.scan(order_by="key", limit=9), expected[:9])
        found = table.aggregate(["max(key)", "min(name)"]).to_arrow()
        assert found.to_pylist() == [{"max(key)": COUNT - 1, "min(name)": "1000000000"}]


@pytest.mark.parametrize("order", [["group"], ["group", "name"]], ids=["words", "bytes"])
def test_a_sort_beyond_the_budget_spills(path, tmp_path, order):
    code = """
        import sys, pennon
        pennon.configure(memory=1 << 20)
        rows = pennon.open(sys.argv[1]).scan(["id"], order_by=sys.argv[3:], offset=3)
        pennon.write(rows, sys.argv[2])
    """
    run_python(code, path, tmp_path, *order)
    expected = ROWS.sort_by([(name, "ascending") for name in order]).select(["id"])[3:]
    assert_tables_equal(pennon.open(tmp_path).scan(), expected)


@pytest.mark.parametrize("memory", [2 << 20, 32 << 20], ids=["on disk", "in memory"])
def test_a_large_sort_reads_each_page_once(path, tmp_path, memory):
    code = """
        import sys, pennon
        pennon.configure(memory=int(sys.argv[3]))
        table = pennon.open(sys.argv[1])
        scan, rows = table.scan(), table.scan(order_by="key")
        scan.to_arrow()
        pennon.write(rows.to_arrow(), sys.argv[2])
        assert rows.counters["bytes_read"] < 2 * scan.counters["bytes_read"], rows.counters
    """
    run_python(code, path, tmp_path, str(memory))
    assert_tables_equal(pennon.open(tmp_path).scan(), ROWS.sort_by("key"))


def test_a_sort_beyond_the_budget_carries_every_layout(tmp_path):
    def part(first):
        ids = range(first, first + 6000)

        def column(make, kind=None):
            return pa.array([None if i % 7 == 3 and i > 99 else make(i) for i in ids], kind)

        coded = pa.dictionary(pa.int8(), pa.string())
        columns = {
            "key": [i * 7919 % 18000 for i in ids],
            "nothing": pa.nulls(len(ids)),
            "flag": column(lambda i: i % 3 == 0),
            "text": column(lambda i: "é" * (i % 90), pa.large_string()),
            "vector": column(lambda i: [i, None, 2], pa.list_(pa.float32(), 3)),
            "lists": column(lambda i: [[str(i), None], None, []][: i % 4]),
            "record": column(lambda i: {"flags": [True, None, False][: i % 4], "id": i}),
            "map": column(lambda i: [("a", i)][: i % 2], pa.map_(pa.string(), pa.int32())),
            "kind": column(lambda i: f"{first} {i % 60}", coded),
            "kinds": column(lambda i: [str(i % 5), None][: i % 3], pa.list_(coded)),
        }
        return pa.table(columns)

    parts = [part(first) for first in (0, 6000, 12000)]
    table = pennon.write(parts[0], tmp_path).append(parts[1]).append(parts[2])
    code = """
        import sys, pennon, pyarrow as pa
        pennon.configure(memory=1 << 20)
        table = pennon.open(sys.argv[1])
        rows = table.scan(order_by="key", offset=5, limit=17000).to_arrow()
        rows.validate(full=True)
        expected = sorted(table.scan().to_arrow().to_pylist(), key=lambda row: row["key"])
        assert rows.to_pylist() == expected[5:17005]
    """
    run_python(code, table.uri)


@pytest.mark.parametrize("memory", [1 << 20, 256 << 20], ids=["on disk", "in memory"])
def test_a_sort_does_not_gather_the_dictionaries_of_all_pages(tmp_path, memory):
    def coded(values, keys="int32"):
        return pa.array(values).cast(pa.dictionary(keys, pa.array(values).type))

    for first in range(0, 80_000, 10_000):
        ids = np.arange(first, first + 10_000)
        columns = {
            "key": ids * 7919 % 80_000,
            "name": coded([None if i % 9 == 0 else f"{i // 2:0200}" for i in ids]),
            "narrow": coded([f"{first} {i % 127}" for i in ids], "int8"),
            "number": pa.array(ids // 3).dictionary_encode(),
            "size": pa.DictionaryArray.from_arrays(ids % 2, ["small", "large", "unused"]),
        }
        table = pennon.write(pa.table(columns), tmp_path, mode="append")
    code = """
        import sys, pennon, pyarrow.compute as pc
        pennon.configure(memory=int(sys.argv[2]))
        table = pennon.open(sys.argv[1])
        order = pc.sort_indices(table.scan(["key"]).to_arrow()["key"])
        for name, limit in ("name", None), ("name", 200), ("narrow", 9000), ("number", None):
            rows = table.scan([name, "size"], order_by="key", limit=limit).to_arrow()
            plain = rows[name].type.value_type
            expected = table.scan([name]).to_arrow()[name].cast(plain).take(order[:limit])
            assert rows[name].cast(plain) == expected, name
            for chunk in rows[name].chunks:
                assert len(chunk.dictionary.unique()) == len(chunk.dictionary)
                assert chunk.dictionary.nbytes < 3 << 20, (name, limit)
            for chunk in rows["size"].chunks:
                assert chunk.dictionary.to_pylist() == ["small", "large", "unused"]
    """
    run_python(code, table.uri, str(memory))


def test_a_remote_sort_beyond_the_budget_fetches_each_page_once(path, tmp_path):
    code = """
        import json, sys, pennon
        pennon.configure(memory=4 << 20)
        table = pennon.open(sys.argv[1], storage_options=json.loads(sys.argv[2]))
        scan, rows = table.scan(), table.scan(order_by="key")
        scan.to_arrow()
        pennon.write(rows.to_arrow(), sys.argv[3])
        assert rows.counters["bytes_read"] < 1.6 * scan.counters["bytes_read"], rows.counters
    """
    with Server(buckets_in(path.parents[1])) as server:
        run_python(code, uri_of(path), json.dumps(store_options(server)), tmp_path)
    assert_tables_equal(pennon.open(tmp_path).scan(), ROWS.sort_by("key"))


def test_a_sort_holds_less_than_its_keys(path):
    request = scan(uri=str(path), columns=["id"], order_by=", ".join(["name"] * 24))
    found = stress("peak", request, 2, 4 << 20)
    assert (found["rows"], found["left"]) == (COUNT, 0)
    assert found["peak"] < COUNT * 24 * 10 * 0.7


def test_large_outputs_are_merged(table):
    plan = table.scan(["id"], order_by="group desc, name", filter="id < 90000").plan(3)
    merged = plan.finish([plan.execute(split) for split in plan.splits])
    expected = ROWS[:90000].sort_by([("group", "descending"), ("name", "ascending")])
    assert_tables_equal(merged, expected.select(["id"]))


def test_an_output_out_of_order_is_refused(table):
    plan = table.scan(order_by="key", limit=3).plan(2)
    first, second = (plan.execute(split).to_arrow() for split in plan.splits)
    with pytest.raises(pennon.InvalidArgumentError, match="split 1 is out of order"):
        plan.finish([first, second.take([2, 1, 0])]).to_arrow()


def test_computed_columns(table):
    query = table.scan({"rest": "CAST(name AS int) - key"}, order_by="key", limit=2)
    plan = pennon.Plan.from_json(query.plan(2).to_json())
    for form in (query, plan.finish([plan.execute(split) for split in plan.splits])):
        assert form.to_arrow().to_pydict() == {"rest": [10**9] * 2}
    with pytest.raises(pennon.UnsupportedError, match="bytes of blobs"):
        table.scan(order_by="key", blobs="bytes")


def test_awkward_names(tmp_path):
    rows = pa.table({"desc": [2, 1, 3], "a, b": [1, 3, 2], "c asc": [3, 2, 1]})
    table = pennon.write(rows, tmp_path)
    for order, expected in {
        "desc": [1, 2, 3],
        "DESC desc": [3, 2, 1],
        "`a, b` desc": [1, 3, 2],
        "`c asc`": [3, 1, 2],
        "_rowid desc": [3, 1, 2],
    }.items():
        plan = table.scan(order_by=order).plan(2)
        found = plan.finish([plan.execute(split) for split in plan.splits]).to_arrow()
        assert (found.schema, found["desc"].to_pylist()) == (rows.schema, expected)
    values = {"MAX( `c asc` )": 3, "min(`a, b`)": 1, "max(_rowid)": 2}
    assert table.aggregate([*values]).to_arrow().to_pylist() == [values]
    assert_tables_equal(table.scan(order_by=[]), rows)


def test_wrong_requests_are_refused(tmp_path):
    table = pennon.write(pa.table({"id": [1, 2], "tags": [["a"], None]}), tmp_path)
    for order, message in {"": "lacks a column", "id,": "lacks a column", "id up": "id up"}.items():
        with pytest.raises(pennon.InvalidArgumentError, match=message):
            table.scan(order_by=order)
    for value in ["sum(id)", "min(*)", "min(id", "min(id) + 1", "count", "max(none)"]:
        with pytest.raises(pennon.InvalidArgumentError, match=r"not an aggregate|'none'"):
            table.aggregate([value])
    for ask in (lambda: table.scan(order_by="tags"), lambda: table.aggregate(["min(tags)"])):
        with pytest.raises(pennon.UnsupportedError, match="cannot be ordered"):
            ask()
    with pytest.raises(pennon.UnsupportedError, match="takes no order_by"):
        table.scan(order_by="id", full_text_query="a")
    assert table.aggregate(["count(tags)"]).to_arrow().to_pylist() == [{"count(tags)": 1}]

    plan = json.loads(table.aggregate(["min(id)"]).plan().to_json())
    plan["columns"] = ["id"]
    with pytest.raises(pennon.InvalidArgumentError, match="only the aggregate's values"):
        pennon.Plan.from_json(json.dumps(plan))


def test_a_plan_whose_table_has_a_name_twice_is_refused(table):
    plan = json.loads(table.scan(["group", "key"], order_by="id").plan().to_json())
    plan["table_schema"]["fields"][:2] = [
        {"name": "id", "type": "string"},
        {"name": "id", "type": "int64"},
    ]
    plan["columns"] = ["group", "id"]
    with pytest.raises(pennon.InvalidArgumentError, match="malformed"):
        pennon.Plan.from_json(json.dumps(plan))


def test_the_command(cli, path, table):
    found = arrow_table(cli, "scan", path, "--order-by", "group desc, key", "--limit", 4)
    assert_tables_equal(found, table.scan(order_by=["group desc", "key"], limit=4))
    asked = [path, "--values", "count(*), max(name)", "--filter", "id < 9"]
    query = table.aggregate(["count(*)", "max(name)"], "id < 9")
    assert_tables_equal(arrow_table(cli, "aggregate", *asked), query)
    assert json.loads(cli("plan", *asked).stdout) == json.loads(query.plan().to_json())
    assert "--values" in cli("aggregate", path, status=2).stderr
    assert "takes no --limit" in cli("plan", *asked, "--limit", 1, status=2).stderr
