"""The ways of reading rows."""

from __future__ import annotations

from pennon import _native
from pennon._errors import UnsupportedError
from pennon._optional import require
from pennon._schema import Schema

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    import pandas as pd
    import polars as pl
    import pyarrow as pa

    from pennon._types import Counters

# The PENNON_LAYOUT_ flags of pennon/stream.h.
STRING_VIEWS, DICTIONARIES, DECIMAL64 = 1, 2, 4


class Result:
    """Rows that are read when they are asked for, as often as they are."""

    def __init__(self) -> None:
        self._latest_run: _native.RunHandle | None = None
        self._runs: set[_native.RunHandle] = set()  # all that may still be under way

    def _prepare(self) -> _native.RunHandle:
        raise NotImplementedError

    def _prepare_in(self, layouts: int) -> _native.RunHandle:
        """A run in the `layouts` that it can give. Its own schema says which those are."""
        return self._prepare()

    def _may_fit_without_views(self, error: UnsupportedError) -> bool:
        """After a read in views failed. They hold under 2 GiB of a row, and large_string more."""
        return False

    def __arrow_c_schema__(self) -> object:
        raise NotImplementedError

    def _start(self, layouts: int = 0) -> _native.RunHandle:
        if self._runs:
            # Each step is atomic, so threads that start runs together lose none.
            self._runs.difference_update([*filter(_native.has_ended, [*self._runs])])
        run = self._latest_run = self._prepare_in(layouts)
        self._runs.add(run)
        return run

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        # The protocol leaves it to the consumer to cast, if it asked for another schema.
        return _native.export(self._start())

    def _stream(self, layouts: int) -> _Stream:
        """One read, for a host that takes `layouts` for the types in `schema`."""
        return _Stream(_native.export(self._start(layouts)))

    @property
    def schema(self) -> Schema:
        """The columns of the result."""
        return Schema(self.__arrow_c_schema__)

    def to_arrow(self) -> pa.Table:
        """Reads the whole result into a pyarrow table."""
        reader = require("pyarrow", "to_arrow()").RecordBatchReader
        return reader.from_stream(_Stream(_native.collect(self._start()))).read_all()

    def to_polars(self) -> pl.DataFrame:
        """Reads the whole result into a Polars frame. pyarrow is not needed."""
        frame: type[pl.DataFrame] = require("polars", "to_polars()").DataFrame
        try:
            return frame(_Stream(_native.collect(self._start(STRING_VIEWS))))
        except UnsupportedError as error:
            if not self._may_fit_without_views(error):
                raise
        return frame(_Stream(_native.collect(self._start())))

    def to_pandas(self, **options: Any) -> pd.DataFrame:
        """Reads the whole result into a pandas frame. `options` go to pyarrow.Table.to_pandas()."""
        require("pandas", "to_pandas()")
        require("pyarrow", "to_pandas()")
        return self.to_arrow().to_pandas(**options)

    def to_numpy(self) -> dict[str, Any]:
        """Reads the whole result into a NumPy array for each column, which may be read-only.

        Vectors are 2-D, and tensors have their shape after the rows. Numbers with nulls are masked.
        """
        require("numpy", "to_numpy()")
        require("pyarrow", "to_numpy()")
        from pennon._numpy import arrays_of

        return arrays_of(self.to_arrow())

    def to_batches(self) -> Iterator[pa.RecordBatch]:
        """Reads the result batch by batch, in bounded memory."""
        reader = require("pyarrow", "to_batches()").RecordBatchReader
        run = self._start()
        return _read_batches(reader.from_stream(_Stream(_native.export(run))), run)

    def cancel(self) -> None:
        """Ends, with CancelledError, the reads of these rows that are under way on any thread.

        A read that starts later is not affected.
        """
        for run in [*self._runs]:
            _native.cancel(run)

    @property
    def counters(self) -> Counters | None:
        """What the latest read has done so far; None before the first."""
        return None if self._latest_run is None else _native.counters(self._latest_run)


class _Stream:
    """Offers a capsule in the way that other libraries take one."""

    __slots__ = ("_capsule",)

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._capsule


def _read_batches(reader: pa.RecordBatchReader, run: _native.RunHandle) -> Iterator[pa.RecordBatch]:
    with reader:
        try:
            yield from reader
            return
        except Exception as error:
            failure = error
    # Outside the handler, so that pyarrow's copy of the message is not shown above ours.
    _native.raise_failure(run)
    raise failure
