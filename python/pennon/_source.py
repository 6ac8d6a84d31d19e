"""What a host engine reads: rows into which it may push a projection, conditions and a limit."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from pennon import _dataset, _native
from pennon._dataset import Dataset
from pennon._errors import InvalidArgumentError, UnsupportedError
from pennon._expr import Term, filter_of
from pennon._host_schema import HostSchema, TypeRule, describe, has_unknown_type
from pennon._query import Query
from pennon._schema import path_to
from pennon._types import OpenTable

_log = logging.getLogger("pennon.pushdown")

TableLike: TypeAlias = str | os.PathLike[str] | Dataset | OpenTable | None
SourceLike: TypeAlias = TableLike | Query


def open_table(table: TableLike, options: Mapping[str, Any]) -> Dataset:
    """`options` are those of pennon.open()."""
    given = {name: value for name, value in options.items() if value is not None}
    if isinstance(table, Dataset):
        _refuse_options(given, "a Dataset")
        return table
    return _dataset.open(table, **given)


def _refuse_options(names: Iterable[str], what: str) -> None:
    if listed := ", ".join(sorted(names)):
        raise InvalidArgumentError(f"{what} is already open and pinned, so it takes no {listed}")


def source_of(source: SourceLike, options: Mapping[str, Any], rule: TypeRule = dict) -> Source:
    """`rule` gives the types in which the host is shown the columns."""
    if not isinstance(source, Query):
        return Source(open_table(source, options), rule)
    _refuse_options((name for name, value in options.items() if value is not None), "a Query")
    return Source(source, rule)


class Source:
    """A query of any kind, which is narrowed for each read. A table stands for its scan."""

    def __init__(self, origin: Dataset | Query, rule: TypeRule) -> None:
        self._arguments = origin, rule
        if isinstance(origin, Query):
            query, described = origin, describe(origin.schema)
        else:
            query, described = _scan_of(origin)
        self._query = query
        self.shown = HostSchema(described, rule)
        self.schema = self.shown.schema
        self._positions = {name: position for position, name in enumerate(self.schema.names)}

        info = _native.describe_plan(query._plan)
        takes_filter, is_divisible, has_split_schema, has_given_splits, takes_offset, rows = info
        # These steps of a plan are read as they are, and not in the types that the host is shown.
        self.is_fixed = query._outputs is not None or (
            query._split is not None and has_split_schema
        )
        self._takes_conditions = takes_filter and not self.is_fixed
        self.is_divisible = is_divisible and not has_given_splits  # the host may cut it into splits
        is_whole = query._split is None and query._outputs is None
        self.takes_offset = takes_offset and is_whole
        self.most_rows = rows if is_whole else None

    def __reduce__(self) -> tuple[object, ...]:
        return Source, self._arguments

    def accepts(self, conditions: Sequence[Term]) -> list[bool]:
        """Whether each can be pushed. One may pass a limit of the dialect, or not suit the type in
        which a column is stored."""
        if not self._takes_conditions or not conditions:
            return [False] * len(conditions)
        if self._accepts_all(conditions):
            return [True] * len(conditions)
        return [self._accepts_all([condition]) for condition in conditions]

    def _accepts_all(self, conditions: Sequence[Term]) -> bool:
        try:
            self._query._narrow([], filter=filter_of(conditions))
        except (InvalidArgumentError, UnsupportedError, RecursionError):
            return False
        return True

    def query(
        self,
        columns: Sequence[str],
        conditions: Sequence[Term],
        limit: int | None = None,
        offset: int = 0,
    ) -> Query:
        """The rows that meet the accepted `conditions`. More columns and rows than asked for may
        come, so the caller picks `columns` by their positions() and applies `limit` too.
        `offset` is for a source that takes one."""
        self.shown.check_readable(columns)
        if self.is_fixed:
            return self._query
        filter = filter_of(conditions)
        if self.shown.converted.isdisjoint(columns):
            return self._query._narrow(columns, filter=filter, limit=limit, offset=offset)
        return self._query._narrow(
            schema=self.shown.shape(columns), filter=filter, limit=limit, offset=offset
        )

    def count_rows(self) -> int:
        return _native.count_rows(self._query._narrow([])._plan)

    def positions(self, columns: Sequence[str]) -> list[int]:
        """Where `columns` lie in their query."""
        if self.is_fixed:
            return [self._positions[name] for name in columns]
        return [*range(len(columns))]


def _scan_of(dataset: Dataset) -> tuple[Query, dict[str, Any]]:
    """The scan leaves out columns of an unknown type, which it would refuse. The schema has all."""
    columns = {field["name"]: field for field in describe(dataset.schema)["fields"]}
    known = [name for name, field in columns.items() if not has_unknown_type(field)]
    scan = dataset.scan(None if len(known) == len(columns) else [path_to(name) for name in known])
    described = describe(scan.schema)  # in which a blob is its descriptor
    columns |= zip(known, described["fields"], strict=True)
    return scan, described | {"fields": [*columns.values()]}


def log_read(query: Query) -> None:
    """Shows what was pushed. The record's `query` has the counters."""
    if _log.isEnabledFor(logging.DEBUG):
        _log.debug("%s", query.explain(), extra={"query": query})
