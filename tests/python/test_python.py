"""The Python package: opening, listings, requests, results and errors."""

import io
import json
import time
import zipfile
from datetime import datetime, timedelta, timezone

import duckdb
import lance
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pennon
from support import ROOT, assert_tables_equal, write_table


def items(start, stop):
    ids = range(start, stop)
    return pa.table(
        {
            "id": pa.array(ids, pa.int32()),
            "title": [f"item {i}" for i in ids],
            "price": pa.array([None if i % 7 == 0 else i % 10 + 0.5 for i in ids], pa.float64()),
            "vector": pa.array([[i, -i] for i in ids], pa.list_(pa.float32(), 2)),
        }
    )


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """Four versions, each 100 rows longer than the last; version 2 has a tag and a branch."""
    path = tmp_path_factory.mktemp("python") / "items.lance"
    for start in range(0, 400, 100):
        written = write_table(path, items(start, start + 100), mode="append" if start else "create")
    written.tags.create("candidate", 2)
    write_branch = written.create_branch("trial", 2)
    lance.write_dataset(items(1000, 1010), write_branch, mode="append")
    return path


@pytest.fixture
def ds(path):
    return pennon.open(path)


def test_a_pinned_filtered_scan_into_pyarrow(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    table = pa.table(pennon.open("items.lance", version=3).scan(["id"], filter="price > 5"))
    wanted = [i for i in range(300) if i % 7 and i % 10 >= 5]
    assert_tables_equal(table, pa.table({"id": pa.array(wanted, pa.int32())}))


def test_a_dataset_tells_its_pin(path):
    for location in (path, str(path), path.as_uri()):
        assert pennon.open(location).version == 4
    ds = pennon.open(path, tag="candidate")
    assert (ds.uri, ds.version, ds.branch, ds.count_rows()) == (str(path), 2, None, 200)
    assert repr(ds).startswith(f"<pennon.Dataset '{path}', version 2, {len(ds)} rows>")
    trial = pennon.open(path, branch="trial")
    assert (trial.branch, trial.count_rows()) == ("trial", 210)
    assert "branch 'trial'" in repr(trial)


def test_listings(ds):
    versions = ds.versions()
    assert [(v["version"], v["rows"]) for v in versions] == [(n, n * 100) for n in (1, 2, 3, 4)]
    assert abs(versions[-1]["timestamp"] - datetime.now(timezone.utc)) < timedelta(hours=1)
    assert ds.tags() == {"candidate": {"version": 2, "branch": None}}
    assert ds.branches() == {"trial": {"parent_branch": None, "parent_version": 2}}
    assert ds.verify() == []


def test_a_listed_time_selects_its_version(path, ds):
    tokyo = timezone(timedelta(hours=9))
    for entry in ds.versions()[1:]:
        for shift, version in ((0, entry["version"]), (-1, entry["version"] - 1)):
            moment = entry["timestamp"] + timedelta(microseconds=shift)
            spellings = [
                moment,
                moment.astimezone(tokyo),
                pd.Timestamp(moment),
                moment.isoformat(),
                moment.astimezone(tokyo).strftime("%Y-%m-%d %H:%M:%S.%f%z"),
                moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
                moment.strftime("%Y-%m-%dT%H:%M:%S.%f"),
            ]
            assert [pennon.open(path, as_of=s).version for s in spellings] == [version] * 7


def test_a_naive_datetime_is_local_time_as_in_pylance(path, monkeypatch):
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "JST-9")
            time.tzset()
            second = pennon.open(path).versions()[1]["timestamp"]
            assert pennon.open(path, as_of=second.astimezone().replace(tzinfo=None)).version == 2
    finally:
        time.tzset()


def test_times_beyond_either_end(path):
    for late in (datetime.max, "9999-12-31"):
        assert pennon.open(path, as_of=late).version == 4
    for early in (datetime.min, "0001-01-01", "1999-12-31 23:59"):
        with pytest.raises(pennon.NotFoundError):
            pennon.open(path, as_of=early)


def test_the_schema_needs_no_arrow_package_and_suits_any(ds):
    wanted = items(0, 1).schema
    assert (ds.schema.names, len(ds.schema)) == (wanted.names, 4)
    assert pa.schema(ds.schema) == ds.schema.to_arrow() == wanted
    assert pl.Schema(ds.schema)["vector"] == pl.Array(pl.Float32, 2)
    assert ds.schema == wanted
    assert ds.schema != wanted.remove(0)
    assert ds.schema != pa.int32()
    assert pennon.Schema.from_json(ds.schema.to_json()) == ds.schema
    assert pa.schema(ds.scan(["title"])) == pa.schema([wanted.field("title")])
    assert ds.nearest("vector", [0, 0], columns=["id"]).schema.names == ["id", "_distance"]


