"""Searches of views, and the check of definitions against the registry and the indexes."""

import numpy as np
import pyarrow as pa
import pytest
from feast import Field, FileSource
from feast.types import Array, Float32, Int64, String
from projects import SHOP, USER, hours, view_of

import pennon
from pennon.feast import check, nearest
from pennon.text import Phrase

COUNT = 300
DISTANCES = {
    "L2": lambda vectors, query: ((vectors - query) ** 2).sum(1),
    "COSINE": lambda vectors, query: (
        1 - vectors @ query / np.linalg.norm(vectors, axis=1) / np.linalg.norm(query)
    ),
    "IP": lambda vectors, query: 1 - vectors @ query,
}


def write_vectors(project, name, length, index=None):
    vectors = np.random.default_rng(length).normal(size=(COUNT, length)).astype("float32")
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), length)
    data = {"user": range(COUNT), "ts": hours(*[1] * COUNT), "value": range(COUNT), "v": column}
    table = project.write(data, name)
    if index:
        table.create_index("v", "IVF_FLAT", metric=index, num_partitions=1)
    return vectors


def vector_view(project, name, length, metric, *, tags=None, **pin):
    vector = Field(
        name="vector",
        dtype=Array(Float32),
        vector_index=True,
        vector_length=length,
        vector_search_metric=metric,
    )
    source = project.source(None, name, field_mapping={"v": "vector"}, **pin)
    return view_of(source, name, schema=[Field(name="value", dtype=Int64), vector], tags=tags)


def test_each_view_is_searched_with_its_own_length_and_metric(project):
    cases = {"small": (4, "COSINE"), "large": (160, "L2"), "dots": (8, "IP")}
    vectors = {name: write_vectors(project, name, cases[name][0], "cosine") for name in cases}
    store = project.apply(*(vector_view(project, name, *cases[name]) for name in cases))
    for name, (_, metric) in cases.items():
        query = vectors[name][7] + 0.5
        job = nearest(store, name, query, 5)
        distances = DISTANCES[metric](vectors[name], query)
        hits = job.to_df()
        assert list(hits) == ["user", "ts", "value", "vector", "_distance"]
        assert hits["user"].tolist() == distances.argsort()[:5].tolist()
        np.testing.assert_allclose(hits["_distance"], np.sort(distances)[:5], atol=1e-4)
        assert job.versions == {name: 2}
    with pytest.raises(ValueError, match=r"4.*160|160.*4"):
        nearest(store, "large", vectors["small"][0])


def test_a_search_reads_the_pinned_version_and_takes_options(project):
    vectors = write_vectors(project, "items", 4)
    pinned = project.apply(vector_view(project, "items", 4, "euclidean", version=1))
    project.write({"other": [1]}, "items", mode="overwrite")
    job = nearest(pinned, "items", vectors[8:10], 1, features=[], prefilter="value >= 8")
    assert job.to_arrow().drop_columns("ts").to_pydict() == {
        "user": [8, 9],
        "_distance": [0, 0],
        "query_index": [0, 1],
    }


def test_vectors_in_plain_lists(project):
    lists = pa.array([[0, 0], [1, 1], None], pa.list_(pa.float32()))
    project.write(
        {"user": [1, 2, 3], "ts": hours(1, 1, 1), "value": [1, 2, 3], "v": lists}, "items"
    )
    store = project.apply(vector_view(project, "items", 2, "L2"))
    assert nearest(store, "items", [2, 2]).to_df()["user"].tolist() == [2, 1]


def history_store(project, users, times, vectors, *, index=None, **options):
    """`value` is a row's number."""
    column = pa.FixedSizeListArray.from_arrays(np.float32(vectors).ravel(), len(vectors[0]))
    data = {"user": users, "ts": hours(*times), "value": range(len(users)), "v": column}
    table = project.write(data, "items", max_rows_per_file=700, **options)
    if index:
        table.create_index("v", index, num_partitions=4)
    return table, project.apply(vector_view(project, "items", len(vectors[0]), "L2"))


def found(store, query, k=10, **options):
    return nearest(store, "items", query, k, **options).to_arrow()["value"].to_pylist()


def test_only_the_newest_row_of_each_key_is_searched(project):
    users, times = [1, 1, 2, 2, None, 3], [2, 1, 1, 1, 1, None]
    _, store = history_store(project, users, times, [[9], [0], [1], [5], [0], [0]])
    assert found(store, [0]) == found(store, iter([0]), 10**12) == [3, 0]
    assert found(store, [0], all_rows=True) == [1, 4, 5, 2, 3, 0]
    assert found(store, [0], prefilter="value IN (1, 2)") == []
    assert found(store, [0], 1, postfilter="value = 0") == []
    assert found(store, [0], 2, postfilter="value = 0 AND _distance > 80") == [0]
    assert found(store, [0], distance_range=(None, 30)) == [3]
    hits, every = (nearest(store, "items", [[0]], all_rows=each).to_arrow() for each in (0, 1))
    assert hits.schema == every.schema


