"""Pushes slice() and tail() into a scan. Polars tells an IO plugin only where a slice ends.

Its external readers are told more, but they run on a thread pool of Python's. That makes every
query slower, refuses work once the main thread has ended, and hangs the exit of an unfinished one.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import polars as pl


class Slice(NamedTuple):
    offset: int  # from the end, if negative
    length: int | None

    def within(self, row_count: int) -> Slice:
        """The same rows, counted from the start. Places before the first row use up the length."""
        start = row_count + self.offset
        end = row_count if self.length is None else start + self.length
        return Slice(max(start, 0), max(end, 0) - max(start, 0))


Slicer = Callable[[Slice], pl.LazyFrame]


class LazyFrame(pl.LazyFrame):
    """Polars gives this class to the frames that it derives, but not the slicer."""

    _slicer: Slicer | None = None

    def slice(self, offset: int, length: int | None = None) -> pl.LazyFrame:
        return self._sliced(offset, length, super().slice(offset, length))

    def tail(self, n: int = 5) -> pl.LazyFrame:
        plain = super().tail(n)
        return self._sliced(-int(n), n, plain)

    def select(self, *exprs: Any, **named_exprs: Any) -> pl.LazyFrame:
        selected, slicer = super().select(*exprs, **named_exprs), self._slicer
        listed = [*exprs[0]] if len(exprs) == 1 and isinstance(exprs[0], list) else [*exprs]
        if slicer is None or named_exprs or not listed or not all(map(_picks_columns, listed)):
            return selected
        return with_slicer(selected, lambda rows: slicer(rows).select(listed))

    def _sliced(self, offset: int, length: int | None, plain: pl.LazyFrame) -> pl.LazyFrame:
        """Polars has checked the arguments in making `plain`."""
        if self._slicer is None or offset == 0:
            return plain
        return self._slicer(Slice(int(offset), None if length is None else int(length)))


def with_slicer(frame: pl.LazyFrame, slicer: Slicer) -> pl.LazyFrame:
    frame.__class__ = LazyFrame
    vars(frame)["_slicer"] = slicer
    return frame


def _picks_columns(item: object) -> bool:
    if isinstance(item, pl.Expr):
        return item.meta.is_column_selection(allow_aliasing=True)
    return isinstance(item, str)
