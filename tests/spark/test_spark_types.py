"""Every stored type arrives with its values, or the read fails."""

import datetime

import lance
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from lance.arrow import bfloat16_array
from pyspark.ml.linalg import Vectors, VectorUDT
from pyspark.sql.functions import col
from pyspark.sql.types import ArrayType, LongType, MapType, StructType

from support import rounds, write_table
from support.spark import SERIES, configured, load, plan_text
from support.spark.values import MIXED, ROUNDING, TYPES, assert_seen, seen_values
from support.tables.random_schemas import FORMATS, random_table
from support.tables.random_writes import write_what_pylance_can


@pytest.mark.on_executors
def test_each_type(spark, tmp_path):
    columns = {
        f"c{i}": pa.array([*values, None], kind) for i, (kind, _, values) in enumerate(TYPES)
    }
    columns["brain"] = bfloat16_array([1.5, -2.0, None])
    write_table(tmp_path / "t", columns, file_format="2.2")
    frame = load(spark, tmp_path / "t")
    assert [kind for _, kind in frame.dtypes] == [name for _, name, _ in TYPES] + ["float"]
    assert_seen(frame, {name: seen_values(array) for name, array in columns.items()}, tmp_path)


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize("seed", range(rounds(1)))
def test_random_schemas(spark, tmp_path, file_format, seed):
    rng = np.random.default_rng([seed, FORMATS.index(file_format)])
    table = random_table(rng, file_format, 40, 90)
    path, table = write_what_pylance_can(tmp_path, table, file_format, seed)
    frame = load(spark, path, batch_size=25, splits=2)
    expected = {}
    for name, kind in frame.dtypes:
        try:
            if "void" not in kind:  # which Parquet lacks
                expected[name] = seen_values(table[name])
        except OverflowError:
            continue
    assert len(expected) > 20
    with configured(spark, ROUNDING):
        assert_seen(frame.select(*expected), expected, tmp_path)


def test_a_uint64_is_read_as_from_parquet(spark, tmp_path):
    table = pa.table({"u": pa.array([1, 2**63, 2**64 - 1], pa.uint64())})
    write_table(tmp_path / "t", table)
    pq.write_table(table, tmp_path / "t.parquet")
    frame = load(spark, tmp_path / "t")
    assert frame.schema == spark.read.parquet(str(tmp_path / "t.parquet")).schema
    assert tuple(frame.selectExpr("max(u)", "sum(u)").first()) == (2**64 - 1, 2**63 + 2**64)
    assert frame.where("u > 5").count() == 2


def declared(spark, path, schema):
    return spark.read.format("pennon").schema(schema).load(str(path))


def test_a_uint64_declared_as_bigint_does_not_wrap(spark, tmp_path):
    kind = pa.struct({"u": pa.uint64(), "t": pa.time32("s")})
    columns = {"u": pa.array([1, 2**63], pa.uint64()), "s": pa.array([(2**63, 1)] * 2, kind)}
    write_table(tmp_path, columns)
    frame = declared(spark, tmp_path, "u bigint, s struct<u: bigint, t: bigint>")
    assert [row.u for row in frame.where("u < 5").select("u").collect()] == [1]
    for column in ("u", "s.u"):
        with pytest.raises(Exception, match=f"'{column}' is uint64, and has a value that"):
            frame.select(column).collect()
    with pytest.raises(Exception, match="'s.u' is uint64, and has a value that"):
        frame.select("s").collect()


def test_a_time_is_rounded_only_on_request(spark, tmp_path):
    columns = {
        "instant": pa.array([-1], pa.timestamp("ns", "UTC")),
        "lag": pa.array([1999], pa.duration("ns")),
        "day": pa.array([1], pa.int64()).view(pa.date64()),
        "deep": pa.array([[{"at": 1}]], pa.list_(pa.struct({"at": pa.timestamp("ns")}))),
        "mixed": pa.array([(1, 1)], pa.struct({"at": pa.timestamp("ns"), "t": pa.time32("s")})),
    }
    write_table(tmp_path / "t", columns)
    frame = load(spark, tmp_path / "t")
    for name in columns:
        with pytest.raises(Exception, match=f"'{name}.*cannot hold exactly"):
            frame.select(name).collect()
    assert frame.select("mixed.t").first()[0] == 10**9
    assert frame.where("lag > INTERVAL '0.000001' SECOND").count() == 1
    with configured(spark, ROUNDING):
        assert frame.where("lag > INTERVAL '0.000001' SECOND").count() == 0
        assert_seen(frame, {name: seen_values(array) for name, array in columns.items()}, tmp_path)


