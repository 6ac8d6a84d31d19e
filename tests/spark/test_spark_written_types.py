"""Each of Spark's types is stored with its values, or is refused by name."""

import numpy as np
import pyarrow as pa
import pytest
from lance.arrow import bfloat16_array
from pyspark.ml.linalg import Vectors

import pennon
from support import rounds, write_table
from support.spark import SERIES, configured, load
from support.spark.pins import add_catalog
from support.spark.values import TYPES, seen_values
from support.spark.writes import save, stored
from support.tables.random_schemas import random_table
from support.tables.random_writes import write_what_pylance_can

# Spark's expression, and the type that it is stored in.
SPARKS_OWN = {
    "null": pa.null(),
    "1Y": pa.int8(),
    "cast(-1.5 AS decimal(9, 2))": pa.decimal128(9, 2),
    "cast('ab' AS char(2))": pa.string(),
    "x'ff'": pa.binary(),
    "date'1000-01-01'": pa.date32(),
    "timestamp'2026-03-01 12:00:00Z'": pa.timestamp("us", "UTC"),
    "timestamp_ntz'2026-03-01 12:00:00'": pa.timestamp("us"),
    "array(array(true, null))": pa.list_(pa.list_(pa.bool_())),
    "map('a', named_struct('b', 1D))": pa.map_(pa.string(), pa.struct({"b": pa.float64()})),
}


def values_of(table):
    return {name: seen_values(table[name]) for name in table.column_names}


def test_the_types_of_a_new_table(spark, tmp_path):
    frame = spark.range(1).selectExpr(*(f"{it} AS c{i}" for i, it in enumerate(SPARKS_OWN)))
    save(frame, tmp_path)
    assert stored(tmp_path).schema.types == list(SPARKS_OWN.values())
    assert load(spark, tmp_path).collect() == frame.collect()


@pytest.mark.on_executors
def test_each_stored_type_is_copied_and_appended_to(spark, tmp_path):
    columns = {
        f"c{i}": pa.array([*values, None], kind)
        for i, (kind, _, values) in enumerate(TYPES)
        if kind != pa.decimal128(5, -2)  # Spark shows a wider type, which the table cannot hold
    }
    columns["brain"] = bfloat16_array([1.5, -2.0, None])
    write_table(tmp_path / "t.lance", columns, file_format="2.2")
    before = stored(tmp_path / "t.lance")
    expected = {name: seen_values(array) for name, array in columns.items()}
    add_catalog(spark, "typed", impl="dir", root=tmp_path)

    spark.table("typed.t").writeTo("typed.copy").create()
    assert values_of(pennon.open(tmp_path / "copy.lance").scan().to_arrow()) == expected
    assert spark.table("typed.copy").schema == spark.table("typed.t").schema
    stored(tmp_path / "copy.lance").to_table()

    spark.sql("INSERT OVERWRITE typed.t SELECT * FROM typed.copy")
    spark.sql("INSERT INTO typed.t SELECT * FROM typed.copy")
    assert stored(tmp_path / "t.lance").schema == before.schema
    twice = {name: values * 2 for name, values in expected.items()}
    assert values_of(pennon.open(tmp_path / "t.lance").scan().to_arrow()) == twice


@pytest.mark.parametrize("seed", range(rounds(1)))
def test_random_schemas(spark, tmp_path, seed):
    table = random_table(np.random.default_rng(seed), "2.2", 30, 90)
    path, table = write_what_pylance_can(tmp_path, table, "2.2", seed)
    frame, expected = load(spark, path, batch_size=25, splits=2), {}
    for name, kind in frame.dtypes:
        is_writable = name.isidentifier() and "interval" not in kind and "struct<>" not in kind
        try:
            if is_writable:
                expected[name] = seen_values(table[name])
        except OverflowError:
            continue
    assert len(expected) > 10
    with configured(spark, {"spark.pennon.roundTimesDown": "true"}):
        save(frame.select(*expected), tmp_path / "copy")
    assert values_of(pennon.open(tmp_path / "copy").scan().to_arrow()) == expected


def test_many_batches_with_nulls_at_every_level(spark, tmp_path):
    frame = spark.range(0, 30_000, 1, 1).selectExpr(
        "id",
        "if(id % 7 = 0, null, id % 3 = 0) AS flag",
        "if(id > 20000, null, repeat('x', int(id % 90))) AS text",
        "if(id % 5 = 0, null, array(float(id), if(id % 999 = 0, null, 1F))) AS v",
        "if(id % 4 = 0, null, struct(map(id, if(id % 3 = 0, null, array('a'))) AS m)) AS s",
    )
    save(frame.withMetadata("v", {"arrow.fixed-size-list.size": 2}), tmp_path)
    table = stored(tmp_path).to_table()
    assert table.schema.field("v").type == pa.list_(pa.float32(), 2)
    assert table.to_pylist() == [
        {
            "id": i,
            "flag": None if i % 7 == 0 else i % 3 == 0,
            "text": None if i > 20000 else "x" * (i % 90),
            "v": None if i % 5 == 0 else [i, None if i % 999 == 0 else 1],
            "s": None if i % 4 == 0 else {"m": [(i, None if i % 3 == 0 else ["a"])]},
        }
        for i in range(30_000)
    ]


