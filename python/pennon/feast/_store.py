"""The offline store: it serves Lance sources, and hands every other to the fallback store."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from feast import FeatureView, RepoConfig
from feast.data_source import DataSource
from feast.feature_view import DUMMY_ENTITY_ID, DUMMY_ENTITY_VAL
from feast.infra.offline_stores.offline_store import OfflineStore, RetrievalJob
from feast.infra.registry.base_registry import BaseRegistry
from feast.utils import make_tzaware

from pennon._errors import UnsupportedError
from pennon.feast import _callers, _engines, _types
from pennon.feast._contract import Contract, Reading, engine_name, is_computed, stored_name
from pennon.feast._engine import Rows
from pennon.feast._fallback import Fallback
from pennon.feast._job import LanceRetrievalJob
from pennon.feast._retrieval import retrieve
from pennon.feast._source import LanceSource
from pennon.feast._tables import Tables, is_lance, name_of
from pennon.feast._validation import validate
from pennon.feast._views import Request

_log = logging.getLogger("pennon.feast")


def _left_to_fallback(method: str) -> Any:
    """For what concerns no source."""

    def call(config: RepoConfig, *arguments: Any, **keywords: Any) -> Any:
        fallback = Fallback(config)
        return getattr(fallback.store, method)(fallback.config, *arguments, **keywords)

    return staticmethod(call)


def _for_other_sources(method: str) -> Any:
    """For monitoring, which Feast computes itself from pull_all if a store cannot."""

    def call(config: RepoConfig, data_source: DataSource, *arguments: Any, **keywords: Any) -> Any:
        if is_lance(data_source):
            raise NotImplementedError
        fallback = Fallback(config, data_source)
        return getattr(fallback.store, method)(fallback.config, data_source, *arguments, **keywords)

    return staticmethod(call)


class LanceOfflineStore(OfflineStore):
    """Feast's OfflineStore; see docs/feast.md."""

    __module__ = "pennon.feast"

    supports_filter_by_created_timestamp = True

    @staticmethod
    def get_historical_features(
        config: RepoConfig,
        feature_views: list[FeatureView],
        feature_refs: list[str],
        entity_df: Any,
        registry: BaseRegistry,
        project: str,
        full_feature_names: bool = False,
        *,
        start_date: datetime | None = None,
        end_date: datetime | None = None,
        filter_by_created_timestamp: bool = False,
    ) -> RetrievalJob:
        request = Request(config, registry, project, Tables(config), filter_by_created_timestamp)
        sources = [view.batch_source for view in feature_views]
        if any(map(is_lance, sources)) or not sources:
            what = (feature_views, feature_refs, entity_df, full_feature_names)
            return retrieve(request, *what, start_date, end_date)
        dates = {"start_date": start_date, "end_date": end_date}
        return Fallback(config, sources[0]).get_historical_features(
            feature_views=feature_views,
            feature_refs=feature_refs,
            entity_df=entity_df,
            full_feature_names=full_feature_names,
            **request.arguments(),
            **{name: date for name, date in dates.items() if date is not None},
        )

    @staticmethod
    def pull_latest_from_table_or_query(
        config: RepoConfig,
        data_source: DataSource,
        join_key_columns: list[str],
        feature_name_columns: list[str],
        timestamp_field: str,
        created_timestamp_column: str | None,
        start_date: datetime,
        end_date: datetime,
    ) -> RetrievalJob:
        columns = join_key_columns, feature_name_columns, timestamp_field, created_timestamp_column
        return _pull("latest", config, data_source, *columns, start_date, end_date)

    @staticmethod
    def pull_all_from_table_or_query(
        config: RepoConfig,
        data_source: DataSource,
        join_key_columns: list[str],
        feature_name_columns: list[str],
        timestamp_field: str,
        created_timestamp_column: str | None = None,
        start_date: datetime | None = None,
        end_date: datetime | None = None,
    ) -> RetrievalJob:
        columns = join_key_columns, feature_name_columns, timestamp_field, created_timestamp_column
        return _pull("all", config, data_source, *columns, start_date, end_date)

    def validate_data_source(self, config: RepoConfig, data_source: DataSource) -> None:
        if is_lance(data_source):
            validate(config, data_source)
        else:
            fallback = Fallback(config, data_source)
            fallback.store.validate_data_source(fallback.config, data_source)

    def get_table_column_names_and_types_from_data_source(
        self, config: RepoConfig, data_source: DataSource
    ) -> Iterable[tuple[str, str]]:
        if is_lance(data_source):
            return _columns_to_infer_from(config, data_source)
        fallback = Fallback(config, data_source)
        infer = fallback.store.get_table_column_names_and_types_from_data_source
        return list(infer(fallback.config, data_source))

    @staticmethod
    def offline_write_batch(
        config: RepoConfig,
        feature_view: FeatureView,
        table: pa.Table,
        progress: Callable[[int], Any] | None,
    ) -> None:
        if is_lance(feature_view.batch_source):
            raise UnsupportedError(
                f"the feature view {feature_view.name!r} is on a Lance table, and Pennon does not "
                "write tables",
                "option",
            )
        fallback = Fallback(config, feature_view.batch_source)
        fallback.store.offline_write_batch(fallback.config, feature_view, table, progress)

    compute_monitoring_metrics = _for_other_sources("compute_monitoring_metrics")
    get_monitoring_max_timestamp = _for_other_sources("get_monitoring_max_timestamp")
    write_logged_features = _left_to_fallback("write_logged_features")
    ensure_monitoring_tables = _left_to_fallback("ensure_monitoring_tables")
    save_monitoring_metrics = _left_to_fallback("save_monitoring_metrics")
    query_monitoring_metrics = _left_to_fallback("query_monitoring_metrics")
    clear_monitoring_baseline = _left_to_fallback("clear_monitoring_baseline")


