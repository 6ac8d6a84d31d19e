"""What each release of DuckDB is shown of a source, so that it gives the rows of its own tables.

DuckDB does not check a condition that it has handed over, and before 2.0 some arrive changed:

    x <= 'NaN'                         as `true`, which names no column and lets nulls through
    a bound on a zoned timestamp       cut to the column's unit
    a bound on nanoseconds or date64   meant for the values as DuckDB has shortened them
    IN, in 1.5                         through Python's values, which lose nanoseconds and infinity
    ORDER BY x NULLS FIRST LIMIT n     as `x IS NULL`, in 1.5.0 to 1.5.2

Where the meaning can be told, it is restored. Otherwise the view passes the column through an
expression, and DuckDB keeps the conditions on it. In an untested release, all columns pass so.
"""

from __future__ import annotations

import functools
import importlib.util
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from pennon import _host_schema
from pennon._arrow_dataset import Dataset
from pennon._arrow_expression import CONNECTIVES, Call, Column, FloatOrder, Literal, Node, walk
from pennon._errors import UnsupportedError
from pennon._host_release import Release
from pennon._host_schema import Field, NoHostTypeError
from pennon._result import DECIMAL64, DICTIONARIES
from pennon._source import Source, SourceLike, source_of

if TYPE_CHECKING:
    import duckdb

_TRUE = Literal(pa.scalar(True))


def create_view(
    connection: duckdb.DuckDBPyConnection,
    name: str,
    source: SourceLike,
    options: Mapping[str, Any],
    release: Release,
) -> None:
    opened = source_of(source, options, functools.partial(_host_type, release))
    dataset = (_Dataset if release >= (2,) else _OldDataset)(opened, release)
    scanned: object = dataset
    if release[:2] == (2, 0):
        from pennon._duckdb_source import CountedSource

        scanned = CountedSource(dataset, opened.most_rows)
    columns = opened.schema.names
    if not dataset.kept and columns == dataset.schema.names:
        connection.register(name, scanned)
        return
    relation = _project(connection.from_arrow(scanned), dataset.schema, columns, dataset.kept)
    if (1, 5, 4) <= release <= (1, 5, 6):
        # In 1.5 a registered relation holds its connection until that is closed. In these releases
        # alone, query() replaces the view and holds nothing.
        connection.register(name, dataset)
        relation.query(name, "SELECT 1")
    else:
        connection.register(name, relation)


def _project(
    relation: duckdb.DuckDBPyRelation, schema: Any, columns: list[str], kept: set[str]
) -> duckdb.DuckDBPyRelation:
    # DuckDB renames a column that differs from another only in letter case.
    aliases = dict(zip(schema.names, map(_host_schema.quoted, relation.columns), strict=True))
    opaque = "coalesce({0}, NULL) AS {0}"  # naming each twice would take quadratic time to plan
    listed = (opaque.format(aliases[name]) if name in kept else aliases[name] for name in columns)
    return relation.project(", ".join(listed))


def _host_type(release: Release, field: Field) -> Field:
    extension = _host_schema.metadata_value(field, _host_schema.EXTENSION_NAME)
    has_parameters = _host_schema.metadata_value(field, _host_schema.EXTENSION_PARAMETERS)
    if field["type"] == "halffloat":
        return field | {"type": "float"}
    if extension == "lance.bfloat16":
        return _host_schema.without_extension(field) | {"type": "float"}
    if field["type"] == "struct" and not field["fields"] and release < (2,):
        raise NoHostTypeError("a struct without fields, which DuckDB takes from 2.0 on")
    if has_parameters and extension != "arrow.opaque" and release < (1, 4, 4):
        field = _host_schema.without_extension(field)  # it cannot parse those of a tensor, say
    return _host_schema.as_decimal128(field, "DuckDB")


def _kept_columns(schema: Any, release: Release) -> set[str]:
    """The columns whose conditions DuckDB must not hand over."""
    if release[:2] == (2, 0):
        return set()
    if release >= (2,):
        return set(schema.names)
    is_tested = release[:2] == (1, 4) or (1, 5, 3) <= release < (1, 6)
    has_several_floats = len(_float_paths(schema)) > 1
    kept = set()
    for column in schema:
        types = [type for _, type in _leaves(column)]
        if any(map(pa.types.is_nested, types)):
            continue  # it keeps those on a column that holds a list or a map anyway
        if (
            not is_tested
            or (has_several_floats and any(map(pa.types.is_floating, types)))
            or any(_arrives_changed(type, release) for type in types)
        ):
            kept.add(column.name)
    return kept


