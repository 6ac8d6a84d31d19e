"""What a write takes: every form of Arrow data, and Python's own."""

import datetime as dt
from decimal import Decimal

import duckdb
import lance
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pytest
from lance.file import LanceFileReader

import pennon
from support import assert_tables_equal, run_python
from support.build import sanitizer_environment

ROWS = pa.table({"id": [1, 2, 3], "name": ["a", None, "c"]})
WORDS = ["a", None, "", "a word that is too long for its view", "é"] * 60
LISTS = [[1, None], None, [], [2, 3, 4]] * 75


def files_of(path):
    return sorted(file for file in path.rglob("*") if file.is_file())


def assert_holds(ds, rows):
    assert_tables_equal(ds.scan(), rows, check_metadata=False)
    assert_tables_equal(lance.dataset(ds.uri).to_table(), rows, check_metadata=False)


def overlapping_views(kind):
    """Out of order, with items that two rows share."""
    views = pa.ListViewArray if kind is pa.list_view else pa.LargeListViewArray
    values = pa.array(["x", "y", None, "z"]).dictionary_encode()
    nulls = pa.array([False, False, True, False] * 75)
    return views.from_arrays([2, 0, 1, 1] * 75, [2, 3, 3, 0] * 75, values, mask=nulls)


TEXT_KEYS = pa.dictionary(pa.int32(), pa.string())
RUNS = pc.run_end_encode(pa.array(["a"] * 100 + [None] * 50 + ["b"] * 150))
FORMS = {
    "string_view": (pa.array(WORDS, pa.string_view()), pa.string()),
    "binary_view": (pa.array(WORDS, pa.binary_view()), pa.binary()),
    "list_view": (pa.array(LISTS, pa.list_view(pa.int8())), pa.list_(pa.int8())),
    "overlapping": (overlapping_views(pa.list_view), pa.list_(TEXT_KEYS)),
    "large_overlapping": (overlapping_views(pa.large_list_view), pa.large_list(TEXT_KEYS)),
    "runs": (RUNS, pa.string()),
    "short_runs": (pc.run_end_encode(pa.array(range(300)), run_end_type=pa.int16()), pa.int64()),
    "runs_of_lists": (
        pa.RunEndEncodedArray.from_arrays([90, 200, 300], [[1, 2], None, [3]]),
        pa.list_(pa.int64()),
    ),
    "runs_of_keys": (
        pa.RunEndEncodedArray.from_arrays([90, 200, 300], pa.array(["a", None, "b"], TEXT_KEYS)),
        TEXT_KEYS,
    ),
    "runs_in_a_struct": (pa.StructArray.from_arrays([RUNS], ["r"]), pa.struct({"r": pa.string()})),
    "decimal32": (
        pa.array([Decimal("-1.25"), None, Decimal(7)] * 100, pa.decimal32(5, 2)),
        pa.decimal128(5, 2),
    ),
    "decimal64": (pa.array([Decimal(-(10**17))] * 300, pa.decimal64(18)), pa.decimal128(18)),
    "null_values": (pa.array(WORDS).dictionary_encode(null_encoding="encode"), TEXT_KEYS),
    "ordered": (pa.array(WORDS, pa.dictionary(pa.int32(), pa.string(), True)), TEXT_KEYS),
    "sorted_map": (
        pa.array([[(1, "a")], None, []] * 100, pa.map_(pa.int8(), pa.string(), keys_sorted=True)),
        pa.map_(pa.int8(), pa.string()),
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_is_stored_as_its_plain_type(tmp_path, form):
    given, plain = FORMS[form]
    chunks = pa.chunked_array([given, given[3:3], given[97:205]])
    ds = pennon.write(pa.table({"c": chunks}), tmp_path)
    assert_holds(ds, pa.table({"c": pa.array(chunks.to_pylist(), plain)}))


def test_the_bytes_under_a_null_need_not_be_text(tmp_path):
    buffers = [b"\x05", np.array([0, 1, 3, 4], np.int32), b"a\xff\xfeb"]
    text = pa.Array.from_buffers(pa.string(), 3, [*map(pa.py_buffer, buffers)])
    assert_holds(pennon.write(pa.table({"c": text}), tmp_path), pa.table({"c": ["a", None, "b"]}))


def test_text_that_is_not_utf8_is_refused(tmp_path):
    text = pa.array([b"\xff"]).view(pa.string())
    with pytest.raises(pennon.InvalidArgumentError, match=r"column 'c'.*not UTF-8"):
        pennon.write(pa.table({"c": text}), tmp_path)


def test_each_chunk_may_have_its_own_dictionary(tmp_path):
    kind = pa.dictionary(pa.int16(), pa.string())
    chunks = [pa.array([f"{chunk}-{i % 50}" for i in range(200)], kind) for chunk in range(5)]
    rows = pa.table({"c": pa.chunked_array(chunks)})
    assert_holds(pennon.write(rows, tmp_path), rows)


def test_chunks_may_have_more_values_together_than_their_keys_can_count(tmp_path):
    kind = pa.dictionary(pa.int8(), pa.string())
    chunks = [pa.array([f"{chunk}-{i}" for i in range(100)], kind) for chunk in range(4)]
    rows = pa.table({"c": pa.chunked_array(chunks)})
    ds = pennon.write(rows, tmp_path)
    assert_tables_equal(ds.scan(), rows)
    assert_tables_equal(lance.dataset(tmp_path).to_table(batch_size=100), rows)


@pytest.mark.parametrize("keys", [pa.int8(), pa.uint16(), pa.int32()], ids=str)
@pytest.mark.parametrize(
    "given", [pa.string(), pa.string_view(), pa.dictionary(pa.uint32(), pa.large_string())], ids=str
)
def test_plain_values_go_into_dictionary_columns(tmp_path, keys, given):
    def table(words, text):
        return pa.table(
            {
                "id": range(len(words)),
                "word": pa.array(words, text),
                "in": pa.array([w and {"words": [w, None]} for w in words], nested(text)),
                "size": pa.array([w and len(w) for w in words], pa.int16()),
            }
        )

    def nested(text):
        return pa.struct({"words": pa.list_(text)})

    kind = pa.dictionary(keys, pa.string())
    schema = pa.schema(
        {
            "id": pa.int64(),
            "word": kind,
            "in": nested(kind),
            "size": pa.dictionary(keys, pa.int64()),
        }
    )
    words = [None if i % 7 == 0 else f"word {i // 5}" for i in range(600)]
    rows = table(words, given)
    ds = pennon.write(rows[:500], tmp_path, schema=schema).upsert(rows[450:])
    assert pa.schema(ds.schema) == schema
    for reader in (
        pa.RecordBatchReader.from_stream(ds.scan()),
        lance.dataset(tmp_path).to_batches(batch_size=50),
    ):
        found = [row for batch in reader for row in batch.to_pylist()]
        assert sorted(found, key=lambda row: row["id"]) == rows.to_pylist()


def test_plain_values_that_are_too_many_for_keys_of_one_byte_are_refused(tmp_path):
    def words(count):
        return pa.table({"word": [str(i % count) for i in range(5000)]})

    schema = pa.schema({"word": pa.dictionary(pa.int8(), pa.string())})
    ds = pennon.write(words(128), tmp_path, schema=schema)
    with pytest.raises(pennon.SchemaMismatchError, match="'word' has over 128 distinct .* wider"):
        ds.append(words(129))
    assert len(files_of(tmp_path / "data")) == 1


def test_pages_end_at_multiples_of_1024_rows(tmp_path):
    """The size of a page of plain vectors tells its rows."""
    items = np.random.default_rng(0).random(20_000 * 128, np.float32)
    rows = pa.table({"vector": pa.FixedSizeListArray.from_arrays(items, 128)})
    assert_holds(pennon.write(rows.to_reader(max_chunksize=701), tmp_path), rows)
    (file,) = tmp_path.glob("data/*")
    pages = LanceFileReader(str(file)).metadata().columns[0].pages
    assert [page.buffers[0].size / 512 % 1024 for page in pages] == [0, 0, 20_000 % 1024]


def test_what_lies_under_a_null_gets_no_entry_in_a_dictionary(tmp_path):
    hidden = pa.StructArray.from_arrays([["a", "hush"]], ["w"], mask=pa.array([False, True]))
    schema = pa.schema({"s": pa.struct({"w": TEXT_KEYS})})
    ds = pennon.write(pa.table({"s": hidden}), tmp_path, schema=schema)
    assert ds.scan().to_arrow()["s"].to_pylist() == [{"w": "a"}, None]
    assert not any(b"hush" in file.read_bytes() for file in tmp_path.glob("data/*"))
    with pytest.raises(pennon.SchemaMismatchError, match="'s.w' is int64"):
        ds.append(pa.table({"s": [{"w": 1}]}))


@pytest.mark.parametrize("empty", [ROWS[:0], pa.RecordBatchReader.from_batches(ROWS.schema, [])])
def test_no_rows_make_a_table_without_files(tmp_path, empty):
    ds = pennon.write(empty, tmp_path)
    assert_holds(ds, ROWS[:0])
    assert files_of(tmp_path / "data") == []
    assert_holds(ds.append([]).append(ROWS), ROWS)


def test_one_giant_batch_takes_little_memory(tmp_path):
    """A run stands for 400 MB."""
    code = """
        import resource, sys, pennon, pyarrow as pa
        pennon.configure(threads=2, memory=16 << 20)
        runs = pa.RunEndEncodedArray.from_arrays([8000], [b"x" * 50_000])
        pennon.write(pa.table({"c": runs[:200]}), sys.argv[1], compression="small")
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        ds = pennon.write(pa.table({"c": runs}), sys.argv[1], mode="append", compression="small")
        print(ds.count_rows(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    """
    rows, kilobytes = map(int, run_python(code, tmp_path).split())
    assert rows == 8200
    assert kilobytes < 100_000 or sanitizer_environment()  # which keeps what is freed


def test_a_huge_row_among_small_ones(tmp_path):
    rows = pa.table({"c": [b"a"] * 500 + [bytes(9 << 20)] * 2 + [None, b"b"] * 100})
    assert_holds(pennon.write(rows, tmp_path), rows)


SOURCES = {
    "batch": lambda _: ROWS.to_batches()[0],
    "reader": lambda _: ROWS.to_reader(1),
    "batches": lambda _: (batch for batch in ROWS.to_batches(2)),
    "frames": lambda _: [ROWS[:1].to_pandas(), ROWS[1:].to_pandas()],
    "pandas": lambda _: ROWS.to_pandas().set_axis([7, 3, 5]),
    "pandas_index": lambda _: ROWS.to_pandas().set_index("name"),
    "polars": lambda _: pl.DataFrame(ROWS),
    "lazy": lambda _: pl.DataFrame(ROWS).lazy(),
    "dataset": lambda _: pyarrow.dataset.dataset(ROWS),
    "scanner": lambda _: pyarrow.dataset.dataset(ROWS).scanner(),
    "duckdb": lambda _: duckdb.connect().from_arrow(ROWS),
    "query": lambda path: pennon.write(ROWS, path).scan(),
    "pennon": lambda path: pennon.write(ROWS, path),
    "pylance": lambda path: lance.write_dataset(ROWS, path),
    "dicts": lambda _: [{"id": 1, "name": "a"}, {"id": 2}, {"name": "c", "id": 3}],
    "columns": lambda _: {"id": np.array([1, 2, 3]), "name": ["a", None, "c"]},
}


@pytest.mark.parametrize("source", SOURCES)
def test_a_source_creates_and_appends(tmp_path, source):
    ds = pennon.write(SOURCES[source](tmp_path / "first"), tmp_path / "table")
    ds = ds.append(SOURCES[source](tmp_path / "second"))
    assert ds.scan().to_arrow().to_pylist() == ROWS.to_pylist() * 2


def test_a_key_that_only_a_later_dict_has_is_a_column(tmp_path):
    ds = pennon.write([{"a": 1}, {"b": "x"}], tmp_path)
    assert_holds(ds, pa.table({"a": [1, None], "b": [None, "x"]}))


TYPED = pa.schema(
    {
        "n": pa.int8(),
        "v": pa.list_(pa.float32(), 2),
        "at": pa.timestamp("s"),
        "s": pa.list_(pa.struct({"day": pa.date32()})),
    }
)


def test_dicts_take_the_tables_types(tmp_path):
    row = {"n": 1, "v": [0.5, 2], "at": dt.datetime(2025, 1, 2), "s": [{"day": dt.date.min}]}
    pennon.write([row], tmp_path, schema=TYPED).append([row])
    ds = pennon.write([row], tmp_path, mode="append")
    assert_holds(ds, pa.Table.from_pylist([row] * 3, TYPED))


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"n": 300, "v": [1]}, "'n': .*; 'v': "),
        ({"n": 1.5}, "'n': "),
        ({"v": "12"}, "a str is no"),
        ({"other": 1}, "'other' is not in the table"),
        ({"s": [{"night": 1}]}, "the key 'night' is not in the table"),
        ({"s": [{"day": dt.datetime(2025, 1, 2, 3)}]}, "cannot hold"),
        ({"at": dt.datetime(2025, 1, 2, microsecond=5)}, "cannot hold"),
        ({"at": dt.datetime(2025, 1, 2, tzinfo=dt.timezone.utc)}, "cannot hold"),
    ],
)
def test_dicts_lose_nothing(tmp_path, row, words):
    with pytest.raises(pennon.SchemaMismatchError, match=words):
        pennon.write([row], tmp_path, schema=TYPED)


