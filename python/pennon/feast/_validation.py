"""What is checked of Lance sources and their views before they reach the registry."""

from __future__ import annotations

import functools
import inspect
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from feast import Entity, FeatureStore, FeatureView, RepoConfig
from feast.data_source import DataSource
from feast.repo_contents import RepoContents

from pennon import _native
from pennon._dataset import _without_secrets
from pennon._errors import Error, InvalidArgumentError, UnsupportedError
from pennon.feast._config import find_settings
from pennon.feast._contract import Contract, holds_its_features, time_columns
from pennon.feast._engine_choice import engine_name, store_batch_engine
from pennon.feast._fallback import Fallback
from pennon.feast._pulled_views import with_inputs
from pennon.feast._source import LanceSource
from pennon.feast._spark_options import storage_options_of
from pennon.feast._spark_session import has_session
from pennon.feast._tables import Table, Tables, address_in, has_lance_format, is_lance, name_of

_log = logging.getLogger("pennon.feast")
_HOLDERS = (  # the attributes through which Feast's objects hold sources
    "batch_source",
    "stream_source",
    "source_views",
    "feature_view_projections",
    "source_feature_view_projections",
)


def validate(config: RepoConfig, source: DataSource) -> None:
    refuse_secrets(source)
    Contract(Tables(config).open(source), time_columns(source))


def table_of(config: RepoConfig, tables: Tables, source: DataSource) -> Table | None:
    """None if the source is not a Lance table."""
    if is_lance(source):
        return tables.open(source)
    return Fallback(config, source).table_of(source, tables) if has_lance_format(source) else None


def check_view(table: Table, view: FeatureView, entities: Iterable[Entity]) -> None:
    engine_name(view)
    times = time_columns(view.batch_source)
    Contract(table, times, view, with_features=holds_its_features(view), entities=entities)


def refuse_secrets(source: DataSource) -> None:
    if isinstance(source, LanceSource) or not has_lance_format(source):
        return
    if names := sorted(set(_secrets_in(source))):
        place = "under offline_store" if is_lance(source) else "to a catalog under spark_conf"
        raise InvalidArgumentError(
            f"Feast's own {type(source).__name__} {name_of(source)!r} would store "
            f"{', '.join(names)} in the registry; give that {place} in feature_store.yaml, or in "
            "the environment"
        )


def _secrets_in(source: DataSource) -> Iterator[str]:
    """The options that are not known to be harmless, as a plan's JSON leaves them out."""
    if is_lance(source):
        address_in(source)  # whose format may have no options at all
        location, options = source.uri, [source.storage_options, source.namespace_properties]
    else:
        location, options = source.path, [storage_options_of(source.table_format), {}]
    for is_of_catalog, given in enumerate(options):
        for key, value in given.items():
            is_secret = _native.option_is_secret(key, str(value), bool(is_of_catalog))
            if is_secret or _without_secrets(str(value)) != str(value):
                yield key
    if location and _without_secrets(location) != location:
        yield "the credentials in its uri"


def check_before_applying() -> None:
    """Wraps FeatureStore.plan() and apply(), which call no hook until the registry is written."""
    FeatureStore.plan = _checked(FeatureStore.plan, "desired_repo_contents")
    FeatureStore.apply = _checked(FeatureStore.apply, "objects")


def _checked(method: Callable[..., Any], parameter: str) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(store: FeatureStore, *arguments: Any, **keywords: Any) -> Any:
        given = inspect.signature(method).bind(store, *arguments, **keywords).arguments
        objects, is_ours = _as_list(given[parameter]), find_settings(store.config) is not None
        for view in _views_in(objects):
            # A client of the offline server has Pennon's sources, but not its store.
            if isinstance(view.batch_source, LanceSource) or (
                is_ours and is_lance(view.batch_source)
            ):
                _refuse_lost_aggregations(view)
                store_batch_engine(view)
        if is_ours:
            for source in _sources_in(objects):
                refuse_secrets(source)
            if not given.get("skip_feature_view_validation"):
                _check_views(store, objects)
        return method(store, *arguments, **keywords)

    return call


def _refuse_lost_aggregations(view: FeatureView) -> None:
    """Without them the view would serve the source's own values under the features' names."""
    if getattr(view, "aggregations", None) and not getattr(view.to_proto().spec, "aggregations", 0):
        raise UnsupportedError(
            f"Feast's registry would drop the aggregations of the feature view {view.name!r}; "
            "aggregate in its function, or in the table",
            "option",
        )


def _as_list(objects: Any) -> list[Any]:
    if isinstance(objects, RepoContents):
        return [each for kind in objects for each in kind or []]
    return objects if isinstance(objects, list) else [objects]


def _views_in(objects: Iterable[Any]) -> Iterator[FeatureView]:
    return with_inputs(each for each in objects if isinstance(each, FeatureView))


def _sources_in(objects: Iterable[Any]) -> Iterator[DataSource]:
    """The registry copies a source into each view, projection and stream source that has it."""
    for each in objects:
        if isinstance(each, DataSource):
            yield each
        for name in _HOLDERS:
            held = getattr(each, name, None) or []
            yield from _sources_in(held.values() if isinstance(held, Mapping) else _as_list(held))


def _check_views(store: FeatureStore, objects: Sequence[Any]) -> None:
    """A table may be written after it is registered, or be read by others than who registers it."""
    tables, given = Tables(store.config), [each for each in objects if isinstance(each, Entity)]
    entities = {entity.name: entity for entity in [*store.list_entities(), *given]}
    for view in _views_in(objects):
        source = view.batch_source
        if not is_lance(source) and not (has_lance_format(source) and has_session()):
            continue
        try:
            table = table_of(store.config, tables, source)
        except Error as error:
            _log.warning("The feature view %r is checked when it is read: %s", view.name, error)
            continue
        if table is not None and source.timestamp_field:
            check_view(table, view, entities.values())
