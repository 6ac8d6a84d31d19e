"""The second offline store, which serves the views on other sources."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timezone
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc
from feast import FeatureView, FileSource, RepoConfig
from feast.data_source import DataSource
from feast.infra.offline_stores.offline_store import RetrievalJob
from feast.infra.offline_stores.offline_utils import get_offline_store_from_config
from feast.repo_config import OFFLINE_STORE_CLASS_FOR_TYPE

from pennon.feast._config import settings_of
from pennon.feast._contract import (
    Contract,
    holds_its_features,
    stored_name,
    time_columns,
)
from pennon.feast._entities import EVENT_TIME
from pennon.feast._spark_session import session_for
from pennon.feast._tables import Table, Tables, has_lance_format, is_lance
from pennon.feast._types import declared_type

if TYPE_CHECKING:
    from pennon.feast._spark_source import SparkTable

_FILE_STORES = {"file", "dask", "duckdb", "ray"}
_WAREHOUSES = OFFLINE_STORE_CLASS_FOR_TYPE.keys() - _FILE_STORES - {"hybrid", "remote"}
_ROW = "pennon_row"


class Fallback:
    """`store`, with a `config` in which it is the project's only one.

    Saved datasets are read back as file sources. Those go to Feast's file store if the fallback
    reads no files.
    """

    def __init__(self, config: RepoConfig, source: DataSource | None = None) -> None:
        settings = settings_of(config)
        section = settings.fallback
        if isinstance(source, FileSource) and _short_type(section) in _WAREHOUSES:
            section = {"type": "file"}
        self.name = _short_type(section)
        self.runs_sql = self.name not in _FILE_STORES
        self.config = config.model_copy(update={"offline_config": section})
        self.config._offline_store = None  # what it had made of the old section
        self.store = get_offline_store_from_config(self.config.offline_store)
        if self.name == "spark":
            # A process has one session, which would lack the connector if Feast started it. If the
            # jars are not built, the views that need none still work.
            self._spark_conf = (self.config.offline_store.spark_conf or {}) | settings.spark_conf
            with contextlib.suppress(FileNotFoundError):
                session_for(self._spark_conf)

    def table_of(self, source: DataSource, tables: Tables) -> Table | None:
        """The Lance table that a SparkSource reads, if it reads one."""
        found = self._on_lance(source, tables)
        return None if found is None else found.table

    def pinned(
        self,
        source: DataSource,
        tables: Tables,
        views: Iterable[FeatureView] = (),
        has_features: Callable[[FeatureView], bool] = holds_its_features,
    ) -> DataSource:
        """What to hand the store for a source, so that it keeps to the pin and to the `views`."""
        found = self._on_lance(source, tables)
        if found is None:
            return source
        return found.as_source(
            Contract(found.table, time_columns(source), view, with_features=has_features(view))
            for view in views
        )

    def pinned_view(self, view: FeatureView, tables: Tables) -> FeatureView:
        if self.name != "spark" or not isinstance(view, FeatureView):
            return view
        pinned = object.__new__(type(view))  # Feast's own copy would lose a transformation
        vars(pinned).update(vars(view))
        pinned.batch_source = self.pinned(view.batch_source, tables, [view])
        pinned.source_views = [self.pinned_view(each, tables) for each in view.source_views]
        return pinned

    def _on_lance(self, source: DataSource, tables: Tables) -> SparkTable | None:
        if self.name != "spark" or is_lance(source) or not has_lance_format(source):
            return None
        session = session_for(self._spark_conf)
        from pennon.feast._spark_source import resolve  # imports PySpark

        return resolve(session, source, tables)

    def get_historical_features(self, **request: Any) -> RetrievalJob:
        if request.get("filter_by_created_timestamp"):
            self.store.ensure_filter_by_created_timestamp_supported()
        return self.store.get_historical_features(config=self.config, **request)

    def join(
        self, view: FeatureView, features: Sequence[str], entities: pa.Table, **request: Any
    ) -> pa.Table:
        """The features of each entity, in their order. They have the keys and then the time.

        Stores reorder rows, merge equal ones and drop some that have no match. So this one is asked
        about each distinct row once, and its answers are put back by number.
        """
        names = [*entities.column_names[:-1], EVENT_TIME]
        numbered = entities.rename_columns(names).append_column(_ROW, pa.arange(0, len(entities)))
        groups = numbered.drop_null().group_by(names, use_threads=False).aggregate([(_ROW, "list")])
        members = groups[f"{_ROW}_list"].combine_chunks()
        if len(members) == 0:
            types = {field.name: declared_type(field, pa.null()) for field in view.features}
            return pa.table({name: pa.nulls(len(entities), types[name]) for name in features})
        distinct = groups.select(names).append_column(_ROW, pa.arange(0, len(members)))
        answers = self.get_historical_features(
            feature_views=[view],
            feature_refs=[f"{view.projection.name_to_use()}:{feature}" for feature in features],
            entity_df=distinct.to_pandas(),
            full_feature_names=False,
            **request,
        ).to_arrow()
        group_of_entity = pc.list_parent_indices(members).take(
            pc.index_in(numbered[_ROW], members.flatten())
        )
        answered = answers[_ROW].cast(pa.int64()).combine_chunks()
        return answers.select(features).take(pc.index_in(group_of_entity, answered))

    def run(self, sql: str, view: FeatureView, **request: Any) -> pa.Table:
        """The rows of a query. A store runs one only as the entities of a request."""
        feature = view.projection.features[0].name
        rows = self.get_historical_features(
            feature_views=[view],
            feature_refs=[f"{view.projection.name_to_use()}:{feature}"],
            entity_df=sql,
            full_feature_names=True,
            **request,
        ).to_arrow()
        return rows.drop_columns(f"{view.projection.name_alias or view.name}__{feature}")

    def keys(
        self, view: FeatureView, keys: Sequence[str], start: datetime | None, end: datetime
    ) -> pa.Table:
        """The distinct keys that have a row between the times."""
        source = view.batch_source
        time, created = time_columns(source)
        columns = [stored_name(source, key) for key in keys]
        rows = self.store.pull_latest_from_table_or_query(
            config=self.config,
            data_source=source,
            join_key_columns=columns,
            feature_name_columns=[stored_name(source, view.features[0].name)],
            timestamp_field=time,
            created_timestamp_column=created,
            start_date=start or datetime.fromtimestamp(0, timezone.utc),
            end_date=end,
        ).to_arrow()
        # Some stores apply the field mapping here, and some leave it to their caller.
        has = rows.column_names
        return rows.select([c if c in has else key for c, key in zip(columns, keys, strict=True)])


def _short_type(section: dict[str, Any]) -> str:
    """Feast's stores can also be named by their classes."""
    short = {path: name for name, path in OFFLINE_STORE_CLASS_FOR_TYPE.items()}
    return str(short.get(section["type"], section["type"]))
