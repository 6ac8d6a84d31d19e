"""What is particular to Spark: its plan, its lack of nanoseconds, and Feast's SparkSource."""

import re
import uuid
from datetime import timedelta

import lance
import pandas as pd
import pyarrow as pa
import pytest
from feast import Field
from feast.diff.registry_diff import diff_registry_objects
from feast.infra.offline_stores.contrib.spark_offline_store.spark_source import SparkSource
from feast.infra.registry.registry import FeastObjectType
from feast.types import Array, Float32, Int32, Int64, Struct
from projects import SPARK_CONF, after_each_write, entities, hour, hours, online, values, view_of
from pyspark.sql import SparkSession

import pennon
from pennon.feast import LanceFormat, LanceOfflineStore, check
from pennon.feast._spark_session import session_for
from support.remote.catalogs import MockPolaris, generic_table

SPARK = {"pennon.engine": "spark"}
DATA = {"user": [1, 2], "ts": hours(1, 1), "value": [10, 20], "unused": ["a", "b"]}


def test_one_request_mixes_the_engines_and_spark_does_its_own_join(project):
    source = project.source(DATA)
    store = project.apply(view_of(source, "near"), view_of(source, "far", tags=SPARK))
    job = store.get_historical_features(entities(1, user=[2]), ["near:value", "far:value"], True)
    assert job.to_df().iloc[0, 2:].tolist() == [20, 20]
    near, far = job.explain().split("\nfar: ")
    assert near.startswith("near: stats.lance at version 1, on the native engine")
    assert far.startswith("stats.lance at version 1, on the spark engine")
    assert re.search(r"(?s)max_by.*Join.*BatchScan.*Pennon", far), far
    assert "unused" not in far


def test_a_view_may_materialize_on_another_engine_than_it_joins_on(project):
    context = session_for(SPARK_CONF).sparkContext
    source = project.source(DATA)
    store = project.apply(
        view_of(source, "a", tags={"pennon.materialize_engine": "spark"}),
        view_of(source, "b", tags=SPARK | {"pennon.materialize_engine": "native"}),
    )
    for name, joins_on, pulls_on in ("a", "native", "spark"), ("b", "spark", "native"):
        job = store.get_historical_features(entities(1, user=[2]), [f"{name}:value"])
        assert f"on the {joins_on} engine" in job.explain()
        context.setJobGroup(name, "materializing")
        store.materialize(hour(0), hour(2), [name])
        assert bool(context.statusTracker().getJobIdsForGroup(name)) == (pulls_on == "spark")
        online = store.get_online_features([f"{name}:value"], [{"user": 2}])
        assert online.to_dict()["value"] == [20]


def test_spark_reads_through_a_catalog_and_keeps_none_of_its_settings(project):
    location = generic_table(f"file://{project.write(DATA).uri}")
    with MockPolaris({("shop", "a.b`c"): location}) as server:
        project.configure(catalogs={"lake": {"type": "polaris", **server.options}})
        source = project.source(uri=None, catalog="lake", namespace="shop", table="a.b`c")
        assert values(project.apply(view_of(source, tags=SPARK)), entities(1, user=[2])) == [20]
    assert "hush" not in str(SparkSession.getActiveSession().conf.getAll)


def test_entity_times_keep_their_nanoseconds(project, engine):
    store = project.apply(view_of(project.source(DATA), ttl=timedelta(hours=1), tags=engine))
    asked = entities(1, 1, 2, 2, user=[1] * 4)
    asked["event_timestamp"] += pd.to_timedelta([-1, 1, -1, 1])
    assert values(store, asked) == [None, 10, 10, None]


def test_unsigned_integers_keep_their_values(project, engine):
    def unsigned(*numbers):
        return pa.array(numbers, pa.uint64())

    lists = pa.array([[2**63 - 1], [], [2**63]], pa.list_(pa.uint64()))
    data = {"user": unsigned(1, 2**64 - 1, 3), "value": unsigned(2**63 - 1, 7, 2**63), "ids": lists}
    source = project.source(data | {"ts": hours(1, 2, 3)})
    schema = {"value": Int64, "ids": Array(Int64)}
    store = project.apply(view_of(source, schema=schema, tags=engine))
    assert values(store, entities(5, 5, user=[1, -1])) == [2**63 - 1, None]
    assert values(store, entities(5, user=unsigned(2**64 - 1).to_numpy())) == [7]
    assert values(store, entities(5, user=[1]), "stats:ids") == [[2**63 - 1]]
    for feature in schema:
        with pytest.raises(pennon.SchemaMismatchError, match=f"view 'stats': .*'{feature}"):
            values(store, entities(5, user=[3]), f"stats:{feature}")
    store.materialize(hour(0), hour(1))
    assert online(store, "stats:value")["stats__value"] == [2**63 - 1, None, None]


