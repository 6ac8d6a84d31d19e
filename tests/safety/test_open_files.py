"""A read has few files open, however many the table has."""

import subprocess

import lance
import pytest

from support import COMMAND, native_environment, run_python, write_table
from support.command import json_rows, message_of
from support.stress import item_rows
from support.tables.indexed import add_index

FRAGMENTS = 10_000


def run_with_16_files(*arguments, status=0):
    command = ["sh", "-c", 'ulimit -n 16 && exec "$0" "$@"', COMMAND, *map(str, arguments)]
    result = subprocess.run(command, env=native_environment(), capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """Every fragment is the same two rows, of which the first is deleted."""
    path = tmp_path_factory.mktemp("open-files")
    table = write_table(path, item_rows([7, 8]).select(["id", "v"]))
    table.delete("id = 7")
    copies = [table.get_fragments()[0].metadata] * (FRAGMENTS - 1)
    table = lance.LanceDataset.commit(path, lance.LanceOperation.Append(copies), read_version=2)
    (deletions,) = path.glob("_deletions/0-*")
    for fragment in range(1, FRAGMENTS):
        deletions.with_name(f"{fragment}{deletions.name[1:]}").hardlink_to(deletions)
    table.create_scalar_index("id", "BTREE")
    add_index(table, "flat", 1)
    return path


@pytest.mark.parametrize(
    ("call", "rows"),
    [
        (["scan", "--columns", "id"], FRAGMENTS),
        (["scan", "--filter", "id = 8", "--columns", "v"], FRAGMENTS),
        (["take", "--rows", ",".join(map(str, range(FRAGMENTS)))], FRAGMENTS),
        (["nearest", "--column", "v", "--like-row", 0, "-k", 5000, "--exact"], 5000),
        (["nearest", "--column", "v", "--like-row", 0, "-k", 5000], 5000),
        (["verify"], 0),
    ],
    ids=["scan", "indexed-scan", "take", "exact", "nearest", "verify"],
)
def test_10000_fragments_within_16_files(path, call, rows):
    result = run_with_16_files(*call, path, "--threads", 4, "--format", "jsonl")
    assert len(json_rows(result)) == rows


def test_handles_and_finished_reads_hold_no_file(path):
    code = """
        import os, sys, pennon

        before = len(os.listdir("/proc/self/fd"))
        ds = pennon.open(sys.argv[1])
        queries = [ds.scan(filter="id = 8"), ds.take([5, 9000]), ds.nearest("v", [0] * 16)]
        kept = [list(query.to_batches()) for query in queries]
        next(ds.scan(batch_size=10).to_batches())
        print(len(os.listdir("/proc/self/fd")) - before)
    """
    assert run_python(code, path) == "0\n"


def test_running_out_of_files_says_what_to_do(tmp_path):
    table = write_table(tmp_path, {"id": [1]})
    for column in range(16):
        table.add_columns({f"c{column}": "id"})
    assert "ulimit -n" in message_of(run_with_16_files("scan", tmp_path, status=1))
