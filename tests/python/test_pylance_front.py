"""What pennon.lance refuses, and pennon.open() of the objects of other libraries."""

import os
import pickle
import subprocess
import sys

import lance as pylance
import lancedb
import pyarrow as pa
import pytest

import pennon
import pennon.lance as lance

ROWS = pa.table({"id": [1, 2, 3], "vector": pa.array([[1, 2]] * 3, pa.list_(pa.float32(), 2))})
NEAR = {"column": "vector", "q": [1, 2]}
REFUSED = {
    "session": lambda ds: lance.dataset(ds.uri, session="secret"),
    "namespace_client": lambda ds: lance.dataset(namespace_client=1),
    "commit_message": lambda ds: ds.insert(ROWS, commit_message="secret"),
    "data_storage_version": lambda ds: ds.insert(ROWS, data_storage_version="2.0"),
    "batch_size_bytes": lambda ds: ds.to_batches(batch_size_bytes=2),
    "include_deleted_rows": lambda ds: ds.scanner(include_deleted_rows=True),
    "misspelt": lambda ds: ds.to_pandas(misspelt=1),
    "approx_mode": lambda ds: ds.to_table(nearest=NEAR | {"approx_mode": "fast"}),
    "order_by": lambda ds: ds.to_table(nearest=NEAR, order_by=["id"]),
    "conflict_retries": lambda ds: ds.delete("true", conflict_retries=0),
    "execute_uncommitted": lambda ds: ds.merge_insert("id").execute_uncommitted,
    "NGRAM": lambda ds: ds.create_scalar_index("id", "NGRAM"),
    "nullable": lambda ds: ds.alter_columns({"path": "id", "name": "key", "nullable": False}),
    "checkpoint_file": lambda ds: lance.batch_udf(checkpoint_file="secret"),
    "accelerator": lambda ds: ds.create_index("vector", "IVF_FLAT", accelerator="secret"),
    "retrain": lambda ds: ds.optimize.optimize_indices(retrain=True),
    "defer_index_remap": lambda ds: ds.optimize.compact_files(defer_index_remap=True),
    "delete_unverified": lambda ds: ds.cleanup_old_versions(delete_unverified=True),
    "LanceDataset.update_config": lambda ds: ds.update_config,
    "LanceFragment.create": lambda ds: lance.LanceFragment.create,
    "lance.LanceOperation": lambda ds: lance.LanceOperation,
}


@pytest.fixture
def ds(tmp_path):
    return lance.write_dataset(ROWS, tmp_path / "items.lance")


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_honoured_is_refused_by_name(ds, name):
    with pytest.raises(pennon.UnsupportedError, match=name) as refusal:
        REFUSED[name](ds)
    assert "secret" not in str(refusal.value)
    assert ds.latest_version == 1


def test_no_member_of_pyarrows_classes_is_reached(ds):
    for ours, theirs in ((ds, pa.dataset.Dataset), (ds.scanner(), pa.dataset.Scanner)):
        inherited = {name for name in dir(theirs) if not name.startswith("__")}
        reached = {name for name in inherited if hasattr(ours, name)}
        assert reached and all(getattr(type(ours), n) is not getattr(theirs, n) for n in reached)


def test_an_error_is_pennons_and_pylances_and_pickles(tmp_path):
    with pytest.raises(pennon.NotFoundError) as failure:
        lance.dataset(tmp_path)
    copy = pickle.loads(pickle.dumps(failure.value))
    assert isinstance(copy, ValueError) and str(copy) == str(failure.value)


def test_values_by_position_never_go_to_other_rows(ds):
    lance.dataset(ds.uri).update({"id": "id"}, "id = 1")
    with pytest.raises(pennon.ConflictError):
        ds.add_columns(pa.table({"name": ["one", "two", "three"]}))
    assert ds.latest_version == 2


def test_a_table_in_memory_goes_with_its_process(tmp_path):
    code = """
import os, sys, pennon.lance as lance
ds = lance.write_dataset({"id": [1]}, "memory://t")
if os.fork() == 0:
    sys.exit()
os.wait()
assert len(ds.to_table()) == 1 and os.listdir(os.environ["TMPDIR"])
"""
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"TMPDIR": str(tmp_path)}, check=True
    )
    assert os.listdir(tmp_path) == []


def test_it_needs_neither_pylance_nor_lancedb(ds):
    code = f"""
import sys, pennon, pennon.lance as lance
assert pennon.open(lance.dataset({ds.uri!r})).count_rows() == 3
assert not {{"lance", "lancedb"}} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("library", [pylance, lance])
def test_open_keeps_a_datasets_version_and_branch(ds, library):
    options = {"aws_region": "north"}
    theirs = library.dataset(ds.uri, storage_options=options)
    branch = theirs.create_branch("trial")
    branch.delete("id = 1")
    ds.insert(ROWS)
    for table in (theirs, branch, theirs.checkout_version(("trial", 2))):
        ours = pennon.open(table)
        assert (ours.version, ours.scan().to_arrow()) == (table.version, table.to_table())
        assert ours._storage_options.items() >= options.items()
    with pytest.raises(pennon.InvalidArgumentError, match="takes no version"):
        pennon.open(theirs, version=1)


def test_open_keeps_a_lancedb_tables_version_and_branch(ds, tmp_path):
    table = lancedb.connect(tmp_path, storage_options={"aws_region": "north"}).open_table("items")
    branch = table.branches.create("trial")
    branch.delete("id = 1")
    table.add(ROWS)
    latest = pennon.open(table)
    table.add(ROWS)
    assert latest.delete("id = 1").version == 4  # it follows the other writer
    table.checkout(1)
    for theirs, pin in ((table, (None, 1)), (branch, ("trial", 2))):
        ours = pennon.open(theirs)
        assert ((ours.branch, ours.version), ours.scan().to_arrow()) == (pin, theirs.to_arrow())
        assert ours._storage_options == {"aws_region": "north"}
