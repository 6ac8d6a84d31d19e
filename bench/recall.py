"""Recall against speed on real sentence embeddings."""

from __future__ import annotations

from pathlib import Path

import lance
import numpy as np
import pyarrow as pa

from bench.data import Data, scaled, vector_index
from bench.indexed import (
    COLUMN,
    PEER_SEARCHES,
    Search,
    Vectors,
    answers,
    one_by_one,
    pennon_search,
    recall,
)
from bench.measure import OURS
from bench.plot import Panel, Point, plot
from bench.report import figure, table
from bench.rows import IndexedNearest
from bench.sentences import embed, sentences
from bench.timing import medians

SENTENCES, QUERIES = 20_000, 100

# The options of each index, and the efforts at which it is searched.
SWEEPS = {
    "IVF_PQ": (
        {"target_partition_size": 256, "num_sub_vectors": 48},
        [
            IndexedNearest(nprobes=n, refine_factor=r)
            for n, r in [(2, 2), (4, 3), (8, 5), (16, 8), (32, 12)]
        ],
    ),
    "IVF_RQ": (
        {"target_partition_size": 256},
        [IndexedNearest(nprobes=n, refine_factor=2) for n in (2, 4, 8, 16, 32)],
    ),
    "IVF_HNSW_SQ": (
        {"num_partitions": 1},
        [IndexedNearest(nprobes=1, refine_factor=1, ef=ef) for ef in (10, 20, 40, 80, 256)],
    ),
}


def embeddings(data: Data) -> Vectors:
    file = data.root / f"sentences-{SENTENCES}.npy"
    if not file.exists():
        vectors = embed(sentences(SENTENCES + QUERIES))
        data.root.mkdir(parents=True, exist_ok=True)
        np.save(file, np.random.default_rng(4).permutation(vectors))
    return np.asarray(np.load(file), dtype=np.float32)


def indexed_table(data: Data, kind: str, vectors: Vectors) -> Path:
    def write(path: Path) -> None:
        column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
        lance.write_dataset(pa.table({"id": np.arange(len(vectors)), COLUMN: column}), path)
        vector_index(path, kind, **SWEEPS[kind][0])

    return data.written(f"sentences-{kind.lower()}", write)


def sweep(path: Path, kind: str, queries: Vectors, repeats: int) -> Panel:
    exact = answers(pennon_search(path, IndexedNearest(), use_index=False), queries)

    def measure(searches: dict[str, Search | None]) -> dict[str, Point]:
        sides = {name: search for name, search in searches.items() if search}
        recalls = {name: recall(answers(search, queries), exact) for name, search in sides.items()}
        work = {name: one_by_one(search, queries) for name, search in sides.items()}
        times = medians(work, repeats)
        return {name: Point(recalls[name], len(queries) / times[name]) for name in sides}

    curves: dict[str, list[Point]] = {}
    for request in SWEEPS[kind][1]:
        peers = {name: make(path, request) for name, make in PEER_SEARCHES.items()}
        for name, point in measure({OURS: pennon_search(path, request), **peers}).items():
            curves.setdefault(name, []).append(point)
    return Panel(kind, curves, measure({OURS: pennon_search(path, IndexedNearest())})[OURS])


def rows_of(panel: Panel) -> list[dict[str, str]]:
    def row(tuning: str, points: dict[str, Point]) -> dict[str, str]:
        cells = {"Index": panel.title, "Tuning": tuning}
        for name in (OURS, *PEER_SEARCHES):
            point = points.get(name)
            cells[f"{name} recall"] = f"{point.recall:.3f}" if point else ""
            cells[f"{name} ms"] = figure(1e3 / point.per_second) if point else ""
        return cells

    return [
        row(request.tuning_text(), {name: curve[i] for name, curve in panel.curves.items()})
        for i, request in enumerate(SWEEPS[panel.title][1])
    ] + [row("none", {OURS: panel.untuned})]


def run_recall(data: Data, repeats: int, svg: Path) -> str:
    """Writes the plot, and returns its figures as Markdown."""
    queries, vectors = np.split(embeddings(data), [QUERIES])
    queries = queries[: scaled(QUERIES, data.scale)]
    paths = {kind: indexed_table(data, kind, vectors) for kind in SWEEPS}
    panels = [sweep(path, kind, queries, repeats) for kind, path in paths.items()]
    title = f"{len(vectors):,} sentences embedded by all-MiniLM-L6-v2, one query at a time"
    svg.write_text(plot(title, panels))
    rows = [row for panel in panels for row in rows_of(panel)]
    return f"{title}.\n\n{table(rows, text_columns=2)}\n"
