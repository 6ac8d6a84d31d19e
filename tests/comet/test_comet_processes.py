"""What needs a JVM of its own: the manual's settings, another release of Comet, the benchmark."""

import os
import subprocess
import sys
import zipfile

import pennon.spark
from support import ROOT, run_python
from support.spark import QUICK_JVM
from support.spark.comet import JAR


def test_the_jar_is_small_and_holds_only_our_classes():
    path = pennon.spark.jars(comet=True)[-1]
    classes = [name for name in zipfile.ZipFile(path).namelist() if name.endswith(".class")]
    assert classes and all(name.startswith("org/pennon/spark/comet/") for name in classes)
    assert os.path.getsize(path) < 50_000


def test_the_manual(tmp_path, monkeypatch):
    options = f"--master local[2] --conf spark.ui.enabled=false --driver-java-options '{QUICK_JVM}'"
    monkeypatch.setenv("PYSPARK_SUBMIT_ARGS", f"{options} pyspark-shell")
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    code = """
        import sys
        from pathlib import Path

        from support.spark.comet import JAR
        from support.manual import run_examples

        folder = Path(sys.argv[1])
        replacing = {f"build/tools/{Path(JAR).name}": JAR}
        run_examples("docs/comet.md", folder, replacing=replacing)["spark"].stop()
    """
    rows, inside, outside = run_python(code, tmp_path, timeout=600).split("== Physical Plan ==")
    assert all(category in rows for category in ("book", "docs", "video"))
    assert "CometHashAggregate" in inside and "CometPennonScan" in inside
    assert "Not in Comet: spark.comet.scan.lanceNative.enabled is not true" in outside


def test_an_unknown_release_of_comet_gets_no_scans(tmp_path):
    """Comet reads its version from the first file of this name on the class path."""
    name = "comet-git-info.properties"
    (tmp_path / name).write_bytes(zipfile.ZipFile(JAR).read(name).replace(b"=1.2.0", b"=1.2.1"))
    code = """
        import sys
        from pathlib import Path

        import pennon.spark
        from support.spark.comet import JAR, SETTINGS
        from support.spark import load, running_spark

        folder = Path(sys.argv[1])
        settings = SETTINGS | {"spark.driver.extraClassPath": f"{folder}:{JAR}"}
        with running_spark(folder, pennon.spark.jars(comet=True), settings) as spark:
            ids = load(spark, sys.argv[2]).select("id").where("id < 2")
            ids.explain()
            print(ids.collect())
    """
    output = run_python(code, tmp_path, ROOT / "examples/items.lance", timeout=600)
    assert "is for Comet 1.2.0 on Spark 4.1, and this is Comet 1.2.1 on Spark 4.1." in output
    assert "BatchScan" in output and "[Row(id=0), Row(id=1)]" in output


def test_the_benchmark_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", QUICK_JVM)
    rows = ["spark-q6", "spark-comet-q1", "spark-write", "star-join", "star-join-comet"]
    command = [sys.executable, "-m", "bench", *rows, f"--data={tmp_path}", "--scale=0.002"]
    output = subprocess.check_output([*command, "--repeats=1"], cwd=ROOT, text=True)
    lines = [[cell.strip() for cell in line.split("|")[1:-1]] for line in output.splitlines()]
    judged = [cells[0] for cells in lines if cells and cells[-1] in ("met", "MISSED")]
    assert judged == rows
