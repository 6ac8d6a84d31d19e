"""More than 2 GiB of text or bytes, in what would be one batch, comes in several."""

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import pennon
from support import write_table
from support.tables import commit_as

VALUE = "0123456789abcdef" * 2**14
ROWS = 2**31 // len(VALUE) + 10


def repeated(path, kind, file_format):
    """One page of ROWS equal values, in a small file.

    A dictionary column is stored as a plain one of few distinct values is. So this writes the
    former, which is quick, and commits its file as the latter.
    """
    keys = pa.array([1] * ROWS, pa.uint8())
    column = pa.DictionaryArray.from_arrays(keys, pa.array([VALUE, VALUE], kind))
    written = write_table(path, {"value": column}, file_format=file_format)
    commit_as(written, pa.schema([("value", kind)]))
    return pennon.open(path)


def assert_all_rows_come(query):
    lengths = []
    for batch in pa.RecordBatchReader.from_stream(query):
        batch.validate()
        assert pc.all(pc.equal(pc.binary_length(batch[0]), len(VALUE))).as_py()
        assert batch[0][-1].as_buffer() == VALUE.encode()
        lengths.append(len(batch))
    assert max(lengths) * len(VALUE) <= 64 << 20
    assert sum(lengths) == ROWS


@pytest.mark.parametrize(("kind", "file_format"), [(pa.string(), "2.0"), (pa.binary(), "2.2")])
def test_scan(tmp_path, kind, file_format):
    assert_all_rows_come(repeated(tmp_path, kind, file_format).scan(batch_size=ROWS))


def test_take_of_one_row_many_times(tmp_path):
    write_table(tmp_path, {"value": ["", VALUE]})
    assert_all_rows_come(pennon.open(tmp_path).take([1] * ROWS, batch_size=ROWS))


def test_batches_grow_again_after_a_large_row(tmp_path):
    values = [b"small"] * 4000
    values[1] = bytes(33 << 20)
    write_table(tmp_path, {"value": values})
    ds = pennon.open(tmp_path)
    for query in (ds.scan(), ds.take(range(4000), batch_size=4000)):
        column = query.to_arrow()["value"]
        assert column.to_pylist() == values
        assert column.num_chunks < 40
    assert ds.scan(["_rowid"], filter="value IS NOT NULL").to_arrow()[0].to_pylist() == [
        *range(4000)
    ]
