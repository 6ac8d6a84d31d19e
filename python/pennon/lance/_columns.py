"""Adding, joining and renaming columns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

import pennon
from pennon._schema import path_to
from pennon.lance._refusals import refuse, refuse_others
from pennon.lance._sources import reader_of, source_of

_JOIN_ROWS = 1 << 20  # each batch hashes all keys of the other side


@dataclass
class BatchUDF:
    """A function from a record batch to as many rows of new columns."""

    func: Callable[[pa.RecordBatch], Any]
    output_schema: pa.Schema | None = None

    def __call__(self, batch: pa.RecordBatch) -> Any:
        return self.func(batch)


def batch_udf(
    output_schema: pa.Schema | None = None, checkpoint_file: object = None
) -> Callable[[Callable[[pa.RecordBatch], Any]], BatchUDF]:
    """Marks a function for add_columns()."""
    refuse_others("batch_udf()", {"checkpoint_file": checkpoint_file})
    return lambda function: BatchUDF(function, output_schema)


def add_columns(
    dataset: pennon.Dataset,
    transforms: Any,
    reads: list[str] | None,
    schema: pa.Schema | None,
    batch_size: int | None,
) -> pennon.Dataset:
    if isinstance(transforms, pa.Field):
        transforms = [transforms]
    if isinstance(transforms, list) and transforms and isinstance(transforms[0], pa.Field):
        transforms = pa.schema(transforms)
    if isinstance(transforms, Mapping | pa.Schema):
        return dataset.add_columns(transforms)  # which reads what it needs, and shows no batch
    if callable(transforms):
        return dataset.add_columns(
            lambda batch: source_of(transforms(batch), None),
            reads=reads,
            schema=getattr(transforms, "output_schema", None),
            batch_size=batch_size,
        )
    values = _ByPosition(dataset, reader_of(transforms, schema))
    return dataset.add_columns(values, reads=["_rowaddr"], batch_size=batch_size)


class _ByPosition:
    """Hands out the rows of `reader`, one for each row of the dataset's version."""

    def __init__(self, dataset: pennon.Dataset, reader: pa.RecordBatchReader) -> None:
        self._dataset = dataset
        self._reader = reader
        self._held = pa.Table.from_batches([], reader.schema)
        self._done = 0

    def __call__(self, batch: pa.RecordBatch) -> pa.Table:
        count, total = len(batch), self._dataset.count_rows()
        expected = self._dataset.scan(["_rowaddr"], offset=self._done, limit=count).to_arrow()[0]
        if not expected.equals(pa.chunked_array([batch[0]])):
            raise pennon.ConflictError(
                "another writer has changed the rows that the values are for"
            )
        self._done += count
        while len(self._held) <= count and (more := next(self._reader, None)) is not None:
            self._held = pa.concat_tables([self._held, pa.Table.from_batches([more])])
        if len(self._held) < count or (self._done == total and len(self._held) > count):
            raise pennon.InvalidArgumentError(f"the new columns must have the table's {total} rows")
        rows, self._held = self._held[:count], self._held[count:]
        return rows


def merge(dataset: pennon.Dataset, right: pa.Table, left_on: str, right_on: str) -> pennon.Dataset:
    """A left join, which adds the other columns of `right`."""
    if right_on not in right.schema.names:
        raise pennon.InvalidArgumentError(f"the data has no column {right_on!r}")
    keys, values = right[right_on].combine_chunks(), right.drop_columns(right_on)
    if pc.count_distinct(keys).as_py() < len(keys) - keys.null_count:
        raise pennon.InvalidArgumentError(f"two rows of the data have the same {right_on!r}")
    return dataset.add_columns(
        lambda batch: values.take(pc.index_in(batch[0], keys, skip_nulls=True)),
        reads=[path_to(left_on)],
        batch_size=_JOIN_ROWS,
    )


def alter_columns(
    dataset: pennon.Dataset, alterations: Iterable[Mapping[str, Any]]
) -> pennon.Dataset:
    """Casts commit one version, and new names another."""
    names, types = {}, {}
    for alteration in alterations:
        others = dict(alteration)
        path, name, kind = (others.pop(key, None) for key in ("path", "name", "data_type"))
        refuse_others("alter_columns()", others)
        if path is None or (name is None and kind is None):
            raise ValueError("an alteration needs a path, and a name or a data_type")
        if name is not None:
            names[path] = name
        if kind is not None:
            types[path] = kind
    if types:
        _check_new_names(dataset, names)
        dataset = _cast(dataset, types)
    return dataset.rename_columns(names) if names or not types else dataset


def _check_new_names(dataset: pennon.Dataset, names: Mapping[str, str]) -> None:
    """A renaming that fails after the casts would leave those committed."""
    dataset.scan([*names])
    after = [names.get(name, name) for name in dataset.schema.names]
    if len(set(after)) < len(after):
        raise pennon.InvalidArgumentError("two columns would have the same name")


def _cast(dataset: pennon.Dataset, types: Mapping[str, pa.DataType]) -> pennon.Dataset:
    """As in Arrow's safe cast, a value that does not fit is an error."""
    dataset.scan([*types])
    old = pa.schema(dataset.schema)
    if nested := types.keys() - set(old.names):
        refuse(f"data_type for {min(nested)!r} in alter_columns(), which casts whole columns")
    new = pa.schema(old.field(name).with_type(kind) for name, kind in types.items())

    def cast(batch: pa.RecordBatch) -> pa.RecordBatch:
        try:
            return batch.cast(new)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
            raise pennon.SchemaMismatchError(f"cannot cast {', '.join(types)}: {error}") from None

    return dataset.add_columns(cast, reads=map(path_to, types), schema=new, replace=True)
