"""Points the tests at one CMake build: $PENNON_BUILD, or build/dev."""

import os
import subprocess
import sys

import pytest

pytest.register_assert_rewrite("support")

from support import build  # noqa: E402
from support.remote import loopback, servers  # noqa: E402

loopback.isolate_from_clouds()
sys.path.insert(0, str(build.PYTHON_PATH))
os.environ["PENNON_BUILD"] = str(build.BUILD)
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(build.PYTHON_PATH), str(build.ROOT / "tests"), os.environ.get("PYTHONPATH")])
)


def pytest_configure(config):
    """Starts over under the ASan runtime if the build needs it: it must be the first to load."""
    environment = build.sanitizer_environment()
    if environment and "libasan" not in os.environ.get("LD_PRELOAD", ""):
        config.pluginmanager.getplugin("capturemanager").stop_global_capturing()
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | environment)


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        if "server_folder" in item.fixturenames:
            item.add_marker("server")


@pytest.fixture(scope="session")
def server_folder(tmp_path_factory):
    """`server_folder(name)` makes the folder in which a server from scripts/servers runs.

    Every test that depends on this fixture, however indirectly, is marked `server`. That takes
    it out of `make test` and into `make test-servers`.
    """
    return tmp_path_factory.mktemp


@pytest.fixture(scope="session")
def minio(server_folder):
    """A real S3 server, with one empty bucket."""
    with servers.run_minio(server_folder("minio")) as server:
        yield server


@pytest.fixture(scope="session")
def azurite(server_folder):
    """Azure's own emulator, with one empty container."""
    with servers.run_azurite(server_folder("azurite")) as server:
        yield server


@pytest.fixture(scope="session")
def fake_gcs(server_folder):
    """An emulator of Google Cloud Storage, with one empty bucket."""
    with servers.run_fake_gcs(server_folder("gcs")) as server:
        yield server


@pytest.fixture(scope="session")
def cli():
    """`cli("scan", path, "--limit", 3)` runs the command and returns its CompletedProcess.

    The exit status must be `status` (None: any). Output is text unless `text=False`; other
    keywords go to subprocess.run.
    """

    def run(*arguments, status=0, env=None, **options):
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120}
        result = subprocess.run(
            [build.COMMAND, *map(str, arguments)],
            env=build.native_environment() | (env or {}),
            check=False,
            **(defaults | {"text": True} | options),
        )
        assert status is None or result.returncode == status, result.stderr
        return result

    return run
