"""merge_insert(), which is an upsert."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from pennon.lance._refusals import Partial, pylance_errors, refuse_others
from pennon.lance._sources import source_of
from pennon.lance._sql import sql_of

if TYPE_CHECKING:
    from pennon.lance.dataset import LanceDataset

_KEY_MARK = b"lance-schema:unenforced-primary-key"


class MergeInsertBuilder(Partial):
    """It does nothing to the rows that no `when_` call names."""

    def __init__(self, owner: LanceDataset, on: str | Iterable[str] | None) -> None:
        self._owner = owner
        self._on = _primary_key(pa.schema(owner._dataset.schema)) if on is None else on
        self._rules: dict[str, Any] = {"update": False, "insert": False, "delete_missing": False}

    def when_matched_update_all(self, condition: str | None = None) -> MergeInsertBuilder:
        self._rules |= {"on_match": "update", "update": condition is None or sql_of(condition)}
        return self

    def when_matched_delete(self) -> MergeInsertBuilder:
        self._rules |= {"on_match": "delete", "update": False}
        return self

    def when_matched_fail(self) -> MergeInsertBuilder:
        self._rules |= {"on_match": "fail", "update": False}
        return self

    def when_not_matched_insert_all(self) -> MergeInsertBuilder:
        self._rules["insert"] = True
        return self

    def when_not_matched_by_source_delete(self, expr: str | None = None) -> MergeInsertBuilder:
        self._rules["delete_missing"] = expr is None or sql_of(expr)
        return self

    def conflict_retries(self, max_retries: int) -> MergeInsertBuilder:
        refuse_others("merge_insert()", {"conflict_retries": max_retries})
        return self

    def retry_timeout(self, timeout: timedelta) -> MergeInsertBuilder:
        return self

    def use_index(self, use_index: bool) -> MergeInsertBuilder:
        """The rows are the same either way."""
        return self

    @pylance_errors
    def execute(self, data_obj: Any, *, schema: pa.Schema | None = None) -> dict[str, int]:
        """Commits, moves the dataset to the new version, and counts the rows."""
        rows = source_of(data_obj, schema)
        changed = self._owner._dataset = self._owner._dataset.upsert(rows, self._on, **self._rules)
        deleted, updated, inserted = changed._changed_rows
        return {
            "num_inserted_rows": inserted,
            "num_updated_rows": updated,
            "num_deleted_rows": deleted,
        }


def _primary_key(schema: pa.Schema) -> list[str]:
    marks = {field.name: (field.metadata or {}).get(_KEY_MARK, b"").lower() for field in schema}
    names = [name for name, mark in marks.items() if mark in (b"true", b"1", b"yes")]
    if not names:
        raise ValueError("the table has no primary key, so merge_insert() needs `on`")
    return names
