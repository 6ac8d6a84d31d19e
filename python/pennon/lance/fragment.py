"""One fragment of a table, for reading."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import pyarrow as pa

import pennon
from pennon.lance._refusals import Missing, Partial
from pennon.lance._request import Columns, Request
from pennon.lance._scanner import LanceScanner
from pennon.lance._sql import sql_of

if TYPE_CHECKING:
    import pandas as pd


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

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(self._dataset.schema)

    def scanner(self, columns: Columns = None, filter: Any = None, **options: Any) -> LanceScanner:
        given = {name: value for name, value in options.items() if value is not None}
        within = _within(self._dataset, [self], filter)
        request = Request.of(given | {"columns": columns, "filter": within})
        return LanceScanner(self._dataset, request)

    def to_table(self, columns: Columns = None, filter: Any = None, **options: Any) -> pa.Table:
        return self.scanner(columns, filter, **options).to_table()

    def to_batches(self, **options: Any) -> Iterator[pa.RecordBatch]:
        return self.scanner(**options).to_batches()

    def to_pandas(self, **options: Any) -> pd.DataFrame:
        return self.scanner(**options).to_pandas()

    def take(self, indices: Iterable[int], columns: Columns = None) -> pa.Table:
        """The rows at these positions among the fragment's live ones."""
        ids = self.scanner(["_rowid"]).take(indices)[0]
        return self._dataset.take(None, sql_of(columns), row_ids=ids).to_arrow()

    def count_rows(self, filter: Any = None) -> int:
        return self.scanner(filter=filter).count_rows()

    def head(self, num_rows: int) -> pa.Table:
        return self.scanner().head(num_rows)

    def __repr__(self) -> str:
        return f"LanceFragment(id={self.fragment_id})"


def _within(dataset: pennon.Dataset, fragments: Iterable[LanceFragment], filter: Any) -> Any:
    """`filter`, for the rows of these fragments only."""
    ids = [fragment.fragment_id for fragment in fragments]
    filter = dataset._sql(filter)
    condition = f"_fragid IN ({', '.join(map(str, ids))})" if ids else "false"
    return condition if filter is None else f"{condition} AND ({filter}\n)"


def _fragment_rows(dataset: pennon.Dataset) -> dict[int, int]:
    """By id, and with those that are deleted."""
    plan = json.loads(dataset.scan([]).plan(1, whole_fragments=True).to_json())
    return {part["id"]: part["count"] for split in plan["splits"] for part in split["fragments"]}
