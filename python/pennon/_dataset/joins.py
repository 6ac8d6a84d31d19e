"""Dataset's joins by key and time."""

from __future__ import annotations

from pennon import _native
from pennon._dataset.base import Base
from pennon._query import Join

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from datetime import datetime, timedelta

    from pennon._types import ArrowSchema, ArrowStream, Filter


class Joins(Base):
    def point_in_time_join(
        self,
        entities: ArrowStream,
        columns: Iterable[str] | None = None,
        *,
        keys: Iterable[str] | Mapping[str, str] = (),
        time: str,
        entity_time: str | None = None,
        ttl: timedelta | None = None,
        created: str | None = None,
        created_by_entity_time: bool = False,
        filter: Filter | None = None,
        use_index: bool = True,
        batch_size: int | None = None,
        schema: ArrowSchema | None = None,
    ) -> Join:
        """For each of the `entities`, the newest row that has its `keys` and is not after its time.

        Row i is that of entity i, or all nulls, and has the table's columns alone. `entities` is a
        pyarrow table, a pandas or Polars frame or any other Arrow stream, and is read at once.
        `keys` may map the table's names to the entities', and `entity_time` is their name for
        `time`. Times without a zone count as UTC.

        A row that is more than `ttl` older than the entity does not match; nor, with
        `created_by_entity_time`, does one that was `created` after it. Of rows with one time, the
        one created last wins, and then the later in the table. `filter` narrows the table first.
        """
        from collections.abc import Mapping

        from pennon._time import duration_parts

        if not hasattr(entities, "__arrow_c_stream__"):
            found = type(entities).__name__
            raise TypeError(f"entities must be an Arrow stream, such as a table, not {found}")
        entity_keys = [*keys.values()] if isinstance(keys, Mapping) else None
        names = keys if entity_keys is None else [*keys]
        rule = (
            (self._handle, columns, schema, batch_size),
            self._filter(filter),
            use_index,
            names,
            time,
            created,
        )
        age = duration_parts(ttl, "ttl")
        stream = entities.__arrow_c_stream__()
        return Join(
            _native.join_point_in_time(
                rule, stream, entity_keys, entity_time, age, created_by_entity_time
            )
        )

    def latest(
        self,
        columns: Iterable[str] | None = None,
        *,
        keys: Iterable[str] = (),
        time: str,
        created: str | None = None,
        start: datetime | None = None,
        end: datetime | None = None,
        filter: Filter | None = None,
        use_index: bool = True,
        batch_size: int | None = None,
        schema: ArrowSchema | None = None,
    ) -> Join:
        """Each key's newest row from `start` to `end`, both included, in table order.

        Rows compare as in point_in_time_join(). Times without a zone count as UTC.
        """
        from pennon._time import instant_parts

        rule = (
            (self._handle, columns, schema, batch_size),
            self._filter(filter),
            use_index,
            keys,
            time,
            created,
        )
        return Join(
            _native.join_latest(rule, instant_parts(start, "start"), instant_parts(end, "end"))
        )
