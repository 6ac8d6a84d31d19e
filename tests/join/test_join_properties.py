"""Joins of random tables, against a search of every row for every entity."""

import random
from datetime import timedelta
from decimal import Decimal

import lance
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import pennon
from support import assert_tables_equal, rounds, write_table
from support.tables.random_schemas import random_table

DAY = 86_400 * 10**9
TICKS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
TIMES = [pa.timestamp(unit, zone) for unit in TICKS for zone in (None, "UTC", "Asia/Tokyo")]
TIMES += [pa.date32(), pa.date64()]

INTEGERS = [pa.int8(), pa.int32(), pa.int64(), pa.uint8(), pa.uint64()]
TEXTS = [pa.string(), pa.large_string(), pa.dictionary(pa.int16(), pa.string())]
# The values of a kind of key, the types that a table gives them, and further ones for entities.
KEYS = [
    ([1, 11, 111, 0, -1, 255, -(2**63), 2**63 - 1, 2**64 - 1, 2**32 + 1], INTEGERS, []),
    ([1, 11, 111, 0, -1, 0.5], [pa.int32(), pa.uint8(), pa.float32()], [pa.float64(), pa.int64()]),
    (
        ["1", "11", "", "a", "a\0", "ü", "'", "long" * 20, "long" * 20 + "!"],
        TEXTS,
        [pa.string_view()],
    ),
    ([b"12345678", b"\xff" * 8, b"", b"1"], [pa.binary(), pa.binary(8)], [pa.large_binary()]),
    ([True, False], [pa.bool_()], []),
    ([Decimal("1.5"), Decimal("-1.5"), Decimal(0)], [pa.decimal128(9, 2)], [pa.decimal128(3, 1)]),
]


def fits(value, kind):
    try:
        return pa.array([value], kind).to_pylist() == [value]
    except (pa.ArrowException, OverflowError):
        return False


def with_nulls(rng, values):
    share = rng.choice([0, 0, 0.15])
    return [None if rng.random() < share else value for value in values]


def key_column(rng, values, kind, count):
    values = [value for value in values if fits(value, kind)]
    values = with_nulls(rng, rng.choices(values, k=count))
    return values, pa.array(values, kind)


