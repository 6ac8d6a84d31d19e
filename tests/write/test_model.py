"""Random histories of every operation, each made by Pennon or by pylance, and some from a handle
that has fallen behind. After each step both read the rows of a model, with and without indexes."""

import itertools
import random
import re
from dataclasses import dataclass, field, replace
from datetime import timedelta

import lance
import pyarrow as pa
import pytest

import pennon
from support import rounds

STEPS = 25
SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "k": pa.int64(),
        "word": pa.string(),
        "tags": pa.list_(pa.int64()),
        "v": pa.list_(pa.float32(), 2),
    }
)
LINEAGE = ["_rowid", "_row_created_at_version", "_row_last_updated_at_version"]
INDEXES = [("id", "BTREE"), ("k", "BTREE"), ("k", "BITMAP"), ("k", "ZONEMAP"), ("word", "BITMAP")]
INDEXES += [("tags", "LABEL_LIST"), ("v", "IVF_FLAT"), ("v", "IVF_SQ")]
TEXT_INDEXES = [("word", "INVERTED"), ("word", "NGRAM")]
FILTERS = {
    "id >= 20 and id < 60": lambda row: 20 <= row["id"] < 60,
    "k < 3": lambda row: row["k"] is not None and row["k"] < 3,
    "k is null": lambda row: row["k"] is None,
    "word = 'word1'": lambda row: row["word"] == "word1",
    "contains(word, 'ord2')": lambda row: row["word"] == "word2",
    "array_has(tags, 1)": lambda row: 1 in row["tags"],
}


@dataclass(frozen=True)
class Model:
    """The rows by their ids, and the columns that have been added to SCHEMA."""

    rows: dict = field(default_factory=dict)
    added: tuple = ()

    def upserted(self, rows):
        blank = dict.fromkeys([*SCHEMA.names, *self.added])
        changed = {row["id"]: self.rows.get(row["id"], blank) | row for row in rows}
        return replace(self, rows=self.rows | changed)

    def without(self, ids):
        return replace(self, rows={id: row for id, row in self.rows.items() if id not in ids})

    def with_column(self, name, value):
        rows = {id: row | {name: value(row)} for id, row in self.rows.items()}
        return Model(rows, (*self.added, name))

    def renamed(self, old, new):
        """Dropped, if `new` is None."""
        names = {name: name for name in (*SCHEMA.names, *self.added)} | {old: new}
        rows = {
            id: {names[name]: value for name, value in row.items() if names[name]}
            for id, row in self.rows.items()
        }
        return Model(rows, tuple(filter(None, map(names.get, self.added))))


@dataclass
class Handle:
    """One version, as both libraries opened it while it was the latest."""

    ours: pennon.Dataset
    model: Model
    lineage: dict

    def theirs(self):
        return lance.dataset(self.ours.uri).checkout_version(self.ours.version)


