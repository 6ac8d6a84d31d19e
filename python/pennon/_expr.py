"""Builds a filter's tree from a host's predicate. python/native/filter.c lists the nodes' forms.

Two terms are compared only if they are of one kind, so none of the dialect's coercions stands in
for a host's.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

from pennon import _native

Tree: TypeAlias = tuple[Any, ...] | bool | int | float | str | bytes | None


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
    tree: Tree
    kind: Kind


_DIGITS_OF_UNIT = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_COUNTED_IN_UNITS = {
    Kind.TIME: "time",
    Kind.DURATION: "duration",
    Kind.TIMESTAMP: "timestamp",
    Kind.INSTANT: "instant",
}


def filter_of(conditions: Sequence[Term]) -> _native.FilterHandle | None:
    """What a row passes if it meets all the `conditions`."""
    return _native.build_filter(join("and", conditions).tree) if conditions else None


def column(name: str, kind: Kind) -> Term:
    return Term(("column", name), kind)


def field(struct: Term, name: str, kind: Kind) -> Term:
    return Term(("array_element", struct.tree, name), kind)


def as_double(term: Term) -> Term:
    return Term(("cast", term.tree, "double"), Kind.FLOAT)


def literal(kind: Kind, value: Any, unit: str = "s") -> Term:
    """A date's `value` counts days since 1970, and that of another time counts `unit`s."""
    if value is None:
        return Term(("cast", None, "boolean") if kind is Kind.BOOLEAN else None, kind)
    match kind:
        case Kind.EXACT if not isinstance(value, int):
            value = ("decimal", format(value, "f"))
        case Kind.FLOAT if not _is_float32(value):
            # A bare literal would be rounded if the column is stored as float32.
            return as_double(Term(value, kind))
        case Kind.DATE:
            value = ("date", value)
        case Kind.TIME | Kind.DURATION | Kind.TIMESTAMP | Kind.INSTANT:
            value = (_COUNTED_IN_UNITS[kind], value, _DIGITS_OF_UNIT[unit])
        case Kind.OTHER:
            raise UntranslatableError("a literal of this type")
    return Term(value, kind)


def _is_float32(value: float) -> bool:
    try:
        return math.isfinite(value) and struct.unpack("f", struct.pack("f", value)) == (value,)
    except OverflowError:
        return False


def condition(function: str, *arguments: Tree) -> Term:
    return Term((function, *arguments), Kind.BOOLEAN)


def test(function: str, kind: Kind, *arguments: Term) -> Term:
    """Applies a function or an operator that takes one kind of argument and gives true or false."""
    if kind is Kind.OTHER or any(term.kind is not kind for term in arguments):
        raise UntranslatableError("operands of these types")
    return Term((function, *[term.tree for term in arguments]), Kind.BOOLEAN)


def compare(left: Term, operator: str, right: Term) -> Term:
    return test(operator, left.kind, left, right)


def join(operator: str, terms: Sequence[Term]) -> Term:
    return test(operator, Kind.BOOLEAN, *terms)


def negate(term: Term) -> Term:
    return test("not", Kind.BOOLEAN, term)


def is_null(term: Term) -> Term:
    return condition("is_null", term.tree)


def is_not_null(term: Term) -> Term:
    return negate(is_null(term))


def is_in(term: Term, items: Sequence[Term]) -> Term:
    """Null where `term` is. No item may be null."""
    return test("in", term.kind, term, *items) if items else compare(term, "!=", term)


def choose(when: Term, then: Term, otherwise: Term) -> Term:
    return test("case", Kind.BOOLEAN, when, then, otherwise)
