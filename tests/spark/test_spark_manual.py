"""The examples of the pages on Spark."""

import subprocess
from pathlib import Path

import pyspark

import pennon
from support import ROOT
from support.manual import examples, run_examples
from support.spark import SERIES, pennon_class
from support.spark.writes import stored


def test_the_examples_in_python(spark, tmp_path):
    if SERIES < (4, 0):  # the page says to name the extension, and this session has begun without
        extensions = spark._jvm.org.apache.spark.sql.SparkSessionExtensions()
        pennon_class(spark, "PennonExtensions")().apply(extensions)
        extensions.registerTableFunctions(
            spark._jsparkSession.sessionState().tableFunctionRegistry()
        )
    # The JVM stays in the folder that it was started in.
    names = run_examples("docs/spark.md", tmp_path, replacing={'"examples': f'"{ROOT}/examples'})
    assert names["spark"] is spark
    assert names["matches"].count() > 0 and names["both"].count() == 10
    assert names["hits"].count() == 5
    assert names["added"].count() > 0
    assert (
        names["first"].count() == pennon.open(ROOT / "examples/items.lance", version=1).count_rows()
    )


def test_the_example_in_java_compiles(tmp_path):
    ((_, text),) = examples("docs/spark.md", "java")
    imports = ("java.util.Map", "org.apache.spark.sql.*", "org.pennon.spark.*")
    (tmp_path / "Example.java").write_text(
        "".join(f"import {name};\n" for name in imports)
        + f"class Example {{ void run(SparkSession spark, float[] vector) {{\n{text}}} }}\n"
    )
    path = ":".join([*pennon.spark.jars(), f"{Path(pyspark.__file__).parent}/jars/*"])
    subprocess.run(["javac", "-proc:none", "-cp", path, "Example.java"], cwd=tmp_path, check=True)


def test_the_examples_that_write(spark, tmp_path):
    # Another test has a catalog named lake.
    replacing = {'"lake/': f'"{tmp_path}/lake/', "lake.": "pond.", 'catalog.lake"': 'catalog.pond"'}
    run_examples("docs/spark-writing.md", tmp_path, replacing=replacing)
    assert stored(tmp_path / "lake/vectors.lance").schema.field("embedding").type.list_size == 2
