"""The schemas of new tables, and how data is fitted to a table's."""

import lance
import numpy as np
import pyarrow as pa
import pytest

import pennon
from support import assert_tables_equal

KEY = "lance-schema:unenforced-primary-key"
OWNER = pa.struct([pa.field("name", pa.string(), nullable=False), ("rank", pa.int32())])
TABLE = pa.schema(
    [
        pa.field("id", pa.int64(), nullable=False),
        ("title", pa.large_string()),
        ("owner", OWNER),
        ("vector", pa.list_(pa.float32(), 2)),
        ("at", pa.timestamp("ms")),
    ]
)


def files_of(path):
    return sorted(file for file in path.rglob("*") if file.is_file())


def test_fields_are_stored_as_pylance_stores_them(tmp_path):
    schema = pa.schema(
        [
            pa.field("id", pa.int64(), False, {KEY: "true", f"{KEY}:position": "1", "é": ""}),
            ("people", pa.large_list(pa.field("person", OWNER))),
            ("scores", pa.map_(pa.string(), pa.list_(pa.int8()))),
            ("pairs", pa.list_(pa.struct({"a.b": pa.json_()}), 2)),
            ("kind", pa.dictionary(pa.uint8(), pa.string())),
            ("image", pa.fixed_shape_tensor(pa.uint8(), [2, 2])),
            ("at", pa.timestamp("us", "+05:30")),
            ("big", pa.decimal256(50, -2)),
        ],
        metadata={"made": "here"},
    )
    ours = pennon.write([], tmp_path / "ours", schema=schema)
    theirs = lance.write_dataset(pa.table(ours.append([{"id": 1}])), tmp_path / "theirs")
    assert lance.dataset(ours.uri).lance_schema == lance.dataset(theirs.uri).lance_schema
    assert ours.schema.to_arrow().equals(schema, check_metadata=True)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ([], "needs a column"),
        ([("", pa.int8())], "a column needs a name"),
        ([("a.b", pa.int8()), ("_rowid", pa.int8())], "'a.b' has a dot.*'_rowid' is the name of"),
        ([("a`b", pa.int8())], "backtick"),
        ([("a", pa.int8())] * 2, "'a' is there twice"),
        ([("s", pa.struct([("a", pa.int8())] * 2))], r"'s\.a' is there twice"),
        ([pa.field("a", pa.int8(), metadata={"k": b"\xff"})], "'a' has metadata that is not UTF-8"),
        ([pa.field("a", pa.int8(), metadata={KEY: "true"})], "'a' is a primary key"),
    ],
)
def test_a_bad_field_is_refused_by_name(tmp_path, fields, words):
    with pytest.raises(pennon.InvalidArgumentError, match=words):
        pennon.write(pa.RecordBatchReader.from_batches(pa.schema(fields), []), tmp_path / "t")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("kind", "file_format"),
    [
        (pa.month_day_nano_interval(), "2.2"),
        (pa.dense_union([pa.field("a", pa.int8())]), "2.2"),
        (pa.list_(pa.list_(pa.int8()), 2), "2.2"),
        (pa.list_(pa.int8(), 0), "2.2"),
        (pa.list_(pa.string(), 2), "2.2"),
        (pa.dictionary(pa.int8(), pa.list_(pa.int8())), "2.2"),
        (pa.map_(pa.string(), pa.int8()), "2.1"),
        (pa.list_(OWNER, 2), "2.1"),
        (lance.blob_field("b").type, "2.1"),
    ],
    ids=str,
)
def test_a_type_that_the_format_lacks_is_refused_by_name(tmp_path, kind, file_format):
    with pytest.raises(pennon.UnsupportedError, match="'odd'") as raised:
        pennon.begin_write(tmp_path / "t", schema=pa.schema({"odd": kind}), file_format=file_format)
    assert raised.value.reason == "type"
    assert list(tmp_path.iterdir()) == []


def test_columns_are_matched_by_name_and_converted(tmp_path):
    data = pa.table(
        {
            "at": pa.array([1, None], pa.timestamp("s")),
            "vector": pa.array([[1, 2], None], pa.large_list(pa.float32())),
            "owner": [{"name": "a"}, None],
            "id": pa.array([1, 2], pa.uint8()),
        }
    )
    rows = [{"id": 1, "owner": {"name": "a"}, "vector": [1, 2], "at": 1000}, {"id": 2}]
    ds = pennon.write(data, tmp_path, schema=TABLE).append(data)
    assert_tables_equal(ds.scan(), pa.Table.from_pylist(rows * 2, TABLE))
    assert_tables_equal(lance.dataset(tmp_path).to_table(), ds.scan())


def test_one_message_has_every_mismatch(tmp_path):
    ds = pennon.write([{"id": 1}], tmp_path, schema=TABLE)
    before = files_of(tmp_path)
    data = pa.table({"title": [1], "owner": [{"rank": 1, "age": 2}], "Vector": [[1.0]]})
    with pytest.raises(pennon.SchemaMismatchError) as raised:
        ds.append(data)
    assert str(raised.value).removeprefix("the data does not fit the table: ").split("; ") == [
        "'id' is missing",
        "'title' is int64, but is declared as large_string",
        "'owner.name' is missing",
        "'owner.rank' is int64, but is declared as int32",
        "'owner.age' is not in the table",
        "'Vector' is not in the table",
    ]
    assert files_of(tmp_path) == before


