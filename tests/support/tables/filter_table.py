"""Six rows of every type, on which the answers to filters can be written out."""

import math
import struct
from datetime import date, datetime, timezone
from datetime import time as clock
from decimal import Decimal

import numpy as np
import pyarrow as pa

from support.tables import write_table

NEGATIVE_NAN = struct.unpack("<d", struct.pack("<Q", 0xFFF8000000000001))[0]
ALL = "012345"


def decimals(*texts):
    return [text and Decimal(text) for text in texts]


def moments(unit, zone=None):
    texts = ["2024-01-01 00:00:00", "2024-01-01 00:00:01", "2023-12-31 15:00:00"]
    texts += ["1969-12-31 23:59:59", "2024-02-29 13:45:30"]
    values = [datetime.fromisoformat(text).replace(tzinfo=timezone.utc) for text in texts]
    return pa.array([*values, None], pa.timestamp(unit, zone))


def columns():
    """Six rows. The last is null in nearly every column."""
    text = ["abc", "ABC", "", "it's 50%_", "Größe é", None]
    floats = [0.0, -0.0, math.nan, NEGATIVE_NAN, 1.5, None]
    days = [date(2024, 3, 1), date(2024, 2, 29), date(1969, 12, 31), date(1970, 1, 1)]
    days += [date(9999, 12, 31), None]
    amounts = decimals("1.5", "0.1", "-2.25", "0", "99999.999", None)
    ints = [[1, 2], [], [2, None], [3, 2, 1], [7], None]
    pairs = [{"x": 1, "In": {"y": "a"}}, {"x": 2, "In": None}, {"x": None, "In": {"y": "b"}}]
    pairs += [{"x": 4, "In": {"y": None}}, {"x": 5, "In": {"y": "a"}}, None]
    return {
        "id": range(6),
        "i": [1, 2, -7, 0, 2**63 - 1, None],
        "i8": pa.array([1, -128, 127, 0, 5, None], pa.int8()),
        "u64": pa.array([1, 2**64 - 1, 2**63, 0, 5, None], pa.uint64()),
        "f": floats,
        "g": [-0.0, 0.0, NEGATIVE_NAN, math.inf, -math.inf, None],
        "f32": pa.array([0.1, 16777216, math.inf, -1, math.nan, None], pa.float32()),
        "f16": pa.array(np.array([0.5, -0.0, np.nan, 2048, 6e-8, 0], "f2"), mask=np.arange(6) == 5),
        "dec": pa.array(amounts, pa.decimal128(8, 3)),
        "wide": pa.array([*amounts[:4], Decimal(10**60), None], pa.decimal256(70, 3)),
        "b": [True, False, True, False, True, None],
        "s": text,
        "big": pa.array(text, pa.large_string()),
        "dict": pa.array(text).dictionary_encode(),
        "digits": ["0", "1", " 2 ", "x", "4.5", None],
        "bin": [b"abc", b"\x00\xff", b"", b"\xff", b"ab", None],
        "uuid": pa.array([b"ab", b"cd", b"\0\0", b"ab", b"zz", None], pa.binary(2)),
        "d": days,
        "d64": pa.array(days, pa.date64()),
        "ts": moments("us"),
        "sec": moments("s"),
        "ns": moments("ns"),
        "utc": moments("ms", "UTC"),
        "tokyo": moments("us", "Asia/Tokyo"),
        "t": pa.array([clock(h, 30) for h in (0, 9, 12, 18, 23)] + [None], pa.time32("s")),
        "span": pa.array([0, 1500, -1, 86400000, 1, None], pa.duration("ms")),
        "l": ints,
        "ll": pa.array(ints, pa.large_list(pa.int8())),
        "tags": [["a", "b"], ["b"], [], ["c", None], ["a"], None],
        "vec": pa.array([[i + 0.1, 0] for i in range(5)] + [None], pa.list_(pa.float32(), 2)),
        "grid": [[[1, 2, 3], [4]], [[]], [], [None], [[5]], None],
        "st": pairs,
        "los": [[{"k": 1}, {"k": 2}], [{"k": 2}], [], [None], [{"k": None}], None],
        "m": pa.array(
            [{"a": 1}, {"b": 2, "a": 3}, {}, {"A": 1}, {"a": None}, None],
            pa.map_(pa.string(), pa.int32()),
        ),
        "nothing": pa.nulls(6),
        "userId": range(6),
        "two words": range(6),
        "select": range(6),
        "date": range(6),
        "größe": range(6),
        "dup": range(6),
        "DUP": range(5, -1, -1),
    }


def ids(query):
    return "".join(map(str, pa.table(query)["id"].to_pylist()))


def cases(text):
    """Lines of `filter -> answer`."""
    lines = [line.rsplit("->", 1) for line in text.strip().splitlines()]
    return [(sql.strip(), answer.strip()) for sql, answer in lines]


def write_filter_table(path):
    write_table(path, columns(), file_format="2.2", max_rows_per_file=4)
    return path
