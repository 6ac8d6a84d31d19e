"""Frames and arrays with the types that their libraries infer, written to a table of pylance's."""

import lance
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pennon

SCHEMA = pa.schema(
    {
        "id": pa.int32(),
        "price": pa.float32(),
        "note": pa.string(),
        "kind": pa.dictionary(pa.int8(), pa.string()),
        "v": pa.list_(pa.float32(), 2),
        "box": pa.struct({"width": pa.int16()}),
    }
)
TENTH = float(np.float32(0.1))
MATRIX = np.array([[1, 2], [3, 4]], np.float32)


@pytest.fixture
def table(tmp_path):
    lance.write_dataset(pa.Table.from_pylist([{"id": 1, "kind": "old"}], SCHEMA), tmp_path)
    return pennon.open(tmp_path)


@pytest.mark.parametrize(
    ("make", "name", "given", "stored"),
    [
        (pd.DataFrame, "price", [3, 4], [3, 4]),
        (pd.DataFrame, "note", [np.nan, np.nan], [None, None]),
        (pd.DataFrame, "kind", ["a", None], ["a", None]),
        (pd.DataFrame, "kind", pd.Categorical(["7", None], map(str, range(300))), ["7", None]),
        (pd.DataFrame, "v", [[0.1, 2], None], [[TENTH, 2], None]),
        (pd.DataFrame, "v", list(np.full((2, 2), 0.1)), [[TENTH, TENTH]] * 2),
        (pd.DataFrame, "box", [{"width": 3.0}, None], [{"width": 3}, None]),
        (pl.DataFrame, "kind", ["a", "b"], ["a", "b"]),
        (pl.DataFrame, "kind", pl.Series(["a", None], dtype=pl.Categorical), ["a", None]),
        (pl.DataFrame, "v", pl.Series([None, [1, 2]], dtype=pl.Array(int, 2)), [None, [1, 2]]),
        (pl.DataFrame, "v", MATRIX, MATRIX.tolist()),
        (dict, "v", MATRIX.T, MATRIX.T.tolist()),
        (dict, "kind", np.array(["a", "b"]), ["a", "b"]),
    ],
)
def test_values_that_fit_are_taken(table, tmp_path, make, name, given, stored):
    table = table.upsert(make({"id": np.array([1, 2]), name: given}), on="id")
    table.append(make({"id": np.array([3.0, 4.0]), name: given}))
    rows = lance.dataset(tmp_path).to_table(["id", name]).to_pydict()
    assert dict(zip(rows["id"], rows[name], strict=True)) == dict(enumerate(stored * 2, 1))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, dict])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("id", [2**31]),
        ("id", [1.5]),
        ("id", ["1"]),
        ("price", [2**24 + 1]),
        ("price", [0.1]),
        ("kind", [str(i) for i in range(300)]),
    ],
)
def test_values_that_would_change_are_refused(table, make, name, values):
    with pytest.raises(pennon.SchemaMismatchError, match=f"'{name}'"):
        table.append(make({name: np.array(values)}))
    assert table.refresh().version == 1


def test_an_empty_frame_adds_nothing(table):
    assert table.append(pd.DataFrame({"id": [], "note": []})).count_rows() == 1


def test_a_matrix_makes_vectors_that_can_be_indexed(tmp_path):
    table = pennon.write({"v": MATRIX}, tmp_path).create_index("v", "IVF_FLAT")
    assert table.nearest("v", [3, 4], 1).to_arrow()["v"].to_pylist() == [[3, 4]]


def test_a_dict_that_is_no_table_is_explained(table):
    with pytest.raises(TypeError, match="a list of one dict"):
        table.append({"note": "text"})
    with pytest.raises(pennon.InvalidArgumentError, match="'id' has 2, 'note' has 1"):
        table.append({"id": [1, 2], "note": ["a"]})
