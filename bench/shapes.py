"""Feature tables of many shapes: from 10 to 10,000 columns, in one fragment or in many small ones,
fresh or after many updates."""

from __future__ import annotations

import itertools
import shutil
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

import pennon
from bench.data import Data, generated, link_data, scaled

DAYS = 30
DIMENSION = 8
FEWEST_COLUMNS = 10
LARGEST_FEATURE = 1 << 20
UPDATED_PERCENT = 20
# Values in a table, whatever its width. Small fragments are slow to write, so they hold fewer.
VALUES_IN_ONE, VALUES_IN_MANY = 100_000_000, 20_000_000
MOST_FRAGMENTS, MOST_PAGES = 2000, 1_000_000


@dataclass(frozen=True)
class Shape:
    columns: int
    is_fragmented: bool
    is_updated: bool

    @property
    def name(self) -> str:
        layout = "many" if self.is_fragmented else "one"
        return f"{self.columns}-{layout}-{'updated' if self.is_updated else 'fresh'}"

    @property
    def title(self) -> str:
        layout = "many fragments" if self.is_fragmented else "one fragment"
        return f"{self.columns:,} columns in {layout}{', updated' * self.is_updated}"

    def width(self, scale: float) -> int:
        return max(scaled(self.columns, min(scale, 1)), FEWEST_COLUMNS)

    def rows(self, scale: float) -> int:
        values = VALUES_IN_MANY if self.is_fragmented else VALUES_IN_ONE
        return max(scaled(values // self.columns, scale), 2 * DAYS)

    def fragments(self, scale: float) -> int:
        many = scaled(min(MOST_FRAGMENTS, MOST_PAGES // self.columns), scale)
        return many if self.is_fragmented else 1

    def table(self, data: Data) -> Path:
        write = self._write_updated if self.is_updated else self._write_fresh
        return data.written(f"shape-{self.name}", partial(write, data))

    def _write_fresh(self, data: Data, path: Path) -> None:
        rows = self.rows(data.scale)
        make = partial(feature_rows, columns=self.width(data.scale), rows=rows)
        lance.write_dataset(
            generated(make, rows, batch_rows=max(10_000_000 // self.columns, 1)),
            path,
            max_rows_per_file=-(-rows // self.fragments(data.scale)),
            enable_stable_row_ids=True,
        )

    def _write_updated(self, data: Data, path: Path) -> None:
        """Each update moves other rows, from all over the table, to a new fragment."""
        fresh = replace(self, is_updated=False).table(data)
        shutil.copytree(fresh, path, copy_function=link_data)
        is_slow = self.columns > 1000 or self.columns * self.fragments(1) >= MOST_PAGES
        step = 5 if is_slow or data.scale < 1 else 1
        for first in range(0, UPDATED_PERCENT, step):
            changes, rows = {"f1": "f1 + 1"}, f"f0 % 100 BETWEEN {first} AND {first + step - 1}"
            if is_slow:  # pylance would take minutes
                pennon.open(path).update(changes, filter=rows)
            else:
                lance.dataset(path).update(changes, where=rows)


def feature_rows(
    rng: np.random.Generator, ids: NDArray[np.int64], columns: int, rows: int
) -> pa.RecordBatch:
    """In time order. The features are integers and floats in turn."""
    vectors = rng.random(len(ids) * DIMENSION, dtype=np.float32)
    arrays = {
        "id": ids,
        "day": ids * DAYS // rows,
        "vector": pa.FixedSizeListArray.from_arrays(vectors, DIMENSION),
    }
    for i in range(columns - len(arrays)):
        arrays[f"f{i}"] = (
            rng.random(len(ids), dtype=np.float32)
            if i % 2
            else rng.integers(0, LARGEST_FEATURE, len(ids))
        )
    return pa.record_batch(arrays)


SHAPES = [
    Shape(*cell)
    for cell in itertools.product((FEWEST_COLUMNS, 100, 1000, 10_000), (False, True), (False, True))
]
