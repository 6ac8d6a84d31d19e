"""Feast's training sets from a Lance table, beside its DuckDB store on Parquet.

Each store runs in a process of its own (feast_worker.py), so that its memory can be measured.
"""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import lance
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from bench.data import generated, scaled
from bench.hosts import parquet_copy
from bench.measure import OURS, WrongAnswerError
from bench.report import figure, milliseconds, verdict
from bench.suite import Block, Line, Setup, Suite
from bench.timing import medians

PYTHON = "PENNON_BENCH_FEAST"
PEER = "DuckDB"
ROWS, USERS, DIMENSION = 5_000_000, 100_000, 64
DAYS, TTL_DAYS = 50, 7
FIRST_TIME, SPAN = 1_700_000_000 * 10**6, DAYS * 86_400 * 10**6
TIME = pa.timestamp("us", "UTC")


@dataclass(frozen=True)
class TrainingSet:
    name: str
    entities: int
    target: float
    most_repeats: int | None = None

    @property
    def title(self) -> str:
        return f"{self.entities:,} entity rows"


TRAINING_SETS = [TrainingSet("feast-1k", 1000, 10), TrainingSet("feast-1m", 1_000_000, 3, 3)]


def feature_rows(rng: np.random.Generator, ids: NDArray[np.int64], scale: float) -> pa.RecordBatch:
    times = FIRST_TIME + ids * (SPAN // scaled(ROWS, scale))
    parts = rng.standard_normal(len(ids) * DIMENSION, dtype=np.float32)
    return pa.record_batch(
        {
            "user_id": rng.integers(0, scaled(USERS, scale), len(ids)),
            "event_timestamp": pa.array(times, TIME),
            "created": pa.array(times + rng.integers(0, 3600 * 10**6, len(ids)), TIME),
            "clicks": rng.integers(0, 1000, len(ids)),
            "score": rng.random(len(ids)),
            "embedding": pa.FixedSizeListArray.from_arrays(parts, DIMENSION),
        }
    )


def write_features(path: Path, scale: float) -> None:
    lance.write_dataset(generated(partial(feature_rows, scale=scale), scaled(ROWS, scale)), path)


def entity_rows(count: int, scale: float) -> pa.Table:
    """In no order, from the table's whole span of time; one in 21 is of an unknown user."""
    rng = np.random.default_rng(2)
    return pa.table(
        {
            "example": np.arange(count),
            "user_id": rng.integers(0, scaled(USERS * 21 // 20, scale), count),
            "event_timestamp": pa.array(FIRST_TIME + rng.integers(0, SPAN, count), TIME),
        }
    )


class Worker:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    def ask(self, request: str) -> Any:
        assert self._process.stdin and self._process.stdout
        print(request, file=self._process.stdin, flush=True)
        if reply := self._process.stdout.readline():
            return json.loads(reply)
        raise ChildProcessError(f"{self._process.args!r} ended with {self._process.wait()}")


@contextmanager
def worker(source: Path, entities: Path) -> Iterator[Worker]:
    arguments = [str(source), str(entities), str(DIMENSION), str(TTL_DAYS)]
    with subprocess.Popen(
        [os.environ[PYTHON], "-m", "bench.feast_worker", *arguments],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""},  # Feast takes ten seconds to compile
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield Worker(process)


def measure_row(row: TrainingSet, setup: Setup, sources: dict[str, Path]) -> tuple[Line, str]:
    """Its line, and the versions of the packages."""
    scale = setup.data.scale
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        entities = Path(folder, "entities.parquet")
        pq.write_table(entity_rows(max(scaled(row.entities, scale), 100), scale), entities)
        workers = {side: stack.enter_context(worker(at, entities)) for side, at in sources.items()}
        first = {side: one.ask("describe") for side, one in workers.items()}
        answers = {side: facts["answer"] for side, facts in first.items()}
        if answers[OURS] != answers[PEER] or not answers[OURS]["matches"]:
            raise WrongAnswerError(f"{row.name}: the training sets differ, or are empty: {answers}")
        sides = {side: partial(one.ask, "retrieve") for side, one in workers.items()}
        times = medians(sides, min(setup.repeats, row.most_repeats or setup.repeats))
    ratio, peaks = times[PEER] / times[OURS], {side: first[side]["peak"] for side in sources}
    line = {
        "Row": row.name,
        "Workload": row.title,
        **{f"{side} ms": milliseconds(times[side]) for side in sources},
        "Ratio": figure(ratio),
        **{f"{side} peak MB": figure(peaks[side] / 1e6) for side in sources},
        "Target": f"{row.target:g}, in less memory",
        "Verdict": verdict(ratio >= row.target and peaks[OURS] < peaks[PEER]),
    }
    return line, first[PEER]["versions"]


def measure(setup: Setup, names: list[str]) -> Block:
    table = setup.data.written("features", partial(write_features, scale=setup.data.scale))
    sources = {OURS: table, PEER: parquet_copy(table)}
    measured = [measure_row(row, setup, sources) for row in TRAINING_SETS if row.name in names]
    return Block([line for line, _ in measured], f"{measured[0][1]}.")


SUITE = Suite("feast", {row.name: row.title for row in TRAINING_SETS}, measure, needs=PYTHON)
