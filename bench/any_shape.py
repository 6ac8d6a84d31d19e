"""The same five reads of tables of every shape, on local disk and from a slow object store."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import lance
import numpy as np
import pyarrow as pa

import pennon
from bench.answers import difference
from bench.engines import BASELINE
from bench.footprint import MOST_MEGABYTES, PRINT_THE_PEAK
from bench.machine import drop_from_page_cache
from bench.measure import OURS, WrongAnswerError
from bench.remote import Cost, SlowStore, median_cost, slow_store
from bench.report import figure, milliseconds, verdict
from bench.shapes import DIMENSION, LARGEST_FEATURE, SHAPES, Shape
from bench.suite import Block, Line, Setup, Suite
from bench.timing import medians

LOCAL_TARGET = 2
MOST_EXTRA_BYTES = 1.5
MOST_OVER_LOCAL = 1.5
LONG_SECONDS = 3  # a read that takes longer is run only once
QUICK_SECONDS = 1  # one that takes less is repeated as often as other rows are
FEW_REPEATS = 3
SHORT_SECONDS = 0.005  # in a new process, one that takes less varies by half and needs more runs
TAKEN_ROWS = 100
STREAMING_THREADS = 8

Batches = Iterable[pa.RecordBatch]
QUERY = np.full(DIMENSION, 0.5, np.float32)


@dataclass(frozen=True)
class Workload:
    """Each returns all the columns. `ids` are those of some scattered rows."""

    name: str
    ours: Callable[[pennon.Dataset, list[int]], pennon.Query]
    theirs: Callable[[Any, list[int]], Batches]

    def read(self, side: str, table: Any, ids: list[int]) -> Batches:
        if side == OURS:
            batches: Batches = pa.RecordBatchReader.from_stream(self.ours(table, ids))
            return batches
        return self.theirs(table, ids)


def scanning(name: str, condition: str | None) -> Workload:
    return Workload(
        name,
        lambda table, _: table.scan(filter=condition),
        lambda table, _: table.to_batches(filter=condition, batch_size=32768),
    )


WORKLOADS = [
    scanning("scan", None),
    scanning("1% scattered", f"f2 < {LARGEST_FEATURE // 100}"),
    scanning("last 4 days", "day >= 26"),
    Workload(
        "take",
        lambda table, ids: table.take(row_ids=ids),
        lambda table, ids: table._take_rows(ids).to_batches(),
    ),
    Workload(
        "nearest",
        lambda table, _: table.nearest("vector", QUERY, 10),
        lambda table, _: table.to_batches(nearest={"column": "vector", "q": QUERY, "k": 10}),
    ),
]
SIDES = (OURS, BASELINE)


def drain(workload: Workload, side: str, table: Any, ids: list[int]) -> None:
    for _ in workload.read(side, table, ids):
        pass


def some_ids(shape: Shape, setup: Setup) -> list[int]:
    rows = shape.rows(setup.data.scale)
    return [int(row) for row in np.random.default_rng(2).integers(0, rows, TAKEN_ROWS)]


def repeats_for(setup: Setup, times: Iterable[float]) -> int:
    return setup.repeats if max(times) < QUICK_SECONDS else min(setup.repeats, FEW_REPEATS)


def check_agreement(name: str, workload: Workload, answers: Iterable[pa.Table]) -> None:
    if problem := difference(*answers):
        raise WrongAnswerError(
            f"{name}, {workload.name}: Pennon and {BASELINE} disagree: {problem}"
        )


def compare(
    name: str, workload: Workload, tables: dict[str, Any], ids: list[int]
) -> dict[str, float]:
    """Returns the time that each side took."""
    answers, times = [], {}
    for side in SIDES:
        start = time.perf_counter()
        answers.append(pa.Table.from_batches(workload.read(side, tables[side], ids)))
        times[side] = time.perf_counter() - start
    check_agreement(name, workload, answers)
    return times


def local_lines(setup: Setup, name: str, shape: Shape) -> Iterable[Line]:
    path, ids = shape.table(setup.data), some_ids(shape, setup)
    tables = {OURS: pennon.open(path), BASELINE: lance.dataset(path)}
    for workload in WORKLOADS:
        times = compare(name, workload, tables, ids)
        quick = [side for side in SIDES if times[side] < LONG_SECONDS]
        reads = {side: partial(drain, workload, side, tables[side], ids) for side in quick}
        times |= medians(reads, repeats_for(setup, times.values()))
        ratio = times[BASELINE] / times[OURS]
        yield {
            "Row": name,
            "Workload": workload.name,
            **{f"{side} ms": milliseconds(times[side]) for side in SIDES},
            "Ratio": figure(ratio),
            "Verdict": verdict(ratio >= LOCAL_TARGET),
        }


def first_read(
    store: SlowStore, path: Path, workload: Workload, side: str, ids: list[int]
) -> tuple[pa.Table, Cost]:
    table, batches = store.opener(side, path)(), list[pa.RecordBatch]()
    cost = store.cost(lambda: batches.extend(workload.read(side, table, ids)))
    return pa.Table.from_batches(batches), cost


def remote_costs(
    store: SlowStore, setup: Setup, name: str, shape: Shape, workload: Workload
) -> list[Cost]:
    """Of each side. Every read is the first of its table."""
    path, ids = shape.table(setup.data), some_ids(shape, setup)
    answers, first = zip(
        *(first_read(store, path, workload, side, ids) for side in SIDES), strict=True
    )
    check_agreement(name, workload, answers)
    del answers
    runs: list[list[Cost]] = [[] for _ in SIDES]
    for _ in range(repeats_for(setup, (once.seconds for once in first))):
        for side, once, costs in zip(SIDES, first, runs, strict=True):
            if once.seconds < LONG_SECONDS:
                table = store.opener(side, path)()
                costs.append(store.cost(partial(drain, workload, side, table, ids)))
    return [median_cost(costs or [once]) for once, costs in zip(first, runs, strict=True)]


def remote_lines(setup: Setup, name: str, shape: Shape) -> Iterable[Line]:
    with slow_store() as store:
        for workload in WORKLOADS:
            costs = remote_costs(store, setup, name, shape, workload)
            ours, theirs = costs
            cells = {"Row": name, "Workload": workload.name}
            for side, cost in zip(SIDES, costs, strict=True):
                cells[f"{side} ms"] = milliseconds(cost.seconds)
                cells[f"{side} requests"] = figure(cost.requests)
                cells[f"{side} MB"] = figure(cost.size / 1e6)
            is_met = (
                ours.seconds <= theirs.seconds
                and ours.requests <= theirs.requests
                and ours.size <= theirs.size * MOST_EXTRA_BYTES
            )
            yield cells | {
                "Ratio": figure(theirs.seconds / ours.seconds),
                "Verdict": verdict(is_met),
            }


def in_a_new_process(code: str, *arguments: object) -> float:
    """NumPy's threads would spin on a core for a while after the import."""
    command = [sys.executable, "-c", code, *map(repr, arguments)]
    return float(subprocess.check_output(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}))


