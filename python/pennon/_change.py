"""The arguments of the calls that change rows and columns, as the library takes them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeGuard

from pennon import _native
from pennon._data import choice, consume
from pennon._errors import InvalidArgumentError
from pennon._optional import require
from pennon._result import _Stream

if TYPE_CHECKING:
    from pennon._types import ArrowSchema, Data, NewColumns


def settings(tag: str | None, compression: str = "fast") -> tuple[str | None, bool]:
    return tag, choice("compression", compression, ("fast", "small")) == 1


def pairs(mapping: Mapping[str, str], what: str) -> tuple[list[str], list[str]]:
    if not isinstance(mapping, Mapping):
        raise TypeError(f"expected a dict from columns to {what}, not {type(mapping).__name__}")
    for name, value in mapping.items():
        if not isinstance(value, str):
            raise TypeError(f"{name!r} needs {what} as a str, not {type(value).__name__}")
    return list(mapping), list(mapping.values())


def listed(names: str | Iterable[str]) -> Iterable[str]:
    return [names] if isinstance(names, str) else names


def condition(rule: bool | str) -> str | None:
    return rule if isinstance(rule, str) else None


def with_same_keys(data: Any) -> Data:
    """A key that only some dicts have would be null in the others, and erase the table's values."""

    def checked() -> Iterator[Any]:
        keys = None
        for row in data:
            if isinstance(row, Mapping):
                keys = set(row) if keys is None else keys
                if odd := keys.symmetric_difference(row):
                    raise InvalidArgumentError(
                        f"only some of the rows have {min(map(repr, odd))}; give all the same keys"
                    )
            yield row

    is_plain = isinstance(data, list | tuple | Iterator) and not hasattr(data, "__arrow_c_stream__")
    return checked() if is_plain else data


def add_columns(
    dataset: _native.DatasetHandle,
    columns: NewColumns,
    reads: Iterable[str] | None,
    schema: ArrowSchema | None,
    batch_size: int | None,
    replace: bool,
    files: tuple[str | None, bool],
) -> _native.DatasetHandle:
    names: list[str] = []
    values: list[str] = []
    function = None
    if isinstance(columns, Mapping):
        names, values = pairs(columns, "SQL")
    elif callable(columns):
        function = _on_streams(columns, schema)
    elif schema is None and _is_schema(columns):
        schema = columns
    else:
        raise TypeError(
            f"columns must be a dict of SQL, a function or one schema, not {type(columns).__name__}"
        )
    reads = None if reads is None else listed(reads)
    return _native.add_columns(
        dataset, names, values, schema, function, reads, batch_size, replace, files
    )


def _is_schema(columns: object) -> TypeGuard[ArrowSchema]:
    """Data, such as a query, may have a schema too, and its values would be passed over."""
    return hasattr(columns, "__arrow_c_schema__") and not hasattr(columns, "__arrow_c_stream__")


def _on_streams(
    function: Callable[[Any], Data], schema: ArrowSchema | None
) -> Callable[[object], object]:
    pa = require("pyarrow", "adding columns with a function")

    def call(rows: object) -> object:
        reader = pa.RecordBatchReader.from_stream(_Stream(rows))
        batch = next(reader, None)
        result = function(pa.RecordBatch.from_pylist([], reader.schema) if batch is None else batch)
        table = consume(result, lambda: schema, lambda stream: pa.table(_Stream(stream)))
        return table.__arrow_c_stream__()

    return call
