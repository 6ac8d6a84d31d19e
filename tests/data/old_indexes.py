"""Small tables whose indexes old pylance releases built, and mostly spoiled.

To write a release's tables again, run this with that release, as old_tables.py describes.
"""

import shutil
from datetime import timedelta
from importlib import metadata
from pathlib import Path

import numpy as np
import pyarrow as pa

HERE = Path(__file__).resolve().parent / "indexes"
KINDS = {"b": "BTREE", "m": "BITMAP", "l": "LABEL_LIST", "z": "ZONEMAP"}


def rows(ids, shift=0, names=("other", "b", "m", "l", "z", "v")):
    keys = [None if i % 4 == 1 else i % 3 + shift for i in ids]
    points = np.array([[i + 1 + shift * 100, 9 - i % 7] for i in ids], np.float32)
    columns = {
        **dict.fromkeys("bmz", pa.array(keys, pa.int64())),
        "other": pa.array([shift] * len(ids), pa.int64()),
        "l": pa.array([None if key is None else [key] for key in keys], pa.list_(pa.int64())),
        "v": pa.FixedSizeListArray.from_arrays(pa.array(points.ravel()), 2),
    }
    return pa.table({"id": pa.array(ids, pa.int64()), **{name: columns[name] for name in names}})


class History:
    """A fragment of 8 rows and two of 2, indexed on some columns."""

    def __init__(self, lance, path, indexed, stable=False):
        self.lance, self.path, self.names = lance, str(path), ["other", *indexed]
        options = {"enable_stable_row_ids": True} if stable else {}
        lance.write_dataset(rows(range(8), 0, self.names), self.path, **options)
        self.append(8)
        self.append(10)
        for name in indexed:
            if name == "v":
                self.table.create_index(name, "IVF_FLAT", num_partitions=1)
            else:
                self.table.create_scalar_index(name, KINDS[name])

    @property
    def table(self):
        return self.lance.dataset(self.path)

    def append(self, first=12):
        more = rows(range(first, first + 2), 0, self.names)
        self.lance.write_dataset(more, self.path, mode="append")

    def delete(self):
        self.table.delete("id = 0")

    def upsert_part(self):
        changes = rows([2, 3], 5, self.names[1:])
        self.table.merge_insert("id").when_matched_update_all().execute(changes)

    def compact_part(self):
        self.table.optimize.compact_files(target_rows_per_fragment=4)

    def compact(self):
        self.table.optimize.compact_files()

    def defer(self):
        self.table.optimize.compact_files(defer_index_remap=True)

    def thin(self):
        self.table.delete("id IN (2, 3, 4)")

    def merge(self):
        self.append(20)
        self.table.optimize.optimize_indices(num_indices_to_merge=9)


# By release and name: the indexed columns, and what then happened.
HISTORIES = {
    ("0.24.1", "nulls"): ("b", ""),
    ("0.25.2", "part-compacted"): ("ml", "compact_part"),
    ("0.27.2", "part-upserted"): ("bmlv", "upsert_part"),
    ("0.29.0", "compacted"): ("m", "compact"),
    ("3.0.2", "stable-merged"): ("b", "compact merge"),
    ("4.0.2", "upserted-merged"): ("z", "upsert_part merge"),
    ("4.0.2", "old-keys"): ("bm", "upsert_part merge compact"),
    ("6.1.0", "part-upserted"): ("l", "upsert_part"),
    ("7.1.0", "deferred-merged"): ("b", "delete defer merge"),
    ("7.1.0", "deferred-compacted"): ("v", "delete defer thin compact"),
    ("13.0.0", "stable-sound"): ("bml", ""),
    ("14.0.3", "deferred-compacted"): ("b", "delete defer thin compact"),
    ("14.0.3", "sound"): ("bmlzv", "delete upsert_part merge"),
}
# Both are cosine indexes of the vectors of rows(range(300)).
LEGACY_VECTORS = {("0.24.1", "legacy-pq"): "IVF_PQ", ("0.12.1", "legacy-hnsw"): "IVF_HNSW_SQ"}


def location(release, name):
    return HERE / f"{release}-{name}.lance"


def write_legacy_vectors(lance, path, kind):
    table = lance.write_dataset(rows(range(300), 0, ["v"]), str(path))
    options = {"m": 2} if "HNSW" in kind else {"index_file_version": "Legacy"}
    table.create_index("v", kind, metric="cosine", num_partitions=1, num_sub_vectors=1, **options)


def main():
    import lance

    installed = metadata.version("pylance")
    for key in [key for key in HISTORIES | LEGACY_VECTORS if key[0] == installed]:
        path = location(*key)
        shutil.rmtree(path, ignore_errors=True)
        if key in LEGACY_VECTORS:
            write_legacy_vectors(lance, path, LEGACY_VECTORS[key])
        else:
            indexed, steps = HISTORIES[key]
            history = History(lance, path, indexed, stable="stable" in key[1])
            for step in steps.split():
                getattr(history, step)()
        lance.dataset(str(path)).cleanup_old_versions(timedelta(0), delete_unverified=True)
        shutil.rmtree(path / "_transactions")
        (path / "_latest.manifest").unlink(missing_ok=True)


if __name__ == "__main__":
    main()
