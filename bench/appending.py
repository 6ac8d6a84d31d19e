"""Small appends, whose time is that of the commit. Both sides' versions are durable: pylance syncs
nothing itself, so its time includes syncing what it wrote."""

from __future__ import annotations

import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import lance
import pyarrow as pa

import pennon
from bench.report import figure, milliseconds, verdict
from bench.suite import Block, Line, Setup, Suite

ROWS = pa.table(
    {"id": range(100), "price": [i / 4 for i in range(100)], "title": ["a title"] * 100}
)
APPENDS = 10  # in each repeat, to a fresh copy of the table
TARGET = 1
TABLES = {
    "append-new": ("Append 100 rows to a new table", 1),
    "append-1000": ("The same with 1,000 fragments", 1000),
}
FOLDERS = ("data", "_transactions", "_versions")

# Opens a table, and gives the call that appends to it and returns the seconds that that took.
Appender = Callable[[Path], Callable[[], float]]


def write_by_appends(path: Path, count: int) -> None:
    table = lance.write_dataset(ROWS, path)
    for _ in range(count - 1):
        table.insert(ROWS)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)


def with_pennon(path: Path) -> Callable[[], float]:
    table = pennon.open(path)

    def append() -> float:
        nonlocal table
        start = time.perf_counter()
        table = table.append(ROWS)
        return time.perf_counter() - start

    return append


def with_pylance(path: Path) -> Callable[[], float]:
    """Finding its new files is not timed."""
    table = lance.dataset(path)

    def names() -> set[str]:
        return {f"{folder}/{name}" for folder in FOLDERS for name in os.listdir(path / folder)}

    def append() -> float:
        before = names()
        start = time.perf_counter()
        table.insert(ROWS)
        written = time.perf_counter() - start
        new = [*sorted(names() - before), "_versions/latest_version_hint.json", *FOLDERS]
        start = time.perf_counter()
        for name in new:
            sync(path / name)
        return written + time.perf_counter() - start

    return append


SIDES: dict[str, Appender] = {"Pennon": with_pennon, "pylance": with_pylance}


def append_line(setup: Setup, name: str) -> Line:
    title, fragments = TABLES[name]
    count = max(1, round(fragments * min(setup.data.scale, 1)))
    model = setup.data.written(name, lambda path: write_by_appends(path, count))
    samples: dict[str, list[float]] = {side: [] for side in SIDES}
    for _ in range(setup.repeats):
        with tempfile.TemporaryDirectory(dir=model.parent) as folder:
            copies = {side: Path(folder, side) for side in SIDES}
            for copy in copies.values():
                shutil.copytree(model, copy, copy_function=os.link)
            appends = {side: SIDES[side](copy) for side, copy in copies.items()}
            for _ in range(APPENDS):
                for side, append in appends.items():
                    samples[side].append(append())
            counts = {pennon.open(copy).count_rows() for copy in copies.values()}
            assert counts == {(count + APPENDS) * len(ROWS)}
    times = {side: statistics.median(seconds) for side, seconds in samples.items()}
    ratio = times["pylance"] / times["Pennon"]
    return {
        "Row": name,
        "Workload": title,
        **{f"{side} ms": milliseconds(seconds) for side, seconds in times.items()},
        "Ratio": figure(ratio),
        "Target": f"{TARGET:g}",
        "Verdict": verdict(ratio >= TARGET),
    }


SUITE = Suite(
    "appending",
    {name: title for name, (title, _) in TABLES.items()},
    lambda setup, names: Block([append_line(setup, name) for name in names]),
)
