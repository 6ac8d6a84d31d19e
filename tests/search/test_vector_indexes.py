"""Searches through each kind of vector index, against exact searches and against pylance."""

import io
import json
import pickle
from functools import cache

import lance
import numpy as np
import pyarrow as pa
import pytest

import pennon
from support import run_python
from support.command import json_rows, message_of
from support.tables.indexed import (
    KINDS,
    add_index,
    assert_true_rows,
    indexed,
    pairs,
    points,
    recall,
    rows_of,
    search,
)

ROWS = 6000
QUERIES = points(30, seed=2)
METRICS = ["l2", "cosine", "dot"]


def is_graph(kind):
    return kind.startswith("hnsw")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @cache
    def build(kind, metric="l2"):
        path = tmp_path_factory.mktemp("indexed") / "t.lance"
        theirs = indexed(path, points(ROWS, seed=1), kind, 2 if is_graph(kind) else 16, metric)
        return pennon.open(path), theirs

    return build


def pylance_search(table, queries, **options):
    parts = []
    for number, query in enumerate(queries):
        nearest = {"column": "v", "q": query, "k": 10, **options}
        part = table.to_table(columns=["id", "_distance"], nearest=nearest)
        parts.append(part.append_column("query_index", [[number] * part.num_rows]))
    return pa.concat_tables(parts)


def assert_estimates_agree(ours, theirs, scale, tolerance):
    expected = dict(zip(pairs(theirs), theirs["_distance"].to_numpy() * scale, strict=True))
    found = dict(zip(pairs(ours), ours["_distance"].to_numpy(), strict=True))
    shared = sorted(expected.keys() & found.keys())
    assert len(shared) > ours.num_rows * 0.6
    np.testing.assert_allclose(
        [found[pair] for pair in shared], [expected[pair] for pair in shared], rtol=tolerance
    )


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_finds_the_nearest_rows(built, kind, metric):
    table, theirs = built(kind, metric)
    exact = search(table, QUERIES, use_index=False, metric=metric)
    query = table.nearest("v", QUERIES, columns=["id"])
    untuned = query.to_arrow()
    assert f"v_idx ({KINDS[kind][0]}) for {ROWS} of {ROWS} rows" in query.explain()
    assert query.counters["partitions_probed"] >= len(QUERIES)
    assert recall(untuned, exact) >= 0.9
    assert_true_rows(table, QUERIES[:3], untuned[:30], metric=metric)

    tuning = {"nprobes": 2, "ef": 60}
    refined = recall(search(table, QUERIES, refine_factor=3, **tuning), exact)
    # Walks start from different rows, and rounding orders near ties differently.
    margin = 0.08 if is_graph(kind) else 0.03
    assert (
        refined
        >= recall(pylance_search(theirs, QUERIES, refine_factor=3, **tuning), exact) - margin
    )

    # pylance gives twice the cosine distance, unless it has the vectors themselves.
    scale = 0.5 if metric == "cosine" and "flat" not in kind else 1
    estimates = search(table, QUERIES, rescore=False, **tuning)
    tolerance = 0.15 if kind == "rq" else 0.05 if "sq" in kind else 1e-3
    assert_estimates_agree(estimates, pylance_search(theirs, QUERIES, **tuning), scale, tolerance)


@pytest.mark.parametrize(
    ("bits", "dimension", "options"),
    [(bits, 72, {}) for bits in range(1, 10)] + [(5, 64, {"rotation_type": "matrix"})],
)
def test_rq_estimates_sharpen_with_every_bit(tmp_path, bits, dimension, options):
    vectors, queries = points(1000, 1, dimension), points(5, 2, dimension)
    indexed(tmp_path, vectors, "rq", 3, num_bits=bits, **options)
    table = pennon.open(tmp_path)
    found = search(table, queries, 1000, rescore=False)
    offsets = vectors[found["id"].to_numpy()] - queries[found["query_index"].to_numpy()]
    true = (offsets**2).sum(axis=1)
    assert found.num_rows == 5000
    assert np.abs(found["_distance"].to_numpy() - true).mean() < true.mean() * 0.25 / 2**bits
    assert recall(search(table, queries), search(table, queries, use_index=False)) >= 0.9


@pytest.mark.parametrize("kind", ["flat", "pq", "sq", "rq"])
@pytest.mark.parametrize("element", ["float16", "float64"])
def test_other_floats(tmp_path, element, kind):
    indexed(tmp_path, points(1500, 1).astype(element), kind, 4)
    table = pennon.open(tmp_path)
    found = search(table, QUERIES)
    assert table.indexes()[0]["usable"]
    assert recall(found, search(table, QUERIES, use_index=False)) >= 0.9
    assert_true_rows(table, QUERIES[:3], found[:30])


