"""Writing a table, at once or in parts."""

from __future__ import annotations

from pennon import _dataset, _native
from pennon._catalog import Catalog, handle_of
from pennon._data import choice, consume, file_settings
from pennon._dataset import Dataset, uri_or_table_id
from pennon._errors import NotFoundError
from pennon._schema import Schema

TYPE_CHECKING = False
if TYPE_CHECKING:
    import os
    from collections.abc import Iterable, Mapping

    from pennon._types import ArrowSchema, Compression, Data, Mode

_MODES = ("create", "append", "overwrite")


def write(
    data: Data,
    uri: str | os.PathLike[str] | None = None,
    *,
    catalog: Catalog | None = None,
    namespace: str | Iterable[str] | None = None,
    table: str | None = None,
    mode: Mode = "create",
    schema: ArrowSchema | None = None,
    tag: str | None = None,
    branch: str | None = None,
    stable_row_ids: bool = False,
    file_format: str | None = None,
    compression: Compression = "fast",
    max_rows_per_file: int | None = None,
    max_bytes_per_file: int | None = None,
    storage_options: Mapping[str, str] | None = None,
) -> Dataset:
    """Commits `data` as one new version of a table, and returns that version.

    `data` is any Arrow stream, such as a pyarrow table, a pandas or Polars frame, a DuckDB relation
    or a Query; a pyarrow dataset; an iterable of batches; a list of dicts; or a dict of columns.
    The table is named as for pennon.open().

    `mode` "create" fails if there is a table. "append" adds rows, and "overwrite" replaces the rows
    and the schema; both create a table that is missing. A new table gets `schema`, or else that of
    the data. Columns are matched by name and converted without loss, a nullable one that the data
    lacks is null, and SchemaMismatchError lists whatever does not fit.

    `tag` names the new version. `stable_row_ids` and `file_format`, "2.1" or "2.2", are chosen when
    a table is created. `compression` "small" trades time, also the readers', for smaller files.
    """
    source = uri_or_table_id("write", uri, catalog, namespace, table)
    options = _copy(storage_options)
    files = file_settings(tag, compression, max_rows_per_file, max_bytes_per_file)
    place = (source, handle_of(catalog), branch, options)
    request = (*place, choice("mode", mode, _MODES), schema, stable_row_ids, file_format, files)

    def find_schema() -> ArrowSchema | None:
        if schema is not None or mode != "append":
            return schema
        try:
            return _dataset.open(
                uri,
                catalog=catalog,
                namespace=_table_id(source)[:-1] or None,
                table=table,
                branch=branch,
                storage_options=options,
            ).schema
        except NotFoundError:
            return None

    handle = consume(data, find_schema, lambda stream: _native.write(request, stream))
    return Dataset(handle, False, options, catalog, _table_id(source))


def begin_write(
    uri: str | os.PathLike[str] | None = None,
    *,
    catalog: Catalog | None = None,
    namespace: str | Iterable[str] | None = None,
    table: str | None = None,
    mode: Mode = "create",
    schema: ArrowSchema | None = None,
    tag: str | None = None,
    branch: str | None = None,
    stable_row_ids: bool = False,
    file_format: str | None = None,
    compression: Compression = "fast",
    max_rows_per_file: int | None = None,
    max_bytes_per_file: int | None = None,
    storage_options: Mapping[str, str] | None = None,
) -> WriteJob:
    """Begins a write whose parts any process may write, and that one commits.

    The arguments are those of write(). `schema` is needed unless rows are appended to a table that
    exists.
    """
    source = uri_or_table_id("begin_write", uri, catalog, namespace, table)
    options = _copy(storage_options)
    files = file_settings(tag, compression, max_rows_per_file, max_bytes_per_file)
    place = (source, handle_of(catalog), branch, options)
    request = (*place, choice("mode", mode, _MODES), schema, stable_row_ids, file_format, files)
    return WriteJob(_native.begin_write(request), options, catalog, _table_id(source))


