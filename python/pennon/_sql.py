"""Writes a host's predicate in Pennon's dialect.

Every name and value passes through column(), field() or literal(), which quote it. Two terms are
compared only if they are of one kind, so none of the dialect's coercions stands in for a host's.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from enum import Enum, auto
from typing import Any, NamedTuple


class UntranslatableError(Exception):
    """The dialect has nothing that means exactly the same."""


class Kind(Enum):
    BOOLEAN = auto()
    EXACT = auto()  # integers and decimals
    FLOAT = auto()
    TEXT = auto()
    BYTES = auto()
    DATE = auto()
    TIME = auto()
    DURATION = auto()
    TIMESTAMP = auto()  # without a zone
    INSTANT = auto()
    OTHER = auto()  # can only be tested for null


class Term(NamedTuple):
    sql: str
    kind: Kind


DIGITS_OF_UNIT = {"s": 0, "ms": 3, "us": 6, "ns": 9}
NULL_CONDITION = Term("CAST(NULL AS boolean)", Kind.BOOLEAN)
_SECONDS_IN_DAY = 86_400


def column(path: Iterable[str]) -> str:
    return ".".join("`" + name.replace("`", "``") + "`" for name in path)


def field(struct_sql: str, name: str) -> str:
    return f"{struct_sql}.{column([name])}"


def literal(kind: Kind, value: Any, unit: str = "s") -> Term:
    """A date's `value` counts days since 1970, and that of another time counts `unit`s."""
    if value is None:
        return NULL_CONDITION if kind is Kind.BOOLEAN else Term("NULL", kind)
    match kind:
        case Kind.BOOLEAN:
            sql = "true" if value else "false"
        case Kind.EXACT:
            sql = str(value) if isinstance(value, int) else format(value, "f")
        case Kind.FLOAT:
            # A bare literal would be rounded if the column is stored as float32.
            sql = repr(value) if _is_float32(value) else f"CAST('{value!r}' AS double)"
        case Kind.TEXT if "\0" in value:
            sql = f"CAST(X'{value.encode().hex()}' AS string)"
        case Kind.TEXT:
            sql = "'" + value.replace("'", "''") + "'"
        case Kind.BYTES:
            sql = f"X'{value.hex()}'"
        case Kind.DATE:
            sql = f"date '{_day(value)}'"
        case Kind.TIME:
            sql = f"time '{_clock(value, unit)}'"
        case Kind.DURATION:
            sql = f"CAST({value} AS duration({DIGITS_OF_UNIT[unit]}))"
        case Kind.TIMESTAMP | Kind.INSTANT:
            days, ticks = divmod(value, _SECONDS_IN_DAY * 10 ** DIGITS_OF_UNIT[unit])
            text = f"{_day(days)} {_clock(ticks, unit)}{'Z' if kind is Kind.INSTANT else ''}"
            sql = f"timestamp({DIGITS_OF_UNIT[unit]}) '{text}'"
        case _:
            raise UntranslatableError("a literal of this type")
    return Term(sql, kind)


def _is_float32(value: float) -> bool:
    try:
        return math.isfinite(value) and struct.unpack("f", struct.pack("f", value)) == (value,)
    except OverflowError:
        return False


def _day(days: int) -> str:
    try:
        return (date(1970, 1, 1) + timedelta(days)).isoformat()
    except OverflowError:
        raise UntranslatableError("a date outside the years 1 to 9999") from None


def _clock(ticks: int, unit: str) -> str:
    digits = DIGITS_OF_UNIT[unit]
    seconds, fraction = divmod(ticks, 10**digits)
    whole = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{whole}.{fraction:0{digits}}" if fraction else whole


def condition(sql: str) -> Term:
    return Term(f"({sql})", Kind.BOOLEAN)


def of_kind(kind: Kind, *terms: Term) -> list[str]:
    """The SQL of `terms`, which must all be of this kind."""
    if kind is Kind.OTHER or any(term.kind is not kind for term in terms):
        raise UntranslatableError("operands of these types")
    return [term.sql for term in terms]


def compare(left: Term, operator: str, right: Term) -> Term:
    return condition(f" {operator} ".join(of_kind(left.kind, left, right)))


def join(operator: str, terms: Sequence[Term]) -> Term:
    return condition(f" {operator} ".join(of_kind(Kind.BOOLEAN, *terms)))


def negate(term: Term) -> Term:
    return condition(f"NOT {of_kind(Kind.BOOLEAN, term)[0]}")


def is_null(term: Term) -> Term:
    return condition(f"{term.sql} IS NULL")


def is_not_null(term: Term) -> Term:
    return condition(f"{term.sql} IS NOT NULL")


def is_in(term: Term, items: Sequence[Term]) -> Term:
    """Null where `term` is. No item may be null."""
    if not items:
        return compare(term, "!=", term)
    value, *listed = of_kind(term.kind, term, *items)
    return condition(f"{value} IN ({', '.join(listed)})")


def test(function: str, kind: Kind, *arguments: Term) -> Term:
    """Calls a function that takes one kind of argument and gives true or false."""
    return Term(f"{function}({', '.join(of_kind(kind, *arguments))})", Kind.BOOLEAN)


def choose(when: Term, then: Term, otherwise: Term) -> Term:
    parts = of_kind(Kind.BOOLEAN, when, then, otherwise)
    return condition("CASE WHEN {} THEN {} ELSE {} END".format(*parts))
