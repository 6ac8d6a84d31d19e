"""Scans and takes that return the bytes of blobs."""

import os
import pickle
import random

import lance
import polars as pl
import pyarrow as pa
import pytest

import pennon
from support.command import message_of
from support.remote.folder_store import buckets_in
from support.remote.loopback import Server

MARK = {"lance-encoding:blob": "true"}
IMAGE = pa.field("image", pa.large_binary(), metadata=MARK)
SCHEMA = pa.schema([pa.field("id", pa.int64()), IMAGE])


def images(sizes):
    values = [
        None if size is None else random.Random(i).randbytes(size) for i, size in enumerate(sizes)
    ]
    return pa.table([range(len(values)), values], schema=SCHEMA)


@pytest.mark.parametrize("writer", ["2.0", "2.1", "2.2", "pennon"])
def test_bytes_are_those_written(tmp_path, writer):
    table = images([5, None, 70_000, 0, 3_000_000, 1, 5_000_000, None, 900] * 2)
    path = tmp_path / "t.lance"
    if writer == "pennon":
        pennon.write(table, path, max_rows_per_file=7)
    else:
        given = table
        if writer == "2.2":
            blobs = lance.blob_array(table["image"].to_pylist())
            given = table.set_column(1, "image", blobs)
        lance.write_dataset(given, path, data_storage_version=writer, max_rows_per_file=7)
    ds = pennon.open(path).delete("id = 5")
    live = [row for row in table.to_pylist() if row["id"] != 5]
    query = ds.scan(blobs="bytes")
    assert query.to_arrow().to_pylist() == live
    assert query.schema.to_arrow().field("image").equals(IMAGE, check_metadata=True)
    rows = [16, 2, 2, 1, 0, 3]
    taken = pickle.loads(pickle.dumps(ds.take(rows, blobs="bytes")))
    assert taken.to_arrow().to_pylist() == [live[row] for row in rows]
    plan = pennon.Plan.from_json(query.plan(3).to_json())
    assert plan.finish([plan.execute(s) for s in plan.splits]).to_arrow().to_pylist() == live
    small = ds.scan(["image"], filter="image.size = 5", blobs="bytes").to_arrow()
    assert small["image"].to_pylist() == [live[0]["image"], live[8]["image"]]


def test_nested_and_external_blobs(tmp_path):
    schema = pa.schema({"clip": pa.struct([IMAGE]), "frames": pa.list_(IMAGE)})
    rows = [
        {"clip": {"image": b"a"}, "frames": [b"b", None, b""]},
        {"clip": None, "frames": None},
        {"clip": {"image": None}, "frames": [b"cd"]},
    ] * 2
    ds = pennon.write(pa.Table.from_pylist(rows, schema), tmp_path / "n.lance", max_rows_per_file=4)
    assert ds.scan(blobs="bytes").to_arrow().to_pylist() == rows
    assert ds.take([3, 1], ["clip.image"], blobs="bytes").to_arrow()[0].to_pylist() == [b"a", None]

    outside = tmp_path / "outside"
    outside.write_bytes(b"0123456789")
    parts = [outside.as_uri(), lance.Blob(uri=outside.as_uri(), position=2, size=3), b"in"]
    ds = pennon.write(pa.table({"b": lance.blob_array(parts)}), tmp_path / "e.lance")
    assert ds.scan(blobs="bytes").to_arrow()[0].to_pylist() == [b"0123456789", b"234", b"in"]
    outside.write_bytes(b"01")
    with pytest.raises(pennon.CorruptError, match="too few"):
        ds.scan(blobs="bytes").to_arrow()


def test_batches_keep_to_their_bound(tmp_path):
    ds = pennon.write(images([3 << 20]), tmp_path / "t.lance")
    sizes = [batch.nbytes for batch in ds.take([0] * 40, blobs="bytes").to_batches()]
    assert sum(sizes) >= 120 << 20
    assert max(sizes) <= 32 << 20


def test_damage_is_found(tmp_path):
    table = images([10_000] * 8)
    ds = pennon.write(table, tmp_path / "t.lance")
    (file,) = tmp_path.glob("t.lance/data/*.lance")
    content = bytearray(file.read_bytes())
    content[content.index(table["image"][3].as_py())] ^= 1
    file.write_bytes(content)
    with pytest.raises(pennon.CorruptError):
        ds.scan(blobs="bytes").to_arrow()


