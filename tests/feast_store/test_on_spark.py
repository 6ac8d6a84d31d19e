"""What is particular to Spark: its plan, its lack of nanoseconds, and Feast's SparkSource."""

import re
from datetime import timedelta

import pandas as pd
import pyarrow as pa
import pytest
from feast.diff.registry_diff import diff_registry_objects
from feast.infra.offline_stores.contrib.spark_offline_store.spark_source import SparkSource
from feast.infra.registry.registry import FeastObjectType
from projects import SPARK_CONF, entities, hour, hours, values, view_of
from pyspark.sql import SparkSession

import pennon
from pennon.feast import LanceFormat, check
from pennon.feast._spark_session import session_for
from support.catalogs import MockPolaris, generic_table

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


@pytest.mark.parametrize(
    "changed",
    [
        {"ts": pa.array([1, 1001], pa.timestamp("ns"))},
        {"value": pa.array([1, 2**63], pa.uint64())},
    ],
)
def test_values_that_spark_would_change_are_refused(project, changed):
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


def spark_view(project, **pin):
    path = str(project.folder / "stats.lance")
    source = SparkSource(
        name="spark", path=path, table_format=LanceFormat(**pin), timestamp_field="ts"
    )
    return view_of(source)


@pytest.mark.parametrize("pin", [{"version": 1}, {"tag": "first"}])
def test_feasts_own_spark_source_reads_the_pinned_version(spark_store, pin):
    store = spark_store.apply(spark_view(spark_store, **pin))
    store._get_provider().validate_data_source(store.config, store.get_feature_view("stats").source)
    spark_store.configure(more={"offline_store": {"type": "spark", "spark_conf": SPARK_CONF}})
    assert values(spark_store.store, entities(5, user=[2])) == [20]


def test_a_changed_pin_of_a_spark_source_is_planned_and_applied(spark_store):
    store = spark_store.apply(spark_view(spark_store, version=1))
    changed = spark_view(spark_store, version=2)
    (finding,) = check(store, [changed])
    assert "(version 2) in the definition, but the SparkSource 'spark' (version 1)" in str(finding)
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
