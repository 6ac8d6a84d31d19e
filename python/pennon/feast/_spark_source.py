"""Feast's SparkSource with a LanceFormat, on its way to Feast's Spark store.

That store ignores the format of a `table`, resolves a tag at each load, and checks no schema. So it
is handed a temporary view instead: one version of the table, whose values must fit the contract.
"""

from __future__ import annotations

import copy
import uuid
from collections.abc import Iterable, Mapping
from typing import Any

from feast.infra.offline_stores.contrib.spark_offline_store.spark_source import (
    SparkOptions,
    SparkSource,
)
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from pennon import _dataset
from pennon._catalog import Catalog
from pennon._dataset import Dataset
from pennon._errors import InvalidArgumentError, UnsupportedError
from pennon._schema import path_to
from pennon.feast._address import Address
from pennon.feast._contract import Contract
from pennon.feast._spark_engine import load, pin_of
from pennon.feast._spark_options import PIN_OPTIONS, options_of
from pennon.feast._spark_types import checked
from pennon.feast._tables import Table, Tables, name_of


class SparkTable:
    """The version that a SparkSource's pin means, as `table` and as a frame."""

    def __init__(self, source: SparkSource, table: Table, frame: DataFrame) -> None:
        self._source, self.table, self._frame = source, table, frame

    def as_source(self, contracts: Iterable[Contract]) -> SparkSource:
        """A copy of the source that reads this version."""
        names = self._frame.columns
        frame = self._frame.toDF(*(f"c{at}" for at in range(len(names))))
        columns = {name: frame[f"c{at}"] for at, name in enumerate(names)}
        for contract in contracts:
            for name, declared in contract.declared.items():
                stored = self.table.schema.field(name).type
                problem = contract.misfit(f"{name!r} has a value that is not {declared}")
                columns[name] = checked(columns[name], stored, declared, problem)
        view = f"pennon_{uuid.uuid4().hex}"
        frame.select(*columns.values()).toDF(*names).createTempView(view)
        source = copy.copy(self._source)
        source.spark_options = SparkOptions(
            view, None, None, None, self._source.date_partition_column_format
        )
        return source


def resolve(session: SparkSession, source: SparkSource, tables: Tables) -> SparkTable | None:
    """None if the source has no pin, and is a query or a view rather than a Lance table."""
    options = options_of(source.table_format)
    pin = {key: options[key] for key in PIN_OPTIONS if key in options}
    try:
        loaded = None if source.query else _load(session, source, options)
    except (PySparkException, Py4JJavaError) as error:
        cause = error.java_exception.getMessage() if isinstance(error, Py4JJavaError) else error
        raise InvalidArgumentError(f"the source {name_of(source)!r}: {cause}") from None
    if loaded is None:
        if not pin:
            return None
        raise UnsupportedError(
            f"the source {name_of(source)!r} has a pinned LanceFormat, but is not a Lance table "
            "that Pennon's connector reads, so the pin cannot be applied; give the table's `path`",
            "option",
        )
    frame, opened = loaded
    version = int(pin.pop("version")) if "version" in pin else None
    tag, branch = pin.pop("tag", None), pin.pop("branch", None)
    address = Address(source.table or source.path, version=version, tag=tag, branch=branch)
    if source.table and opened.catalog is None and address == Address(address.uri):
        pin["table"] = source.table  # Spark's entry for it may have a pin of its own
    table = tables.adopt(source, address, opened, *pin.items())
    if table.dataset is not opened:
        frame = load(session, table.dataset, pin_of(table.dataset))
    return SparkTable(source, table, frame)


def _load(
    session: SparkSession, source: SparkSource, options: Mapping[str, str]
) -> tuple[DataFrame, Dataset] | None:
    reader = session.read.format("pennon")
    if source.path:
        return _with_dataset(reader.options(**options).load(source.path))
    levels = source.table.split(".")
    options = dict(options)
    catalog, namespace = options.pop("catalog", None), options.pop("namespace", None)
    if namespace and len(levels) == 1:
        levels = [*namespace.split("."), *levels]
    if catalog and (len(levels) == 1 or levels[0] != catalog):
        levels = [catalog, *levels]
    if len(levels) > 1 and session.conf.get(f"spark.sql.catalog.{levels[0]}.impl", None):
        reader = reader.options(**options, catalog=levels[0])  # whose class may be lance-spark's
        return _with_dataset(reader.load(path_to(*levels[1:])))
    found = _with_dataset(session.table(path_to(*levels)))
    if found is None or not options:
        return found
    own_pin = {} if any(key in options for key in PIN_OPTIONS) else pin_of(found[1])
    return _with_dataset(load(session, found[1], own_pin | options))


def _with_dataset(frame: DataFrame) -> tuple[DataFrame, Dataset] | None:
    """Opens the table that a frame reads, if the frame is a scan of all its rows and no more."""
    relation = frame._jdf.queryExecution().optimizedPlan()
    if relation.nodeName() != "DataSourceV2ScanRelation":
        return None
    if not relation.scan().getClass().getName().startswith("org.pennon."):
        return None
    described = relation.scan().nativeScanPlan()
    if not described.isPresent():
        return None
    scan = described.get()
    if scan.hasPushedFilterSql() or scan.hasLimit():
        return None
    place: dict[str, Any] = {"uri": relation.scan().location()}
    if scan.hasNamespaceImpl():
        catalog = Catalog(scan.getNamespaceImpl(), **dict(scan.getNamespaceProperties()))
        *namespace, name = scan.getTableId()
        place = {"catalog": catalog, "namespace": namespace or None, "table": name}
    storage = dict(scan.getStorageOptions()) or None
    pin = {"version": scan.getResolvedVersion(), "branch": relation.scan().branch()}
    return frame, _dataset.open(**place, **pin, storage_options=storage)
