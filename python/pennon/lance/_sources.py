"""The data of a write, in the Arrow types that pylance would give it, and its place."""

from __future__ import annotations

import atexit
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.dataset

from pennon._data import _is_a


def source_of(data: Any, schema: pa.Schema | None) -> Any:
    """As in pylance, `schema` is for data that has none of its own."""
    if _is_a(data, "pandas", "DataFrame"):
        return pa.Table.from_pandas(data, schema=schema)
    if _is_a(data, "polars", "DataFrame"):
        return data.to_arrow()
    has_schema = isinstance(data, pyarrow.dataset.Dataset | pyarrow.dataset.Scanner)
    if schema is None or has_schema or hasattr(data, "__arrow_c_stream__"):
        return data
    if isinstance(data, Mapping):
        return pa.Table.from_pydict(data, schema=schema)
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        return pa.Table.from_pylist(data, schema=schema)
    if isinstance(data, Iterable):
        return pa.RecordBatchReader.from_batches(schema, _cast(data, schema))
    return data


def place_of(uri: str) -> str:
    """As in pylance, each write to memory:// makes another table. It lasts until Python ends."""
    return (
        tempfile.mkdtemp(dir=_temporary_folder(os.getpid())) if uri.startswith("memory://") else uri
    )


@cache
def _temporary_folder(owner: int) -> str:
    folder = tempfile.mkdtemp(prefix="pennon-")

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # and not a child that it has forked
            shutil.rmtree(folder, ignore_errors=True)

    return folder


def _cast(batches: Iterable[Any], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        if not isinstance(batch, pa.RecordBatch):
            raise TypeError(f"the items must be record batches, not {type(batch).__name__}")
        yield batch if batch.schema == schema else batch.cast(schema)
