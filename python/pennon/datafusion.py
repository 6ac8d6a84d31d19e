"""Lance tables and nearest searches in DataFusion's SQL and DataFrames; see docs/datafusion.md."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from pennon._errors import InvalidArgumentError
from pennon._host_release import release_of
from pennon._host_schema import quoted
from pennon._optional import require
from pennon._source import SourceLike, source_of

if TYPE_CHECKING:
    import datafusion
    import pyarrow as pa

__all__ = ["register"]

_NEWEST_TESTED = 55


def register(
    context: datafusion.SessionContext,
    name: str,
    source: SourceLike = None,
    *,
    splits: int | None = None,
    **options: Any,
) -> None:
    """Makes `source` the table `name`, into which DataFusion pushes projections and filters.

    `source` is a path, a URI, a Dataset, a Query, or a pylance dataset, whose version is kept.
    `options` are those of pennon.open(), such as `version`, `tag` and `storage_options`. The pin is
    resolved by this call.

    A scan is cut into at most `splits` splits, by default one for each core, and each is a
    partition.
    """
    release = release_of("datafusion", oldest=(50,))
    require("pyarrow", "pennon.datafusion")
    from pennon._arrow_dataset import Dataset
    from pennon._arrow_expression import FloatOrder

    if splits is None:
        splits = os.cpu_count() or 1
    if splits < 1:
        raise InvalidArgumentError(f"splits must be 1 or more, not {splits}")
    floats = FloatOrder(signed_nans=True, signed_zeros=release < (55,))
    table = Dataset(source_of(source, options), floats, splits)
    kept = {field.name for field in table.schema if _has_unknown_order(field.type, release[0])}
    if kept:
        context.register_view(name, _keeping_conditions(context.read_table(table), kept))
    else:
        context.register_dataset(name, table)


def _has_unknown_order(type: pa.DataType, major: int) -> bool:
    """SQL leaves open how floats and nested values compare, and DataFusion's rules change."""
    from pyarrow import types

    type = getattr(type, "storage_type", type)
    if types.is_dictionary(type):  # in 55, its zeros are equal in some conditions only
        return major >= 55 and bool(types.is_floating(type.value_type))
    return major > _NEWEST_TESTED and bool(types.is_floating(type) or types.is_nested(type))


def _keeping_conditions(frame: datafusion.DataFrame, kept: set[str]) -> datafusion.DataFrame:
    """DataFusion hands over no condition on a column that has passed through a function."""
    import datafusion

    def shown(field: pa.Field) -> datafusion.Expr:
        column = datafusion.col(quoted(field.name))
        if field.name not in kept:
            return column
        same = datafusion.udf(lambda values: values, [field], field, "immutable", "pennon_value")
        return same(column).alias(field.name)

    return frame.select(*map(shown, frame.schema()))
