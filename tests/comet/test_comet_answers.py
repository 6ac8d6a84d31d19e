"""Inside Comet, every type and every predicate gives the rows that Spark alone gives."""

import contextlib
import random

import numpy as np
import pyarrow as pa
import pytest
from pyspark.sql.types import ArrayType, LongType, StructType

from support import rounds, write_table
from support.spark import configured, load, plan_text
from support.spark.comet import SCAN, WITHOUT_COMET, consumers, operators_above_scans
from support.spark.pins import QUERIES, add_catalog, assert_each_mention_has_its_pin, write_history
from support.spark.predicates import checked_query, create_views, predicate
from support.spark.values import MIXED, ROUNDING, TYPES, assert_seen, seen_values
from support.tables.random_schemas import random_table
from support.tables.random_writes import write_what_pylance_can


@pytest.fixture(scope="module")
def views(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("predicates")
    create_views(spark, folder)
    load(spark, folder / "lance", pushDownFilters=False).createTempView("unpushed")


@pytest.mark.parametrize("view", ["lance", "indexed", "unpushed"])
@pytest.mark.parametrize("seed", range(rounds(1)))
def test_random_predicates(spark, views, view, seed):
    """Pennon runs what is pushed down, and Comet's filter runs the rest."""
    rng = random.Random(f"{view} {seed}")
    predicates = [predicate(rng, rng.choice([0, 1, 1, 2])) for _ in range(40)]
    kept = checked_query(spark, predicates, view, WITHOUT_COMET)
    readers = [above[0] for above in operators_above_scans(kept)]
    assert readers.count("CometFilter" if view == "unpushed" else "CometProject") >= 20


def assert_seen_in_comet(frame, columns, folder):
    """Through Comet's library, and through its vectors in the JVM."""
    expected = {}
    for name, kind in frame.dtypes:
        if "void" not in kind and "interval" not in kind:
            with contextlib.suppress(OverflowError):
                expected[name] = seen_values(columns[name])
    assert len(expected) > len(frame.columns) / 2
    whole = frame.select(*expected)
    filtered = whole.where("hash(_rowaddr) != 0")
    for reader, result in {"CometCoalesce": whole, "CometFilter": filtered}.items():
        assert consumers(result.coalesce(1)) == [reader]
        assert_seen(result, expected, folder / reader)


def test_each_type(spark, tmp_path):
    arrays = [pa.array([*values, None], kind) for kind, _, values in TYPES]
    columns = {f"c{i}": array for i, array in enumerate(arrays)}
    write_table(tmp_path / "t", columns, file_format="2.2")
    assert_seen_in_comet(load(spark, tmp_path / "t"), columns, tmp_path)


@pytest.mark.parametrize("seed", range(rounds(2)))
def test_random_schemas(spark, tmp_path, seed):
    table = random_table(np.random.default_rng([seed, 8]), "2.2", 24, 90)
    path, table = write_what_pylance_can(tmp_path, table, "2.2", seed)
    with configured(spark, ROUNDING):
        assert_seen_in_comet(load(spark, path, batch_size=25, splits=2), table, tmp_path)


def test_the_flag_of_a_nested_field_is_no_part_of_its_type(spark, tmp_path):
    write_table(tmp_path / "t", MIXED, file_format="2.2")
    frame = load(spark, tmp_path / "t")
    assert_seen_in_comet(frame, MIXED, tmp_path)
    queries = ["concat(clocks, array(5L))", "coalesce(clocks, array(5L))", "array(struct, NULL)"]
    queries += ["if(size(clocks) > 0, structs, array(struct))", "map_values(pairs)"]
    both = frame.selectExpr(*queries).repartition(2)
    with configured(spark, WITHOUT_COMET):
        expected = sorted(map(str, frame.selectExpr(*queries).collect()))
    assert sorted(map(str, both.collect())) == expected
    assert consumers(both) == ["CometProject"]


def test_a_uint64_keeps_its_value(spark, tmp_path):
    write_table(tmp_path, {"u": pa.array([1, 2**63, 2**64 - 1], pa.uint64())})
    for pushes in (True, False):
        large = load(spark, tmp_path, pushDownFilters=pushes).where("u > 5")
        frame = large.selectExpr("min(u)", "max(u)", "sum(u)")
        assert tuple(frame.collect()[0]) == (2**63, 2**64 - 1, 2**63 + 2**64 - 1)
        assert consumers(frame) == ["CometHashAggregate" if pushes else "CometFilter"]


def test_a_value_that_spark_would_change_fails_the_read(spark, tmp_path):
    columns = {"at": pa.array([0, 1], pa.timestamp("ns")), "items": [[1], [None]]}
    write_table(tmp_path, columns | {"id": [0, 1]})
    schema = StructType.fromDDL("id bigint, at timestamp_ntz")
    reader = spark.read.format("pennon").schema(schema.add("items", ArrayType(LongType(), False)))
    frame = reader.load(str(tmp_path))
    for query in ("at", "hour(at)", "items", "concat(items, items)"):
        assert len(frame.where("id = 0").selectExpr(query).collect()) == 1
        with pytest.raises(Exception, match="does not meet the declared schema"):
            frame.selectExpr(query).collect()


def test_each_mention_of_a_table_has_its_own_pin(spark, tmp_path):
    history = write_history(tmp_path / "t.lance")
    add_catalog(spark, "past", impl="dir", root=tmp_path)
    assert_each_mention_has_its_pin(spark, "past.t", history)
    for query, expected in QUERIES.items():
        frame = spark.sql(query.format(t="past.t", old="past.t WITH (version = 1)"))
        assert sorted(row.id for row in frame.collect()) == expected, query
        assert SCAN in plan_text(frame) or "count(*)" in query


def test_embeddings_are_filtered_shuffled_and_sorted(spark, tmp_path):
    """Batches of many megabytes, of the half floats that the scan widens, with null vectors."""
    vectors = np.random.default_rng(0).integers(-8, 8, (5000, 384)).astype(np.float16)
    is_null = np.arange(len(vectors)) % 7 == 3
    embedding = pa.FixedSizeListArray.from_arrays(vectors.ravel(), 384, mask=pa.array(is_null))
    write_table(tmp_path, {"id": range(len(vectors)), "embedding": embedding})
    frame = load(spark, tmp_path).where("embedding[0] + embedding[383] > 9")
    frame = frame.repartition(2).sortWithinPartitions("id")
    ids = np.flatnonzero((vectors[:, 0] + vectors[:, 383] > 9) & ~is_null)
    assert sorted(frame.collect()) == [(i, vectors[i].tolist()) for i in ids]
    assert consumers(frame) == ["CometFilter"]


def required(name, kind):
    return pa.field(name, kind, nullable=False)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT slice(list, 1, 1), array_insert(list, 1, id), concat(list, list) FROM strict",
        "SELECT map_entries(map), map_values(map), map[1] FROM strict",
        "SELECT if(id = 1, pair, named_struct('a', id, 'b', list)), array(pair) FROM strict",
        "SELECT id, explode(list), pair.b FROM strict",
        "SELECT list, pair FROM strict UNION SELECT array(id), pair FROM strict",
        "SELECT /*+ REPARTITION(2, id) */ * FROM strict",
        "SELECT /*+ BROADCAST(b) */ * FROM strict a JOIN strict b USING (id)",
        "SELECT first(list), last(pair), collect_list(pair) FROM strict GROUP BY id",
    ],
)
def test_children_that_cannot_be_null(spark, tmp_path, query):
    """Spark's types say so, while Comet's kernels make and expect nullable children."""
    numbers = pa.list_(required("item", pa.int64()))
    schema = pa.schema(
        [
            required("id", pa.int64()),
            required("list", numbers),
            required("pair", pa.struct([required("a", pa.int64()), required("b", numbers)])),
            required("map", pa.map_(pa.int64(), required("value", pa.string()))),
        ]
    )
    columns = [[1, 2], [[3, 4], [5]], [(6, [7]), (8, [])], [[(1, "a")], []]]
    write_table(tmp_path, pa.table(columns, schema), file_format="2.2")
    load(spark, tmp_path).createOrReplaceTempView("strict")
    frame = spark.sql(query)
    seen = sorted(frame.collect())
    assert all(name.startswith("Comet") for name in consumers(frame))
    with configured(spark, WITHOUT_COMET):
        assert seen == sorted(spark.sql(query).collect())
