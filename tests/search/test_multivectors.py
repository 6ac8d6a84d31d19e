"""Multivector search, against brute force and against pylance."""

import json

import lance
import numpy as np
import pyarrow as pa
import pytest

import pennon

DIMENSION = 8
DISTANCES = {
    "l2": lambda q, v: ((q[:, None] - v[None]) ** 2).sum(2),
    "dot": lambda q, v: 1 - q @ v.T,
    "cosine": lambda q, v: 1 - unit(q) @ unit(v).T,
}


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def documents(count, seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 9, count)
    return [rng.standard_normal((size, DIMENSION)).astype("float32") for size in sizes]


def rows_of(vectors, first_id=0):
    kind = pa.list_(pa.list_(pa.float32(), DIMENSION))
    ids = range(first_id, first_id + len(vectors))
    return pa.table({"id": ids, "v": pa.array([v.tolist() for v in vectors], kind)})


def distances(vectors, query, metric):
    return np.array([DISTANCES[metric](query, v).min(1).sum() for v in vectors])


@pytest.mark.parametrize("metric", DISTANCES)
def test_distances_are_lances(tmp_path, metric):
    vectors, query = documents(600, 0), np.vstack(documents(2, 1))
    theirs = lance.write_dataset(rows_of(vectors), tmp_path, max_rows_per_file=250)
    search = pennon.open(tmp_path).nearest("v", query, metric=metric, columns=["id"])
    found, expected = search.to_arrow(), distances(vectors, query, metric)
    assert found.column_names == ["id", "_distance"]
    assert found["id"].to_pylist() == list(np.argsort(expected)[:10])
    judged = theirs.to_table(["id"], nearest={"column": "v", "q": query, "k": 10, "metric": metric})
    assert found["id"] == judged["id"]
    np.testing.assert_allclose(found["_distance"], judged["_distance"], atol=1e-4)
    plan = pennon.Plan.from_json(search.plan(splits=4).to_json())
    assert plan.finish([plan.execute(i) for i in range(len(plan.splits))]).to_arrow() == found


def test_what_has_no_distance_is_passed_over(tmp_path, cli):
    nan = float("nan")
    values = [None, [], [None, [1, 1]], [[nan, 0], [None, 0], [2, 2]], [[nan, 0]], [[0, 0], [3, 3]]]
    column = pa.array(values, pa.list_(pa.list_(pa.float32(), 2)))
    table = pennon.write(pa.table({"id": range(6), "v": column}), tmp_path / "t")
    found = table.nearest("v", [[0, 0], [3, 3]], columns=["id"]).to_arrow()
    assert found.to_pydict() == {"id": [5, 2, 3], "_distance": [0, 10, 10]}
    assert table.nearest("v", [1, 1], 1).to_arrow()["id"].to_pylist() == [2]
    lines = cli(
        "nearest", table.uri, "--like-row", 5, "--columns", "id", "--format", "jsonl"
    ).stdout
    assert [json.loads(line) for line in lines.splitlines()] == found.to_pylist()
    for row in range(5):
        assert "cannot be" in cli("nearest", table.uri, "--like-row", row, status=None).stderr
    with pytest.raises(pennon.InvalidArgumentError, match="holds vectors of 2"):
        table.nearest("v", [[1, 2, 3]])
    with pytest.raises(pennon.UnsupportedError, match="no multivector index"):
        table.create_index("v", "IVF_FLAT")


@pytest.mark.parametrize(
    ("kind", "settings", "stable"),
    [("IVF_FLAT", {}, True), ("IVF_PQ", {"num_sub_vectors": 4, "num_bits": 4}, False)],
)
def test_an_index_finds_the_candidates(tmp_path, kind, settings, stable):
    vectors = documents(2600, 0)
    theirs = lance.write_dataset(rows_of(vectors[:2500]), tmp_path, enable_stable_row_ids=stable)
    theirs.create_index("v", kind, metric="cosine", num_partitions=4, **settings)
    table = pennon.open(tmp_path).append(rows_of(vectors[2500:], 2500)).delete("id % 10 = 0")
    with pytest.warns(UserWarning, match="no multivector index"):
        table.update_indexes()
    recall = []
    for query, modulus in zip(documents(8, 1), [1, 2, 50, 1] * 2, strict=True):
        options = {"prefilter": f"id % {modulus} = {modulus - 1}", "columns": ["id"]}
        search = table.nearest("v", query, **options)
        found = search.to_arrow()
        ids = found["id"].to_pylist()
        assert len(set(ids)) == 10 and all(i % 10 and (i + 1) % modulus == 0 for i in ids)
        assert (search.counters["codes_scored"] > 0) == (modulus < 50)
        expected = distances([vectors[i] for i in ids], query, "cosine")
        np.testing.assert_allclose(found["_distance"], expected, atol=1e-4)
        exact = table.nearest("v", query, use_index=False, **options).to_arrow()["id"].to_pylist()
        recall.append(len({*ids} & {*exact}) / 10)
    assert np.mean(recall) > 0.9
    longest = max(range(1, 10), key=lambda i: len(vectors[i]))
    estimated = table.nearest("v", vectors[longest], rescore=False).to_arrow()
    assert longest in estimated["id"].to_pylist()
    assert table.nearest("v", vectors[7], 10**6).to_arrow().num_rows == table.count_rows()
