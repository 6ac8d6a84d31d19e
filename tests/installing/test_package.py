"""The wheel, and the package built from git, give the README's results outside the checkout."""

import csv
import shutil
import subprocess
import sys
import zipfile

import lance
import pyarrow as pa
import pytest

from support import ROOT
from support.manual import TOOLING, examples

ITEMS = ROOT / "examples/items.lance"
# On the compressed table, this uses four of the five libraries; plans use the fifth.
FILTER = "regexp_like(upper(zstd), '^É+$') AND lz4 LIKE 'b%'"


def check_the_readme(environment):
    shutil.copytree(ITEMS, environment.home / "examples/items.lance")
    (commands,) = [text for _, text in examples("README.md", "sh") if not text.startswith(TOOLING)]
    printed = environment.run("sh", "-ec", commands).splitlines()
    docs = lance.dataset(ITEMS, "candidate").to_table(filter="category = 'docs'", limit=10)
    assert [row["title"] for row in csv.DictReader(printed[:11])] == docs["title"].to_pylist()
    assert len(printed) == 2 * 11

    _, program = examples("README.md", "python")[0]
    ids = environment.run(
        "python", "-c", program + "print(*ds.scan().to_arrow()['id'].to_pylist())"
    )
    assert sorted(map(int, ids.split())) == [1, 2, 3]
    assert lance.dataset(environment.home / "flags.lance").count_rows() == 3

    package = environment.run("python", "-c", "import pennon; print(pennon.__file__)")
    assert package.startswith(str(environment.prefix))
    assert (environment.prefix / "bin/pennon").exists()


def test_the_wheel(new_environment, wheel):
    environment = new_environment(sys.executable)
    environment.install(f"{wheel}[arrow]")
    check_the_readme(environment)


def test_from_git(new_environment, tmp_path):
    repository = tmp_path / "pennon"
    made = shutil.ignore_patterns(".git", "build", "dist", "__pycache__", ".*_cache")
    shutil.copytree(ROOT, repository, ignore=made)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Everything"]):
        subprocess.run([*git, *step], check=True, capture_output=True)

    environment = new_environment(sys.executable)
    environment.install(f"git+{repository.as_uri()}", "pyarrow")
    shutil.rmtree(repository)
    check_the_readme(environment)


@pytest.fixture(scope="module")
def compressed(tmp_path_factory):
    path = tmp_path_factory.mktemp("compressed")
    columns = {"zstd": ["é" * 40, "a" * 40] * 500, "lz4": [f"b{i:040}" for i in range(1000)]}
    fields = [pa.field(n, pa.string(), metadata={"lance-encoding:compression": n}) for n in columns]
    lance.write_dataset(pa.table(columns, pa.schema(fields)), path)
    return path


def test_the_package_on_the_oldest_glibc_and_python(oldest, on_old_glibc, compressed):
    program = f"""if True:
        import os, sys, pennon
        print(os.confstr("CS_GNU_LIBC_VERSION"), *sys.version_info[:2])
        ds = pennon.open(sys.argv[1])
        plan = pennon.Plan.from_json(ds.scan().plan().to_json())
        print(ds.count_rows({FILTER!r}), len(plan.splits))
    """
    printed = oldest.run(*on_old_glibc, oldest.python, "-c", program, compressed)
    assert printed.splitlines() == ["glibc 2.28 3 10", "500 1"]


def test_the_command_on_the_oldest_glibc(oldest, on_old_glibc, compressed):
    (command,) = oldest.prefix.rglob("pennon.scripts/pennon")
    assert oldest.run(*on_old_glibc, command, "count", compressed, "--filter", FILTER) == "500\n"


def test_the_wheel_has_a_licence_for_each_library_that_it_carries(wheel):
    files = [name for name in zipfile.ZipFile(wheel).namelist() if not name.endswith("/")]
    libraries = [name for name in files if name.startswith("pennon.libs/")]
    assert len(libraries) == len([name for name in files if "/licenses/bundled/" in name]) == 5
