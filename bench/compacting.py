"""Compacting a table with a btree. pylance syncs nothing itself, so its time includes syncing what
it wrote."""

from __future__ import annotations

import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import lance

import pennon
from bench.answers import difference
from bench.appending import sync
from bench.data import link_data
from bench.measure import WrongAnswerError
from bench.report import figure, milliseconds, verdict
from bench.suite import Block, Line, Setup, Suite

NAME, TITLE = "compact-btree", "Compact 4 million rows with a btree, after 1% were deleted"
TARGET = 3


def with_pennon(path: Path) -> float:
    start = time.perf_counter()
    pennon.open(path).compact()
    return time.perf_counter() - start


def with_pylance(path: Path) -> float:
    """Finding its new files is not timed."""
    before = set(path.rglob("*"))
    start = time.perf_counter()
    lance.dataset(path).optimize.compact_files(materialize_deletions_threshold=0)
    written = time.perf_counter() - start
    new = set(path.rglob("*")) - before
    start = time.perf_counter()
    for name in *new, *{name.parent for name in new}:
        sync(name)
    return written + time.perf_counter() - start


SIDES: dict[str, Callable[[Path], float]] = {"Pennon": with_pennon, "pylance": with_pylance}


def check(model: Path, compacted: Path, side: str) -> None:
    table = lance.dataset(compacted)
    if any(fragment.num_deletions for fragment in table.get_fragments()):
        raise WrongAnswerError(f"{NAME}: {side} leaves deleted rows")
    if table.stats.index_stats("key_idx")["num_unindexed_rows"]:
        raise WrongAnswerError(f"{NAME}: {side} leaves rows outside the index")
    for filter in None, "key < 1000":
        found = [t.to_table(filter=filter).sort_by("id") for t in (table, lance.dataset(model))]
        if problem := difference(*found):
            raise WrongAnswerError(f"{NAME}: {side} changes the rows: {problem}")


def compact_line(setup: Setup) -> Line:
    def write(path: Path) -> None:
        shutil.copytree(setup.data.table("keyed"), path, copy_function=link_data)
        lance.dataset(path).delete("value < 0.01")

    model = setup.data.written(NAME, write)
    samples: dict[str, list[float]] = {side: [] for side in SIDES}
    for repeat in range(setup.repeats):
        for side, compact in SIDES.items():
            with tempfile.TemporaryDirectory(dir=model.parent) as folder:
                copy = shutil.copytree(model, Path(folder, side), copy_function=link_data)
                for copied in *copy.rglob("*"), copy:
                    sync(copied)
                samples[side].append(compact(copy))
                if repeat == 0:
                    check(model, copy, side)
    times = {side: statistics.median(seconds) for side, seconds in samples.items()}
    ratio = times["pylance"] / times["Pennon"]
    return {
        "Row": NAME,
        "Workload": TITLE,
        **{f"{side} ms": milliseconds(seconds) for side, seconds in times.items()},
        "Ratio": figure(ratio),
        "Target": f"{TARGET:g}",
        "Verdict": verdict(ratio >= TARGET),
    }


SUITE = Suite("compacting", {NAME: TITLE}, lambda setup, _: Block([compact_line(setup)]))
