"""Random filters over random histories: with indexes, without them, and by a model of the rows."""

import datetime
import math
import operator
import random
from decimal import Decimal

import lance
import pyarrow as pa
import pytest
from lance.indices import IndexConfig

import pennon
from support import rounds, write_table

NAN = float("nan")
NOON = datetime.datetime(2024, 3, 1, 12, tzinfo=datetime.timezone.utc)
WORDS = ["", "a", "ab", "abc", "abd", "ab%", "b", "ba", "bab", "z" * 40, "é", "éa"]
WORDS += ["Abab1", "x-bab", "ébab.", "ABC abd"]
FLOATS = [NAN, -NAN, -math.inf, math.inf, -0.0, 0.0, -1.5, 0.25, 1.0, 2.0, 7.5]
SPECIAL = {"nan": "'NaN'", "inf": "'Infinity'", "-inf": "'-Infinity'"}


def number_sql(value):
    return f"CAST({SPECIAL[str(value)]} AS double)" if str(value) in SPECIAL else str(value)


def moments(step):
    return [NOON + datetime.timedelta(seconds=step * n) for n in range(-8, 8)]


def text_sql(value):
    return f"'{value}'"


# The type, its values, the literals that they meet, and how SQL spells those.
COLUMNS = {
    "small": (pa.int8(), [-128, 127, *range(-5, 9)], [-300, 300, 127, 1.5, *range(-6, 9)], str),
    "big": (pa.uint64(), [2**64 - 1, 2**63, *range(60)], [-1, 2**63, 2**64 - 1, 7, 30, 0.5], str),
    "double": (pa.float64(), FLOATS, [*FLOATS, 0, 3], number_sql),
    "single": (pa.float32(), FLOATS, [*FLOATS, 0, 3], number_sql),
    "price": (
        pa.decimal128(9, 2),
        [Decimal(n) / 4 for n in range(-8, 12)],
        [Decimal(n) / 8 for n in range(-17, 25)],
        str,
    ),
    "moment": (pa.timestamp("s", "Asia/Tokyo"), moments(1), moments(0.5), text_sql),
    "day": (
        pa.date32(),
        [moment.date() for moment in moments(86400)],
        [moment.date() for moment in moments(86400 * 2)],
        text_sql,
    ),
    "word": (pa.string(), WORDS, [*WORDS, "aa", "c"], text_sql),
    "text": (pa.large_string(), WORDS, [*WORDS, "aa", "c"], text_sql),
    "flag": (pa.bool_(), [False, True], [False, True], str),
    "box.size": (pa.int32(), list(range(25)), list(range(-1, 27)), str),
}
LABELS = [None, "red", "green", "blue", "grey"]
SMALL_PARTS = {
    "btree": {"zone_size": 16},
    "zonemap": {"rows_per_zone": 8},
    "bloomfilter": {"number_of_items": 8},
}
COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def ordered(value):
    """All NaNs are equal, and greater than every number."""
    return (1, 0) if isinstance(value, float) and math.isnan(value) else (0, value)


def connect(decisive, truths):
    return decisive if decisive in truths else None if None in truths else not decisive


