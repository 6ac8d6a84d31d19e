"""Text search, case by case: what others got wrong, old indexes, bad requests, and each front."""

import json
import pickle
import shutil
import threading
from datetime import timedelta

import lance
import pyarrow as pa
import pytest

import pennon
from data import old_text_indexes as old
from pennon.text import Boolean, Boost, Match, MultiMatch, Phrase
from support.remote.folder_store import buckets_in
from support.remote.loopback import Server
from support.tables.shapes import store_options
from support.text_model import Model, by_id


def rows(texts, first=0):
    return pa.table({"id": range(first, first + len(texts)), "text": texts})


def indexed(path, texts, stable=False, **settings):
    table = lance.write_dataset(rows(texts), path, enable_stable_row_ids=stable)
    table.create_scalar_index("text", "INVERTED", **settings)
    return table


def found(path, query, k=None, **options):
    return by_id(pennon.open(path).search(query, k, **options).to_arrow())


def about(score):
    return pytest.approx(score, abs=1e-4)


def test_a_boolean_scores_indexed_and_new_rows_alike(tmp_path):
    indexed(tmp_path, ["alpha"] * 2).insert(rows(["alpha"] * 40, 2))
    assert found(tmp_path, Boolean(must="alpha")) == dict.fromkeys(range(42), about(0.0117))


def test_a_prefilter_changes_no_score(tmp_path):
    table = indexed(tmp_path, ["alpha", "beta"])
    for step in (lambda: table.insert(rows(["alpha"] * 10, 2)), table.optimize.optimize_indices):
        step()
        assert found(tmp_path, "alpha beta", 1, prefilter="id < 2") == {1: about(2.1595)}


def test_an_index_of_stop_words_hides_no_new_row(tmp_path):
    indexed(tmp_path, ["this", "is", "a", "bug"]).insert(rows([f"hello_{i}" for i in range(10)], 4))
    assert len(found(tmp_path, "hello")) == 10


def test_deleted_rows_with_stable_ids(tmp_path):
    indexed(tmp_path, [f"dup_{i}" for i in range(200)], stable=True).delete("id % 5 = 0")
    assert list(found(tmp_path, "dup")) == [i for i in range(200) if i % 5]


@pytest.mark.parametrize("stable", [False, True])
@pytest.mark.parametrize("how", ["update", "merge", "merge in place"])
def test_only_the_new_text_finds_a_changed_row(tmp_path, stable, how):
    data = rows(["cat", "dog"]).append_column("other", [[1, 2]])
    table = lance.write_dataset(data, tmp_path, enable_stable_row_ids=stable)
    table.create_scalar_index("text", "INVERTED")
    if how == "update":
        table.update({"text": "'bird'"}, "id = 0")
    else:
        new = rows(["bird"]).append_column("other", [[1]]) if how == "merge" else rows(["bird"])
        table.merge_insert("id").when_matched_update_all().execute(new)
    for _ in range(2):
        assert [list(found(tmp_path, word)) for word in ("cat", "bird", "dog")] == [[], [0], [1]]
        table.optimize.optimize_indices()


def test_all_words_are_needed_in_a_segment_that_lacks_one(tmp_path):
    table = indexed(tmp_path, ["alpha beta"])
    table.insert(rows(["alpha"], 1))
    table.optimize.optimize_indices(num_indices_to_merge=0)
    assert list(found(tmp_path, Match("alpha beta", operator="and"))) == [0]
    segments = json.loads(pennon.open(tmp_path).search("alpha").plan().to_json())["splits"]
    assert len({split["segment"] for split in segments}) == 2


def test_words_search_every_indexed_column(tmp_path):
    data = rows(["domestic rabbit"]).append_column("more", [["Eating carrots"]])
    table = lance.write_dataset(data, tmp_path)
    for column in ("text", "more"):
        table.create_scalar_index(column, "INVERTED")
    assert found(tmp_path, "domestic eating") == {0: about(0.2877)}
    assert list(found(tmp_path, "eat")) == [0]
    assert found(tmp_path, "eat", column="text") == {}