def _arrives_changed(type: Any, release: Release) -> bool:
    """Whether a 1.x release gets some condition on this type wrong, or fails to write it."""
    if pa.types.is_dictionary(type):
        return type.value_type not in (pa.string(), pa.large_string())
    if isinstance(type, pa.BaseExtensionType):
        return True  # a UUID, or a boolean in a byte
    if _is_zoned(type):
        return type.unit != "us" or (release >= (1, 5) and not importlib.util.find_spec("pytz"))
    return type in (pa.date64(), pa.time64("ns")) or (type == pa.uint64() and release >= (1, 5))


def _is_zoned(type: Any) -> bool:
    return pa.types.is_timestamp(type) and type.tz is not None


def _leaves(field: Any) -> Iterator[tuple[list[str], Any]]:
    """The paths through structs, and the types of the values at their ends."""
    type = getattr(field.type, "storage_type", field.type)
    if pa.types.is_struct(type):
        for child in type:
            yield from (([field.name, *path], leaf) for path, leaf in _leaves(child))
    else:
        yield [field.name], type if pa.types.is_nested(type) else field.type


def _float_paths(schema: Any) -> list[list[str]]:
    leaves = (leaf for column in schema for leaf in _leaves(column))
    return [path for path, type in leaves if pa.types.is_floating(type)]


class _Dataset(Dataset):
    def __init__(self, source: Source, release: Release) -> None:
        super().__init__(source, FloatOrder())
        self._schema = self._shown(self._select(source.shown.counting_order()))
        self._release = release
        if release[:2] == (2, 0):  # it goes by each stream's own schema
            self._layouts = DICTIONARIES | DECIMAL64
        self.kept = _kept_columns(self._schema, release)

    def _shown(self, schema: Any) -> Any:
        return schema

    def _conditions(self, filter: Any) -> list[Node]:
        conditions = super()._conditions(filter)
        for node in walk(Call("and_kleene", conditions)):
            if isinstance(node, Column) and node.path[0] in self.kept:
                raise UnsupportedError(
                    f"DuckDB {'.'.join(map(str, self._release))} handed over a condition on "
                    f"'{node.path[0]}' that it should keep; upgrade Pennon, or use DuckDB 2.0",
                    "filter",
                )
        return conditions


class _OldDataset(_Dataset):
    """For 1.x, whose filters have no NOT, and compare a column on the left with a constant."""

    def _shown(self, schema: Any) -> Any:
        """DuckDB holds zoned timestamps in microseconds. Shown so, no bound is converted."""
        zoned = [field for field in schema if _is_zoned(field.type)]
        self._shortened = [[field.name] for field in zoned if field.type.unit == "ns"]
        for field in zoned:
            shown = field.with_type(pa.timestamp("us", field.type.tz))
            schema = schema.set(schema.get_field_index(field.name), shown)
        return schema

    def _conditions(self, filter: Any) -> list[Node]:
        return [*map(self._restore, super()._conditions(filter))]

    def _restore(self, node: Node) -> Node:
        match node:
            case Call(function, arguments) if function in CONNECTIVES:
                return Call(function, [*map(self._restore, arguments)])
            case Literal() if node == _TRUE:
                (path,) = _float_paths(self._schema)  # the conditions on several are kept
                return Call("is_valid", [Column(path)])
            case Call("is_in", [Column(path)]) if not self._has_exact_lists(path):
                return _TRUE  # DuckDB tests a list again
            case Call(function, [Column(path), Literal(bound)]) if path in self._shortened:
                return _on_nanoseconds(function, Column(path), bound)
        return node

    def _has_exact_lists(self, path: list[str]) -> bool:
        """Those of times and of structs may have lost something as Python's values."""
        leaves = _leaves(self._schema.field(path[0]))
        return any(leaf == path and not pa.types.is_temporal(type) for leaf, type in leaves)


def _on_nanoseconds(function: str, column: Column, bound: Any) -> Node:
    """A comparison of microseconds, said so that it also holds for the stored nanoseconds.
    DuckDB rounds those towards 1970."""

    def compare(function: str, step: int = 0) -> Node:
        ticks = min(bound.value + step, 2**63 - 1)  # which is DuckDB's infinity
        return Call(function, [column, Literal(pa.scalar(ticks, bound.type))])

    is_late, is_early = bound.value >= 0, bound.value <= 0
    meanings = {
        "greater": compare("greater_equal", 1) if is_late else compare("greater"),
        "less_equal": compare("less", 1) if is_late else compare("less_equal"),
        "less": compare("less_equal", -1) if is_early else compare("less"),
        "greater_equal": compare("greater", -1) if is_early else compare("greater_equal"),
    }
    meanings["equal"] = Call("and_kleene", [meanings["greater_equal"], meanings["less_equal"]])
    meanings["not_equal"] = Call("or_kleene", [meanings["less"], meanings["greater"]])
    return meanings[function]
