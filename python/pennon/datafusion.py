"""Lance tables and nearest searches in DataFusion's SQL and DataFrames; see docs/datafusion.md."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from pennon._errors import InvalidArgumentError
from pennon._optional import require
from pennon._source import SourceLike, source_of

if TYPE_CHECKING:
    import datafusion

__all__ = ["register"]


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
    require("pyarrow", "pennon.datafusion")
    from pennon._arrow_dataset import Dataset

    if splits is None:
        splits = os.cpu_count() or 1
    if splits < 1:
        raise InvalidArgumentError(f"splits must be 1 or more, not {splits}")
    table = Dataset(source_of(source, options), signed_nans=True, splits=splits)
    context.register_table(name, table)
