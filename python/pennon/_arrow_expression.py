"""Reads a pyarrow Expression, which is how DuckDB and DataFusion hand over a filter.

pyarrow has no way to walk one, but pickles it as an Arrow IPC file. The file's columns hold the
literals and the functions' options, and its schema's metadata lists the nodes in prefix order:

    call=is_in  nested_field_ref=2  field_ref=a  field_ref=b  options=0  end=is_in
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from pennon._errors import UnsupportedError

CONNECTIVES = {"and_kleene": "and", "or_kleene": "or"}
_DEFAULT_OPTIONS = {"is_null": {"nan_is_null": pa.scalar(False)}}  # for a call that names none


class FloatOrder(NamedTuple):
    """What a host means by comparing floats. The default is Pennon's order, and DuckDB's."""

    signed_nans: bool = False  # a NaN with its sign bit set is the least, and IN compares bits
    signed_zeros: bool = False  # -0.0 is below 0.0


@dataclass
class Column:
    path: list[str]


@dataclass
class Literal:
    value: Any  # a pyarrow scalar


@dataclass
class Call:
    """A run of ANDs, or of ORs, is one call."""

    function: str
    arguments: list[Node] = field(default_factory=list)
    options: Any = None  # a struct scalar


Node: TypeAlias = Column | Literal | Call


def conjuncts(expression: Any) -> list[Node]:
    """The conditions that `expression` ANDs together."""
    if isinstance(expression, pa.Scalar):  # what DataFusion sends for a constant
        return [Literal(expression)]
    _, (payload,) = expression.__reduce__()
    file = pa.ipc.open_file(payload)
    values = file.get_batch(0)
    entries = _metadata(file.schema)
    open_calls = [Call("and_kleene")]
    for key, text in entries:
        call = open_calls[-1]
        if key == "call":
            open_calls.append(Call(text, options=_DEFAULT_OPTIONS.get(text)))
        elif key == "end":
            parent = open_calls[-2]
            is_run = call.function in CONNECTIVES and call.function == parent.function
            parent.arguments += call.arguments if is_run else [call]
            open_calls.pop()
        elif key == "options":
            call.options = values.column(int(text))[0]
        elif key == "literal":
            call.arguments.append(Literal(values.column(int(text))[0]))
        elif key == "field_ref":
            call.arguments.append(Column([text]))
        elif key == "nested_field_ref":
            call.arguments.append(Column([next(entries)[1] for _ in range(int(text))]))
        else:
            raise UnsupportedError(f"the host's filter has an unknown node, {key}", "filter")
    return open_calls[0].arguments


def walk(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Call):
        for argument in node.arguments:
            yield from walk(argument)


def _metadata(schema: Any) -> Iterator[tuple[str, str]]:
    """The entries in order, from the schema's flatbuffer. Schema.metadata drops repeated keys."""
    data = schema.serialize().to_pybytes()[8:]  # after the message's marker and length

    def number(layout: str, at: int) -> int:
        return int(struct.unpack_from(layout, data, at)[0])

    def follow(at: int) -> int:
        return at + number("<I", at)

    def member(table: int, index: int) -> int:
        vtable = table - number("<i", table)
        return follow(table + number("<H", vtable + 4 + 2 * index))

    def text(at: int) -> str:
        return str(data[at + 4 : at + 4 + number("<I", at)], "utf-8")

    header, custom_metadata, key, value = 2, 2, 0, 1
    entries = member(member(follow(0), header), custom_metadata)
    for i in range(number("<I", entries)):
        entry = follow(entries + 4 + 4 * i)
        yield text(member(entry, key)), text(member(entry, value))
