"""Tasks that finish, fail or are killed, under a table that changes: what they give and leave."""

import contextlib
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import lance
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql.functions import udf

from support import write_table
from support.remote.folder_store import site_in
from support.remote.loopback import Server
from support.spark import configured, load, pennon_class

ROWS = 200_000
PLAIN_HTTP = {"allow_http": "true"}


@pytest.fixture
def path(tmp_path):
    ids = np.arange(ROWS)
    columns = {"id": ids, "text": pa.array(ids * 7919).cast(pa.string())}
    write_table(tmp_path / "t.lance", columns, max_rows_per_file=ROWS // 8)
    return tmp_path / "t.lance"


def wait_until(holds, seconds=30):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def in_use(spark):
    """The (open streams, bytes of buffers) that tasks find in their JVMs."""
    names = ("openStreams", "nativeBytesInUse")
    calls = [f"java_method('org.pennon.spark.Pennon', '{name}')" for name in names]
    rows = spark.range(0, 6, 1, 6).selectExpr(*calls).collect()
    return {tuple(map(int, row)) for row in rows}


@contextlib.contextmanager
def killed_afterwards(spark, action):
    """Runs `action` beside the block, and then cancels its job without interrupting a thread."""

    def run():
        spark.sparkContext.setJobGroup("doomed", "", interruptOnCancel=False)
        action()

    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(run)
        try:
            yield
        finally:
            spark.sparkContext.cancelJobGroup("doomed")
        with pytest.raises(Exception, match="cancelled"):
            job.result()


@pytest.mark.on_executors
def test_executors_have_jvms_of_their_own_only_in_a_cluster(spark):
    command = "java_method('java.lang.System', 'getProperty', 'sun.java.command')"
    program = spark.range(1).selectExpr(command).first()[0]
    assert ("ExecutorBackend" in program) == ("PENNON_SPARK_MASTER" in os.environ)


@pytest.mark.on_executors
def test_a_commit_in_mid_job_changes_nothing(spark, path):
    lance.dataset(path).tags.create("live", 1)
    serve, first = site_in(path.parent), threading.Lock()

    def commit_and_serve(request):
        if "/data/" in request.path and first.acquire(blocking=False):
            lance.dataset(path).delete("id % 2 = 0")
            write_table(path, {"id": [-1], "text": [""]}, mode="overwrite").tags.update("live", 3)
        return serve(request)

    with Server(commit_and_serve) as server:
        frame = load(spark, f"{server.url}/t.lance", tag="live", splits=8, **PLAIN_HTTP)
        assert frame.selectExpr("sum(id)").first()[0] == sum(range(ROWS))
        assert frame.where("id >= 0").count() == ROWS
        assert load(spark, f"{server.url}/t.lance", tag="live", **PLAIN_HTTP).count() == 1


def test_a_table_that_is_replaced_is_an_error_and_not_other_rows(spark, path):
    frame = load(spark, path)
    path.rename(path.with_name("old"))
    write_table(path, {"id": [1], "text": ["new"]})
    with pytest.raises(Exception, match="has been replaced since the plan was made"):
        frame.collect()


@pytest.mark.on_executors
def test_finished_stopped_and_failed_tasks_leave_nothing(spark, path):
    frame = load(spark, path, splits=4, batch_size=1000)
    assert frame.selectExpr("max(upper(text))").first()[0] == max(
        str(i * 7919) for i in range(ROWS)
    )
    assert in_use(spark) == {(0, 0)}
    assert frame.where("id % 5000 = 4999").first().id == 4999
    assert in_use(spark) == {(0, 0)}
    with pytest.raises(Exception, match="on purpose"):
        frame.selectExpr("assert_true(id % 9000 < 8000, 'on purpose')").collect()
    wait_until(lambda: in_use(spark) == {(0, 0)})

    damaged = sorted((path / "data").iterdir())[3]
    damaged.write_bytes(damaged.read_bytes()[:-100])
    with pytest.raises(Exception, match=damaged.name):
        frame.selectExpr("max(upper(text))").collect()
    wait_until(lambda: in_use(spark) == {(0, 0)})


@pytest.mark.parametrize("is_generated", ["true", "false"])
def test_values_that_spark_keeps_outlive_their_batches(spark, tmp_path, is_generated):
    texts = [f"{i * 7919 % 1000:03}" * (1 + i % 5) for i in range(1000)]
    nested = [{"words": [text, None], "pairs": [{"word": text}]} for text in texts]
    table = pa.table({"id": range(1000), "text": texts, "nested": nested})
    write_table(tmp_path / "t", table)
    pq.write_table(table, tmp_path / "t.parquet")
    queries = [
        "SELECT first(text), min(nested), max_by(nested, text), collect_list(nested) FROM {t}",
        "SELECT id % 3, min(text), last(nested), collect_list(nested.pairs) FROM {t} GROUP BY 1",
        "SELECT text, nested FROM {t} ORDER BY upper(text) LIMIT 20",
        "SELECT id, lag(nested, 30) OVER (ORDER BY id), explode(nested.words) FROM {t}",
        "SELECT /*+ BROADCAST(b) */ * FROM {t} a JOIN {t} b ON a.text = b.nested.words[0]",
    ]
    frames = load(spark, tmp_path / "t", batch_size=7), spark.read.parquet(f"{tmp_path}/t.parquet")
    with configured(spark, {"spark.sql.codegen.wholeStage": is_generated}):
        for query in queries:
            ours, theirs = (sorted(map(str, spark.sql(query, t=t).collect())) for t in frames)
            assert ours == theirs, query


def test_a_task_that_reads_many_splits_holds_one_at_a_time(spark, path):
    streams = "java_method('org.pennon.spark.Pennon', 'openStreams')"
    frame = load(spark, path, splits=8).where("id % 10000 = 0").coalesce(1).selectExpr(streams)
    assert {row[0] for row in frame.collect()} == {"1"}


def test_a_task_that_is_killed_inside_the_engine_stops(spark, tmp_path):
    def any_of(words):
        half = len(words) // 2
        if not half:
            return f"contains(text, '{words[0]}')"
        return f"({any_of(words[:half])} OR {any_of(words[half:])})"

    texts = pa.array(np.arange(10**18, 10**18 + 4_000_000)).cast(pa.string())
    write_table(tmp_path, {"text": texts})
    # Uncancelled, the one call for the first batch would make two billion searches.
    frame = load(spark, tmp_path, splits=1).where(any_of([f"0{i}x" for i in range(500)]))
    pennon = pennon_class(spark)
    with killed_afterwards(spark, frame.collect):
        wait_until(lambda: pennon.openStreams() == 1 and pennon.nativeBytesInUse() > 0)
    wait_until(lambda: pennon.openStreams() == 0, seconds=5)
    assert pennon.nativeBytesInUse() == 0


@pytest.mark.parametrize("folder", ["_versions", "data"])
def test_a_task_that_is_killed_while_a_server_is_silent_stops(spark, path, folder):
    serve, asked, over = site_in(path.parent), threading.Event(), threading.Event()

    def fall_silent(request):
        if f"/{folder}/" in request.path:
            asked.set()
            over.wait()
        return serve(request)

    with Server(serve) as server, ThreadPoolExecutor(1) as pool:
        frame = load(spark, f"{server.url}/t.lance", splits=2, timeout="300s", **PLAIN_HTTP)
        server.respond = fall_silent
        try:
            with killed_afterwards(spark, frame.collect):
                assert asked.wait(30)
            # The two tasks hold both cores for as long as they wait.
            pool.submit(wait_until, lambda: in_use(spark) == {(0, 0)}).result(timeout=60)
        finally:
            over.set()


def test_a_task_may_end_while_a_python_udf_is_still_fed(spark, path):
    """Spark 3.5 feeds it from another thread, which is then in the middle of a batch."""
    frame = load(spark, path, splits=1, batch_size=50_000)
    lengths = frame.select(udf(len, "int")("text").alias("size")).where("size > 4")
    for _ in range(3):
        assert lengths.first().size == 5
    spark._jvm.System.gc()
    wait_until(lambda: in_use(spark) == {(0, 0)})


def test_spark_counts_the_bytes_as_the_tasks_input(spark, path):
    spark.sparkContext.setJobGroup("measured", "")
    load(spark, path).selectExpr("max(upper(text))").collect()
    context = spark._jsc.sc()
    context.clearJobGroup()
    context.listenerBus().waitUntilEmpty()
    (job,) = spark.sparkContext.statusTracker().getJobIdsForGroup("measured")
    stage = min(spark.sparkContext.statusTracker().getJobInfo(job).stageIds)
    measured = context.statusStore().lastStageAttempt(stage)
    assert measured.inputRecords() == ROWS
    assert measured.inputBytes() > ROWS * 4
