"""What `make dist` built, and new Python environments that know nothing of the checkout."""

import os
import subprocess
from pathlib import Path

import pytest

from support import ROOT

_OF_THE_CHECKOUT = ("PYTHONPATH", "PENNON_BUILD", "LD_LIBRARY_PATH", "VIRTUAL_ENV")


class Environment:
    """A new virtual environment, with an empty folder to work in."""

    def __init__(self, python, folder):
        self.prefix = folder / "environment"
        self.python = self.prefix / "bin/python"
        self.home = folder / "home"
        self.home.mkdir()
        self.variables = {k: v for k, v in os.environ.items() if k not in _OF_THE_CHECKOUT}
        self.variables["PATH"] = f"{self.prefix}/bin{os.pathsep}{os.environ['PATH']}"
        self.run(python, "-m", "venv", self.prefix)

    def run(self, *command, **variables):
        """What the command printed. It must succeed."""
        result = subprocess.run(
            list(map(str, command)),
            cwd=self.home,
            env=self.variables | variables,
            capture_output=True,
            text=True,
            timeout=1800,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def install(self, *requirements):
        self.run(self.python, "-m", "pip", "install", "--no-compile", *requirements)


@pytest.fixture(scope="session")
def new_environment(tmp_path_factory):
    return lambda python: Environment(python, tmp_path_factory.mktemp("new"))


@pytest.fixture(scope="session")
def toolchain():
    return Path(os.environ["PENNON_TOOLCHAIN"])


@pytest.fixture(scope="session")
def wheel():
    (path,) = (ROOT / "dist").glob("*.whl")
    return path


@pytest.fixture(scope="session")
def on_old_glibc(toolchain):
    """The start of a command line that runs a program on glibc 2.28, blind to our libraries."""
    (libraries,) = toolchain.glob("*-conda-linux-gnu/sysroot/lib64")
    return [libraries / "ld-2.28.so", "--inhibit-cache", "--library-path", libraries]


@pytest.fixture(scope="session")
def oldest(new_environment, toolchain, wheel):
    """The wheel alone, on the oldest Python."""
    environment = new_environment(toolchain / "bin/python")
    environment.install(wheel)
    return environment