def test_every_way_out_gives_the_same_rows(ds):
    query = ds.scan(["id", "title", "price"], offset=95, limit=10, batch_size=4)
    wanted = items(95, 105).drop_columns("vector")
    assert_tables_equal(query.to_arrow(), wanted)
    assert_tables_equal(pa.table(query), wanted)
    batches = list(query.to_batches())
    assert max(map(len, batches)) <= 4
    assert_tables_equal(pa.Table.from_batches(batches), wanted)
    assert query.to_polars().equals(pl.DataFrame(wanted))
    assert pl.DataFrame(query).equals(pl.DataFrame(wanted))
    pd.testing.assert_frame_equal(query.to_pandas(), wanted.to_pandas())
    assert query.to_pandas(types_mapper=pd.ArrowDtype)["id"].dtype == pd.ArrowDtype(pa.int32())
    assert duckdb.sql("select sum(id) from query").fetchall() == [(sum(range(95, 105)),)]


def test_an_empty_result_keeps_its_columns(ds):
    for query in (ds.scan(limit=0), ds.scan(filter="id < 0"), ds.take([])):
        assert_tables_equal(query, items(0, 1)[:0])
        assert query.to_polars().shape == (0, 4)
        assert list(query.to_batches()) == []
    assert ds.scan([]).to_arrow().shape == (400, 0)


def test_streams_of_one_query_are_independent(ds):
    query = ds.scan(["id"], batch_size=50)
    first, second = query.to_batches(), query.to_batches()
    assert [next(first)[0][0].as_py() for _ in range(3)] == [0, 50, 100]
    assert next(second)[0][0].as_py() == 0
    assert next(first)[0][0].as_py() == 150


def test_counters_follow_the_latest_read(ds):
    query = ds.scan(["title"], filter="id >= 390")
    assert query.schema.names == ["title"]
    assert ">= 390" in query.explain()
    assert query.counters is None
    for _ in range(2):
        query.to_arrow()
        assert query.counters["rows_returned"] == 10
        assert min(query.counters[name] for name in ("bytes_read", "requests", "rows_decoded")) > 0
    unread = query.__arrow_c_stream__()
    assert query.counters["bytes_read"] == 0
    del unread


def test_count_take_and_nearest(ds):
    assert ds.count_rows("price IS NULL") == 58
    assert ds.take([399, 0, 0], ["id"]).to_arrow()["id"].to_pylist() == [399, 0, 0]
    row_ids = ds.scan(["_rowid"], filter="id IN (5, 305)").to_arrow()["_rowid"]
    assert ds.take(row_ids=row_ids[::-1]).to_arrow()["id"].to_pylist() == [305, 5]
    found = ds.nearest("vector", [7, -7], 3, prefilter="id > 7", postfilter="id != 9")
    assert found.to_arrow().select(["id", "_distance"]).to_pydict() == {
        "id": [8, 10],
        "_distance": [2.0, 18.0],
    }


def test_an_output_schema_shapes_each_kind_of_request(path, ds):
    shape = pa.schema([("title", pa.large_string()), ("id", pa.int32())])
    wanted = items(3, 4).select(shape.names).cast(shape)
    assert_tables_equal(ds.scan(filter="id = 3", schema=shape), wanted)
    assert_tables_equal(ds.take([3], schema=shape), wanted)
    found = ds.nearest("vector", [3, -3], 1, schema=shape).to_arrow()
    assert_tables_equal(found.select(shape.names), wanted)
    assert_tables_equal(pennon.open(path, schema=shape).take([3]), wanted)
    assert ds.check(shape) is None
    with pytest.raises(pennon.SchemaMismatchError, match="colour"):
        ds.check(pl.Schema({"colour": pl.Int64}))


def test_a_plan_runs_split_by_split(ds):
    query = ds.scan(["id"], filter="id % 2 = 0", offset=10, limit=150)
    plan = pennon.Plan.from_json(query.plan(4).to_json())
    assert [split.index for split in plan.splits] == list(range(len(plan.splits)))
    assert len(plan.splits) > 1
    assert all(split.estimated_rows and split.estimated_bytes for split in plan.splits)
    assert plan.splits[0].fragments == json.loads(plan.to_json())["splits"][0]["fragments"]
    assert plan.schema == query.schema
    assert "% 2" in plan.explain()
    assert_tables_equal(plan.execute(), query)
    queries = [plan.execute(split) for split in plan.splits]
    for outputs in (queries, [part.to_arrow() for part in queries]):
        final = plan.finish(outputs)
        assert_tables_equal(final, query)
        assert_tables_equal(pa.table(final), query)
    assert queries[0].schema == queries[0].to_arrow().schema
    assert len(ds.scan().plan(100, whole_fragments=True).splits) == 4
    assert len(ds.scan().plan(split_bytes=1 << 40).splits) == 1


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda ds: pennon.open(ds.uri + "x"), pennon.NotFoundError, "items.lancex"),
        (lambda ds: pennon.open(ds.uri, version=9), pennon.NotFoundError, "9"),
        (lambda ds: pennon.open(ds.uri, tag="nope"), pennon.NotFoundError, "candidate"),
        (lambda ds: pennon.open(ds.uri, version=1, tag="x"), pennon.InvalidArgumentError, "tag"),
        (lambda ds: ds.scan(["titel"]), pennon.InvalidArgumentError, "title"),
        (lambda ds: ds.scan(filter="id = 1 AMD id = 2"), pennon.InvalidArgumentError, "AMD"),
        (lambda ds: ds.count_rows("colour = 1"), pennon.InvalidArgumentError, "colour"),
        (lambda ds: ds.take([400]), pennon.InvalidArgumentError, "400"),
        (lambda ds: ds.nearest("vector", [1, 2, 3]), pennon.InvalidArgumentError, "3"),
        (lambda ds: ds.nearest("vector", [1, 2], metric="l7"), pennon.InvalidArgumentError, "l2"),
        (lambda ds: ds.scan().plan(2).execute(77), pennon.InvalidArgumentError, "77"),
        (lambda ds: ds.scan().plan(2).execute(0).plan(), pennon.InvalidArgumentError, "step"),
        (lambda ds: ds.scan().plan(1).finish([]), pennon.InvalidArgumentError, "1, not 0"),
        (lambda ds: pennon.Plan.from_json("{"), pennon.InvalidArgumentError, "plan"),
    ],
)
def test_a_wrong_request_fails_at_the_call_that_makes_it(ds, call, error, words):
    with pytest.raises(error, match=words) as caught:
        call(ds)
    assert isinstance(caught.value, pennon.Error)


