"""Hybrid search, against LanceDB and against a fusion of the two searches."""

import json

import lancedb
import numpy as np
import pyarrow as pa
import pytest
from lancedb.rerankers import RRFReranker

import pennon
import pennon.polars
from pennon.text import Match, Phrase
from support.tables import indexed

WORDS = ["amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heron"]
QUERY = indexed.points(1, 5)[0]
ADDED = ["_relevance_score", "_distance", "_score"]


def rows_of(count, first_id=0):
    """Each text has a length of its own, so that no two scores tie."""
    rng = np.random.default_rng(first_id)
    lengths = first_id + rng.permutation(count)
    texts = [" ".join([*rng.choice(WORDS, 2, replace=False), *["pad"] * n]) for n in lengths]
    rows = indexed.rows_of(indexed.points(count, first_id), first_id)
    return rows.append_column("text", pa.array(texts))


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("hybrid") / "t.lance"
    table = pennon.write(rows_of(300), path, max_rows_per_file=120)
    return table.create_index("text", "INVERTED").append(rows_of(40, 300)).delete("id % 17 = 0")


@pytest.mark.parametrize(("k", "prefilter"), [(10, None), (100, None), (25, "id % 3 = 0")])
def test_results_equal_lancedbs(table, k, prefilter):
    theirs = lancedb.connect(table.uri.removesuffix("/t.lance")).open_table("t")
    search = theirs.search(query_type="hybrid", vector_column_name="v", fts_columns="text")
    search = search.vector(QUERY).text("heron").limit(k).rerank(RRFReranker(return_score="all"))
    expected = (search.where(prefilter) if prefilter else search).to_arrow()
    options = {"full_text_query": "heron", "prefilter": prefilter, "columns": ["id"]}
    found = table.nearest("v", QUERY, k, **options).to_arrow()
    assert found.column_names == ["id", *ADDED]
    for name in ["id", "_relevance_score"]:
        assert found[name].to_pylist() == expected[name].to_pylist()
    for name in ["_distance", "_score"]:
        np.testing.assert_allclose(found[name].to_numpy(), expected[name].to_numpy(), rtol=1e-5)


def fused(table, text, depth, **options):
    rankings = [
        table.nearest("v", QUERY, depth, columns=["id"], **options),
        table.search(text, depth, columns=["id"], **options),
    ]
    relevance = {}
    for ranking in rankings:
        for rank, i in enumerate(ranking.to_arrow()["id"].to_pylist(), 1):
            relevance[i] = relevance.get(i, 0) + 1 / (60 + rank)
    return sorted(relevance, key=lambda i: -np.float32(relevance[i]))


@pytest.mark.parametrize("has_index", [False, True])
def test_pages_and_splits(table, tmp_path, has_index):
    if has_index:
        table = pennon.write(table.scan(), tmp_path / "t", max_rows_per_file=90)
        table = table.create_index("v", "IVF_SQ", num_partitions=4).append(rows_of(30, 340))
        table = table.create_index("text", "INVERTED")
    for text, prefilter in [("cedar grove", None), (Phrase("amber pad"), "id > 99"), ("no", None)]:
        ranking = fused(table, text, 100, prefilter=prefilter)
        for offset in (0, 30, 70):
            options = {"offset": offset, "prefilter": prefilter, "batch_size": 7}
            page = table.nearest("v", QUERY, 30, full_text_query=text, **options)
            rows = page.to_arrow()
            assert rows["id"].to_pylist() == ranking[offset : offset + 30]
            plan = pennon.Plan.from_json(page.plan(splits=4).to_json())
            outputs = [plan.execute(split) for split in range(len(plan.splits))]
            assert plan.finish(outputs).to_arrow() == rows


def test_the_postfilter_and_the_other_fronts(table, cli):
    options = {"full_text_query": Match("heron"), "text_column": "text", "columns": ["id"]}
    rows = table.nearest(QUERY, **options).to_arrow()
    matching = [row for row in rows.to_pylist() if row["_score"] is not None]
    assert 0 < len(matching) < 10
    search = table.nearest(QUERY, postfilter="_score > 0", **options)
    assert search.to_arrow().to_pylist() == matching
    assert "fuse the top 10 of both rankings" in search.explain()
    frame = pennon.polars.scan_nearest(table, query=QUERY, **options)
    assert frame.drop_nulls("_score").collect().to_dicts() == matching
    request = ("--query", ",".join(map(str, QUERY)), "--columns", "id", "--format", "jsonl")
    for command in [("nearest", table.uri, "--text", "heron"), ("search", table.uri, "heron")]:
        lines = cli(*command, *request).stdout.splitlines()
        assert [json.loads(line)["id"] for line in lines] == rows["id"].to_pylist()


def test_wrong_requests(table):
    with pytest.raises(pennon.UnsupportedError, match="one query vector, not 2") as refusal:
        table.nearest("v", [QUERY, QUERY], full_text_query="heron")
    assert refusal.value.reason == "hybrid_search"
    with pytest.raises(pennon.InvalidArgumentError, match="no text query"):
        table.nearest("v", QUERY, text_column="text")
    plan = table.nearest("v", QUERY, full_text_query="heron").plan(splits=2)
    first = plan.execute(0).to_arrow().replace_schema_metadata()
    with pytest.raises(pennon.InvalidArgumentError, match="twice"):
        plan.finish(dict.fromkeys(range(len(plan.splits)), first)).to_arrow()
