"""Catalogs, which turn a table's name into its location and the means to read it."""

from __future__ import annotations

import os

from pennon import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any

    from pennon._dataset import Dataset


class Catalog:
    """A connection to a catalog, for pennon.open(catalog=...). Threads may share it.

        Catalog("dir", root="s3://bucket/tables")
        Catalog("rest", uri="https://catalog.example.com", token=...)
        Catalog("polaris", uri="https://host/api/catalog", warehouse="lake", credential="id:secret")

    `storage_options` apply to every table, and `headers` go with every request to the catalog.
    Making one contacts nobody. A namespace is a list of its levels, or those joined by dots.
    """

    __module__ = "pennon"

    def __init__(
        self,
        kind: str,
        /,
        *,
        storage_options: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        **options: str | os.PathLike[str] | int | None,
    ) -> None:
        self._kind = kind
        self._options = {
            key: _as_text(value) for key, value in options.items() if value is not None
        }
        for prefix, more in ("storage", storage_options), ("headers", headers):
            self._options |= {f"{prefix}.{key}": value for key, value in (more or {}).items()}
        self._handle = _native.open_catalog(kind, self._options)
        if "root" in self._options:
            self._options["root"] = self.location  # a pickle may be loaded in another directory

    @property
    def kind(self) -> str:
        """One of "dir", "rest" and "polaris"."""
        return self._kind

    @property
    def location(self) -> str:
        """The absolute root, or the URI."""
        return _native.catalog_location(self._handle)

    def namespaces(self, namespace: str | Iterable[str] | None = None) -> list[str]:
        """The names of the namespaces right in `namespace`, or in the root, in order."""
        return self._names(namespace, of_tables=False)

    def tables(self, namespace: str | Iterable[str] | None = None) -> list[str]:
        """The names of the tables right in `namespace`, or in the root, in order."""
        return self._names(namespace, of_tables=True)

    def create_namespace(self, namespace: str | Iterable[str], *, exist_ok: bool = False) -> None:
        """Creates a namespace in one that exists."""
        _native.create_namespace(self._handle, levels_of(namespace), exist_ok)

    def drop_namespace(self, namespace: str | Iterable[str], *, missing_ok: bool = False) -> None:
        """Removes an empty namespace."""
        _native.drop_namespace(self._handle, levels_of(namespace), missing_ok)

    def create_table(
        self,
        table: str,
        data: Any,
        *,
        namespace: str | Iterable[str] | None = None,
        **options: Any,
    ) -> Dataset:
        """Writes `data` as a new table. The options are those of pennon.write()."""
        from pennon import write

        return write(data, catalog=self, namespace=namespace, table=table, **options)

    def drop_table(
        self, table: str, *, namespace: str | Iterable[str] | None = None, missing_ok: bool = False
    ) -> None:
        """Removes a table with all its versions.

        A directory catalog deletes its files, a REST catalog's server decides, and Polaris leaves
        them.
        """
        _native.drop_table(self._handle, (*levels_of(namespace), table), missing_ok)

    def _names(self, namespace: str | Iterable[str] | None, of_tables: bool) -> list[str]:
        rows = _native.contents(self._handle, levels_of(namespace), of_tables)
        return [row["name"] for row in rows]

    def __reduce__(self) -> tuple[object, ...]:
        return _reconnect, (self._kind, self._options)

    def __repr__(self) -> str:
        return f"<pennon.Catalog {self._kind} {self.location!r}>"


def levels_of(namespace: str | Iterable[str] | None) -> tuple[str, ...]:
    if not namespace:
        return ()
    return tuple(namespace.split(".") if isinstance(namespace, str) else namespace)


def handle_of(catalog: Catalog | None) -> _native.CatalogHandle | None:
    if catalog is None:
        return None
    if not isinstance(catalog, Catalog):
        raise TypeError(f"catalog must be a pennon.Catalog, not {type(catalog).__name__}")
    return catalog._handle


def _as_text(value: str | os.PathLike[str] | int) -> str:
    return str(value).lower() if isinstance(value, int) else os.fspath(value)


def _reconnect(kind: str, options: dict[str, str]) -> Catalog:
    return Catalog(kind, storage_options=None, headers=None, **options)