def test_slop_loses_no_exact_phrase(tmp_path):
    indexed(tmp_path, ["dog red fox dog", "red big fox big dog", "fox red dog"], with_position=True)
    assert set(found(tmp_path, Phrase("red fox dog", slop=1))) == {0, 1}


def test_a_list_is_one_document(tmp_path):
    indexed(tmp_path, [["red fox", "blue fox"]], with_position=True).insert(
        rows([None, ["fox", None, "blue"]], 1)
    )
    assert set(found(tmp_path, "fox")) == set(found(tmp_path, '"fox blue"')) == {0, 2}


def test_a_nested_field(tmp_path):
    data = pa.table({"id": [0, 1, 2], "doc": [{"text": "red fox"}, None, {"text": "dog"}]})
    table = lance.write_dataset(data, tmp_path)
    assert list(found(tmp_path, "foxes", column="doc.text")) == [0]
    table.create_scalar_index("doc.text", "INVERTED")
    assert list(found(tmp_path, "dogs")) == [2]


def test_an_index_of_an_empty_table_lends_its_analyzer(tmp_path):
    table = lance.write_dataset(rows(["x"])[:0], tmp_path)
    table.create_scalar_index("text", "INVERTED", stem=False)
    assert found(tmp_path, "dogs") == {}
    table.insert(rows(["dog", "dogs"]))
    assert list(found(tmp_path, "dogs")) == [1]


def test_ngrams_and_fuzziness_count_characters(tmp_path):
    indexed(tmp_path / "a", ["theatre", "other", "dog"], base_tokenizer="ngram")
    assert set(found(tmp_path / "a", "the")) == {0, 1}
    indexed(tmp_path / "b", ["بسرعة"], stem=False)
    assert list(found(tmp_path / "b", Match("بسرع", fuzziness=1))) == [0]


def test_the_word_itself_is_never_cut_off(tmp_path):
    indexed(tmp_path, ["bat", "cat", "hat", "rat"])
    assert list(found(tmp_path, Match("rat", fuzziness=1, max_expansions=2))) == [0, 1, 3]


def test_a_token_set_with_wide_nodes(tmp_path):
    words = [f"q{chr(letter)}" for letter in [*range(33, 127), *range(0x400, 0x440)]]
    indexed(
        tmp_path, words, base_tokenizer="raw", stem=False, lower_case=False, ascii_folding=False
    )
    assert [list(found(tmp_path, word)) for word in words[::9]] == [[i] for i in range(0, 158, 9)]
    assert len(found(tmp_path, Match("qq", fuzziness=1, max_expansions=999))) == len(words)


@pytest.mark.parametrize("release", old.RELEASES[1:])
def test_indexes_of_old_releases(release):
    ds, model = pennon.open(old.location(release)), Model(old.ROWS, old.ROWS)
    for query in (
        Match("w0 wx3", "text"),
        Match("wx", "text", fuzziness=1),
        Phrase("w1 w0", "text"),
        Phrase("w0 the wx2", "text"),
    ):
        for _ in range(2):  # the first fuzzy search compares the segment with its rows
            search = ds.search(query, None, columns=["id"])
            assert by_id(search.to_arrow()) == model.scores(query)
        assert search.counters["rows_to_scan"] <= search.counters["rows_returned"]
    assert list(found(ds.uri, Match("university added", "text", operator="and"))) == [141]
    assert ds.verify() == []


@pytest.mark.parametrize(("release", "word"), old.UNRECORDED.items())
def test_a_word_that_an_old_index_may_lack_is_found_all_the_same(release, word):
    for query in (word, Phrase(f"{word} fox"), Match(f"{word} fox", operator="and")):
        assert list(found(old.location(release), query)) == [1]
    assert len(found(old.location(release), "fox")) == 2