@pytest.mark.parametrize("kind", ["flat", "hnsw-flat"])
def test_hamming(tmp_path, kind):
    indexed(tmp_path, np.packbits(points(3000, 1, 200) > 0.3, axis=1), kind, 3, "hamming")
    table = pennon.open(tmp_path)
    queries = np.packbits(points(20, 2, 200) > 0.3, axis=1)
    query = table.nearest("v", queries, columns=["id"], ef=40)
    found, exact = query.to_arrow(), search(table, queries, use_index=False)
    assert query.counters["partitions_probed"]
    assert np.mean(found["_distance"].to_numpy() == exact["_distance"].to_numpy()) >= 0.85
    assert_true_rows(table, queries, found)


@pytest.mark.parametrize("file_format", ["2.0", "2.1"])
@pytest.mark.parametrize("kind", ["pq", "hnsw-sq"])
def test_index_files_of_other_formats(tmp_path, file_format, kind):
    rows = rows_of(points(1500, 1))
    add_index(lance.write_dataset(rows, tmp_path, data_storage_version=file_format), kind, 2)
    table = pennon.open(tmp_path)
    assert table.indexes()[0]["usable"]
    assert recall(search(table, QUERIES, ef=50), search(table, QUERIES, use_index=False)) >= 0.8


def test_data_without_clusters_makes_the_search_go_further(tmp_path):
    rng = np.random.default_rng(3)
    indexed(tmp_path, rng.standard_normal((ROWS, 64), dtype=np.float32), "pq", 64)
    table, queries = pennon.open(tmp_path), rng.standard_normal((30, 64))
    exact = search(table, queries, use_index=False)
    assert recall(search(table, queries), exact) >= 0.9
    assert recall(search(table, queries, nprobes=8, refine_factor=5), exact) < 0.7


def test_coarse_codes_make_the_rescoring_go_further(built):
    table, queries = built("pq")[0], points(200, seed=4)
    exact = search(table, queries, use_index=False)
    thorough = recall(search(table, queries, refine_factor=64), exact)
    few_at_a_time = [
        recall(search(table, some), search(table, some, use_index=False))
        for some in np.split(queries, 8)
    ]
    assert np.mean(few_at_a_time) >= thorough - 0.035


def test_many_queries_are_answered_by_the_cheaper_search(built, tmp_path):
    def partitions(table, queries, **options):
        query = table.nearest("v", queries, columns=["id"], **options)
        return query.to_arrow(), query.counters["partitions_probed"]

    coarse, queries = built("pq")[0], points(200, seed=4)
    found, probed = partitions(coarse, queries)
    assert found == search(coarse, queries, use_index=False)
    assert probed == partitions(coarse, queries[:4])[1]
    assert partitions(coarse, queries, nprobes=1)[1] >= len(queries)

    centres = points(256, seed=5) * 100
    vectors = np.repeat(centres, 400, axis=0) + points(256 * 400, seed=6)
    add_index(lance.write_dataset(rows_of(vectors), tmp_path), "flat", 256, ivf_centroids=centres)
    assert partitions(pennon.open(tmp_path), centres[:200])[1] >= 200


@pytest.mark.parametrize("kind", [kind for kind in KINDS if is_graph(kind)])
def test_graphs_are_walked(built, kind):
    def scored(ef):
        query = built(kind)[0].nearest("v", QUERIES, nprobes=2, ef=ef, rescore=False)
        query.to_arrow()
        return query.counters["codes_scored"] / len(QUERIES)

    assert scored(10) < scored(100) < ROWS / 2
    assert scored(ROWS) == ROWS


def test_nprobes_and_refine_factor_are_obeyed(built):
    query = built("pq")[0].nearest("v", QUERIES[0], 5, columns=[], nprobes=3, refine_factor=7)
    assert query.to_arrow().num_rows == 5
    assert query.counters["partitions_probed"] == 3
    assert query.counters["rows_decoded"] == 35


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("prefilter", ["`group` = 7", "`group` < 20", "id < 4", "id < 0"])
def test_a_prefilter_gives_k_rows_whenever_k_match(built, kind, prefilter):
    table = built(kind)[0]
    exact = search(table, QUERIES, prefilter=prefilter, use_index=False)
    query = table.nearest("v", QUERIES, columns=["id"], prefilter=prefilter)
    untuned = query.to_arrow()
    if table.count_rows(prefilter) < 1000:
        assert untuned == exact
        assert query.counters["partitions_probed"] == 0
    else:
        assert recall(untuned, exact) >= 0.9
        assert query.counters["partitions_probed"] > 0
    found = search(table, QUERIES[:4], prefilter=prefilter, nprobes=1, ef=10)
    assert found.num_rows == 4 * min(10, table.count_rows(prefilter))
    assert_true_rows(table, QUERIES[:4], found, prefilter=prefilter)