def test_times_that_spark_would_change_are_refused(project):
    changed = {"ts": pa.array([1, 1001], pa.timestamp("ns"))}
    store = project.apply(view_of(project.source(DATA | changed), tags=SPARK))
    with pytest.raises(pennon.UnsupportedError, match="needs the native engine"):
        values(store, entities(1, user=[1]))


@pytest.fixture
def spark_store(project):
    """A project whose other store is Feast's Spark store, and a table with two versions."""
    project.configure(fallback={"type": "spark"})
    project.write(DATA).tags.create("first", 1)
    project.write(DATA | {"ts": hours(2, 2), "value": [11, 21]}, mode="append")
    return project


def spark_view(project, name="stats", *, schema=None, place=None, **table_format):
    place = place or {"path": str(project.folder / "stats.lance")}
    source = SparkSource(
        name=f"{name}_source",
        table_format=LanceFormat(**table_format),
        timestamp_field="ts",
        **place,
    )
    return view_of(source, name, schema=schema)


@pytest.fixture
def lake(spark_store):
    """A new catalog of Spark's on the project's folder; Spark keeps each that it has loaded."""
    name, conf = f"lake_{uuid.uuid4().hex}", session_for(SPARK_CONF).conf
    settings = {"": "org.pennon.spark.PennonCatalog", ".impl": "dir", ".root": spark_store.folder}
    for key, value in settings.items():
        conf.set(f"spark.sql.catalog.{name}{key}", str(value))
    return name


def pulled(store, view):
    source = store.get_feature_view(view).batch_source
    job = LanceOfflineStore.pull_all_from_table_or_query(
        store.config, source, ["user"], ["value"], "ts", None, hour(0), hour(5)
    )
    return sorted(job.to_arrow()["value"].to_pylist())


def test_feasts_spark_store_on_its_own_reads_a_pinned_path(spark_store):
    session_for(SPARK_CONF)
    spark_store.configure(more={"offline_store": {"type": "spark", "spark_conf": SPARK_CONF}})
    store = spark_store.apply(spark_view(spark_store, tag="first"))
    assert values(store, entities(5, user=[2])) == [20]


def test_a_spark_source_keeps_to_its_pin_however_it_names_the_table(spark_store, lake):
    path, session = spark_store.folder / "stats.lance", session_for(SPARK_CONF)
    session.read.format("pennon").load(str(path)).createTempView(f"{lake}_latest")
    session.read.format("pennon").option("version", 1).load(str(path)).createTempView(f"{lake}_old")
    old = {
        "path": {"tag": "first"},
        "table": {"place": {"table": f"{lake}.stats"}, "version": 1},
        "tag": {"place": {"table": f"{lake}.stats"}, "tag": "first"},
        "parts": {"place": {"table": "stats"}, "catalog": lake, "version": 1},
        "option": {"place": {"table": f"{lake}.stats"}, "properties": {"versionAsOf": "first"}},
        "view": {"place": {"table": f"{lake}_latest"}, "version": 1},
        "pinned_view": {"place": {"table": f"{lake}_old"}},
    }
    store = spark_store.apply_unchecked(
        *(spark_view(spark_store, name, **arguments) for name, arguments in old.items()),
        spark_view(spark_store, "latest", place={"table": f"{lake}.stats"}),
    )
    assert {name: pulled(store, name) for name in old} == {name: [10, 20] for name in old}
    job = store.get_historical_features(
        entities(5, user=[2]), ["table:value", "latest:value"], True
    )
    assert job.to_df().loc[0, ["table__value", "latest__value"]].tolist() == [20, 21]


def test_a_pin_that_spark_cannot_apply_is_refused(spark_store, lake):
    query = f"SELECT * FROM {lake}.stats WHERE user = 2"
    session_for(SPARK_CONF).sql(query).createTempView(f"{lake}_some")
    for place in {"query": query}, {"table": f"{lake}_some"}:
        store = spark_store.apply_unchecked(spark_view(spark_store, place=place, version=1))
        with pytest.raises(pennon.UnsupportedError, match="the pin cannot be applied"):
            values(store, entities(5, user=[2]))
        assert pulled(spark_store.apply(spark_view(spark_store, place=place)), "stats") == [20, 21]


