"""Columns that SQL computes in a read, and filters that are expressions of pyarrow or Polars."""

import datetime
import json
import math
import pickle

import duckdb
import jsonschema
import lance
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import pennon
from support import build
from support.command import ITEMS, arrow_table, message_of

ROWS = 300
VALUES = {
    "total": "price * 2",
    "id": "id",
    "again": "id",
    "who": "owner.name",
    "loud": "upper(owner.name)",
    "one": "1",
    "owner": "owner",
}


@pytest.fixture(scope="module")
def ds(tmp_path_factory):
    floats = [1.5, -0.0, math.nan, None, 0.1, 7.0, -math.inf]
    table = pa.table(
        {
            "id": range(ROWS),
            "price": [None if i % 7 == 0 else i / 4 for i in range(ROWS)],
            "owner": [{"name": f"n{i % 5}" if i % 6 else None, "age": i} for i in range(ROWS)],
            "x": pa.array([floats[i % 7] for i in range(ROWS)], pa.float32()),
            "y": [floats[i // 7 % 7] for i in range(ROWS)],
            "day": [datetime.date(2025, 1, 1 + i % 28) for i in range(ROWS)],
        }
    )
    path = tmp_path_factory.mktemp("computed") / "t.lance"
    return pennon.write(table, path, max_rows_per_file=100).delete("id % 11 = 0")


def test_values_are_those_of_pylance(ds):
    theirs = lance.dataset(ds.uri).to_table(VALUES, filter="id > 20", limit=150, offset=3)
    ours = ds.scan(VALUES, filter="id > 20", limit=150, offset=3).to_arrow()
    assert ours.schema.types == theirs.schema.types
    assert ours.to_pylist() == theirs.to_pylist()
    assert ds.take([9, 2, 9], VALUES).to_arrow() == ds.scan(VALUES).to_arrow().take([9, 2, 9])
    assert ds.scan({"one": "1"}).to_arrow().num_rows == len(ds)
    assert ds.scan({"next": "_rowid + 1"}, limit=1).to_arrow().to_pylist() == [{"next": 2}]


def test_a_value_sees_only_rows_that_pass(ds):
    small = {"q": "CAST(id AS tinyint)"}
    assert ds.scan(small, filter="id < 128").to_arrow().num_rows == ds.count_rows("id < 128")
    with pytest.raises(pennon.InvalidArgumentError, match="128"):
        ds.scan(small).to_arrow()


def test_values_travel_with_the_plan(ds):
    query = ds.scan(VALUES, filter="id > 20", limit=200)
    expected = query.to_arrow()
    assert " as total" in query.explain()
    assert pickle.loads(pickle.dumps(query)).to_arrow() == expected
    text = query.plan(3).to_json()
    stored = json.loads(text)
    jsonschema.validate(stored, json.loads((build.ROOT / "docs/plan.schema.json").read_text()))
    assert stored["computed"].keys() == {"total", "loud", "one"}
    plan = pennon.Plan.from_json(text)
    assert plan.to_json() == text
    assert plan.finish([plan.execute(split) for split in plan.splits]).to_arrow() == expected
    stored["computed"]["other"] = stored["computed"]["one"]
    with pytest.raises(pennon.InvalidArgumentError, match="'computed'"):
        pennon.Plan.from_json(json.dumps(stored))


def test_hosts_narrow_values(ds):
    query = ds.scan(
        {"id": "id + 1000", "total": "price * 2", "key": "id", "bad": "CAST(id AS tinyint)"}
    )
    frame = pennon.polars.scan_lance(query).filter(pl.col("id") < 1004, pl.col("key") > 1)
    assert frame.select("total", "id").collect().rows() == [(1.0, 1002), (1.5, 1003)]
    connection = duckdb.connect()
    pennon.duckdb.register(connection, "t", query)
    assert connection.sql("select total from t where id = 1003").fetchall() == [(1.5,)]


def test_sorts_and_searches_compute_too():
    items = pennon.open(ITEMS)
    word = items.head(1).to_arrow()["title"][0].as_py().split()[0]
    vector = items.head(1).to_numpy()["embedding"][0]
    requests = [
        ("id", lambda columns: items.scan(columns, order_by="price desc", limit=9)),
        ("_distance", lambda columns: items.nearest(query=vector, columns=columns)),
        ("_score", lambda columns: items.search(word, column="title", columns=columns)),
        (
            "_relevance_score",
            lambda columns: items.nearest(
                query=vector, columns=columns, full_text_query=word, text_column="title"
            ),
        ),
    ]
    for added, request in requests:
        plain = request(["id", "title"]).to_arrow()
        query = request({"price": "id + 1", "name": "title", "less": f"-{added}"})
        plan = pennon.Plan.from_json(query.plan(2).to_json())
        for found in query, plan.finish([plan.execute(split) for split in plan.splits]):
            rows = found.to_arrow()
            assert len(rows) > 0
            assert rows["price"] == pc.add(plain["id"], 1)
            assert rows["name"] == plain["title"]
            assert rows["less"] == pc.negate(plain[added])


def test_a_declared_schema_shapes_the_plain_columns(ds):
    declared = pennon.open(ds.uri, schema=pa.schema({"x": pa.float64()}))
    assert declared.scan({"z": "x", "n": "id + 1"}).to_arrow().schema.types == ["double", "int64"]


@pytest.mark.parametrize("sql", ["nothing + 1", "id +", "upper(id, id)", ""])
def test_a_wrong_value_names_its_column(ds, sql):
    with pytest.raises(pennon.InvalidArgumentError, match="column 'v'"):
        ds.scan({"v": sql})


def test_the_command_computes(ds, cli):
    words = "--columns", "id", "--compute", "total = price * 2", "--compute", "big=id >= 2"
    expected = ds.scan({"id": "id", "total": "price * 2", "big": "id >= 2"}).to_arrow()
    assert arrow_table(cli, "scan", ds.uri, *words) == expected
    found = arrow_table(cli, "take", ds.uri, "--rows", 1, "--compute", "n=id + 1")
    assert found.column_names == [*ds.schema.names, "n"]
    assert "twice" in message_of(cli("scan", ds.uri, "--compute", "id=1", status=2))


x, y, price, name = pc.field("x"), pc.field("y"), pc.field("price"), pc.field("owner", "name")
EXPRESSIONS = [
    price > 5,
    pc.field("id") <= 7.5,
    x > 1,
    x == 0.1,
    x != 7,
    x == math.nan,
    x >= y,
    x == 0,
    x.is_null(nan_is_null=True),
    x.isin([1.5, 7]),
    name.isin(["n1", "n2"]),
    name.isin(["n1", None]),
    name.isin(pa.array([], pa.string())),
    pc.starts_with(name, "n3") | (pc.field("day") < datetime.date(2025, 1, 9)),
    price.is_valid() & (name != "n2"),
    pc.scalar(True),
    pc.field("id") + 3 >= 50,
    (pc.field("id") - 40) / 7 == -1,
    pc.abs(pc.negate(pc.field("id")) * 2) > price / 3,
    pc.field("id") * 0.5 < 7.25,
    x * 3 > y + 0.1,
    pc.multiply(x, x) - y <= 0,
    pc.utf8_length(name) + 1 == 3,
    pc.day(pc.field("day")).isin([3, 4]),
]


@pytest.mark.parametrize("expression", EXPRESSIONS, ids=range(len(EXPRESSIONS)))
def test_a_pyarrow_expression_means_what_it_does_there(ds, expression):
    table = pa.table(ds)
    for form in expression, ~expression:
        assert ds.scan(["id"], filter=form).to_arrow() == table.filter(form).select(["id"])


def test_expressions_serve_wherever_a_filter_does(ds, tmp_path):
    sql = "price > 5 AND id < 50"
    expected = ds.count_rows(sql)
    for form in (price > 5) & (pc.field("id") < 50), (pl.col("price") > 5) & (pl.col("id") < 50):
        assert ds.count_rows(form) == expected
        assert len(pickle.loads(pickle.dumps(ds.loader(1, filter=form)))) == expected
        found = ds.search("n1 n2", None, column="owner.name", columns=["id"], postfilter=form)
        assert len(found.to_arrow()) == ds.count_rows(f"{sql} AND owner.name IN ('n1', 'n2')")
        copy = pennon.write(ds, tmp_path / "copy.lance", mode="overwrite")
        assert copy.update({"id": "-1"}, form).count_rows("id = -1") == expected
        assert len(copy.refresh().delete(pc.field("id") == -1)) == len(ds) - expected


def test_an_expression_without_a_translation_is_refused_by_name(ds):
    with pytest.raises(pennon.UnsupportedError, match="utf8_reverse"):
        ds.scan(filter=pc.utf8_reverse(name) == "1n")
    with pytest.raises(pennon.UnsupportedError, match="the filter has no .*sin"):
        ds.scan(filter=pl.col("price").sin() > 0)
    for unknown in pc.field("nothing") > 1, pc.field("owner", "nothing") > 1, pl.col("nothing") > 1:
        with pytest.raises(pennon.InvalidArgumentError, match="nothing"):
            ds.scan(filter=unknown)
