"""Point-in-time joins and latest rows: the rule case by case, what is read, and what is refused."""

import gc
import pickle
import threading
import time
from datetime import date, datetime, timedelta, timezone

import duckdb
import lance
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import pennon
from support import assert_tables_equal, run_python, write_table
from support.remote.folder_store import buckets_in
from support.remote.loopback import Server

HOUR = timedelta(hours=1)


def hours(*values):
    return pa.array([None if v is None else v * 3600 for v in values], pa.timestamp("s"))


def at_hour(hour):
    return datetime(1970, 1, 1) + hour * HOUR


@pytest.fixture
def table_of(tmp_path):
    """Opens a table of these columns, and of `row`, which numbers its rows."""

    def write(options=None, **columns):
        columns = {"row": range(len(columns["at"]))} | columns
        write_table(tmp_path / "t", columns, mode="overwrite", **(options or {}))
        return pennon.open(tmp_path / "t")

    return write


def joined(dataset, entities, **options):
    entities = pa.table(entities) if isinstance(entities, dict) else entities
    options = {"keys": [name for name in ("k", "k2") if name in dataset.schema.names]} | options
    join = dataset.point_in_time_join(entities, ["row"], time="at", **options)
    return join.to_arrow()["row"].to_pylist()


def latest(dataset, **options):
    return dataset.latest(["row"], time="at", **options).to_arrow()["row"].to_pylist()


def test_both_ends_of_the_ttl_match(table_of):
    ds, entities = table_of(at=hours(10)), {"at": hours(9, 10, 12, 13)}
    assert joined(ds, entities) == [None, 0, 0, 0]
    assert joined(ds, entities, ttl=2 * HOUR) == [None, 0, 0, None]
    assert joined(ds, entities, ttl=timedelta(0)) == [None, 0, None, None]
    assert joined(ds, entities, ttl=timedelta.max) == [None, 0, 0, 0]


def test_every_entity_keeps_its_row_and_its_place(table_of):
    ds = table_of(k=["future", "expired", "fresh"], at=hours(99, 1, 9))
    keys = ["fresh", "unknown", "future", "expired", None, "fresh", "fresh"]
    entities = {"k": keys, "at": hours(10, 10, 10, 10, 10, 10, None)}
    assert joined(ds, entities, ttl=2 * HOUR) == [2, None, None, None, None, 2, None]


@pytest.mark.parametrize("kind", [int, str])
def test_composite_keys_compare_as_tuples(table_of, kind):
    ones, elevens = [kind(1), kind(11)], [kind(11), kind(1)]
    ds = table_of(k=ones, k2=elevens, at=hours(1, 1))
    entities = {"k": elevens + ones, "k2": ones + ones, "at": hours(1, 1, 1, 1)}
    assert joined(ds, entities) == [1, 0, None, None]


def test_ties_go_to_the_last_created_and_then_to_the_later_row(table_of):
    ds = table_of({"max_rows_per_file": 2}, at=hours(*[1] * 5), made=hours(3, 5, 5, 2, None))
    entities = {"at": hours(1, 2, 4, 9)}
    assert joined(ds, entities) == [4] * 4
    assert joined(ds, entities, created="made") == [2] * 4
    assert joined(ds, entities, created="made", created_by_entity_time=True) == [None, 3, 0, 2]
    assert (latest(ds), latest(ds, created="made")) == ([4], [2])


def test_a_null_in_the_newest_row_is_not_filled_from_an_older_one(table_of):
    ds = table_of(at=hours(1, 2), value=[7, None])
    join = ds.point_in_time_join(pa.table({"at": hours(3)}), ["row", "value"], time="at")
    assert join.to_arrow().to_pylist() == [{"row": 1, "value": None}]


