"""Feast's own provider, which also says which view it is materializing."""

from __future__ import annotations

from typing import Any

from feast import FeatureView, RepoConfig
from feast.infra.offline_stores.offline_store import OfflineStore
from feast.infra.offline_stores.remote import RemoteOfflineStore
from feast.infra.passthrough_provider import PassthroughProvider
from feast.infra.provider import PROVIDERS_CLASS_FOR_TYPE

from pennon.feast._materialization import turn_of
from pennon.feast._remote import LanceRemoteOfflineStore


class LanceProvider(PassthroughProvider):
    """An offline store is handed a view's source alone, but the contract is the view's.

    A project's own provider can extend this one.
    """

    __module__ = "pennon.feast"

    @property
    def offline_store(self) -> OfflineStore:
        store = super().offline_store
        return LanceRemoteOfflineStore() if type(store) is RemoteOfflineStore else store

    def materialize_single_feature_view(
        self, config: RepoConfig, feature_view: FeatureView, *arguments: Any, **keywords: Any
    ) -> None:
        with turn_of(feature_view):
            super().materialize_single_feature_view(config, feature_view, *arguments, **keywords)


def register_provider() -> None:
    """Under `local`, `aws` and the other names of the provider that this one extends."""
    extended = f"{PassthroughProvider.__module__}.{PassthroughProvider.__name__}"
    for name, path in PROVIDERS_CLASS_FOR_TYPE.items():
        if path == extended:
            PROVIDERS_CLASS_FOR_TYPE[name] = "pennon.feast.LanceProvider"
