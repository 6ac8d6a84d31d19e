"""Many threads on one dataset, as tests/stress/threads.c drives them. `make tsan` runs this file
under ThreadSanitizer, with a build that has no Python package."""

import pytest

from support import rounds
from support.remote.folder_store import buckets_in
from support.remote.loopback import Server
from support.stress import QUERY, aggregate, join, nearest, scan, stress, take, write_items

ROWS = 6000
REQUESTS = [
    scan(batch_size=200),
    scan(columns=["kind", "_rowid"], filter="regexp_like(name, '[1-4]$')", batch_size=100),
    scan(columns=["name"], filter="id > 99 AND `group` = 2 AND array_has(labels, 'l1')"),
    scan(columns=["owner"], filter="price < 900", offset=500, limit=2000, splits=3),
    take(range(ROWS, 0, -31), batch_size=20),
    nearest(exact=1, prefilter="owner.rank > 1"),
    nearest(query=QUERY * 4, query_count=4, columns=["name"], batch_size=5),
    nearest(prefilter="id > 999", postfilter="id > 9", splits=2),
    join(["group", "kind"], entities=scan(filter="id % 9 = 0"), filter="id % 2 = 1", batch_size=90),
    join(["name"], columns=["id", "labels"], end=9000, batch_size=300),
    join(["group"], entities=take(range(0, ROWS, 70)), columns=["id"], ttl=600, splits=2),
    join(["group", "kind"], narrow={"columns": ["name"]}, splits=3),
    aggregate(filter="id > 99 AND owner.rank > 1", splits=3),
    aggregate(columns=["min(name)", "max(id)", "count(name)"]),
    scan(columns=["id"], order_by="name desc, id", limit=50),
    scan(columns=["kind"], order_by="price desc", offset=9, splits=3),
    scan(stored=1, narrow={"columns": ["id", "kind"], "filter": "price < 900"}, batch_size=200),
]


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    path = tmp_path_factory.mktemp("threads") / "bucket"
    write_items(path / "plain", ROWS, 100)
    write_items(
        path / "stable", ROWS, 5, "hnsw-sq", enable_stable_row_ids=True, data_storage_version="2.0"
    )
    return path


@pytest.fixture
def remote(bucket):
    with Server(buckets_in(bucket.parent)) as server:
        options = {"aws_endpoint": server.url, "allow_http": "true"}
        options |= {"aws_access_key_id": "reader", "aws_secret_access_key": "hush"}
        yield {"uri": "s3://bucket/stable", "storage_options": options}


def play(place, round_count, *more):
    report = stress("threads", [place | request for request in REQUESTS], round_count, *more)
    assert report["completed"] and report["dropped"] and report["cancelled"]


@pytest.mark.parametrize("table", ["plain", "stable"])
def test_threads_share_a_table(bucket, table):
    play({"uri": str(bucket / table)}, rounds(6))


def test_threads_share_a_remote_table(remote):
    play(remote, rounds(2))


def test_a_fork_among_threads(bucket):
    play({"uri": str(bucket / "plain")}, rounds(10), "fork")


def test_a_fork_among_remote_reads(remote):
    play(remote, rounds(2), "fork")
