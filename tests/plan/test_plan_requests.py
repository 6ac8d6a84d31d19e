"""What planning makes of columns, and what it hands back to the host."""

import lance
import numpy as np
import pyarrow as pa
import pytest

import pennon
from support import assert_tables_equal, write_table

PLACE = pa.struct([pa.field("city", pa.string(), metadata={"unit": "name"}), ("zip", pa.int8())])
ROWS = pa.table(
    {
        "id": [0, 1, 2],
        "owner": pa.array(
            [{"age": 7, "place": {"city": "x", "zip": 1}}, None, {"age": 9, "place": None}],
            pa.struct([pa.field("age", pa.int32(), nullable=False), ("place", PLACE)]),
        ),
        "tags": [["a"], [], None],
        "vector": pa.array([[0, 0], [1, 1], [2, 2]], pa.list_(pa.float32(), 2)),
    },
    metadata={"origin": "test"},
)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return pennon.open(write_table(tmp_path_factory.mktemp("t"), ROWS).uri)


@pytest.mark.parametrize(
    "columns",
    [
        ["owner.age"],
        ["owner.place.zip", "id", "owner.place.city", "owner.age"],
        ["owner", "owner.place", "owner.place.city"],
        ["owner.place.city", "owner"],
        ["_rowaddr", "`owner`.`age`", "_rowid"],
    ],
    ids=" ".join,
)
def test_columns_come_back_as_from_pylances_scan(table, columns):
    expected = lance.dataset(table.uri).to_table(columns=columns)
    assert_tables_equal(table.scan(columns), expected)
    assert_tables_equal(table.take([2, 0, 1], columns), expected.take([2, 0, 1]))
    hits = table.nearest("vector", [0, 0], columns=columns).to_arrow()
    assert_tables_equal(hits.drop_columns("_distance"), expected)


def test_a_nested_field_reads_only_its_leaves(tmp_path):
    rng = np.random.default_rng(0)
    pair = pa.StructArray.from_arrays(
        [np.arange(500), [rng.bytes(2000) for _ in range(500)]], ["n", "big"]
    )
    write_table(tmp_path, {"pair": pair, "pairs": pa.ListArray.from_arrays(range(501), pair)})
    table, small = pennon.open(tmp_path), pa.struct({"n": pa.int64()})
    for query in [
        table.scan(["pair.n"]),
        table.scan(schema=pa.schema({"pair": small, "pairs": pa.list_(small)})),
    ]:
        assert query.to_arrow().num_rows == 500
        assert query.counters["bytes_read"] < 50_000


def test_a_name_in_another_case_is_found(table):
    assert table.scan(["ID", "Owner.AGE"]).schema.names == ["id", "Owner.AGE"]


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        (["nope"], "no column 'nope'; the columns are: id, owner, tags, vector"),
        (["owner.nope"], "in 'owner': there is no field 'nope'; the fields are: age, place"),
        (["tags.item"], "only a struct has fields"),
        (["`owner.age"], "backticks"),
        (["id", "ID"], "'id' is asked for twice"),
        (["_distance"], "no column '_distance'"),
    ],
)
def test_a_wrong_column_is_refused_at_planning(table, columns, words):
    with pytest.raises(pennon.InvalidArgumentError, match=words):
        table.scan(columns)


def test_a_position_past_the_end_is_refused_at_planning(table):
    with pytest.raises(pennon.InvalidArgumentError, match="3"):
        table.take([0, 3])


def test_a_search_puts_its_columns_where_they_are_named(table):
    hits = table.nearest("vector", [[2, 2], [0, 0]], 1, columns=["query_index", "_distance", "id"])
    assert hits.to_arrow().to_pydict() == {"query_index": [0, 1], "_distance": [0, 0], "id": [2, 0]}


def test_a_postfilter_may_use_other_parts_of_a_returned_struct(table):
    hits = table.nearest("vector", [2, 2], columns=["owner.place.city"], postfilter="owner.age < 8")
    assert hits.to_arrow().to_pydict() == {"owner.place.city": ["x"], "_distance": [8]}


def test_a_stored_distance_is_never_taken_for_the_searchs(tmp_path):
    write_table(tmp_path, {"vector": ROWS["vector"], "_distance": ["a", "b", "c"]})
    table = pennon.open(tmp_path)
    with pytest.raises(pennon.InvalidArgumentError, match="the table has a column '_distance'"):
        table.nearest("vector", [0, 0])
    hits = table.nearest("vector", [0, 0], columns=[], postfilter="_distance > 0")
    assert hits.to_arrow().to_pydict() == {"_distance": [2, 8]}


@pytest.mark.parametrize(
    ("reason", "request_of"),
    [
        ("hybrid_search", lambda table: table.nearest("vector", [[0, 0]] * 2, full_text_query="a")),
        ("filter", lambda table: table.scan(filter="no_such_function(id) = 1")),
        ("filter", lambda table: table.nearest("vector", [0, 0], postfilter="no_such(id) = 1")),
        ("type", lambda table: table.scan(schema=pa.schema({"id": pa.month_day_nano_interval()}))),
        ("storage_scheme", lambda _: pennon.open("nosuch://bucket/table.lance")),
    ],
)
def test_fallback_reasons_come_at_planning(table, reason, request_of):
    with pytest.raises(pennon.UnsupportedError) as raised:
        request_of(table)
    assert raised.value.reason == reason


def test_an_unstable_file_format_falls_back_at_planning(tmp_path):
    write_table(tmp_path, ROWS, file_format="2.3")
    for file in (tmp_path / "data").iterdir():
        file.unlink()
    with pytest.raises(pennon.UnsupportedError, match=r"2\.3") as raised:
        pennon.open(tmp_path).scan()
    assert raised.value.reason == "file_version"


def test_planning_reads_no_data(tmp_path):
    write_table(tmp_path, ROWS)
    for file in (tmp_path / "data").iterdir():
        file.unlink()
    table = pennon.open(tmp_path, schema=ROWS.schema)
    for query in [table.scan(filter="id > 0"), table.take([1]), table.nearest("vector", [0, 0])]:
        assert pennon.Plan.from_json(query.plan(2).to_json()).execute(0).schema.names[0] == "id"
        with pytest.raises(pennon.NotFoundError):
            query.to_arrow()