class Filters:
    """Makes pairs of SQL and a function from a row to True, False or None."""

    def __init__(self, choose, names):
        self.choose, self.names = choose, names

    def on_labels(self):
        labels = self.choose.sample([*LABELS[1:], "pink"], self.choose.randint(1, 3))
        return self.choose.choice(
            [
                (f"array_has(tags, '{labels[0]}')", lambda tags: labels[0] in tags),
                (f"array_has_any(tags, {labels})", lambda tags: bool({*labels} & {*tags})),
                (f"array_has_all(tags, {labels})", lambda tags: {*labels} <= {*tags}),
            ]
        )

    def on_value(self, name):
        kind, _, literals, sql = COLUMNS[name]
        some = self.choose.choices(literals, k=self.choose.choice([2, 3, 12]))
        keys = [ordered(literal) for literal in some]
        sign, compare = self.choose.choice(list(COMPARISONS.items()))
        listed = ", ".join(map(sql, some))
        options = [
            (f"{name} {sign} {sql(some[0])}", lambda v: compare(ordered(v), keys[0])),
            (f"{name} = {sql(some[0])}", lambda v: ordered(v) == keys[0]),
            (f"{name} IN ({listed})", lambda v: ordered(v) in keys),
            (f"{name} IN ({listed}, NULL)", lambda v: ordered(v) in keys or None),
            (
                f"{name} BETWEEN {sql(some[0])} AND {sql(some[1])}",
                lambda v: keys[0] <= ordered(v) <= keys[1],
            ),
        ]
        if name in ("word", "text"):
            start = some[0].rstrip("%")
            options += [
                (f"{name} LIKE '{start}%'", lambda v: v.startswith(start)),
                (f"{name} LIKE '%{start}'", lambda v: v.endswith(start)),
                (f"{name} LIKE 'b%ab'", lambda v: v[:1] == "b" and v[1:].endswith("ab")),
                (f"{name} LIKE '%bab%'", lambda v: "bab" in v),
                (f"{name} LIKE '%ABC%abd%'", lambda v: v == "ABC abd"),
                (f"contains({name}, '{some[1]}')", lambda v: some[1] in v),
                (f"{name} LIKE 'ab_'", lambda v: v[:-1] == "ab"),
                (f"upper({name}) = 'AB'", lambda v: v == "ab"),
            ]
        if kind == pa.bool_():
            options.append((name, bool))
        return self.choose.choice(options)

    def leaf(self, name):
        if self.choose.random() < 0.12:
            return f"{name} IS NULL", lambda row: row[name] is None
        sql, test = self.on_labels() if name == "tags" else self.on_value(name)
        return sql, lambda row: None if row[name] is None else test(row[name])

    def make(self, depth, names=None):
        names = names or self.choose.sample(self.names, self.choose.randint(1, 3))
        if depth == 0:
            return self.leaf(self.choose.choice(names))
        (a, left), (b, right) = (self.make(self.choose.randrange(depth), names) for _ in range(2))
        return self.choose.choice(
            [
                (f"({a}) AND ({b})", lambda row: connect(False, [left(row), right(row)])),
                (f"({a}) OR ({b})", lambda row: connect(True, [left(row), right(row)])),
                (f"NOT ({a})", lambda row: None if left(row) is None else not left(row)),
                (f"({a}) IS NOT TRUE", lambda row: left(row) is not True),
                (f"({a}) IS FALSE", lambda row: left(row) is False),
            ]
        )


