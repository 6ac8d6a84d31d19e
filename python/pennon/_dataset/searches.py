"""Dataset's vector and text searches."""

from __future__ import annotations

from pennon import _native
from pennon._dataset.base import Base, text_arguments
from pennon._errors import InvalidArgumentError
from pennon._query import Query

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pennon._types import ArrowSchema, Columns, Filter, Vectors
    from pennon.text import TextQuery


class Searches(Base):
    def nearest(
        self,
        vector_column: str | Vectors | None = None,
        query: Vectors | None = None,
        k: int = 10,
        *,
        metric: str | None = None,
        prefilter: Filter | None = None,
        postfilter: Filter | None = None,
        columns: Columns | None = None,
        offset: int | None = None,
        distance_range: tuple[float | None, float | None] | None = None,
        use_index: bool = True,
        nprobes: int | None = None,
        refine_factor: int | None = None,
        ef: int | None = None,
        rescore: bool = True,
        batch_size: int | None = None,
        schema: ArrowSchema | None = None,
        full_text_query: str | TextQuery | None = None,
        text_column: str | None = None,
    ) -> Query:
        """The `k` rows nearest to `query`, nearest first, with their `_distance` as a last column.

        A 2-D `query` runs one search for each of its vectors, and adds the column `query_index`;
        for multivectors it is one query. A table's only vector column need not be named.
        `metric` is "l2" (squared), "cosine" (1 - cos), "dot" (1 - dot) or "hamming"; by default
        that of the column's index, else "l2", or "hamming" for uint8. `prefilter` narrows the
        candidates, so k rows come back whenever k match; `postfilter` runs on the k results.
        `distance_range` keeps the rows from its first distance up to, but not including, its
        second; either may be None. `offset` skips that many of the nearest rows; pages within the
        first 100 that give one, 0 included, are cut from one ranking.

        With `use_index`, a vector index of that metric finds the candidates: in `nprobes` of its
        partitions, and with `ef` of them in view in a graph. Then `k * refine_factor` are rescored
        from the table. Each query decides for itself what is left None. `rescore=False` returns
        the index's estimates instead.

        A `full_text_query`, as search() takes for `text_column`, makes it a hybrid search: the two
        rankings are fused, and the last columns are `_relevance_score`, `_distance` and `_score`.
        """
        request = self._request(columns, schema, batch_size)
        if vector_column is not None and not isinstance(vector_column, str):
            if query is not None:
                raise TypeError(f"vector_column must be a str, not {type(vector_column).__name__}")
            vector_column, query = None, vector_column
        if query is None:
            raise TypeError("query must be a vector or a list of vectors, not NoneType")
        bounds = (None, None) if distance_range is None else tuple(distance_range)
        if len(bounds) != 2:
            raise InvalidArgumentError("distance_range must be a pair, such as (None, 0.25)")
        tuning = (use_index, nprobes, refine_factor, ef, rescore, bounds)
        return Query(
            _native.plan_nearest(
                request,
                vector_column,
                query,
                k,
                metric,
                self._filter(prefilter, "prefilter"),
                self._sql(postfilter, "postfilter"),
                text_arguments(full_text_query),
                tuning,
                offset,
                text_column,
            )
        )

    def search(
        self,
        text: str | TextQuery,
        k: int | None = 10,
        *,
        column: str | None = None,
        prefilter: Filter | None = None,
        postfilter: Filter | None = None,
        columns: Columns | None = None,
        offset: int | None = None,
        batch_size: int | None = None,
        schema: ArrowSchema | None = None,
    ) -> Query:
        """The `k` rows that match `text` best, with their BM25 `_score` as a last column.

        `text` is words, of which any may match; a phrase in double quotes; or a query from
        pennon.text. It is looked for in `column`, by default in those with an INVERTED index. Rows
        that no index has are scanned. `k=None` returns every match, and `offset` skips the best.
        `prefilter` narrows the candidates, and `postfilter` runs on the k results.
        """
        request = self._request(columns, schema, batch_size)
        query, among = text_arguments(text), self._filter(prefilter, "prefilter")
        after = self._sql(postfilter, "postfilter")
        return Query(_native.plan_search(request, query, column, k, offset, among, after))
