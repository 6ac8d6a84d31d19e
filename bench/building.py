"""Building a scalar or a text index. pylance syncs nothing itself, so its time includes syncing
what it wrote."""

from __future__ import annotations

import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lance
import numpy as np
import pyarrow as pa

import pennon
from bench.appending import sync
from bench.dictionaries import paragraphs
from bench.measure import WrongAnswerError
from bench.report import figure, milliseconds, verdict
from bench.suite import Block, Line, Setup, Suite

KEYS = 4_000_000
NEEDLE = "needle0"  # in no dictionary
TARGET = 2


def keys(scale: float) -> pa.Array:
    return pa.array(np.random.default_rng(5).permutation(max(3, round(KEYS * scale))))


def texts(scale: float) -> pa.Array:
    return pa.concat_arrays([paragraphs(scale), pa.array([NEEDLE])])


@dataclass(frozen=True)
class Build:
    title: str
    values: Callable[[float], pa.Array]
    type: Any
    settings: dict[str, Any]
    request: dict[str, Any]  # to pylance, which must answer it through the index
    step: str  # of its plan
    answer: list[Any]


BUILDS = {
    "build-btree": Build(
        "Build a BTREE on 4 million shuffled keys",
        keys,
        "BTREE",
        {},
        {"filter": "key < 3"},
        "ScalarIndexQuery",
        [0, 1, 2],
    ),
    "build-inverted": Build(
        "Build an INVERTED index on a million paragraphs",
        texts,
        "INVERTED",
        {"with_position": True},
        {"full_text_query": NEEDLE},
        "MatchQuery",
        [NEEDLE],
    ),
}


def with_pennon(path: Path, build: Build) -> None:
    pennon.open(path).create_index("key", build.type, **build.settings)


def with_pylance(path: Path, build: Build) -> None:
    lance.dataset(path).create_scalar_index("key", build.type, **build.settings)
    for folder in "_indices", "_transactions", "_versions":
        for written in *(path / folder).rglob("*"), path / folder:
            sync(written)


SIDES = {"Pennon": with_pennon, "pylance": with_pylance}


def time_build(model: Path, name: str, side: str) -> float:
    build = BUILDS[name]
    with tempfile.TemporaryDirectory(dir=model.parent) as folder:
        copy = Path(folder, side)
        shutil.copytree(model, copy, copy_function=os.link)
        start = time.perf_counter()
        SIDES[side](copy, build)
        seconds = time.perf_counter() - start
        found = lance.dataset(copy).scanner(**build.request)
        answer = sorted(found.to_table()["key"].to_pylist())
        if answer != build.answer or build.step not in found.explain_plan():
            raise WrongAnswerError(f"{name}: pylance does not find the rows in the index of {side}")
    return seconds


def build_line(setup: Setup, name: str) -> Line:
    def write(path: Path) -> None:
        lance.write_dataset(pa.table({"key": BUILDS[name].values(setup.data.scale)}), path)

    model = setup.data.written(name, write)
    samples = [
        {side: time_build(model, name, side) for side in SIDES} for _ in range(setup.repeats)
    ]
    times = {side: statistics.median(sample[side] for sample in samples) for side in SIDES}
    ratio = times["pylance"] / times["Pennon"]
    return {
        "Row": name,
        "Workload": BUILDS[name].title,
        **{f"{side} ms": milliseconds(seconds) for side, seconds in times.items()},
        "Ratio": figure(ratio),
        "Target": f"{TARGET:g}",
        "Verdict": verdict(ratio >= TARGET),
    }


SUITE = Suite(
    "building",
    {name: build.title for name, build in BUILDS.items()},
    lambda setup, names: Block([build_line(setup, name) for name in names]),
)
