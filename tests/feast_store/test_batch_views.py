"""Batch feature views: their own engines, and their transformations in training sets."""

from datetime import timedelta

import pyarrow as pa
import pytest
from feast.aggregation import Aggregation
from feast.protos.feast.core.FeatureView_pb2 import FeatureViewSpec
from feast.transformation.base import Transformation
from feast.types import Int32, Int64
from google.protobuf import text_format
from projects import SPARK_CONF, batch_view, entities, hour, hours, online, values

import pennon
from pennon.feast import check
from pennon.feast._spark_session import session_for
from support import ROOT

DATA = {"id": [1, 1, 1, 2], "ts": hours(1, 2, 9, 1), "value": [10, 11, 500, None]}
ON_SPARK = {"type": "spark.engine"}


@pytest.fixture
def source(project):
    return project.source(DATA, field_mapping={"id": "user"})


def test_aggregations_that_the_registry_would_drop_are_refused(project, source):
    summed = Aggregation(column="value", function="sum", time_window=timedelta(days=1))
    with pytest.raises(pennon.UnsupportedError, match="drop the aggregations of the feature view"):
        project.apply(batch_view(source, aggregations=[summed]))


def test_a_batch_engine_outlasts_the_registry_but_its_settings_stay_out(project, source, caplog):
    tags = {}
    view = batch_view(source, batch_engine=ON_SPARK | {"spark.password": "hush"}, tags=tags)
    store = project.apply(view)
    golden = (ROOT / "tests/golden/feast/batch_engine.v1.txtpb").read_text()
    stored = text_format.Parse(golden, FeatureViewSpec())
    assert (store.get_feature_view("stats").tags, tags) == (dict(stored.tags), {})
    assert "move spark.password to feature_store.yaml" in caplog.text
    assert b"hush" not in (project.folder / "registry.db").read_bytes()
    assert check(store, [batch_view(source, batch_engine={"type": "spark"})]) == []
    (finding,) = check(store, [batch_view(source)])
    assert "batch_engine is absent in the definition, but spark.engine in" in finding.message
    assert project.apply(batch_view(source)).get_feature_view("stats").tags == {}
    with pytest.raises(pennon.InvalidArgumentError, match="batch_engine of the type 'sprak'"):
        project.apply(batch_view(source, batch_engine={"type": "sprak"}))


@pytest.mark.parametrize(
    ("project_engine", "own", "tags", "joins_on", "materializes_on"),
    [
        ("local", ON_SPARK, {}, "spark", "spark"),
        ("local", ON_SPARK, {"pennon.engine": "native"}, "native", "spark"),
        (ON_SPARK, {"type": "local"}, {}, "native", "native"),
        (ON_SPARK, None, {}, "native", "spark"),
    ],
)
def test_who_chooses_the_engine(
    project, source, caplog, project_engine, own, tags, joins_on, materializes_on
):
    project.configure(more={"batch_engine": project_engine})
    store = project.apply(batch_view(source, batch_engine=own, tags=tags))
    job = store.get_historical_features(entities(5, user=[1]), ["stats:value"])
    assert f"on the {joins_on} engine" in job.explain()
    context = session_for(SPARK_CONF).sparkContext
    context.setJobGroup(str(project.folder), "materializing")
    with caplog.at_level("INFO", "pennon.feast"):
        store.materialize(hour(0), hour(5))
    assert f"on the {materializes_on} engine" in caplog.text
    jobs = context.statusTracker().getJobIdsForGroup(str(project.folder))
    assert bool(jobs) == (materializes_on == "spark")
    assert online(store, "stats:value")["stats__value"] == [11, None, None]


def running_total(rows):
    return rows.assign(total=rows.groupby("user")["value"].cumsum(), top=rows["value"].max())


def running_total_in_spark(rows):
    total, top = "sum(value) OVER (PARTITION BY user ORDER BY ts)", "max(value) OVER ()"
    return rows.selectExpr("*", f"{total} AS total", f"{top} AS top")


def running_total_in_sql(table):
    total, top = "sum(value) OVER (PARTITION BY user ORDER BY ts)", "max(value) OVER ()"
    return f"SELECT `user`, ts, {total} AS total, {top} AS top FROM {table}"


@pytest.mark.parametrize("kind", ["pandas", "python", "spark", "spark_sql"])
def test_a_transformation_sees_the_past_and_is_joined_as_a_table_is(project, source, kind):
    if kind == "pandas":
        options = {"udf": running_total, "mode": kind}
    elif kind == "python":
        options = {"udf": running_total_in_spark, "batch_engine": ON_SPARK}
    else:
        session_for(SPARK_CONF)  # which Feast would start, without the connector
        udf = running_total_in_spark if kind == "spark" else running_total_in_sql
        options = {
            "feature_transformation": Transformation(kind, udf, ""),
            "batch_engine": ON_SPARK,
        }
    schema = {"total": Int32, "top": Int64}
    store = project.apply(batch_view(source, schema=schema, ttl=timedelta(hours=2), **options))
    features = ["stats:total", "stats:top"]
    job = store.get_historical_features(entities(4, 5, 2, 2, user=[1, 1, 2, 7]), features)
    project.write(DATA, mode="append")
    rows = job.to_arrow()
    assert (rows["total"].type, rows["total"].to_pylist()) == (pa.int32(), [21, None, None, None])
    assert (rows["top"].to_pylist(), job.versions) == ([11, None, 11, None], {"stats": 1})
    engine = "native" if kind == "pandas" else "spark"
    assert f"transformation of stats.lance at version 1, on the {engine} engine" in job.explain()
    assert values(store, None, "stats:total", end_date=hour(4)) == [42]
    if kind in ("python", "spark"):
        store.materialize(hour(0), hour(1))
        assert online(store, "stats:total")["stats__total"] == [20, None, None]


def test_a_derived_view_without_a_sink_is_computed_from_its_inputs(project, source):
    def negate(rows):
        return rows.assign(debt=-rows["total"])

    base = batch_view(source, schema={"total": Int64}, udf=running_total)
    sink = project.source(None, "sink")
    view = batch_view(
        base, "debts", schema={"user": Int64, "debt": Int64}, udf=negate, sink_source=sink
    )
    assert values(project.apply(base, view), entities(1, 2, user=[1, 1]), "debts:debt") == [
        -10,
        -21,
    ]


def test_what_a_transformation_returns_is_held_to_the_schema(project, source):
    def halve(rows):
        return rows.assign(half=rows["value"] / 2)

    for feature, problem in ("half", "'half' does not fit int64"), ("other", "'other' is missing"):
        store = project.apply(batch_view(source, schema={feature: Int64}, udf=halve))
        with pytest.raises(pennon.SchemaMismatchError, match=problem):
            values(store, entities(5, user=[1]), f"stats:{feature}")
    store = project.apply(batch_view(source, udf=halve, mode="sql"))
    with pytest.raises(pennon.UnsupportedError, match="the mode 'sql'"):
        values(store, entities(5, user=[1]))
