"""Dataset's methods that change rows and columns."""

from __future__ import annotations

from pennon import _native
from pennon._dataset.base import Base

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Literal

    from pennon._dataset import Dataset
    from pennon._types import ArrowSchema, Compression, Data, Filter, NewColumns


class Changes(Base):
    def append(
        self,
        data: Data,
        *,
        tag: str | None = None,
        compression: Compression = "fast",
        max_rows_per_file: int | None = None,
        max_bytes_per_file: int | None = None,
    ) -> Dataset:
        """Commits `data` after the table's latest rows, and returns the new version.

        The arguments are those of pennon.write(). A dataset that was opened at an older version on
        purpose refuses.
        """
        from pennon._data import consume, file_settings

        files = file_settings(tag, compression, max_rows_per_file, max_bytes_per_file)
        handle = consume(
            data,
            lambda: self.schema,
            lambda stream: _native.append(self._handle, files, stream),
        )
        return self._like(handle)

    def delete(self, filter: Filter, *, tag: str | None = None) -> Dataset:
        """Deletes the rows that pass the SQL `filter`, and returns the new version."""
        return self._changed(*_native.delete(self._handle, self._filter(filter), (tag, False)))

    def update(
        self,
        values: Mapping[str, str],
        filter: Filter | None = None,
        *,
        tag: str | None = None,
        compression: Compression = "fast",
    ) -> Dataset:
        """Sets columns to SQL `values` in the rows that pass `filter`, or without one in all.

        Each value sees the row as it was. The rows move to the end of the table.
        """
        from pennon._change import pairs, settings

        files = settings(tag, compression)
        return self._changed(
            *_native.update(self._handle, *pairs(values, "SQL"), self._filter(filter), files)
        )

    def upsert(
        self,
        data: Data,
        on: str | Iterable[str] = "id",
        *,
        update: bool | str = True,
        insert: bool = True,
        delete_missing: bool | str = False,
        on_match: Literal["update", "delete", "fail"] = "update",
        tag: str | None = None,
        compression: Compression = "fast",
    ) -> Dataset:
        """Updates the rows whose keys, the columns `on`, are in `data`, and inserts its other rows.

        A column that `data` lacks keeps its values, and is null in new rows. `delete_missing`
        deletes the table's rows that match none of `data`. A null key matches nothing.

        `update` may be a condition, such as "source.time > target.time", and `delete_missing` a
        filter on the table. Only the rows that pass are then updated, or deleted.

        `on_match` may "delete" the rows that match instead, or "fail" if there is one.
        """
        from pennon._change import condition, listed, settings, with_same_keys
        from pennon._data import choice, consume

        conditions = condition(update), condition(delete_missing)
        match = choice("on_match", on_match, ("update", "delete", "fail"))
        actions = bool(update), insert, bool(delete_missing)
        rules = (listed(on), *actions, *conditions, match, settings(tag, compression))
        outcome = consume(
            with_same_keys(data),
            lambda: self.schema,
            lambda stream: _native.upsert(self._handle, stream, *rules),
        )
        return self._changed(*outcome)

    def add_columns(
        self,
        columns: NewColumns,
        *,
        reads: Iterable[str] | None = None,
        schema: ArrowSchema | None = None,
        batch_size: int | None = None,
        replace: bool = False,
        tag: str | None = None,
        compression: Compression = "fast",
    ) -> Dataset:
        """Adds columns from a dict of SQL values, from a schema (as nulls), or from a function.

        The function is given record batches of the columns in `reads`, or of all, with at most
        `batch_size` rows. It returns as many rows of the new columns, as anything that append()
        takes. They are converted to `schema`, or else to the types of its first result. SQL values
        are cast to `schema`.

        With `replace`, a new column takes the place of the one of its name, whose indexes go.
        """
        from pennon._change import add_columns, settings

        files = settings(tag, compression)
        handle = add_columns(self._handle, columns, reads, schema, batch_size, replace, files)
        return self._like(handle)

    def merge_columns(
        self,
        data: Data,
        on: str | None = None,
        *,
        data_on: str | None = None,
        tag: str | None = None,
        compression: Compression = "fast",
    ) -> Dataset:
        """Adds the columns of `data` by a left join on the column `on`, which it calls `data_on`.

        The data is held in memory. Without `on` it is streamed, and has one row for each of this
        version's, in table order.
        """
        from pennon._change import settings
        from pennon._data import consume

        rules = on, data_on, settings(tag, compression)
        return self._like(
            consume(
                data, lambda: None, lambda rows: _native.merge_columns(self._handle, rows, *rules)
            )
        )

    def allow_nulls(self, names: str | Iterable[str], *, tag: str | None = None) -> Dataset:
        """Makes columns, or fields such as "owner.name", nullable."""
        from pennon._change import listed

        return self._like(_native.allow_nulls(self._handle, listed(names), (tag, False)))

    def drop_columns(self, names: str | Iterable[str], *, tag: str | None = None) -> Dataset:
        """Drops columns, or fields such as "owner.name", with the indexes on them."""
        from pennon._change import listed

        return self._like(_native.drop_columns(self._handle, listed(names), (tag, False)))

    def rename_columns(self, mapping: Mapping[str, str], *, tag: str | None = None) -> Dataset:
        """Renames columns or fields, all at once: {"price": "cost", "owner.name": "login"}."""
        from pennon._change import pairs

        names = pairs(mapping, "a new name")
        return self._like(_native.rename_columns(self._handle, *names, (tag, False)))

    def _changed(self, handle: _native.DatasetHandle, rows: tuple[int, int, int]) -> Dataset:
        changed = self._like(handle)
        changed._changed_rows = rows
        return changed
