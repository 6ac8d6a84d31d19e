"""Whatever a write takes, as an Arrow stream."""

from __future__ import annotations

import sys

from pennon._errors import InvalidArgumentError, SchemaMismatchError
from pennon._optional import require

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any, TypeVar

    from pennon._types import ArrowSchema, Data

    _Result = TypeVar("_Result")
    _FindSchema = Callable[[], ArrowSchema | None]


def choice(name: str, value: object, choices: tuple[str, ...]) -> int:
    """The position of an argument's value among those that it may have."""
    if value not in choices:
        listed = ", ".join(map(repr, choices[:-1]))
        raise InvalidArgumentError(f"{name} must be {listed} or {choices[-1]!r}, not {value!r}")
    return choices.index(value)


def file_settings(
    tag: str | None, compression: str, most_rows: int | None, most_bytes: int | None
) -> tuple[str | None, bool, int | None, int | None]:
    return tag, choice("compression", compression, ("fast", "small")) == 1, most_rows, most_bytes


def consume(data: Data, find_schema: _FindSchema, write: Callable[[object], _Result]) -> _Result:
    """Calls `write` with the capsule of a stream of `data`.

    `find_schema` gives the table's, if there is one, for Python objects that have no Arrow type.
    A stream can only say that it failed, so what the data's own code raises is kept for the caller.
    """
    from functools import cache

    failures: list[BaseException] = []
    stream = _stream_of(data, cache(find_schema), failures).__arrow_c_stream__()
    try:
        return write(stream)
    except Exception:
        if not failures:
            raise
    raise failures.pop()


def _is_a(data: object, module: str, name: str) -> bool:
    """Without importing the module: if nobody has, nothing is of its types."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def _stream_of(data: Any, find_schema: _FindSchema, failures: list[BaseException]) -> Any:
    from collections.abc import Iterable, Mapping

    if _is_a(data, "pandas", "DataFrame"):
        from pennon._frames import table_of_pandas

        return table_of_pandas(data, find_schema())
    if _is_a(data, "polars", "DataFrame"):
        return _from_polars(data, find_schema)
    if _is_a(data, "polars", "LazyFrame"):
        return data.collect_batches(engine="streaming", lazy=True)
    if _is_a(data, "pyarrow.dataset", "Dataset"):
        data = data.scanner()
    if _is_a(data, "pyarrow.dataset", "Scanner"):
        data = data.to_reader()
    if _is_a(data, "pyarrow", "RecordBatchReader"):
        return _reader_of(data.schema, data, failures)
    if hasattr(data, "__arrow_c_stream__"):
        return data
    if isinstance(data, Mapping):
        from pennon._objects import table_of_columns

        return table_of_columns(data, find_schema())
    if isinstance(data, Iterable) and not isinstance(data, str | bytes):
        return _from_items(iter(data), find_schema, failures)
    raise TypeError(
        "data must be an Arrow stream, such as a table or a frame, or an iterable of batches or "
        f"dicts, not {type(data).__name__}"
    )


def _from_polars(frame: Any, find_schema: _FindSchema) -> Any:
    """Without pyarrow it is written as any Arrow stream is."""
    from importlib.util import find_spec

    if not find_spec("pyarrow") or (schema := find_schema()) is None:
        return frame
    from pennon._frames import fit

    return fit(sys.modules["pyarrow"].table(frame), schema)


def _from_items(
    items: Iterator[Any], find_schema: _FindSchema, failures: list[BaseException]
) -> Any:
    from collections.abc import Mapping
    from itertools import chain, islice

    pa = require("pyarrow", "writing an iterable")
    first = [*islice(items, 1)]
    if not first or isinstance(first[0], Mapping):
        from pennon._objects import table_of_rows

        return table_of_rows([*first, *items], find_schema())

    def batches_of(item: Any) -> Any:
        if not hasattr(item, "__arrow_c_stream__"):
            raise TypeError(
                f"the items must be all batches or all dicts, not {type(item).__name__}"
            )
        return pa.RecordBatchReader.from_stream(_stream_of(item, find_schema, failures))

    head = batches_of(first.pop())
    rest = chain.from_iterable(map(batches_of, items))
    return _reader_of(head.schema, chain(head, rest), failures)


def _reader_of(schema: Any, batches: Iterable[Any], failures: list[BaseException]) -> Any:
    """pyarrow exports a batch of another schema unchecked, and its bytes would be misread."""

    def checked() -> Iterator[Any]:
        try:
            for batch in batches:
                if not batch.schema.equals(schema):
                    raise SchemaMismatchError(
                        f"a batch has the columns {_describe(batch.schema)}, but the data began "
                        f"with {_describe(schema)}"
                    )
                yield batch
        except GeneratorExit:
            raise
        except BaseException as failure:
            failures.append(failure)
            raise

    return sys.modules["pyarrow"].RecordBatchReader.from_batches(schema, checked())


def _describe(schema: Any) -> str:
    return ", ".join(f"{f.name}: {f.type}{'' if f.nullable else ' not null'}" for f in schema)
