"""From the options of pylance's scanner to a query, and what is left to do with its rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

import pennon
from pennon._arrow_expression import Column, conjuncts, walk
from pennon._schema import path_to
from pennon._types import Blobs
from pennon.lance._refusals import refuse, refuse_others
from pennon.lance._sql import sql_of

Columns: TypeAlias = Iterable[str] | Mapping[str, str] | None


@dataclass
class ColumnOrdering:
    column_name: str
    ascending: bool = True
    nulls_first: bool = False


class Read(NamedTuple):
    """A search's rows are few, and `finish` gives them pylance's shape afterwards."""

    query: pennon.Query
    finish: Callable[[pa.Table], pa.Table] = lambda rows: rows


@dataclass(frozen=True)
class Request:
    """The options that are translated, by pylance's names."""

    columns: Columns = None
    filter: Any = None
    limit: int | None = None
    offset: int | None = None
    nearest: Mapping[str, Any] | None = None
    batch_size: int | None = None
    full_text_query: Any = None
    prefilter: bool = False
    with_row_id: bool = False
    with_row_address: bool = False
    blob_handling: str | None = None
    use_scalar_index: bool = True
    strict_batch_size: bool = False
    order_by: Sequence[ColumnOrdering | str] | None = None
    disable_scoring_autoprojection: bool = False

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Request:
        known = {field.name for field in fields(cls)}
        refuse_others("a scan", {name: options[name] for name in options.keys() - known})
        given = {name: options[name] for name in options.keys() & known}
        return cls(**given | {name: sql_of(given.get(name)) for name in ("columns", "filter")})

    @property
    def is_search(self) -> bool:
        return self.nearest is not None or self.full_text_query is not None

    def bind(self, dataset: pennon.Dataset) -> Read:
        if not isinstance(self.filter, str | pc.Expression | None):
            refuse(f"a {type(self.filter).__name__} as a filter")
        for name, count in (("limit", self.limit), ("offset", self.offset)):
            if count is not None and count < 0:
                raise ValueError(f"{name} must not be negative")
        return self._search(dataset) if self.is_search else Read(self._scan(dataset))

    def _scan(self, dataset: pennon.Dataset) -> pennon.Query:
        columns = self.columns
        if (
            self.with_row_id
            or self.with_row_address
            or (isinstance(columns, list) and "*" in columns)
        ):
            columns = _listed(self._with_identity(_outputs(dataset, columns)))
        if not self.order_by and (ids := untranslated_matches(dataset, self.filter)) is not None:
            rows = ids[self.offset or 0 :][: self.limit]
            return dataset.take(None, columns, row_ids=rows, blobs=self._blobs())
        return dataset.scan(
            columns,
            filter=self.filter,
            limit=self.limit,
            offset=self.offset or 0,
            use_index=self.use_scalar_index,
            batch_size=self.batch_size,
            blobs=self._blobs(),
            order_by=_sort_keys(self.order_by) if self.order_by else None,
        )

    def _search(self, dataset: pennon.Dataset) -> Read:
        if self.nearest is not None and self.full_text_query is not None:
            refuse("nearest with full_text_query", "pennon.Dataset.nearest() has hybrid search")
        if self.order_by:
            refuse("order_by in a search")

        score = "_score" if self.nearest is None else "_distance"
        outputs = _outputs(dataset, self.columns)
        if self.columns is None or not self.disable_scoring_autoprojection:
            outputs.setdefault(score, score)
        outputs = self._with_identity(outputs)
        columns = _listed({name: value for name, value in outputs.items() if value != score})
        # Only a take computes columns and loads blobs.
        takes = isinstance(columns, dict) or self._blobs() == "bytes"
        options = {
            "columns": ["_rowid"] if takes else columns,
            "prefilter" if self.prefilter else "postfilter": self.filter,
        }
        first = self.offset or 0
        end = None if self.limit is None else first + self.limit
        if self.nearest is not None:
            query = _nearest(dataset, options, self.limit, **self.nearest)
        else:
            query = _text_search(dataset, options, end, self.full_text_query)

        def finish(found: pa.Table) -> pa.Table:
            found = found[first:end]
            if takes:
                taken = dataset.take(None, columns, row_ids=found["_rowid"], blobs=self._blobs())
                rows = taken.to_arrow()
            else:
                rows = found.select(range(len(columns)))
            for position, (name, value) in enumerate(outputs.items()):
                if value == score:
                    rows = rows.add_column(
                        position, found.field(score).with_name(name), found[score]
                    )
            if "query_index" in found.schema.names[len(options["columns"]) :]:
                rows = rows.add_column(0, found.field("query_index"), found["query_index"])
            return rows

        return Read(query, finish)

    def _with_identity(self, outputs: dict[str, str]) -> dict[str, str]:
        wanted = {"_rowid": self.with_row_id, "_rowaddr": self.with_row_address}
        last = {name: name for name in wanted if wanted[name]}
        return {name: value for name, value in outputs.items() if name not in last} | last

    def _blobs(self) -> Blobs:
        if self.blob_handling not in (None, "blobs_descriptions", "all_binary"):
            refuse(f"blob_handling={self.blob_handling!r}")
        return "bytes" if self.blob_handling == "all_binary" else "descriptions"


