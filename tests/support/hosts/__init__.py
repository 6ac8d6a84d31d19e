"""What the tests of Polars, DuckDB and DataFusion share."""

import logging
import math
import random
from contextlib import contextmanager
from decimal import Decimal

import pyarrow as pa

ODD_NAME = 'it\'s `a` "name") OR (1=1'
FLOATS = [0.0, -0.0, math.nan, -math.nan, math.inf, -math.inf, 0.1, 1.0, -1.5, 16777217.0]
TEXTS = ["", "a", "ab", "A", "b%", "a_", "it's", "\\", "é", "a\0b", "' OR '1'='1", "a.b", "日本"]
NOON = 1_700_000_000  # in seconds


def _ticks(per_second):
    return [-1, 0, 1, *(NOON * per_second + step for step in (-1, 0, 1, 1000, per_second))]


# Each column's type, and the values that both its rows and the predicates on it draw from.
AWKWARD = {
    "i8": (pa.int8(), [-128, -1, 0, 1, 2, 127]),
    "i64": (pa.int64(), [-(2**63), -1, 0, 1, 2, 300, 2**53 + 1, 2**63 - 1]),
    "u64": (pa.uint64(), [0, 1, 2, 2**63, 2**64 - 1]),
    "f32": (pa.float32(), FLOATS),
    "f64": (pa.float64(), FLOATS),
    "g64": (pa.float64(), FLOATS),
    "dec": (pa.decimal128(10, 2), [*map(Decimal, ["-1.50", "0", "0.10", "0.07", "99999999.99"])]),
    "wide": (pa.decimal128(38, 10), [*map(Decimal, ["0.1", "0.1000000001", "-1", "1E+27"])]),
    "flag": (pa.bool_(), [True, False]),
    "text": (pa.string(), TEXTS),
    "large": (pa.large_string(), TEXTS),
    "coded": (pa.dictionary(pa.int32(), pa.string()), TEXTS),
    ODD_NAME: (pa.string(), TEXTS),
    "select": (pa.int32(), [0, 1, 2]),
    "bytes": (pa.binary(), [b"", b"a", b"\0", b"\xff'"]),
    "day": (pa.date32(), [-1, 0, 19675, 19676, 3_000_000]),
    "clock": (pa.time64("us"), [0, 1, 3_600_000_000, 86_399_999_999]),
    "span": (pa.duration("us"), [-1, 0, 1, 10**12]),
    "naive": (pa.timestamp("ns"), _ticks(10**9)),
    "coarse": (pa.timestamp("s"), _ticks(1)),
    "tokyo": (pa.timestamp("us", "Asia/Tokyo"), _ticks(10**6)),
    "utc": (pa.timestamp("ms", "UTC"), _ticks(10**3)),
}
FIELDS = {
    "x": "i64",
    "a.b": "f64",
    "t`": "text",
}  # of the struct `st`, and the columns they are like


def awkward_table(rows=400):
    rng = random.Random(0)

    def column(name):
        type, values = AWKWARD[name]
        return pa.array(rng.choices([*values, None], k=rows), type)

    nulls = pa.array([rng.random() < 0.2 for _ in range(rows)])
    fields = [column(like) for like in FIELDS.values()]
    struct = pa.StructArray.from_arrays(fields, list(FIELDS), mask=nulls)
    # DataFusion reads what lies under a null struct, and Lance does not store that.
    struct = pa.StructArray.from_arrays(struct.flatten(), list(FIELDS), mask=nulls)
    lists = rng.choices([None, [], [1], [1, 2], [None], [1, None], [2]], k=rows)
    return pa.table(
        {"id": range(rows)}
        | {name: column(name) for name in AWKWARD}
        | {"st": struct, "items": pa.array(lists, pa.list_(pa.int64()))}
    )


def plain_table(rows=1000):
    ids = range(rows)
    return pa.table(
        {
            "id": ids,
            "price": [i / 4 for i in ids],
            "name": [None if i % 10 == 0 else f"item {i}" for i in ids],
            "st": [{"x": i % 100, "y": str(i)} for i in ids],
            "vector": pa.array([[i, i % 7] for i in ids], pa.list_(pa.float32(), 2)),
        }
    )


class Reads(logging.Handler):
    """The queries that the hosts have had Pennon run."""

    def __init__(self):
        super().__init__()
        self.queries = []

    def emit(self, record):
        self.queries.append(record.query)

    def total(self, counter):
        return sum(query.counters[counter] for query in self.queries)

    @property
    def columns(self):
        return {name for query in self.queries for name in query.schema.names}


@contextmanager
def watching_reads():
    logger, reads = logging.getLogger("pennon.pushdown"), Reads()
    logger.addHandler(reads)
    logger.setLevel(logging.DEBUG)
    try:
        yield reads
    finally:
        logger.setLevel(logging.NOTSET)
        logger.removeHandler(reads)