@pytest.mark.parametrize("kind", ["pq", "rq", "hnsw-sq"])
def test_a_prefilter_whose_rows_all_lie_far_from_the_query(tmp_path, kind):
    vectors = points(60_000 if kind == "rq" else ROWS, 1, 16)
    vectors = vectors[np.argsort(vectors[:, 0])]
    vectors[-1200:] += 20  # 2% of the largest table
    indexed(tmp_path, vectors, kind, 1 if is_graph(kind) else 16)
    table, prefilter = pennon.open(tmp_path), f"id >= {len(vectors) - 1200}"
    query = table.nearest("v", vectors[:2], columns=["id"], prefilter=prefilter, nprobes=1, ef=10)
    found = query.to_arrow()
    assert found.num_rows == 20
    assert query.counters["codes_scored"] > 0
    assert_true_rows(table, vectors[:2], found, prefilter=prefilter)


@pytest.mark.parametrize("kind", ["pq4", "rq", "hnsw-sq"])
@pytest.mark.parametrize("options", [{}, {"nprobes": 1}, {"refine_factor": 2**62}])
def test_a_large_k_ranks_the_whole_table(built, kind, options):
    table = built(kind)[0]
    exact = search(table, QUERIES[:2], 2**62, use_index=False)
    assert search(table, QUERIES[:2], 2**62, **options) == exact


@pytest.mark.parametrize("kind", ["flat", "pq", "rq", "hnsw-sq"])
def test_a_distance_range(built, kind):
    table, query = built(kind)[0], QUERIES[:1]
    ranked = search(table, query, ROWS, use_index=False)
    at = ranked["_distance"].to_pylist()
    for first, end in [(0, 4), (0, 500), (3, 8), (60, ROWS), (900, 905), (5, 5)]:
        bounds = (at[first] if first else None, at[end] if end < ROWS else None)
        expected = ranked[first : min(end, first + 10)]
        assert search(table, query, distance_range=bounds, use_index=False) == expected
        found = search(table, query, distance_range=bounds)
        assert_true_rows(table, query, found, distance_range=bounds)
        assert len(set(pairs(found)) & set(pairs(expected))) >= expected.num_rows / 2
    estimates = search(table, query, distance_range=(at[60], at[900]), rescore=False)["_distance"]
    assert len(estimates) == 10
    assert all(at[60] <= estimate < at[900] for estimate in estimates.to_pylist())


@pytest.mark.parametrize("kind", ["pq", "rq", "hnsw-sq"])
def test_the_answer_depends_on_neither_threads_nor_cache_nor_other_queries(built, kind):
    table = built(kind)[0]
    together = search(table, QUERIES[:6])["id"].to_pylist()
    assert together == [i for q in QUERIES[:6] for i in search(table, q)["id"].to_pylist()]
    script = f"""
import pennon
for options in ({{"threads": 1, "cache": 1}}, {{"threads": 5}}):
    pennon.configure(**options)
    hits = pennon.open({table.uri!r}).nearest("v", {QUERIES[:6].tolist()}).to_arrow()
    assert hits["id"].to_pylist() == {together}
"""
    run_python(script)


def test_the_metric_is_the_indexs_and_another_means_an_exact_search(built):
    table = built("pq", "dot")[0]
    for options in [{}, {"use_index": False}]:
        assert " by dot" in table.nearest("v", QUERIES[0], **options).explain()
    query = table.nearest("v", QUERIES, columns=["id"], metric="L2", nprobes=1, rescore=False)
    assert query.to_arrow() == search(table, QUERIES, metric="l2", use_index=False)
    assert query.counters["partitions_probed"] == 0
    assert "skipped     v_idx (VECTOR): its metric is dot" in query.explain()


def test_the_index_with_the_metric_asked_for_is_chosen(tmp_path):
    theirs = indexed(tmp_path, points(600, 1), "flat", 2, "l2", name="a")
    add_index(theirs, "sq", 2, "cosine", name="b")
    table = pennon.open(tmp_path)
    assert "indexes     b (IVF_SQ)" in table.nearest("v", QUERIES, metric="cosine").explain()
    assert "indexes     a (IVF_FLAT)" in table.nearest("v", QUERIES).explain()


def test_cosine_estimates_are_on_the_scale_of_an_exact_search(built):
    table = built("pq", "cosine")[0]
    estimates = search(table, QUERIES, rescore=False)["_distance"].to_numpy()
    exact = search(table, QUERIES, use_index=False)["_distance"].to_numpy()
    assert 0.6 < estimates.mean() / exact.mean() < 1.3


