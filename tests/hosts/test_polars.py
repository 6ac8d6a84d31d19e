"""pennon.polars, against Polars itself on the same rows in memory."""

import math
import operator
import pickle
import random
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import lance
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from polars import col
from polars.testing import assert_frame_equal

import pennon
from pennon._source import source_of
from pennon.polars import _Reader, scan_lance, scan_nearest
from support import rounds, run_python, write_table
from support.hosts import AWKWARD, FIELDS, TEXTS, awkward_table, plain_table, watching_reads

both_engines = pytest.mark.parametrize("engine", ["in-memory", "streaming"])
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
COMPARISONS += [pl.Expr.eq_missing, pl.Expr.ne_missing]
NUMBERS = ["i8", "i64", "u64", "f32", "f64", "g64", "dec", "wide"]
LOOSE_NUMBERS = [0, 1, 300, -1, 0.1, 0.07, 1.5, -0.0, 2.0**53, 16777217, Decimal("0.105"), math.nan]
LOOSE_TIMES = [date(2023, 11, 14), datetime(2023, 11, 14, 22, 13, 20), datetime(1970, 1, 1)]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    path, table = tmp_path_factory.mktemp("awkward"), awkward_table()
    write_table(path, table, max_rows_per_file=150)
    return path, pl.DataFrame(table)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    path = tmp_path_factory.mktemp("plain")
    write_table(path, plain_table(), max_rows_per_file=300)
    return path


