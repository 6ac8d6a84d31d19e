"""The data source, and what it stores in Feast's registry.

The registry holds the class's path and, in custom_options, a JSON object: `format_version`, and
those parts of the Address that are set. Every release must go on reading both.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import fields

from feast import RepoConfig, ValueType
from feast.credentials import TAG_PREFIX, ConnectionRef
from feast.data_source import DataSource
from feast.protos.feast.core.DataSource_pb2 import DataSource as DataSourceProto
from feast.table_format import LanceFormat

from pennon.feast import _types
from pennon.feast._address import Address, address_of, check_location, read_stored


class LanceSource(DataSource):
    """A Lance table, at a `uri` or as the `table` of a `catalog` that feature_store.yaml names.

    `version` or `tag` pins it, and with neither each request reads the latest version. `branch`
    may go with `version`. A `table_format` can give the catalog, the namespace and the pin instead.
    A relative `uri` starts at the feature repository. The other arguments are those of every Feast
    source; what a `connection_ref` resolves to is used as storage options.
    """

    __module__ = "pennon.feast"

    def __init__(
        self,
        *,
        uri: str | os.PathLike[str] | None = None,
        catalog: str | None = None,
        namespace: str | None = None,
        table: str | None = None,
        version: int | None = None,
        tag: str | None = None,
        branch: str | None = None,
        table_format: LanceFormat | None = None,
        name: str | None = None,
        timestamp_field: str | None = None,
        created_timestamp_column: str | None = None,
        field_mapping: Mapping[str, str] | None = None,
        description: str | None = "",
        tags: Mapping[str, str] | None = None,
        owner: str | None = "",
        connection_ref: ConnectionRef | None = None,
    ) -> None:
        self._address = address_of(
            table_format,
            uri=None if uri is None else os.fspath(uri),
            catalog=catalog,
            namespace=namespace,
            table=table,
            version=version,
            tag=tag,
            branch=branch,
        )
        check_location(self._address)
        super().__init__(
            name=name or self._address.label,
            timestamp_field=timestamp_field,
            created_timestamp_column=created_timestamp_column,
            field_mapping=dict(field_mapping or {}),
            description=description,
            tags=dict(tags or {}),
            owner=owner,
            connection_ref=connection_ref,
        )

    uri = property(lambda self: self._address.uri)
    catalog = property(lambda self: self._address.catalog)
    namespace = property(lambda self: self._address.namespace)
    table = property(lambda self: self._address.table)
    version = property(lambda self: self._address.version)
    tag = property(lambda self: self._address.tag)
    branch = property(lambda self: self._address.branch)

    @property
    def table_format(self) -> LanceFormat:
        """A copy of the catalog, the namespace and the pin, in Feast's form."""
        table_format = self._address.to_format()
        if self._address.branch is not None:
            table_format.set_property("lance.branch", self._address.branch)
        return table_format

    def __eq__(self, other: object) -> bool:
        """`feast plan` and `feast apply` see a change only if this does."""
        is_same_table = isinstance(other, LanceSource) and self._address == other._address
        return is_same_table and bool(super().__eq__(other))

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"<pennon.feast.LanceSource {self._address.label!r} at {self._address.pin}>"

    def source_type(self) -> int:
        return int(DataSourceProto.CUSTOM_SOURCE)

    def _to_proto_impl(self) -> DataSourceProto:
        stored = json.dumps(self._address.stored())
        return DataSourceProto(
            name=self.name,
            type=DataSourceProto.CUSTOM_SOURCE,
            data_source_class_type="pennon.feast.LanceSource",
            custom_options=DataSourceProto.CustomSourceOptions(configuration=stored.encode()),
            timestamp_field=self.timestamp_field,
            created_timestamp_column=self.created_timestamp_column,
            field_mapping=self.field_mapping,
            description=self.description,
            tags=self.tags,
            owner=self.owner,
        )

    @staticmethod
    def from_proto(data_source: DataSourceProto) -> LanceSource:
        tags = dict(data_source.tags)
        stored, known = data_source.custom_options.configuration, [f.name for f in fields(Address)]
        return LanceSource(
            **read_stored(f"the source {data_source.name!r}", stored, known),
            name=data_source.name,
            timestamp_field=data_source.timestamp_field,
            created_timestamp_column=data_source.created_timestamp_column,
            field_mapping=data_source.field_mapping,
            description=data_source.description,
            tags={key: value for key, value in tags.items() if not key.startswith(TAG_PREFIX)},
            owner=data_source.owner,
            connection_ref=ConnectionRef.from_tags(tags),
        )

    def validate(self, config: RepoConfig) -> None:
        """Opens the pinned version, and checks its time columns."""
        from pennon.feast._validation import validate  # which needs this class

        validate(config, self)

    def get_table_column_names_and_types(self, config: RepoConfig) -> list[tuple[str, str]]:
        """The columns of the pinned version, with their Arrow types."""
        from pennon.feast._tables import Tables  # which needs this class

        return [(field.name, _types.spelling(field)) for field in Tables(config).open(self).schema]

    @staticmethod
    def source_datatype_to_feast_value_type() -> Callable[[str], ValueType]:
        return _types.value_type_of

    def get_table_query_string(self) -> str:
        """How the SQL of an `entity_df` refers to this source."""
        name: str = self.name
        return '"' + name.replace('"', '""') + '"'
