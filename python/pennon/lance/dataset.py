"""A table that moves to each version that it commits, and the calls that open and write one."""

from __future__ import annotations

import os
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.dataset

import pennon
from pennon._dataset import _without_secrets
from pennon.lance import _columns, _indexes, blob
from pennon.lance._columns import BatchUDF, batch_udf
from pennon.lance._maintenance import CleanupStats, DatasetOptimizer, clean_up
from pennon.lance._merge_insert import MergeInsertBuilder
from pennon.lance._refs import Branches, Reference, Tags, check_out, versions_of
from pennon.lance._refusals import (
    Missing,
    Partial,
    hide_inherited,
    pylance_errors,
    refuse,
    refuse_others,
)
from pennon.lance._request import ColumnOrdering, Columns, Request, count_rows, metric_of
from pennon.lance._scanner import LanceScanner
from pennon.lance._select import SqlQuery
from pennon.lance._sources import place_of, source_of
from pennon.lance._sql import sql_of
from pennon.lance.fragment import LanceFragment, _fragment_rows, _within

if TYPE_CHECKING:
    import pandas as pd

    from pennon._types import Mode, Rows

__all__ = [
    "BatchUDF",
    "ColumnOrdering",
    "LanceDataset",
    "LanceScanner",
    "MergeInsertBuilder",
    "batch_udf",
    "write_dataset",
]