class WriteJob:
    """A write in parts; see pennon.begin_write(). It never changes, and threads may share it.

    It pickles as its JSON, which holds no secret. So in another process, write() and commit() take
    credentials from the environment, or from their `storage_options` and `catalog`.
    """

    __module__ = "pennon"

    def __init__(
        self,
        handle: _native.JobHandle,
        storage_options: dict[str, str] | None,
        catalog: Catalog | None,
        table_id: tuple[str, ...],
    ) -> None:
        self._handle = handle
        self._storage_options = storage_options
        self._catalog = catalog
        self._table_id = table_id

    @property
    def schema(self) -> Schema:
        """What the rows of every part are converted to."""
        return Schema(lambda: _native.job_schema(self._handle))

    def write(
        self,
        data: Data,
        *,
        storage_options: Mapping[str, str] | None = None,
        catalog: Catalog | None = None,
    ) -> WritePart:
        """Writes data files, which no reader sees before the commit.

        To retry a part, write it again, and commit only one of the attempts.
        """
        way = (self._handle, _copy(storage_options), handle_of(catalog))
        return WritePart(
            consume(data, lambda: self.schema, lambda stream: _native.write_part(*way, stream))
        )

    def commit(
        self,
        parts: Iterable[WritePart],
        *,
        storage_options: Mapping[str, str] | None = None,
        catalog: Catalog | None = None,
    ) -> Dataset:
        """Commits the parts' rows, in this order, as one version, and returns that.

        A job commits once. A second call with the same parts returns the version of the first.
        """
        handles = []
        for part in parts:
            if not isinstance(part, WritePart):
                raise TypeError(f"a part must be a pennon.WritePart, not {type(part).__name__}")
            handles.append(part._handle)
        given = _copy(storage_options)
        handle = _native.commit_parts(self._handle, given, handle_of(catalog), tuple(handles))
        options = {**(self._storage_options or {}), **(given or {})}
        catalog = (catalog or self._catalog) if self._table_id else None
        return Dataset(handle, False, options or None, catalog, self._table_id if catalog else ())

    def to_json(self) -> str:
        """The stored form, which every later release reads."""
        return _native.job_to_json(self._handle)

    @classmethod
    def from_json(cls, text: str | bytes) -> WriteJob:
        """Reads what to_json() wrote. It touches no storage."""
        return cls(_native.job_from_json(text), None, None, ())

    def __reduce__(self) -> tuple[object, ...]:
        return _unpickle_job, (self.to_json(), self._table_id)

    def __repr__(self) -> str:
        return f"<pennon.WriteJob of {self.schema.names}>"


class WritePart:
    """The files that one call of WriteJob.write() made. It pickles."""

    __module__ = "pennon"

    def __init__(self, handle: _native.PartHandle) -> None:
        self._handle = handle

    @property
    def rows(self) -> int:
        """How many rows the files hold."""
        return _native.part_rows(self._handle)

    def to_json(self) -> str:
        """The stored form, which every later release reads."""
        return _native.part_to_json(self._handle)

    @classmethod
    def from_json(cls, text: str | bytes) -> WritePart:
        """Reads what to_json() wrote."""
        return cls(_native.part_from_json(text))

    def __reduce__(self) -> tuple[object, ...]:
        return WritePart.from_json, (self.to_json(),)

    def __repr__(self) -> str:
        return f"<pennon.WritePart of {self.rows} rows>"


def _unpickle_job(text: str, table_id: tuple[str, ...]) -> WriteJob:
    return WriteJob(_native.job_from_json(text), None, None, table_id)


def _copy(options: Mapping[str, str] | None) -> dict[str, str] | None:
    return None if options is None else {**options}


def _table_id(source: bytes | tuple[str, ...]) -> tuple[str, ...]:
    return () if isinstance(source, bytes) else source
