"""Feature repositories in temporary folders, and the views and times that the tests use."""

import inspect
import os
import subprocess
import sys
import tempfile
import textwrap
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pandas as pd
import pyarrow as pa
import yaml
from feast import BatchFeatureView, Entity, FeatureStore, FeatureView, Field, ValueType
from feast.infra.online_stores.sqlite import SqliteOnlineStore
from feast.infra.passthrough_provider import PassthroughProvider
from feast.on_demand_feature_view import on_demand_feature_view
from feast.types import Int64

from pennon.feast import LanceSource
from support import write_table
from support.spark import QUICK_JVM

STORE = "pennon.feast.LanceOfflineStore"
SPARK_CONF = {
    "spark.master": "local[2]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.extraJavaOptions": QUICK_JVM,
    "spark.driver.maxResultSize": "1m",  # so that a test can tell what comes to the driver
    "spark.ui.enabled": "false",
    "spark.sql.warehouse.dir": os.path.join(tempfile.gettempdir(), "pennon-no-warehouse"),
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.codegen.wholeStage": "false",  # compiling takes longer than these queries
}
START = datetime(2025, 3, 1, tzinfo=timezone.utc)
USER = Entity(name="user", join_keys=["user"], value_type=ValueType.INT64)
SHOP = Entity(name="shop", join_keys=["shop"], value_type=ValueType.INT64)


def hour(number):
    return None if number is None else START + timedelta(hours=number)


def hours(*numbers):
    return pa.array(map(hour, numbers), pa.timestamp("us", "UTC"))


def entities(*times, **keys):
    return pd.DataFrame({**keys, "event_timestamp": [hour(time) for time in times]})


def view_of(source, name="stats", *, entities=(USER,), schema=None, **options):
    """`schema` maps names to types, or is a list of fields. The default is the integer `value`."""
    schema = {"value": Int64} if schema is None else schema
    if isinstance(schema, dict):
        schema = [Field(name=name, dtype=dtype) for name, dtype in schema.items()]
    return FeatureView(name=name, entities=list(entities), schema=schema, source=source, **options)


def batch_view(source, name="stats", *, schema=None, udf=None, **options):
    """As view_of(). A function has to import what it needs, since the registry has its text."""
    fields = view_of(None, entities=(), schema=schema).features
    text = udf and textwrap.dedent(inspect.getsource(udf))
    options = {"entities": [USER], "online": True, "udf": udf, "udf_string": text or ""} | options
    return BatchFeatureView(name=name, schema=fields, source=source, **options)


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.configure()

    def configure(self, *, more=None, **offline_store):
        """Writes feature_store.yaml. `more` has other sections."""
        config = {
            "project": "tests",
            "provider": "local",
            "registry": "registry.db",
            "online_store": {"type": "sqlite", "path": "online.db"},
            "offline_store": {"type": STORE, "spark_conf": SPARK_CONF, **offline_store},
            "entity_key_serialization_version": 3,
        }
        (self.folder / "feature_store.yaml").write_text(yaml.safe_dump(config | (more or {})))

    @property
    def store(self):
        """A new one, which knows only what is in the registry."""
        return FeatureStore(str(self.folder))

    def write(self, data, name="stats", **options):
        return write_table(self.folder / f"{name}.lance", data, **options)

    def source(self, data=None, table="stats", /, **options):
        if data is not None:
            self.write(data, table)
        return LanceSource(
            **{"name": table, "uri": f"{table}.lance", "timestamp_field": "ts"} | options
        )

    def apply(self, *objects):
        self.store.apply([USER, SHOP, *objects])
        return self.store

    def apply_unchecked(self, *objects):
        """As if the table had changed since."""
        self.store.apply([USER, SHOP, *objects], skip_feature_view_validation=True)
        return self.store


class OwnProvider(PassthroughProvider):
    """A project's own, which knows nothing of Pennon."""


def path_without_spark():
    paths = os.environ["PYTHONPATH"].split(os.pathsep)
    return os.pathsep.join(path for path in paths if not Path(path, "pyspark").exists())


def run_in(folder, program, *arguments, status=0):
    """Runs a program of Feast's environment that cannot import PySpark, and returns its output."""
    result = subprocess.run(
        [Path(sys.executable).with_name(program), *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": path_without_spark()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )
    assert result.returncode == status, result.stdout
    return result.stdout


def values(store, entity_df, feature="stats:value", **options):
    job = store.get_historical_features(entity_df, [feature], **options)
    return job.to_arrow()[feature.partition(":")[2]].to_pylist()


def online(store, *features, users=(1, 2, 3)):
    rows = [{"user": user} for user in users]
    return store.get_online_features(list(features), rows, full_feature_names=True).to_dict()


def doubling(view):
    """An on-demand view that is materialized from `view`."""
    schema = [Field(name="twice", dtype=Int64)]

    @on_demand_feature_view(
        entities=[USER], sources=[view], schema=schema, write_to_online_store=True
    )
    def doubled(rows):
        return rows.assign(twice=rows["value"] * 2)[["twice"]]

    return doubled


def after_each_write(monkeypatch, action):
    """Runs `action` whenever Feast has written to the online store, and so between two views."""
    write = SqliteOnlineStore.online_write_batch

    def write_and_act(*arguments, **keywords):
        write(*arguments, **keywords)
        action()

    monkeypatch.setattr(SqliteOnlineStore, "online_write_batch", write_and_act)
