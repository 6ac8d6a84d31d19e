"""Translates the filters of DuckDB and DataFusion.

Both write a pyarrow Expression and mean their own SQL by it: IN is null for a null, and NaN has a
place in the order. DuckDB's floats are Pennon's. DataFusion's are not: it sees the sign of a NaN,
and at times that of a zero. The dialect cannot see those signs, so such rows are let through, and
are judged afterwards by _arrow_evaluate.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from pennon import _expr
from pennon._arrow_expression import CONNECTIVES, Call, Column, FloatOrder, Literal, Node
from pennon._expr import Kind, Term, UntranslatableError

COMPARISONS = {
    "equal": "=",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}
_KINDS = (
    (pa.types.is_boolean, Kind.BOOLEAN),
    (pa.types.is_integer, Kind.EXACT),
    (pa.types.is_decimal, Kind.EXACT),
    (pa.types.is_floating, Kind.FLOAT),
    (pa.types.is_string, Kind.TEXT),
    (pa.types.is_large_string, Kind.TEXT),
    (pa.types.is_string_view, Kind.TEXT),
    (pa.types.is_binary, Kind.BYTES),
    (pa.types.is_large_binary, Kind.BYTES),
    (pa.types.is_binary_view, Kind.BYTES),
    (pa.types.is_fixed_size_binary, Kind.BYTES),
    (pa.types.is_date32, Kind.DATE),
    (pa.types.is_date64, Kind.TIMESTAMP),  # it counts milliseconds
    (pa.types.is_time, Kind.TIME),
    (pa.types.is_duration, Kind.DURATION),
)


class Translation(NamedTuple):
    condition: Term
    is_exact: bool  # if not, more rows pass than the host would keep


def translate(node: Node, types: Mapping[str, Any], floats: FloatOrder) -> Translation | None:
    """`types` are those of the columns that a condition may name."""
    translator = _Translator(types, floats)
    try:
        term = _expr.join("or", [translator.term(node), *translator.doubts])
    except (UntranslatableError, RecursionError):
        return None
    return Translation(term, not translator.doubts)


def _kind_of(type: Any) -> Kind:
    if pa.types.is_dictionary(type):
        return _kind_of(type.value_type)
    if pa.types.is_timestamp(type):
        return Kind.INSTANT if type.tz else Kind.TIMESTAMP
    return next((kind for is_of_kind, kind in _KINDS if is_of_kind(type)), Kind.OTHER)


def _literal(scalar: Any) -> Term:
    kind = _kind_of(scalar.type)
    if not scalar.is_valid or kind is Kind.OTHER:
        return _expr.literal(kind, None)
    if pa.types.is_dictionary(scalar.type):
        return _literal(scalar.value)
    if pa.types.is_temporal(scalar.type):
        return _expr.literal(kind, scalar.value, getattr(scalar.type, "unit", "ms"))
    return _expr.literal(kind, scalar.as_py())


class _Translator:
    def __init__(self, types: Mapping[str, Any], floats: FloatOrder) -> None:
        self._types = types
        self._floats = floats
        self.doubts: dict[Term, None] = {}  # true for the rows on which the host may disagree

    def term(self, node: Node) -> Term:
        match node:
            case Literal(value):
                return _literal(value)
            case Column(path):
                return self._column(path)
            case Call(function, arguments) if function in CONNECTIVES:
                return _expr.join(CONNECTIVES[function], [*map(self.term, arguments)])
            case Call(function, [left, right]) if function in COMPARISONS:
                return self._compare(left, COMPARISONS[function], right)
            case Call("invert", [operand]):
                return _expr.negate(self.term(operand))
            case Call("is_valid", [operand]):
                return _expr.is_not_null(self.term(operand))
            case Call("is_null", [operand], options) if not options["nan_is_null"].as_py():
                return _expr.is_null(self.term(operand))
            case Call("is_nan", [operand]):
                return _expr.test("isnan", Kind.FLOAT, self.term(operand))
            case Call("is_in", [operand], options) if not options["value_set"].values.null_count:
                return self._is_in(self.term(operand), options["value_set"].values)
            case Call("if_else", [Call("is_valid", [operand]), then, Literal(otherwise)]) if (
                not otherwise.is_valid and _is_null_with(then, operand)
            ):
                return self.term(then)  # DuckDB's spelling of IN
            case Call("if_else", [_, _, _] as arguments):
                return _expr.choose(*map(self.term, arguments))
        raise UntranslatableError("an unknown function")

    def _column(self, path: list[str]) -> Term:
        if (type := self._types.get(path[0])) is None:
            raise UntranslatableError("a column that cannot be read")
        term = _expr.column(path[0], _kind_of(type))
        for name in path[1:]:
            if not pa.types.is_struct(type):
                raise UntranslatableError("a field of something other than a struct")
            type = type.field(name).type
            term = _expr.field(term, name, _kind_of(type))
        return term

    def _compare(self, left: Node, operator: str, right: Node) -> Term:
        first, second = self.term(left), self.term(right)
        if first.kind is Kind.FLOAT:
            bounds = [node.value.as_py() for node in (left, right) if isinstance(node, Literal)]
            for function in self._hidden_signs(operator, bounds):
                for node, term in (left, first), (right, second):
                    if not isinstance(node, Literal):
                        self._doubt(function, term)
        return _expr.compare(first, operator, second)

    def _hidden_signs(self, operator: str, bounds: list[float | None]) -> Iterator[str]:
        """The tests for the values whose sign may decide a comparison with `bounds`."""
        nans = [bound for bound in bounds if bound is not None and math.isnan(bound)]
        if self._floats.signed_nans:
            if any(math.copysign(1, nan) < 0 for nan in nans):
                raise UntranslatableError("a negative NaN")
            if operator not in ("=", "!=") or nans or not bounds:
                yield "isnan"
        if self._floats.signed_zeros and (0 in bounds or not bounds):
            yield "iszero"

    def _is_in(self, term: Term, items: Any) -> Term:
        if self._floats.signed_nans and term.kind is Kind.FLOAT:
            values = items.to_pylist()
            if 0 in values:
                self._doubt("iszero", term)
            if any(value != value for value in values):
                self._doubt("isnan", term)
        return _expr.is_in(term, [*map(_literal, items)])

    def _doubt(self, function: str, term: Term) -> None:
        self.doubts[_expr.test(function, Kind.FLOAT, term)] = None


def _is_null_with(condition: Node, operand: Node) -> bool:
    """Whether `condition` is sure to be null where `operand` is."""
    match condition:
        case Call("or_kleene", arguments):
            return all(_is_null_with(argument, operand) for argument in arguments)
        case Call("is_in" | "equal", [first, *_]):
            return first == operand
    return False
