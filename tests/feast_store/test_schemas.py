"""Inference, and the view's schema as the contract."""

import datetime
import decimal
import uuid

import lance.arrow
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from feast import Entity, Field, ValueType, types
from feast.infra.data_sources.contrib.lance import LanceSource as FeastLanceSource
from feast.types import Array, Float32, Float64, Int32, Int64, String, Struct
from projects import entities, hour, hours, online, values, view_of

import pennon
from pennon.feast._types import spelling

VECTOR = pa.list_(pa.float32(), 2)
DAY = datetime.date(2025, 3, 1)
# The stored type, a value, Feast's type, and what comes back if that is another value.
TYPES = {
    "bool": (pa.bool_(), True, types.Bool),
    "int8": (pa.int8(), -5, Int32),
    "uint16": (pa.uint16(), 65535, Int32),
    "uint32": (pa.uint32(), 2**32 - 1, Int64),
    "uint64": (pa.uint64(), 2**63 - 1, Int64),
    "float16": (pa.float16(), 1.5, Float32),
    "float64": (pa.float64(), 0.1, Float64),
    "large_string": (pa.large_string(), "größe", String),
    "dictionary": (pa.dictionary(pa.int32(), pa.string()), "docs", String),
    "fixed_binary": (pa.binary(2), b"\0\xff", types.Bytes),
    "naive": (pa.timestamp("ns"), hour(1).replace(tzinfo=None), types.UnixTimestamp, hour(1)),
    "zoned": (pa.timestamp("s", "Asia/Tokyo"), hour(1), types.UnixTimestamp),
    "date": (pa.date32(), DAY, types.UnixTimestamp, hour(0)),
    "decimal": (pa.decimal128(9, 2), decimal.Decimal("1.50"), types.Decimal),
    "vector": (VECTOR, [0.5, 2], Array(Float32)),
    "half_vector": (pa.list_(pa.float16(), 2), [0.5, 2], Array(Float32)),
    "words": (pa.large_list(pa.large_string()), ["a", None], Array(String)),
    "vectors": (pa.list_(VECTOR), [[0.5, 2]], Array(Array(String))),
    "struct": (pa.struct({"a": pa.int8()}), {"a": 1}, Struct({"_value": String})),
    "map": (pa.map_(pa.string(), pa.int64()), [("a", 1)], types.Map),
    "json": (pa.json_(), '{"a":1}', types.Json),
    "uuid": (pa.uuid(), uuid.UUID(int=7), types.Uuid),
}


def test_every_type_is_inferred_and_read_alike_by_both_engines(project):
    columns = {name: pa.array([case[1]], case[0]) for name, case in TYPES.items()}
    project.write({"user": [1], "ts": hours(1), **columns}, file_format="2.2")
    views = [
        view_of(project.source(), name, schema=[], tags={"pennon.engine": name})
        for name in ("native", "spark")
    ]
    store = project.apply(*views)
    inferred = {field.name: field.dtype for field in store.get_feature_view("native").features}
    assert inferred == {name: case[2] for name, case in TYPES.items()}
    native, spark = (
        store.get_historical_features(
            entities(1, 1, user=[1, 2]), [f"{view.name}:{name}" for name in TYPES]
        ).to_arrow()
        for view in views
    )
    expected = {name: [case[3 if len(case) > 3 else 1], None] for name, case in TYPES.items()}
    assert native.select(list(TYPES)).to_pydict() == expected
    assert spark == native


def test_vectors_of_bfloat16(project, engine):
    items = lance.arrow.bfloat16_array([0.5, 2])
    vectors = pa.FixedSizeListArray.from_arrays(items, 2)
    source = project.source({"user": [1], "ts": hours(1), "value": vectors})
    store = project.apply(view_of(source, schema=[], tags=engine))
    assert store.get_feature_view("stats").features[0].dtype == Array(Float32)
    assert values(store, entities(1, user=[1])) == [[0.5, 2]]
    tagged = pa.field("item", pa.binary(2), metadata={"ARROW:extension:name": "lance.bfloat16"})
    assert spelling(pa.field("v", pa.list_(tagged, 2))) == "fixed_size_list<item: bfloat16>[2]"


