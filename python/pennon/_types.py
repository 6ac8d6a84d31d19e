"""Types for annotations. `import pennon` leaves this module out, since `typing` is slow to load."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any, Literal, Protocol, SupportsFloat, SupportsIndex, TypeAlias, TypedDict


class ArrowSchema(Protocol):
    def __arrow_c_schema__(self) -> object: ...


class ArrowArray(Protocol):
    def __arrow_c_array__(self, requested_schema: Any = None) -> tuple[object, object]: ...


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class ArrowExpression(Protocol):
    """A pyarrow.compute.Expression."""

    def is_valid(self) -> Any: ...


class PolarsExpression(Protocol):
    def is_not_null(self) -> Any: ...


Filter: TypeAlias = str | ArrowExpression | PolarsExpression
Columns: TypeAlias = Iterable[str] | Mapping[str, str]
Blobs: TypeAlias = Literal["descriptions", "bytes"]
Rows: TypeAlias = Iterable[SupportsIndex] | ArrowArray | ArrowStream
Vectors: TypeAlias = (
    Iterable[SupportsFloat] | Iterable[Iterable[SupportsFloat]] | ArrowArray | ArrowStream
)


class OpenTable(Protocol):
    """A dataset of pylance or pennon.lance, or a table of LanceDB."""

    @property
    def uri(self) -> str: ...
    @property
    def version(self) -> int: ...


class Scannable(Protocol):
    """A pyarrow dataset."""

    def scanner(self) -> Any: ...


class Scanner(Protocol):
    def to_reader(self) -> Any: ...


class LazyFrame(Protocol):
    def collect_batches(self) -> Any: ...


Data: TypeAlias = (
    ArrowStream
    | Scannable
    | Scanner
    | LazyFrame
    | Mapping[str, Any]
    | Iterable[Mapping[str, Any]]
    | Iterable[ArrowStream]
)
Mode: TypeAlias = Literal["create", "append", "overwrite"]
NewColumns: TypeAlias = Mapping[str, str] | ArrowSchema | Callable[[Any], Data]
Compression: TypeAlias = Literal["fast", "small"]


class Version(TypedDict):
    version: int
    timestamp: datetime | None  # None if the manifest does not tell or cannot be read
    rows: int | None
    operation: str | None  # such as "create", "append" or "delete"


class Tag(TypedDict):
    version: int
    branch: str | None


class Branch(TypedDict):
    parent_branch: str | None
    parent_version: int


class Index(TypedDict):
    name: str
    type: str
    columns: str  # several are parted by ", "
    metric: str | None
    segments: int
    indexed_rows: int
    unindexed_rows: int
    usable: bool
    problem: str | None


class Problem(TypedDict):
    file: str
    problem: str


class Removed(TypedDict):
    versions: list[int]
    files: list[str]  # below the directory of the table or branch, with the versions' manifests
    bytes: int


class Counters(TypedDict):
    bytes_read: int
    requests: int
    rows_decoded: int
    rows_returned: int
    rows_scanned: int
    rows_to_scan: int
    partitions_probed: int
    codes_scored: int
    blocks_scored: int
    blocks_skipped: int
