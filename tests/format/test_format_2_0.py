"""What only format 2.0 has. Its types and encodings are in test_types.py."""

import numpy as np
import pyarrow as pa
import pytest

import pennon
from support import assert_tables_equal, run_python, write_table


def replace_in_file(path, old, new):
    (file,) = (path / "data").iterdir()
    content = file.read_bytes()
    assert content.count(old) == 1
    file.write_bytes(content.replace(old, new))


@pytest.mark.parametrize(
    ("number", "name"), [(10, "bit-packed"), (11, "fixed-size binary"), (15, "out-of-line")]
)
def test_a_draft_encoding_is_refused_by_name(tmp_path, number, name):
    write_table(tmp_path, {"n": [1, 2, 3]}, file_format="2.0")
    flat = b"\x04\x08\x40\x12\x00"  # of 64 bits, in buffer 0
    replace_in_file(tmp_path, b"\x0a" + flat, bytes([number << 3 | 2]) + flat)
    with pytest.raises(pennon.UnsupportedError, match=name) as refusal:
        pennon.open(tmp_path).scan().to_arrow()
    assert refusal.value.reason == "encoding"


def test_an_unknown_compression_is_refused_by_name(tmp_path):
    field = pa.field("text", pa.string(), metadata={"lance-encoding:compression": "zstd"})
    write_table(tmp_path, pa.table([["a", "b"]], schema=pa.schema([field])), file_format="2.0")
    replace_in_file(tmp_path, b"\x0a\x04zstd", b"\x0a\x04gzip")
    with pytest.raises(pennon.UnsupportedError, match="'gzip'"):
        pennon.open(tmp_path).scan().to_arrow()


def test_offsets_that_go_backwards_are_an_error(tmp_path):
    write_table(tmp_path, {"text": ["aaa", "bbb", "ccc"]}, file_format="2.0")
    replace_in_file(tmp_path, np.array([3, 6, 9]).tobytes(), np.array([6, 3, 9]).tobytes())
    with pytest.raises(pennon.CorruptError, match="column 'text'.*offsets go backwards"):
        pennon.open(tmp_path).scan().to_arrow()


def test_a_filter_on_a_dictionary_page_knows_its_nulls(tmp_path):
    rows = pa.table({"word": ["red", None, "", "green"] * 500, "id": range(2000)})
    write_table(tmp_path, rows, file_format="2.0")
    ds = pennon.open(tmp_path)
    for condition, kept in [
        ("word = ''", [2]),
        ("word IS NULL", [1]),
        ("word != 'red'", [2, 3]),
        ("NOT (word LIKE '%re%')", [2]),
    ]:
        expected = rows.take([i for i in range(2000) if i % 4 in kept])
        assert_tables_equal(ds.scan(filter=condition), expected)


def test_the_threads_of_a_read_inflate_a_page_once(tmp_path):
    field = pa.field("text", pa.string(), metadata={"lance-encoding:compression": "zstd"})
    rows = pa.table([pa.array(np.arange(1_000_000)).cast(pa.string())], pa.schema([field]))
    write_table(tmp_path, rows, file_format="2.0")
    (file,) = (tmp_path / "data").iterdir()
    script = """
        import sys, pennon
        pennon.configure(threads=8)
        query = pennon.open(sys.argv[1]).scan()
        assert query.to_arrow()["text"].cast("int64").to_pylist() == list(range(1_000_000))
        print(query.counters["bytes_read"])
    """
    assert int(run_python(script, tmp_path)) < file.stat().st_size + 20_000


def test_a_take_reads_only_its_rows(tmp_path):
    count = 200_000
    texts = pa.array(np.arange(count), mask=np.arange(count) % 9 == 0).cast(pa.string())
    lists = pa.ListArray.from_arrays(np.arange(count + 1, dtype=np.int32), texts)
    rows = pa.table({"n": texts.cast(pa.int64()), "text": texts, "lists": lists})
    write_table(tmp_path, rows, file_format="2.0")
    positions = [0, 70_001, 140_000, count - 1]
    query = pennon.open(tmp_path).take(positions)
    assert_tables_equal(query, rows.take(positions))
    assert query.counters["bytes_read"] < 10_000  # most of which is the file's metadata
