"""What a client of Feast's offline server tells Pennon's store behind it, and hears back.

Feast sends the name of a source, which the sources of several views may share, and nothing that
ties the pulls of one materialization together. So the client adds a Note to the features that it
asks for, and the reply's schema carries the pins. The server keeps nothing, and may have replicas.

A pin's entry holds the manifest's digest. A client can thus ask again for a version that it was
served, but for no other.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd
import pyarrow as pa
from feast import FeatureView, RepoConfig
from feast.data_source import DataSource
from feast.infra.offline_stores.remote import RemoteOfflineStore, RemoteRetrievalJob

from pennon._errors import InvalidArgumentError
from pennon.feast import _materialization
from pennon.feast._pandas import to_exact_pandas
from pennon.feast._pins import Pins
from pennon.feast._source import LanceSource
from pennon.feast._tables import fingerprint

_PREFIX = "<pennon>"
_REPLY = b"pennon:pins"


@dataclass(frozen=True)
class Note:
    pins: dict[str, Any]
    source: str | None = None  # the fingerprint of the source that is pulled
    view: str | None = None  # the one that is being materialized
    view_version: int | None = None

    def __str__(self) -> str:
        return _PREFIX + json.dumps(asdict(self))


def take_note(features: Sequence[str]) -> tuple[list[str], Note | None, Pins]:
    """The features without the note, and the pins that hold for the request."""
    if not features or not features[-1].startswith(_PREFIX):
        return list(features), None, _materialization.current_pins()
    try:
        note = Note(**json.loads(features[-1].removeprefix(_PREFIX)))
        return list(features[:-1]), note, Pins(note.pins)
    except (ValueError, TypeError, AttributeError):
        raise InvalidArgumentError(
            "the server does not understand its client; install the same Pennon on both"
        ) from None


def reply_with(pins: Pins) -> dict[bytes, str]:
    """The metadata for the result of a request that had a note."""
    return {_REPLY: json.dumps(pins.resolved)}


class _Job(RemoteRetrievalJob):
    """Adds the pins of the reply to `pins`."""

    def __init__(self, job: RemoteRetrievalJob, pins: Pins) -> None:
        super().__init__(job.client, job.api, job.api_parameters, job.entity_df, None, job.metadata)
        self._pins = pins

    def to_df(self, validation_reference: Any = None, timeout: int | None = None) -> pd.DataFrame:
        return to_exact_pandas(self.to_arrow(validation_reference, timeout))

    def _to_arrow_internal(self, timeout: int | None = None) -> pa.Table:
        rows = super()._to_arrow_internal(timeout)
        metadata = rows.schema.metadata or {}
        self._pins.resolved |= Pins(json.loads(metadata.pop(_REPLY, "{}"))).resolved
        return rows.replace_schema_metadata(metadata)


def _noting(pull: Any) -> Any:
    def call(
        config: RepoConfig,
        data_source: DataSource,
        join_key_columns: list[str],
        feature_name_columns: list[str],
        *arguments: Any,
        **keywords: Any,
    ) -> RemoteRetrievalJob:
        asked = config, data_source, join_key_columns
        if not isinstance(data_source, LanceSource):
            return pull(*asked, feature_name_columns, *arguments, **keywords)
        pins, view = _materialization.current() or (Pins(), None)
        turn = () if view is None else (view.name, view.current_version_number)
        note = Note(pins.resolved, fingerprint(data_source), *turn)
        job = pull(*asked, [*feature_name_columns, str(note)], *arguments, **keywords)
        return _Job(job, pins)

    return staticmethod(call)


class LanceRemoteOfflineStore(RemoteOfflineStore):
    """Adds a note only for Pennon's own sources: any other may have another store behind it."""

    pull_all_from_table_or_query = _noting(RemoteOfflineStore.pull_all_from_table_or_query)
    pull_latest_from_table_or_query = _noting(RemoteOfflineStore.pull_latest_from_table_or_query)

    @staticmethod
    def get_historical_features(
        config: RepoConfig,
        feature_views: list[FeatureView],
        feature_refs: list[str],
        *arguments: Any,
        **keywords: Any,
    ) -> RemoteRetrievalJob:
        """To materialize an on-demand view, Feast asks for a training set of its inputs."""
        ask = RemoteOfflineStore.get_historical_features
        if not any(isinstance(view.batch_source, LanceSource) for view in feature_views):
            return ask(config, feature_views, feature_refs, *arguments, **keywords)
        under_way = _materialization.current()
        pins = Pins() if under_way is None else under_way.pins
        refs = feature_refs if under_way is None else [*feature_refs, str(Note(pins.resolved))]
        return _Job(ask(config, feature_views, refs, *arguments, **keywords), pins)
