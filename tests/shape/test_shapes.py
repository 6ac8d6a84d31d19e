"""The bytes and requests that a read takes do not grow with the width or the history of a table."""

import lance
import numpy as np
import pyarrow as pa
import pytest

import pennon
from support import assert_tables_equal, rounds, run_python
from support.remote.folder_store import buckets_in
from support.remote.loopback import Server
from support.tables.shapes import data_bytes, feature_table, in_store, read, store_options


def random_shape(path, seed):
    rng = np.random.default_rng(seed)
    columns = int(10 ** (1 + seed % 3 * 0.8 + rng.uniform(0, 0.6)))
    fragments = int(rng.choice([1, 4, 12]))
    table = feature_table(
        path, columns, 3_000_000 // columns, fragments, enable_stable_row_ids=True
    )
    for step in range(rng.integers(0, 3)):
        table.update({"f1": "f1 + 1"}, where=f"id % 10 = {step}")
    return table, rng


@pytest.mark.parametrize("seed", range(rounds(3)))
def test_a_scan_of_any_shape_reads_each_byte_once(tmp_path, seed):
    path = tmp_path / "tables/t.lance"
    theirs, rng = random_shape(path, seed)
    everything, files = theirs.to_table(), len(theirs.get_fragments())
    ids = rng.integers(0, len(everything), 20)
    asks = {
        lambda table: table.scan(): everything,
        lambda table: table.scan(filter="day >= 26"): theirs.to_table(filter="day >= 26"),
        lambda table: table.scan(filter="f0 < 0.01"): theirs.to_table(filter="f0 < 0.01"),
        lambda table: table.take(row_ids=ids): everything.sort_by("id").take(ids),
    }
    for number, (ask, expected) in enumerate(asks.items()):
        rows, local = read(ask(pennon.open(path)))
        assert_tables_equal(rows, expected)
        assert local["bytes_read"] < 1.25 * data_bytes(path)
        with Server(buckets_in(tmp_path)) as server:
            link = path.with_name(f"{number}.lance")  # so that no metadata is cached
            link.symlink_to(path)
            rows, remote = read(ask(in_store(server, link)))
        assert_tables_equal(rows, expected)
        assert remote["bytes_read"] < 1.25 * data_bytes(path)
        # A range is worth a request of its own only if a gap of 80 KB lies before it.
        most = 8 * files + (data_bytes(path) // 80_000 if number else 0)
        assert remote["requests"] <= most


@pytest.mark.parametrize("condition", ["day >= 26", "f0 < 0.2"])
def test_a_filtered_remote_scan_fetches_nothing_again_when_its_tasks_are_cut_anew(
    tmp_path, condition
):
    path = tmp_path / "tables/t.lance"
    table = feature_table(path, 100, 100_000)
    for step in range(4):
        table.update({"f1": "f1 + 1"}, where=f"id % 20 = {step}")
    code = """
        import ast, sys, pennon
        pennon.configure(threads=8, memory=8 << 20)
        table = pennon.open("s3://tables/t.lance", storage_options=ast.literal_eval(sys.argv[1]))
        query = table.scan(filter=sys.argv[2])
        print(len(query.to_arrow()), *map(query.counters.get, ["bytes_read", "requests"]))
    """
    with Server(buckets_in(tmp_path)) as server:
        rows, size, requests = map(int, run_python(code, store_options(server), condition).split())
    assert rows == table.count_rows(condition)
    assert size < 1.05 * data_bytes(path)
    assert requests < 150  # one for each column, and a few for each file


def test_a_remote_scan_of_many_columns_takes_as_few_requests_as_one_of_ten(tmp_path):
    requests = {}
    for columns in (10, 1000):
        path = tmp_path / f"tables/{columns}.lance"
        feature_table(path, columns, 10_000_000 // columns)
        with Server(buckets_in(tmp_path)) as server:
            requests[columns] = read(in_store(server, path).scan())[1]["requests"]
    assert requests[1000] <= requests[10] + 5


def test_remote_fragments_behind_a_local_one_are_prefetched(tmp_path):
    rows = pa.table({"a": np.random.default_rng(0).random(2_000_000)})
    (tmp_path / "tables/base").mkdir(parents=True)
    with Server(buckets_in(tmp_path)) as server:
        options = store_options(server)
        base = lance.DatasetBasePath(str(tmp_path / "tables/base"), name="base", id=1)
        lance.write_dataset(rows[:1000], tmp_path / "t", initial_bases=[base])
        lance.write_dataset(
            rows[1000:],
            tmp_path / "t",
            mode="append",
            target_bases=["base"],
            max_rows_per_file=500_000,
        )
        move_base(tmp_path / "t", str(tmp_path / "tables/base"), "s3://tables/base")
        found, _ = read(pennon.open(tmp_path / "t", storage_options=options).scan())
    assert_tables_equal(found, rows)
    assert 4 <= len(server.requests) <= 12


def move_base(path, old, new):
    """Respells it in the latest manifest, padded with slashes to the same length."""
    manifest = min((path / "_versions").glob("*.manifest"))
    manifest.write_bytes(
        manifest.read_bytes().replace(old.encode(), new.ljust(len(old), "/").encode())
    )


def test_a_take_by_row_id_reads_only_the_fragment_that_has_it(tmp_path):
    theirs = feature_table(tmp_path, 4, 60_000, 30, enable_stable_row_ids=True)
    theirs.update({"f1": "f1 + 1"}, where="id % 3 = 0")
    table = pennon.open(tmp_path)
    for name in (tmp_path / "_deletions").iterdir():
        if not name.name.startswith("7-"):
            name.unlink()
    for row_id in (14_001, 14_002):  # one has moved, and the other has not
        rows, counters = read(table.take(row_ids=[row_id], columns=["id"]))
        assert rows["id"].to_pylist() == [row_id]
        assert counters["requests"] <= 6


def metadata_start(file):
    return int.from_bytes(file.read_bytes()[-40:-32], "little")


def test_a_narrow_remote_read_of_wide_files_leaves_the_other_columns_metadata(tmp_path):
    path = tmp_path / "tables/t.lance"
    theirs = feature_table(path, 3000, 60, fragments=3)
    metadata = sum(file.stat().st_size - metadata_start(file) for file in (path / "data").iterdir())
    with Server(buckets_in(tmp_path)) as server:
        table = in_store(server, path)
        rows, narrow = read(table.scan(["f7", "id", "f2990"], filter="id != 5"))
        assert_tables_equal(rows, theirs.to_table(["f7", "id", "f2990"], filter="id != 5"))
        assert narrow["bytes_read"] < 0.6 * metadata
        rows, wide = read(table.scan())
        assert_tables_equal(rows, theirs.to_table())
        assert wide["requests"] <= 3 * 2


@pytest.mark.parametrize("part", ["position", "size", "count of buffers"])
def test_a_narrow_remote_read_meets_damaged_metadata(tmp_path, part):
    path = tmp_path / "tables/t.lance"
    pennon.write(pa.table({f"f{i}": [i, 1] for i in range(2000)}), tmp_path / "tables/own.lance")
    feature_table(path, 2000, 2)
    if part == "count of buffers":
        path = path.with_name("own.lance")
    (file,) = (path / "data").iterdir()
    content = bytearray(file.read_bytes())
    entry = int.from_bytes(content[-32:-24], "little") + 9 * 16
    content[{"position": entry + 5, "size": entry + 13, "count of buffers": -16}[part]] = 1
    file.write_bytes(content)
    with Server(buckets_in(tmp_path)) as server, pytest.raises(pennon.CorruptError):
        in_store(server, path).scan(["f7"]).to_arrow()


@pytest.mark.parametrize("order", [1, -1])
def test_a_page_whose_rows_differ_in_size_is_fetched_once(tmp_path, order):
    """Its rows are far from where their numbers suggest."""
    path, rng = tmp_path / "tables/t.lance", np.random.default_rng(0)
    sizes = np.repeat([1, 50], 100_000)[::order]
    lists = pa.ListArray.from_arrays(np.cumsum([0, *sizes]), rng.random(sizes.sum(), "float32"))
    lance.write_dataset(pa.table({"v": lists}), path)
    code = """
        import ast, sys, pennon
        pennon.configure(threads=1, memory=4 << 20)
        table = pennon.open("s3://tables/t.lance", storage_options=ast.literal_eval(sys.argv[1]))
        query = table.scan()
        print(len(query.to_arrow()), query.counters["bytes_read"])
    """
    with Server(buckets_in(tmp_path)) as server:
        rows, size = map(int, run_python(code, store_options(server)).split())
    assert rows == len(sizes)
    assert size < 1.25 * data_bytes(path)


@pytest.mark.parametrize(("kind", "most"), [("vectors", 1), ("text", 1.5)])
def test_a_long_shuffled_take_seldom_decodes_a_row_again(tmp_path, kind, most):
    """Text is larger than its files suggest, which only the first tasks have to find out."""
    parts = np.random.default_rng(0).integers(97, 123, 5000 * 1000, "uint8")
    values = pa.FixedSizeListArray.from_arrays(parts, 1000)
    if kind == "text":
        values = pa.array(parts.view("S1000")).cast(pa.string())
    table = pa.concat_tables([pa.table({"v": values})] * 32)
    pennon.write(table, tmp_path / "t", max_rows_per_file=30_000)
    code = """
        import random, sys, pennon, pyarrow
        pennon.configure(threads=1)
        query = pennon.open(sys.argv[1]).take(random.Random(0).sample(range(160_000), 160_000))
        print(sum(map(len, pyarrow.RecordBatchReader.from_stream(query))))
        print(query.counters["rows_decoded"])
    """
    rows, decoded = map(int, run_python(code, tmp_path / "t").split())
    assert rows == len(table)
    assert decoded <= most * rows, decoded
