"""One Spark with the packaged jars for all these tests. `make test-spark` says which, and where."""

import os

import pytest

import pennon
from support.spark import QUICK_JVM, running_spark

# Such as local-cluster[2,1,1024], whose executors have JVMs of their own.
MASTER = os.environ.get("PENNON_SPARK_MASTER", "local[2]")


def pytest_configure(config):
    config.addinivalue_line("markers", "on_executors: is also run in a cluster")
    # PySpark forks only to start the JVM.
    config.addinivalue_line("filterwarnings", "ignore:lance is not fork-safe")


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    # Neither the JVM's zone nor the session's is UTC, and they differ.
    options = f"{QUICK_JVM} -XX:ErrorFile={folder}/crash.log -Duser.timezone=Asia/Kolkata"
    settings = {
        "spark.driver.extraJavaOptions": options,
        "spark.executor.extraJavaOptions": options,
        "spark.sql.session.timeZone": "America/New_York",
        "spark.sql.adaptive.enabled": "false",
        "spark.pennon.memory": "64m",
    }
    with running_spark(folder, pennon.spark.jars(alias=True), settings, MASTER) as session:
        yield session
