"""Tables of vectors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa


def vec_to_table(
    data: Any,
    names: str | Sequence[str] | None = None,
    ndim: int | None = None,
    check_ndim: bool = True,
) -> pa.Table:
    """A column of float32 vectors, after one of ids if `data` is a dict from those to vectors.

    A vector of another length than `ndim`, or than the first, is an error in any case.
    """
    import numpy as np

    has_ids = isinstance(data, Mapping)
    matrix = np.asarray([*data.values()] if has_ids else data, np.float32)
    if matrix.ndim != 2 or ndim not in (None, matrix.shape[1]):
        raise ValueError(f"the vectors must all have {ndim or 'as many'} dimensions")
    columns = [pa.array([*data])] if has_ids else []
    columns.append(pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1]))
    if names is None:
        names = ["id", "vector"] if has_ids else "vector"
    return pa.table(columns, [names] if isinstance(names, str) else [*names])
