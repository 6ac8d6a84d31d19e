"""Which table a source names and which version of it, and how the registry stores that."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from typing import Any

from feast.table_format import LanceFormat

from pennon._dataset import _without_secrets
from pennon._errors import InvalidArgumentError, UnsupportedError

FORMAT_VERSION = 1
FORMAT_PARTS = ("catalog", "namespace", "version", "tag")


@dataclass(frozen=True)
class Address:
    uri: str | None = None
    catalog: str | None = None
    namespace: str | None = None
    table: str | None = None
    version: int | None = None
    tag: str | None = None
    branch: str | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            value, kind = getattr(self, field.name), int if field.name == "version" else str
            if value is not None and (isinstance(value, bool) or not isinstance(value, kind)):
                raise TypeError(f"{field.name} must be {kind.__name__}, not {type(value).__name__}")
            if value == "":
                raise InvalidArgumentError(f"{field.name} is empty")
        if (self.uri is None) == (self.table is None):
            raise InvalidArgumentError("a Lance source needs either a uri or a table")
        if self.version is not None and self.version < 1:
            raise InvalidArgumentError(f"version must be 1 or more, not {self.version}")
        if self.tag is not None and (self.version is not None or self.branch is not None):
            raise InvalidArgumentError("a tag names its version and its branch, so give it alone")

    @property
    def label(self) -> str:
        """The table's URI or dotted name, fit to be shown."""
        if self.uri is not None:
            return _without_secrets(self.uri)
        return ".".join(filter(None, (self.catalog, self.namespace, self.table)))

    @property
    def pin(self) -> str:
        """The pin in words."""
        if self.tag is not None:
            return f"tag {self.tag!r}"
        version = "the latest version" if self.version is None else f"version {self.version}"
        return version if self.branch is None else f"{version} of branch {self.branch!r}"

    def refuse_changes(self, subject: str) -> None:
        """A write makes a new version, which a pin would not read."""
        if self.version is not None or self.tag is not None:
            raise InvalidArgumentError(
                f"{subject} is pinned to {self.pin} of {self.label}, so it would not see what is "
                "written; write through a source without a version or a tag"
            )

    def stored(self) -> dict[str, Any]:
        """The members of its JSON object in the registry."""
        parts = {part: value for part, value in asdict(self).items() if value is not None}
        return {"format_version": FORMAT_VERSION, **parts}

    def to_format(self) -> LanceFormat:
        return LanceFormat(**{part: getattr(self, part) for part in FORMAT_PARTS})


def address_of(table_format: LanceFormat | None, **given: Any) -> Address:
    """Joins a format to the parts that are given beside it. Where two say a thing, they must agree.

    A format says each part twice, as an attribute and as a property, and either can be set alone.
    """
    if table_format is None:
        return Address(**given)
    if not isinstance(table_format, LanceFormat):
        raise TypeError(f"table_format must be a LanceFormat, not {type(table_format).__name__}")
    said = [(part, getattr(table_format, part)) for part in FORMAT_PARTS]
    for key, value in table_format.properties.items():
        part = key.removeprefix("lance.")
        if part not in (*FORMAT_PARTS, "branch"):
            raise InvalidArgumentError(
                f"the LanceFormat has the unknown property {key!r}; options of storage and "
                "catalogs belong in feature_store.yaml"
            )
        said.append((part, int(value) if part == "version" and str(value).isdecimal() else value))
    for part, value in said:
        if value is None:
            continue
        if given.get(part) not in (None, value):
            raise InvalidArgumentError(f"{part} is given as both {given[part]!r} and {value!r}")
        given[part] = value
    return Address(**given)


def check_location(address: Address) -> None:
    if address.uri is None:
        if address.catalog is None:
            raise InvalidArgumentError("a table needs a catalog, as feature_store.yaml names it")
    elif address.catalog is not None or address.namespace is not None:
        raise InvalidArgumentError("a uri goes with no catalog and no namespace")
    elif _without_secrets(address.uri) != address.uri:
        raise InvalidArgumentError(
            f"the uri {address.label} has a user or a query, which would be stored in the "
            "registry; give credentials in feature_store.yaml or in the environment"
        )


def read_stored(subject: str, configuration: str | bytes, known: Iterable[str]) -> dict[str, Any]:
    try:
        stored = json.loads(configuration)
    except ValueError:
        stored = None
    if not isinstance(stored, dict) or "format_version" not in stored:
        raise InvalidArgumentError(f"the registry's entry for {subject} is damaged")
    version = stored.pop("format_version")
    unknown = sorted(stored.keys() - set(known))
    if version != FORMAT_VERSION or unknown:
        what = f"format version {version}" if version != FORMAT_VERSION else repr(unknown[0])
        raise UnsupportedError(
            f"the registry's entry for {subject} has {what}, which needs a newer Pennon",
            "option",
        )
    return stored
