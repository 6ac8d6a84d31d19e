"""Writes the golden files that are missing, and never changes one that exists."""

import json

import lance

import pennon
from golden import (
    CASES,
    COMMITS,
    DELETED,
    FOLDER,
    INDEXED,
    JOB,
    PLACEHOLDER,
    ROWS,
    TABLE,
    checksummed,
    portable,
)
from support.commits import rows

if not TABLE.exists():
    lance.write_dataset(ROWS, TABLE, max_rows_per_file=12).delete(DELETED)
if not COMMITS.exists():
    pennon.write(rows(0, 1), COMMITS, stable_row_ids=True, tag="first").append(rows(2))
if not INDEXED.exists():
    indexed = pennon.write(ROWS, INDEXED).delete(DELETED)
    for column, kind in {
        "id": "BTREE",
        "owner.name": "BITMAP",
        "day": "ZONEMAP",
        "vector": "IVF_FLAT",
    }.items():
        indexed = indexed.create_index(column, kind)
if not checksummed.TABLE.exists():
    pennon.write(checksummed.WITH_BLOBS, checksummed.TABLE)
for name, (request, splitting, _) in CASES.items():
    path = FOLDER / f"{name}.json"
    if not path.exists():
        path.write_text(portable(request(pennon.open(TABLE)).plan(**splitting).to_json()))
if not JOB.exists():
    uri = pennon.write(ROWS[:10], JOB / "table.lance", stable_row_ids=True).uri
    job = pennon.begin_write(uri, mode="append", tag="loaded", max_rows_per_file=6)
    (JOB / "part.json").write_text(job.write(ROWS[10:20]).to_json())
    (JOB / "job.json").write_text(job.to_json().replace(json.dumps(uri), PLACEHOLDER))
