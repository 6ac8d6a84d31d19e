"""Pushes, saved datasets and logged features in Lance tables, and what the registry holds."""

import json
from datetime import date, datetime

import lance
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from feast import FeatureService, Field, PushSource
from feast.data_source import PushMode
from feast.errors import SavedDatasetLocationAlreadyExists
from feast.feature_logging import FeatureServiceLoggingSource, LoggingConfig
from feast.infra.offline_stores.file_source import SavedDatasetFileStorage
from feast.protos.feast.core.FeatureService_pb2 import LoggingConfig as LoggingConfigProto
from feast.protos.feast.core.SavedDataset_pb2 import SavedDatasetStorage as StorageProto
from feast.saved_dataset import SavedDatasetStorage
from feast.types import Array, Float32, Int64, String
from google.protobuf import text_format
from projects import batch_view, entities, hour, hours, online, values, view_of

import pennon
from pennon.feast import LanceLoggingDestination, SavedDatasetLanceStorage
from support import ROOT

DATA = {"user": [1, 2], "ts": hours(1, 1), "value": [10, 20]}
LAKE = {"catalogs": {"lake": {"type": "dir", "root": "."}}}


def rows_of(project, name="stats", **options):
    return lance.dataset(project.folder / f"{name}.lance", **options).to_table()


def test_a_push_appends_one_version_under_the_stored_names(project):
    data = {"id": [1], "at": hours(1), "amount": [10], "note": ["a"]}
    mapping = {"id": "user", "amount": "value", "note": "amount"}
    source = PushSource(
        name="live", batch_source=project.source(data, timestamp_field="at", field_mapping=mapping)
    )
    store = project.apply(view_of(source))
    before = store.get_historical_features(entities(5, user=[1]), ["stats:value"])
    pushed = pd.DataFrame({"value": [11], "user": 1, "at": hour(2), "note": "b"})
    store.push("live", pushed, to=PushMode.OFFLINE)
    store.push("live", pushed[:0], to=PushMode.OFFLINE)
    after = store.get_historical_features(entities(1, 5, user=[1, 1]), ["stats:value"])
    assert (after.to_df()["value"].tolist(), after.versions) == ([10, 11], {"stats": 2})
    assert before.to_df()["value"].tolist() == [10]
    assert rows_of(project).to_pylist()[1] == {"id": 1, "at": hour(2), "amount": 11, "note": "b"}


STORED = {
    "ts": hours(1),
    "naive": pa.array([None], pa.timestamp("ms")),
    "day": pa.array([None], pa.date32()),
    "count": pa.array([None], pa.int32()),
    "vector": pa.array([[0, 0]], pa.list_(pa.float32(), 2)),
    "labels": pa.array([None], pa.map_(pa.string(), pa.string())),
    "profile": pa.array([None], pa.struct({"name": pa.string(), "age": pa.int16()})),
}
PUSHED = {
    "user": [1, 2],
    "value": [1, 2],
    "ts": ["2025-03-01 02:00", "2025-03-01T04:00+01:00"],
    "naive": pd.to_datetime([hour(2), None]).tz_convert("Asia/Tokyo"),
    "day": [hour(24), None],
    "count": [7, None],
    "vector": [[0.1, 2], None],
    "labels": [{"a": "x"}, {"b": "y"}],
    "profile": [{"age": 3, "name": "n"}, None],
}


@pytest.fixture
def typed(project):
    pennon.write({"user": [0], "value": [0], **STORED}, project.folder / "stats.lance")
    return project.apply(view_of(project.source()))


def test_what_pandas_and_json_inferred_is_converted(project, typed):
    typed.write_to_offline_store("stats", pd.DataFrame(PUSHED))
    assert rows_of(project).slice(1).select(list(STORED)).to_pydict() == {
        "ts": [hour(2), hour(3)],
        "naive": [datetime(2025, 3, 1, 2), None],
        "day": [date(2025, 3, 2), None],
        "count": [7, None],
        "vector": [[pytest.approx(0.1), 2], None],
        "labels": [[("a", "x")], [("b", "y")]],
        "profile": [{"name": "n", "age": 3}, None],
    }
    blank = pd.DataFrame(PUSHED | dict.fromkeys(STORED.keys() - {"ts"}))
    typed.write_to_offline_store("stats", blank)
    assert rows_of(project).slice(3)["profile"].null_count == 2


