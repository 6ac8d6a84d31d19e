"""The command on an emulated ARM, with its NEON kernels, answers as this machine's does."""

import os
import shlex
import subprocess

import numpy as np
import pyarrow as pa
import pytest

from support import COMMAND, ROOT, assert_tables_equal, write_table
from support.tables.encoding_tables import every_pattern
from support.tables.indexed import indexed, points, rows_of

ROWS = 5000


def on_both(*arguments):
    def run(command):
        line = [*command, *map(str, arguments), "--format", "arrow"]
        return pa.ipc.open_stream(subprocess.check_output(line, cwd=ROOT, timeout=120)).read_all()

    return run(shlex.split(os.environ["PENNON_ARM_COMMAND"])), run([COMMAND])


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    rng = np.random.default_rng(0)
    numbers = rng.integers(-100, 100, ROWS)
    floats = np.where(numbers % 11 == 0, np.nan, numbers / 7)

    def some_null(values, kind=None):
        return pa.array([None if rng.random() < 0.1 else value for value in values], kind)

    kinds = ["int8", "int16", "int32", "int64"]
    columns = {kind: some_null(rng.permutation(numbers), kind) for kind in kinds}
    columns |= {
        "other32": pa.array(numbers, "int32"),
        "other64": numbers,
        "f32": pa.array(floats, "float32"),
        "f64": floats,
        "amount": pa.array(numbers, "int8").cast(pa.decimal128(15, 2)),
        "kind": some_null(f"kind {number}" for number in numbers),
        "words": some_null(
            f"row {i} größe {number} of the table" for i, number in enumerate(numbers)
        ),
        "lists": some_null(
            [{"x": None if i == 2 else i, "y": [f"{i}"] * (i % 3)} for i in range(number % 5)]
            for number in numbers
        ),
    }
    path = tmp_path_factory.mktemp("arm") / "mixed.lance"
    write_table(path, columns, file_format="2.2").delete("other64 = 3")
    return path


@pytest.mark.parametrize("file_format", ["2.0", "2.2"])
def test_every_pattern_reads_the_same(tmp_path, file_format):
    rows = every_pattern(np.random.default_rng(0), file_format)
    write_table(tmp_path, rows, file_format=file_format)
    arm, here = on_both("scan", tmp_path)
    assert arm.num_rows == rows.num_rows
    assert_tables_equal(arm, here)


@pytest.mark.parametrize(
    "condition",
    [
        "int8 > -50 AND int16 < 70 AND int32 != 4 AND int64 BETWEEN -90 AND 20",
        "int32 < other32 OR int64 = other64",
        "f32 > 1.5 OR f64 < -10",
        "amount BETWEEN -3.5 AND 40",
        "kind IN ('kind -7', 'kind 99', 'kind 0')",
        "words LIKE '%größe -1%table'",
    ],
)
def test_filters_pass_the_same_rows(mixed, condition):
    arm, here = on_both("scan", mixed, "--filter", condition)
    assert 0 < arm.num_rows < ROWS
    assert_tables_equal(arm, here)


@pytest.mark.parametrize(
    ("kind", "metric"),
    [(None, "l2"), (None, "cosine"), ("pq", "l2"), ("pq4", "dot"), ("sq", "cosine"), ("rq", "l2")],
)
def test_searches_find_the_same_rows(tmp_path, kind, metric):
    vectors = points(2000, seed=1)
    if kind:
        indexed(tmp_path, vectors, kind, 2, metric)
    else:
        write_table(tmp_path, rows_of(vectors))
    search = ["--column", "v", "--like-row", 7, "--metric", metric, "--columns", "id"]
    arm, here = on_both("nearest", tmp_path, *search)
    assert arm.num_rows == 10
    np.testing.assert_allclose(arm["_distance"], here["_distance"], rtol=1e-5, atol=1e-6)
