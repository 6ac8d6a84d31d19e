"""Dataset.loader()."""

import multiprocessing
import os
import warnings

import numpy as np
import pyarrow as pa
import pytest

import pennon
from support.remote.folder_store import buckets_in
from support.remote.loopback import Server


@pytest.fixture(scope="module")
def ds(tmp_path_factory):
    table = pa.table({"id": range(3000), "text": [f"t{i}" for i in range(3000)]})
    path = tmp_path_factory.mktemp("loader") / "t.lance"
    return pennon.write(table, path, max_rows_per_file=700).delete("id % 13 = 0")


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    """It is read in several windows, and so shuffled in blocks."""
    path = tmp_path_factory.mktemp("loader") / "long.lance"
    return pennon.write(pa.table({"id": np.arange(1_200_007)}), path, max_rows_per_file=500_000)


def ids_of(loader):
    return [value for batch in loader for value in batch["id"].to_pylist()]


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("filter", [None, "id % 3 = 1 AND (id < 600 OR id > 2000)", "id < 0"])
@pytest.mark.parametrize(("size", "ranks"), [(1, 1), (64, 1), (100, 7), (5000, 2)])
def test_ranks_get_equal_and_disjoint_shares_in_full_batches(ds, shuffle, filter, size, ranks):
    rows = ds.scan(filter=filter).to_arrow()["id"].to_pylist()
    share, seen = len(rows) // ranks, []
    for rank in range(ranks):
        options = {"filter": filter, "shuffle": shuffle, "rank": rank, "world_size": ranks}
        loader, whole = ds.loader(size, **options), ds.loader(size, **options, drop_last=True)
        batches = [*loader]
        sizes = [size] * (share // size)
        assert [len(batch) for batch in batches] == sizes + [share % size] * (share % size > 0)
        assert [len(batch) for batch in whole] == sizes
        assert (len(loader), len(whole)) == (len(batches), len(sizes))
        seen += ids_of(batches)
        assert [t for b in batches for t in b["text"].to_pylist()] == [
            f"t{i}" for i in ids_of(batches)
        ]
    assert len({*seen} & {*rows}) == len(seen) == share * ranks
    assert (seen == rows[: len(seen)]) == (not shuffle or not rows)


def test_seed_and_epoch_alone_choose_the_order(ds):
    order = ids_of(ds.loader(50, shuffle=True, seed=1, epoch=2))
    assert ids_of(ds.loader(7, shuffle=True, seed=1, epoch=2)) == order
    for seed, epoch in (2, 1), (1, 3), (0, 2):
        assert ids_of(ds.loader(50, shuffle=True, seed=seed, epoch=epoch))[:50] != order[:50]


@pytest.mark.parametrize("filter", [None, "id % 10 != 3"])
def test_a_long_table_is_well_mixed(long, filter):
    shares = [
        long.loader(1000, filter=filter, shuffle=True, rank=rank, world_size=2).to_numpy()["id"]
        for rank in range(2)
    ]
    counts = np.bincount(np.concatenate(shares))
    assert counts.max() == 1
    assert counts.sum() == long.count_rows(filter) // 2 * 2
    assert not filter or not counts[3::10].any()
    first = shares[0][:1000]
    assert np.histogram(first, 10, (0, len(long)))[0].min() > 40
    assert np.median(np.abs(np.diff(first))) > len(long) / 10


def test_a_share_from_a_store_fetches_little_more_than_its_rows(tmp_path):
    vectors = pa.FixedSizeListArray.from_arrays(np.arange(40_000 * 256, dtype=np.float32), 256)
    local = pennon.write(pa.table({"v": vectors}), tmp_path / "bucket" / "t.lance")
    with Server(buckets_in(tmp_path)) as server:
        options = {"endpoint": server.url, "region": "us-east-1", "allow_http": "true"}
        options |= {"access_key_id": "any", "secret_access_key": "any"}
        remote = pennon.open("s3://bucket/t.lance", storage_options=options)
        loader = remote.loader(256, shuffle=True, world_size=8)
        rows = loader.to_arrow()
    assert rows == local.loader(256, shuffle=True, world_size=8).to_arrow()
    assert loader.counters["requests"] < len(rows) / 10
    assert loader.counters["bytes_read"] < vectors.nbytes * 0.7


def test_workers_read_the_same_batches(ds, long):
    loader = ds.loader(64, {"id": "id * 2"}, filter="id > 9", shuffle=True, seed=5)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert ids_of(pool.apply(list, (loader,))) == ids_of(loader)

    expected, under_way = ids_of(loader), iter(long.loader(10, shuffle=True))
    next(under_way)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        child = os.fork()
    if child == 0:
        status = 1
        try:
            with pytest.raises(pennon.InvalidArgumentError, match="forked"):
                next(under_way)
            status = int(ids_of(loader) != expected)
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert len(next(under_way)) == 10


def test_a_failure_ahead_is_raised_in_its_turn(long):
    batches = iter(long.loader(1000, {"q": "CAST(id / 9000 AS tinyint)"}))
    assert len(next(batches)) == 1000
    with pytest.raises(pennon.InvalidArgumentError, match="128"):
        list(batches)


@pytest.mark.parametrize(
    "options",
    [{"batch_size": 0}, {"batch_size": None}, {"rank": 1}, {"world_size": 0}, {"seed": -1}],
)
def test_wrong_options_are_refused(ds, options):
    with pytest.raises(pennon.InvalidArgumentError, match=next(iter(options))):
        ds.loader(**{"batch_size": 8} | options)
