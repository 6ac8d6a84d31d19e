"""Lance tables as the places of saved datasets and of logged features, and their stored forms.

Each stores the JSON object of an Address, as a source does, under the path of its class. A saved
dataset adds `versions`. Every release must go on reading them.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, replace

from feast import saved_dataset
from feast.data_source import DataSource
from feast.feature_logging import LOG_TIMESTAMP_FIELD, LoggingDestination
from feast.infra.data_sources.contrib.lance import lance_source
from feast.protos.feast.core.DataSource_pb2 import DataSource as DataSourceProto
from feast.protos.feast.core.FeatureService_pb2 import LoggingConfig as LoggingConfigProto
from feast.protos.feast.core.SavedDataset_pb2 import SavedDatasetStorage as StorageProto
from feast.saved_dataset import CUSTOM_STORAGE_CLASS_KEY, SavedDatasetStorage

from pennon._errors import UnsupportedError
from pennon.feast._address import Address, check_location, read_stored
from pennon.feast._entities import EVENT_TIME
from pennon.feast._source import LanceSource

_PLACE = ("uri", "catalog", "namespace", "table")


class _Destination:
    def __init__(
        self,
        uri: str | os.PathLike[str] | None = None,
        *,
        catalog: str | None = None,
        namespace: str | None = None,
        table: str | None = None,
    ) -> None:
        self._address = Address(None if uri is None else os.fspath(uri), catalog, namespace, table)
        check_location(self._address)

    uri = property(lambda self: self._address.uri)
    catalog = property(lambda self: self._address.catalog)
    namespace = property(lambda self: self._address.namespace)
    table = property(lambda self: self._address.table)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(self._address.label)

    def __repr__(self) -> str:
        return f"<pennon.feast.{type(self).__name__} {self._address.label!r}>"


class SavedDatasetLanceStorage(_Destination, SavedDatasetStorage):
    """A Lance table for a saved dataset, named as for a LanceSource.

    Saving sets `version` to the version that holds the rows, and `versions` to those of the job.
    Give them yourself only to register a table that is written already.
    """

    __module__ = "pennon.feast"

    def __init__(
        self,
        uri: str | os.PathLike[str] | None = None,
        *,
        catalog: str | None = None,
        namespace: str | None = None,
        table: str | None = None,
        version: int | None = None,
        versions: Mapping[str, int] | None = None,
    ) -> None:
        super().__init__(uri, catalog=catalog, namespace=namespace, table=table)
        self._record(version, versions or {})

    version = property(lambda self: self._address.version)

    @property
    def versions(self) -> dict[str, int]:
        """The version that each Lance source was read at, by the source's name."""
        return dict(self._versions)

    def _record(self, version: int | None, versions: Mapping[str, int]) -> None:
        self._address = replace(self._address, version=version)
        self._versions = dict(versions)

    def to_data_source(self) -> LanceSource:
        return LanceSource(**asdict(self._address), timestamp_field=EVENT_TIME)

    @staticmethod
    def from_data_source(data_source: DataSource) -> SavedDatasetStorage:
        """Feast's offline server is told where to save by the name of a registered source."""
        if not isinstance(data_source, LanceSource):
            return lance_source.SavedDatasetLanceStorage.from_data_source(data_source)
        address = data_source._address
        address.refuse_changes(f"the source {data_source.name!r}")
        if address.branch is not None:
            raise UnsupportedError(f"datasets are not saved to {address.pin}", "option")
        return SavedDatasetLanceStorage(
            address.uri, catalog=address.catalog, namespace=address.namespace, table=address.table
        )

    def to_proto(self) -> StorageProto:
        stored = json.dumps({**self._address.stored(), "versions": self._versions})
        options = DataSourceProto.CustomSourceOptions(configuration=stored.encode())
        return self._custom_storage_proto(options)

    @staticmethod
    def from_proto(storage_proto: StorageProto) -> SavedDatasetLanceStorage:
        known = (*_PLACE, "version", "versions", CUSTOM_STORAGE_CLASS_KEY)
        stored = read_stored("a saved dataset", storage_proto.custom_storage.configuration, known)
        stored.pop(CUSTOM_STORAGE_CLASS_KEY, None)
        return SavedDatasetLanceStorage(**stored)


class LanceLoggingDestination(_Destination, LoggingDestination):
    """A Lance table for the logs of a feature service, named as for a LanceSource."""

    __module__ = "pennon.feast"
    _proto_kind = "pennon.feast.LanceLoggingDestination"

    def to_data_source(self) -> LanceSource:
        return LanceSource(**asdict(self._address), timestamp_field=LOG_TIMESTAMP_FIELD)

    def to_proto(self) -> LoggingConfigProto:
        destination = LoggingConfigProto.CustomDestination(
            kind=self._proto_kind, config={"address": json.dumps(self._address.stored())}
        )
        return LoggingConfigProto(custom_destination=destination)

    @classmethod
    def from_proto(cls, config_proto: LoggingConfigProto) -> LanceLoggingDestination:
        stored = config_proto.custom_destination.config.get("address", "")
        return cls(**read_stored("a logging destination", stored, _PLACE))


def register_storage() -> None:
    """Feast finds the storage for a source by the name of its class, which both sources have."""
    storages = saved_dataset._DATA_SOURCE_TO_SAVED_DATASET_STORAGE
    storages["LanceSource"] = "pennon.feast.SavedDatasetLanceStorage"
