"""INVERTED indexes that Pennon builds, and so its analyzers, with pylance as the judge."""

import shutil
import subprocess
import sys
import unicodedata

import lance
import pyarrow as pa
import pytest
from lance.query import FullTextOperator, MatchQuery, PhraseQuery

import pennon
from data import old_text_indexes
from support.command import message_of
from support.commits import files_of
from support.text_index import corpus, partitions

ROOTS = """a y by sky ski new b hop hopp add egg off inn out even herr proc succ exc agr fe d t v cr
gener commun arsen past univers later emerg organ inter intern biol geol rat siz troubl fall bow box
say enjoy yell Yay nation condit sensit electr adopt decis controll é né ñy caféy 日本 o' 'o '
you he should don can we i no gent ear on atla bia"""
ENDINGS = """s es 's s' 's' ' sses ies ied us eed eedly ed edly ing ingly ying y ly li e l ll al ity
tional enci anci abli entli izer ization ational ation ator alism aliti alli fulness ousli ousness
iveness iviti biliti bli ogi ogy ogist fulli lessli alize icate iciti ical ful ness ative ance ence
er ic able ible ant ement ment ent ism ate iti ous ive ize ion sion 'll 've n't 'd"""
TEXTS = [
    "The Quick brown_fox isn't jumping over 3.5 lazy DOGS; no, not e-mail@host!",
    None,
    "",
    " \t",
    "the of and",
    "İstanbul ΟΔΟΣ Straße ÆON ½ ﬁn Ǆ й e\u0301te Łódź ǿ हिन्दी 日本語のテキスト 🙂x ①",
    "tab\tand\vvertical\u00a0space\x0cfeed\r\nline\0nul",
    f"{'x' * 39} {'y' * 40} {'é' * 19} {'é' * 20} again again and again",
    "книгами читали красивые gatti parlando evlerinde könyvekben bøgerne meninas",
    "الكتاب புத்தகங்கள்",
]
SETTINGS = [
    {},
    {"with_position": False},
    {"base_tokenizer": "whitespace"},
    {"base_tokenizer": "raw", "max_token_length": None},
    {"base_tokenizer": "ngram", "with_position": False},
    {"base_tokenizer": "ngram", "min_ngram_length": 1, "max_ngram_length": 4, "prefix_only": True},
    {"lower_case": False, "ascii_folding": False, "max_token_length": 6},
    {"stem": False, "custom_stop_words": ["quick", "again", "straße"]},
    {"remove_stop_words": False},
    {"language": "German", "stem": False, "custom_stop_words": []},
    *(
        {"language": language, "remove_stop_words": False}
        for language in [
            "Arabic",
            "Danish",
            "Hungarian",
            "Italian",
            "Portuguese",
            "Russian",
            "Tamil",
            "Turkish",
        ]
    ),
]


def segments(uri, name="text_idx"):
    (index,) = (index for index in lance.dataset(uri).describe_indices() if index.name == name)
    return [segment.uuid for segment in index.segments]


def assert_same_files(uri, texts, **settings):
    """One worker of pylance numbers documents as we do, so all bytes of the postings agree."""
    pennon.write(pa.table({"text": texts}), uri).create_index("text", "INVERTED", **settings)
    settings.setdefault("with_position", settings.get("base_tokenizer") != "ngram")
    lance.dataset(uri).create_scalar_index("text", "INVERTED", "theirs", num_workers=1, **settings)
    ((our_rows, ours),) = partitions(uri, *segments(uri))
    ((their_rows, theirs),) = partitions(uri, *segments(uri, "theirs"))
    assert ours.keys() ^ theirs.keys() == set()
    assert our_rows == their_rows
    for token, row in theirs.items():
        assert without_scores(ours[token]) == without_scores(row), token
        assert ours[token]["_max_score"] == pytest.approx(row["_max_score"], rel=1e-5)
    ours, theirs = (index.details for index in lance.dataset(uri).describe_indices())
    assert ours == theirs


def without_scores(row):
    return row | {"_posting": [block[4:] for block in row["_posting"]], "_max_score": None}


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_each_setting_gives_the_tokens_of_pylance(tmp_path, settings):
    assert_same_files(tmp_path, TEXTS, **settings)


@pytest.mark.parametrize("lower_case", [True, False])
def test_english_stems_and_stop_words(tmp_path, lower_case):
    endings = ["", *ENDINGS.split()]
    texts = [" ".join(root + ending for ending in endings) for root in ROOTS.split()]
    assert_same_files(tmp_path, texts, base_tokenizer="whitespace", lower_case=lower_case)


def test_characters_are_split_lowered_and_folded_alike(tmp_path):
    """Those of Unicode 3.2, which every utf8proc knows, without most of Han and Hangul."""
    codes = *range(0x3400), *range(0xF900, 0x10000), *range(0x1D400, 0x1D800)
    known = [chr(code) for code in codes if unicodedata.ucd_3_2_0.category(chr(code)) != "Cn"]
    texts = [" 1".join(known[at : at + 50]) for at in range(0, len(known), 50)]
    assert_same_files(tmp_path, texts, stem=False)


