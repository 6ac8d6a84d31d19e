"""The pull methods, and materialization into Feast's SQLite store."""

import pandas as pd
import pyarrow as pa
import pytest
from feast import BatchFeatureView, Field, FileSource, PushSource
from feast.on_demand_feature_view import on_demand_feature_view
from feast.types import Array, Float32, Int64, String
from projects import USER, entities, hour, hours, values, view_of

import pennon
from pennon.feast import LanceOfflineStore, _callers

DATA = {
    "id": [1, 2, 1, 2, 3, 1],
    "at": hours(1, 2, 3, 2, 0, 4).cast(pa.timestamp("ns")),
    "created": hours(0, 9, 0, 8, 0, 0),
    "value": [10, 21, 30, 20, 0, 40],
    "vector": pa.array([[n, -n] for n in range(6)], pa.list_(pa.float32(), 2)),
}
SCHEMA = [
    Field(name="value", dtype=Int64),
    Field(name="vector", dtype=Array(Float32), vector_length=2),
]


def source_in(project):
    mapping = {"id": "user", "at": "ts"}
    return project.source(DATA, field_mapping=mapping, created_timestamp_column="created")


def online(store, *features, users=(1, 2, 3)):
    rows = [{"user": user} for user in users]
    return store.get_online_features(list(features), rows, full_feature_names=True).to_dict()


def test_the_pull_methods_include_both_bounds(project):
    request = (project.store.config, source_in(project), ["id"], ["value"], "at", "created")
    every = LanceOfflineStore.pull_all_from_table_or_query
    job = every(*request, hour(1), hour(3).replace(tzinfo=None))
    assert job.versions == {"stats": 1}
    assert job.to_arrow().column_names == ["id", "value", "at", "created"]
    assert job.to_arrow()["at"].to_pylist() == [hour(1), hour(2), hour(3), hour(2)]
    assert every(*request).to_df()["value"].tolist() == DATA["value"]
    assert set(every(*request[:3], [], "at", "").to_df()) == set(DATA)
    latest = LanceOfflineStore.pull_latest_from_table_or_query(*request, hour(1), hour(3))
    assert latest.to_df()["value"].tolist() == [21, 30]


@pytest.mark.parametrize("pull_latest", [False, True])
def test_materializing(project, engine, pull_latest):
    project.configure(more={"materialization": {"pull_latest_features": pull_latest}})
    store = project.apply(view_of(source_in(project), schema=SCHEMA, tags=engine))
    store.materialize(hour(1), hour(3))
    assert online(store, "stats:value", "stats:vector") == {
        "user": [1, 2, 3],
        "stats__value": [30, 21, None],
        "stats__vector": [[2, -2], [1, -1], None],
    }
    store.materialize_incremental(hour(4))
    assert online(store, "stats:value")["stats__value"] == [40, 21, None]


@pytest.mark.parametrize("pull_latest", [False, True])
def test_a_view_without_entities(project, engine, pull_latest):
    project.configure(more={"materialization": {"pull_latest_features": pull_latest}})
    source = project.source({"ts": hours(3, 3, 1), "value": [29, 30, 10]})
    store = project.apply(view_of(source, entities=[], tags=engine))
    store.materialize(hour(0), hour(5))
    assert online(store, "stats:value", users=[1])["stats__value"] == [30]


def test_the_online_store_gets_the_row_that_training_sets_have(project):
    data = {"user": [1, 1, None, 2**53 + 1], "ts": hours(1, 1, 1, 1), "value": [10, 11, 0, 20]}
    store, users = project.apply(view_of(project.source(data))), [1, 2**53 + 1]
    store.materialize(hour(0), hour(5))
    assert online(store, "stats:value", users=users)["stats__value"] == [11, 20]
    assert values(store, entities(5, 5, user=users)) == [11, 20]