def test_spark_sources_share_the_version_of_a_tag_that_moves(spark_store, lake, monkeypatch):
    store = spark_store.apply(
        view_of(spark_store.source(tag="first"), "a"),
        spark_view(spark_store, "b", tag="first"),
        spark_view(spark_store, "c", place={"table": f"{lake}.stats"}, tag="first"),
    )
    tags = lance.dataset(spark_store.folder / "stats.lance").tags
    after_each_write(monkeypatch, lambda: tags.update("first", 2))
    store.materialize(hour(0), hour(5), ["a", "b", "c"])
    found = online(store, "a:value", "b:value", "c:value", users=[2])
    assert found == {"user": [2], "a__value": [20], "b__value": [20], "c__value": [20]}


def test_a_spark_source_is_held_to_the_contract(spark_store):
    misfits = {"count": [[2**31]], "ratio": [{"of": 1e39}], "vector": [[0.5, 1, 2]], "real": [2.75]}
    spark_store.write({"user": [1], "ts": hours(1), **misfits}, mode="overwrite")
    session_for(SPARK_CONF)
    with pytest.raises(pennon.SchemaMismatchError, match="'real' is double"):
        spark_store.apply(spark_view(spark_store, schema={"real": Int64}))
    for field in (
        Field(name="count", dtype=Array(Int32)),
        Field(name="ratio", dtype=Struct({"of": Float32})),
        Field(name="vector", dtype=Array(Float32), vector_length=2),
    ):
        store = spark_store.apply(spark_view(spark_store, schema=[field]))
        with pytest.raises(Exception, match=f"view 'stats': '{field.name}' has a value that"):
            store.materialize(hour(0), hour(5))
    with pytest.raises(Exception, match="'vector' has a value that"):
        values(store, entities(5, user=[1]), "stats:vector")
    fitting = Field(name="vector", dtype=Array(Float32), vector_length=3)
    store = spark_store.apply(
        spark_view(spark_store, schema=[fitting, Field(name="real", dtype=Float32)])
    )
    store.materialize(hour(0), hour(5))
    assert online(store, "stats:vector", users=[1])["stats__vector"] == [[0.5, 1, 2]]


def test_a_spark_source_materializes_unsigned_integers(spark_store):
    user, value = (pa.array(numbers, pa.uint64()) for numbers in ([1, 2], [2**63 - 1, 2**63]))
    spark_store.write({"user": user, "ts": hours(1, 2), "value": value}, mode="overwrite")
    store = spark_store.apply(spark_view(spark_store))
    store.materialize(hour(0), hour(1))
    assert online(store, "stats:value", users=[1])["stats__value"] == [2**63 - 1]
    with pytest.raises(Exception, match="'value' has a value that is not int64"):
        store.materialize(hour(0), hour(2))


def test_a_spark_source_may_not_store_a_secret(spark_store):
    properties = {"batch_size": "5", "storage.region": "x", "storage.session_token": "hush"}
    with pytest.raises(ValueError, match="would store session_token in the registry"):
        spark_store.apply(spark_view(spark_store, properties=properties))


def test_a_changed_pin_of_a_spark_source_is_planned_and_applied(spark_store):
    store = spark_store.apply(spark_view(spark_store, version=1))
    changed = spark_view(spark_store, version=2)
    (finding,) = check(store, [changed])
    assert "(version 2) in the definition, but the SparkSource 'stats_source' (version 1)" in str(
        finding
    )
    registered = store.get_feature_view("stats").batch_source
    diff = diff_registry_objects(registered, changed.batch_source, FeastObjectType.DATA_SOURCE)
    assert "spark_options" in [part.property_name for part in diff.feast_object_property_diffs]
    assert spark_store.apply(changed).get_feature_view("stats").source.table_format.version == 2


def test_sql_runs_in_the_other_store_if_a_view_is_there(spark_store):
    store = spark_store.apply(
        spark_view(spark_store, version=1), view_of(spark_store.source(), "new")
    )
    sql = "SELECT id AS user, to_timestamp('2025-03-02T00:00:00Z') AS event_timestamp FROM RANGE(3)"
    rows = store.get_historical_features(sql, ["stats:value", "new:value"], True).to_arrow()
    assert rows.sort_by("user").drop_columns("event_timestamp").to_pydict() == {
        "user": [0, 1, 2],
        "stats__value": [None, 10, 20],
        "new__value": [None, 11, 21],
    }
