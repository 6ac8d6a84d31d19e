"""Finds the feature views that a pull is for. Feast hands an offline store only a source.

The provider names the view, here or in the note of a server's client. Where it does not, as for the
inputs of an on-demand view or under another provider, the registry gives each view that could ask
for these columns, and the rows must then fit them all.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from feast import FeatureStore, FeatureView, RepoConfig
from feast.data_source import DataSource
from feast.infra.registry.base_registry import BaseRegistry
from feast.permissions.action import AuthzedAction
from feast.permissions.security_manager import assert_permissions

from pennon._errors import InvalidArgumentError, UnsupportedError
from pennon.feast import _materialization
from pennon.feast._contract import is_computed, stored_name, time_columns
from pennon.feast._remote import Note
from pennon.feast._tables import fingerprint, name_of

_registries: dict[str, BaseRegistry] = {}  # some have connections and threads, so each is kept


class Pulled(NamedTuple):
    source: DataSource
    views: Sequence[FeatureView]
    is_whole: bool  # all their features are asked for, as when they are materialized
    only_latest: bool  # Feast goes on to drop all but each key's newest row


def pulled(
    config: RepoConfig, source: DataSource, features: Sequence[str], note: Note | None
) -> Pulled:
    under_way = _materialization.current()
    turn = [] if under_way is None or under_way.view is None else [under_way.view]
    if note is not None:
        source, views = _as_noted(config, source, note)
        is_named = note.view is not None
    else:
        views = [view for view in with_inputs(turn) if view.batch_source is source]
        is_named = bool(views)
        views = views or _named_like(source, _registered(config))

    whole = [view for view in views if _is_whole(view, features)] or (views if is_named else [])
    views = whole or [view for view in views if _asked_of(view, features) & _columns_of(view)]
    own = [view for view in views if fingerprint(view.batch_source) == fingerprint(source)]
    if len(own) < len(views) and under_way is None and _is_registered(config, source):
        raise InvalidArgumentError(
            f"the request gives only the name {name_of(source)!r}, which the registry has for "
            f"several tables or pins (see the feature views {_names(views)}); give the sources "
            "different names"
        )
    if not own and under_way is not None and under_way.view is None:
        raise UnsupportedError(
            f"no current feature view has these columns of {name_of(source)!r}, so Pennon cannot "
            "tell which is being materialized; let the provider extend pennon.feast.LanceProvider",
            "option",
        )
    is_materialized = is_named or (under_way is not None and bool(whole))
    return Pulled(source, own, bool(whole), is_materialized and not any(map(is_computed, own)))


def column_meant(source: DataSource, name: str) -> str:
    """Feast undoes the field mapping to materialize a view, but not for an on-demand view."""
    return name if name in source.field_mapping else stored_name(source, name)


def with_inputs(views: Iterable[FeatureView]) -> Iterator[FeatureView]:
    """A view that is derived from others is materialized by reading their sources."""
    for view in views:
        yield from with_inputs(view.source_views)
        yield view


def _as_noted(
    config: RepoConfig, named: DataSource, note: Note
) -> tuple[DataSource, list[FeatureView]]:
    """The server looked the source up by name, and may have found another view's."""
    roots = [view for view in _registered(config) if note.view in (None, view.name)]
    if roots and note.view_version not in (None, roots[0].current_version_number):
        by_version = _registry_of(config).get_feature_view_by_version
        roots = [by_version(note.view, config.project, note.view_version)]
    views = [v for v in _named_like(named, roots) if fingerprint(v.batch_source) == note.source]
    if views:
        return assert_permissions(views[0].batch_source, [AuthzedAction.READ_OFFLINE]), views
    if note.view is None and fingerprint(named) == note.source:
        return named, []
    raise InvalidArgumentError(
        f"the client's source {name_of(named)!r} is not the one in the server's registry; apply "
        "the client's definitions, or refresh its registry"
    )


def _named_like(source: DataSource, roots: Iterable[FeatureView]) -> list[FeatureView]:
    return [v for v in with_inputs(roots) if v.batch_source and v.batch_source.name == source.name]


def _is_whole(view: FeatureView, features: Sequence[str]) -> bool:
    """A transformation may ask for every column by naming none."""
    return _asked_of(view, features) == _columns_of(view) or (not features and is_computed(view))


def _asked_of(view: FeatureView, features: Sequence[str]) -> set[str]:
    source = view.batch_source
    return {column_meant(source, name) for name in features} - set(time_columns(source))


def _columns_of(view: FeatureView) -> set[str]:
    """Those that Feast pulls beside the keys and the times."""
    names = [aggregation.column for aggregation in getattr(view, "aggregations", None) or []]
    names = names or [field.name for field in view.features]
    source = view.batch_source
    columns = {stored_name(source, name) for name in names if name not in view.join_keys}
    return columns - set(time_columns(source))


def _names(views: Iterable[FeatureView]) -> str:
    return ", ".join(sorted({repr(view.name) for view in views}))


def _is_registered(config: RepoConfig, source: DataSource) -> bool:
    """If not, it is the caller's own, and was not looked up by a server."""
    return fingerprint(source) in map(
        fingerprint, _registry_of(config).list_data_sources(config.project)
    )


def _registered(config: RepoConfig) -> list[FeatureView]:
    views = _registry_of(config).list_all_feature_views(config.project, skip_udf=True)
    return [view for view in views if isinstance(view, FeatureView)]


def _registry_of(config: RepoConfig) -> BaseRegistry:
    store = FeatureStore(config.repo_path, config)
    key = repr((store.repo_path.absolute(), config.project, config.registry, config.auth_config))
    if key not in _registries:
        _registries[key] = store.registry
    return _registries[key]
