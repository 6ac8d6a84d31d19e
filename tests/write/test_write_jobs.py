"""Writes in parts."""

import base64
import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import lance
import pyarrow as pa
import pytest

import golden
import pennon
from support import assert_tables_equal, run_python

ROWS = pa.table({"id": range(10), "name": [f"n{i}" for i in range(10)]})


def copy_of(thing):
    return pickle.loads(pickle.dumps(thing))


def test_parts_from_other_processes_become_one_version(tmp_path):
    job = pennon.begin_write(tmp_path / "t", schema=ROWS.schema, tag="done", max_rows_per_file=4)
    (tmp_path / "job").write_bytes(pickle.dumps(job))
    code = """
        import pathlib, pickle, sys
        job = pickle.loads(pathlib.Path(sys.argv[1]).read_bytes())
        print(job.write([{"id": i, "name": f"n{i}"} for i in range(3, 10)]).to_json())
    """
    far = pennon.WritePart.from_json(run_python(code, tmp_path / "job"))
    parts = [job.write(ROWS[:3]), job.write(ROWS[:0]), far]
    assert [part.rows for part in parts] == [3, 0, 7]
    with pytest.raises(pennon.NotFoundError):
        pennon.open(tmp_path / "t")
    ds = job.commit(map(copy_of, parts))
    assert ds.version == 1
    assert_tables_equal(lance.dataset(ds.uri, version="done").to_table(), ROWS)


@pytest.mark.parametrize("mode", ["create", "append", "overwrite"])
def test_a_commit_may_be_repeated_from_anywhere(tmp_path, mode):
    if mode != "create":
        pennon.write(ROWS[:0], tmp_path)
    job = pennon.begin_write(tmp_path, schema=ROWS.schema, mode=mode, tag="once")
    lost, part = job.write(ROWS), job.write(ROWS)
    first = job.commit([part])
    first.append(ROWS[:1])
    assert job.commit([part]).version == copy_of(job).commit([part]).version == first.version
    with pytest.raises(pennon.ConflictError):
        copy_of(job).commit([lost])
    assert pennon.open(tmp_path).count_rows() == 11


def test_threads_share_a_job_and_its_rows_follow_later_commits(tmp_path):
    ds = pennon.write(ROWS[:1], tmp_path, stable_row_ids=True)
    job = pennon.begin_write(tmp_path, mode="append")
    assert job.schema == ROWS.schema
    with ThreadPoolExecutor(4) as pool:
        parts = [*pool.map(job.write, [ROWS[i : i + 1] for i in range(2, 10)])]
    ds.append(ROWS[1:2])
    ds = copy_of(job).commit(parts)
    assert_tables_equal(ds.scan(), ROWS)
    assert ds.scan(["_rowid"]).to_arrow()["_rowid"].to_pylist() == [*range(10)]


def test_wrong_parts_commit_nothing(tmp_path):
    job, other = (pennon.begin_write(tmp_path, schema=ROWS.schema) for _ in range(2))
    part = job.write(ROWS)
    shifted = json.dumps(json.loads(part.to_json()) | {"field_ids": [1, 0]})
    for parts, words in [
        ([part, other.write(ROWS)], "part 1 is of another job"),
        ([part, copy_of(part)], "given twice"),
        ([pennon.WritePart.from_json(shifted)], "does not have the job's columns"),
    ]:
        with pytest.raises(pennon.InvalidArgumentError, match=words):
            job.commit(parts)
    with pytest.raises(TypeError, match="WritePart"):
        job.commit([None])
    assert job.commit([part]).version == 1
    with pytest.raises(pennon.Error):
        other.commit([])


def test_a_part_whose_file_is_gone_is_refused(tmp_path):
    job = pennon.begin_write(tmp_path, schema=ROWS.schema)
    part = job.write(ROWS)
    shutil.rmtree(tmp_path / "data")
    with pytest.raises(pennon.Error, match=r"\.lance"):
        job.commit([part])
    assert not [*tmp_path.glob("_versions/*.manifest")]