@pytest.mark.parametrize("kind", ["flat", "sq", "rq"])
def test_vectors_without_a_distance_are_left_out(tmp_path, kind):
    vectors = points(600, 1).tolist()
    vectors[:3] = None, [0.0] * 64, [float("nan"), *vectors[2][1:]]
    rows = pa.table({"id": range(600), "v": pa.array(vectors, pa.list_(pa.float32(), 64))})
    add_index(lance.write_dataset(rows, tmp_path), kind, 2, "cosine")
    table = pennon.open(tmp_path)
    for rescore in (True, False):
        found = search(table, QUERIES[0], 600, rescore=rescore)
        assert sorted(found["id"].to_pylist()) == list(range(3, 600))
        assert search(table, [0] * 64, rescore=rescore).num_rows == 0


def test_vectors_inside_a_struct(tmp_path):
    flat = rows_of(points(600, 1))
    rows = pa.table({"id": flat["id"], "image": flat.select(["group", "v"]).to_struct_array()})
    lance.write_dataset(rows, tmp_path).create_index("image.v", "IVF_FLAT", num_partitions=2)
    table = pennon.open(tmp_path)
    query = table.nearest("image.v", QUERIES)
    assert query.to_arrow() == table.nearest("image.v", QUERIES, use_index=False).to_arrow()
    assert query.counters["partitions_probed"]
    assert table.indexes()[0]["columns"] == "image.v"


def test_plans_keep_the_tuning(built):
    table = built("hnsw-sq")[0]
    options = {"nprobes": 1, "ef": 33, "rescore": False, "distance_range": (0.1, 1e3)}
    query = table.nearest("v", QUERIES, **options)
    text = query.plan().to_json()
    assert json.loads(text)["nearest"]["index"] == {
        "name": "v_idx",
        "type": "IVF_HNSW_SQ",
        "nprobes": 1,
        "refine_factor": None,
        "ef": 33,
        "rescore": False,
    }
    plan = pennon.Plan.from_json(text)
    assert plan.to_json() == text
    assert plan.execute().to_arrow() == query.to_arrow()
    assert pickle.loads(pickle.dumps(query)).to_arrow() == query.to_arrow()
    with pytest.raises(pennon.InvalidArgumentError, match="names the index 'other'"):
        pennon.Plan.from_json(text.replace("v_idx", "other")).execute().to_arrow()

    exact = pennon.Plan.from_json(table.nearest("v", QUERIES, use_index=False).plan().to_json())
    run = exact.execute()
    run.to_arrow()
    assert run.counters["partitions_probed"] == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"nprobes": 0}, "nprobes"),
        ({"refine_factor": -1}, "refine_factor"),
        ({"ef": 0}, "ef"),
        ({"refine_factor": 2, "rescore": False}, "rescoring is off"),
        ({"distance_range": (2, 1)}, "starts at 2, after its end at 1"),
        ({"distance_range": (float("nan"), 1)}, "no distance"),
        ({"distance_range": (1,)}, "a pair"),
    ],
)
def test_wrong_tuning_is_refused(built, options, words):
    with pytest.raises(pennon.InvalidArgumentError, match=words):
        built("flat")[0].nearest("v", QUERIES, **options)


def test_the_command(built, cli):
    table = built("hnsw-pq", "cosine")[0]
    assert json_rows(cli("indexes", table.uri, "--format", "jsonl")) == table.indexes()
    assert table.indexes() == [
        {
            "name": "v_idx",
            "type": "IVF_HNSW_PQ",
            "columns": "v",
            "metric": "cosine",
            "segments": 1,
            "indexed_rows": ROWS,
            "unindexed_rows": 0,
            "usable": True,
            "problem": None,
        }
    ]
    call = ["nearest", table.uri, "--column", "v", "--like-row", 5, "--columns", "id"]
    query = table.take([5]).to_arrow()["v"][0].as_py()
    for flags, options in [
        ("--nprobes 1 --ef 25 --refine-factor 2", {"nprobes": 1, "ef": 25, "refine_factor": 2}),
        ("--no-rescore", {"rescore": False}),
        (
            "--exact --min-distance .2 --max-distance 1",
            {"use_index": False, "distance_range": (0.2, 1)},
        ),
    ]:
        result = cli(*call, *flags.split(), "--format", "arrow", "--stats", text=False)
        assert pa.ipc.open_stream(io.BytesIO(result.stdout)).read_all() == search(
            table, query, **options
        )
        assert (b"codes scored" in result.stderr) == ("--exact" not in flags)
    assert "takes a number" in message_of(cli(*call, "--max-distance", "far", status=2))
