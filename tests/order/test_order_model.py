"""Sorts and aggregates of random tables, against Python's own sort."""

import functools
import math
import pickle
import random
from decimal import Decimal

import lance
import numpy as np
import pyarrow as pa
import pytest

import pennon
from support.compare import assert_tables_equal
from support.rounds import rounds

ROWS = 600
FLOATS = [math.nan, -math.nan, 0.0, -0.0, math.inf, -math.inf, 6e-8, -6e-8]


def integers(low, high, step=1):
    def draw(rng):
        near = rng.choice([low, high, 0, rng.randint(low, high), rng.randint(low, high)])
        return min(max(near + rng.randint(-2, 2), low), high) * step

    return draw


def floats(rng):
    return rng.choice(FLOATS) if rng.random() < 0.1 else rng.randint(-900, 900) / 4


def decimals(digits):
    def draw(rng):
        size = rng.choice([999, 2**63 + 2, 10**digits - 1])
        return Decimal(f"{integers(-size, size)(rng)}e-2")

    return draw


def binaries(rng):
    tail = rng.choices([0, 1, 97, 255], k=rng.randint(0, 4))
    return rng.choice([b"", b"\xff" * 8, b"\0" * 7, b"a shared start"]) + bytes(tail)


def texts(rng):
    return binaries(rng).decode("latin-1")


