"""The result of a request: pinned and checked when it is made, and read when it is asked for."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa
from feast import OnDemandFeatureView, RepoConfig
from feast.infra.offline_stores.file_source import SavedDatasetFileStorage
from feast.infra.offline_stores.offline_store import RetrievalJob, RetrievalMetadata
from feast.saved_dataset import SavedDatasetStorage

from pennon._errors import UnsupportedError
from pennon.feast import _saving
from pennon.feast._destinations import SavedDatasetLanceStorage
from pennon.feast._engine import Rows
from pennon.feast._entities import EVENT_TIME
from pennon.feast._pandas import pandas_hints, to_exact_pandas
from pennon.feast._spark_session import session_of
from pennon.feast._tables import Tables

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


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
        self._config = config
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

    def to_spark_df(self) -> DataFrame:
        """The rows as a Spark frame, in no particular order.

        Those of the Spark engine stay in Spark, and on-demand views then run on its executors.
        """
        if self._rows.to_spark is None:
            session = session_of(self._config)
            from pennon.feast._spark_frames import from_arrow  # imports PySpark

            return from_arrow(session, self.to_arrow())
        frame = self._rows.to_spark()
        if not self._on_demand_feature_views:
            return frame
        from feast.infra.offline_stores.contrib.spark_offline_store import spark

        request = self.on_demand_feature_views, self.full_feature_names
        processor = spark.SparkOnDemandFeatureViewProcessor(*request, self._get_odfv_feature_refs())
        return processor.transform(frame)

    def persist(
        self,
        storage: SavedDatasetStorage,
        allow_overwrite: bool = False,
        timeout: int | None = None,
    ) -> None:
        """Writes a Lance table or Parquet, with `versions` in the metadata of its schema."""
        if isinstance(storage, SavedDatasetLanceStorage):
            source = storage.to_data_source()
            place = Tables(self._config).place(source)
            if not allow_overwrite:
                _saving.refuse_existing(place, source.name)
            version = _saving.save_table(self._parts(), place, allow_overwrite)
            storage._record(version, self._versions)  # Feast goes on to register this object
        elif isinstance(storage, SavedDatasetFileStorage):
            files = _saving.ParquetFiles(storage, self._repository, allow_overwrite)
            files.save(self._parts(files.is_single))
        else:
            raise UnsupportedError(
                "use pennon.feast.SavedDatasetLanceStorage or Feast's SavedDatasetFileStorage, not "
                f"{type(storage).__module__}.{type(storage).__name__}",
                "option",
            )

    def _parts(self, is_single: bool = False) -> _saving.Parts:
        if self._rows.to_spark is None:
            rows = self.to_arrow()
            columns = self._saved_columns(rows.column_names)
            saved = rows.select(list(columns.values())).rename_columns(list(columns))
            parts = _saving.in_one_part(saved.replace_schema_metadata(pandas_hints(saved)))
        else:
            from pennon.feast._spark_frames import parts_of, picked  # imports PySpark

            frame = self.to_spark_df()
            frame = picked(frame, self._saved_columns(frame.columns))
            parts = parts_of(frame.repartition(1) if is_single else frame)
        return _saving.with_versions(parts, self._versions)

    def _saved_columns(self, names: Sequence[str]) -> dict[str, int]:
        """Their positions. Feast reads a dataset back by the usual name of the entities' time."""
        columns = {name: at for at, name in enumerate(names)}
        if self._entity_time is not None:
            columns.setdefault(EVENT_TIME, columns[self._entity_time])
        return columns
