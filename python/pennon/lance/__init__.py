"""pylance's everyday calls, with its defaults and return types; see docs/pylance.md.

    import pennon.lance as lance

    ds = lance.write_dataset(table, "items.lance")
    ds.to_table(columns=["id"], filter="price > 5")

It only translates. What Pennon cannot honour raises pennon.UnsupportedError, which names it.
"""

from pennon import _native
from pennon._optional import require

require("pyarrow", "pennon.lance")

from pennon.lance import blob, query, vector
from pennon.lance._merge_insert import MergeInsertBuilder
from pennon.lance._refusals import missing_member
from pennon.lance._scanner import LanceScanner
from pennon.lance.blob import Blob, BlobFile, blob_array, blob_field
from pennon.lance.dataset import LanceDataset, batch_udf, open_dataset, write_dataset
from pennon.lance.fragment import LanceFragment

__all__ = [
    "Blob",
    "BlobFile",
    "LanceDataset",
    "LanceFragment",
    "LanceScanner",
    "MergeInsertBuilder",
    "batch_udf",
    "blob",
    "blob_array",
    "blob_field",
    "dataset",
    "query",
    "vector",
    "write_dataset",
]

__version__ = f"15.0.0+pennon.{_native.VERSION}"  # that of pylance whose calls these are

# As in pylance, the function hides the module, from which one can still import.
dataset = open_dataset

TYPE_CHECKING = False
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        raise missing_member("lance", name)
