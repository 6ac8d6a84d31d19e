"""Rows that stay in Spark. The session's driver refuses any result of more than a megabyte."""

import json
from datetime import date, datetime, timedelta

import lance
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from feast import Field
from feast.errors import FeastEntityDFMissingColumnsError
from feast.infra.offline_stores.file_source import SavedDatasetFileStorage
from feast.types import Array, Float32, Int32, Int64, String, Struct, UnixTimestamp
from projects import (
    SHOP,
    SPARK_CONF,
    USER,
    batch_view,
    doubling,
    entities,
    hour,
    hours,
    online,
    view_of,
)

import pennon
from pennon.feast import SavedDatasetLanceStorage
from pennon.feast._spark_session import session_for
from support.spark import configured

SPARK = {"pennon.engine": "spark"}
COMPUTE = {"batch_engine": {"type": "spark.engine"}}
COUNT, LENGTH = 1500, 512  # 3 MB


@pytest.fixture
def spark():
    """Without coalescing, so that a result has several parts."""
    session = session_for(SPARK_CONF)
    with configured(session, {"spark.sql.adaptive.coalescePartitions.enabled": "false"}):
        yield session


def in_order(rows):
    return sorted(rows.to_pylist(), key=repr)


def agree(job):
    """The frame has the rows that are collected, which other tests compare with a reference."""
    collected, distributed = job.to_arrow(), job.to_spark_df().toArrow()
    assert distributed.column_names == collected.column_names
    assert in_order(distributed) == in_order(collected)
    return distributed


def test_vectors_are_saved_and_materialized_without_passing_the_driver(project, spark):
    project.configure(more=COMPUTE)
    vectors = np.random.default_rng(1).random((COUNT, LENGTH), "float32")
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), LENGTH)
    data = {"id": range(COUNT), "ts": hours(*[1] * COUNT), "vector": column}
    schema = [Field(name="vector", dtype=Array(Float32), vector_length=LENGTH)]
    source = project.source(data, field_mapping={"id": "user"})
    store = project.apply(view_of(source, schema=schema, tags=SPARK))
    padding = "transform(sequence(1, 200), at -> rand(7)) AS padding"  # the entities are large too
    time = "timestamp'2025-03-02 00:00:00Z' AS event_timestamp"
    asked = spark.range(COUNT + 1).selectExpr("id AS user", time, padding)
    job = store.get_historical_features(asked, ["stats:vector"])
    with pytest.raises(Exception, match="maxResultSize"):
        job.to_arrow()

    saved = store.create_saved_dataset(job, "saved", SavedDatasetLanceStorage("saved.lance"))
    job.persist(SavedDatasetFileStorage("folder"))
    job.persist(SavedDatasetFileStorage("file.parquet"))
    table = lance.dataset(project.folder / "saved.lance")
    assert (table.version, len(table.get_fragments()), saved.storage.versions) == (
        1,
        2,
        {"stats": 1},
    )
    assert len(list((project.folder / "folder").iterdir())) == 2
    for rows in (
        table.to_table(),
        *(pq.read_table(project.folder / n) for n in ("folder", "file.parquet")),
    ):
        assert json.loads(rows.schema.metadata[b"pennon:versions"]) == {"stats": 1}
        found = rows.sort_by("user")["vector"].combine_chunks()
        assert found.equals(pa.concat_arrays([column, pa.nulls(1, column.type)]))

    store.materialize(hour(0), hour(5))
    served = online(store, "stats:vector", users=[0, COUNT - 1])["stats__vector"]
    assert served == vectors[[0, -1]].tolist()


def test_a_save_that_fails_leaves_what_was_there(project, spark):
    project.configure(catalogs={"lake": {"type": "dir", "root": "."}})
    source = project.source({"user": [1, 2, 3], "ts": hours(1, 1, 1), "value": [1, 2, 2**31]})
    store = project.apply(view_of(source, schema={"value": Int32}, tags=SPARK))

    def job(*users):
        asked = entities(*[5] * len(users), user=list(users))
        return store.get_historical_features(asked, ["stats:value"])

    table = SavedDatasetLanceStorage(catalog="lake", table="training")
    for storage in table, SavedDatasetFileStorage("saved"):
        store.create_saved_dataset(job(1, 2, 1, 2), "saved", storage)
        with pytest.raises(Exception, match="view 'stats': 'value' has a value that is not int32"):
            job(1, 2, 3).persist(storage, allow_overwrite=True)
        assert sorted(store.get_saved_dataset("saved").to_df()["value"]) == [1, 1, 2, 2]
        job().persist(storage, allow_overwrite=True)
    lake = pennon.Catalog("dir", root=project.folder)
    assert (len(pennon.open(catalog=lake, table="training")), table.version) == (0, 2)
    assert [path.name for path in (project.folder / "saved").glob("[!.]*")] == ["part-0.parquet"]