class History:
    """An operation is a method that returns Pennon's call, pylance's, and the models that may
    result. A change from an old handle either follows the later ones or is run again."""

    def __init__(self, uri, seed):
        self.uri, self.random, self.stable = uri, random.Random(seed), seed % 2 == 1
        self.ids, self.names = itertools.count(), (f"c{n}" for n in itertools.count())
        self.log, self.handles = [], []
        rows = self.new_rows(30)
        pennon.write(table_of(rows), uri, max_rows_per_file=8, stable_row_ids=self.stable)
        self.check([Model().upserted(rows)])

    @property
    def model(self):
        return self.handles[-1].model

    def row(self, id):
        number = self.random.randrange
        k = self.random.choice([None, *range(7)])
        vector = [float(number(100)), float(number(100))]
        return {"id": id, "k": k, "word": f"word{number(4)}", "tags": [number(3)], "v": vector}

    def new_rows(self, most):
        return [self.row(next(self.ids)) for _ in range(self.random.randint(most // 2, most))]

    def some_rows(self, old):
        """A filter, and the ids that it may be taken to mean."""
        first, modulus = self.random.randrange(5), self.random.randint(3, 9)
        filter, passes = f"id % {modulus} = {first}", lambda id: id % modulus == first
        if self.model.rows and self.random.random() < 0.4:
            low = self.random.choice(list(self.model.rows))
            filter, passes = f"id >= {low} and id < {low + 9}", lambda id: low <= id < low + 9
        now = {id for id in self.model.rows if passes(id)}
        return filter, (now, now & old.model.rows.keys())

    def append(self, old):
        rows = self.new_rows(12)
        return (
            lambda t: t.append(table_of(rows), max_rows_per_file=5),
            lambda t: t.insert(table_of(rows), max_rows_per_file=5),
            [self.model.upserted(rows)],
        )

    def overwrite(self, old):
        rows = self.new_rows(30)
        options = {"mode": "overwrite", "max_rows_per_file": 8}
        return (
            lambda t: pennon.write(table_of(rows), self.uri, **options),
            lambda t: lance.write_dataset(table_of(rows), t, **options),
            [Model().upserted(rows)],
        )

    def restore(self, old):
        return lambda t: t.restore(), lambda t: t.restore(), [old.model]

    def delete(self, old):
        filter, meanings = self.some_rows(old)
        call = lambda t: t.delete(filter)  # noqa: E731
        return call, call, [self.model.without(ids) for ids in meanings]

    def update(self, old):
        filter, meanings = self.some_rows(old)
        column, value = self.random.choice([("k", self.random.randrange(7)), ("word", "word1")])
        call = lambda t: t.update({column: repr(value)}, filter)  # noqa: E731
        changes = ([{"id": id, column: value} for id in ids] for ids in meanings)
        return call, call, [self.model.upserted(rows) for rows in changes]

    def upsert(self, old):
        """Only of keys that both versions have or lack, since pylance can insert a key twice."""
        known = sorted(self.model.rows.keys() & old.model.rows.keys())
        rows = [self.row(id) for id in self.random.sample(known, min(len(known), 5))]
        if not rows or self.random.random() < 0.5:
            rows += self.new_rows(4)
        else:
            rows = [{"id": row["id"], "k": row["k"], "v": row["v"]} for row in rows]

        def theirs(table):
            merge = table.merge_insert("id").when_matched_update_all()
            if len(rows[0]) == len(SCHEMA):
                merge = merge.when_not_matched_insert_all()
            merge.execute(table_of(rows))

        return lambda t: t.upsert(table_of(rows)), theirs, [self.model.upserted(rows)]

    def update_in_place(self, old):
        """Only pylance replaces a column of a fragment, which takes that out of its indexes."""
        fragments = old.theirs().get_fragments()
        if not fragments:
            return None
        fragment = self.random.choice(fragments)
        column = self.random.choice(["k", "word", "v"])
        ids = fragment.to_table(columns=["id"])["id"].to_pylist()
        rows = [{"id": id, column: self.row(id)[column]} for id in ids]

        def theirs(table):
            updated, fields = fragment.update_columns(table_of(rows), left_on="id")
            change = lance.LanceOperation.Update([], [updated], [], fields)
            lance.LanceDataset.commit(table, change, read_version=table.version)

        return None, theirs, [self.model.upserted(rows)]

    def add_column(self, old):
        name = next(self.names)
        columns, value = {name: "id * 3"}, lambda row: row["id"] * 3
        if self.random.random() < 0.4:
            columns, value = pa.schema({name: pa.int64()}), lambda row: None
        call = lambda t: t.add_columns(columns)  # noqa: E731
        return call, call, [self.model.with_column(name, value)]

    def drop_or_rename_column(self, old):
        shared = [name for name in self.model.added if name in old.model.added]
        if not shared:
            return None
        name, new = self.random.choice(shared), self.random.choice([None, next(self.names)])
        return (
            lambda t: t.rename_columns({name: new}) if new else t.drop_columns([name]),
            lambda t: (
                t.alter_columns({"path": name, "name": new}) if new else t.drop_columns([name])
            ),
            [self.model.renamed(name, new)],
        )

    def compact(self, old):
        rows, share = self.random.choice([6, 12, 1000]), self.random.choice([0, 0.3])
        defers = not self.stable and self.random.random() < 0.15

        def ours(table):
            before = table.refresh()
            after = table.compact(max_rows_per_file=rows, max_deleted=share)
            columns = ["id", *(LINEAGE if self.stable else [])]
            assert after.scan(columns).to_arrow() == before.scan(columns).to_arrow()
            assert coverage(after) == coverage(before)

        def theirs(table):
            has_deferred = "__lance_frag_reuse" in str(table.describe_indices())
            table.optimize.compact_files(
                target_rows_per_fragment=rows, defer_index_remap=defers or has_deferred
            )

        return ours, theirs, [self.model]

    def cleanup(self, old):
        return (
            lambda t: t.cleanup(timedelta(0)),
            lambda t: t.cleanup_old_versions(timedelta(0)),
            [self.model],
        )

    def create_index(self, old):
        column, kind = self.random.choice(INDEXES + TEXT_INDEXES)
        settings = {"name": f"{column}_idx", "replace": True}
        if column == "v":
            if len(old.model.rows) < 8 or len(self.model.rows) < 8:
                return None
            settings["num_partitions"] = 2
        self.log[-1] += f" {kind}({column})"
        create = lance.LanceDataset.create_index if column == "v" else None
        return (
            None if kind == "NGRAM" else lambda t: t.create_index(column, kind, **settings),
            lambda t: (create or lance.LanceDataset.create_scalar_index)(
                t, column, kind, **settings
            ),
            [self.model],
        )

    def update_indexes(self, old):
        return lambda t: t.update_indexes(), lambda t: t.optimize.optimize_indices(), [self.model]

    def drop_index(self, old):
        names = sorted(coverage(old.ours).keys() & coverage(self.handles[-1].ours).keys())
        if not names:
            return None
        name = self.random.choice(names)
        return lambda t: t.drop_index(name), lambda t: t.drop_index(name), [self.model]

    WEIGHTS = (
        (append, 8), (overwrite, 0.5), (restore, 2), (delete, 6), (update, 6), (upsert, 6),
        (update_in_place, 3), (add_column, 3), (drop_or_rename_column, 3), (compact, 9),
        (cleanup, 2), (create_index, 12), (update_indexes, 5), (drop_index, 1),
    )  # fmt: skip

    def step(self):
        (operation,) = self.random.choices(*zip(*self.WEIGHTS, strict=True))
        latest = old = self.handles[-1]
        if self.random.random() < 0.3 or operation is History.restore:
            old = self.random.choice(self.handles[-4:])
        self.log.append(f"v{latest.ours.version}: {operation.__name__} from v{old.ours.version}")
        ours, theirs, models = operation(self, old) or (None, None, None)
        if not theirs:
            self.log.pop()
            return
        is_ours = ours and self.random.random() < 0.6
        self.log[-1] += " by Pennon" if is_ours else " by pylance"
        try:
            ours(old.ours) if is_ours else theirs(old.theirs())
        except (pennon.ConflictError, OSError, lance.commit.CommitConflictError) as error:
            is_conflict = re.search("(?i)conflict|incompatible transaction", repr(error))
            if old is latest or not is_conflict:
                raise
            self.log[-1] += ", which conflicts"
            self.check([self.model], latest)
        else:
            keeps_ids = operation is not History.overwrite
            self.check(models, old if operation is History.restore else keeps_ids and latest)

    def check(self, models, ancestor=None):
        ours, theirs = pennon.open(self.uri), lance.dataset(self.uri)
        theirs.validate()
        assert ours.version == theirs.version and ours.verify() == []
        rows = ours.scan().to_arrow().to_pylist()
        assert theirs.to_table().to_pylist() == rows
        found = {row["id"]: row for row in rows}
        assert len(found) == len(rows)
        model = next((model for model in models if model.rows == found), models[0])
        assert found == model.rows and ours.schema.names == [*SCHEMA.names, *model.added]
        check_indexes(ours, theirs, rows)

        left = {version["version"] for version in ours.versions()} - {ours.version}
        self.handles = [handle for handle in self.handles if handle.ours.version in left]
        lineage = check_lineage(ours, theirs, ancestor) if self.stable else {}
        self.handles.append(Handle(ours, model, lineage))


def table_of(rows):
    return pa.Table.from_pylist(rows, pa.schema(SCHEMA.field(name) for name in rows[0]))


def coverage(table):
    return {index["name"]: (index["indexed_rows"], index["usable"]) for index in table.indexes()}


def ids_in(table):
    return sorted(table["id"].to_pylist())


def check_lineage(ours, theirs, ancestor):
    """A row keeps its id, and the version that created it."""
    found = ours.scan(["id", *LINEAGE]).to_arrow().to_pylist()
    assert theirs.to_table(["id", *LINEAGE]).to_pylist() == found
    assert len({row["_rowid"] for row in found}) == len(found)
    lineage = {row["id"]: (row["_rowid"], row["_row_created_at_version"]) for row in found}
    for id in lineage.keys() & (ancestor.lineage if ancestor else ()):
        assert lineage[id] == ancestor.lineage[id]
    return lineage


def check_indexes(ours, theirs, rows):
    types = {index["columns"]: index["type"] for index in ours.indexes()}
    for filter, passes in FILTERS.items():
        if not any(re.search(rf"\b{column}\b", filter) for column in types):
            continue
        expected = sorted(row["id"] for row in rows if passes(row))
        for uses in True, False:
            assert ids_in(ours.scan(["id"], filter=filter, use_index=uses).to_arrow()) == expected
        assert ids_in(theirs.to_table(["id"], filter=filter)) == expected, filter
        assert theirs.count_rows(filter) == len(expected), filter
    if "v" in types:
        every = sorted(row["id"] for row in rows)
        search = {"k": len(rows) + 1, "nprobes": 8}
        assert ids_in(ours.nearest("v", [0, 0], columns=["id"], **search).to_arrow()) == every
        request = {"column": "v", "q": [0, 0], **search}
        assert ids_in(theirs.to_table(["id", "_distance"], nearest=request)) == every
    if types.get("word") == "INVERTED":
        expected = sorted(row["id"] for row in rows if row["word"] == "word1")
        hits = theirs.to_table(["id", "_score"], full_text_query="word1", limit=len(expected) or 1)
        assert ids_in(hits) == expected


@pytest.mark.filterwarnings("ignore:the index .* was not updated")
@pytest.mark.parametrize("seed", range(rounds(4)))
def test_a_random_history(tmp_path, seed):
    history = History(tmp_path, seed)
    try:
        for _ in range(STEPS):
            history.step()
    finally:
        print(*history.log, sep="\n")
