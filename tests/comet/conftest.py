"""One Spark with Comet and the packaged jars, and the table that most tests read."""

import pyarrow.parquet as pq
import pytest

import pennon.spark
from support.hosts import plain_table
from support.spark import load, running_spark
from support.spark.comet import SETTINGS
from support.tables import write_table


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    jars = pennon.spark.jars(comet=True)
    with running_spark(tmp_path_factory.mktemp("spark"), jars, SETTINGS) as session:
        yield session


@pytest.fixture(scope="session")
def items(spark, tmp_path_factory):
    """The path of a table with deletions. The view `items` reads it in three splits of several
    batches, and `copy` reads the same rows from Parquet."""
    folder = tmp_path_factory.mktemp("items")
    table = write_table(folder / "items.lance", plain_table(3000), max_rows_per_file=1000)
    table.delete("id % 11 = 3")
    pq.write_table(table.to_table(), folder / "items.parquet")
    load(spark, table.uri, splits=3, batch_size=400).createTempView("items")
    spark.read.parquet(str(folder / "items.parquet")).createTempView("copy")
    return table.uri
