"""Commits on every store, with lost replies, and in races with pylance's processes."""

import itertools
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import lance
import pyarrow as pa
import pytest

import pennon
from support import rounds
from support.commits import ids_of, judged, operations, rows
from support.remote.loopback import Reply
from support.remote.writable_store import WRONG_ANSWERS, WritableStore, is_conditional, spoil

RACER = """
import json, sys
from support.commits import lance, pennon, rows

library, uri, options, first, count = json.loads(sys.argv[1])
print(flush=True)
input()
for i in range(first, first + count):
    if library == "pennon":
        pennon.write(rows(i), uri, mode="append", storage_options=options)
        continue
    table = lance.write_dataset(rows(i), uri, mode="append", storage_options=options)
    if i % 5 == 4:
        table.optimize.compact_files()
"""


@pytest.fixture
def mock(tmp_path):
    with WritableStore(tmp_path / "store") as server:
        yield server


@pytest.fixture
def local(tmp_path):
    return str(tmp_path / "table"), None


@pytest.fixture
def s3(minio, tmp_path):
    return f"s3://{minio.bucket}/commits/{tmp_path.name}", minio.options


@pytest.fixture
def azure(azurite, tmp_path):
    return f"az://tables/commits/{tmp_path.name}", azurite.options


@pytest.fixture
def gcs(mock):
    return "gs://tables/table", mock.gcs_options


def served(name):
    return pytest.param(name, marks=pytest.mark.server)


def is_commit(request):
    return is_conditional(request) and request.path.endswith(".manifest")


@pytest.mark.parametrize("store", ["local", "gcs", served("s3"), served("azure")])
def test_maintenance_on_every_store(request, store):
    uri, options = request.getfixturevalue(store)
    first = pennon.write(rows(*range(6)), uri, max_rows_per_file=2, storage_options=options)
    first.create_branch("side")
    ds = first.create_index("id", "BTREE").delete("id = 3").compact()
    removed = ds.cleanup(timedelta(0))
    assert removed["versions"] == [2, 3]
    folders = {"_versions", "_transactions", "_deletions", "_indices"}
    assert {name.split("/")[0] for name in removed["files"]} == folders
    assert ds.cleanup(timedelta(0))["files"] == []
    assert ids_of(ds) == [0, 1, 2, 4, 5] and ds.indexes()[0]["indexed_rows"] == 5
    assert ds.verify() == pennon.open(uri, branch="side", storage_options=options).verify() == []


@pytest.mark.parametrize("store", ["local", "gcs", served("s3"), served("azure")])
def test_every_change_on_every_store(request, store):
    uri, options = request.getfixturevalue(store)
    first = pennon.write(rows(0), uri, tag="first", storage_options=options)
    first.append(rows(1))
    job = pennon.begin_write(uri, mode="append", storage_options=options)
    parts = [job.write(rows(2))]
    assert job.commit(parts).version == job.commit(parts).version == 3
    first.append(rows(3)).create_branch("team/side").append(rows(4)).create_tag(
        "first", replace=True
    )
    pennon.write(rows(5), uri, mode="overwrite", storage_options=options)
    ds = first.restore()
    assert operations(ds) == ["create", *3 * ["append"], "overwrite", "restore"]
    assert ids_of(pennon.open(uri, tag="first", storage_options=options)) == [0, 1, 2, 3, 4]
    if store == "gcs":
        assert judged(request.getfixturevalue("mock").bucket / "table") == [0]
    else:
        assert judged(uri, "team/side", storage_options=options) == [0, 1, 2, 3, 4]
    ds.delete_tag("first")
    ds.delete_branch("team/side")
    assert ds.tags() == ds.branches() == {}
    assert ids_of(ds.create_branch("team/side")) == [0]


@pytest.mark.parametrize("store", ["gcs", served("s3"), served("azure")])
def test_rows_and_columns_change_on_every_store(request, store):
    uri, options = request.getfixturevalue(store)
    first = pennon.write(rows(*range(6)), uri, max_rows_per_file=3, storage_options=options)
    first.delete("id = 0")
    first.update({"id": "10"}, "id = 1")
    ds = first.add_columns({"next": "id + 1"}).upsert(rows(4, 11)).drop_columns("twice")
    assert ds.scan(["next"]).to_arrow()["next"].to_pylist() == [3, 4, 6, 11, 5, None]
    if store == "gcs":
        uri, options = request.getfixturevalue("mock").bucket / "table", None
    assert judged(uri, storage_options=options) == [2, 3, 5, 10, 4, 11]


