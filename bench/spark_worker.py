"""Times the rows of bench/spark.py in one local Spark, in a process that can import PySpark.

The argument is the job as JSON, and the last line of the output is the result.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from pyspark.sql import SparkSession

import pennon.spark
from bench.timing import medians

SHUFFLE_MANAGER = "org.apache.spark.sql.comet.execution.shuffle.CometShuffleManager"
WARM_UP_ROWS = 500_000


def start(cores: int, scratch: str) -> SparkSession:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.master": f"local[{cores}]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "2g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.sql.warehouse.dir": scratch,
        "spark.sql.shuffle.partitions": str(cores),
        "spark.jars": ",".join(pennon.spark.jars(comet=True)),
        "spark.driver.extraClassPath": os.environ["PENNON_COMET_JAR"],
        "spark.plugins": "org.apache.spark.CometPlugin",
        "spark.shuffle.manager": SHUFFLE_MANAGER,
        "spark.memory.offHeap.enabled": "true",
        "spark.memory.offHeap.size": "2g",
        "spark.comet.scan.lanceNative.enabled": "true",
    }
    return SparkSession.builder.config(map=settings).getOrCreate()


def query(spark: SparkSession, source: list[str], sql: str, in_comet: bool) -> Callable[[], Any]:
    """Plans anew in each call, since a DataFrame that has run keeps its shuffles' output."""
    session = spark.newSession()
    session.conf.set("spark.comet.enabled", in_comet)
    source_format, path = source
    session.read.format(source_format).load(path).createTempView("lineitem")
    plan = session.sql(f"EXPLAIN {sql}").collect()[0][0]
    leaf = plan.strip().splitlines()[-1].lstrip(" +-")
    if leaf.startswith("Comet") != in_comet:
        sys.exit(f"Comet should {'' if in_comet else 'not '}run this scan:\n{plan}")
    return lambda: session.sql(sql).collect()


def warmed_answer(run: Callable[[], Any], duration: float) -> Any:
    """Gives the JIT compiler this long to see the query."""
    end = time.perf_counter() + duration
    answer = run()
    while time.perf_counter() < end:
        run()
    return answer


def write_times(spark: SparkSession, job: dict[str, Any], scratch: str) -> dict[str, float]:
    """Every side writes the rows of the first side's source, to a folder of its name."""
    session = spark.newSession()
    session.conf.set("spark.comet.enabled", False)
    source_format, path = next(iter(job["sources"].values()))
    rows = session.read.format(source_format).load(path)

    def write(frame: Any, side: str) -> None:
        frame.write.format(job["sources"][side][0]).save(f"{scratch}/{side}")

    def remove(side: str) -> None:
        shutil.rmtree(f"{scratch}/{side}")

    for side in job["sources"]:
        write(rows.limit(WARM_UP_ROWS), side)
    sides = {side: partial(write, rows, side) for side in job["sources"]}
    return medians(sides, job["repeats"], before=remove, at_least=0)


def measure(spark: SparkSession, job: dict[str, Any], scratch: str) -> dict[str, Any]:
    times = {}
    for name, (sql, in_comet) in job["queries"].items():
        make = partial(query, spark, sql=sql, in_comet=in_comet)
        sides = {side: make(source) for side, source in job["sources"].items()}
        ours, theirs = (warmed_answer(run, job["warm_up"]) for run in sides.values())
        if ours != theirs:
            return {"problem": f"{name}: {' and '.join(sides)} disagree: {ours} against {theirs}"}
        times[name] = medians(sides, job["repeats"])
    for name, sql in job["writes"].items():
        times[name] = write_times(spark, job, scratch)
        copies = [[source[0], f"{scratch}/{side}"] for side, source in job["sources"].items()]
        ours, theirs = (query(spark, copy, sql, in_comet=False)() for copy in copies)
        if ours != theirs:
            return {"problem": f"{name}: the copies disagree: {ours} against {theirs}"}
    comet = spark.conf.get("spark.comet.version")
    return {"times": times, "versions": f"Spark {spark.version} in local mode, Comet {comet}"}


def main() -> None:
    job = json.loads(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch, start(job["cores"], scratch) as spark:
        result = measure(spark, job, scratch)
    print(json.dumps(result))


if __name__ == "__main__":
    main()
