"""What a host engine reads: rows into which it may push a projection, conditions and a limit."""

from __future__ import annotations

import json
import logging
import os
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from pennon import _dataset, _pylance, _sql
from pennon._dataset import Dataset
from pennon._errors import InvalidArgumentError, UnsupportedError
from pennon._host_schema import HostSchema, TypeRule, describe, has_unknown_type
from pennon._query import Plan, Query

_log = logging.getLogger("pennon.pushdown")
_PART = r"`((?:[^`]|``)*)`|([^.`][^.]*)"  # of a path


class LanceDataset(Protocol):
    """A dataset of pylance."""

    @property
    def uri(self) -> str: ...
    @property
    def version(self) -> int: ...


TableLike: TypeAlias = str | os.PathLike[str] | Dataset | LanceDataset | None
SourceLike: TypeAlias = TableLike | Query


def open_table(table: TableLike, options: Mapping[str, Any]) -> Dataset:
    """`options` are those of pennon.open()."""
    given = {name: value for name, value in options.items() if value is not None}
    if isinstance(table, Dataset):
        _refuse_options(given, "a Dataset")
        return table
    lance = sys.modules.get("lance")
    if lance is not None and isinstance(table, lance.LanceDataset):
        _refuse_options(given.keys() - {"schema", "storage_options"}, "a pylance dataset")
        return _pylance.open_same_version(table, **given)
    if table is None:
        return _dataset.open(**given)
    if not isinstance(table, str | bytes | os.PathLike):
        expected = "a path, a URI, or a dataset of Pennon or pylance"
        raise TypeError(f"the source must be {expected}, not {type(table).__name__}")
    return _dataset.open(table, **given)


def _refuse_options(names: Iterable[str], what: str) -> None:
    if listed := ", ".join(sorted(names)):
        raise InvalidArgumentError(f"{what} is already open and pinned, so it takes no {listed}")


def source_of(source: SourceLike, options: Mapping[str, Any], rule: TypeRule = dict) -> Source:
    """`rule` gives the types in which the host is shown the columns."""
    if not isinstance(source, Query):
        return _Table(open_table(source, options), rule)
    _refuse_options((name for name, value in options.items() if value is not None), "a Query")
    return _Fixed(source, rule) if source._origin is None else _Request(source, rule)


class Source(ABC):
    takes_conditions = False
    is_divisible = False  # its splits' outputs are its rows, with no final step
    converts = True  # its queries give the types that the host is shown

    def __init__(self, described: dict[str, Any], rule: TypeRule) -> None:
        self.shown = HostSchema(described, rule)
        self.schema = self.shown.schema
        self._positions = {name: position for position, name in enumerate(self.schema.names)}

    @abstractmethod
    def _narrow(self, columns: Sequence[str], condition: str | None, limit: int | None) -> Query:
        """A query with no less in it than this."""

    def _path_of(self, name: str) -> list[str]:
        return [name]

    def column_sql(self, name: str) -> str:
        """How a condition refers to a column of the schema."""
        if name in self.shown.coerced or not self.shown.is_readable(name):
            raise _sql.UntranslatableError("a column that the host does not see as it is stored")
        return _sql.column(self._path_of(name))

    def accepted(self, conditions: Sequence[str]) -> set[str]:
        """Those that can be pushed. One may pass a limit of the dialect, or not suit the type
        in which a column is stored."""
        if not self.takes_conditions or not conditions:
            return set()
        if self._accepts(" AND ".join(conditions)):
            return set(conditions)
        return set(filter(self._accepts, conditions))

    def _accepts(self, condition: str) -> bool:
        try:
            self._narrow([], condition, None)
        except (InvalidArgumentError, UnsupportedError):
            return False
        return True

    def query(
        self, columns: Sequence[str], conditions: Sequence[str], limit: int | None = None
    ) -> Query:
        """The rows that meet the accepted `conditions`. More columns and rows than asked for may
        come, so the caller picks `columns` by their positions() and applies `limit` too."""
        self.shown.check_readable(columns)
        return self._narrow(columns, " AND ".join(conditions) or None, limit)

    def positions(self, columns: Sequence[str]) -> list[int]:
        """Where `columns` lie in their query, which may spell their names otherwise."""
        return [*range(len(columns))]


def log_read(query: Query) -> None:
    """Shows what was pushed. The record's `query` has the counters."""
    if _log.isEnabledFor(logging.DEBUG):
        _log.debug("%s", query.explain(), extra={"query": query})