def test_latest_rows_in_a_window(table_of):
    ds = table_of(k=[2, 1, 1, None, 2, 3], at=hours(5, 1, 3, 3, 9, None))
    assert latest(ds, keys=["k"]) == [2, 4]
    assert latest(ds, keys=["k"], start=at_hour(3), end=at_hour(5)) == [0, 2]
    tokyo = timezone(9 * HOUR)
    assert latest(ds, keys=["k"], end=at_hour(10).replace(tzinfo=tokyo)) == [1]
    assert latest(ds, keys=["k"], start=at_hour(5), end=at_hour(3)) == []
    assert latest(ds, keys=["k"], start=datetime.min, end=datetime.max) == [2, 4]
    assert latest(ds, keys=["k", "at"]) == [0, 1, 2, 4]


@pytest.mark.parametrize("unit", ["s", "ns"])
@pytest.mark.parametrize("their_unit", ["s", "ns"])
def test_the_ends_of_time(table_of, unit, their_unit):
    ticks = [-(2**63), -1, 2**63 - 1]
    ds = table_of(at=pa.array(ticks, pa.timestamp(unit)))
    scale = {"s": 10**9, "ns": 1}
    for tick in ticks:
        seen = [row for row, at in enumerate(ticks) if at * scale[unit] <= tick * scale[their_unit]]
        entities = {"at": pa.array([tick], pa.timestamp(their_unit))}
        assert joined(ds, entities) == [max(seen, default=None)]
        assert joined(ds, entities, ttl=timedelta(0)) == [
            ticks.index(tick) if unit == their_unit else None
        ]


def test_float_keys(table_of):
    ds = table_of(k=[0.0, float("nan"), 2.0**53], at=hours(1, 1, 1))
    assert joined(ds, {"k": [-0.0, -float("nan")], "at": hours(1, 1)}) == [0, 1]
    assert joined(ds, {"k": [2**53, 2**53 + 1], "at": hours(1, 1)}) == [2, None]
    ds = table_of(k=[0, 2**53], at=hours(1, 1))
    assert joined(ds, {"k": [float("nan"), float("inf")], "at": hours(1, 1)}) == [None, None]
    with pytest.raises(pennon.InvalidArgumentError, match="give the column an integer type"):
        joined(ds, {"k": [float(2**53 + 1)], "at": hours(1)})


def test_nested_fields_dates_and_odd_names(table_of):
    owner = [{"a.b": date(2020, 1, 1), "since": at_hour(1)}, None]
    ds = table_of(at=hours(0, 0), **{"it's": owner})
    entities = pa.table({"Day": pa.array([date(2020, 1, 1), None], pa.date64()), "t": hours(1, 1)})
    join = ds.point_in_time_join(
        entities, ["row", "_rowid"], keys={"it's.`a.b`": "day"}, time="it's.since", entity_time="t"
    )
    assert join.to_arrow().to_pydict() == {"row": [0, None], "_rowid": [0, None]}


FRAMES = {
    "pandas": lambda table: table.to_pandas(),
    "categories": lambda table: table.to_pandas().astype({"name": "category"}),
    "polars": pl.from_arrow,
    "duckdb": lambda table: duckdb.connect().from_arrow(table),
    "batch": lambda table: table.to_batches()[0],
    "slice": lambda table: pa.concat_tables([table, table]).combine_chunks().slice(3),
    "reader": lambda table: table.to_reader(max_chunksize=1),
}


@pytest.mark.parametrize("frame", FRAMES)
def test_entities_of_any_host_are_read_once(table_of, frame):
    ds = table_of(k=[1, 2], name=["a", "b" * 20], at=hours(1, 1))
    entities = pa.table({"k": [2, None, 1], "name": ["b" * 20, "a", "a"], "at": hours(1, 1, 1)})
    join = ds.point_in_time_join(FRAMES[frame](entities), ["row"], keys=["k", "name"], time="at")
    del ds
    gc.collect()
    wanted = [1, None, 0]
    assert pa.table(join)["row"].to_pylist() == wanted
    assert join.to_polars()["row"].to_list() == wanted
    assert duckdb.from_arrow(join).fetchall() == [(row,) for row in wanted]


