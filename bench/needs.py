"""The bytes that a request needs, found from the files' own metadata and not from any reader's I/O.

A column that is filtered or searched in full is needed whole. Of any other, each row that passes
needs its share of the column's bytes, and shares that lie close together are read as one.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import lance
import numpy as np
from lance.file import LanceFileReader
from numpy.typing import NDArray

from bench.rows import Count, Nearest, Request, Scan

WORTH_SKIPPING = 4096  # bytes, which take about as long to copy as another pread takes to make


class Extent(NamedTuple):
    path: Path
    offset: int
    size: int


def needed_extents(path: Path, request: Request) -> list[Extent] | None:
    """None for the requests that have no limit, whose time goes to latency and not to bytes."""
    match request:
        case Scan(None, None):
            files = sorted([*path.glob("data/*"), *path.glob("_deletions/*")])
            return [Extent(file, 0, file.stat().st_size) for file in files]
        case Scan(columns, condition):
            return list(column_extents(path, columns, condition))
        case Count(condition):
            return list(column_extents(path, (), condition))
        case Nearest(prefilter=condition, vector_column=column):
            return list(column_extents(path, (column,), condition))
    return None


def column_extents(
    path: Path, columns: tuple[str, ...] | None, condition: str | None
) -> Iterator[Extent]:
    """For top-level columns that are stored as one column each."""
    table: Any = lance.dataset(path)
    names = table.schema.names if columns is None else columns
    whole = set(re.findall(r"\w+", condition)) & set(table.schema.names) if condition else {*names}
    name_of = {table.lance_schema.field(name).id(): name for name in whole | {*names}}
    passing = table.to_table(columns=[], filter=condition, with_row_address=True)
    addresses = passing["_rowaddr"].to_numpy().astype(np.int64)

    for fragment in table.get_fragments():
        rows = addresses[addresses >> 32 == fragment.fragment_id] & 0xFFFFFFFF
        for data_file in fragment.data_files():
            file = path / "data" / data_file.path
            stored = LanceFileReader(str(file)).metadata().columns
            for field, index in zip(data_file.fields, data_file.column_indices, strict=True):
                if field not in name_of:
                    continue
                buffers = [
                    Extent(file, buffer.position, buffer.size)
                    for page in stored[index].pages
                    for buffer in page.buffers
                ]
                is_whole = name_of[field] in whole
                yield from buffers if is_whole else shares(buffers, rows, fragment.physical_rows)


def shares(buffers: list[Extent], rows: NDArray[np.int64], row_count: int) -> Iterator[Extent]:
    total = sum(buffer.size for buffer in buffers)
    starts, ends = rows * total // row_count, -(-(rows + 1) * total // row_count)
    gaps = np.flatnonzero(starts[1:] - ends[:-1] >= WORTH_SKIPPING)
    starts = np.concatenate([starts[:1], starts[gaps + 1]])
    ends = np.concatenate([ends[gaps], ends[-1:]])
    before = 0
    for path, offset, size in buffers:
        first, last = np.clip(starts - before, 0, size), np.clip(ends - before, 0, size)
        for start, end in zip(first[first < last], last[first < last], strict=True):
            yield Extent(path, offset + int(start), int(end - start))
        before += size
