"""The process's Spark session, with the connector in it."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

from pennon._optional import require

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def has_session() -> bool:
    module = sys.modules.get("pyspark.sql")
    return module is not None and module.SparkSession.getActiveSession() is not None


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
