"""The hosts in worker processes, and the examples in their manuals."""

import re
import subprocess
import sys

import pytest

from support import ROOT, run_python, write_table

# The parent reads, so its threads exist, but leaves the hosts' threads to the workers.
PROGRAM = """
import multiprocessing, sys
import pennon

def count(dataset):
    import datafusion, duckdb, polars as pl
    connection, context = duckdb.connect(), datafusion.SessionContext()
    pennon.duckdb.register(connection, "t", dataset)
    pennon.datafusion.register(context, "t", dataset)
    sql = "SELECT count(*) AS n FROM t WHERE id >= 10"
    print(
        pennon.polars.scan_lance(dataset).filter(pl.col("id") >= 10).collect().height,
        connection.sql(sql).fetchall()[0][0],
        context.sql(sql).to_pydict()["n"][0],
        flush=True,
    )

def collect(frame):
    print(frame.collect().height, flush=True)

def run(target, argument):
    worker = multiprocessing.get_context(sys.argv[2]).Process(target=target, args=[argument])
    worker.daemon = True
    worker.start()
    worker.join(100)
    assert worker.exitcode == 0

if __name__ == "__main__":
    dataset = pennon.open(sys.argv[1], version=1)
    assert dataset.count_rows("id >= 10") == 990
    run(count, dataset)
    if sys.argv[2] == "spawn":
        run(collect, pennon.polars.scan_lance(dataset.scan(filter="id < 7")))
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_dataset_serves_every_host_in_a_worker(tmp_path, method):
    write_table(tmp_path / "t", {"id": range(1000)}, max_rows_per_file=100)
    write_table(tmp_path / "t", {"id": range(1000)}, mode="append")
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, tmp_path / "program.py", tmp_path / "t", method]
    output = subprocess.check_output(command, text=True, timeout=240)
    assert output.split() == ["990"] * 3 + ["7"] * (method == "spawn")


@pytest.mark.parametrize("host", ["polars", "duckdb", "datafusion"])
def test_the_manuals_examples_run(host, monkeypatch, capfd, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{host}.md").read_text(), re.DOTALL)
    assert blocks
    names = {}
    for block in blocks:
        exec(block, names)
        assert re.search(r"[│|] +\d+ +[│┆|]", capfd.readouterr().out), "it shows a table with rows"


@pytest.fixture(scope="module")
def many_batches(tmp_path_factory):
    path = tmp_path_factory.mktemp("many_batches")
    write_table(path, {"id": range(400_000)}, max_rows_per_file=20_000)
    return path


@pytest.mark.parametrize("ending", ["pass", "del batches", "time.sleep(1.5)"])
def test_python_exits_while_polars_still_reads(many_batches, ending):
    """Reads and the exit are slowed down, so that a read ends while Python is finalizing."""
    code = f"""
        import sys, time, pennon, polars as pl

        class SlowExit:
            def __del__(self, sleep=time.sleep):
                sleep(0.3)

        sys.modules["slow_exit"] = SlowExit()
        next_batch = pennon._native.next_batch
        pennon._native.next_batch = lambda stream: time.sleep(0.1) or next_batch(stream)
        batches = pennon.polars.scan_lance(sys.argv[1]).collect_batches(chunk_size=100)
        print(next(batches)["id"][0])
        {ending}
    """
    assert run_python(code, many_batches).split() == ["0"]


def test_polars_reads_after_the_main_thread_has_ended(many_batches):
    code = """
        import atexit, sys, threading

        def show():
            print(scan.tail(1).collect(engine="streaming").item())

        atexit.register(show)
        import pennon
        scan = pennon.polars.scan_lance(sys.argv[1])
        threading.Thread(target=lambda: (threading.main_thread().join(), show())).start()
    """
    assert run_python(code, many_batches).split() == ["399999"] * 2