def random_test(rng):
    name = rng.choice(list(AWKWARD))
    value = col(name)
    if rng.random() < 0.15:
        field, name = rng.choice(list(FIELDS.items()))
        value = col("st").struct.field(field)
    pool = pl.Series(pa.array(AWKWARD[name][1], AWKWARD[name][0]))

    def literal():
        if name in NUMBERS and rng.random() < 0.4:
            return rng.choice([*map(pl.lit, LOOSE_NUMBERS), *map(col, NUMBERS)])
        if name in ("naive", "coarse", "day") and rng.random() < 0.4:
            return rng.choice(LOOSE_TIMES)
        i = rng.randrange(len(pool))
        if pool.dtype.is_temporal():
            return pl.lit(pool.to_physical()[i], pl.Int64).cast(pool.dtype)
        return pl.lit(pool[i])

    def items():
        return pool.extend_constant(None, 1).sample(rng.randrange(4), seed=rng.randrange(99))

    text, part = col(rng.choice(["text", "large"])).str, rng.choice(TEXTS)
    return rng.choice(
        [lambda: rng.choice(COMPARISONS)(value, literal())] * 6
        + [lambda: value.is_in(items().implode(), nulls_equal=rng.random() < 0.3)] * 2
        + [
            lambda: value.is_between(literal(), literal(), rng.choice(["both", "left", "none"])),
            lambda: rng.choice([value, col("st"), col("items")]).is_null(),
            lambda: rng.choice([value.is_not_null(), col("flag"), col("f32").is_nan()]),
            lambda: rng.choice([text.starts_with(part), text.ends_with(part)]),
            lambda: text.contains(part, literal=part == "\\" or rng.random() < 0.5),
            lambda: rng.choice([col("items").list.contains(1), col("i8") + 1 > 0]),
            lambda: rng.choice([col("i8") % 3 == 2, col("f64").round() == 0, col("i64") // 2 < 0]),
        ]
    )()


def random_predicate(rng, depth):
    if depth == 0 or rng.random() < 0.3:
        return random_test(rng)
    a, b = random_predicate(rng, depth - 1), random_predicate(rng, depth - 1)
    choices = [a & b, a & b, a | b, a | b, ~a, a ^ b, pl.any_horizontal(a, b)]
    return rng.choice([*choices, pl.when(a).then(b).otherwise(col("flag"))])


@both_engines
@pytest.mark.parametrize("seed", range(rounds(3)))
def test_random_predicates_keep_the_rows_that_polars_keeps(awkward, engine, seed):
    path, frame = awkward
    rng, scan = random.Random(f"{engine}{seed}"), scan_lance(path)
    compared = wholly_pushed = 0
    for _ in range(100):
        predicate = random_predicate(rng, 2)
        try:
            expected = frame.lazy().filter(predicate).select("id").collect(engine=engine)
        except pl.exceptions.PolarsError:  # types that do not compare
            continue
        with watching_reads() as reads:
            found = scan.filter(predicate).select("id").collect(engine=engine)
        assert found["id"].to_list() == expected["id"].to_list(), predicate
        compared += 1
        wholly_pushed += reads.total("rows_returned") == found.height
    assert compared > 75 and wholly_pushed > compared / 2


@both_engines
def test_every_column_arrives_as_polars_would_import_it(awkward, engine):
    path, frame = awkward
    assert scan_lance(path).collect_schema() == frame.schema
    assert_frame_equal(scan_lance(path).collect(engine=engine), frame)
    assert_frame_equal(scan_lance(path).filter(col("id") < 0).collect(engine=engine), frame.clear())


PUSHED = [
    col("id") >= 990,
    col("price") < 2.6,
    col("price").is_between(-math.inf, 1),
    (col("price") < math.nan) & (col("id") < 5),
    col("id") == col("price"),
    col("id").is_in([1, 500, 2000, None]),
    col("name").is_in(["item 1", None], nulls_equal=True),
    col("id").is_between(10, 20),
    col("name").is_null(),
    col("name").str.starts_with("item 12"),
    col("name").str.ends_with("99"),
    col("name").str.contains("m 99"),
    col("name").str.contains("99", literal=True),
    col("st").struct.field("x") == 7,
    (col("id") < 3) | (col("name") == "item 501"),
    ~((col("id") > 3) & col("name").is_not_null()),
    pl.any_horizontal(col("id") == i for i in range(0, 1000, 3)),
]


@both_engines
@pytest.mark.parametrize("predicate", PUSHED, ids=range(len(PUSHED)))
def test_only_the_matching_rows_leave_pennon(plain, engine, predicate):
    expected = pl.DataFrame(plain_table()).filter(predicate)
    with watching_reads() as reads:
        assert_frame_equal(scan_lance(plain).filter(predicate).collect(engine=engine), expected)
    assert 0 < reads.total("rows_returned") == expected.height < 1000


@pytest.mark.parametrize(
    "predicate",
    [
        col("dec").is_between(0.05, 0.07),
        col("dec") < 1,
        col("wide") > Decimal("0.1"),
        col("day") >= date(2023, 11, 14),
        col("naive") > datetime(2023, 11, 14),
        col("tokyo") > datetime(2023, 11, 15, tzinfo=ZoneInfo("Asia/Tokyo")),
        col("span") > timedelta(0),
        col("clock") > datetime.min.time(),
        col("coded") == "a\0b",
        col("bytes") == b"\xff'",
        col("i8") == col("i64"),
        col("f32") == col("f64"),
        col("items").list.contains(2),
        *(col(name) == "' OR '1'='1" for name in AWKWARD if " " in name),
    ],
    ids=str,
)
def test_each_type_is_pushed(awkward, predicate):
    path, frame = awkward
    with watching_reads() as reads:
        found = scan_lance(path).filter(predicate).collect()
    assert_frame_equal(found, frame.filter(predicate))
    assert 0 < reads.total("rows_returned") == found.height


@both_engines
def test_an_unknown_node_is_dropped_only_as_a_conjunct(plain, engine):
    known, unknown = col("id") < 100, col("id").hash() % 2 == 0
    cases = [(known & unknown, 100), (known | unknown, 1000), (~(known & unknown), 1000)]
    for predicate, read in cases:
        with watching_reads() as reads:
            found = scan_lance(plain).filter(predicate).collect(engine=engine)
        assert_frame_equal(found, pl.DataFrame(plain_table()).filter(predicate))
        assert reads.total("rows_returned") == read


def test_a_predicate_too_deep_for_the_dialect_is_left_to_polars(plain):
    predicate = col("id") < 5
    for i in range(150):
        predicate = (predicate | (col("id") == i + 500)) & (col("id") != i + 10)
    found = scan_lance(plain).filter(predicate).collect()
    assert_frame_equal(found, pl.DataFrame(plain_table()).filter(predicate))


@both_engines
def test_projection_and_limit_are_pushed(plain, engine):
    with watching_reads() as reads:
        found = scan_lance(plain).select("price", "id").head(7).collect(engine=engine)
    assert found.rows() == [(i / 4, i) for i in range(7)]
    assert reads.columns == {"id", "price"} and reads.total("rows_returned") == 7
    assert scan_lance(plain).select(pl.len()).collect(engine=engine).item() == 1000


@both_engines
@pytest.mark.parametrize("predicate", [col("id") >= 55, col("id").cast(pl.Float32).sqrt() > 7.4])
def test_a_filter_and_a_limit_apply_in_the_order_written(plain, engine, predicate):
    scan = scan_lance(plain).select("id")
    assert scan.head(60).filter(predicate).collect(engine=engine)["id"].to_list() == [
        *range(55, 60)
    ]
    assert scan.filter(predicate).head(3).collect(engine=engine)["id"].to_list() == [55, 56, 57]


@both_engines
@pytest.mark.parametrize(
    "ask",
    [
        lambda rows: rows.sort("f64", "id").head(5),
        lambda rows: rows.filter(col("i8") > 0).top_k(5, by="id").sort("id"),
        lambda rows: rows.filter(col("i8") > 0).slice(3, 5),
        lambda rows: rows.with_row_index().filter(col("i8") > 0).tail(5),
        lambda rows: rows.join(rows.head(9).select("f64"), on="f64", how="semi").sort("id"),
        lambda rows: pl.concat([rows.filter(col("flag")), rows.filter(~col("flag")).head(2)]),
    ],
)
def test_the_work_that_polars_derives_from_a_plan(awkward, engine, ask):
    path, frame = awkward
    found, expected = (
        ask(rows).collect(engine=engine) for rows in (scan_lance(path), frame.lazy())
    )
    assert_frame_equal(found, expected)


def test_a_scan_streams(plain):
    reader = _Reader(source_of(pennon.open(plain).scan(batch_size=10), {}))
    with watching_reads() as reads:
        frames = reader(["id"], None, None, None)
        assert next(frames)["id"].to_list() == list(range(10))
        assert reads.total("rows_returned") == 10
        assert sum(frame.height for frame in frames) == 990


def test_a_python_function_in_a_predicate(plain):
    is_odd = col("id").map_batches(lambda ids: ids % 2 == 1, pl.Boolean, is_elementwise=True)
    assert scan_lance(plain).filter(is_odd, col("id") < 6).collect()["id"].to_list() == [1, 3, 5]


def test_a_name_is_never_a_pattern(tmp_path):
    vectors = pa.array([[0]], pa.list_(pa.float32(), 1))
    write_table(tmp_path, {"*": [1], "^v$": [2], "`v`": [3], "v": vectors})
    hits = scan_nearest(tmp_path, vector_column="v", query=[0])
    assert hits.select(pl.nth(0, 1, 2)).collect().rows() == [(1, 2, 3)]
    assert scan_lance(tmp_path).select("`v`").filter(col("`v`") == 3).collect().item() == 3


def test_a_pushed_predicate_uses_a_scalar_index(tmp_path):
    table = write_table(tmp_path, {"x": np.arange(50_000) / 10})
    table.create_scalar_index("x", "BTREE")
    with watching_reads() as reads:
        assert scan_lance(tmp_path).filter(col("x") == 0.1).collect().item() == 0.1
    assert reads.total("rows_decoded") < 10_000


@both_engines
@pytest.mark.parametrize("zone", [None, "UTC", "America/New_York"])
def test_hourly_timestamps(tmp_path, engine, zone):
    hours = [datetime(2024, 3, 8, tzinfo=timezone.utc) + timedelta(hours=i) for i in range(100)]
    times = pa.array(hours, pa.timestamp("ns", zone))
    write_table(tmp_path, {"t": times})
    bound = times.cast(pa.timestamp("us", zone))[50].as_py()
    with watching_reads() as reads:
        found = scan_lance(tmp_path).filter(col("t") > bound).collect(engine=engine)
    assert found.height == reads.total("rows_returned") == 49


def test_any_pin_and_any_source(tmp_path):
    catalog = pennon.Catalog("dir", root=str(tmp_path))
    tmp_path /= "items.lance"
    first = write_table(tmp_path, {"id": [1]})
    first.tags.create("one", 1)
    write_table(tmp_path, {"id": [2]}, mode="append")
    lance.write_dataset(pa.table({"id": [9]}), first.create_branch("side", 1), mode="append")
    latest, committed = scan_lance(tmp_path), pennon.open(tmp_path).versions()[0]["timestamp"]
    write_table(tmp_path, {"id": [3]}, mode="append")
    for ids, frame in [
        ([1, 2], latest),
        ([1], scan_lance(str(tmp_path), version=1)),
        ([1], scan_lance(tmp_path.as_uri(), tag="one")),
        ([1], scan_lance(tmp_path, as_of=committed + timedelta(microseconds=1))),
        ([1, 9], scan_lance(tmp_path, branch="side")),
        ([1], scan_lance(pennon.open(tmp_path, version=1))),
        ([1], scan_lance(lance.dataset(tmp_path, version=1))),
        ([1, 9], scan_lance(lance.dataset(tmp_path).checkout_version(("side", 2)))),
        ([1, 9], scan_lance(lance.dataset(tmp_path / "tree/side"))),
        ([1, 2], scan_lance(lance.dataset(tmp_path / "tree/side").checkout_version((None, 2)))),
        ([1], scan_lance(catalog=catalog, table=tmp_path.stem, version=1)),
        ([1, 2], pickle.loads(pickle.dumps(latest))),
    ]:
        assert frame.collect()["id"].to_list() == ids


def test_a_source_that_would_be_misread_is_refused(plain):
    for pinned in pennon.open(plain), pennon.open(plain).scan(), lance.dataset(plain):
        with pytest.raises(pennon.InvalidArgumentError, match="takes no version"):
            scan_lance(pinned, version=1)
    with pytest.raises(pennon.InvalidArgumentError, match="default_scan_options"):
        scan_lance(lance.dataset(plain, default_scan_options={"filter": "id < 5"}))
    with pytest.raises(TypeError, match="not int"):
        scan_lance(7)
    with pytest.raises(pennon.NotFoundError):
        scan_lance(plain, version=99)


@pytest.mark.parametrize(
    ("ask", "is_pushed"),
    [
        (lambda ds: ds.scan(["id", "st.x", "_rowid"], filter="id > 900 OR id < 50"), True),
        (lambda ds: ds.scan(["id", "st.x"], offset=5, limit=20), False),
        (lambda ds: ds.take([40, 3, 40, 8, 999], ["id", "st.x"]), False),
        (lambda ds: ds.take(row_ids=[40, 3, 8], columns=["id", "st.x"]), False),
        (lambda ds: ds.nearest("vector", [[5, 0], [9, 1]], 6, columns=["id", "st.x"]), True),
        (
            lambda ds: ds.nearest("vector", [5, 0], columns=["id", "st.x"], postfilter="id > 3"),
            True,
        ),
        (
            lambda ds: ds.scan(
                schema=pa.schema({"st.x": "int64", "id": "int64", "name": "large_utf8"})
            ),
            True,
        ),
        (lambda ds: ds.scan(["id", "st.x"]).plan(4).execute(1), True),
        (lambda ds: ds.take([40, 3, 40, 8, 999], ["id", "st.x"]).plan(2).execute(1), False),
        (lambda ds: pickle.loads(pickle.dumps(ds.scan(["id", "st.x"]))), True),
        (lambda ds: ds.nearest("vector", [5, 0], columns=["id", "st.x"]).plan(2).execute(), True),
    ],
)
def test_a_query_as_the_source(plain, ask, is_pushed):
    query = ask(pennon.open(plain))
    frame, scan, predicate = query.to_polars(), scan_lance(query), col("st.x") > 7
    assert_frame_equal(scan.collect(), frame)
    assert_frame_equal(scan.select("id").head(2).collect(), frame.select("id").head(2))
    with watching_reads() as reads:
        assert_frame_equal(scan.filter(predicate).collect(), frame.filter(predicate))
    assert reads.total("rows_returned") == (frame.filter(predicate) if is_pushed else frame).height


def test_a_polars_schema_can_be_declared(tmp_path):
    rows = {"s": ["a", None], "b": [b"x", b""], "l": [["a"], []], "f": pa.array([0.1, 1], "f4")}
    write_table(tmp_path, rows)
    schema = pl.Schema({"s": pl.String, "b": pl.Binary, "l": pl.List(pl.String), "f": pl.Float64})
    pennon.open(tmp_path).check(schema)
    assert pennon.open(tmp_path).scan(schema=schema).to_polars().schema == schema
    scan = scan_lance(tmp_path, schema=schema)
    assert scan.collect().schema == schema
    assert scan.filter(col("f") > 0.1).collect().height == 2  # the float32 0.1 is a little more


def test_a_failed_read_fails_the_query(tmp_path):
    write_table(tmp_path, {"id": range(10)})
    scan = scan_lance(tmp_path)
    (file,) = (tmp_path / "data").iterdir()
    file.unlink()
    wrapped = pl.__version__.startswith("1.")
    with pytest.raises(
        pl.exceptions.ComputeError if wrapped else pennon.NotFoundError, match=file.name
    ):
        scan.collect()


def nearest(path, **options):
    return scan_nearest(path, **{"vector_column": "vector", "query": [500.2, 3], "k": 5} | options)


@both_engines
@pytest.mark.parametrize("metric", ["l2", "cosine", "dot"])
@pytest.mark.parametrize("prefilter", [None, "id % 3 = 1"])
def test_a_search_equals_the_scanner_of_pylance(tmp_path, engine, metric, prefilter):
    vectors = np.random.default_rng(0).standard_normal((301, 8), dtype=np.float32)
    column = pa.FixedSizeListArray.from_arrays(vectors[1:].ravel(), 8)
    theirs = write_table(tmp_path, {"id": range(300), "vector": column}).to_table(
        nearest={"column": "vector", "q": vectors[0], "k": 5, "metric": metric, "use_index": False},
        filter=prefilter,
        prefilter=True,
    )
    ours = nearest(tmp_path, query=vectors[0], metric=metric, prefilter=prefilter, use_index=False)
    assert_frame_equal(ours.collect(engine=engine), pl.DataFrame(theirs), abs_tol=1e-5)


@both_engines
def test_a_prefilter_comes_before_the_search_and_the_rest_after(plain, engine):
    def ids(frame):
        return frame.collect(engine=engine)["id"].to_list()

    assert ids(nearest(plain)) == [500, 501, 499, 502, 498]
    for prefilter in "id < 500", col("id") < 500, (col("price") < 125) & ~col("st").is_null():
        assert ids(nearest(plain, prefilter=prefilter)) == [499, 498, 497, 496, 495]
    assert ids(nearest(plain, prefilter=pl.lit(False))) == []
    assert ids(nearest(plain).filter(col("id") < 500)) == [499, 498]
    assert ids(nearest(plain).filter(col("id") % 2 == 1)) == [501, 499]
    assert ids(nearest(plain).filter(col("_distance") < 2)) == [500, 501]
    assert ids(nearest(plain).filter(col("id") < 500).head(1)) == [499]
    assert ids(nearest(plain).head(3).filter(col("id") < 500)) == [499]
    assert len(ids(nearest(plain).head(100))) == 5
    with watching_reads() as reads:
        assert nearest(plain).select("name").collect(engine=engine).columns == ["name"]
    assert reads.columns == {"name"}


def test_a_prefilter_names_the_columns_of_a_declared_schema(plain):
    schema = pa.schema({"st.x": pa.int64(), "id": pa.int64()})
    hits = nearest(plain, schema=schema, prefilter=col("st.x") == 7, k=2)
    assert hits.collect()["id"].to_list() == [507, 407]


def test_a_bad_prefilter_fails_at_the_call(plain):
    for invalid in "id <", "missing = 1", col("missing") == 1, col("id") + 1, col("name") > 3:
        with pytest.raises(pennon.InvalidArgumentError):
            nearest(plain, prefilter=invalid)
    for inexact in col("id") % 2 == 0, (col("id") > 1) & (col("id") > col("id").mean()):
        with pytest.raises(pennon.UnsupportedError, match="no exact translation") as caught:
            nearest(plain, prefilter=inexact)
        assert caught.value.reason == "filter"


@pytest.mark.parametrize("container", [list, np.array, pa.array, pl.Series])
def test_the_search_belongs_to_the_query(plain, container):
    dataset, vector = pennon.open(plain), container([7.0, 0.0])
    first, second = nearest(dataset, query=vector, k=1), nearest(dataset, query=[70, 0], k=1)
    if container in (list, np.array):
        vector[0] = 900
    assert pl.concat([first, second]).collect()["id"].to_list() == [7, 70]


def test_index_parameters_reach_the_search(tmp_path):
    vectors = np.random.default_rng(0).standard_normal(1024 * 8, dtype=np.float32)
    table = write_table(tmp_path, {"vector": pa.FixedSizeListArray.from_arrays(vectors, 8)})
    table.create_index("vector", "IVF_FLAT", num_partitions=4)
    for options, probed in ({"nprobes": 2}, 2), ({"nprobes": 3}, 3), ({"use_index": False}, 0):
        with watching_reads() as reads:
            assert nearest(tmp_path, query=vectors[:8], **options).collect().height == 5
        assert reads.total("partitions_probed") == probed
    within = nearest(tmp_path, query=vectors[:8], distance_range=(None, 1e-6))
    assert within.collect().height == 1


def test_polars_alone_is_enough_and_is_imported_on_first_use(plain):
    code = """
        import sys
        sys.modules.update(pyarrow=None, numpy=None, lance=None)
        import pennon
        print("polars" in sys.modules)
        scan = pennon.polars.scan_lance(sys.argv[1])
        import polars as pl
        print(scan.filter(pl.col("id").is_in([3, 4])).collect().height)
    """
    assert run_python(code, plain).split() == ["False", "2"]


SLICES = [(-3, 3), (-10, 4), (40, 7), (290, None), (5000, 2), (-5000, 4800), (7, 0)]
SLICES += [(-5000, 3), (-5000, None), (-4, 100)]


@both_engines
@pytest.mark.parametrize(
    "options",
    [{}, {"offset": 20, "limit": 500}, {"filter": "id % 3 = 0"}, {"order_by": "price desc"}],
    ids=str,
)
def test_a_slice_reads_only_its_rows(plain, engine, options):
    query = pennon.open(plain).scan(**options)
    scan, frame = scan_lance(query), query.to_polars()
    for offset, length in SLICES:
        with watching_reads() as reads:
            found = scan.slice(offset, length).collect(engine=engine)
        assert_frame_equal(found, frame.lazy().slice(offset, length).collect(engine=engine))
        assert found.is_empty() or reads.total("rows_returned") == found.height
    is_even = col("id") % 2 == 0
    for ask in (
        lambda rows: rows.tail(30).filter(is_even, col("id") > 5),
        lambda rows: rows.filter(col("id") < 200).tail(3),
        lambda rows: rows.with_row_index().slice(11, 3),
        lambda rows: rows.slice(11, 30).select(pl.len()),
        lambda rows: rows.slice(11).filter(col("id") < 100),
        lambda rows: rows.slice(11, 30).head(4).with_row_index(),
        lambda rows: rows.tail(30).head(50).tail(4),
        lambda rows: rows.tail(0),
        lambda rows: pl.concat([rows.tail(2), rows.slice(1, 2), rows.tail(3)]),
        lambda rows: rows.select(col("id").cum_sum()).tail(3),
        lambda rows: rows.select("id", most=col("id").max()).slice(3, 2),
        lambda rows: rows.select().tail(3),
    ):
        assert_frame_equal(ask(scan).collect(engine=engine), ask(frame))


def test_a_slice_of_selected_columns_reads_only_its_rows(plain):
    frame = pennon.open(plain).scan().to_polars()
    for ask in (
        lambda rows: rows.select("price", "id").tail(3),
        lambda rows: rows.select(["price", "id"]).select(col("id").alias("key"))[7:10],
        lambda rows: rows.select(pl.exclude("id")).slice(-9, 3),
    ):
        with watching_reads() as reads:
            assert_frame_equal(ask(scan_lance(plain)).collect(), ask(frame))
        assert reads.total("rows_returned") == 3


def test_a_slice_of_what_takes_no_offset(plain):
    ds = pennon.open(plain)
    for query in ds.take([9, 2, 5, 7]), ds.scan().plan(2).execute(1), ds.scan().plan(2).execute():
        assert_frame_equal(scan_lance(query).tail(3).collect(), query.to_polars().tail(3))
        with pytest.raises(pennon.UnsupportedError, match="an offset cannot be pushed"):
            query._narrow(offset=1)
