from collections.abc import Callable, Iterable
from typing import Any, NewType, TypeAlias

from pennon._types import ArrowSchema, Counters, Index, Problem, Rows, Vectors

# All of these are capsules.
CatalogHandle = NewType("CatalogHandle", object)
DatasetHandle = NewType("DatasetHandle", object)
PlanHandle = NewType("PlanHandle", object)
FilterHandle = NewType("FilterHandle", object)
RunHandle = NewType("RunHandle", object)
BlobHandle = NewType("BlobHandle", object)
JobHandle = NewType("JobHandle", object)
LoaderHandle = NewType("LoaderHandle", object)
PartHandle = NewType("PartHandle", object)

# The dataset, the columns, the output schema and the batch size.
_Request: TypeAlias = tuple[DatasetHandle, Iterable[str] | None, ArrowSchema | None, int | None]
# The same, followed by the columns' SQL values and a pennon_blobs.
_FullRequest: TypeAlias = tuple[
    DatasetHandle, Iterable[str] | None, ArrowSchema | None, int | None, list[str] | None, int
]
# Whether to shuffle, the seed, the epoch, the rank, the world size, and whether to drop the last.
_Order: TypeAlias = tuple[bool, int, int, int, int, bool]
# The request, the filter, whether to use indexes, the keys, the time and the created time.
_Rule: TypeAlias = tuple[_Request, str | FilterHandle | None, bool, Iterable[str], str, str | None]
# Seconds and nanoseconds.
_Time: TypeAlias = tuple[int, int] | None
# The tag, whether files are to be small, and the most rows and bytes of a file.
_Files: TypeAlias = tuple[str | None, bool, int | None, int | None]
# The URI or the table's id, the catalog, the branch, the storage options, the mode, the schema,
# whether row ids are stable, and the file format.
_Write: TypeAlias = tuple[
    bytes | tuple[str, ...],
    CatalogHandle | None,
    str | None,
    dict[str, str] | None,
    int,
    ArrowSchema | None,
    bool,
    str | None,
    _Files,
]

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
def schema_types(schema: object, /) -> list[str]: ...
def schema_to_json(schema: object, /) -> str: ...
def schema_from_json(json: str | bytes, /) -> object: ...

# catalog.c
def open_catalog(kind: str, options: dict[str, str], /) -> CatalogHandle: ...
def catalog_location(catalog: CatalogHandle, /) -> str: ...
def create_namespace(
    catalog: CatalogHandle, levels: tuple[str, ...], may_exist: bool, /
) -> None: ...
def drop_namespace(catalog: CatalogHandle, levels: tuple[str, ...], may_lack: bool, /) -> None: ...
def drop_table(catalog: CatalogHandle, table_id: tuple[str, ...], may_lack: bool, /) -> None: ...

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

# loader.c
def open_loader(
    request: _FullRequest, filter: str | FilterHandle | None, order: _Order, /
) -> tuple[LoaderHandle, int]: ...
def execute_loader(loader: LoaderHandle, /) -> RunHandle: ...
def sample(dataset: DatasetHandle, n: int, seed: int, /) -> bytes: ...

# maintain.c
def compact(
    dataset: DatasetHandle,
    is_small: bool,
    max_rows_per_file: int | None,
    max_bytes_per_file: int | None,
    max_deleted: float,
    held: dict[str, str],
    stale: dict[str, str],
    /,
) -> DatasetHandle: ...
def cleanup(
    dataset: DatasetHandle, older_than_ns: int | None, keep_versions: int | None, dry_run: bool, /
) -> list[dict[str, Any]]: ...

# history.c
def create_index(
    dataset: DatasetHandle,
    column: str,
    type: str,
    name: str | None,
    replace: bool,
    settings: dict[str, str],
    /,
) -> DatasetHandle: ...
def update_indexes(dataset: DatasetHandle, skipped: dict[str, str], /) -> DatasetHandle: ...
def drop_index(dataset: DatasetHandle, name: str, /) -> DatasetHandle: ...
def restore(dataset: DatasetHandle, /) -> DatasetHandle: ...
def refresh(dataset: DatasetHandle, /) -> DatasetHandle: ...
def create_tag(dataset: DatasetHandle, name: str, replace: bool, /) -> None: ...
def delete_tag(dataset: DatasetHandle, name: str, /) -> None: ...
def create_branch(dataset: DatasetHandle, name: str, /) -> DatasetHandle: ...
def delete_branch(dataset: DatasetHandle, name: str, /) -> None: ...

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
def open_blobs(
    dataset: DatasetHandle, column: str, positions: object, /
) -> list[BlobHandle | None]: ...
def blob_size(blob: BlobHandle, /) -> int: ...
def read_blob(blob: BlobHandle, offset: int, size: int, /) -> bytes: ...

# filter.c
def build_filter(tree: object, /) -> FilterHandle: ...
def filter_sql(filter: FilterHandle, /) -> str: ...
def plan_filter(plan: PlanHandle, /) -> FilterHandle | None: ...

