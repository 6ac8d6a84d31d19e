"""Adding, dropping and renaming columns, with pylance as the judge."""

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import pennon
from support import assert_tables_equal, rounds
from support.commits import files_of, judged, operations, rows
from support.tables.random_schemas import random_table

LIVE = [1, 3, 4, 5, 6, 7, 11]
INVALID = pennon.InvalidArgumentError


@pytest.fixture
def table(tmp_path):
    """Rows are deleted at the start, in the middle and at the end of a fragment."""
    ds = pennon.write(rows(*range(12)), tmp_path / "t", max_rows_per_file=3, stable_row_ids=True)
    return ds.delete(f"id not in {tuple(LIVE)}")


def column(ds, name):
    judged(ds.uri)
    assert ds.verify() == []
    return ds.scan([name]).to_arrow()[name].to_pylist()


def data_files(ds):
    return [len(fragment.data_files()) for fragment in lance.dataset(ds.uri).get_fragments()]


def test_columns_from_sql_rewrite_nothing(table):
    before = files_of(f"{table.uri}/data")
    ds = table.add_columns({"next": "id + 1", "word": "'w' || id", "one": "1"})
    assert column(ds, "next") == [i + 1 for i in LIVE]
    assert column(ds, "word") == [f"w{i}" for i in LIVE]
    assert column(ds, "_row_last_updated_at_version") == [3] * len(LIVE)
    assert before.items() <= files_of(f"{ds.uri}/data").items()
    assert operations(ds)[-1] == "merge"
    assert column(ds.append(rows(20)), "one") == [1] * len(LIVE) + [None]


def test_a_copy_keeps_its_type_but_is_no_key(tmp_path):
    key = pa.field("id", pa.int64(), False, {"lance-schema:unenforced-primary-key": "true"})
    ds = pennon.write([{"id": 1, "j": "[1]"}], tmp_path, schema=pa.schema([key, ("j", pa.json_())]))
    ds = ds.add_columns({"copy": "id", "k": "j"})
    assert pa.schema(ds.schema).field("copy").metadata is None
    assert pa.schema(ds.schema).field("k").type == pa.json_()
    assert column(ds, "k") == ["[1]"]


def test_columns_of_nulls_need_no_file(table):
    kinds = {
        "text": pa.string(),
        "vector": pa.list_(pa.float32(), 4),
        "owner": pa.struct({"name": pa.string()}),
        "tags": pa.list_(pa.field("item", pa.int8(), False)),
        "map": pa.map_(pa.string(), pa.int8()),
        "strict": pa.struct([pa.field("n", pa.int8(), False)]),
    }
    ds = table.add_columns(pa.schema(kinds))
    assert data_files(ds) == [1] * 4
    for name in kinds:
        assert column(ds, name) == [None] * len(LIVE)
    assert column(ds.upsert([{"id": 3, "text": "t"}]), "text")[-2:] == [None, "t"]


def test_a_function_is_given_the_live_rows_of_what_it_reads(table):
    seen = []

    def embed(batch):
        seen.append(batch.to_pydict())
        ids = batch["id"].to_numpy()
        return {"vector": np.stack([ids, -ids], axis=1).astype("float32")}

    ds = table.add_columns(embed, reads=["id"], batch_size=2)
    assert column(ds, "vector") == [[i, -i] for i in LIVE]
    assert pa.schema(ds.schema).field("vector").type == pa.list_(pa.float32(), 2)
    assert [i for batch in seen for i in batch["id"]] == LIVE
    assert all([*batch] == ["id"] and len(batch["id"]) <= 2 for batch in seen)


@pytest.mark.parametrize("seed", range(rounds(6)))
def test_random_columns_from_a_function(tmp_path, seed):
    rng = np.random.default_rng([seed, 4])
    file_format = ("2.1", "2.2")[seed % 2]
    added = random_table(rng, file_format, 5, 900)
    ds = pennon.write({"n": range(900)}, tmp_path, file_format=file_format, max_rows_per_file=400)
    ds = ds.delete("n % 7 = 0 or n between 410 and 780")

    def pick(batch):
        return pa.concat_tables([added.slice(n, 1) for n in batch["n"].to_pylist()])

    ds = ds.add_columns(pick, batch_size=100)
    wanted = pick(ds.scan(["n"]).to_arrow())
    lance.dataset(tmp_path).validate()
    for found in ds.scan().to_arrow(), lance.dataset(tmp_path).to_table():
        found = pa.Table.from_arrays(found.columns[1:], schema=wanted.schema)
        assert_tables_equal(found, wanted)