def test_floats_are_rounded_to_16_bits_as_numpy_does(spark, tmp_path):
    halves = np.arange(0, 0x7BFF, 7, dtype=np.uint16)
    low, high = (bits.view(np.float16).astype(np.float32) for bits in (halves, halves + 1))
    floats = np.concatenate([low, -(low + high) / 2, np.nextafter((low + high) / 2, high)])
    write_table(tmp_path / "given", {"f": floats})
    write_table(tmp_path / "t", {"f": pa.array([], pa.float16())})
    save(load(spark, tmp_path / "given", splits=1), tmp_path / "t", "append")
    written = stored(tmp_path / "t").to_table()["f"].to_numpy()
    assert written.tobytes() == floats.astype(np.float16).tobytes()


def test_a_value_that_the_stored_type_lacks_is_refused(spark, tmp_path):
    kinds = {"u": pa.uint8(), "w": pa.uint64(), "h": pa.float16(), "b": pa.binary(2)}
    pennon.write(pa.schema(kinds | {"s": pa.string()}).empty_table(), tmp_path)
    for value, message in [
        ("256 u", "'u' has 256, which is no uint8"),
        ("-1 w", "'w' has -1, which is no uint64"),
        ("65520F h", "'h' has 65520.0, which is too large"),
        ("x'00' b", "'b' has a value of 1 bytes"),
        ("cast(x'ff' AS string) s", "not UTF-8"),
    ]:
        with pytest.raises(Exception, match=message):
            save(spark.sql(f"SELECT {value}"), tmp_path, "append")
    assert stored(tmp_path).version == 1


def test_a_dictionary_takes_more_values_than_its_keys_can_number(spark, tmp_path):
    write_table(tmp_path, {"d": pa.array(["a"], pa.dictionary(pa.int8(), pa.string()))})
    save(spark.range(0, 600, 1, 1).selectExpr("string(id % 300) d"), tmp_path, "append")
    assert stored(tmp_path).to_table()["d"].to_pylist()[1:] == [str(i % 300) for i in range(600)]


def test_intervals_and_times_of_day(spark, tmp_path):
    frame = spark.sql("SELECT array(interval 2 days) AS wait")
    if SERIES < (4, 0):
        with pytest.raises(Exception, match="interval"):
            save(frame, tmp_path)
        return
    with configured(spark, {"spark.sql.timeType.enabled": "true"}):
        save(frame.selectExpr("wait", "time'00:00:01.5' AS at"), tmp_path)
    table = stored(tmp_path).to_table()
    assert values_of(table) == {"wait": [[2 * 86_400 * 10**6]], "at": [1_500_000_000]}


def test_blobs_and_mllibs_vectors(spark, tmp_path):
    frame = spark.createDataFrame([(b"GIF89a", Vectors.dense(1, 2))], ["image", "features"])
    marked = frame.withMetadata("image", {"lance-encoding:blob": "true"})
    add_catalog(spark, "blobs", impl="dir", root=tmp_path)
    marked.writeTo("blobs.t").create()
    frame.writeTo("blobs.t").append()
    save(frame, tmp_path / "t.lance", "append")
    table = pennon.open(tmp_path / "t.lance")
    assert [table.blob("image", row).read() for row in range(3)] == [b"GIF89a"] * 3
    assert spark.table("blobs.t").first().features == Vectors.dense(1, 2)
    frame.writeTo("blobs.t").overwritePartitions()
    assert table.refresh().blob("image", 0).read() == b"GIF89a"


def test_types_that_lance_lacks_are_refused_by_name(spark, tmp_path):
    add_catalog(spark, "untyped", impl="dir", root=tmp_path)
    refused = {"interval 1 year": "interval year"}
    if SERIES >= (4, 0):
        refused |= {"parse_json('1')": "variant", "'a' COLLATE UTF8_LCASE": "string collate"}
    for value, name in refused.items():
        frame = spark.sql(f"SELECT named_struct('a', array({value})) AS s")
        with pytest.raises(Exception, match=rf"'s.a\[\]': Lance has no type for {name}"):
            frame.writeTo("untyped.t").create()
    assert list(tmp_path.iterdir()) == []
