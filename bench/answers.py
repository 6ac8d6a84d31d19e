"""Comparing what two readers return, since a wrong answer's time means nothing."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from bench.engines import Read


def answer_of(read: Read) -> pa.Table:
    result = read()
    if isinstance(result, int):
        return pa.table({"count": [result]})
    batches = list(result)
    return pa.Table.from_batches(batches) if batches else pa.table({})


def difference(ours: pa.Table, theirs: pa.Table) -> str | None:
    if ours.num_rows != theirs.num_rows:
        return f"{ours.num_rows} rows against {theirs.num_rows}"
    if ours.num_rows and ours.column_names != theirs.column_names:
        return f"the columns {ours.column_names} against {theirs.column_names}"
    for name in ours.column_names if ours.num_rows else []:
        if name == "_distance":  # sums in another order round differently
            same = np.allclose(ours[name].to_numpy(), theirs[name].to_numpy(), rtol=1e-4)
        else:
            same = ours[name].equals(theirs[name])
        if not same:
            return f"other values in column {name}"
    return None