# plan.c
def plan_scan(
    request: _Request | _FullRequest,
    filter: str | FilterHandle | None,
    limit: int | None,
    offset: int,
    full_text_query: tuple[str | None, str | None] | None,
    use_index: bool,
    order_by: Iterable[str] | None = None,
    /,
) -> PlanHandle: ...
def plan_take(request: _Request | _FullRequest, rows: Rows, by_row_id: bool, /) -> PlanHandle: ...
def plan_nearest(
    request: _FullRequest,
    vector_column: str | None,
    query: Vectors,
    k: int,
    metric: str | None,
    prefilter: str | FilterHandle | None,
    postfilter: str | None,
    full_text_query: tuple[str | None, str | None],
    tuning: tuple[bool, int | None, int | None, int | None, bool, tuple[float | None, ...]],
    offset: int | None,
    text_column: str | None,
    /,
) -> PlanHandle: ...
def plan_search(
    request: _FullRequest,
    text: tuple[str | None, str | None],
    column: str | None,
    k: int | None,
    offset: int | None,
    prefilter: str | FilterHandle | None,
    postfilter: str | FilterHandle | None,
    /,
) -> PlanHandle: ...
def read_vectors(query: Vectors, /) -> tuple[bytes, int]:
    """The numbers as doubles, and how many vectors they are; 0 if `query` has one dimension."""

def plan_aggregate(
    dataset: DatasetHandle,
    values: Iterable[str],
    filter: str | FilterHandle | None,
    use_index: bool,
    /,
) -> PlanHandle: ...
def narrow(
    plan: PlanHandle,
    columns: Iterable[str] | None,
    schema: ArrowSchema | None,
    filter: str | FilterHandle | None,
    limit: int | None,
    offset: int = 0,
    /,
) -> PlanHandle: ...
def describe_plan(plan: PlanHandle, /) -> tuple[bool, bool, bool, bool, bool, int | None]:
    """The members of pennon_plan_info, from takes_filter to most_rows."""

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
    layouts: int,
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

# change.c. A stream is a capsule, and `files` is (tag, is_small).
def delete(
    dataset: DatasetHandle, filter: str | FilterHandle | None, files: tuple[str | None, bool], /
) -> tuple[DatasetHandle, tuple[int, int, int]]: ...
def update(
    dataset: DatasetHandle,
    columns: list[str],
    values: list[str],
    filter: str | FilterHandle | None,
    files: tuple[str | None, bool],
    /,
) -> tuple[DatasetHandle, tuple[int, int, int]]: ...
def upsert(
    dataset: DatasetHandle,
    stream: object,
    on: Iterable[str],
    update: bool,
    insert: bool,
    delete_missing: bool,
    update_if: str | None,
    delete_if: str | None,
    on_match: int,
    files: tuple[str | None, bool],
    /,
) -> tuple[DatasetHandle, tuple[int, int, int]]: ...
def add_columns(
    dataset: DatasetHandle,
    columns: list[str],
    values: list[str],
    schema: ArrowSchema | None,
    function: Callable[[object], object] | None,
    reads: Iterable[str] | None,
    batch_size: int | None,
    replace: bool,
    files: tuple[str | None, bool],
    /,
) -> DatasetHandle: ...
def merge_columns(
    dataset: DatasetHandle,
    stream: object,
    on: str | None,
    data_on: str | None,
    files: tuple[str | None, bool],
    /,
) -> DatasetHandle: ...
def allow_nulls(
    dataset: DatasetHandle, names: Iterable[str], files: tuple[str | None, bool], /
) -> DatasetHandle: ...
def drop_columns(
    dataset: DatasetHandle, names: Iterable[str], files: tuple[str | None, bool], /
) -> DatasetHandle: ...
def rename_columns(
    dataset: DatasetHandle,
    names: list[str],
    new_names: list[str],
    files: tuple[str | None, bool],
    /,
) -> DatasetHandle: ...

# write.c. A stream is a capsule, and is consumed.
def write(request: _Write, stream: object, /) -> DatasetHandle: ...
def append(dataset: DatasetHandle, files: _Files, stream: object, /) -> DatasetHandle: ...
def begin_write(request: _Write, /) -> JobHandle: ...
def write_part(
    job: JobHandle,
    storage_options: dict[str, str] | None,
    catalog: CatalogHandle | None,
    stream: object,
    /,
) -> PartHandle: ...
def commit_parts(
    job: JobHandle,
    storage_options: dict[str, str] | None,
    catalog: CatalogHandle | None,
    parts: tuple[PartHandle, ...],
    /,
) -> DatasetHandle: ...
def job_schema(job: JobHandle, /) -> object: ...
def job_to_json(job: JobHandle, /) -> str: ...
def job_from_json(json: str | bytes, /) -> JobHandle: ...
def part_rows(part: PartHandle, /) -> int: ...
def part_to_json(part: PartHandle, /) -> str: ...
def part_from_json(json: str | bytes, /) -> PartHandle: ...