def test_long_postings_and_long_documents(tmp_path):
    texts = [f"all {text}" for text in corpus(0, 128 * 33 + 5)]
    texts[7:135] = ["exactly " * 2] * 128
    assert_same_files(tmp_path, [*texts, *corpus(1, 9, 20, 5000), "w0 " * 70_000])


@pytest.mark.parametrize("type", [pa.list_(pa.string()), pa.large_list(pa.large_string())])
@pytest.mark.parametrize("tokenizer", ["simple", "raw"])
def test_a_list_is_one_document(tmp_path, type, tokenizer):
    texts = [["red fox", "blue fox"], [], [None], ["", "one", None, "", "two"], [""]]
    texts += [None] * (tokenizer != "raw")  # where pylance gives a null the empty token
    assert_same_files(tmp_path, pa.array(texts, type), base_tokenizer=tokenizer)


def found(table, query, limit=None):
    scanner = (table if isinstance(table, lance.LanceDataset) else lance.dataset(table)).scanner(
        ["id", "_score"], full_text_query=query, limit=limit, fast_search=True
    )
    plan = scanner.explain_plan()
    assert "Query" in plan and "Flat" not in plan
    hits = scanner.to_table()
    return sorted(zip(hits["id"].to_pylist(), hits["_score"].to_pylist(), strict=True))


def found_by_us(uri, words):
    query = pennon.open(uri).search(words, None, columns=["id"])
    ids = query.to_arrow()["id"].to_pylist()
    assert query.counters["blocks_scored"] or not ids
    return sorted(ids)


QUERIES = [
    "w0",
    "w3 w40 w1999",
    MatchQuery("w1 w2", "text", operator=FullTextOperator.AND),
    MatchQuery("w1234x", "text", fuzziness=1),
    PhraseQuery("w0 w1", "text"),
    PhraseQuery("w2 w0 w5", "text", slop=2),
]


def assert_same_answers(uri):
    """As on an index that pylance builds of the same rows."""
    copy = uri.with_name("copy")
    shutil.rmtree(copy, ignore_errors=True)
    ours = lance.dataset(uri)
    theirs = lance.write_dataset(ours.to_table(), copy)
    theirs.create_scalar_index("text", "INVERTED", with_position=True)
    for query in QUERIES:
        expected = found(theirs, query)
        assert found(ours, query) == expected
        best = sorted(score for _, score in found(ours, query, 5))
        assert best == sorted(score for _, score in expected)[-5:]
    assert found_by_us(uri, '"w0 w1"') == [id for id, _ in found(theirs, QUERIES[4])]
    assert found(ours, "w0") and not pennon.open(uri).verify()


def documents(first, count, **shape):
    return pa.table({"id": range(first, first + count), "text": corpus(first, count, **shape)})


@pytest.mark.parametrize("stable", [False, True])
def test_both_keep_it_current(tmp_path, stable):
    uri = tmp_path / "table"
    table = pennon.write(documents(0, 400), uri, stable_row_ids=stable, max_rows_per_file=150)
    table = table.delete("id % 7 = 0").create_index("text", "INVERTED")
    assert_same_answers(uri)
    table = table.append(documents(900, 200)).update({"text": "'bird'"}, "id = 3")
    table = table.delete("id % 11 = 0").update_indexes()
    assert_same_answers(uri)
    table.compact()
    assert_same_answers(uri)
    lance.write_dataset(documents(1100, 200), uri, mode="append").optimize.optimize_indices()
    assert_same_answers(uri)
    lance.dataset(uri).optimize.compact_files()
    assert_same_answers(uri)
    table = table.refresh().append(documents(1300, 50)).update_indexes()
    assert_same_answers(uri)
    assert [id for id, _ in found(uri, "bird")] == [3]


@pytest.mark.parametrize("stable", [False, True])
def test_a_large_segment_of_pylance_stays_beside_ours(tmp_path, stable):
    texts = ["cats", "cats and dogs"] + ["filler"] * 101_000
    rows = pa.table({"id": range(len(texts)), "text": texts})
    theirs = lance.write_dataset(rows, tmp_path, enable_stable_row_ids=stable)
    theirs.create_scalar_index("text", "INVERTED", stem=False, custom_stop_words=["dogs"])
    (large,) = segments(tmp_path)
    pennon.open(tmp_path).update({"text": "'birds and dogs'"}, "id = 0").update_indexes()
    assert large in segments(tmp_path) and len(segments(tmp_path)) == 2
    for _ in range(2):
        ids = [[id for id, _ in found(tmp_path, word)] for word in ("cats", "birds", "and", "dogs")]
        assert ids == [[1], [0], [0, 1], []]
        lance.dataset(tmp_path).optimize.optimize_indices(num_indices_to_merge=2)


def test_an_update_keeps_the_generation_of_an_index(tmp_path):
    uri = shutil.copytree(old_text_indexes.location("10.0.0"), tmp_path / "table")
    table = pennon.open(uri).append([{"id": 999, "text": "Universities"}]).update_indexes()
    assert "univers" in partitions(uri, *segments(uri))[0][1]
    assert found_by_us(uri, "university") == [141, 999]
    table.create_index("text", "INVERTED", replace=True)
    assert (
        found_by_us(uri, "university") == [id for id, _ in found(uri, "university")] == [141, 999]
    )


