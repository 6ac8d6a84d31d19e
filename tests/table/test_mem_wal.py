"""Tables whose writers acknowledge rows in a log before any version holds them."""

import uuid

import lance
import pyarrow as pa
import pytest
from lance.mem_wal import CompactedSsTable

import pennon
from support import write_table

KEY = pa.field("id", pa.int64(), False, {"lance-schema:unenforced-primary-key": "true"})
SCHEMA = pa.schema([KEY, ("x", pa.int64())])
CHANGES = pa.table({"id": [2, 3], "x": [20, 30]}, SCHEMA)


def rows_of(path, **options):
    rows = pennon.open(path, **options).scan().to_arrow().sort_by("id")
    return rows["x"].to_pylist()


def assert_refused(path, version, **options):
    with pytest.raises(pennon.UnsupportedError, match=f"MemWAL.*pin version {version} ") as caught:
        pennon.open(path, **options)
    assert caught.value.reason == "feature_flag"


def follow_a_writer(path, **options):
    write_table(path, pa.table({"id": [1, 2], "x": [1, 2]}, SCHEMA), **options).initialize_mem_wal()
    table, (idle, shard) = lance.dataset(path, **options), sorted(str(uuid.uuid4()) for _ in "ab")
    table.tags.create("committed", 2)
    table.mem_wal_writer(idle).close()
    with table.mem_wal_writer(shard) as writer:
        assert rows_of(path, **options) == [1, 2]
        writer.put(CHANGES)
        assert_refused(path, 2, **options)  # in the log
    assert_refused(path, 2, **options)  # flushed, but not merged
    assert (
        rows_of(path, version=2, **options) == rows_of(path, tag="committed", **options) == [1, 2]
    )

    merge = table.merge_insert("id").when_matched_update_all().when_not_matched_insert_all()
    directory = table.mem_wal_index_details()["dir_id"]
    merge.mark_sstables_as_compacted([CompactedSsTable(shard, 1)], directory).execute(CHANGES)
    assert rows_of(path, **options) == [1, 20, 30]
    with lance.dataset(path, **options).mem_wal_writer(shard) as writer:
        assert rows_of(path, **options) == [1, 20, 30]
        writer.delete(CHANGES.select(["id"]))
        assert_refused(path, 3, **options)


def test_the_latest_version_is_refused_while_writes_wait(tmp_path):
    follow_a_writer(tmp_path)


def test_the_same_in_an_object_store(minio):
    follow_a_writer("s3://tables/logged.lance", storage_options=minio.options)
