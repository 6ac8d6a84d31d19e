"""The released jars carry all that they need, load on glibc 2.28, and work in Spark."""

import json
import os
import zipfile

import lance

from support import ROOT

CONNECTOR = ROOT / "dist/pennon-spark.jar"
ITEMS = ROOT / "examples/items.lance"


def test_the_connector_is_small_and_holds_no_code_but_ours():
    assert CONNECTOR.stat().st_size < 10_000_000
    names = zipfile.ZipFile(CONNECTOR).namelist()
    assert all(name.startswith("org/pennon/") for name in names if name.endswith(".class"))
    assert len([name for name in names if "/licenses/" in name and name.endswith(".txt")]) == 5


def test_its_libraries_load_on_the_oldest_glibc(oldest, on_old_glibc, tmp_path):
    zipfile.ZipFile(CONNECTOR).extractall(tmp_path)
    (listing,) = tmp_path.rglob("files.txt")
    program = """if True:
        import ctypes, os, sys
        def mapped():
            return {line.split()[-1] for line in open("/proc/self/maps") if ".so" in line}
        before = mapped()
        ctypes.CDLL(sys.argv[1], os.RTLD_NOW)
        print(os.confstr("CS_GNU_LIBC_VERSION"), *sorted(mapped() - before), sep="\\n")
    """
    library = listing.with_name("libpennon_jni.so")
    glibc, *loaded = oldest.run(*on_old_glibc, oldest.python, "-c", program, library).splitlines()
    assert glibc == "glibc 2.28"
    carried = [str(listing.with_name(name)) for name in listing.read_text().split()]
    assert [path for path in loaded if "/sysroot/" not in path] == sorted(carried)


def test_the_wheels_jars_read_a_table_in_spark(oldest):
    program = """if True:
        import json, sys, pennon.spark
        from pyspark.sql import SparkSession
        spark = (
            SparkSession.builder.master("local[1]")
            .config("spark.jars", ",".join(pennon.spark.jars(alias=True, comet=True)))
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.ui.enabled", "false")
            .getOrCreate()
        )
        items = spark.read.format("lance").option("tag", "candidate").load(sys.argv[1])
        print(json.dumps([row.id for row in items.where("price > 5").select("id").collect()]))
    """
    printed = oldest.run(
        *(oldest.python, "-c", program, ITEMS),
        PYTHONPATH=os.environ["PENNON_PYSPARK"],
        SPARK_LOCAL_IP="127.0.0.1",
    )
    expected = lance.dataset(ITEMS, "candidate").to_table(filter="price > 5")["id"]
    assert json.loads(printed) == expected.to_pylist()
