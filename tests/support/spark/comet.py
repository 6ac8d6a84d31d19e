"""Comet's release in a real Spark, and what its plans look like."""

import os
import re

from support.spark import plan_text

SWITCH = "spark.comet.scan.lanceNative.enabled"
SCAN = "CometPennonScan"
JAR = os.environ["PENNON_COMET_JAR"]
SETTINGS = {
    "spark.driver.extraClassPath": JAR,
    "spark.plugins": "org.apache.spark.CometPlugin",
    "spark.shuffle.manager": "org.apache.spark.sql.comet.execution.shuffle.CometShuffleManager",
    "spark.memory.offHeap.enabled": "true",
    "spark.memory.offHeap.size": "1g",
    SWITCH: "true",
}
WITHOUT_COMET = {"spark.comet.enabled": "false"}


def final_plan(frame):
    """Adaptive planning settles on it only as the frame runs."""
    return plan_text(frame).split("== Initial Plan ==")[0]


def operators_above_scans(frame):
    """For each of our leaves in the plan, the names of the operators from its parent upwards."""
    found, path = [], []
    for line in final_plan(frame).splitlines():
        if node := re.match(r"([ :+-]*)(?:\*\(\d+\) |!)?(\w+)", line):
            depth, name = len(node[1]), node[2]
            path = [above for above in path if above[0] < depth]
            if name == SCAN:
                found.append([above for _, above in reversed(path)])
            path.append((depth, name))
    return found


def consumers(frame):
    """The operators that read our leaves, in a plan that has no other scan of ours."""
    assert "BatchScan" not in final_plan(frame), final_plan(frame)
    return [above[0] for above in operators_above_scans(frame)]
