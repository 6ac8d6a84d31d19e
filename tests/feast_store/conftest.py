"""Feast's own environment runs these tests: `make test-feast`."""

import os
import sys
import time

import pyspark
import pytest

pytest.register_assert_rewrite("projects")

from projects import Project  # noqa: E402

os.environ["FEAST_USAGE"] = "False"
os.environ["IS_TEST"] = "True"  # which quiets Feast's warnings about its experiments
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
os.environ["SPARK_HOME"] = os.path.dirname(pyspark.__file__)
os.environ["PYSPARK_PYTHON"] = sys.executable
# Nothing may depend on the local zone, so it is one that would show.
os.environ["TZ"] = "America/St_Johns"
time.tzset()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(params=["native", "spark"])
def engine(request):
    """The tags that choose each engine."""
    return {"pennon.engine": request.param}
