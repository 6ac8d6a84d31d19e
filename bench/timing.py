"""Medians of alternating runs, so that a change in the machine's speed touches all sides alike."""

from __future__ import annotations

import gc
import statistics
import time
from collections.abc import Callable, Mapping

Work = Callable[[], object]

SHORTEST_SAMPLE = 0.02  # seconds; quicker work is repeated to fill it


def seconds(work: Work, at_least: float = SHORTEST_SAMPLE) -> float:
    """The time of one call."""
    gc.disable()
    try:
        calls, start = 0, time.perf_counter()
        while True:
            work()
            calls += 1
            elapsed = time.perf_counter() - start
            if elapsed >= at_least:
                return elapsed / calls
    finally:
        gc.enable()


def medians(
    sides: Mapping[str, Work],
    repeats: int,
    before: Callable[[str], object] | None = None,
    at_least: float = SHORTEST_SAMPLE,
) -> dict[str, float]:
    """`before` is not timed, and is given the name of each side ahead of its runs."""
    samples: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(repeats):
        for name, work in sides.items():
            if before:
                before(name)
            samples[name].append(seconds(work, at_least))
    return {name: statistics.median(times) for name, times in samples.items()}
