"""What a host engine reads: rows into which it may push a projection, conditions and a limit."""

from __future__ import annotations

import json
import logging
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from pennon import _dataset, _pylance, _sql
from pennon._dataset import Dataset
from pennon._errors import InvalidArgumentError, UnsupportedError
from pennon._query import Plan, Query
from pennon._schema import Schema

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


def source_of(source: SourceLike, options: Mapping[str, Any]) -> Source:
    if not isinstance(source, Query):
        return _Table(open_table(source, options))
    _refuse_options((name for name, value in options.items() if value is not None), "a Query")
    return Source(source) if source._origin is None else _Request(source, *source._origin)


class Source:
    """A query that takes no pushdown. The subclasses take what they can."""

    takes_conditions = False
    is_divisible = False  # its splits' outputs are its rows, with no final step

    def __init__(self, query: Query) -> None:
        self._query = query
        self.schema = query.schema

    def _narrow(self, columns: Sequence[str], condition: str | None, limit: int | None) -> Query:
        return self._query

    def column_sql(self, name: str) -> str:
        """How a condition refers to a column of the schema."""
        return _sql.column([name])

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
        come, so the caller selects `columns` and applies `limit` too."""
        return self._narrow(columns, " AND ".join(conditions) or None, limit)


def log_read(query: Query) -> None:
    """Shows what was pushed. The record's `query` has the counters."""
    if _log.isEnabledFor(logging.DEBUG):
        _log.debug("%s", query.explain(), extra={"query": query})


class _Table(Source):
    takes_conditions = is_divisible = True

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset.scan())
        self._dataset = dataset

    def _narrow(self, columns: Sequence[str], condition: str | None, limit: int | None) -> Query:
        quoted = [_sql.column([name]) for name in columns]  # or one might be read as a path
        return self._dataset.scan(quoted, filter=condition, limit=limit)

    def column_sql(self, name: str) -> str:
        # A declared schema may name a path.
        return _sql.column(_path(name) if self._dataset._has_declared_schema else [name])


class _Request(Source):
    """A query that is asked of its dataset again, with less in it.

    The request comes from the plan, since the caller's own lists and arrays may have changed.
    """

    def __init__(self, query: Query, dataset: Dataset, tuning: dict[str, Any]) -> None:
        super().__init__(query)
        self._dataset = dataset
        self._tuning = tuning
        self._plan = plan = json.loads(Plan(query._plan).to_json())
        self.is_divisible = plan["kind"] == "scan" and plan["limit"] is None and not plan["offset"]
        self.takes_conditions = self.is_divisible or plan["kind"] == "nearest"
        names = self.schema.names
        self._positions = {name: position for position, name in enumerate(names)}
        self._is_converted = False  # by a schema= of its own, which asking without one shows
        self._is_converted = self._narrow(names, None, None).schema != self.schema

    def column_sql(self, name: str) -> str:
        is_stored = any(field["name"] == name for field in self._plan["table_schema"]["fields"])
        return _sql.column([name] if is_stored else _path(name))

    def _narrow(self, columns: Sequence[str], condition: str | None, limit: int | None) -> Query:
        plan, dataset = self._plan, self._dataset
        common: dict[str, Any] = {"batch_size": plan["batch_size"], **self._tuning}
        chosen = [self._positions[name] for name in columns]
        if self._is_converted and chosen:
            shape = plan["schema"] | {"fields": [plan["schema"]["fields"][i] for i in chosen]}
            common["schema"] = Schema.from_json(json.dumps(shape))
        else:
            common["columns"] = [plan["columns"][i] for i in chosen]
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
