"""TPC-H's Q1 and Q6 in Polars and DuckDB, over lineitem as Pennon, pylance or Parquet gives it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import lance
import polars as pl
import pyarrow as pa
from polars import col

import pennon
from bench.rows import Tpch

Batches = Callable[[], Iterable[pa.RecordBatch]]

SQL = {
    1: """
        SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice),
               sum(l_extendedprice * (1 - l_discount)),
               sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)),
               avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
        FROM lineitem WHERE l_shipdate <= DATE '1998-09-02'
        GROUP BY ALL ORDER BY l_returnflag, l_linestatus""",
    6: """
        SELECT sum(l_extendedprice * l_discount) FROM lineitem
        WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1995-01-01'
          AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24""",
}


def polars_q1(lineitem: pl.LazyFrame) -> pl.LazyFrame:
    discounted = col("l_extendedprice") * (1 - col("l_discount"))
    return (
        lineitem.filter(col("l_shipdate") <= date(1998, 9, 2))
        .group_by("l_returnflag", "l_linestatus")
        .agg(
            col("l_quantity", "l_extendedprice").sum(),
            discounted.sum().alias("discounted"),
            (discounted * (1 + col("l_tax"))).sum().alias("charged"),
            # Rounded, since a sum of floats depends on how the rows are batched.
            col("l_quantity", "l_extendedprice", "l_discount").mean().round(2).name.prefix("mean "),
            pl.len(),
        )
        .sort("l_returnflag", "l_linestatus")
    )


def polars_q6(lineitem: pl.LazyFrame) -> pl.LazyFrame:
    return lineitem.filter(
        col("l_shipdate").is_between(date(1994, 1, 1), date(1995, 1, 1), closed="left"),
        col("l_discount").is_between(Decimal("0.05"), Decimal("0.07")),
        col("l_quantity") < 24,
    ).select((col("l_extendedprice") * col("l_discount")).sum())


def in_polars(lineitem: pl.LazyFrame, request: Tpch) -> Batches:
    query = {1: polars_q1, 6: polars_q6}[request.number](lineitem)
    return lambda: query.collect().to_arrow().to_batches()


def in_duckdb(register: Callable[[duckdb.DuckDBPyConnection], Any], request: Tpch) -> Batches:
    connection = duckdb.connect()
    register(connection)
    return lambda: connection.sql(SQL[request.number]).to_arrow_table().to_batches()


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
