"""A cleanup removes what nothing needs, and nothing else."""

import json
import os
import shutil
import time
import uuid
from datetime import timedelta
from pathlib import Path

import lance
import pyarrow as pa
import pytest

import pennon
from support.commits import files_of, ids_of, judged, rows
from support.remote.catalogs import MockRest
from support.remote.writable_store import WritableStore
from support.tables.manifests import (
    decode,
    encode,
    manifest_path,
    message_of,
    with_message,
    with_number,
)

NOW, DAY = timedelta(0), 86_400


def versions(table):
    return [version["version"] for version in table.versions()]


def names(table):
    return {str(path.relative_to(table)) for path in files_of(table)}


def age(table, days):
    for path in files_of(table):
        os.utime(path, (time.time() - days * DAY,) * 2)


def edit(table, version, change):
    path = manifest_path(table, version)
    path.write_bytes(change(path.read_bytes()))


def backdate(table, version, days):
    when = encode([(7, encode([(1, int(time.time() - days * DAY))]))])
    edit(table, version, lambda manifest: with_message(manifest, message_of(manifest) + when))


def overwritten(uri, count, **options):
    """Version N has the one id N."""
    for number in range(1, count + 1):
        table = pennon.write(rows(number), uri, mode="overwrite", **options)
    return table


def test_the_newest_versions_stay_on_request(tmp_path):
    table = overwritten(tmp_path, 5)
    assert table.cleanup(keep_versions=1)["versions"] == []
    assert table.cleanup(NOW, keep_versions=9)["versions"] == []
    assert table.cleanup(NOW, keep_versions=3)["versions"] == [1, 2]
    assert ids_of(pennon.open(tmp_path, version=3)) == [3]
    with pytest.raises(pennon.InvalidArgumentError, match="keep_versions"):
        table.cleanup(NOW, keep_versions=0)


def test_it_removes_what_pylance_would(tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    table = lance.write_dataset(rows(*range(9)), ours, max_rows_per_file=3)
    table.create_scalar_index("id", "BTREE")
    table.delete("id = 1")
    table.tags.create("kept", table.version)
    table.delete("id = 2")
    table.create_scalar_index("twice", "BITMAP")
    table.insert(rows(9))
    table.optimize.compact_files()
    table.delete("id = 7")
    shutil.copytree(ours, theirs)
    before = files_of(ours)

    planned = pennon.open(ours).cleanup(NOW, dry_run=True)
    assert files_of(ours) == before
    assert pennon.open(ours).cleanup(NOW) == planned
    gone = before.keys() - files_of(ours).keys()
    assert {ours / name for name in planned["files"]} == gone
    assert planned["bytes"] == sum(len(before[path]) for path in gone)
    assert planned["versions"] == [n for n in range(1, table.version) if n != 3]

    lance.dataset(theirs).cleanup_old_versions(NOW, error_if_tagged_old_versions=False)
    assert names(ours) == names(theirs)
    assert all(any(index.iterdir()) for index in (ours / "_indices").iterdir())
    assert sorted(judged(ours)) == [0, 3, 4, 5, 6, 8, 9]
    assert not pennon.open(ours).verify() and not pennon.open(ours, tag="kept").verify()
    assert pennon.open(ours).cleanup(NOW) == {"versions": [], "files": [], "bytes": 0}


def test_a_version_ages_from_when_it_was_superseded(tmp_path):
    table = overwritten(tmp_path, 4)
    for version, days in (1, 40), (2, 30), (3, 15):
        backdate(tmp_path, version, days)
    assert table.cleanup(timedelta.max)["versions"] == []
    assert table.cleanup(timedelta(days=20))["versions"] == [1]
    assert table.cleanup()["versions"] == [2]
    assert versions(table) == [3, 4]
    with pytest.raises(pennon.InvalidArgumentError, match="negative"):
        table.cleanup(timedelta(seconds=-1))
    with pytest.raises(TypeError, match="timedelta"):
        table.cleanup(14)


def test_a_write_under_way_keeps_its_files_and_its_version(tmp_path):
    pennon.write(rows(1), tmp_path)
    backdate(tmp_path, 1, 100)
    job = pennon.begin_write(tmp_path, mode="append")
    part = job.write(rows(3))
    table = pennon.write(rows(2), tmp_path, mode="append")
    age(tmp_path, 6)
    assert table.cleanup(timedelta(hours=1))["files"] == []
    assert ids_of(job.commit([part])) == judged(tmp_path) == [1, 2, 3]


def test_litter_goes_after_a_week_and_what_is_unknown_never(tmp_path):
    table = pennon.write(rows(1), tmp_path)
    litter = {"data/a.lance", "data/a/1.blob", "data/.tmp1", "_versions/.tmp2"}
    litter |= {"_deletions/1-2-3.bin", "_transactions/1-a.txn", f"_indices/{uuid.uuid4()}/x/y"}
    unknown = {"notes.txt", "data/a.crc", "data/a/b.txt", "data/t.lance/data/b.lance"}
    unknown |= {"_indices/mine/x", "_versions/notes", "_deletions/x", "other/a.lance", "_refs/x"}
    for name in litter | unknown:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"?")
    age(tmp_path, 6.9)
    assert table.cleanup(NOW)["files"] == []
    age(tmp_path, 7.1)
    assert table.cleanup()["files"] == []
    assert set(table.cleanup(NOW)["files"]) == litter
    assert unknown <= names(tmp_path) and judged(tmp_path) == [1]