class LanceDataset(Partial, pyarrow.dataset.Dataset):  # type: ignore[misc]
    """A change commits a version and moves this object to it. Other writers' commits do not.

    pennon.open() gives the pennon.Dataset that it is on.
    """

    commit, commit_batch, drop = Missing("commit"), Missing("commit_batch"), Missing("drop")

    @pylance_errors
    def __init__(
        self,
        uri: str | os.PathLike[str],
        version: int | str | None = None,
        *,
        storage_options: Mapping[str, str] | None = None,
        default_scan_options: Mapping[str, Any] | None = None,
        **others: object,
    ) -> None:
        refuse_others("dataset()", others)
        pin: dict[str, Any] = {"tag" if isinstance(version, str) else "version": version}
        self._dataset = pennon.open(uri, storage_options=storage_options, **pin)
        self._uri = os.fspath(uri)
        self._default_scan_options = dict(default_scan_options or {})

    def __reduce__(self) -> tuple[object, ...]:
        return _wrap, (self._dataset, self._uri, self._default_scan_options)

    def __repr__(self) -> str:
        return f"<LanceDataset {_without_secrets(self._uri)!r}, version {self.version}>"

    def __len__(self) -> int:
        return self.count_rows()

    @property
    def uri(self) -> str:
        return self._uri

    @property
    def schema(self) -> pa.Schema:
        if self._default_scan_options:
            return self.scanner().projected_schema
        return pa.schema(self._dataset.schema)

    @property
    def schema_metadata(self) -> dict[str, str]:
        entries = pa.schema(self._dataset.schema).metadata or {}
        return {key.decode(): value.decode() for key, value in entries.items()}

    @property
    def has_stable_row_ids(self) -> bool:
        return blob._has_stable_ids(self._dataset)

    # Reading

    def scanner(
        self,
        columns: Columns = None,
        filter: Any = None,
        limit: int | None = None,
        offset: int | None = None,
        nearest: Mapping[str, Any] | None = None,
        batch_size: int | None = None,
        *,
        fragments: Iterable[LanceFragment] | None = None,
        **options: Any,
    ) -> LanceScanner:
        """A request for rows. A search applies `filter` to its results, unless `prefilter` is set.

        The other `options` are full_text_query, order_by, with_row_id, with_row_address,
        blob_handling, use_scalar_index, strict_batch_size and disable_scoring_autoprojection.
        """
        options |= {"columns": columns, "filter": filter, "limit": limit, "offset": offset}
        options |= {"nearest": nearest, "batch_size": batch_size}
        given = self._default_scan_options | {n: v for n, v in options.items() if v is not None}
        if fragments is not None:
            if given.keys() & {"nearest", "full_text_query"} and not given.get("prefilter"):
                refuse("fragments in a search without prefilter")
            given["filter"] = _within(self._dataset, fragments, given.get("filter"))
        return LanceScanner(self._dataset, Request.of(given))

    def to_table(self, *arguments: Any, **options: Any) -> pa.Table:
        """Takes the arguments of scanner(), as do to_batches() and to_pandas()."""
        return self.scanner(*arguments, **options).to_table()

    def to_batches(self, *arguments: Any, **options: Any) -> Iterator[pa.RecordBatch]:
        return self.scanner(*arguments, **options).to_batches()

    def to_pandas(self, *arguments: Any, blob_mode: str = "lazy", **options: Any) -> pd.DataFrame:
        """The options of pyarrow.Table.to_pandas() go there."""
        converting = {name: options.pop(name) for name in options.keys() & _PANDAS_OPTIONS}
        return self.scanner(*arguments, **options).to_pandas(blob_mode=blob_mode, **converting)

    def head(self, num_rows: int, **options: Any) -> pa.Table:
        return self.to_table(**options | {"limit": num_rows})

    def slice(self, start: int, end: int, columns: Columns = None) -> pa.Table:
        return self.to_table(columns, offset=start, limit=end - start)

    @pylance_errors
    def count_rows(self, filter: Any = None, **others: object) -> int:
        refuse_others("count_rows()", others)
        return count_rows(self._dataset, sql_of(filter))

    @pylance_errors
    def take(self, indices: Rows, columns: Columns = None, **others: object) -> pa.Table:
        refuse_others("take()", others)
        return self._dataset.take(indices, sql_of(columns)).to_arrow()

    @pylance_errors
    def _take_rows(self, row_ids: Rows, columns: Columns = None) -> pa.Table:
        return self._dataset.take(None, sql_of(columns), row_ids=row_ids).to_arrow()

    def sample(
        self, num_rows: int, columns: Columns = None, randomize_order: bool = True, **others: object
    ) -> pa.Table:
        """Draws from Python's generator, so random.seed() gives the rows that pylance gives."""
        positions = random.sample(range(len(self)), num_rows)
        return self.take(positions if randomize_order else sorted(positions), columns, **others)

    @pylance_errors
    def take_blobs(
        self,
        blob_column: str,
        ids: Rows | None = None,
        addresses: Rows | None = None,
        indices: Rows | None = None,
        *,
        buffer_size: int = blob._BUFFER_SIZE,
    ) -> list[blob.BlobFile | None]:
        positions = blob._positions(self._dataset, ids, addresses, indices)
        return blob._open_files(self._dataset, blob_column, positions, buffer_size)

    @pylance_errors
    def read_blobs(
        self,
        blob_column: str,
        ids: Rows | None = None,
        addresses: Rows | None = None,
        indices: Rows | None = None,
        **others: object,
    ) -> list[tuple[int, bytes | None]]:
        """Each row's address and bytes."""
        refuse_others("read_blobs()", others)
        positions = blob._positions(self._dataset, ids, addresses, indices)
        rows = self._dataset.take(positions, ["_rowaddr", blob_column], blobs="bytes").to_arrow()
        return [*zip(rows[0].to_pylist(), rows[1].to_pylist(), strict=True)]

    def sql(self, sql: str, **others: object) -> SqlQuery:
        """A SELECT from the table `dataset`. It needs the package datafusion."""
        refuse_others("sql()", others)
        return SqlQuery(self._dataset, sql)

    def get_fragments(self, filter: None = None) -> list[LanceFragment]:
        refuse_others("get_fragments()", {"filter": filter})
        return [
            LanceFragment(self._dataset, *each) for each in _fragment_rows(self._dataset).items()
        ]

    def get_fragment(self, fragment_id: int) -> LanceFragment | None:
        rows = _fragment_rows(self._dataset).get(fragment_id)
        return None if rows is None else LanceFragment(self._dataset, fragment_id, rows)

    @pylance_errors
    def validate(self) -> None:
        if problems := self._dataset.verify():
            raise pennon.CorruptError("; ".join(f"{p['file']}: {p['problem']}" for p in problems))

    # Versions

    @property
    def version(self) -> int:
        return self._dataset.version

    @property
    def latest_version(self) -> int:
        return self._dataset.refresh().version

    @property
    def tags(self) -> Tags:
        return Tags(self)

    @property
    def branches(self) -> Branches:
        return Branches(self)

    @pylance_errors
    def versions(
        self, *, offset: int = 0, limit: int | None = None, descending: bool = False
    ) -> list[dict[str, Any]]:
        """Their timestamps are naive local times."""
        if min(offset, limit or 0) < 0:
            raise ValueError("offset and limit must not be negative")
        return versions_of(self._dataset)[:: -1 if descending else 1][offset:][:limit]

    def count_versions(self) -> int:
        return len(self.versions())

    def get_version(self) -> dict[str, Any]:
        return {row["version"]: row for row in self.versions()}[self.version]

    @pylance_errors
    def checkout_version(self, version: Reference) -> LanceDataset:
        """Another object, at a version of this branch, a tag, or a (branch, version)."""
        return _wrap(check_out(self._dataset, version), self._uri, self._default_scan_options)

    @pylance_errors
    def checkout_latest(self) -> None:
        self._dataset = self._dataset.refresh()

    @pylance_errors
    def restore(self) -> None:
        self._dataset = self._dataset.restore()

    @pylance_errors
    def create_branch(
        self, branch: str, reference: Reference | None = None, **others: object
    ) -> LanceDataset:
        refuse_others("create_branch()", others)
        made = check_out(self._dataset, reference).create_branch(branch)
        return _wrap(made, None, self._default_scan_options)

    # Changing rows and columns

    def insert(self, data: Any, *, mode: Mode = "append", **options: Any) -> None:
        """Takes the options of write_dataset()."""
        self._dataset = write_dataset(data, self, mode=mode, **options)._dataset

    @pylance_errors
    def delete(self, predicate: Any, **others: object) -> dict[str, int]:
        refuse_others("delete()", others)
        changed = self._dataset = self._dataset.delete(sql_of(predicate))
        return {"num_deleted_rows": changed._changed_rows[0]}

    def truncate_table(self) -> None:
        self.delete("true")

    @pylance_errors
    def update(
        self, updates: Mapping[str, str], where: Any = None, **others: object
    ) -> dict[str, int]:
        refuse_others("update()", others)
        changed = self._dataset = self._dataset.update(sql_of(updates), sql_of(where))
        return {"num_rows_updated": changed._changed_rows[1]}

    def merge_insert(self, on: str | Iterable[str] | None = None) -> MergeInsertBuilder:
        return MergeInsertBuilder(self, on)

    @pylance_errors
    def add_columns(
        self,
        transforms: Any,
        read_columns: list[str] | None = None,
        reader_schema: pa.Schema | None = None,
        batch_size: int | None = None,
    ) -> None:
        """From a dict of SQL, a function of a batch, fields (as nulls), or a value for each row."""
        self._dataset = _columns.add_columns(
            self._dataset, transforms, read_columns, reader_schema, batch_size
        )

    @pylance_errors
    def merge(
        self,
        data_obj: Any,
        left_on: str,
        right_on: str | None = None,
        schema: pa.Schema | None = None,
    ) -> None:
        """Adds the columns of `data_obj` by a left join. It is held in memory."""
        right = source_of(data_obj, schema)
        self._dataset = self._dataset.merge_columns(right, left_on, data_on=right_on)

    @pylance_errors
    def alter_columns(self, *alterations: Mapping[str, Any]) -> None:
        self._dataset = _columns.alter_columns(self._dataset, alterations)

    @pylance_errors
    def drop_columns(self, columns: Iterable[str]) -> None:
        self._dataset = self._dataset.drop_columns(columns)

    # Indexes and maintenance

    @pylance_errors
    def create_index(
        self,
        column: str | Sequence[str],
        index_type: str,
        name: str | None = None,
        metric: str = "L2",
        replace: bool = False,
        num_partitions: int | None = None,
        **settings: Any,
    ) -> LanceDataset:
        """Builds a vector index, and returns this object."""
        settings["metric"] = metric_of(settings.pop("metric_type", metric))
        settings["num_partitions"] = num_partitions and int(num_partitions)
        self._dataset = _indexes.create(self._dataset, column, index_type, name, replace, settings)
        return self

    @pylance_errors
    def create_scalar_index(
        self,
        column: str,
        index_type: str,
        name: str | None = None,
        *,
        replace: bool = True,
        **settings: Any,
    ) -> None:
        self._dataset = _indexes.create(self._dataset, column, index_type, name, replace, settings)

    @pylance_errors
    def drop_index(self, name: str) -> None:
        self._dataset = self._dataset.drop_index(name)

    @pylance_errors
    def describe_indices(self) -> list[_indexes.IndexDescription]:
        return [*map(_indexes.describe, self._dataset.indexes())]

    def list_indices(self) -> list[dict[str, Any]]:
        return [
            {"name": index.name, "type": index.index_type, "fields": index.field_names}
            for index in self.describe_indices()
        ]

    def index_statistics(self, index_name: str) -> dict[str, Any]:
        return self.stats.index_stats(index_name)

    def prewarm_index(self, name: str, *, with_position: bool = False) -> None:
        """Only checks the name. Pennon keeps the parts of an index that searches have read."""
        self.index_statistics(name)

    @property
    def has_index(self) -> bool:
        return bool(self.describe_indices())

    @property
    def stats(self) -> _indexes.LanceStats:
        return _indexes.LanceStats(self)

    @property
    def optimize(self) -> DatasetOptimizer:
        return DatasetOptimizer(self)

    @pylance_errors
    def cleanup_old_versions(
        self,
        older_than: timedelta | None = None,
        retain_versions: int | None = None,
        *,
        error_if_tagged_old_versions: bool = True,
        **others: object,
    ) -> CleanupStats:
        """A version's age counts from its successor's commit; see pennon.Dataset.cleanup()."""
        refuse_others("cleanup_old_versions()", others)
        return clean_up(self._dataset, older_than, retain_versions, error_if_tagged_old_versions)


