"""The readers that are timed. To add a peer, write an Engine and list it in PEERS."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import lance
import pyarrow as pa
from lance.dataset import ColumnOrdering  # type: ignore[attr-defined]

import pennon
from bench.hosts import on_parquet, through_pennon, through_pylance
from bench.rows import Count, Lookup, Nearest, OpenAndHead, Request, Scan, Take, Top, Tpch

# Does a request's whole work anew, and gives its batches or its count.
Read = Callable[[], Iterable[pa.RecordBatch] | int]

# The ways in which a reader can run a request, by name; none if it cannot. The fastest is timed.
Engine = Callable[[Path, Request], dict[str, Read]]


def listed(columns: tuple[str, ...] | None) -> list[str] | None:
    return None if columns is None else list(columns)


def pennon_read(path: Path, request: Request) -> Read:
    table = pennon.open(path)
    batches = pa.RecordBatchReader.from_stream
    match request:
        case Scan(columns, condition):
            return lambda: batches(table.scan(listed(columns), filter=condition))
        case Count(condition):
            return lambda: table.count_rows(condition)
        case Lookup(condition):
            return lambda: batches(table.scan(filter=condition))
        case Top(highest, rows):
            order = [f"{name} desc" for name in highest]
            return lambda: batches(table.scan(order_by=order, limit=rows))
        case OpenAndHead(rows):
            return lambda: batches(pennon.open(path).scan(limit=rows))
        case Take():
            positions = request.positions(table.count_rows())
            return lambda: batches(table.take(positions))
        case Nearest(prefilter, k, column, columns):
            query = request.query()
            return lambda: batches(
                table.nearest(column, query, k, prefilter=prefilter, columns=list(columns))
            )
        case Tpch():
            return through_pennon(table, request)


def pylance_reads(path: Path, request: Request) -> dict[str, Read]:
    table = lance.dataset(path)

    def by_batch_size(finish: Callable[[Any], Any], **options: Any) -> dict[str, Read]:
        def read(size: int | None) -> Read:
            return lambda: finish(table.scanner(batch_size=size, **options))

        # Large batches suit its scans; its searches do better with ones that stay in cache.
        sizes: tuple[int | None, ...] = (
            (None, 2048, 512) if "nearest" in options else (None, 32768, 131072)
        )
        if "image" in table.schema.names:  # the default would be the whole table
            sizes = (64, 8, 2)
        return {str(size or "default"): read(size) for size in sizes}

    to_reader, count_rows = lance.LanceScanner.to_reader, lance.LanceScanner.count_rows
    match request:
        case Scan(columns, condition):
            return by_batch_size(to_reader, columns=listed(columns), filter=condition)
        case Count(condition):
            return by_batch_size(count_rows, columns=[], with_row_id=True, filter=condition)
        case Lookup(condition):
            return by_batch_size(to_reader, filter=condition)
        case Top(highest, rows):
            order = [ColumnOrdering(name, ascending=False) for name in highest]
            return by_batch_size(to_reader, order_by=order, limit=rows)
        case OpenAndHead(rows):
            session = table.session()  # which holds its caches
            return {"": lambda: lance.dataset(path, session=session).to_batches(limit=rows)}
        case Take():
            positions = request.positions(table.count_rows())
            return {"": lambda: table.take(positions).to_batches()}
        case Nearest(prefilter, k, column, columns):
            return by_batch_size(
                to_reader,
                columns=[*columns, "_distance"],
                nearest={"column": column, "q": request.query(), "k": k, "use_index": False},
                filter=prefilter,
                prefilter=True,
            )
        case Tpch():
            return {
                str(size or "default"): through_pylance(path, request, size)
                for size in (None, 131072)
            }


def parquet_reads(path: Path, request: Request) -> dict[str, Read]:
    return {"": on_parquet(path, request)} if isinstance(request, Tpch) else {}


BASELINE = "pylance"  # the peer that targets refer to
PEERS: dict[str, Engine] = {BASELINE: pylance_reads, "Parquet": parquet_reads}
