"""What each pin resolved to the first time, so that later opens find the same version."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pennon import _native
from pennon._dataset import Dataset, _reopen, _without_secrets
from pennon._errors import NotFoundError


class Resolved(NamedTuple):
    version: int
    branch: str | None
    digest: int  # of the manifest


class Pins:
    """The pins of one request or one materialization.

    `resolved` is plain data, and names no location, so it may travel to a server's client.
    """

    def __init__(self, resolved: Mapping[str, Sequence[Any]] | None = None) -> None:
        self.resolved = {key: Resolved(*parts) for key, parts in (resolved or {}).items()}

    def settle(self, opened: Dataset, pin: Sequence[object]) -> Dataset:
        """`opened`, or the version that `pin` meant earlier if it has moved since."""
        location = _without_secrets(opened.uri).rstrip("/")
        this_way = _key([opened.table_id or location, *pin, *_way_to(opened)])
        any_way = _key([None, location, *pin])
        if this_way in self.resolved:
            first = self.resolved[this_way]
            found = _at(opened, first)
            if found is None:
                raise NotFoundError(
                    f"its pin meant version {first.version} when this read began, and that "
                    "version has since been cleaned up or replaced"
                )
            return found
        # A name and a URI may lead to one table, or one URI to two tables on two servers.
        found = _at(opened, self.resolved.setdefault(any_way, _resolved(opened))) or opened
        self.resolved[this_way] = _resolved(found)
        return found


def _resolved(dataset: Dataset) -> Resolved:
    return Resolved(dataset.version, dataset.branch, dataset._digest)


def _at(dataset: Dataset, wanted: Resolved) -> Dataset | None:
    if _resolved(dataset) == wanted:
        return dataset
    way = dataset._storage_options, dataset.catalog, dataset.table_id
    try:
        return _reopen(dataset.uri, *wanted, None, *way)
    except NotFoundError:
        return None


def _way_to(dataset: Dataset) -> Iterator[tuple[str, str]]:
    """Without the credentials, which may be renewed between two opens."""
    of_catalog = {} if dataset.catalog is None else dataset.catalog._options
    for is_of_catalog, options in enumerate([dataset._storage_options or {}, of_catalog]):
        for key, value in sorted(options.items()):
            if not _native.option_is_secret(key, value, bool(is_of_catalog)):
                yield key, value


def _key(parts: Sequence[object]) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