def test_feasts_own_source_infers_text_and_vectors_too(project):
    names = ("large_string", "dictionary", "half_vector")
    columns = {name: pa.array([TYPES[name][1]], TYPES[name][0]) for name in names}
    project.write({"user": [1], "ts": hours(1), **columns})
    source = FeastLanceSource(uri="stats.lance", timestamp_field="ts")
    view = project.apply(view_of(source, schema=[])).get_feature_view("stats")
    assert [field.dtype for field in view.features] == [String, String, Array(Float32)]


def test_inference_reads_the_pinned_version_and_names_a_type_that_feast_lacks(project):
    project.write({"user": [1], "ts": hours(1), "value": [1]})
    project.write({"user": [1], "ts": hours(1), "wait": [datetime.timedelta(1)]}, mode="overwrite")
    view = project.apply(view_of(project.source(version=1), schema=[])).get_feature_view("stats")
    assert view.features == [Field(name="value", dtype=Int64)]
    with pytest.raises(pennon.UnsupportedError, match="no type for duration"):
        project.apply(view_of(project.source(), schema=[]))


def vector_field(length):
    return Field(name="vector", dtype=Array(Float32), vector_index=True, vector_length=length)


def test_every_mismatch_is_named_wherever_the_view_is_used(project, engine):
    wide = pa.array([[0] * 64], pa.list_(pa.float32(), 64))
    data = {"user": [1], "ts": hours(1), "value": [1], "ratio": [0.5], "vector": wide}
    declared = {"value": Int64, "ratio": Int64, "gone": String}
    schema = [*(Field(name=n, dtype=t) for n, t in declared.items()), vector_field(160)]
    view = view_of(project.source(data), schema=schema, tags=engine)
    store = project.apply_unchecked(view)
    for attempt in (
        lambda: store.apply(view),
        lambda: store.get_historical_features(entities(1, user=[1]), ["stats:value"]),
        lambda: pennon.feast.nearest(store, "stats", [0] * 160),
        lambda: store.materialize(hour(0), hour(2)),
    ):
        with pytest.raises(pennon.SchemaMismatchError) as raised:
            attempt()
        for part in ("stats.lance at version 1", "view 'stats'", "ratio", "gone", "64", "160"):
            assert part in str(raised.value)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"user": ["1"]}, "user"),
        ({"ts": [1]}, "ts"),
        ({"value": [[1]]}, "value"),
        ({"value": [1.0]}, "value"),
    ],
)
def test_a_pin_selects_data_never_shape(project, changed, message):
    data = {"user": [1], "ts": hours(1), "value": pa.array([5], pa.int16()), "extra": [0]}
    project.write(data).tags.create("live", 1)
    store = project.apply(view_of(project.source(tag="live")))
    job = store.get_historical_features(entities(1, user=[1]), ["stats:value"])
    assert job.to_arrow()["value"] == pa.chunked_array([[5]], pa.int64())
    project.write(data | changed, mode="overwrite").tags.update("live", 2)
    with pytest.raises(pennon.SchemaMismatchError, match=rf"(?s)\(tag 'live'\).*: .*{message}"):
        store.get_historical_features(entities(1, user=[1]), ["stats:value"])


def test_the_length_of_a_plain_list_is_checked_in_each_row_that_is_read(project, engine):
    lists = pa.array([[1, 2], None, [1, 2, 3]], pa.list_(pa.float32()))
    source = project.source({"user": [1, 2, 3], "ts": hours(1, 1, 1), "vector": lists})
    store = project.apply(view_of(source, schema=[vector_field(2)], tags=engine))
    assert values(store, entities(1, 1, user=[1, 2]), "stats:vector") == [[1, 2], None]
    with pytest.raises(pennon.SchemaMismatchError, match="vector"):
        values(store, entities(1, user=[3]), "stats:vector")


