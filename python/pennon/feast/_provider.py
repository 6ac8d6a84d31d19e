"""Feast's own provider, which also says which view it is materializing, and on which engine."""

from __future__ import annotations

import contextlib
from typing import Any

from feast import FeatureView, RepoConfig
from feast.infra.compute_engines.base import ComputeEngine
from feast.infra.offline_stores.offline_store import OfflineStore
from feast.infra.offline_stores.remote import RemoteOfflineStore
from feast.infra.passthrough_provider import PassthroughProvider
from feast.infra.provider import PROVIDERS_CLASS_FOR_TYPE

from pennon.feast._config import find_settings
from pennon.feast._engine_choice import compute_section, computes_on_spark
from pennon.feast._job import LanceRetrievalJob
from pennon.feast._materialization import turn_of, view_in_turn
from pennon.feast._remote import LanceRemoteOfflineStore
from pennon.feast._spark_session import session_of
from pennon.feast._tables import is_lance


class LanceProvider(PassthroughProvider):
    """An offline store is handed a view's source alone, but the contract is the view's.

    A project's own provider can extend this one.
    """

    __module__ = "pennon.feast"

    @property
    def offline_store(self) -> OfflineStore:
        store = super().offline_store
        return LanceRemoteOfflineStore() if type(store) is RemoteOfflineStore else store

    @property
    def batch_engine(self) -> ComputeEngine:
        """The project's, or else the own engine of the view whose turn it is."""
        view = view_in_turn()
        if not isinstance(view, FeatureView):
            return super().batch_engine
        config = self.repo_config
        section = compute_section(config, view if is_lance(view.batch_source) else None)
        if section["type"] != compute_section(config)["type"] or computes_on_spark(config):
            config = config.model_copy(update={"batch_engine_config": section})
            config._batch_engine = None  # what it had made of the old section
        if computes_on_spark(config) and find_settings(config) is not None:
            _prepare_spark(config)
        if config is self.repo_config:
            return super().batch_engine
        provider = PassthroughProvider(config)
        provider._offline_store, provider._online_store = self.offline_store, self.online_store
        return provider.batch_engine

    def materialize_single_feature_view(
        self, config: RepoConfig, feature_view: FeatureView, *arguments: Any, **keywords: Any
    ) -> None:
        view = _without_writing_back(feature_view)
        with turn_of(view):
            super().materialize_single_feature_view(config, view, *arguments, **keywords)


def _without_writing_back(view: FeatureView) -> FeatureView:
    """With `offline=True` Feast appends what it read to the view's table, unless it has a sink.

    Those copies would be each key's newest rows, and lack the columns of the table's other views.
    """
    if not isinstance(view, FeatureView) or view.source_views or not is_lance(view.batch_source):
        return view
    changed = object.__new__(type(view))  # Feast's own copy would lose some of it
    vars(changed).update(vars(view), offline=False)
    return changed


def _prepare_spark(config: RepoConfig) -> None:
    """Feast would start Spark without the connector, and collect any job but its own store's."""
    with contextlib.suppress(FileNotFoundError):  # the views that need no jars still work
        session_of(config)
    from feast.infra.offline_stores.contrib.spark_offline_store.spark import SparkRetrievalJob

    SparkRetrievalJob.register(LanceRetrievalJob)


def register_provider() -> None:
    """Under `local`, `aws` and the other names of the provider that this one extends."""
    extended = f"{PassthroughProvider.__module__}.{PassthroughProvider.__name__}"
    for name, path in PROVIDERS_CLASS_FOR_TYPE.items():
        if path == extended:
            PROVIDERS_CLASS_FOR_TYPE[name] = "pennon.feast.LanceProvider"
