"""Tables that old pylance releases wrote: format 0.1, and the first forms of 2.0 and 2.1."""

import shutil

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import pennon
from data import old_tables
from support import assert_tables_equal

VERSIONS = [
    pytest.param(old_tables.location(*key), version, rows, id=f"{'-'.join(key)}-v{version}")
    for key, versions in old_tables.TABLES.items()
    for version, (rows, _) in enumerate(versions(), 1)
]


@pytest.mark.parametrize(("path", "version", "rows"), VERSIONS)
def test_rows_read_back(path, version, rows):
    ds = pennon.open(path, version=version)
    count, key = rows.num_rows, "id" if "id" in rows.column_names else "key"
    assert ds.count_rows() == count
    assert ds.verify() == []
    assert_tables_equal(ds.scan(), rows)
    for offset in range(count):
        assert_tables_equal(ds.scan(offset=offset, limit=5), rows.slice(offset, 5))
    for positions in ([0, 2, 3, count - 1], [count - 1, 1, 5, 1], [4, 6]):
        assert_tables_equal(ds.take(positions), rows.take(positions))
    odd = rows.filter(pc.equal(pc.bit_wise_and(rows[key], 1), 1))
    assert_tables_equal(ds.scan(filter=f"{key} % 2 = 1"), odd)


def test_nested_fields_and_dictionaries_of_format_0_1():
    ds = pennon.open(old_tables.location("0.16.1", "types-0.1"))
    query = ds.scan(["point.x", "inner.colour"], filter="colour = 'green' AND text IS NULL")
    assert query.to_arrow().to_pylist() == [{"point.x": -5, "inner.colour": "green"}]


def test_a_chunk_whose_count_of_levels_has_wrapped():
    (key,) = old_tables.SPARSE_TABLES
    ds, rows = pennon.open(old_tables.location(*key)), old_tables.sparse_lists()
    assert_tables_equal(ds.scan(), rows)
    assert_tables_equal(ds.take([66_699, 65_005, 5]), rows.take([66_699, 65_005, 5]))


def test_the_tables_are_small_and_name_no_directory():
    files = [path for path in old_tables.HERE.glob("pylance-*/**/*") if path.is_file()]
    contents = b"".join(path.read_bytes() for path in files)
    assert 0 < len(contents) < 100_000
    assert not any(root in contents for root in (b"/home/", b"/tmp/", b"/Users/", b"tests/data"))


@pytest.mark.parametrize(
    "key",
    [
        ("0.5.9", "types-0.1"),
        ("0.12.1", "text-as-lists-2.0"),
        ("0.14.1", "zstd-2.0"),
        ("0.16.1", "types-2.0"),
        ("0.38.3", "types-2.1"),
    ],
    ids="-".join,
)
def test_a_damaged_file_gives_an_error_or_valid_rows(tmp_path, key):
    path = shutil.copytree(old_tables.location(*key), tmp_path / "table")
    (file,) = (path / "data").iterdir()
    sound = file.read_bytes()
    refused = 0
    for at in range(0, len(sound), 5):
        file.write_bytes(sound[:at] + bytes([sound[at] ^ 1 << at % 8]) + sound[at + 1 :])
        copy = path.rename(tmp_path / f"table-{at}")  # metadata is cached by location
        try:
            ds = pennon.open(copy)
            for query in (ds.scan(), ds.take([1, 3, 10])):
                assert_sound(query.to_arrow())
        except (pennon.CorruptError, pennon.UnsupportedError):
            refused += 1
        copy.rename(path)
    assert refused > 50


def assert_sound(table):
    """Any bits may stand for a decimal, so those are not checked."""
    for column in table.columns:
        column.validate(full=not pa.types.is_decimal(column.type))
