"""The work of feast_on_spark.py, in Feast's environment: TABLE DIMENSION RESULT_SIZE ROW...

It prints, as JSON, each row's time and how many vectors arrived with their keys.
"""

from __future__ import annotations

import json
import os
import sys
import tempfile
import time
import uuid
import warnings
from collections.abc import Callable
from datetime import datetime, timezone
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow.compute as pc
from feast import Entity, FeatureStore, FeatureView, Field, RepoConfig, ValueType
from feast.infra.online_stores.online_store import OnlineStore
from feast.repo_config import FeastConfigBaseModel
from feast.types import Array, Float32, Int64

import pennon
from pennon.feast import LanceSource, SavedDatasetLanceStorage
from pennon.feast._spark_session import session_of

START, END = (datetime(year, 1, 1, tzinfo=timezone.utc) for year in (2020, 2025))


class CountingOnlineStoreConfig(FeastConfigBaseModel):  # type: ignore[misc]
    type: str = "bench.feast_spark_worker.CountingOnlineStore"


class CountingOnlineStore(OnlineStore):  # type: ignore[misc]
    """Stores only how many right vectors each batch had, so that no database is measured."""

    def online_write_batch(self, config: Any, table: Any, data: Any, progress: Any) -> None:
        count = sum(
            key.entity_values[0].int64_val == features["embedding"].float_list_val.val[0]
            for key, features, *_ in data
        )
        Path(config.repo_path, f"{uuid.uuid4().hex}.count").write_text(str(count))

    def _nothing(self, *arguments: Any, **keywords: Any) -> None:
        pass

    online_read = update = teardown = _nothing


def feature_store(folder: Path, table: str, dimension: int, result_size: str) -> Any:
    spark_conf = {
        "spark.master": "local[*]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.maxResultSize": result_size,
        "spark.driver.memory": "2g",
        "spark.local.dir": str(folder),
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.execution.arrow.maxRecordsPerBatch": "2000",
        "spark.sql.shuffle.partitions": "16",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    config = RepoConfig(
        project="benchmark",
        provider="local",
        repo_path=folder,
        registry=str(folder / "registry.db"),
        offline_store={"type": "pennon.feast.LanceOfflineStore", "spark_conf": spark_conf},
        online_store={"type": CountingOnlineStoreConfig().type},
        batch_engine={"type": "spark.engine"},
        entity_key_serialization_version=3,
    )
    item = Entity(name="item", join_keys=["item_id"], value_type=ValueType.INT64)
    view = FeatureView(
        name="items",
        entities=[item],
        schema=[
            Field(name="item_id", dtype=Int64),
            Field(name="embedding", dtype=Array(Float32), vector_length=dimension),
        ],
        source=LanceSource(uri=table, timestamp_field="event_timestamp"),
        tags={"pennon.engine": "spark"},
    )
    store = FeatureStore(config=config)
    store.apply([item, view])
    return store


def save(store: Any, folder: Path) -> Callable[[], int]:
    """Returns what counts the result, which is not timed."""
    job = store.get_historical_features(None, ["items:embedding"], end_date=END)
    store.create_saved_dataset(job, "saved", SavedDatasetLanceStorage(folder / "saved.lance"))
    return lambda: sum(
        pc.equal(batch["item_id"], pc.list_element(batch["embedding"], 0)).true_count
        for batch in pennon.open(folder / "saved.lance").scan().to_batches()
    )


def materialize(store: Any, folder: Path) -> Callable[[], int]:
    store.materialize(START, END)
    return lambda: sum(int(path.read_text()) for path in folder.glob("*.count"))


def main(table: str, dimension: str, result_size: str, *names: str) -> dict[str, Any]:
    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    results: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as scratch:
        store = feature_store(Path(scratch), table, int(dimension), result_size)
        with session_of(store.config) as session:
            results["versions"] = f"Feast {version('feast')}, Spark {session.version}"
            for name in names:
                began = time.perf_counter()
                count = (save if name.endswith("save") else materialize)(store, Path(scratch))
                results[name] = {"seconds": time.perf_counter() - began, "vectors": count()}
    return results


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with open(os.dup(1), "w") as replies:
        os.dup2(2, 1)  # Feast and the JVM print too
        json.dump(main(*sys.argv[1:]), replies)
