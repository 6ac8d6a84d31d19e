"""A batch feature view that transforms its source, in a training set.

Its function gets every row up to the last entity's time, in the kind of frame that it gets when it
is materialized. What it returns is held to the view's schema, and joined as a table would be.
"""

from __future__ import annotations

import contextlib
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta, timezone
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from feast import FeatureView
from feast.infra.compute_engines.backends.factory import BackendFactory

import pennon
from pennon._errors import UnsupportedError
from pennon._frames import fit
from pennon.feast import _contract, _engine_choice, _engines
from pennon.feast._address import Address
from pennon.feast._contract import Contract, Reading, stored_name, time_columns
from pennon.feast._engine import Rows
from pennon.feast._entities import Entities
from pennon.feast._pandas import pandas_hints
from pennon.feast._tables import Table, is_lance
from pennon.feast._views import LanceView, Request, View

if TYPE_CHECKING:
    from pennon.feast._spark_entities import SparkEntities

_SPARK_MODES = ("spark", "spark_sql")
_MODES = ("python", "pandas", *_SPARK_MODES)
_NO_TIME = datetime(1900, 1, 1, tzinfo=timezone.utc)  # for a request whose entities have none


class TransformedView(View):
    def __init__(self, request: Request, view: FeatureView, features: Sequence[str]) -> None:
        super().__init__(request, view, features)
        self._readings: dict[str, tuple[Contract, Reading]] = {}  # by the name of the view
        self._open(view)
        on_spark = _engine_choice.computes_on_spark(request.config, view)
        self.is_on_spark = on_spark or _mode(view) in _SPARK_MODES
        tables = dict.fromkeys(str(reading.table) for _, reading in self._readings.values())
        self._title = f"the transformation of {' and '.join(tables)}"

    def _open(self, view: FeatureView) -> None:
        """Pins and checks the tables now, as for any other view."""
        _refuse_unknown_steps(view)
        for each in view.source_views:
            self._open(each)
        if not view.source_views:
            table, times = (
                self.request.tables.open(view.batch_source),
                time_columns(view.batch_source),
            )
            contract = Contract(table, times, view, with_features=not _contract.is_computed(view))
            schema = contract.schema(table.schema.names)
            self._readings[view.name] = (
                contract,
                Reading(table, [], *times, schema, contract),
            )

    def keys_between(self, start: datetime | None, end: datetime) -> Rows:
        return self._read(end, lambda output: output.keys_between(start, end))

    def join(self, entities: Entities) -> Rows:
        entities.select(self.entity_keys)
        return self._read(entities.time_range()[1], lambda output: output.join(entities))

    def join_frame(self, entities: SparkEntities) -> Rows:
        entities.select(self.entity_keys)
        return self._read(entities.time_range()[1], lambda output: output.join_frame(entities))

    def _read(self, end: datetime | None, read: Callable[[LanceView], Rows]) -> Rows:
        end = _NO_TIME if end is None else end + timedelta(microseconds=1)  # it is rounded down
        if self.is_on_spark:
            with self._output(end) as output:
                return read(output)

        def to_arrow() -> pa.Table:
            with self._output(end) as output:
                return read(output).to_arrow()

        return Rows(to_arrow, lambda: f"{self.name}: {self._title}, on the native engine")

    @contextlib.contextmanager
    def _output(self, end: datetime) -> Iterator[LanceView]:
        """A view of a temporary table. For a Spark frame that is empty, and only checked."""
        source, computed = self.view.batch_source, self._frame(self.view, end)
        if self.is_on_spark:
            from pennon.feast._spark_frames import arrow_schema  # imports PySpark

            frame = computed.toDF(*(stored_name(source, name) for name in computed.columns))
            rows = arrow_schema(frame).empty_table()
        else:
            frame, rows = None, self._backend().to_arrow(computed).replace_schema_metadata()
            rows = rows.rename_columns([stored_name(source, name) for name in rows.column_names])
        given = dict(zip(rows.column_names, rows.schema.types, strict=True))
        declared = _contract.declared_types(self.view, given)
        needed = {*declared, *time_columns(source), *(stored_name(source, k) for k in self.keys)}
        rows = rows.select([name for name in given if name in needed])
        if frame is None:  # pandas makes floats of integers among nulls
            rows = fit(rows, pa.schema(declared))
        with tempfile.TemporaryDirectory(prefix="pennon-") as folder:
            dataset = pennon.write(rows, f"{folder}/rows.lance")
            table = Table(Address(folder), dataset, pa.schema(dataset.schema), self._title, frame)
            engine = "spark" if self.is_on_spark else "native"
            yield LanceView(self.request, self.view, self.features, table, engine)

    def _frame(self, view: FeatureView, end: datetime) -> Any:
        inputs = [self._frame(each, end) for each in view.source_views] or [self._source(view, end)]
        transformation = getattr(view, "feature_transformation", None)
        if transformation is None:
            return inputs[0]
        if _mode(view) == "spark_sql":
            return _run_sql(transformation.udf, inputs)
        return transformation.udf(*inputs)

    def _source(self, view: FeatureView, end: datetime) -> Any:
        (contract, reading), mapping = self._readings[view.name], view.batch_source.field_mapping
        names = [mapping.get(name, name) for name in reading.schema.names]
        engine = "spark" if self.is_on_spark else "native"
        rows = _engines.engine_for(self.request.config, engine, reading).all(None, end)
        if self.is_on_spark:
            return _engines.frame(rows).toDF(*names)
        table = _engines.read(contract.enforced(rows)).rename_columns(names)
        return self._backend().from_arrow(table.replace_schema_metadata(pandas_hints(table)))

    def _backend(self) -> Any:
        section = _engine_choice.compute_section(self.request.config, self.view)
        return BackendFactory.from_name(section.get("backend") or "pandas")


def _run_sql(query_of: Callable[..., str], inputs: Sequence[Any]) -> Any:
    """Spark resolves the names at once, so the views need not stay."""
    session, names = inputs[0].sparkSession, [f"pennon_{uuid.uuid4().hex}" for _ in inputs]
    with contextlib.ExitStack() as views:
        for name, frame in zip(names, inputs, strict=True):
            frame.createTempView(name)
            views.callback(session.catalog.dropTempView, name)
        return session.sql(query_of(*names))


def _mode(view: FeatureView) -> str | None:
    mode = getattr(getattr(view, "feature_transformation", None), "mode", None)
    return None if mode is None else str(getattr(mode, "value", mode)).lower()


def _refuse_unknown_steps(view: FeatureView) -> None:
    mode = _mode(view)
    if getattr(view, "aggregations", None):
        problem = "aggregates its source"
    elif mode not in (None, *_MODES):
        problem = f"has a transformation of the mode {mode!r}, not of {', '.join(_MODES)}"
    elif mode is None and len(view.source_views) > 1:
        problem = "joins several views without a transformation"
    elif not view.source_views and not is_lance(view.batch_source):
        problem = "is not on a Lance source"
    else:
        return
    raise UnsupportedError(
        f"Pennon cannot compute a training set from the view {view.name!r}, which {problem}",
        "option",
    )
