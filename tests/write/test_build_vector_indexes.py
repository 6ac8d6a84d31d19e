"""Vector indexes that Pennon builds, updates and remaps, with pylance as the judge."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa
import pytest
from lance.arrow import bfloat16_array
from lance.file import LanceFileReader

import pennon
from support.build import cmake_setting
from support.commits import files_of
from support.rounds import rounds

DIMENSION, K = 16, 10
PLAIN = ["IVF_FLAT", "IVF_PQ", "IVF_SQ", "IVF_RQ"]
TYPES = [*PLAIN, "IVF_HNSW_FLAT", "IVF_HNSW_PQ", "IVF_HNSW_SQ"]
METRICS = ["l2", "cosine", "dot"]
EVERYWHERE = {"nprobes": 64, "refine_factor": 20}


def points(count, seed=0, dimension=DIMENSION):
    centres = np.random.default_rng(99).normal(size=(20, dimension))
    rng = np.random.default_rng(seed)
    spread = centres[rng.integers(0, 20, count)] + rng.normal(size=(count, dimension))
    return spread.astype(np.float32)


def table_of(vectors, first_id=0, nulls=None):
    mask = None if nulls is None else pa.array(nulls)
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1], mask=mask)
    return pa.table({"id": np.arange(first_id, first_id + len(vectors)), "v": column})


def their_hits(table, query, k=K, **options):
    nearest = {"column": "v", "q": query, "k": k, **options}
    return table.to_table(columns=["id", "_distance"], nearest=nearest)


def our_hits(table, query, k=K, **options):
    return table.nearest("v", query, k, columns=["id"], **options).to_arrow()


def ids(hits):
    return set(hits["id"].to_pylist())


def recall(search, table, ours, queries, **options):
    exact = [ids(our_hits(ours, query, use_index=False)) for query in queries]
    found = [ids(search(table, query, **options)) for query in queries]
    return sum(len(a & b) for a, b in zip(found, exact, strict=True)) / sum(map(len, exact))


def judge(path, queries, least=0.9):
    """Both readers search all rows through the index, and find what an exact search does."""
    ours, theirs = pennon.open(path), lance.dataset(path)
    theirs.validate()
    assert not ours.verify()
    [index] = ours.indexes()
    assert index["usable"]
    assert index["unindexed_rows"] == 0
    plan = theirs.scanner(nearest={"column": "v", "q": queries[0], "k": K}).explain_plan()
    assert "ANNSubIndex" in plan
    assert "KNNVectorDistance" not in plan
    assert recall(our_hits, ours, ours, queries, **EVERYWHERE) >= least
    assert recall(their_hits, theirs, ours, queries, **EVERYWHERE) >= least


def index_contents(path):
    """The rows and the buffers in the files of a table that has had one segment."""
    contents = []
    for file in sorted(Path(path).glob("_indices/*/*")):
        reader = LanceFileReader(str(file))
        numbers = range(1, len(reader.metadata().global_buffers) - 1)  # the last has checksums
        contents += [reader.read_all().to_table(), [reader.read_global_buffer(n) for n in numbers]]
    return contents


def delete(path, condition):
    lance.dataset(path).delete(condition)
    return pennon.open(path)


def stored_rows(path):
    [file] = Path(path).glob("_indices/*/auxiliary.idx")
    return LanceFileReader(str(file)).read_all().to_table()


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", TYPES)
def test_both_readers_search_each_type_under_each_metric(tmp_path, kind, metric):
    stable = metric == "cosine"
    pennon.write(table_of(points(900)), tmp_path, max_rows_per_file=400, stable_row_ids=stable)
    table = delete(tmp_path, "id % 7 = 0").create_index("v", kind, metric=metric, num_partitions=3)
    assert [(i["type"], i["metric"]) for i in table.indexes()] == [(kind, metric)]
    assert stored_rows(tmp_path).num_rows == table.count_rows()
    queries = points(4, seed=1)
    judge(tmp_path, queries)

    # Unrefined, pylance doubles the cosine distances of codes.
    exact = our_hits(table, queries[0], 900, use_index=False).to_pydict()
    true = dict(zip(exact["id"], exact["_distance"], strict=True))
    doubled = metric == "cosine" and "FLAT" not in kind
    for hits, factor in [
        (their_hits(lance.dataset(tmp_path), queries[0], nprobes=3), 1 + doubled),
        (our_hits(table, queries[0], nprobes=3, rescore=False), 1),
    ]:
        errors = hits["_distance"].to_numpy() / factor - [true[i] for i in hits["id"].to_pylist()]
        assert abs(errors).max() < (1e-4 if "FLAT" in kind else 0.3) * np.std(exact["_distance"])


@pytest.mark.parametrize(
    ("kind", "settings", "effort"),
    [
        ("IVF_FLAT", {"num_partitions": 16}, {"nprobes": 2}),
        ("IVF_PQ", {"num_partitions": 2, "num_sub_vectors": 4, "max_iters": 5}, {"nprobes": 2}),
        ("IVF_SQ", {"num_partitions": 2}, {"nprobes": 2}),
        ("IVF_RQ", {"num_partitions": 2}, {"nprobes": 2}),
        ("IVF_HNSW_SQ", {"num_partitions": 1, "m": 4, "ef_construction": 30}, {"ef": K}),
    ],
)
def test_recall_is_that_of_pylances_own_index(tmp_path, kind, settings, effort):
    rows, queries = table_of(points(2000)), points(60, seed=2)
    table = pennon.write(rows, tmp_path / "ours").create_index("v", kind, **settings)
    theirs = lance.write_dataset(rows, tmp_path / "theirs").create_index("v", kind, **settings)
    ours = lance.dataset(tmp_path / "ours")
    found = [recall(their_hits, side, table, queries, **effort) for side in (ours, theirs)]
    assert found[0] >= found[1] - 0.1  # pylance's training is not seeded


@pytest.mark.parametrize("kind", [*PLAIN, "IVF_HNSW_SQ"])
@pytest.mark.parametrize("element", ["float16", "float64"])
def test_other_floats(tmp_path, element, kind):
    table = pennon.write(table_of(points(400).astype(element)), tmp_path)
    table.create_index("v", kind, num_partitions=2)
    judge(tmp_path, points(2, seed=1))


@pytest.mark.parametrize("element", ["int8", "uint8", "bfloat16"])
def test_numbers_that_pylance_does_not_search_get_no_index(tmp_path, element):
    vectors = (points(400) * 8 + 64).clip(0, 127).round()
    numbers = vectors.ravel()
    parts = bfloat16_array(numbers) if element == "bfloat16" else pa.array(numbers).cast(element)
    rows = pa.table({"id": range(400), "v": pa.FixedSizeListArray.from_arrays(parts, DIMENSION)})
    table = pennon.write(rows, tmp_path)
    before = files_of(tmp_path)
    for kind in TYPES:
        for metric in METRICS:
            with pytest.raises(pennon.UnsupportedError, match=f"index on vectors of {element}"):
                table.create_index("v", kind, metric=metric)
    assert files_of(tmp_path) == before
    assert ids(our_hits(table, vectors[7], 1, metric="l2")) == {7}
    with pytest.raises((ValueError, OSError), match=r"(?i)int8|element is not expected"):
        their_hits(lance.dataset(tmp_path), vectors[7], metric="l2")


@pytest.mark.parametrize("kind", ["IVF_FLAT", "IVF_HNSW_FLAT"])
def test_bits(tmp_path, kind):
    bits = np.packbits(points(600, dimension=128) > 0, axis=1)
    table = pennon.write(table_of(bits[:500]), tmp_path).create_index("v", kind, num_partitions=4)
    table = table.append(table_of(bits[500:], 500)).update_indexes()
    assert table.indexes()[0]["metric"] == "hamming"
    judge(tmp_path, bits[::150], least=0.7)  # distances tie
    for row in range(0, 600, 60):
        assert ids(their_hits(lance.dataset(tmp_path), bits[row], 1, nprobes=1)) == {row}


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("IVF_PQ", {"num_bits": 4}),
        *[("IVF_RQ", {"num_bits": bits}) for bits in (1, 2, 3, 4, 6, 7, 8, 9)],
        ("IVF_HNSW_SQ", {"max_level": 1, "m": 5}),
        ("IVF_SQ", {"target_partition_size": 100, "sample_rate": 8, "metric": "Euclidean"}),
    ],
)
def test_settings(tmp_path, kind, settings):
    vectors = points(400, dimension=72)
    table = pennon.write(table_of(vectors[:300]), tmp_path).create_index("v", kind, **settings)
    table.append(table_of(vectors[300:], 300)).update_indexes()
    judge(tmp_path, points(2, seed=1, dimension=72))


@pytest.mark.parametrize("kind", TYPES)
def test_each_side_goes_on_from_the_others_work(tmp_path, kind):
    def more(step):
        return table_of(points(150, seed=step), 1000 * step)

    queries = points(3, seed=9)
    for seed in range(rounds(1)):
        path, stable = tmp_path / str(seed), bool((TYPES.index(kind) + seed) % 2)
        table = pennon.write(table_of(points(600)), path, stable_row_ids=stable)
        table = table.create_index("v", kind, num_partitions=2, seed=seed)
        centroids = lance.dataset(path).centroids(index_name="v_idx")
        delete(path, "id % 11 = 0").append(more(1)).update_indexes()
        assert lance.dataset(path).centroids(index_name="v_idx") == centroids
        judge(path, queries)

        theirs = lance.write_dataset(more(2), path, mode="append")
        theirs.optimize.optimize_indices(num_indices_to_merge=2)
        theirs.delete("id % 11 = 1")
        theirs.optimize.compact_files()
        judge(path, queries)

        pennon.open(path).append(more(3)).update_indexes()
        delete(path, "id % 11 = 2").compact()
        judge(path, queries)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("IVF_FLAT", {"metric": "cosine"}),
        ("IVF_PQ", {"num_sub_vectors": 8, "max_iters": 2, "skip_transpose": True}),
        ("IVF_RQ", {"metric": "dot"}),
        ("IVF_RQ", {"num_bits": 1}),
        ("IVF_HNSW_SQ", {"m": 8, "ef_construction": 40}),
    ],
)
def test_pylances_indexes_are_updated_and_remapped(tmp_path, kind, settings):
    theirs = lance.write_dataset(table_of(points(600)), tmp_path, max_rows_per_file=200)
    theirs.create_index("v", kind, num_partitions=2, **settings)
    details, queries = theirs.describe_indices()[0].details, points(3, seed=9)
    table = delete(tmp_path, "id % 9 = 0").compact()
    judge(tmp_path, queries)
    table.append(table_of(points(200, seed=1), 600)).update_indexes()
    judge(tmp_path, queries)
    assert lance.dataset(tmp_path).describe_indices()[0].details == details


@pytest.mark.parametrize(("kind", "settings"), [("IVF_RQ", {"num_bits": 1}), ("IVF_RQ", {})])
def test_a_remap_keeps_all_that_a_row_had(tmp_path, kind, settings):
    table = pennon.write(table_of(points(100)), tmp_path, max_rows_per_file=50)
    table = table.create_index("v", kind, **settings)
    before = stored_rows(tmp_path).drop_columns("_rowid")
    [old] = tmp_path.glob("_indices/*")
    table.compact()
    shutil.rmtree(old)
    assert stored_rows(tmp_path).drop_columns("_rowid") == before


def test_segments_that_were_trained_apart_stay_apart(tmp_path):
    theirs = lance.write_dataset(table_of(points(600)), tmp_path, max_rows_per_file=300)
    segments = [
        theirs.create_index_uncommitted(
            "v", "IVF_SQ", name="v_idx", num_partitions=2, fragment_ids=[fragment]
        )
        for fragment in (0, 1)
    ]
    theirs.commit_existing_index_segments("v_idx", "v", segments)
    table = pennon.open(tmp_path).append(table_of(points(100, seed=1), 600)).update_indexes()
    assert table.indexes()[0]["segments"] == 2
    judge(tmp_path, points(3, seed=9))


def test_changed_vectors_are_indexed_once_and_anew(tmp_path):
    table = pennon.write(table_of(points(300)), tmp_path, stable_row_ids=True)
    table = table.create_index("v", "IVF_HNSW_SQ")
    changed = points(40, seed=1)
    table.upsert(table_of(changed, 100), on="id").update_indexes()
    judge(tmp_path, changed[:3])
    hits = their_hits(lance.dataset(tmp_path), changed[5], 400)["id"].to_pylist()
    assert (hits[0], sorted(hits)) == (105, list(range(300)))


def test_a_graph_stays_good_through_many_changes(tmp_path):
    table = pennon.write(table_of(points(1500)), tmp_path)
    table = table.create_index("v", "IVF_HNSW_SQ", m=8, ef_construction=50)
    queries = points(50, seed=99)
    before = recall(our_hits, table, table, queries, ef=20, refine_factor=2)
    for step in range(1, 9):
        table = delete(tmp_path, f"id % 8 = {step - 1}").append(
            table_of(points(190, step), 2000 * step)
        )
        table = table.update_indexes()
    assert recall(our_hits, table, table, queries, ef=20, refine_factor=2) > before - 0.04
    assert before > 0.9


@pytest.mark.parametrize("kind", [*PLAIN, "IVF_HNSW_SQ"])
@pytest.mark.parametrize("metric", ["l2", "cosine"])
def test_rows_without_a_usable_vector_are_left_out(tmp_path, kind, metric):
    vectors = points(500)
    vectors[0::10, 3], vectors[1::10, 0], vectors[2::10] = np.nan, np.inf, 0
    vectors[4::10] *= 1e30
    table = pennon.write(table_of(vectors, nulls=np.arange(500) % 10 == 3), tmp_path)
    table.create_index("v", kind, metric=metric, num_partitions=2)
    left_out = {0, 1, 2, 3} if metric == "cosine" else {0, 1, 3, 4}
    stored = stored_rows(tmp_path)["_rowid"].to_pylist()
    assert sorted(stored) == [row for row in range(500) if row % 10 not in left_out]
    for row in (5, 256):
        assert ids(our_hits(pennon.open(tmp_path), vectors[row], 1, **EVERYWHERE)) == {row}
        assert row in ids(their_hits(lance.dataset(tmp_path), vectors[row], nprobes=2))


ODD_TABLES = {
    "one row": points(1),
    "a few rows": points(5),
    "all alike": np.ones((300, DIMENSION), np.float32),
    "all zero": np.zeros((300, DIMENSION), np.float32),
    "mostly alike": np.concatenate([np.ones((280, DIMENSION), np.float32), points(20)]),
    "far from zero": points(300) + 1e4,
    "huge": points(300) * np.float32(5e16),
    "tiny": points(300) * np.float32(1e-30),
}


@pytest.mark.parametrize("kind", [*PLAIN, "IVF_HNSW_SQ"])
@pytest.mark.parametrize("name", ODD_TABLES)
def test_odd_tables_keep_all_their_rows(tmp_path, name, kind):
    vectors = ODD_TABLES[name]
    table = pennon.write(table_of(vectors), tmp_path)
    table = table.create_index("v", kind, target_partition_size=50)
    everything = set(range(len(vectors)))
    assert ids(our_hits(table, vectors[-1], 300, nprobes=6)) == everything
    assert our_hits(table, vectors[-1], 1, **EVERYWHERE)["_distance"][0].as_py() == 0
    assert ids(their_hits(lance.dataset(tmp_path), vectors[-1], 300, nprobes=6)) == everything


@pytest.mark.parametrize("kind", ["IVF_PQ", "IVF_RQ", "IVF_HNSW_SQ"])
def test_partitions_may_become_empty(tmp_path, kind):
    vectors = points(400)
    vectors[:200] += 30
    pennon.write(table_of(vectors), tmp_path).create_index("v", kind, num_partitions=2)
    delete(tmp_path, "id < 200").compact()
    judge(tmp_path, points(2, seed=1))


def test_a_few_vectors_among_many_nulls_are_found_to_train_on(tmp_path):
    nulls = np.arange(3000) % 100 != 7
    table = pennon.write(table_of(points(3000), nulls=nulls), tmp_path)
    table.create_index("v", "IVF_FLAT", num_partitions=10, sample_rate=4)
    assert len(lance.dataset(tmp_path).centroids(index_name="v_idx")) == 10
    assert stored_rows(tmp_path).num_rows == 30


def test_a_column_inside_a_struct(tmp_path):
    rows = table_of(points(300))
    nested = pa.StructArray.from_arrays(
        [rows["v"].chunk(0)], ["v"], mask=pa.array(np.arange(300) % 3 == 0)
    )
    table = pennon.write(pa.table({"id": rows["id"], "image": nested}), tmp_path)
    table = table.create_index("image.v", "IVF_SQ")
    assert stored_rows(tmp_path).num_rows == 200
    query = {"column": "image.v", "q": points(300)[7], "k": 1}
    assert lance.dataset(tmp_path).to_table(nearest=query)["id"].to_pylist() == [7]


BUILD_WITH = """
import sys, pennon
pennon.configure(threads=int(sys.argv[1]), memory=int(sys.argv[2]))
for kind in sys.argv[4:]:
    table = pennon.open(f"{sys.argv[3]}/{kind}")
    table.create_index("v", kind, num_partitions=2, max_iters=4, seed=5)
