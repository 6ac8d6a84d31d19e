"""Evaluates, under the host's rules, the filters of DuckDB and DataFusion that were not pushed.

pyarrow's own evaluation would not do: there NaN is unordered, IN is never null, and lists and
structs do not compare. So values are turned into keys whose order is the host's.
"""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pennon._arrow_expression import CONNECTIVES, Call, Column, FloatOrder, Literal, Node
from pennon._errors import UnsupportedError

_COMPARISONS = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}


class Evaluator:
    def __init__(self, batch: Any, floats: FloatOrder) -> None:
        self._batch = batch
        self._floats = floats

    def values(self, node: Node) -> Any:
        """An array with a value for each row."""
        match node:
            case Literal(value):
                return _plain(pa.repeat(value, self._batch.num_rows))
            case Column([name, *fields]):
                column = self._batch[name]
                return _plain(pc.struct_field(column, fields) if fields else column)
            case Call(function, arguments) if function in CONNECTIVES:
                return functools.reduce(getattr(pc, function), map(self.values, arguments))
            case Call(function, [left, right]) if function in _COMPARISONS:
                return self._compare(function, self.values(left), self.values(right))
            case Call("is_in", [operand], options):
                return self._is_in(self.values(operand), _plain(options["value_set"].values))
            case Call("is_null", [operand], options):
                return pc.is_null(self.values(operand), nan_is_null=options["nan_is_null"].as_py())
            case Call(function, arguments, None):
                return pc.call_function(function, [*map(self.values, arguments)])
        raise UnsupportedError(f"the host's filter has an unknown node, {node}", "filter")

    def _compare(self, function: str, left: Any, right: Any) -> Any:
        if pa.types.is_null(left.type):
            return pa.nulls(len(left), pa.bool_())
        if pa.types.is_nested(left.type):
            holds = _COMPARISONS[function]
            pairs = zip(_nested_keys(left), _nested_keys(right), strict=True)
            return pa.array([holds(a, b) if a and b else None for a, b in pairs], pa.bool_())
        if pa.types.is_floating(left.type):
            type = left.type if left.type == right.type else pa.float64()
            left, right = self._float_keys(left.cast(type)), self._float_keys(right.cast(type))
        return pc.call_function(function, [left, right])

    def _is_in(self, values: Any, items: Any) -> Any:
        items = items.cast(values.type)
        if pa.types.is_floating(values.type):
            keys = _total_order if self._floats.signed_nans else self._float_keys
            values, items = keys(values), keys(items)
        found = pc.is_in(values, items.drop_null())
        not_found = pa.scalar(None if items.null_count else False, pa.bool_())
        return pc.if_else(pc.is_valid(values), pc.or_kleene(found, not_found), None)

    def _float_keys(self, floats: Any) -> Any:
        if not self._floats.signed_nans:
            floats = pc.if_else(pc.is_nan(floats), pa.scalar(math.nan, floats.type), floats)
        keys = _total_order(floats)
        return keys if self._floats.signed_zeros else pc.if_else(pc.equal(keys, -1), 0, keys)


def _nested_keys(array: Any) -> list[tuple[Any, ...]]:
    """A tuple for each value. That of a null is empty, which sorts first, as in DataFusion.
    DuckDB does not hand over comparisons of nested values."""
    array = _plain(array)
    if pa.types.is_struct(array.type):
        fields = array.flatten() or [pa.nulls(len(array))]
        keys: Any = zip(*map(_nested_keys, fields), strict=True)
    elif pa.types.is_nested(array.type):
        keys = [_nested_keys(items.values) if items.is_valid else None for items in array]
    elif pa.types.is_floating(array.type):
        keys = _total_order(array).to_pylist()  # here -0.0 is below 0.0
    elif pa.types.is_temporal(array.type):
        keys = [time.value for time in array]
    else:
        keys = array.to_pylist()
    valid = array.is_valid().to_pylist()
    return [(key,) if is_valid else () for key, is_valid in zip(keys, valid, strict=True)]


def _total_order(floats: Any) -> Any:
    """Integers in IEEE 754's total order, from -NaN to NaN; -0.0 is -1. Arithmetic or a cast on
    the floats would change the bits of some NaNs."""
    width = floats.type.bit_width
    bits = floats.view(f"int{width}")
    return pc.if_else(pc.less(bits, 0), pc.bit_wise_xor(bits, 2 ** (width - 1) - 1), bits)


def _plain(array: Any) -> Any:
    if isinstance(array, pa.ExtensionArray):
        return _plain(array.storage)
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
