"""Narrowing a query of any kind equals doing the same to its result."""

import datetime
import json
import pickle
import random
import shutil

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import pennon
from pennon import _native
from support import assert_tables_equal, rounds, write_table

ROWS = 400
NAMES = ["id", "kind", "shade", "owner", "owner.age", "at", "a`b", "blob", "vector", "_rowid"]
BLOB = pa.field("blob", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
DECLARED = {"id": pa.int64(), "shade": pa.string(), "owner.age": pa.int32(), "at": pa.date64()}
WIDER = {
    pa.int16(): pa.int64(),
    pa.int32(): pa.int64(),
    pa.float32(): pa.float64(),
    pa.string(): pa.large_string(),
    pa.date32(): pa.date64(),
    pa.dictionary(pa.int32(), pa.string()): pa.string(),
    pa.list_(pa.float32(), 2): pa.list_(pa.float64()),
    pa.struct({"age": pa.int16(), "name": pa.string()}): pa.struct({"name": pa.large_string()}),
}
# By the column that they name: as SQL, and for pyarrow.
CONDITIONS = {
    "id": [
        ("id % 3 = 1", pc.field("id") - pc.field("id") / 3 * 3 == 1),
        ("id < 0", pc.field("id") < 0),
    ],
    "kind": [
        ("kind IS NULL OR kind > 'k2'", pc.field("kind").is_null() | (pc.field("kind") > "k2"))
    ],
    "shade": [("shade != 's1'", pc.field("shade") != "s1")],
    "owner": [("owner.name < 'n3'", pc.field("owner", "name") < "n3")],
    "owner.age": [("`owner.age` >= 30", pc.field("owner.age") >= 30)],
    "a`b": [("`a``b` = 1", pc.field("a`b") == 1)],
    "_rowid": [("_rowid > 50", pc.field("_rowid") > 50)],
    "_distance": [("_distance > 1", pc.field("_distance") > 1)],
    "query_index": [("query_index = 1", pc.field("query_index") == 1)],
}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    ids = range(ROWS)
    owners = [None if i % 13 == 0 else (i % 90, f"n{i}") for i in ids]
    rows = {
        "id": pa.array(ids, pa.int32()),
        "kind": [None if i % 11 == 0 else f"k{i % 5}" for i in ids],
        "shade": pa.array([f"s{i % 3}" for i in ids]).dictionary_encode(),
        "owner": pa.array(owners, pa.struct({"age": pa.int16(), "name": pa.string()})),
        "at": pa.array([i * 7 % 50 for i in ids], pa.date32()),
        "a`b": [i % 2 for i in ids],
        "vector": pa.array([[i % 7, i % 4] for i in ids], pa.list_(pa.float32(), 2)),
    }
    rows = pa.table(rows).append_column(BLOB, pa.array([b"x" * (i % 3) for i in ids], BLOB.type))
    path = tmp_path_factory.mktemp("narrowing")
    written = write_table(path, rows, file_format="2.1", max_rows_per_file=90)
    written.create_scalar_index("kind", "BITMAP")
    written.delete("id % 29 = 0 OR id BETWEEN 85 AND 99")
    return pennon.open(path)


def random_query(rng, table, kind):
    shape = {"columns": rng.choice([None, rng.sample(NAMES, rng.randint(1, 5))])}
    if rng.random() < 0.25:
        shape = {"schema": pa.schema(rng.sample([*DECLARED.items()], 3))}
    filter = rng.choice([None, None, "kind = 'k1'", "owner.age > 20"])
    rule = {"keys": ["kind", "a`b"], "time": "at", "filter": filter}
    rows = [rng.randrange(table.count_rows()) for _ in range(rng.choice([0, 1, 30, 30]))]
    match kind:
        case "scan":
            window = rng.choice([{}, {}, {"limit": 70}, {"offset": 95}, {"offset": 9, "limit": 99}])
            return table.scan(filter=filter, **window, **shape)
        case "sort":
            window = rng.choice([{}, {}, {"limit": 70}, {"offset": 9, "limit": 99}])
            order = rng.choice(["owner.age desc", "kind, at desc nulls first"])
            return table.scan(filter=filter, order_by=order, **window, **shape)
        case "take":
            return table.take(rows, **shape)
        case "nearest":
            query = rng.choice([[3, 1.5], [[3, 1.5], [0, 0]]])
            postfilter = rng.choice([None, "owner.age < 70"])
            return table.nearest(
                "vector", query, 60, prefilter=filter, postfilter=postfilter, **shape
            )
        case "aggregate":
            return table.aggregate(["count(*)", "COUNT(*)", "max(owner.age)", "min(kind)"], filter)
        case "latest":
            return table.latest(**rule, **shape)
    ttl = datetime.timedelta(rng.choice([0, 3]))
    return table.point_in_time_join(
        table.take(rows, ["kind", "a`b", "at"]), ttl=ttl, **rule, **shape
    )


def stored(plan):
    return pennon.Plan.from_json(plan.to_json())


def random_form(rng, query):
    """The query as it is, or a plan of it, or a split whose output has the result's columns."""
    plan = rng.choice([lambda plan: plan, stored])(query.plan(rng.randint(1, 4)))
    _, _, has_split_schema, *_ = _native.describe_plan(query._plan)
    forms = [query, query, pickle.loads(pickle.dumps(query)), plan.execute()]
    if plan.splits and not has_split_schema:
        forms.append(plan.execute(rng.choice(plan.splits)))
    return rng.choice(forms)


def narrow_both(rng, query, rows):
    takes_filter, *_ = _native.describe_plan(query._plan)
    options = {}
    conditions = [each for name in rows.column_names for each in CONDITIONS.get(name, [])]
    if conditions and not takes_filter:
        with pytest.raises(pennon.UnsupportedError, match="cannot be pushed"):
            query._narrow(filter=conditions[0][0])
    elif conditions and rng.random() < 0.7:
        options["filter"], condition = rng.choice(conditions)
        rows = rows.filter(condition)
    names = rng.sample(rows.column_names, rng.randint(0, rows.num_columns))
    if (way := rng.choice(["all", "columns", "schema"])) != "all":
        rows = rows.select(names)
        options["columns"] = names
    if way == "schema" and names:
        wider = pa.schema(
            field.with_type(WIDER.get(field.type, field.type)) for field in rows.schema
        )
        options |= {"columns": None, "schema": wider}
        rows = rows.cast(wider)
    limit = rng.choice([None, None, None, 0, 1, 17])
    narrowed = query._narrow(**options, limit=limit)
    if limit is not None:  # rows beyond it may stay
        kept = len(narrowed.to_arrow())
        assert min(limit, len(rows)) <= kept <= len(rows)
        rows = rows[:kept]
    return narrowed, rows


@pytest.mark.parametrize(
    "kind", ["scan", "sort", "take", "nearest", "aggregate", "latest", "point_in_time"]
)
def test_narrowing_equals_doing_the_same_to_the_result(table, kind):
    for seed in range(rounds(40)):
        rng = random.Random(f"{kind} {seed}")
        query = random_form(rng, random_query(rng, table, kind))
        expected = query.to_arrow()
        for _ in range(2):
            query, expected = narrow_both(rng, query, expected)
            forms = [query, pickle.loads(pickle.dumps(query))]
            if query._split is None:
                for plan in (pennon.Plan(query._plan), stored(query.plan(3))):
                    forms.append(plan.finish([plan.execute(split) for split in plan.splits]))
            for form in forms:
                assert_tables_equal(form, expected, check_metadata=False)


def test_less_is_read(table):
    def decoded(query):
        query.to_arrow()
        return query.counters["rows_decoded"]

    live, latest = table.count_rows(), table.latest(keys=["id"], time="at")
    assert decoded(table.scan()._narrow(["id"])) == live
    assert decoded(table.scan()._narrow(["id"], limit=3)) == 3
    assert decoded(table.take(range(50))._narrow(["id"], limit=3)) == 3
    assert decoded(latest._narrow(["kind"])) == decoded(latest._narrow([])) + live
    assert "kind_idx" in table.scan()._narrow(filter="kind = 'k1'").explain()


def test_a_fragment_that_a_host_has_dropped_stays_out(table):
    plan = json.loads(table.scan(["id"]).plan(1).to_json())
    del plan["splits"][0]["fragments"][1:]
    query = pennon.Plan.from_json(json.dumps(plan)).execute()._narrow(filter="id > 82")
    assert query.to_arrow()["id"].to_pylist() == [83, 84]


def test_narrowed_plans_share_the_table_that_their_plan_has_opened(tmp_path):
    write_table(tmp_path, {"id": [1, 2]})
    query = pickle.loads(pickle.dumps(pennon.open(tmp_path).scan()))
    assert len(query._narrow(filter="id = 1").to_arrow()) == 1
    shutil.rmtree(tmp_path / "_versions")
    assert len(query._narrow(["id"])._narrow(filter="id > 0").to_arrow()) == 2


@pytest.mark.parametrize("is_trusted", [False, True])
def test_a_narrowed_plan_is_trusted_as_much_as_its_plan(table, is_trusted):
    plan = _native.plan_from_json(table.scan().plan().to_json(), is_trusted)
    assert _native.plan_is_trusted(_native.narrow(plan, ["id"], None, None, None)) == is_trusted


COERCE, NARROW = {"pennon:coerce": "true"}, {"pennon:narrow": "true"}


@pytest.mark.parametrize(
    ("column", "declared", "flag", "wider"),
    [
        (pa.array([2**64 - 1], pa.uint64()), pa.int64(), COERCE, None),
        (pa.array([1999], pa.timestamp("ns")), pa.timestamp("us"), COERCE, pa.timestamp("ns")),
        (pa.array([1], pa.int64()).view(pa.date64()), pa.date32(), COERCE, pa.date64()),
        (pa.array([1], pa.time32("s")), pa.int64(), COERCE, None),
        (pa.array([0.1]), pa.float32(), NARROW, pa.float64()),
        (pa.array([0.1]).dictionary_encode(), pa.float32(), NARROW, pa.float64()),
        (pa.array([[0.1]]), pa.list_(pa.float32()), NARROW, pa.list_(pa.float64())),
    ],
    ids=lambda each: str(getattr(each, "type", "")),
)
def test_a_loss_is_neither_filtered_on_nor_undone(tmp_path, column, declared, flag, wider):
    write_table(tmp_path, {"x": column})
    field = pa.field("x", declared, metadata=flag)
    query = pennon.open(tmp_path).scan(schema=pa.schema([field]))
    assert_tables_equal(query._narrow(schema=pa.schema([field])), query)
    with pytest.raises(pennon.UnsupportedError, match="a filter would not see"):
        query._narrow(filter="x IS NULL")
    for other in (field.remove_metadata(), *([field.with_type(wider)] if wider else [])):
        with pytest.raises(pennon.UnsupportedError, match="must keep their types"):
            query._narrow(schema=pa.schema([other]))


def test_a_flag_that_loses_nothing_stops_nothing(tmp_path):
    write_table(tmp_path, {"x": [1, 2]})
    field = pa.field("x", pa.int8(), metadata=COERCE | NARROW)
    query = pennon.open(tmp_path).scan(schema=pa.schema([field]))
    narrowed = query._narrow(schema=pa.schema({"x": pa.int64()}), filter="x > 1")
    assert narrowed.to_arrow()["x"].to_pylist() == [2]


def test_the_fields_beside_a_loss_may_change_their_types(tmp_path):
    def column(time, number):
        return pa.schema({"x": pa.struct([pa.field("at", time, metadata=COERCE), ("n", number)])})

    write_table(tmp_path, pa.table([[(1999, 1)]], column(pa.timestamp("ns", "+05:30"), pa.int8())))
    query = pennon.open(tmp_path).scan(schema=column(pa.timestamp("us", "+05:30"), pa.int8()))
    shown = column(pa.timestamp("us", "UTC"), pa.int32())
    assert_tables_equal(query._narrow(schema=shown), pa.table([[(1, 1)]], shown))


def test_only_what_the_result_has_can_be_asked_for(table):
    query = table.scan(["id", "owner.age"])
    for options in ({"columns": ["kind"]}, {"filter": "kind = ''"}, {"filter": "owner.age = 1"}):
        with pytest.raises(pennon.InvalidArgumentError, match="owner.age"):
            query._narrow(**options)
    pruned = table.scan(schema=pa.schema({"owner": pa.struct({"age": pa.int16()})}))
    with pytest.raises(pennon.SchemaMismatchError, match="'owner.name' is missing"):
        pruned._narrow(schema=pa.schema({"owner": pa.struct({"name": pa.string()})}))