def signed(bits):
    return integers(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


# Each draw is a Python value that orders as the column's does.
TYPES = {
    pa.null(): lambda rng: None,
    pa.bool_(): lambda rng: rng.random() < 0.5,
    **{pa.type_for_alias(f"int{bits}"): signed(bits) for bits in (8, 16, 32, 64)},
    **{pa.type_for_alias(f"uint{bits}"): integers(0, 2**bits - 1) for bits in (8, 16, 32, 64)},
    **dict.fromkeys([pa.float16(), pa.float32(), pa.float64()], floats),
    pa.decimal128(38, 2): decimals(38),
    pa.decimal256(70, 2): decimals(70),
    pa.date32(): signed(32),
    pa.date64(): integers(-99_999, 99_999, 86_400_000),
    pa.time32("s"): integers(0, 86_399),
    pa.time64("ns"): integers(0, 86_400 * 10**9 - 1),
    pa.timestamp("s"): signed(34),
    pa.timestamp("ns", "Europe/Berlin"): signed(64),
    pa.duration("ms"): signed(64),
    pa.binary(9): lambda rng: binaries(rng).ljust(9, b"\0")[-9:],
    **dict.fromkeys([pa.binary(), pa.large_binary()], binaries),
    **dict.fromkeys([pa.string(), pa.large_string()], texts),
    pa.dictionary(pa.int16(), pa.string()): texts,
}


def array_of(values, type):
    if type == pa.float16():
        halves = np.array([0 if value is None else value for value in values], np.float16)
        return pa.array(halves, mask=np.array([value is None for value in values], bool))
    return pa.array(values, type)


def plain(type):
    return type.value_type if pa.types.is_dictionary(type) else type


def compare(a, b):
    if a != a or b != b:
        return (a != a) - (b != b)
    return (a > b) - (a < b)


class Model:
    """A table with the column x of one type, also as s.x, and with y of another."""

    def __init__(self, rng, type, path):
        self.types = {"x": type, "s.x": type, "y": rng.choice([*TYPES]), "id": pa.int64()}
        self.values = {"id": [*range(ROWS)]}
        for name, distinct in [("x", rng.choice([5, ROWS, ROWS])), ("y", 4)]:
            pool = [TYPES[self.types[name]](rng) for _ in range(distinct)]
            nulls = rng.choice([0, 0.02, 0.4])
            self.values[name] = [
                None if rng.random() < nulls else rng.choice(pool) for _ in range(ROWS)
            ]
        gone = [rng.random() < 0.05 for _ in range(ROWS)]
        self.values["s.x"] = [None if g else x for g, x in zip(gone, self.values["x"], strict=True)]
        self.live = [*range(ROWS)]
        self.write(rng, path, gone)

    def write(self, rng, path, gone):
        columns = {name: array_of(self.values[name], self.types[name]) for name in ("id", "x", "y")}
        columns["s"] = pa.StructArray.from_arrays([columns["x"]], ["x"], mask=pa.array(gone))
        rows, indexed = pa.table(columns), rng.choice([ROWS, ROWS - 40])
        options = {"max_rows_per_file": 170, "stable_row_ids": rng.random() < 0.3}
        table = pennon.write(rows[:indexed], path, **options)
        if plain(self.types["x"]) == self.types["x"] != pa.null() and rng.random() < 0.8:
            table = table.create_index(rng.choice(["x", "x", "s.x"]), "BTREE")
        if indexed < ROWS:
            table = table.append(rows[indexed:])
        first = self.ordered([("x", rng.random() < 0.5, False)], self.live)[: rng.choice([1, 30])]
        deleted = {*first, *rng.sample(self.live, 20)}
        self.live = [row for row in self.live if row not in deleted]
        self.table = table.delete(f"id IN ({', '.join(map(str, deleted))})")

    def ordered(self, terms, rows):
        def compare_rows(left, right):
            for name, descending, nulls_first in terms:
                a, b = self.values[name][left], self.values[name][right]
                if a is None or b is None:
                    order = ((a is None) - (b is None)) * (-1 if nulls_first else 1)
                else:
                    order = compare(b, a) if descending else compare(a, b)
                if order:
                    return order
            return 0

        return sorted(rows, key=functools.cmp_to_key(compare_rows))

    def random_filter(self, rng):
        modulus = rng.choice([None, None, 2, 37, ROWS + 1])
        if modulus is None:
            return None, self.live
        wanted = modulus - 1
        return f"id % {modulus} = {wanted}", [i for i in self.live if i % modulus == wanted]


def random_form(rng, query):
    plan = query.plan(rng.randint(1, 5))
    match rng.randrange(4):
        case 0:
            return pickle.loads(pickle.dumps(query))
        case 1:
            plan = pennon.Plan.from_json(plan.to_json())
            return plan.finish([plan.execute(split).to_arrow() for split in plan.splits])
    return query


def check_sort(rng, model):
    names = rng.choice([["x"], ["x"], ["s.x"], ["x", "y"], ["y", "x"], ["y", "s.x", "id"]])
    terms = [(name, rng.random() < 0.5, rng.random() < 0.3) for name in names]
    order = [
        name + (" DESC" if descending else rng.choice(["", " asc"]))
        + (" nulls  first" if nulls_first else rng.choice(["", " NULLS LAST"]))
        for name, descending, nulls_first in terms
    ]  # fmt: skip
    filter, rows = model.random_filter(rng)
    offset, limit = rng.choice([0, 0, 0, 7, 590]), rng.choice([None, 0, 1, 3, 10, 10, 200])
    query = model.table.scan(
        ["id"],
        filter=filter,
        order_by=rng.choice([order, ", ".join(order)]),
        offset=offset,
        limit=limit,
        batch_size=rng.choice([None, 50]),
    )
    expected = model.ordered(terms, rows)[offset:][:limit]
    assert random_form(rng, query).to_arrow()["id"].to_pylist() == expected, query.explain()


def check_aggregate(rng, model):
    filter, rows = model.random_filter(rng)
    expected = {"count(*)": pa.array([len(rows)])}
    for name in ("x", "s.x", "y"):
        values = model.values[name]
        expected[f"count({name})"] = pa.array([sum(values[row] is not None for row in rows)])
        for function in ("min", "max"):
            first = model.ordered([(name, function == "max", False)], rows)[:1]
            found = [values[row] for row in first] or [None]
            expected[f"{function}({name})"] = array_of(found, plain(model.types[name]))
    wanted = rng.sample([*expected], rng.choice([1, 2, len(expected)]))
    found = random_form(rng, model.table.aggregate(wanted, filter)).to_arrow()
    assert_tables_equal(pa.table(found.columns, wanted), pa.table(expected).select(wanted))


@pytest.mark.parametrize("type", TYPES, ids=str)
def test_sorts_and_aggregates_equal_the_model(type, tmp_path):
    for seed in range(rounds(2)):
        rng = random.Random(f"{type} {seed}")
        model = Model(rng, type, tmp_path / str(seed))
        for _ in range(10):
            check_sort(rng, model)
        for _ in range(4):
            check_aggregate(rng, model)


@pytest.mark.parametrize("stable_row_ids", [False, True])
def test_an_index_of_pylance_with_updated_rows_changes_no_answer(tmp_path, stable_row_ids):
    values = np.random.default_rng(1).permutation(5000).astype(float)
    values[:6] = FLOATS[:6]
    rows = pa.table({"id": range(5000), "x": pa.array(values, mask=np.isin(values, [7, 4007]))})
    written = lance.write_dataset(rows, tmp_path, enable_stable_row_ids=stable_row_ids)
    written.create_scalar_index("x", "BTREE")
    written.update({"x": "2500.5"}, "x > 0 AND x < 30")
    written.update({"x": "9999.0"}, "id = 77")
    for _ in range(2):
        table = pennon.open(tmp_path)
        for order in ("x", "x desc", "x nulls first"):
            found, scanned = (
                table.scan(order_by=order, limit=12, use_index=uses) for uses in (True, False)
            )
            assert_tables_equal(found, scanned)
        wanted = ["min(x)", "max(x)", "count(x)"]
        assert_tables_equal(table.aggregate(wanted), table.aggregate(wanted, use_index=False))
        written.optimize.optimize_indices()