@pytest.mark.parametrize("store", ["gcs", served("s3"), served("azure")])
def test_indexes_on_every_store(request, store):
    uri, options = request.getfixturevalue(store)
    ds = pennon.write(rows(0, 1), uri, storage_options=options).create_index("id", "BTREE")
    ds = ds.create_index("twice", "BITMAP").append(rows(2)).update_indexes().drop_index("twice_idx")
    assert [index["indexed_rows"] for index in ds.indexes()] == [3] and not ds.verify()
    if store == "gcs":
        uri, options = request.getfixturevalue("mock").bucket / "table", None
    scanner = lance.dataset(uri, storage_options=options).scanner(filter="id > 0")
    assert "@id_idx" in scanner.explain_plan() and scanner.to_table() == rows(1, 2)


@pytest.mark.parametrize("store", ["local", served("s3")])
def test_no_acknowledged_commit_is_lost_or_doubled_in_a_race(request, store):
    uri, options = request.getfixturevalue(store)
    count = 10 * rounds(1)
    pennon.write(rows(-1), uri, stable_row_ids=True, storage_options=options)
    racers = [
        subprocess.Popen(
            [sys.executable, "-c", RACER, json.dumps([library, uri, options, n * count, count])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for n, library in enumerate(["pennon", "lance", "pennon"])
    ]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        print(file=racer.stdin, flush=True)
    for racer in racers:
        racer.communicate(timeout=600)
    assert [racer.returncode for racer in racers] == [0, 0, 0]
    assert sorted(judged(uri, storage_options=options)) == list(range(-1, 3 * count))
    row_ids = pennon.open(uri, storage_options=options).scan(["_rowid"]).to_arrow()["_rowid"]
    assert sorted(row_ids.to_pylist()) == list(range(3 * count + 1))


def test_threads_race_to_create_append_and_commit_one_job(tmp_path):
    with ThreadPoolExecutor(6) as pool:
        made = list(pool.map(lambda i: pennon.write(rows(i), tmp_path, mode="append"), range(6)))
        assert sorted(ds.version for ds in made) == [1, 2, 3, 4, 5, 6]
        list(pool.map(lambda i: made[0].append(rows(i)), range(6, 12)))
        job = pennon.begin_write(tmp_path, mode="append")
        parts = [job.write(rows(12))]
        assert {ds.version for ds in pool.map(job.commit, 6 * [parts])} == {13}
    assert sorted(judged(tmp_path)) == list(range(13))
    assert len(list(tmp_path.glob("_transactions/*"))) == 13


def impatient(mock):
    return mock.s3_options | {"client_max_retries": "1"}


@pytest.fixture
def remote(mock):
    return pennon.write(rows(0), "s3://tables/t", storage_options=impatient(mock))


@pytest.mark.parametrize("takes_effect", [True, False])
@pytest.mark.parametrize("name", ["lost", "409", "500"])
def test_a_wrong_answer_makes_one_commit(mock, remote, name, takes_effect):
    mock.respond = spoil(mock.answer, is_commit, WRONG_ANSWERS[name], takes_effect=takes_effect)
    assert remote.append(rows(1)).version == 2
    assert judged(mock.bucket / "t") == [0, 1]
    assert not list(mock.bucket.rglob("*hint*"))


@pytest.mark.parametrize("takes_effect", [True, False])
def test_nothing_is_deleted_while_the_outcome_is_unknown(mock, remote, takes_effect):
    def fall_silent(request):
        if not is_commit(request):
            return mock.answer(request)
        if takes_effect:
            mock.answer(request)
        mock.respond = lambda _: Reply(504)
        return Reply(504)

    job = pennon.begin_write(remote.uri, mode="append", storage_options=impatient(mock))
    parts = [job.write(rows(2))]
    for change in lambda: remote.append(rows(1)), lambda: job.commit(parts):
        mock.respond = fall_silent
        with pytest.raises(pennon.OutcomeUnknownError, match="nothing was deleted"):
            change()
    assert len(list(mock.bucket.glob("t/data/*"))) == 3
    mock.respond = mock.answer
    job.commit(parts)
    assert judged(mock.bucket / "t") == ([0, 1, 2] if takes_effect else [0, 2])


def test_a_refused_commit_leaves_nothing(mock, remote):
    before = set(mock.bucket.rglob("*"))
    mock.respond = lambda request: Reply(403) if is_commit(request) else mock.answer(request)
    with pytest.raises(pennon.StorageError, match="403"):
        remote.append(rows(1))
    with pytest.raises(pennon.StorageError, match="403"):
        remote.create_branch("side")
    assert set(mock.bucket.rglob("*")) == before


def test_a_table_behind_an_external_commit_store_is_refused(mock):
    with pytest.raises(pennon.UnsupportedError, match="DynamoDB"):
        pennon.write(rows(0), "s3+ddb://tables/t", storage_options=mock.s3_options)
    assert not mock.requests


def before_commit(mock, interfere, times=1):
    commits = itertools.count()

    def respond(request):
        if is_commit(request) and next(commits) < times:
            interfere()
        return mock.answer(request)

    mock.respond = respond


def test_a_commit_that_loses_goes_again(mock, remote):
    table, rivals = mock.bucket / "t", itertools.count(10)
    before_commit(mock, lambda: lance.write_dataset(rows(next(rivals)), table, mode="append"), 3)
    assert ids_of(remote.append(rows(1))) == judged(table) == [0, 10, 11, 12, 1]
    assert len(list(table.glob("_transactions/*"))) == 5


def test_a_commit_into_the_gap_that_a_cleanup_left_is_no_success(mock, remote):
    def commit_twice_and_clean_up():
        for i in 10, 11:
            theirs = lance.write_dataset(rows(i), mock.bucket / "t", mode="append")
        theirs.cleanup_old_versions(timedelta(0))

    before_commit(mock, commit_twice_and_clean_up)
    with pytest.raises(pennon.OutcomeUnknownError, match="a cleanup seems to have freed"):
        remote.append(rows(1))
    assert judged(mock.bucket / "t") == [0, 10, 11]


def test_blobs_are_copied_many_to_a_request(tmp_path):
    blobs = [None if i % 9 == 0 else bytes([i]) * (i % 7 * 100) for i in range(200)]
    schema = pa.schema([("id", pa.int64()), lance.blob_field("b")])
    data = pa.table([range(200), lance.blob_array(blobs)], schema=schema)
    with WritableStore(tmp_path) as store:
        options = store.s3_options | {"aws_region": "us-east-1"}
        table = pennon.write(data, "s3://tables/t", storage_options=options, max_rows_per_file=100)
        table = table.delete("id % 10 = 0")
        store.requests.clear()
        table.compact()
        assert len(store.requests) < 30
    found = lance.dataset(store.bucket / "t").take_blobs("b", indices=[*range(180)])
    wanted = [blob for i, blob in enumerate(blobs) if i % 10]
    assert [None if blob is None else blob.read() for blob in found] == wanted


class SlowStore(WritableStore):
    reading = most_reading = 0

    def answer(self, request):
        with self.lock:
            self.reading += 1
            self.most_reading = max(self.most_reading, self.reading)
        time.sleep(0.02)
        with self.lock:
            self.reading -= 1
        return super().answer(request)


def test_an_index_build_reads_more_files_at_once_than_it_has_cores(tmp_path):
    with SlowStore(tmp_path) as store:
        pennon.write(pa.table({"id": range(400)}), store.bucket / "t", max_rows_per_file=10)
        options = store.s3_options | {"aws_region": "us-east-1"}
        pennon.open("s3://tables/t", storage_options=options).create_index("id", "BTREE")
        assert store.most_reading > 4
    judge = lance.dataset(store.bucket / "t").scanner(filter="id >= 395")
    assert "ScalarIndexQuery" in judge.explain_plan()
    assert judge.to_table()["id"].to_pylist() == [*range(395, 400)]