def test_neighbours_share_requests(tmp_path):
    table = images([20_000] * 256)
    pennon.write(table, tmp_path / "bucket" / "t.lance")
    with Server(buckets_in(tmp_path)) as server:
        options = {"endpoint": server.url, "region": "us-east-1", "allow_http": "true"}
        options |= {"access_key_id": "any", "secret_access_key": "any"}
        ds = pennon.open("s3://bucket/t.lance", storage_options=options)
        server.requests.clear()
        query = ds.take(range(255, -1, -1), blobs="bytes")
        assert query.to_arrow()["image"] == table["image"][::-1]
        assert len(server.requests) <= 12
        assert query.counters["bytes_read"] >= 256 * 20_000


def test_a_few_more_bytes_are_read_to_save_a_round_of_requests(tmp_path):
    table = images([42_000] * 630)
    rows = [row for row in range(630) if row % 9 in (0, 3, 4)]  # 140 groups, far apart
    pennon.write(table, tmp_path / "bucket" / "t.lance")
    with Server(buckets_in(tmp_path)) as server:
        options = {"endpoint": server.url, "region": "us-east-1", "allow_http": "true"}
        options |= {"access_key_id": "any", "secret_access_key": "any"}
        ds = pennon.open("s3://bucket/t.lance", storage_options=options)
        server.requests.clear()
        assert ds.take(rows, blobs="bytes").to_arrow() == table.take(rows)
        assert len(server.requests) <= 128


def test_many_blobs_are_opened_at_once_and_hold_no_files(tmp_path):
    table = images([5, None, 70_000, 0] * 50)
    local = pennon.write(table, tmp_path / "bucket" / "t.lance", max_rows_per_file=120)
    rows = [*range(199, -1, -1), 2]
    before = len(os.listdir("/proc/self/fd"))
    files = local.blobs("image", rows)
    assert [file and file.read() for file in files] == table["image"].take(rows).to_pylist()
    assert len(os.listdir("/proc/self/fd")) < before + 10
    assert local.blobs("image", []) == []
    with pytest.raises(pennon.InvalidArgumentError, match="200"):
        local.blobs("image", [0, 200])
    with Server(buckets_in(tmp_path)) as server:
        options = {"endpoint": server.url, "region": "us-east-1", "allow_http": "true"}
        options |= {"access_key_id": "any", "secret_access_key": "any"}
        ds = pennon.open("s3://bucket/t.lance", storage_options=options)
        server.requests.clear()
        files = ds.blobs("image", rows)
        assert len(server.requests) <= 16
        server.requests.clear()
        assert (files[-1].read(), len(server.requests)) == (table["image"][2].as_py(), 1)


def test_values_hosts_and_loaders_see_bytes(tmp_path):
    table = images([3, None, 4])
    ds = pennon.write(table, tmp_path / "t.lance")
    found = ds.scan({"none": "image IS NULL", "picture": "image"}, blobs="bytes").to_arrow()
    assert found.to_pydict() == {"none": [False, True, False], "picture": table[1].to_pylist()}
    frame = pennon.polars.scan_lance(ds.scan(blobs="bytes"))
    assert frame.filter(pl.col("image") == table[1][2].as_py()).collect()["id"].to_list() == [2]
    assert pa.Table.from_batches(ds.loader(2, blobs="bytes")) == table
    declared = pennon.open(ds.uri, schema=SCHEMA)
    assert declared.scan(blobs="bytes").to_arrow() == table
    with pytest.raises(pennon.InvalidArgumentError, match="blobs must be"):
        ds.scan(blobs="all")
    with pytest.raises(pennon.UnsupportedError, match="bytes of blobs"):
        ds.scan(blobs="bytes", order_by="id")


def test_a_table_of_blobs_is_copied(tmp_path, cli):
    table = images([3, None, 0, 100_000])
    ds = pennon.write(table, tmp_path / "t.lance")
    stream = cli("scan", ds.uri, "--blobs", "bytes", "--format", "arrow", text=False).stdout
    cli("write", tmp_path / "piped.lance", "--from", "-", input=stream, text=False)
    for copy in (
        pennon.open(tmp_path / "piped.lance"),
        pennon.write(ds.scan(blobs="bytes"), tmp_path / "copy.lance"),
    ):
        assert copy.schema == ds.schema
        assert copy.scan(blobs="bytes").to_arrow() == table
    cli("scan", ds.uri, "-o", tmp_path / "described.arrows")
    refused = cli(
        "write", tmp_path / "no.lance", "--from", tmp_path / "described.arrows", status=None
    )
    assert "--blobs bytes" in message_of(refused)
