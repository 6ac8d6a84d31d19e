"""Times to and from Unix time. Imported on first use, since `datetime` takes a while."""

from datetime import datetime, timedelta, timezone

from pennon import _native
from pennon._errors import InvalidArgumentError

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def from_microseconds(count: int) -> datetime:
    return _EPOCH + timedelta(microseconds=count)


def as_of_nanoseconds(time: datetime | str) -> int:
    if isinstance(time, str):
        return _native.parse_time(time)
    if not isinstance(time, datetime):
        raise TypeError(f"as_of must be a datetime or ISO 8601 text, not {type(time).__name__}")
    return max(-(2**63), min(_to_microseconds(time) * 1000, 2**63 - 1))


def duration_parts(duration: timedelta | None, name: str) -> tuple[int, int] | None:
    """Seconds and nanoseconds, of which pandas' subclass has more than a timedelta."""
    if duration is None:
        return None
    if not isinstance(duration, timedelta):
        raise TypeError(f"{name} must be a timedelta, not {type(duration).__name__}")
    nanoseconds = duration.microseconds * 1000 + getattr(duration, "nanoseconds", 0)
    return duration.days * 86_400 + duration.seconds, nanoseconds


def age_nanoseconds(age: timedelta | None, name: str) -> int | None:
    parts = duration_parts(age, name)
    if parts is not None and parts[0] < 0:
        raise InvalidArgumentError(f"{name} must not be negative")
    return None if parts is None else min(parts[0] * 10**9 + parts[1], 2**63 - 1)


def instant_parts(time: datetime | None, name: str) -> tuple[int, int] | None:
    """The same since 1970. Without a zone it counts as UTC, as the columns of a join do."""
    if time is None:
        return None
    if not isinstance(time, datetime) or time != time:
        raise TypeError(f"{name} must be a datetime, not {type(time).__name__}")
    zoned = time.replace(tzinfo=timezone.utc) if time.utcoffset() is None else time
    return duration_parts(zoned - _EPOCH, name)


def _to_microseconds(time: datetime) -> int:
    if time.utcoffset() is None:
        # Local time, as everywhere in Python. astimezone() fails at the ends of datetime's range,
        # which lie so far beyond ours that the zone makes no difference.
        time = datetime.combine(time.date(), time.time())  # pandas' subclass has no local zone
        time = time.astimezone() if 1 < time.year < 9999 else time.replace(tzinfo=timezone.utc)
    return (time - _EPOCH) // timedelta(microseconds=1)