STREAM = f"""
import ast, sys, pennon, pyarrow
uri, options, condition = map(ast.literal_eval, sys.argv[1:])
pennon.configure(threads={STREAMING_THREADS})
query = pennon.open(uri, storage_options=options).scan(filter=condition)
batches = pyarrow.RecordBatchReader.from_stream(query)
{PRINT_THE_PEAK}"""


def memory_lines(setup: Setup, name: str, shape: Shape) -> Iterable[Line]:
    path = shape.table(setup.data)
    drop_from_page_cache(path)  # so that the first scan waits, and uses all its threads
    with slow_store() as store:
        places = {"Local": (str(path), {}), "Remote": (store.uri_of(path), store.options)}
        peaks = {
            f"{place}, {kind} MB": in_a_new_process(STREAM, *source, condition) * 1024 / 1e6
            for place, source in places.items()
            for kind, condition in {"scan": None, "last 4 days": "day >= 26"}.items()
        }
    cells = {heading: figure(peak) for heading, peak in peaks.items()}
    yield {"Row": name, **cells, "Verdict": verdict(max(peaks.values()) <= MOST_MEGABYTES)}


TIME_ONE_READ = """
import ast, sys, time, pennon, pyarrow
uri, options, folder, ids = map(ast.literal_eval, sys.argv[1:])
pennon.configure(disk_cache=folder)
table = pennon.open(uri, storage_options=options)
start = time.perf_counter()
query = table.take(row_ids=ids) if ids else table.scan()
for batch in pyarrow.RecordBatchReader.from_stream(query):
    pass
print(time.perf_counter() - start)
"""


def disk_cache_lines(setup: Setup, name: str, shape: Shape) -> Iterable[Line]:
    path = shape.table(setup.data)
    for workload, ids in {"scan": [], "take": some_ids(shape, setup)}.items():
        with slow_store() as store, tempfile.TemporaryDirectory() as folder:
            uri = store.uri_of(path)
            opening = store.cost(partial(pennon.open, uri, storage_options=store.options)).requests
            cached = partial(in_a_new_process, TIME_ONE_READ, uri, store.options, folder, ids)
            local = partial(in_a_new_process, TIME_ONE_READ, str(path), {}, "", ids)
            cached()
            requests = store.cost(cached).requests - opening
            repeats = setup.repeats ** (2 if local() < SHORT_SECONDS else 1)
            runs = [(cached(), local()) for _ in range(repeats)]
        warm, near = map(statistics.median, zip(*runs, strict=True))
        yield {
            "Row": name,
            "Workload": workload,
            "Cached ms": milliseconds(warm),
            "Local ms": milliseconds(near),
            "Over local": figure(warm / near),
            "Requests after opening": f"{requests:g}",
            "Verdict": verdict(warm <= near * MOST_OVER_LOCAL and requests <= 0),
        }


def suite(
    name: str, title: str, lines: Callable[[Setup, str, Shape], Iterable[Line]], text_columns: int
) -> Suite:
    shapes = {f"{name}-{shape.name}": shape for shape in SHAPES}

    def measure(setup: Setup, names: list[str]) -> Block:
        found = [line for row in names for line in lines(setup, row, shapes[row])]
        return Block(found, text_columns=text_columns)

    return Suite(name, {row: f"{title}: {shape.title}" for row, shape in shapes.items()}, measure)


SUITES = [
    suite("shape", "Five reads", local_lines, 2),
    suite("shape-remote", "Five remote reads", remote_lines, 2),
    suite("shape-memory", "Peak memory", memory_lines, 1),
    suite("shape-cached", "Through a warm disk cache", disk_cache_lines, 2),
]
