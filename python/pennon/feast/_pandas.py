"""Keeps large integers whole on their way into pandas, which makes floats of those among nulls."""

from __future__ import annotations

import json

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pennon.feast._types import leaves

_NULLABLE = {"int64": "Int64", "uint64": "UInt64"}  # pandas' names


def is_rounded_by_pandas(column: pa.ChunkedArray) -> bool:
    return "int64" in str(column.type) and any(
        abs(bound or 0) > 2**53
        for leaf in leaves(column)
        if str(leaf.type) in _NULLABLE and leaf.null_count
        for bound in pc.min_max(leaf).as_py().values()
    )


def pandas_hints(rows: pa.Table) -> dict[bytes, str]:
    """Metadata for Feast's own calls of to_pandas(). It cannot reach into lists and structs."""
    columns = [
        {"name": name, "pandas_type": str(column.type), "numpy_type": _NULLABLE[str(column.type)]}
        for name, column in zip(rows.column_names, rows.columns, strict=True)
        if str(column.type) in _NULLABLE and is_rounded_by_pandas(column)
    ]
    return {b"pandas": json.dumps({"index_columns": [], "columns": columns})} if columns else {}


def to_exact_pandas(rows: pa.Table) -> pd.DataFrame:
    frame = rows.to_pandas()
    for at, column in enumerate(rows.columns):
        if pa.types.is_nested(column.type) and is_rounded_by_pandas(column):
            frame.isetitem(at, column.to_pandas(integer_object_nulls=True))
    return frame
