"""Feast saves and materializes a gigabyte of vectors on Spark, whose driver takes 8 MB at most.

The work is done in Feast's environment (feast_spark_worker.py). There is no peer: a row is met when
it finishes with every vector.
"""

from __future__ import annotations

import json
import os
import subprocess
from functools import partial
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bench.data import generated, scaled
from bench.measure import OURS, WrongAnswerError
from bench.report import figure, milliseconds, verdict
from bench.suite import Block, Setup, Suite
from bench.training_sets import FIRST_TIME, PYTHON, TIME

PYSPARK = "PENNON_BENCH_SPARK"
ROWS, DIMENSION = 250_000, 1024
RESULT_SIZE = "8m"
TITLES = {
    "feast-spark-save": "Save a training set of 1 GB of vectors",
    "feast-spark-materialize": "Materialize 1 GB of vectors",
}


def embedding_rows(rng: np.random.Generator, ids: NDArray[np.int64]) -> pa.RecordBatch:
    """A vector starts with its key, so that a result can be checked without the table."""
    parts = rng.random((len(ids), DIMENSION), dtype=np.float32)
    parts[:, 0] = ids
    return pa.record_batch(
        {
            "item_id": ids,
            "event_timestamp": pa.array(FIRST_TIME + ids, TIME),
            "embedding": pa.FixedSizeListArray.from_arrays(parts.ravel(), DIMENSION),
        }
    )


def write_embeddings(path: Path, count: int) -> None:
    lance.write_dataset(generated(embedding_rows, count, batch_rows=10_000), path)


def measure(setup: Setup, names: list[str]) -> Block:
    count = scaled(ROWS, setup.data.scale)
    table = setup.data.written("embeddings", partial(write_embeddings, count=count))
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), os.environ.get(PYSPARK)]))
    arguments = [str(table), str(DIMENSION), RESULT_SIZE, *names]
    output = subprocess.check_output(
        [os.environ[PYTHON], "-m", "bench.feast_spark_worker", *arguments],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": ""},
    )
    results = json.loads(output)
    lines = []
    for name in names:
        if (found := results[name]["vectors"]) != count:
            raise WrongAnswerError(f"{name}: {found} of {count} vectors arrived with their keys")
        seconds = results[name]["seconds"]
        lines.append(
            {
                "Row": name,
                "Workload": TITLES[name],
                f"{OURS} ms": milliseconds(seconds),
                "MB/s": figure(count * DIMENSION * 4 / 1e6 / seconds),
                "Target": f"Finishes with maxResultSize={RESULT_SIZE}",
                "Verdict": verdict(found == count),
            }
        )
    return Block(lines, f"{results['versions']} in local mode; one run each.")


SUITE = Suite("feast-spark", TITLES, measure, needs=PYTHON)