NARROW = {
    "count": Int32,
    "ratio": Float32,
    "counts": Array(Int32),
    "vector": Array(Float32),
    "pair": Struct({"ratio": Float32}),
}
FITTING = {
    "count": -(2**31),
    "ratio": float("inf"),
    "counts": [2**31 - 1],
    "vector": [0.1, 3e38],
    "pair": {"ratio": 0.5},
}


def test_what_pandas_wrote_in_64_bits_may_be_declared_in_32(project, engine):
    frame = pd.DataFrame([{"user": 1, "ts": hour(1), **FITTING}])
    user = Entity(name="small", join_keys=["user"], value_type=ValueType.INT32)
    source = project.source(pa.Table.from_pandas(frame))
    store = project.apply(user, view_of(source, entities=[user], schema=NARROW, tags=engine))
    refs = [f"stats:{name}" for name in NARROW]
    rows = store.get_historical_features(entities(1, 1, user=[1, 2**32 + 1]), refs).to_arrow()
    expected = FITTING | {"vector": np.float32(FITTING["vector"]).tolist()}
    assert rows.select(list(NARROW)).to_pylist() == [expected, dict.fromkeys(NARROW)]
    assert rows.select(["count", "ratio"]).schema.types == [pa.int32(), pa.float32()]
    store.materialize(hour(0), hour(2))
    served = online(store, *refs, users=[1])
    assert {name: served[f"stats__{name}"][0] for name in NARROW} == expected


def test_a_number_that_32_bits_cannot_hold_is_an_error(project, engine):
    misfits = {
        "count": 2**31,
        "ratio": -1e39,
        "counts": [0, -(2**31) - 1],
        "vector": [float("inf"), 1e39],
        "pair": {"ratio": 1e39},
    }
    rows = [{"user": 0, "ts": hour(1), **FITTING}, {"user": 1, "ts": hour(2), **misfits}]
    source = project.source(pa.Table.from_pylist(rows))
    store = project.apply(view_of(source, schema=NARROW, tags=engine))
    assert values(store, entities(5, user=[0]), "stats:count") == [-(2**31)]
    for name in NARROW:
        with pytest.raises(pennon.SchemaMismatchError, match=f"view 'stats': .*'{name}"):
            values(store, entities(5, user=[1]), f"stats:{name}")
    with pytest.raises(pennon.SchemaMismatchError, match="view 'stats'"):
        store.materialize(hour(0), hour(5))


def test_a_key_is_not_rounded(project):
    user = Entity(name="real", join_keys=["user"], value_type=ValueType.FLOAT)
    source = project.source({"user": [0.1], "ts": hours(1), "value": [1]})
    with pytest.raises(pennon.SchemaMismatchError, match="'user' is double"):
        project.apply(user, view_of(source, entities=[user]))


@pytest.mark.parametrize("registry", ["file", "sql"])
def test_a_view_that_does_not_fit_never_reaches_the_registry(project, registry):
    if registry == "sql":
        path = f"sqlite:///{project.folder}/registry.sqlite"
        project.configure(more={"registry": {"registry_type": "sql", "path": path}})
    source = project.source({"user": [1], "ts": hours(1), "value": [2.75]})
    store = project.apply()
    with pytest.raises(pennon.SchemaMismatchError, match="'value' is double"):
        store.apply(objects=view_of(source))
    store.apply([])
    assert project.store.list_feature_views() == project.store.list_data_sources() == []


def test_a_view_may_be_applied_before_its_table_is_written(project, caplog):
    store = project.apply(view_of(project.source()))
    assert "'stats' is checked when it is read" in caplog.text
    project.write({"user": [1], "ts": hours(1), "value": [2.75]})
    with pytest.raises(pennon.SchemaMismatchError, match="'value' is double"):
        values(store, entities(1, user=[1]))


