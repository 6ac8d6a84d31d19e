"""The head of the report: for each kind of work, the lowest and the highest ratio of its rows."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from bench.report import number
from bench.suite import Line


@dataclass(frozen=True)
class Area:
    title: str
    peer: str
    patterns: str  # of rows, with spaces between them


# A row belongs to the first area that names it, so each line holds one peer's ratios.
AREAS = [
    Area("Full scans", "pylance", "scan-*"),
    Area("A full scan", "Vortex", "vortex-*"),
    Area("Filters and top N", "pylance", "filter-* order-by"),
    Area("Opening, takes and lookups", "pylance", "open take-* lookup"),
    Area("Nearest search", "pylance", "nearest* index-*"),
    Area("1,000 exact searches at once", "FAISS", "faiss-*"),
    Area("Text search", "tantivy", "text-*-tantivy"),
    Area("Text and hybrid search", "pylance, LanceDB", "text-*"),
    Area("10 to 10,000 columns, local", "pylance", "shape-1*"),
    Area("Object stores", "pylance", "shape-remote-* remote-[!b]*"),
    Area("Writes and appends", "pylance", "write-* append-*"),
    Area("Deletes, upserts, compaction", "pylance", "delete upsert* compact-*"),
    Area("Building PQ and HNSW", "FAISS", "build-pq build-hnsw"),
    Area("Building other indexes", "pylance", "build-*"),
    Area("Queries in Polars", "Parquet", "parquet-*polars*"),
    Area("Queries in DuckDB", "Parquet", "parquet-duckdb-*"),
    Area("Spark and Comet", "Parquet", "spark-*"),
    Area("Feast training sets", "its DuckDB store", "feast-1*"),
]


def area_of(row: str) -> Area | None:
    named = (a for a in AREAS if any(fnmatchcase(row, each) for each in a.patterns.split()))
    return next(named, None)


def overview(lines: Iterable[Line]) -> list[Line]:
    ratios: dict[Area | None, list[str]] = {}
    for line in lines:
        if line.get("Ratio"):
            ratios.setdefault(area_of(line["Row"]), []).append(line["Ratio"])
    return [
        {
            "Workload": area.title,
            "Beside": area.peer,
            "Lowest": min(ratios[area], key=number),
            "Highest": max(ratios[area], key=number),
        }
        for area in AREAS
        if area in ratios
    ]