hide_inherited(LanceDataset, pyarrow.dataset.Dataset)

_PANDAS_OPTIONS = {
    "categories",
    "coerce_temporal_nanoseconds",
    "date_as_object",
    "deduplicate_objects",
    "ignore_metadata",
    "integer_object_nulls",
    "maps_as_pydicts",
    "memory_pool",
    "safe",
    "self_destruct",
    "split_blocks",
    "strings_to_categorical",
    "timestamp_as_object",
    "types_mapper",
    "use_threads",
    "zero_copy_only",
}


def _wrap(dataset: pennon.Dataset, uri: str | None, scan_options: dict[str, Any]) -> LanceDataset:
    if uri is None:
        uri = dataset.uri if dataset.branch is None else f"{dataset.uri}/tree/{dataset.branch}"
    wrapped: LanceDataset = LanceDataset.__new__(LanceDataset)
    wrapped._dataset, wrapped._uri, wrapped._default_scan_options = dataset, uri, scan_options
    return wrapped


@pylance_errors
def open_dataset(
    uri: str | os.PathLike[str] | None = None,
    version: int | str | None = None,
    asof: datetime | str | None = None,
    **options: Any,
) -> LanceDataset:
    """Opens the latest version, a numbered or tagged one, or the last before the time `asof`.

    A time without a zone is local. The `options` are storage_options and default_scan_options.
    """
    if uri is None:
        refuse_others("dataset()", options)
        raise ValueError("dataset() needs a uri")
    opened = LanceDataset(uri, version, **options)
    if version is None and asof is not None:
        time = datetime.fromisoformat(asof) if isinstance(asof, str) else asof
        storage = opened._dataset._storage_options
        opened._dataset = pennon.open(uri, as_of=time, storage_options=storage)
    return opened


