"""The results as Markdown, padded so that a terminal shows it as a table too."""

from __future__ import annotations

import platform
import statistics
from importlib.metadata import version

import lance
import pyarrow as pa

import pennon
from bench.engines import BASELINE, PEERS
from bench.footprint import Footprint, Setup
from bench.indexed import PEER_SEARCHES
from bench.machine import hardware
from bench.measure import CLOSE_TO_LIMIT, LIMIT, OURS, Result
from bench.rows import Tpch

MEAN_TARGET = 4
MOST_IN_MEAN = 10  # so that one row's large ratio cannot hide the others
TWO_THREADS_TARGET = 1.7


def figure(value: float | None, factor: float = 1) -> str:
    if value is None:
        return ""
    value *= factor
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def milliseconds(seconds: float | None) -> str:
    return figure(seconds, 1e3)


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def table(rows: list[dict[str, str]], text_columns: int) -> str:
    """The first `text_columns` are aligned left, and the figures after them right."""
    columns = []
    for i, heading in enumerate(rows[0]):
        cells = [heading, *(row[heading] for row in rows)]
        width = max(3, *map(len, cells))
        is_text = i < text_columns
        cells = [cell.ljust(width) if is_text else cell.rjust(width) for cell in cells]
        columns.append([cells[0], "-" * (width - 1) + ("-" if is_text else ":"), *cells[1:]])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def warm_row(result: Result) -> dict[str, str]:
    row = result.row
    limit_target = f", limit x {row.over_limit:g}" if row.over_limit else ""
    return {
        "Row": row.name,
        "Workload": row.title,
        **{f"{side} ms": milliseconds(result.warm.get(side)) for side in (OURS, BASELINE)},
        "Ratio": figure(result.ratio),
        "Limit ms": milliseconds(result.warm.get(LIMIT)),
        "Over limit": figure(result.over_limit),
        "Target": f"{row.target:g}{limit_target}",
        "Verdict": verdict(result.is_met),
    }


def host_row(result: Result) -> dict[str, str]:
    return {
        "Row": result.row.name,
        "Workload": result.row.title,
        **{f"{side} ms": milliseconds(result.warm.get(side)) for side in (OURS, *PEERS)},
        "Ratio": figure(result.ratio),
        "Target": f"{result.row.target:g}",
        "Verdict": verdict(result.is_met),
    }


def scan_row(result: Result) -> dict[str, str]:
    gain = result.two_threads_over_one
    return {
        "Row": result.row.name,
        **{f"Cold {side} ms": milliseconds(result.cold.get(side)) for side in (OURS, BASELINE)},
        "Cold ratio": figure(result.cold[BASELINE] / result.cold[OURS]),
        "Two threads over one": figure(gain),
        "Target": f"{TWO_THREADS_TARGET:g}",
        "Verdict": "" if gain is None else verdict(gain >= TWO_THREADS_TARGET),
    }


def recall_row(result: Result) -> dict[str, str]:
    cells = {"Row": result.row.name}
    for side in (OURS, *PEER_SEARCHES):
        cells[f"{side} recall"] = f"{result.recall[side]:.3f}" if side in result.recall else ""
        cells[f"{side} ms"] = milliseconds(result.warm.get(side))
    return cells


def footprint_row(footprint: Footprint, value: float) -> dict[str, str]:
    return {
        "Row": footprint.name,
        "What": footprint.title,
        "Measured": f"{figure(value)} {footprint.unit}",
        "At most": f"{footprint.at_most:g} {footprint.unit}",
        "Verdict": verdict(value <= footprint.at_most),
    }


def geometric_mean(results: list[Result]) -> float:
    return statistics.geometric_mean(min(result.ratio, MOST_IN_MEAN) for result in results)


def settings(results: list[Result]) -> str:
    rows: dict[str, list[str]] = {}
    for result in results:
        for peer, setting in result.settings.items():
            if setting:
                rows.setdefault(f"{peer}, {setting}", []).append(result.row.name)
    return "\n".join(f"- {choice}: {', '.join(names)}" for choice, names in sorted(rows.items()))


def report(setup: Setup, results: list[Result], footprints: dict[Footprint, float]) -> str:
    parts = [
        f"{hardware()}.\nPennon {pennon.__version__}, pylance {lance.__version__}, "
        f"pyarrow {pa.__version__}, Python {platform.python_version()}. "
        f"Scale {setup.data.scale:g}; medians of {setup.repeats} alternating runs."
    ]
    hosted = [result for result in results if isinstance(result.row.request, Tpch)]
    if direct := [result for result in results if result not in hosted]:
        mean = geometric_mean(direct)
        parts += [
            table([warm_row(result) for result in direct], text_columns=2),
            f"A ratio is {BASELINE}'s time over Pennon's. A row that is not slower is also met "
            f"within {CLOSE_TO_LIMIT:g} times its limit.\n"
            f"Geometric mean of {len(direct)} ratios, each counted as {MOST_IN_MEAN} at most: "
            f"{figure(mean)} (target {MEAN_TARGET}: {verdict(mean >= MEAN_TARGET)}).",
        ]
    if scans := [scan_row(result) for result in results if result.cold]:
        parts.append(table(scans, text_columns=1))
    if searches := [recall_row(result) for result in results if result.recall]:
        parts.append(table(searches, text_columns=1))
    if hosted:
        parts += [
            table([host_row(result) for result in hosted], text_columns=2),
            f"Polars {version('polars')}, DuckDB {version('duckdb')}. These times include the "
            "host's own work, and are not in the mean.",
        ]
    if footprints:
        parts.append(table([footprint_row(*item) for item in footprints.items()], text_columns=2))
    if chosen := settings(results):
        parts.append(f"The peers' fastest settings:\n\n{chosen}")
    return "\n\n".join(parts) + "\n"
