"""A source as one file of an external reader, which Polars has from 2.2 on. Unlike an IO plugin,
such a reader is told where a slice starts, and can say how many rows there are."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import polars as pl
from polars.io import external_reader

if TYPE_CHECKING:
    from pennon.polars import _Reader


def scan(reader: _Reader) -> pl.LazyFrame:
    builder = _Builder(reader)
    return external_reader.scan_external_reader(builder, sources=["pennon"], schema=reader.schema)


class _Builder(external_reader.FileReaderBuilder):
    def __init__(self, reader: _Reader) -> None:
        self._reader = reader

    def reader_capabilities(self) -> external_reader.ReaderCapabilities:
        # Polars tests the rows again, because among its filters are the bounds of a top-k or of a
        # join, which nobody else can read or evaluate.
        return external_reader.ReaderCapabilities(pre_slice=True, supported_filter="partial")

    def build_file_reader(self, source: str | bytes, multi_scan_context: dict[Any, Any]) -> _File:
        return _File(self._reader)


class _File(external_reader.FileReader):
    def __init__(self, reader: _Reader) -> None:
        self._reader = reader

    def schema(self) -> pl.Schema:
        return self._reader.schema

    def n_rows_in_file(self, limit: int | None = None) -> int:
        return self._reader.source.count_rows(limit)

    def collect_batches(
        self,
        *,
        columns: Sequence[str],
        row_index: tuple[str, int] | None,
        pre_slice: tuple[int, int | None] | None,
        filters: Sequence[external_reader.FilterExpr],
        num_pipelines: int,
    ) -> Iterator[pl.DataFrame]:
        """The slice applies before the filters."""
        if pre_slice is not None:
            offset, limit = pre_slice
            return self._reader.frames([*columns], [], limit, offset)
        pushed = [term for filter in filters for term in self._reader.push(filter.expr)[0]]
        return self._reader.frames([*columns], pushed)
