"""The blocks of the report that come from timing bench/rows.py on local tables."""

from __future__ import annotations

import statistics
import sys
from collections.abc import Callable
from functools import cache
from importlib.metadata import version

from bench.engines import BASELINE, PEERS
from bench.indexed import PEER_SEARCHES
from bench.measure import LIMIT, OURS, Result, measure
from bench.report import figure, milliseconds, number, verdict
from bench.rows import CLOSE_TO_LIMIT, ROWS, IndexedNearest, Row, Tpch
from bench.suite import Block, Line, Setup, Suite

MEAN_TARGET = 4
MOST_IN_MEAN = 10  # so that one row's large ratio cannot hide the others


@cache  # a row may stand in several blocks
def result_of(row: Row, setup: Setup) -> Result:
    result = measure(row, setup.data.table(row.table), setup.repeats)
    time = milliseconds(result.warm[OURS])
    print(f"{row.name}: {time} ms, ratio {figure(result.ratio)}", file=sys.stderr)
    return result


def warm_line(result: Result) -> Line:
    row = result.row
    limit_target = f", limit x {row.over_limit:g}" if row.over_limit else ""
    if row.close_to_limit != CLOSE_TO_LIMIT:
        limit_target = f", or limit x {row.close_to_limit:g}"
    return {
        "Workload": row.title,
        **{f"{side} ms": milliseconds(result.warm.get(side)) for side in (OURS, BASELINE)},
        "Its batch": result.settings.get(BASELINE, ""),
        "Ratio": figure(result.ratio),
        "Limit ms": milliseconds(result.warm.get(LIMIT)),
        "Over limit": figure(result.over_limit),
        "Target": f"{row.target:g}{limit_target}",
        "Verdict": verdict(result.is_met),
    }


def cold_line(result: Result) -> Line:
    return {
        "Workload": result.row.title,
        **{f"{side} ms": milliseconds(result.cold[side]) for side in (OURS, BASELINE)},
        "Cold ratio": figure(result.cold[BASELINE] / result.cold[OURS]),
        "Limit ms": milliseconds(result.cold[LIMIT]),
        "Over limit": figure(result.cold[OURS] / result.cold[LIMIT]),
    }


def recall_line(result: Result) -> Line:
    cells = {"Workload": result.row.title}
    for side in (OURS, *PEER_SEARCHES):
        cells[f"{side} recall"] = f"{result.recall[side]:.3f}" if side in result.recall else ""
        cells[f"{side} ms"] = milliseconds(result.warm.get(side))
    return cells


def host_line(result: Result) -> Line:
    return {
        "Workload": result.row.title,
        **{f"{side} ms": milliseconds(result.warm.get(side)) for side in (OURS, *PEERS)},
        "Ratio": figure(result.ratio),
        "Parquet's ratio": figure(result.warm["Parquet"] / result.warm[OURS]),
        "Target": f"{result.row.target:g}",
        "Verdict": verdict(result.is_met),
    }


def geometric_mean(lines: list[Line]) -> str:
    counted = {row.name for row in ROWS if row.is_in_mean}
    ratios = [number(line["Ratio"]) for line in lines if line["Row"] in counted]
    if not ratios:
        return ""
    mean = statistics.geometric_mean(min(ratio, MOST_IN_MEAN) for ratio in ratios)
    return (
        f"The geometric mean of {len(ratios)} ratios, each counted as {MOST_IN_MEAN} at most, is "
        f"{figure(mean)} (target {MEAN_TARGET}: {verdict(mean >= MEAN_TARGET)})."
    )


def suite_of(
    name: str,
    has_row: Callable[[Row], bool],
    line_of: Callable[[Result], Line],
    *,
    packages: tuple[str, ...] = (),
    conclude: Callable[[list[Line]], str] | None = None,
) -> Suite:
    rows = {row.name: row for row in ROWS if has_row(row)}

    def measure_rows(setup: Setup, names: list[str]) -> Block:
        for chosen in names:  # all are written before any timing
            setup.data.table(rows[chosen].table)
        lines = [{"Row": chosen} | line_of(result_of(rows[chosen], setup)) for chosen in names]
        versions = " and ".join(f"{package} {version(package)}" for package in packages)
        return Block(lines, versions and f"With {versions}.")

    titles = {row.name: row.title for row in rows.values()}
    return Suite(name, titles, measure_rows, conclude=conclude)


def is_hosted(row: Row) -> bool:
    return isinstance(row.request, Tpch)


def is_indexed(row: Row) -> bool:
    return isinstance(row.request, IndexedNearest)


SUITES = [
    suite_of("local", lambda row: not is_hosted(row), warm_line, conclude=geometric_mean),
    suite_of("cold", lambda row: row.is_full_scan, cold_line),
    suite_of("indexes", is_indexed, recall_line, packages=("faiss-cpu",)),
    suite_of("hosts", is_hosted, host_line, packages=("polars", "duckdb")),
]
