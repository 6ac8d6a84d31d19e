"""Every function gives the values and the type that pylance gives."""

import math
from pathlib import Path

import lance
import pyarrow as pa
import pytest

import pennon
from support.compute import compute
from support.tables.function_table import function_table

ROWS = function_table()
LINES = Path(__file__).with_name("functions.txt").read_text().splitlines()
EXPRESSIONS = [sql for line in LINES if line and line[0] != "#" for sql in line.split(" ; ")]


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    path = tmp_path_factory.mktemp("functions")
    return lance.write_dataset(ROWS, path, data_storage_version="2.2")


@pytest.fixture(scope="module")
def ours(theirs):
    return pennon.open(theirs.uri)


def from_pylance(dataset, sql, **rows):
    """None if it fails. Some of SQL it takes only within the brackets of a function."""
    for form in (sql, f"coalesce({sql})"):
        try:
            return dataset.to_table({"x": form, "id": "id"}, **rows)["x"].combine_chunks()
        except BaseException as error:  # a panic is no Exception
            if isinstance(error, KeyboardInterrupt):
                raise
    return None


def plain(kind):
    """Pennon has no views, and makes no dictionary unless it is asked to."""
    if pa.types.is_dictionary(kind):
        return plain(kind.value_type)
    return pa.string() if kind == pa.string_view() else kind


def values(array):
    array = array.storage if isinstance(array, pa.ExtensionArray) else array
    if pa.types.is_temporal(array.type):
        return array.view(f"int{array.type.bit_width}").to_pylist()
    return array.to_pylist()


def is_same(a, b, tolerance):
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=tolerance, abs_tol=1e-15) or (a != a and b != b)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(is_same(x, y, tolerance) for x, y in zip(a, b, strict=True))
    return a == b


def check(found, expected):
    assert plain(found.type) == plain(expected.type)
    tolerance = 1e-6 if found.type == pa.float32() else 1e-14
    assert is_same(values(found), values(expected), tolerance), (values(found), values(expected))


@pytest.mark.parametrize("sql", EXPRESSIONS)
def test_as_in_pylance(theirs, ours, sql):
    """Where pylance fails on a row, Pennon may fail or not. The other rows are then done alone."""
    expected = from_pylance(theirs, sql)
    if expected is not None:
        parts = [(range(len(ROWS)), expected)]
    else:
        alone = ((i, from_pylance(theirs, sql, offset=i, limit=1)) for i in range(len(ROWS)))
        parts = [([i], result) for i, result in alone if result is not None]
    assert any(result.null_count < len(result) for _, result in parts) or sql == "NULL"
    for ids, result in parts:
        check(compute(ROWS.take(list(ids)), sql, part_rows=7), result)

    # As a filter it reads stored columns, and goes through a plan's JSON.
    ids = [i for ids, _ in parts for i in ids]
    results = [value for _, result in parts for value in values(result)]
    is_condition = parts[0][1].type == pa.bool_()
    test = f"({sql})" if is_condition else f"({sql}) IS NULL"
    plan = ours.scan(["id"], filter=f"id IN ({', '.join(map(str, ids))}) AND {test}").plan()
    passed = pa.table(pennon.Plan.from_json(plan.to_json()).execute())["id"].to_pylist()
    assert passed == [
        i for i, x in zip(ids, results, strict=True) if (x if is_condition else x is None)
    ]
