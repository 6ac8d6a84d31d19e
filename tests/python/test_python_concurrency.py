"""Threads, cancellation, Ctrl-C, fork, and how long memory lives."""

import gc
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import pennon
from support import run_python, write_table
from support.slow import ROWS, slow_scan, slow_search


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("concurrency")
    ids = np.arange(ROWS)
    vectors = pa.FixedSizeListArray.from_arrays(np.repeat(ids.astype("float32"), 4), 4)
    write_table(path, {"id": ids, "vector": vectors}, max_rows_per_file=ROWS // 4)
    return path


def wait_until_reading(query):
    deadline = time.monotonic() + 60
    while not (query.counters and query.counters["bytes_read"]):
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_threads_share_a_dataset_and_a_query(path):
    ds = pennon.open(path)
    shared = ds.scan(["id"], filter="id < 1000")

    def work(i):
        taken = ds.take([i * 1000], ["id"]).to_arrow()["id"][0].as_py()
        return taken, pc.sum(pa.table(shared)["id"]).as_py()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(32))) == [(i * 1000, 499_500) for i in range(32)]


@pytest.mark.parametrize("request_of", [slow_scan, slow_search])
@pytest.mark.parametrize("method", ["to_arrow", "to_polars", "to_batches"])
def test_another_thread_runs_during_a_read_and_cancels_it(path, request_of, method):
    query = request_of(pennon.open(path))
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(lambda: list(getattr(query, method)()))
        wait_until_reading(query)
        query.cancel()
        with pytest.raises(pennon.CancelledError):
            reading.result()
    assert query.counters["rows_returned"] == 0


def test_cancel_ends_every_read_under_way_and_no_later_one(path):
    query = pennon.open(path).scan(["id"], batch_size=1000)
    query.cancel()
    ours, theirs = query.to_batches(), pa.RecordBatchReader.from_stream(query)
    assert len(next(ours)) == len(theirs.read_next_batch()) == 1000
    query.cancel()
    with pytest.raises(pennon.CancelledError):
        list(ours)
    with pytest.raises((OSError, pa.ArrowException), match="cancel"):
        theirs.read_all()
    assert query.to_arrow().num_rows == ROWS


INTERRUPTED = """
    import os, signal, sys, time
    import polars as pl, pyarrow as pa, pennon
    from support.slow import SLOW_FILTER, slow_scan, slow_search

    # The timer needs no thread, so it also fires while a reader holds the GIL.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    pennon.configure(threads=2)
    ds = pennon.open(sys.argv[1])
    pa.table(ds.take([0])), pl.DataFrame(ds.take([0]))

    def interrupted(read, query):
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        try:
            read(query)
        except KeyboardInterrupt:
            time.sleep(0.01)  # a second KeyboardInterrupt would show here
            return True
"""


@pytest.mark.parametrize("request_of", ["slow_scan", "slow_search"])
def test_ctrl_c_stops_a_read(path, request_of):
    code = f"""
    def into_polars(query):
        try:
            pl.DataFrame(query)
        except pl.exceptions.ComputeError:  # its own error comes first, and ours at once after
            time.sleep(0)

    readers = [
        pa.table,
        into_polars,
        lambda query: pa.RecordBatchReader.from_stream(query).read_all(),
        lambda query: list(query.to_batches()),
        pennon.Query.to_arrow,
        pennon.Query.to_polars,
    ]
    for read in readers:
        query = {request_of}(ds)
        assert interrupted(read, query), read
        assert query.counters["rows_scanned"] < query.counters["rows_to_scan"], read
    print(ds.take([5]).to_arrow()["id"][0])
    """
    assert run_python(INTERRUPTED + code, path) == "5\n"


def test_a_count_runs_signal_handlers_and_raises_what_they_raise(path):
    code = """
    calls = []

    def handler(*_):
        calls.append(None)
        if len(calls) == 2:
            raise TimeoutError

    signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
    try:
        ds.count_rows(SLOW_FILTER)
    except TimeoutError as error:
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(error.__traceback__.tb_next.tb_frame.f_code.co_name)
    """
    assert run_python(INTERRUPTED + code, path) == "count_rows\n"


def test_batches_outlive_everything_and_end_on_any_thread(path):
    batches = pennon.open(path).scan(["id"], batch_size=1000).to_batches()
    kept = [next(batches) for _ in range(5)]
    del batches
    gc.collect()
    for _ in pennon.open(path).scan(["id"], offset=777, batch_size=1000, limit=10**5).to_batches():
        pass  # would overwrite the kept batches if their buffers had been recycled
    assert pa.Table.from_batches(kept)["id"].to_pylist() == list(range(5000))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(kept.clear).result()


def test_a_long_stream_of_takes_keeps_memory_level(path):
    code = """
        import os, sys, pennon

        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

        def take(count):
            for i in range(count):
                ds.take([i * 7919 % 1_000_000]).to_arrow()
                again.to_arrow()

        ds = pennon.open(sys.argv[1])
        again = ds.take([3], ["id"])
        take(2000)
        before = resident()
        take(10_000)
        print(resident() - before)
    """
    assert int(run_python(code, path)) < 1 << 20


def test_forked_children_read_also_while_the_parent_does(path):
    code = """
        import os, sys, threading, time, traceback, warnings
        import pyarrow as pa, pennon
        from support.slow import ROWS

        warnings.simplefilter("ignore", DeprecationWarning)
        pennon.configure(threads=3)
        ds = pennon.open(sys.argv[1])
        query = ds.scan(["id"], batch_size=10_000)
        inherited = []

        def child_reads():
            if pid := os.fork():
                return os.waitpid(pid, 0)[1] == 0
            try:
                inherited.clear()  # a stream whose workers stayed behind in the parent
                assert sum(map(len, query.to_batches())) == ROWS
                assert pennon.open(sys.argv[1]).count_rows("id % 2 = 0") == ROWS // 2
                assert ds.nearest("vector", [9] * 4, 1).to_arrow()["id"].to_pylist() == [9]
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)

        assert child_reads()

        inherited.append(query.to_batches())
        rows = len(next(inherited[0]))
        assert child_reads()
        assert rows + sum(map(len, inherited.pop())) == ROWS

        def keep_busy():
            while busy:
                query.to_arrow()

        busy = True
        thread = threading.Thread(target=keep_busy)
        thread.start()
        results = [child_reads() for _ in range(5)]
        busy = False
        thread.join()
        print(results)
    """
    assert run_python(code, path) == f"{[True] * 5}\n"


def test_the_interpreter_exits_in_the_middle_of_reads(path):
    code = """
        import sys, threading, time, pennon
        from support.slow import slow_scan

        ds = pennon.open(sys.argv[1])
        unfinished = ds.scan().to_batches()
        kept = next(unfinished)
        slow = slow_scan(ds)
        threading.Thread(target=slow.to_arrow, daemon=True).start()
        while not (slow.counters and slow.counters["bytes_read"]):
            time.sleep(0.002)
        print("leaving")
    """
    assert run_python(code, path) == "leaving\n"


def test_configure_sets_the_number_of_threads(path):
    code = """
        import os, sys, pennon

        ds = pennon.open(sys.argv[1])
        for threads in (1, 4):
            pennon.configure(threads=threads, memory=1 << 20)
            pennon.configure(cache=1 << 16)
            print(ds.count_rows("id % 4 = 0"), len(os.listdir("/proc/self/task")))
    """
    assert run_python(code, path).splitlines() == [f"{ROWS // 4} 1", f"{ROWS // 4} 4"]
