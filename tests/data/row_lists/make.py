"""Writes the Arrow files that tests/c/test_row_lists.c reads: the numbers 7 * i % 100, i < 100."""

from pathlib import Path

import pyarrow as pa

TABLE = pa.table({"row_id": pa.array([7 * i % 100 for i in range(100)], pa.uint32())})
FILES = {
    "zstd": (TABLE, {"compression": "zstd"}),
    "old": (TABLE, {"use_legacy_format": True, "metadata_version": pa.ipc.MetadataVersion.V4}),
    "lz4": (TABLE, {"compression": "lz4"}),
    "wide": (TABLE.cast(pa.schema({"row_id": pa.uint64()})), {}),
}

for name, (table, options) in FILES.items():
    path = Path(__file__).with_name(f"{name}.arrow")
    with pa.ipc.new_file(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=60)
