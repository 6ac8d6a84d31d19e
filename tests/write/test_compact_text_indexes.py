"""A compaction takes dropped rows out of INVERTED and NGRAM indexes. pylance judges the result."""

from datetime import timedelta

import lance
import pyarrow as pa
import pytest
from lance.file import LanceFileReader
from lance.query import DocumentGranularity, FullTextOperator, MatchQuery, PhraseQuery

import pennon
from support.text_index import corpus, partitions

with_and_without_ids = pytest.mark.parametrize("stable", [False, True], ids=["plain", "stable"])

SECRETS = {3: "w1 qzxdeleted", 301: "qzxupdated w2 w1", 650: "w1qzx qzxwhole"}
TEXTS = [*corpus(0, 700, words=300), "w1 w0 " * 128, "w0 w1 " * 150, "w1", "w12", "é" * 19]
ROWS = pa.table({"id": range(705), "text": [SECRETS.get(*row) for row in enumerate(TEXTS)]})
QUERIES = [
    MatchQuery("w0 w40 fresh", "text"),
    MatchQuery("w1 w2", "text", operator=FullTextOperator.AND),
    MatchQuery("w123x", "text", fuzziness=1),
    MatchQuery("qzxdeleted qzxupdated qzxwhole", "text"),
    PhraseQuery("w0 w1", "text"),
]


def erase(uri):
    """Some rows go, one gets another text, and the fourth fragment goes as a whole."""
    table = pennon.open(uri).delete("id % 9 = 3 or id between 600 and 679")
    return table.update({"text": "'fresh'"}, "id = 301").compact().cleanup(timedelta(0))


def write(uri, rows, stable):
    table = pennon.write(rows[:600], uri, stable_row_ids=stable, max_rows_per_file=200)
    table.append(rows[600:680]).append(rows[680:])
    return lance.dataset(uri)


def the_segment(uri):
    (segment,) = uri.glob("_indices/*/metadata.lance")
    return segment.parent.name


def hits(uri, query, **options):
    scanner = lance.dataset(uri).scanner(
        ["id", "_score"], full_text_query=query, fast_search=True, **options
    )
    assert "Flat" not in scanner.explain_plan()
    return scanner.to_table().sort_by([("id", "ascending"), ("_score", "ascending")]).to_pydict()


def assert_as_if_built(uri, queries=QUERIES, **settings):
    """As an index that pylance builds of the rows that it still covers."""
    twin = uri.with_name("twin")
    rows = lance.dataset(uri).to_table(filter="id != 301")
    lance.write_dataset(rows, twin).create_scalar_index("text", "INVERTED", **settings)
    for query in queries:
        assert hits(uri, query) == hits(twin, query)
        assert (
            sorted(hits(uri, query, limit=3)["_score"]) == sorted(hits(twin, query)["_score"])[-3:]
        )
    lance.dataset(uri).validate()
    return twin


def without_scores(row, is_wide):
    """Lance may patch the frequencies of a wide block, which we do not."""
    blocks = row["_posting"][-1:] if is_wide else [block[4:] for block in row["_posting"]]
    return row | {"_posting": blocks, "_max_score": None}


@with_and_without_ids
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"with_position": False},
        {"format_version": 1},
        {"block_size": 256},
        {"base_tokenizer": "icu"},
        {"base_tokenizer": "code"},
        {"language": "Finnish"},
    ],
    ids=str,
)
def test_an_inverted_index_is_as_if_the_rows_had_never_been(tmp_path, settings, stable):
    uri, settings = tmp_path / "t", {"with_position": True, "num_workers": 1} | settings
    write(uri, ROWS, stable).create_scalar_index("text", "INVERTED", **settings)
    assert any("qzx" in token for token in partitions(uri, the_segment(uri))[0][1])
    erase(uri)
    twin = assert_as_if_built(uri, QUERIES[: 4 + settings["with_position"]], **settings)
    ((our_rows, ours),) = partitions(uri, the_segment(uri))
    ((their_rows, theirs),) = partitions(twin, the_segment(twin))
    assert our_rows["_num_tokens"] == their_rows["_num_tokens"]
    assert ours.keys() == theirs.keys()
    is_wide = "block_size" in settings
    for token, row in theirs.items():
        assert without_scores(ours[token], is_wide) == without_scores(row, is_wide), token
        assert ours[token]["_max_score"] == pytest.approx(row["_max_score"], rel=1e-5)
    assert not [path for path in uri.rglob("*.*") if b"qzx" in path.read_bytes()]
    lance.dataset(uri).optimize.optimize_indices(num_indices_to_merge=1)
    assert hits(uri, MatchQuery("fresh qzxupdated", "text"))["id"] == [301]


