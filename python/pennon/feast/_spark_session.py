"""The process's Spark session, with the connector in it."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

from feast import RepoConfig

from pennon._optional import require
from pennon.feast._config import settings_of
from pennon.feast._engine_choice import compute_section, computes_on_spark

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def has_session() -> bool:
    module = sys.modules.get("pyspark.sql")
    return module is not None and module.SparkSession.getActiveSession() is not None


def session_of(config: RepoConfig) -> SparkSession:
    """A process has one session, so it also gets the settings of Feast's Spark compute engine."""
    section = compute_section(config) if computes_on_spark(config) else {}
    conf = {key: value for key, value in section.items() if key.startswith("spark.")}
    return session_for(conf | (section.get("spark_conf") or {}) | settings_of(config).spark_conf)


def session_for(conf: Mapping[str, str]) -> SparkSession:
    """The session that is running, as it is; or else a new one with `conf` and our jars."""
    require("pyspark", "the spark engine")
    from pyspark.sql import SparkSession

    from pennon.spark import jars

    if (session := SparkSession.getActiveSession()) is not None:
        return session
    given = [conf.get("spark.jars", ""), conf.get("spark.jars.packages", "")]
    # Feast's SparkSource asks for the format "lance", and Spark refuses a name that two jars claim.
    ours = jars(alias=not any("lance-spark" in names for names in given))
    paths = dict.fromkeys(filter(None, [*given[0].split(","), *map(str, ours)]))
    return SparkSession.builder.config(map={**conf, "spark.jars": ",".join(paths)}).getOrCreate()
