"""Tables with vector indexes. pylance trains them from random samples, so tests leave margins."""

import lance
import numpy as np
import pyarrow as pa

DIMENSION = 64
GRAPH = {"m": 12, "ef_construction": 40}
PQ = {"num_sub_vectors": 8, "max_iters": 4}

# What create_index() is given for each kind.
KINDS = {
    "flat": ("IVF_FLAT", {}),
    "pq": ("IVF_PQ", PQ),
    "pq4": ("IVF_PQ", PQ | {"num_sub_vectors": 16, "num_bits": 4}),
    "sq": ("IVF_SQ", {}),
    "rq": ("IVF_RQ", {}),
    "hnsw-flat": ("IVF_HNSW_FLAT", GRAPH),
    "hnsw-pq": ("IVF_HNSW_PQ", GRAPH | PQ),
    "hnsw-sq": ("IVF_HNSW_SQ", GRAPH),
}


def points(count, seed, dimension=DIMENSION):
    """Clusters around the same centres for every seed, off the origin."""
    centres = np.random.default_rng(0).standard_normal((60, dimension)) + 0.3
    rng = np.random.default_rng([1, seed])
    noise = rng.standard_normal((count, dimension)) * 0.6
    return (centres[rng.integers(0, len(centres), count)] + noise).astype(np.float32)


def rows_of(vectors, first_id=0):
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    ids = np.arange(first_id, first_id + len(vectors))
    return pa.table({"id": ids, "group": ids % 50, "v": column})


def add_index(table, kind, partitions, metric="l2", **options):
    name, defaults = KINDS[kind]
    table.create_index("v", name, metric=metric, num_partitions=partitions, **defaults | options)
    return table


def indexed(path, vectors, kind, partitions, metric="l2", **options):
    table = lance.write_dataset(rows_of(vectors), path, max_rows_per_file=len(vectors) // 3 + 1)
    return add_index(table, kind, partitions, metric, **options)


def search(table, queries, k=10, **options):
    return table.nearest("v", queries, k, columns=["id"], **options).to_arrow()


def pairs(result):
    return list(zip(result["query_index"].to_pylist(), result["id"].to_pylist(), strict=True))


def recall(found, exact):
    return len(set(pairs(found)) & set(pairs(exact))) / exact.num_rows


def assert_true_rows(table, queries, found, **options):
    """Each is a row that an exact search has too, at the same distance, once and in order."""
    every = search(table, queries, 2**40, use_index=False, **options)
    distances = dict(zip(pairs(every), every["_distance"].to_pylist(), strict=True))
    assert len(set(pairs(found))) == found.num_rows
    assert [distances.get(pair) for pair in pairs(found)] == found["_distance"].to_pylist()
    order = list(zip(found["query_index"].to_pylist(), found["_distance"].to_pylist(), strict=True))
    assert order == sorted(order)
