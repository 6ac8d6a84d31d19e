"""TPC-H's Q1 and Q6 in Polars and DuckDB, over lineitem as Pennon, pylance or Parquet gives it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import duckdb
import lance
import polars as pl
import pyarrow as pa

import pennon
from bench.rows import Tpch
from bench.tpch import POLARS, SQL

Batches = Callable[[], Iterable[pa.RecordBatch]]


def in_polars(lineitem: pl.LazyFrame, request: Tpch) -> Batches:
    query = POLARS[f"q{request.number}"](lambda _: lineitem)
    return lambda: query.collect().to_arrow().to_batches()


def in_duckdb(register: Callable[[duckdb.DuckDBPyConnection], Any], request: Tpch) -> Batches:
    connection = duckdb.connect()
    register(connection)
    return lambda: connection.sql(SQL[f"q{request.number}"]).to_arrow_table().to_batches()


def through_pennon(table: pennon.Dataset, request: Tpch) -> Batches:
    if request.host == "Polars":
        return in_polars(pennon.polars.scan_lance(table), request)
    return in_duckdb(lambda to: pennon.duckdb.register(to, "lineitem", table), request)


def through_pylance(path: Path, request: Tpch, batch_size: int | None) -> Batches:
    options: Any = None if batch_size is None else {"batch_size": batch_size}
    table = lance.dataset(path, default_scan_options=options)
    if request.host == "Polars":
        return in_polars(pl.scan_pyarrow_dataset(table, batch_size=batch_size), request)
    return in_duckdb(lambda to: to.register("lineitem", table), request)


def parquet_copy(path: Path) -> Path:
    """The table as DuckDB writes it with its defaults."""
    file = path.with_suffix(".parquet")
    if not file.exists():
        unfinished = path.with_suffix(".parquet-unfinished")
        rows = lance.dataset(path).scanner().to_reader()
        duckdb.connect().from_arrow(rows).to_parquet(str(unfinished))
        unfinished.rename(file)
    return file


def on_parquet(path: Path, request: Tpch) -> Batches:
    """With the host's own reader."""
    file = parquet_copy(path)
    if request.host == "Polars":
        return in_polars(pl.scan_parquet(file, glob=False), request)
    return in_duckdb(lambda to: to.read_parquet(str(file)).create_view("lineitem"), request)