def untranslated_matches(dataset: pennon.Dataset, filter: Any) -> pa.ChunkedArray | None:
    """The ids of the rows that pass, if `filter` is an expression that only pyarrow can run.

    DuckDB and Polars push such expressions down, and do not test the rows again.
    """
    try:
        dataset._filter(filter)
    except pennon.UnsupportedError:
        nodes = (node for conjunct in conjuncts(filter) for node in walk(conjunct))
        names = {path_to(node.path[0]) for node in nodes if isinstance(node, Column)}
        batches = dataset.scan([*names, "_rowid"]).to_batches()
        passed = (pa.table(batch).filter(filter)["_rowid"] for batch in batches)
        return pa.chunked_array([chunk for ids in passed for chunk in ids.chunks], pa.uint64())
    return None


def _outputs(dataset: pennon.Dataset, columns: Columns) -> dict[str, str]:
    """Each column's name and value."""
    if isinstance(columns, Mapping):
        return dict(columns)
    if isinstance(columns, str):
        raise TypeError("columns must be a list or a dict, not a str")
    names = ["*"] if columns is None else [*columns]
    if columns is None or ("*" in names and "*" not in dataset.schema.names):
        at = names.index("*")
        names[at : at + 1] = [
            path_to(n) if "." in n or "`" in n else n for n in dataset.schema.names
        ]
    return {name: name for name in names}


def _listed(outputs: dict[str, str]) -> Any:
    """A name in a list need not be valid SQL."""
    return [*outputs] if all(name == value for name, value in outputs.items()) else outputs


def _sort_keys(orderings: Sequence[ColumnOrdering | str]) -> list[str]:
    if isinstance(orderings, str):
        raise TypeError("order_by must be a list, not a str")
    keys = []
    for given in orderings:
        key = ColumnOrdering(given) if isinstance(given, str) else given
        path = key.column_name if "`" in key.column_name else path_to(*key.column_name.split("."))
        direction = "asc" if key.ascending else "desc"
        keys.append(f"{path} {direction} nulls {'first' if key.nulls_first else 'last'}")
    return keys


def count_rows(dataset: pennon.Dataset, filter: Any, use_index: bool = True) -> int:
    ids = untranslated_matches(dataset, filter)
    return dataset.count_rows(filter, use_index=use_index) if ids is None else len(ids)


def metric_of(name: str | None) -> str | None:
    return "l2" if isinstance(name, str) and name.lower() == "euclidean" else name


def _nearest(
    dataset: pennon.Dataset,
    options: dict[str, Any],
    limit: int | None,
    /,
    column: str,
    q: Any,
    k: int | None = None,
    metric: str | None = None,
    **tuning: Any,
) -> pennon.Query:
    # Like pylance beyond its minimum, Pennon searches further while it has fewer than k rows.
    least, most = tuning.pop("minimum_nprobes", None), tuning.pop("maximum_nprobes", None)
    if tuning.get("nprobes") is None:
        tuning["nprobes"] = most or (None if least == 1 else least)  # 1 is pylance's default
    for name in ("nprobes", "refine_factor", "ef", "use_index", "distance_range"):
        if (value := tuning.pop(name, None)) is not None:
            options[name] = value
    refuse_others("nearest", tuning)
    k = (limit or 10) if k is None else k
    return dataset.nearest(column, q, k, metric=metric_of(metric), **options)


def _text_search(
    dataset: pennon.Dataset, options: dict[str, Any], end: int | None, query: Any
) -> pennon.Query:
    from pennon.lance.query import _translate

    text = _translate(**query) if isinstance(query, Mapping) else _translate(query)
    return dataset.search(text, None if end is None else max(end, 1), **options)
