"""A table that Pennon wrote. Every later release has to read it, and to check its checksums."""

import pyarrow as pa

from golden import FOLDER

TABLE = FOLDER / "checksummed.lance"
COUNT = 40

BLOBS = [None if i % 9 == 4 else bytes([i]) * (i * 3) for i in range(COUNT)]
ROWS = pa.table(
    {
        "id": pa.array([i * 7919 % 1000 for i in range(COUNT)], pa.int32()),
        "name": [None if i % 7 == 3 else f"row {i * i}" for i in range(COUNT)],
        "vector": pa.array([[i, i / 4, -i, 1] for i in range(COUNT)], pa.list_(pa.float32(), 4)),
    }
)
BLOB_FIELD = pa.field("blob", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
WITH_BLOBS = ROWS.append_column(BLOB_FIELD, pa.array(BLOBS, pa.large_binary()))
