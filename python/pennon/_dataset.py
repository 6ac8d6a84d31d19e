"""One pinned version of a table, and the requests that can be made of it."""

from __future__ import annotations

import os

from pennon import _native
from pennon._blob import Blob
from pennon._catalog import Catalog, handle_of, levels_of
from pennon._errors import InvalidArgumentError, NotFoundError
from pennon._loader import Loader
from pennon._query import Join, Query
from pennon._schema import Schema, path_to

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence
    from datetime import datetime, timedelta
    from typing import Any

    from pennon._preview import Preview
    from pennon._types import (
        ArrowSchema,
        ArrowStream,
        Blobs,
        Branch,
        Columns,
        Compression,
        Data,
        Filter,
        Index,
        NewColumns,
        OpenTable,
        Problem,
        Removed,
        Rows,
        Tag,
        Vectors,
        Version,
    )
    from pennon.text import TextQuery


def open(
    uri: str | os.PathLike[str] | OpenTable | None = None,
    *,
    catalog: Catalog | None = None,
    namespace: str | Iterable[str] | None = None,
    table: str | None = None,
    version: int | None = None,
    tag: str | None = None,
    as_of: datetime | str | None = None,
    branch: str | None = None,
    schema: ArrowSchema | None = None,
    storage_options: Mapping[str, str] | None = None,
) -> Dataset:
    """Opens the table at a path or URI and pins one version of it.

    Or it opens the `table` of a `catalog`, in a `namespace` given as a list of its levels or as
    those joined by dots.

    Give at most one of `version`, `tag` and `as_of`; with none, the latest version is pinned.
    `as_of` selects the last version committed at or before a time: a datetime (local time if it
    is naive) or ISO 8601 text (UTC if it has no offset). `branch` may go with `version` or `as_of`.

    A `schema` is checked as by Dataset.check(), and reads then return exactly that shape.

    A pylance dataset or a LanceDB table in place of `uri` gives its version, branch and storage
    options.
    """
    if not isinstance(uri, str | bytes | os.PathLike | None):
        from pennon._pylance import open_same_version

        names = {"catalog": catalog, "namespace": namespace, "table": table}
        pin = {"version": version, "tag": tag, "as_of": as_of, "branch": branch}
        return open_same_version(uri, names | pin, schema, storage_options)
    source = uri_or_table_id("open", uri, catalog, namespace, table)
    as_of_ns = None
    if as_of is not None:
        from pennon._time import as_of_nanoseconds

        as_of_ns = as_of_nanoseconds(as_of)
    options = None if storage_options is None else {**storage_options}
    handle = _native.open(
        source, handle_of(catalog), version, tag, as_of_ns, branch, schema, options
    )
    return Dataset(
        handle, schema is not None, options, catalog, () if isinstance(source, bytes) else source
    )


def uri_or_table_id(
    call: str,
    uri: str | os.PathLike[str] | None,
    catalog: Catalog | None,
    namespace: str | Iterable[str] | None,
    table: str | None,
) -> bytes | tuple[str, ...]:
    """The table's location, or its id in the catalog."""
    if uri is not None and catalog is None and namespace is None and table is None:
        return os.fsencode(uri)
    if uri is None and catalog is not None and table is not None:
        return (*levels_of(namespace), table)
    raise TypeError(f"{call}() needs either a uri, or a catalog and a table")


def _text_arguments(query: str | TextQuery | None) -> tuple[str | None, str | None]:
    if query is None or isinstance(query, str):
        return query, None
    from pennon.text import _arguments  # only now, since it imports json

    return _arguments(query)