@with_and_without_ids
def test_scores_are_those_of_the_live_rows(tmp_path, stable):
    uri, twin = tmp_path / "t", tmp_path / "live"
    write(uri, ROWS, stable)
    pennon.open(uri).create_index("text", "INVERTED")
    erase(uri)
    assert_as_if_built(uri, with_position=True)
    table = pennon.open(uri)
    live = pennon.write(table.scan(), twin)
    for words in ("w0 w40 fresh", '"w0 w1"', "qzxupdated"):
        search = table.search(words, None)
        assert search.to_arrow().sort_by("id") == live.search(words, None).to_arrow().sort_by("id")
    assert not table.verify()


@with_and_without_ids
def test_a_document_for_each_item(tmp_path, stable):
    uri, each = tmp_path / "t", {"document_granularity": DocumentGranularity.LIST_ELEMENT}
    rows = ROWS.set_column(1, "text", [[["w7", text] for text in ROWS["text"].to_pylist()]])
    write(uri, rows, stable).create_scalar_index("text", "INVERTED", **each)
    table = pennon.open(uri).delete("id % 9 = 3 or id in (301, 650)")
    table.compact().cleanup(timedelta(0))
    assert_as_if_built(uri, [MatchQuery("w40 w9 qzxdeleted", "text", **each)], **each)
    assert not [t for _, tokens in partitions(uri, the_segment(uri)) for t in tokens if "qzx" in t]


@with_and_without_ids
def test_a_partition_that_loses_all_its_documents(tmp_path, stable):
    rows = pa.table({"id": [0, 1], "text": ["qzx", "the"]})
    table = pennon.write(rows, tmp_path, stable_row_ids=stable).create_index("text", "INVERTED")
    table = table.delete("id = 0").compact()
    table.cleanup(timedelta(0))
    ((documents, tokens),) = partitions(tmp_path, the_segment(tmp_path))
    assert not documents["_rowid"] and not tokens and not table.verify()
    table = table.append([{"id": 2, "text": "qzy"}])
    for step in (lambda: None, lance.dataset(tmp_path).optimize.optimize_indices):
        step()
        found = table.refresh().search(pennon.text.Match("qzx", fuzziness=1)).to_arrow()
        assert found["id"].to_pylist() == [2]
        assert lance.dataset(tmp_path).to_table(full_text_query="qzx qzy")["id"].to_pylist() == [2]


def test_tokens_of_any_length(tmp_path):
    texts = ["", "a", "ab" * 50_000, "ab" * 50_000 + "c", "b"]
    table = lance.write_dataset(pa.table({"id": range(5), "text": texts[::-1]}), tmp_path)
    table.create_scalar_index(
        "text", "INVERTED", base_tokenizer="raw", max_token_length=None, remove_stop_words=False
    )
    table = pennon.open(tmp_path).delete("id = 2").compact()
    found = [hits(tmp_path, MatchQuery(text, "text"))["id"] for text in texts[1:]]
    assert found == [[3], [], [1], [0]]


def trigrams(uri):
    (path,) = uri.glob("_indices/*/ngram_postings.lance")
    return sorted(LanceFileReader(str(path)).read_all().to_table()["tokens"].to_pylist())


@with_and_without_ids
def test_an_ngram_index_loses_the_trigrams_of_dropped_rows(tmp_path, stable):
    uri, twin = tmp_path / "t", tmp_path / "twin"
    write(uri, ROWS, stable).create_scalar_index("text", "NGRAM")
    erase(uri)
    rows = lance.dataset(uri).to_table()
    covered = rows.filter(pa.compute.field("id") != 301)
    lance.write_dataset(covered, twin).create_scalar_index("text", "NGRAM")
    assert trigrams(uri) == trigrams(twin)
    for part in ("w12", "w299", "qzx", "fresh"):
        expected = sorted(row["id"] for row in rows.to_pylist() if part in row["text"])
        request = {"columns": ["id"], "filter": f"contains(text, '{part}')"}
        scanner = lance.dataset(uri).scanner(**request)
        assert "ScalarIndexQuery" in scanner.explain_plan()
        for found in (scanner.to_table(), pennon.open(uri).scan(**request).to_arrow()):
            assert sorted(found["id"].to_pylist()) == expected


@with_and_without_ids
def test_an_ngram_index_that_loses_all_its_trigrams(tmp_path, stable):
    table = pennon.write([{"text": "qzx"}, {"text": "a"}], tmp_path, stable_row_ids=stable)
    lance.dataset(tmp_path).create_scalar_index("text", "NGRAM")
    table = table.refresh().delete("text = 'qzx'").compact().append([{"text": "qzx"}])
    table.cleanup(timedelta(0))
    assert trigrams(tmp_path) == []
    assert lance.dataset(tmp_path).count_rows("contains(text, 'qzx')") == 1
    assert table.scan(filter="contains(text, 'qzx')").to_arrow().num_rows == 1
