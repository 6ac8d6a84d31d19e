"""Dataset.verify(), and what reads make of damaged and missing files."""

import os
import shutil

import lance
import pyarrow as pa
import pytest
from pyarrow.fs import FileSelector, S3FileSystem

import pennon
from support import write_table
from support.tables import indexed
from support.tables.manifests import manifest_path


@pytest.fixture(params=["2.0", "2.2"])
def written(request, tmp_path):
    """Three fragments of two data files and one deletion file each."""
    rows = {"id": range(30), "word": [f"word {i:03}" for i in range(30)]}
    table = write_table(tmp_path / "t", rows, file_format=request.param, max_rows_per_file=10)
    table.add_columns({"twice": "id * 2"})
    table.delete("id % 10 = 0 OR id = 11")
    return table


def data_file(table, fragment, index):
    return os.path.join(table.uri, "data", table.get_fragments()[fragment].data_files()[index].path)


def deletion_file(table, fragment):
    return os.path.join(table.uri, table.get_fragments()[fragment].deletion_file())


def edit(path, change):
    with open(path, "r+b") as file:
        content = change(file.read())
        file.seek(0)
        file.write(content)
        file.truncate()


def problems(dataset):
    found = dataset.verify()
    by_file = {entry["file"]: entry["problem"] for entry in found}
    assert len(by_file) == len(found)
    return by_file


def test_each_damaged_file_is_named_once(written):
    dataset = pennon.open(written.uri)
    assert dataset.scan().to_arrow().num_rows == 26  # which fills the cache
    assert problems(dataset) == {}

    os.remove(data_file(written, 0, 1))
    os.remove(deletion_file(written, 0))
    edit(data_file(written, 1, 0), lambda content: content.replace(b"word 015", b"word \xff15"))
    edit(data_file(written, 1, 1), lambda content: content + b"more")
    edit(data_file(written, 2, 1), lambda content: content[:-4] + b"DAMN")
    shutil.copy(deletion_file(written, 1), deletion_file(written, 2))
    expected = {
        data_file(written, 0, 1): "no such file",
        deletion_file(written, 0): "no such file",
        data_file(written, 1, 0): "UTF-8",
        data_file(written, 1, 1): "bytes, but the manifest says",
        data_file(written, 2, 1): "does not end as a Lance file",
        deletion_file(written, 2): "2 rows are deleted, but the manifest says 1",
    }
    found = problems(dataset)
    assert list(found) == list(expected)
    for file, words in expected.items():
        assert words in found[file]


def test_a_manifest_that_was_cleaned_up(written):
    dataset = pennon.open(written.uri, version=1)
    manifest_path(written.uri, 1).unlink()
    assert problems(dataset) == {str(manifest_path(written.uri, 1)): "no such file"}


def test_damage_late_in_a_large_file(tmp_path):
    words = [f"{i * 2654435761 % 2**32:x}" for i in range(200_000)]
    words[140_000] = words[199_999] = "<here>"
    table = write_table(tmp_path / "t", {"word": words}, file_format="2.0")
    edit(data_file(table, 0, 0), lambda content: content.replace(b"<here>", b"<\xffere>"))
    assert list(problems(pennon.open(table.uri))) == [data_file(table, 0, 0)]


@pytest.mark.parametrize("locate", [lambda t: data_file(t, 1, 1), lambda t: deletion_file(t, 1)])
def test_a_read_names_the_file(written, locate):
    path = locate(written)

    def assert_refused(kind):
        with pytest.raises(kind, match=os.path.basename(path)):
            pennon.open(written.uri).scan().to_arrow()

    edit(path, lambda content: content[: len(content) // 2])
    assert_refused(pennon.CorruptError)
    os.remove(path)
    assert_refused(pennon.NotFoundError)
    os.mkfifo(path)
    assert_refused(pennon.StorageError)


@pytest.mark.parametrize("in_lists", [False, True])
def test_the_files_of_blobs(tmp_path, in_lists):
    field = lance.blob_field("blob", inline_size_threshold=10, dedicated_size_threshold=1000)
    blobs = lance.blob_array([b"inline", None, b"p" * 100, b"d" * 2000, b"q" * 100, b"x" * 3000])
    if in_lists:
        field = pa.field("blob", pa.list_(field))
        blobs = pa.ListArray.from_arrays(range(7), blobs, field.type)
    rows = pa.table([range(6), blobs], pa.schema([("id", pa.int64()), field]))
    write_table(tmp_path, rows, file_format="2.2").delete("id = 5")
    dataset = pennon.open(tmp_path)
    assert problems(dataset) == {}

    files = sorted(tmp_path.glob("data/*/*.blob"), key=lambda file: file.stat().st_size)
    packed, dedicated, of_deleted_row = files
    packed.write_bytes(b"p")
    dedicated.unlink()
    of_deleted_row.unlink()
    found = problems(dataset)
    assert list(found) == [str(packed), str(dedicated)]
    assert "too few for a blob of 100" in found[str(packed)]


def test_values_too_large_to_decode_at_once(tmp_path):
    values = [bytes([i]) * (17 << 20 if i == 2 else 6 << 20) for i in range(5)]
    assert pennon.open(write_table(tmp_path, {"value": values}).uri).verify() == []


def test_the_files_of_indexes(tmp_path):
    table = indexed.indexed(tmp_path, indexed.points(300, 0), "hnsw-sq", 2)
    for name, kind in [("tree", "BTREE"), ("bits", "BITMAP"), ("zones", "ZONEMAP")]:
        table.create_scalar_index("group", kind, name=name)
    table.create_scalar_index("id", "BLOOMFILTER")
    dataset = pennon.open(tmp_path)
    assert problems(dataset) == {}

    scalar = ["page_lookup", "page_data", "bitmap_page_lookup", "zonemap", "bloomfilter"]
    for name in [*scalar, "index", "auxiliary"]:
        (file,) = tmp_path.glob(f"_indices/*/{name}.*")
        content = file.read_bytes()
        file.write_bytes(content[:-4] + b"DAMN")
        assert list(problems(dataset)) == [str(file)]
        file.unlink()
        assert problems(dataset) == {str(file): "no such file"}
        file.write_bytes(content)

    file.write_bytes(content.replace(b'"bounds\\":{', b'"bounds\\":['))  # which still decodes
    assert list(problems(dataset)) == [str(file.parent)]


def test_blobs_in_an_object_store_are_checked(minio):
    uri, blobs = "s3://tables/verified-blobs.lance", lance.blob_array([bytes(5 << 20), b"small"])
    write_table(uri, {"blob": blobs}, storage_options=minio.options)
    table = pennon.open(uri, storage_options=minio.options)
    assert table.verify() == []
    files = S3FileSystem(
        access_key=minio.options["aws_access_key_id"],
        secret_key=minio.options["aws_secret_access_key"],
        endpoint_override=minio.options["aws_endpoint"],
        region=minio.region,
    )
    listed = files.get_file_info(FileSelector(uri.removeprefix("s3://"), recursive=True))
    (blob,) = (file.path for file in listed if file.path.endswith(".blob"))
    files.delete_file(blob)
    assert [finding["file"] for finding in table.verify()] == [f"s3://{blob}"]
