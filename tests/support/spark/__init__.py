"""A real Spark on the loopback address, from whichever PySpark is on the path."""

import contextlib
import os
import sys

import pyspark
from pyspark.sql import SparkSession

SERIES = tuple(map(int, pyspark.__version__.split(".")[:2]))

# The queries are many and tiny, so compiling them well would take longer than running them.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@contextlib.contextmanager
def running_spark(folder, jars, settings=None, master="local[2]"):
    """A session that keeps its files in `folder`. `settings` override those below.

    A process has one JVM, so only its first session's jars and JVM options count.
    """
    os.environ |= {
        "SPARK_HOME": os.path.dirname(pyspark.__file__),
        "SPARK_SCALA_VERSION": "2.13" if SERIES >= (4, 0) else "2.12",  # a cluster's worker asks
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
    }
    defaults = {
        "spark.master": master,
        "spark.jars": ",".join(jars),
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": f"{QUICK_JVM} -XX:ErrorFile={folder}/crash.log",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.local.dir": str(folder / "local"),
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.shuffle.partitions": "2",
    }
    session = SparkSession.builder.config(map=defaults | (settings or {})).getOrCreate()
    session.sparkContext.setLogLevel("OFF")  # the tests' failures are on purpose
    try:
        yield session
    finally:
        session.stop()


@contextlib.contextmanager
def configured(spark, settings):
    """Changes the session's settings for a while."""
    before = {key: spark.conf.get(key, None) for key in settings}
    for key, value in settings.items():
        spark.conf.set(key, value)
    try:
        yield
    finally:
        for key, value in before.items():
            spark.conf.unset(key) if value is None else spark.conf.set(key, value)


def extended_session(spark):
    """A new session with the connector's extension, which PySpark 3.5 has to be told of."""
    if SERIES >= (4, 0):
        return spark.newSession()
    context = spark.sparkContext._jsc.sc()
    context.conf().set("spark.sql.extensions", "org.pennon.spark.PennonExtensions")
    try:
        return SparkSession(spark.sparkContext, spark._jvm.SparkSession(context, {}))
    finally:
        context.conf().remove("spark.sql.extensions")


def load(spark, path, **options):
    return spark.read.format("pennon").options(**options).load(str(path))


def plan_text(frame):
    return frame._jdf.queryExecution().executedPlan().toString()


def scan_node(frame):
    """The BatchScanExec of a frame that reads one table, before any adaptive planning."""
    return frame._jdf.queryExecution().sparkPlan().collectLeaves().head()


def run(frame):
    """The rows, and the metrics of the scan."""
    rows = frame.collect()
    metrics = frame._jdf.queryExecution().executedPlan().collectLeaves().head().metrics()
    names = ("numOutputRows", "bytesRead", "requests", "rowsDecoded")
    return rows, {name: metrics.apply(name).value() for name in names}


def pennon_class(spark, name="Pennon"):
    """A class of the connector, for its static methods."""
    return getattr(spark._jvm.org.pennon.spark, name)
