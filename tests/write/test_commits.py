"""Creating, appending to, overwriting and restoring tables, in turns with pylance."""

import json
import pickle
import shutil
from datetime import timedelta

import lance
import pyarrow as pa
import pytest

import pennon
from support import ROOT
from support.commits import files_of, ids_of, judged, operations, rows

OLD_TABLES = sorted((ROOT / "tests/data").glob("pylance-*-[02].[01].lance"))
LINEAGE = ["id", "_rowid", "_row_created_at_version", "_row_last_updated_at_version"]


def fragment_ids(path):
    return [fragment.fragment_id for fragment in lance.dataset(path).get_fragments()]


def clean_up(path):
    options = {"delete_unverified": True, "error_if_tagged_old_versions": False}
    return lance.dataset(path).cleanup_old_versions(timedelta(0), **options)


@pytest.mark.parametrize("stable", [False, True])
def test_pylance_and_pennon_take_turns(tmp_path, stable):
    ds = pennon.write(rows(0, 1, 2), tmp_path, stable_row_ids=stable).append(rows(3))
    theirs = lance.write_dataset(rows(4), tmp_path, mode="append")
    theirs.create_scalar_index("id", "BTREE")
    theirs.delete("id = 1")
    ds = ds.append(rows(5))
    assert judged(tmp_path) == ids_of(ds) == [0, 2, 3, 4, 5]
    assert [(i["indexed_rows"], i["unindexed_rows"]) for i in ds.indexes()] == [(4, 1)]
    assert "ScalarIndexQuery" in lance.dataset(tmp_path).scanner(filter="id = 3").explain_plan()

    lance.dataset(tmp_path).optimize.compact_files()
    lance.dataset(tmp_path, version=2).restore()
    ds = ds.refresh().append(rows(6))
    assert judged(tmp_path) == [0, 1, 2, 3, 6] and ds.indexes() == []
    ds = pennon.open(tmp_path, version=6).restore()
    assert judged(tmp_path) == [0, 2, 3, 4, 5] and len(ds.indexes()) == 1
    assert operations(ds)[:6] == ["create", "append", "append", "create_index", "delete", "append"]
    assert operations(ds)[-4:] == ["rewrite", "restore", "append", "restore"]

    assert clean_up(tmp_path).old_versions == ds.version - 1
    assert len(list(tmp_path.glob("_transactions/*"))) == 1
    assert ids_of(ds.append(rows(7))) == judged(tmp_path) == [0, 2, 3, 4, 5, 7]


def test_pylance_reads_each_transaction(tmp_path):
    first = rows(0, 1).replace_schema_metadata({"owner": "us"})
    ds = pennon.write(first, tmp_path, max_rows_per_file=1)
    ds.append(rows(2))
    ds.append(rows(3))
    pennon.write(pa.table({"text": ["a"]}), tmp_path, mode="overwrite")
    ds.restore()
    theirs = lance.dataset(tmp_path)
    found = [theirs.read_transaction(version) for version in range(1, 6)]
    names = [type(transaction.operation).__name__ for transaction in found]
    assert names == ["Overwrite", "Append", "Append", "Overwrite", "Restore"]
    assert [transaction.read_version for transaction in found] == [0, 1, 1, 3, 4]
    assert [fragment.physical_rows for fragment in found[0].operation.fragments] == [1, 1]
    assert found[4].operation.version == 1 and theirs.schema.metadata == {b"owner": b"us"}
    for transaction, version in zip(found, theirs.versions(), strict=True):
        file = tmp_path / f"_transactions/{transaction.read_version}-{transaction.uuid}.txn"
        manifest = tmp_path / f"_versions/{2**64 - 1 - version['version']}.manifest"
        assert file.read_bytes() in manifest.read_bytes()


def test_create_never_replaces(tmp_path):
    job = pennon.begin_write(tmp_path, schema=rows().schema)
    part = job.write(rows(9))
    lance.write_dataset(rows(0), tmp_path)
    before = files_of(tmp_path)
    for create in lambda: pennon.write(rows(1), tmp_path), lambda: job.commit([part]):
        with pytest.raises(pennon.InvalidArgumentError, match="already exists"):
            create()
    assert files_of(tmp_path) == before


