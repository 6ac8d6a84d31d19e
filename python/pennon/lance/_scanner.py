"""A request for rows, in the guise of a pyarrow scanner."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset

import pennon
from pennon._schema import path_to
from pennon.lance._refusals import Partial, hide_inherited, pylance_errors, refuse
from pennon.lance._request import Request, _listed, _outputs, count_rows
from pennon.lance.blob import _has_blob, _is_blob, _open_files

if TYPE_CHECKING:
    import pandas as pd

_BATCH_ROWS = 8192  # the most, by pylance's default


class LanceScanner(Partial, pyarrow.dataset.Scanner):  # type: ignore[misc]
    """Reads the version that its dataset was on when it was made."""

    @pylance_errors
    def __init__(self, dataset: pennon.Dataset, request: Request) -> None:
        self._dataset = dataset
        self._request = request
        self._read = request.bind(dataset)

    @property
    def dataset_schema(self) -> pa.Schema:
        return pa.schema(self._dataset.schema)

    @property
    def projected_schema(self) -> pa.Schema:
        empty = pa.Table.from_batches([], pa.schema(self._read.query.schema))
        return self._read.finish(empty).schema

    @pylance_errors
    def to_table(self) -> pa.Table:
        if self._request.batch_size:
            return pa.Table.from_batches(self.to_batches(), self.projected_schema)
        return self._read.finish(self._read.query.to_arrow())

    def to_batches(self) -> Iterator[pa.RecordBatch]:
        """With a `batch_size` or `strict_batch_size`, all but the last have exactly that size."""
        request, read = self._request, self._read
        batches = (
            read.finish(read.query.to_arrow()).to_batches()
            if request.is_search
            else read.query.to_batches()
        )
        size = request.batch_size or _BATCH_ROWS
        pieces = _exactly if request.batch_size or request.strict_batch_size else _at_most
        return pieces(batches, size)

    def to_reader(self) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(self.projected_schema, self.to_batches())

    @pylance_errors
    def to_pandas(self, *, blob_mode: str = "lazy", **options: Any) -> pd.DataFrame:
        """Blobs come as files ("lazy"), as "bytes" or as "descriptions"."""
        if blob_mode not in ("lazy", "bytes", "descriptions"):
            raise ValueError("blob_mode must be 'lazy', 'bytes' or 'descriptions'")
        outputs = _outputs(self._dataset, self._request.columns)
        blobs = {
            name: field
            for field in filter(_has_blob, self.dataset_schema)
            for name, value in outputs.items()
            if value.strip("`").partition(".")[0] == field.name
        }
        if not blobs or blob_mode == "descriptions":
            return self.to_table().to_pandas(**options)
        if blob_mode == "bytes":
            return self._with(blob_handling="all_binary").to_table().to_pandas(**options)
        if not all(map(_is_blob, blobs.values())):
            refuse("blob_mode='lazy' for blobs in structs", "choose 'bytes' or 'descriptions'")

        table = self._with(columns=_listed(outputs | {"_rowoffset": "_rowoffset"})).to_table()
        positions = table["_rowoffset"].to_pylist()
        frame = table.select(self.projected_schema.names).to_pandas(**options)
        for name, field in blobs.items():
            frame[name] = _open_files(self._dataset, path_to(field.name), positions)
        return frame

    def head(self, num_rows: int) -> pa.Table:
        limit = self._request.limit
        if self._request.is_search or (limit is not None and limit <= num_rows):
            return self.to_table()[:num_rows]
        return self._with(limit=num_rows).to_table()

    def take(self, indices: Iterable[int]) -> pa.Table:
        """The rows at these positions in the result."""
        positions = pa.array(indices, pa.uint64())
        last = pc.max(positions).as_py()
        return self.head(0 if last is None else last + 1).take(positions)

    @pylance_errors
    def count_rows(self) -> int:
        request = self._request
        if request.is_search:
            return len(self.to_table())
        rows = count_rows(self._dataset, request.filter, request.use_scalar_index)
        return len(range(rows)[request.offset :][: request.limit])

    def explain_plan(self, verbose: bool = False) -> str:
        """Pennon's plan, which has only one form."""
        return self._read.query.explain()

    @pylance_errors
    def analyze_plan(self) -> str:
        """Reads the rows, and gives the plan with the read's counters."""
        query = self._read.query
        deque(query.to_batches(), maxlen=0)
        counts = ", ".join(f"{name}={count}" for name, count in (query.counters or {}).items())
        return f"{query.explain().rstrip()}\n{counts}"

    def _with(self, **changes: Any) -> LanceScanner:
        return LanceScanner(self._dataset, replace(self._request, **changes))


hide_inherited(LanceScanner, pyarrow.dataset.Scanner)


def _at_most(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for first in range(0, len(batch), size):
            yield batch.slice(first, size)


def _exactly(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.RecordBatch]:
    held: list[pa.RecordBatch] = []
    lacking = size
    for batch in batches:
        while len(batch) >= lacking:
            yield _joined([*held, batch.slice(0, lacking)])
            held, batch, lacking = [], batch.slice(lacking), size
        if len(batch):
            held.append(batch)
            lacking -= len(batch)
    if held:
        yield _joined(held)


def _joined(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    if len(batches) == 1:
        return batches[0]
    rows = pa.concat_arrays([batch.to_struct_array() for batch in batches])
    return pa.RecordBatch.from_struct_array(rows).replace_schema_metadata(
        batches[0].schema.metadata
    )
