"""Building indexes, and describing them in pylance's words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pennon
from pennon.lance._refusals import (
    TUNING,
    Partial,
    UnknownNameError,
    is_default,
    refuse,
    refuse_others,
)
from pennon.lance.fragment import _fragment_rows

if TYPE_CHECKING:
    from pennon._types import Index
    from pennon.lance.dataset import LanceDataset

_TYPE_NAMES = {
    name.upper(): name for name in ("BTree", "Bitmap", "ZoneMap", "Inverted", "NGram", "RTree")
} | {"LABEL_LIST": "LabelList", "BLOOMFILTER": "BloomFilter"}

# Arguments of pylance's calls that no type of index has here.
_NO_SETTINGS = {
    "accelerator",
    "fragment_ids",
    "index_uuid",
    "ivf_centroids",
    "ivf_centroids_file",
    "pq_codebook",
    "progress_callback",
    "train",
}


@dataclass
class IndexDescription(Partial):
    name: str
    index_type: str
    field_names: list[str]
    num_rows_indexed: int


def describe(index: Index) -> IndexDescription:
    kind = _TYPE_NAMES.get(index["type"], index["type"])
    return IndexDescription(
        index["name"], kind, index["columns"].split(", "), index["indexed_rows"]
    )


def create(
    dataset: pennon.Dataset,
    column: str | Sequence[str],
    kind: str,
    name: str | None,
    replace: bool,
    settings: dict[str, Any],
) -> pennon.Dataset:
    """The library refuses the settings that it lacks."""
    if not isinstance(column, str):
        if len(column) != 1:
            refuse("an index on several columns")
        column = column[0]
    if not isinstance(kind, str):
        refuse(f"a {type(kind).__name__} as index_type")
    try:
        dataset.scan([column])
    except pennon.InvalidArgumentError as error:
        raise UnknownNameError(*error.args) from None
    refuse_others("an index", {key: settings[key] for key in settings.keys() & _NO_SETTINGS})
    given = {
        k: v for k, v in settings.items() if k not in TUNING and (v is None or not is_default(k, v))
    }
    kind = "INVERTED" if kind.upper() == "FTS" else kind.upper()
    return dataset.create_index(column, kind, name=name, replace=replace, **given)


class LanceStats(Partial):
    def __init__(self, owner: LanceDataset) -> None:
        self._owner = owner

    def dataset_stats(self, max_rows_per_group: int = 1024) -> dict[str, int]:
        rows = _fragment_rows(self._owner._dataset).values()
        return {
            "num_deleted_rows": sum(rows) - len(self._owner),
            "num_fragments": len(rows),
            "num_small_files": sum(count < max_rows_per_group for count in rows),
        }

    def index_stats(self, index_name: str) -> dict[str, Any]:
        for index in self._owner._dataset.indexes():
            if index["name"] == index_name:
                return {
                    "name": index_name,
                    "index_type": describe(index).index_type,
                    "num_indices": index["segments"],
                    "num_indexed_rows": index["indexed_rows"],
                    "num_unindexed_rows": index["unindexed_rows"],
                }
        raise UnknownNameError(f"there is no index {index_name!r}")
