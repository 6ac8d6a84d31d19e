"""Writes the seeds of the targets that are named after the folder, or of all."""

import shutil
import sys
from pathlib import Path

from seeds import histories, indexes, pages, replies, texts
from seeds.bundle import pack, table_files

TARGETS = {
    "manifest": histories.manifest,
    "commits": histories.commits,
    "pages": pages.pages,
    "checksums": pages.checksummed,
    "row_lists": histories.row_lists,
    "indexes": indexes.indexes,
    "filter": texts.filters,
    "plan": texts.plans,
    "analyzer": texts.analyzers,
    "job": texts.jobs,
    "replies": replies.replies,
    "ipc": texts.streams,
    "small": texts.small,
}

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
(folder / "filter.table").write_bytes(texts.filter_table())
(folder / "plan.table").write_bytes(pack(table_files(texts.GOLDEN / "table.lance")))
for target in sys.argv[2:] or TARGETS:
    shutil.rmtree(folder / target, ignore_errors=True)
    (folder / target).mkdir()
    for name, content in TARGETS[target]():
        (folder / target / name).write_bytes(content)