def test_blobs_beside_a_data_file_share_its_fate(tmp_path):
    schema = pa.schema([lance.blob_field("blob")])
    for fill in b"a", b"b":
        data = pa.table([lance.blob_array([fill * 200_000])], schema=schema)
        lance.write_dataset(data, tmp_path, mode="overwrite", data_storage_version="2.2")
    assert len(list(tmp_path.glob("data/*/*.blob"))) == 2
    age(tmp_path, 30)
    table = pennon.open(tmp_path)
    table.cleanup(NOW)
    assert len(list(tmp_path.glob("data/*"))) == 2
    assert table.blob("blob", 0).read() == b"b" * 200_000


@pytest.mark.parametrize("maker", ["pennon", "pylance"])
def test_branches_keep_what_they_read(tmp_path, maker):
    table = tmp_path / "t"
    first = pennon.write(rows(1), table)
    if maker == "pennon":
        first.create_branch("a/b")
    else:
        lance.dataset(table).create_branch("a/b")
    branch = pennon.open(table, branch="a/b").append(rows(2))
    branch.create_branch("c")
    branch = branch.append(rows(3))
    branch.create_tag("on-branch")
    branch = pennon.write(rows(4), table, branch="a/b", mode="overwrite").append(rows(5))
    overwritten(table, 3)
    age(table, 30)
    (tmp_path / "alias").symlink_to(table)

    assert pennon.open(tmp_path / "alias").cleanup(NOW)["versions"] == [2, 3]
    assert branch.cleanup(NOW)["versions"] == [1, 4]
    (table / "_refs/branches/a%2Fb.json").rename(tmp_path / "ref")
    assert first.cleanup(NOW)["versions"] == [1]
    (tmp_path / "ref").rename(table / "_refs/branches/a%2Fb.json")
    assert [judged(table, name) for name in (None, "a/b", "c")] == [[3], [4, 5], [1, 2]]
    assert ids_of(pennon.open(table, tag="on-branch")) == [1, 2, 3]


def test_a_shallow_clone_leaves_the_files_of_its_source(tmp_path):
    lance.write_dataset(rows(1), tmp_path / "source").shallow_clone(tmp_path / "clone", 1)
    clone = pennon.write(rows(2), tmp_path / "clone", mode="overwrite")
    before = files_of(tmp_path / "source")
    assert clone.cleanup(NOW)["versions"] == [1]
    assert files_of(tmp_path / "source") == before


def test_a_detached_version_keeps_its_files(tmp_path):
    table = lance.write_dataset(rows(1), tmp_path)
    change = lance.LanceOperation.Append(lance.fragment.write_fragments(rows(2), table))
    detached = lance.LanceDataset.commit(table, change, read_version=1, detached=True)
    latest = overwritten(tmp_path, 1)
    age(tmp_path, 30)
    assert latest.cleanup(NOW)["versions"] == [1]
    assert detached.to_table()["id"].to_pylist() == [1, 2]


def test_pylance_does_not_commit_into_the_gap(tmp_path):
    pennon.write(rows(1), tmp_path, tag="first")
    stale = lance.dataset(tmp_path)
    for number in range(2, 6):
        table = pennon.write(rows(number), tmp_path, mode="append")
    (tmp_path / "_versions/latest_version_hint.json").write_text('{"version":1}')
    assert table.cleanup(NOW)["versions"] == [2, 3, 4]
    assert lance.write_dataset(rows(9), stale, mode="append").version == 6
    assert versions(table) == [1, 5, 6]


