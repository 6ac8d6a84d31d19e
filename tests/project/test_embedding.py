"""examples/embed builds against the installed library, both ways, and gives the right rows."""

import shlex
import subprocess

import lance
import pytest

from support import BUILD, ROOT, native_environment
from support.build import cmake_setting

EXAMPLE = ROOT / "examples/embed"
TABLE = ROOT / "examples/items.lance"
COMPILER = cmake_setting("CMAKE_C_COMPILER")
FLAGS = ["-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
if sanitizers := cmake_setting("PENNON_SANITIZE"):
    FLAGS.append(f"-fsanitize={sanitizers}")


def run(*command, status=0, **variables):
    environment = native_environment() | {name: str(value) for name, value in variables.items()}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stdout + result.stderr
    return result


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", path)
    return path


def check_example(program, **variables):
    rows = lance.dataset(TABLE, "candidate").to_table().to_pylist()
    lines = [f"{row['id']}\t{row['title']}" for row in rows if row["id"] % 11 == 3]
    assert run(program, TABLE, "id % 11 = 3", **variables).stdout.splitlines() == lines[:5]
    assert "falling back (filter)" in run(program, TABLE, "nope(id)", status=3, **variables).stderr


def test_the_command_is_installed_too(prefix):
    counted = run(prefix / "bin/pennon", "count", TABLE).stdout
    assert int(counted) == lance.dataset(TABLE).count_rows()


def test_through_pkg_config(prefix, tmp_path):
    folder = next(prefix.rglob("pennon.pc")).parent
    found = run("pkg-config", "--cflags", "--libs", "pennon", PKG_CONFIG_PATH=folder).stdout
    run(COMPILER, *FLAGS, EXAMPLE / "embed.c", *shlex.split(found), "-o", tmp_path / "embed")
    check_example(tmp_path / "embed", LD_LIBRARY_PATH=folder.parent)


def test_through_find_package(prefix, tmp_path):
    configure = ["cmake", "-S", EXAMPLE, "-B", tmp_path, "-G", cmake_setting("CMAKE_GENERATOR")]
    run(*configure, f"-DCMAKE_PREFIX_PATH={prefix}", CC=COMPILER, CFLAGS=" ".join(FLAGS))
    run("cmake", "--build", tmp_path)
    check_example(tmp_path / "embed")
    check_example(tmp_path / "embed_static")
