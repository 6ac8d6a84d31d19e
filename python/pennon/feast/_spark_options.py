"""A SparkSource's LanceFormat, read as the options of the connector that docs/spark.md lists."""

from __future__ import annotations

from feast.table_format import LanceFormat

from pennon._errors import InvalidArgumentError
from pennon.feast._address import FORMAT_PARTS

PIN_OPTIONS = ("version", "tag", "branch", "versionasof", "as_of", "timestampasof")
_TUNING = (
    *("batch_size", "splits", "split_bytes", "whole_fragments", "pushdownfilters"),
    *("use_scalar_index", "block_size", "index_cache_size", "metadata_cache_size"),
    *("arrow_batch_reads", "executor_credential_refresh", "topn_push_down"),
    *("runtime_filter_max_bytes", "runtime_filter_max_keys"),
)


def options_of(table_format: LanceFormat) -> dict[str, str]:
    """A format says each part twice, as an attribute and as a property; either can be set alone."""
    said = [(part, getattr(table_format, part)) for part in FORMAT_PARTS]
    options: dict[str, str] = {}
    for key, value in [*said, *table_format.properties.items()]:
        name = key.lower().removeprefix("lance.")
        name = name if name in (*FORMAT_PARTS, *PIN_OPTIONS, *_TUNING) else key
        if value is not None and options.setdefault(name, str(value)) != str(value):
            raise InvalidArgumentError(f"{name} is given as both {options[name]!r} and {value!r}")
    return options


def storage_options_of(table_format: LanceFormat) -> dict[str, str]:
    return {
        key.removeprefix("storage."): value
        for key, value in options_of(table_format).items()
        if key not in (*FORMAT_PARTS, *PIN_OPTIONS, *_TUNING)
    }