@pytest.mark.parametrize("data", [7, "text", None, [1, 2], [ROWS, {"id": 1}], [{"id": 1}, ROWS]])
def test_what_is_no_data_is_a_type_error(tmp_path, data):
    with pytest.raises(TypeError, match="must be"):
        pennon.write(data, tmp_path)
    assert files_of(tmp_path) == []


def test_a_batch_of_another_schema_is_not_misread(tmp_path):
    other = pa.record_batch({"id": [1.5], "name": ["x"]})
    reader = pa.RecordBatchReader.from_batches(ROWS.schema, [*ROWS.to_batches(), other])
    with pytest.raises(pennon.SchemaMismatchError, match="id: double"):
        pennon.write(reader, tmp_path)
    assert files_of(tmp_path) == []


@pytest.mark.parametrize("failure", [ZeroDivisionError, KeyboardInterrupt])
def test_what_the_source_raises_reaches_the_caller_and_leaves_no_file(tmp_path, failure):
    def batches():
        yield from ROWS.to_batches(1)
        raise failure

    with pytest.raises(failure):
        pennon.write(batches(), tmp_path, max_rows_per_file=2)
    assert files_of(tmp_path) == []


def test_ctrl_c_stops_a_write_and_leaves_no_file(tmp_path):
    """The signal is sent by another thread once a file is there, so the GIL is free meanwhile."""
    code = """
        import os, pathlib, signal, sys, threading, time, pennon, pyarrow as pa
        def interrupt():
            while not any(pathlib.Path(sys.argv[1]).glob("data/*.lance")):
                time.sleep(0.005)
            os.kill(os.getpid(), signal.SIGINT)
        endless = pa.table({"c": pa.RunEndEncodedArray.from_arrays([2**40], [1])})
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=interrupt).start()
        try:
            pennon.write(endless, sys.argv[1])
        except KeyboardInterrupt:
            print("stopped")
    """
    assert run_python(code, tmp_path) == "stopped\n"
    assert files_of(tmp_path) == []
