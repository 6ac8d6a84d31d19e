"""Appends to Lance tables: pushed rows, the rows of a derived view, and logged features."""

from __future__ import annotations

from pathlib import Path

import pyarrow as pa
import pyarrow.dataset
from feast import FeatureView, RepoConfig

import pennon
from pennon._errors import InvalidArgumentError, NotFoundError, SchemaMismatchError
from pennon._frames import fit
from pennon.feast import _types
from pennon.feast._contract import declared_types, stored_name, time_columns
from pennon.feast._destinations import LanceLoggingDestination
from pennon.feast._entities import instants
from pennon.feast._pins import Pins
from pennon.feast._tables import Tables, address_in

# pyarrow would skip all that starts with "_", and so the partitions __log_date=...
_NOT_LOGS = [".", "_SUCCESS", "_metadata", "_common_metadata"]


def append_to_view(config: RepoConfig, view: FeatureView, rows: pa.Table) -> None:
    """One version. The columns have the names that the view's field mapping gives them."""
    source, subject = view.batch_source, f"the feature view {view.name!r}"
    address_in(source).refuse_changes(subject)
    if len(rows) == 0:
        return
    # From Feast's Spark engine a mapped key comes under both its names.
    names = {stored_name(source, name): at for at, name in enumerate(rows.column_names)}
    rows = rows.select(list(names.values())).rename_columns(list(names)).replace_schema_metadata()
    tables = Tables(config, Pins())  # a materialization's pins would hide its own writes
    try:
        schema = tables.open(source).schema
    except NotFoundError:
        if not view.source_views:
            raise
        schema = _schema_of_sink(view, rows.schema)
    try:
        if view.source_views:  # Feast hands over every column of the views that it derives from
            rows = rows.select([name for name in schema.names if name in names])
        elif missing := [name for name in schema.names if name not in names]:
            raise SchemaMismatchError(f"{missing} are missing, and would be null for every view")
        pennon.write(_fitted(rows, schema), **tables.place(source), mode="append", schema=schema)
    except SchemaMismatchError as error:
        raise SchemaMismatchError(f"the rows do not fit the table of {subject}: {error}") from None


def _schema_of_sink(view: FeatureView, given: pa.Schema) -> pa.Schema:
    types = declared_types(view, dict(zip(given.names, given.types, strict=True)))
    for name in filter(None, time_columns(view.batch_source)):
        types[name] = given.field(name).type
    return pa.schema(types)


def _fitted(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """Feast has inferred the rows' types from a pandas frame, or from JSON, so values decide."""
    for field in schema:
        if (at := rows.schema.get_field_index(field.name)) >= 0:
            try:
                rows = rows.set_column(at, field.name, _fitted_column(rows[at], field))
            except (pa.ArrowInvalid, pa.ArrowTypeError, InvalidArgumentError) as error:
                raise SchemaMismatchError(f"{field.name!r} is not {field.type}: {error}") from None
    return rows


def _fitted_column(column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    if _types.is_time(field.type):
        times = instants(repr(field.name), column)
        stored = times.cast(field.type)
        if pa.types.is_date(field.type) and not stored.cast(times.type).equals(times):
            raise pa.ArrowInvalid("it has a time of day")
        return stored
    if pa.types.is_map(field.type) and pa.types.is_struct(column.type):
        # A column of dicts has become a struct of all their keys, with nulls for those they lack.
        entries = [
            row if row is None else [pair for pair in row.items() if pair[1] is not None]
            for row in column.to_pylist()
        ]
        return pa.chunked_array([pa.array(entries, field.type)])
    rounded = fit(pa.table([column], [field.name]), pa.schema([field]), [field.name])[0]
    _types.refuse_overflow(column, rounded)
    return rounded


def append_logs(
    config: RepoConfig,
    destination: LanceLoggingDestination,
    logs: pa.Table | Path,
    schema: pa.Schema,
) -> None:
    """`logs` may be a folder of Parquet files. A feature that the service gains gets a column."""
    place = Tables(config, Pins()).place(destination.to_data_source())
    if isinstance(logs, Path):
        logs = pyarrow.dataset.dataset(
            logs, schema, "parquet", partitioning="hive", ignore_prefixes=_NOT_LOGS
        )
    try:
        table = pennon.open(**place)
    except NotFoundError:
        pennon.write(logs, **place, mode="append", schema=schema)
        return
    if gained := [field for field in schema if field.name not in table.schema.names]:
        table = table.add_columns(pa.schema(gained))
    table.append(logs)
