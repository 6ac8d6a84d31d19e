"""What Pennon costs apart from its speed: memory, size, and the time to start."""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.report import figure, verdict
from bench.suite import Block, Line, Setup, Suite
from bench.timing import medians

STREAM_A_SCAN = {
    "Pennon": """
import pennon, pyarrow
batches = pyarrow.RecordBatchReader.from_stream(pennon.open(sys.argv[1]).scan())""",
    "pylance": """
import lance
batches = lance.dataset(sys.argv[1]).to_batches()""",
}
# The peak is read from /proc, because getrusage() would count the parent's memory at the fork.
PRINT_THE_PEAK = """
for batch in batches:
    pass
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
MOST_MEGABYTES = 256
STREAMED = {
    "memory": ("lineitem", "lineitem"),
    "memory-rows": ("Ten times its rows", "lineitem-x10"),
    "memory-fragments": ("Ten times the small fragments", "fragments-x10"),
    "memory-large": ("Values of a megabyte", "large"),
}

TIME_THE_IMPORT = """
import time
start = time.perf_counter()
import pennon
print(time.perf_counter() - start)
"""


@dataclass(frozen=True)
class Footprint:
    title: str
    unit: str
    at_most: float
    measure: Callable[[Setup], float]


def number_from(code: str, *arguments: Path) -> float:
    return float(subprocess.check_output([sys.executable, "-c", code, *arguments]))


def memory_line(setup: Setup, name: str) -> Line:
    title, table = STREAMED[name]
    path = setup.data.table(table)
    peaks = {
        side: number_from(f"import sys{code}{PRINT_THE_PEAK}", path) * 1024 / 1e6
        for side, code in STREAM_A_SCAN.items()
    }
    return {
        "Row": name,
        "Table": title,
        "On disk, MB": figure(sum(file.stat().st_size for file in path.glob("data/*")) / 1e6),
        **{f"{side} MB": figure(peak) for side, peak in peaks.items()},
        "At most": str(MOST_MEGABYTES),
        "Verdict": verdict(peaks["Pennon"] <= MOST_MEGABYTES),
    }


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


FOOTPRINTS = {
    "size": Footprint("The stripped library, without its dependencies", "MB", 2, library_size),
    "import": Footprint("`import pennon`", "ms", 20, import_time),
    "command": Footprint("`pennon count` as a whole process", "ms", 5, count_time),
}


def footprint_line(setup: Setup, name: str) -> Line:
    footprint = FOOTPRINTS[name]
    value = footprint.measure(setup)
    return {
        "Row": name,
        "What": footprint.title,
        "Measured": f"{figure(value)} {footprint.unit}",
        "At most": f"{footprint.at_most:g} {footprint.unit}",
        "Verdict": verdict(value <= footprint.at_most),
    }


SUITES = [
    Suite(
        "memory",
        {name: f"Peak memory of a streamed scan: {title}" for name, (title, _) in STREAMED.items()},
        lambda setup, names: Block([memory_line(setup, name) for name in names]),
    ),
    Suite(
        "footprint",
        {name: footprint.title for name, footprint in FOOTPRINTS.items()},
        lambda setup, names: Block([footprint_line(setup, name) for name in names]),
    ),
]
