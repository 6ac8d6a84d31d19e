"""From a source to a pinned version of its table."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import re
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from feast import RepoConfig
from feast.credentials import TAG_PREFIX
from feast.data_source import DataSource
from feast.infra.data_sources.contrib.lance import LanceSource as FeastLanceSource
from feast.table_format import LanceFormat
from google.protobuf.json_format import MessageToDict

from pennon import _dataset
from pennon._catalog import Catalog
from pennon._dataset import Dataset
from pennon._errors import Error, NotFoundError
from pennon.feast._address import Address, address_of
from pennon.feast._config import settings_of
from pennon.feast._materialization import current_pins
from pennon.feast._pins import Pins
from pennon.feast._source import LanceSource


def is_lance(source: DataSource | None) -> bool:
    return isinstance(source, LanceSource | FeastLanceSource)


def has_lance_format(source: DataSource | None) -> bool:
    """True of a Lance source, and of a SparkSource on a Lance table."""
    return isinstance(getattr(source, "table_format", None), LanceFormat)


def fingerprint(source: DataSource) -> str:
    """Equal for sources that give the same rows. Feast's own comparisons may skip the pin."""
    parts = MessageToDict(source.to_proto())
    for remark in ("meta", "description", "owner"):
        parts.pop(remark, None)
    parts["tags"] = {k: v for k, v in parts.get("tags", {}).items() if k.startswith(TAG_PREFIX)}
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def name_of(source: DataSource) -> str:
    """Fit to be shown: Feast's own source takes its URI for a name, with any credentials."""
    return _dataset._without_secrets(source.name)


def address_in(source: DataSource) -> Address:
    if isinstance(source, LanceSource):
        return source._address
    return address_of(source.table_format, uri=source.uri, table=source.lance_table)


@dataclass(frozen=True)
class Table:
    address: Address
    dataset: Dataset
    schema: pa.Schema
    title: str | None = None  # of rows that a transformation gave
    frame: Any = None  # those rows, if they are in Spark; the dataset then has only their schema

    def __str__(self) -> str:
        if self.title is not None:
            return self.title
        pin = "" if self.address.tag is None else f" ({self.address.pin})"
        return f"{self.address.label} at version {self.dataset.version}{pin}"


class Tables:
    """The tables of one request. Each pin is resolved once, however many sources have it.

    The requests that make up a materialization share their `pins`.
    """

    def __init__(self, config: RepoConfig, pins: Pins | None = None) -> None:
        self._pins = pins or current_pins()
        self._settings = settings_of(config)
        self._repository = os.path.abspath(config.repo_path or ".")
        self._opened: dict[object, Dataset] = {}
        self._versions: dict[str, dict[Address, int]] = {}  # by the name of the source

    @property
    def versions(self) -> dict[str, int]:
        """By source. Each view has its own copy of its source, so one name may have two pins."""
        return {
            name if len(pins) == 1 else f"{name} ({address.label} at {address.pin})": version
            for name, pins in self._versions.items()
            for address, version in pins.items()
        }

    def open(self, source: DataSource) -> Table:
        address = address_in(source)
        try:
            dataset = self._open(source, address)
        except Error as error:
            error.args = (f"the source {name_of(source)!r}: {error}",)
            raise
        return self._record(source, address, dataset)

    def adopt(self, source: DataSource, address: Address, opened: Dataset, *more: object) -> Table:
        """For a table that Spark found. `more` is whatever else chose its version."""
        return self._record(source, address, self._settle(opened, address, *more))

    def _record(self, source: DataSource, address: Address, dataset: Dataset) -> Table:
        self._versions.setdefault(name_of(source), {})[address] = dataset.version
        return Table(address, dataset, pa.schema(dataset.schema))

    def place(self, source: DataSource) -> dict[str, Any]:
        """The arguments of pennon.open() and pennon.write() for the source's table and branch."""
        address = address_in(source)
        catalog = None if address.table is None else self._catalog(source, address)
        return {
            "uri": address.uri and self._absolute(address.uri),
            "catalog": catalog,
            "namespace": address.table and address.namespace,
            "table": address.table,
            "branch": address.branch,
            "storage_options": self._storage_options(source, catalog) or None,
        }

    def _open(self, source: DataSource, address: Address) -> Dataset:
        parts = {**self.place(source), "version": address.version, "tag": address.tag}
        options = frozenset((parts["storage_options"] or {}).items())
        key = tuple((parts | {"storage_options": options}).values())
        if key not in self._opened:
            self._opened[key] = self._settle(_dataset.open(**parts), address)
        return self._opened[key]

    def _settle(self, opened: Dataset, address: Address, *more: object) -> Dataset:
        return self._pins.settle(opened, [address.version, address.tag, address.branch, *more])

    def _storage_options(self, source: DataSource, catalog: Catalog | None) -> dict[str, str]:
        own = source.resolve_credentials() or getattr(source, "storage_options", {})
        return {**({} if catalog else self._settings.storage_options), **own}

    def _catalog(self, source: DataSource, address: Address) -> Catalog:
        catalogs = self._settings.catalogs
        if address.catalog in catalogs:
            kind, options = catalogs[address.catalog].type, catalogs[address.catalog].options()
        elif getattr(source, "namespace_impl", None) in ("dir", "rest"):
            kind, options = source.namespace_impl, dict(source.namespace_properties)
        else:
            raise NotFoundError(
                f"offline_store.catalogs in feature_store.yaml has no {address.catalog!r}; it has "
                f"{', '.join(map(repr, catalogs)) or 'none'}"
            )
        if "root" in options:
            options["root"] = self._absolute(options["root"])
        return _connect(kind, tuple(sorted(options.items())))

    def _absolute(self, location: str) -> str:
        is_uri = re.match(r"[A-Za-z][\w+.-]*://|file:/", location)
        return location if is_uri else os.path.join(self._repository, location)


@functools.lru_cache(maxsize=32)
def _connect(kind: str, options: tuple[tuple[str, str], ...]) -> Catalog:
    """Requests share a connection, and so its OAuth token."""
    return Catalog(kind, storage_options=None, headers=None, **dict(options))
