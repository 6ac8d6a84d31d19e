"""What a repr shows of a dataset or a query: its columns, and the start of their values."""

from __future__ import annotations

import contextlib
import html
import threading
from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from pennon import _native
from pennon._errors import CancelledError, Error
from pennon._schema import Schema

if TYPE_CHECKING:
    from pennon._query import Query

_ROWS, _COLUMNS = 5, 40
_LINE_WIDTH, _NAME_WIDTH, _VALUE_WIDTH = 100, 32, 40
_PATIENCE = 2.0  # seconds; a debugger or a log may ask for a repr, and must not wait for a scan


class Preview:
    """`first_rows` gives a query for at least that many rows of the first columns. It may be None,
    if reading would use the rows up."""

    def __init__(
        self, schema: Schema, first_rows: Callable[[list[str], int], Query] | None
    ) -> None:
        names = schema.names
        self._names = [_cut(name, _NAME_WIDTH) for name in names[:_COLUMNS]]
        types = _native.schema_types(schema.__arrow_c_schema__())[:_COLUMNS]
        self._types = [_cut(type, _VALUE_WIDTH) for type in types]
        self._rows: list[list[str]] = []
        self._notes = [f"and {len(names) - _COLUMNS} more columns"] if names[_COLUMNS:] else []
        self.row_count: int | None = None  # if the read came to their end
        if first_rows is None or not find_spec("pyarrow"):
            return
        try:
            self._read(first_rows(names[:_COLUMNS], _ROWS + 1))
        except CancelledError:
            self._notes.append("reading the first rows takes a while")
        except Error as error:
            self._notes.append(_cut(f"the rows cannot be read: {error}", 4 * _LINE_WIDTH))

    def _read(self, query: Query) -> None:
        batches: Any = query.to_batches()
        timer = threading.Timer(_PATIENCE, query.cancel)
        with contextlib.closing(batches):
            timer.start()
            try:
                for batch in batches:
                    columns = batch.columns[: len(self._names)]
                    for row in range(batch.num_rows):
                        if len(self._rows) == _ROWS:
                            return
                        self._rows.append([_cut(_show(c[row]), _VALUE_WIDTH) for c in columns])
            finally:
                timer.cancel()
                timer.join()
        self.row_count = len(self._rows)

    def text(self, title: str) -> str:
        """A line for each column, so that a wide table stays readable."""
        lines = [f"<{title}>"]
        name_width = max(map(len, self._names), default=0)
        type_width = max(map(len, self._types), default=0)
        for i, (name, type) in enumerate(zip(self._names, self._types, strict=True)):
            values = [row[i] for row in self._rows]
            if values and self.row_count is None:
                values.append("...")
            room = max(_LINE_WIDTH - name_width - type_width - 6, _VALUE_WIDTH)
            start = _cut(", ".join(values), room)
            lines.append(f"  {name:{name_width}}  {type:{type_width}}  {start}".rstrip())
        return "\n".join([*lines, *(f"  ({note})" for note in self._notes)])

    def html(self, title: str) -> str:
        more = [["..."] * len(self._names)] if self._rows and self.row_count is None else []
        head = _html_row("th", self._names) + _html_row("td", self._types)
        body = "".join(_html_row("td", row) for row in self._rows + more)
        caption = _html_text("; ".join([title, *self._notes]))
        return (
            f"<div><p>{caption}</p><table><thead>{head}</thead><tbody>{body}</tbody></table></div>"
        )


def counted(rows: int) -> str:
    return f"{rows:,} row{'' if rows == 1 else 's'}"


def _cut(text: str, width: int) -> str:
    """Control characters are spelled out, so that no terminal obeys them."""
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[: width + 1])
    return text if len(text) <= width else text[: width - 3] + "..."


def _html_text(text: str) -> str:
    """Notebooks typeset what stands between dollar signs, except in code."""
    return f"<code>{html.escape(text)}</code>"


def _html_row(tag: str, cells: list[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{_html_text(cell)}</{tag}>' for cell in cells)}</tr>"


def _show(scalar: Any) -> str:
    import pyarrow as pa

    if not scalar.is_valid:
        return "null"
    if isinstance(scalar, pa.ExtensionScalar | pa.DictionaryScalar):
        return _show(scalar.value)
    if isinstance(scalar, pa.ListScalar):
        items = scalar.values
        return f"[{', '.join([*map(_show, items[:3]), *['...'] * (len(items) > 3)])}]"
    if isinstance(scalar, pa.StructScalar):
        fields = (f"{field.name}: {_show(scalar[i])}" for i, field in enumerate(scalar.type))
        return f"{{{', '.join(fields)}}}"
    if isinstance(scalar, pa.StringScalar):
        return repr(scalar.as_py()[:_VALUE_WIDTH])
    if isinstance(scalar, pa.BinaryScalar):
        return repr(bytes(memoryview(scalar.as_buffer())[:_VALUE_WIDTH]))
    if pa.types.is_floating(scalar.type):
        return f"{float(scalar.as_py()):.6g}"
    try:
        return str(scalar.as_py())
    except (ValueError, OverflowError, LookupError):  # a time that Python cannot hold
        return str(scalar.value)
