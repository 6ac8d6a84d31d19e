"""A source's columns in types that a host engine can take.

One type that a host does not know would fail every query on the table. So such a column is shown
in a type that holds the same values, or else as bytes that cannot be read. It is not shown as null,
because a host may answer `x IS NULL` for that type without reading.

Fields are handled in the JSON form of schemas (docs/schemas.md), which needs no Arrow package.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

from pennon._errors import UnsupportedError
from pennon._schema import Schema

Field: TypeAlias = dict[str, Any]
# Gives one level of a field as the host can take it, or raises NoHostTypeError.
TypeRule: TypeAlias = Callable[[Field], Field]

EXTENSION_NAME, EXTENSION_PARAMETERS = "ARROW:extension:name", "ARROW:extension:metadata"
_COERCE, _UNKNOWN_TYPE = "pennon:coerce", "pennon:unknown_type"
_DECIMAL128_DIGITS = 38


class NoHostTypeError(Exception):
    """Says what a column holds, for which the host has no type."""


class HostSchema:
    """`described` is a schema's JSON form."""

    def __init__(self, described: dict[str, Any], rule: TypeRule) -> None:
        self.converted: set[str] = set()
        self.fallible: set[str] = set()  # its type may fail a read
        self._refusals: dict[str, str] = {}
        self._described = described
        self._fields = {field["name"]: self._fit(field, rule) for field in described["fields"]}
        self.schema = self._schema_of(self._fields.values())

    def _fit(self, column: Field, rule: TypeRule) -> Field:
        name = column["name"]
        try:
            fitted = _map_levels(column, lambda field: rule(_known(field)))
        except NoHostTypeError as error:
            self._refusals[name] = f"the column '{name}' holds {error}; select the other columns"
            self.fallible.add(name)
            fitted = {"name": name, "type": "binary"}
        if fitted == column:
            return column
        self.converted.add(name)
        if any(metadata_value(field, _COERCE) for field in levels(fitted)):
            self.fallible.add(name)
        return fitted

    def _schema_of(self, fields: Iterable[Field]) -> Schema:
        return Schema.from_json(json.dumps(self._described | {"fields": [*fields]}))

    def shape(self, columns: Iterable[str]) -> Schema:
        return self._schema_of(self._fields[name] for name in columns)

    def is_readable(self, column: str) -> bool:
        return column not in self._refusals

    def check_readable(self, columns: Iterable[str]) -> None:
        for name in columns:
            if name in self._refusals:
                raise UnsupportedError(self._refusals[name], "type")

    def counting_order(self) -> list[str]:
        """The names, led by one that is safe to read: hosts count rows by the first column."""
        first = [name for name in self._fields if name not in self.fallible][:1]
        return [*dict.fromkeys([*first, *self._fields])]


def quoted(name: str) -> str:
    """A column's name in the SQL of DuckDB and DataFusion."""
    return '"' + name.replace('"', '""') + '"'


def describe(schema: Schema) -> dict[str, Any]:
    """The JSON form, with every child written as a field and not as a bare type."""
    described: dict[str, Any] = json.loads(schema.to_json())
    return described | {"fields": [_map_levels(field, dict) for field in described["fields"]]}


def _map_levels(field: Field | str, rule: TypeRule) -> Field:
    field = {"type": field} if isinstance(field, str) else dict(field)
    for key in field.keys() & {"item", "entries", "values"}:
        field[key] = _map_levels(field[key], rule)
    if "fields" in field:
        field["fields"] = [_map_levels(child, rule) for child in field["fields"]]
    return rule(field)


def levels(field: Field) -> Iterator[Field]:
    """The field and all that lie in it."""
    yield field
    for key in field.keys() & {"item", "entries", "values"}:
        yield from levels(field[key])
    for child in field.get("fields", []):
        yield from levels(child)


def _metadata(field: Field) -> list[Any]:
    metadata = field.get("metadata", [])
    return [*metadata.items()] if isinstance(metadata, dict) else [*metadata]


def metadata_value(field: Field, key: str) -> Any:
    return next((value for name, value in _metadata(field) if name == key), None)


def _with_coercion(field: Field) -> Field:
    others = [pair for pair in _metadata(field) if pair[0] != _COERCE]
    return field | {"metadata": [*others, (_COERCE, "true")]}


def has_unknown_type(column: Field) -> bool:
    return any(map(_unknown_type, levels(column)))


def _unknown_type(field: Field) -> Any:
    return field["type"] == "null" and metadata_value(field, _UNKNOWN_TYPE)


def _known(field: Field) -> Field:
    if stored := _unknown_type(field):
        raise NoHostTypeError(f"the type '{stored}', which this release of Pennon does not read")
    return field


def without_extension(field: Field) -> Field:
    keys = EXTENSION_NAME, EXTENSION_PARAMETERS
    return field | {"metadata": [pair for pair in _metadata(field) if pair[0] not in keys]}


def as_decimal128(field: Field, host: str) -> Field:
    """A rule for hosts whose decimals have at most 38 digits, and a scale between 0 and that."""
    found = re.fullmatch(r"decimal\d+\((\d+), (-?\d+)\)", field["type"])
    if not found:
        return field
    precision, scale = map(int, found.groups())
    if scale > _DECIMAL128_DIGITS:
        raise NoHostTypeError(f"{field['type']}, and a decimal of {host} has at most 38 digits")
    digits = max(precision - scale, 0) + max(scale, 0)
    field = field | {"type": f"decimal128({min(digits, _DECIMAL128_DIGITS)}, {max(scale, 0)})"}
    return _with_coercion(field) if digits > _DECIMAL128_DIGITS else field  # checks each value
