"""How Pennon's own time changes with its threads, and with the size of the table."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pennon
from bench.answers import answer_of
from bench.data import GROWTH
from bench.engines import pennon_read
from bench.limit import limit_loop
from bench.machine import cores
from bench.measure import consuming
from bench.needs import needed_extents
from bench.report import figure, milliseconds, verdict
from bench.rows import Q6, ROWS, Count, Nearest, Request, Scan
from bench.suite import Block, Line, Setup, Suite
from bench.timing import Work, medians

TWO_THREADS_TARGET = 1.7
GROWTH_TARGET = 11
SAMPLE = 0.1  # seconds, since these targets leave little room for noise

THREADED = {
    f"threads-{row.name.removeprefix('scan-')}": row
    for row in ROWS
    if isinstance(row.request, Scan | Count) or row.request == Nearest()
}


def thread_counts() -> list[int]:
    return sorted({cores(), *(2**power for power in range(cores().bit_length()))})


def use_threads(threads: int, work: Work) -> None:
    pennon.configure(threads=threads)
    work()  # which starts them


def gain_of_the_limit(path: Path, request: Request, repeats: int) -> float | None:
    """What a second thread gives to a loop that only moves the row's bytes."""
    extents = needed_extents(path, request)
    if extents is None or cores() < 2:
        return None
    returned = answer_of(pennon_read(path, request)).nbytes
    loops = {str(threads): limit_loop(extents, returned, threads) for threads in (1, 2)}
    times = medians(loops, repeats, at_least=SAMPLE)
    return times["1"] / times["2"]


def threads_line(setup: Setup, name: str) -> Line:
    row = THREADED[name]
    assert isinstance(row.request, Request)
    path = setup.data.table(row.table)
    work = consuming(pennon_read(path, row.request))
    sides = {str(threads): work for threads in thread_counts()}
    try:
        times = medians(sides, setup.repeats, lambda side: use_threads(int(side), work), SAMPLE)
    finally:
        pennon.configure(threads=cores())
    gain = times["1"] / times["2"] if "2" in times else None
    has_target = gain is not None and row.is_full_scan
    return {
        "Row": name,
        "Workload": row.title,
        **{f"On {threads}, ms": milliseconds(time) for threads, time in times.items()},
        "Two over one": figure(gain),
        "The limit's": figure(gain_of_the_limit(path, row.request, setup.repeats)),
        "Target": f"{TWO_THREADS_TARGET:g}" if has_target else "",
        "Verdict": verdict(gain >= TWO_THREADS_TARGET) if gain and has_target else "",
    }


@dataclass(frozen=True)
class Growth:
    title: str
    small: str
    large: str  # the table with GROWTH times as much
    request: Request | None  # None opens the table and plans a scan


GROWTHS = {
    "growth-rows": Growth("Full scan of lineitem", "lineitem", "lineitem-x10", Scan()),
    "growth-filter": Growth("TPC-H Q6's predicate", "lineitem", "lineitem-x10", Q6),
    "growth-large": Growth("Values of a megabyte", "large-tenth", "large", Scan()),
    "growth-fragments": Growth("Small fragments", "fragments", "fragments-x10", Scan()),
    "growth-plan": Growth("Open those, and plan a scan", "fragments", "fragments-x10", None),
}


def growth_line(setup: Setup, name: str) -> Line:
    growth = GROWTHS[name]
    paths = {"small": setup.data.table(growth.small), "large": setup.data.table(growth.large)}
    sides: dict[str, Work] = {
        size: consuming(pennon_read(path, growth.request))
        if growth.request
        else partial(lambda path: pennon.open(path).scan().plan(), path)
        for size, path in paths.items()
    }
    # Each follows a run of its own, so that neither meets caches that the other has filled.
    times = medians(sides, setup.repeats, lambda size: sides[size](), SAMPLE)
    factor = times["large"] / times["small"]
    return {
        "Row": name,
        "Workload": growth.title,
        "Rows": f"{pennon.open(paths['small']).count_rows():,}",
        "ms": milliseconds(times["small"]),
        f"At {GROWTH} times, ms": milliseconds(times["large"]),
        "Factor": figure(factor),
        "At most": f"{GROWTH_TARGET:g}",
        "Verdict": verdict(factor <= GROWTH_TARGET),
    }


SUITES = [
    Suite(
        "threads",
        {name: row.title for name, row in THREADED.items()},
        lambda setup, names: Block([threads_line(setup, name) for name in names]),
    ),
    Suite(
        "growth",
        {name: growth.title for name, growth in GROWTHS.items()},
        lambda setup, names: Block([growth_line(setup, name) for name in names]),
    ),
]
