"""Exact nearest search, against brute force in float64 and against pylance."""

import json

import lance
import numpy as np
import pyarrow as pa
import pytest
from lance.arrow import BFloat16Type

import pennon
from support import run_python, write_table

FORMATS = ["2.0", "2.1", "2.2"]
METRICS = ["l2", "cosine", "dot"]
ELEMENTS = ["float32", "float16", "bfloat16", "float64", "int8", "uint8"]


def random_vectors(rows, dimension, element="float32", seed=0):
    """Float64 values that `element` holds exactly."""
    rng = np.random.default_rng(seed)
    if element in ("int8", "uint8"):
        return rng.integers(0, 256, (rows, dimension)).astype(element).astype(float)
    values = rng.standard_normal((rows, dimension))
    if element == "bfloat16":
        return (values.astype("float32").view("uint32") & 0xFFFF0000).view("float32").astype(float)
    return values.astype(element).astype(float)


def fixed_lists(vectors, element="float32"):
    if element == "bfloat16":
        halves = (vectors.astype("float32").view("uint32") >> 16).astype("uint16").ravel()
        parts = pa.ExtensionArray.from_storage(BFloat16Type(), pa.array(halves).view(pa.binary(2)))
    else:
        parts = pa.array(vectors.astype(element).ravel())
    return pa.FixedSizeListArray.from_arrays(parts, vectors.shape[1])


def write_vectors(path, column, **options):
    return write_table(path, {"id": np.arange(len(column)), "v": column}, **options)


def brute_force(vectors, query, metric):
    if metric == "hamming":
        return np.unpackbits(vectors.astype("uint8") ^ query.astype("uint8"), axis=1).sum(axis=1)
    if metric == "l2":
        return ((vectors - query) ** 2).sum(axis=1)
    if metric == "dot":
        return 1 - vectors @ query
    return 1 - vectors @ query / np.linalg.norm(vectors, axis=1) / np.linalg.norm(query)


def assert_nearest(result, vectors, query, k, metric="l2", among=None):
    """Rows may swap places only where their distances are within rounding of each other."""
    result = pa.table(result)
    distances = brute_force(vectors, query, metric)
    among = np.arange(len(vectors)) if among is None else np.flatnonzero(among)
    ids, found = result["id"].to_numpy(), result["_distance"].to_numpy()
    tolerance = 1e-6 * np.abs(distances).max()
    assert len(set(ids)) == len(ids) and set(ids) <= set(among)
    assert (np.diff(found) >= 0).all()
    np.testing.assert_allclose(found, distances[ids], rtol=0, atol=tolerance)
    np.testing.assert_allclose(found, np.sort(distances[among])[:k], rtol=0, atol=tolerance)


def ids_of(query):
    return query.to_arrow()["id"].to_pylist()


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize("element", ELEMENTS)
@pytest.mark.parametrize("dimension", [3, 131])
def test_each_element_type_and_metric(tmp_path, file_format, element, dimension):
    vectors = random_vectors(1500, dimension, element)
    column = fixed_lists(vectors, element)
    write_vectors(tmp_path, column, file_format=file_format, max_rows_per_file=1100)
    query = random_vectors(1, dimension, element, seed=1)[0]
    for metric in METRICS + ["hamming"] * (element == "uint8"):
        result = pennon.open(tmp_path).nearest("v", query, 25, metric=metric, columns=["id"])
        assert_nearest(result, vectors, query, 25, metric)


@pytest.mark.parametrize("stable_ids", [False, True])
@pytest.mark.parametrize(
    ("element", "metric"),
    [*(("float32", metric) for metric in METRICS), ("float16", "l2"), ("float64", "dot")],
)
def test_same_rows_as_pylance(tmp_path, element, metric, stable_ids):
    column = fixed_lists(random_vectors(2000, 48, element), element)
    peer = write_vectors(tmp_path, column, max_rows_per_file=700, enable_stable_row_ids=stable_ids)
    peer.delete("id % 3 = 1")
    query = random_vectors(1, 48, seed=1)[0]
    request = {"column": "v", "q": query, "k": 20, "metric": metric}
    for when, condition in [
        ("prefilter", None),
        ("prefilter", "id > 900"),
        ("postfilter", "id > 900"),
    ]:
        ours = pennon.open(tmp_path).nearest(
            "v", query, 20, metric=metric, columns=["id", "v", "_rowid"], **{when: condition}
        )
        ours = ours.to_arrow()
        theirs = peer.to_table(
            nearest=request, filter=condition, prefilter=when == "prefilter", with_row_id=True
        )
        assert ours.num_rows > 0
        assert ours.drop_columns("_distance").equals(theirs.select(["id", "v", "_rowid"]))
        np.testing.assert_allclose(ours["_distance"], theirs["_distance"], rtol=1e-5)


