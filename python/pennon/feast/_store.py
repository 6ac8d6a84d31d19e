"""The offline store: it serves Lance sources, and hands every other to the fallback store."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
from feast import FeatureView, RepoConfig
from feast.data_source import DataSource
from feast.feature_logging import LoggingConfig, LoggingSource
from feast.infra.offline_stores.offline_store import OfflineStore, RetrievalJob
from feast.infra.registry.base_registry import BaseRegistry

from pennon.feast import _remote, _types
from pennon.feast._appending import append_logs, append_to_view
from pennon.feast._contract import stored_name
from pennon.feast._destinations import LanceLoggingDestination
from pennon.feast._fallback import Fallback
from pennon.feast._pull import pull
from pennon.feast._retrieval import retrieve
from pennon.feast._source import LanceSource
from pennon.feast._tables import Tables, is_lance
from pennon.feast._validation import refuse_secrets, validate
from pennon.feast._views import Request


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
        source = fallback.pinned(data_source, Tables(config))
        return getattr(fallback.store, method)(fallback.config, source, *arguments, **keywords)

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
        feature_refs, note, pins = _remote.take_note(feature_refs)
        tables = Tables(config, pins)
        request = Request(config, registry, project, tables, filter_by_created_timestamp)
        sources = [view.batch_source for view in feature_views]
        if any(map(is_lance, sources)) or not sources:
            what = (feature_views, feature_refs, entity_df, full_feature_names)
            job = retrieve(request, *what, start_date, end_date)
            return job if note is None else job._with_metadata(_remote.reply_with(pins))
        dates = {"start_date": start_date, "end_date": end_date}
        fallback = Fallback(config, sources[0])
        return fallback.get_historical_features(
            feature_views=[fallback.pinned_view(view, tables) for view in feature_views],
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
        return pull("latest", config, data_source, *columns, start_date, end_date)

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
        return pull("all", config, data_source, *columns, start_date, end_date)

    def validate_data_source(self, config: RepoConfig, data_source: DataSource) -> None:
        if is_lance(data_source):
            validate(config, data_source)
        else:
            refuse_secrets(data_source)
            fallback = Fallback(config, data_source)
            source = fallback.pinned(data_source, Tables(config))
            fallback.store.validate_data_source(fallback.config, source)

    def get_table_column_names_and_types_from_data_source(
        self, config: RepoConfig, data_source: DataSource
    ) -> Iterable[tuple[str, str]]:
        if is_lance(data_source):
            return _columns_to_infer_from(config, data_source)
        fallback = Fallback(config, data_source)
        infer = fallback.store.get_table_column_names_and_types_from_data_source
        return list(infer(fallback.config, fallback.pinned(data_source, Tables(config))))

    @staticmethod
    def offline_write_batch(
        config: RepoConfig,
        feature_view: FeatureView,
        table: pa.Table,
        progress: Callable[[int], Any] | None,
    ) -> None:
        if not is_lance(feature_view.batch_source):
            fallback = Fallback(config, feature_view.batch_source)
            fallback.store.offline_write_batch(fallback.config, feature_view, table, progress)
            return
        append_to_view(config, feature_view, table)
        if progress is not None:
            progress(len(table))

    @staticmethod
    def write_logged_features(
        config: RepoConfig,
        data: pa.Table | Path,
        source: LoggingSource,
        logging_config: LoggingConfig,
        registry: BaseRegistry,
    ) -> None:
        if isinstance(logging_config.destination, LanceLoggingDestination):
            append_logs(config, logging_config.destination, data, source.get_schema(registry))
        else:
            fallback = Fallback(config)
            write = fallback.store.write_logged_features
            write(fallback.config, data, source, logging_config, registry)

    compute_monitoring_metrics = _for_other_sources("compute_monitoring_metrics")
    get_monitoring_max_timestamp = _for_other_sources("get_monitoring_max_timestamp")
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
