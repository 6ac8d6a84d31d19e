"""Text searches through an index that pylance built, for the best 10 of real paragraphs."""

from __future__ import annotations

import functools
import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import lance
import lancedb
import numpy as np
import pyarrow as pa
import tantivy
from lancedb.rerankers import RRFReranker

import pennon
from bench.dictionaries import paragraphs
from bench.measure import OURS, WrongAnswerError
from bench.report import figure, milliseconds, verdict
from bench.suite import Block, Line, Setup, Suite
from bench.timing import medians

K, QUERIES, TARGET = 10, 20, 5
DIMENSION, NPROBES = 64, 20
NOTICEABLE = 1e-4  # seconds; a query that tantivy answers sooner has no target
COLUMNS = ("id", "text")

KINDS = {
    "term": "One word",
    "terms": "Any of three words",
    "phrase": "A phrase of two words",
    "common": "A very common word",
}


def write_table(path: Path, scale: float) -> None:
    texts = paragraphs(scale)
    ids = np.arange(len(texts))
    parts = np.random.default_rng(7).standard_normal(len(ids) * DIMENSION, dtype=np.float32)
    vectors = pa.FixedSizeListArray.from_arrays(parts, DIMENSION)
    rows = pa.table({"id": ids, "lot": ids % 100, "text": texts, "vector": vectors})
    lance.write_dataset(rows, path).create_scalar_index("text", "INVERTED", with_position=True)
    pennon.open(path).create_index(
        "vector", "IVF_PQ", num_partitions=round(len(ids) ** 0.5), num_sub_vectors=DIMENSION // 8
    )


def table_of(setup: Setup) -> Path:
    return setup.data.written("paragraphs", lambda path: write_table(path, setup.data.scale))


def tantivy_analyzer() -> tantivy.TextAnalyzer:
    """Its nearest to Lance's default. It has fewer stop words, and some older stems."""
    builder, kinds = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple()), tantivy.Filter
    for step in (
        kinds.remove_long(40),
        kinds.lowercase(),
        kinds.stemmer("english"),
        kinds.stopword("english"),
        kinds.ascii_fold(),
    ):
        builder = builder.filter(step)
    return builder.build()


def open_tantivy(path: Path) -> tantivy.Index:
    schema = tantivy.SchemaBuilder().add_text_field("text", tokenizer_name="like_lance").build()
    index = tantivy.Index(schema, str(path))
    index.register_tokenizer("like_lance", tantivy_analyzer())
    return index


def write_tantivy(path: Path, table: Path) -> None:
    """One thread and a large heap make one segment, which is its fastest to search."""
    path.mkdir()
    writer = open_tantivy(path).writer(heap_size=1 << 30, num_threads=1)
    for batch in lance.dataset(table).to_batches(["text"]):
        for text in batch["text"].to_pylist():
            writer.add_document(tantivy.Document(text=text))
    writer.commit()
    writer.wait_merging_threads()