def _columns_to_infer_from(config: RepoConfig, source: DataSource) -> list[tuple[str, str]]:
    """Under their mapped names, or Feast would take a mapped key for a feature.

    It does look for the times by their names in the table.
    """
    spelling = _types.spelling if isinstance(source, LanceSource) else _types.plain_spelling
    mapping, times = source.field_mapping, (source.timestamp_field, source.created_timestamp_column)
    columns = []
    for field in Tables(config).open(source).schema:
        name = mapping.get(field.name, field.name)
        if stored_name(source, name) == field.name:  # or else another column takes its name
            keeps_name = name in times or name in mapping
            columns.append((field.name if keeps_name else name, spelling(field)))
    return columns


def _pull(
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
    if not is_lance(source):
        fallback = Fallback(config, source)
        pull = getattr(fallback.store, f"pull_{which}_from_table_or_query")
        return pull(fallback.config, source, keys, features, time, created, start, end)

    view, only_latest = _callers.being_materialized(source)
    is_plain = view is None or not is_computed(view)
    tables = Tables(config)
    table, times = tables.open(source), [time, created] if created else [time]
    stored = {name: _column_meant(source, name) for name in [*keys, *features, *times]}
    if not features:
        stored = {name: name for name in [*keys, *table.schema.names]} | stored
    contract = Contract(table, map(stored.get, times), view, with_features=is_plain)
    schema = contract.schema(stored.values())
    stored_keys = [stored[key] for key in keys]
    reading = Reading(table, stored_keys, stored[time], stored.get(created or ""), schema)
    name = engine_name(view, materializing=True)
    engine = _engines.engine_for(config, name, reading)
    # Feast would pick the same rows in pandas, but settle ties otherwise than training sets do.
    read = engine.latest if which == "latest" or (only_latest and is_plain and keys) else engine.all
    rows = read(start and make_tzaware(start), end and make_tzaware(end))

    def to_arrow() -> pa.Table:
        pulled = _engines.read(rows).select(list(stored.values())).rename_columns(list(stored))
        if view is not None and is_plain:
            _refuse_rounding(view, pulled)
        return pulled if keys else _with_dummy_key(pulled, times)

    subject = name_of(source) if view is None else view.name
    _log.info("Reading %s from %s, on the %s engine", subject, table, name)
    result = Rows(to_arrow, lambda: _engines.describe(subject, name, reading, rows))
    return LanceRetrievalJob(config, result, tables.versions)


def _column_meant(source: DataSource, name: str) -> str:
    """Feast undoes the field mapping to materialize a view, but not for an on-demand view."""
    return name if name in source.field_mapping else stored_name(source, name)


def _refuse_rounding(view: FeatureView, rows: pa.Table) -> None:
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        if _types.is_rounded_by_pandas(column):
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
