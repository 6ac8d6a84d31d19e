"""Lance tables and nearest searches in DuckDB's SQL; see docs/duckdb.md."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pennon._host_release import release_of
from pennon._optional import require
from pennon._source import SourceLike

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
    release = release_of("duckdb", oldest=(1, 4))
    require("pyarrow", "pennon.duckdb")
    from pennon._duckdb_view import create_view

    create_view(connection, name, source, options, release)
