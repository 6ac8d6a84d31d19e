"""Spark through Pennon and on Parquet: TPC-H's Q6 and Q1, with and without Comet, and a write."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path

from bench.hosts import parquet_copy
from bench.machine import cores
from bench.measure import OURS, WrongAnswerError
from bench.report import figure, milliseconds, verdict
from bench.suite import Block, Line, Setup, Suite
from bench.tpch import SQL

PYSPARK = "PENNON_BENCH_SPARK"  # the folder that PySpark is installed in
PEER = "Parquet"
WARM_UP = 4  # seconds for each side of a row
MOST_REPEATS = 3  # Q1 takes Spark many seconds

# Each row's query, and whether Comet runs it.
QUERIES = {
    "spark-q6": (6, False),
    "spark-q1": (1, False),
    "spark-comet-q6": (6, True),
    "spark-comet-q1": (1, True),
}
ROWS = {
    name: f"TPC-H Q{number} in Spark{' with Comet' * in_comet}"
    for name, (number, in_comet) in QUERIES.items()
}
WRITE = "spark-write"
WRITE_TARGET = 1.5
ROWS[WRITE] = "Write lineitem from Spark"


def line(name: str, times: dict[str, float]) -> Line:
    ratio = times[PEER] / times[OURS]
    target = WRITE_TARGET if name == WRITE else 1
    return {
        "Row": name,
        "Workload": ROWS[name],
        **{f"{side} ms": milliseconds(times[side]) for side in (OURS, PEER)},
        "Ratio": figure(ratio),
        "Target": str(target),
        "Verdict": verdict(ratio >= target),
    }


def measure(setup: Setup, names: list[str]) -> Block:
    table = setup.data.table("lineitem")
    job = {
        "sources": {OURS: ["pennon", str(table)], PEER: ["parquet", str(parquet_copy(table))]},
        "queries": {
            name: [SQL[f"q{number}"], in_comet]
            for name, (number, in_comet) in QUERIES.items()
            if name in names
        },
        "writes": {name: SQL["q6"] for name in names if name == WRITE},
        "cores": cores(),
        "warm_up": WARM_UP * min(setup.data.scale, 1),
        "repeats": min(setup.repeats, MOST_REPEATS),
    }
    search_path = os.pathsep.join([os.environ[PYSPARK], os.environ["PYTHONPATH"]])
    output = subprocess.check_output(
        [sys.executable, "-m", "bench.spark_worker", json.dumps(job)],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"PYTHONPATH": search_path},
    )
    result = json.loads(output.splitlines()[-1])
    if "problem" in result:
        raise WrongAnswerError(result["problem"])
    return Block(
        [line(name, result["times"][name]) for name in names],
        f"{result['versions']}; medians of {job['repeats']} runs. "
        f"A ratio is {PEER}'s time over Pennon's.",
    )


SUITE = Suite("spark", ROWS, measure, needs=PYSPARK)
