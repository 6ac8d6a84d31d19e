"""Random histories, against a model of the rows that went in."""

import random

import lance
import pyarrow as pa
import pytest

import pennon
from support import assert_tables_equal, rounds, write_table

KINDS = [
    (pa.int32(), lambda n: n),
    (pa.string(), lambda n: "x" * (n % 4) + str(n)),
    (pa.list_(pa.int16()), lambda n: [n, None, 3][: n % 4]),
    (pa.list_(pa.float32(), 2), lambda n: [n / 2, 1.0]),
    (pa.bool_(), lambda n: n % 2 == 0),
]
STEPS = 10


class History:
    """Applies each change to a table and to `rows`, and remembers every version."""

    def __init__(self, path, seed):
        self.path = path
        self.random = random.Random(seed)
        self.formats = self.random.choice([["2.0"], ["2.1"], ["2.2"], ["2.0", "2.1", "2.2"]])
        self.stable = self.random.random() < 0.5
        self.counter = 0
        self.kinds = {self.new_name(): self.random.choice(KINDS) for _ in range(2)}
        self.rows = {}
        self.versions = {}
        self.append(mode="create", enable_stable_row_ids=self.stable)
        self.remember()

    def new_name(self):
        self.counter += 1
        return f"c{self.counter}"

    def new_ids(self, most):
        start = self.counter
        self.counter += self.random.randint(1, most)
        return range(start, self.counter)

    def value(self, name):
        return (
            None if self.random.random() < 0.2 else self.kinds[name][1](self.random.randrange(999))
        )

    def make_rows(self, ids, names):
        for i in ids:
            self.rows.setdefault(i, {"id": i}).update({name: self.value(name) for name in names})
        return pa.Table.from_pylist([self.rows[i] for i in ids], self.schema(names))

    def schema(self, names):
        return pa.schema({"id": pa.int64()} | {name: self.kinds[name][0] for name in names})

    def some_rows(self):
        """A condition, and the ids that meet it."""
        step, low = self.random.randint(1, 9), self.random.randrange(self.counter)
        high = low + self.random.randrange(self.counter)
        ids = [i for i in self.rows if i % step == 0 and low <= i <= high]
        return f"id % {step} = 0 AND id BETWEEN {low} AND {high}", ids

    def some_column(self):
        return self.random.choice(list(self.kinds))

    @property
    def table(self):
        return lance.dataset(self.path)

    def append(self, mode="append", **options):
        write_table(
            self.path,
            self.make_rows(self.new_ids(300), self.kinds),
            mode=mode,
            file_format=self.random.choice(self.formats),
            max_rows_per_file=self.random.choice([37, 100, 1000]),
            **options,
        )

    def delete(self):
        condition, ids = self.some_rows()
        self.table.delete(condition)
        for i in ids:
            del self.rows[i]

    def update(self):
        (condition, ids), name = self.some_rows(), self.some_column()
        self.table.update({name: "NULL"}, condition)
        for i in ids:
            self.rows[i][name] = None

    def merge(self):
        ids = self.some_rows()[1] + list(self.new_ids(20))
        self.random.shuffle(ids)
        merge = self.table.merge_insert("id").when_matched_update_all()
        merge.when_not_matched_insert_all().execute(self.make_rows(ids, self.kinds))

    def merge_one_column(self):
        if ids := self.some_rows()[1]:
            changes = self.make_rows(ids, [self.some_column()])
            self.table.merge_insert("id").when_matched_update_all().execute(changes)

    def add_column(self):
        name = self.new_name()
        self.kinds[name] = self.random.choice(KINDS)
        if self.rows and self.random.random() < 0.7:
            added = self.make_rows(self.order(self.table), [name])
            self.table.add_columns(added.select([name]).to_reader())
        else:
            self.table.add_columns(pa.field(name, self.kinds[name][0]))

    def drop_column(self):
        if len(self.kinds) > 1:
            name = self.some_column()
            self.table.drop_columns([name])
            del self.kinds[name]

    def rename_column(self):
        old, new = self.some_column(), self.new_name()
        self.table.alter_columns({"path": old, "name": new})
        self.kinds = {new if name == old else name: kind for name, kind in self.kinds.items()}
        for row in self.rows.values():
            row[new] = row.pop(old, None)

    def retype_column(self):
        name = self.some_column()
        kind, make = self.kinds[name]
        if wider := {pa.int32(): pa.int64(), pa.string(): pa.large_string()}.get(kind):
            self.table.alter_columns({"path": name, "data_type": wider})
            self.kinds[name] = (wider, make)

    def compact(self):
        self.table.optimize.compact_files(target_rows_per_fragment=self.random.choice([80, 5000]))

    def restore(self):
        version = self.random.choice(list(self.versions))
        self.table.checkout_version(version).restore()
        expected, kinds = self.versions[version]
        self.kinds = dict(kinds)
        self.rows = {row["id"]: row for row in expected.to_pylist()}

    CHANGES = (
        *(append, delete, delete, update, merge, merge_one_column, compact, restore),
        *(add_column, drop_column, rename_column, retype_column),
    )

    def order(self, table):
        """Only the order of the rows is the writer's choice."""
        ids = table.to_table(columns=["id"])["id"].to_pylist()
        assert sorted(ids) == sorted(self.rows)
        return ids

    def remember(self):
        table = self.table
        rows = [self.rows[i] for i in self.order(table)]
        expected = pa.Table.from_pylist(rows, self.schema(self.kinds))
        self.versions[table.version] = (expected, dict(self.kinds))


@pytest.mark.parametrize("seed", range(rounds(12)))
def test_random_history(tmp_path, seed):
    history = History(tmp_path / "t.lance", seed)
    choose = history.random
    for _ in range(STEPS):
        choose.choice(History.CHANGES)(history)
        history.remember()

    metadata = ["_rowid", "_rowaddr"]
    if history.stable:
        metadata += ["_row_created_at_version", "_row_last_updated_at_version"]
    for version, (expected, _) in history.versions.items():
        dataset = pennon.open(history.path, version=version)
        count = expected.num_rows
        assert_tables_equal(dataset.scan(batch_size=choose.choice([None, 7, 64])), expected)
        offset, limit = choose.randint(0, count), choose.randint(0, count)
        assert_tables_equal(dataset.scan(offset=offset, limit=limit), expected.slice(offset, limit))

        described = lance.dataset(history.path, version=version).to_table(columns=metadata)
        assert_tables_equal(dataset.scan(metadata), described)
        positions = pa.array(choose.choices(range(count), k=min(count, 20)), pa.int64())
        row_ids = described["_rowid"].take(positions).to_pylist()
        assert_tables_equal(dataset.take(positions.to_pylist()), expected.take(positions))
        assert_tables_equal(dataset.take(row_ids=row_ids), expected.take(positions))
    assert dataset.verify() == []