def test_a_function_may_give_blobs(table):
    schema = pa.schema([pa.field("b", pa.large_binary(), metadata={"lance-encoding:blob": "true"})])
    ds = table.add_columns(lambda b: {"b": [b"x" * i for i in b["id"].to_pylist()]}, schema=schema)
    assert [len(ds.blob("b", row).read()) for row in range(len(LIVE))] == LIVE
    assert lance.dataset(ds.uri).take_blobs("b", indices=[1])[0].read() == b"xxx"


def test_an_empty_table_learns_the_types(table):
    ds = table.delete("true").add_columns(lambda batch: {"half": pc.divide(batch["id"], 2.0)})
    ds = ds.add_columns({"word": "'w'"})
    assert pa.schema(ds.schema).types[2:] == [pa.float64(), pa.string()]
    assert judged(ds.uri) == []


def test_a_backfill_that_is_overtaken_computes_only_what_is_new(table):
    seen = []

    def negate(batch):
        if not seen:
            table.append(rows(20)).delete("id = 3").update({"id": "21"}, "id = 11")
        seen.extend(batch["id"].to_pylist())
        return {"minus": pc.negate(batch["id"])}

    ds = table.add_columns(negate)
    assert seen == [*LIVE, 20, 21]
    assert column(ds, "minus") == [-i for i in column(ds, "id")]
    assert len(files_of(f"{ds.uri}/data")) == 4 + 2 + 5


def test_what_a_function_raises_reaches_the_caller(table):
    def fail_late(batch):
        return {"inverse": [1 / (i - 7) for i in batch["id"].to_pylist()]}

    before = files_of(table.uri)
    with pytest.raises(ZeroDivisionError):
        table.add_columns(fail_late, batch_size=1)
    assert files_of(table.uri) == before


def test_a_dropped_column_takes_its_files_and_indexes_along(table):
    ds = table.add_columns({"next": "id + 1"}).create_index("next", "BTREE")
    ds = ds.create_index("twice", "BTREE").drop_columns(["next"])
    assert data_files(ds) == [1] * 4
    assert [index["name"] for index in ds.indexes()] == ["twice_idx"]
    assert operations(ds)[-1] == "project"
    ds = ds.drop_columns("twice").add_columns(pa.schema({"twice": pa.int64()}))
    assert column(ds, "twice") == [None] * len(LIVE)
    assert ds.indexes() == lance.dataset(ds.uri).describe_indices() == []


def test_a_replaced_column_keeps_its_place_and_loses_its_files_and_indexes(table):
    ds = table.add_columns(lambda b: {"s": [{"a": [1]}] * len(b)}).add_columns({"last": "id"})
    ds = ds.create_index("id", "BTREE").create_index("twice", "BTREE")
    late = pennon.begin_write(ds.uri, mode="append")
    part, theirs = late.write(rows(20)), lance.dataset(ds.uri)
    ds = ds.add_columns({"new": "1", "s": "cast(id as string)", "twice": "-twice"}, replace=True)
    assert ds.schema.names == ["id", "twice", "s", "last", "new"]
    assert column(ds, "twice") == [-2 * i for i in LIVE]
    assert column(ds, "s") == [*map(str, LIVE)]
    assert data_files(ds) == [3] * 4
    assert [index["name"] for index in ds.indexes()] == ["id_idx"]
    with pytest.raises(pennon.ConflictError):  # their values would be lost
        late.commit([part])
    with pytest.raises(OSError, match="conflict"):
        theirs.insert(rows(20))
    assert column(ds.append(rows(20)).compact(), "twice")[-2:] == [-22, 40]


def test_data_is_merged_by_key(table):
    keys = pa.array([11, None, 3, 2, None, 99], pa.int16())
    data = pa.table({"word": [*"abcdef"], "key": keys, "list": [[i] for i in range(6)]})
    table.append(rows(2))  # which the merge follows
    ds = table.merge_columns(data.to_reader(2), "id", data_on="key")
    assert ds.schema.names == ["id", "twice", "word", "list"]
    assert column(ds, "word") == [None, "c", None, None, None, None, "a", "d"]
    assert column(ds, "list") == [None, [2], None, None, None, None, [0], [3]]
    nothing = pa.schema({"word": pa.large_string(), "none": pa.int8()}).empty_table()
    assert column(ds.merge_columns(nothing, "word"), "none") == [None] * 8
    ids = ds.scan({"_rowid": "_rowid", "again": "id"}).to_arrow()[::-1]
    assert column(ds.refresh().merge_columns(ids, "_rowid"), "again") == [*LIVE, 2]