def test_each_field_of_a_column_is_coerced_on_its_own(spark, tmp_path):
    write_table(tmp_path / "t", MIXED, file_format="2.2")
    expected = {name: seen_values(array) for name, array in MIXED.items()}
    assert_seen(load(spark, tmp_path / "t"), expected, tmp_path)


def test_a_null_where_the_schema_allows_none_fails_the_read(spark, tmp_path):
    pairs = pa.array([[(1, 2)], [(3, None)]], pa.map_(pa.int64(), pa.int64()))
    write_table(tmp_path, {"id": [0, 1], "items": [[1], [None]], "pairs": pairs}, file_format="2.2")
    schema = StructType().add("id", LongType()).add("items", ArrayType(LongType(), False))
    frame = declared(spark, tmp_path, schema.add("pairs", MapType(LongType(), LongType(), False)))
    assert tuple(frame.where("id = 0").first()) == (0, [1], {1: 2})
    for name in ("items", "pairs"):
        with pytest.raises(Exception, match=f"'{name}.*null"):
            frame.select(name).collect()


def test_rows_without_generated_code_and_columns_of_nulls(spark, tmp_path):
    rows = [
        {"none": None, "text": "a", "vector": [1.0, 2.0], "items": [None], "pair": {"a": 1}},
        {"none": None, "text": None, "vector": None, "items": None, "pair": None},
    ]
    table = pa.Table.from_pylist(rows)
    write_table(tmp_path, table.set_column(2, "vector", table[2].cast(pa.list_(pa.float32(), 2))))
    for is_generated in ("true", "false"):
        with configured(spark, {"spark.sql.codegen.wholeStage": is_generated}):
            assert [row.asDict(True) for row in load(spark, tmp_path).collect()] == rows
            doubled = load(spark, tmp_path).selectExpr("concat(vector, vector)").first()[0]
            assert doubled == [1.0, 2.0, 1.0, 2.0]


def test_a_value_that_spark_cannot_hold_fails_only_the_reads_of_its_column(spark, tmp_path):
    columns = {
        "id": [1],
        "far": pa.array([2**62], pa.timestamp("s")),
        "huge": pa.array([10**38], pa.decimal256(60, 0)),
        "fine": pa.array([0], pa.decimal256(60, 50)),
    }
    write_table(tmp_path, columns)
    frame = load(spark, tmp_path)
    assert frame.select("id").first().id == 1
    for name in ("far", "huge", "fine"):
        with pytest.raises(Exception, match=f"'{name}' is"):
            frame.select(name).collect()


def test_names_with_dots_backticks_and_other_cases(spark, tmp_path):
    row = {"a": {"b": 1, "c.d": 2, "e`": 3}, "a`b": 4, "Mixed": 5, "two words": 6}
    write_table(tmp_path, pa.Table.from_pylist([row]))
    frame = load(spark, tmp_path)
    assert frame.first().asDict(True) == row
    names = ["A.B", "a.`c.d`", "a.`e```", "`a``b`", "mixed", "`two words`"]
    matching = frame.where(" AND ".join(f"{name} = {i + 1}" for i, name in enumerate(names)))
    assert "Filter " not in plan_text(matching)
    assert tuple(matching.select(*map(col, names)).first()) == (1, 2, 3, 4, 5, 6)


def test_nullability_and_the_metadata_that_lance_spark_writes_by(spark, tmp_path):
    fields = [
        pa.field("id", pa.int64(), nullable=False, metadata={"unit": "kg"}),
        pa.field("vector", pa.list_(pa.float16(), 3)),
        pa.field("text", pa.large_string()),
        pa.field("bytes", pa.large_binary()),
        pa.field("hash", pa.binary(16)),
        pa.field("days", pa.large_list(pa.field("element", pa.date64()))),
        pa.field("names", pa.map_(pa.int32(), pa.large_string())),
    ]
    write_table(tmp_path, pa.schema(fields).empty_table(), file_format="2.2")
    frame = load(spark, tmp_path)
    assert [(field.nullable, field.metadata) for field in frame.schema] == [
        (False, {"unit": "kg"}),
        (True, {"arrow.fixed-size-list.size": 3, "arrow.float16": "true"}),
        (True, {"arrow:large-var-char": "true"}),
        (True, {"arrow:large-var-binary": "true"}),
        (True, {"arrow.fixed-size-binary.byte-width": 16}),
        (
            True,
            {
                "arrow.large_list": "true",
                "_lance.list.child.name": "element",
                "_lance.element": '{"arrow.date-millisecond":"true"}',
            },
        ),
        (True, {"_lance.value": '{"arrow:large-var-char":"true"}'}),
    ]
    assert frame.collect() == []


