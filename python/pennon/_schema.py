"""A schema that needs no Arrow package."""

from __future__ import annotations

from pennon import _native
from pennon._errors import Error
from pennon._optional import require

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    import pyarrow as pa


class Schema:
    """The columns of a dataset or a query. pa.schema(schema) and pl.Schema(schema) take it."""

    __module__ = "pennon"
    __slots__ = ("_export",)

    def __init__(self, export: Callable[[], object]) -> None:
        self._export = export

    def __arrow_c_schema__(self) -> object:
        return self._export()

    @property
    def names(self) -> list[str]:
        """The names of the top-level columns."""
        return _native.schema_names(self._export())

    def to_arrow(self) -> pa.Schema:
        """The schema as pyarrow has it."""
        return require("pyarrow", "to_arrow()").schema(self)

    def to_json(self) -> str:
        """The form that plans hold, and that `pennon check --schema` reads."""
        return _native.schema_to_json(self._export())

    @classmethod
    def from_json(cls, text: str | bytes) -> Schema:
        """Reads what to_json() or `pennon schema --format json` wrote."""
        _native.schema_from_json(text)
        return cls(lambda: _native.schema_from_json(text))

    def __len__(self) -> int:
        return len(self.names)

    def __eq__(self, other: object) -> bool:
        """Equal to any Arrow schema with the same fields and metadata."""
        export = getattr(other, "__arrow_c_schema__", None)
        if export is None:
            return NotImplemented
        try:
            return self.to_json() == _native.schema_to_json(export())
        except Error:  # a lone type, or a schema with a type that no table has
            return False

    def __hash__(self) -> int:
        return hash(self.to_json())

    def __reduce__(self) -> tuple[object, ...]:
        return Schema.from_json, (self.to_json(),)

    def __repr__(self) -> str:
        return f"<pennon.Schema {self.names}>"


def path_to(*names: str) -> str:
    """Names joined by dots, and quoted so that none of them is read as a path itself."""
    return ".".join("`" + name.replace("`", "``") + "`" for name in names)