def test_nothing_to_join(table_of):
    ds = table_of(k=["a"], at=hours(1))
    assert joined(ds, {"k": pa.nulls(0), "at": pa.nulls(0)}) == []
    assert joined(ds, {"k": pa.nulls(2), "at": hours(1, 2)}) == [None, None]
    assert joined(ds, {"k": ["a"], "at": pa.nulls(1)}) == [None]
    ds = table_of(k=pa.nulls(1), at=pa.nulls(1))
    assert (joined(ds, {"k": ["a"], "at": hours(1)}), latest(ds, keys=["k"])) == ([None], [])
    ds = table_of(k=pa.array([], pa.string()), at=hours(), row=pa.array([], pa.int64()))
    assert (joined(ds, {"k": ["a"], "at": hours(1)}), latest(ds, keys=["k"])) == ([None], [])
    assert ds.point_in_time_join(pa.table({"at": hours(1)}), [], time="at").to_arrow().shape == (
        1,
        0,
    )


def test_a_declared_shape_holds_for_the_rows_that_are_found(table_of):
    ds = table_of(at=hours(1, 2), v=pa.array([[1, 2], [3]], pa.list_(pa.float32())))
    schema = pa.schema([pa.field("v", pa.list_(pa.float64(), 2), nullable=False)])

    def at(*times):
        return ds.point_in_time_join(pa.table({"at": hours(*times)}), time="at", schema=schema)

    nullable = pa.schema([schema.field("v").with_nullable(True)])
    assert_tables_equal(at(0, 1), pa.table({"v": [None, [1, 2]]}, nullable))
    assert_tables_equal(at(0), pa.table({"v": [None]}, nullable))
    with pytest.raises(pennon.SchemaMismatchError, match=r"version 1 .* length 1, .* with 2"):
        at(2).to_arrow()


def test_a_pin_holds(table_of, tmp_path):
    ds = table_of(at=hours(1))
    write_table(tmp_path / "t", {"row": [1], "at": hours(2)}, mode="append")
    assert (latest(ds), latest(pennon.open(tmp_path / "t"))) == ([0], [1])


def test_large_values_come_in_bounded_batches(table_of):
    ds = table_of(at=hours(1, 2), text=["x" * 3_000_000, "y"])
    join = ds.point_in_time_join(pa.table({"at": hours(*[1, 0, 2] * 15)}), time="at")
    sizes = []
    for batch in join.to_batches():
        assert batch.nbytes < 33 << 20
        sizes += pc.binary_length(batch["text"]).to_pylist()
    assert sizes == [3_000_000, None, 1] * 15