def test_ids_are_never_given_out_twice(tmp_path):
    first = pennon.write(rows(0, 1), tmp_path, stable_row_ids=True, max_rows_per_file=1)
    first.append(rows(2))
    first.restore().append(rows(3))
    assert fragment_ids(tmp_path) == [0, 1, 3]
    expected = [(0, 0, 1, 1), (1, 1, 1, 1), (3, 3, 4, 4)]
    for table in (
        first.refresh().scan(LINEAGE).to_arrow(),
        lance.dataset(tmp_path).to_table(LINEAGE),
    ):
        assert [tuple(row.values()) for row in table.to_pylist()] == expected

    pennon.write(rows(), tmp_path, mode="overwrite").append(rows(4))
    lance.dataset(tmp_path).delete("true")
    first.refresh().append(rows(5))
    lance.write_dataset(rows(6), tmp_path, mode="append")
    assert fragment_ids(tmp_path) == [5, 6] and judged(tmp_path) == [5, 6]
    assert first.refresh().scan(["_rowid"]).to_arrow()["_rowid"].to_pylist() == [5, 6]


def test_only_a_new_table_gets_stable_row_ids(tmp_path):
    pennon.write(rows(0), tmp_path)
    for mode in "append", "overwrite":
        with pytest.raises(pennon.InvalidArgumentError, match="only a new one"):
            pennon.write(rows(1), tmp_path, mode=mode, stable_row_ids=True)


def test_an_overwrite_keeps_what_belongs_to_the_table(tmp_path):
    theirs = lance.write_dataset(rows(0, 1), tmp_path, data_storage_version="2.1")
    theirs.update_config({"setting": "on"})
    theirs.update_metadata({"about": "ids"})
    theirs.update_schema_metadata({"old": "schema"})
    theirs.create_scalar_index("id", "BITMAP")
    theirs.delete("id = 0")
    ds = pennon.write(rows(2).select(["id"]), tmp_path, mode="overwrite")
    theirs = lance.dataset(tmp_path)
    assert (theirs.config()["setting"], theirs.metadata) == ("on", {"about": "ids"})
    assert theirs.data_storage_version == "2.1" and not theirs.schema.metadata
    assert judged(tmp_path) == [2] and ds.indexes() == theirs.describe_indices() == []


def test_a_table_keeps_the_names_of_its_manifests(tmp_path):
    lance.write_dataset(rows(0), tmp_path, enable_v2_manifest_paths=False)
    ds = pennon.open(tmp_path)
    ds.append(rows(1)).restore().create_branch("side").append(rows(2))
    assert sorted(path.stem for path in tmp_path.rglob("*.manifest")) == [*"12334"]
    assert judged(tmp_path, "side") == [0, 1, 2]
    lance.dataset(tmp_path).migrate_manifest_paths_v2()
    ds.refresh().append(rows(3))
    assert judged(tmp_path) == [0, 1, 3]


def test_a_dataset_that_was_pinned_to_an_older_version_refuses_rows(tmp_path):
    pennon.write(rows(0), tmp_path, tag="first")
    pennon.open(tmp_path, tag="first").append(rows(1))
    before = files_of(tmp_path)
    committed = pennon.open(tmp_path).versions()[0]["timestamp"]
    for pin in {"version": 1}, {"tag": "first"}, {"as_of": committed}:
        with pytest.raises(
            pennon.InvalidArgumentError, match=r"pinned to version 1 .* latest is 2"
        ):
            pennon.open(tmp_path, **pin).append(rows(2))
    assert files_of(tmp_path) == before
    pinned = pennon.open(tmp_path, version=1)
    assert ids_of(pinned.refresh().append(rows(2))) == [0, 1, 2]
    assert ids_of(pinned.create_branch("side").append(rows(3))) == [0, 3]
    assert ids_of(pinned.restore().append(rows(4))) == [0, 4]


def test_later_versions_keep_a_declared_schema(tmp_path):
    pennon.write(rows(0), tmp_path)
    declared = rows().select(["twice"]).schema
    ds = pennon.open(tmp_path, schema=declared)
    for later in ds.append(rows(1)), ds.restore(), ds.refresh(), ds.create_branch("side"):
        assert (
            pa.table(pickle.loads(pickle.dumps(later))).schema == pa.table(later).schema == declared
        )
    pennon.write(rows(2).select(["id"]), tmp_path, mode="overwrite")
    with pytest.raises(pennon.SchemaMismatchError):
        ds.refresh()


@pytest.mark.parametrize("old", OLD_TABLES, ids=lambda path: path.stem)
def test_a_table_of_an_old_release_is_restored_and_branched(tmp_path, old):
    path = shutil.copytree(old, tmp_path / "table")
    ds = pennon.open(path)
    expected = repr(ds.scan().to_arrow().to_pydict())
    for made in ds.restore(), ds.create_branch("side"):
        again = pennon.open(path, branch=made.branch)
        assert again.version == made.version and repr(pa.table(again).to_pydict()) == expected
    assert lance.dataset(path).count_rows() == ds.count_rows()


