"""The engine that runs in this process."""

from __future__ import annotations

from datetime import datetime, timedelta

import pyarrow as pa

from pennon import _expr
from pennon._time import _to_microseconds
from pennon.feast._contract import Reading
from pennon.feast._engine import Rows


class NativeEngine:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._dataset = reading.table.dataset

    def join(self, entities: pa.Table, ttl: timedelta | None, created_by_then: bool) -> Rows:
        reading = self._reading
        *keys, time = [f"c{at}" for at in range(entities.num_columns)]  # the time may be a key too
        join = self._dataset.point_in_time_join(
            entities.rename_columns([*keys, time]),
            keys=dict(zip(reading.keys, keys, strict=True)),
            time=reading.time,
            entity_time=time,
            ttl=ttl,
            created=reading.created,
            created_by_entity_time=created_by_then,
            schema=reading.schema,
        )
        return Rows(join.to_arrow, join.explain)

    def latest(self, start: datetime | None, end: datetime | None) -> Rows:
        reading = self._reading
        join = self._dataset.latest(
            keys=reading.keys,
            time=reading.time,
            created=reading.created,
            start=start,
            end=end,
            schema=reading.schema,
        )
        return Rows(join.to_arrow, join.explain)

    def all(self, start: datetime | None, end: datetime | None) -> Rows:
        time = self._reading.time
        has_zone = bool(getattr(self._reading.table.schema.field(time).type, "tz", None))
        kind = _expr.Kind.INSTANT if has_zone else _expr.Kind.TIMESTAMP
        times = _expr.column(time, kind)
        conditions = [
            _expr.compare(times, operator, _expr.literal(kind, _to_microseconds(at), "us"))
            for operator, at in ((">=", start), ("<=", end))
            if at is not None
        ]
        scan = self._dataset.scan(filter=_expr.filter_of(conditions), schema=self._reading.schema)
        return Rows(scan.to_arrow, scan.explain)
