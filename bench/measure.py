"""Measuring one row, and judging it by its target."""

from __future__ import annotations

import statistics
import time
from dataclasses import dataclass, field
from pathlib import Path

from bench.answers import answer_of, difference
from bench.engines import BASELINE, PEERS, Read, pennon_read
from bench.indexed import PEER_SEARCHES, answers, one_by_one, pennon_search, recall
from bench.limit import limit_loop
from bench.machine import cores, drop_from_page_cache
from bench.needs import needed_extents
from bench.rows import IndexedNearest, Request, Row
from bench.timing import Work, medians, seconds

OURS, LIMIT = "Pennon", "limit"
MOST_COLD_REPEATS = 3
SETTING_REPEATS = 2
RECALL_MARGIN = 0.05  # by which ours may fall short of the baseline's, over so few queries


class WrongAnswerError(Exception):
    pass


@dataclass
class Result:
    row: Row
    warm: dict[str, float] = field(default_factory=dict)  # seconds, by side
    cold: dict[str, float] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)  # each peer's fastest
    recall: dict[str, float] = field(default_factory=dict)  # by side, for an indexed search

    @property
    def ratio(self) -> float:
        return self.warm[BASELINE] / self.warm[OURS]

    @property
    def over_limit(self) -> float | None:
        return self.warm[OURS] / self.warm[LIMIT] if LIMIT in self.warm else None

    @property
    def is_met(self) -> bool:
        if self.warm[OURS] > self.warm.get("FAISS", self.warm[OURS]):
            return False
        over_limit, allowed = self.over_limit, self.row.over_limit
        if over_limit is not None and over_limit <= self.row.close_to_limit:
            return self.ratio >= 1
        if over_limit is not None and allowed is not None and over_limit > allowed:
            return False
        return self.ratio >= self.row.target


def consuming(read: Read) -> Work:
    def work() -> None:
        result = read()
        if not isinstance(result, int):
            for _ in result:
                pass

    return work


def fastest(ways: dict[str, Work], repeats: int) -> str:
    trial = medians(ways, min(repeats, SETTING_REPEATS))
    return min(trial, key=trial.__getitem__)


def checked_sides(result: Result, request: Request, path: Path, repeats: int) -> dict[str, Work]:
    """Every side that is to be timed, warmed up, after its answer has been compared with ours."""
    row = result.row
    ours = pennon_read(path, request)
    answer = answer_of(ours)
    sides = {OURS: consuming(ours)}
    for peer, engine in PEERS.items():
        reads = engine(path, request)
        if not reads:
            continue
        if problem := difference(answer, answer_of(next(iter(reads.values())))):
            raise WrongAnswerError(f"{row.name}: Pennon and {peer} disagree: {problem}")
        ways = {setting: consuming(read) for setting, read in reads.items()}
        result.settings[peer] = fastest(ways, repeats)
        sides[peer] = ways[result.settings[peer]]
    if (extents := needed_extents(path, request)) is not None:
        sides[LIMIT] = limit_loop(extents, answer.nbytes, cores())
    return sides


def measure_indexed(row: Row, request: IndexedNearest, path: Path, repeats: int) -> Result:
    queries = request.queries()
    exact = answers(pennon_search(path, request, use_index=False), queries)
    peers = {
        peer: search for peer, make in PEER_SEARCHES.items() if (search := make(path, request))
    }
    sides = {OURS: pennon_search(path, request), **peers}
    recalls = {side: recall(answers(search, queries), exact) for side, search in sides.items()}
    if recalls[OURS] < recalls[BASELINE] - RECALL_MARGIN:
        raise WrongAnswerError(f"{row.name}: Pennon's recall is the lower: {recalls}")
    times = medians({side: one_by_one(search, queries) for side, search in sides.items()}, repeats)
    return Result(row, {side: time / len(queries) for side, time in times.items()}, recall=recalls)


def measure(row: Row, path: Path, repeats: int) -> Result:
    if isinstance(row.request, IndexedNearest):
        return measure_indexed(row, row.request, path, repeats)
    result = Result(row)
    sides = checked_sides(result, row.request, path, repeats)
    result.warm = medians(sides, repeats)
    if row.is_full_scan:
        cold_repeats = min(repeats, MOST_COLD_REPEATS)
        result.cold = medians(sides, cold_repeats, lambda _: drop_from_page_cache(path), at_least=0)
    return result


def loop(row: Row, path: Path, duration: float) -> float:
    """Runs only Pennon's side, for a profiler to watch, and returns the median time."""
    calls = 1
    if isinstance(row.request, IndexedNearest):
        calls = row.request.QUERIES
        work = consuming(one_by_one(pennon_search(path, row.request), row.request.queries()))
    else:
        work = consuming(pennon_read(path, row.request))
    end = time.perf_counter() + duration
    samples = [seconds(work)]
    while time.perf_counter() < end:
        samples.append(seconds(work))
    return statistics.median(samples) / calls
