"""Blob columns: making them, and reading their values as files."""

from __future__ import annotations

import io
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import pyarrow as pa

import pennon
from pennon.lance._refusals import refuse, refuse_others

if TYPE_CHECKING:
    from pennon._types import Rows

_EXTENSION = "lance.blob.v2"
_STORAGE = pa.struct(
    {"data": pa.large_binary(), "uri": pa.string(), "position": pa.uint64(), "size": pa.uint64()}
)
_BUFFER_SIZE = 512 << 10


class _BlobType(pa.ExtensionType):  # type: ignore[misc]
    """It is not registered with pyarrow, since pylance's could then not be."""

    def __init__(self) -> None:
        super().__init__(_STORAGE, _EXTENSION)

    def __arrow_ext_serialize__(self) -> bytes:
        return b""

    @classmethod
    def __arrow_ext_deserialize__(cls, storage: pa.DataType, serialized: bytes) -> _BlobType:
        return cls()


@dataclass(frozen=True)
class Blob:
    """A value for blob_array(): bytes, or a file or a range of one."""

    data: bytes | None = None
    uri: str | None = None
    position: int | None = None
    size: int | None = None

    @staticmethod
    def from_bytes(data: bytes | bytearray | memoryview) -> Blob:
        return Blob(bytes(data))

    @staticmethod
    def from_uri(uri: str, position: int | None = None, size: int | None = None) -> Blob:
        return Blob(None, uri, position, size)

    @staticmethod
    def empty() -> Blob:
        return Blob(b"")


def blob_field(name: str, *, nullable: bool = True, **others: object) -> pa.Field:
    """The field of a blob column."""
    refuse_others("blob_field()", others)
    return pa.field(name, _BlobType(), nullable=nullable)


def blob_array(values: Iterable[bytes | bytearray | memoryview | str | Blob | None]) -> pa.Array:
    """A blob column of bytes, or of the URIs of files that hold them."""
    rows = [None if value is None else _row_of(value) for value in values]
    return pa.ExtensionArray.from_storage(_BlobType(), pa.array(rows, _STORAGE))


def _row_of(value: object) -> dict[str, object]:
    if isinstance(value, Blob):
        return asdict(value)
    return {"uri" if isinstance(value, str) else "data": value}


class BlobFile(io.BufferedReader):
    """One blob as a read-only, seekable file."""

    def __init__(self, blob: pennon.Blob, buffer_size: int = _BUFFER_SIZE) -> None:
        super().__init__(blob, max(1, min(buffer_size, blob.size)))
        self._size = blob.size

    def size(self) -> int:
        return self._size

    def readall(self) -> bytes:
        return self.read()

    def read_range(self, offset: int, length: int) -> bytes:
        """Leaves the position as it is."""
        if min(offset, length) < 0 or offset + length > self._size:
            raise ValueError(f"{length} bytes from {offset} are not in a blob of {self._size}")
        before = self.tell()
        try:
            self.seek(offset)
            return self.read(length)
        finally:
            self.seek(before)

    def read_ranges(self, ranges: Iterable[tuple[int, int]]) -> list[bytes]:
        return [self.read_range(offset, length) for offset, length in ranges]

    def __repr__(self) -> str:
        return f"<BlobFile size={self._size}>"


def _is_blob(field: pa.Field) -> bool:
    metadata = field.metadata or {}
    return (
        metadata.get(b"lance-encoding:blob") == b"true"
        or metadata.get(b"ARROW:extension:name") == _EXTENSION.encode()
        or getattr(field.type, "extension_name", None) == _EXTENSION
    )


def _has_blob(field: pa.Field) -> bool:
    return _is_blob(field) or (pa.types.is_struct(field.type) and any(map(_has_blob, field.type)))


def _open_files(
    dataset: pennon.Dataset, column: str, positions: Rows, buffer_size: int = _BUFFER_SIZE
) -> list[BlobFile | None]:
    blobs = dataset.blobs(column, positions)
    return [None if blob is None else BlobFile(blob, buffer_size) for blob in blobs]


def _positions(
    dataset: pennon.Dataset, ids: Rows | None, addresses: Rows | None, indices: Rows | None
) -> list[int]:
    if [ids is None, addresses is None, indices is None].count(False) != 1:
        raise ValueError("give exactly one of ids, addresses and indices")
    if addresses is not None and _has_stable_ids(dataset):
        refuse("addresses in a table with stable row ids", "give ids or indices")
    rows = dataset.take(indices, ["_rowoffset"], row_ids=addresses if ids is None else ids)
    return [*rows.to_arrow()[0].to_pylist()]


def _has_stable_ids(dataset: pennon.Dataset) -> bool:
    try:
        dataset.scan(["_row_created_at_version"])
    except (pennon.InvalidArgumentError, pennon.UnsupportedError):
        return False
    return True
