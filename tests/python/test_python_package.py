"""The package as it is shipped: what it imports, its types and its files."""

import ast
import subprocess
import sys

import pennon
from support import BUILD, ROOT, native_environment, run_python, write_table


def test_importing_loads_next_to_nothing():
    code = """
import os, sys
before = set(sys.modules)
import pennon
print(*(name for name in set(sys.modules) - before if not name.startswith("pennon")))
"""
    # Without `site`, whose hooks may have imported half of the standard library already.
    loaded = subprocess.check_output([sys.executable, "-S", "-c", code], text=True)
    assert set(loaded.split()) <= {"__future__"}


def test_everything_but_the_conversions_works_without_other_packages(tmp_path):
    write_table(tmp_path, {"id": [1, 2, 3]}).tags.create("first", 1)
    code = """
        import pickle, sys
        sys.modules.update(pyarrow=None, numpy=None, pandas=None, lance=None)
        import pennon

        ds = pickle.loads(pickle.dumps(pennon.open(sys.argv[1], as_of="2200-01-01")))
        print(ds.schema.names, len(ds.versions()), list(ds.tags()), ds.branches())
        print(ds.count_rows("id > 1"), len(ds.scan().plan().splits))
        print(ds.take([2, 0]).to_polars()["id"].to_list())
        try:
            ds.scan().to_arrow()
        except ImportError as error:
            print(error)
    """
    assert run_python(code, tmp_path).splitlines() == [
        "['id'] 1 ['first'] {}",
        "2 1",
        "[3, 1]",
        "to_arrow() needs pyarrow; install it with: pip install pyarrow",
    ]


def test_the_stub_lists_the_functions_of_the_extension():
    stub = ast.parse((ROOT / "python/pennon/_native.pyi").read_text())
    declared = {node.name for node in stub.body if isinstance(node, ast.FunctionDef)}
    assert declared == {name for name, value in vars(pennon._native).items() if callable(value)}


def test_a_type_checker_follows_a_users_program(tmp_path):
    subprocess.run(
        ["cmake", "--install", BUILD, "--component", "python", "--prefix", tmp_path / "site"],
        env=native_environment(),
        check=True,
    )
    (tmp_path / "program.py").write_text(
        "import pennon\n"
        "ds = pennon.open('items.lance', tag='candidate')\n"
        "version: int = ds.tags()['candidate']['version']\n"
        "plan = ds.nearest('vector', [[0.5, 1]], columns=['id']).plan(4)\n"
        "rows = plan.finish(plan.execute(split) for split in plan.splits)\n"
        "ds.scan(limit='ten')\n"
    )
    hosts = "[mypy-polars.*,duckdb.*,datafusion.*]\nfollow_imports=skip"
    (tmp_path / "mypy.ini").write_text(f"[mypy]\nstrict=True\n{hosts}")
    result = subprocess.run(
        [sys.executable, "-m", "mypy", "--no-error-summary", "program.py"],
        cwd=tmp_path,
        env=native_environment() | {"PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
    )
    (complaint,) = result.stdout.splitlines()
    assert complaint.startswith('program.py:6: error: Argument "limit"')
