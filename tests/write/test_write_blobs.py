"""Writing blobs and JSON."""

import lance
import pyarrow as pa
import pytest

import pennon
from support import assert_tables_equal

MARKED = pa.field("b", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
BLOBS = [b"first", None, b"", bytes(range(256)) * 20_000, b"last"]


def ours(ds, column="b"):
    blobs = (ds.blob(column, row) for row in range(ds.count_rows()))
    return [blob and blob.read() for blob in blobs]


def theirs(ds, column="b"):
    blobs = lance.dataset(ds.uri).take_blobs(column, indices=[*range(ds.count_rows())])
    return [None if blob is None else blob.read() for blob in blobs]


@pytest.mark.parametrize(
    ("file_format", "rows"),
    [
        ("2.1", pa.table([BLOBS], pa.schema([MARKED]))),
        ("2.2", pa.table([BLOBS], pa.schema([MARKED]))),
        ("2.2", pa.table({"b": lance.blob_array(BLOBS)})),
    ],
)
def test_blobs_outlast_pylances_append_and_compaction(tmp_path, file_format, rows):
    ds = pennon.write(rows, tmp_path / "t", file_format=file_format, max_rows_per_file=3)
    assert ours(ds) == theirs(ds) == BLOBS
    assert ds.verify() == []
    own = lance.write_dataset(rows[:1], tmp_path / "own", data_storage_version=file_format)
    assert lance.dataset(ds.uri).lance_schema == own.lance_schema

    lance.write_dataset(rows, ds.uri, mode="append").optimize.compact_files()
    ds = pennon.open(ds.uri).append(pa.table({"b": [b"plain"]})).append([{"b": b"object"}])
    assert ours(ds) == theirs(ds) == [*BLOBS, *BLOBS, b"plain", b"object"]
    lance.dataset(ds.uri).validate()


@pytest.mark.parametrize("file_format", ["2.1", "2.2"])
def test_a_blob_in_a_struct(tmp_path, file_format):
    schema = pa.schema({"clip": pa.struct([MARKED, ("n", pa.int8())])})
    clips = [{"clip": {"b": b"one"}}, {"clip": None}, {"clip": {"n": 1}}]
    ds = pennon.write(pa.Table.from_pylist(clips, schema), tmp_path, file_format=file_format)
    assert ours(ds, "clip.b") == theirs(ds, "clip.b") == [b"one", None, None]


def test_a_blob_may_name_another_file(tmp_path):
    (tmp_path / "film").write_bytes(b"0123456789")
    uri = (tmp_path / "film").as_uri()
    blobs = lance.blob_array([uri, lance.Blob.from_uri(uri, position=2, size=3), b"inside"])
    ds = pennon.write(pa.table({"b": blobs}), tmp_path / "t")
    assert ours(ds) == theirs(ds) == [b"0123456789", b"234", b"inside"]


@pytest.mark.parametrize(
    ("blob", "words"),
    [
        ({}, "both or neither"),
        ({"data": b"a", "uri": "s3://a/b"}, "both or neither"),
        ({"uri": "film"}, "does not start with a scheme"),
        ({"uri": "s3://a/b", "position": 1}, "range"),
        ({"uri": "s3://a/b", "position": 1, "size": 0}, "range"),
        ({"data": b"a", "position": 0, "size": 1}, "range"),
    ],
)
def test_a_blob_that_makes_no_sense_is_refused(tmp_path, blob, words):
    field = lance.blob_field("b")
    rows = pa.table({"b": pa.array([blob], field.type.storage_type)})
    with pytest.raises(pennon.SchemaMismatchError, match=f"'b' has a blob.*{words}"):
        pennon.write(rows, tmp_path, schema=pa.schema([field]))


@pytest.mark.parametrize("file_format", ["2.1", "2.2"])
def test_a_scans_descriptions_are_not_taken_for_blobs(tmp_path, file_format):
    rows = pa.table([[b"a"]], pa.schema([MARKED]))
    ds = pennon.write(rows, tmp_path / "t", file_format=file_format)
    with pytest.raises(pennon.InvalidArgumentError, match="not the blobs' bytes"):
        pennon.write(ds.scan(), tmp_path / "copy")
    with pytest.raises(pennon.SchemaMismatchError):
        ds.append(ds.scan())


def test_json_is_stored_as_pylance_stores_it(tmp_path):
    texts = pa.array(['{ "b": [1, 2.50], "a": "é" }', None, "null", "7"], pa.json_())
    rows = pa.table({"j": texts, "l": pa.ListArray.from_arrays([0, 0, 3, 3, 4], texts)})
    ds = pennon.write(rows, tmp_path / "ours")
    expected = lance.write_dataset(rows, tmp_path / "theirs").to_table()
    assert_tables_equal(ds.scan(), expected)
    assert_tables_equal(lance.dataset(ds.uri).to_table(), expected)
    assert lance.dataset(ds.uri).count_rows("json_get_string(j, 'a') = 'é'") == 1


def test_json_may_come_as_plain_text_but_must_be_json(tmp_path):
    schema = pa.schema({"s": pa.struct({"j": pa.json_()})})
    texts = pa.array(["[1 ]", "{"], pa.large_string())
    hidden = pa.StructArray.from_arrays([texts], ["j"], mask=pa.array([False, True]))
    ds = pennon.write(pa.table({"s": hidden}), tmp_path, schema=schema)
    assert ds.scan().to_arrow()["s"].to_pylist() == [{"j": "[1]"}, None]
    with pytest.raises(pennon.SchemaMismatchError, match=r"'s\.j' has a value that is no JSON"):
        ds.append(pa.table({"s": pa.StructArray.from_arrays([texts], ["j"])}))