def test_a_blob_is_described(spark, tmp_path):
    field = pa.field("video", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
    write_table(tmp_path, pa.table([[b"ab", b"abcde"]], pa.schema([field])), file_format="2.1")
    frame = load(spark, tmp_path)
    assert frame.dtypes == [("video", "struct<position:bigint,size:bigint>")]
    large = frame.where("video__blob_size > 2")
    row = large.select("video", "video__blob_pos", "video__blob_size").first()
    assert (row.video.position, row.video.size, row[2]) == (row[1], 5, 5)
    assert tuple(large.select("video.size", "video__blob_pos").first()) == (5, row[1])


def test_a_blob_of_the_second_generation_is_lance_sparks_struct(spark, tmp_path):
    write_table(tmp_path, {"video": lance.blob_array([b"abc", None])}, file_format="2.2")
    frame = load(spark, tmp_path)
    fields = "kind:smallint,position:bigint,size:bigint,blob_id:bigint,blob_uri:string"
    assert frame.dtypes == [("video", f"struct<{fields}>")]
    sizes = frame.select("video.size", "video__blob_size").collect()
    assert [tuple(row) for row in sizes] == [(3, 3), (None, None)]


def test_a_time_of_day_is_a_time_where_spark_allows_it(spark, tmp_path):
    times = [datetime.time(0, 0, 1), datetime.time(23, 59, 59), None]
    kinds = {"s": pa.time32("s"), "us": pa.time64("us"), "ns": pa.time64("ns")}
    write_table(tmp_path, {name: pa.array(times, kind) for name, kind in kinds.items()})
    with configured(spark, {"spark.sql.timeType.enabled": "true"}):
        frame = load(spark, tmp_path)
        assert {kind for _, kind in frame.dtypes} == {"time(6)" if SERIES >= (4, 1) else "bigint"}
        if SERIES >= (4, 1):
            assert [tuple(row) for row in frame.collect()] == [(time,) * 3 for time in times]
            assert [row.ns for row in frame.where("s > TIME '12:00:00'").collect()] == [times[1]]


def test_mllibs_vectors_as_lance_spark_writes_them(spark, tmp_path):
    vectors = [Vectors.dense(1, 2), None, Vectors.sparse(9, {4: 0.5})]
    parts = {"type": pa.int8(), "size": pa.int32()}
    parts |= {"indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
    values = [None if vector is None else VectorUDT().serialize(vector) for vector in vectors]
    classes = {"features": "org.apache.spark.ml.linalg.VectorUDT", "other": "com.example.Mine"}
    fields = [
        pa.field(name, pa.struct(parts), metadata={"__udt": c}) for name, c in classes.items()
    ]
    write_table(tmp_path, pa.table([values, values], pa.schema(fields)), file_format="2.2")
    frame = load(spark, tmp_path)
    assert frame.schema["features"].dataType == VectorUDT()
    assert isinstance(frame.schema["other"].dataType, StructType)
    for is_generated in ("true", "false"):
        with configured(spark, {"spark.sql.codegen.wholeStage": is_generated}):
            assert [row.features for row in load(spark, tmp_path).collect()] == vectors
    assert frame.where("features IS NOT NULL").count() == 2
    reader = spark.read.format("pennon").schema(StructType().add("other", VectorUDT()))
    assert [row.other for row in reader.load(str(tmp_path)).collect()] == vectors


def test_a_schema_of_the_users_is_a_contract(spark, tmp_path):
    columns = {"big": pa.array([2**64 - 1], pa.uint64()), "x": pa.array([0.1], pa.float32())}
    write_table(tmp_path, columns | {"text": ["a"], "other": [1]})
    frame = declared(spark, tmp_path, "x double, big decimal(20,0)")
    assert tuple(frame.where("big > 1 AND x > 0.1D").first()) == (np.float32(0.1), 2**64 - 1)
    with pytest.raises(Exception, match="'text' is string, but is declared as int32; 'y' is miss"):
        declared(spark, tmp_path, "text int, y int")
    for interval in ("interval year", "interval day"):
        with pytest.raises(Exception, match=f"cannot be read as {interval}"):
            declared(spark, tmp_path, f"other {interval}")
    if SERIES >= (4, 0):
        collated = declared(spark, tmp_path, "text string collate utf8_lcase")
        assert collated.where("text = 'A'").count() == 1