def test_a_push_that_would_lose_something_writes_nothing(project, typed):
    for name, misfit in (
        ("count", 0.5),
        ("count", 2**31),
        ("vector", [1.0]),
        ("vector", [1e39, 0]),
        ("day", hour(1)),
        ("naive", pd.Timestamp(1)),
        ("ts", "soon"),
        ("value", "text"),
    ):
        with pytest.raises(pennon.SchemaMismatchError, match=f"view 'stats': .*'{name}"):
            typed.write_to_offline_store("stats", pd.DataFrame(PUSHED | {name: [misfit] * 2}))
    assert pennon.open(project.folder / "stats.lance").version == 1


def test_a_push_goes_to_the_branch_and_is_refused_by_a_pin(project):
    project.configure(**LAKE)
    table = pennon.write(DATA, project.folder / "stats.lance", tag="live")
    table.create_branch("trial")
    pins = {"v": {"version": 1}, "t": {"tag": "live"}, "b": {"branch": "trial"}}
    place = {"uri": None, "catalog": "lake", "table": "stats"}
    store = project.apply(*(view_of(project.source(name=n, **place, **pins[n]), n) for n in pins))
    pushed = pd.DataFrame({"user": [1], "ts": hour(2), "value": 11})
    for name in "vt":
        with pytest.raises(pennon.InvalidArgumentError, match="would not see what is written"):
            store.write_to_offline_store(name, pushed)
    store.write_to_offline_store("b", pushed)
    assert (values(store, entities(5, user=[1]), "b:value"), table.refresh().version) == ([11], 1)


def test_materializing_writes_to_a_sink_but_never_back_to_the_source(project):
    def double(rows):
        return rows.assign(twice=rows["value"] * 2)

    base = batch_view(project.source(DATA | {"note": ["a", "b"]}), offline=True)
    schema = [Field(name="user", dtype=Int64), Field(name="twice", dtype=Int64)]
    sink = project.source(None, "sink")
    derived = batch_view(base, "doubled", schema=schema, udf=double, sink_source=sink, offline=True)
    store = project.apply(base, derived)
    store.materialize(hour(0), hour(5))
    assert online(store, "doubled:twice")["doubled__twice"] == [20, 40, None]
    assert len(rows_of(project)) == 2
    assert rows_of(project, "sink").column_names == ["user", "twice", "ts"]
    job = store.get_historical_features(entities(5, user=[2]), ["doubled:twice"])
    assert (job.to_df()["twice"].tolist(), job.versions) == ([40], {"sink": 1})


@pytest.mark.parametrize("place", [{"uri": "saved.lance"}, {"catalog": "lake", "table": "saved"}])
def test_a_saved_dataset_keeps_its_rows_and_records_their_versions(project, place):
    project.configure(**LAKE)
    source = project.source(DATA | {"vector": [[1.0, 2], [3, 4]]})
    schema = [Field(name="vector", dtype=Array(Float32), vector_length=2)]
    store = project.apply(view_of(source, schema=schema))

    def save(name, **options):
        asked = entities(5, 5, user=[2, 9]).rename(columns={"event_timestamp": "seen"})
        job = store.get_historical_features(asked, ["stats:vector"])
        store.create_saved_dataset(job, name, SavedDatasetLanceStorage(**place), **options)

    save("first")
    project.write(DATA | {"vector": [[5.0, 6], [7, 8]]}, mode="append")
    with pytest.raises(SavedDatasetLocationAlreadyExists):
        save("second")
    save("second", allow_overwrite=True)
    for name, version, vector in ("first", 1, [3, 4]), ("second", 2, [7, 8]):
        saved = project.store.get_saved_dataset(name)
        rows = {"user": [2, 9], "vector": [vector, None], "event_timestamp": [hour(5)] * 2}
        assert saved.to_arrow().to_pydict() == rows
        assert (saved.storage.version, saved.storage.versions) == (version, {"stats": version})
    if "uri" in place:
        schema = rows_of(project, "saved", version=1).schema
        assert schema.field("vector").type == pa.list_(pa.float32(), 2)
        assert schema.metadata == {b"pennon:versions": b'{"stats": 1}'}


