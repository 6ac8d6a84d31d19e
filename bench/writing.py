"""Writing whole tables: the time, the memory, and what the files are like to keep and to read."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import lance
import pyarrow as pa
import pyarrow.parquet as pq

import pennon
from bench.answers import difference
from bench.appending import sync
from bench.engines import pennon_read
from bench.footprint import MOST_MEGABYTES, number_from
from bench.measure import WrongAnswerError, consuming
from bench.report import figure, milliseconds, verdict
from bench.rows import Request, Scan, Take
from bench.suite import Block, Line, Setup, Suite
from bench.timing import medians

TARGET = 2
BATCH_ROWS = 65536
TIMED = {
    "write-lineitem": ("Write lineitem", "lineitem"),
    "write-vectors": ("Write the vectors", "vectors"),
    "write-nested": ("Write lists, structs and nulls", "nested"),
}
COPIED = {
    "write-memory-lineitem": ("lineitem", "lineitem"),
    "write-memory-rows": ("Ten times its rows", "lineitem-x10"),
    "write-memory-vectors": ("The vectors", "vectors"),
    "write-memory-nested": ("Lists, structs and nulls", "nested"),
    "write-memory-large": ("Values of a megabyte", "large"),
}
WRITTEN = {  # with the most that ours may be of the peer's
    "written-fast": ('Size when "fast", beside pylance\'s, MB', 0.8),
    "written-small": ('Size when "small", beside Parquet, MB', 1.2),
    "written-scan": ('Full scan when "fast", ms', 1.1),
    "written-take": ('Take of 1,000 rows when "fast", ms', 1.1),
}
READS: dict[str, Request] = {"written-scan": Scan(), "written-take": Take(1000)}

COPY_AND_PRINT_THE_PEAK = """
import sys, pennon
pennon.configure(threads=8)
pennon.write(pennon.open(sys.argv[1]).scan(), sys.argv[2])
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def rows_of(path: Path) -> pa.Table:
    return lance.dataset(path).to_table(batch_size=BATCH_ROWS)


def check(name: str, path: Path, rows: pa.Table) -> None:
    if problem := difference(rows_of(path), rows):
        raise WrongAnswerError(f"{name}: pylance reads other rows than Pennon wrote: {problem}")


def write_and_sync_with_pylance(rows: pa.Table, path: Path) -> None:
    lance.write_dataset(rows, path)
    for written in [*path.rglob("*"), path, path.parent]:
        sync(written)


def time_line(setup: Setup, name: str) -> Line:
    title, table = TIMED[name]
    source = setup.data.table(table)
    rows = rows_of(source)
    with tempfile.TemporaryDirectory(dir=source.parent) as folder:

        def remove(side: str) -> None:
            shutil.rmtree(Path(folder, side), ignore_errors=True)
            sync(Path(folder))

        sides: dict[str, Callable[[], object]] = {
            "Pennon": lambda: pennon.write(rows, Path(folder, "Pennon")),
            "pylance": lambda: write_and_sync_with_pylance(rows, Path(folder, "pylance")),
        }
        times = medians(sides, setup.repeats, remove, at_least=0)
        check(name, Path(folder, "Pennon"), rows)
    ratio = times["pylance"] / times["Pennon"]
    return {
        "Row": name,
        "Workload": title,
        **{f"{side} ms": milliseconds(seconds) for side, seconds in times.items()},
        "Ratio": figure(ratio),
        "Target": f"{TARGET:g}",
        "Verdict": verdict(ratio >= TARGET),
    }


def memory_line(setup: Setup, name: str) -> Line:
    title, table = COPIED[name]
    source = setup.data.table(table)
    with tempfile.TemporaryDirectory(dir=source.parent) as folder:
        peak = number_from(COPY_AND_PRINT_THE_PEAK, source, Path(folder)) * 1024 / 1e6
    return {
        "Row": name,
        "Table": title,
        "Pennon MB": figure(peak),
        "At most": str(MOST_MEGABYTES),
        "Verdict": verdict(peak <= MOST_MEGABYTES),
    }


def megabytes(table: Path) -> float:
    return sum(file.stat().st_size for file in table.glob("data/*")) / 1e6


def written_figures(setup: Setup, name: str, folder: Path) -> tuple[float, float]:
    """Ours, and the peer's."""
    theirs = setup.data.table("lineitem")
    compression: Literal["fast", "small"] = "small" if name == "written-small" else "fast"
    ours = folder / compression
    if not ours.exists():
        rows = rows_of(theirs)
        pennon.write(rows, ours, compression=compression)
        check(name, ours, rows)
    if name in READS:
        sides = {str(path): consuming(pennon_read(path, READS[name])) for path in (ours, theirs)}
        medians(sides, 1)  # which warms the caches
        times = medians(sides, setup.repeats)
        return times[str(ours)] * 1e3, times[str(theirs)] * 1e3
    if compression == "fast":
        return megabytes(ours), megabytes(theirs)
    parquet = folder / "lineitem.parquet"
    pq.write_table(rows_of(theirs), parquet, compression="zstd")
    return megabytes(ours), parquet.stat().st_size / 1e6


def written_block(setup: Setup, names: list[str]) -> Block:
    lines = []
    with tempfile.TemporaryDirectory(dir=setup.data.table("lineitem").parent) as folder:
        for name in names:
            title, at_most = WRITTEN[name]
            ours, theirs = written_figures(setup, name, Path(folder))
            lines.append(
                {
                    "Row": name,
                    "What": title,
                    "Ours": figure(ours),
                    "The peer's": figure(theirs),
                    "Share": figure(ours / theirs),
                    "At most": f"{at_most:g}",
                    "Verdict": verdict(ours <= theirs * at_most),
                }
            )
    return Block(lines)


SUITES = [
    Suite(
        "writing",
        {name: title for name, (title, _) in TIMED.items()},
        lambda setup, names: Block([time_line(setup, name) for name in names]),
    ),
    Suite(
        "write-memory",
        {name: f"Peak memory of a streamed copy: {title}" for name, (title, _) in COPIED.items()},
        lambda setup, names: Block([memory_line(setup, name) for name in names]),
    ),
    Suite("written", {name: title for name, (title, _) in WRITTEN.items()}, written_block),
]
