"""One pinned version of a table. Its methods are in this folder's modules, grouped by job."""

from __future__ import annotations

import os

from pennon import _native
from pennon._catalog import Catalog, handle_of, levels_of
from pennon._dataset.changes import Changes
from pennon._dataset.joins import Joins
from pennon._dataset.maintenance import Maintenance
from pennon._dataset.reads import Reads
from pennon._dataset.searches import Searches
from pennon._errors import NotFoundError
from pennon._schema import Schema, path_to

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from datetime import datetime

    from pennon._preview import Preview
    from pennon._types import ArrowSchema, OpenTable


def open(
    uri: str | os.PathLike[str] | OpenTable | None = None,
    *,
    catalog: Catalog | None = None,
    namespace: str | Iterable[str] | None = None,
    table: str | None = None,
    version: int | None = None,
    tag: str | None = None,
    as_of: datetime | str | None = None,
    branch: str | None = None,
    schema: ArrowSchema | None = None,
    storage_options: Mapping[str, str] | None = None,
) -> Dataset:
    """Opens the table at a path or URI and pins one version of it.

    Or it opens the `table` of a `catalog`, in a `namespace` given as a list of its levels or as
    those joined by dots.

    Give at most one of `version`, `tag` and `as_of`; with none, the latest version is pinned.
    `as_of` selects the last version committed at or before a time: a datetime (local time if it
    is naive) or ISO 8601 text (UTC if it has no offset). `branch` may go with `version` or `as_of`.

    A `schema` is checked as by Dataset.check(), and reads then return exactly that shape.

    A pylance dataset or a LanceDB table in place of `uri` gives its version, branch and storage
    options.
    """
    if not isinstance(uri, str | bytes | os.PathLike | None):
        from pennon._pylance import open_same_version

        names = {"catalog": catalog, "namespace": namespace, "table": table}
        pin = {"version": version, "tag": tag, "as_of": as_of, "branch": branch}
        return open_same_version(uri, names | pin, schema, storage_options)
    source = uri_or_table_id("open", uri, catalog, namespace, table)
    as_of_ns = None
    if as_of is not None:
        from pennon._time import as_of_nanoseconds

        as_of_ns = as_of_nanoseconds(as_of)
    options = None if storage_options is None else {**storage_options}
    handle = _native.open(
        source, handle_of(catalog), version, tag, as_of_ns, branch, schema, options
    )
    return Dataset(
        handle, schema is not None, options, catalog, () if isinstance(source, bytes) else source
    )


def uri_or_table_id(
    call: str,
    uri: str | os.PathLike[str] | None,
    catalog: Catalog | None,
    namespace: str | Iterable[str] | None,
    table: str | None,
) -> bytes | tuple[str, ...]:
    """The table's location, or its id in the catalog."""
    if uri is not None and catalog is None and namespace is None and table is None:
        return os.fsencode(uri)
    if uri is None and catalog is not None and table is not None:
        return (*levels_of(namespace), table)
    raise TypeError(f"{call}() needs either a uri, or a catalog and a table")


class Dataset(Reads, Searches, Joins, Changes, Maintenance):
    """One version of a table; see pennon.open(). It never changes, and threads may share it.

    scan(), take() and nearest() check the request and return a Query, and point_in_time_join() and
    latest() a Join, reading none of the table's data. All take:

    columns     Names, nested fields ("a.b") and metadata columns such as "_rowid". None: all.
    schema      The shape to return, reached by lossless conversion. It names the columns.
    batch_size  The most rows in a batch. None: chosen from the width of a row.

    A filter is SQL, or an expression of pyarrow or Polars.
    """

    __module__ = "pennon"

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Every row, so that pa.table(ds) and pl.DataFrame(ds) work as they do for ds.scan()."""
        return self.scan().__arrow_c_stream__(requested_schema)

    def __len__(self) -> int:
        return self._rows

    def __bool__(self) -> bool:
        """A table without rows is still a table."""
        return True

    def __reduce__(self) -> tuple[object, ...]:
        schema = self.schema if self._has_declared_schema else None
        pin = (self._uri, self._version, self._branch, self._digest)
        return _reopen, (*pin, schema, self._storage_options, self._catalog, self._table_id)

    def _preview(self) -> tuple[Preview, str]:
        """With its title."""
        from pennon._preview import Preview, counted

        preview = Preview(self.schema, lambda names, rows: self.head(rows, map(path_to, names)))
        branch = "" if self._branch is None else f", branch {self._branch!r}"
        pin = f"{_without_secrets(self._uri)!r}{branch}, version {self._version}"
        return preview, f"pennon.Dataset {pin}, {counted(self._rows)}"

    def __repr__(self) -> str:
        preview, title = self._preview()
        return preview.text(title)

    def _repr_html_(self) -> str:
        preview, title = self._preview()
        return preview.html(title)


def _reopen(
    uri: str,
    version: int,
    branch: str | None,
    digest: int,
    schema: Schema | None,
    storage_options: dict[str, str] | None,
    catalog: Catalog | None,
    table_id: tuple[str, ...],
) -> Dataset:
    dataset = open(
        None if catalog else uri,
        catalog=catalog,
        namespace=table_id[:-1] or None,
        table=table_id[-1] if catalog else None,
        version=version,
        branch=branch,
        schema=schema,
        storage_options=storage_options,
    )
    if dataset._digest != digest:
        raise NotFoundError(
            f"the table at {_without_secrets(uri)} has been replaced: its version {version} is "
            "not the one that was pickled"
        )
    return dataset


def _without_secrets(uri: str) -> str:
    """A URI without its user, password and query string; a path as it is."""
    scheme, separator, rest = uri.partition("://")
    if not separator or "/" in scheme:
        return uri
    authority, slash, path = rest.partition("?")[0].partition("/")
    if scheme.lower() in ("az", "abfs", "abfss") and ":" not in authority:
        return f"{scheme}://{authority}{slash}{path}"  # which names a container, not a user
    return f"{scheme}://{authority.rpartition('@')[2]}{slash}{path}"