@pytest.mark.parametrize("added", [2, 2000])
@pytest.mark.parametrize(
    ("release", "word", "row"),
    [
        ("7.0.0", "university", 141),
        ("10.0.0", "added", 141),
        *((release, word, 1) for release, word in old.UNRECORDED.items()),
    ],
)
def test_an_old_index_that_a_new_release_added_to(tmp_path, release, word, row, added):
    """The merged segment has the tokens of both analyzers, and no record of that."""
    table = lance.dataset(shutil.copytree(old.location(release), tmp_path / "t"))
    more = [{"id": 200 + i, "text": f"not no {word}" if i == 1 else "new"} for i in range(added)]
    for some in (more, [{"id": 9999, "text": "not"}]):
        table.insert(pa.Table.from_pylist(some, table.schema))
        table.optimize.optimize_indices(num_indices_to_merge=1, index_names=["text_idx"])
    for query in (word, Match(f"{word} {word}", operator="and"), Boolean(must=word)):
        assert set(found(table.uri, query, column="text")) - {9999} == {row, 201}


@pytest.mark.parametrize(
    ("release", "word", "misspelt", "row"),
    [
        ("7.0.0", "university", "universitx", 141),
        ("10.0.0", "added", "addx", 141),
        ("13.0.0", "not", "knot", 1),
        ("4.0.0", "\u0192oo", "\u0192ox", 1),
    ],
)
def test_a_fuzzy_word_reaches_what_an_old_release_left_out(tmp_path, release, word, misspelt, row):
    table = lance.dataset(shutil.copytree(old.location(release), tmp_path / "t"))
    table.insert(pa.Table.from_pylist([{"id": 200, "text": f"{word} other1"}], table.schema))
    table.optimize.optimize_indices(num_indices_to_merge=1, index_names=["text_idx"])
    fuzzy = {"fuzziness": 1, "prefix_length": int(release == "4.0.0")}
    rebuilt = lance.write_dataset(table.to_table(), tmp_path / "rebuilt")
    rebuilt.create_scalar_index("text", "INVERTED")
    theirs = lance.query.MatchQuery(misspelt, "text", **fuzzy)
    expected = by_id(rebuilt.to_table(["id", "_score"], full_text_query=theirs))
    assert found(table.uri, Match(misspelt, "text", **fuzzy)) == about(expected)
    assert (
        expected.keys() == {row, 200} != {*table.to_table(full_text_query=theirs)["id"].to_pylist()}
    )
    table.insert(pa.Table.from_pylist([{"id": 201, "text": "new"}], table.schema))
    search = pennon.open(table.uri).search(Match("other2", "text", fuzziness=1))
    assert list(by_id(search.to_arrow())) == [200]
    assert search.counters["rows_scanned"] == 2, "the new row, and the one that is returned"


def test_old_rows_between_many_new_ones(tmp_path):
    """No sample would meet them: longer runs of rows without the word lie on both sides."""
    table = lance.dataset(shutil.copytree(old.location("13.0.0"), tmp_path / "t"))
    for first, count in ((10, 90_000), (100_000, 6000), (200_000, 200_000)):
        texts = ["Not nót" if i % 30 in (0, 29) else "knot" for i in range(count)]
        table.insert(rows(texts, first))
        table.optimize.optimize_indices(num_indices_to_merge=1)
    assert 1 in found(table.uri, "not")


@pytest.mark.parametrize("has_history", [True, False])
def test_a_new_index_is_not_taken_for_a_mixed_one(tmp_path, has_history):
    texts = ["the universe", "an ad", "university added", "NOT even", "no evening", "nót, won"]
    table = indexed(tmp_path, [*texts, *["fox"] * 500])
    table.insert(rows(texts, 1000))
    table.optimize.optimize_indices(num_indices_to_merge=1)
    table.optimize.compact_files()
    table.delete("id = 3")
    if not has_history:
        table.cleanup_old_versions(timedelta(0), delete_unverified=True)
    for word in ("university", "added", "evening", "not", "won"):
        search = pennon.open(tmp_path).search(word)
        expected = by_id(table.to_table(["id", "_score"], full_text_query=word))
        assert by_id(search.to_arrow()) == about(expected)
        assert (search.counters["rows_scanned"] == len(expected)) == has_history
        again = pennon.open(tmp_path).search(word)
        assert again.to_arrow().num_rows == again.counters["rows_scanned"]


def test_an_old_index_that_dropped_every_word():
    assert list(found(old.location(old.BLANK), "not")) == [1]


