"""Text searches find what brute force finds, and what pylance does, however they are run."""

import random

import lance
import pyarrow as pa
import pytest
from lance import query as theirs

import pennon
from pennon.text import Boolean, Boost, Match, MultiMatch, Phrase
from support.rounds import rounds
from support.text_index import corpus
from support.text_model import Model, by_id, close_to, random_query, random_text

COLUMNS = ["title", "body"]
SCHEMA = pa.schema({"id": pa.int64(), "title": pa.string(), "body": pa.large_string()})
FORMATS = {"1": {"format_version": 1}, "2": {}, "wide": {"format_version": 3, "block_size": 256}}


def random_rows(rng, first, count):
    return [
        {"id": i, "title": random_text(rng, 4), "body": random_text(rng)}
        for i in range(first, first + count)
    ]


def table_of(rows):
    return pa.Table.from_pylist(rows, SCHEMA)


def random_history(rng, path, seed):
    """Two segments, rows that neither has, and deletions and updates after each."""
    rows = random_rows(rng, 0, 400)
    table = lance.write_dataset(
        table_of(rows), path, max_rows_per_file=150, enable_stable_row_ids=seed % 2 == 1
    )
    for column in COLUMNS:
        options = FORMATS["1" if seed % 3 == 2 else "2"]
        table.create_scalar_index(column, "INVERTED", with_position=True, **options)
    live, indexed, fresh = {row["id"]: row for row in rows}, list(rows), set()
    for first in (400, 500):
        more = random_rows(rng, first, 60)
        table.insert(table_of(more))
        live |= {row["id"]: row for row in more}
        gone, changed = rng.sample(sorted(live), 30), rng.sample(sorted(live), 10)
        table.delete(f"id IN {tuple(gone)}")
        table.update({"title": "'w1 w0'", "body": "'w2 the w0'"}, f"id IN {tuple(changed)}")
        live |= {i: {"id": i, "title": "w1 w0", "body": "w2 the w0"} for i in changed}
        live = {i: row for i, row in live.items() if i not in gone}
        fresh = {*changed, *range(first, first + 60)} & set(live)
        if first == 400:
            table.optimize.optimize_indices(num_indices_to_merge=0)
            indexed += [live[i] for i in fresh]
    return Model(list(live.values()), indexed + [live[i] for i in fresh])


def check_ways_to_run(ds, query, rng):
    """The ranking is one, whatever is pruned, filtered or split."""
    columns = ["id", "_rowid"]
    ranking = ds.search(query, None, columns=columns).to_arrow()
    assert ranking == ranking.sort_by([("_score", "descending"), ("_rowid", "ascending")])
    k, offset = rng.choice([1, 3, 10, 50]), rng.choice([0, 0, 7])
    assert ds.search(query, k, columns=columns, offset=offset).to_arrow() == ranking[offset:][:k]
    options = {"prefilter": "id % 3 != 0", "postfilter": "id % 2 = 0", "offset": offset}
    filtered = ds.search(query, k, columns=columns, **options)
    page = [row for row in ranking.to_pylist() if row["id"] % 3][offset:][:k]
    assert filtered.to_arrow().to_pylist() == [row for row in page if row["id"] % 2 == 0]
    plan = pennon.Plan.from_json(filtered.plan(splits=3).to_json())
    outputs = [plan.execute(split.index).to_arrow() for split in plan.splits]
    assert plan.finish(outputs).to_arrow() == filtered.to_arrow()
    return by_id(ranking)


@pytest.mark.parametrize("seed", range(rounds(3)))
def test_random_histories(tmp_path, seed):
    rng = random.Random(seed)
    model = random_history(rng, tmp_path, seed)
    ds = pennon.open(tmp_path)
    for _ in range(30):
        query = random_query(rng, COLUMNS)
        assert check_ways_to_run(ds, query, rng) == model.scores(query), query


@pytest.mark.parametrize("seed", range(rounds(1)))
def test_without_an_index(tmp_path, seed):
    rng = random.Random(seed)
    rows = random_rows(rng, 0, 300)
    ds = pennon.write(table_of(rows), tmp_path / "t", max_rows_per_file=70).delete("id < 20")
    model = Model(rows[20:], rows[20:])
    for _ in range(30):
        query = random_query(rng, COLUMNS)
        assert check_ways_to_run(ds, query, rng) == model.scores(query), query


