"""Text searches through an index that pylance built, for the best 10 of generated paragraphs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa

import pennon
from bench.building import paragraphs
from bench.measure import OURS, WrongAnswerError
from bench.report import figure, milliseconds, verdict
from bench.suite import Block, Line, Setup, Suite
from bench.timing import medians

K, QUERIES, TARGET = 10, 20, 5


@dataclass(frozen=True)
class Search:
    title: str
    words: int  # that follow each other in some paragraph; 0: the most common one there
    is_phrase: bool = False
    columns: tuple[str, ...] = ()
    prefilter: str | None = None


SEARCHES = {
    "text-term": Search("One word", 1),
    "text-terms": Search("Any of three words", 3),
    "text-phrase": Search("A phrase of two words", 2, is_phrase=True),
    "text-common": Search("A very common word", 0),
    "text-columns": Search("Any of three words, with two columns", 3, columns=("id", "text")),
    "text-prefilter": Search("Any of three words, among 1% of the rows", 3, prefilter="lot = 7"),
}


def write(path: Path, scale: float) -> None:
    texts = paragraphs(scale)
    ids = np.arange(len(texts))
    table = lance.write_dataset(pa.table({"id": ids, "lot": ids % 100, "text": texts}), path)
    table.create_scalar_index("text", "INVERTED", with_position=True)


def queries_of(table: pennon.Dataset, search: Search) -> list[str]:
    texts = [text.split() for text in table.scan(["text"], limit=500).to_arrow()[0].to_pylist()]
    if not search.words:
        words, counts = np.unique(np.concatenate(texts), return_counts=True)
        return [str(word) for word in words[np.argsort(-counts)[:5]]] * (QUERIES // 5)
    picked = [" ".join(words[: search.words]) for words in texts if len(words) > 2][:QUERIES]
    return [f'"{words}"' for words in picked] if search.is_phrase else picked


def search_line(setup: Setup, name: str) -> Line:
    search = SEARCHES[name]
    path = setup.data.written("text-search", lambda path: write(path, setup.data.scale))
    ours, theirs = pennon.open(path), lance.dataset(path)
    queries, columns = queries_of(ours, search), [*search.columns, "_rowid", "_score"]

    def with_pennon(text: str) -> pa.Table:
        return ours.search(text, K, columns=columns, prefilter=search.prefilter).to_arrow()

    def with_pylance(text: str) -> pa.Table:
        return theirs.to_table(
            columns, full_text_query=text, limit=K, filter=search.prefilter, prefilter=True
        )

    def each(ask: Callable[[str], pa.Table]) -> Callable[[], list[float]]:
        return lambda: [score for text in queries for score in ask(text)["_score"].to_numpy()]

    sides = {OURS: each(with_pennon), "pylance": each(with_pylance)}
    found, expected = (side() for side in sides.values())
    if len(found) != len(expected) or not np.allclose(found, expected, rtol=1e-5):
        raise WrongAnswerError(f"{name}: Pennon and pylance disagree on the scores")
    times = {side: time / len(queries) for side, time in medians(sides, setup.repeats).items()}
    ratio = times["pylance"] / times[OURS]
    return {
        "Row": name,
        "Workload": search.title,
        **{f"{side} ms": milliseconds(seconds) for side, seconds in times.items()},
        "Ratio": figure(ratio),
        "Target": f"{TARGET:g}",
        "Verdict": verdict(ratio >= TARGET),
    }


SUITE = Suite(
    "text-search",
    {name: search.title for name, search in SEARCHES.items()},
    lambda setup, names: Block([search_line(setup, name) for name in names]),
)