def test_a_restored_segment_is_not_taken_for_a_new_one(tmp_path):
    table = lance.dataset(shutil.copytree(old.location("13.0.0"), tmp_path / "t"))
    first = table.version
    table.drop_index("text_idx")
    table.checkout_version(first).restore()
    assert list(found(table.uri, "not")) == [1]


def test_old_stems_that_the_system_cannot_make(tmp_path):
    table = lance.dataset(shutil.copytree(old.location(old.RUSSIAN), tmp_path / "t"))
    texts = ["ёлка и кот", *["кот"] * 3000]
    for first in (10, 10_000):
        table.insert(rows(texts, first).append_column("stopped", [texts]))
        table.optimize.optimize_indices(num_indices_to_merge=1)
    assert set(found(table.uri, "ёлки", column="text")) == {1, 10, 10_000}
    assert len(found(table.uri, "кот", column="stopped")) == 6004
    with pytest.raises(pennon.UnsupportedError, match="for only some of the rows"):
        found(table.uri, "ёлки", column="stopped")


def test_one_check_serves_all_words_of_such_a_language(tmp_path):
    table = indexed(tmp_path, ["ёлка и кот", "кошки", "кошка на крыше"] * 100, language="Russian")
    table.delete("id < 3")
    table.cleanup_old_versions(timedelta(0), delete_unverified=True)
    assert len(found(tmp_path, "ёлки на")) == 99
    search = pennon.open(tmp_path).search("крыши", 1)
    assert search.to_arrow().num_rows == search.counters["rows_scanned"] == 1


def test_a_phrase_uses_the_index_with_positions(tmp_path):
    table = indexed(tmp_path, ["red fox", "fox red"], with_position=True)
    table.create_scalar_index("text", "INVERTED", name="no_positions")
    assert len(pennon.open(tmp_path).indexes()) == 2
    for query in (Phrase("red fox"), Boolean(must=["fox", Phrase("red fox")])):
        assert list(found(tmp_path, query)) == [0]
        plan = pennon.Plan.from_json(pennon.open(tmp_path).search(query).plan().to_json())
        assert list(by_id(plan.execute().to_arrow())) == [0]


def test_a_word_that_no_row_has_may_be_a_stop_word(tmp_path):
    texts = ["chat noir dort", "chien blanc"]
    indexed(tmp_path, texts, language="French", stem=False, with_position=True)
    for query in (
        Phrase("chat nous dort"),
        Match("nous chat", operator="and"),
        Match("nous chat", operator="and", fuzziness=1),
        Boolean(should="chien", must_not=Phrase("nous chien")),
    ):
        with pytest.raises(pennon.UnsupportedError, match=r"'nous'.*French; leave it out"):
            found(tmp_path, query)
    for query in (
        Phrase("nous"),
        Phrase("dort nous chat"),
        Match("chat nous chien", operator="and"),
        Match("chat 2024", operator="and"),
    ):
        assert found(tmp_path, query) == {}
    assert found(tmp_path, Match("nous chat", operator="and"), prefilter="id = 1") == {}
    assert list(found(tmp_path, "nous chat")) == [0]
    assert list(found(tmp_path, Match("chat noir", operator="and", fuzziness=1))) == [0]


def test_such_a_word_never_stands_for_others(tmp_path):
    """Lance drops "été" and "nous", and keeps "thé" and "noirs". Nothing here shows that."""
    texts = ["ete chaud", "the noir", "nouss", "zèbre", "chat1"]
    table = indexed(tmp_path, texts, language="French", stem=False, with_position=True)
    table.delete("id = 3")
    both = lance.query.FullTextOperator.AND
    refused = set()
    for text in (
        "été",
        "thé",
        "nous",
        "noirs",
        "été chaud",
        "été noir",
        "zèbre",
        "chat2",
        "xyz noir",
    ):
        for name, ours, theirs in [
            ("or", Match(text), {}),
            ("and", Match(text, operator="and"), {"operator": both}),
            ("fuzzy", Match(text, fuzziness=1), {"fuzziness": 1}),
            ("phrase", Phrase(text), None),
        ]:
            kind = lance.query.PhraseQuery if theirs is None else lance.query.MatchQuery
            query = kind(text, "text", **(theirs or {}))
            expected = by_id(table.to_table(["id", "_score"], full_text_query=query))
            try:
                assert found(tmp_path, ours) == about(expected), ours
            except pennon.UnsupportedError as error:
                assert "stop words of French; leave it out" in str(error)
                refused.add((text, name))
    assert refused == {
        *(
            (text, name)
            for text in ("été", "thé", "été chaud", "été noir")
            for name in ("or", "and", "fuzzy", "phrase")
        ),
        *((text, "fuzzy") for text in ("nous", "noirs", "zèbre")),
        *(("xyz noir", name) for name in ("and", "phrase")),
    }