@pylance_errors
def write_dataset(
    data_obj: Any,
    uri: str | os.PathLike[str] | LanceDataset | None = None,
    schema: pa.Schema | None = None,
    mode: Mode = "create",
    *,
    max_rows_per_file: int | None = None,
    max_bytes_per_file: int | None = None,
    storage_options: Mapping[str, str] | None = None,
    data_storage_version: str | None = None,
    enable_stable_row_ids: bool = False,
    **others: object,
) -> LanceDataset:
    """Commits `data_obj` as a new table, or in the `mode` "append" or "overwrite"."""
    refuse_others("write_dataset()", others)
    if uri is None:
        raise ValueError("write_dataset() needs a uri")
    if data_storage_version not in (None, "stable", "2.1", "2.2"):
        refuse(f"data_storage_version={data_storage_version!r}", "it writes '2.1' and '2.2'")
    if isinstance(uri, LanceDataset):
        place, branch, shown = uri._dataset.uri, uri._dataset.branch, uri.uri
        storage_options = storage_options or uri._dataset._storage_options
    else:
        place, branch, shown = place_of(os.fspath(uri)), None, os.fspath(uri)
    written = pennon.write(
        source_of(data_obj, schema),
        place,
        mode=mode,
        branch=branch,
        stable_row_ids=enable_stable_row_ids,
        file_format=None if data_storage_version == "stable" else data_storage_version,
        max_rows_per_file=max_rows_per_file,
        max_bytes_per_file=max_bytes_per_file,
        storage_options=storage_options,
    )
    return _wrap(written, shown, {})
