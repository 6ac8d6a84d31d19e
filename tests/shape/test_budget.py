"""What a read holds stays near the memory budget, by the allocator's own count."""

import lance
import numpy as np
import pyarrow as pa
import pytest

import pennon
from support import run_python
from support.remote.folder_store import buckets_in
from support.remote.loopback import Server
from support.stress import scan, stress, take
from support.tables.indexed import add_index, points, rows_of
from support.tables.shapes import feature_table, store_options, uri_of

MB = 1 << 20
THREADS, BUDGET, LARGEST_BATCH = 8, 16 * MB, 32 * MB


def peak_of(request, rows):
    found = stress("peak", request, THREADS, BUDGET)
    assert (found["rows"], found["left"]) == (rows, 0)
    return found["peak"]


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """160 MB."""
    path = tmp_path_factory.mktemp("store") / "tables/t.lance"
    feature_table(path, 400, 100_000, 2)
    return path


@pytest.mark.parametrize("is_remote", [False, True])
@pytest.mark.parametrize(
    ("ask", "rows"),
    [(scan(), 100_000), (scan(filter="day >= 15"), 50_000), (take(range(99_999, 0, -500)), 200)],
    ids=["scan", "clustered", "take"],
)
def test_a_wide_table(wide, is_remote, ask, rows):
    with Server(buckets_in(wide.parents[1])) as server:
        remote = {"uri": uri_of(wide), "storage_options": store_options(server)}
        assert (
            peak_of(ask | (remote if is_remote else {"uri": str(wide)}), rows)
            < BUDGET + LARGEST_BATCH
        )


def test_rows_that_grow_wide_all_at_once(tmp_path):
    old, new = pa.nulls(100_000, pa.string()), pa.array([f"{i:2000}" for i in range(4000)])
    column = pa.chunked_array([old, new])
    lance.write_dataset(pa.table({f"t{i}": column for i in range(40)}), tmp_path)
    assert max(batch.nbytes for batch in pennon.open(tmp_path).scan().to_batches()) <= LARGEST_BATCH
    assert peak_of(scan(uri=str(tmp_path)), 104_000) < BUDGET + 2 * LARGEST_BATCH


def test_compressed_pages_of_format_2_0(tmp_path):
    text = pa.array([f"{i:400}" for i in range(15_000)])
    compressed = {"lance-encoding:compression": "zstd"}
    schema = pa.schema([pa.field(f"t{i}", pa.string(), metadata=compressed) for i in range(40)])
    lance.write_dataset(pa.table([text] * 40, schema), tmp_path, data_storage_version="2.0")
    assert peak_of(scan(uri=str(tmp_path)), 15_000) < BUDGET + 2 * LARGEST_BATCH


def test_caches_give_way_under_a_memory_level_set_later(tmp_path):
    """The index is 100 MB, and the process may grow by less."""
    code = """
        import resource, sys, numpy, pyarrow, pennon
        pennon.configure(threads=1)
        table, centres = pennon.open(sys.argv[1]), numpy.load(sys.argv[2])
        table.nearest("v", centres[0], nprobes=1, columns=["id"]).to_arrow()
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + (40 << 20), resource.RLIM_INFINITY))
        for centre in centres:
            print(table.nearest("v", centre, 1, nprobes=1, columns=["id"]).to_arrow()["id"][0])
    """
    centres = points(50, 1, 512) * 100
    table = lance.write_dataset(rows_of(np.repeat(centres, 1000, axis=0)), tmp_path / "t")
    add_index(table, "flat", len(centres), ivf_centroids=centres)
    np.save(tmp_path / "centres.npy", centres)
    found = run_python(code, tmp_path / "t", tmp_path / "centres.npy").split()
    assert [int(row) // 1000 for row in found] == list(range(len(centres)))
