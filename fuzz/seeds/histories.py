"""Tables whose manifests have much to say: refs, other bases, deletions and row ids."""

import shutil
import uuid
from pathlib import Path

import lance
import pyarrow as pa

from seeds.bundle import ROOT, Seeds, new_table, pack, table_files
from seeds.pages import blobs, of_old_releases
from support.tables.filter_table import columns


def ids(count: int, first: int = 0) -> pa.Table:
    return pa.table({"id": pa.array(range(first, first + count), pa.int32())})


def with_refs(path: Path) -> None:
    table = lance.write_dataset(ids(5), path)
    table.tags.create("first", 1)
    lance.write_dataset(ids(3, 5), table.create_branch("side", 1), mode="append")
    table.tags.create("aside", ("side", 2))
    table.delete("id = 1")


def with_bases(path: Path) -> None:
    bases = [lance.DatasetBasePath(str(path / "base"), name="base", id=1)]
    lance.write_dataset(ids(5), path, initial_bases=bases, target_bases=["base"]).delete("id = 1")


def with_mem_wal(path: Path) -> None:
    table = lance.write_dataset(ids(5), path)
    table.initialize_mem_wal()
    table.mem_wal_writer(str(uuid.UUID(int=1, version=4))).close()
    with table.mem_wal_writer(str(uuid.UUID(int=2, version=4))) as writer:
        writer.put(ids(2, 5))
    for generation in path.glob("*mem_wal/*/*_gen_*"):
        shutil.rmtree(generation)


def evolved(path: Path) -> None:
    rows = ids(6).append_column("s", pa.array([{"a": i, "b": str(i)} for i in range(6)]))
    table = lance.write_dataset(rows, path, max_rows_per_file=3)
    table.add_columns({"twice": "id * 2"})
    table.add_columns(pa.field("later", pa.list_(pa.string())))
    table.drop_columns(["s.a"])
    table.alter_columns({"path": "id", "data_type": pa.int64()})  # type: ignore[dict-item]


def of_every_type(path: Path) -> None:
    lance.write_dataset(pa.table(columns()).replace_schema_metadata({"a": "b"}), path)


def manifest() -> Seeds:
    for write in (with_refs, with_bases, with_mem_wal, evolved, of_every_type):
        with new_table() as table:
            write(table)
            yield write.__name__, pack(table_files(table, history=write is with_refs))
    yield from blobs()
    yield from of_old_releases()


def commits() -> Seeds:
    """Whole histories with their transactions. Their data is never read."""

    def described(table: Path) -> bytes:
        files = sorted([*table.glob("_versions/*.manifest"), *table.glob("_transactions/*")])
        return pack({str(file.relative_to(table)): file.read_bytes() for file in files})

    for write in (with_refs, with_bases, with_mem_wal, evolved):
        with new_table() as table:
            write(table)
            yield write.__name__, described(table)
    with new_table() as path:
        indexed = lance.write_dataset(ids(5), path, enable_stable_row_ids=True)
        indexed.create_scalar_index("id", "BTREE")
        indexed.update({"id": "-id"}, "id = 1")
        indexed.optimize.compact_files()
        yield "indexed", described(path)
    for path in sorted(ROOT.glob("tests/data/*history-0.1.lance")):
        yield path.stem, described(path)


def row_lists() -> Seeds:
    """Compaction leaves row ids as ranges with holes or bitmaps, and an update as arrays."""
    for name, count, deleted in [
        ("few", 60, "id = 7 OR id = 41"),
        ("half", 200, "id % 2 = 0"),
        ("most", 3000, "id % 300 != 0"),
        ("bitmap", 11_000, "id % 2 = 0 OR id < 3000"),
    ]:
        for is_stable in (False, True):
            with new_table() as path:
                table = lance.write_dataset(ids(count), path, enable_stable_row_ids=is_stable)
                table.delete(deleted)
                if is_stable:
                    table.insert(ids(5, count))
                    table.optimize.compact_files()
                    table.update({"id": "-id"}, f"id IN (3, 11, 900, {count - 1})")
                yield f"{name}-{'ids' if is_stable else 'addresses'}", pack(table_files(path))
    for name, config in [
        ("unsorted", {"lance.deletions.inline_max_bytes": "1000"}),
        ("hidden", {"lance.row_lineage.spill": "true", "lance.row_lineage.inline_max_bytes": "0"}),
    ]:
        with new_table() as path:
            table = lance.write_dataset(ids(40), path, enable_stable_row_ids=True)
            table.update_config({**config})
            for row in (30, 10, 20):
                table.update({"id": "-id"}, f"id = {row}")
            table.optimize.compact_files()
            table.delete("id = 5")
            yield name, pack(table_files(path))
    for pattern in ("*history-0.1.lance", "*row-ids*.lance"):
        for path in sorted(ROOT.glob(f"tests/data/{pattern}")):
            yield path.stem, pack(table_files(path))
