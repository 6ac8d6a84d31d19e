"""get_historical_features(): the entity rows, and beside them the features of each view."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta, timezone
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from feast import FeatureView, OnDemandFeatureView
from feast.infra.offline_stores.offline_store import RetrievalMetadata
from feast.utils import make_tzaware
from feast.version import get_version

from pennon._errors import InvalidArgumentError, UnsupportedError
from pennon.feast import _entities
from pennon.feast._contract import holds_its_features
from pennon.feast._engine import Rows
from pennon.feast._engine_choice import engine_name
from pennon.feast._entities import Entities
from pennon.feast._job import LanceRetrievalJob
from pennon.feast._spark_session import session_of
from pennon.feast._tables import is_lance
from pennon.feast._transformed import TransformedView
from pennon.feast._views import LanceView, OtherView, Request, View

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from pennon.feast._spark_entities import SparkEntities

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
        end = datetime.now(timezone.utc) if end is None or _is_local_now(end) else make_tzaware(end)
    training = _TrainingSet(views, {ref: names[ref] for ref in refs if ref in names})

    def entities_here() -> Entities:
        if isinstance(entity_df, str):
            return _entities_of_sql(request, views, entity_df)
        if entity_df is not None:
            return _entities.from_frame(entity_df)
        assert end is not None
        keys = [rows.to_arrow().rename_columns(n) for n, rows in _keys_of(views, start, end)]
        return _entities.from_keys(keys, end)

    entities: Entities | SparkEntities
    if _stays_in_spark(views, entity_df):
        entities = _entities_in_spark(views, entity_df, start, end)
        rows = training.of_frame(entities, lambda: training.of(entities_here()).to_arrow())
    else:
        entities = entities_here()
        rows = training.of(entities)
    keys = [name for name in entities.names if name != entities.time]
    return LanceRetrievalJob(
        request.config,
        rows,
        request.tables.versions,
        metadata=RetrievalMetadata(refs, keys, *entities.time_range()),
        entity_time=entities.time,
        full_feature_names=full_feature_names,
        on_demand_feature_views=on_demand,
    )


class _TrainingSet:
    """`names` are those of the features' columns, by their references and in order."""

    def __init__(self, views: Sequence[View], names: Mapping[str, str]) -> None:
        self._views, self._names = views, names
        self._joined = [f"{view.name}:{feature}" for view in views for feature in view.features]

    def of(self, entities: Entities) -> Rows:
        _refuse_collisions([*entities.names, *self._names.values()])
        joins = [view.join(entities) for view in self._views]

        def to_arrow() -> pa.Table:
            columns = [column for join in joins for column in join.to_arrow().columns]
            features = dict(zip(self._joined, columns, strict=True))
            rows = entities.rows.replace_schema_metadata()
            for ref, name in self._names.items():
                rows = rows.append_column(name, features[ref])
            return rows

        def to_spark() -> DataFrame:
            from pennon.feast._spark_entities import beside_numbered  # imports PySpark

            session = session_of(self._views[0].request.config)
            return self._named(entities.names, beside_numbered(session, entities.rows, joins))

        is_in_spark = any(view.is_on_spark for view in self._views)
        return Rows(to_arrow, lambda: _explain(joins), to_spark if is_in_spark else None)

    def of_frame(self, entities: SparkEntities, to_arrow: Callable[[], pa.Table]) -> Rows:
        from pennon.feast._spark_entities import beside  # imports PySpark

        _refuse_collisions([*entities.names, *self._names.values()])
        joins = [view.join_frame(entities) for view in self._views]

        def to_spark() -> DataFrame:
            identities = [entities.select(view.entity_keys) for view in self._views]
            frames = [join.frame() for join in joins]
            return self._named(entities.names, beside(entities.frame, identities, frames))

        return Rows(to_arrow, lambda: _explain(joins), to_spark)

    def _named(self, entity_names: Sequence[str], frame: DataFrame) -> DataFrame:
        from pennon.feast._spark_frames import picked  # imports PySpark

        found = {ref: at for at, ref in enumerate(self._joined, len(entity_names))}
        positions = {name: at for at, name in enumerate(entity_names)}
        return picked(frame, positions | {name: found[ref] for ref, name in self._names.items()})


def _explain(joins: Sequence[Rows]) -> str:
    return "\n".join(join.explain() for join in joins)


def _view(request: Request, view: FeatureView, refs: Sequence[str]) -> View:
    prefix = f"{view.projection.name_to_use()}:"
    features = [ref.removeprefix(prefix) for ref in refs if ref.startswith(prefix)]
    if not is_lance(view.batch_source):
        return OtherView(request, view, features)
    if not holds_its_features(view):
        return TransformedView(request, view, features)
    table = request.tables.open(view.batch_source)
    return LanceView(request, view, features, table, engine_name(view))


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


def _stays_in_spark(views: Sequence[View], entity_df: Any) -> bool:
    """A view on any other engine needs the entities in this process."""
    has_keys = entity_df is None and any(view.keys for view in views)
    is_in_spark = has_keys or hasattr(entity_df, "toArrow")
    return is_in_spark and bool(views) and all(view.is_on_spark for view in views)


def _entities_in_spark(
    views: Sequence[View], entity_df: Any, start: datetime | None, end: datetime | None
) -> SparkEntities:
    from pennon.feast import _spark_entities  # imports PySpark

    if entity_df is not None:
        return _spark_entities.from_frame(entity_df)
    assert end is not None
    keys = [rows.frame().toDF(*names) for names, rows in _keys_of(views, start, end)]
    return _spark_entities.from_keys(keys, end)


def _keys_of(
    views: Sequence[View], start: datetime | None, end: datetime
) -> Iterator[tuple[Sequence[str], Rows]]:
    """For each view that has keys: their names among the entities, and those that are current."""
    for view in views:
        if view.keys:
            ttl = view.view.ttl
            expiry = end - ttl if ttl and ttl < end - _FIRST_DAY else None
            earliest = max(filter(None, [start and make_tzaware(start), expiry]), default=None)
            yield view.entity_keys, view.keys_between(earliest, end)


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