class _Fixed(Source):
    """A query from a plan or a pickle, which takes no pushdown."""

    converts = False

    def __init__(self, query: Query, rule: TypeRule) -> None:
        super().__init__(describe(query.schema), rule)
        self._query = query

    def _narrow(self, columns: Sequence[str], condition: str | None, limit: int | None) -> Query:
        return self._query

    def positions(self, columns: Sequence[str]) -> list[int]:
        return [self._positions[name] for name in columns]


class _Table(Source):
    takes_conditions = is_divisible = True

    def __init__(self, dataset: Dataset, rule: TypeRule) -> None:
        self._dataset = dataset
        # A scan shows a blob as its descriptor, and refuses a type that is unknown.
        stored = {field["name"]: field for field in describe(dataset.schema)["fields"]}
        known = [name for name, field in stored.items() if not has_unknown_type(field)]
        described = describe(self._scan(known).schema)
        fields = stored | dict(zip(known, described["fields"], strict=True))
        super().__init__(described | {"fields": [*fields.values()]}, rule)

    def _scan(self, columns: Sequence[str], **options: Any) -> Query:
        quoted = [_sql.column([name]) for name in columns]  # or one might be read as a path
        return self._dataset.scan(quoted, **options)

    def _narrow(self, columns: Sequence[str], condition: str | None, limit: int | None) -> Query:
        if self.shown.converted.isdisjoint(columns):
            return self._scan(columns, filter=condition, limit=limit)
        paths = [
            name if name.isidentifier() else _sql.column(self._path_of(name)) for name in columns
        ]
        shape = self.shown.shape(columns, paths)
        return self._dataset.scan(schema=shape, filter=condition, limit=limit)

    def _path_of(self, name: str) -> list[str]:
        # A declared schema may name a path.
        return _path(name) if self._dataset._has_declared_schema else [name]


class _Request(Source):
    """A query that is asked of its dataset again, with less in it.

    The request comes from the plan, since the caller's own lists and arrays may have changed.
    """

    def __init__(self, query: Query, rule: TypeRule) -> None:
        super().__init__(describe(query.schema), rule)
        assert query._origin is not None
        self._dataset, self._tuning = query._origin
        self._plan = plan = json.loads(Plan(query._plan).to_json())
        self.is_divisible = plan["kind"] == "scan" and plan["limit"] is None and not plan["offset"]
        self.takes_conditions = self.is_divisible or plan["kind"] == "nearest"
        names = self.schema.names
        self._paths = dict(zip(names, plan["columns"], strict=True))
        # A nested field is named as it was asked for, in whatever letter case.
        self._asked_as = {
            name: name if len(_path(path)) > 1 else path for name, path in self._paths.items()
        }
        plain = self._ask(None, None, columns=[*self._asked_as.values()])
        self._has_own_schema = plain.schema != query.schema

    def _path_of(self, name: str) -> list[str]:
        return _path(self._paths[name])

    def _narrow(self, columns: Sequence[str], condition: str | None, limit: int | None) -> Query:
        if columns and (self._has_own_schema or not self.shown.converted.isdisjoint(columns)):
            shape = self.shown.shape(columns, [self._paths[name] for name in columns])
            return self._ask(condition, limit, schema=shape)
        return self._ask(condition, limit, columns=[self._asked_as[name] for name in columns])

    def _ask(self, condition: str | None, limit: int | None, **common: Any) -> Query:
        plan, dataset = self._plan, self._dataset
        common |= {"batch_size": plan["batch_size"], **self._tuning}
        if take := plan["take"]:
            by = "positions" if take["by"] == "position" else "row_ids"
            return dataset.take(**{by: take["rows"][:limit]}, **common)
        if search := plan["nearest"]:
            return dataset.nearest(
                search["column"],
                search["queries"] if search["query_index"] else search["queries"][0],
                search["k"],
                metric=search["metric"],
                prefilter=_both(search["prefilter"], None),
                postfilter=_both(search["postfilter"], condition),
                **common,
            )
        limit = min((rows for rows in (limit, plan["limit"]) if rows is not None), default=None)
        condition = _both(plan["filter"], condition)
        return dataset.scan(filter=condition, limit=limit, offset=plan["offset"], **common)


def _both(planned: dict[str, Any] | None, pushed: str | None) -> str | None:
    if planned is None:
        return pushed
    return planned["sql"] if pushed is None else f"({planned['sql']}) AND {pushed}"


def _path(name: str) -> list[str]:
    """The parts of a column as it is written in `columns`, such as owner.`first.name`."""
    if not re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART}))*", name):
        return [name]
    return [plain or quoted.replace("``", "`") for quoted, plain in re.findall(_PART, name)]
