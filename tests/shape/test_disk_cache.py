"""The cache on disk, through the command: each run is a new process with nothing else cached."""

import fcntl
import os
import resource
import shutil
import signal
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import lance
import numpy as np
import pyarrow as pa
import pytest

import pennon
from support import rounds, run_python
from support.remote.folder_store import buckets_in
from support.remote.loopback import Server
from support.stress import write_items
from support.tables.shapes import data_bytes, feature_table, store_options, uri_of


class Store(Server):
    def __init__(self, root, cli):
        super().__init__(buckets_in(root))
        self.path, self.cache, self.cli = root / "tables/t.lance", root / "cache", cli
        self.own = self.cache / f"pennon-{os.geteuid()}"

    def run(self, command, *arguments, **options):
        flags = [f"--storage-option={name}={value}" for name, value in store_options(self).items()]
        return self.cli(
            command, uri_of(self.path), *flags, "--disk-cache", self.cache, *arguments, **options
        )

    def scan(self, *arguments, **options):
        output = self.run("scan", "--format=arrow", *arguments, text=False, **options).stdout
        return pa.ipc.open_stream(output).read_all()

    def fetched(self):
        """The files, apart from manifests, that were asked for since the last call."""
        paths = [
            request.path
            for request in self.requests
            if "Range" in request.headers or "/_deletions/" in request.path
        ]
        self.requests.clear()
        return [path for path in paths if "/_versions/" not in path]

    def entries(self):
        return sorted(self.own.glob("*-*"))


@pytest.fixture
def store(tmp_path, cli):
    with Store(tmp_path, cli) as server:
        yield server


@pytest.mark.parametrize(
    "arguments",
    [
        ("scan",),
        ("scan", "--filter=id = 77 OR `group` = 3"),
        ("take", "--rows=5,3000,17"),
        ("nearest", "--column=v", "--like-row=9"),
    ],
)
def test_a_second_process_asks_only_for_the_manifest(store, arguments):
    write_items(store.path, 4000, 4, "flat")
    first = store.run(*arguments, "--format=jsonl").stdout
    assert first
    assert store.fetched()
    assert store.run(*arguments, "--format=jsonl").stdout == first
    assert any("/_versions/" in request.path for request in store.requests)
    assert store.fetched() == []


def test_commits_and_a_table_that_is_written_again_are_seen(store):
    theirs = feature_table(store.path, 5, 1000)
    store.scan()
    theirs.delete("id < 10")
    theirs.insert(theirs.head(1))
    store.fetched()
    assert store.scan() == theirs.to_table()
    assert len(set(store.fetched())) == 2  # the deletions, and the new fragment

    shutil.rmtree(store.path)
    again = feature_table(store.path, 5, 1000, seed=1)
    assert store.scan() == again.to_table()


def test_a_scan_that_runs_out_of_cached_bytes_goes_on_in_few_requests(store):
    expected = feature_table(store.path, 100, 20_000, 4).to_table()
    assert store.scan("--limit=5000") == expected[:5000]
    store.fetched()
    assert store.scan() == expected
    assert 3 <= len(store.fetched()) <= 3 * 3


@pytest.mark.parametrize("seed", range(rounds(1)))
def test_reads_are_right_whichever_part_is_cached(store, seed):
    feature_table(store.path, 20, 60_000, 6, enable_stable_row_ids=True)
    ours = pennon.open(store.path).update({"f1": "f1 + 1"}, filter="id % 9 = 0")
    ours.create_index("f2", "BTREE").delete("id % 11 = 0")
    code = """
        import ast, pathlib, random, sys, pennon
        pennon.configure(threads=4, memory=4 << 20, disk_cache=sys.argv[4])
        local = pennon.open(sys.argv[1])
        remote = pennon.open(sys.argv[2], storage_options=ast.literal_eval(sys.argv[3]))
        rng = random.Random(sys.argv[5])
        rows = rng.sample(range(50_000), 300)
        asks = [
            lambda t: t.scan(),
            lambda t: t.scan(["f3"], offset=20_000, limit=25_000),
            lambda t: t.scan(filter="f0 < 0.001"),
            lambda t: t.scan(filter="f2 < 0.01"),
            lambda t: t.scan(filter="day > 20 AND f0 < 0.5", limit=5000),
            lambda t: t.scan(order_by="f5", limit=50),
            lambda t: t.take(rows),
            lambda t: t.take(row_ids=[row - row % 11 + 1 for row in rows]),
        ]
        for ask in rng.sample(asks * 4, 32):
            print(ask(remote).to_arrow().equals(ask(local).to_arrow()))
            for entry in sorted(pathlib.Path(sys.argv[4]).glob("*/*-*")):
                if rng.random() < 0.1:
                    entry.unlink()
            pennon.configure(cache=1)
            pennon.configure(cache=1 << 20)
    """
    places = store.path, uri_of(store.path), store_options(store), store.cache
    assert run_python(code, *places, seed).split() == ["True"] * 32