def test_hamming_is_the_default_for_bytes_and_agrees_with_pylance(tmp_path):
    vectors = random_vectors(500, 21, "uint8")
    peer = write_vectors(tmp_path, fixed_lists(vectors, "uint8"))
    query = vectors[7].astype("uint8")
    ours = pennon.open(tmp_path).nearest("v", query, 30).to_arrow()
    theirs = peer.to_table(nearest={"column": "v", "q": query, "k": 30, "metric": "hamming"})
    assert ours["_distance"].equals(theirs["_distance"])
    distances = brute_force(vectors, query, "hamming")
    assert ours["id"].to_pylist() == list(np.argsort(distances, kind="stable")[:30])


@pytest.fixture(scope="module", params=FORMATS)
def large(request, tmp_path_factory):
    """Fragments of several tasks and many blocks each, with scattered and adjacent deletions."""
    path = tmp_path_factory.mktemp("large")
    vectors = random_vectors(40_000, 160)
    peer = write_vectors(
        path, fixed_lists(vectors), file_format=request.param, max_rows_per_file=19_000
    )
    peer.delete("(id % 7 = 0 AND id < 25000) OR id BETWEEN 18000 AND 20000")
    ids = np.arange(len(vectors))
    live = ~((ids % 7 == 0) & (ids < 25_000) | (ids >= 18_000) & (ids <= 20_000))
    return pennon.open(path), vectors, live


@pytest.mark.parametrize("k", [1, 10, 5000, 2**40])
def test_deleted_rows_are_left_out_at_any_k(large, k):
    table, vectors, live = large
    result = table.nearest("v", vectors[14], k, columns=["id"])
    assert_nearest(result, vectors, vectors[14], k, among=live)


@pytest.mark.parametrize(
    ("condition", "passes"),
    [
        ("id % 100 = 3", lambda ids: ids % 100 == 3),
        ("id % 100 != 3", lambda ids: ids % 100 != 3),
        ("id >= 39996", lambda ids: ids >= 39_996),
        ("id < 0", lambda ids: ids < 0),
    ],
)
def test_a_prefilter_gives_k_rows_whenever_k_match(large, condition, passes):
    table, vectors, live = large
    result = table.nearest("v", vectors[3], 10, metric="cosine", prefilter=condition)
    among = live & passes(np.arange(len(vectors)))
    assert_nearest(result, vectors, vectors[3], 10, "cosine", among)


def test_a_postfilter_runs_on_the_k_results(large):
    table, vectors, _ = large
    nearest = table.nearest("v", vectors[1], 20).to_arrow()
    ids, bound = nearest["id"].to_pylist(), np.mean(nearest["_distance"][4:6].to_numpy())
    even = table.nearest("v", vectors[1], 20, columns=["id"], postfilter="id % 2 = 0")
    assert ids_of(even) == [i for i in ids if i % 2 == 0]
    assert ids_of(table.nearest("v", vectors[1], 20, postfilter=f"_distance < {bound}")) == ids[:5]


def test_many_queries_equal_single_ones(large):
    table, vectors, live = large
    queries = random_vectors(19, 160, seed=2)
    together = table.nearest("v", queries, 4, metric="dot", columns=["id"]).to_arrow()
    assert together.column_names == ["id", "_distance", "query_index"]
    assert together["query_index"].to_pylist() == [q for q in range(19) for _ in range(4)]
    for q, query in enumerate(queries):
        assert_nearest(together.slice(q * 4, 4), vectors, query, 4, "dot", live)
    alone = table.nearest("v", queries[18], 4, metric="dot", columns=["id"]).to_arrow()
    assert together.slice(72).drop_columns("query_index").equals(alone)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("options", [{}, {"prefilter": "id % 9 > 0"}, {"distance_range": (0.5, 9)}])
def test_a_shortlist_changes_no_bit_of_the_result(tmp_path, metric, options):
    vectors = np.round(random_vectors(20_000, 12))  # so that many tie
    vectors[5::700], vectors[6::700, 3], vectors[7::700] = 0, np.nan, 1e30
    column = pa.array([None if i % 50 == 1 else row for i, row in enumerate(vectors.tolist())])
    rows = pa.table({"id": np.arange(len(column)), "v": column.cast(pa.list_(pa.float32(), 12))})
    table = pennon.write(rows, tmp_path / "t")
    queries = np.round(random_vectors(35, 12, seed=3))
    queries[2] = 0

    def search(query):
        return table.nearest("v", query, 7, metric=metric, columns=["id"], **options).to_arrow()

    alone = pa.concat_tables(map(search, queries))
    assert search(queries).drop_columns("query_index").equals(alone)


