"""Compacting, updating indexes and removing old versions."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import TYPE_CHECKING

import pennon
from pennon.lance._refusals import Partial, pylance_errors, refuse_others
from pennon.lance.fragment import _fragment_rows

if TYPE_CHECKING:
    from pennon.lance.dataset import LanceDataset


@dataclass
class CompactionMetrics(Partial):
    """A fragment that only gets a new id, to keep its place, counts as removed and as added."""

    fragments_removed: int
    fragments_added: int


@dataclass
class CleanupStats(Partial):
    bytes_removed: int
    old_versions: int
    data_files_removed: int
    transaction_files_removed: int
    index_files_removed: int
    deletion_files_removed: int
    failed_deletes: int = 0  # a failure is an error


class DatasetOptimizer(Partial):
    def __init__(self, owner: LanceDataset) -> None:
        self._owner = owner

    @pylance_errors
    def compact_files(
        self,
        *,
        target_rows_per_fragment: int | None = None,
        max_bytes_per_file: int | None = None,
        materialize_deletions: bool | None = None,
        materialize_deletions_threshold: float | None = None,
        batch_size: int | None = None,  # which only tunes Lance's engine
        **others: object,
    ) -> CompactionMetrics:
        refuse_others("compact_files()", others)
        share = 0.1 if materialize_deletions_threshold is None else materialize_deletions_threshold
        before = self._owner._dataset.refresh()
        after = self._owner._dataset = self._owner._dataset.compact(
            max_deleted=1.0 if materialize_deletions is False else share,
            max_rows_per_file=target_rows_per_fragment,
            max_bytes_per_file=max_bytes_per_file,
        )
        old, new = set(_fragment_rows(before)), set(_fragment_rows(after))
        return CompactionMetrics(len(old - new), len(new - old))

    @pylance_errors
    def optimize_indices(self, **others: object) -> None:
        refuse_others("optimize_indices()", others)
        self._owner._dataset = self._owner._dataset.update_indexes()


def clean_up(
    dataset: pennon.Dataset, older_than: timedelta | None, keep: int | None, fails_on_tags: bool
) -> CleanupStats:
    if keep is not None and older_than is None:
        older_than = timedelta(0)
    if fails_on_tags:
        _refuse_old_tags(dataset, timedelta(days=14) if older_than is None else older_than, keep)
    removed = dataset.cleanup(older_than, keep_versions=keep)
    files = Counter(path.partition("/")[0] for path in removed["files"])
    return CleanupStats(
        removed["bytes"],
        len(removed["versions"]),
        *(files[folder] for folder in ("data", "_transactions", "_indices", "_deletions")),
    )


def _refuse_old_tags(dataset: pennon.Dataset, older_than: timedelta, keep: int | None) -> None:
    tags = {
        n: tag["version"] for n, tag in dataset.tags().items() if tag["branch"] == dataset.branch
    }
    if not tags:
        return
    now = datetime.now(timezone.utc)
    old = {
        row["version"]
        for row in dataset.versions()[: -(keep or 1)]
        if row["timestamp"] and now - row["timestamp"] > older_than
    }
    if names := sorted(name for name, version in tags.items() if version in old):
        raise pennon.InvalidArgumentError(
            f"the tags {', '.join(names)} name old versions; delete them, or pass "
            "error_if_tagged_old_versions=False to keep those versions"
        )