class Dataset:
    """One version of a table; see pennon.open(). It never changes, and threads may share it.

    scan(), take() and nearest() check the request and return a Query, and point_in_time_join() and
    latest() a Join, reading none of the table's data. All take:

    columns     Names, nested fields ("a.b") and metadata columns such as "_rowid". None: all.
    schema      The shape to return, reached by lossless conversion. It names the columns.
    batch_size  The most rows in a batch. None: chosen from the width of a row.

    A filter is SQL, or an expression of pyarrow or Polars.
    """

    __module__ = "pennon"
    _changed_rows = (0, 0, 0)  # that the call which returned it deleted, updated and inserted

    def __init__(
        self,
        handle: _native.DatasetHandle,
        has_declared_schema: bool,
        storage_options: dict[str, str] | None,
        catalog: Catalog | None,
        table_id: tuple[str, ...],
    ) -> None:
        self._handle = handle
        self._has_declared_schema = has_declared_schema
        self._storage_options = storage_options
        self._catalog = catalog
        self._table_id = table_id
        self._uri, self._version, self._branch, self._digest, self._rows = _native.describe(handle)

    @property
    def uri(self) -> str:
        """The table's absolute location."""
        return self._uri

    @property
    def catalog(self) -> Catalog | None:
        """The catalog that named the table, if one did."""
        return self._catalog

    @property
    def table_id(self) -> tuple[str, ...]:
        """The levels of its namespace there, followed by its name; empty without a catalog."""
        return self._table_id

    @property
    def version(self) -> int:
        """The version that the pin resolved to."""
        return self._version

    @property
    def branch(self) -> str | None:
        """The branch that the version is on; None for the main one."""
        return self._branch

    @property
    def schema(self) -> Schema:
        """The table's schema, or the declared one if it was opened with one."""
        return Schema(lambda: _native.dataset_schema(self._handle))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Every row, so that pa.table(ds) and pl.DataFrame(ds) work as they do for ds.scan()."""
        return self.scan().__arrow_c_stream__(requested_schema)

    def __len__(self) -> int:
        return self._rows

    def __bool__(self) -> bool:
        """A table without rows is still a table."""
        return True

    def versions(self) -> list[Version]:
        """The versions that the branch has now, oldest first."""
        from pennon._time import from_microseconds

        return [
            row | {"timestamp": row["timestamp"] and from_microseconds(row["timestamp"])}
            for row in _native.versions(self._handle)
        ]

    def tags(self) -> dict[str, Tag]:
        """The tags that the table has now, by name."""
        return {row.pop("name"): row for row in _native.tags(self._handle)}

    def branches(self) -> dict[str, Branch]:
        """The branches that the table has now, by name, without the main one."""
        return {row.pop("name"): row for row in _native.branches(self._handle)}

    def refresh(self) -> Dataset:
        """The latest version of the same table and branch."""
        return self._like(_native.refresh(self._handle))

    def restore(self) -> Dataset:
        """Commits this version again, as the latest of its branch, and returns that."""
        return self._like(_native.restore(self._handle))

    def create_tag(self, name: str, *, replace: bool = False) -> None:
        """Gives this version a name. One that is in use is an error, unless `replace` moves it."""
        _native.create_tag(self._handle, name, replace)

    def delete_tag(self, name: str) -> None:
        """Deletes a tag of the table. Its version stays."""
        _native.delete_tag(self._handle, name)

    def create_branch(self, name: str) -> Dataset:
        """Starts a branch at this version, and returns it. No data is copied."""
        return self._like(_native.create_branch(self._handle, name))

    def delete_branch(self, name: str) -> None:
        """Deletes a branch of the table with its versions, unless a tag or a branch needs it."""
        _native.delete_branch(self._handle, name)

    def compact(
        self,
        *,
        max_deleted: float = 0.0,
        compression: Compression = "fast",
        max_rows_per_file: int | None = None,
        max_bytes_per_file: int | None = None,
    ) -> Dataset:
        """Merges small fragments and drops deleted rows, and returns the new version.

        The rows keep their order and their indexes. A fragment is small with at most half of both
        limits on files, which are those of pennon.write(). A larger one is rewritten if more than
        the share `max_deleted` of its rows are deleted. With nothing to do, it returns the latest
        version. Rows stay where they are, with a warning, if an index could not follow them.
        """
        import warnings

        from pennon._data import file_settings

        files = file_settings(None, compression, max_rows_per_file, max_bytes_per_file)
        held: dict[str, str] = {}
        handle = _native.compact(self._handle, *files[1:], max_deleted, held)
        for name, reason in held.items():
            warnings.warn(f"the rows of the index '{name}' were not moved: {reason}", stacklevel=2)
        return self._like(handle)

    def cleanup(
        self,
        older_than: timedelta | None = None,
        *,
        keep_versions: int | None = None,
        dry_run: bool = False,
    ) -> Removed:
        """Removes the branch's old versions, with the files that only they need, and says which.

        A version is old once its successor is `older_than` old, by default 14 days. The latest
        stays, or the newest `keep_versions`, as do those that a tag names or a branch starts from.
        A file that no version names stays for at least 7 days, since a write may be under way.
        `dry_run` removes nothing.
        """
        from pennon._time import age_nanoseconds

        age = age_nanoseconds(older_than, "older_than")
        rows = _native.cleanup(self._handle, age, keep_versions, dry_run)
        return {
            "versions": sorted({row["version"] for row in rows} - {None}),
            "files": [row["path"] for row in rows],
            "bytes": sum(row["bytes"] for row in rows),
        }

    def _like(self, handle: _native.DatasetHandle) -> Dataset:
        """Another version of this table, reached in the same way."""
        return Dataset(
            handle, self._has_declared_schema, self._storage_options, self._catalog, self._table_id
        )

    def _changed(self, handle: _native.DatasetHandle, rows: tuple[int, int, int]) -> Dataset:
        changed = self._like(handle)
        changed._changed_rows = rows
        return changed

    def indexes(self) -> list[Index]:
        """The pinned version's indexes, by name, with the rows that each covers."""
        return _native.indexes(self._handle)

    def create_index(
        self,
        column: str,
        type: str,
        *,
        name: str | None = None,
        replace: bool = False,
        **settings: float | str | Sequence[str] | None,
    ) -> Dataset:
        """Builds an index on `column`, commits it, and returns the new version.

        `type` and the `settings` have Lance's names, such as "BTREE", "INVERTED", or "IVF_PQ" with
        `metric="cosine"`. The name is the column's with "_idx" after it, unless one is given. An
        index of that name is an error, unless `replace` is set.
        """
        import json

        texts = {
            key: json.dumps(value) if isinstance(value, bool | list | tuple | None) else str(value)
            for key, value in settings.items()
            if value is not None or key == "max_token_length"  # where None means no limit
        }
        return self._like(_native.create_index(self._handle, column, type, name, replace, texts))

    def update_indexes(self) -> Dataset:
        """Adds to each index the rows that it lacks, without training again.

        It returns the new version, or the latest if there was nothing to add. An index that Pennon
        cannot update is left as it is, with a warning.
        """
        import warnings

        skipped: dict[str, str] = {}
        handle = _native.update_indexes(self._handle, skipped)
        for name, reason in skipped.items():
            warnings.warn(f"the index '{name}' was not updated: {reason}", stacklevel=2)
        return self._like(handle)

    def drop_index(self, name: str) -> Dataset:
        """Removes an index of any type, and returns the new version."""
        return self._like(_native.drop_index(self._handle, name))

    def _filter(
        self, filter: Filter | _native.FilterHandle | None, name: str = "filter"
    ) -> str | _native.FilterHandle | None:
        """An expression as a tree. What is none is left for the native call to judge."""
        given: Any = filter
        if filter is None or isinstance(filter, str):
            return filter
        from pennon._data import _is_a

        if _is_a(filter, "polars", "Expr"):
            from pennon.polars import _translate

            return _translate(self, given, name)
        if _is_a(filter, "pyarrow._compute", "Expression"):
            from pennon._pyarrow_filter import translate

            return translate(self, given, name)
        handle: _native.FilterHandle = given
        return handle

    def _request(
        self,
        columns: Columns | None,
        schema: ArrowSchema | None,
        batch_size: int | None,
        blobs: Blobs = "descriptions",
    ) -> _native._FullRequest:
        if blobs not in ("descriptions", "bytes"):
            raise InvalidArgumentError(f"blobs must be 'descriptions' or 'bytes', not {blobs!r}")
        values = None
        if columns is not None and not isinstance(columns, list):
            from collections.abc import Mapping

            from pennon._change import pairs

            if isinstance(columns, Mapping):
                columns, values = pairs(columns, "SQL")
        return self._handle, columns, schema, batch_size, values, int(blobs == "bytes")

    def count_rows(self, filter: Filter | None = None, *, use_index: bool = True) -> int:
        """The number of rows that `filter` matches. Without one, no data is read."""
        if filter is None:
            return self._rows
        request = (self._handle, (), None, None)
        plan = _native.plan_scan(
            request, self._filter(filter), None, 0, (None, None), bool(use_index)
        )
        return _native.count_rows(plan)

    def check(self, schema: ArrowSchema) -> None:
        """Raises SchemaMismatchError unless this version can be read as `schema`.

        Extra columns and lossless spellings pass. No data is read.
        """
        _native.check(self._handle, schema)

    def verify(self) -> list[Problem]:
        """Decodes the whole version, and returns an entry for each damaged or missing file."""
        return _native.verify(self._handle)

    def scan(
        self,
        columns: Columns | None = None,
        *,
        filter: Filter | _native.FilterHandle | None = None,
        order_by: str | Iterable[str] | None = None,
        blobs: Blobs = "descriptions",
        limit: int | None = None,
        offset: int = 0,
        use_index: bool = True,
        batch_size: int | None = None,
        schema: ArrowSchema | None = None,
        full_text_query: str | TextQuery | None = None,
    ) -> Query:
        """The rows in table order: first the SQL `filter` applies, then `offset`, then `limit`.

        With `order_by`, such as ["price desc", "id"], the rows are sorted before `offset` applies.
        Nulls come last unless "nulls first" follows, and rows that tie stay in table order.

        `columns` may map names to SQL: {"id": "id", "total": "price * 2"}. With `blobs="bytes"`, a
        blob column gives its values, and not where they lie.

        Scalar indexes speed the filter up unless `use_index` is false; the rows are the same. A
        `full_text_query` makes it a search(), with `filter` as the prefilter and `limit` as k.
        """
        order = [order_by] if isinstance(order_by, str) else order_by
        request = self._request(columns, schema, batch_size, blobs)
        text = _text_arguments(full_text_query)
        plan = _native.plan_scan(
            request, self._filter(filter), limit, offset, text, bool(use_index), order
        )
        return Query(plan)

    def take(
        self,
        positions: Rows | None = None,
        columns: Columns | None = None,
        *,
        row_ids: Rows | None = None,
        blobs: Blobs = "descriptions",
        batch_size: int | None = None,
        schema: ArrowSchema | None = None,
    ) -> Query:
        """The rows at `positions`, which count live rows from 0, or those with these `row_ids`.

        They come in the order given, and may repeat. `columns` and `blobs` are as in scan().
        """
        request = self._request(columns, schema, batch_size, blobs)
        if row_ids is None and positions is not None:
            return Query(_native.plan_take(request, positions, False))
        if positions is None and row_ids is not None:
            return Query(_native.plan_take(request, row_ids, True))
        raise TypeError("take() needs either positions or row_ids")

    def head(
        self, n: int = 10, columns: Columns | None = None, *, blobs: Blobs = "descriptions"
    ) -> Query:
        """The first `n` rows."""
        return self.scan(columns, limit=n, blobs=blobs)

    def sample(
        self,
        n: int,
        columns: Columns | None = None,
        *,
        seed: int | None = None,
        blobs: Blobs = "descriptions",
    ) -> Query:
        """`n` different rows at random, or all if there are fewer, in table order.

        The same `seed` gives the same rows.
        """
        if seed is None:
            seed = int.from_bytes(os.urandom(7), "little")
        positions = memoryview(_native.sample(self._handle, n, seed)).cast("Q")
        return self.take(positions, columns, blobs=blobs)

    def loader(
        self,
        batch_size: int,
        columns: Columns | None = None,
        *,
        filter: Filter | None = None,
        shuffle: bool = False,
        seed: int = 0,
        epoch: int = 0,
        rank: int = 0,
        world_size: int = 1,
        drop_last: bool = False,
        blobs: Blobs = "descriptions",
    ) -> Loader:
        """One epoch of record batches for training, each of `batch_size` rows but for the last.

        `seed` and `epoch` choose the order of a `shuffle`. Each `rank` of `world_size` gets as many
        rows as the others, and none of theirs. `drop_last` leaves out a short last batch. The
        `filter` runs now, so that the length is known. `columns` and `blobs` are as in scan().
        """
        order = (shuffle, seed, epoch, rank, world_size, drop_last)
        return Loader(self, batch_size, columns, blobs, filter, order)

    def nearest(
        self,
        vector_column: str | Vectors | None = None,
        query: Vectors | None = None,
        k: int = 10,
        *,
        metric: str | None = None,
        prefilter: Filter | None = None,
        postfilter: str | None = None,
        columns: Columns | None = None,
        offset: int | None = None,
        distance_range: tuple[float | None, float | None] | None = None,
        use_index: bool = True,
        nprobes: int | None = None,
        refine_factor: int | None = None,
        ef: int | None = None,
        rescore: bool = True,
        batch_size: int | None = None,
        schema: ArrowSchema | None = None,
        full_text_query: str | TextQuery | None = None,
        text_column: str | None = None,
    ) -> Query:
        """The `k` rows nearest to `query`, nearest first, with their `_distance` as a last column.

        A 2-D `query` runs one search for each of its vectors, and adds the column `query_index`;
        for multivectors it is one query. A table's only vector column need not be named.
        `metric` is "l2" (squared), "cosine" (1 - cos), "dot" (1 - dot) or "hamming"; by default
        that of the column's index, else "l2", or "hamming" for uint8. `prefilter` narrows the
        candidates, so k rows come back whenever k match; `postfilter` runs on the k results.
        `distance_range` keeps the rows from its first distance up to, but not including, its
        second; either may be None. `offset` skips that many of the nearest rows; pages within the
        first 100 that give one, 0 included, are cut from one ranking.

        With `use_index`, a vector index of that metric finds the candidates: in `nprobes` of its
        partitions, and with `ef` of them in view in a graph. Then `k * refine_factor` are rescored
        from the table. Each query decides for itself what is left None. `rescore=False` returns
        the index's estimates instead.

        A `full_text_query`, as search() takes for `text_column`, makes it a hybrid search: the two
        rankings are fused, and the last columns are `_relevance_score`, `_distance` and `_score`.
        """
        request = self._request(columns, schema, batch_size)
        if vector_column is not None and not isinstance(vector_column, str):
            if query is not None:
                raise TypeError(f"vector_column must be a str, not {type(vector_column).__name__}")
            vector_column, query = None, vector_column
        if query is None:
            raise TypeError("query must be a vector or a list of vectors, not NoneType")
        bounds = (None, None) if distance_range is None else tuple(distance_range)
        if len(bounds) != 2:
            raise InvalidArgumentError("distance_range must be a pair, such as (None, 0.25)")
        tuning = (use_index, nprobes, refine_factor, ef, rescore, bounds)
        return Query(
            _native.plan_nearest(
                request,
                vector_column,
                query,
                k,
                metric,
                self._filter(prefilter, "prefilter"),
                postfilter,
                _text_arguments(full_text_query),
                tuning,
                offset,
                text_column,
            )
        )

    def search(
        self,
        text: str | TextQuery,
        k: int | None = 10,
        *,
        column: str | None = None,
        prefilter: Filter | None = None,
        postfilter: str | None = None,
        columns: Columns | None = None,
        offset: int | None = None,
        batch_size: int | None = None,
        schema: ArrowSchema | None = None,
    ) -> Query:
        """The `k` rows that match `text` best, with their BM25 `_score` as a last column.

        `text` is words, of which any may match; a phrase in double quotes; or a query from
        pennon.text. It is looked for in `column`, by default in those with an INVERTED index. Rows
        that no index has are scanned. `k=None` returns every match, and `offset` skips the best.
        `prefilter` narrows the candidates, and `postfilter` runs on the k results.
        """
        request = self._request(columns, schema, batch_size)
        query, among = _text_arguments(text), self._filter(prefilter, "prefilter")
        return Query(_native.plan_search(request, query, column, k, offset, among, postfilter))

    def aggregate(
        self, values: Iterable[str], filter: Filter | None = None, *, use_index: bool = True
    ) -> Query:
        """One row of `values` over the rows that `filter` matches.

        Each is "count(*)", "count(x)", "min(x)" or "max(x)" for a column x, and names its own.
        """
        return Query(
            _native.plan_aggregate(self._handle, values, self._filter(filter), bool(use_index))
        )

    def point_in_time_join(
        self,
        entities: ArrowStream,
        columns: Iterable[str] | None = None,
        *,
        keys: Iterable[str] | Mapping[str, str] = (),
        time: str,
        entity_time: str | None = None,
        ttl: timedelta | None = None,
        created: str | None = None,
        created_by_entity_time: bool = False,
        filter: Filter | None = None,
        use_index: bool = True,
        batch_size: int | None = None,
        schema: ArrowSchema | None = None,
    ) -> Join:
        """For each of the `entities`, the newest row that has its `keys` and is not after its time.

        Row i is that of entity i, or all nulls, and has the table's columns alone. `entities` is a
        pyarrow table, a pandas or Polars frame or any other Arrow stream, and is read at once.
        `keys` may map the table's names to the entities', and `entity_time` is their name for
        `time`. Times without a zone count as UTC.

        A row that is more than `ttl` older than the entity does not match; nor, with
        `created_by_entity_time`, does one that was `created` after it. Of rows with one time, the
        one created last wins, and then the later in the table. `filter` narrows the table first.
        """
        from collections.abc import Mapping

        from pennon._time import duration_parts

        if not hasattr(entities, "__arrow_c_stream__"):
            found = type(entities).__name__
            raise TypeError(f"entities must be an Arrow stream, such as a table, not {found}")
        entity_keys = [*keys.values()] if isinstance(keys, Mapping) else None
        names = keys if entity_keys is None else [*keys]
        rule = (
            (self._handle, columns, schema, batch_size),
            self._filter(filter),
            use_index,
            names,
            time,
            created,
        )
        age = duration_parts(ttl, "ttl")
        stream = entities.__arrow_c_stream__()
        return Join(
            _native.join_point_in_time(
                rule, stream, entity_keys, entity_time, age, created_by_entity_time
            )
        )

    def latest(
        self,
        columns: Iterable[str] | None = None,
        *,
        keys: Iterable[str] = (),
        time: str,
        created: str | None = None,
        start: datetime | None = None,
        end: datetime | None = None,
        filter: Filter | None = None,
        use_index: bool = True,
        batch_size: int | None = None,
        schema: ArrowSchema | None = None,
    ) -> Join:
        """Each key's newest row from `start` to `end`, both included, in table order.

        Rows compare as in point_in_time_join(). Times without a zone count as UTC.
        """
        from pennon._time import instant_parts

        rule = (
            (self._handle, columns, schema, batch_size),
            self._filter(filter),
            use_index,
            keys,
            time,
            created,
        )
        return Join(
            _native.join_latest(rule, instant_parts(start, "start"), instant_parts(end, "end"))
        )

    def blob(self, column: str, position: int) -> Blob | None:
        """The value of a blob column in one row, as a seekable binary file; None if it is null."""
        handle = _native.open_blob(self._handle, column, position)
        return None if handle is None else Blob(handle)

    def append(
        self,
        data: Data,
        *,
        tag: str | None = None,
        compression: Compression = "fast",
        max_rows_per_file: int | None = None,
        max_bytes_per_file: int | None = None,
    ) -> Dataset:
        """Commits `data` after the table's latest rows, and returns the new version.

        The arguments are those of pennon.write(). A dataset that was opened at an older version on
        purpose refuses.
        """
        from pennon._data import consume, file_settings

        files = file_settings(tag, compression, max_rows_per_file, max_bytes_per_file)
        handle = consume(
            data,
            lambda: self.schema,
            lambda stream: _native.append(self._handle, files, stream),
        )
        return self._like(handle)

    def delete(self, filter: Filter, *, tag: str | None = None) -> Dataset:
        """Deletes the rows that pass the SQL `filter`, and returns the new version."""
        return self._changed(*_native.delete(self._handle, self._filter(filter), (tag, False)))

    def update(
        self,
        values: Mapping[str, str],
        filter: Filter | None = None,
        *,
        tag: str | None = None,
        compression: Compression = "fast",
    ) -> Dataset:
        """Sets columns to SQL `values` in the rows that pass `filter`, or without one in all.

        Each value sees the row as it was. The rows move to the end of the table.
        """
        from pennon._change import pairs, settings

        files = settings(tag, compression)
        return self._changed(
            *_native.update(self._handle, *pairs(values, "SQL"), self._filter(filter), files)
        )

    def upsert(
        self,
        data: Data,
        on: str | Iterable[str] = "id",
        *,
        update: bool | str = True,
        insert: bool = True,
        delete_missing: bool | str = False,
        tag: str | None = None,
        compression: Compression = "fast",
    ) -> Dataset:
        """Updates the rows whose keys, the columns `on`, are in `data`, and inserts its other rows.

        A column that `data` lacks keeps its values, and is null in new rows. `delete_missing`
        deletes the table's rows that match none of `data`. A null key matches nothing.

        `update` may be a condition, such as "source.time > target.time", and `delete_missing` a
        filter on the table. Only the rows that pass are then updated, or deleted.
        """
        from pennon._change import condition, listed, settings, with_same_keys
        from pennon._data import consume

        conditions = condition(update), condition(delete_missing)
        actions = bool(update), insert, bool(delete_missing)
        rules = (listed(on), *actions, *conditions, settings(tag, compression))
        outcome = consume(
            with_same_keys(data),
            lambda: self.schema,
            lambda stream: _native.upsert(self._handle, stream, *rules),
        )
        return self._changed(*outcome)

    def add_columns(
        self,
        columns: NewColumns,
        *,
        reads: Iterable[str] | None = None,
        schema: ArrowSchema | None = None,
        batch_size: int | None = None,
        replace: bool = False,
        tag: str | None = None,
        compression: Compression = "fast",
    ) -> Dataset:
        """Adds columns from a dict of SQL values, from a schema (as nulls), or from a function.

        The function is given record batches of the columns in `reads`, or of all, with at most
        `batch_size` rows. It returns as many rows of the new columns, as anything that append()
        takes. They are converted to `schema`, or else to the types of its first result.

        With `replace`, a new column takes the place of the one of its name, whose indexes go.
        """
        from pennon._change import add_columns, settings

        files = settings(tag, compression)
        handle = add_columns(self._handle, columns, reads, schema, batch_size, replace, files)
        return self._like(handle)

    def drop_columns(self, names: str | Iterable[str], *, tag: str | None = None) -> Dataset:
        """Drops columns, or fields such as "owner.name", with the indexes on them."""
        from pennon._change import listed

        return self._like(_native.drop_columns(self._handle, listed(names), (tag, False)))

    def rename_columns(self, mapping: Mapping[str, str], *, tag: str | None = None) -> Dataset:
        """Renames columns or fields, all at once: {"price": "cost", "owner.name": "login"}."""
        from pennon._change import pairs

        names = pairs(mapping, "a new name")
        return self._like(_native.rename_columns(self._handle, *names, (tag, False)))

    def __reduce__(self) -> tuple[object, ...]:
        schema = self.schema if self._has_declared_schema else None
        pin = (self._uri, self._version, self._branch, self._digest)
        return _reopen, (*pin, schema, self._storage_options, self._catalog, self._table_id)

    def _preview(self) -> tuple[Preview, str]:
        """With its title."""
        from pennon._preview import Preview, counted

        preview = Preview(self.schema, lambda names, rows: self.head(rows, map(path_to, names)))
        branch = "" if self._branch is None else f", branch {self._branch!r}"
        pin = f"{_without_secrets(self._uri)!r}{branch}, version {self._version}"
        return preview, f"pennon.Dataset {pin}, {counted(self._rows)}"

    def __repr__(self) -> str:
        preview, title = self._preview()
        return preview.text(title)

    def _repr_html_(self) -> str:
        preview, title = self._preview()
        return preview.html(title)


def _reopen(
    uri: str,
    version: int,
    branch: str | None,
    digest: int,
    schema: Schema | None,
    storage_options: dict[str, str] | None,
    catalog: Catalog | None,
    table_id: tuple[str, ...],
) -> Dataset:
    dataset = open(
        None if catalog else uri,
        catalog=catalog,
        namespace=table_id[:-1] or None,
        table=table_id[-1] if catalog else None,
        version=version,
        branch=branch,
        schema=schema,
        storage_options=storage_options,
    )
    if dataset._digest != digest:
        raise NotFoundError(
            f"the table at {_without_secrets(uri)} has been replaced: its version {version} is "
            "not the one that was pickled"
        )
    return dataset


def _without_secrets(uri: str) -> str:
    """A URI without its user, password and query string; a path as it is."""
    scheme, separator, rest = uri.partition("://")
    if not separator or "/" in scheme:
        return uri
    authority, slash, path = rest.partition("?")[0].partition("/")
    if scheme.lower() in ("az", "abfs", "abfss") and ":" not in authority:
        return f"{scheme}://{authority}{slash}{path}"  # which names a container, not a user
    return f"{scheme}://{authority.rpartition('@')[2]}{slash}{path}"