def test_a_stop_word_of_only_some_releases(tmp_path):
    table = lance.dataset(shutil.copytree(old.location(old.FRENCH), tmp_path / "t"))
    assert list(found(table.uri, Match("pas chat", operator="and"))) == [0]
    table.insert(rows(["il a un chien", "pas ici"], 1))
    table.optimize.optimize_indices(num_indices_to_merge=1)
    with pytest.raises(pennon.UnsupportedError, match="'pas' for only some of the rows"):
        found(table.uri, "pas")
    assert set(found(table.uri, "a")) == {0, 1}


FOREIGN = {
    "French": ["il a un chat à Paris", "le chat de Paris", "Paris a le chat", "thé et the end"],
    "Italian": ["il gatto è sul tetto", "gatti e tetti", "un gatto nero sul tetto", "la città"],
    "Portuguese": ["o gato não é preto", "gatos nao pretos", "os gatos e o cão", "um cão"],
    "Russian": ["кошка на крыше", "кошки и крыши", "я не кошка", "чёрная крыша"],
}


@pytest.mark.parametrize(("language", "texts"), FOREIGN.items())
def test_an_index_shows_its_own_stop_words(tmp_path, language, texts):
    settings = {"language": language, "stem": language != "French", "with_position": True}
    table, both = indexed(tmp_path, texts, **settings), lance.query.FullTextOperator.AND
    runs = [" ".join(text.split()[i : i + n]) for text in texts for i in (0, 1, 3) for n in (1, 3)]
    for text in {*filter(None, runs), f"{texts[0]} zz9"}:
        for ours, theirs in [
            (Match(text), lance.query.MatchQuery(text, "text")),
            (Match(text, operator="and"), lance.query.MatchQuery(text, "text", operator=both)),
            (Phrase(text), lance.query.PhraseQuery(text, "text")),
        ]:
            expected = by_id(table.to_table(["id", "_score"], full_text_query=theirs))
            assert found(tmp_path, ours) == about(expected), ours
    table.insert(rows(texts, 10))
    with pytest.raises(pennon.UnsupportedError, match=f"stop words of {language}; update"):
        found(tmp_path, texts[0])
    table.optimize.optimize_indices(num_indices_to_merge=0)
    plan = pennon.Plan.from_json(pennon.open(tmp_path).search(Phrase(texts[0])).plan().to_json())
    query = lance.query.PhraseQuery(texts[0], "text")
    expected = by_id(table.to_table(["id", "_score"], full_text_query=query))
    assert {0, 10} <= expected.keys()
    assert by_id(plan.execute().to_arrow()) == about(expected)


def test_a_legacy_index_lends_its_analyzer_to_a_scan():
    path = old.location("0.25.2")
    assert "for 0 of 142 rows" in pennon.open(path).search("x").explain()
    assert [len(found(path, word)) for word in ("University", "universities", "the")] == [1, 0, 140]


def test_an_old_index_of_lists_gives_a_row_once():
    assert list(found(old.location("7.0.0"), "fox", column="items")) == [3]


def test_damage_is_an_error_and_a_finding(tmp_path):
    path = shutil.copytree(old.location("10.0.0"), tmp_path / "t")
    next(path.glob("_indices/*/*_tokens.lance")).unlink()
    with pytest.raises(pennon.NotFoundError, match="the index 'text_idx'"):
        found(path, "w0")
    assert len(pennon.open(path).verify()) == 1


