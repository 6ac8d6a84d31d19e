"""What Pennon costs apart from its speed: memory, size, and the time to start."""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.data import Data
from bench.timing import medians

# The peak is read from /proc, because getrusage() would count the parent's memory at the fork.
STREAM_A_SCAN = """
import pathlib, sys, pennon, pyarrow
for batch in pyarrow.RecordBatchReader.from_stream(pennon.open(sys.argv[1]).scan()):
    pass
print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""

TIME_THE_IMPORT = """
import time
start = time.perf_counter()
import pennon
print(time.perf_counter() - start)
"""


@dataclass(frozen=True)
class Setup:
    build: Path
    data: Data
    repeats: int


@dataclass(frozen=True)
class Footprint:
    name: str
    title: str
    unit: str
    at_most: float
    measure: Callable[[Setup], float]


def number_from(code: str, *arguments: Path) -> float:
    return float(subprocess.check_output([sys.executable, "-c", code, *arguments]))


def peak_memory(setup: Setup) -> float:
    return number_from(STREAM_A_SCAN, setup.data.table("lineitem")) * 1024 / 1e6


def library_size(setup: Setup) -> float:
    with tempfile.TemporaryDirectory() as folder:
        stripped = Path(folder, "stripped.so")
        subprocess.run(["strip", "-o", stripped, setup.build / "libpennon.so"], check=True)
        return stripped.stat().st_size / 1e6


def import_time(setup: Setup) -> float:
    return statistics.median(number_from(TIME_THE_IMPORT) for _ in range(setup.repeats)) * 1e3


def count_time(setup: Setup) -> float:
    command = [str(setup.build / "pennon"), "count", str(setup.data.table("lineitem"))]
    return medians({"": lambda: subprocess.check_output(command)}, setup.repeats)[""] * 1e3


FOOTPRINTS = [
    Footprint("memory", "Peak memory of Python streaming lineitem", "MB", 256, peak_memory),
    Footprint("size", "The stripped library, without its dependencies", "MB", 2, library_size),
    Footprint("import", "`import pennon`", "ms", 20, import_time),
    Footprint("command", "`pennon count` as a whole process", "ms", 5, count_time),
]
