"""What a feature view asks of its table: which columns, in which types."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
from feast import Entity, FeatureView, Field, StreamFeatureView, ValueType
from feast.data_source import DataSource
from feast.feature_view import DUMMY_ENTITY_ID
from feast.types import Invalid, from_value_type

from pennon._errors import InvalidArgumentError, SchemaMismatchError
from pennon.feast import _types
from pennon.feast._engine import Rows
from pennon.feast._tables import Table, name_of

_NARROW = {"pennon:narrow": "true"}  # pandas writes 64 bits, and views commonly declare 32


@dataclass(frozen=True)
class Reading:
    """What an engine is to read. All names are those in the table."""

    table: Table
    keys: Sequence[str]
    time: str
    created: str | None
    schema: pa.Schema  # of the rows that it returns
    contract: Contract


def stored_name(source: DataSource, name: str) -> str:
    """The column that Feast's `field_mapping` turns into `name`."""
    return next((str(column) for column, to in source.field_mapping.items() if to == name), name)


def time_columns(source: DataSource) -> tuple[str, str | None]:
    """The event time, and the time of creation if there is one."""
    if not source.timestamp_field:
        raise InvalidArgumentError(f"the source {name_of(source)!r} needs a timestamp_field")
    created = source.created_timestamp_column
    return stored_name(source, source.timestamp_field), stored_name(source, created) or None


def is_computed(view: FeatureView) -> bool:
    """Whether the features are made from the table's columns, and so are not among them."""
    steps = getattr(view, "feature_transformation", None) or getattr(view, "aggregations", None)
    return bool(steps)


def holds_its_features(view: FeatureView) -> bool:
    """A stream's batch source has the features as they were computed, and so has a sink."""
    has_sink = bool(view.source_views and view.offline)
    return not is_computed(view) or has_sink or isinstance(view, StreamFeatureView)


def _key_of(entity: Entity) -> Field:
    is_typed = entity.value_type != ValueType.UNKNOWN
    return Field(
        name=entity.join_key, dtype=from_value_type(entity.value_type) if is_typed else Invalid
    )


def declared_types(
    view: FeatureView, stored: Mapping[str, pa.DataType], fields: Iterable[Field] | None = None
) -> dict[str, pa.DataType]:
    """The type of each field, by default of the keys and the features, under its stored name."""
    declared = {}
    for field in [*view.entity_columns, *view.features] if fields is None else fields:
        if field.name != DUMMY_ENTITY_ID:
            name = stored_name(view.batch_source, field.name)
            declared[name] = _types.declared_type(field, stored.get(name, pa.null()))
    return declared


class Contract:
    """The types that a view declares, checked against a pinned version. No data is read.

    Without a view there is only the demand that `times` be timestamps or dates. Until a view is
    applied, only the `entities` know its keys.

    Feast lets a key be declared as text and stored as an integer. Such `text_keys` are read and
    joined as integers, and spelled out in the rows that come back.
    """

    def __init__(
        self,
        table: Table,
        times: Iterable[str | None],
        view: FeatureView | None = None,
        *,
        with_features: bool = True,
        entities: Iterable[Entity] = (),
    ) -> None:
        self._table = table
        self._stored = {field.name: field.type for field in table.schema}
        self._exact: set[str] = set()
        self.declared: dict[str, pa.DataType] = {}
        self.text_keys: set[str] = set()
        if view is not None:
            keys = [_key_of(entity) for entity in entities if entity.name in view.entities]
            self.declared = declared_types(view, self._stored, [*keys, *view.entity_columns])
            for name, kind in self.declared.items():
                if kind == pa.string() and pa.types.is_integer(self._stored.get(name, kind)):
                    self.declared[name] = self._stored[name]
                    self.text_keys.add(name)
            # Rounding would make one key of two.
            self._exact = {n for n, kind in self.declared.items() if not pa.types.is_integer(kind)}
            self.declared |= declared_types(view, self._stored, view.features * with_features)
        for name in filter(None, times):
            stored = self._stored.get(name, pa.null())
            self.declared[name] = stored if _types.is_time(stored) else pa.timestamp("us", "UTC")
        self._subject = "its source" if view is None else f"the feature view {view.name!r}"
        self.schema(self.declared)

    def schema(self, columns: Iterable[str]) -> pa.Schema:
        """Each of the columns once: as it is declared, or else as it is stored."""
        types = self._stored | self.declared
        schema = pa.schema(
            pa.field(
                name, types.get(name, pa.null()), metadata={} if name in self._exact else _NARROW
            )
            for name in dict.fromkeys(columns)
        )
        with self._naming_errors():
            self._table.dataset.check(schema)
        return schema

    def misfit(self, problem: object) -> str:
        return f"{self._table} does not fit {self._subject}: {problem}"

    def enforced(self, rows: Rows) -> Rows:
        """For what is checked and converted in each value, as it is read."""

        def to_arrow() -> pa.Table:
            with self._naming_errors():
                table = rows.to_arrow()
            for at, name in enumerate(table.column_names):
                if name in self.text_keys:
                    table = table.set_column(at, name, table[at].cast(pa.string()))
            return table

        return rows._replace(to_arrow=to_arrow)

    @contextlib.contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except SchemaMismatchError as error:
            raise SchemaMismatchError(self.misfit(error)) from None
