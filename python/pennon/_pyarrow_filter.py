"""Translates a pyarrow Expression that a user gives as a filter, with the meaning that it has in
pyarrow: a NaN is neither above nor below anything, and isin() is never null."""

from __future__ import annotations

import math
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset

from pennon import _expr, _native
from pennon._arrow_expression import Call, Column, FloatOrder, Literal, Node, conjuncts, walk
from pennon._arrow_filter import COMPARISONS, _Translator
from pennon._dataset import Dataset
from pennon._errors import InvalidArgumentError, UnsupportedError
from pennon._expr import Kind, Term, UntranslatableError
from pennon._source import source_of

_MATCHES = {"starts_with": "starts_with", "ends_with": "ends_with", "match_substring": "contains"}
_ARITHMETIC = {
    name + checked: operator
    for name, operator in {
        "add": "+",
        "subtract": "-",
        "multiply": "*",
        "divide": "/",
        "negate": "negate",
        "abs": "abs",
    }.items()
    for checked in ("", "_checked")
}
_TIME_PARTS = ("year", "quarter", "month", "day", "hour", "minute")
_SQL_TYPES = {
    "float": "float",
    "double": "double",
    **{
        f"{u}int{bits}": name + (u and " unsigned")
        for bits, name in {8: "tinyint", 16: "smallint", 32: "int", 64: "bigint"}.items()
        for u in ("", "u")
    },
}


def translate(dataset: Dataset, expression: Any, name: str) -> _native.FilterHandle | None:
    source = source_of(dataset, {})
    types = {field.name: field.type for field in pa.schema(source.schema)}
    try:
        nodes = conjuncts(expression)
        for node in (part for conjunct in nodes for part in walk(conjunct)):
            if isinstance(node, Column) and node.path[0] not in types:
                raise InvalidArgumentError(
                    f"the {name} names no column of the table: {node.path[0]!r}"
                )
        translator = _ExactTranslator(types, FloatOrder())
        conditions = [_expr.join("and", [translator.term(node)]) for node in nodes]
    except KeyError as error:
        raise InvalidArgumentError(f"the {name} names an unknown field: {error}") from None
    except (UntranslatableError, RecursionError, pa.ArrowNotImplementedError) as error:
        raise UnsupportedError(
            f"the {name} has no exact translation, because of {error}. Write it in SQL",
            "filter",
        ) from None
    return _native.plan_filter(source.query([], conditions)._plan)


def _is_nan(term: Term) -> Term:
    return _expr.test("isnan", Kind.FLOAT, term)


class _ExactTranslator(_Translator):
    def term(self, node: Node) -> Term:
        match node:
            case Call("is_in", [operand], options) if not options["null_matching_behavior"].as_py():
                return self._is_among(operand, options["value_set"].values)
            case Call("is_null", [operand], options) if options["nan_is_null"].as_py():
                term = self.term(operand)
                nan = [_is_nan(term)] if term.kind is Kind.FLOAT else []
                return _expr.join("or", [_expr.is_null(term), *nan])
            case Call(function, [operand], options) if (
                function in _MATCHES and not options["ignore_case"].as_py()
            ):
                pattern = _expr.literal(Kind.TEXT, options["pattern"].cast(pa.string()).as_py())
                return _expr.test(_MATCHES[function], Kind.TEXT, self.term(operand), pattern)
            case Call(function) if function in _ARITHMETIC:
                return self._arithmetic(node)
            case Call("utf8_length", [operand]) if self.term(operand).kind is Kind.TEXT:
                return Term(("length", self.term(operand).tree), Kind.EXACT)
            case Call(part, [operand]) if part in _TIME_PARTS:
                return Term(("date_part", part, self.term(operand).tree), Kind.EXACT)
            case Call("and_kleene" | "or_kleene" | "invert" | "is_valid" | "is_null" | "is_nan"):
                pass
            case Call(function) if function not in COMPARISONS:
                raise UntranslatableError(f"the function {function}")
        return super().term(node)

    def _type(self, node: Node) -> Any:
        if isinstance(node, Literal):
            return node.value.type
        if isinstance(node, Call):
            if node.function in _ARITHMETIC:
                return self._result_type(node)
            return pa.int64() if node.function in (*_TIME_PARTS, "utf8_length") else pa.bool_()
        type = self._types[node.path[0]]
        for name in node.path[1:]:
            type = type.field(name).type
        return type

    def _result_type(self, call: Call) -> Any:
        """pyarrow is asked, since it goes by the values of literals too."""
        fields, operands = [], []
        for name, node in zip("ab", call.arguments, strict=False):
            fields.append((name, self._type(node)))
            operands.append(pc.scalar(node.value) if isinstance(node, Literal) else pc.field(name))
        value = getattr(pc, call.function)(*operands)
        nothing = pyarrow.dataset.dataset(pa.schema(fields).empty_table())
        return nothing.scanner({"value": value}).projected_schema.types[0]

    def _arithmetic(self, call: Call) -> Term:
        """It is done in 64 bits and then narrowed, so it fails where pyarrow would wrap around."""
        operands = [self.term(node).tree for node in call.arguments]
        type = self._result_type(call)
        given = [self._type(node) for node in call.arguments]
        if not all(str(each) in _SQL_TYPES for each in (type, *given)):
            raise UntranslatableError(f"arithmetic on {' and '.join(map(str, given))}")
        kind = Kind.FLOAT if pa.types.is_floating(type) else Kind.EXACT
        if kind is Kind.FLOAT:
            operands = [("cast", operand, "double") for operand in operands]
        return Term(("cast", (_ARITHMETIC[call.function], *operands), _SQL_TYPES[str(type)]), kind)

    def _beside(self, node: Node, other: Node) -> Term:
        """An integer that meets a float becomes one. Where that would round it, pyarrow fails."""
        term = self.term(node)
        self.term(other)  # so that its path is known to be sound
        if not pa.types.is_integer(self._type(node)) or not pa.types.is_floating(self._type(other)):
            return term
        return _expr.as_double(term)

    def _compare(self, left: Node, operator: str, right: Node) -> Term:
        if operator == "!=":
            return _expr.negate(self._compare(left, "=", right))
        first, second = self._beside(left, right), self._beside(right, left)
        compared = _expr.compare(first, operator, second)
        if first.kind is not Kind.FLOAT:
            return compared
        unknown = [
            term
            for node, term in ((left, first), (right, second))
            if not isinstance(node, Literal)
            or not node.value.is_valid
            or math.isnan(node.value.as_py())
        ]
        if not unknown:
            return compared
        ordered = _expr.negate(_expr.join("or", [*map(_is_nan, unknown)]))
        nulls = [*map(_expr.is_null, unknown)] if len(unknown) > 1 else []
        return _expr.join("and", [compared, _expr.join("or", [ordered, *nulls])])

    def _is_among(self, operand: Node, values: Any) -> Term:
        term, items = self.term(operand), values.drop_null()
        if term.kind is Kind.FLOAT and len(items):
            numbers = items.to_pylist()
            is_number = pa.types.is_integer(items.type) or pa.types.is_floating(items.type)
            # pyarrow compares their bits, after rounding the values to the column's type.
            if not is_number or 0 in numbers or any(map(math.isnan, numbers)):
                raise UntranslatableError("isin() of floats with a zero, a NaN or another type")
            items = items.cast(self._type(operand), safe=False)
            if items.to_pylist() != numbers:
                raise UntranslatableError("isin() with a value that the column cannot hold")
        found = self._is_in(term, items)
        if values.null_count:
            return _expr.join("or", [_expr.is_null(term), found])
        return _expr.join("and", [_expr.is_not_null(term), found])
