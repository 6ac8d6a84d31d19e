"""However a task ends, its streams are closed and Comet has given back every batch."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.hosts import plain_table
from support.remote.folder_store import site_in
from support.remote.loopback import Server
from support.spark import load, pennon_class
from support.spark.comet import consumers
from support.tables import write_table

PATIENCE = 20  # seconds
# Comet's library takes the stream and holds on to its batches; or the JVM reads it.
READERS = {
    "CometSort": lambda frame: frame.sortWithinPartitions("name"),
    "CometExchange": lambda frame: frame.repartition(2, "id"),
    "CometColumnarToRow": lambda frame: frame,
}
each_reader = pytest.mark.parametrize("reader", READERS)


def read(frame, reader):
    frame = READERS[reader](frame)
    assert consumers(frame) == [reader]
    return frame.collect()


def assert_nothing_is_left(spark):
    """A job can end before its last tasks have. Nothing here waits for the garbage collector."""
    engine = pennon_class(spark)
    end = time.monotonic() + PATIENCE
    while (left := (engine.openStreams(), engine.nativeBytesInUse())) != (0, 0):
        assert time.monotonic() < end, f"streams and bytes left: {left}"
        time.sleep(0.02)


@each_reader
def test_finished_tasks(spark, items, reader):
    assert len(read(spark.table("items"), reader)) > 2000
    assert_nothing_is_left(spark)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM items WHERE hash(id) > 0 LIMIT 1",
        "SELECT /*+ BROADCAST(b) */ * FROM items a JOIN items b USING (id) LIMIT 1",
    ],
)
def test_tasks_that_stop_reading_early(spark, items, query):
    assert len(spark.sql(query).collect()) == 1
    assert_nothing_is_left(spark)


@pytest.mark.parametrize("columns", ["*", "*, id + 1"])
def test_a_task_keeps_no_buffers_of_the_splits_that_it_has_finished(spark, tmp_path, columns):
    write_table(tmp_path, plain_table(200), max_rows_per_file=10)
    frame = load(spark, tmp_path, splits=20).selectExpr(*columns.split(", ")).coalesce(1)
    in_use = "bigint(java_method('org.pennon.spark.Pennon', 'nativeBytesInUse'))"
    used = [row[0] for row in frame.selectExpr(in_use, "*").collect()]
    assert 0 < used[-1] <= 2 * used[0]


def test_tasks_that_fail_in_comet(spark, items):
    frame = spark.sql("SELECT *, 1 DIV (id - 500) FROM items")
    assert consumers(frame) == ["CometProject"]
    with pytest.raises(Exception, match="DIVIDE_BY_ZERO"):
        frame.collect()
    assert_nothing_is_left(spark)


@each_reader
def test_tasks_that_fail_in_the_scan(spark, tmp_path, reader):
    table = write_table(tmp_path, plain_table(2000), max_rows_per_file=1000)
    name = table.get_fragments()[1].data_files()[0].path
    (tmp_path / "data" / name).write_bytes(b"no longer a Lance file" * 100)
    with pytest.raises(Exception, match=Path(name).stem):
        read(load(spark, tmp_path, splits=1, batch_size=100), reader)
    assert_nothing_is_left(spark)


@each_reader
def test_tasks_that_are_cancelled_inside_the_engine(spark, tmp_path, reader):
    """The server never sends the second fragment, so only cancellation can end the task."""
    table = write_table(tmp_path / "t", plain_table(2000), max_rows_per_file=1000)
    withheld = table.get_fragments()[1].data_files()[0].path
    is_waiting, is_over = threading.Event(), threading.Event()

    def respond(request):
        if request.path.endswith(withheld):
            is_waiting.set()
            is_over.wait()
        return site_in(tmp_path)(request)

    with Server(respond) as server, ThreadPoolExecutor(1) as pool:
        try:
            frame = load(spark, f"{server.url}/t", splits=1, allow_http=True)
            job = pool.submit(read, frame, reader)
            assert is_waiting.wait(PATIENCE), job.result(0)
            engine = pennon_class(spark)
            assert engine.openStreams() == 1 and engine.nativeBytesInUse() > 0
            spark.sparkContext.cancelAllJobs()
            assert "cancel" in str(job.exception(PATIENCE))
            assert_nothing_is_left(spark)
        finally:
            is_over.set()
