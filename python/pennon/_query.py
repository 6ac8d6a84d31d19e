"""Queries, which give rows, and plans, which share a query's work among processes."""

from __future__ import annotations

from pennon import _native
from pennon._catalog import Catalog, handle_of
from pennon._errors import InvalidArgumentError, UnsupportedError
from pennon._result import Result
from pennon._schema import Schema

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any

    import pandas as pd
    import polars as pl

    from pennon._preview import Preview
    from pennon._types import ArrowSchema, ArrowStream

    Outputs = list[tuple[ArrowStream, str | None]]  # each with a label, if its schema may lack one

# Polars and pandas drop a schema's metadata, so the frame of a split holds its label beside it.
_LABEL = "_pennon_split"


class Query(Result):
    """A checked request whose rows are read when they are asked for, as often as they are.

    Whatever takes an Arrow stream takes a query: pa.table(query), pl.DataFrame(query), DuckDB.
    Those report a failure during the read in their own way; the methods here raise pennon.Error.
    """

    __module__ = "pennon"

    def __init__(
        self,
        plan: _native.PlanHandle,
        split: int | None = None,
        storage_options: dict[str, str] | None = None,
        outputs: Outputs | None = None,
        catalog: Catalog | None = None,
    ) -> None:
        super().__init__()
        self._plan = plan
        self._split = split
        self._storage_options = storage_options
        self._catalog = catalog
        self._outputs = outputs  # of the splits, if this is the plan's final step

    def _narrow(
        self,
        columns: Iterable[str] | None = None,
        *,
        schema: ArrowSchema | None = None,
        filter: str | _native.FilterHandle | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> Query:
        """Less of the same rows, for a host engine; see pennon_plan_narrow()."""
        plan = _native.narrow(self._plan, columns, schema, filter, limit, offset)
        return Query(plan, self._split, self._storage_options, catalog=self._catalog)

    def _prepare(self) -> _native.RunHandle:
        return self._prepare_in(0)

    def _prepare_in(self, layouts: int) -> _native.RunHandle:
        if self._outputs is None:
            catalog = handle_of(self._catalog)
            return _native.execute(self._plan, self._split, self._storage_options, catalog, layouts)
        streams = [rows.__arrow_c_stream__() for rows, _ in self._outputs]
        return _native.finish(self._plan, streams, tuple(label for _, label in self._outputs))

    def _may_fit_without_views(self, error: UnsupportedError) -> bool:
        return error.reason == "row_size" and self._outputs is None

    def to_polars(self) -> pl.DataFrame:
        """Reads the whole result into a Polars frame. pyarrow is not needed."""
        frame = super().to_polars()
        if self._split is not None:
            vars(frame)[_LABEL] = _native.split_label(self._plan, self._split)
        return frame

    def to_pandas(self, **options: Any) -> pd.DataFrame:
        """Reads the whole result into a pandas frame. `options` go to pyarrow.Table.to_pandas()."""
        frame = super().to_pandas(**options)
        if self._split is not None:
            frame.attrs[_LABEL] = _native.split_label(self._plan, self._split)
        return frame

    def __arrow_c_schema__(self) -> object:
        if self._split is None:
            return _native.plan_schema(self._plan)
        return _native.run_schema(self._prepare())  # with the columns that the final step needs

    def explain(self) -> str:
        """The pin, the pushed work and the splits, for people to read."""
        return _native.explain(self._plan)

    def plan(
        self,
        splits: int | None = None,
        *,
        split_bytes: int | None = None,
        whole_fragments: bool = False,
    ) -> Plan:
        """Cuts the work into about `splits` parts, or into parts that read about `split_bytes`.

        With `whole_fragments`, no fragment is cut.
        """
        if self._split is not None or self._outputs is not None:
            raise InvalidArgumentError("this query is one step of a plan, and cannot be planned")
        return Plan(_native.split(self._plan, splits, split_bytes, whole_fragments))

    def __reduce__(self) -> tuple[object, ...]:
        step = self._split, self._storage_options, self._outputs, self._catalog
        return _restore, (Plan(self._plan), *step)

    def _preview(self) -> tuple[Preview, str]:
        """With its title. One step of a plan is not read: the final one may use its input up."""
        from pennon._preview import Preview, counted

        is_step = self._split is not None or self._outputs is not None
        preview = Preview(
            Plan(self._plan).schema,
            None if is_step else lambda names, rows: self._narrow(names, limit=rows),
        )
        split = "" if self._split is None else f", split {self._split}"
        rows = "" if preview.row_count is None else f", {counted(preview.row_count)}"
        return preview, f"pennon.{type(self).__name__}{split}{rows}"

    def __repr__(self) -> str:
        preview, title = self._preview()
        return preview.text(title)

    def _repr_html_(self) -> str:
        preview, title = self._preview()
        return preview.html(title)


class Join(Query):
    """The query of Dataset.point_in_time_join() or Dataset.latest()."""

    __module__ = "pennon"


class Split:
    """One share of a plan's work: ranges of rows in fragments, and estimates of their size."""

    __module__ = "pennon"
    __slots__ = ("estimated_bytes", "estimated_rows", "fragments", "index")

    def __init__(
        self, index: int, fragments: list[dict[str, int]], estimated_rows: int, estimated_bytes: int
    ) -> None:
        self.index = index
        self.fragments = fragments
        self.estimated_rows = estimated_rows
        self.estimated_bytes = estimated_bytes

    def __index__(self) -> int:
        return self.index

    def __repr__(self) -> str:
        size = f"about {self.estimated_rows} rows, {self.estimated_bytes} bytes"
        return f"<pennon.Split {self.index}: {size}>"


class Plan:
    """A query cut into splits that any process can run, in any order; see Query.plan()."""

    __module__ = "pennon"

    def __init__(self, handle: _native.PlanHandle) -> None:
        self._handle = handle
        self._splits: list[Split] | None = None

    @classmethod
    def from_json(cls, text: str | bytes) -> Plan:
        """Reads what to_json() or `pennon plan` wrote. The table is not opened until it is run."""
        return cls(_native.plan_from_json(text))

    def to_json(self, include_secrets: bool = False) -> str:
        """The plan as text that every later release reads. The same request gives the same text.

        Storage options that are not known to be harmless are left out unless `include_secrets`.
        """
        return _native.plan_to_json(self._handle, include_secrets)

    @property
    def splits(self) -> list[Split]:
        """The splits, by their index."""
        if self._splits is None:
            indexes = range(_native.split_count(self._handle))
            self._splits = [Split(i, *_native.describe_split(self._handle, i)) for i in indexes]
        return self._splits

    @property
    def schema(self) -> Schema:
        """The columns of the whole plan's result."""
        return Schema(lambda: _native.plan_schema(self._handle))

    def execute(
        self,
        split: int | Split | None = None,
        *,
        storage_options: Mapping[str, str] | None = None,
        catalog: Catalog | None = None,
    ) -> Query:
        """The query for one split or, without one, for the whole plan with its final step.

        `storage_options` override the plan's. If the plan names a catalog, `catalog` is asked in
        its place: the plan's JSON holds no credentials for it.
        """
        options = None if storage_options is None else {**storage_options}
        index = split.index if isinstance(split, Split) else split
        query = Query(self._handle, index, options, catalog=catalog)
        query._prepare()  # reads no data, and raises here if the plan cannot run
        return query

    def finish(self, outputs: Iterable[ArrowStream] | Mapping[int, ArrowStream]) -> Query:
        """The final step, which turns the outputs of all splits, in any order, into the result.

        An output is a query, a table, a frame or any other Arrow stream. It says which split it is
        from in its schema's metadata. If that was lost on the way, give a dict by split instead.

        Each read of the result reads the outputs anew, so with one that runs out, such as a
        RecordBatchReader, read it only once.
        """
        if hasattr(outputs, "__arrow_c_stream__"):
            raise TypeError("outputs must be a list with an output for each split")
        labelled: Outputs
        if hasattr(outputs, "items"):
            labelled = [(rows, _native.split_label(self._handle, i)) for i, rows in outputs.items()]
        else:
            labelled = [(rows, _label_beside(rows)) for rows in outputs]
        for rows, _ in labelled:
            if not hasattr(rows, "__arrow_c_stream__"):
                raise TypeError(f"an output must be an Arrow stream, not {type(rows).__name__}")
        if len(labelled) != len(self.splits):
            counts = f"{len(self.splits)}, not {len(labelled)}"
            raise InvalidArgumentError(f"finish() needs an output for each split: {counts}")
        return Query(self._handle, outputs=labelled)

    def explain(self) -> str:
        """The pin, the pushed work and the splits, for people to read."""
        return _native.explain(self._handle)

    def __reduce__(self) -> tuple[object, ...]:
        is_trusted = _native.plan_is_trusted(self._handle)
        return _restore_plan, (self.to_json(include_secrets=True), is_trusted)

    def __repr__(self) -> str:
        return f"<pennon.Plan {self.schema.names}, splits: {len(self.splits)}>"


def _label_beside(rows: object) -> str | None:
    label: str | None = getattr(rows, "attrs", getattr(rows, "__dict__", {})).get(_LABEL)
    return label


def _restore_plan(text: str, is_trusted: bool) -> Plan:
    return Plan(_native.plan_from_json(text, is_trusted))


def _restore(
    plan: Plan,
    split: int | None,
    storage_options: dict[str, str] | None,
    outputs: Outputs | None,
    catalog: Catalog | None,
) -> Query:
    return Query(plan._handle, split, storage_options, outputs, catalog)
