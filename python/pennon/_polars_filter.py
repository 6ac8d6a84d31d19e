"""Translates the predicates that Polars hands to a source.

By then Polars has given every literal a type and written out every cast. It has no public tree, so
an expression's JSON form says what each node is, and meta.pop() gives the node's inputs. A node in
any form but those listed here is not translated.

Polars and Pennon agree on floats (NaN is equal to itself and the greatest, -0.0 equals 0.0) and on
three-valued logic. They differ on arithmetic, on most casts and on regular expressions.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl

from pennon import _expr
from pennon._expr import Kind, Term, UntranslatableError

_COMPARISONS = {
    "Eq": "=",
    "NotEq": "!=",
    "Lt": "<",
    "LtEq": "<=",
    "Gt": ">",
    "GtEq": ">=",
    "NotEqValidity": "is_distinct_from",
}
_CONNECTIVES = {"And": "and", "LogicalAnd": "and", "Or": "or", "LogicalOr": "or"}
_BOUNDS = {"Both": (">=", "<="), "Left": (">=", "<"), "Right": (">", "<="), "None": (">", "<")}
_KINDS: dict[Any, Kind] = {
    pl.Boolean: Kind.BOOLEAN,
    pl.Decimal: Kind.EXACT,
    pl.String: Kind.TEXT,
    pl.Categorical: Kind.TEXT,
    pl.Binary: Kind.BYTES,
    pl.Date: Kind.DATE,
    pl.Time: Kind.TIME,
    pl.Duration: Kind.DURATION,
}
_PLAIN_PATTERN = re.compile(r"[^\\.+*?()|\[\]{}^$]*")
_FLOAT64_DIGITS = 15  # decimals of no more digits stay apart, and in order, as float64

# What reading an expression may raise, besides our own verdict.
_FAILURES = (UntranslatableError, RecursionError, pl.exceptions.PolarsError)


class _Node(NamedTuple):
    expression: pl.Expr
    form: Any  # its JSON

    def inputs(self, *forms: Any) -> list[_Node]:
        """Pairs the inputs with their `forms`, in the order written."""
        popped = self.expression.meta.pop()[::-1]
        if len(popped) != len(forms):
            raise UntranslatableError("a node of an unknown form")
        return [*map(_Node, popped, forms)]

    def chain(self, connective: str) -> Iterator[_Node]:
        """The operands of a run of ANDs or of ORs."""
        pending = [self]
        while pending:
            node = pending.pop()
            match node.form:
                case {"BinaryExpr": {"left": left, "op": str(op), "right": right}} if (
                    _CONNECTIVES.get(op) == connective
                ):
                    pending += node.inputs(left, right)[::-1]
                case _:
                    yield node

    def constant(self) -> pl.Series | None:
        """A literal's one value. The JSON would not do: it has null for NaN and the infinities."""
        match self.form:
            case {"Literal": {"Scalar": _} | {"Series": _}} if not self.expression.meta.pop():
                values = pl.select(self.expression).to_series()
                return values if len(values) == 1 else None
        return None


class _Value(NamedTuple):
    term: Term
    dtype: Any


def _kind_of(dtype: Any) -> Kind:
    if dtype.is_integer():
        return Kind.EXACT
    if dtype.is_float():
        return Kind.FLOAT
    if isinstance(dtype, pl.Datetime):
        return Kind.INSTANT if dtype.time_zone else Kind.TIMESTAMP
    return _KINDS.get(dtype.base_type(), Kind.OTHER)


def _literals(series: pl.Series) -> list[Term]:
    kind, unit = _kind_of(series.dtype), getattr(series.dtype, "time_unit", "ns")
    values = series.to_physical() if series.dtype.is_temporal() else series
    return [_expr.literal(kind, value, unit) for value in values.to_list()]


