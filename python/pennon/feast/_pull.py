"""pull_all and pull_latest: the rows of one source, for materialization and monitoring."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
from feast import FeatureView, RepoConfig
from feast.data_source import DataSource
from feast.feature_view import DUMMY_ENTITY_ID, DUMMY_ENTITY_VAL
from feast.infra.offline_stores.offline_store import RetrievalJob
from feast.utils import make_tzaware

from pennon._errors import UnsupportedError
from pennon.feast import _engines, _remote
from pennon.feast._contract import Contract, Reading, holds_its_features, is_computed
from pennon.feast._engine import Rows
from pennon.feast._engine_choice import computes_on_spark, engine_name
from pennon.feast._fallback import Fallback
from pennon.feast._job import LanceRetrievalJob
from pennon.feast._materialization import view_in_turn
from pennon.feast._pandas import is_rounded_by_pandas
from pennon.feast._pulled_views import Pulled, column_meant, pulled
from pennon.feast._spark_session import session_of
from pennon.feast._tables import Table, Tables, has_lance_format, is_lance, name_of

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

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
    if view_in_turn() is not None and any(map(_transforms_its_source, found.views)):
        features = []  # in some modes Feast asks for the columns that the function is to make
    request = _Pull(config, tables.open(found.source), found, keys, features, time, created)
    is_latest = which == "latest" or (found.only_latest and (bool(keys) or request.feeds_spark))
    rows = request.rows(is_latest, start and make_tzaware(start), end and make_tzaware(end))
    job = LanceRetrievalJob(config, rows, tables.versions)
    return job if note is None else job._with_metadata(_remote.reply_with(pins))


def _transforms_its_source(view: FeatureView) -> bool:
    return not holds_its_features(view) and not getattr(view, "aggregations", None)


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
        self._contracts = [
            Contract(table, times, view, with_features=not is_computed(view))
            for view in found.views
        ] or [Contract(table, times)]
        stored_keys = [stored[key] for key in keys]
        self._reading = Reading(table, stored_keys, *times, table.schema, self._contracts[0])
        self._keys = keys
        self._needs_dummy_key = bool(found.views) and not keys
        # Whether the rows go to Feast's Spark compute engine, which writes them in any order.
        self.feeds_spark = view_in_turn() is not None and computes_on_spark(config)
        default = "spark" if self.feeds_spark else "native"
        engines = {engine_name(view, materializing=True, default=default) for view in found.views}
        self._engine = engines.pop() if len(engines) == 1 else "native"

    def rows(self, is_latest: bool, start: datetime | None, end: datetime | None) -> Rows:
        def read_as(schema: pa.Schema, contract: Contract) -> Rows:
            reading = replace(self._reading, schema=schema, contract=contract)
            engine = _engines.engine_for(self._config, self._engine, reading)
            # Feast would pick the newest in pandas, but settle ties otherwise than training sets.
            rows = engine.latest(start, end) if is_latest else engine.all(start, end)
            return contract.enforced(rows)

        schemas = [contract.schema(self._stored.values()) for contract in self._contracts]
        shared = _shared_types(schemas, self._reading.table.schema)
        checks = [
            read_as(schema, contract)
            for contract, schema in zip(self._contracts, schemas, strict=True)
            if schema != shared
        ]
        keeper = self._contracts[schemas.index(shared) if shared in schemas else 0]
        rows = read_as(shared, keeper)

        def to_arrow() -> pa.Table:
            for check in checks:
                check.to_arrow()
            return self._as_asked(_engines.read(rows))

        def to_spark() -> DataFrame:
            session = session_of(self._config)
            from pennon.feast import _spark_frames  # imports PySpark

            if rows.to_spark is None:
                return self._for_spark(_spark_frames.from_arrow(session, to_arrow()))
            for check in checks:
                _spark_frames.run(check.frame())
            self._refuse_rounding_in_spark(shared, lambda schema: read_as(schema, keeper).frame())
            positions = {name: shared.names.index(column) for name, column in self._stored.items()}
            frame = _spark_frames.picked(_engines.frame(rows), positions)
            if self._needs_dummy_key:
                frame = _spark_frames.with_constant(frame, DUMMY_ENTITY_ID, DUMMY_ENTITY_VAL)
            return self._for_spark(frame)

        views, table = self._found.views, self._reading.table
        subject = " or ".join(view.name for view in views) or name_of(self._found.source)
        _log.info("Reading %s from %s, on the %s engine", subject, table, self._engine)
        return Rows(
            to_arrow,
            lambda: _engines.describe(subject, self._engine, self._reading, rows),
            to_spark if self._engine == "spark" or self.feeds_spark else None,
        )

    def _as_asked(self, rows: pa.Table) -> pa.Table:
        rows = rows.select(list(self._stored.values())).rename_columns(list(self._stored))
        if (view := self._written_whole()) is not None:
            for name, column in zip(rows.column_names, rows.columns, strict=True):
                if is_rounded_by_pandas(column):
                    raise _rounding(view, name)
        return _with_dummy_key(rows, self._times) if self._needs_dummy_key else rows

    def _written_whole(self) -> FeatureView | None:
        """A view whose features go to the online store as they are read."""
        views = [view for view in self._found.views if not is_computed(view)]
        return views[0] if views and self._found.is_whole else None

    def _refuse_rounding_in_spark(
        self, schema: pa.Schema, read: Callable[[pa.Schema], DataFrame]
    ) -> None:
        """A job of its own, which reads only the columns that are at risk."""
        from pennon.feast._spark_frames import rounded_by_pandas  # imports PySpark

        features = [field for field in schema if field.name not in self._reading.keys]
        at_risk = [field for field in features if "int64" in str(field.type)]
        if at_risk and (view := self._written_whole()) is not None:
            for at in rounded_by_pandas(read(pa.schema(at_risk))):
                raise _rounding(view, at_risk[at].name)

    def _for_spark(self, frame: DataFrame) -> DataFrame:
        """Feast's Spark engine leaves the field mapping to us, yet seeks the keys without it."""
        from pennon.feast._spark_frames import picked  # imports PySpark

        if not self.feeds_spark:
            return frame
        names, mapping = frame.columns, self._found.source.field_mapping
        positions = {name: at for at, name in enumerate(names) if name not in mapping}
        positions |= {mapping[name]: at for at, name in enumerate(names) if name in mapping}
        for key in self._keys:
            positions.setdefault(key, names.index(key))
        return picked(frame, positions)


def _shared_types(schemas: Sequence[pa.Schema], stored: pa.Schema) -> pa.Schema:
    """A column that views declare differently stays as it is stored, which suits each of them."""
    return pa.schema(
        first if all(first == other for other in others) else stored.field(first.name)
        for first, *others in zip(*schemas, strict=True)
    )


def _rounding(view: FeatureView, name: str) -> UnsupportedError:
    return UnsupportedError(
        f"the column {name!r} of the feature view {view.name!r} has both nulls and integers beyond "
        "2^53, which Feast would round on their way to the online store",
        "type",
    )


def _with_dummy_key(rows: pa.Table, times: Sequence[str]) -> pa.Table:
    """Without keys Feast writes every row to the online store, so the winner must come last."""
    ranks = [rank for time in times for rank in (rows[time].is_valid(), rows[time])]
    names = [str(position) for position in range(len(ranks))]
    order = pc.sort_indices(pa.table(ranks, names), [(name, "ascending") for name in names])
    return rows.take(order).append_column(DUMMY_ENTITY_ID, pa.repeat(DUMMY_ENTITY_VAL, len(rows)))
