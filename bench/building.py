"""Building a scalar index. pylance syncs nothing itself, so its time includes syncing what it
wrote."""

from __future__ import annotations

import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa

import pennon
from bench.appending import sync
from bench.measure import WrongAnswerError
from bench.report import figure, milliseconds, verdict
from bench.suite import Block, Line, Setup, Suite

NAME, TITLE = "build-btree", "Build a BTREE on 4 million shuffled keys"
KEYS = 4_000_000
TARGET = 2


def with_pennon(path: Path) -> None:
    pennon.open(path).create_index("key", "BTREE")


def with_pylance(path: Path) -> None:
    lance.dataset(path).create_scalar_index("key", "BTREE")
    for folder in "_indices", "_transactions", "_versions":
        for written in *(path / folder).rglob("*"), path / folder:
            sync(written)


SIDES: dict[str, Callable[[Path], None]] = {"Pennon": with_pennon, "pylance": with_pylance}


def time_build(model: Path, side: str) -> float:
    with tempfile.TemporaryDirectory(dir=model.parent) as folder:
        copy = Path(folder, side)
        shutil.copytree(model, copy, copy_function=os.link)
        start = time.perf_counter()
        SIDES[side](copy)
        seconds = time.perf_counter() - start
        found = lance.dataset(copy).scanner(filter="key < 3")
        keys = sorted(found.to_table()["key"].to_pylist())
        if keys != [0, 1, 2] or "ScalarIndexQuery" not in found.explain_plan():
            raise WrongAnswerError(f"{NAME}: pylance does not find the rows in the index of {side}")
    return seconds


def build_line(setup: Setup) -> Line:
    def write(path: Path) -> None:
        keys = np.random.default_rng(5).permutation(max(3, round(KEYS * setup.data.scale)))
        lance.write_dataset(pa.table({"key": keys}), path)

    model = setup.data.written(NAME, write)
    samples = [{side: time_build(model, side) for side in SIDES} for _ in range(setup.repeats)]
    times = {side: statistics.median(sample[side] for sample in samples) for side in SIDES}
    ratio = times["pylance"] / times["Pennon"]
    return {
        "Row": NAME,
        "Workload": TITLE,
        **{f"{side} ms": milliseconds(seconds) for side, seconds in times.items()},
        "Ratio": figure(ratio),
        "Target": f"{TARGET:g}",
        "Verdict": verdict(ratio >= TARGET),
    }


SUITE = Suite("building", {NAME: TITLE}, lambda setup, _: Block([build_line(setup)]))
