"""What the groups of Dataset's methods share: the pinned version, and the parts of a request."""

from __future__ import annotations

from pennon import _native
from pennon._catalog import Catalog
from pennon._errors import InvalidArgumentError
from pennon._schema import Schema

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from pennon._dataset import Dataset
    from pennon._types import ArrowSchema, Blobs, Columns, Filter
    from pennon.text import TextQuery


class Base:
    _changed_rows = (0, 0, 0)  # that the call which returned it deleted, updated and inserted

    def __init__(
        self,
        handle: _native.DatasetHandle,
        has_declared_schema: bool,
        storage_options: dict[str, str] | None,
        catalog: Catalog | None,
        table_id: tuple[str, ...],
    ) -> None:
        self._handle = handle
        self._has_declared_schema = has_declared_schema
        self._storage_options = storage_options
        self._catalog = catalog
        self._table_id = table_id
        self._uri, self._version, self._branch, self._digest, self._rows = _native.describe(handle)

    @property
    def uri(self) -> str:
        """The table's absolute location."""
        return self._uri

    @property
    def catalog(self) -> Catalog | None:
        """The catalog that named the table, if one did."""
        return self._catalog

    @property
    def table_id(self) -> tuple[str, ...]:
        """The levels of its namespace there, followed by its name; empty without a catalog."""
        return self._table_id

    @property
    def version(self) -> int:
        """The version that the pin resolved to."""
        return self._version

    @property
    def branch(self) -> str | None:
        """The branch that the version is on; None for the main one."""
        return self._branch

    @property
    def schema(self) -> Schema:
        """The table's schema, or the declared one if it was opened with one."""
        return Schema(lambda: _native.dataset_schema(self._handle))

    def _like(self, handle: _native.DatasetHandle) -> Dataset:
        """Another version of this table, reached in the same way."""
        from pennon._dataset import Dataset

        return Dataset(
            handle, self._has_declared_schema, self._storage_options, self._catalog, self._table_id
        )

    def _filter(
        self, filter: Filter | _native.FilterHandle | None, name: str = "filter"
    ) -> str | _native.FilterHandle | None:
        """An expression as a tree. What is none is left for the native call to judge."""
        given: Any = filter
        dataset: Any = self  # which is always a Dataset
        if filter is None or isinstance(filter, str):
            return filter
        from pennon._data import _is_a

        if _is_a(filter, "polars", "Expr"):
            from pennon.polars import _translate

            return _translate(dataset, given, name)
        if _is_a(filter, "pyarrow._compute", "Expression"):
            from pennon._pyarrow_filter import translate

            return translate(dataset, given, name)
        handle: _native.FilterHandle = given
        return handle

    def _sql(self, filter: Filter | None, name: str = "filter") -> str | None:
        """For the places that take no tree."""
        tree: Any = self._filter(filter, name)
        is_translated = tree is not None and tree is not filter
        return _native.filter_sql(tree) if is_translated else tree

    def _request(
        self,
        columns: Columns | None,
        schema: ArrowSchema | None,
        batch_size: int | None,
        blobs: Blobs = "descriptions",
    ) -> _native._FullRequest:
        if blobs not in ("descriptions", "bytes"):
            raise InvalidArgumentError(f"blobs must be 'descriptions' or 'bytes', not {blobs!r}")
        values = None
        if columns is not None and not isinstance(columns, list):
            from collections.abc import Mapping

            from pennon._change import pairs

            if isinstance(columns, Mapping):
                columns, values = pairs(columns, "SQL")
        return self._handle, columns, schema, batch_size, values, int(blobs == "bytes")


def text_arguments(query: str | TextQuery | None) -> tuple[str | None, str | None]:
    if query is None or isinstance(query, str):
        return query, None
    from pennon.text import _arguments  # only now, since it imports json

    return _arguments(query)