"""


def test_the_seed_decides_the_index_whatever_the_threads_and_the_memory(tmp_path):
    kinds = ["IVF_FLAT", "IVF_PQ", "IVF_RQ", "IVF_HNSW_SQ"]
    pennon.write(table_of(points(3000)), tmp_path / "table", max_rows_per_file=250)
    built = []
    for threads, memory in [(1, 1 << 30), (5, 1 << 16)]:
        folder = tmp_path / str(threads)
        for kind in kinds:
            shutil.copytree(tmp_path / "table", folder / kind)
        arguments = map(str, [threads, memory, folder, *kinds])
        subprocess.run([sys.executable, "-c", BUILD_WITH, *arguments], check=True)
        built.append([index_contents(folder / kind) for kind in kinds])
    assert built[0] == built[1]
    pennon.open(tmp_path / "table").create_index("v", "IVF_FLAT", num_partitions=2, seed=6)
    assert index_contents(tmp_path / "table") != built[0][0]


def test_an_interrupt_ends_a_build_and_leaves_no_file(tmp_path):
    table = pennon.write(table_of(points(40_000)), tmp_path)
    before = files_of(tmp_path)
    former = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
    try:
        with pytest.raises(KeyboardInterrupt):
            table.create_index("v", "IVF_HNSW_SQ", ef_construction=5000)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, former)
    assert files_of(tmp_path) == before


@pytest.mark.parametrize(
    ("column", "kind", "settings", "message"),
    [
        ("id", "IVF_PQ", {}, "not vectors"),
        ("lists", "IVF_FLAT", {}, "needs a fixed-size list"),
        ("nulls", "IVF_FLAT", {}, "no vector to train"),
        ("bytes", "IVF_SQ", {}, "use IVF_FLAT or IVF_HNSW_FLAT"),
        ("v", "IVF_FLAT", {"metric": "hamming"}, "needs vectors of uint8"),
        ("v", "IVF_FLAT", {"metric": "l1"}, "unknown metric"),
        ("v", "IVF_FLAT", {"num_partitions": 21}, "only 20 vectors"),
        ("v", "IVF_FLAT", {"num_partitions": 0}, "num_partitions"),
        ("v", "IVF_FLAT", {"num_partitions": 2, "target_partition_size": 9}, "not both"),
        ("v", "IVF_FLAT", {"num_sub_vectors": 2}, "num_sub_vectors"),
        ("v", "IVF_PQ", {"accelerator": "cuda"}, "accelerator"),
        ("v", "IVF_PQ", {"num_sub_vectors": 5}, "does not divide"),
        ("v", "IVF_PQ", {"num_sub_vectors": 3, "num_bits": 4}, "must be even"),
        ("v", "IVF_PQ", {"num_bits": 6}, "4 or 8"),
        ("v", "IVF_SQ", {"num_bits": 4}, "only 8"),
        ("v", "IVF_RQ", {}, "multiple of 8"),
        ("v", "IVF_HNSW_SQ", {"m": 30, "ef_construction": 10}, "ef_construction"),
    ],
)
def test_refusals_leave_the_table_as_it_was(tmp_path, column, kind, settings, message):
    rows = table_of(points(20, dimension=12))
    rows = rows.append_column("lists", rows["v"].cast(pa.list_(pa.float32())))
    rows = rows.append_column("nulls", pa.nulls(20, rows["v"].type))
    rows = rows.append_column("bytes", table_of(np.ones((20, 8), np.uint8))["v"])
    table = pennon.write(rows, tmp_path)
    before = files_of(tmp_path)
    with pytest.raises(pennon.Error, match=message):
        table.create_index(column, kind, **settings)
    assert files_of(tmp_path) == before


BUILD_UNDER_A_LIMIT = """
import resource, sys, pennon
pennon.configure(threads=1, memory=4 << 20)
table = pennon.open(sys.argv[1])
taken = int(open("/proc/self/status").read().split("VmData:")[1].split()[0]) << 10
resource.setrlimit(resource.RLIMIT_DATA, (taken + (int(sys.argv[2]) << 20),) * 2)
table.create_index("v", "IVF_FLAT", num_partitions=1, sample_rate=1 << 14, max_iters=1)
"""


def test_a_sample_and_a_partition_may_be_larger_than_memory(tmp_path):
    numbers = np.random.default_rng(0).random(16 << 20, np.float32)
    vectors = pa.FixedSizeListArray.from_arrays(pa.array(numbers), 1024)
    pennon.write(pa.table({"v": vectors}), tmp_path)
    megabytes = 1 << 30 if cmake_setting("PENNON_SANITIZE") else 56
    subprocess.run(
        [sys.executable, "-c", BUILD_UNDER_A_LIMIT, tmp_path, str(megabytes)], check=True
    )
    nearest = {"column": "v", "q": numbers[-1024:], "k": 1}
    assert lance.dataset(tmp_path).to_table(nearest=nearest)["_distance"].to_pylist() == [0]
    assert pennon.open(tmp_path).indexes()[0]["unindexed_rows"] == 0
