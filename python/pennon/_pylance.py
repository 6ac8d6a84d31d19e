"""Opens the version that a pylance dataset or a LanceDB table is on. It imports neither."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pennon import _dataset
from pennon._data import _is_a
from pennon._errors import Error, InvalidArgumentError

_BRANCH_FIELD = 20  # of a manifest
_VARINT, _FIXED64, _SIZED = 0, 1, 2


def open_same_version(
    table: Any, refused: Mapping[str, object], schema: Any, storage: Mapping[str, str] | None
) -> _dataset.Dataset:
    """`refused` are the arguments of pennon.open() that would choose another table or version."""
    is_ours = _is_a(table, "pennon.lance", "LanceDataset")
    is_lancedb = _is_a(table, "lancedb.table", "LanceTable")
    if not (is_ours or is_lancedb or _is_a(table, "lance", "LanceDataset")):
        raise TypeError(
            "a table must be a str, a PathLike, a dataset of pylance or a LanceTable of LanceDB, "
            f"not {type(table).__name__}"
        )
    what = "LanceDB table" if is_lancedb else "pylance dataset"
    if names := ", ".join(sorted(name for name, value in refused.items() if value is not None)):
        raise InvalidArgumentError(f"a {what} is already open and pinned, so it takes no {names}")
    if getattr(table, "_default_scan_options", None):
        raise InvalidArgumentError(
            "the pylance dataset has default_scan_options, which Pennon does not apply; "
            "pass a Query from Dataset.scan() or Dataset.nearest() instead"
        )
    if is_ours:
        own: _dataset.Dataset = table._dataset
        if schema is None and storage is None:
            return own
        uri, branch, options = own.uri, own.branch, own._storage_options
    elif is_lancedb:
        uri, branch = table.uri, table.current_branch()
        given = (getattr(table._conn, "storage_options", None), table._storage_options)
        layers = (*given, table.latest_storage_options())
        options = {key: value for layer in layers for key, value in (layer or {}).items()}
    else:
        uri, options = table.uri, table.latest_storage_options()  # with what a catalog has vended
        # A checkout keeps the URI that it started from, so only the manifest tells the branch.
        branch = _branch_of(table._ds.serialized_manifest())
    storage = options if storage is None else storage
    if "/tree/" in uri:
        uri = _dataset.open(uri, storage_options=storage).uri  # the root, if it is a branch's
    version = table.version
    with suppress(Error):  # a later version may be unreadable, or not meet the schema
        latest = _dataset.open(uri, branch=branch, schema=schema, storage_options=storage)
        if latest.version == version:
            return latest  # which is not pinned, so that its changes follow other writers'
    return _dataset.open(
        uri, branch=branch, version=version, schema=schema, storage_options=storage
    )


def _branch_of(manifest: bytes) -> str | None:
    at = 0

    def varint() -> int:
        nonlocal at
        value = shift = 0
        while True:
            byte, at = manifest[at], at + 1
            value, shift = value | (byte & 0x7F) << shift, shift + 7
            if byte < 0x80:
                return value

    while at < len(manifest):
        number, wire_type = divmod(varint(), 8)
        if wire_type == _VARINT:
            varint()
            continue
        size = varint() if wire_type == _SIZED else 8 if wire_type == _FIXED64 else 4
        if number == _BRANCH_FIELD:
            return str(manifest[at : at + size], "utf-8")
        at += size
    return None
