"""Finds the feature views for which Feast is calling.

To validate a source and to materialize a view, Feast hands an offline store the source alone. The
contract and the engine belong to the view, and the registry cannot tell which that is: at apply it
does not have it yet, and several views may share a source and all its columns. So the views are
taken from Feast's own frames on the call stack.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterator

from feast import FeatureView
from feast.data_source import DataSource
from feast.infra.common.materialization_job import MaterializationTask
from feast.repo_contents import RepoContents


def views_being_applied(source: DataSource) -> list[FeatureView]:
    for value in _feast_locals():
        if isinstance(value, RepoContents):
            views = [*value.feature_views, *value.stream_feature_views]
            return [view for view in views if view.batch_source is source]
    return []


def view_being_materialized(source: DataSource) -> FeatureView | None:
    for value in _feast_locals():
        if isinstance(value, MaterializationTask):
            views = _with_inputs(value.feature_view)
            return next((view for view in views if view.batch_source is source), None)
    return None


def _with_inputs(view: FeatureView) -> Iterator[FeatureView]:
    """A view that is derived from others is materialized by reading their sources."""
    for input_view in view.source_views:
        yield from _with_inputs(input_view)
    yield view


def _feast_locals() -> Iterator[object]:
    """From the innermost frame outward."""
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_globals.get("__name__", "").startswith("feast."):
            yield from list(frame.f_locals.values())
        frame = frame.f_back