def test_parquet_records_the_versions_too(project):
    store = project.apply(view_of(project.source(DATA)))
    job = store.get_historical_features(entities(5, user=[1]), ["stats:value"])
    job.persist(SavedDatasetFileStorage("saved.parquet"))
    metadata = pq.read_schema(project.folder / "saved.parquet").metadata
    assert json.loads(metadata[b"pennon:versions"]) == {"stats": 1}


def test_logs_are_appended_and_follow_the_features_of_their_service(project):
    source = project.source(DATA | {"note": ["a", "b"]})
    view = view_of(source, schema={"value": Int64, "note": String})
    logging = LoggingConfig(LanceLoggingDestination("logs.lance"))

    def logs_of(features, time, **logged):
        store = project.apply(
            view, FeatureService(name="s", features=[view[features]], logging_config=logging)
        )
        service = store.get_feature_service("s")
        schema = FeatureServiceLoggingSource(service, store.project).get_schema(store.registry)
        times = {"__log_timestamp": hour(time), "__log_date": hour(time).date()}
        return pa.Table.from_pylist([logged | times], schema), service

    project.store.write_logged_features(*logs_of(["value"], 3, stats__value=7))
    logs, service = logs_of(["value", "note"], 2, stats__value=8, stats__note="c")
    pq.write_to_dataset(logs, project.folder / "flushed", partition_cols=["__log_date"])
    store = project.store
    store.write_logged_features(project.folder / "flushed", service)
    request = (service, hour(0), hour(5), store.config, store.registry)
    rows = store.provider.retrieve_feature_service_logs(*request).to_arrow()
    assert sorted(rows.column_names) == sorted(logs.column_names)
    assert (rows["stats__value"].to_pylist(), rows["stats__note"].to_pylist()) == (
        [7, 8],
        [None, "c"],
    )
    assert rows_of(project, "logs")["__log_date"].null_count == 0


def golden(name, message):
    return text_format.Parse((ROOT / f"tests/golden/feast/{name}.v1.txtpb").read_text(), message)


def test_the_stored_forms_never_change():
    place = {"catalog": "lake", "namespace": "ml.sets", "table": "training"}
    storage = SavedDatasetLanceStorage(**place, version=3, versions={"items": 7, "users": 2})
    stored = golden("saved_dataset", StorageProto())
    assert (SavedDatasetStorage.from_proto(stored), storage.to_proto()) == (storage, stored)

    destination = LanceLoggingDestination("s3://bucket/logs.lance")
    stored = golden("logging_destination", LoggingConfigProto())
    assert LoggingConfig.from_proto(stored).destination == destination
    assert LoggingConfig(destination, 0.5).to_proto() == stored


def test_a_stored_form_that_is_newer_or_holds_a_secret_is_refused():
    stored = golden("saved_dataset", StorageProto())
    options = stored.custom_storage
    options.configuration = options.configuration.replace(b'"version"', b'"branch"')
    with pytest.raises(pennon.UnsupportedError, match="'branch', which needs a newer Pennon"):
        SavedDatasetStorage.from_proto(stored)
    for kind in SavedDatasetLanceStorage, LanceLoggingDestination:
        with pytest.raises(pennon.InvalidArgumentError, match="would be stored") as refusal:
            kind("s3://me:hush@bucket/a.lance")
        assert "hush" not in str(refusal.value)