def test_an_append_conflicts_with_an_overwrite(tmp_path):
    pennon.write(ROWS, tmp_path)
    job = pennon.begin_write(tmp_path, mode="append")
    part = job.write(ROWS)
    pennon.write({"other": [1]}, tmp_path, mode="overwrite")
    with pytest.raises(pennon.ConflictError):
        job.commit([part])


def test_a_new_table_needs_a_schema(tmp_path):
    with pytest.raises(pennon.InvalidArgumentError, match="needs a schema"):
        pennon.begin_write(tmp_path, mode="append")


def test_a_job_goes_through_its_catalog(tmp_path):
    catalog = pennon.Catalog("dir", root=tmp_path)
    job = pennon.begin_write(catalog=catalog, table="items", schema=ROWS.schema)
    ds = copy_of(job).commit([copy_of(job).write(ROWS)], catalog=catalog)
    assert ds.table_id == ("items",)
    assert_tables_equal(copy_of(ds).scan(), ROWS)


def test_a_job_holds_no_secret(minio):
    uri = f"s3://{minio.bucket}/job"
    job = pennon.begin_write(uri, schema=ROWS.schema, storage_options=minio.options)
    secrets = [value for key, value in minio.options.items() if "secret" in key]
    assert secrets and not any(secret.encode() in pickle.dumps(job) for secret in secrets)
    with pytest.raises(pennon.StorageError):
        copy_of(job).write(ROWS)
    part = copy_of(job).write(ROWS, storage_options=minio.options)
    ds = copy_of(job).commit([part], storage_options=minio.options)
    assert_tables_equal(copy_of(ds).scan(), ROWS)


def test_the_stored_job_and_its_part_still_commit(tmp_path):
    table = shutil.copytree(golden.JOB / "table.lance", tmp_path / "table.lance")
    text = (golden.JOB / "job.json").read_text().replace(golden.PLACEHOLDER, json.dumps(str(table)))
    job = pennon.WriteJob.from_json(text)
    part = pennon.WritePart.from_json((golden.JOB / "part.json").read_text())
    ds = job.commit([part, job.write(golden.ROWS[20:])])
    assert_tables_equal(ds.scan(), golden.ROWS)
    assert_tables_equal(lance.dataset(table, version="loaded").to_table(), golden.ROWS)


@pytest.mark.parametrize(
    ("name", "change", "error", "words"),
    [
        ("job", {"write_job_version": 2}, pennon.UnsupportedError, "upgrade Pennon"),
        ("job", {"later": 1}, pennon.UnsupportedError, "'later'"),
        ("job", {"id": "7"}, pennon.InvalidArgumentError, "'id' must be a UUID"),
        ("job", {"mode": "merge"}, pennon.InvalidArgumentError, "'mode'"),
        ("job", {"schema": "?"}, pennon.InvalidArgumentError, "base64"),
        ("job", {"schema": base64.b64encode(b"\n\1\1").decode()}, ValueError, "malformed"),
        ("part", {"write_part_version": 2}, pennon.UnsupportedError, "upgrade Pennon"),
        ("part", {"id": "../" * 12}, pennon.InvalidArgumentError, "'id' must be a UUID"),
        ("part", {"files": [{"rows": 0, "size": 1}]}, pennon.InvalidArgumentError, "rows"),
    ],
)
def test_wrong_json_is_refused(name, change, error, words):
    kind = pennon.WriteJob if name == "job" else pennon.WritePart
    stored = json.loads((golden.JOB / f"{name}.json").read_text())
    with pytest.raises(error, match=words):
        kind.from_json(json.dumps(stored | change))


def test_a_refused_storage_option_is_called_the_jobs(tmp_path):
    job = json.loads(pennon.begin_write(tmp_path, schema=pa.schema({"id": pa.int64()})).to_json())
    job["storage_options"] = {"proxy_url": "http://127.0.0.1:1"}
    secrets = {"aws_access_key_id": "id", "aws_secret_access_key": "secret"}
    with pytest.raises(pennon.InvalidArgumentError, match="the job's storage option proxy_url"):
        pennon.WriteJob.from_json(json.dumps(job)).write({"id": [1]}, storage_options=secrets)
