"""Lance tables and nearest searches as Polars LazyFrames, and back; see docs/polars.md."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pennon import _host_schema, _native
from pennon._errors import InvalidArgumentError, UnsupportedError
from pennon._expr import Term, UntranslatableError
from pennon._host_release import release_of
from pennon._polars_exit import cancelled_at_exit, stopped_at_exit
from pennon._query import Query
from pennon._result import STRING_VIEWS
from pennon._source import Source, SourceLike, TableLike, log_read, open_table, source_of
from pennon._write import write

_RELEASE = release_of("polars", oldest=(1, 44))

import polars as pl  # noqa: E402
from polars.io.plugins import register_io_source  # noqa: E402

from pennon._polars_filter import Translator  # noqa: E402
from pennon._polars_slices import Slice, with_slicer  # noqa: E402

if TYPE_CHECKING:
    import os

    from pennon._dataset import Dataset
    from pennon._types import Vectors
    from pennon.text import TextQuery

__all__ = ["scan_lance", "scan_nearest", "scan_search", "sink_lance"]

_NEWEST_MAJOR = 2  # in a later one, an expression of the same form may mean something else
_SEARCH_OPTIONS = (
    "columns",
    "distance_range",
    "nprobes",
    "refine_factor",
    "ef",
    "rescore",
    "offset",
    "full_text_query",
    "text_column",
)


def scan_lance(source: SourceLike = None, **options: Any) -> pl.LazyFrame:
    """A table, or the result of a Query, read in batches with Polars' projection, predicate and
    slice pushed down.

    `source` is a path, a URI, a Dataset, a Query, or a pylance dataset, whose version is kept.
    `options` are those of pennon.open(), such as `version`, `tag` and `storage_options`. The pin is
    resolved by this call, so every collect() sees the same version.
    """
    opened = source_of(source, options, _host_type)
    frame = _scan(opened)
    return with_slicer(frame, functools.partial(_scan, opened)) if opened.takes_offset else frame


def scan_nearest(
    source: TableLike = None,
    *,
    vector_column: str | None = None,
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

    `options` are those of pennon.open(), and these of Dataset.nearest(): `columns`, `offset`,
    `distance_range`, `nprobes`, `refine_factor`, `ef`, `rescore`, and for a hybrid search
    `full_text_query` and `text_column`.
    """
    search = {name: options.pop(name) for name in _SEARCH_OPTIONS if name in options}
    dataset = open_table(source, options)
    search |= {"metric": metric, "prefilter": prefilter, "use_index": use_index}
    return scan_lance(dataset.nearest(vector_column, query, k, **search))


def scan_search(
    source: TableLike = None,
    text: str | TextQuery | None = None,
    k: int | None = 10,
    *,
    prefilter: str | pl.Expr | None = None,
    **options: Any,
) -> pl.LazyFrame:
    """The `k` rows that match `text` best, best first, with their `_score`.

    `prefilter`, filter() and head() are as for scan_nearest(). `options` are those of
    pennon.open(), and these of Dataset.search(): `column`, `columns` and `offset`.
    """
    if text is None:
        raise TypeError("scan_search() needs the text to search for")
    search = {key: options.pop(key) for key in ("column", "columns", "offset") if key in options}
    dataset = open_table(source, options)
    return scan_lance(dataset.search(text, k, prefilter=prefilter, **search))


def sink_lance(
    frame: pl.LazyFrame | pl.DataFrame, uri: str | os.PathLike[str] | None = None, **options: Any
) -> Dataset:
    """Runs `frame` on Polars' streaming engine, and commits its rows as one version of a table.

    `options` are those of pennon.write(), such as `mode`, `tag` and `storage_options`. If the query
    fails, nothing is committed.
    """
    if not isinstance(frame, pl.LazyFrame | pl.DataFrame):
        raise TypeError(f"frame must be a LazyFrame or a DataFrame, not {type(frame).__name__}")
    return write(frame, uri, **options)


def _scan(source: Source, rows: Slice | None = None) -> pl.LazyFrame:
    reader = _Reader(source, rows)
    named: dict[str, Any] = {"explain_name": "pennon"} if _RELEASE >= (2,) else {}
    frame = register_io_source(reader, schema=reader.schema, is_pure=True, **named)
    names, offered = source.schema.names, reader.schema.names()
    return frame if names == offered else frame.select(pl.nth([*map(offered.index, names)]))


def _host_type(field: _host_schema.Field) -> _host_schema.Field:
    if zoned := re.fullmatch(r"timestamp\[(\w+), tz=(.*)\]", field["type"], re.DOTALL):
        try:
            pl.Series(dtype=pl.Datetime(time_zone=zoned[2]))
        except pl.exceptions.ComputeError:  # such as +05:30
            return field | {"type": f"timestamp[{zoned[1]}, tz=UTC]"}
    return _host_schema.as_decimal128(field, "Polars")


