"""A Feast offline store that serves feature views from pinned Lance tables; see docs/feast.md."""

from pennon._optional import require

require("feast", "pennon.feast")

from feast.table_format import LanceFormat

from pennon.feast._check import Finding, check
from pennon.feast._config import LanceOfflineStoreConfig
from pennon.feast._job import LanceRetrievalJob
from pennon.feast._provider import LanceProvider, register_provider
from pennon.feast._search import nearest
from pennon.feast._source import LanceSource
from pennon.feast._store import LanceOfflineStore
from pennon.feast._validation import check_before_applying

register_provider()
check_before_applying()

__all__ = [
    "Finding",
    "LanceFormat",
    "LanceOfflineStore",
    "LanceOfflineStoreConfig",
    "LanceProvider",
    "LanceRetrievalJob",
    "LanceSource",
    "check",
    "nearest",
]