@pytest.fixture(scope="module", params=FORMATS)
def large(request, tmp_path_factory):
    """Several windows of documents, full blocks, and a document with groups of positions."""
    rng, path = random.Random(5), tmp_path_factory.mktemp("large")
    rows = random_rows(rng, 0, 10_000)
    rows[77]["body"] = "w0 w1 " * 300 + "w9"
    table = lance.write_dataset(table_of(rows), path, max_rows_per_file=4000)
    for column in COLUMNS:
        table.create_scalar_index(column, "INVERTED", with_position=True, **FORMATS[request.param])
    table.delete("id % 50 = 1")
    return table, pennon.open(path)


def test_scores_are_those_of_pylance(large):
    table, ds = large
    both = theirs.FullTextOperator.AND
    first, second = theirs.MatchQuery("w5", "body"), theirs.MatchQuery("жк3", "title")
    occur = theirs.Occur
    for ours, query in [
        (Match("w0", "body"), theirs.MatchQuery("w0", "body")),
        (Match("W7 wx3 w7", "body", boost=2), theirs.MatchQuery("W7 wx3 w7", "body", boost=2)),
        (Match("w1 w4", "body", operator="and"), theirs.MatchQuery("w1 w4", "body", operator=both)),
        (Match("жк11", "body", fuzziness=1), theirs.MatchQuery("жк11", "body", fuzziness=1)),
        (Phrase("w1 w9", "body"), theirs.PhraseQuery("w1 w9", "body")),
        (
            Phrase("w0 the wx0", "body", slop=1),
            theirs.PhraseQuery("w0 the wx0", "body", slop=1),
        ),
        (Boost(Match("w5", "body"), Match("жк3", "title")), theirs.BoostQuery(first, second)),
        (MultiMatch("w6", COLUMNS), theirs.MultiMatchQuery("w6", COLUMNS)),
        (
            Boolean(must=Match("w5", "body"), should=Match("жк3", "title")),
            theirs.BooleanQuery([(occur.MUST, first), (occur.SHOULD, second)]),
        ),
        ("w8 wx9", "w8 wx9"),
    ]:
        expected = by_id(table.to_table(["id", "_score"], full_text_query=query))
        assert expected
        assert by_id(ds.scan(["id"], full_text_query=ours).to_arrow()) == close_to(expected), ours
    assert ds.verify() == []


def test_pruning_loses_no_row(large):
    rng = random.Random(1)
    for _ in range(rounds(25)):
        query = random_query(rng, COLUMNS, depth=rng.choice([0, 2]))
        ranking = large[1].search(query, None, columns=["id"]).to_arrow()
        for k in (1, 10, 200):
            assert large[1].search(query, k, columns=["id"]).to_arrow() == ranking[:k], query


def test_a_query_of_many_words(tmp_path):
    texts = corpus(0, 9000, words=400, longest=12)
    rows = pa.table({"id": range(len(texts)), "body": texts})
    table = lance.write_dataset(rows, tmp_path / "t")
    table.create_scalar_index("body", "INVERTED")
    for ds in (pennon.open(tmp_path / "t"), pennon.write(rows, tmp_path / "without an index")):
        for ranks in (range(40), range(0, 400, 3), [0, *range(350, 400)]):
            words = " ".join(f"w{rank}" for rank in ranks)
            ranking = ds.search(words, None, columns=["id"]).to_arrow()
            expected = by_id(table.to_table(["id", "_score"], full_text_query=words))
            assert by_id(ranking) == close_to(expected)
            for k in (1, 30):
                assert ds.search(words, k, columns=["id"]).to_arrow() == ranking[:k]


def test_the_index_is_used_and_blocks_are_skipped(large):
    search = large[1].search("w0 w11", 3, column="body", columns=[])
    assert "body_idx (INVERTED) for 9800 of 9800 rows" in search.explain()
    assert search.to_arrow().num_rows == 3
    assert search.counters["rows_scanned"] <= 3
    assert search.counters["blocks_scored"] > 0
    assert search.counters["blocks_skipped"] > 10


@pytest.mark.parametrize(
    "query",
    [
        Boolean(should=["w0", "w11"]),
        Boolean(must="w0 w11", should=Match("w1", "title", boost=0.1), must_not="w1"),
        Boost("w0 w11", "w1"),
    ],
)
def test_boolean_and_boost_queries_skip_blocks(large, query):
    best, every = (large[1].search(query, k, column="body", columns=[]) for k in (3, None))
    assert best.to_arrow() == every.to_arrow()[:3]
    assert best.counters["blocks_scored"] < every.counters["blocks_scored"]


