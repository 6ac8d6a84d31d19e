"""The three reads that an engine offers. Both engines give the same rows, in the same types."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple, Protocol

import pyarrow as pa

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class Rows(NamedTuple):
    """A read that has been checked, and runs each time it is asked for."""

    to_arrow: Callable[[], pa.Table]
    explain: Callable[[], str]
    to_spark: Callable[[], DataFrame] | None = None  # if the rows are in Spark; in no order

    def frame(self) -> DataFrame:
        assert self.to_spark is not None
        return self.to_spark()


class Engine(Protocol):
    """Reads the schema of one Reading. `start` and `end` have a zone, and are both included."""

    def join(self, entities: pa.Table, ttl: timedelta | None, created_by_then: bool) -> Rows:
        """A row for each entity, in their order. They have the keys and then the time, in UTC."""

    def latest(self, start: datetime | None, end: datetime | None) -> Rows:
        """The newest row of each key, in table order."""

    def all(self, start: datetime | None, end: datetime | None) -> Rows:
        """In table order."""
