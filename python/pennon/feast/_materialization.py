"""The materialization that is under way in this thread: its pins, and the view whose turn it is."""

from __future__ import annotations

import contextlib
import inspect
import traceback
from collections.abc import Iterator
from contextvars import ContextVar
from typing import NamedTuple

from feast import FeatureView

from pennon.feast._pins import Pins

_CALLS = ("FeatureStore.materialize", "FeatureStore.materialize_incremental")


class Materialization(NamedTuple):
    pins: Pins
    view: FeatureView | None = None  # None for the inputs of an on-demand view


_turn: ContextVar[Materialization | None] = ContextVar("pennon.feast.turn", default=None)


def current() -> Materialization | None:
    return _turn.get() or _of_call()


def view_in_turn() -> FeatureView | None:
    turn = _turn.get()
    return None if turn is None else turn.view


def current_pins() -> Pins:
    """Those of the materialization, or new ones for a request that is part of none."""
    materialization = current()
    return Pins() if materialization is None else materialization.pins


@contextlib.contextmanager
def turn_of(view: FeatureView) -> Iterator[None]:
    token = _turn.set(Materialization(current_pins(), view))
    try:
        yield
    finally:
        _turn.reset(token)


def _of_call() -> Materialization | None:
    """The pins live in the frame of Feast's public method, and so end when it returns.

    No hook sees that call begin or end: a provider and a compute engine are not told of on-demand
    views. Nor can it be wrapped, since a server's client first imports Pennon in the middle of it.
    """
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if getattr(frame.f_code, "co_qualname", None) in _CALLS:
            return Materialization(frame.f_locals.setdefault("<pennon pins>", Pins()))
    return None
