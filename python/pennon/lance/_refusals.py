"""Refuses by name what Pennon cannot honour, and raises other errors as pylance's users expect."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NoReturn, ParamSpec, TypeVar

import pennon

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

# pylance's defaults other than None, which ask for nothing that Pennon does not do.
_DEFAULTS: dict[str, object] = {
    "allow_external_blob_outside_bases": False,
    "approx_mode": "normal",
    "defer_index_remap": False,
    "delete_unverified": False,
    "enable_v2_manifest_paths": True,
    "external_blob_mode": "reference",
    "fast_search": False,
    "filter_nan": True,
    "include_deleted_rows": False,
    "retrain": False,
    "skip_transpose": False,
    "train": True,
    "use_legacy_format": False,
}
# These tune Lance's own engine, or allow another order. No result depends on them.
TUNING = {
    "batch_readahead",
    "block_size",
    "data_cache_bytes",
    "fragment_readahead",
    "index_cache_size",
    "index_cache_size_bytes",
    "io_buffer_size",
    "late_materialization",
    "max_rows_per_group",
    "metadata_cache_size_bytes",
    "num_indices_to_merge",
    "num_threads",
    "preserve_order",
    "retry_timeout",
    "scan_in_order",
    "shuffle_partition_batches",
    "shuffle_partition_concurrency",
    "use_stats",
}


class MissingMemberError(pennon.UnsupportedError, AttributeError):
    """Lets hasattr() tell that a member is missing."""


def refuse(what: str, instead: str = "") -> NoReturn:
    advice = f"; {instead}" if instead else ""
    raise pennon.UnsupportedError(f"pennon.lance does not support {what}{advice}")


def is_default(name: str, value: object) -> bool:
    if name == "conflict_retries":  # Pennon always tries again, and more often than pylance
        return value != 0
    default = _DEFAULTS.get(name)
    return value is None or (type(value) is type(default) and value == default)


def refuse_others(call: str, arguments: Mapping[str, object]) -> None:
    """`arguments` are those that the call does not translate. No value shows in the message."""
    if names := [n for n, value in arguments.items() if not (n in TUNING or is_default(n, value))]:
        refuse(f"{', '.join(names)} in {call}")


def missing_member(owner: str, name: str) -> AttributeError:
    if name.startswith("_"):
        return AttributeError(f"{owner} has no attribute {name!r}")
    return MissingMemberError(f"pennon.lance does not support {owner}.{name}")


class Partial:
    """The base of a class that has only some members of its namesake in pylance."""

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            raise missing_member(type(self).__name__, name)


class Missing:
    """A member that is refused, also where it is asked of the class."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> NoReturn:
        raise missing_member(owner.__name__, self._name)


def hide_inherited(ours: type, theirs: type) -> None:
    """No C++ object stands behind our subclasses of pyarrow's, whose members would crash."""
    for name in vars(theirs).keys() - vars(ours).keys():
        if not name.startswith("__"):
            setattr(ours, name, Missing(name))


# For a wrong request pylance raises ValueError or OSError, depending on the call. These are both.
class InvalidArgumentError(pennon.InvalidArgumentError, OSError): ...


class NotFoundError(pennon.NotFoundError, ValueError, OSError): ...


class SchemaMismatchError(pennon.SchemaMismatchError, ValueError, OSError): ...


class ConflictError(pennon.ConflictError, OSError): ...


class CorruptError(pennon.CorruptError, OSError): ...


class UnknownNameError(pennon.NotFoundError, KeyError): ...


_TRANSLATED: dict[type, type[Exception]] = {
    kind.__bases__[0]: kind
    for kind in (
        InvalidArgumentError,
        NotFoundError,
        SchemaMismatchError,
        ConflictError,
        CorruptError,
    )
}


def pylance_errors(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Makes Pennon's errors also of the built-in classes that pylance raises."""

    @functools.wraps(function)
    def call(*arguments: Any, **named: Any) -> _Result:
        try:
            return function(*arguments, **named)
        except pennon.Error as error:
            if type(error) not in _TRANSLATED:
                raise
            translated = _TRANSLATED[type(error)](*error.args)
            raise translated.with_traceback(error.__traceback__) from None

    return call
