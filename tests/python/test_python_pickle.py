"""Datasets, queries and plans travel to other processes with their pin resolved."""

import pickle
import shutil

import lance
import pyarrow as pa
import pytest

import pennon
from support import assert_tables_equal, run_python, write_table


def rows(start, stop):
    vectors = pa.array([[i, 0] for i in range(start, stop)], pa.list_(pa.float32(), 2))
    return pa.table({"id": range(start, stop), "name": ["x"] * (stop - start), "vector": vectors})


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "table"
    write_table(path, rows(0, 30), max_rows_per_file=10).tags.create("live", 1)
    return path


def copied(value):
    return pickle.loads(pickle.dumps(value))


def test_the_pin_holds_in_another_process_after_the_tag_has_moved(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ds = pennon.open("table", tag="live")
    last = ds.scan(["id"], filter="id >= 28")
    plan = last.plan(3)
    parts = [plan.execute(split) for split in plan.splits]
    queries = [
        last,
        parts[-1],
        plan.finish(parts),
        ds.take([28, 29]),
        ds.nearest("vector", [28.1, 0], 2, postfilter="id > 0"),
    ]
    (tmp_path / "pickle").write_bytes(pickle.dumps((ds, plan, queries)))
    write_table(path, rows(100, 200), mode="overwrite").tags.update("live", 2)
    monkeypatch.chdir("/")
    code = """
        import pickle, sys
        ds, plan, queries = pickle.load(open(sys.argv[1], "rb"))
        assert (ds.version, ds.count_rows()) == (1, 30)
        for query in [ds.scan(offset=28), plan.execute(), *queries]:
            print(query.to_arrow()["id"].to_pylist())
    """
    assert run_python(code, tmp_path / "pickle").splitlines() == ["[28, 29]"] * 7


def test_a_replaced_table_is_an_error_and_not_other_rows(path):
    ds = pennon.open(path)
    pickles = [pickle.dumps(value) for value in (ds, ds.scan(), ds.scan().plan())]
    shutil.rmtree(path)
    write_table(path, rows(100, 130), max_rows_per_file=10)
    uses = [lambda ds: ds.count_rows(), lambda query: query.to_arrow(), lambda plan: plan.execute()]
    for pickled, use in zip(pickles, uses, strict=True):
        with pytest.raises(pennon.NotFoundError, match="replaced"):
            use(pickle.loads(pickled))


def test_the_branch_the_declared_schema_and_the_options_travel(path):
    lance.write_dataset(rows(30, 35), lance.dataset(path).create_branch("trial"), mode="append")
    declared = pa.schema([("name", pa.large_string())])
    ds = pennon.open(path, branch="trial", schema=declared, storage_options={"token": "hunter2"})
    wanted = rows(0, 35).select(["name"]).cast(declared)
    assert (copied(ds).branch, copied(ds).version) == ("trial", ds.version)
    assert copied(ds.schema) == declared
    for query in (copied(ds).scan(), copied(ds.scan()), copied(ds.scan().plan()).execute()):
        assert_tables_equal(query, wanted)
        assert "hunter2" in query.plan().to_json(include_secrets=True)


def test_a_split_travels_beside_its_plan(path):
    plan = pennon.open(path).scan().plan(3)
    output = copied(plan).execute(copied(plan.splits[1])).to_arrow()
    assert_tables_equal(output.replace_schema_metadata(), rows(10, 20))


def test_errors_come_back_from_workers_whole(path):
    with pytest.raises(pennon.UnsupportedError) as caught:
        pennon.open(path).scan(filter="no_such_function(1)")
    error = copied(caught.value)
    assert (type(error), error.reason) == (pennon.UnsupportedError, "filter")
    assert str(error) == str(caught.value)