def test_late_values_that_do_not_fit_are_all_named_and_leave_no_file(tmp_path):
    ds = pennon.write([{"id": 1}], tmp_path, schema=TABLE)
    before = files_of(tmp_path)
    data = pa.table(
        {
            "id": [*range(500), None],
            "vector": pa.array([[1, 2]] * 500 + [[1]], pa.list_(pa.float32())),
            "at": pa.array([0] * 500 + [1], pa.timestamp("us")),
        }
    )
    words = "'id' has a null.*'vector' has a vector of length 1.*'at' is timestamp"
    with pytest.raises(pennon.SchemaMismatchError, match=words):
        ds.append(data, max_rows_per_file=100)
    assert files_of(tmp_path) == before


@pytest.mark.parametrize(
    "column",
    [
        pa.array([1, None]),
        pa.DictionaryArray.from_arrays([0, 1], pa.array(["a", None])),
        pa.StructArray.from_arrays(
            [pa.array(["a", None]), pa.array([1, 2], pa.int32())], fields=OWNER
        ),
    ],
)
def test_a_null_is_refused_though_the_datas_schema_denies_it(tmp_path, column):
    schema = pa.schema([pa.field("c", column.type, nullable=False)])
    with pytest.raises(pennon.SchemaMismatchError, match="has a null"):
        pennon.write(pa.Table.from_arrays([column], schema=schema), tmp_path)


def test_a_tables_metadata_allows_no_loss(tmp_path):
    schema = pa.schema([pa.field("x", pa.float32(), metadata={"pennon:narrow": "true"})])
    with pytest.raises(pennon.SchemaMismatchError, match="'x' is double"):
        pennon.write(pa.table({"x": [0.1]}), tmp_path, schema=schema)


def test_an_append_checks_a_given_schema_and_an_overwrite_takes_it(tmp_path):
    pennon.write([{"id": 1}], tmp_path, schema=TABLE)
    assert pennon.write([{"id": 2}], tmp_path, schema=TABLE, mode="append").count_rows() == 2
    other = pa.schema({"id": pa.int64(), "more": pa.int8()})
    with pytest.raises(pennon.SchemaMismatchError, match="'more' is not in the table"):
        pennon.write([{"id": 3}], tmp_path, schema=other, mode="append")
    ds = pennon.write([{"id": 3}], tmp_path, schema=other, mode="overwrite")
    assert_tables_equal(ds.scan(), pa.Table.from_pylist([{"id": 3}], other))


def test_an_append_follows_the_ids_of_a_table_that_has_changed(tmp_path):
    theirs = lance.write_dataset(pa.table({"a": [1], "b": [{"x": 2, "y": 3}], "c": [4]}), tmp_path)
    theirs.drop_columns(["a", "b.x"])
    theirs.add_columns({"a": "c + 1"})
    theirs.alter_columns({"path": "c", "name": "d"})
    pennon.open(tmp_path).append([{"a": 6, "b": {"y": 7}, "d": 8}])
    lance.dataset(tmp_path).validate()
    rows = [{"b": {"y": 3}, "d": 4, "a": 5}, {"b": {"y": 7}, "d": 8, "a": 6}]
    assert lance.dataset(tmp_path).to_table().to_pylist() == rows


def test_files_end_at_a_number_of_rows_or_of_bytes(tmp_path):
    def fragments(ds):
        return [fragment.count_rows() for fragment in lance.dataset(ds.uri).get_fragments()]

    rows = pa.table({"n": range(1000)})
    assert fragments(pennon.write(rows, tmp_path / "a", max_rows_per_file=400)) == [400, 400, 200]
    assert fragments(pennon.write(rows, tmp_path / "b", max_rows_per_file=500)) == [500, 500]
    rng = np.random.default_rng(0)
    noise = pa.table({"b": [rng.bytes(100_000) for _ in range(400)]})
    counts = fragments(pennon.write(noise, tmp_path / "c", max_bytes_per_file=1 << 20))
    assert len(counts) > 1 and sum(counts) == 400


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"mode": "upsert"}, pennon.InvalidArgumentError),
        ({"compression": "zstd"}, pennon.InvalidArgumentError),
        ({"max_rows_per_file": 0}, pennon.InvalidArgumentError),
        ({"max_rows_per_file": 2**32}, pennon.InvalidArgumentError),
        ({"file_format": "2.0"}, pennon.UnsupportedError),
        ({"table": "t"}, TypeError),
        ({"tag": 1}, TypeError),
    ],
)
def test_a_wrong_option_is_refused(tmp_path, options, error):
    with pytest.raises(error):
        pennon.write([{"id": 1}], tmp_path / "t", **options)
    assert list(tmp_path.iterdir()) == []


def test_a_refused_schema_leaves_no_name_in_a_catalog(tmp_path):
    catalog = pennon.Catalog("dir", root=tmp_path)
    with pytest.raises(pennon.InvalidArgumentError, match="has a dot"):
        pennon.write([{"a.b": 1}], catalog=catalog, table="t")
    assert list(tmp_path.iterdir()) == []
