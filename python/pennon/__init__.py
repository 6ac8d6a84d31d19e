"""A native engine for Lance tables.

    pennon.write(frame, "items.lance", mode="append")
    ds = pennon.open("items.lance", version=3)
    table = ds.scan(["id"], filter="price > 5").to_arrow()

Importing this package loads no other; pyarrow, Polars and pandas are imported when asked for.
"""

import os

from pennon import _native
from pennon._catalog import Catalog
from pennon._dataset import Dataset, open
from pennon._errors import (
    CancelledError,
    ConflictError,
    CorruptError,
    Error,
    InvalidArgumentError,
    NotFoundError,
    OutcomeUnknownError,
    SchemaMismatchError,
    StorageError,
    UnsupportedError,
)
from pennon._query import Join, Plan, Query, Split
from pennon._schema import Schema

__all__ = [
    "Blob",
    "CancelledError",
    "Catalog",
    "ConflictError",
    "CorruptError",
    "Dataset",
    "Error",
    "InvalidArgumentError",
    "Join",
    "Loader",
    "NotFoundError",
    "OutcomeUnknownError",
    "Plan",
    "Query",
    "Schema",
    "SchemaMismatchError",
    "Split",
    "StorageError",
    "UnsupportedError",
    "WriteJob",
    "WritePart",
    "begin_write",
    "configure",
    "open",
    "write",
]

__version__ = _native.VERSION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pennon import datafusion as datafusion
    from pennon import duckdb as duckdb
    from pennon import feast as feast
    from pennon import lance as lance
    from pennon import polars as polars
    from pennon import spark as spark
    from pennon import text as text
    from pennon._blob import Blob
    from pennon._loader import Loader
    from pennon._write import WriteJob, WritePart, begin_write, write
else:
    _MODULE_OF = {"Blob": "_blob", "Loader": "_loader"}
    _MODULE_OF |= dict.fromkeys(("WriteJob", "WritePart", "begin_write", "write"), "_write")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

    def __getattr__(name: str) -> object:
        """Imports what a plain read does not need, and the module for a host, on its first use."""
        if name in _MODULE_OF:
            return getattr(__import__(f"pennon.{_MODULE_OF[name]}", fromlist=["*"]), name)
        if name not in ("datafusion", "duckdb", "feast", "lance", "polars", "spark", "text"):
            raise AttributeError(f"module 'pennon' has no attribute {name!r}")
        return __import__(f"pennon.{name}", fromlist=["*"])


def configure(
    threads: int | None = None,
    memory: int | None = None,
    cache: int | None = None,
    *,
    disk_cache: str | os.PathLike[str] | None = None,
    disk_cache_size: int | None = None,
) -> None:
    """Sets what all reads in this process share. None keeps the present value. Sizes are in bytes.

    `threads` is how many threads work on a read, the consuming one included. `memory` bounds what
    the reads hold together, and `cache` the parsed metadata and the indexes that are kept.

    `disk_cache` is a local folder in which to keep up to `disk_cache_size` of what is read from
    object stores, for this process and later ones. "" turns it off.
    """
    folder = None if disk_cache is None else os.fsencode(disk_cache)
    _native.configure(threads, memory, cache, folder, disk_cache_size)