def test_threads_change_no_bit_of_the_result(large):
    code = """
        import sys, pennon
        results = []
        for threads in (1, 2, 7):
            pennon.configure(threads=threads)
            query = pennon.open(sys.argv[1]).nearest("v", [[0.3] * 160, [-1] * 160], 500)
            results.append(query.to_arrow())
        print([result.num_rows for result in results if result.equals(results[0])])
    """
    assert run_python(code, large[0].uri) == "[1000, 1000, 1000]\n"


def test_the_scalar_kernels_find_the_same_rows(large, cli):
    table, vectors, live = large
    arguments = ["--column", "v", "--like-row", 0, "--columns", "id", "--format", "jsonl"]
    output = cli("nearest", table.uri, *arguments, env={"PENNON_SIMD": "off"}).stdout
    result = pa.Table.from_pylist([json.loads(line) for line in output.splitlines()])
    assert result.slice(0, 1).to_pylist() == [{"id": 1, "_distance": 0}]  # id 0 is deleted
    assert_nearest(result, vectors, vectors[1], 10, among=live)


@pytest.mark.parametrize("stable_ids", [False, True])
def test_ties_go_to_the_lower_row_id(tmp_path, stable_ids):
    column = fixed_lists(np.ones((30_000, 2)))
    peer = write_vectors(tmp_path, column, max_rows_per_file=700, enable_stable_row_ids=stable_ids)
    # The rows move to the end of the table; only stable ids move with them.
    peer.update({"id": "id"}, where="id IN (0, 2)")
    expected = [0, 1, 2, 3] if stable_ids else [1, 3, 4, 5]
    assert ids_of(pennon.open(tmp_path).nearest("v", [0, 0], 4)) == expected


LIST_TYPES = {
    "fixed": pa.list_(pa.float32(), 2),
    "plain": pa.list_(pa.float32()),
    "large": pa.large_list(pa.float64()),
}
NAN, INF = float("nan"), float("inf")


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize("kind", LIST_TYPES)
def test_null_nan_and_zero_vectors_are_left_out(tmp_path, file_format, kind):
    rows = [None, [1, 0], [1, None], [NAN, 0], [0, 0], None, [-3, 4], [None, None]]
    write_vectors(tmp_path, pa.array(rows, LIST_TYPES[kind]), file_format=file_format)

    def found(metric, query=(1, 0)):
        result = pennon.open(tmp_path).nearest("v", query, 10, metric=metric).to_arrow()
        return [(row["id"], row["_distance"]) for row in result.to_pylist()]

    assert found("l2") == [(1, 0), (4, 1), (6, 32)]
    assert found("dot") == [(1, 0), (4, 1), (6, 4)]
    assert found("cosine") == [(1, 0), (6, pytest.approx(1.6))]
    assert found("cosine", (0, 0)) == []


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize("kind", [pa.list_(pa.float32(), 70), pa.list_(pa.float32())], ids=str)
def test_nulls_among_many_blocks_inside_structs(tmp_path, file_format, kind):
    vectors, ids = random_vectors(3000, 70), np.arange(3000)
    rows = [None if i % 5 == 0 else list(vector) for i, vector in enumerate(vectors)]
    for i in range(1, 3000, 50):
        rows[i][i % 70] = None
    # Format 2.0 cannot store that a struct is null.
    null_struct = (ids % 11 == 0) & (file_format != "2.0")
    inner = pa.StructArray.from_arrays(
        [pa.array(ids), pa.array(rows, kind)], ["n", "v"], mask=pa.array(null_struct)
    )
    outer = pa.StructArray.from_arrays([inner, pa.array(ids)], ["inner", "m"])
    write_table(tmp_path, {"id": ids, "outer": outer}, file_format=file_format)
    usable = (ids % 5 != 0) & (ids % 50 != 1) & ~null_struct
    for prefilter, among in [(None, usable), ("id % 3 = 0", usable & (ids % 3 == 0))]:
        result = pennon.open(tmp_path).nearest(
            "outer.inner.v", vectors[0], 3000, prefilter=prefilter, columns=["id"]
        )
        assert_nearest(result, vectors, vectors[0], 3000, among=among)


def test_an_infinite_distance_sorts_last(tmp_path):
    write_vectors(tmp_path, pa.array([[INF, 0], [3e38, 0], [5, 0]], LIST_TYPES["fixed"]))
    table = pennon.open(tmp_path)
    assert ids_of(table.nearest("v", [1, 0])) == [2, 0, 1]
    assert ids_of(table.nearest("v", [1, 0], metric="cosine")) == [1, 2]


