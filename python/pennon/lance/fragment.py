"""One fragment of a table, for reading."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

import pennon
from pennon.lance._refusals import Missing, Partial, refuse
from pennon.lance._request import Columns, Request
from pennon.lance._scanner import LanceScanner


class LanceFragment(Partial):
    """Its scanner takes the options of the dataset's."""

    create = Missing("create")

    def __init__(self, dataset: pennon.Dataset, fragment_id: int, physical_rows: int) -> None:
        self._dataset = dataset
        self.fragment_id = fragment_id
        self.physical_rows = physical_rows

    @property
    def num_deletions(self) -> int:
        return self.physical_rows - self.count_rows()

    def scanner(self, columns: Columns = None, filter: Any = None, **options: Any) -> LanceScanner:
        given = {name: value for name, value in options.items() if value is not None}
        request = Request.of(given | {"columns": columns, "filter": _within([self], filter)})
        return LanceScanner(self._dataset, request)

    def to_table(self, columns: Columns = None, filter: Any = None, **options: Any) -> pa.Table:
        return self.scanner(columns, filter, **options).to_table()

    def to_batches(self, **options: Any) -> Iterator[pa.RecordBatch]:
        return self.scanner(**options).to_batches()

    def count_rows(self, filter: Any = None) -> int:
        return self.scanner(filter=filter).count_rows()

    def head(self, num_rows: int) -> pa.Table:
        return self.scanner().head(num_rows)

    def __repr__(self) -> str:
        return f"LanceFragment(id={self.fragment_id})"


def _within(fragments: Iterable[LanceFragment], filter: Any) -> Any:
    """`filter`, for the rows of these fragments only."""
    ids = [fragment.fragment_id for fragment in fragments]
    if not isinstance(filter, str | None):
        refuse(f"a filter of the type {type(filter).__name__} on fragments", "write it in SQL")
    condition = f"_fragid IN ({', '.join(map(str, ids))})" if ids else "false"
    return condition if filter is None else f"{condition} AND ({filter}\n)"


def _fragment_rows(dataset: pennon.Dataset) -> dict[int, int]:
    """By id, and with those that are deleted."""
    plan = json.loads(dataset.scan([]).plan(1, whole_fragments=True).to_json())
    return {part["id"]: part["count"] for split in plan["splits"] for part in split["fragments"]}
