"""Recall against speed on real sentence embeddings."""

from __future__ import annotations

from itertools import groupby
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa

from bench.data import Data, scaled, vector_index
from bench.indexed import (
    COLUMN,
    PEER_SEARCHES,
    Vectors,
    answers,
    one_by_one,
    pennon_search,
    recall,
)
from bench.measure import OURS
from bench.plot import Panel, Point, plot
from bench.report import figure, number
from bench.rows import IndexedNearest
from bench.sentences import PACKAGES, embed, sentences
from bench.suite import Block, Line, Setup, Suite
from bench.timing import medians

SENTENCES, QUERIES = 30_000, 100
MOST_REPEATS = 3
UNTUNED = "none"
KINDS = {"recall-pq": "IVF_PQ", "recall-rq": "IVF_RQ", "recall-hnsw": "IVF_HNSW_SQ"}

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


def sweep(name: str, path: Path, queries: Vectors, repeats: int) -> list[Line]:
    exact = answers(pennon_search(path, IndexedNearest(), use_index=False), queries)

    def line_of(request: IndexedNearest) -> Line:
        sides = {OURS: pennon_search(path, request)}
        if request.tuning():
            sides |= {
                peer: search
                for peer, make in PEER_SEARCHES.items()
                if (search := make(path, request))
            }
        recalls = {side: recall(answers(search, queries), exact) for side, search in sides.items()}
        work = {side: one_by_one(search, queries) for side, search in sides.items()}
        times = medians(work, repeats)
        cells = {"Row": name, "Index": KINDS[name], "Tuning": request.tuning_text() or UNTUNED}
        for side in (OURS, *PEER_SEARCHES):
            cells[f"{side} recall"] = f"{recalls[side]:.3f}" if side in sides else ""
            cells[f"{side} ms"] = figure(times.get(side), 1e3 / len(queries))
        return cells

    return [line_of(request) for request in [*SWEEPS[KINDS[name]][1], IndexedNearest()]]


def measure(setup: Setup, names: list[str]) -> Block:
    queries, vectors = np.split(embeddings(setup.data), [QUERIES])
    queries = queries[: scaled(QUERIES, setup.data.scale)]
    paths = {name: indexed_table(setup.data, KINDS[name], vectors) for name in names}
    repeats = min(setup.repeats, MOST_REPEATS)
    lines = [line for name, path in paths.items() for line in sweep(name, path, queries, repeats)]
    note = f"{len(vectors):,} sentences, {len(queries)} queries; medians of {repeats} runs."
    return Block(lines, note, text_columns=3)


def draw(lines: list[Line]) -> str:
    def point(line: Line, side: str) -> Point:
        return Point(number(line[f"{side} recall"]), 1e3 / number(line[f"{side} ms"]))

    panels = []
    for kind, group in groupby(lines, key=lambda line: line["Index"]):
        *tuned, untuned = group
        sides = [side for side in (OURS, *PEER_SEARCHES) if tuned[0][f"{side} ms"]]
        curves = {side: [point(line, side) for line in tuned] for side in sides}
        panels.append(Panel(kind, curves, point(untuned, OURS)))
    return plot("Sentences embedded by all-MiniLM-L6-v2, one query at a time", panels)


TITLES = {name: f"{kind} on sentence embeddings" for name, kind in KINDS.items()}
SUITE = Suite("recall", TITLES, measure, needs=PACKAGES, draw=draw)
