"""The hosts in worker processes, and the examples in their manuals."""

import re
import subprocess
import sys

import pytest

from support import ROOT, write_table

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
