"""ds.sql(), which DataFusion runs, as it does in pylance."""

from __future__ import annotations

from dataclasses import dataclass, replace

import pyarrow as pa

import pennon
from pennon._optional import require
from pennon.lance._refusals import Partial, pylance_errors


@dataclass(frozen=True)
class SqlQuery(Partial):
    """It is its own builder."""

    _dataset: pennon.Dataset
    _sql: str
    _name: str = "dataset"

    def table_name(self, table_name: str) -> SqlQuery:
        return replace(self, _name=table_name)

    def build(self) -> SqlQuery:
        return self

    @pylance_errors
    def to_stream_reader(self) -> pa.RecordBatchReader:
        datafusion = require("datafusion", "sql()")
        context = datafusion.SessionContext()
        pennon.datafusion.register(context, self._name, self._dataset)
        only_select = (
            datafusion.SQLOptions()
            .with_allow_ddl(False)
            .with_allow_dml(False)
            .with_allow_statements(False)
        )
        return pa.RecordBatchReader.from_stream(context.sql(self._sql, only_select))

    def to_batch_records(self) -> list[pa.RecordBatch]:
        return [*self.to_stream_reader()]
