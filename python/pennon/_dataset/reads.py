"""Dataset's methods that read and check rows."""

from __future__ import annotations

import os

from pennon import _native
from pennon._dataset.base import Base, text_arguments
from pennon._query import Query

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from pennon._blob import Blob
    from pennon._loader import Loader
    from pennon._types import ArrowSchema, Blobs, Columns, Filter, Problem, Rows
    from pennon.text import TextQuery


class Reads(Base):
    def count_rows(self, filter: Filter | None = None, *, use_index: bool = True) -> int:
        """The number of rows that `filter` matches. Without one, no data is read."""
        if filter is None:
            return self._rows
        request = (self._handle, (), None, None)
        plan = _native.plan_scan(
            request, self._filter(filter), None, 0, (None, None), bool(use_index)
        )
        return _native.count_rows(plan)

    def scan(
        self,
        columns: Columns | None = None,
        *,
        filter: Filter | _native.FilterHandle | None = None,
        order_by: str | Iterable[str] | None = None,
        blobs: Blobs = "descriptions",
        limit: int | None = None,
        offset: int = 0,
        use_index: bool = True,
        batch_size: int | None = None,
        schema: ArrowSchema | None = None,
        full_text_query: str | TextQuery | None = None,
    ) -> Query:
        """The rows in table order: first the SQL `filter` applies, then `offset`, then `limit`.

        With `order_by`, such as ["price desc", "id"], the rows are sorted before `offset` applies.
        Nulls come last unless "nulls first" follows, and rows that tie stay in table order.

        `columns` may map names to SQL: {"id": "id", "total": "price * 2"}. With `blobs="bytes"`, a
        blob column gives its values, and not where they lie.

        Scalar indexes speed the filter up unless `use_index` is false; the rows are the same. A
        `full_text_query` makes it a search(), with `filter` as the prefilter and `limit` as k.
        """
        order = [order_by] if isinstance(order_by, str) else order_by
        request = self._request(columns, schema, batch_size, blobs)
        text = text_arguments(full_text_query)
        plan = _native.plan_scan(
            request, self._filter(filter), limit, offset, text, bool(use_index), order
        )
        return Query(plan)

    def take(
        self,
        positions: Rows | None = None,
        columns: Columns | None = None,
        *,
        row_ids: Rows | None = None,
        blobs: Blobs = "descriptions",
        batch_size: int | None = None,
        schema: ArrowSchema | None = None,
    ) -> Query:
        """The rows at `positions`, which count live rows from 0, or those with these `row_ids`.

        They come in the order given, and may repeat. `columns` and `blobs` are as in scan().
        """
        request = self._request(columns, schema, batch_size, blobs)
        if row_ids is None and positions is not None:
            return Query(_native.plan_take(request, positions, False))
        if positions is None and row_ids is not None:
            return Query(_native.plan_take(request, row_ids, True))
        raise TypeError("take() needs either positions or row_ids")

    def head(
        self, n: int = 10, columns: Columns | None = None, *, blobs: Blobs = "descriptions"
    ) -> Query:
        """The first `n` rows."""
        return self.scan(columns, limit=n, blobs=blobs)

    def sample(
        self,
        n: int,
        columns: Columns | None = None,
        *,
        seed: int | None = None,
        blobs: Blobs = "descriptions",
    ) -> Query:
        """`n` different rows at random, or all if there are fewer, in table order.

        The same `seed` gives the same rows.
        """
        if seed is None:
            seed = int.from_bytes(os.urandom(7), "little")
        positions = memoryview(_native.sample(self._handle, n, seed)).cast("Q")
        return self.take(positions, columns, blobs=blobs)

    def loader(
        self,
        batch_size: int,
        columns: Columns | None = None,
        *,
        filter: Filter | None = None,
        shuffle: bool = False,
        seed: int = 0,
        epoch: int = 0,
        rank: int = 0,
        world_size: int = 1,
        drop_last: bool = False,
        blobs: Blobs = "descriptions",
    ) -> Loader:
        """One epoch of record batches for training, each of `batch_size` rows but for the last.

        `seed` and `epoch` choose the order of a `shuffle`. Each `rank` of `world_size` gets as many
        rows as the others, and none of theirs. `drop_last` leaves out a short last batch. The
        `filter` runs now, so that the length is known. `columns` and `blobs` are as in scan().
        """
        from pennon._loader import Loader

        order = (shuffle, seed, epoch, rank, world_size, drop_last)
        return Loader(self, batch_size, columns, blobs, filter, order)

    def aggregate(
        self, values: Iterable[str], filter: Filter | None = None, *, use_index: bool = True
    ) -> Query:
        """One row of `values` over the rows that `filter` matches.

        Each is "count(*)", "count(x)", "min(x)" or "max(x)" for a column x, and names its own.
        """
        return Query(
            _native.plan_aggregate(self._handle, values, self._filter(filter), bool(use_index))
        )

    def blob(self, column: str, position: int) -> Blob | None:
        """The value of a blob column in one row, as a seekable binary file; None if it is null."""
        from pennon._blob import Blob

        handle = _native.open_blob(self._handle, column, position)
        return None if handle is None else Blob(handle)

    def blobs(self, column: str, positions: Rows) -> list[Blob | None]:
        """As blob() for several rows, with the requests of one take. They keep no file open."""
        from pennon._blob import Blob

        handles = _native.open_blobs(self._handle, column, positions)
        return [None if handle is None else Blob(handle) for handle in handles]

    def check(self, schema: ArrowSchema) -> None:
        """Raises SchemaMismatchError unless this version can be read as `schema`.

        Extra columns and lossless spellings pass. No data is read.
        """
        _native.check(self._handle, schema)

    def verify(self) -> list[Problem]:
        """Decodes the whole version, and returns an entry for each damaged or missing file."""
        return _native.verify(self._handle)
