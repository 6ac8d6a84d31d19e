"""Twelve rows with nulls and the edges of each type, for comparing functions with pylance."""

import json
import math
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path

import pyarrow as pa

NAN, INF = math.nan, math.inf

TEXTS = [
    "abc",
    "",
    " a,b,,c ",
    "Größe é ΟΔΟΣ",
    "aXbXc",
    "ﬁn ŉ İ",
    "😀a😀",
    None,
    "the quick-brown FOX 42x",
]
TEXTS += ["aaa", "xxhixx", "it's 50%_ of a rather longer piece of text, à la carte"]
PARTS = ["b", "", ",", "é", "X", None, "😀", "a", "quick FOX", "aa", "xh", "a"]
MOMENTS = ["2024-03-10 06:59:59.999999", "2024-03-10 07:00:00", "2024-11-03 05:30:00"]
MOMENTS += [
    "2024-11-03 06:30:00",
    "1970-01-01",
    "1969-12-31 23:59:59",
    "2000-02-29 12:34:56.789",
    None,
]
MOMENTS += [
    "2021-01-03 15:00:00",
    "2024-12-31 23:59:59.5",
    "2055-07-31 01:02:03",
    "1900-01-31 09:00",
]
LISTS = [[1, 2, 3], [], [2, None, 2], [3, 2, 1, 3, 3], [7], None, [None], [0, -5], [None, None, 1]]
LISTS += [[*range(40, 0, -1), 2, 2], [2, 1], [5, 5]]
DOCUMENTS = [
    {"a": 1, "s": "hi", "t": True, "l": [1, 2.5, "x", None, True], "o": {"p": {"q": [4, 5]}}},
    {"a": -2.5, "s": 'q"é\n', "t": "yes", "l": [], "0": 7, "two words": 1},
    {"a": "12", "s": 7, "t": False, "l": [[1], {"k": 1}], "o": {"p": 1}},
    {"a": None, "s": 1e30, "l": "x", "o": [{"k": 1, "v": "a"}, {"k": 2, "v": "ab"}, {"k": "2"}]},
    [10, "a", [1, 2]],
    "text",
    None,
    {},
    {"a": True, "s": False, "l": ["a", 'b"c', 2]},
    {"a": 2**63 - 1, "s": 2**64 - 1, "l": [-(2**63), 0.1]},
    {"a": 2**64 - 1, "s": {}, "t": 1},
]


def moments(unit, zone=None):
    values = pa.array(
        [text and datetime.fromisoformat(text) for text in MOMENTS], pa.timestamp("us")
    )
    return values.cast(pa.timestamp(unit), safe=False).cast(pa.timestamp(unit, zone))


def lists(change, kind):
    return pa.array([row and [x and change(x) for x in row] for row in LISTS], kind)


def function_table():
    floats = [0.5, -0.0, 2.5, -1.5, 1e-7, 1000.0, NAN, None, INF, -123.456, 1.0, 1e18]
    amounts = [
        "1.5",
        "0",
        "-2.25",
        "0.005",
        "99999.999",
        "-0.5",
        "10",
        None,
        "2.5",
        "-7.125",
        "1",
        "3",
    ]
    days = [text and date.fromisoformat(text[:10]) for text in MOMENTS]
    small = [1, 0, 2, -1, 3, 5, -2, 1, None, 100, -100, 4]
    vectors = [[i - 4.0, i * 0.5, 1.0] for i in range(9)] + [[0.0] * 3, None, [1e-3, NAN, 2.0]]
    maps = [{"a": 1}, {}, {"b": 2, "a": None}, None] * 3
    texts = ["2024-03-01", "2024-03-01 09:30:00", "2024-03-01T09:30:00.123456+09:00", None]
    texts += ["1999-12-31T23:59:59Z", "2024-07-01 12:00:00 America/New_York"]
    return pa.table(
        {
            "id": range(12),
            "n": small,
            "i8": pa.array(small, pa.int8()),
            "i32": pa.array(small, pa.int32()),
            "u8": pa.array([n and abs(n) for n in small], pa.uint8()),
            "u64": pa.array([0, 1, 2, 3, 2**63, 2**64 - 1, 6, None, 8, 9, 10, 11], pa.uint64()),
            "i": [12, 0, -18, 2**63 - 1, -(2**63), 255, None, 20, 21, 65, 0x1F600, 1704067200],
            "f": floats,
            "f32": pa.array(floats, pa.float32()),
            "dec": pa.array([text and Decimal(text) for text in amounts], pa.decimal128(8, 3)),
            "b": [True, False, None] * 4,
            "s": TEXTS,
            "big": pa.array(TEXTS, pa.large_string()),
            "dict": pa.array(TEXTS).dictionary_encode(),
            "p": PARTS,
            "bin": [text and text.encode() for text in TEXTS[:11]] + [bytes(range(200, 256))],
            "iso": texts * 2,
            "d": days,
            "ts": moments("us"),
            "sec": moments("s"),
            "ns": moments("ns"),
            "ny": moments("us", "America/New_York"),
            "india": moments("ms", "Asia/Kolkata"),
            "fixed": moments("us", "-03:30"),
            "t": pa.array(
                [time(2 * i, 5 * i, i, 1000 * i) for i in range(11)] + [None], pa.time64("us")
            ),
            "span": pa.array([n and n * 1_234_567 for n in small], pa.duration("ms")),
            "l": LISTS,
            "k": LISTS[2:] + LISTS[:2],
            "ll": lists(int, pa.large_list(pa.int8())),
            "fl": lists(lambda x: x / 2, pa.list_(pa.float64())),
            "tags": pa.array(
                [row and [None if x is None else TEXTS[x % 12] for x in row] for row in LISTS]
            ),
            "vec": pa.array(vectors, pa.list_(pa.float32(), 3)),
            "grid": [[[1, 2], [3, 4]], [[]], [], [[5], [6, 7]], None, [[1], None]] * 2,
            "los": [[{"k": 1, "v": "a"}, {"k": 2, "v": None}], [], None, [{"k": 3, "v": "c"}]] * 3,
            "st": [{"x": 1, "y": {"z": "a"}}, {"x": None, "y": None}, None] * 4,
            "m": pa.array(maps, pa.map_(pa.string(), pa.int32())),
            "j": pa.array([*map(json.dumps, DOCUMENTS), None], pa.json_()),
        }
    )


def expressions():
    """Those on this table that give what pylance gives."""
    lines = (Path(__file__).parents[2] / "filter/functions.txt").read_text().splitlines()
    return [sql for line in lines if line and line[0] != "#" for sql in line.split(" ; ")]
