"""Searches through vector indexes. They are approximate, so they are compared by their recall."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import faiss
import lance
import numpy as np
from numpy.typing import NDArray

import pennon
from bench.rows import IndexedNearest

Vectors = NDArray[np.float32]

# The ids of the rows nearest to one query.
Search = Callable[[Vectors], Sequence[int]]

COLUMN = "embedding"
TRAINING_ROWS = 20_000


def pennon_search(path: Path, request: IndexedNearest, *, use_index: bool = True) -> Search:
    table = pennon.open(path)
    options = {"prefilter": request.prefilter, "use_index": use_index, **request.tuning()}

    def search(query: Vectors) -> Any:
        return table.nearest(COLUMN, query, request.k, columns=["id"], **options).to_arrow()["id"]

    return search


def pylance_search(path: Path, request: IndexedNearest) -> Search:
    table = lance.dataset(path)
    options: Any = {"columns": ["id", "_distance"], "filter": request.prefilter, "prefilter": True}

    def search(query: Vectors) -> Any:
        nearest = {"column": COLUMN, "q": query, "k": request.k, **request.tuning()}
        return table.to_table(nearest=nearest, **options)["id"]

    return search


def faiss_twin(table: Any, vectors: Vectors) -> Any:
    """An IVF_PQ index with the centroids and the code size of the table's, built once."""
    file = Path(table.uri).with_suffix(".faiss")
    if not file.exists():
        stats = table.stats.index_stats(f"{COLUMN}_idx")["indices"][0]
        centroids = table.centroids(index_name=f"{COLUMN}_idx").flatten().to_numpy()
        quantizer = faiss.IndexFlatL2(vectors.shape[1])
        quantizer.add(centroids.reshape(-1, quantizer.d))
        slices = stats["sub_index"]["num_sub_vectors"]
        index = faiss.IndexIVFPQ(quantizer, quantizer.d, quantizer.ntotal, slices, 8)
        index.pq.cp.min_points_per_centroid = 1  # which only silences a warning
        index.train(vectors[:TRAINING_ROWS])
        index.add(vectors)
        faiss.write_index(index, str(file.with_suffix(".unwritten")))
        file.with_suffix(".unwritten").rename(file)
    return faiss.read_index(str(file))


def faiss_search(path: Path, request: IndexedNearest) -> Search | None:
    """For IVF_PQ without a prefilter. It rescores from memory, and a row's id is its position."""
    if request.prefilter or pennon.open(path).indexes()[0]["type"] != "IVF_PQ":
        return None
    table = lance.dataset(path)
    column = table.to_table(columns=[COLUMN])[COLUMN].combine_chunks()
    vectors = column.flatten().to_numpy().reshape(len(column), -1)
    index = faiss_twin(table, vectors)
    index.nprobe = request.nprobes
    index.parallel_mode = 1  # one query's partitions go to every core
    refined = faiss.IndexRefineFlat(index, faiss.swig_ptr(vectors))
    refined.k_factor = request.refine_factor or 1

    def search(query: Vectors) -> Any:
        return refined.search(query[None], request.k)[1][0]

    return search


PEER_SEARCHES: dict[str, Callable[[Path, IndexedNearest], Search | None]] = {
    "pylance": pylance_search,
    "FAISS": faiss_search,
}


def answers(search: Search, queries: Vectors) -> list[set[int]]:
    return [set(np.asarray(search(query)).tolist()) for query in queries]


def recall(found: list[set[int]], exact: list[set[int]]) -> float:
    hits = sum(len(some & wanted) for some, wanted in zip(found, exact, strict=True))
    return hits / max(1, sum(map(len, exact)))


def one_by_one(search: Search, queries: Vectors) -> Callable[[], int]:
    return lambda: sum(len(search(query)) for query in queries)
