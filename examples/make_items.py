"""Writes items.lance, the example table, with pylance's defaults.

    version 1   40 items
    version 2   20 more, in a second fragment; tagged "candidate"
    version 3   the items priced over 45 are deleted
    version 4   12 more, in a third fragment

Usage: python examples/make_items.py [DIRECTORY]
"""

import datetime
import random
import shutil
import sys
from pathlib import Path

import lance
import pyarrow as pa

TOPICS = ["Indexes", "Snapshots", "Filters", "Vectors", "Catalogs", "Encodings"]
KINDS = {
    "docs": ["A guide to {}", "{} reference", "{} in ten minutes", "Troubleshooting {}"],
    "book": ["{} in Practice", "The Art of {}", "{}, Second Edition", "Thinking in {}"],
    "video": ["{} explained", "Live coding: {}", "A tour of {}", "Ask me about {}"],
}
DIMENSION = 8
FIRST_DAY = datetime.datetime(2025, 1, 6, 9, tzinfo=datetime.timezone.utc)
SCHEMA = pa.schema(
    [
        pa.field("id", pa.int64(), nullable=False),
        ("title", pa.string()),
        ("category", pa.string()),
        ("price", pa.float64()),
        ("added", pa.timestamp("us", "UTC")),
        ("embedding", pa.list_(pa.float32(), DIMENSION)),
    ]
)


def make_items() -> pa.Table:
    """One item for each topic and title. Items on one topic lie close together."""
    rng = random.Random(7)
    centres = {topic: [rng.gauss(0, 1) for _ in range(DIMENSION)] for topic in TOPICS}
    entries = [(t, kind, title) for t in TOPICS for kind in KINDS for title in KINDS[kind]]
    rng.shuffle(entries)
    rows = [
        {
            "id": i,
            "title": title.format(topic),
            "category": kind,
            "price": None if i % 17 == 5 else rng.randrange(1, 200) / 4,
            "added": FIRST_DAY + datetime.timedelta(days=i, minutes=rng.randrange(480)),
            "embedding": [round(x + rng.gauss(0, 0.25), 3) for x in centres[topic]],
        }
        for i, (topic, kind, title) in enumerate(entries)
    ]
    return pa.Table.from_pylist(rows, SCHEMA)


def main() -> None:
    path = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent) / "items.lance"
    if path.exists():
        shutil.rmtree(path)
    items = make_items()
    lance.write_dataset(items.slice(0, 40), path)
    table = lance.write_dataset(items.slice(40, 20), path, mode="append")
    table.tags.create("candidate", table.version)
    table.delete("price > 45")
    lance.write_dataset(items.slice(60), path, mode="append")


if __name__ == "__main__":
    main()
