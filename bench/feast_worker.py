"""One side of training_sets.py, in Feast's environment: SOURCE ENTITIES DIMENSION TTL_DAYS.

It answers each line of its input, "describe" or "retrieve", with a line of JSON.
"""

from __future__ import annotations

import hashlib
import json
import sys
import tempfile
import warnings
from datetime import timedelta
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from feast import Entity, FeatureStore, FeatureView, Field, FileSource, RepoConfig, ValueType
from feast.types import Array, Float32, Float64, Int64

FEATURES = ["clicks", "score", "embedding"]


def feature_store(folder: Path, path: Path, dimension: int, ttl: timedelta) -> Any:
    times: Any = {"timestamp_field": "event_timestamp", "created_timestamp_column": "created"}
    source: Any
    if path.suffix == ".lance":
        from pennon.feast import LanceSource

        kind, source = "pennon.feast.LanceOfflineStore", LanceSource(uri=str(path), **times)
    else:
        kind, source = "duckdb", FileSource(path=str(path), **times)
    config = RepoConfig(
        project="benchmark",
        provider="local",
        repo_path=folder,
        registry=str(folder / "registry.db"),
        offline_store={"type": kind},
        online_store={"type": "sqlite", "path": str(folder / "online.db")},
        entity_key_serialization_version=3,
    )
    user = Entity(name="user", join_keys=["user_id"], value_type=ValueType.INT64)
    fields = [
        Field(name="user_id", dtype=Int64),
        Field(name="clicks", dtype=Int64),
        Field(name="score", dtype=Float64),
        Field(name="embedding", dtype=Array(Float32), vector_length=dimension),
    ]
    store = FeatureStore(config=config)
    store.apply(
        [user, FeatureView(name="activity", entities=[user], ttl=ttl, schema=fields, source=source)]
    )
    return store


def peak_bytes() -> int:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


def answer_of(rows: pa.Table) -> dict[str, Any]:
    """Digests that depend on neither the order of the rows nor the spelling of the types."""
    order = pc.sort_indices(rows["example"])
    answer: dict[str, Any] = {"rows": len(rows), "matches": pc.count(rows["score"]).as_py()}
    for name in FEATURES:
        column = rows[name].take(order)
        values = pc.list_flatten(column) if name == "embedding" else column.drop_null()
        digest = hashlib.sha256(column.is_null().to_numpy())
        digest.update(values.to_numpy())
        answer[name] = digest.hexdigest()
    return answer


def serve(store: Any, entities: pd.DataFrame) -> None:
    replies, sys.stdout = sys.stdout, sys.stderr
    for request in sys.stdin:
        features = [f"activity:{name}" for name in FEATURES]
        rows = store.get_historical_features(entities, features).to_arrow()
        reply: dict[str, Any] = {}
        if request.strip() == "describe":
            reply["peak"] = peak_bytes()
            reply["answer"] = answer_of(rows)
            reply["versions"] = f"Feast {version('feast')}, DuckDB {version('duckdb')}"
        del rows
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", DeprecationWarning)
    path, entities, dimension, days = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        store = feature_store(Path(scratch), Path(path), int(dimension), timedelta(int(days)))
        serve(store, pd.read_parquet(entities))