def test_large_integers_beside_nulls_are_not_rounded(project):
    large = 2**53 + 1
    source = project.source({"user": [1, 2], "ts": hours(1, 2), "value": [large, None]})
    store = project.apply(view_of(source))
    asked = entities(5, 5, user=[1, 2], label=pd.array([-large, None], "Int64"))
    rows = store.get_historical_features(asked, ["stats:value"]).to_df()
    assert (int(rows["label"][0]), int(rows["value"][0])) == (-large, large)
    with pytest.raises(pennon.UnsupportedError, match=r"'value' .* which Feast would round"):
        store.materialize(hour(0), hour(5))
    store.materialize(hour(0), hour(1))
    assert online(store, "stats:value")["stats__value"] == [large, None, None]


def test_a_stored_on_demand_view_reads_a_source_with_mapped_names(project):
    view, schema = view_of(source_in(project)), [Field(name="twice", dtype=Int64)]

    @on_demand_feature_view(
        entities=[USER], sources=[view], schema=schema, write_to_online_store=True
    )
    def doubled(rows):
        return rows.assign(twice=rows["value"] * 2)[["twice"]]

    store = project.apply(view, doubled)
    store.materialize(hour(0), hour(5), ["doubled"])
    assert online(store, "doubled:twice")["doubled__twice"] == [80, 42, 0]


def test_a_materialization_whose_view_is_not_found_is_refused(project, monkeypatch):
    store = project.apply(view_of(source_in(project), schema={"value": String}))
    monkeypatch.setattr(_callers, "MaterializationTask", type("AnotherTask", (), {}))
    with pytest.raises(pennon.UnsupportedError, match="cannot tell which feature view"):
        store.materialize(hour(0), hour(5))


def test_views_that_share_a_source_keep_their_own_contracts(project):
    source = source_in(project)
    store = project.apply(view_of(source, "good"), view_of(source, "bad", schema={"value": String}))
    store.materialize(hour(0), hour(5), ["good"])
    assert online(store, "good:value")["good__value"] == [40, 21, 0]
    with pytest.raises(pennon.SchemaMismatchError, match="view 'bad'"):
        store.materialize(hour(0), hour(5), ["bad"])


def test_the_contract_holds_behind_a_push_source(project):
    pushed = PushSource(name="pushed", batch_source=source_in(project))
    store = project.apply(view_of(pushed, schema={"value": String}))
    with pytest.raises(pennon.SchemaMismatchError, match="view 'stats'"):
        store.materialize(hour(0), hour(5))


def test_the_contract_holds_for_the_input_of_a_derived_view(project):
    inner = view_of(source_in(project), "inner", schema={"value": String})
    sink = FileSource(name="sink", path="sink.parquet", timestamp_field="ts")
    store = project.apply(inner, view_of(inner, "outer", sink_source=sink))
    with pytest.raises(pennon.SchemaMismatchError, match="view 'inner'"):
        store.materialize(hour(0), hour(5), ["outer"])


def test_a_transformed_view_is_materialized_but_not_joined(project):
    def double(rows):
        return rows.assign(twice=rows["value"] * 2)

    view = BatchFeatureView(
        name="doubled",
        entities=[USER],
        schema=[Field(name="twice", dtype=Int64)],
        source=source_in(project),
        mode="pandas",
        udf=double,
        udf_string='def double(rows):\n    return rows.assign(twice=rows["value"] * 2)',
        online=True,
    )
    store = project.apply(view)
    store.materialize(hour(0), hour(5))
    assert online(store, "doubled:twice")["doubled__twice"] == [80, 42, 0]
    with pytest.raises(pennon.UnsupportedError, match="transforms or aggregates"):
        store.get_historical_features(entities(1, user=[1]), ["doubled:twice"])


def test_writing_to_a_lance_table_is_refused(project):
    source = project.source({"user": [1], "ts": hours(1), "value": [1]})
    rows = entities(2, user=[1], value=[2]).rename(columns={"event_timestamp": "ts"})
    with pytest.raises(pennon.UnsupportedError, match="does not write"):
        project.apply(view_of(source)).write_to_offline_store("stats", rows)
