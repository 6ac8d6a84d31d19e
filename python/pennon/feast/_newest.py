"""A search among the rows that are the newest of their keys.

An index knows nothing of keys. So the search asks it for more rows than it needs, a join on
their keys tells which of them are the newest, and it asks for more until enough are. Only those are
then read. Rows are known by their positions throughout.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pennon import _native
from pennon.feast._contract import Reading

if TYPE_CHECKING:
    from pennon._dataset import Dataset
    from pennon._query import Query
    from pennon._types import Vectors
    from pennon.text import TextQuery

_POSITION, _QUERY = "_rowoffset", "query_index"
_PAGED = 100  # the rows that the library ranks for any page, so that pages fit together
_END_OF_TIME = pa.scalar(2**63 - 1, pa.timestamp("s"))
_FIRST_SURPLUS, _GROWTH = 4, 8
_ROUNDS_BEFORE_LISTING = 2  # by then under 1 hit in 32 is newest, so keys are likely few
_LONGEST_LIST = 3_000_000  # a filter has at most four million parts


@dataclass(frozen=True)
class Search:
    """By a vector, by text or by both. `options` are those of Dataset.nearest() or search()."""

    dataset: Dataset
    column: str | None
    vectors: Vectors | None
    text: str | TextQuery | None
    text_column: str | None
    options: Mapping[str, Any]

    def plan(self, k: int, **changes: Any) -> Query:
        options = {**self.options, **changes}
        if self.vectors is None:
            assert self.text is not None
            return self.dataset.search(self.text, k, column=self.text_column, **options)
        options |= {"full_text_query": self.text, "text_column": self.text_column}
        return self.dataset.nearest(self.column, self.vectors, k, **options)

    def rankings(self) -> list[Search]:
        """The searches that a hybrid one fuses, or else itself."""
        if self.vectors is None or self.text is None:
            return [self]
        by_text = replace(self, vectors=None, options={"prefilter": self.options.get("prefilter")})
        return [replace(self, text=None, text_column=None), by_text]


class _Ranking(NamedTuple):
    hits: pd.DataFrame  # the newest among those of a search for `asked` rows with `prefilter`
    asked: int
    prefilter: str | None


class NewestSearch:
    def __init__(self, reading: Reading, search: Search, k: int) -> None:
        self._reading, self._dataset = reading, reading.table.dataset
        if search.vectors is not None:
            # The caller's query may be an iterator, or change before the rows are asked for.
            numbers, count = _native.read_vectors(search.vectors)
            vectors = np.frombuffer(numbers)
            search = replace(search, vectors=vectors.reshape(count, -1) if count else vectors)
        self._search, self._k = search, k
        self._plain = search.plan(k, schema=reading.schema)

    def explain(self) -> str:
        keys = ", ".join(self._reading.keys)
        return f"{self._plain.explain().rstrip()}\nkeeps the newest row of each {keys}\n"

    def to_arrow(self) -> pa.Table:
        size, offset = max(self._dataset.count_rows(), 1), self._search.options.get("offset")
        k = size if self._k is None else self._k
        depth = min(k if offset is None else max(offset + k, _PAGED), size)
        rankings = self._search.rankings()
        if len(rankings) == 1:
            return self._page(self._rank(self._search, depth, size), offset or 0, min(k, size))
        # Among the rows of both rankings each is what it was, so the library can fuse them.
        best = [self._rank(each, depth, size).hits[_POSITION].head(depth) for each in rankings]
        listed = _among(pd.concat(best).unique().tolist())
        return self._search.plan(k, prefilter=listed, schema=self._reading.schema).to_arrow()

    def _page(self, ranking: _Ranking, offset: int, k: int) -> pa.Table:
        hits = ranking.hits.groupby(_QUERY).nth(slice(offset, offset + k))
        if (postfilter := self._search.options.get("postfilter")) is not None:
            passing = self._hits(self._search, ranking.asked, ranking.prefilter, postfilter)
            hits = hits.merge(passing.select([_QUERY, _POSITION]).to_pandas())
        schema = self._reading.schema
        rows = self._dataset.take(hits[_POSITION].to_numpy(), schema=schema).to_arrow()
        for name in self._plain.schema.names[len(schema) :]:
            rows = rows.append_column(name, pa.array(hits[name], from_pandas=False))
        return rows

    def _rank(self, search: Search, depth: int, size: int) -> _Ranking:
        """At least `depth` newest rows for each query, or all that there are."""
        count, prefilter = min(depth * _FIRST_SURPLUS, size), search.options.get("prefilter")
        for rounds in itertools.count(1):
            hits = self._hits(search, count, prefilter, None)
            newest = self._newest_among(hits)
            found = newest.groupby(_QUERY).size().reindex(_with_more(hits, count), fill_value=0)
            if count == size or (found >= depth).all():
                break
            if rounds == _ROUNDS_BEFORE_LISTING and (listed := self._only_newest(prefilter)):
                count, prefilter = depth, listed
            else:
                count = min(count * _GROWTH, size)
        return _Ranking(newest, count, prefilter)

    def _hits(
        self, search: Search, count: int, prefilter: str | None, postfilter: str | None
    ) -> pa.Table:
        """The keys, which are renamed lest they clash, and what tells the hits apart."""
        keys = self._reading.keys
        filters = {"prefilter": prefilter, "postfilter": postfilter, "offset": None}
        hits = search.plan(count, columns=[*keys, _POSITION], **filters).to_arrow()
        hits = hits.rename_columns([*self._key_names(), *hits.column_names[len(keys) :]])
        if _QUERY in hits.column_names:
            return hits
        return hits.append_column(_QUERY, pa.repeat(0, len(hits)))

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
        listed = _among(newest[_POSITION].to_pylist())
        return listed if prefilter is None else f"{listed} AND ({prefilter}\n)"


def _among(positions: list[int]) -> str:
    return f"{_POSITION} IN ({','.join(map(str, positions))})" if positions else "false"


def _with_more(hits: pa.Table, count: int) -> pd.Index:
    """The queries that got all the `count` rows that they asked for, and so may have more."""
    sizes = hits[_QUERY].to_pandas().value_counts()
    return sizes.index[sizes == count]
