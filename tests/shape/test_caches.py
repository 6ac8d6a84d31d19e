"""What is cached outlives a commit, but not its table."""

import shutil

import lance
import pyarrow as pa
import pytest

import pennon
from support.remote.folder_store import buckets_in
from support.remote.loopback import Server
from support.stress import QUERY, item_rows, write_items
from support.tables.shapes import in_store, read


@pytest.fixture(params=["local", "remote"])
def place(request, tmp_path):
    """A table's path, and a function that opens it."""
    path = tmp_path / "tables/t.lance"
    with Server(buckets_in(tmp_path)) as server:
        yield (
            path,
            lambda: pennon.open(path) if request.param == "local" else in_store(server, path),
        )


@pytest.mark.parametrize("stable_row_ids", [False, True])
def test_a_new_version_reads_no_index_again(place, stable_row_ids):
    path, open_table = place
    write_items(path, 4000, 4, "flat", enable_stable_row_ids=stable_row_ids)

    def ask():
        table = open_table()
        return read(
            table.nearest("v", QUERY, columns=[], prefilter="id < 3000", nprobes=4, rescore=False)
        )

    first, cold = ask()
    _, warm = ask()
    lance.write_dataset(item_rows([9001]), path, mode="append")
    rows, after = ask()
    assert rows == first
    added = max((path / "data").iterdir(), key=lambda file: file.stat().st_mtime_ns)
    assert (
        after["bytes_read"]
        <= warm["bytes_read"] + 2 * added.stat().st_size
        < cold["bytes_read"] / 4
    )


def test_a_table_that_is_written_again_meets_nothing_of_the_old_one(place):
    path, open_table = place
    for shift in range(3):
        shutil.rmtree(path, ignore_errors=True)
        ids = [(i + shift) % 100 for i in range(100)]
        table = lance.write_dataset(pa.table({"id": ids}), path, enable_stable_row_ids=True)
        table.create_scalar_index("id", "BTREE")
        table.delete("id = 50")
        ours = open_table()
        assert ours.scan().to_arrow()["id"].to_pylist() == [i for i in ids if i != 50]
        assert ours.scan(["_rowid"], filter="id = 7").to_arrow()[0].to_pylist() == [ids.index(7)]
