"""Dataset's methods for versions, tags, branches and indexes, and for tidying a table."""

from __future__ import annotations

from pennon import _native
from pennon._dataset.base import Base

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from datetime import timedelta

    from pennon._dataset import Dataset
    from pennon._types import Branch, Compression, Index, Removed, Tag, Version


class Maintenance(Base):
    def versions(self) -> list[Version]:
        """The versions that the branch has now, oldest first."""
        from pennon._time import from_microseconds

        return [
            row | {"timestamp": row["timestamp"] and from_microseconds(row["timestamp"])}
            for row in _native.versions(self._handle)
        ]

    def tags(self) -> dict[str, Tag]:
        """The tags that the table has now, by name."""
        return {row.pop("name"): row for row in _native.tags(self._handle)}

    def branches(self) -> dict[str, Branch]:
        """The branches that the table has now, by name, without the main one."""
        return {row.pop("name"): row for row in _native.branches(self._handle)}

    def refresh(self) -> Dataset:
        """The latest version of the same table and branch."""
        return self._like(_native.refresh(self._handle))

    def restore(self) -> Dataset:
        """Commits this version again, as the latest of its branch, and returns that."""
        return self._like(_native.restore(self._handle))

    def create_tag(self, name: str, *, replace: bool = False) -> None:
        """Gives this version a name. One that is in use is an error, unless `replace` moves it."""
        _native.create_tag(self._handle, name, replace)

    def delete_tag(self, name: str) -> None:
        """Deletes a tag of the table. Its version stays."""
        _native.delete_tag(self._handle, name)

    def create_branch(self, name: str) -> Dataset:
        """Starts a branch at this version, and returns it. No data is copied."""
        return self._like(_native.create_branch(self._handle, name))

    def delete_branch(self, name: str) -> None:
        """Deletes a branch of the table with its versions, unless a tag or a branch needs it."""
        _native.delete_branch(self._handle, name)

    def indexes(self) -> list[Index]:
        """The pinned version's indexes, by name, with the rows that each covers."""
        return _native.indexes(self._handle)

    def create_index(
        self,
        column: str,
        type: str,
        *,
        name: str | None = None,
        replace: bool = False,
        **settings: float | str | Sequence[str] | None,
    ) -> Dataset:
        """Builds an index on `column`, commits it, and returns the new version.

        `type` and the `settings` have Lance's names, such as "BTREE", "INVERTED", or "IVF_PQ" with
        `metric="cosine"`. The name is the column's with "_idx" after it, unless one is given. An
        index of that name is an error, unless `replace` is set.
        """
        import json

        texts = {
            key: json.dumps(value) if isinstance(value, bool | list | tuple | None) else str(value)
            for key, value in settings.items()
            if value is not None or key == "max_token_length"  # where None means no limit
        }
        return self._like(_native.create_index(self._handle, column, type, name, replace, texts))

    def update_indexes(self) -> Dataset:
        """Adds to each index the rows that it lacks, without training again.

        It returns the new version, or the latest if there was nothing to add. An index that Pennon
        cannot update is left as it is, with a warning.
        """
        import warnings

        skipped: dict[str, str] = {}
        handle = _native.update_indexes(self._handle, skipped)
        for name, reason in skipped.items():
            warnings.warn(f"the index '{name}' was not updated: {reason}", stacklevel=2)
        return self._like(handle)

    def drop_index(self, name: str) -> Dataset:
        """Removes an index of any type, and returns the new version."""
        return self._like(_native.drop_index(self._handle, name))

    def compact(
        self,
        *,
        max_deleted: float = 0.0,
        compression: Compression = "fast",
        max_rows_per_file: int | None = None,
        max_bytes_per_file: int | None = None,
    ) -> Dataset:
        """Merges small fragments, drops deleted rows and columns, and returns the new version.

        The rows keep their order and their indexes. A fragment is small with at most half of both
        limits on files, which are those of pennon.write(). A larger one is rewritten if more than
        the share `max_deleted` of its rows are deleted, or of its columns dropped. With nothing to
        do, it returns the latest version. It warns of an index that it cannot write again.
        """
        import warnings

        from pennon._data import file_settings

        files = file_settings(None, compression, max_rows_per_file, max_bytes_per_file)
        held: dict[str, str] = {}
        stale: dict[str, str] = {}
        handle = _native.compact(self._handle, *files[1:], max_deleted, held, stale)
        for name, reason in held.items():
            warnings.warn(f"the rows of the index '{name}' were not moved: {reason}", stacklevel=2)
        for name, reason in stale.items():
            message = f"the index '{name}' keeps the values of deleted rows: {reason}"
            warnings.warn(message, stacklevel=2)
        return self._like(handle)

    def cleanup(
        self,
        older_than: timedelta | None = None,
        *,
        keep_versions: int | None = None,
        dry_run: bool = False,
    ) -> Removed:
        """Removes the branch's old versions, with the files that only they need, and says which.

        A version is old once its successor is `older_than` old, by default 14 days. The latest
        stays, or the newest `keep_versions`, as do those that a tag names or a branch starts from.
        A file that no version names stays for at least 7 days, since a write may be under way.
        `dry_run` removes nothing.
        """
        from pennon._time import age_nanoseconds

        age = age_nanoseconds(older_than, "older_than")
        rows = _native.cleanup(self._handle, age, keep_versions, dry_run)
        return {
            "versions": sorted({row["version"] for row in rows} - {None}),
            "files": [row["path"] for row in rows],
            "bytes": sum(row["bytes"] for row in rows),
        }
