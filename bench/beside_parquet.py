"""Whole queries in Polars and DuckDB, through Pennon and through the host's own Parquet reader."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa

import pennon
from bench.data import Data, write_tpch
from bench.hosts import parquet_copy
from bench.measure import OURS, WrongAnswerError
from bench.report import figure, milliseconds, verdict
from bench.suite import Block, Line, Setup, Suite
from bench.timing import medians
from bench.tpch import POLARS, SQL, TABLES

PEER = "Parquet"

# By side: what does the whole work anew, and gives its answer.
Sides = dict[str, Callable[[], pl.DataFrame | pa.Table]]


def table_path(data: Data, name: str) -> Path:
    def write_others(folder: Path) -> None:
        folder.mkdir()
        paths = {table: folder / f"{table}.lance" for table in TABLES if table != "lineitem"}
        write_tpch(paths, data.scale, "2.2")

    if name == "lineitem":
        return data.table(name)
    return data.written("tpch", write_others) / f"{name}.lance"


def whole_table(data: Data) -> Sides:
    path = table_path(data, "lineitem")
    table, file = pennon.open(path), parquet_copy(path)
    return {OURS: lambda: table.scan().to_polars(), PEER: lambda: pl.read_parquet(file, glob=False)}


def in_polars(query: str, data: Data) -> Sides:
    ours = POLARS[query](lambda name: pennon.polars.scan_lance(table_path(data, name)))
    theirs = POLARS[query](
        lambda name: pl.scan_parquet(parquet_copy(table_path(data, name)), glob=False)
    )
    return {OURS: ours.collect, PEER: theirs.collect}


def in_duckdb(query: str, data: Data) -> Sides:
    sql, ours, theirs = SQL[query], duckdb.connect(), duckdb.connect()
    theirs.sql("SET parquet_metadata_cache = true")
    for name in {*TABLES} & {*re.findall(r"\w+", sql)}:
        path = table_path(data, name)
        pennon.duckdb.register(ours, name, path)
        theirs.read_parquet(str(parquet_copy(path))).create_view(name)
    return {
        OURS: lambda: ours.sql(sql).to_arrow_table(),
        PEER: lambda: theirs.sql(sql).to_arrow_table(),
    }


@dataclass(frozen=True)
class Row:
    title: str
    sides: Callable[[Data], Sides]
    target: float | None = None  # the least ratio of Parquet's time to ours


def rows_of(host: str, sides: Callable[[str, Data], Sides], q1_target: float) -> dict[str, Row]:
    titles = {f"q{number}": f"TPC-H Q{number}" for number in (1, 3, 5, 9, 12, 13)}
    titles["top"] = "The ten dearest rows"
    return {
        f"parquet-{host.lower()}-{query}": Row(
            f"{title} in {host}", partial(sides, query), q1_target if query == "q1" else None
        )
        for query, title in titles.items()
    }


ROWS = {
    "parquet-to-polars": Row("All of lineitem as a Polars frame", whole_table, 2),
    **rows_of("Polars", in_polars, 1.2),
    "parquet-polars-tail": Row("The last ten rows in Polars", partial(in_polars, "tail")),
    **rows_of("DuckDB", in_duckdb, 1),
}


def agree(sides: Sides) -> bool:
    ours, theirs = (pl.DataFrame(read()) for read in sides.values())
    return ours.schema == theirs.schema and ours.equals(theirs)


def line_of(setup: Setup, name: str) -> Line:
    row = ROWS[name]
    sides = row.sides(setup.data)
    if not agree(sides):
        raise WrongAnswerError(f"{name}: Pennon and {PEER} disagree")
    times = medians(sides, setup.repeats)
    ratio = times[PEER] / times[OURS]
    return {
        "Row": name,
        "Workload": row.title,
        **{f"{side} ms": milliseconds(seconds) for side, seconds in times.items()},
        "Ratio": figure(ratio),
        "Target": f"{row.target:g}" if row.target else "",
        "Verdict": verdict(ratio >= row.target) if row.target else "",
    }


def measure(setup: Setup, names: list[str]) -> Block:
    lines = [line_of(setup, name) for name in names]
    return Block(lines, f"With polars {version('polars')} and duckdb {version('duckdb')}.")


SUITE = Suite("parquet", {name: row.title for name, row in ROWS.items()}, measure)
