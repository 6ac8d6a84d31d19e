"""Writes the golden files that are missing, and never changes one that exists."""

import lance

import pennon
from golden import CASES, DELETED, FOLDER, ROWS, TABLE, portable

if not TABLE.exists():
    lance.write_dataset(ROWS, TABLE, max_rows_per_file=12).delete(DELETED)
for name, (request, splitting, _) in CASES.items():
    path = FOLDER / f"{name}.json"
    if not path.exists():
        path.write_text(portable(request(pennon.open(TABLE)).plan(**splitting).to_json()))
