"""One feature view's share of a historical request, on a Lance table or in the fallback store."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import pyarrow as pa
from feast import FeatureView, RepoConfig
from feast.feature_view import DUMMY_ENTITY_ID, DUMMY_ENTITY_NAME
from feast.infra.registry.base_registry import BaseRegistry

from pennon._errors import UnsupportedError
from pennon.feast import _contract, _engines
from pennon.feast._contract import Contract, Reading, stored_name
from pennon.feast._engine import Rows
from pennon.feast._entities import Entities, as_keys
from pennon.feast._fallback import Fallback
from pennon.feast._tables import Tables


@dataclass(frozen=True)
class Request:
    config: RepoConfig
    registry: BaseRegistry
    project: str
    tables: Tables
    created_by_then: bool  # Feast's filter_by_created_timestamp

    def arguments(self) -> dict[str, Any]:
        """For another store's get_historical_features(), which may not know the last one."""
        flag = {"filter_by_created_timestamp": True} if self.created_by_then else {}
        return {"registry": self.registry, "project": self.project, **flag}


def join_keys(view: FeatureView, registry: BaseRegistry, project: str) -> list[str]:
    """Feast's inference leaves a key out of `entity_columns` if its column has another name."""
    keys = [key for key in view.join_keys if key != DUMMY_ENTITY_ID]
    entities = [name for name in view.entities if name != DUMMY_ENTITY_NAME]
    if len(keys) >= len(entities):
        return keys
    return [registry.get_entity(name, project, allow_cache=True).join_key for name in entities]


class View(ABC):
    def __init__(self, request: Request, view: FeatureView, features: Sequence[str]) -> None:
        self.request = request
        self.view = view
        self.features = features
        self.name: str = view.projection.name_to_use()
        self.keys = join_keys(view, request.registry, request.project)
        self.entity_keys = [view.projection.join_key_map.get(key, key) for key in self.keys]

    @abstractmethod
    def keys_between(self, start: datetime | None, end: datetime) -> pa.Table:
        """The distinct keys that have a row between the times."""

    @abstractmethod
    def join(self, entities: Entities) -> Rows:
        """Checks the entities. The rows have a column for each feature, in order."""


class LanceView(View):
    def __init__(self, request: Request, view: FeatureView, features: Sequence[str]) -> None:
        super().__init__(request, view, features)
        if not _contract.holds_its_features(view):
            raise UnsupportedError(
                f"the feature view {view.name!r} transforms or aggregates its source, which Feast "
                "does only when it materializes; use an on-demand view for training sets",
                "option",
            )
        source = view.batch_source
        table, times = request.tables.open(source), _contract.time_columns(source)
        contract = self._contract = Contract(table, times, view)
        self._engine = _contract.engine_name(view)
        self._columns = [stored_name(source, feature) for feature in features]
        self._key_schema = contract.schema(stored_name(source, key) for key in self.keys)
        schema = contract.schema(self._columns)
        self._reading = Reading(table, self._key_schema.names, *times, schema)

    def keys_between(self, start: datetime | None, end: datetime) -> pa.Table:
        reading = replace(self._reading, schema=self._key_schema)
        engine = _engines.engine_for(self.request.config, self._engine, reading)
        return self._contract.naming_errors(engine.latest(start, end)).to_arrow()

    def join(self, entities: Entities) -> Rows:
        *keys, times = entities.select(self.entity_keys).columns
        columns = [*map(as_keys, self.entity_keys, keys, self._key_schema.types), times]
        engine = _engines.engine_for(self.request.config, self._engine, self._reading)
        rows = engine.join(
            pa.table(columns, [*self.entity_keys, entities.time]),
            self.view.ttl or None,  # to Feast, zero is for ever
            self.request.created_by_then and self._reading.created is not None,
        )
        return Rows(
            lambda: _engines.read(self._contract.naming_errors(rows)).select(self._columns),
            lambda: _engines.describe(self.name, self._engine, self._reading, rows),
        )


class OtherView(View):
    def __init__(self, request: Request, view: FeatureView, features: Sequence[str]) -> None:
        super().__init__(request, view, features)
        self.fallback = Fallback(request.config, view.batch_source)
        self.view = self.fallback.pinned_view(view, request.tables)

    def keys_between(self, start: datetime | None, end: datetime) -> pa.Table:
        return self.fallback.keys(self.view, self.keys, start, end)

    def join(self, entities: Entities) -> Rows:
        asked = entities.select(self.entity_keys)
        return Rows(
            lambda: self.fallback.join(self.view, self.features, asked, **self.request.arguments()),
            lambda: f"{self.name}: in the {self.fallback.name} store",
        )