@pytest.mark.parametrize(
    "time", [pa.timestamp("ns", "Asia/Tokyo"), pa.timestamp("ms"), pa.date32()]
)
def test_a_frame_has_the_rows_and_the_types_of_the_native_engine(project, spark, time):
    random, count = np.random.default_rng(3), 60
    # The session's clocks go forward on the ninth day.
    times = hours(*random.integers(170, 240, count).tolist()).cast(time)
    data = {"user": pa.array(random.integers(6, size=count), pa.uint64()), "ts": times}
    data |= {"made": hours(*random.integers(170, 240, count).tolist()), "a.b`": range(count)}
    data |= {"seen": times, "items": [[{"x": 1, "y": row / 4}] for row in range(count)]}
    pennon.write(pa.table(data).rename_columns({"a.b`": "a b"}), project.folder / "stats.lance")
    source = project.source(created_timestamp_column="made", field_mapping={"a b": "a.b`"})
    schema = {"a.b`": Int32, "seen": UnixTimestamp, "items": Array(Struct({"y": Float32}))}
    views = {"near": {}, "far": SPARK}
    ttl = timedelta(hours=20)
    store = project.apply(
        *(view_of(source, n, schema=schema, ttl=ttl, tags=views[n]) for n in views)
    )
    users = [*random.integers(7, size=38).tolist(), None, 1]
    asked = pa.table({"user": users, "event_timestamp": hours(*range(165, 243, 2), None)})
    asked = pa.concat_tables([asked, asked[:5]])

    def job(entity_df, view):
        features = [f"{view}:{name}" for name in schema]
        return store.get_historical_features(entity_df, features, filter_by_created_timestamp=True)

    expected = job(asked, "near").to_arrow()
    assert 0 < expected["seen"].null_count < len(asked)
    for entity_df in asked, spark.createDataFrame(asked):
        rows = job(entity_df, "far").to_spark_df().toArrow()
        assert in_order(rows) == in_order(expected.cast(rows.schema))
        assert (rows["a.b`"].type, rows["seen"].type) == (pa.int32(), pa.timestamp("us", "UTC"))
        assert rows["items"].type == expected["items"].type


@pytest.fixture
def store(project):
    data = {"user": [1, 2, 2], "shop": [5, 5, 6], "ts": hours(1, 1, 2), "value": [10, 20, 21]}
    source = project.source(data | {"note": ["a", "b", "c"]})
    stats = view_of(source, tags=SPARK)
    return project.apply(
        stats,
        doubling(stats),
        view_of(source, "shops", entities=[SHOP], tags=SPARK),
        view_of(source, "both", entities=[USER, SHOP], tags=SPARK),
        view_of(source, "all", entities=[], tags=SPARK),
        view_of(source, "notes", schema={"note": String}),
    )


def test_native_and_on_demand_views_join_a_frame(store, spark):
    asked = entities(5, 1, user=[2, 2])
    rows = agree(store.get_historical_features(asked, ["notes:note", "doubled:twice"]))
    assert sorted(rows["twice"].to_pylist()) == [40, 42]
    assert agree(store.get_historical_features(asked, ["notes:note"]))["note"].to_pylist() == [
        "c",
        "b",
    ]


def test_without_entities_the_keys_are_found_in_spark(store):
    for views in ["stats", "shops", "all"], ["stats", "both"]:
        features = [f"{view}:value" for view in views]
        assert len(agree(store.get_historical_features(None, features, True, end_date=hour(5)))) > 2


def test_the_times_and_the_keys_of_a_spark_frame(store, spark):
    def job(*rows, schema):
        return store.get_historical_features(spark.createDataFrame(rows, schema), ["stats:value"])

    texts = job(
        (2, "2025-03-01 01:30"),
        (2, "2025-03-01T01:30-01:00"),
        schema="user int, event_timestamp string",
    )
    assert sorted(agree(texts)["value"].to_pylist()) == [20, 21]
    assert texts.metadata.max_event_timestamp == hour(2.5)
    assert (
        agree(job((2, datetime(2025, 3, 1, 1)), schema="user long, at timestamp_ntz"))["value"][
            0
        ].as_py()
        == 20
    )
    with pytest.raises(pennon.InvalidArgumentError, match="user must hold bigint, not string"):
        job(("2", date(2025, 3, 2)), schema="user string, event_timestamp date")
    with pytest.raises(FeastEntityDFMissingColumnsError):
        job((2, date(2025, 3, 2)), schema="id long, event_timestamp date")


def test_feasts_spark_engine_gets_what_its_local_one_does(project):
    project.configure(more=COMPUTE)
    data = {
        "user": [1, 1, 2],
        "ts": hours(2, 2, 1),
        "amount": [1, 2, 3],
        "ids": [[None], [None], [2**60]],
    }
    source = project.source(data, field_mapping={"amount": "value"})
    store = project.apply(
        view_of(source, "near", tags={"pennon.engine": "native"}),
        view_of(source, "all", entities=[]),
        view_of(source, "large", schema={"ids": Array(Int64)}),
    )
    store.materialize(hour(0), hour(5), ["near", "all"])
    found = online(store, "near:value", "all:value", users=[1, 2])
    assert (found["near__value"], found["all__value"]) == ([2, 3], [2, 2])
    with pytest.raises(pennon.UnsupportedError, match=r"'ids' .* beyond 2\^53"):
        store.materialize(hour(0), hour(5), ["large"])


def test_the_executors_fill_the_sink_of_a_derived_view(project, spark):
    def double(rows):
        return rows.withColumn("twice", rows["value"] * 2)

    project.configure(more=COMPUTE)
    mapping = {"field_mapping": {"id": "user"}}
    data = {"id": range(20), "ts": hours(*[1] * 20), "value": range(20)}
    base, sink = (
        batch_view(project.source(data, **mapping)),
        project.source(None, "sink", **mapping),
    )
    schema = {"user": Int64, "twice": Int64}
    options = {"udf": double, "sink_source": sink, "online": False, "offline": True}
    store = project.apply(base, batch_view(base, "doubled", schema=schema, **options))
    store.materialize(hour(0), hour(5), ["doubled"])
    rows = lance.dataset(project.folder / "sink.lance").to_table().sort_by("id")
    assert rows.drop_columns("ts").to_pydict() == {"id": [*range(20)], "twice": [*range(0, 40, 2)]}