@functools.cache
def queries_of(path: Path) -> dict[str, list[str]]:
    """Words from random places in random paragraphs, so as common as they are in the text. Only
    those count that Lance and tantivy both keep, and stem alike."""
    rng, table, analyzer = np.random.default_rng(8), pennon.open(path), tantivy_analyzer()

    @functools.cache
    def is_kept(word: str) -> bool:
        stems = [token.text for token in lance.tokenize(word)]
        return word.isascii() and word.isalpha() and [*analyzer.analyze(word)] == stems != []

    rows = table.take(rng.integers(0, len(table), 300).tolist(), columns=["text"]).to_arrow()
    texts = [re.findall(r"[^\W_]+", text.lower()) for text in rows["text"].to_pylist()]

    def neighbours(count: int) -> list[str]:
        picked = []
        for words in texts:
            runs = [words[i : i + count] for i in range(len(words) - count + 1)]
            if runs := [run for run in runs if all(map(is_kept, run))]:
                picked.append(" ".join(runs[rng.integers(len(runs))]))
        return picked[:QUERIES]

    counts = Counter(word for words in texts for word in set(words) if is_kept(word))
    common = sorted(counts, key=lambda word: (-counts[word], word))[:5]
    return {
        "term": neighbours(1),
        "terms": neighbours(3),
        "phrase": [f'"{words}"' for words in neighbours(2)],
        "common": common * (QUERIES // len(common)),
    }


Ask = Callable[[str], Any]
Times = dict[str, float]  # of one query, by side


def time_each(setup: Setup, sides: Mapping[str, Ask], queries: list[str], **how: Any) -> Times:
    def each(ask: Ask) -> Callable[[], object]:
        return lambda: [ask(text) for text in queries]

    times = medians({side: each(ask) for side, ask in sides.items()}, setup.repeats, **how)
    return {side: time / len(queries) for side, time in times.items()}


def compare(sides: Mapping[str, Ask], queries: list[str], *columns: str) -> None:
    """Rows that tie may differ, so only their scores are compared."""
    for text in queries:
        answers = [ask(text) for ask in sides.values()]
        for name in columns:
            found, expected = (np.sort(answer[name].drop_null()) for answer in answers)
            if len(found) != len(expected) or not np.allclose(found, expected, rtol=1e-4):
                raise WrongAnswerError(f"{' and '.join(sides)} disagree on {name} for {text}")


def search_pennon(
    table: pennon.Dataset, text: str, columns: tuple[str, ...] = (), prefilter: str | None = None
) -> pa.Table:
    names = [*columns, "_rowid", "_score"]
    return table.search(text, K, columns=names, prefilter=prefilter).to_arrow()


def search_pylance(
    table: lance.LanceDataset,
    text: str,
    columns: tuple[str, ...] = (),
    prefilter: str | None = None,
) -> pa.Table:
    names = [*columns, "_rowid", "_score"]
    return table.to_table(names, full_text_query=text, limit=K, filter=prefilter, prefilter=True)


def beside_pylance(setup: Setup, kind: str, **options: Any) -> Times:
    path = table_of(setup)
    sides = {
        OURS: functools.partial(search_pennon, pennon.open(path), **options),
        "pylance": functools.partial(search_pylance, lance.dataset(path), **options),
    }
    compare(sides, queries_of(path)[kind], "_score")
    return time_each(setup, sides, queries_of(path)[kind])


def beside_tantivy(setup: Setup, kind: str) -> Times:
    """It rounds the documents' lengths, so its scores differ. The numbers of matches do not."""
    path = table_of(setup)
    index = open_tantivy(setup.data.written("tantivy", lambda to: write_tantivy(to, path)))
    ours, searcher, queries = pennon.open(path), index.searcher(), queries_of(path)[kind]

    def with_tantivy(text: str, *, count: bool = False) -> Any:
        return searcher.search(index.parse_query(text, ["text"]), K, count=count)

    for text in queries:
        found = ours.search(text, None, columns=["_score"]).to_arrow().num_rows
        if not np.isclose(found, with_tantivy(text, count=True).count, rtol=0.05, atol=2):
            raise WrongAnswerError(f"Pennon and tantivy find other rows for {text}")
    sides: dict[str, Ask] = {
        OURS: functools.partial(search_pennon, ours),
        "tantivy": lambda text: with_tantivy(text).hits,
    }
    return time_each(setup, sides, queries)


def first_query(setup: Setup) -> Times:
    """Each query opens new links to the table's files, which no reader has cached."""
    path = table_of(setup)
    queries = queries_of(path)["terms"][:5]
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        unseen: list[Path] = []

        def link(_side: str = "") -> None:
            for _ in queries:
                copy = Path(tempfile.mkdtemp(dir=folder), path.name)
                unseen.append(shutil.copytree(path, copy, copy_function=os.link))

        sides: dict[str, Ask] = {
            OURS: lambda text: search_pennon(pennon.open(unseen.pop()), text),
            "pylance": lambda text: search_pylance(lance.dataset(unseen.pop()), text),
        }
        for _ in sides:
            link()
        compare(sides, queries, "_score")
        return time_each(setup, sides, queries, before=link, at_least=0)


def hybrid(setup: Setup) -> Times:
    path = table_of(setup)
    ours, theirs = pennon.open(path), lancedb.connect(path.parent).open_table(path.stem)
    queries, reranker = queries_of(path)["terms"], RRFReranker(return_score="all")
    points = np.random.default_rng(9).standard_normal((len(queries), DIMENSION), dtype=np.float32)
    vectors = dict(zip(queries, points, strict=True))

    def with_pennon(text: str) -> pa.Table:
        options: dict[str, Any] = {"nprobes": NPROBES, "rescore": False, "columns": COLUMNS}
        return ours.nearest("vector", vectors[text], K, full_text_query=text, **options).to_arrow()

    def with_lancedb(text: str) -> pa.Table:
        search: Any = theirs.search(
            query_type="hybrid", vector_column_name="vector", fts_columns="text"
        )
        search = search.vector(vectors[text]).text(text).nprobes(NPROBES).select([*COLUMNS])
        return search.limit(K).rerank(reranker).to_arrow()

    sides = {OURS: with_pennon, "LanceDB": with_lancedb}
    compare(sides, queries, "_score", "_distance")
    return time_each(setup, sides, queries)


@dataclass(frozen=True)
class Search:
    title: str
    measure: Callable[[Setup], Times]
    target: float = TARGET


def searches_of(kind: str, title: str) -> dict[str, Search]:
    name, ask = f"text-{kind}", functools.partial(beside_pylance, kind=kind)
    stem = "text" if kind == "terms" else name
    return {
        name: Search(title, ask),
        f"{stem}-columns": Search(
            f"{title}, with two columns", functools.partial(ask, columns=COLUMNS)
        ),
        f"{stem}-prefilter": Search(
            f"{title}, among 1% of the rows", functools.partial(ask, prefilter="lot = 7")
        ),
        f"{name}-tantivy": Search(title, functools.partial(beside_tantivy, kind=kind), target=1),
    }


SEARCHES = {
    **{name: row for kind in KINDS.items() for name, row in searches_of(*kind).items()},
    "text-first": Search("Open the table, and find any of three words", first_query),
    "text-hybrid": Search("Three words and a vector, with two columns", hybrid),
}


def search_line(setup: Setup, name: str) -> Line:
    search = SEARCHES[name]
    (_, ours), (peer, theirs) = search.measure(setup).items()
    has_target = peer != "tantivy" or theirs > NOTICEABLE
    return {
        "Row": name,
        "Workload": search.title,
        "Peer": peer,
        f"{OURS} ms": milliseconds(ours),
        "Peer ms": milliseconds(theirs),
        "Ratio": figure(theirs / ours),
        "Target": f"{search.target:g}" if has_target else "",
        "Verdict": verdict(theirs / ours >= search.target) if has_target else "",
    }


def measure(setup: Setup, names: list[str]) -> Block:
    note = f"With tantivy {metadata.version('tantivy')} and LanceDB {metadata.version('lancedb')}."
    return Block([search_line(setup, name) for name in names], note, text_columns=3)


SUITE = Suite("text-search", {name: search.title for name, search in SEARCHES.items()}, measure)