def test_a_long_merge(tmp_path):
    ds = pennon.write({"id": [f"k{i % 1500}" for i in range(4000)]}, tmp_path).delete("id = 'k7'")
    ds = ds.merge_columns({"id": [f"k{i}" for i in range(1200)], "n": np.arange(1200)}, "id")
    wanted = [i % 1500 if i % 1500 < 1200 else None for i in range(4000) if i % 1500 != 7]
    assert column(ds, "n") == wanted


def test_data_is_merged_by_position_and_never_into_other_rows(table):
    data = pa.table({"place": range(len(LIVE))})
    table.delete("id = 4")
    ds = table.merge_columns(data.to_reader(2))
    assert column(ds, "place") == [0, 1, 3, 4, 5, 6]
    ids = ds.scan({"_rowaddr": "_rowaddr", "x": "id"}).to_arrow()
    ds.update({"id": "id"}, "id = 1")
    for arguments in ([ids.select(["x"])], [ids, "_rowaddr"]):
        with pytest.raises(pennon.ConflictError, match="rows that the values are for"):
            ds.merge_columns(*arguments)


def test_required_columns_are_cast_and_made_nullable(tmp_path):
    key = pa.field("key", pa.int8(), False, {"lance-schema:unenforced-primary-key": "true"})
    inner = pa.struct([pa.field("a", pa.int8(), False)])
    schema = pa.schema([key, pa.field("id", pa.int64(), False), pa.field("s", inner, False)])
    data = [{"key": i, "id": i, "s": {"a": i}} for i in range(5)]
    ds = pennon.write(data, tmp_path, schema=schema).delete("id in (0, 2, 4)")
    narrow = pa.schema([pa.field("id", pa.int16(), False)])
    with pytest.raises(pennon.UnsupportedError, match="not nullable"):
        ds.add_columns({"id": "id + 1"}, replace=True)
    with pytest.raises(pennon.Error, match="null"):
        ds.add_columns({"id": "nullif(id, 3)"}, schema=narrow, replace=True)
    ds = ds.add_columns({"id": "id"}, schema=narrow, replace=True)
    assert (pa.schema(ds.schema).field("id"), column(ds, "id")) == (narrow.field(0), [1, 3])

    with pytest.raises(INVALID, match="primary key"):
        ds.allow_nulls("key")
    ds = ds.allow_nulls(["id", "s.a"]).append([{"key": 9, "id": None, "s": {"a": None}}])
    assert (column(ds, "id"), column(ds, "s")[1:]) == ([1, 3, None], [{"a": 3}, {"a": None}])


def test_renames_happen_at_once_and_keep_indexes(table):
    ds = table.create_index("id", "BTREE").rename_columns({"id": "twice", "twice": "id"})
    assert column(ds, "twice") == LIVE
    theirs = lance.dataset(ds.uri).scanner(filter="twice = 4")
    assert "id_idx" in theirs.explain_plan()
    assert theirs.to_table().to_pylist() == [{"twice": 4, "id": 8}]


def test_nested_fields(tmp_path):
    owner = {"name": "ann", "home": {"town": "Ely", "zip": 7}, "tags": [1]}
    ds = pennon.write([{"id": 1, "owner": owner}, {"id": 2, "owner": None}], tmp_path)
    ds = ds.rename_columns({"owner.home.town": "city", "owner.name": "owner.login"})
    ds = ds.drop_columns(["owner.home.zip", "owner.tags"]).rename_columns({"owner": "user"})
    wanted = [{"login": "ann", "home": {"city": "Ely"}}, None]
    assert column(ds, "user") == wanted
    assert column(ds.update({"id": "id + 1"}), "user") == wanted


