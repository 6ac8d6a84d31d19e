"""One value of a blob column as a file."""

from __future__ import annotations

import io
from _thread import allocate_lock

from pennon import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


class Blob(io.RawIOBase):
    """A read-only, seekable binary file; see Dataset.blob(). `size` is its length in bytes.

    Each read goes to storage. For many small ones, wrap it in io.BufferedReader.
    """

    __module__ = "pennon"

    def __init__(self, handle: _native.BlobHandle) -> None:
        self._handle: _native.BlobHandle | None = handle
        self._lock = allocate_lock()
        self._position = 0
        self.size = _native.blob_size(handle)

    def _open_handle(self) -> _native.BlobHandle:
        handle = self._handle
        if handle is None:
            raise ValueError("I/O operation on a closed blob")
        return handle

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        with self._lock:
            self._open_handle()
            origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self.size}
            if whence not in origins:
                raise ValueError(f"whence must be 0, 1 or 2, not {whence!r}")
            if not hasattr(offset, "__index__"):
                raise TypeError(f"offset must be an integer, not {type(offset).__name__}")
            position = origins[whence] + offset.__index__()
            if position < 0:
                raise ValueError(f"cannot seek to {position}, before the start of the blob")
            self._position = position
            return position

    def read(self, size: int | None = -1, /) -> bytes:
        """Returns `size` bytes, or all that are left if they are fewer or `size` is negative."""
        with self._lock:
            handle = self._open_handle()
            left = max(self.size - self._position, 0)
            count = left if size is None or size < 0 else min(size, left)
            data = _native.read_blob(handle, self._position, count) if count else b""
            self._position += len(data)
            return data

    def readall(self) -> bytes:
        return self.read()

    def readinto(self, buffer: WriteableBuffer, /) -> int:
        view = memoryview(buffer).cast("B")
        data = self.read(len(view))
        view[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._handle = None
        super().close()

    def __repr__(self) -> str:
        return f"<pennon.Blob of {self.size} bytes>"