@pytest.mark.parametrize("file_format", ["0.1", "2.0"])
def test_an_older_format_takes_no_rows_until_it_is_rewritten(tmp_path, file_format):
    path = tmp_path / "table"
    if file_format == "0.1":
        shutil.copytree(ROOT / "tests/data/pylance-0.8.0-history-0.1.lance", path)
    else:
        lance.write_dataset(rows(0, 1), path, data_storage_version=file_format)
    ds, before = pennon.open(path), files_of(path)
    with pytest.raises(
        pennon.UnsupportedError, match=f"format {file_format}.* overwrite"
    ) as raised:
        ds.append(ds.scan())
    assert raised.value.reason == "file_version" and files_of(path) == before
    pennon.write(ds.scan(), path, mode="overwrite").append(ds.scan())
    assert judged(path) == 2 * ids_of(ds) and lance.dataset(path).data_storage_version == "2.2"


def test_the_hint_keeps_pylance_out_of_a_gap(tmp_path):
    theirs = lance.write_dataset(rows(0), tmp_path)
    theirs.tags.create("first", 1)
    ds = pennon.open(tmp_path)
    for i in range(1, 5):
        ds = ds.append(rows(i))
    hint = tmp_path / "_versions/latest_version_hint.json"
    assert json.loads(hint.read_text()) == {"version": 5}
    clean_up(tmp_path)
    theirs.checkout_latest()
    theirs.insert(rows(5))
    assert judged(tmp_path) == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("left", ["", "\0" * 13, '{"version":1}'])
def test_the_hint_that_a_power_cut_may_leave_does_no_harm(tmp_path, left):
    pennon.write(rows(0), tmp_path).append(rows(1))
    (tmp_path / "_versions/latest_version_hint.json").write_text(left)
    assert judged(tmp_path) == [0, 1]
    assert lance.write_dataset(rows(2), tmp_path, mode="append").version == 3


def test_a_stale_hint_leads_no_commit_into_a_gap(tmp_path):
    first = ds = pennon.write(rows(0), tmp_path, tag="first")
    for i in range(1, 4):
        ds = ds.append(rows(i))
    clean_up(tmp_path)
    (tmp_path / "_versions/latest_version_hint.json").write_text('{"version":1}')
    with pytest.raises(pennon.ConflictError, match="version 2 has been committed and cleaned up"):
        first.append(rows(4))
    assert first.restore().version == 5 and judged(tmp_path) == [0]


@pytest.mark.parametrize("versions", [0, 1, 3])
def test_a_dataset_does_not_change_the_table_that_replaced_its_own(tmp_path, versions):
    path = tmp_path / "table"
    old = pennon.write(rows(0), path)
    job = pennon.begin_write(path, mode="append")
    part = job.write(rows(1))
    shutil.rmtree(path)
    for i in range(versions):
        pennon.write(rows(10 + i), path, mode="append")
    before = files_of(path)
    for change in (
        lambda: old.append(rows(1)),
        lambda: job.commit([part]),
        old.restore,
        lambda: old.create_tag("old"),
        lambda: old.create_branch("old"),
    ):
        with pytest.raises(pennon.ConflictError, match="has been dropped"):
            change()
    assert files_of(path) == before


def test_a_job_commits_once(tmp_path):
    pennon.write(rows(0), tmp_path)
    job = pennon.begin_write(tmp_path, mode="append", tag="loaded")
    parts = [job.write(rows(1)), job.write(rows(2))]
    lance.write_dataset(rows(3), tmp_path, mode="append")
    assert job.commit(parts).version == 3
    lance.dataset(tmp_path).optimize.compact_files()
    before = files_of(tmp_path)
    assert ids_of(pickle.loads(pickle.dumps(job)).commit(parts)) == [0, 3, 1, 2]
    for others in parts[:1], parts[::-1], []:
        with pytest.raises(pennon.ConflictError, match="other parts, as version 3"):
            job.commit(others)
    assert files_of(tmp_path) == before


def test_a_job_checks_its_files(tmp_path):
    job = pennon.begin_write(tmp_path, schema=rows().schema)
    part = job.write(rows(0))
    (file,) = tmp_path.glob("data/*")
    content = file.read_bytes()
    file.write_bytes(content[:-1])
    with pytest.raises(pennon.CorruptError, match=f"instead of {len(content)}"):
        job.commit([part])
    file.unlink()
    with pytest.raises(pennon.NotFoundError, match="write that part again"):
        job.commit([part])
    file.write_bytes(content)
    assert ids_of(job.commit([part])) == judged(tmp_path) == [0]