def test_what_is_unsupported_has_a_reason(ds):
    calls = {
        "filter": lambda: ds.scan(filter="no_such_function(id) = 1"),
        "hybrid_search": lambda: ds.nearest("vector", [[1, 2], [3, 4]], full_text_query="item"),
        "storage_scheme": lambda: pennon.open("gopher://localhost/items.lance"),
    }
    for reason, call in calls.items():
        with pytest.raises(pennon.UnsupportedError) as caught:
            call()
        assert caught.value.reason == reason


def test_a_failure_during_the_read_keeps_its_type(tmp_path):
    write_table(tmp_path, items(0, 100))
    query = pennon.open(tmp_path).scan()
    (file,) = (tmp_path / "data").iterdir()
    file.write_bytes(b"\xff" * file.stat().st_size)
    for read in (query.to_arrow, query.to_polars, query.to_pandas, lambda: [*query.to_batches()]):
        with pytest.raises(pennon.CorruptError, match=file.name):
            read()
    with pytest.raises((OSError, pa.ArrowException), match=file.name):
        pa.table(query)
    assert [file.name in problem["file"] for problem in pennon.open(tmp_path).verify()] == [True]


def test_nothing_shown_holds_a_secret(path):
    ds = pennon.open(path, storage_options={"aws_secret_access_key": "hunter2"})
    query = ds.scan()
    plan = query.plan()
    part = plan.execute(0, storage_options={"aws_session_token": "hunter2"})
    shown = [*map(repr, [ds, ds.schema, query, plan, plan.splits, part])]
    assert "hunter2" not in "".join([*shown, query.explain(), plan.explain(), plan.to_json()])
    assert "hunter2" in plan.to_json(include_secrets=True)
    with pytest.raises(TypeError, match=r"^token must be a str, not bytes$"):
        pennon.open(path, storage_options={"token": b"hunter2"})
    uri = "s3://user:hunter2@bucket/a@b.lance?signature=hunter2"
    assert pennon._dataset._without_secrets(uri) == "s3://bucket/a@b.lance"


@pytest.fixture(scope="module")
def blobs(tmp_path_factory):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("note.txt", "inside")
    field = pa.field("file", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
    values = [b"one\ntwo\nthree", None, archive.getvalue()]
    path = tmp_path_factory.mktemp("blobs")
    write_table(path, pa.table([values], pa.schema([field])), file_format="2.1")
    return pennon.open(path)


def test_a_blob_is_a_seekable_file(blobs):
    with blobs.blob("file", 0) as blob:
        assert (blob.size, blob.read(2), blob.tell()) == (13, b"on", 2)
        assert (blob.seek(2, io.SEEK_CUR), blob.readline()) == (4, b"two\n")
        assert (blob.seek(-3, io.SEEK_END), blob.read(100), blob.read()) == (10, b"ree", b"")
        assert (blob.seek(50), blob.read(1)) == (50, b"")
        blob.seek(8)
        buffer = bytearray(7)
        assert (blob.readinto(buffer), buffer) == (5, b"three\0\0")
        assert not blob.writable()
        with pytest.raises(ValueError, match="before the start"):
            blob.seek(-1)
    with pytest.raises(ValueError, match="closed"):
        blob.read()


def test_a_blob_serves_libraries_that_take_files(blobs):
    assert zipfile.ZipFile(blobs.blob("file", 2)).read("note.txt") == b"inside"
    text = io.TextIOWrapper(io.BufferedReader(blobs.blob("file", 0)), encoding="utf-8")
    assert list(text) == ["one\n", "two\n", "three"]


def test_a_null_blob_is_none_and_a_missing_one_an_error(blobs):
    assert blobs.blob("file", 1) is None
    with pytest.raises(pennon.InvalidArgumentError, match="3"):
        blobs.blob("file", 3)


def test_a_dataset_is_a_stream_of_all_its_rows():
    ds = pennon.open(ROOT / "examples/items.lance", version=2)
    assert_tables_equal(pa.table(ds), ds.scan().to_arrow())
