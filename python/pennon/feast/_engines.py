"""Chooses an engine, and gives its rows the form that Feast expects."""

from __future__ import annotations

import textwrap

import pyarrow as pa
from feast import RepoConfig

from pennon.feast._config import settings_of
from pennon.feast._contract import Reading
from pennon.feast._engine import Engine, Rows
from pennon.feast._native_engine import NativeEngine
from pennon.feast._spark_session import session_for
from pennon.feast._types import in_utc


def engine_for(config: RepoConfig, name: str, reading: Reading) -> Engine:
    if name == "native":
        return NativeEngine(reading)
    session = session_for(settings_of(config).spark_conf)
    from pennon.feast._spark_engine import SparkEngine  # imports PySpark

    return SparkEngine(session, reading)


def read(rows: Rows) -> pa.Table:
    table = rows.to_arrow()
    return pa.table([in_utc(column) for column in table.columns], table.column_names)


def describe(name: str, engine: str, reading: Reading, rows: Rows) -> str:
    plan = textwrap.indent(rows.explain().strip(), "    ")
    return f"{name}: {reading.table}, on the {engine} engine\n{plan}"
