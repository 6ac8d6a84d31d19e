"""Adding and altering columns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

import pennon
from pennon._schema import path_to
from pennon.lance._refusals import refuse, refuse_others
from pennon.lance._sources import source_of
from pennon.lance._sql import sql_of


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
        return dataset.add_columns(sql_of(transforms))  # which reads what it needs
    if callable(transforms):
        return dataset.add_columns(
            lambda batch: source_of(transforms(batch), None),
            reads=reads,
            schema=getattr(transforms, "output_schema", None),
            batch_size=batch_size,
        )
    return dataset.merge_columns(source_of(transforms, schema))


def alter_columns(
    dataset: pennon.Dataset, alterations: Iterable[Mapping[str, Any]]
) -> pennon.Dataset:
    """Casts, nullability and new names commit a version each."""
    names, types, nullable = {}, {}, []
    for alteration in alterations:
        others = dict(alteration)
        path, name, kind, nulls = (
            others.pop(key, None) for key in ("path", "name", "data_type", "nullable")
        )
        refuse_others("alter_columns()", others)
        if path is None or (name is None and kind is None and nulls is None):
            raise ValueError("an alteration needs a path, and a name, a data_type or nullable")
        if name is not None:
            names[path] = name
        if kind is not None:
            types[path] = kind
        is_nullable = pa.schema(dataset.scan([path]).schema).field(0).nullable
        if nulls:
            nullable.append(path)
        elif nulls is not None and is_nullable:
            refuse("nullable=False in alter_columns()")
    if types or nullable:
        _check_new_names(dataset, names)
    if types:
        dataset = _cast(dataset, types)
    if nullable:
        dataset = dataset.allow_nulls(nullable)
    return dataset.rename_columns(names) if names else dataset


def _check_new_names(dataset: pennon.Dataset, names: Mapping[str, str]) -> None:
    """A renaming that fails after the casts would leave those committed."""
    after = [names.get(name, name) for name in dataset.schema.names]
    if len(set(after)) < len(after):
        raise pennon.InvalidArgumentError("two columns would have the same name")


def _cast(dataset: pennon.Dataset, types: Mapping[str, pa.DataType]) -> pennon.Dataset:
    old = pa.schema(dataset.schema)
    if nested := types.keys() - set(old.names):
        refuse(f"data_type for {min(nested)!r} in alter_columns(), which casts whole columns")
    for name, kind in types.items():
        if _family(old.field(name).type) != _family(kind):
            raise pennon.SchemaMismatchError(
                f"cannot cast {name!r} from {old.field(name).type} to {kind}, which is another "
                "kind of type; add a column with SQL's CAST"
            )
    new = pa.schema(old.field(name).with_type(kind) for name, kind in types.items())
    return dataset.add_columns({name: path_to(name) for name in types}, schema=new, replace=True)


def _family(kind: pa.DataType) -> list[bool]:
    """pylance casts only within one, so that no 1.5 becomes 1."""
    while hasattr(kind, "value_type"):
        kind = kind.value_type
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_temporal
    return [test(kind) for test in (*tests, pa.types.is_boolean, pa.types.is_nested)]
