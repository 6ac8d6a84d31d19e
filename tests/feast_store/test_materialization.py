"""The pull methods, and materialization into Feast's SQLite store."""

import itertools
from datetime import timedelta

import pandas as pd
import pyarrow as pa
import pytest
from feast import BatchFeatureView, Field, FileSource, PushSource
from feast.types import Array, Float32, Float64, Int64, String, Struct
from projects import (
    USER,
    after_each_write,
    doubling,
    entities,
    hour,
    hours,
    online,
    values,
    view_of,
)

import pennon
from pennon.feast import LanceOfflineStore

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


def test_large_integers_inside_lists_and_structs_are_not_rounded(project, engine):
    large = 2**53 + 1
    data = {"user": [1], "ts": hours(1), "ids": [[large, None]], "owner": [{"id": large}]}
    schema = {"ids": Array(Int64), "owner": Struct({"id": Int64})}
    store = project.apply(view_of(project.source(data), schema=schema, tags=engine))
    job = store.get_historical_features(entities(5, 5, user=[1, 2]), ["stats:ids", "stats:owner"])
    rows = job.to_df()
    assert (int(rows["ids"][0][0]), int(rows["owner"][0]["id"])) == (large, large)
    with pytest.raises(pennon.UnsupportedError, match=r"'ids' .* which Feast would round"):
        store.materialize(hour(0), hour(5))


def test_a_stored_on_demand_view_reads_a_source_with_mapped_names(project):
    view = view_of(source_in(project))
    store = project.apply(view, doubling(view))
    store.materialize(hour(0), hour(5), ["doubled"])
    assert online(store, "doubled:twice")["doubled__twice"] == [80, 42, 0]


PROVIDERS = ["local", "projects.OwnProvider"]


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("pin", [{"tag": "live"}, {}], ids=["tag", "latest"])
def test_one_materialization_reads_one_version_of_a_pin(project, monkeypatch, pin, provider):
    project.configure(catalogs={"lake": {"type": "dir", "root": "."}}, more={"provider": provider})
    numbers = itertools.count(10)

    def publish():
        rows = {"user": [1], "ts": hours(1), "value": [next(numbers)]}
        table = project.write(rows, mode="overwrite")
        (table.tags.update if table.version > 1 else table.tags.create)("live", table.version)

    def served():
        found = online(store, "a:value", "b:value", "doubled:twice", users=[1])
        return [*found["a__value"], *found["b__value"], found["doubled__twice"][0] // 2]

    publish()
    by_name = project.source(name="named", uri=None, catalog="lake", table="stats", **pin)
    a = view_of(project.source(**pin), "a")
    store = project.apply(a, view_of(by_name, "b"), doubling(a))
    after_each_write(monkeypatch, publish)
    store.materialize(hour(0), hour(0.5), ["a", "b"])
    store.materialize_incremental(hour(5), ["a", "b"])
    assert online(store, "a:value", "b:value", users=[1])["b__value"] == [10]
    for version in (12, 15):
        store.materialize(hour(0), hour(5))
        assert served() == [version] * 3


def test_a_version_that_is_cleaned_up_midway_is_not_replaced_by_another(project, monkeypatch):
    def replace():
        project.write(DATA, mode="overwrite").cleanup_old_versions(timedelta(0))

    source = source_in(project)
    store = project.apply(view_of(source, "a"), view_of(source, "b"))
    after_each_write(monkeypatch, replace)
    with pytest.raises(pennon.NotFoundError, match="meant version 1 when this read began"):
        store.materialize(hour(0), hour(5))


def test_under_another_provider_the_registry_gives_the_contract(project):
    project.configure(more={"provider": PROVIDERS[1]})
    source = project.source(
        {"user": [1, 1], "ts": hours(1, 1), "value": [1, 2], "ratio": [0, 2.75]}
    )
    store = project.apply_unchecked(
        view_of(source), view_of(source, "bad", schema={"ratio": Int64})
    )
    store.materialize(hour(0), hour(5), ["stats"])
    assert online(store, "stats:value", users=[1])["stats__value"] == [2]
    with pytest.raises(pennon.SchemaMismatchError, match="view 'bad'"):
        store.materialize(hour(0), hour(5), ["bad"])


def test_under_another_provider_a_view_that_cannot_be_found_is_refused(project):
    registry = {"path": "registry.db", "enable_online_feature_view_versioning": True}
    project.configure(more={"provider": PROVIDERS[1], "registry": registry})
    source = source_in(project)
    project.apply_unchecked(view_of(source, schema={"value": String}))
    store = project.apply(view_of(source, schema=SCHEMA[1:]))
    with pytest.raises(pennon.UnsupportedError, match="cannot tell which is being materialized"):
        store.materialize(hour(0), hour(5), ["stats"], version="v0")


def test_where_the_view_is_not_told_the_rows_must_fit_each_that_it_may_be(project):
    source = project.source({"user": [1, 2], "ts": hours(1, 2), "value": [0.1, 1e300]})
    views = [view_of(source, str(kind), schema={"value": kind}) for kind in (Float32, Float64)]
    request = (project.apply(*views).config, source, ["user"], ["value"], "ts", None, hour(0))
    pull = LanceOfflineStore.pull_all_from_table_or_query
    assert pull(*request, hour(1)).to_arrow()["value"].to_pylist() == [0.1]
    with pytest.raises(pennon.SchemaMismatchError, match="view 'Float32'"):
        pull(*request, hour(2)).to_arrow()


def test_views_that_share_a_source_keep_their_own_contracts(project):
    source = source_in(project)
    store = project.apply_unchecked(
        view_of(source, "good"), view_of(source, "bad", schema={"value": String})
    )
    store.materialize(hour(0), hour(5), ["good"])
    assert online(store, "good:value")["good__value"] == [40, 21, 0]
    with pytest.raises(pennon.SchemaMismatchError, match="view 'bad'"):
        store.materialize(hour(0), hour(5), ["bad"])


def test_the_contract_holds_behind_a_push_source(project):
    pushed = PushSource(name="pushed", batch_source=source_in(project))
    store = project.apply_unchecked(view_of(pushed, schema={"value": String}))
    with pytest.raises(pennon.SchemaMismatchError, match="view 'stats'"):
        store.materialize(hour(0), hour(5))


def test_the_contract_holds_for_the_input_of_a_derived_view(project):
    inner = view_of(source_in(project), "inner", schema={"value": String})
    sink = FileSource(name="sink", path="sink.parquet", timestamp_field="ts")
    store = project.apply_unchecked(inner, view_of(inner, "outer", sink_source=sink))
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
