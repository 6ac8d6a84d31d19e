"""Views on other sources, alone and in one request with Lance views."""

from datetime import timedelta

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from feast import FeatureService, FileSource
from feast.data_format import ParquetFormat
from feast.feature_logging import FeatureServiceLoggingSource, LoggingConfig
from feast.infra.offline_stores.file_source import FileLoggingDestination, SavedDatasetFileStorage
from feast.infra.offline_stores.hybrid_offline_store import HybridOfflineStore
from feast.types import Int64
from projects import STORE, entities, hour, hours, online, values, view_of

from pennon import SchemaMismatchError
from pennon.feast import LanceOfflineStore, LanceRetrievalJob

BOTH = ["old:clicks", "stats:value"]


@pytest.fixture(params=["file", "duckdb"])
def store(request, project):
    project.configure(fallback={"type": request.param})
    path = project.folder / "old.parquet"
    clicks = {"user": [1, 2, 4, 1], "ts": hours(1, 30, 2, 3), "clicks": [100, 200, 400, 101]}
    pa.parquet.write_table(pa.table(clicks), path)
    parquet = FileSource(
        name="old", path=str(path), file_format=ParquetFormat(), timestamp_field="ts"
    )
    return project.apply(
        view_of(parquet, "old", schema=[], ttl=timedelta(hours=10)),
        view_of(project.source({"user": [1, 2], "ts": hours(1, 1), "value": [10, 20]})),
    )


def test_a_mixed_request_keeps_every_row_in_order(store):
    asked = entities(5, 2, 2, 20, 5, 5, 5, user=[2, 1, 1, 1, 9, 1, None], label=list("abcdefg"))
    job = store.get_historical_features(asked, BOTH)
    rows = job.to_arrow()
    assert rows.column_names == ["user", "label", "event_timestamp", "clicks", "value"]
    assert rows["label"].to_pylist() == list("abcdefg")
    assert rows["clicks"].to_pylist() == [None, 100, 100, None, None, 101, None]
    assert rows["value"].to_pylist() == [20, 10, 10, 10, None, 10, None]
    assert job.versions == {"stats": 1}
    assert store.get_historical_features(asked[:0], BOTH).to_arrow().num_rows == 0


def test_a_mixed_request_without_a_frame(store):
    rows = store.get_historical_features(None, BOTH, end_date=hour(5)).to_arrow()
    assert rows.drop_columns("event_timestamp").to_pydict() == {
        "user": [1, 2, 4],
        "clicks": [101, None, 400],
        "value": [10, 20, None],
    }
    sql = "SELECT user, ts AS event_timestamp FROM stats ORDER BY user"
    assert store.get_historical_features(sql, BOTH).to_arrow()["clicks"].to_pylist() == [100, None]


def test_what_needs_no_lance_view_is_left_to_the_other_store(store):
    asked = entities(5, user=[1])
    assert not isinstance(store.get_historical_features(asked, BOTH[:1]), LanceRetrievalJob)
    pushed = entities(4, user=[1], clicks=[102]).rename(columns={"event_timestamp": "ts"})
    store.write_to_offline_store("old", pushed)
    assert values(store, asked, "old:clicks") == [102]
    store.materialize(hour(0), hour(5))
    online = store.get_online_features(BOTH, [{"user": 1}]).to_dict()
    assert online == {"user": [1], "clicks": [102], "value": [10]}


def test_a_mixed_request_is_saved(project, store):
    job = store.get_historical_features(entities(5, user=[1]), BOTH)
    storage = SavedDatasetFileStorage(str(project.folder / "saved.parquet"))
    saved = store.create_saved_dataset(job, "saved", storage)
    assert saved.to_df().loc[0, ["clicks", "value"]].tolist() == [101, 10]


def test_monitoring_is_the_other_stores_work(store):
    newest = LanceOfflineStore.get_monitoring_max_timestamp
    assert newest(store.config, store.get_feature_view("old").batch_source, "ts") == hour(30)
    with pytest.raises(NotImplementedError):  # upon which Feast pulls the rows
        newest(store.config, store.get_feature_view("stats").batch_source, "ts")


def test_logged_features_are_written_by_the_other_store(project, store):
    (project.folder / "logs").mkdir()
    logs = LoggingConfig(FileLoggingDestination(path=str(project.folder / "logs")))
    service = FeatureService(
        name="s", features=[store.get_feature_view("stats")], logging_config=logs
    )
    store.apply(service)
    schema = FeatureServiceLoggingSource(service, store.project).get_schema(store.registry)
    store.write_logged_features(pa.Table.from_pylist([{"stats__value": 7}], schema), service)
    assert pa.parquet.read_table(project.folder / "logs")["stats__value"].to_pylist() == [7]


def test_feasts_hybrid_store_routes_lance_sources_to_ours(project, monkeypatch):
    monkeypatch.setattr(HybridOfflineStore, "_instance", None)  # it keeps its first configuration
    ours = {"type": STORE, "conf": {"catalogs": {"lake": {"type": "dir", "root": "."}}}}
    stores = [{"type": "file", "conf": {}}, ours]
    project.configure(more={"offline_store": {"type": "hybrid", "offline_stores": stores}})
    data = {"user": [1], "ts": hours(1), "value": [10]}
    source = project.source(data, uri=None, catalog="lake", table="stats")
    with pytest.raises(SchemaMismatchError, match="'other' is missing"):
        project.apply(view_of(source, schema={"other": Int64}))
    store = project.apply(view_of(source))
    store.write_to_offline_store("stats", pd.DataFrame({"user": [2], "ts": [hour(2)], "value": 20}))
    assert values(store, entities(5, 5, user=[1, 2])) == [10, 20]
    store.materialize(hour(0), hour(5))
    assert online(store, "stats:value")["stats__value"] == [10, 20, None]