def test_a_declared_struct_has_the_declared_fields(project, engine):
    stored = pa.struct({"a": pa.int8(), "b": pa.string(), "c": pa.string()})
    value = pa.array([{"a": 1, "b": "x", "c": "y"}], stored)
    source = project.source({"user": [1], "ts": hours(1), "value": value})
    schema = {"value": Struct({"c": String, "a": Int64})}
    store = project.apply(view_of(source, schema=schema, tags=engine))
    assert values(store, entities(1, 1, user=[1, 2])) == [{"c": "y", "a": 1}, None]


def test_dates_as_event_times(project, engine):
    days = [DAY, DAY + datetime.timedelta(1)]
    source = project.source({"user": [1, 1], "ts": days, "value": [1, 2]})
    store = project.apply(view_of(source, ttl=datetime.timedelta(hours=12), tags=engine))
    assert values(store, entities(-1, 0, 12, 13, 24, user=[1] * 5)) == [None, 1, 1, None, 2]
    store.materialize(hour(-1), hour(23))
    assert store.get_online_features(["stats:value"], [{"user": 1}]).to_dict()["value"] == [1]


@pytest.mark.parametrize("tags", [{"pennon.engine": "Spark"}, {"pennon.engines": "spark"}])
def test_a_misspelt_engine_is_refused(project, tags):
    source = project.source({"user": [1], "ts": hours(1), "value": [1]})
    with pytest.raises(ValueError, match="'native' or 'spark'"):
        values(project.apply(view_of(source, tags=tags)), entities(1, user=[1]))


def test_numbers_are_widened_for_training_sets_if_the_project_says_so(project, engine):
    """Feast's own stores give what pandas wrote, and its universal tests expect that."""
    project.configure(widen_numbers=True)
    data = {"user": [1], "ts": hours(1), "ratio": [0.1], "counts": [[7]], "vector": [[0.5]]}
    schema = [
        Field(name="ratio", dtype=Float32),
        Field(name="counts", dtype=Array(Int32)),
        Field(name="small", dtype=Int32),
        Field(name="vector", dtype=Array(Float32), vector_length=1),
    ]
    source = project.source(data | {"small": pa.array([3], pa.int16())})
    store = project.apply(view_of(source, schema=schema, tags=engine))
    features = [f"stats:{field.name}" for field in schema]
    rows = store.get_historical_features(entities(1, user=[1]), features).to_arrow()
    wide = [pa.float64(), pa.list_(pa.int64()), pa.int64(), pa.list_(pa.float32(), 1)]
    assert (rows.schema.types[2:], rows["ratio"].to_pylist()) == (wide, [0.1])


def test_a_key_that_is_stored_as_an_integer_may_be_declared_as_text(project, engine):
    """As in Feast's universal tests."""
    source = project.source(
        {"id": [7, -1], "ts": hours(1, 1), "value": [10, 20]}, field_mapping={"id": "code"}
    )
    code = Entity(name="code", value_type=ValueType.STRING)
    store = project.apply(code, view_of(source, entities=[code], tags=engine))
    texts = entities(*[5] * 6, code=["7", "-1", "07", "7.0", str(2**64 + 7), None])
    assert values(store, texts) == [10, 20, None, None, None, None]
    assert values(store, entities(5, code=[7])) == [10]
    every = store.get_historical_features(None, ["stats:value"], end_date=hour(5))
    assert every.to_arrow()["code"].to_pylist() == ["-1", "7"]
    if engine["pennon.engine"] == "spark":
        assert sorted(every.to_spark_df().select("code", "value").collect()) == [
            ("-1", 20),
            ("7", 10),
        ]
    store.materialize(hour(0), hour(5))
    assert store.get_online_features(["stats:value"], [{"code": "7"}]).to_dict()["value"] == [10]