@pytest.mark.parametrize("keys", [5, 60, 2000])
@pytest.mark.parametrize("index", [None, "IVF_FLAT"])
def test_searches_of_random_histories_agree_with_brute_force(project, keys, index):
    random, count = np.random.default_rng(keys), 4000
    users, times = random.integers(keys, size=count), random.integers(50, size=count)
    vectors = np.float32(random.normal(size=(count, 4)) + times[:, None] / 10)
    table, store = history_store(
        project, users, times.tolist(), vectors, index=index, enable_stable_row_ids=keys == 60
    )
    table.delete("value % 7 = 0")
    live = (row for row in np.argsort(times, kind="stable") if row % 7)
    newest = np.array(list({users[row]: row for row in live}.values()))
    queries = [[0] * 4, [5] * 4, [-9] * 4]  # among old rows, among new ones, and beyond the old
    for prefilter, rows in (None, newest), ("value % 3 = 0", newest[newest % 3 == 0]):
        expected = [rows[DISTANCES["L2"](vectors[rows], q).argsort()[:10]] for q in queries]
        options = {"prefilter": prefilter, "nprobes": 4}
        assert found(store, queries, **options) == np.concatenate(expected).tolist()
        for query, rows_of_query in zip(queries, expected, strict=True):
            assert found(store, query, **options) == rows_of_query.tolist()
            assert len(found(store, query, prefilter=prefilter, nprobes=1)) == len(rows_of_query)
    assert ("v_idx" in nearest(store, "items", queries).explain()) == bool(index)


def test_a_search_goes_on_where_the_keys_are_too_many_to_list(project, monkeypatch):
    monkeypatch.setattr("pennon.feast._newest._LONGEST_LIST", 1)
    vectors = np.arange(1000)[:, None]
    _, store = history_store(project, [1, 2] * 500, range(1000), vectors)
    assert found(store, [0], 3) == [998, 999]


def test_the_created_time_and_all_keys_tell_the_newest_row(project):
    data = {"user": [1, 1, 1], "shop": [1, 1, 2], "ts": hours(1, 1, 0), "at": hours(2, 1, 0)}
    data |= {"value": range(3), "v": [[3.0], [1.0], [2.0]]}
    source = project.source(data, created_timestamp_column="at")
    schema = [
        Field(name="value", dtype=Int64),
        Field(name="v", dtype=Array(Float32), vector_length=1),
    ]
    assert found(
        project.apply(view_of(source, "items", entities=[USER, SHOP], schema=schema)), [0]
    ) == [2, 0]
    assert found(project.apply(view_of(source, "items", entities=[], schema=schema)), [0]) == [
        1,
        2,
        0,
    ]


def test_wrong_searches(project):
    query = write_vectors(project, "items", 4)[0]
    store = project.apply(
        vector_view(project, "items", 4, "manhattan"),
        view_of(project.source(None, "items", name="plain"), "plain"),
        view_of(FileSource(name="old", path="old.parquet", timestamp_field="ts"), "old"),
    )
    for view, options, message in (
        ("items", {}, "'manhattan', which is none of"),
        ("items", {"metric": "l2"}, "comes from the feature view"),
        ("items", {"field": "v"}, "has no feature 'v'"),
        ("items", {"query": None}, "needs a vector, a full_text_query or both"),
        ("items", {"query": "a", "full_text_query": "b"}, "query must be a vector"),
        ("items", {"query": "a", "text_field": "words"}, "has no feature 'words'"),
        ("plain", {}, "declares 0 vectors"),
        ("old", {}, "not on a Lance source"),
    ):
        with pytest.raises(pennon.InvalidArgumentError, match=message):
            nearest(store, view, **{"query": query} | options)


