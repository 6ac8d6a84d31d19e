"""Times to and from Unix time. Imported on first use, since `datetime` and `re` take a while."""

import re
from datetime import datetime, timedelta, timezone

from pennon._errors import InvalidArgumentError

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)

# datetime.fromisoformat() takes less than this before Python 3.11, and drops nanoseconds.
_ISO_TIME = re.compile(
    r"""(?P<date>\d{4}-\d\d-\d\d)
        (?:[T\ ](?P<minute>\d\d:\d\d) (?:(?P<second>:\d\d) (?:\.(?P<fraction>\d{1,9}))?)?
           \ ?(?:Z|(?P<hours>[+-]\d\d) (?::?(?P<minutes>\d\d))?)?)?""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)


def from_microseconds(count: int) -> datetime:
    return _EPOCH + timedelta(microseconds=count)


def as_of_nanoseconds(time: datetime | str) -> int:
    """The last nanosecond that `time` stands for.

    Commits are timed to the nanosecond and listed to the microsecond, so a listed time has to
    cover its whole microsecond if it is to select the version that it was listed with.
    """
    if isinstance(time, str):
        nanoseconds = _parse(time)
    elif isinstance(time, datetime):
        nanoseconds = _to_microseconds(time) * 1000 + 999
    else:
        raise TypeError(f"as_of must be a datetime or ISO 8601 text, not {type(time).__name__}")
    return max(-(2**63), min(nanoseconds, 2**63 - 1))


def duration_parts(duration: timedelta | None, name: str) -> tuple[int, int] | None:
    """Seconds and nanoseconds, of which pandas' subclass has more than a timedelta."""
    if duration is None:
        return None
    if not isinstance(duration, timedelta):
        raise TypeError(f"{name} must be a timedelta, not {type(duration).__name__}")
    nanoseconds = duration.microseconds * 1000 + getattr(duration, "nanoseconds", 0)
    return duration.days * 86_400 + duration.seconds, nanoseconds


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
        time = time.astimezone() if 1 < time.year < 9999 else time.replace(tzinfo=timezone.utc)
    return (time - _EPOCH) // timedelta(microseconds=1)


def _parse(text: str) -> int:
    problem = f"as_of must be a time such as 2024-03-01T12:00:00Z, not {text!r}"
    match = _ISO_TIME.fullmatch(text.strip())
    if match is None:
        raise InvalidArgumentError(problem)
    clock = (match["minute"] or "00:00") + (match["second"] or ":00")
    offset = f"{match['hours'] or '+00'}:{match['minutes'] or '00'}"
    try:
        whole_seconds = datetime.fromisoformat(f"{match['date']}T{clock}{offset}")
    except ValueError as error:
        raise InvalidArgumentError(f"{problem}: {error}") from None
    fraction = (match["fraction"] or "").ljust(6, "0").ljust(9, "9")
    return _to_microseconds(whole_seconds) * 1000 + int(fraction)
