"""A table that is appended to, compacted and cleaned up during reads gives the pinned rows, or an
error that says what has happened."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from subprocess import PIPE

import lance
import pyarrow as pa
import pytest

import pennon
from support import assert_tables_equal, rounds, write_table
from support.command import start
from support.stress import QUERY, item_rows, write_items

GONE = "cleaned up"
READS = {
    "scan": lambda ds: ds.scan(batch_size=50),
    "indexed": lambda ds: ds.scan(["name"], filter="id > 99 AND `group` = 2"),
    "take": lambda ds: ds.take([300, 2, 170]),
    "exact": lambda ds: ds.nearest("v", QUERY, use_index=False),
    "nearest": lambda ds: ds.nearest("v", QUERY),
    "shipped": lambda ds: pennon.Plan.from_json(ds.scan().plan(2).to_json()).execute(),
}


def clean_up(path):
    lance.dataset(path).cleanup_old_versions(
        timedelta(0), delete_unverified=True, error_if_tagged_old_versions=False
    )


def rewrite(path):
    table = write_table(path, item_rows(range(1000, 1100)), mode="append")
    table.delete("id % 2 = 0")
    table.optimize.compact_files()


@pytest.fixture
def path(tmp_path):
    write_items(tmp_path, 300, 6)
    return tmp_path


def test_reads_keep_their_version_until_a_cleanup(path):
    ds = pennon.open(path)
    queries = [read(ds) for read in READS.values()]
    expected = [query.to_arrow() for query in queries]
    untouched = READS["shipped"](ds)
    rewrite(path)
    for query, rows in zip(queries, expected, strict=True):
        assert_tables_equal(query, rows)
    clean_up(path)
    for query in [*queries, untouched]:
        with pytest.raises(pennon.NotFoundError, match=f"version {ds.version}.*{GONE}"):
            query.to_arrow()


def test_a_tag_keeps_a_version_through_a_cleanup(path):
    ds = pennon.open(path)
    lance.dataset(path).tags.create("kept", ds.version)
    expected = [read(ds).to_arrow() for read in READS.values()]
    rewrite(path)
    clean_up(path)
    for read, rows in zip(READS.values(), expected, strict=True):
        assert_tables_equal(read(ds), rows)


def test_a_cleanup_in_the_middle_of_a_stream_is_not_its_end(tmp_path):
    """The command waits at the full pipe, and on one thread it reads nothing ahead."""
    write_table(tmp_path, {"id": range(400_000)}, max_rows_per_file=100_000)
    with start("scan", tmp_path, "--threads", 1, stdout=PIPE, stderr=PIPE, text=True) as scan:
        assert scan.stdout.readline() == "id\n"
        lance.dataset(tmp_path).optimize.compact_files()
        clean_up(tmp_path)
        ids = list(map(int, scan.stdout))
        assert GONE in scan.stderr.read()
    assert scan.returncode == 1
    assert ids and ids == list(range(len(ids)))


def test_a_time_whose_version_was_cleaned_up_is_not_given_an_older_one(tmp_path):
    for n in range(4):
        table = write_table(tmp_path, {"n": [n]}, mode="append" if n else "create")
    table.tags.create("kept", 1)
    times = [version["timestamp"] for version in pennon.open(tmp_path).versions()]
    clean_up(tmp_path)
    with pytest.raises(pennon.NotFoundError, match=f"between 1 and 4 have been {GONE}"):
        pennon.open(tmp_path, as_of=times[2])
    assert [pennon.open(tmp_path, as_of=times[i]).version for i in (0, 3)] == [1, 4]


def test_readers_beside_a_writer(tmp_path):
    """Every version holds the ids from 0 up to its number of rows, each with its own vector."""

    def append(first):
        ids = pa.array(range(first, first + 50))
        vectors = pa.FixedSizeListArray.from_arrays(ids.cast("float32"), 1)
        rows = {"id": ids, "v": vectors}
        return write_table(
            tmp_path, rows, mode="append" if first else "create", max_rows_per_file=10
        )

    def write():
        for step in range(1, rounds(12)):
            table = append(step * 50)
            if step % 2:
                table.optimize.compact_files()
                table.optimize.optimize_indices()
            clean_up(tmp_path)

    def check(ds):
        def ids(query):
            return query.to_arrow()["id"].to_pylist()

        last, every = ds.count_rows() - 1, ids(ds.scan(["id"]))
        assert sorted(every) == list(range(last + 1))
        assert sorted(ids(ds.scan(["id"], filter=f"id IN (3, {last})"))) == [3, last]
        assert ids(ds.take([last, 0])) == [every[last], every[0]]
        assert ids(ds.nearest("v", [9999], 2)) == [last, last - 1]

    def read():
        versions = set()
        while not writing.done():
            ds = pennon.open(tmp_path)
            try:
                check(ds)
                versions.add(ds.version)
            except pennon.NotFoundError as error:
                assert GONE in str(error)
        return versions

    append(0).create_scalar_index("id", "BTREE")
    with ThreadPoolExecutor(3) as pool:
        writing = pool.submit(write)
        readers = [pool.submit(read) for _ in range(2)]
        writing.result()
        assert len(set.union(*(reader.result() for reader in readers))) > 1