@pytest.fixture(scope="module")
def ds(tmp_path_factory):
    path = tmp_path_factory.mktemp("text")
    indexed(path, ["red fox", "a fox and a fox", "dog", "Foxes, dogs, cats and mice", None])
    return pennon.open(path)


def test_a_scan_with_a_text_query_is_a_search(ds):
    def ids(query="fox", **options):
        return list(by_id(ds.scan(["id"], full_text_query=query, **options).to_arrow()))

    assert ids() == [1, 0, 3]
    assert ids(filter="id > 0", offset=1, limit=5, use_index=False) == [3]
    assert ids(limit=0) == ids("") == ids("the") == ids(offset=2**63 - 1) == []
    assert ids(Match("dog fox", operator="AND")) == [3]
    doubled = ds.scan({"twice": "id * 2"}, full_text_query="fox")
    plan = pennon.Plan.from_json(doubled.plan().to_json())
    assert plan.finish([plan.execute(0)]).to_arrow() == doubled.to_arrow()
    assert doubled.to_arrow()["twice"].to_pylist() == [2, 0, 6]
    with pytest.raises(pennon.UnsupportedError, match="bytes of blobs"):
        ds.scan(full_text_query="fox", blobs="bytes")
    assert ds.search("fox").schema.names == ["id", "text", "_score"]
    search = pickle.loads(pickle.dumps(ds.search("fox", postfilter="_score > 0.35", columns=[])))
    assert search.to_arrow().num_rows == 2


def nested(depth):
    return Boolean(must=nested(depth - 1)) if depth else "fox"


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ('"red fox"', "a phrase needs positions"),
        (Match("fox", "id"), "column 'id' is int64"),
        (Match("fox", "txet"), "txet"),
        (Match("fox", operator="xor"), "'operator'"),
        (Match("fox", fuzziness=17), "'fuzziness'"),
        (Match("fox", fuzziness=-1), "'fuzziness'"),
        (Match("fox", boost=-1), "'boost'"),
        (Match("fox", boost=float("nan")), "boost"),
        (Boost("fox", Match("fox", boost=3e38), 3e38), "too large"),
        (Boolean(must_not="fox"), "needs a clause"),
        (MultiMatch("fox", []), "at least one column"),
        (nested(40), "nested more than"),
        (None, "give a text query"),
    ],
)
def test_bad_queries(ds, query, message):
    with pytest.raises(pennon.InvalidArgumentError, match=message):
        ds.search(query).to_arrow()


def test_the_column_must_be_clear(tmp_path):
    ds = pennon.write({"a": ["x"], "b": ["y"]}, tmp_path / "t")
    with pytest.raises(pennon.InvalidArgumentError, match="name the column"):
        ds.search("x")


def test_a_plan_scores_by_its_own_statistics(ds):
    plan = json.loads(ds.search("fox", 1).plan().to_json())
    del plan["scan_id"]
    (statistics,) = plan["search"]["statistics"]
    assert statistics == {"column": "text", "documents": 4, "tokens": 9, "terms": [["fox", 3]]}

    def run():
        return by_id(pennon.Plan.from_json(json.dumps(plan)).execute().to_arrow())

    before = run()
    statistics["terms"] = [["fox", 1]]
    assert run()[1] > before[1]
    for spoiled in ({"terms": [["fox", 5]]}, {"terms": [], "column": "id"}):
        statistics |= spoiled
        with pytest.raises(pennon.InvalidArgumentError, match="malformed"):
            run()


def test_the_command(ds, cli):
    def ids(*arguments):
        result = cli("search", ds.uri, *arguments, "--columns", "id", "--format", "jsonl")
        return [json.loads(line)["id"] for line in result.stdout.splitlines()]

    assert ids("foxes") == [1, 0, 3]
    assert ids("fox", "--column", "text", "-k", 1, "--offset", 1, "--prefilter", "id > 0") == [3]
    assert ids(Match("fix", fuzziness=1).to_json(), "--structured", "--postfilter", "id = 0") == [0]
    assert "blocks scored" in cli("search", ds.uri, "fox", "--stats").stderr
    plan = cli("plan", ds.uri, "--text", "fox", "-k", 1, "--offset", 1).stdout
    assert list(by_id(pennon.Plan.from_json(plan).execute().to_arrow())) == [0]
    assert "needs --query" in cli("plan", ds.uri, "--text", "fox", "--exact", status=2).stderr
    assert "needs WORDS" in cli("search", ds.uri, status=2).stderr