def _holds_all(wide: Any, narrow: Any) -> bool:
    """Whether a cast from `narrow` to `wide` keeps every value as it is."""
    if narrow.is_integer() and _kind_of(wide) is Kind.EXACT:
        ends = pl.select(low=narrow.min(), high=narrow.max())
        return not any(ends.cast(wide, strict=False).null_count().row(0))
    if isinstance(wide, pl.Decimal) and isinstance(narrow, pl.Decimal):
        whole_digits = wide.precision - wide.scale >= narrow.precision - narrow.scale
        return whole_digits and wide.scale >= narrow.scale
    return wide == narrow or (narrow, wide) in (
        (pl.Float32, pl.Float64),
        (pl.Categorical, pl.String),
    )


class Translator:
    """`schema` has the columns that a condition may name."""

    def __init__(self, schema: pl.Schema) -> None:
        self._schema = schema

    def conjuncts(self, predicate: pl.Expr) -> list[Term | UntranslatableError]:
        """Each condition that the predicate ANDs together, or why it has no translation."""
        try:
            root = _Node(predicate, json.loads(predicate.meta.serialize(format="json")))
            nodes = list(root.chain("and"))
        except _FAILURES:
            return [UntranslatableError("an expression that cannot be inspected")]
        return [self._conjunct(node) for node in nodes]

    def _conjunct(self, node: _Node) -> Term | UntranslatableError:
        try:
            return _expr.join("and", [self._term(node)])
        except _FAILURES:
            return UntranslatableError(str(node.expression))

    def _term(self, node: _Node) -> Term:
        return self._value(node).term

    def _value(self, node: _Node) -> _Value:
        if (constant := node.constant()) is not None:
            return _Value(_literals(constant)[0], constant.dtype)
        match node.form:
            case {"Column": str(name)} if name in self._schema:
                dtype = self._schema[name]
                return _Value(_expr.column(name, _kind_of(dtype)), dtype)
            case {"Function": {"input": [form], "function": {"StructExpr": {"FieldByName": name}}}}:
                return self._field(self._value(*node.inputs(form)), name)
            case {"Cast": {"expr": form}}:
                return self._cast(self._value(*node.inputs(form)), self._dtype(node))
        return _Value(self._condition(node), pl.Boolean())

    def _dtype(self, node: _Node) -> Any:
        return (
            pl.LazyFrame(schema=self._schema).select(node.expression).collect_schema().dtypes()[0]
        )

    def _field(self, struct: _Value, name: str) -> _Value:
        if not isinstance(struct.dtype, pl.Struct) or name not in struct.dtype.to_schema():
            raise UntranslatableError("an unknown field")
        dtype = struct.dtype.to_schema()[name]
        return _Value(_expr.field(struct.term, name, _kind_of(dtype)), dtype)

    def _cast(self, value: _Value, dtype: Any) -> _Value:
        if _holds_all(dtype, value.dtype):
            return _Value(value.term, dtype)
        if value.dtype.is_integer() and dtype == pl.Float64:
            return _Value(_expr.as_double(value.term), dtype)
        raise UntranslatableError("a cast")

    def _condition(self, node: _Node) -> Term:
        match node.form:
            case {"BinaryExpr": {"op": str(op)}} if op in _CONNECTIVES:
                connective = _CONNECTIVES[op]
                return _expr.join(connective, [*map(self._term, node.chain(connective))])
            case {"BinaryExpr": {"left": left, "op": str(op), "right": right}}:
                first, second = node.inputs(left, right)
                if op in _COMPARISONS:
                    return self._compare(first, _COMPARISONS[op], second)
                if op == "EqValidity":
                    return _expr.negate(self._compare(first, "is_distinct_from", second))
                if op == "Xor":
                    return _expr.join("!=", [self._term(first), self._term(second)])
            case {"Ternary": {"predicate": when, "truthy": then, "falsy": otherwise}}:
                then, otherwise, when = node.inputs(then, otherwise, when)
                return _expr.choose(*map(self._term, (when, then, otherwise)))
            case {"Function": {"input": [*forms], "function": function}}:
                return self._call(function, node.inputs(*forms))
        raise UntranslatableError("an unknown node")

    def _call(self, function: Any, inputs: list[_Node]) -> Term:
        terms = map(self._term, inputs)
        match function, inputs:
            case {"Boolean": "Not"}, [_]:
                return _expr.negate(*terms)
            case {"Boolean": "IsNull"}, [_]:
                return _expr.is_null(*terms)
            case {"Boolean": "IsNotNull"}, [_]:
                return _expr.is_not_null(*terms)
            case {"Boolean": "IsNan"}, [_]:
                return _expr.test("isnan", Kind.FLOAT, *terms)
            case {"Boolean": "IsNotNan"}, [_]:
                return _expr.negate(_expr.test("isnan", Kind.FLOAT, *terms))
            case {"Boolean": "AllHorizontal"}, [_, *_]:
                return _expr.join("and", [*terms])
            case {"Boolean": "AnyHorizontal"}, [_, *_]:
                return _expr.join("or", [*terms])
            case {"Boolean": {"IsBetween": {"closed": str(closed)}}}, [value, low, high]:
                above, below = _BOUNDS[closed]
                ends = [self._compare(value, above, low), self._compare(value, below, high)]
                return _expr.join("and", ends)
            case {"Boolean": {"IsIn": {"nulls_equal": bool(nulls_equal)}}}, [value, items]:
                return self._is_in(self._value(value), items.constant(), nulls_equal)
            case {"StringExpr": "StartsWith"}, [_, _]:
                return _expr.test("starts_with", Kind.TEXT, *terms)
            case {"StringExpr": "EndsWith"}, [_, _]:
                return _expr.test("ends_with", Kind.TEXT, *terms)
            case {"StringExpr": {"Contains": {"literal": is_literal}}}, [_, pattern] if (
                is_literal or _is_plain(pattern.constant())
            ):
                return _expr.test("contains", Kind.TEXT, *terms)
            case {"ListExpr": {"Contains": _}}, [items, value]:
                return _list_contains(self._value(items), value.constant())
        raise UntranslatableError("an unknown function")

    def _compare(self, left: _Node, operator: str, right: _Node) -> Term:
        if rounded := self._rounded_decimal(left, right):
            return _expr.compare(rounded[0], operator, rounded[1])
        first, second = self._value(left), self._value(right)
        _check_units(first.dtype, second.dtype)
        return _expr.compare(first.term, operator, second.term)

    def _rounded_decimal(self, left: _Node, right: _Node) -> tuple[Term, Term] | None:
        """Polars compares a decimal with a float as floats. For a short decimal that equals an
        exact comparison with the shortest digits of the float."""
        match left.form, right.form:
            case (
                {"Cast": {"expr": form, "dtype": {"Literal": "Float64"}}},
                {"Literal": {"Scalar": {"Float64": float(bound)}}},
            ) if math.isfinite(bound):
                term, dtype = self._value(*left.inputs(form))
                if isinstance(dtype, pl.Decimal) and dtype.precision <= _FLOAT64_DIGITS:
                    return term, Term(bound or 0, Kind.EXACT)
        return None

    def _is_in(self, value: _Value, lists: pl.Series | None, nulls_equal: bool) -> Term:
        if lists is None or not isinstance(lists.dtype, pl.List) or lists.has_nulls():
            raise UntranslatableError("a list that is not a constant")
        items = lists[0]
        _check_units(value.dtype, items.dtype)
        found = _expr.is_in(value.term, _literals(items.drop_nulls()))
        if not nulls_equal:
            return found
        if items.has_nulls():
            return _expr.join("or", [_expr.is_null(value.term), found])
        return _expr.join("and", [_expr.is_not_null(value.term), found])


def _check_units(first: Any, second: Any) -> None:
    if first.is_temporal() and first != second:
        raise UntranslatableError("times in different units or zones, which Polars may round")


def _is_plain(pattern: pl.Series | None) -> bool:
    """Whether a regular expression only stands for its own text."""
    text = None if pattern is None else pattern[0]
    return isinstance(text, str) and _PLAIN_PATTERN.fullmatch(text) is not None


def _list_contains(items: _Value, value: pl.Series | None) -> Term:
    if value is None or value.has_nulls() or items.dtype != pl.List(value.dtype):
        raise UntranslatableError("an item that is not a constant of the list's type")
    return _expr.condition("array_has", items.term.tree, _literals(value)[0].tree)
