"""One feature view's share of a historical request, on a Lance table or in the fallback store."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from feast import FeatureView, RepoConfig
from feast.feature_view import DUMMY_ENTITY_ID, DUMMY_ENTITY_NAME
from feast.infra.registry.base_registry import BaseRegistry

from pennon.feast import _contract, _engines
from pennon.feast._config import settings_of
from pennon.feast._contract import Contract, Reading, stored_name
from pennon.feast._engine import Rows
from pennon.feast._entities import Entities, as_keys, spelled_integers
from pennon.feast._fallback import Fallback
from pennon.feast._tables import Table, Tables
from pennon.feast._types import widened

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from pennon.feast._spark_entities import SparkEntities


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
    is_on_spark = False  # whether its rows are in Spark, and join_frame() works

    def __init__(self, request: Request, view: FeatureView, features: Sequence[str]) -> None:
        self.request = request
        self.view = view
        self.features = features
        self.name: str = view.projection.name_to_use()
        self.keys = join_keys(view, request.registry, request.project)
        self.entity_keys = [view.projection.join_key_map.get(key, key) for key in self.keys]

    @abstractmethod
    def keys_between(self, start: datetime | None, end: datetime) -> Rows:
        """The distinct keys that have a row between the times."""

    @abstractmethod
    def join(self, entities: Entities) -> Rows:
        """Checks the entities. The rows have a column for each feature, in order.

        As a Spark frame they are those of the entities with a match, and start with its number.
        """

    def join_frame(self, entities: SparkEntities) -> Rows:
        """As join(), but the frame starts with the distinct `entities.select(entity_keys)`."""
        raise NotImplementedError


class LanceView(View):
    """`table` holds the features, and `engine` reads it."""

    def __init__(
        self,
        request: Request,
        view: FeatureView,
        features: Sequence[str],
        table: Table,
        engine: str,
    ) -> None:
        super().__init__(request, view, features)
        source, times = view.batch_source, _contract.time_columns(view.batch_source)
        contract = self._contract = Contract(table, times, view)
        self._engine, self.is_on_spark = engine, engine == "spark"
        self._columns = [stored_name(source, feature) for feature in features]
        self._key_schema = contract.schema(stored_name(source, key) for key in self.keys)
        schema = contract.schema(self._columns)
        if settings_of(request.config).widen_numbers:
            schema = pa.schema(map(_widened, schema))
        self._reading = Reading(table, self._key_schema.names, *times, schema, contract)
        self._rule = (
            view.ttl or None,  # to Feast, zero is for ever
            request.created_by_then and self._reading.created is not None,
        )

    def keys_between(self, start: datetime | None, end: datetime) -> Rows:
        reading = replace(self._reading, schema=self._key_schema)
        engine = _engines.engine_for(self.request.config, self._engine, reading)
        return self._contract.enforced(engine.latest(start, end))

    def join(self, entities: Entities) -> Rows:
        *keys, times = entities.select(self.entity_keys).columns
        for at, field in enumerate(self._key_schema):
            if field.name in self._contract.text_keys:
                keys[at] = spelled_integers(keys[at], field.type)
        columns = [*map(as_keys, self.entity_keys, keys, self._key_schema.types), times]
        engine = _engines.engine_for(self.request.config, self._engine, self._reading)
        asked = pa.table(columns, [*self.entity_keys, entities.time])
        return self._features(engine.join(asked, *self._rule), 1)

    def join_frame(self, entities: SparkEntities) -> Rows:
        from pennon.feast._spark_engine import SparkEngine  # imports PySpark

        engine = SparkEngine(entities.frame.sparkSession, self._reading)
        rows = engine.join_frame(entities, self.entity_keys, *self._rule)
        return self._features(rows, len(self.keys) + 1)

    def _features(self, rows: Rows, leading: int) -> Rows:
        """A frame's `leading` columns stay as they are: they tell whose row it is."""

        def to_spark() -> DataFrame:
            frame, names = _engines.frame(rows, leading), self._reading.schema.names
            positions = [*range(leading), *(leading + names.index(n) for n in self._columns)]
            return frame.select(*(frame.columns[at] for at in positions))

        return Rows(
            lambda: _engines.read(self._contract.enforced(rows)).select(self._columns),
            lambda: _engines.describe(self.name, self._engine, self._reading, rows),
            to_spark if self.is_on_spark else None,
        )


def _widened(field: pa.Field) -> pa.Field:
    is_vector = pa.types.is_fixed_size_list(field.type)
    return field if is_vector else field.with_type(widened(field.type))


class OtherView(View):
    def __init__(self, request: Request, view: FeatureView, features: Sequence[str]) -> None:
        super().__init__(request, view, features)
        self.fallback = Fallback(request.config, view.batch_source)
        self.view = self.fallback.pinned_view(view, request.tables)

    def keys_between(self, start: datetime | None, end: datetime) -> Rows:
        return Rows(lambda: self.fallback.keys(self.view, self.keys, start, end), self._explain)

    def join(self, entities: Entities) -> Rows:
        asked = entities.select(self.entity_keys)
        return Rows(
            lambda: self.fallback.join(self.view, self.features, asked, **self.request.arguments()),
            self._explain,
        )

    def _explain(self) -> str:
        return f"{self.name}: in the {self.fallback.name} store"
