"""Saves the rows of a job as a Lance table or as Parquet, from this process or from Spark's tasks.

The functions that write a part are closures that name nothing of this package. Spark sends them by
value, so its workers need not import Feast.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import uuid
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
from feast import FileSource
from feast.errors import SavedDatasetLocationAlreadyExists
from feast.infra.offline_stores.file_source import SavedDatasetFileStorage

import pennon
from pennon._errors import NotFoundError

_VERSIONS = b"pennon:versions"
_FIRST_PART = "part-0.parquet"
_OWN_PART = re.compile(r"part-0\.parquet|part-\d+\.pennon\.parquet")

WritePart = Callable[[pa.RecordBatchReader], str]


class Parts(NamedTuple):
    """Rows in one or more parts. `write` calls a function on each, wherever that part is."""

    schema: pa.Schema
    write: Callable[[WritePart], list[str]]
    are_here: bool = False


def in_one_part(rows: pa.Table) -> Parts:
    return Parts(rows.schema, lambda write: [write(rows.to_reader())], are_here=True)


def with_versions(parts: Parts, versions: Mapping[str, int]) -> Parts:
    metadata = {**(parts.schema.metadata or {}), _VERSIONS: json.dumps(versions)}
    return parts._replace(schema=parts.schema.with_metadata(metadata))


def refuse_existing(place: Mapping[str, Any], label: str) -> None:
    with contextlib.suppress(NotFoundError):
        pennon.open(**place)
        raise SavedDatasetLocationAlreadyExists(location=label)


def save_table(parts: Parts, place: Mapping[str, Any], may_overwrite: bool) -> int:
    """Commits one version, and returns its number."""
    way = {name: place[name] for name in ("storage_options", "catalog")}
    schema = parts.schema.with_metadata({_VERSIONS: parts.schema.metadata[_VERSIONS]})
    job = pennon.begin_write(
        **place, mode="overwrite" if may_overwrite else "create", schema=schema
    )
    written = parts.write(lambda batches: job.write(batches, **way).to_json())
    return job.commit(map(pennon.WritePart.from_json, written)).version


class ParquetFiles:
    """One file at the storage's path if that ends in .parquet, and else a folder of parts."""

    def __init__(self, storage: SavedDatasetFileStorage, repository: str, may_overwrite: bool):
        options = storage.file_options
        uri = FileSource.get_uri_for_file_path(repository, options.uri)
        files, path = FileSource.create_filesystem_and_path(uri, options.s3_endpoint_override)
        if files is None and "://" not in uri:
            files = pa.fs.LocalFileSystem()
        elif files is None:
            files, path = pa.fs.FileSystem.from_uri(uri)
        if not may_overwrite and files.get_file_info(path).type != pa.fs.FileType.NotFound:
            raise SavedDatasetLocationAlreadyExists(location=options.uri)
        self._files, self.is_single = files, path.endswith(".parquet")
        self._folder: str = os.path.dirname(path) if self.is_single else path.rstrip("/")
        self._first: str = os.path.basename(path) if self.is_single else _FIRST_PART
        self._earlier = [] if self.is_single else self._earlier_parts()

    def _earlier_parts(self) -> list[str]:
        """Other files would be read back as part of the dataset, and are not ours to delete."""
        names = [name for name in self._names() if not name.startswith((".", "_"))]
        for name in names:
            if not _OWN_PART.fullmatch(name):
                raise FileExistsError(f"{self._folder} holds {name}, which Pennon did not write")
        return names

    def _names(self) -> list[str]:
        listing = pa.fs.FileSelector(self._folder, allow_not_found=True)
        return [entry.base_name for entry in self._files.get_file_info(listing)]

    def save(self, parts: Parts) -> None:
        """Parts are hidden until all are written, so a write that fails leaves what was there."""
        files, folder, schema = self._files, self._folder, parts.schema
        is_local, prefix = isinstance(files, pa.fs.LocalFileSystem), f".{uuid.uuid4().hex}-"
        # An object store shows no partial file, and has to copy one to rename it.
        only_path = f"{folder}/{self._first}" if parts.are_here and not is_local else None

        def write(batches: pa.RecordBatchReader) -> str:
            path = only_path or f"{folder}/{prefix}{uuid.uuid4().hex}"
            with pq.ParquetWriter(path, schema, filesystem=files) as writer:
                for batch in batches:
                    writer.write_batch(batch.cast(schema))
            return path

        if is_local:
            os.makedirs(folder, exist_ok=True)
        try:
            self._publish(parts.write(write) or [write(schema.empty_table().to_reader())])
        finally:
            for name in [] if only_path else self._names():
                if name.startswith(prefix):  # of a task that failed, or that ran twice
                    with contextlib.suppress(OSError):
                        files.delete_file(f"{folder}/{name}")

    def _publish(self, paths: list[str]) -> None:
        names = [self._first, *(f"part-{at}.pennon.parquet" for at in range(1, len(paths)))]
        for path, name in zip(paths, names, strict=True):
            if path != f"{self._folder}/{name}":
                self._files.move(path, f"{self._folder}/{name}")
        for name in set(self._earlier) - set(names):
            self._files.delete_file(f"{self._folder}/{name}")
