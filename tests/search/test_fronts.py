"""Each kind of search, sort and aggregate gives one answer in every front, on a remote table that
has been updated often."""

import pickle

import datafusion
import duckdb
import numpy as np
import pyarrow as pa
import pytest

import pennon
from pennon.text import Boolean, Boost, Phrase
from support.remote.folder_store import buckets_in
from support.remote.loopback import Server
from support.tables.shapes import store_options, uri_of

WORDS = ["red", "fox", "dog", "cat", "university", "bird"]
IDS, POINT = {"columns": ["id"]}, [0.5] * 4
REQUESTS = {
    "text": lambda ds: ds.search(
        Boolean(must="red", should=Phrase("fox dog"), must_not="cat"), offset=3, **IDS
    ),
    "hybrid": lambda ds: ds.nearest(
        "v", POINT, full_text_query=Boost("university", "dog"), prefilter="price > 0.2", **IDS
    ),
    "multivector": lambda ds: ds.nearest("many", [POINT, [0.1] * 4], offset=1, **IDS),
    "top": lambda ds: ds.scan(order_by="price desc", limit=7, **IDS),
    "sort": lambda ds: ds.scan(order_by="text, price", **IDS),
    "aggregate": lambda ds: ds.aggregate(["count(*)", "min(price)", "max(text)"]),
}


def rows(first, count):
    rng = np.random.default_rng(first)

    def vectors(count):
        return pa.FixedSizeListArray.from_arrays(rng.random(count * 4, dtype=np.float32), 4)

    return {
        "id": np.arange(first, first + count),
        "text": [" ".join(rng.choice(WORDS, rng.integers(1, 6))) for _ in range(count)],
        "v": vectors(count),
        "many": pa.ListArray.from_arrays(range(0, 2 * count + 1, 2), vectors(2 * count)),
        "price": rng.random(count),
    }


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    path = tmp_path_factory.mktemp("store") / "tables/t.lance"
    ds = pennon.write(rows(0, 300), path, stable_row_ids=True, max_rows_per_file=100)
    ds = ds.create_index("text", "INVERTED").create_index("price", "BTREE")
    for step in range(4):
        ds = ds.update_indexes().compact() if step == 2 else ds
        ds = ds.update({"text": "'red bird'"}, f"id % 29 = {step}").append(rows(300 + 5 * step, 5))
    with Server(buckets_in(path.parents[1])) as server:
        yield ds, pennon.open(uri_of(path), storage_options=store_options(server))


@pytest.mark.parametrize("name", REQUESTS)
def test_every_front(tables, name):
    local, remote = map(REQUESTS[name], tables)
    expected = local.to_arrow().to_pylist()
    assert expected
    assert remote.to_arrow().to_pylist() == expected
    assert pickle.loads(pickle.dumps(local)).to_arrow().to_pylist() == expected
    plan = pennon.Plan.from_json(local.plan(3).to_json())
    assert plan.finish([*map(plan.execute, plan.splits)]).to_arrow().to_pylist() == expected

    assert pennon.polars.scan_lance(remote).collect().to_dicts() == expected
    connection, context = duckdb.connect(), datafusion.SessionContext()
    pennon.duckdb.register(connection, "q", remote)
    pennon.datafusion.register(context, "q", remote)
    for found in (connection.sql("FROM q").to_arrow_table(), context.sql("SELECT * FROM q")):
        assert sorted(found.to_pylist(), key=str) == sorted(expected, key=str)
