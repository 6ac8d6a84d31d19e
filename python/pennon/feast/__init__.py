"""A Feast offline store that serves feature views from pinned Lance tables; see docs/feast.md."""

from pennon._optional import require

require("feast", "pennon.feast")

from feast.table_format import LanceFormat

from pennon.feast._check import Finding, check
from pennon.feast._config import LanceOfflineStoreConfig, register_with_hybrid_store
from pennon.feast._destinations import (
    LanceLoggingDestination,
    SavedDatasetLanceStorage,
    register_storage,
)
from pennon.feast._job import LanceRetrievalJob
from pennon.feast._provider import LanceProvider, register_provider
from pennon.feast._search import nearest
from pennon.feast._source import LanceSource
from pennon.feast._store import LanceOfflineStore
from pennon.feast._validation import check_before_applying

register_provider()
register_storage()
register_with_hybrid_store()
check_before_applying()

__all__ = [
    "Finding",
    "LanceFormat",
    "LanceLoggingDestination",
    "LanceOfflineStore",
    "LanceOfflineStoreConfig",
    "LanceProvider",
    "LanceRetrievalJob",
    "LanceSource",
    "SavedDatasetLanceStorage",
    "check",
    "nearest",
]
