"""Finds the feature views for which Feast is calling.

To validate a source and to materialize a view, Feast hands an offline store the source alone. The
contract and the engine belong to the view, and the registry cannot tell which that is: at apply it
does not have it yet, and several views may share a source and all its columns. A provider or a
compute engine is given the view, but a project has one of each and may need them for other things.
So the views are taken from Feast's own frames on the call stack.

If a release of Feast keeps them elsewhere, materialization is refused. Apply then checks the source
alone, which is safe because every read checks the view again.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple, TypeVar

from feast import Entity, FeatureView
from feast.data_source import DataSource
from feast.infra.common.materialization_job import MaterializationTask
from feast.repo_contents import RepoContents

from pennon._errors import UnsupportedError

_T = TypeVar("_T")


class Materialization(NamedTuple):
    view: FeatureView | None
    only_latest: bool  # whether Feast goes on to drop all but each key's newest row


def being_applied(source: DataSource) -> tuple[list[FeatureView], list[Entity]]:
    """The views on the source, and the repository's entities."""
    contents = _innermost(RepoContents)
    if contents is None:
        return [], []
    views = [*contents.feature_views, *contents.stream_feature_views]
    return [view for view in views if view.batch_source is source], contents.entities


def being_materialized(source: DataSource) -> Materialization:
    """There is no view if the rows are pulled for something else."""
    if task := _innermost(MaterializationTask):
        for view in _with_inputs(task.feature_view):
            if view.batch_source is source:
                return Materialization(view, task.only_latest)
    engines = _frames_in("feast.infra.compute_engines.")
    if task or any("materialize" in frame.f_code.co_name for frame in engines):
        raise UnsupportedError(
            "Pennon cannot tell which feature view this release of Feast is materializing, and so "
            "can neither check its schema nor choose its engine",
            "option",
        )
    return Materialization(None, False)


def _with_inputs(view: FeatureView) -> Iterator[FeatureView]:
    """A view that is derived from others is materialized by reading their sources."""
    for input_view in view.source_views:
        yield from _with_inputs(input_view)
    yield view


def _innermost(kind: type[_T]) -> _T | None:
    values = (value for frame in _frames_in("feast.") for value in list(frame.f_locals.values()))
    return next((value for value in values if isinstance(value, kind)), None)


def _frames_in(package: str) -> Iterator[FrameType]:
    """From the innermost outward."""
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_globals.get("__name__", "").startswith(package):
            yield frame
        frame = frame.f_back
