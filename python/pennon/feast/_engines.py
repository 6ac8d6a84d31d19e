"""Chooses an engine, and gives its rows the form that Feast expects."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

import pyarrow as pa
from feast import RepoConfig

from pennon.feast._contract import Reading
from pennon.feast._engine import Engine, Rows
from pennon.feast._native_engine import NativeEngine
from pennon.feast._spark_session import session_of
from pennon.feast._types import in_utc

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def engine_for(config: RepoConfig, name: str, reading: Reading) -> Engine:
    if name == "native":
        return NativeEngine(reading)
    session = session_of(config)
    from pennon.feast._spark_engine import SparkEngine  # imports PySpark

    return SparkEngine(session, reading)


def read(rows: Rows) -> pa.Table:
    table = rows.to_arrow()
    return pa.table([in_utc(column) for column in table.columns], table.column_names)


def frame(rows: Rows, leading: int = 0) -> DataFrame:
    """As read(), for rows that are in Spark. The `leading` columns stay as they are."""
    from pennon.feast import _spark_frames  # imports PySpark

    return _spark_frames.in_utc(rows.frame(), leading)


def describe(name: str, engine: str, reading: Reading, rows: Rows) -> str:
    plan = textwrap.indent(rows.explain().strip(), "    ")
    return f"{name}: {reading.table}, on the {engine} engine\n{plan}"
