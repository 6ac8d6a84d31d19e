"""Lets Python exit while Polars still runs a query, as it does for an unfinished collect_batches().

Python ends a thread that wants the GIL during finalization by unwinding its stack, and that aborts
the process if Polars' frames are on it. So just before, Polars' threads are stopped between two
batches, for good. They get no end of the rows, which a sink would take for a whole result.
"""

from __future__ import annotations

import atexit
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from pennon._query import Query

T = TypeVar("T")

_PAUSE_SECONDS = 0.02
_MOST_PAUSES = 250  # a predicate may need a thread that has been stopped

_queries: list[Query] = []  # that are being read
_calls: set[object] = set()  # in flight
_exiting_thread: int | None = None


def stopped_at_exit(batches: Iterator[T]) -> Iterator[T]:
    while True:
        call = object()
        _calls.add(call)
        try:
            batch = None if _must_stop() else next(batches, None)
        finally:
            _calls.discard(call)
            if _must_stop():
                threading.Event().wait()
        if batch is None:
            return
        yield batch


@contextmanager
def cancelled_at_exit(query: Query) -> Iterator[None]:
    _queries.append(query)
    try:
        yield
    finally:
        if query in _queries:  # unless this is a forked child
            _queries.remove(query)


def _must_stop() -> bool:
    return _exiting_thread not in (None, threading.get_ident())


def _stop_reads() -> None:
    global _exiting_thread
    _exiting_thread = threading.get_ident()
    if not _queries and not _calls:
        return
    for _ in range(_MOST_PAUSES):
        is_quiet = not _calls
        for query in [*_queries]:
            query.cancel()
        time.sleep(_PAUSE_SECONDS)  # when quiet too, for a thread on its way into or out of a call
        if is_quiet:
            return


class _AfterExitHandlers:
    """atexit drops its handlers once it has run them all, so any of them can still run a query."""

    def __call__(self) -> None:
        pass

    def __del__(self) -> None:
        _stop_reads()


atexit.register(_AfterExitHandlers())
os.register_at_fork(after_in_child=_queries.clear)
os.register_at_fork(after_in_child=_calls.clear)