class History:
    """Applies each change to a table and to `rows`."""

    def __init__(self, path, seed):
        self.path, self.choose = path, random.Random(seed)
        self.stable = seed % 3 == 2
        self.file_format = self.choose.choice(["2.0", "2.1", "2.2"])
        self.names = self.choose_names(seed)
        self.rows, self.next_id, self.has_deferred = {}, 0, False
        self.append(mode="create", enable_stable_row_ids=self.stable)
        for name in self.names:
            self.index(name)

    def choose_names(self, seed):
        flat = list(COLUMNS)
        return [*(flat[(seed * 4 + i) % len(flat)] for i in range(4)), "tags"]

    @property
    def table(self):
        return lance.dataset(self.path)

    def values(self, name, count):
        """In runs, so that zones and pages differ."""
        values = []
        while len(values) < count:
            if name == "tags":
                value = self.choose.choices(LABELS, k=self.choose.randrange(4))
            else:
                value = self.choose.choice(COLUMNS[name][1])
            value = None if self.choose.random() < 0.15 else value
            values += [value] * self.choose.choice([1, 1, 3, 20])
        return values[:count]

    def make_rows(self, ids, names):
        columns = {"id": pa.array(ids, pa.int64())}
        for name in names:
            values = self.values(name, len(ids))
            for i, value in zip(ids, values, strict=True):
                self.rows.setdefault(i, {})[name] = value
            array = pa.array(values, pa.list_(pa.string()) if name == "tags" else COLUMNS[name][0])
            if name == "box.size":
                hidden = [v is None and self.file_format != "2.0" for v in values]
                array = pa.StructArray.from_arrays([array], ["size"], mask=pa.array(hidden))
            columns[name.split(".")[0]] = array
        return pa.table(columns)

    def some_ids(self):
        ids = sorted(self.rows)
        first = self.choose.randrange(len(ids))
        return ids[first : first + len(ids) // 3 : self.choose.choice([1, 2, 7])]

    def index(self, name=None):
        name = name or self.choose.choice(self.names)
        kind = "labellist" if name == "tags" else self.choose.choice(self.kinds(name))
        self.build(name, kind, SMALL_PARTS.get(kind, {}))

    def kinds(self, name):
        return ["btree", "bitmap", "zonemap"]

    def build(self, name, kind, settings):
        self.table.create_scalar_index(name, IndexConfig(kind, settings), name=f"{name}-{kind}")

    def append(self, mode="append", **options):
        ids = range(self.next_id, self.next_id + self.choose.randint(60, 250))
        self.next_id = ids.stop
        write_table(
            self.path,
            self.make_rows(ids, self.names),
            mode=mode,
            file_format=self.file_format,
            max_rows_per_file=self.choose.choice([37, 100]),
            **options,
        )

    def delete(self):
        ids = self.some_ids()
        self.table.delete(f"id IN ({', '.join(map(str, ids))})")
        for i in ids:
            del self.rows[i]

    def merge(self, names):
        changes = self.make_rows(self.some_ids(), names)
        self.table.merge_insert("id").when_matched_update_all().execute(changes)

    def update_rows(self):
        self.merge(self.names)

    def update_column(self):
        self.merge([self.choose.choice(self.names)])

    def clear_values(self):
        """The rows move, and with stable ids stay in the indexes of their other columns."""
        ids, name = self.some_ids(), self.choose.choice([n for n in self.names if "." not in n])
        self.table.update({name: "NULL"}, f"id IN ({', '.join(map(str, ids))})")
        for i in ids:
            self.rows[i][name] = None

    def compact(self):
        defers = self.has_deferred  # pylance cannot go back to remapping at once
        self.table.optimize.compact_files(target_rows_per_fragment=150, defer_index_remap=defers)

    def compact_and_defer(self):
        self.has_deferred = not self.stable
        self.compact()

    def add_segments(self):
        self.append()
        self.table.optimize.optimize_indices(num_indices_to_merge=0)

    def merge_segments(self):
        self.table.optimize.optimize_indices(num_indices_to_merge=9)

    CHANGES = (
        *(append, delete, delete, update_rows, update_column, clear_values, index),
        *(compact, compact_and_defer, add_segments, merge_segments),
    )


class SharedHistory(History):
    """Pennon builds and updates the indexes, and pylance does the rest."""

    def build(self, name, kind, settings):
        spelled = kind.replace("labellist", "label_list")
        table = pennon.open(self.path)
        table.create_index(name, spelled, name=f"{name}-{kind}", replace=True, **settings)

    def update_indexes(self):
        self.choose.choice([self.append, self.update_column, self.update_rows])()
        updated = pennon.open(self.path).update_indexes()
        assert not any(index["unindexed_rows"] for index in updated.indexes())

    CHANGES = (*History.CHANGES, *[update_indexes] * 4)


class LooseHistory(History):
    """With the kinds that serve only some conditions, and that only pylance builds."""

    def choose_names(self, seed):
        hashed = ["small", "big", "double", "single", "moment", "day", "box.size"]
        return ["word", "text", *(hashed[(seed * 2 + i) % len(hashed)] for i in range(2))]

    def kinds(self, name):
        return {"word": ["ngram"], "text": ["ngram", "bloomfilter"]}.get(name, ["bloomfilter"])


def ids_of(query):
    return query.to_arrow()["id"].to_pylist()


@pytest.mark.parametrize(
    ("kind", "seed"),
    [(History, seed) for seed in range(rounds(9))]
    + [(SharedHistory, seed) for seed in range(rounds(3))]
    + [(LooseHistory, seed) for seed in range(rounds(4))],
)
def test_an_index_never_changes_an_answer(tmp_path, kind, seed):
    history = kind(tmp_path / "t.lance", seed)
    choose, filters = history.choose, Filters(history.choose, history.names)
    asked = narrowed = 0
    for change in [History.index, *choose.choices(kind.CHANGES, k=7)]:
        change(history)
        table = pennon.open(history.path)
        order = ids_of(table.scan(["id"]))
        assert sorted(order) == sorted(history.rows)
        for _ in range(40):
            sql, test = filters.make(choose.randrange(4))
            expected = [i for i in order if test(history.rows[i])]
            scan = table.scan(["id"], filter=sql)
            context = f"{sql} after {change.__name__}\n{scan.explain()}"
            assert ids_of(table.scan(["id"], filter=sql, use_index=False)) == expected, context
            assert ids_of(scan) == expected, context
            assert table.count_rows(sql) == len(expected), context
            plan = pennon.Plan.from_json(scan.plan(splits=3).to_json())
            parts = [ids_of(plan.execute(split)) for split in range(len(plan.splits))]
            assert [i for part in parts for i in part] == expected, context
            assert context.count("skipped") == context.count("several kinds of NaN"), context
            asked += 1
            narrowed += scan.counters["rows_scanned"] < len(order)
    assert narrowed > asked / (50 if kind is LooseHistory else 8)
