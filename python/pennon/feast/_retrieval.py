"""get_historical_features(): the entity rows, and beside them the features of each view."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timedelta, timezone
from typing import Any

import pyarrow as pa
from feast import FeatureView, OnDemandFeatureView
from feast.infra.offline_stores.offline_store import RetrievalMetadata
from feast.utils import make_tzaware
from feast.version import get_version

from pennon._errors import InvalidArgumentError, UnsupportedError
from pennon.feast import _entities
from pennon.feast._engine import Rows
from pennon.feast._entities import Entities
from pennon.feast._job import LanceRetrievalJob
from pennon.feast._tables import is_lance
from pennon.feast._views import LanceView, OtherView, Request, View

_FIRST_DAY = datetime(1, 1, 2, tzinfo=timezone.utc)  # that a datetime can hold in every zone


def retrieve(
    request: Request,
    feature_views: Sequence[FeatureView],
    feature_refs: Sequence[str],
    entity_df: Any,
    full_feature_names: bool,
    start: datetime | None,
    end: datetime | None,
) -> LanceRetrievalJob:
    refs = list(dict.fromkeys(feature_refs))
    views = [_view(request, view, refs) for view in feature_views]
    names = {
        f"{view.name}:{feature}": _column_name(view.view, feature, full_feature_names)
        for view in views
        for feature in view.features
    }
    on_demand = OnDemandFeatureView.get_requested_odfvs(refs, request.project, request.registry)
    _refuse_unserved([ref for ref in refs if ref not in names], on_demand)
    if entity_df is None:
        entities = _entities_of_views(views, start, end)
    elif isinstance(entity_df, str):
        entities = _entities_of_sql(request, views, entity_df)
    else:
        entities = _entities.from_frame(entity_df)
    _refuse_collisions([*entities.rows.column_names, *names.values()])
    joins = [view.join(entities) for view in views]

    def read() -> pa.Table:
        columns = {
            f"{view.name}:{feature}": column
            for view, join in zip(views, joins, strict=True)
            for feature, column in zip(view.features, join.to_arrow().columns, strict=True)
        }
        rows = entities.rows.replace_schema_metadata()
        for ref in filter(columns.__contains__, refs):
            rows = rows.append_column(names[ref], columns[ref])
        return rows

    keys = [name for name in entities.rows.column_names if name != entities.time]
    return LanceRetrievalJob(
        request.config,
        Rows(read, lambda: "\n".join(join.explain() for join in joins)),
        request.tables.versions,
        metadata=RetrievalMetadata(refs, keys, *entities.time_range()),
        entity_time=entities.time,
        full_feature_names=full_feature_names,
        on_demand_feature_views=on_demand,
    )


def _view(request: Request, view: FeatureView, refs: Sequence[str]) -> View:
    prefix = f"{view.projection.name_to_use()}:"
    features = [ref.removeprefix(prefix) for ref in refs if ref.startswith(prefix)]
    return (LanceView if is_lance(view.batch_source) else OtherView)(request, view, features)


def _column_name(view: FeatureView, feature: str, is_full: bool) -> str:
    return f"{view.projection.name_alias or view.name}__{feature}" if is_full else feature


def _refuse_unserved(refs: Sequence[str], on_demand: Sequence[OnDemandFeatureView]) -> None:
    """Feast's offline server looks `view@v1` up as `view`, whose pin and schema may be others."""
    computed = {view.name for view in on_demand}
    for ref in refs:
        name, is_versioned, _ = ref.partition(":")[0].partition("@")
        if is_versioned and name not in computed:
            raise UnsupportedError(
                f"{ref!r} asks for a version of a feature view that Feast did not hand over, as "
                "its offline server does not",
                "option",
            )


def _refuse_collisions(names: Sequence[str]) -> None:
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InvalidArgumentError(
            f"the result would have two columns named {repeated[0]!r}; rename that of entity_df, "
            "or ask for full_feature_names"
        )


def _entities_of_views(
    views: Sequence[View], start: datetime | None, end: datetime | None
) -> Entities:
    end = datetime.now(timezone.utc) if end is None or _is_local_now(end) else make_tzaware(end)
    key_sets = []
    for view in views:
        if view.keys:
            ttl = view.view.ttl
            expiry = end - ttl if ttl and ttl < end - _FIRST_DAY else None
            bounds = [start and make_tzaware(start), expiry]
            earliest = max(filter(None, bounds), default=None)
            key_sets.append(view.keys_between(earliest, end).rename_columns(view.entity_keys))
    return _entities.from_keys(key_sets, end)


def _is_local_now(end: datetime) -> bool:
    """The default of Feast 0.68 is the local clock without its zone, which would count as UTC."""
    is_affected = get_version().startswith("0.68.") and end.tzinfo is None
    return is_affected and timedelta(0) <= datetime.now() - end < timedelta(minutes=5)


def _entities_of_sql(request: Request, views: Sequence[View], sql: str) -> Entities:
    """A request with a view in a warehouse has its SQL run there, as it would without Pennon."""
    for view in views:
        if isinstance(view, OtherView) and view.fallback.runs_sql:
            return _entities.from_frame(view.fallback.run(sql, view.view, **request.arguments()))
    registered = request.registry.list_data_sources(request.project, allow_cache=True)
    sources = [*registered, *(view.view.batch_source for view in views)]
    return _entities.from_sql(sql, sources, request.tables)
