"""A star join in Spark: how many facts are read for a small, filtered dimension."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import lance
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench.machine import cores
from bench.measure import OURS, WrongAnswerError
from bench.report import milliseconds, verdict
from bench.spark import PYSPARK
from bench.suite import Block, Line, Setup, Suite

PEER = "Parquet"
SALES, WEEKS = 5_000_000, 50
ROWS = {"star-join": "A star join in Spark", "star-join-comet": "The same with Comet"}


def sales(scale: float) -> pa.Table:
    rng = np.random.default_rng(0)
    count = int(SALES * scale)
    days = np.sort(rng.integers(0, WEEKS * 7, count, dtype=np.int32))
    return pa.table({"day": days, "amount": rng.integers(1, 10_000, count)})


def write_star(folder: Path, scale: float) -> None:
    facts = sales(scale)
    day = np.arange(WEEKS * 7, dtype=np.int32)
    days = pa.table({"day": day, "week": day // 7})
    lance.write_dataset(facts, folder / "sales.pennon").create_scalar_index("day", "BTREE")
    lance.write_dataset(days, folder / "days.pennon")
    pq.write_to_dataset(facts, folder / "sales.parquet", partition_cols=["day"])
    pq.write_table(days, folder / "days.parquet")


def line(name: str, result: dict[str, Any]) -> Line:
    rows, times = result["rows"], result["times"]
    return {
        "Row": name,
        "Workload": ROWS[name],
        **{f"{side} rows": f"{rows[side]:,}" for side in (OURS, PEER)},
        **{f"{side} ms": milliseconds(times[side]) for side in (OURS, PEER)},
        "Verdict": verdict(rows[OURS] <= rows[PEER]),
    }


def measure(setup: Setup, names: list[str]) -> Block:
    folder = setup.data.written("star", lambda path: write_star(path, setup.data.scale))
    job = {
        "folder": str(folder),
        "formats": {OURS: "pennon", PEER: "parquet"},
        "in_comet": {name: name.endswith("comet") for name in names},
        "cores": cores(),
        "repeats": setup.repeats,
    }
    search_path = os.pathsep.join([os.environ[PYSPARK], os.environ["PYTHONPATH"]])
    output = subprocess.check_output(
        [sys.executable, "-m", "bench.star_join_worker", json.dumps(job)],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"PYTHONPATH": search_path},
    )
    results = json.loads(output.splitlines()[-1])
    for name, result in results.items():
        if result["answers"][OURS] != result["answers"][PEER]:
            raise WrongAnswerError(f"{name}: the answers differ: {result['answers']}")
    return Block([line(name, results[name]) for name in names])


SUITE = Suite("star-join", ROWS, measure, needs=PYSPARK)