class _Reader:
    """What Polars calls for each run of a plan. It pickles, so the LazyFrame does too."""

    def __init__(self, source: Source, rows: Slice | None = None) -> None:
        if source.is_fixed and source.shown.converted:
            raise UnsupportedError(
                f"Polars has no type for the column '{min(source.shown.converted)}', and this step "
                "of a plan is not converted; leave the column out of the query, or give the query "
                "a schema=",
                "type",
            )
        self._source = source
        self._rows = rows
        types = pl.Schema(source.schema)
        self.schema = pl.Schema({name: types[name] for name in source.shown.counting_order()})

    def __call__(
        self,
        columns: list[str] | None,
        predicate: pl.Expr | None,
        limit: int | None,
        batch_size: int | None,  # a hint; Pennon sizes batches by their bytes
    ) -> Iterator[pl.DataFrame]:
        """`limit` applies before `predicate`, and Polars checks neither again."""
        columns = self.schema.names() if columns is None else columns
        return stopped_at_exit(self._filtered(columns, predicate, limit))

    def _filtered(
        self, columns: list[str], predicate: pl.Expr | None, limit: int | None
    ) -> Iterator[pl.DataFrame]:
        pushed: list[Term] = []
        offset = 0
        if self._rows is not None:
            offset, length = self._rows
            if offset < 0:
                offset, length = self._rows.within(self._source.count_rows())
            limit = min((count for count in (limit, length) if count is not None), default=None)
        elif predicate is not None and limit is None and _RELEASE[0] <= _NEWEST_MAJOR:
            pushed, predicate = self._push(predicate)
        for frame in self._read(columns, pushed, limit, offset):
            yield frame if predicate is None else frame.filter(predicate)

    def _read(
        self, columns: list[str], conditions: list[Term], limit: int | None, offset: int
    ) -> Iterator[pl.DataFrame]:
        query = self._source.query(columns, conditions, limit, offset)
        log_read(query)
        positions, is_empty = self._source.positions(columns), True
        for frame in _frames(query, limit):
            if not columns:  # a count
                frame = pl.DataFrame(height=frame.height)
            elif frame.columns != columns:
                picked = map(frame.to_series, positions)  # select() takes patterns
                frame = pl.DataFrame(dict(zip(columns, picked, strict=True)))
            is_empty = False
            yield frame
        if is_empty:
            yield pl.DataFrame(schema={name: self.schema[name] for name in columns})

    def _push(self, predicate: pl.Expr) -> tuple[list[Term], pl.Expr | None]:
        """The conditions for Pennon, and the predicate unless they amount to it."""
        conjuncts = _translator(self._source, self.schema).conjuncts(predicate)
        translated = [term for term in conjuncts if isinstance(term, Term)]
        pushed = [*itertools.compress(translated, self._source.accepts(translated))]
        return pushed, None if len(pushed) == len(conjuncts) else predicate


def _translator(source: Source, schema: pl.Schema) -> Translator:
    readable = {name: type for name, type in schema.items() if source.shown.is_readable(name)}
    return Translator(schema if len(readable) == len(schema) else pl.Schema(readable))


class _Batch:
    def __init__(self, capsules: tuple[object, object]) -> None:
        self._capsules = capsules

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self._capsules


def _frames(query: Query, limit: int | None) -> Iterator[pl.DataFrame]:
    with cancelled_at_exit(query):
        frames = _all_frames(query)
        while limit != 0 and (frame := next(frames, None)) is not None:
            if limit is not None:
                frame = frame.head(limit)
                limit -= frame.height
            yield frame


def _all_frames(query: Query) -> Iterator[pl.DataFrame]:
    """From a row that is too large for views on, the rows come from a second read, without them."""
    given = 0
    try:
        for frame in _frames_in(query, STRING_VIEWS):
            given += frame.height
            yield frame
        return
    except UnsupportedError as error:
        if not query._may_fit_without_views(error):
            raise
    for frame in _frames_in(query, 0):
        if frame.height > given:
            yield frame.slice(given)
        given = max(given - frame.height, 0)


def _frames_in(query: Query, layouts: int) -> Iterator[pl.DataFrame]:
    stream = query._stream(layouts).__arrow_c_stream__()
    while (batch := _native.next_batch(stream)) is not None:
        yield pl.DataFrame(_Batch(batch))


def _translate(
    dataset: Dataset, predicate: pl.Expr, name: str = "prefilter"
) -> _native.FilterHandle | None:
    """From the columns that Polars is shown to the table's, which a declared schema may rename."""
    if _RELEASE[0] > _NEWEST_MAJOR:
        raise UnsupportedError(
            f"the expressions of Polars {pl.__version__} are not known to this release of Pennon. "
            f"Write the {name} in SQL",
            "filter",
        )
    source = source_of(dataset, {}, _host_type)
    schema = pl.Schema(source.schema)
    conditions = []
    for conjunct in _translator(source, schema).conjuncts(_as_pushed(predicate, schema, name)):
        if isinstance(conjunct, UntranslatableError):
            after = ", or apply it to the k results with filter()" if name == "prefilter" else ""
            raise UnsupportedError(
                f"the {name} has no exact translation: {conjunct}. Write it in SQL{after}", "filter"
            )
        conditions.append(conjunct)
    return _native.plan_filter(source.query([], conditions)._plan)


def _as_pushed(predicate: pl.Expr, schema: pl.Schema, name: str) -> pl.Expr:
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
        raise InvalidArgumentError(f"the {name} is invalid: {error}") from None
    return handed[0] if is_whole and handed and handed[0] is not None else predicate
