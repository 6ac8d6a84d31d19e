"""The exceptions, one for each status of the C library."""


class Error(Exception):
    """The base of Pennon's errors."""

    __module__ = "pennon"


class InvalidArgumentError(Error, ValueError):
    """The request is wrong: a malformed filter, an unknown column, a negative limit."""

    __module__ = "pennon"


class NotFoundError(Error, LookupError):
    """There is no such table, version, tag, branch or file."""

    __module__ = "pennon"


class CorruptError(Error):
    """Stored bytes break the format."""

    __module__ = "pennon"


class StorageError(Error, OSError):
    """A read or a write failed."""

    __module__ = "pennon"


class SchemaMismatchError(Error):
    """A table or data does not meet a schema. The message lists every mismatch."""

    __module__ = "pennon"


class UnsupportedError(Error):
    """The request is valid, but needs another reader.

    `reason` is a stable code, such as "file_version" or "filter".
    """

    __module__ = "pennon"

    def __init__(self, message: str, reason: str = "none") -> None:
        super().__init__(message)
        self.reason = reason


class CancelledError(Error):
    """Query.cancel() ended the read."""

    __module__ = "pennon"


class ConflictError(Error):
    """Another writer's commit rules this one out. Nothing was committed."""

    __module__ = "pennon"


class OutcomeUnknownError(Error):
    """The commit may have been made, or may yet be. Look at the table before writing again."""

    __module__ = "pennon"


_BY_STATUS: dict[str, type[Exception]] = {
    "invalid_argument": InvalidArgumentError,
    "not_found": NotFoundError,
    "corrupt": CorruptError,
    "storage": StorageError,
    "schema_mismatch": SchemaMismatchError,
    "cancelled": CancelledError,
    "conflict": ConflictError,
    "outcome_unknown": OutcomeUnknownError,
    "out_of_memory": MemoryError,
}


def from_status(status: str, reason: str, message: str) -> Exception:
    """The extension calls this with the names of a pennon_status and a pennon_reason."""
    if status == "unsupported":
        return UnsupportedError(message, reason)
    return _BY_STATUS.get(status, Error)(message)