def test_the_check_compares_with_the_registry_the_schema_and_the_index(project):
    write_vectors(project, "items", 4, "cosine")

    def findings(*views):
        return "\n".join(map(str, check(project.store, views)))

    def items(length=4, metric="COSINE", **options):
        return vector_view(project, "items", length, metric, **options)

    assert findings(items()) == "error: items: it is not in the registry"
    project.apply(items())
    assert check(project.store) == check(project.store, [items()]) == []
    assert findings() == "error: items: it is only in the registry"
    assert findings(items(metric="L2")).splitlines() == [
        "error: items: the vector_search_metric of 'vector' is L2 in the definition, but COSINE "
        "in the registry",
        "error: items: 'vector' has the metric l2, but the index 'v_idx' of items.lance at "
        "version 2 has cosine",
    ]
    assert findings(items(version=1)).splitlines() == [
        "error: items: the source is items.lance at version 1 in the definition, but items.lance "
        "at the latest version in the registry",
        "warning: items: items.lance at version 1 has no vector index on 'v', so searches read "
        "every row",
    ]
    assert "is 8 in the definition, but 4 in" in findings(items(8))
    assert "does not fit the feature view 'items'" in findings(items(8))
    assert "pennon.engine is spark in the" in findings(items(tags={"pennon.engine": "spark"}))
    assert "error: items: the source 'items': " in findings(items(tag="gone"))


def test_the_check_accepts_what_feast_inferred(project):
    source = project.source({"user": [1], "ts": hours(1), "value": ["a"]})
    store = project.apply(view_of(source, schema=[]))
    assert check(store, [view_of(source, schema=[])]) == []
    assert check(store, [view_of(source, schema={"value": String})]) == []


def test_the_check_notices_an_engine_on_another_source(project):
    parquet = FileSource(name="old", path="old.parquet", timestamp_field="ts")
    store = project.apply(view_of(parquet, tags={"pennon.engine": "spark"}))
    assert [finding.message for finding in check(store)] == ["its pennon tags need a LanceSource"]


@pytest.mark.parametrize(("key", "problem"), [("id", "'user' is missing"), ("user", "'user' is")])
def test_the_check_knows_the_keys_of_a_definition(project, key, problem):
    source = project.source({key: ["text"], "ts": hours(1), "value": [1]})
    (finding,) = check(project.apply_unchecked(view_of(source)), [view_of(source)])
    assert problem in finding.message


WORDS = ["red", "green", "blue", "flag", "banner", "pennant", "small", "large"]


@pytest.mark.parametrize(("keys", "is_indexed"), [(8, True), (150, True), (150, False)])
def test_text_and_hybrid_searches_rank_the_newest_rows(project, keys, is_indexed):
    random, count = np.random.default_rng(keys), 1500
    users, vectors = random.integers(keys, size=count), np.float32(random.normal(size=(count, 4)))
    texts = [" ".join(random.choice(WORDS, random.integers(1, 9))) for _ in users]
    data = {"user": users, "ts": hours(*range(count)), "value": range(count), "words": texts}
    data["v"] = pa.FixedSizeListArray.from_arrays(vectors.ravel(), 4)
    table = pennon.write(data, project.folder / "items.lance")
    if is_indexed:
        table = table.create_index("words", "INVERTED")
    schema = [
        Field(name="value", dtype=Int64),
        Field(name="text", dtype=String),
        Field(name="v", dtype=Array(Float32), vector_length=4, vector_search_metric="COSINE"),
    ]
    source = project.source(None, "items", field_mapping={"words": "text"})
    store = project.apply(view_of(source, "items", schema=schema))
    newest = f"value IN {tuple({user: row for row, user in enumerate(users)}.values())}"

    def agree(job, query):
        hits, expected = job.to_arrow(), query.to_arrow()
        assert hits.drop_columns(["user", "ts"]).to_pydict() == expected.to_pydict()
        return hits

    ours, theirs = {"features": ["value"], "text_field": "text"}, {"columns": ["value"]}
    for options in (
        {},
        {"offset": 3},
        {"postfilter": "value % 2 = 0"},
        {"prefilter": "value % 3 > 0"},
    ):
        among = options | {"prefilter": f"{newest} AND {options.get('prefilter', 'true')}"} | theirs
        for text in "red flag", Phrase("red flag"):
            agree(
                nearest(store, "items", text, 5, **ours, **options),
                table.search(text, 5, column="words", **among),
            )
        hybrid = {"k": 5, "full_text_query": "blue banner"}
        hits = agree(
            nearest(store, "items", vectors[0], **hybrid, **ours, **options),
            table.nearest("v", vectors[0], **hybrid, text_column="words", metric="cosine", **among),
        )
        assert hits.column_names[3:] == ["_relevance_score", "_distance", "_score"]
        agree(
            nearest(store, "items", vectors[0], 5, features=["value"], **options),
            table.nearest("v", vectors[0], 5, metric="cosine", **among),
        )
    every = nearest(store, "items", full_text_query="red", all_rows=True, **ours)
    assert len(agree(every, table.search("red", column="words", **theirs))) == 10
    assert len(nearest(store, "items", "absent", **ours).to_df()) == 0
