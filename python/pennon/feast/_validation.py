"""What `feast plan` and `feast apply` check of a Lance source."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator

from feast import Entity, FeatureView, RepoConfig
from feast.data_source import DataSource

from pennon._errors import InvalidArgumentError
from pennon.feast import _callers
from pennon.feast._contract import Contract, engine_name, holds_its_features, time_columns
from pennon.feast._source import LanceSource
from pennon.feast._tables import Table, Tables


def validate(config: RepoConfig, source: DataSource) -> None:
    table = Tables(config).open(source)
    check_source(table, source)
    views, entities = _callers.being_applied(source)
    for view in views:
        check_view(table, view, entities)


def check_source(table: Table, source: DataSource) -> None:
    if not isinstance(source, LanceSource) and (names := sorted(_secrets_in(table, source))):
        raise InvalidArgumentError(
            f"Feast's own LanceSource for {table.address.label} would store {', '.join(names)} in "
            "the registry; give that under offline_store in feature_store.yaml"
        )
    Contract(table, time_columns(source))


def check_view(table: Table, view: FeatureView, entities: Iterable[Entity]) -> None:
    engine_name(view)
    times = time_columns(view.batch_source)
    Contract(table, times, view, with_features=holds_its_features(view), entities=entities)


def _secrets_in(table: Table, source: DataSource) -> Iterator[str]:
    """The options of Feast's source that a plan's JSON leaves out, as not known to be harmless."""
    plan = json.loads(table.dataset.scan([], limit=0).plan().to_json())
    shown = {key.lower() for key in plan["storage_options"]}
    yield from (key for key in source.storage_options if key.lower() not in shown)
    if plan["catalog"] is not None:
        shown = {key.lower() for key in plan["catalog"]["options"]}
        yield from (key for key in source.namespace_properties if key.lower() not in shown)
    if source.uri is not None and source.uri != table.address.label:
        yield "the credentials in its uri"