@pytest.mark.parametrize("seed", range(rounds(1)))
def test_compound_queries_over_indexes_that_do_not_line_up(tmp_path, seed):
    """Each column has its own documents, segments and unindexed rows, over several stretches."""
    rng = random.Random(seed)
    options = {"max_rows_per_file": 3000, "stable_row_ids": seed % 2 == 0}
    ds = pennon.write(table_of(random_rows(rng, 0, 9000)), tmp_path / "t", **options)
    ds = ds.create_index("body", "INVERTED").update({"title": "'w3 w0'"}, "id % 9 = 0")
    ds = ds.append(table_of(random_rows(rng, 9000, 3000))).update_indexes()
    ds = ds.create_index("title", "INVERTED").delete("id % 13 = 0")
    ds = ds.append(table_of(random_rows(rng, 12_000, 300)))

    class FromLeaves(Model):
        def leaf(self, tree):
            kind = {"match": Match, "phrase": Phrase}[tree.pop("kind")]
            return by_id(ds.search(kind(**tree), None, columns=["id"]).to_arrow())

    def penalized():
        return Boost(*(random_query(rng, COLUMNS, 2) for _ in range(2)), 3)

    for _ in range(10):
        first, second = random_query(rng, COLUMNS, 1), random_query(rng, COLUMNS, 1)
        query = rng.choice(
            [
                Boolean(should=[first, second, penalized()]),
                Boolean(must=first, should=[second, penalized()]),
                Boolean(must=[first, penalized()], must_not=second),
                Boost(first, penalized(), 2),
            ]
        )
        assert check_ways_to_run(ds, query, rng) == FromLeaves([], []).scores(query), query


@pytest.mark.parametrize("writer", ["pylance", "Pennon"])
def test_a_first_search_reads_little_of_the_index(tmp_path, writer):
    rng, path = random.Random(3), tmp_path / "t"
    words = [f"{rng.getrandbits(60):x}0" for _ in range(40_000)]
    table = lance.write_dataset(pa.table({"id": range(len(words)), "text": words}), path)
    if writer == "pylance":
        table.create_scalar_index("text", "INVERTED")
    else:
        pennon.open(path).create_index("text", "INVERTED")
    ds, read = pennon.open(path), []
    for i in range(0, len(words), 400):
        search = ds.search(f"{words[i]} {words[i][:-2]}g0", columns=["id"])
        assert list(by_id(search.to_arrow())) == [i]
        read.append(search.counters["bytes_read"])
    tokens = next(path.glob("_indices/*/*_tokens.lance")).stat().st_size
    assert read[0] < tokens / 2 < max(read)


@pytest.mark.parametrize("stable", [False, True])
def test_after_compaction_and_merging(tmp_path, stable):
    rng = random.Random(2)
    rows = table_of(random_rows(rng, 0, 300))
    table = lance.write_dataset(rows, tmp_path, max_rows_per_file=100, enable_stable_row_ids=stable)
    table.create_scalar_index("body", "INVERTED")
    for step in (
        lambda: table.delete("id % 4 = 0"),
        lambda: table.optimize.compact_files(defer_index_remap=not stable),
        lambda: table.insert(table_of(random_rows(rng, 300, 50))),
        table.optimize.optimize_indices,
    ):
        step()
        expected = by_id(table.to_table(["id", "_score"], full_text_query="w1 wx2"))
        assert by_id(pennon.open(tmp_path).search("w1 wx2", None).to_arrow()) == close_to(expected)


@pytest.mark.parametrize("seed", range(rounds(2)))
def test_any_mix_of_our_changes_and_theirs_finds_the_right_rows(tmp_path, seed):
    rng, path = random.Random(seed), tmp_path / "t"
    options = {"stable_row_ids": seed % 2 == 1, "max_rows_per_file": 40}
    pennon.write(table_of(random_rows(rng, 0, 100)), path, **options).create_index(
        "body", "INVERTED"
    )
    for step in range(1, 13):
        ours, table, some = pennon.open(path), lance.dataset(path), f"id % 7 = {rng.randrange(7)}"
        change, *arguments = rng.choice(
            [
                (ours.append, table_of(random_rows(rng, 100 * step, 20))),
                (ours.delete, f"id % 11 = {step}"),
                (ours.update, {"body": f"'w{step} w0'"}, some),
                (ours.update, {"title": "'w0'"}, some),
                (table.update, {"body": f"'wx{step} w1'"}, some),
                (ours.update_indexes,),
                (table.optimize.optimize_indices,),
                (ours.compact,),
                (table.optimize.compact_files,),
            ]
        )
        change(*arguments)
        ds = pennon.open(path)
        rows = ds.scan().to_arrow().to_pylist()
        for query in (Match("w0 w1", "body"), Match("w2 wx0", "body"), Phrase("w0 wx0", "body")):
            expected = Model(rows, rows).scores(query).expected
            assert by_id(ds.search(query, None).to_arrow()).keys() == expected.keys(), step
