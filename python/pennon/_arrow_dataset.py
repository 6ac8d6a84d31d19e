"""A source in the guise of a pyarrow Dataset, into which DuckDB and DataFusion push their work.

    DuckDB       scanner(columns=, filter=).to_reader()
    DataFusion   scanner(columns=, filter=).projected_schema, then for each of get_fragments(filter)
                 its scanner(schema, columns=, filter=, batch_size=).to_batches()

Neither checks the filter again.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset

from pennon._arrow_evaluate import Evaluator
from pennon._arrow_expression import Call, Column, FloatOrder, Node, conjuncts, walk
from pennon._arrow_filter import translate
from pennon._expr import Term
from pennon._query import Query
from pennon._source import Source, log_read


@dataclass
class Scanner:
    """Reads `query`, keeps the rows that meet `rest`, and selects the columns.

    The columns at `positions` are those of `read`, which begins with those of `projected_schema`.
    """

    query: Query | None  # None: no rows
    positions: list[int]
    read: Any
    rest: list[Node]
    floats: FloatOrder
    projected_schema: Any
    layouts: int = 0  # that the host takes in a reader, for the types of `projected_schema`

    def to_reader(self) -> Any:
        if self.query is None or self.rest or pa.schema(self.query.schema) != self.projected_schema:
            return pa.RecordBatchReader.from_batches(self.projected_schema, self.to_batches())
        log_read(self.query)
        # No batch passes through Python.
        return pa.RecordBatchReader.from_stream(self.query._stream(self.layouts))

    def to_batches(self) -> Iterator[Any]:
        if self.query is None:
            return
        log_read(self.query)
        for batch in self.query.to_batches():
            batch = _as_shown(batch.select(self.positions), self.read)
            selected = batch.select(range(len(self.projected_schema)))
            if self.rest:
                mask = Evaluator(batch, self.floats).values(Call("and_kleene", self.rest))
                # Without columns, only a slice has the right number of rows.
                selected = (
                    selected.filter(mask) if selected.columns else selected[: mask.true_count]
                )
            yield selected


def _as_shown(batch: Any, schema: Any) -> Any:
    """Gives the names and the types that the query could not give."""
    if batch.schema == schema:
        return batch
    arrays = [
        pc.cast(array, options=pc.CastOptions(type, allow_time_truncate=True))
        for array, type in zip(batch.columns, schema.types, strict=True)
    ]
    return pa.record_batch(arrays, schema=schema)


class Dataset(pyarrow.dataset.Dataset):  # type: ignore[misc]
    """`splits` is about how many fragments to offer."""

    _layouts = 0

    def __init__(self, source: Source, floats: FloatOrder, splits: int = 1) -> None:
        self._source = source
        self._schema = pa.schema(source.schema)
        self._floats = floats
        self._splits = splits

    @property
    def schema(self) -> Any:
        return self._schema

    def scanner(self, columns: list[str] | None = None, filter: Any = None) -> Scanner:
        columns = self._schema.names if columns is None else columns
        pushed, rest = self._push([] if filter is None else self._conditions(filter))
        tested = [node.path[0] for root in rest for node in walk(root) if isinstance(node, Column)]
        read = [*dict.fromkeys(columns + tested)]
        query, positions = self._source.query(read, pushed), self._source.positions(read)
        return Scanner(
            query,
            positions,
            self._select(read),
            rest,
            self._floats,
            self._select(columns),
            self._layouts,
        )

    def _select(self, columns: list[str]) -> Any:
        return pa.schema(map(self._schema.field, columns), self._schema.metadata)

    def _conditions(self, filter: Any) -> list[Node]:
        """What the host means by `filter`."""
        return conjuncts(filter)

    def _push(self, nodes: list[Node]) -> tuple[list[Term], list[Node]]:
        """The conditions for Pennon, and those that are left to evaluate."""
        translations = [translate(node, self._readable, self._floats) for node in nodes]
        verdicts = iter(self._source.accepts([found.condition for found in translations if found]))
        pushed, rest = [], []
        for node, found in zip(nodes, translations, strict=True):
            if found and next(verdicts):
                pushed.append(found.condition)
                if found.is_exact:
                    continue
            rest.append(node)
        return pushed, rest

    @functools.cached_property
    def _readable(self) -> dict[str, Any]:
        is_readable = self._source.shown.is_readable
        return {field.name: field.type for field in self._schema if is_readable(field.name)}

    def get_fragments(self, filter: Any = None) -> list[Fragment]:
        if not self._source.is_divisible:
            return [Fragment(_Shared(self, None), 0)]
        # The columns are not known yet. The plan that runs may have fewer splits, but not more.
        count = max(1, len(self._source.query([], []).plan(self._splits).splits))
        shared = _Shared(self, count)
        return [Fragment(shared, index) for index in range(count)]


class _Shared:
    """The plan that the fragments of one scan have in common. The first of them to run makes it."""

    def __init__(self, dataset: Dataset, splits: int | None) -> None:
        self._dataset = dataset
        self._splits = splits
        self._planned: tuple[Scanner, Any] | None = None

    def scanner(self, index: int, columns: list[str] | None, filter: Any) -> Scanner:
        if self._splits is None:
            return self._dataset.scanner(columns, filter)
        if self._planned is None:  # threads that race here make equal plans
            whole = self._dataset.scanner(columns, filter)
            assert whole.query is not None
            self._planned = whole, whole.query.plan(self._splits)
        whole, plan = self._planned
        if index < len(plan.splits):
            return replace(whole, query=plan.execute(index))
        return replace(whole, query=None)


class Fragment:
    """One split, which is one partition of DataFusion's."""

    def __init__(self, shared: _Shared, index: int) -> None:
        self._shared = shared
        self._index = index

    def scanner(
        self,
        schema: Any = None,
        columns: list[str] | None = None,
        filter: Any = None,
        batch_size: int | None = None,  # a hint; Pennon sizes batches by their bytes
    ) -> Scanner:
        return self._shared.scanner(self._index, columns, filter)


def _refuse(*arguments: object, **options: object) -> NoReturn:
    raise NotImplementedError("this dataset only serves the engine that it is registered with")


# No C++ dataset stands behind ours, so the inherited members would crash.
for _name, _member in vars(pyarrow.dataset.Dataset).items():
    if not _name.startswith("_") and _name not in vars(Dataset):
        setattr(Dataset, _name, _refuse if callable(_member) else property(_refuse))