def test_rows_written_before_a_drop_do_not_show_in_a_new_column(table):
    ds = table.add_columns({"secret": "0"})
    job = pennon.begin_write(ds.uri, mode="append")
    part = job.write([{"id": 20, "secret": 777}])
    theirs = lance.dataset(ds.uri)
    ds = ds.drop_columns("secret").add_columns(pa.schema({"fresh": pa.int64()}))
    job.commit([part])
    with pytest.raises(OSError, match="conflict"):
        theirs.insert(pa.table({"id": [21], "twice": [0], "secret": [777]}))
    assert set(column(ds.refresh(), "fresh")) == {None}


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        (lambda ds: ds.add_columns({}), INVALID, "no column"),
        (lambda ds: ds.add_columns({"id": "1"}), INVALID, "'id' already"),
        (lambda ds: ds.add_columns({"a.b": "1"}), INVALID, "dot"),
        (lambda ds: ds.add_columns({"x": "nope"}), INVALID, "value of 'x'.*nope"),
        (lambda ds: ds.add_columns({"x": "cast(id * 200 as tinyint)"}), pennon.Error, "200"),
        (lambda ds: ds.add_columns({"x": "1"}, reads=["id"]), INVALID, "with a function"),
        (lambda ds: ds.add_columns(pa.schema([pa.field("x", "int8", False)])), INVALID, "nullable"),
        (lambda ds: ds.add_columns(pa.table({"x": [1]})), TypeError, "not Table"),
        (lambda ds: ds.add_columns(lambda b: {"x": [1]}), INVALID, "given 2 rows, but returned 1"),
        (lambda ds: ds.add_columns(lambda b: {"x": [1] * 3}), INVALID, "returned 3"),
        (lambda ds: ds.add_columns(lambda b: b), INVALID, "already"),
        (lambda ds: ds.add_columns(lambda b: None), TypeError, "NoneType"),
        (lambda ds: ds.add_columns(lambda b: b, reads=["nope"]), INVALID, "nope"),
        (lambda ds: ds.add_columns({"x": "1"}, schema=pa.schema({"y": "int8"})), INVALID, "'y'"),
        (lambda ds: ds.merge_columns({"x": [1]}), INVALID, "fewer rows than the table's 2"),
        (lambda ds: ds.merge_columns({"x": [1, 2, 3]}), INVALID, "more rows"),
        (lambda ds: ds.merge_columns({"id": [1, 1], "x": [1, 2]}, "id"), INVALID, "0 and 1"),
        (lambda ds: ds.merge_columns({"id": ["1"], "x": [1]}, "id"), pennon.Error, "is string"),
        (lambda ds: ds.merge_columns({"id": [1]}, "id"), INVALID, "no column to add"),
        (lambda ds: ds.merge_columns({"x": [1]}, "id"), INVALID, "the data.*'id'"),
        (lambda ds: ds.merge_columns({"k": [1], "x": [1]}, "s", data_on="k"), INVALID, "a key"),
        (lambda ds: ds.merge_columns({"id": [1], "s": [1]}, "id"), INVALID, "'s' already"),
        (lambda ds: ds.allow_nulls("nope"), INVALID, "nope"),
        (lambda ds: ds.drop_columns([]), INVALID, "no column"),
        (lambda ds: ds.drop_columns(["nope"]), INVALID, "nope"),
        (lambda ds: ds.drop_columns(["ID"]), INVALID, "letter case"),
        (lambda ds: ds.drop_columns(["_rowid"]), INVALID, "not a stored column"),
        (lambda ds: ds.drop_columns(["id", "id"]), INVALID, "twice"),
        (lambda ds: ds.drop_columns(["id", "s", "later"]), INVALID, "every column"),
        (lambda ds: ds.drop_columns(["id", "s"]), INVALID, "without a stored column"),
        (lambda ds: ds.drop_columns(["s.a"]), INVALID, "drop the struct"),
        (lambda ds: ds.rename_columns({"id": "s"}), INVALID, "taken"),
        (lambda ds: ds.rename_columns({"id": "x", "s": "x"}), INVALID, "taken"),
        (lambda ds: ds.rename_columns({"id": "_rowid"}), INVALID, "metadata column"),
        (lambda ds: ds.rename_columns({"s.a": "t.a"}), INVALID, "stays in its struct"),
        (lambda ds: ds.rename_columns({"s.a": ""}), INVALID, "empty"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(tmp_path, change, kind, words):
    ds = pennon.write({"id": [0, 1], "s": [{"a": 1}, None]}, tmp_path)
    ds = ds.add_columns(pa.schema({"later": pa.int8()}))
    before = files_of(tmp_path)
    with pytest.raises(kind, match=words):
        change(ds)
    assert files_of(tmp_path) == before


def test_a_declared_column_is_not_dropped(table):
    declared = pennon.open(table.uri, schema=pa.schema({"twice": pa.int64()}))
    with pytest.raises(pennon.SchemaMismatchError, match="twice"):
        declared.drop_columns("twice")
    assert declared.delete("id = 1").scan().to_arrow().column_names == ["twice"]


def test_thousands_of_columns_are_renamed_and_dropped_at_once(tmp_path):
    names = [f"c{i}" for i in range(3000)]
    table = pennon.write(pa.table({name: [i] for i, name in enumerate(names)}), tmp_path)
    table = table.rename_columns(dict(zip(names, reversed(names), strict=True)))
    table.drop_columns(names[1:])
    assert lance.dataset(tmp_path).to_table().to_pylist() == [{"c0": 2999}]
