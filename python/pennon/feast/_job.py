"""The result of a request: pinned and checked when it is made, and read when it is asked for."""

from __future__ import annotations

import os
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet
from feast import FileSource, OnDemandFeatureView, RepoConfig
from feast.errors import SavedDatasetLocationAlreadyExists
from feast.infra.offline_stores.file_source import SavedDatasetFileStorage
from feast.infra.offline_stores.offline_store import RetrievalJob, RetrievalMetadata
from feast.saved_dataset import SavedDatasetStorage

from pennon._errors import UnsupportedError
from pennon.feast._engine import Rows
from pennon.feast._entities import EVENT_TIME
from pennon.feast._pandas import pandas_hints, to_exact_pandas

_PART = "part-0.parquet"


class LanceRetrievalJob(RetrievalJob):
    """Feast's RetrievalJob. Every read of it gives the rows of the same versions."""

    __module__ = "pennon.feast"

    def __init__(
        self,
        config: RepoConfig,
        rows: Rows,
        versions: Mapping[str, int],
        *,
        metadata: RetrievalMetadata | None = None,
        full_feature_names: bool = False,
        on_demand_feature_views: Sequence[OnDemandFeatureView] = (),
        entity_time: str | None = None,
    ) -> None:
        self._repository = os.path.abspath(config.repo_path or ".")
        self._rows = rows
        self._versions = dict(versions)
        self._metadata = metadata
        self._schema_metadata: Mapping[bytes, str] = {}
        self._entity_time = entity_time
        self._full_feature_names = full_feature_names
        self._on_demand_feature_views = list(on_demand_feature_views)

    @property
    def versions(self) -> dict[str, int]:
        """The version that the pin of each Lance source resolved to, by the source's name."""
        return dict(self._versions)

    def explain(self) -> str:
        """The table, the version, the engine and that engine's plan, for each view."""
        return self._rows.explain()

    @property
    def metadata(self) -> RetrievalMetadata | None:
        return self._metadata

    @property
    def full_feature_names(self) -> bool:
        return self._full_feature_names

    @property
    def on_demand_feature_views(self) -> list[OnDemandFeatureView]:
        return self._on_demand_feature_views

    def to_df(self, validation_reference: Any = None, timeout: int | None = None) -> pd.DataFrame:
        return to_exact_pandas(self.to_arrow(validation_reference, timeout))

    def _with_metadata(self, metadata: Mapping[bytes, str]) -> LanceRetrievalJob:
        """For the schema of the rows."""
        self._schema_metadata = metadata
        return self

    def _to_arrow_internal(self, timeout: int | None = None) -> pa.Table:
        rows = self._rows.to_arrow()
        return rows.replace_schema_metadata({**self._schema_metadata, **pandas_hints(rows)} or None)

    def _to_df_internal(self, timeout: int | None = None) -> pd.DataFrame:
        return to_exact_pandas(self._to_arrow_internal())

    def persist(
        self,
        storage: SavedDatasetStorage,
        allow_overwrite: bool = False,
        timeout: int | None = None,
    ) -> None:
        """Writes one Parquet file at the path if that ends in .parquet, and else in that folder."""
        if not isinstance(storage, SavedDatasetFileStorage):
            raise UnsupportedError(
                f"datasets are saved as Parquet, so use SavedDatasetFileStorage, not "
                f"{type(storage).__name__}",
                "option",
            )
        files, path = self._locate(storage.file_options)
        if not allow_overwrite and files.get_file_info(path).type != pa.fs.FileType.NotFound:
            raise SavedDatasetLocationAlreadyExists(location=storage.file_options.uri)
        rows = self.to_arrow(timeout=timeout)
        if self._entity_time and EVENT_TIME not in rows.column_names:  # Feast reads it back by that
            rows = rows.append_column(EVENT_TIME, rows[self._entity_time])
        if not path.endswith(".parquet"):
            path = f"{path.rstrip('/')}/{_PART}"
            _refuse_other_files(files, path)
        _write_whole(rows, files, path)

    def _locate(self, options: Any) -> tuple[pa.fs.FileSystem, str]:
        uri = FileSource.get_uri_for_file_path(self._repository, options.uri)
        files, path = FileSource.create_filesystem_and_path(uri, options.s3_endpoint_override)
        if files is None and "://" not in uri:
            files = pa.fs.LocalFileSystem()
        elif files is None:
            files, path = pa.fs.FileSystem.from_uri(uri)
        return files, path


def _refuse_other_files(files: pa.fs.FileSystem, path: str) -> None:
    """Their rows would be read back as part of the dataset, and they are not ours to delete."""
    folder = os.path.dirname(path)
    for entry in files.get_file_info(pa.fs.FileSelector(folder, allow_not_found=True)):
        if entry.base_name != _PART and not entry.base_name.startswith((".", "_")):
            raise FileExistsError(f"{folder} holds {entry.base_name}, which Pennon did not write")


def _write_whole(rows: pa.Table, files: pa.fs.FileSystem, path: str) -> None:
    """A write that fails leaves what was there. Object stores see to that themselves."""
    if not isinstance(files, pa.fs.LocalFileSystem):
        pa.parquet.write_table(rows, path, filesystem=files)
        return
    os.makedirs(os.path.dirname(path), exist_ok=True)
    partial = os.path.join(os.path.dirname(path), f".{uuid.uuid4().hex}")
    try:
        pa.parquet.write_table(rows, partial)
        os.replace(partial, path)
    finally:
        if os.path.exists(partial):
            os.remove(partial)
