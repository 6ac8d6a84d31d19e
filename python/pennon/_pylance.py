"""Opens the version that a pylance dataset is on."""

from __future__ import annotations

from typing import Any

from pennon import _dataset
from pennon._errors import InvalidArgumentError

_BRANCH_FIELD = 20  # of a manifest
_VARINT, _FIXED64, _SIZED = 0, 1, 2


def open_same_version(table: Any, **options: Any) -> _dataset.Dataset:
    if getattr(table, "_default_scan_options", None):
        raise InvalidArgumentError(
            "the pylance dataset has default_scan_options, which Pennon does not apply; "
            "pass a Query from Dataset.scan() or Dataset.nearest() instead"
        )
    if "storage_options" not in options:  # these include what a catalog has vended
        options["storage_options"] = table.latest_storage_options()
    storage = options["storage_options"]
    # A checkout keeps the URI that it started from, so only the manifest tells the branch.
    branch = _branch_of(table._ds.serialized_manifest())
    uri = table.uri
    if "/tree/" in uri:
        uri = _dataset.open(uri, storage_options=storage).uri  # the root, if it is a branch's
    return _dataset.open(uri, branch=branch, version=table.version, **options)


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
