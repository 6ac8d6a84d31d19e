"""Stored plans, the table that they read, and the requests that made them.

Every later release has to run these plans, so neither they nor the table are ever written again.
`python -m golden`, with tests/ and the package on the path, writes only what is missing.
"""

import datetime
import json
from pathlib import Path

import pyarrow as pa

from pennon.text import Boolean, Match, Phrase

FOLDER = Path(__file__).parent
TABLE = FOLDER / "table.lance"
# A table that Pennon wrote, and a job with one part that is not committed yet.
JOB = FOLDER / "job"
COMMITS = FOLDER / "commits.lance"  # written by Pennon: its manifests have checksums
INDEXED = FOLDER / "indexed.lance"  # likewise, with indexes that Pennon built and a deletion
PLACEHOLDER = '"/tables/golden.lance"'

ROWS = pa.table(
    {
        "id": pa.array(range(30), pa.int32()),
        "day": [datetime.date(2024, 3, 1) + datetime.timedelta(i) for i in range(30)],
        "owner": [None if i % 10 == 9 else {"name": f"n{i % 4}", "rank": i} for i in range(30)],
        "vector": pa.array([[i, i % 3] for i in range(30)], pa.list_(pa.float32(), 2)),
    }
)
DELETED = "id IN (1, 13, 14)"  # by version 2; the fragments have 12, 12 and 6 rows

# For each plan: its request, its splits, and the first column of its result.
CASES = {
    "scan": (
        lambda table: table.scan(
            ["id", "owner.name"],
            filter="day >= '2024-03-05' AND owner.name IN ('n0', 'n1')",
            offset=1,
            limit=5,
            batch_size=4,
        ),
        {"splits": 4},
        [5, 8, 12, 16, 17],
    ),
    "slice": (
        lambda table: table.scan(offset=12, limit=10, schema=pa.schema({"id": pa.int64()})),
        {"splits": 2, "whole_fragments": True},
        list(range(15, 25)),
    ),
    "take": (
        lambda table: table.take([26, 1, 12, 1], ["id", "_rowid"]),
        {"splits": 2},
        [29, 2, 15, 2],
    ),
    "nearest": (
        lambda table: table.nearest(
            "vector",
            [[12.25, 0.1], [0, 0]],
            k=3,
            prefilter="id != 11",
            postfilter="owner.rank < 15",
            columns=["id"],
        ),
        {"splits": 3},
        [12, 10, 0, 2, 3],
    ),
    "nearest_page": (
        lambda table: table.nearest("vector", [[12.25, 0.1], [0, 0]], 2, offset=1, columns=["id"]),
        {"splits": 3},
        [11, 10, 2, 3],
    ),
    "hybrid": (
        lambda table: table.nearest(
            "vector",
            [12.25, 0.1],
            3,
            full_text_query="n2",
            text_column="owner.name",
            columns=["id"],
        ),
        {"splits": 3},
        [10, 12, 2],
    ),
    "aggregate": (
        lambda table: table.aggregate(["count(*)"], filter="id < 20"),
        {"splits": 2},
        [17],
    ),
    "search": (
        lambda table: table.search(
            Boolean(should=["n1", Match("n2x", fuzziness=1, boost=2)], must_not=Phrase("n3")),
            k=6,
            column="owner.name",
            offset=3,
            prefilter="id != 6",
            postfilter="owner.rank < 26",
            columns=["id"],
        ),
        {"splits": 3},
        [22, 5, 17, 21, 25],
    ),
    "extremes": (
        lambda table: table.aggregate(
            ["max(owner.rank)", "min(day)", "count(owner)"], filter="id < 20"
        ),
        {"splits": 2},
        [18],
    ),
    "sort": (
        lambda table: table.scan(
            ["id"],
            filter="id > 3",
            order_by=["owner.name desc nulls first", "day"],
            offset=1,
            limit=5,
        ),
        {"splits": 3},
        [19, 29, 7, 11, 15],
    ),
    "latest": (
        lambda table: table.latest(
            keys=["owner.name"], time="day", end=datetime.datetime(2024, 3, 15), columns=["id"]
        ),
        {"splits": 3},
        [5, 10, 11, 12],
    ),
    "point_in_time": (
        lambda table: table.point_in_time_join(
            pa.table({"name": ["n1", "n2", "n0"], "day": ROWS["day"].take([14, 1, 29])}),
            keys={"owner.name": "name"},
            time="day",
            ttl=datetime.timedelta(10),
            columns=["id"],
        ),
        {"splits": 2},
        [5, None, 28],
    ),
}


def stored(name):
    """A stored plan, pointed at where the table is now."""
    return (FOLDER / f"{name}.json").read_text().replace(PLACEHOLDER, _quoted_uri())


def portable(text):
    return text.replace(_quoted_uri(), PLACEHOLDER)


def _quoted_uri():
    return json.dumps(str(TABLE), ensure_ascii=False)
