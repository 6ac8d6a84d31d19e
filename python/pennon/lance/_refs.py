"""Versions, tags and branches."""

from __future__ import annotations

import builtins
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeAlias

import pennon
from pennon.lance._refusals import NotFoundError, Partial, pylance_errors

if TYPE_CHECKING:
    from pennon._types import Branch, Tag
    from pennon.lance.dataset import LanceDataset

Reference: TypeAlias = int | str | tuple[str | None, int | None]


def check_out(dataset: pennon.Dataset, reference: Reference | None) -> pennon.Dataset:
    """A number is a version of the dataset's branch, a text a tag, and None its own version."""
    if reference is None:
        return dataset
    options = dataset._storage_options
    if isinstance(reference, str):
        return pennon.open(dataset.uri, tag=reference, storage_options=options)
    branch, version = reference if isinstance(reference, tuple) else (dataset.branch, reference)
    return pennon.open(dataset.uri, branch=branch, version=version, storage_options=options)


def versions_of(dataset: pennon.Dataset) -> list[dict[str, Any]]:
    return [
        {
            "version": row["version"],
            "timestamp": row["timestamp"] and datetime.fromtimestamp(row["timestamp"].timestamp()),
            "metadata": {} if row["rows"] is None else {"total_rows": str(row["rows"])},
        }
        for row in dataset.versions()
    ]


def _ordered(refs: dict[str, Any], key: str, order: str | None) -> list[tuple[str, Any]]:
    if order not in (None, "asc", "desc"):
        raise ValueError(f"order must be 'asc' or 'desc', not {order!r}")
    return sorted(sorted(refs.items()), key=lambda ref: ref[1][key], reverse=order != "asc")


class Tags(Partial):
    def __init__(self, owner: LanceDataset) -> None:
        self._owner = owner

    @pylance_errors
    def list(self) -> dict[str, Tag]:
        return self._owner._dataset.tags()

    def list_ordered(self, order: str | None = None) -> builtins.list[tuple[str, Tag]]:
        return _ordered(self.list(), "version", order)

    def get(self, tag: str) -> Tag:
        found = self.list().get(tag)
        if found is None:
            raise NotFoundError(f"there is no tag {tag!r}")
        return found

    def get_version(self, tag: str) -> int:
        return self.get(tag)["version"]

    @pylance_errors
    def create(self, tag: str, reference: Reference | None = None) -> None:
        check_out(self._owner._dataset, reference).create_tag(tag)

    @pylance_errors
    def update(self, tag: str, reference: Reference | None = None) -> None:
        self.get(tag)
        check_out(self._owner._dataset, reference).create_tag(tag, replace=True)

    @pylance_errors
    def delete(self, tag: str) -> None:
        self._owner._dataset.delete_tag(tag)


class Branches(Partial):
    def __init__(self, owner: LanceDataset) -> None:
        self._owner = owner

    @pylance_errors
    def list(self) -> dict[str, Branch]:
        return self._owner._dataset.branches()

    def list_ordered(self, order: str | None = None) -> builtins.list[tuple[str, Branch]]:
        return _ordered(self.list(), "parent_version", order)

    @pylance_errors
    def delete(self, branch: str) -> None:
        self._owner._dataset.delete_branch(branch)
