"""Runs the join of bench/star_join.py in one local Spark, in a process that can import PySpark.

The argument is the job as JSON, and the last line of the output is the result.
"""

from __future__ import annotations

import json
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from bench.spark_worker import start
from bench.timing import medians

QUERY = "SELECT sum(amount) FROM sales JOIN days USING (day) WHERE week = 17"


def session_on(spark: SparkSession, folder: str, name: str, in_comet: bool) -> SparkSession:
    session = spark.newSession()
    session.conf.set("spark.comet.enabled", in_comet)
    # Otherwise listing the partitions is a job with a task for each.
    session.conf.set("spark.sql.sources.parallelPartitionDiscovery.threshold", 1000)
    for table in ("sales", "days"):
        session.read.format(name).load(f"{folder}/{table}.{name}").createTempView(table)
    return session


def joined(session: SparkSession) -> DataFrame:
    """A frame that has run."""
    frame = session.sql(QUERY)
    frame.collect()
    return frame


def leaves(node: Any) -> Iterator[Any]:
    if node.nodeName() == "AdaptiveSparkPlan":
        yield from leaves(node.executedPlan())
    elif node.nodeName().endswith("QueryStage"):
        yield from leaves(node.plan())
    elif node.children().isEmpty():
        yield node
    else:
        for i in range(node.children().size()):
            yield from leaves(node.children().apply(i))


def sales_read(frame: DataFrame, in_comet: bool) -> int:
    plan = frame._jdf.queryExecution().executedPlan()
    (scan,) = (leaf for leaf in leaves(plan) if "amount" in leaf.output().toString())
    if scan.nodeName().startswith("Comet") != in_comet:
        sys.exit(f"Comet should {'' if in_comet else 'not '}run this scan:\n{plan.toString()}")
    metrics = scan.metrics()
    names = ("rowsScanned", "numOutputRows", "output_rows")  # Pennon's, Spark's and Comet's
    return int(max(metrics.apply(name).value() for name in names if metrics.contains(name)))


def measure(spark: SparkSession, job: dict[str, Any], in_comet: bool) -> dict[str, Any]:
    sessions = {
        side: session_on(spark, job["folder"], name, in_comet)
        for side, name in job["formats"].items()
    }
    frames = {side: joined(session) for side, session in sessions.items()}
    rows = {side: sales_read(frame, in_comet) for side, frame in frames.items()}
    answers = {side: frame.collect()[0][0] for side, frame in frames.items()}
    runs = {side: partial(joined, session) for side, session in sessions.items()}
    return {"rows": rows, "answers": answers, "times": medians(runs, job["repeats"])}


def main() -> None:
    job = json.loads(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch, start(job["cores"], scratch) as spark:
        results = {name: measure(spark, job, flag) for name, flag in job["in_comet"].items()}
    print(json.dumps(results))


if __name__ == "__main__":
    main()