@pytest.mark.parametrize("stable", [False, True])
def test_a_nested_field_follows_its_updates(tmp_path, stable):
    def boxes(*texts):
        return [{"id": id, "box": text and {"text": text}} for id, text in enumerate(texts)]

    table = pennon.write(boxes("cat", None, "cats"), tmp_path, stable_row_ids=stable)
    table = table.create_index("box.text", "INVERTED").upsert(boxes("dog"), on="id")
    assert table.update_indexes().indexes()[0]["unindexed_rows"] == 0
    for word, ids in ("cat", [2]), ("dog", [0]):
        assert found_by_us(tmp_path, word) == ids
        assert [id for id, _ in found(tmp_path, MatchQuery(word, "box.text"))] == ids


BUILD = """
import sys, pennon
pennon.configure(threads=int(sys.argv[2]), memory=int(sys.argv[3]))
pennon.open(sys.argv[1]).create_index("text", "INVERTED", replace=True)
"""


def test_a_small_budget_spills_and_makes_several_partitions(tmp_path):
    uri = tmp_path / "table"
    rows = documents(0, 3000, words=60_000)
    pennon.write(
        pa.concat_tables([rows, documents(3000, 40, longest=9000)]), uri, max_rows_per_file=60
    )
    subprocess.run([sys.executable, "-c", BUILD, uri, "5", str(1 << 20)], check=True)
    assert len(list(uri.glob("_indices/*/part_*_docs.lance"))) > 1
    assert_same_answers(uri)


@pytest.mark.parametrize("texts", [[], [None, "the"]])
def test_an_index_without_a_word_is_filled_later(tmp_path, texts):
    rows = pa.table({"id": pa.array(range(len(texts)), "int64"), "text": pa.array(texts, "string")})
    table = pennon.write(rows, tmp_path).create_index("text", "INVERTED", stem=False)
    assert lance.dataset(tmp_path).to_table(full_text_query="cats").num_rows == 0
    table.append([{"id": 7, "text": "cats"}]).update_indexes()
    assert (len(found(tmp_path, "cats")), found(tmp_path, "cat")) == (1, [])


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"format_version": 1}, "another format"),
        ({"base_tokenizer": "icu"}, "tokenizer 'icu'"),
        ({"language": "Russian"}, "stop words of Russian"),
    ],
)
def test_an_index_that_we_cannot_extend_is_left(tmp_path, settings, reason):
    lance.write_dataset(documents(0, 9), tmp_path).create_scalar_index(
        "text", "INVERTED", **settings
    )
    table = pennon.open(tmp_path).append(documents(9, 2))
    with pytest.warns(UserWarning, match=reason):
        assert table.update_indexes().version == table.version


def test_json_is_refused_as_json(tmp_path):
    ds = pennon.write(pa.table({"meta": pa.array(["{}"], pa.json_())}), tmp_path)
    with pytest.raises(pennon.UnsupportedError, match=r"'meta' is JSON.*json_get_string\(meta"):
        ds.create_index("meta", "INVERTED")


@pytest.mark.parametrize(
    ("column", "settings", "message"),
    [
        ("id", {}, "INVERTED needs text or a list of texts, and 'id' is int64"),
        ("text", {"base_tokenizer": "lindera/ipadic"}, "tokenizer 'lindera/ipadic'"),
        ("text", {"language": "Elvish"}, "language 'Elvish'"),
        ("text", {"language": "Italian", "remove_stop_words": True}, "stop words of Italian"),
        ("text", {"stem": "perhaps"}, "stem"),
        ("text", {"custom_stop_words": "the"}, "custom_stop_words"),
        ("text", {"custom_stop_words": [1]}, "stop word"),
        ("text", {"max_token_length": 0}, "max_token_length"),
        ("text", {"max_token_length": -1}, "max_token_length"),
        ("text", {"base_tokenizer": "ngram", "min_ngram_length": 4}, "min_ngram_length"),
        ("text", {"positions": True}, "no setting 'positions'; it has with_position"),
    ],
)
def test_what_is_refused_leaves_nothing(tmp_path, column, settings, message):
    table = pennon.write(documents(0, 3), tmp_path)
    before = files_of(tmp_path)
    with pytest.raises((pennon.InvalidArgumentError, pennon.UnsupportedError), match=message):
        table.create_index(column, "INVERTED", **settings)
    assert files_of(tmp_path) == before


def test_the_command(tmp_path, cli):
    pennon.write({"id": [1, 2], "text": ["I gatti", "il gatto nero"]}, tmp_path)
    create = "index", "create", tmp_path, "--column", "text", "--type", "inverted"
    assert "'Latin'" in message_of(cli(*create, "--setting", "language=Latin", status=None))
    cli(*create, "--setting", "language=italian", "--setting", 'custom_stop_words=["il"]')
    assert [len(found(tmp_path, word)) for word in ("gatta", "il", "i")] == [2, 0, 1]
