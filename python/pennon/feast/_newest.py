"""A nearest search among the rows that are the newest of their keys.

A vector index knows nothing of keys. So the search asks it for more rows than it needs, a join on
their keys tells which of them are the newest, and it asks for more until enough are. Only those are
then read. Rows are known by their positions throughout.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pennon import _native
from pennon.feast._contract import Reading

if TYPE_CHECKING:
    from pennon._types import Vectors

_POSITION, _QUERY, _DISTANCE = "_rowoffset", "query_index", "_distance"
_END_OF_TIME = pa.scalar(2**63 - 1, pa.timestamp("s"))
_FIRST_SURPLUS, _GROWTH = 4, 8
_ROUNDS_BEFORE_LISTING = 2  # by then under 1 hit in 32 is newest, so keys are likely few
_LONGEST_LIST = 3_000_000  # a filter has at most four million parts


class NewestSearch:
    """`options` are those of Dataset.nearest()."""

    def __init__(
        self, reading: Reading, column: str, query: Vectors, k: int, options: Mapping[str, Any]
    ) -> None:
        self._reading, self._dataset = reading, reading.table.dataset
        self._column, self._k, self._options = column, k, options
        # The caller's query may be an iterator, or change before the rows are asked for.
        numbers, count = _native.read_vectors(query)
        self._queries, self._is_batch = np.frombuffer(numbers).reshape(count or 1, -1), count > 0
        query = self._queries if self._is_batch else self._queries[0]
        self._plain = self._dataset.nearest(column, query, k, schema=reading.schema, **options)

    def explain(self) -> str:
        keys = ", ".join(self._reading.keys)
        return f"{self._plain.explain().rstrip()}\nkeeps the newest row of each {keys}\n"

    def to_arrow(self) -> pa.Table:
        hits = self._winners()
        positions = hits[_POSITION].to_numpy()
        rows = self._dataset.take(positions, schema=self._reading.schema).to_arrow()
        for name in [_DISTANCE, _QUERY] if self._is_batch else [_DISTANCE]:
            rows = rows.append_column(name, pa.array(hits[name], from_pandas=False))
        return rows

    def _winners(self) -> pd.DataFrame:
        size = max(self._dataset.count_rows(), 1)
        count, prefilter = min(self._k * _FIRST_SURPLUS, size), self._options.get("prefilter")
        for rounds in itertools.count(1):
            hits = self._search(count, prefilter, None)
            newest = self._newest_among(hits)
            found = newest.groupby(_QUERY).size().reindex(_with_more(hits, count), fill_value=0)
            if count == size or (found >= self._k).all():
                break
            if rounds == _ROUNDS_BEFORE_LISTING and (listed := self._only_newest(prefilter)):
                count, prefilter = min(self._k, size), listed
            else:
                count = min(count * _GROWTH, size)
        winners = newest.groupby(_QUERY).head(min(self._k, size))
        if (postfilter := self._options.get("postfilter")) is None:
            return winners
        passing = self._search(count, prefilter, postfilter).select([_QUERY, _POSITION])
        return winners.merge(passing.to_pandas())

    def _search(self, count: int, prefilter: str | None, postfilter: str | None) -> pa.Table:
        """The keys, which are renamed lest they clash, and what tells the hits apart."""
        options = {**self._options, "prefilter": prefilter, "postfilter": postfilter}
        options["columns"] = [*self._reading.keys, _POSITION]
        hits = self._dataset.nearest(self._column, self._queries, count, **options).to_arrow()
        return hits.rename_columns([*self._key_names(), _POSITION, _DISTANCE, _QUERY])

    def _key_names(self) -> list[str]:
        return [f"k{at}" for at in range(len(self._reading.keys))]

    def _newest_among(self, hits: pa.Table) -> pd.DataFrame:
        """The join sees every row, so one that fails the prefilter still outdates others."""
        reading, names = self._reading, self._key_names()
        join = self._dataset.point_in_time_join(
            hits.select(names).append_column("time", pa.repeat(_END_OF_TIME, len(hits))),
            [_POSITION],
            keys=dict(zip(reading.keys, names, strict=True)),
            time=reading.time,
            entity_time="time",
            created=reading.created,
        )
        is_newest = pc.equal(hits[_POSITION], join.to_arrow()[_POSITION])
        return hits.drop_columns(names).filter(is_newest).to_pandas()

    def _only_newest(self, prefilter: str | None) -> str | None:
        """A prefilter for where old rows crowd round the query; None if there are too many keys."""
        keys, time, created = self._reading.keys, self._reading.time, self._reading.created
        newest = self._dataset.latest([_POSITION], keys=keys, time=time, created=created).to_arrow()
        if len(newest) > _LONGEST_LIST:
            return None
        positions = ",".join(map(str, newest[_POSITION].to_pylist()))
        listed = f"{_POSITION} IN ({positions})" if positions else "false"
        return listed if prefilter is None else f"{listed} AND ({prefilter}\n)"


def _with_more(hits: pa.Table, count: int) -> pd.Index:
    """The queries that got all the `count` rows that they asked for, and so may have more."""
    sizes = hits[_QUERY].to_pandas().value_counts()
    return sizes.index[sizes == count]