def time_column(rng, kind, count, origin, step):
    """The times in nanoseconds, and as a column. They lie a few steps around `origin`."""
    tick = TICKS[kind.unit] if pa.types.is_timestamp(kind) else DAY
    near = [origin + rng.randint(-9, 9) * step + rng.choice([0, 0, 1, -1]) for _ in range(count)]
    ticks = with_nulls(rng, [time // tick for time in near])
    times = [None if value is None else value * tick for value in ticks]
    if kind == pa.date64():
        return times, pa.array(ticks, pa.date32()).cast(kind)
    return times, pa.array(ticks, kind)


class Case:
    """A table with a history, and its rows as Python values: (key, time, created, passes)."""

    def __init__(self, seed, path):
        rng = self.rng = random.Random(seed)
        self.clock = rng.choice([0, 20_000 * DAY, -9000 * DAY]), rng.choice([*TICKS.values(), DAY])
        self.kinds = rng.choices(KEYS, [4, 1, 4, 1, 1, 1], k=rng.choice([0, 1, 1, 1, 2, 2, 3]))
        self.keys = [f"key{i}" for i in range(len(self.kinds))]
        count = rng.choice([1, 30, 300, 1500])
        file_format = rng.choice(["2.0", "2.1", "2.2"])
        payload = random_table(np.random.default_rng(seed), file_format, 2, count)
        columns = {"row": pa.array(range(count))}
        keys = []
        for name, (values, kinds, _) in zip(self.keys, self.kinds, strict=True):
            plain, columns[name] = key_column(rng, values, rng.choice(kinds), count)
            keys.append(plain)
        times, columns["at"] = time_column(rng, rng.choice(TIMES), count, *self.clock)
        created, columns["written"] = time_column(rng, rng.choice(TIMES), count, *self.clock)
        for name, column in columns.items():
            payload = payload.append_column(name, column)
        self.write(path, payload, file_format)

        self.dataset = pennon.open(path)
        self.whole = self.dataset.scan().to_arrow()
        self.options = {
            "time": "at",
            "created": rng.choice([None, "written"]),
            "filter": rng.choice([None, None, "row % 3 != 1"]),
            "batch_size": rng.choice([None, None, 7]),
        }
        self.rows = {}  # by key: (time, created, position)
        for position, row in enumerate(self.whole["row"].to_pylist()):
            key = tuple(column[row] for column in keys)
            passes = self.options["filter"] is None or row % 3 != 1
            if passes and None not in key and times[row] is not None:
                written = created[row] if self.options["created"] else None
                self.rows.setdefault(key, []).append((times[row], written, position))

    def write(self, path, data, file_format):
        rng = self.rng
        table = write_table(
            path,
            data,
            file_format=file_format,
            max_rows_per_file=len(data) // rng.choice([1, 3, 8]) + 1,
            enable_stable_row_ids=rng.random() < 0.3,
        )
        for name in [*self.keys, "at"]:
            kind = data.schema.field(name).type
            if rng.random() < 0.3 and not pa.types.is_dictionary(kind):
                table.create_scalar_index(name, rng.choice(["BTREE", "BITMAP", "ZONEMAP"]))
        if rng.random() < 0.4:
            lance.dataset(path).delete(f"row % 5 = {rng.randrange(5)}")

    def assert_rows(self, join, positions, *, nullable):
        got = join.to_arrow()
        plan = pennon.Plan.from_json(join.plan(self.rng.choice([1, 2, 5])).to_json())
        outputs = [plan.execute(split).to_arrow() for split in reversed(plan.splits)]
        assert_tables_equal(plan.finish(outputs).to_arrow(), got)
        got.validate(full=True)
        rows = self.whole["row"].to_pylist()
        assert got["row"].to_pylist() == [None if at is None else rows[at] for at in positions]
        misses = [at is None for at in positions]
        for column in got.columns:
            nulls = column.is_null().to_pylist()
            assert all(is_null for is_null, miss in zip(nulls, misses, strict=True) if miss)
        fields = [field.with_nullable(nullable or field.nullable) for field in self.whole.schema]
        assert got.schema == pa.schema(fields)
        hits = [i for i, miss in enumerate(misses) if not miss][:25]
        for i in hits:  # by slices, since pyarrow cannot take rows of every type
            wanted = self.whole.slice(positions[i], 1)
            wanted = pa.Table.from_arrays(wanted.columns, schema=got.schema)
            assert_tables_equal(got.slice(i, 1), wanted)


def newest(rows):
    """The position of the winner among (time, created, position)."""
    ranked = [(time, created is not None, created or 0, at) for time, created, at in rows]
    return max(ranked)[-1] if ranked else None


def entities_of(case):
    rng = case.rng
    count = rng.choice([0, 1, 40, 700])
    keys, columns = [], {"unrelated": pa.nulls(count, pa.list_view(pa.int8()))}
    for name, (values, kinds, others) in zip(case.keys, case.kinds, strict=True):
        plain, columns[f"their_{name}"] = key_column(rng, values, rng.choice(kinds + others), count)
        keys.append(plain)
    times, columns["when"] = time_column(rng, rng.choice(TIMES), count, *case.clock)
    table = pa.table(columns)
    batches = table.to_batches(rng.choice([None, 13]))
    plain = [(tuple(column[i] for column in keys), times[i]) for i in range(count)]
    return plain, pa.RecordBatchReader.from_batches(table.schema, batches)


@pytest.mark.parametrize("seed", range(rounds(120)))
def test_random_joins(tmp_path, seed):
    case = Case(seed, tmp_path / "t")
    rng, (origin, step) = case.rng, case.clock
    for _ in range(3):
        plain, entities = entities_of(case)
        ttl = rng.choice([None, 0, step - 1, step, 3 * step, 3 * step + 1])
        by_then = case.options["created"] is not None and rng.random() < 0.5
        winners = {}
        for key, time in set(plain):
            winners[key, time] = newest(
                (at, created, position)
                for at, created, position in case.rows.get(key, [])
                if time is not None
                and at <= time
                and (ttl is None or at >= time - ttl)
                and (not by_then or (created is not None and created <= time))
            )
        join = case.dataset.point_in_time_join(
            entities,
            keys={name: f"their_{name}" for name in case.keys},
            entity_time="when",
            ttl=None if ttl is None else pd.Timedelta(ttl, "ns"),
            created_by_entity_time=by_then,
            **case.options,
        )
        case.assert_rows(join, [winners[entity] for entity in plain], nullable=True)

    start, end = (
        rng.choice([None, origin + rng.randint(*span) * step]) for span in [(-9, 2), (-2, 9)]
    )
    winners = [
        newest(
            row
            for row in rows
            if (start is None or row[0] >= start) and (end is None or row[0] <= end)
        )
        for rows in case.rows.values()
    ]
    bounds = {"start": start, "end": end}
    bounds = {name: pd.Timestamp(time) for name, time in bounds.items() if time is not None}
    latest = case.dataset.latest(keys=case.keys, **bounds, **case.options)
    case.assert_rows(latest, sorted(at for at in winners if at is not None), nullable=False)


@pytest.mark.parametrize("keys", [[], ["number"], ["text"], ["part", "text"]])
def test_large_joins_agree_with_pandas(tmp_path, keys):
    """Enough rows for many tasks, and enough keys for their table to grow."""
    rng = np.random.default_rng(len(keys))

    def frame(count):
        number = rng.integers(0, 60_000, count)
        text = pa.array(number).cast(pa.string()).to_pandas()
        at = pd.to_datetime(rng.integers(0, 2000, count), unit="h")
        return pd.DataFrame({"number": number, "text": text, "part": number % 7, "at": at})

    rows, entities = frame(300_000).assign(row=range(300_000)), frame(280_000)
    write_table(tmp_path / "t", pa.table(rows), max_rows_per_file=110_000)
    dataset, ttl = pennon.open(tmp_path / "t"), timedelta(hours=500)
    rows = rows.sort_values("at", kind="stable")

    wanted = pd.merge_asof(
        entities.reset_index().sort_values("at"), rows, on="at", by=keys or None, tolerance=ttl
    ).sort_values("index")["row"]
    got = dataset.point_in_time_join(entities, ["row"], keys=keys, time="at", ttl=ttl).to_pandas()
    np.testing.assert_array_equal(got["row"], wanted)

    wanted = rows.drop_duplicates(keys, keep="last") if keys else rows.tail(1)
    got = dataset.latest(["row"], keys=keys, time="at").to_pandas()
    np.testing.assert_array_equal(got["row"], sorted(wanted["row"]))
