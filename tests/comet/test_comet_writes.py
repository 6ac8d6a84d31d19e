"""Writes take their rows from Comet's operators."""

from support.spark.pins import add_catalog
from support.spark.writes import save, stored

QUERY = "SELECT * FROM {} WHERE id % 3 = 1"


def last_plan(spark):
    spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
    runs = spark._jsparkSession.sharedState().statusStore().executionsList()
    return runs.last().physicalPlanDescription()


def test_a_write_and_a_delete(spark, items, tmp_path):
    save(spark.sql(QUERY.format("items")), tmp_path / "t.lance")
    assert "CometFilter" in last_plan(spark) and "CometPennonScan" in last_plan(spark)
    add_catalog(spark, "written", impl="dir", root=tmp_path)
    spark.sql("DELETE FROM written.t WHERE id % 2 = 0")
    expected = spark.sql(f"{QUERY.format('copy')} AND id % 2 = 1 ORDER BY id").collect()
    assert stored(tmp_path / "t.lance").count_rows() == len(expected) > 0
    assert repr(spark.table("written.t").orderBy("id").collect()) == repr(expected)