def test_new_deletions_of_cached_fragments_are_fetched_side_by_side(store):
    theirs = feature_table(store.path, 3, 800, 8)
    store.scan()
    theirs.delete("id % 7 = 0")
    serve, together = store.respond, threading.Barrier(8)

    def wait_for_the_others(request):
        if "/_deletions/" in request.path and not together.broken:
            together.wait(30)
        return serve(request)

    store.respond = wait_for_the_others
    assert store.scan("--threads=1") == theirs.to_table()
    assert not together.broken


def test_a_cache_that_another_process_keeps_locked_is_passed_by(store):
    expected = feature_table(store.path, 3, 100).to_table()
    store.scan("--limit=0")
    with (store.own / "usage").open("w") as usage:
        fcntl.flock(usage, fcntl.LOCK_EX)
        assert store.scan() == expected
    assert store.entries() == []


def test_files_of_one_name_in_two_stores_are_kept_apart(store, tmp_path, cli):
    feature_table(store.path, 5, 1000)
    with Store(tmp_path / "other", cli) as other:
        other.cache = store.cache
        feature_table(other.path, 5, 1000, seed=1)
        shutil.rmtree(other.path / "_versions")
        shutil.copytree(store.path / "_versions", other.path / "_versions")
        (mine,), (theirs,) = (store.path / "data").iterdir(), (other.path / "data").iterdir()
        theirs.rename(theirs.with_name(mine.name))
        assert store.scan() == lance.dataset(store.path).to_table()
        assert other.scan() == lance.dataset(other.path).to_table() != store.scan()


@pytest.mark.parametrize("damage", ["flip", "cut", "zeros", "swap"])
def test_a_damaged_entry_is_never_served(store, damage):
    expected = feature_table(store.path, 10, 50_000, 2).to_table()
    store.scan()
    contents = [bytearray(entry.read_bytes()) for entry in store.entries()]
    for entry, content, other in zip(store.entries(), contents, contents[::-1], strict=True):
        middle = len(content) // 2
        entry.write_bytes(
            {
                "flip": content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :],
                "cut": content[:middle],
                "zeros": content[:middle] + bytes(len(content) - middle),
                "swap": other,
            }[damage]
        )
    store.fetched()
    assert store.scan() == expected
    assert store.fetched()
    assert store.scan() == expected
    assert store.fetched() == []


def test_processes_share_it_within_its_size(store):
    expected = feature_table(store.path, 20, 150_000, 12).to_table()
    assert data_bytes(store.path) > 10 << 20
    with ThreadPoolExecutor(4) as pool:
        scans = pool.map(lambda _: store.scan("--disk-cache-size=4MiB"), range(8))
        assert all(rows == expected for rows in scans)
    assert (
        1 << 20 < sum(entry.stat().st_blocks * 512 for entry in store.entries()) < 4.2 * (1 << 20)
    )


def test_a_full_disk_does_no_harm(store):
    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    expected = feature_table(store.path, 10, 50_000).to_table()
    for _ in range(2):
        assert store.scan(preexec_fn=fill_the_disk, restore_signals=False) == expected
    assert store.scan() == expected


def test_it_is_private(store, tmp_path):
    feature_table(store.path, 5, 1000)
    store.scan(umask=0)
    modes = {stat.S_IMODE(path.stat().st_mode) for path in [store.own, *store.own.iterdir()]}
    assert modes == {0o700, 0o600}

    store.own.chmod(0o755)
    assert "others may use it" in store.run("scan", status=None).stderr
    store.own.chmod(0o700)
    store.own.symlink_to(store.own.rename(tmp_path / "elsewhere"))
    assert "it is a link" in store.run("scan", status=None).stderr


def test_verify_reads_past_it(store):
    feature_table(store.path, 5, 1000)
    store.scan()
    (file,) = (store.path / "data").iterdir()
    file.write_bytes(np.zeros(file.stat().st_size, "uint8"))
    assert store.run("verify", status=None).returncode


def test_python_turns_it_on_and_off(store):
    code = """
        import ast, sys, pennon
        pennon.configure(disk_cache=sys.argv[3], disk_cache_size=1 << 30)
        table = pennon.open(sys.argv[1], storage_options=ast.literal_eval(sys.argv[2]))
        print(len(table.scan().to_arrow()))
        pennon.configure(disk_cache="")
        print(len(table.scan().to_arrow()))
    """
    feature_table(store.path, 5, 100_000)
    store.scan()
    store.fetched()
    printed = run_python(
        code.replace('pennon.configure(disk_cache="")', ""),
        uri_of(store.path),
        store_options(store),
        store.cache,
    )
    assert (printed.split(), store.fetched()) == (["100000"] * 2, [])
    run_python(code, uri_of(store.path), store_options(store), store.cache)
    assert store.fetched()
