"""Deleting and upserting rows of a large table. Both sides' versions are durable: pylance syncs
nothing itself, so its time includes syncing what it wrote."""

from __future__ import annotations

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
from bench.answers import difference
from bench.appending import sync
from bench.data import link_data, plain_rows
from bench.measure import WrongAnswerError
from bench.report import figure, milliseconds, verdict
from bench.suite import Block, Line, Setup, Suite

TARGET = 3
ONE_IN_A_HUNDRED = "value < 0.01"
ROWS_PER_KEY = 400
TITLES = {
    "delete": "Delete 1% of 4 million rows",
    "upsert": "Upsert 10,000 keys into them, half of them new",
    "upsert-btree": "The same with a btree on the key",
}


def new_rows(table_rows: int) -> pa.Table:
    """Half of them have an `id` and a `key` that the table has."""
    rng = np.random.default_rng(5)
    count = max(table_rows // ROWS_PER_KEY // 2, 1)
    ids = np.concatenate([rng.choice(table_rows, count, False), table_rows + np.arange(count)])
    rows = plain_rows(rng, rng.permutation(ids))
    return pa.table(rows).append_column("key", rows["id"])


def with_pennon(path: Path, on: str | None, rows: pa.Table) -> float:
    start = time.perf_counter()
    table = pennon.open(path)
    table.upsert(rows, on) if on else table.delete(ONE_IN_A_HUNDRED)
    return time.perf_counter() - start


def with_pylance(path: Path, on: str | None, rows: pa.Table) -> float:
    """Finding its new files is not timed."""
    before = set(path.rglob("*"))
    start = time.perf_counter()
    table = lance.dataset(path)
    if on:
        table.merge_insert(on).when_matched_update_all().when_not_matched_insert_all().execute(rows)
    else:
        table.delete(ONE_IN_A_HUNDRED)
    written = time.perf_counter() - start
    new = set(path.rglob("*")) - before
    start = time.perf_counter()
    for name in *new, *{name.parent for name in new}:
        sync(name)
    return written + time.perf_counter() - start


SIDES: dict[str, Callable[[Path, str | None, pa.Table], float]] = {
    "Pennon": with_pennon,
    "pylance": with_pylance,
}


def check(name: str, ours: Path, theirs: Path) -> None:
    order = [("id", "ascending"), ("key", "ascending")]
    found = [lance.dataset(path).to_table().sort_by(order) for path in (ours, theirs)]
    if problem := difference(*found):
        raise WrongAnswerError(f"{name}: Pennon leaves other rows than pylance: {problem}")


def change_line(setup: Setup, name: str) -> Line:
    model = setup.data.table("keyed")
    on = {"upsert": "id", "upsert-btree": "key"}.get(name)
    rows = new_rows(pennon.open(model).count_rows())
    samples: dict[str, list[float]] = {side: [] for side in SIDES}
    for repeat in range(setup.repeats):
        with tempfile.TemporaryDirectory(dir=model.parent) as folder:
            for side, change in SIDES.items():
                copy = shutil.copytree(model, Path(folder, side), copy_function=link_data)
                for copied in *copy.rglob("*"), copy:
                    sync(copied)
                samples[side].append(change(copy, on, rows))
            if repeat == 0:
                check(name, Path(folder, "Pennon"), Path(folder, "pylance"))
    times = {side: statistics.median(seconds) for side, seconds in samples.items()}
    ratio = times["pylance"] / times["Pennon"]
    return {
        "Row": name,
        "Workload": TITLES[name],
        **{f"{side} ms": milliseconds(seconds) for side, seconds in times.items()},
        "Ratio": figure(ratio),
        "Target": f"{TARGET:g}",
        "Verdict": verdict(ratio >= TARGET),
    }


SUITE = Suite(
    "changing", TITLES, lambda setup, names: Block([change_line(setup, name) for name in names])
)
