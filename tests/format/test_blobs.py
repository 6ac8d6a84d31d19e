"""Blob columns: scans give descriptions, as pylance's do, and Dataset.blob() reads the bytes."""

import shutil

import lance
import pyarrow as pa
import pytest

import pennon
from data import old_tables
from support import assert_tables_equal, write_table
from support.tables.page_census import page_census

FIRST = pa.field("blob", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
SECOND = lance.blob_field("blob", inline_size_threshold=100, dedicated_size_threshold=1000)
VALUES = [b"inline", None, b"", bytes(range(200)), bytes(range(250)) * 8, b"more" * 50]
INLINE, PACKED, DEDICATED, EXTERNAL, MANAGED = range(5)


def blob_table(field, values, metadata=None):
    """The blobs as a column and as the field of a struct."""
    blobs = pa.array(values, field.type) if field is FIRST else lance.blob_array(values)
    ids = pa.array(range(len(values)))
    inner = pa.StructArray.from_arrays([ids, blobs], fields=[pa.field("id", ids.type), field])
    schema = pa.schema([("id", ids.type), field, ("inner", inner.type)], metadata)
    return pa.table([ids, blobs, inner], schema=schema)


def contents(ds, column="blob"):
    blobs = [ds.blob(column, position) for position in range(ds.count_rows())]
    return [blob and blob.read() for blob in blobs]


def kinds(ds):
    return set(ds.scan(["blob.kind"]).to_arrow()[0].drop_null().to_pylist())


@pytest.fixture(params=["2.0", "2.1", "2.2"])
def table(request, tmp_path):
    """Two fragments, without the first row."""
    rows = blob_table(SECOND if request.param == "2.2" else FIRST, [b"deleted", *VALUES])
    written = write_table(tmp_path, rows, file_format=request.param, max_rows_per_file=4)
    written.delete("id = 0")
    assert page_census(tmp_path)[
        {"2.0": "2.0 PackedStruct", "2.1": "2.1 blob", "2.2": "2.2 full-zip"}[request.param]
    ]
    return written


def test_scans_and_takes_give_descriptions(table):
    ds, described = pennon.open(table.uri), table.to_table()
    assert pa.schema(ds.schema).equals(table.schema, check_metadata=True)
    assert_tables_equal(ds.scan(), described)
    assert_tables_equal(ds.take([5, 1, 0]), described.take([5, 1, 0]))
    assert ds.scan(["id"], filter="blob.size > 200").to_arrow()["id"].to_pylist() == [5]
    sizes = ds.scan(["inner.blob.size"], offset=2).to_arrow()[0]
    assert sizes.to_pylist() == [len(value) for value in VALUES[2:]]
    assert ds.verify() == []


def test_a_table_meets_its_own_schema(table):
    pennon.open(table.uri).check(table.schema)
    assert_tables_equal(pennon.open(table.uri, schema=table.schema).scan(), table.to_table())


@pytest.mark.parametrize("column", ["blob", "inner.blob"])
def test_blobs_are_read_in_ranges(table, column):
    ds = pennon.open(table.uri)
    assert contents(ds, column) == VALUES
    blob = ds.blob(column, 4)
    del ds
    blob.seek(1990)
    assert (blob.size, blob.read(4), blob.read()) == (2000, VALUES[4][1990:1994], VALUES[4][1994:])


def test_wrong_requests_are_named(table):
    ds = pennon.open(table.uri)
    for column, position, message in [
        ("id", 0, "'id' is int64, not a blob column"),
        ("blub", 0, "blub.*id, blob, inner"),
        ("blob", 6, "6 rows"),
    ]:
        with pytest.raises(pennon.InvalidArgumentError, match=message):
            ds.blob(column, position)


def test_a_column_added_later_is_null_in_older_rows(tmp_path):
    write_table(tmp_path, {"id": [1, 2]}).add_columns(SECOND)
    assert contents(pennon.open(tmp_path)) == [None, None]


def test_blobs_in_lists(tmp_path):
    lists = pa.ListArray.from_arrays([0, 4, 4, 6], lance.blob_array(VALUES), pa.list_(SECOND))
    written = write_table(tmp_path, {"blobs": lists})
    assert_tables_equal(pennon.open(tmp_path).scan(), written.to_table())


@pytest.mark.parametrize("managed", [False, True])
def test_blobs_outside_the_data_file_follow_it(tmp_path, managed):
    """Through a move, a branch, a shallow clone, another base and a compaction."""
    rows = blob_table(SECOND, VALUES, {"lance.blob.managed": "true"} if managed else None)
    bases = [lance.DatasetBasePath(str(tmp_path / "base"), name="base", id=1)]
    write_table(tmp_path / "first", rows, initial_bases=bases)
    path = shutil.move(tmp_path / "first", tmp_path / "moved")
    assert kinds(pennon.open(path)) == (
        {INLINE, MANAGED} if managed else {INLINE, PACKED, DEDICATED}
    )
    assert contents(pennon.open(path)) == VALUES

    branch = lance.dataset(path).create_branch("side")
    lance.write_dataset(rows, branch, mode="append")
    assert contents(pennon.open(path, branch="side")) == VALUES * 2

    lance.dataset(path).shallow_clone(str(tmp_path / "clone"), 1)
    clone = write_table(tmp_path / "clone", rows, mode="append")
    assert contents(pennon.open(clone.uri)) == VALUES * 2
    clone.optimize.compact_files()
    assert contents(pennon.open(clone.uri)) == VALUES * 2

    written = write_table(path, rows, mode="append", target_bases=["base"])
    assert contents(pennon.open(path)) == VALUES * 2
    written.optimize.compact_files()
    assert contents(pennon.open(path)) == VALUES * 2


def test_external_blobs(tmp_path):
    (tmp_path / "base").mkdir()
    files = [tmp_path / "base" / "a b%41.bin", tmp_path / "loose é.bin"]
    for file in files:
        file.write_bytes(b"0123456789")
    uris = [file.as_uri() for file in files]
    write_table(
        tmp_path / "table",
        blob_table(SECOND, [*uris, *(lance.Blob.from_uri(uri, 2, 7) for uri in uris)]),
        initial_bases=[lance.DatasetBasePath(str(tmp_path / "base"), name="base", id=1)],
        allow_external_blob_outside_bases=True,
    )
    ds = pennon.open(tmp_path / "table")
    assert kinds(ds) == {EXTERNAL}
    assert contents(ds) == [b"0123456789"] * 2 + [b"2345678"] * 2

    files[0].write_bytes(b"short")
    with pytest.raises(pennon.CorruptError, match="has 5 bytes, too few for a blob of 7 at 2"):
        ds.blob("blob", 2)
    files[1].unlink()
    with pytest.raises(pennon.NotFoundError, match="loose é.bin"):
        ds.blob("blob", 1)


@pytest.mark.parametrize("key", old_tables.BLOB_TABLES, ids="-".join)
def test_blobs_of_old_releases(key):
    ds = pennon.open(old_tables.location(*key))
    assert contents(ds) == old_tables.blobs()["blob"].to_pylist()
    assert_tables_equal(ds.scan(), lance.dataset(old_tables.location(*key)).to_table())
