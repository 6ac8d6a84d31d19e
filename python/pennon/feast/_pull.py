"""pull_all and pull_latest: the rows of one source, for materialization and monitoring."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc
from feast import FeatureView, RepoConfig
from feast.data_source import DataSource
from feast.feature_view import DUMMY_ENTITY_ID, DUMMY_ENTITY_VAL
from feast.infra.offline_stores.offline_store import RetrievalJob
from feast.utils import make_tzaware

from pennon._errors import UnsupportedError
from pennon.feast import _engines, _remote
from pennon.feast._contract import Contract, Reading, engine_name, is_computed
from pennon.feast._engine import Rows
from pennon.feast._fallback import Fallback
from pennon.feast._job import LanceRetrievalJob
from pennon.feast._pandas import is_rounded_by_pandas
from pennon.feast._pulled_views import Pulled, column_meant, pulled
from pennon.feast._tables import Table, Tables, has_lance_format, is_lance, name_of

_log = logging.getLogger("pennon.feast")


def pull(
    which: str,
    config: RepoConfig,
    source: DataSource,
    keys: Sequence[str],
    features: Sequence[str],
    time: str,
    created: str | None,
    start: datetime | None,
    end: datetime | None,
) -> RetrievalJob:
    """`which` is "latest" or "all". No features means all. Columns are named as asked for."""
    features, note, pins = _remote.take_note(features)
    tables = Tables(config, pins)
    if not is_lance(source):
        views = pulled(config, source, features, None).views if has_lance_format(source) else []
        fallback = Fallback(config, source)
        method = getattr(fallback.store, f"pull_{which}_from_table_or_query")
        source = fallback.pinned(source, tables, views, lambda view: not is_computed(view))
        return method(fallback.config, source, keys, features, time, created, start, end)

    found = pulled(config, source, features, note)
    request = _Pull(config, tables.open(found.source), found, keys, features, time, created)
    is_latest = which == "latest" or (found.only_latest and bool(keys))
    rows = request.rows(is_latest, start and make_tzaware(start), end and make_tzaware(end))
    job = LanceRetrievalJob(config, rows, tables.versions)
    return job if note is None else job._with_metadata(_remote.reply_with(pins))


class _Pull:
    def __init__(
        self,
        config: RepoConfig,
        table: Table,
        found: Pulled,
        keys: Sequence[str],
        features: Sequence[str],
        time: str,
        created: str | None,
    ) -> None:
        self._config, self._found = config, found
        self._times = [time, created] if created else [time]
        asked = [*keys, *features, *self._times]
        stored = {name: column_meant(found.source, name) for name in asked}
        if not features:
            stored = {name: name for name in [*keys, *table.schema.names]} | stored
        self._stored = stored
        times = stored[time], stored.get(created or "")
        self._reading = Reading(table, [stored[key] for key in keys], *times, table.schema)
        self._contracts = [
            Contract(table, times, view, with_features=not is_computed(view))
            for view in found.views
        ] or [Contract(table, times)]
        engines = {engine_name(view, materializing=True) for view in found.views}
        self._engine = engines.pop() if len(engines) == 1 else "native"

    def rows(self, is_latest: bool, start: datetime | None, end: datetime | None) -> Rows:
        def read_as(schema: pa.Schema) -> Rows:
            reading = replace(self._reading, schema=schema)
            engine = _engines.engine_for(self._config, self._engine, reading)
            # Feast would pick the newest in pandas, but settle ties otherwise than training sets.
            return engine.latest(start, end) if is_latest else engine.all(start, end)

        schemas = [contract.schema(self._stored.values()) for contract in self._contracts]
        shared = _shared_types(schemas, self._reading.table.schema)
        checks = [
            contract.naming_errors(read_as(schema))
            for contract, schema in zip(self._contracts, schemas, strict=True)
            if schema != shared
        ]
        keeper = self._contracts[schemas.index(shared) if shared in schemas else 0]
        rows = keeper.naming_errors(read_as(shared))

        def to_arrow() -> pa.Table:
            for check in checks:
                check.to_arrow()
            return self._as_asked(_engines.read(rows))

        views, table = self._found.views, self._reading.table
        subject = " or ".join(view.name for view in views) or name_of(self._found.source)
        _log.info("Reading %s from %s, on the %s engine", subject, table, self._engine)
        return Rows(to_arrow, lambda: _engines.describe(subject, self._engine, self._reading, rows))

    def _as_asked(self, rows: pa.Table) -> pa.Table:
        rows = rows.select(list(self._stored.values())).rename_columns(list(self._stored))
        for view in self._found.views:
            if self._found.is_whole and not is_computed(view):
                _refuse_rounding(view, rows)
        return rows if self._reading.keys else _with_dummy_key(rows, self._times)


def _shared_types(schemas: Sequence[pa.Schema], stored: pa.Schema) -> pa.Schema:
    """A column that views declare differently stays as it is stored, which suits each of them."""
    return pa.schema(
        first if all(first == other for other in others) else stored.field(first.name)
        for first, *others in zip(*schemas, strict=True)
    )


def _refuse_rounding(view: FeatureView, rows: pa.Table) -> None:
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        if is_rounded_by_pandas(column):
            raise UnsupportedError(
                f"the column {name!r} of the feature view {view.name!r} has both nulls and "
                "integers beyond 2^53, which Feast would round on their way to the online store",
                "type",
            )


def _with_dummy_key(rows: pa.Table, times: Sequence[str]) -> pa.Table:
    """Without keys Feast writes every row to the online store, so the winner must come last."""
    ranks = [rank for time in times for rank in (rows[time].is_valid(), rows[time])]
    names = [str(position) for position in range(len(ranks))]
    order = pc.sort_indices(pa.table(ranks, names), [(name, "ascending") for name in names])
    return rows.take(order).append_column(DUMMY_ENTITY_ID, pa.repeat(DUMMY_ENTITY_VAL, len(rows)))