def test_a_list_of_another_length_is_an_error_only_if_it_is_searched(tmp_path):
    peer = write_vectors(tmp_path, pa.array([[1, 2], [1, 2, 3], [], [3, 4]], LIST_TYPES["plain"]))
    table = pennon.open(tmp_path)
    for prefilter, length in [(None, 3), ("id != 1", 0)]:
        with pytest.raises(pennon.InvalidArgumentError, match=f"has 2 .*'v'.* of {length};"):
            table.nearest("v", [3, 3], prefilter=prefilter).to_arrow()
    assert ids_of(table.nearest("v", [3, 3], prefilter="id IN (0, 3)")) == [3, 0]
    peer.delete("id IN (1, 2)")
    assert ids_of(pennon.open(tmp_path).nearest("v", [3, 3])) == [3, 0]


def test_no_rows_and_a_column_that_older_fragments_lack(tmp_path):
    peer = write_table(tmp_path, {"id": [0, 1]})
    peer.add_columns(pa.field("v", LIST_TYPES["fixed"]))
    assert ids_of(pennon.open(tmp_path).nearest("v", [0, 0])) == []
    write_table(tmp_path, {"id": [2], "v": fixed_lists(np.ones((1, 2)))}, mode="append")
    assert ids_of(pennon.open(tmp_path).nearest("v", [0, 0])) == [2]
    lance.dataset(tmp_path).delete("true")
    empty = pennon.open(tmp_path).nearest("v", [0, 0]).to_arrow()
    assert (empty.num_rows, empty.column_names) == (0, ["id", "v", "_distance"])
    assert empty.schema.field("_distance").type == pa.float32()


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    path = tmp_path_factory.mktemp("mixed")
    columns = {
        "id": [0, 1, 2],
        "v": pa.array([[1, 2], None, [NAN, 1]], LIST_TYPES["fixed"]),
        "half": fixed_lists(np.ones((3, 2)), "float16"),
        "bytes": fixed_lists(np.ones((3, 2)), "uint8"),
        "words": [["a", "b"]] * 3,
        "several": pa.array([[[1, 2]]] * 3, pa.list_(LIST_TYPES["fixed"])),
    }
    write_table(path, columns)
    return pennon.open(path)


def test_a_metric_may_be_in_any_letter_case(mixed):
    result = mixed.nearest("v", [2, 4], metric="CoSiNe").to_arrow()
    assert result["_distance"].to_pylist() == [0]


@pytest.mark.parametrize(
    ("column", "query", "metric", "message"),
    [
        ("id", [1, 2], None, "'id' holds int64, not vectors.* float32"),
        ("words", [1, 2], None, "'words' holds list<string>, not vectors"),
        ("v", [1, 2, 3], None, "query has 3 numbers, but column 'v' holds vectors of 2"),
        ("v", [], None, "query"),
        ("v", [1, 2], "manhattan", "'manhattan'.* l2, cosine, dot and hamming"),
        ("v", [1, 2], "hamming", "needs vectors of uint8"),
        ("v", [1, NAN], None, "finite"),
        ("v", [[1, 2], [-INF, 2]], "dot", "finite"),
        ("half", [1, 1e5], None, "100000 at index 1, beyond float16"),
        ("bytes", [1, 0.5], None, "whole numbers from 0 to 255"),
    ],
)
def test_a_wrong_request_names_its_cause(mixed, column, query, metric, message):
    with pytest.raises(pennon.InvalidArgumentError, match=message):
        mixed.nearest(column, query, metric=metric).to_arrow()


def test_only_the_one_vector_column_may_go_unnamed(mixed, tmp_path):
    with pytest.raises(pennon.InvalidArgumentError, match="one of: v, half, bytes, several$"):
        mixed.nearest([1, 2])
    rows = pa.table({"id": [0, 1], "image": [{"v": [0.0, 0.0]}, {"v": [1.0, 2.0]}]})
    table = pennon.write(rows, tmp_path / "one")
    for hits in [table.nearest([1, 2], k=1), table.nearest(query=[1, 2], k=1)]:
        assert hits.to_arrow()["id"].to_pylist() == [1]
    with pytest.raises(pennon.InvalidArgumentError, match="no vector column"):
        pennon.write(rows.select(["id"]), tmp_path / "none").nearest([1, 2])


@pytest.mark.parametrize("row", [1, 2])
def test_a_null_or_nan_vector_cannot_be_the_query(mixed, cli, row):
    result = cli("nearest", mixed.uri, "--column", "v", "--like-row", row, status=None)
    assert result.returncode in (1, 2)
    assert f"row {row} cannot be the query" in result.stderr
