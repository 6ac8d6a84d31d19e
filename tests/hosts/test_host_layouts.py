"""Views, dictionaries and short decimals: other layouts of the same rows.

tests/format/test_types.py reads every encoding in them too.
"""

import math
from decimal import Decimal
from functools import partial

import lance
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import pennon
from pennon import _native
from pennon._result import DECIMAL64, DICTIONARIES, STRING_VIEWS
from support import write_table
from support.hosts.sql import DuckDB
from support.layouts import assert_same_in_layouts

ROWS = 30_000
LONG = ["a value that is too long to be inline " * 20, "another long value, é", "short", ""]


def rows_to_write():
    rng = np.random.default_rng(0)

    def drawn(values, type=None):
        return pa.array([*values, None], type).take(rng.integers(len(values) + 1, size=ROWS))

    prices = [Decimal(n) / 100 for n in (0, -1, 1234, -9999)]
    return pa.table(
        {
            "id": range(ROWS),
            "long": drawn(LONG),
            "flag": drawn(["", "A", "A\0", "\0", "é", "seven.."]),
            "inline": pa.array([f"{i:012}"[i % 13 :] for i in range(ROWS)], pa.large_string()),
            "letter": [chr(i * i % 127) for i in range(ROWS)],
            "country": [f"{i % 31:03}" for i in range(ROWS)],
            "one on average": ["", "ab", "c", "d"] * (ROWS // 4),
            "many": [str(i % 257) for i in range(ROWS)],
            "mixed": [f"{i:016}"[i % 17 :] for i in range(ROWS)],
            "nothing": pa.nulls(ROWS, pa.string()),
            "tags": drawn([LONG, [], [None, "x"]]),
            "tiny": drawn(prices, pa.decimal128(4, 2)),
            "small": drawn(prices, pa.decimal128(9, 2)),
            "full": pa.array(
                [(-1) ** i * (10**18 - 1 - i) for i in range(ROWS)], pa.decimal128(18)
            ),
        }
    )


@pytest.fixture(scope="module", params=["2.0", "2.2"])
def table(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("layouts")
    write_table(path, rows_to_write(), file_format=request.param, max_rows_per_file=ROWS // 3)
    lance.dataset(path).delete("id > 15000 AND id % 97 = 0")
    return pennon.open(path)


QUERIES = {
    "all": lambda ds: ds.scan(),
    "one fragment": lambda ds: ds.scan(offset=1, limit=9000),
    "batches": lambda ds: ds.scan(batch_size=700, limit=9000),
    "most rows": lambda ds: ds.scan(filter="id % 101 != 0"),
    "a slice of matches": lambda ds: ds.scan(filter="id > 9", offset=3, limit=5000),
    "computed": lambda ds: ds.scan({"long": "long", "again": "long", "loud": "upper(flag)"}),
    "sorted": lambda ds: ds.scan(order_by="id desc", limit=500),
    "take": lambda ds: ds.take([20_000, 3, 3]),
    "split": lambda ds: ds.scan().plan(3).execute(1),
}


@pytest.mark.parametrize("name", QUERIES)
def test_every_kind_of_read_keeps_its_values(table, name):
    assert_same_in_layouts(QUERIES[name](table))


def test_dense_picks_keep_their_strings(table):
    whole = table.scan().to_arrow()
    kept = whole["id"].to_numpy() % 101 != 0
    assert table.scan(filter="id % 101 != 0").to_arrow().equals(whole.filter(kept))


def test_what_each_layout_changes(table):
    query, code = table.scan(["flag", "inline", "tags", "tiny"]), pa.int32()
    views = pa.table(query._stream(STRING_VIEWS)).schema.types
    assert views == [*[pa.string_view()] * 2, pa.list_(pa.string_view()), pa.decimal128(4, 2)]
    assert pa.table(query._stream(DICTIONARIES | DECIMAL64)).schema.types == [
        pa.dictionary(code, pa.string()),
        pa.dictionary(code, pa.large_string()),
        pa.list_(pa.string()),
        pa.decimal64(4, 2),
    ]
    assert pa.table(query).schema == pa.schema(query.schema)
    with pytest.raises(pennon.UnsupportedError, match="layouts 0x8"):
        query._stream(8 | STRING_VIEWS)


def test_repeated_values_are_not_expanded(table):
    query = table.scan(["long", "flag"], limit=ROWS // 3)
    views, codes = (pa.table(query._stream(layout)) for layout in (STRING_VIEWS, DICTIONARIES))
    assert all(len(chunk.dictionary) < 10 for column in codes for chunk in column.chunks)
    assert views.get_total_buffer_size() < 34 * views.num_rows < query.to_arrow().nbytes / 4


def test_a_decimal_beyond_its_digits_is_refused_unless_it_is_null(tmp_path):
    values = pa.array([1, 2**63, 2**63], pa.decimal128(38)).buffers()[1]
    column = pa.Array.from_buffers(pa.decimal128(18), 3, [pa.py_buffer(b"\5"), values])
    write_table(tmp_path, pa.table({"d": column}))
    ds = pennon.open(tmp_path)
    assert pa.table(ds.scan(limit=2)._stream(DECIMAL64))["d"].to_pylist() == [1, None]
    with pytest.raises(OSError, match="column 'd' has more digits"):
        pa.table(ds.scan()._stream(DECIMAL64))


def test_polars_sees_the_types_and_the_rows_of_the_plain_layout(table):
    expected = pl.DataFrame(table.scan().to_arrow())
    assert_frame_equal(table.scan().to_polars(), expected)
    assert_frame_equal(pennon.polars.scan_lance(table).collect(), expected)


@pytest.mark.parametrize("batch_size", [None, 3000])
def test_duckdb_sees_the_types_and_the_rows_of_the_plain_layout(table, batch_size):
    host = DuckDB()
    host.register("ours", table.scan(batch_size=batch_size))
    host.load("theirs", table.scan().to_arrow())
    for sql in (
        "SELECT * FROM {} ORDER BY id",
        "SELECT long, flag, many, sum(tiny), sum(small) FROM {} GROUP BY ALL ORDER BY ALL",
        "SELECT count(*) FROM {0} a JOIN {0} b USING (inline, flag) WHERE a.long LIKE '%long%'",
    ):
        assert host.run(sql.format("ours")).equals(host.run(sql.format("theirs"))), sql


def test_duckdb_2_plans_by_the_number_of_rows(table):
    host = DuckDB()
    for source, rows in (table, table.count_rows()), (table.scan(offset=5, limit=1234), 1234):
        host.register("t", source)
        plan = host.session.sql("EXPLAIN SELECT id FROM t").fetchall()[0][1]
        assert (f"{rows:,} rows" in plan) == (host.release >= (2,))
    host.register("t", table.scan(filter="id < 7"))  # it is told of more rows than there are
    assert host.run("SELECT count(*) AS n FROM t")["n"].to_pylist() == [7]


def test_polars_gets_a_row_that_is_too_large_for_views(tmp_path, monkeypatch):
    """Such a row has 2 GiB, so the third batch of views only claims to hold one."""
    write_table(tmp_path, {"text": [f"row {i}" for i in range(100)]})
    ds, start = pennon.open(tmp_path), pennon.Query._start
    expected = pl.DataFrame(ds.scan().to_arrow())
    next_batch, collect = _native.next_batch, _native.collect
    batches_left = math.inf

    def start_in(query, layouts=0):
        nonlocal batches_left
        batches_left = 2 if layouts else math.inf
        return start(query, layouts)

    def read(function, batches, handle):
        nonlocal batches_left
        batches_left -= batches
        if batches_left < 0:
            raise pennon.UnsupportedError("a row is too large for one Arrow batch", "row_size")
        return function(handle)

    monkeypatch.setattr(pennon.Query, "_start", start_in)
    monkeypatch.setattr(_native, "next_batch", partial(read, next_batch, 1))
    monkeypatch.setattr(_native, "collect", partial(read, collect, 15))
    query = ds.scan(batch_size=7)
    assert_frame_equal(query.to_polars(), expected)
    assert_frame_equal(pennon.polars.scan_lance(query).collect(), expected)
    assert_frame_equal(pennon.polars.scan_lance(query).slice(5, 50).collect(), expected[5:55])
