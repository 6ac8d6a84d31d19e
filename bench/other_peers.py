"""Two jobs beside a library that is made for just that job: Vortex's scan, and FAISS's search."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

import faiss
import lance
import numpy as np
import pyarrow as pa
import vortex

import pennon
from bench.answers import answer_of, difference
from bench.building_vectors import DIMENSION, clustered, vectors_to_index
from bench.data import Data, scaled
from bench.engines import Read, pennon_read
from bench.indexed import COLUMN
from bench.machine import cores
from bench.measure import OURS, WrongAnswerError, consuming, fastest
from bench.report import figure, milliseconds, verdict
from bench.rows import Scan
from bench.suite import Block, Line, Setup, Suite
from bench.timing import Work, medians

QUERIES, LEAST_QUERIES, K = 1000, 20, 10

# Our work, and each of the ways in which the peer can do it. Their answers have been compared.
Sides = tuple[Work, dict[str, Work]]


def vortex_reads(path: Path) -> dict[str, Read]:
    """Its strings are views, which spares it a copy."""

    def read(file: vortex.VortexFile, workers: int, batch_size: int | None) -> pa.RecordBatchReader:
        vortex.set_worker_threads(workers)
        return file.to_arrow(batch_size=batch_size)

    files = {"read": vortex.open(str(path)), "mapped": vortex.open(str(path), memory_map=True)}
    return {
        f"{how}, workers {workers}, batch {size or 'default'}": partial(read, file, workers, size)
        for how, file in files.items()
        for workers in (max(cores() - 1, 1), cores())  # its default leaves a core to the consumer
        for size in (None, 16384)
    }


def streamed(data: Data) -> Sides:
    table = data.table("lineitem")

    def write(folder: Path) -> None:
        folder.mkdir()
        vortex.io.write(lance.dataset(table).scanner().to_reader(), str(folder / "rows.vortex"))

    ours = pennon_read(table, Scan())
    theirs = vortex_reads(data.written("lineitem-vortex", write) / "rows.vortex")
    answer = answer_of(ours)
    if problem := difference(answer, answer_of(next(iter(theirs.values()))).cast(answer.schema)):
        raise WrongAnswerError(f"Pennon and Vortex disagree: {problem}")
    return consuming(ours), {way: consuming(read) for way, read in theirs.items()}


def searched(data: Data) -> Sides:
    path, vectors, _ = vectors_to_index(data)
    queries = clustered(max(scaled(QUERIES, data.scale), LEAST_QUERIES))
    table, index = pennon.open(path), faiss.IndexFlatL2(DIMENSION)
    index.add(vectors)

    def ours() -> pa.Table:
        return table.nearest(COLUMN, queries, K, columns=["id"]).to_arrow()

    # FAISS's distances round differently, so it may order rows that almost tie the other way.
    found, (_, ids) = ours(), index.search(queries, K)
    for rows in (found["id"].to_numpy().reshape(-1, K), ids):
        distances = np.square(vectors[rows] - queries[:, None]).sum(axis=2)
        if not np.allclose(distances.ravel(), found["_distance"].to_numpy(), rtol=1e-4):
            raise WrongAnswerError("Pennon and FAISS disagree on the nearest rows")
    return ours, {"in memory": lambda: index.search(queries, K)}


@dataclass(frozen=True)
class Row:
    title: str
    peer: str
    sides: Callable[[Data], Sides]
    target: float  # the least ratio of the peer's time to ours


ROWS = {
    "vortex-scan": Row("Full scan of lineitem, streamed", "Vortex", streamed, 2),
    "faiss-exact": Row("1,000 exact queries at once, 100,000 x 128", "FAISS", searched, 1),
}


def line_of(setup: Setup, name: str) -> Line:
    row = ROWS[name]
    ours, ways = row.sides(setup.data)
    best = fastest(ways, setup.repeats)
    times = medians({OURS: ours, row.peer: ways[best]}, setup.repeats)
    ratio = times[row.peer] / times[OURS]
    return {
        "Row": name,
        "Workload": row.title,
        "Peer": f"{row.peer}, {best}",
        f"{OURS} ms": milliseconds(times[OURS]),
        "Peer ms": milliseconds(times[row.peer]),
        "Ratio": figure(ratio),
        "Target": f"{row.target:g}",
        "Verdict": verdict(ratio >= row.target),
    }


def measure(setup: Setup, names: list[str]) -> Block:
    note = f"With vortex-data {version('vortex-data')} and faiss-cpu {version('faiss-cpu')}."
    return Block([line_of(setup, name) for name in names], note, text_columns=3)


SUITE = Suite("other-peers", {name: row.title for name, row in ROWS.items()}, measure)
