"""Lance tables and nearest searches in DuckDB's SQL; see docs/duckdb.md."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pennon._optional import require
from pennon._source import SourceLike, source_of

if TYPE_CHECKING:
    import duckdb

__all__ = ["register"]


def register(
    connection: duckdb.DuckDBPyConnection, name: str, source: SourceLike = None, **options: Any
) -> None:
    """Makes `source` the view `name`, into which DuckDB pushes projections and filters.

    `source` is a path, a URI, a Dataset, a Query, or a pylance dataset, whose version is kept.
    `options` are those of pennon.open(), such as `version`, `tag` and `storage_options`. The pin is
    resolved by this call; register again to see a later version.
    """
    require("pyarrow", "pennon.duckdb")
    from pennon._arrow_dataset import Dataset

    connection.register(name, Dataset(source_of(source, options), signed_nans=False))
