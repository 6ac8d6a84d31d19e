"""Reading ahead changes how a remote table is fetched, never its rows."""

import contextlib
import threading

import lance
import numpy as np
import pyarrow as pa
import pytest

import pennon
from support import assert_tables_equal, run_python
from support.remote.folder_store import site_in
from support.remote.loopback import Server

ROWS = 600_000
OPTIONS = {"allow_http": "true"}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Two large fragments, then a hundred small ones, with deletions in both kinds."""
    path = tmp_path_factory.mktemp("ahead") / "t.lance"
    rng = np.random.default_rng(0)
    rows = pa.table({"id": np.arange(ROWS), "a": rng.random(ROWS), "b": rng.random(ROWS)})
    lance.write_dataset(rows[:500_000], path, max_rows_per_file=250_000)
    written = lance.write_dataset(rows[500_000:], path, mode="append", max_rows_per_file=1000)
    written.delete("id % 9973 = 0")
    return path


def test_a_scan_fetches_each_byte_about_once_in_few_requests(table):
    with Server(site_in(table.parent)) as server:
        scan = pennon.open(f"{server.url}/{table.name}", storage_options=OPTIONS).scan()
        assert_tables_equal(scan.to_arrow(), pennon.open(table).scan().to_arrow())
    files = [*(table / "data").iterdir(), *(table / "_deletions").iterdir()]
    assert scan.counters["bytes_read"] < 1.05 * sum(file.stat().st_size for file in files)
    assert scan.counters["requests"] <= len(files) + 10


def test_a_limit_that_is_soon_met_fetches_little(table):
    with Server(site_in(table.parent)) as server:
        remote = pennon.open(f"{server.url}/{table.name}", storage_options=OPTIONS)
        scan = remote.scan(filter="a < 0.5", limit=10)
        assert scan.to_arrow().num_rows == 10
    assert scan.counters["bytes_read"] < 2 << 20


@pytest.mark.parametrize("threads", [1, 4])
def test_a_table_larger_than_the_memory_budget(table, threads):
    code = """
        import sys, pennon
        pennon.configure(threads=int(sys.argv[3]), memory=1 << 20)
        local = pennon.open(sys.argv[1])
        remote = pennon.open(sys.argv[2], storage_options={"allow_http": "true"})
        for ask in [
            lambda t: t.scan(),
            lambda t: t.scan(["b"], filter="a < 0.00002"),
            lambda t: t.scan(filter="a < 0.3", offset=150_000, limit=9),
            lambda t: t.take(range(590_000, 0, -4999)),
        ]:
            print(ask(remote).to_arrow().equals(ask(local).to_arrow()))
    """
    with Server(site_in(table.parent)) as server:
        printed = run_python(code, table, f"{server.url}/{table.name}", threads)
    assert printed.split() == ["True"] * 4


def test_a_take_from_fragments_larger_than_the_memory_budget_fetches_each_byte_once(tmp_path):
    code = """
        import sys, pennon
        pennon.configure(memory=8 << 20)
        rows = range(29_999, 0, -10)
        take = pennon.open(sys.argv[1], storage_options={"allow_http": "true"}).take(rows)
        assert take.to_arrow()["v"].combine_chunks().values.to_numpy()[::256].tolist() == [*rows]
        print(take.counters["bytes_read"])
    """
    values = np.repeat(np.arange(30_000, dtype="float32"), 256)
    lance.write_dataset(
        pa.table({"v": pa.FixedSizeListArray.from_arrays(values, 256)}), tmp_path / "t"
    )
    with Server(site_in(tmp_path)) as server:
        assert int(run_python(code, f"{server.url}/t")) < 1.05 * values.nbytes


def test_keys_looked_up_in_a_btree_come_in_few_rounds_and_bytes(tmp_path):
    rng = np.random.default_rng(0)
    rows = pa.table({"key": rng.permutation(2_000_000), "a": rng.random(2_000_000)})
    lance.write_dataset(rows, tmp_path / "t.lance").create_scalar_index("key", "BTREE")
    wanted = f"key IN ({', '.join(map(str, range(7, 2_000_000, 250_000)))})"
    site, together = site_in(tmp_path), threading.Barrier(8)

    def respond(request):
        """The pages, which lie far apart, are answered only once eight are being asked for."""
        if request.path.endswith("page_data.lance") and is_holding.is_set():
            with contextlib.suppress(threading.BrokenBarrierError):
                together.wait(30)
                met.set()
                together.abort()
        return site(request)

    is_holding, met = threading.Event(), threading.Event()
    with Server(respond) as server:
        remote = pennon.open(f"{server.url}/t.lance", storage_options=OPTIONS)
        assert remote.count_rows("key = 100000") == 1  # which reads the footers
        is_holding.set()
        expected = pennon.open(tmp_path / "t.lance").scan(filter=wanted).to_arrow()
        for _ in range(2):
            scan = remote.scan(filter=wanted)
            assert_tables_equal(scan.to_arrow(), expected)
    assert met.is_set() and expected.num_rows == 8
    assert scan.counters["bytes_read"] < 8 * 2 * (16 << 10)


@pytest.mark.parametrize("file_format", ["2.0", "2.2"])
@pytest.mark.parametrize("column", ["image", "vector"])
def test_large_values_far_apart_are_asked_for_together(tmp_path, file_format, column):
    rng = np.random.default_rng(0)
    values = {
        "image": pa.array([rng.bytes(4000) for _ in range(1000)]),
        "vector": pa.FixedSizeListArray.from_arrays(rng.random(1_000_000, "float32"), 1000),
    }
    rows, wanted = pa.table({column: values[column]}), list(range(0, 1000, 100))
    lance.write_dataset(rows, tmp_path / "t.lance", data_storage_version=file_format)
    site, together, met = site_in(tmp_path), threading.Barrier(8), threading.Event()

    def respond(request):
        """A value is answered only once eight are being asked for."""
        reply = site(request)
        if "/data/" in request.path and 4000 <= len(reply.body) < 4040:
            with contextlib.suppress(threading.BrokenBarrierError):
                together.wait(30)
                met.set()
                together.abort()
        return reply

    with Server(respond) as server:
        remote = pennon.open(f"{server.url}/t.lance", storage_options=OPTIONS)
        assert_tables_equal(remote.take(wanted).to_arrow(), rows.take(wanted))
    assert met.is_set()
