"""Joins on time; see Dataset.point_in_time_join() and Dataset.latest()."""

from __future__ import annotations

from pennon import _native
from pennon._result import Result


class Join(Result):
    """A checked join whose rows are read when they are asked for, as often as they are.

    It is read as a Query is, but has no plan: it runs in the process that made it.
    """

    __module__ = "pennon"

    def __init__(self, handle: _native.JoinHandle) -> None:
        super().__init__()
        self._handle = handle

    def _prepare(self) -> _native.RunHandle:
        return _native.execute_join(self._handle)

    def __arrow_c_schema__(self) -> object:
        return _native.join_schema(self._handle)

    def explain(self) -> str:
        """The pin, the rule, and how the search is pruned, for people to read."""
        return _native.explain_join(self._handle)

    def __reduce__(self) -> tuple[object, ...]:
        raise TypeError("a Join does not pickle; pickle its dataset, and join where it is read")

    def __repr__(self) -> str:
        return f"<pennon.Join {self.schema.names}>"
