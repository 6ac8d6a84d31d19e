"""Compares a feature repository's definitions with its registry, its tables and their indexes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from feast import Entity, FeatureStore, FeatureView, Field, RepoConfig
from feast.data_source import DataSource

from pennon._errors import Error
from pennon.feast import _contract, _engine_choice, _validation
from pennon.feast._address import FORMAT_PARTS
from pennon.feast._search import metric_of, vector_fields
from pennon.feast._tables import Table, Tables, address_in, has_lance_format, is_lance


@dataclass(frozen=True)
class Finding:
    """An error gives wrong or failing reads. A warning gives slow ones."""

    __module__ = "pennon.feast"

    view: str
    level: Literal["error", "warning"]
    message: str

    def __str__(self) -> str:
        return f"{self.level}: {self.view}: {self.message}"


def check(store: FeatureStore, views: Iterable[FeatureView] | None = None) -> list[Finding]:
    """Checks the views on Lance tables. `views` are all the definitions; None: the registry's."""
    listed = store.registry.list_all_feature_views(store.project, allow_cache=False)
    registered = {view.name: view for view in listed if isinstance(view, FeatureView)}
    defined = registered if views is None else {view.name: view for view in views}
    tables, entities = Tables(store.config), store.registry.list_entities(store.project)
    findings = []
    for name in sorted(defined.keys() | registered.keys()):
        view, applied = defined.get(name), registered.get(name)
        if any(has_lance_format(each.batch_source) for each in (view, applied) if each):
            findings += [Finding(name, "error", text) for text in _differences(view, applied)]
        if view is None:
            continue
        findings += _against_table(store.config, tables, view, entities)
        if not is_lance(view.batch_source) and any(key.startswith("pennon.") for key in view.tags):
            findings.append(Finding(name, "error", "its pennon tags need a LanceSource"))
    return findings


def _differences(view: FeatureView | None, applied: FeatureView | None) -> Iterator[str]:
    if view is None or applied is None:
        yield "it is not in the registry" if applied is None else "it is only in the registry"
        return
    defined, registered = _settings(view), _settings(applied)
    for name in defined | registered:
        is_inferred = name not in defined and (not view.features or name.startswith("the key "))
        if not is_inferred and defined.get(name) != registered.get(name):
            yield (
                f"{name} is {defined.get(name, 'absent')} in the definition, but "
                f"{registered.get(name, 'absent')} in the registry"
            )


def _settings(view: FeatureView) -> dict[str, object]:
    source = view.batch_source
    settings = {
        "the source": _describe(source),
        "the timestamp_field": source.timestamp_field,
        "the created_timestamp_column": source.created_timestamp_column or "absent",
        "the field_mapping": dict(source.field_mapping),
        "the ttl": view.ttl or "absent",
        "the list of entities": sorted(view.entities),
    }
    for tag in (_engine_choice.ENGINE_TAG, _engine_choice.MATERIALIZE_ENGINE_TAG):
        settings[f"the tag {tag}"] = view.tags.get(tag, "absent")
    if is_lance(source):
        settings["the batch_engine"] = _engine_choice.batch_engine_of(view) or "absent"
    settings |= {f"the key {field.name!r}": str(field.dtype) for field in view.entity_columns}
    for field in view.features:
        settings[f"the feature {field.name!r}"] = str(field.dtype)
        for name in ("vector_index", "vector_length", "vector_search_metric"):
            if value := getattr(field, name):
                settings[f"the {name} of {field.name!r}"] = value
    return settings


def _describe(source: DataSource) -> str:
    if is_lance(source):
        address = address_in(source)
        return f"{address.label} at {address.pin}"
    table_format = getattr(source, "table_format", None)
    parts = ((part, getattr(table_format, part, None)) for part in FORMAT_PARTS)
    pin = ", ".join(f"{part} {value}" for part, value in parts if value)
    return f"the {type(source).__name__} {source.name!r}" + (f" ({pin})" if pin else "")


def _against_table(
    config: RepoConfig, tables: Tables, view: FeatureView, entities: list[Entity]
) -> Iterator[Finding]:
    try:
        _validation.refuse_secrets(view.batch_source)
        table = _validation.table_of(config, tables, view.batch_source)
        if table is None:
            return
        _validation.check_view(table, view, entities)
        for field in vector_fields(view) if is_lance(view.batch_source) else []:
            yield from _against_index(table, view, field)
    except Error as error:
        yield Finding(view.name, "error", str(error))


def _against_index(table: Table, view: FeatureView, field: Field) -> Iterator[Finding]:
    column, metric = _contract.stored_name(view.batch_source, field.name), metric_of(view, field)
    indexes = [i for i in table.dataset.indexes() if i["columns"] == column and i["metric"]]
    fitting = [index for index in indexes if metric in (None, index["metric"])]
    if indexes and not fitting:
        has = f"the index {indexes[0]['name']!r} of {table} has {indexes[0]['metric']}"
        yield Finding(view.name, "error", f"{field.name!r} has the metric {metric}, but {has}")
    elif field.vector_index and not any(index["usable"] for index in fitting):
        why = f" that can be used ({fitting[0]['problem']})" if fitting else ""
        text = f"{table} has no vector index on {column!r}{why}, so searches read every row"
        yield Finding(view.name, "warning", text)
