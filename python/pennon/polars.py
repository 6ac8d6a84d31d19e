"""Lance tables and nearest searches as Polars LazyFrames; see docs/polars.md."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pennon import _native, _sql
from pennon._errors import InvalidArgumentError, UnsupportedError
from pennon._optional import require
from pennon._query import Query
from pennon._source import Source, SourceLike, TableLike, log_read, open_table, source_of

require("polars", "pennon.polars")

import polars as pl  # noqa: E402
from polars.io.plugins import register_io_source  # noqa: E402

from pennon._polars_filter import Translator  # noqa: E402

if TYPE_CHECKING:
    from pennon._dataset import Dataset
    from pennon._types import Vectors

__all__ = ["scan_lance", "scan_nearest"]

_SEARCH_OPTIONS = ("columns", "distance_range", "nprobes", "refine_factor", "ef", "rescore")


def scan_lance(source: SourceLike = None, **options: Any) -> pl.LazyFrame:
    """A table, or the result of a Query, read in batches with Polars' projection, predicate and
    row limit pushed down.

    `source` is a path, a URI, a Dataset, a Query, or a pylance dataset, whose version is kept.
    `options` are those of pennon.open(), such as `version`, `tag` and `storage_options`. The pin is
    resolved by this call, so every collect() sees the same version.
    """
    reader = _Reader(source_of(source, options))
    return register_io_source(reader, schema=reader.schema, is_pure=True, explain_name="pennon")


def scan_nearest(
    source: TableLike = None,
    *,
    vector_column: str,
    query: Vectors,
    k: int = 10,
    metric: str | None = None,
    prefilter: str | pl.Expr | None = None,
    use_index: bool = True,
    **options: Any,
) -> pl.LazyFrame:
    """The `k` rows nearest to `query`, nearest first, with their `_distance`.

    `prefilter`, SQL or a Polars expression, narrows the candidates before the search. An expression
    that has no exact translation is refused with UnsupportedError. A filter() on the result is a
    postfilter, and a head() never changes `k`.

    `options` are those of pennon.open(), and these of Dataset.nearest(): `columns`,
    `distance_range`, `nprobes`, `refine_factor`, `ef` and `rescore`.
    """
    search = {name: options.pop(name) for name in _SEARCH_OPTIONS if name in options}
    dataset = open_table(source, options)
    if isinstance(prefilter, pl.Expr):
        prefilter = _prefilter_sql(dataset, prefilter)
    search |= {"metric": metric, "prefilter": prefilter, "use_index": use_index}
    return scan_lance(dataset.nearest(vector_column, query, k, **search))


class _Reader:
    """What Polars calls for each run of a plan. It pickles, so the LazyFrame does too."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.schema = pl.Schema(source.schema)

    def __call__(
        self,
        columns: list[str] | None,
        predicate: pl.Expr | None,
        limit: int | None,
        batch_size: int | None,  # a hint; Pennon sizes batches by their bytes
    ) -> Iterator[pl.DataFrame]:
        """`limit` applies before `predicate`, and Polars checks neither again."""
        columns = self.schema.names() if columns is None else columns
        pushed: list[str] = []
        if predicate is not None and limit is None:
            pushed, predicate = self._push(predicate)
        query = self._source.query(columns, pushed, limit)
        log_read(query)
        is_empty = True
        for frame in _frames(query, limit):
            if frame.columns != columns:
                frame = pl.DataFrame([*map(frame.get_column, columns)])  # select() takes patterns
            is_empty = False
            yield frame if predicate is None else frame.filter(predicate)
        if is_empty:
            yield pl.DataFrame(schema={name: self.schema[name] for name in columns})

    def _push(self, predicate: pl.Expr) -> tuple[list[str], pl.Expr | None]:
        """The conditions for Pennon, and the predicate unless they amount to it."""
        conjuncts = Translator(self.schema, self._source.column_sql).conjuncts(predicate)
        translated = [sql for sql in conjuncts if isinstance(sql, str)]
        accepted = self._source.accepted(translated)
        pushed = [sql for sql in translated if sql in accepted]
        return pushed, None if len(pushed) == len(conjuncts) else predicate


class _Batch:
    def __init__(self, capsules: tuple[object, object]) -> None:
        self._capsules = capsules

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self._capsules


def _frames(query: Query, limit: int | None) -> Iterator[pl.DataFrame]:
    stream = query.__arrow_c_stream__()
    while limit != 0 and (batch := _native.next_batch(stream)) is not None:
        frame = pl.DataFrame(_Batch(batch))
        if limit is not None:
            frame = frame.head(limit)
            limit -= frame.height
        yield frame


def _prefilter_sql(dataset: Dataset, prefilter: pl.Expr) -> str:
    source = source_of(dataset, {})
    schema = pl.Schema(source.schema)
    conjuncts = Translator(schema, source.column_sql).conjuncts(_as_pushed(prefilter, schema))
    for conjunct in conjuncts:
        if isinstance(conjunct, _sql.UntranslatableError):
            raise UnsupportedError(
                f"the prefilter has no exact translation: {conjunct}. Write it in SQL, or apply it "
                "to the k results with filter()",
                "filter",
            )
    return " AND ".join(map(str, conjuncts))


def _as_pushed(predicate: pl.Expr, schema: pl.Schema) -> pl.Expr:
    """The predicate as Polars hands it to a source, with typed literals and explicit casts."""
    handed = []

    def probe(_columns: object, pushed: pl.Expr | None, *_: object) -> Iterator[pl.DataFrame]:
        handed.append(pushed)
        yield pl.DataFrame(schema=schema)

    frame = register_io_source(probe, schema=schema).filter(predicate)
    try:
        pl.DataFrame(schema=schema).filter(predicate)
        is_whole = frame.explain().startswith("PYTHON")  # so no filter is left above the scan
        frame.collect()
    except pl.exceptions.PolarsError as error:
        raise InvalidArgumentError(f"the prefilter is invalid: {error}") from None
    return handed[0] if is_whole and handed and handed[0] is not None else predicate
