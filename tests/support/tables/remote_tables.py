"""One table with a history, for reading from any store."""

import lance
import pyarrow as pa
import pyarrow.compute as pc

import pennon
from support.compare import assert_tables_equal

FIRST = pa.table({"id": range(3000), "text": [f"row {i} " * (i % 7) for i in range(3000)]})
LATEST = FIRST.filter(pc.invert(pc.is_in(FIRST["id"], pa.array([5, 1500, 2999]))))
NAME = "my tables/größe+1 & =表.lance"


def write_history(uri, options=None):
    table = lance.write_dataset(FIRST, str(uri), max_rows_per_file=1000, storage_options=options)
    table.tags.create("first", 1)
    table.delete("id IN (5, 1500, 2999)")
    return table


def read(uri, options, **pin):
    return pa.table(pennon.open(uri, storage_options=options, **pin).scan())


def assert_latest(uri, options):
    assert_tables_equal(read(uri, options), LATEST)


def assert_history(uri, options):
    table = pennon.open(uri, storage_options=options)
    assert table.version == 2
    assert_tables_equal(table.scan(), LATEST)
    assert_tables_equal(table.scan(filter="id >= 2990"), LATEST.filter(pc.field("id") >= 2990))
    assert_tables_equal(table.take([2500, 3]), LATEST.take([2500, 3]))
    assert_tables_equal(read(uri, options, tag="first"), FIRST)
