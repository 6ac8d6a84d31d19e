from collections.abc import Iterable
from typing import Any, NewType, TypeAlias

from pennon._types import ArrowSchema, Counters, Index, Problem, Rows, Vectors

# All of these are capsules.
CatalogHandle = NewType("CatalogHandle", object)
DatasetHandle = NewType("DatasetHandle", object)
PlanHandle = NewType("PlanHandle", object)
FilterHandle = NewType("FilterHandle", object)
RunHandle = NewType("RunHandle", object)
BlobHandle = NewType("BlobHandle", object)

# The dataset, the columns, the output schema and the batch size.
_Request: TypeAlias = tuple[DatasetHandle, Iterable[str] | None, ArrowSchema | None, int | None]
# The request, the filter, whether to use indexes, the keys, the time and the created time.
_Rule: TypeAlias = tuple[_Request, str | None, bool, Iterable[str], str, str | None]
# Seconds and nanoseconds.
_Time: TypeAlias = tuple[int, int] | None

VERSION: str

def parse_time(text: str, /) -> int: ...
def configure(
    threads: int | None,
    memory: int | None,
    cache: int | None,
    disk_cache: bytes | None,
    disk_cache_size: int | None,
    /,
) -> None: ...

# schema.c
def schema_names(schema: object, /) -> list[str]: ...
def schema_to_json(schema: object, /) -> str: ...
def schema_from_json(json: str | bytes, /) -> object: ...

# catalog.c
def open_catalog(kind: str, options: dict[str, str], /) -> CatalogHandle: ...
def catalog_location(catalog: CatalogHandle, /) -> str: ...

# dataset.c
def open(
    uri_or_table_id: bytes | tuple[str, ...],
    catalog: CatalogHandle | None,
    version: int | None,
    tag: str | None,
    as_of_ns: int | None,
    branch: str | None,
    schema: ArrowSchema | None,
    storage_options: dict[str, str] | None,
    /,
) -> DatasetHandle: ...
def describe(dataset: DatasetHandle, /) -> tuple[str, int, str | None, int, int]:
    """The URI, version, branch, manifest digest and number of rows."""

def dataset_schema(dataset: DatasetHandle, /) -> object: ...
def check(dataset: DatasetHandle, schema: ArrowSchema, /) -> None: ...

# listing.c
def versions(dataset: DatasetHandle, /) -> list[Any]: ...
def tags(dataset: DatasetHandle, /) -> list[Any]: ...
def branches(dataset: DatasetHandle, /) -> list[Any]: ...
def indexes(dataset: DatasetHandle, /) -> list[Index]: ...
def verify(dataset: DatasetHandle, /) -> list[Problem]: ...
def contents(
    catalog: CatalogHandle, namespace: tuple[str, ...], of_tables: bool, /
) -> list[dict[str, str]]: ...

# blob.c
def open_blob(dataset: DatasetHandle, column: str, position: int, /) -> BlobHandle | None: ...
def blob_size(blob: BlobHandle, /) -> int: ...
def read_blob(blob: BlobHandle, offset: int, size: int, /) -> bytes: ...

# filter.c
def build_filter(tree: object, /) -> FilterHandle: ...
def plan_filter(plan: PlanHandle, /) -> FilterHandle | None: ...

# plan.c
def plan_scan(
    request: _Request,
    filter: str | FilterHandle | None,
    limit: int | None,
    offset: int,
    full_text_query: str | None,
    use_index: bool,
    /,
) -> PlanHandle: ...
def plan_take(request: _Request, rows: Rows, by_row_id: bool, /) -> PlanHandle: ...
def plan_nearest(
    request: _Request,
    vector_column: str,
    query: Vectors,
    k: int,
    metric: str | None,
    prefilter: str | FilterHandle | None,
    postfilter: str | None,
    full_text_query: str | None,
    tuning: tuple[bool, int | None, int | None, int | None, bool, tuple[float | None, ...]],
    /,
) -> PlanHandle: ...
def read_vectors(query: Vectors, /) -> tuple[bytes, int]:
    """The numbers as doubles, and how many vectors they are; 0 if `query` has one dimension."""

def plan_aggregate(
    dataset: DatasetHandle, values: Iterable[str], filter: str | None, use_index: bool, /
) -> PlanHandle: ...
def narrow(
    plan: PlanHandle,
    columns: Iterable[str] | None,
    schema: ArrowSchema | None,
    filter: str | FilterHandle | None,
    limit: int | None,
    /,
) -> PlanHandle: ...
def describe_plan(plan: PlanHandle, /) -> tuple[bool, bool, bool, bool]:
    """Of pennon_plan_info: takes_filter, is_divisible, has_split_schema and has_given_splits."""

def split(
    plan: PlanHandle, count: int | None, size: int | None, whole_fragments: bool, /
) -> PlanHandle: ...
def split_count(plan: PlanHandle, /) -> int: ...
def describe_split(plan: PlanHandle, split: int, /) -> tuple[list[dict[str, int]], int, int]:
    """The ranges of rows, and the estimated rows and bytes."""

def plan_from_json(json: str | bytes, is_trusted: bool = False, /) -> PlanHandle: ...
def plan_is_trusted(plan: PlanHandle, /) -> bool: ...
def option_is_secret(key: str, value: str, is_of_catalog: bool, /) -> bool: ...
def plan_to_json(plan: PlanHandle, include_secrets: bool, /) -> str: ...
def explain(plan: PlanHandle, /) -> str: ...
def plan_schema(plan: PlanHandle, /) -> object: ...

# join.c
def join_point_in_time(
    rule: _Rule,
    entities: object,
    entity_keys: list[str] | None,
    entity_time: str | None,
    ttl: _Time,
    created_by_entity_time: bool,
    /,
) -> PlanHandle: ...
def join_latest(rule: _Rule, start: _Time, end: _Time, /) -> PlanHandle: ...

# run.c
def execute(
    plan: PlanHandle,
    split: int | None,
    storage_options: dict[str, str] | None,
    catalog: CatalogHandle | None,
    /,
) -> RunHandle: ...
def finish(
    plan: PlanHandle, streams: list[object], labels: tuple[str | None, ...], /
) -> RunHandle: ...
def split_label(plan: PlanHandle, split: int, /) -> str: ...
def count_rows(plan: PlanHandle, /) -> int: ...
def run_schema(run: RunHandle, /) -> object: ...
def export(run: RunHandle, /) -> object: ...
def collect(run: RunHandle, /) -> object: ...
def next_batch(stream: object, /) -> tuple[object, object] | None: ...
def raise_failure(run: RunHandle, /) -> None: ...
def has_ended(run: RunHandle, /) -> bool: ...
def cancel(run: RunHandle, /) -> None: ...
def counters(run: RunHandle, /) -> Counters: ...
