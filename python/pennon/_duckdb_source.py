"""Tells DuckDB 2.0 how many rows a dataset has. It takes any other for one row, and then orders
joins blindly. The class that it asks is not public, so this serves that release alone."""

from __future__ import annotations

from typing import Any

from duckdb._sources.pyarrow import PyArrowDatasetSource


class CountedSource(PyArrowDatasetSource):
    def __init__(self, dataset: Any, most_rows: int | None) -> None:
        super().__init__(dataset)
        self._most_rows = most_rows

    def rows(self) -> int | None:
        return self._most_rows

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """By this, register() knows an Arrow source."""
        return self.stream(None, [])[0]
