"""Seeded tables whose columns, between them, reach every layout and encoding."""

import itertools

import pyarrow as pa

from support.tables import random_schemas as schemas
from support.tables.random_values import PATTERNS, leaf_values


def every_leaf(rng, file_format):
    fields = [pa.field(f"c{i}", kind) for i, kind in enumerate(schemas.LEAVES * 2)]
    return schemas.table_of(rng, fields, file_format, 2500)


def every_pattern(rng, _):
    """Without nulls, and with enough rows for dictionaries and FSST."""
    kinds = [*schemas.INTEGERS[:4], pa.float64(), pa.decimal128(38, 10), *schemas.STRINGS]
    pairs = itertools.product([*kinds, pa.bool_(), pa.binary(40)], PATTERNS)
    return pa.table(
        {f"c{i}": leaf_values(rng, kind, 9000, pattern) for i, (kind, pattern) in enumerate(pairs)}
    )


def every_setting(rng, file_format):
    kinds = [pa.int32(), pa.int64(), pa.float32(), pa.float64(), pa.string(), pa.binary()]
    fields = []
    for kind, settings in itertools.product(kinds, schemas.SETTINGS):
        item = schemas.encoded(pa.field("item", kind), settings)
        name = f"c{len(fields)}"
        fields.append(
            pa.field(name, pa.list_(item)) if rng.random() < 0.3 else item.with_name(name)
        )
    return schemas.table_of(rng, fields, file_format, 3000)


def long_values(rng, file_format):
    """Values over 256 bytes and over 32 KiB change the layout and the compression."""
    columns, fields = [], []
    for kind, longest, settings in itertools.product(
        [pa.string(), pa.large_binary()],
        [200, 2000, 40_000],
        [{}, {"compression": "lz4"}, {"compression": "zstd"}, {"compression": "fsst"}],
    ):
        sizes = rng.integers(min(longest, 2000), size=400)
        sizes[::100] = longest
        values = [None if i % 7 == 3 else (f"{i}é word " * n)[:n] for i, n in enumerate(sizes)]
        if file_format == "2.0" and kind != pa.string() and "fsst" in settings.values():
            continue  # which pylance cannot write
        columns.append(pa.array(values, kind))
        fields.append(schemas.encoded(pa.field(f"c{len(fields)}", kind), settings))
    vectors = [pa.list_(pa.float32(), 3), pa.list_(pa.float32(), 128), pa.list_(pa.uint8(), 300)]
    more = [pa.field(f"v{i}", kind) for i, kind in enumerate(vectors * 4)]
    columns += schemas.table_of(rng, more, file_format, 400).columns
    return pa.table(columns, schema=pa.schema(fields + more))
