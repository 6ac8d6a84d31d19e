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

# The machine decides what a second thread can give, and what ten times the bytes cost. So a row
# that the limit can stand for is judged by the limit's own figure, up to what is ideal.
SHARE_OF_GAIN = 0.85
GROWTH_MARGIN = 1.1
SAMPLE = 0.1  # seconds, since these targets leave little room for noise

THREADED = {
    f"threads-{row.name.removeprefix('scan-')}": row
    for row in ROWS
    if isinstance(row.request, Scan | Count) or row.request == Nearest()
}


def thread_counts() -> list[int]:
    return sorted({cores(), *(2**power for power in range(cores().bit_length()))})


def limits_of(path: Path, request: Request, counts: list[int]) -> list[Work]:
    """For each number of threads, a loop that only moves the row's bytes."""
    extents = needed_extents(path, request)
    assert extents is not None
    returned = answer_of(pennon_read(path, request)).nbytes
    return [limit_loop(extents, returned, threads) for threads in counts]


def least_gain(gain_of_limit: float) -> float:
    return SHARE_OF_GAIN * min(gain_of_limit, 2)


def most_growth(growth_of_limit: float | None) -> float:
    return GROWTH_MARGIN * max(growth_of_limit or GROWTH, GROWTH)


def threads_line(setup: Setup, name: str) -> Line:
    row = THREADED[name]
    assert isinstance(row.request, Request)
    path = setup.data.table(row.table)
    work = consuming(pennon_read(path, row.request))
    ours = {str(threads): work for threads in thread_counts()}
    limits = dict(zip(["limit 1", "limit 2"], limits_of(path, row.request, [1, 2]), strict=True))

    def warm_up(side: str) -> None:
        if side in ours:
            pennon.configure(threads=int(side))
        (ours | limits)[side]()  # which starts the threads

    try:
        times = medians(ours | limits, setup.repeats, warm_up, SAMPLE)
    finally:
        pennon.configure(threads=cores())
    gain = times["1"] / times["2"] if "2" in times else None
    gain_of_limit = times["limit 1"] / times["limit 2"]
    target = least_gain(gain_of_limit) if gain and row.is_full_scan else None
    return {
        "Row": name,
        "Workload": row.title,
        **{f"On {threads}, ms": milliseconds(times[threads]) for threads in ours},
        "Two over one": figure(gain),
        "The limit's": figure(gain and gain_of_limit),
        "Target": figure(target),
        "Verdict": verdict(gain >= target) if gain and target else "",
    }


@dataclass(frozen=True)
class Growth:
    title: str
    small: str
    large: str  # the table with GROWTH times as much
    request: Request | None  # None opens the table and plans a scan
    has_limit: bool = False  # for a row that does little but move bytes


GROWTHS = {
    "growth-rows": Growth("Full scan of lineitem", "lineitem", "lineitem-x10", Scan()),
    "growth-filter": Growth("TPC-H Q6's predicate", "lineitem", "lineitem-x10", Q6),
    "growth-large": Growth("Values of a megabyte", "large-tenth", "large", Scan(), True),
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
    if growth.has_limit and growth.request:
        for size, path in paths.items():
            [sides[f"limit {size}"]] = limits_of(path, growth.request, [cores()])
    # Each follows a run of its own, so that neither meets caches that the other has filled.
    times = medians(sides, setup.repeats, lambda size: sides[size](), SAMPLE)
    factor = times["large"] / times["small"]
    of_limit = times["limit large"] / times["limit small"] if growth.has_limit else None
    return {
        "Row": name,
        "Workload": growth.title,
        "Rows": f"{pennon.open(paths['small']).count_rows():,}",
        "ms": milliseconds(times["small"]),
        f"At {GROWTH} times, ms": milliseconds(times["large"]),
        "Factor": figure(factor),
        "The limit's": figure(of_limit),
        "At most": figure(most_growth(of_limit)),
        "Verdict": verdict(factor <= most_growth(of_limit)),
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
