"""Vector, text and hybrid search on a feature view. A vector has the metric of its Field."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from feast import FeatureStore, FeatureView, Field

from pennon._errors import InvalidArgumentError
from pennon.feast import _engines
from pennon.feast._contract import Contract, Reading, stored_name, time_columns
from pennon.feast._engine import Rows
from pennon.feast._job import LanceRetrievalJob
from pennon.feast._newest import NewestSearch, Search
from pennon.feast._tables import Tables, is_lance
from pennon.feast._views import join_keys
from pennon.text import TextQuery

if TYPE_CHECKING:
    from pennon._types import Vectors

# Feast leaves the names of metrics to its online stores. These are the ones that they use.
_METRICS = {
    **dict.fromkeys(("l2", "euclidean"), "l2"),
    **dict.fromkeys(("dot", "ip", "inner_product", "dot_product"), "dot"),
    "cosine": "cosine",
    "hamming": "hamming",
}


def nearest(
    store: FeatureStore,
    view: str | FeatureView,
    query: Vectors | str | TextQuery | None = None,
    k: int = 10,
    *,
    field: str | None = None,
    full_text_query: str | TextQuery | None = None,
    text_field: str | None = None,
    features: Iterable[str] | None = None,
    all_rows: bool = False,
    **options: Any,
) -> LanceRetrievalJob:
    """The `k` rows of a view's pinned version that fit a vector, some words or both, best first.

    `query` is a vector or words, and a vector with a `full_text_query` makes a hybrid search.
    `field` names the vector if the view has several, and `text_field` the feature that holds the
    text. `options` are those of Dataset.nearest() without `metric`, or of Dataset.search(), such as
    `prefilter` and `offset`; filters use the names in the table.

    Only each key's newest row takes part, unless `all_rows` is set or the view has no entities.
    The columns are the join keys, the event time, the `features` (None: all), and then `_distance`,
    `_score`, or both after `_relevance_score`.
    """
    found = store.get_feature_view(view) if isinstance(view, str) else view
    source = found.batch_source
    if not is_lance(source):
        raise InvalidArgumentError(f"the feature view {found.name!r} is not on a Lance source")
    if refused := sorted(options.keys() & {"metric", "columns", "schema"}):
        raise InvalidArgumentError(f"{refused[0]} comes from the feature view")
    if isinstance(query, str | TextQuery):
        if full_text_query is not None:
            raise InvalidArgumentError("with a full_text_query, query must be a vector")
        query, full_text_query = None, query
    if query is None and full_text_query is None:
        raise InvalidArgumentError("a search needs a vector, a full_text_query or both")
    column = None
    if query is None:
        text_field = text_field or field
    else:
        vector = _vector_field(found, field)
        column, options["metric"] = stored_name(source, vector.name), metric_of(found, vector)
    text_column = options.pop("text_column", None)
    if text_field is not None:
        text_column = stored_name(source, *_features(found, [text_field]))
    tables = Tables(store.config)
    table, times = tables.open(source), time_columns(source)
    keys = join_keys(found, store.registry, store.project)
    columns = [stored_name(source, name) for name in (*keys, *_features(found, features))]
    columns.insert(len(keys), times[0])
    contract = Contract(table, times, found)
    reading = Reading(table, columns[: len(keys)], *times, contract.schema(columns), contract)
    request = Search(table.dataset, column, query, full_text_query, text_column, options)
    search = (
        NewestSearch(reading, request, k)
        if keys and not all_rows
        else request.plan(k, schema=reading.schema)
    )
    rows = contract.enforced(Rows(search.to_arrow, search.explain))

    def to_arrow() -> pa.Table:
        hits = _engines.read(rows)
        return hits.rename_columns([source.field_mapping.get(c, c) for c in hits.column_names])

    return LanceRetrievalJob(store.config, rows._replace(to_arrow=to_arrow), tables.versions)


def metric_of(view: FeatureView, field: Field) -> str | None:
    declared = field.vector_search_metric
    if declared and declared.lower() not in _METRICS:
        raise InvalidArgumentError(
            f"the field {field.name!r} of the feature view {view.name!r} has the metric "
            f"{declared!r}, which is none of {', '.join(_METRICS)}"
        )
    return _METRICS[declared.lower()] if declared else None


def vector_fields(view: FeatureView) -> list[Field]:
    return [f for f in view.features if f.vector_index or f.vector_length or f.vector_search_metric]


def _vector_field(view: FeatureView, name: str | None) -> Field:
    if name is not None:
        _features(view, [name])
        return next(field for field in view.features if field.name == name)
    vectors = vector_fields(view)
    vectors = [field for field in vectors if field.vector_index] or vectors
    if len(vectors) != 1:
        raise InvalidArgumentError(
            f"the feature view {view.name!r} declares {len(vectors)} vectors; name one as `field`"
        )
    return vectors[0]


def _features(view: FeatureView, names: Iterable[str] | None) -> list[str]:
    if isinstance(names, str):
        raise TypeError("features must be a list of names")
    declared = [field.name for field in view.features]
    chosen = declared if names is None else list(names)
    if unknown := [name for name in chosen if name not in declared]:
        raise InvalidArgumentError(
            f"the feature view {view.name!r} has no feature {unknown[0]!r}; it has {declared}"
        )
    return chosen