ROWS = 200_000


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A row an hour, for 5,000 keys in turn; once plain and once with indexes."""
    folder, row = tmp_path_factory.mktemp("joins") / "bucket", np.arange(ROWS)
    payload = pa.FixedSizeListArray.from_arrays(np.repeat(row, 64).astype("float32"), 64)
    columns = {"row": row, "k": row % 5000, "at": pa.array(row * 3600, pa.timestamp("s"))}
    write_table(folder / "plain", columns | {"v": payload}, max_rows_per_file=ROWS // 4)
    table = write_table(folder / "indexed", columns, max_rows_per_file=ROWS // 4)
    table.create_scalar_index("k", "BTREE")
    table.create_scalar_index("at", "ZONEMAP")
    return folder


def two_entities(path, columns=None, **options):
    entities = pa.table({"k": [7, 8], "at": hours(100_010, 100_020)})
    join = pennon.open(path).point_in_time_join(entities, columns, keys=["k"], time="at", **options)
    assert join.counters is None
    assert join.to_arrow()["row"].to_pylist() == [100_007, 100_008]
    return join


def test_only_keys_and_times_are_scanned_and_keys_only_in_the_window(history):
    counters = two_entities(history / "plain", ttl=100 * HOUR).counters
    assert ROWS <= counters["rows_decoded"] < ROWS + 1000
    assert counters["bytes_read"] < ROWS * 8
    assert counters["rows_returned"] == 2


def test_indexes_prune_by_key_and_by_time(history):
    by_key = two_entities(history / "indexed")
    assert by_key.counters["rows_decoded"] < 1000
    assert "k_idx (BTREE on k): used" in by_key.explain()
    assert two_entities(history / "indexed", use_index=False).counters["rows_decoded"] > ROWS
    recent = pennon.open(history / "indexed").latest(time="at", start=at_hour(ROWS - 10))
    assert recent.to_arrow()["row"].to_pylist() == [ROWS - 1]
    assert recent.counters["rows_decoded"] < ROWS / 10


def test_a_missing_index_is_passed_over(table_of, tmp_path):
    table_of(k=[1, 2], at=hours(1, 1))
    lance.dataset(tmp_path / "t").create_scalar_index("k", "BTREE")
    (tmp_path / "t/_indices").rename(tmp_path / "gone")
    assert joined(pennon.open(tmp_path / "t"), {"k": [2], "at": hours(1)}) == [1]


def test_explain(history):
    join = two_entities(history / "plain", ["row"], ttl=100.5 * HOUR, filter="row > 5")
    lines = [" ".join(line.split()) for line in join.explain().splitlines()]
    assert lines[0] == f"point-in-time join of {history / 'plain'}"
    assert lines[2:7] == [
        "columns row",
        "keys k",
        "newest by at, then table order",
        "entities 2, with 2 distinct keys",
        "ttl 361800 s",
    ]
    assert "> 5 AND" in lines[7] and "1981-05-25 21:30:00" in lines[7]
    assert repr(join).startswith("<pennon.Join")


def many_entities(count):
    row = np.random.default_rng(0).integers(0, ROWS, count)
    return pa.table({"k": row % 5000, "at": pa.array(row * 3600, pa.timestamp("s")), "row": row})


@pytest.fixture
def remote(history):
    """Opens a table of the bucket through a server."""
    with Server(buckets_in(history.parent)) as server:
        options = {"aws_endpoint": server.url, "allow_http": "true", "aws_skip_signature": "true"}
        yield lambda name: pennon.open(f"s3://bucket/{name}", storage_options=options)


def test_the_batches_of_a_remote_join_share_what_is_fetched(history, remote):
    entities = many_entities(3000)
    entities = entities.set_column(
        0, "k", pc.if_else(pc.less(entities["k"], 50), -1, entities["k"])
    )
    options = {"keys": ["k"], "time": "at", "batch_size": 100}
    join = remote("plain").point_in_time_join(entities, **options)
    rows = join.to_arrow()
    assert_tables_equal(
        rows, pennon.open(history / "plain").point_in_time_join(entities, **options)
    )
    assert rows["row"].null_count and max(map(len, rows.to_batches())) == 100
    stored = sum(file.stat().st_size for file in (history / "plain/data").iterdir())
    assert join.counters["bytes_read"] < 1.2 * stored
    assert join.counters["requests"] < 80


def test_remote_rows_that_are_too_many_to_hold_at_once(history, remote):
    """Their dictionaries overflow the keys of one, as large values overflow the budget."""
    for part in range(3):
        words = pa.array([f"{part} {i}" for i in range(100)])
        column = pa.DictionaryArray.from_arrays(pa.array(range(100), pa.int8()), words)
        write_table(history / "words", {"word": column}, mode="append" if part else "create")
    order = np.random.default_rng(0).integers(0, 300, 900)
    rows = remote("words").take(order, batch_size=50).to_arrow()
    assert rows["word"].to_pylist() == [f"{row // 100} {row % 100}" for row in order]


def test_the_columns_are_read_no_further_ahead_than_the_budget(history):
    script = f"""
        import time, pennon
        pennon.configure(threads=4, memory=1 << 20)
        ds = pennon.open({str(history / "plain")!r})
        entities = ds.scan(["k", "at"], limit=100_000)
        join = ds.point_in_time_join(entities, keys=["k"], time="at", batch_size=5000)
        batches = join.to_batches()
        next(batches)
        time.sleep(0.2)
        print(join.counters["rows_scanned"], sum(map(len, batches)))
    """
    assert run_python(script).split() == [str(ROWS + 5000), "95000"]


def test_cancel_ends_a_join_in_its_search_and_in_its_take(history):
    ds, entities = pennon.open(history / "plain"), many_entities(10_000)
    join = ds.point_in_time_join(entities, ["row"], keys=["k"], time="at", batch_size=100)
    batches = join.to_batches()
    next(batches)
    join.cancel()
    with pytest.raises(pennon.CancelledError):
        next(batches)
    assert join.to_arrow()["row"].equals(entities["row"])

    slow = "md5(" * 200 + "CAST(row AS string)" + ")" * 200 + " != ''"
    join = ds.latest(time="at", filter=slow)

    def cancel_once_begun():
        while not (join.counters and join.counters["rows_to_scan"]):
            time.sleep(0.001)
        join.cancel()

    threading.Thread(target=cancel_once_begun).start()
    with pytest.raises(pennon.CancelledError):
        join.to_arrow()
    assert join.counters["rows_scanned"] < ROWS


ENTITIES = pa.table({"k": [1], "at": hours(1), "text": ["x"], "list": [[1]]})
REFUSALS = [
    ({"keys": ["nope"]}, "no column 'nope'"),
    ({"keys": ["row"]}, "entities: .*no column 'row'"),
    ({"keys": ["list"]}, "'list' is list<.*>, which cannot be a key"),
    ({"keys": {"k": "text"}}, "'text' is string, which does not compare with the table's int64"),
    ({"keys": {"k": "list"}}, "does not compare"),
    ({"time": "k"}, "'k' is int64, not a timestamp or a date"),
    ({"time": None}, "name the table's time column"),
    ({"created": "k"}, "'k' is int64, not a timestamp or a date"),
    ({"entity_time": "text"}, "entities: the time 'text' is string"),
    ({"ttl": -timedelta(microseconds=1)}, "ttl must not be negative"),
    ({"created_by_entity_time": True}, "needs the name of the created column"),
    ({"filter": "nope > 1"}, "no column 'nope'"),
    ({"filter": "k"}, "int64"),
    ({"entities": ENTITIES.append_column("at", hours(2))}, "two columns named 'at'"),
    ({"entities": pa.chunked_array([[1]])}, "must be a table"),
]


@pytest.mark.parametrize(("options", "message"), REFUSALS)
def test_a_wrong_request_is_refused_at_once(table_of, options, message):
    ds = table_of(k=[1], at=hours(1), list=[[1]])
    with pytest.raises(pennon.InvalidArgumentError, match=message):
        ds.point_in_time_join(**{"entities": ENTITIES, "time": "at"} | options)


def test_arguments_of_the_wrong_type(table_of):
    ds = table_of(k=[1], at=hours(1))
    for options in [{"entities": {"at": [1]}}, {"keys": "k"}, {"keys": {"k": 1}}, {"ttl": 5}]:
        with pytest.raises(TypeError, match="must be"):
            ds.point_in_time_join(**{"entities": ENTITIES, "time": "at"} | options)
    for start in ["2020-01-01", date(2020, 1, 1), pd.NaT]:
        with pytest.raises(TypeError, match="start must be a datetime"):
            ds.latest(time="at", start=start)


def test_a_join_pickles(table_of):
    ds = table_of(k=[1, 1], at=hours(1, 0))
    for join in ds.latest(time="at", keys=["k"]), ds.point_in_time_join(ENTITIES, time="at"):
        assert_tables_equal(pickle.loads(pickle.dumps(join)).to_arrow(), join.to_arrow())


def test_a_failure_of_the_entities_is_passed_on(table_of):
    def batches():
        yield from ENTITIES.to_batches()
        raise ValueError("the warehouse is closed")

    with pytest.raises(pennon.StorageError, match=r"entities: .*the warehouse is closed"):
        joined(table_of(at=hours(1)), pa.RecordBatchReader.from_batches(ENTITIES.schema, batches()))
