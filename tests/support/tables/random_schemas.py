"""Seeded schemas of every type that a Lance file format can hold."""

import pyarrow as pa
from lance.arrow import BFloat16Type

from support.tables.random_values import choose, random_array

FORMATS = ("2.0", "2.1", "2.2")

INTEGERS = [pa.int8(), pa.int16(), pa.int32(), pa.int64()]
INTEGERS += [pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()]
FLOATS = [pa.float16(), pa.float32(), pa.float64()]
TIMES = [pa.date32(), pa.date64(), pa.time32("s"), pa.time32("ms"), pa.time64("us")]
TIMES += [pa.time64("ns"), pa.duration("s"), pa.duration("ns"), pa.timestamp("ms")]
TIMES += [pa.timestamp("us", "UTC"), pa.timestamp("ns", "+09:00"), pa.timestamp("s", "Asia/Tokyo")]
DECIMALS = [pa.decimal128(9, 2), pa.decimal128(38, 10), pa.decimal256(76, 20), pa.decimal256(5, 0)]
FIXED_BINARIES = [pa.binary(1), pa.binary(3), pa.binary(16), pa.binary(300)]
STRINGS = [pa.string(), pa.large_string(), pa.binary(), pa.large_binary()]
EXTENSIONS = [pa.json_(), pa.uuid(), BFloat16Type()]

FIXED_WIDTH = [INTEGERS, FLOATS, TIMES, DECIMALS, FIXED_BINARIES]
LEAF_GROUPS = [*FIXED_WIDTH, INTEGERS, STRINGS, STRINGS, EXTENSIONS, [pa.bool_()] * 3 + [pa.null()]]
LEAVES = list(dict.fromkeys(kind for group in LEAF_GROUPS[:-2] for kind in group))
LEAVES += [*EXTENSIONS, pa.bool_(), pa.null()]

# The settings of the opt-in encodings, without their "lance-encoding:" prefix.
SETTINGS = [
    {"compression": "zstd"},
    {"compression": "lz4"},
    {"compression": "fsst"},
    {"compression": "none"},
    {"compression": "zstd", "bss": "on"},
    {"compression": "lz4", "bss": "on"},
    {"structural-encoding": "miniblock"},
    {"structural-encoding": "fullzip"},
    {"structural-encoding": "fullzip", "compression": "lz4"},
    {"structural-encoding": "fullzip", "compression": "fsst"},
    {"rle-threshold": "1.0"},
    {"dict-values-compression": "zstd"},
    {"dict-values-compression": "none"},
]


def encoded(field, settings):
    """The field, asking for an opt-in encoding."""
    return field.with_metadata({f"lance-encoding:{key}": value for key, value in settings.items()})


def random_table(rng, file_format, columns, rows):
    fields = [random_field(rng, f"c{i}", file_format, i % 4) for i in range(columns)]
    return table_of(rng, fields, file_format, rows).replace_schema_metadata({"made": "at random"})


def table_of(rng, fields, file_format, rows):
    """Random rows of these fields. Format 2.0 has no null structs."""
    nulls = "not in structs" if file_format == "2.0" else "anywhere"
    arrays = [random_array(rng, field, rows, nulls) for field in fields]
    return pa.table(arrays, schema=pa.schema(fields))


def random_field(rng, name, file_format, depth):
    """A field with at most `depth` levels of nesting."""
    shapes = [_leaf] * 6 + [_vector, _dictionary]
    if depth:
        shapes = [_list, _list, _large_list, _struct, _struct, _struct, _packed]
        shapes += [_map, _map, _fixed_list_of_structs] if file_format == "2.2" else []
    field = choose(rng, shapes)(rng, name, file_format, depth)
    if not pa.types.is_null(field.type) and rng.random() < 0.15:
        field = field.with_nullable(False)
    if rng.random() < 0.2:
        field = field.with_metadata((field.metadata or {}) | {b"note": "né".encode()})
    return field


def _leaf(rng, name, file_format, _):
    field = pa.field(name, choose(rng, choose(rng, LEAF_GROUPS)))
    return encoded(field, choose(rng, SETTINGS)) if rng.random() < 0.4 else field


def _vector(rng, name, *_):
    item = choose(rng, choose(rng, [*FIXED_WIDTH[:4], FLOATS, [pa.bool_(), BFloat16Type()]]))
    kind = pa.list_(item, choose(rng, [1, 3, 8, 70]))
    if kind.list_size < 70 and rng.random() < 0.2:
        kind = pa.list_(kind, 2)
    return pa.field(name, kind)


def _dictionary(rng, name, *_):
    values = choose(rng, choose(rng, [STRINGS, STRINGS, INTEGERS, FLOATS]))
    return pa.field(name, pa.dictionary(choose(rng, INTEGERS), values))


def _child(rng, name, file_format, depth):
    return random_field(rng, name, file_format, depth - 1 if rng.random() < 0.7 else 0)


def _list(rng, name, file_format, depth):
    return pa.field(
        name, pa.list_(_child(rng, choose(rng, ["item", "element"]), file_format, depth))
    )


def _large_list(rng, name, file_format, depth):
    return pa.field(name, pa.large_list(_child(rng, "item", file_format, depth)))


def _struct(rng, name, file_format, depth):
    children = [_child(rng, f"f{i}", file_format, depth) for i in range(rng.integers(1, 4))]
    return pa.field(name, pa.struct(children))


def _packed(rng, name, file_format, _):
    groups = [*FIXED_WIDTH[:4], FIXED_BINARIES[:3]]
    groups += [[pa.list_(pa.float32(), 3)]] if file_format != "2.1" else []
    groups += [STRINGS, STRINGS] if file_format == "2.2" else []
    kinds = [choose(rng, choose(rng, groups)) for _ in range(rng.integers(1, 5))]
    children = [pa.field(f"f{i}", kind) for i, kind in enumerate(kinds)]
    return encoded(pa.field(name, pa.struct(children)), {"packed": "true"})


def _map(rng, name, file_format, depth):
    key = choose(rng, [pa.string(), pa.int32(), pa.large_binary()])
    return pa.field(name, pa.map_(key, _child(rng, "value", file_format, depth)))


def _fixed_list_of_structs(rng, name, file_format, depth):
    item = _struct(rng, "item", file_format, depth)
    return pa.field(name, pa.list_(item, choose(rng, [1, 2, 3])))
