"""Every type, in every format and encoding, reads back as it went in.

Each case is a seeded table. It is read whole, by range, by filter, by nested field and by take,
and in the layouts for hosts.
"""

import functools
import zlib
from collections import Counter

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import pennon
from support import assert_tables_equal, rounds
from support.layouts import assert_same_in_layouts
from support.tables import random_schemas as schemas
from support.tables.encoding_tables import every_leaf, every_pattern, every_setting, long_values
from support.tables.page_census import page_census
from support.tables.random_values import choose
from support.tables.random_writes import write_what_pylance_can


def random_schema(rng, file_format):
    return schemas.random_table(rng, file_format, 8, choose(rng, [1, 40, 300, 1025, 4100]))


CASES = [
    (make, file_format, seed)
    for make, seeds in [
        (every_leaf, rounds(20) // 20),
        (every_pattern, rounds(20) // 20),
        (every_setting, rounds(20) // 20),
        (long_values, 1),
        (random_schema, rounds(20)),
    ]
    for file_format in schemas.FORMATS
    for seed in range(max(seeds, 1))
]


def case_name(case):
    return f"{case[0].__name__}-{case[1]}-{case[2]}"


@pytest.fixture(scope="module")
def table_of_case(tmp_path_factory):
    """Writes a case once, with a key to filter by, and gives its location and its rows."""

    @functools.lru_cache(maxsize=100)
    def get(case):
        make, file_format, _ = case
        seed = zlib.crc32(case_name(case).encode())
        rng = np.random.default_rng(seed)
        rows = make(rng, file_format)
        rows = rows.append_column("key", pa.array(rng.integers(1000, size=rows.num_rows)))
        return write_what_pylance_can(tmp_path_factory.mktemp("types"), rows, file_format, seed)

    return get


def nested_fields(name, column):
    """The path and the values of each field within structs. Under a null struct they are null."""
    if pa.types.is_struct(column.type):
        for field, values in zip(column.type, column.flatten(), strict=True):
            is_null_type = pa.types.is_null(field.type)  # which flatten() gives a validity bitmap
            yield f"{name}.{field.name}", pa.nulls(len(values)) if is_null_type else values
            yield from nested_fields(f"{name}.{field.name}", values)


@pytest.mark.parametrize("case", CASES, ids=case_name)
def test_rows_read_back(table_of_case, case):
    path, rows = table_of_case(case)
    rng = np.random.default_rng(case[2])
    count = rows.num_rows
    ds = pennon.open(path)
    written_schema = lance.dataset(path).schema
    assert pa.schema(ds.schema).equals(written_schema, check_metadata=True)
    assert written_schema.equals(rows.schema)
    rows = pa.Table.from_arrays(rows.columns, schema=written_schema)

    assert_tables_equal(ds.scan(), rows)
    assert_tables_equal(ds.scan(batch_size=count // 3 + 1), rows)
    for _ in range(3):
        offset, limit = (int(n) for n in rng.integers(count, size=2))
        assert_tables_equal(ds.scan(offset=offset, limit=limit), rows.slice(offset, limit))
    for bound in (5, 300, 990):
        matches = rows.filter(pc.less(rows["key"], bound))
        assert_tables_equal(ds.scan(filter=f"key < {bound}"), matches)
    for positions in ([count - 1], [0, *rng.integers(count, size=30).tolist()]):
        assert_tables_equal(ds.take(positions), rows.take(positions))
    assert_same_in_layouts(ds.scan())
    assert_same_in_layouts(ds.scan(filter="key < 990", offset=count // 7))

    fields = [pair for name in rows.column_names for pair in nested_fields(name, rows[name])]
    for name, values in fields:
        actual = ds.scan([name]).to_arrow()
        assert_tables_equal(pa.table([actual[0]], [name]), pa.table([values], [name]))


MINI_BLOCK_VALUES = "Flat Variable InlineBitpacking Fsst Rle ByteStreamSplit zstd lz4 FixedSizeList"
FULL_ZIP_VALUES = "Flat Variable Fsst zstd FixedSizeList Constant"
STRUCTURAL = [
    *(f"mini-block values {name}" for name in MINI_BLOCK_VALUES.split()),
    *(f"full-zip values {name}" for name in FULL_ZIP_VALUES.split()),
    "mini-block values null items",
    "mini-block values PackedStruct",
    "mini-block levels Flat",
    "mini-block levels InlineBitpacking",
    "mini-block levels OutOfLineBitpacking",
    "mini-block dictionary Flat",
    "mini-block dictionary Variable",
    "full-zip values null items",
    "constant",
    "several pages",
]
DECODED = {
    "2.0": [
        *["Flat", "SomeNulls", "AllNulls", "FixedSizeList", "List", "Struct", "Binary"],
        *["Dictionary", "Fsst", "PackedStruct", "zstd", "lz4", "several pages"],
    ],
    "2.1": STRUCTURAL,
    "2.2": [
        *STRUCTURAL,
        "mini-block levels Rle",
        "mini-block dictionary lz4",
        "mini-block dictionary zstd",
        "full-zip values VariablePackedStruct",
        "constant inline value",
        "mini-block dictionary InlineBitpacking",
        *(f"constant levels {name}" for name in ("Flat", "Rle", "OutOfLineBitpacking")),
    ],
}


@pytest.mark.parametrize("make", [every_pattern, random_schema])
def test_the_scalar_kernels_read_the_same(table_of_case, cli, make):
    path, rows = table_of_case((make, "2.2", 0))
    arguments = ["scan", path, "--filter", "key >= 100", "--format", "arrow"]
    output = cli(*arguments, env={"PENNON_SIMD": "off"}, text=False).stdout
    assert_tables_equal(
        pa.ipc.open_stream(output).read_all(),
        pennon.open(path).scan(filter="key >= 100").to_arrow(),
    )
    assert 0 < pa.ipc.open_stream(output).read_all().num_rows <= rows.num_rows


def test_every_layout_and_encoding_is_met(table_of_case):
    """Blob pages are met in test_blobs.py."""
    quick = [case for case in CASES if case[2] < (20 if case[0] is random_schema else 1)]
    met = sum((page_census(table_of_case(case)[0]) for case in quick), Counter())
    decoded = [f"{version} {name}" for version, names in DECODED.items() for name in names]
    assert [feature for feature in decoded if not met[feature]] == [], met
