"""len(), head(), sample(), to_numpy() and reprs."""

import collections

import numpy as np
import pyarrow as pa
import pytest

import pennon


@pytest.fixture
def ds(tmp_path):
    vectors = pa.FixedSizeListArray.from_arrays(np.arange(80, dtype=np.float32), 4)
    table = pa.table({"id": range(20), "<b>": ["<i>\x1b[2J"] * 20, "v": vectors})
    return pennon.write(table, tmp_path / "t.lance")


def test_length_head_and_sample(ds):
    def ids(query):
        return query.to_arrow()["id"].to_pylist()

    assert (len(ds), ids(ds.head()), ids(ds.head(2, ["id"]))) == (20, [*range(10)], [0, 1])
    assert ids(ds.sample(5, seed=1)) == ids(ds.sample(5, seed=1)) != ids(ds.sample(5, seed=2))
    assert ids(ds.sample(99)) == [*range(20)]
    counts = collections.Counter(i for seed in range(400) for i in {*ids(ds.sample(5, seed=seed))})
    assert counts.total() == 2000
    assert all(60 < counts[i] < 140 for i in range(20))
    empty = ds.delete("true")
    assert (len(empty), bool(empty), ids(empty.sample(3))) == (0, True, [])
    assert empty.scan().to_numpy()["v"].shape == (0, 4)


def test_vectors_and_tensors_keep_their_shapes(ds, tmp_path):
    vectors = ds.scan().to_numpy()["v"]
    assert vectors.tolist() == np.arange(80).reshape(20, 4).tolist()
    assert not vectors.flags.writeable  # it is the batch's own memory
    assert ds.scan(batch_size=3).to_numpy()["v"].tolist() == vectors.tolist()
    tensors = np.arange(48, dtype=np.int16).reshape(2, 2, 3, 4).transpose(0, 3, 1, 2)
    type = pa.fixed_shape_tensor(pa.int16(), [2, 3, 4], permutation=[2, 0, 1])
    storage = pa.FixedSizeListArray.from_arrays(np.arange(48, dtype=np.int16), 24)
    table = pa.table({"t": pa.ExtensionArray.from_storage(type, storage)})
    assert (
        pennon.write(table, tmp_path / "u.lance").scan().to_numpy()["t"].tolist()
        == tensors.tolist()
    )


def test_nulls_are_masked_and_round_nothing(tmp_path):
    columns = {
        "n": [2**60 + 1, None],
        "flag": [None, True],
        "text": ["a", None],
        "v": pa.array([None, [1, None]], pa.list_(pa.float32(), 2)),
    }
    arrays = pennon.write(pa.table(columns), tmp_path / "t.lance").scan().to_numpy()
    found = {name: array.tolist() for name, array in arrays.items()}
    assert found == columns | {"v": [[None, None], [1, None]]}


def test_reprs_show_types_rows_and_values(ds):
    lines = repr(ds).split("\n")
    assert lines[0] == f"<pennon.Dataset '{ds.uri}', version 1, 20 rows>"
    assert lines[1].split() == ["id", "int64", "0,", "1,", "2,", "3,", "4,", "..."]
    assert "'<i>\\x1b[2J'" in lines[2]
    assert "[0, 1, 2, ...]" in lines[3]
    query = ds.scan(["id"], filter="id < 2")
    assert repr(query) == "<pennon.Query, 2 rows>\n  id  int64  0, 1"
    assert query.counters is None
    for shown in ds._repr_html_(), ds.head()._repr_html_():
        assert all(raw not in shown for raw in ("<b>", "<i>", "\x1b"))
        assert all(text in shown for text in ("&lt;b&gt;", "&lt;i&gt;", "int64"))


def test_a_repr_neither_fails_nor_uses_rows_up(ds):
    assert "cannot be read" in repr(ds.scan({"q": "CAST(id + 200 AS tinyint)"}))
    plan = ds.scan(["id"]).plan(1)
    final = plan.finish([pa.RecordBatchReader.from_stream(plan.execute(0))])
    assert repr(final) == "<pennon.Query>\n  id  int64"
    assert final.to_arrow().num_rows == 20
