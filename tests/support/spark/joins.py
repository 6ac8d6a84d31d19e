"""A small star schema, and what its fact table's scan did in a query."""

import numpy as np

import pennon
from support.spark import load

ROWS, DAYS = 20_000, 100
PER_DAY = ROWS // DAYS


def create_star(spark, folder):
    """The views `sales`, whose days are indexed, and `days`, which has ten weeks of ten days."""
    ids = np.arange(ROWS)
    day = ids // PER_DAY
    sales = {
        "day": day,
        "code": [f"d{number}" for number in day],
        "slot": [{"day": number} for number in day.tolist()],
        "amount": ids,
    }
    pennon.write(sales, folder / "sales.lance").create_index("day", "BTREE")
    days = np.arange(DAYS)
    codes = [None if number == 30 else f"d{number}" for number in days]
    pennon.write({"day": days, "code": codes, "week": days // 10}, folder / "days.lance")
    load(spark, folder / "sales.lance", splits=4).createOrReplaceTempView("sales")
    load(spark, folder / "days.lance").createOrReplaceTempView("days")


def total_of(days):
    return sum(sum(range(day * PER_DAY, (day + 1) * PER_DAY)) for day in days) or None


def leaves(node):
    """Those of the plan that has run, also within its adaptive stages."""
    if node.nodeName() == "AdaptiveSparkPlan":
        return leaves(node.executedPlan())
    if node.nodeName().endswith("QueryStage"):
        return leaves(node.plan())
    children = node.children()
    return [leaf for i in range(children.size()) for leaf in leaves(children.apply(i))] or [node]


def run_star(spark, query):
    """The query's one value, the scan of `sales`, and the rows that it returned and scanned."""
    frame = spark.sql(query)
    ((value,),) = frame.collect()
    plan = frame._jdf.queryExecution().executedPlan()
    (scan,) = (leaf for leaf in leaves(plan) if "sales.lance" in leaf.nodeName())
    returned, scanned = (scan.metrics().apply(m).value() for m in ("numOutputRows", "rowsScanned"))
    return value, scan, returned, scanned
