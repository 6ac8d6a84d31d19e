"""The batches of one epoch of training."""

from __future__ import annotations

from pennon import _native
from pennon._result import Result

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    import pyarrow as pa

    from pennon._dataset.base import Base
    from pennon._types import Blobs, Columns, Filter


class Loader(Result):
    """An iterable of record batches, with a length; see Dataset.loader().

    Each pass over it gives the same batches, in any process to which it is forked or pickled.
    """

    __module__ = "pennon"

    def __init__(
        self,
        dataset: Base,
        batch_size: int,
        columns: Columns | None,
        blobs: Blobs,
        filter: Filter | None,
        order: _native._Order,
    ) -> None:
        super().__init__()
        if hasattr(columns, "__next__"):  # it is needed again for a pickle
            columns = [*(columns or ())]
        self._arguments = dataset, batch_size, columns, blobs, filter, order
        request = dataset._request(columns, None, batch_size, blobs)
        self._handle, self._length = _native.open_loader(request, dataset._filter(filter), order)

    def _prepare(self) -> _native.RunHandle:
        return _native.execute_loader(self._handle)

    def __arrow_c_schema__(self) -> object:
        return _native.run_schema(self._prepare())

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return self.to_batches()

    def __len__(self) -> int:
        return self._length

    def __reduce__(self) -> tuple[object, ...]:
        return Loader, self._arguments

    def __repr__(self) -> str:
        return f"<pennon.Loader {self.schema.names}, batches: {self._length}>"