def test_the_hosts(ds):
    import datafusion
    import duckdb
    import polars as pl

    frame = pennon.polars.scan_search(ds, "fox", 2, prefilter=pl.col("id") > 0)
    assert frame.filter(pl.col("id") != 1).select("id").collect()["id"].to_list() == [3]
    sql = "SELECT id FROM hits WHERE id != 1 ORDER BY _score DESC"
    connection, context = duckdb.connect(), datafusion.SessionContext()
    pennon.duckdb.register(connection, "hits", ds.search("fox", 2))
    assert connection.sql(sql).fetchall() == [(0,)]
    pennon.datafusion.register(context, "hits", ds.search("fox", 2))
    assert context.sql(sql).to_pydict() == {"id": [0]}


def test_in_an_object_store(tmp_path):
    path = tmp_path / "bucket/t"
    indexed(path, ["red fox", "fox red"], with_position=True).insert(rows(["a red fox!"], 2))
    with Server(buckets_in(tmp_path)) as server:
        options = {"aws_endpoint": server.url, "allow_http": "true"}
        options |= {"aws_access_key_id": "reader", "aws_secret_access_key": "hush"}
        search = pennon.open("s3://bucket/t", storage_options=options).search('"red fox"')
        assert '["fox", 3]' in search.plan().to_json()
        assert by_id(search.to_arrow()) == found(path, '"red fox"')
        assert search.counters["rows_returned"] == 2


def test_remote_segments_are_read_side_by_side(tmp_path):
    """The server answers no request for a kind of file until two segments have asked for it."""
    table = indexed(tmp_path / "bucket/t", ["fox"])
    table.insert(rows(["fox"], 1))
    table.optimize.optimize_indices(num_indices_to_merge=0)
    buckets, met = buckets_in(tmp_path), []
    kinds = {kind: (set(), threading.Event()) for kind in ("metadata.lance", "docs.lance")}

    def respond(request):
        for kind, (paths, pair) in kinds.items():
            if request.path.endswith(kind):
                paths.add(request.path)
                met.append(pair.wait(20) if len(paths) < 2 else not pair.set())
        return buckets(request)

    with Server(respond) as server:
        ds = pennon.open("s3://bucket/t", storage_options=store_options(server))
        assert ds.search("fox").to_arrow().num_rows == 2
    assert len(met) >= 4 and all(met)


def test_the_history_of_many_segments_spares_a_check(tmp_path):
    table = indexed(tmp_path, ["fox", "dog"])
    for first in range(2, 16, 2):
        table.insert(rows(["cat", "dog"], first))
        table.optimize.optimize_indices(num_indices_to_merge=0)
    search = pennon.open(tmp_path).search(Match("fix", fuzziness=1))
    assert search.to_arrow().num_rows == search.counters["rows_scanned"] == 1


def test_a_remote_index_is_read_side_by_side(tmp_path):
    """The server answers none of the requests for postings until two are waiting."""
    words = [f"{i:03}x" for i in range(30_000)]
    indexed(tmp_path / "bucket/t", words)
    buckets, pair, is_open = buckets_in(tmp_path), threading.Event(), threading.Event()
    waiting, met = threading.Semaphore(1), []

    def respond(request):
        if is_open.is_set():
            met.append(pair.wait(20) if waiting.acquire(blocking=False) else pair.set())
        return buckets(request)

    with Server(respond) as server:
        ds = pennon.open("s3://bucket/t", storage_options=store_options(server))
        assert ds.search("absent").to_arrow().num_rows == 0
        is_open.set()
        assert ds.search(" ".join(words[::3000]), columns=["_score"]).to_arrow().num_rows == 10
    assert True in met
