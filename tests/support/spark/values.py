"""What Spark should see of Arrow data, worked out without the connector."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from support.spark import configured
from support.tables.random_values import storage_type

AS_THEY_ARE = {
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
}
ROUNDING = {"spark.pennon.roundTimesDown": "true"}
INTERVAL = "interval day to second"
PAIR = pa.struct({"a": pa.uint8(), "b": pa.timestamp("ns")})

# Each stored type, Spark's type for it, and values at its edges.
TYPES = [
    (pa.bool_(), "boolean", [True, False]),
    (pa.int8(), "tinyint", [-128, 127]),
    (pa.int16(), "smallint", [-(2**15), 2**15 - 1]),
    (pa.int32(), "int", [-(2**31), 2**31 - 1]),
    (pa.int64(), "bigint", [-(2**63), 2**63 - 1]),
    (pa.uint8(), "smallint", [0, 255]),
    (pa.uint16(), "int", [0, 2**16 - 1]),
    (pa.uint32(), "bigint", [0, 2**32 - 1]),
    (pa.uint64(), "decimal(20,0)", [2**63, 2**64 - 1]),
    (pa.float16(), "float", [np.float16(0.1), np.float16("nan")]),
    (pa.float32(), "float", [-0.0, float("inf")]),
    (pa.float64(), "double", [5e-324, float("nan")]),
    (pa.decimal128(18, 2), "decimal(18,2)", [Decimal("-9999999999999999.99"), Decimal("0.01")]),
    (pa.decimal128(38, 0), "decimal(38,0)", [1 - 10**38, 2**63]),
    (pa.decimal256(20, 3), "decimal(20,3)", [Decimal("-0.001"), 10**16]),
    (pa.decimal256(60, 2), "decimal(38,2)", [10**36 - 1, -1]),
    (pa.decimal128(5, -2), "decimal(7,0)", [Decimal("-99999E2"), Decimal("1E2")]),
    (pa.string(), "string", ["", "a\0🚩"]),
    (pa.large_string(), "string", ["é", "x" * 70_000]),
    (pa.json_(), "string", ['{"a":[1]}', "null"]),
    (pa.dictionary(pa.int8(), pa.string()), "string", ["a", "b"]),
    (pa.dictionary(pa.int8(), pa.uint64()), "decimal(20,0)", [1, 2**63]),
    (pa.binary(), "binary", [b"", b"\xff"]),
    (pa.large_binary(), "binary", [b"\0", b"ab"]),
    (pa.binary(2), "binary", [b"ab", b"\0\0"]),
    (pa.date32(), "date", [-719162, 2932896]),
    (pa.date64(), "date", [-86_400_000, 86_400_000]),
    (pa.timestamp("s"), "timestamp_ntz", [-1, 253402300799]),
    (pa.timestamp("ms", "+09:00"), "timestamp", [-1, 1]),
    (pa.timestamp("us", "Asia/Tokyo"), "timestamp", [-1, 1]),
    (pa.timestamp("ns", "UTC"), "timestamp", [-1000, 2000]),
    (pa.duration("s"), INTERVAL, [-1, 10**9]),
    (pa.duration("ns"), INTERVAL, [-2000, 1000]),
    (pa.time32("s"), "bigint", [0, 86399]),
    (pa.time64("ns"), "bigint", [1, 86400 * 10**9 - 1]),
    (pa.list_(pa.uint64()), "array<decimal(20,0)>", [[], [2**63, None]]),
    (pa.large_list(pa.large_string()), "array<string>", [[None], ["a", ""]]),
    (pa.list_(pa.float32(), 2), "array<float>", [[1, None], [3, 4]]),
    (PAIR, "struct<a:smallint,b:timestamp_ntz>", [{"a": 255, "b": -1000}, {}]),
    (pa.map_(pa.uint8(), pa.list_(pa.date32())), "map<smallint,array<date>>", [[], [(1, [2])]]),
    (
        pa.map_(pa.uint64(), pa.struct({"u": pa.list_(pa.uint64(), 1), "t": pa.time32("s")})),
        "map<decimal(20,0),struct<u:array<decimal(20,0)>,t:bigint>>",
        [[(2**64 - 1, {"u": [2**63], "t": 1})], [(10**18, None)]],
    ),
]

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def _ticks(array):
    return array.view(pa.int64() if array.type.bit_width == 64 else pa.int32()).to_pylist()


def _each(values, change):
    return [None if value is None else change(value) for value in values]


def _fitting(number):
    if not -(2**63) <= number < 2**63:
        raise OverflowError("Spark's microseconds do not reach this far")
    return number


def _within_38_digits(number):
    if len(number.as_tuple().digits) > 38:
        raise OverflowError("Spark's decimals are shorter")
    return number


def seen_values(array):
    """As Python's: times in Spark's ticks, rounded down; floats as text, so NaNs are equal."""
    kind = array.type
    if isinstance(array, pa.ChunkedArray):
        return [value for chunk in array.chunks for value in seen_values(chunk)]
    if getattr(kind, "extension_name", None) == "lance.bfloat16":
        widened = _each(array.storage.to_pylist(), lambda pair: b"\0\0" + pair)
        return seen_values(pa.array(widened, pa.binary(4)).view(pa.float32()))
    if storage_type(kind) is not kind:
        return seen_values(array.storage)
    if pa.types.is_dictionary(kind):
        return _each(array.indices.to_pylist(), seen_values(array.dictionary).__getitem__)
    if kind.num_fields:
        rows = zip(_nested_values(array), array.is_valid().to_pylist(), strict=True)
        return [value if is_valid else None for value, is_valid in rows]
    if pa.types.is_floating(kind):
        return _each(array.to_pylist(), lambda number: repr(float(number)))
    if pa.types.is_decimal(kind):
        return _each(array.to_pylist(), _within_38_digits)
    if pa.types.is_date(kind):
        return _each(_ticks(array), lambda n: n // (86_400_000 if kind == pa.date64() else 1))
    if pa.types.is_temporal(kind):
        wanted = 10**9 if pa.types.is_time(kind) else 10**6
        return _each(_ticks(array), lambda n: _fitting(n * wanted // _PER_SECOND[kind.unit]))
    return array.to_pylist()


def _nested_values(array):
    kind = array.type
    if pa.types.is_struct(kind):
        return list(zip(*(seen_values(array.field(i)) for i in range(len(kind))), strict=True))
    items = seen_values(array.values)
    if pa.types.is_fixed_size_list(kind):
        offsets = [(array.offset + row) * kind.list_size for row in range(len(array) + 1)]
    else:
        offsets = array.offsets.to_pylist()
    return [items[offsets[row] : offsets[row + 1]] for row in range(len(array))]


def assert_seen(frame, expected, folder):
    """Spark writes out what it sees, since Python's own times have too short a range."""
    with configured(frame.sparkSession, AS_THEY_ARE):
        frame.coalesce(1).write.parquet(str(folder / "seen"))
    seen = pq.read_table(folder / "seen")
    assert seen.column_names == list(expected)
    for name, values in expected.items():
        assert seen_values(seen[name]) == values, frame.schema[name]


# Nested columns in which some fields need a coercion, and one must not have it.
_FIELDS = {"at": pa.timestamp("ns"), "clock": pa.time32("s"), "long": pa.decimal256(50, 2)}
_ROW = {"at": 1000, "clock": 1, "long": 7}
MIXED = {
    "struct": pa.array([_ROW, None], pa.struct(_FIELDS)),
    "structs": pa.array([[_ROW], []], pa.list_(pa.struct(_FIELDS))),
    "clocks": pa.array([[1, None], None], pa.list_(pa.time32("s"))),
    "pairs": pa.array([[(1000, 1)], []], pa.map_(pa.timestamp("ns"), pa.time32("s"))),
}
