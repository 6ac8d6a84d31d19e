"""Building vector indexes. pylance searches each, so a difference in recall is the index's."""

from __future__ import annotations

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import faiss
import lance
import numpy as np
import pyarrow as pa

import pennon
from bench.data import CLUSTERS, Data, link_data, scaled
from bench.indexed import COLUMN, Vectors, answers, pennon_search, pylance_search, recall
from bench.measure import OURS
from bench.report import figure, verdict
from bench.rows import IndexedNearest
from bench.suite import Block, Line, Setup, Suite
from bench.timing import Work, medians

ROWS, LEAST_ROWS, DIMENSION, QUERIES = 100_000, 1000, 128, 500
ROWS_IN_PARTITION = 390  # which makes 256 of them
SLICES, LINKS, BEAM_WIDTH = 16, 20, 150
MOST_REPEATS = 3
RECALL_NOISE = 0.01  # pylance's training is not seeded


@dataclass(frozen=True)
class Build:
    kind: str
    search: IndexedNearest
    peer: str
    target: float  # the least ratio of the peer's time to ours

    def settings(self, rows: int) -> dict[str, Any]:
        if self.kind == "IVF_HNSW_SQ":
            return {"num_partitions": 1, "m": LINKS, "ef_construction": BEAM_WIDTH}
        slices = {"num_sub_vectors": SLICES} if self.kind == "IVF_PQ" else {}
        return {"num_partitions": rows // ROWS_IN_PARTITION, **slices}


BUILDS = {
    "build-pq": Build("IVF_PQ", IndexedNearest(nprobes=4, refine_factor=4), "FAISS", 1),
    "build-hnsw": Build("IVF_HNSW_SQ", IndexedNearest(nprobes=1, ef=20), "FAISS", 1),
    "build-sq": Build("IVF_SQ", IndexedNearest(nprobes=4), "pylance", 2),
    "build-rq": Build("IVF_RQ", IndexedNearest(nprobes=4), "pylance", 2),
}


def clustered(count: int) -> Vectors:
    rng = np.random.default_rng(5)
    centres = rng.standard_normal((CLUSTERS, DIMENSION), dtype=np.float32)
    noise = rng.standard_normal((count, DIMENSION), dtype=np.float32)
    return np.asarray(centres[rng.integers(0, CLUSTERS, count)] + noise, dtype=np.float32)


def build_with_faiss(build: Build, vectors: Vectors) -> None:
    """From memory to memory, where the others read a table and write files."""
    index: Any
    if build.kind == "IVF_PQ":
        partitions = build.settings(len(vectors))["num_partitions"]
        index = faiss.IndexIVFPQ(faiss.IndexFlatL2(DIMENSION), DIMENSION, partitions, SLICES, 8)
        index.pq.cp.min_points_per_centroid = 1  # which only silences a warning
    else:
        index = faiss.index_factory(DIMENSION, f"HNSW{LINKS}_SQ8")
        index.hnsw.efConstruction = BEAM_WIDTH
    index.train(vectors)
    index.add(vectors)


def line_of(name: str, source: Path, vectors: Vectors, queries: Vectors, repeats: int) -> Line:
    build = BUILDS[name]
    settings = build.settings(len(vectors))
    exact = answers(pennon_search(source, build.search, use_index=False), queries)
    with tempfile.TemporaryDirectory(dir=source.parent) as folder:
        ours, theirs = Path(folder, OURS), Path(folder, "pylance")

        def copy_table(side: str) -> None:
            shutil.rmtree(Path(folder, side), ignore_errors=True)
            shutil.copytree(source, Path(folder, side), copy_function=link_data)

        sides: dict[str, Work] = {
            OURS: lambda: pennon.open(ours).create_index(COLUMN, build.kind, **settings),
            "pylance": lambda: lance.dataset(theirs).create_index(COLUMN, build.kind, **settings),
        }
        if build.peer == "FAISS":
            sides["FAISS"] = lambda: build_with_faiss(build, vectors)
        times = medians(sides, repeats, copy_table, at_least=0)
        our_recall, their_recall = (
            recall(answers(pylance_search(path, build.search), queries), exact)
            for path in (ours, theirs)
        )
    ratio = times[build.peer] / times[OURS]
    return {
        "Row": name,
        "Index": build.kind,
        **{f"{side} s": figure(times.get(side)) for side in (OURS, "pylance", "FAISS")},
        "Recall of ours": f"{our_recall:.3f}",
        "Of pylance's": f"{their_recall:.3f}",
        "Ratio": figure(ratio),
        "Target": f"{build.target:g} to {build.peer}",
        "Verdict": verdict(ratio >= build.target and our_recall >= their_recall - RECALL_NOISE),
    }


def vectors_to_index(data: Data) -> tuple[Path, Vectors, Vectors]:
    """The table, its vectors, and queries like them."""
    rows = max(scaled(ROWS, data.scale), LEAST_ROWS)
    queries, vectors = np.split(clustered(QUERIES + rows), [QUERIES])

    def write(path: Path) -> None:
        column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), DIMENSION)
        lance.write_dataset(pa.table({"id": np.arange(rows), COLUMN: column}), path)

    return data.written("vectors-to-index", write), vectors, queries[: scaled(QUERIES, data.scale)]


def measure(setup: Setup, names: list[str]) -> Block:
    source, vectors, queries = vectors_to_index(setup.data)
    rows = len(vectors)
    repeats = min(setup.repeats, MOST_REPEATS)
    lines = [line_of(name, source, vectors, queries, repeats) for name in names]
    return Block(lines, f"{rows:,} vectors of {DIMENSION} numbers; medians of {repeats} runs.")


TITLES = {name: f"Build {build.kind}" for name, build in BUILDS.items()}
SUITE = Suite("building-vectors", TITLES, measure)