def in_fragment(number):
    def change(manifest):
        fields = decode(message_of(manifest))
        more = encode([(number, encode([(1, b"file")]))])
        return with_message(manifest, encode((n, v + more if n == 2 else v) for n, v in fields))

    return change


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        (lambda m: with_number(m, 10, 1 << 40), pennon.UnsupportedError, "unknown feature"),
        (lambda m: with_number(m, 9, 1 << 14), pennon.UnsupportedError, "managed blobs"),
        (in_fragment(6), pennon.UnsupportedError, "external row id files"),
        (in_fragment(11), pennon.UnsupportedError, "overlay files"),
        (lambda m: m[:-1], pennon.CorruptError, "not a manifest"),
        (lambda m: with_number(m, 3, 9), pennon.CorruptError, "describes version 9"),
    ],
)
def test_a_version_that_is_not_understood_stops_it(tmp_path, change, error, words):
    table = overwritten(tmp_path, 3)
    edit(tmp_path, 1, change)
    before = files_of(tmp_path)
    with pytest.raises(error, match=words):
        table.cleanup(NOW)
    assert files_of(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "error", "words"),
    [
        ("_refs/tags/x.json", pennon.CorruptError, "does not describe a tag"),
        ("tree/x/_versions/1.manifest", pennon.CorruptError, "not a manifest"),
        ("_versions/4.manifest-1234", pennon.UnsupportedError, "staged manifest"),
    ],
)
def test_a_file_that_is_not_understood_stops_it(tmp_path, name, error, words):
    table = overwritten(tmp_path, 3)
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("{}")
    with pytest.raises(error, match=words):
        table.cleanup(NOW)
    assert versions(table) == [1, 2, 3]


def test_a_mem_wal_stops_it(tmp_path):
    table = lance.write_dataset(rows(1), tmp_path)
    table.create_scalar_index("id", "BTREE", name="x" * len("__lance_mem_wal"))
    edit(tmp_path, 2, lambda manifest: manifest.replace(b"x" * 15, b"__lance_mem_wal"))
    with pytest.raises(pennon.UnsupportedError, match="MemWAL"):
        pennon.open(tmp_path, version=1).cleanup(NOW)


def test_versions_that_a_catalog_manages_are_refused(tmp_path):
    with MockRest({}) as server:
        server.root, server.manages_versions = str(tmp_path), True
        table = overwritten(None, 2, catalog=server.catalog(), table="t")
        with pytest.raises(pennon.UnsupportedError, match="catalog manages"):
            table.cleanup(NOW)


def test_files_without_any_version_are_kept(tmp_path):
    table = overwritten(tmp_path, 1)
    shutil.rmtree(tmp_path / "_versions")
    age(tmp_path, 30)
    with pytest.raises(pennon.NotFoundError, match="no versions"):
        table.cleanup(NOW)
    assert any((tmp_path / "data").iterdir())


@pytest.mark.parametrize("change", ["restore", "create_branch"])
def test_a_claim_at_any_step_of_a_cleanup_is_safe(tmp_path, change):
    """The claim is made on the store's folder, just before one of the cleanup's requests."""
    outcomes, countdown = set(), [0]
    with WritableStore(tmp_path) as store:
        folder, answer = store.bucket / "t", store.respond

        def respond(request):
            countdown[0] -= 1
            if countdown[0] == 0:
                try:
                    first.restore() if change == "restore" else first.create_branch("b")
                    outcomes.add("claimed")
                except pennon.ConflictError:
                    outcomes.add("too late")
            return answer(request)

        store.respond = respond
        for step in range(1, 100):
            shutil.rmtree(folder, ignore_errors=True)
            overwritten(folder, 2)
            first = pennon.open(folder, version=1)
            table = pennon.open("s3://tables/t", storage_options=store.s3_options)
            countdown[0] = step
            try:
                table.cleanup(NOW)
            except pennon.ConflictError as error:
                assert "while it was being removed" in str(error)
            if countdown[0] > 0:
                break
            for branch in None, *first.branches():
                assert not pennon.open(folder, branch=branch).verify()
    assert outcomes == {"claimed", "too late"}


def test_a_restore_under_way_keeps_its_version(tmp_path):
    table = overwritten(tmp_path, 3)
    pending = encode([(1, 3), (2, b"id"), (106, encode([(1, 1)]))])
    (tmp_path / "_transactions/3-id.txn").write_bytes(pending)
    assert table.cleanup(NOW)["versions"] == [2]
    assert not pennon.open(tmp_path, version=1).verify()
    age(tmp_path, 8)
    assert table.cleanup(NOW)["versions"] == [1]


def test_the_command(tmp_path, cli):
    table = overwritten(tmp_path, 3)
    assert cli("cleanup", tmp_path).stdout.startswith("removed 0 versions: 0 files")
    dry = ("cleanup", tmp_path, "--older-than", "0", "--dry-run")
    assert cli(*dry).stdout.startswith("would remove 2 versions: 6 files")
    listed = json.loads(cli(*dry, "--list", "--format", "json").stdout)
    assert [row["version"] for row in listed] == [1, 2, None, None, None, None]
    assert all(row["bytes"] == Path(tmp_path, row["path"]).stat().st_size for row in listed)
    for wrong in "14", "-1d", "d", "1w", "1e3s":
        assert "an age such as" in cli(*dry[:2], f"--older-than={wrong}", status=2).stderr
    backdate(tmp_path, 2, 2)
    done = cli("cleanup", tmp_path, "--older-than", "1.5d", "--format", "jsonl").stdout
    assert json.loads(done)["versions"] == 1 and versions(table) == [2, 3]
