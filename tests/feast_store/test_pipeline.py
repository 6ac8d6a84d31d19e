"""examples/pipeline, on MinIO and without pylance."""

import os
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import lance

import pennon
from support import ROOT
from support.manual import examples
from support.spark import QUICK_JVM

SPARK_DEFAULTS = f"""
spark.master local[2]
spark.driver.host 127.0.0.1
spark.driver.extraJavaOptions {QUICK_JVM}
spark.ui.enabled false
"""


def python_without_pylance(folder):
    """That of a new virtual environment, which has links to all other packages of this one."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if not package.name.startswith(("lance", "pylance")):
            (packages / package.name).symlink_to(package)
    return str(folder / "bin/python")


def test_the_pipeline(minio, tmp_path):
    python = python_without_pylance(tmp_path / "venv")
    shutil.copytree(ROOT / "examples/pipeline", tmp_path / "pipeline")
    (tmp_path / "spark-defaults.conf").write_text(SPARK_DEFAULTS)
    lake = f"s3://{minio.bucket}/pipeline"
    environment = os.environ | {
        "LAKE": lake,
        "COMET_JAR": os.environ["PENNON_COMET_JAR"],
        "PYSPARK_PYTHON": python,
        "SPARK_CONF_DIR": str(tmp_path),
        **{f"AWS_{key.removeprefix('aws_').upper()}": it for key, it in minio.options.items()},
    }

    def run(*arguments):
        command = [python, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )

    assert "No module named 'lance'" in run("-c", "import lance").stderr
    result = run("pipeline/pipeline.py")
    assert result.returncode == 0, result.stderr[-5000:]
    _, (_, promised) = examples("docs/pipeline.md", "text")
    assert set(promised.splitlines()) <= set(result.stdout.splitlines()), result.stdout
    assert "CometProject" in result.stdout and "CometPennonScan" in result.stdout
    assert minio.key not in result.stdout + result.stderr

    catalog = pennon.Catalog("dir", root=lake, storage_options=minio.options)
    uri = pennon.open(catalog=catalog, namespace="shop", table="embeddings").uri
    table = lance.dataset(uri, version="production", storage_options=minio.options)
    assert (table.to_table().num_rows, list(table.tags.list())) == (1000, ["production"])
    assert len(table.describe_indices()) == 2
