"""get_historical_features() on both engines: Feast's rules for the join, and each form of input."""

import random
from datetime import datetime, timedelta, timezone

import dask.dataframe
import pandas as pd
import pyarrow as pa
import pytest
from feast import Entity, FeatureService, Field, RequestSource, ValueType
from feast.errors import (
    EntityTimestampInferenceException,
    FeastEntityDFMissingColumnsError,
    SavedDatasetLocationAlreadyExists,
)
from feast.infra.offline_stores.file_source import SavedDatasetFileStorage
from feast.on_demand_feature_view import on_demand_feature_view
from feast.types import Array, Float32, Int64
from projects import SHOP, USER, entities, hour, hours, values, view_of

import pennon
from support import rounds

CITY = Entity(name="city", join_keys=["city"], value_type=ValueType.STRING)


def test_the_edges_of_the_join(project, engine):
    rows = [
        (1, 10, 0, 1),
        (2, 10, 20, 2),  # created later, so it wins over the next
        (2, 10, 5, 3),
        (3, 10, 0, 4),
        (3, 10, 0, 5),  # the later row wins
        (4, 9, 0, 6),
        (4, 10, 0, None),
        (5, 50, 0, 7),
        (None, 10, 0, 8),
    ]
    user, ts, created, value = zip(*rows, strict=True)
    data = {"user": user, "ts": hours(*ts), "created": hours(*created), "value": value}
    source = project.source(data, created_timestamp_column="created")
    store = project.apply(view_of(source, ttl=timedelta(hours=4), tags=engine))
    cases = [
        (5, 11, None),  # only in the future
        (1, 10, 1),  # at the very time
        (1, 14, 1),  # at the end of the ttl
        (1, 15, None),  # expired, and the row is kept
        (2, 11, 2),
        (3, 11, 5),
        (3, 11, 5),  # twice the same entity row
        (4, 11, None),  # a null does not bring back an older value
        (6, 11, None),
        (None, 11, None),
        (1, None, None),
    ]
    user, at, expected = map(list, zip(*cases, strict=True))
    asked = entities(*at, user=user)
    assert values(store, asked) == expected
    expected[4] = 3
    assert values(store, asked, filter_by_created_timestamp=True) == expected


def test_composite_keys_are_compared_as_tuples(project, engine):
    data = {"user": [1, 11], "shop": [11, 1], "ts": hours(0, 0), "value": [1, 2]}
    store = project.apply(view_of(project.source(data), entities=[USER, SHOP], tags=engine))
    assert values(store, entities(9000, 9000, 1, user=[11, 1, 1], shop=[1, 11, 1])) == [2, 1, None]


def test_a_view_without_entities_keeps_every_row(project, engine):
    source = project.source({"ts": hours(1, 3), "value": [10, 30]})
    store = project.apply(view_of(source, entities=[], tags=engine))
    assert values(store, entities(3, 2, 2, 0, user=[1, 2, 3, 4])) == [30, 10, 10, None]


def brute_force(rows, asked, keys, ttl, created_by_then):
    for entity in asked:
        time = entity["event_timestamp"]
        matches = [
            (row["ts"], row["created"] or hour(-1), row["value"])
            for row in rows
            if all(row[key] is not None and row[key] == entity[key] for key in keys)
            and row["ts"] is not None
            and row["ts"] <= time
            and (not ttl or row["ts"] >= time - ttl)
            and (not created_by_then or (row["created"] is not None and row["created"] <= time))
        ]
        yield max(matches)[2] if matches else None


@pytest.mark.parametrize("seed", range(rounds(4)))
def test_random_histories_agree_with_brute_force(project, seed):
    draw = random.Random(seed)

    def column(count, choices):
        return [None if draw.random() < 0.05 else draw.choice(choices) for _ in range(count)]

    def keys_for(count):
        return {"user": column(count, [1, 11, -3]), "city": column(count, ["1", "11", "", "ö'`"])}

    times = pa.timestamp(draw.choice(["s", "ms", "us", "ns"]), draw.choice([None, "Asia/Tokyo"]))
    ts, created = (hours(*column(300, range(24))) for _ in range(2))
    data = keys_for(300) | {"ts": ts.cast(times), "created": created, "value": range(300)}
    project.write(data, max_rows_per_file=70).delete("value % 7 = 0")
    rows = [row for row in pa.table(data | {"ts": ts}).to_pylist() if row["value"] % 7]
    asked = pa.table(keys_for(200) | {"event_timestamp": hours(*draw.choices(range(30), k=200))})

    keys = [[USER], [CITY], [CITY, USER], []][seed % 4]
    ttl, created_by_then = timedelta(hours=draw.choice([0, 1, 3])), seed % 3 == 1
    source = project.source(created_timestamp_column="created")
    views = [
        view_of(source, name, entities=keys, ttl=ttl, tags={"pennon.engine": name})
        for name in ("native", "spark")
    ]
    job = project.apply(CITY, *views).get_historical_features(
        asked, ["native:value", "spark:value"], True, filter_by_created_timestamp=created_by_then
    )
    names = [entity.name for entity in keys]
    expected = pa.array(brute_force(rows, asked.to_pylist(), names, ttl, created_by_then))
    both = asked.append_column("native__value", expected).append_column("spark__value", expected)
    assert job.to_arrow() == both


@pytest.fixture
def store(project):
    data = {"user": [1, 2, 1, 3], "ts": hours(1, 2, 3, 20), "value": [10, 20, 30, 40]}
    return project.apply(view_of(project.source(data), ttl=timedelta(hours=10)))


def test_forms_of_entity_rows(store):
    asked = entities(2, 3, user=[1, 1])
    times = asked["event_timestamp"]
    east = timezone(timedelta(hours=9))
    for form in (
        asked.set_axis([7, 7]),
        asked.rename(columns={"event_timestamp": "seen"}),
        asked.assign(event_timestamp=times.dt.tz_localize(None)),
        asked.assign(event_timestamp=[hour(2).astimezone(east), hour(3).replace(tzinfo=None)]),
        asked.assign(event_timestamp=["2025-03-01T11:00:00+09:00", "2025-03-01 03:00"]),
        asked.astype({"user": "int8"}),
        asked.astype({"user": "float64"}),
        asked.astype({"user": "category"}),
        pa.table(asked),
        dask.dataframe.from_pandas(asked, 2),
    ):
        assert values(store, form) == [10, 30]


def test_no_entity_rows(project, engine):
    source = project.source({"user": [1], "ts": hours(1), "value": [10]})
    store = project.apply(view_of(source, tags=engine))
    rows = store.get_historical_features(entities(user=[]), ["stats:value"]).to_arrow()
    assert (rows.num_rows, rows["value"].type) == (0, pa.int64())


@pytest.mark.parametrize(
    ("asked", "error", "message"),
    [
        (entities(1, shop=[1]), FeastEntityDFMissingColumnsError, "user"),
        (pd.DataFrame({"user": [1]}), EntityTimestampInferenceException, "event_timestamp"),
        (entities(1, user=["1"]), ValueError, "user must hold int64, not string"),
        (entities(1, user=[1.5]), ValueError, "user must hold int64"),
        (entities(1, 1, user=[2**53 + 1, None]), ValueError, "too large for a double"),
        (entities(1, user=[-(2**24)]).astype({"user": "float32"}), ValueError, "too large"),
        (entities(1, user=[1], value=[0]), ValueError, "two columns named 'value'"),
        (pd.DataFrame({"user": [1], "event_timestamp": [5]}), ValueError, "must hold times"),
        (pd.DataFrame({"user": [1], "event_timestamp": ["1/2/25"]}), ValueError, "must hold times"),
        ([1], TypeError, "not list"),
    ],
)
def test_wrong_entity_rows(store, asked, error, message):
    with pytest.raises(error, match=message):
        store.get_historical_features(asked, ["stats:value"])


def test_entities_as_sql(project, store):
    labels = project.source({"user": [2, 1], "ts": hours(5, 2)}, "labels", name='the "labels"')
    store = project.apply(labels, project.source(None, "missing"))
    sql = f"SELECT user, ts AS event_timestamp FROM {labels.get_table_query_string()} ORDER BY 1"
    job = store.get_historical_features(sql, ["stats:value"])
    assert job.to_df()["value"].tolist() == [10, 20]
    assert job.versions == {'the "labels"': 1, "stats": 1}
    assert values(store, "SELECT 1 AS user, TIMESTAMP '2025-03-01 02:00' AS seen") == [10]


def test_without_entities_each_key_has_its_newest_row(project, engine):
    data = {"user": [2, 1, 1, 3, 4], "ts": hours(2, 1, 3, 20, -30), "value": [20, 10, 30, 40, 50]}
    store = project.apply(view_of(project.source(data), ttl=timedelta(hours=10), tags=engine))
    job = store.get_historical_features(features=["stats:value"], end_date=hour(5))
    assert job.to_arrow() == pa.table(
        {"user": [1, 2], "event_timestamp": hours(5, 5), "value": [30, 20]}
    )
    assert values(store, None, start_date=hour(3), end_date=hour(5)) == [30]


def test_without_entities_the_keys_of_all_views_are_joined(project):
    users = project.source({"user": [1, 2], "ts": hours(1, 1), "value": [1, 2]}, "users")
    pairs = {"user": [3, 1, 1], "shop": [7, 8, 7], "ts": hours(1, 1, 1), "value": [37, 18, 17]}
    store = project.apply(
        view_of(users, "users"),
        view_of(project.source(pairs, "pairs"), "pairs", entities=[USER, SHOP]),
        view_of(project.source({"ts": hours(1), "value": [9]}, "all"), "all", entities=[]),
    )
    job = store.get_historical_features(None, ["users:value", "pairs:value", "all:value"], True)
    assert job.to_arrow().drop_columns("event_timestamp").to_pydict() == {
        "user": [1, 1, 2, 3],
        "shop": [7, 8, None, 7],
        "users__value": [1, 1, 2, None],
        "pairs__value": [17, 18, None, 37],
        "all__value": [9] * 4,
    }


def test_names_are_mapped_and_aliased(project, engine):
    data = {"the 'id'": [1, 2], "At": hours(1, 1), "at": [0, 0], "a (b)*": [10, 20]}
    mapping = {"the 'id'": "user", "At": "ts", "a (b)*": "value"}
    view = view_of(project.source(data, field_mapping=mapping), tags=engine)
    sides = [view.with_name(side).with_join_key_map({"user": side}) for side in ("buyer", "seller")]
    store = project.apply(view, FeatureService(name="sale", features=sides))
    asked = entities(1, buyer=[2], seller=[1])
    rows = store.get_historical_features(asked, store.get_feature_service("sale"), True).to_df()
    assert rows.iloc[0, 3:].to_dict() == {"buyer__value": 20, "seller__value": 10}


def test_a_mapped_key_without_a_type_is_joined_on_and_served(project):
    with pytest.deprecated_call():
        untyped = Entity(name="driver")
    source = project.source({"id": [1, 2], "ts": hours(1, 1), "value": [10, 20]})
    source.field_mapping = {"id": "driver"}
    store = project.apply(untyped, view_of(source, entities=[untyped]))
    assert values(store, entities(1, 1, driver=[1, 2])) == [10, 20]
    store.materialize(hour(0), hour(1))
    assert store.get_online_features(["stats:value"], [{"driver": 2}]).to_dict()["value"] == [20]


def test_a_mapped_key_is_not_inferred_as_a_feature(project):
    data = {"user": ["hidden", "too"], "id": [1, 2], "at": hours(1, 1), "v": [10, 20]}
    mapping = {"id": "user", "at": "ts", "v": "value"}
    view = view_of(project.source(data, field_mapping=mapping), schema=[])
    store = project.apply(view, FeatureService(name="all", features=[view]))
    job = store.get_historical_features(entities(1, user=[2]), store.get_feature_service("all"))
    assert job.to_arrow().drop_columns("event_timestamp").to_pylist() == [{"user": 2, "value": 20}]


def test_the_event_time_may_be_a_key_too(project):
    moment = Entity(name="moment", join_keys=["ts"], value_type=ValueType.UNIX_TIMESTAMP)
    source = project.source({"ts": hours(1, 2), "value": [10, 20]})
    store = project.apply(moment, view_of(source, entities=[moment]))
    assert values(store, entities(5, 1, ts=[hour(1), hour(2)])) == [10, None]


def test_a_ttl_that_reaches_back_before_the_calendar(project):
    source = project.source({"user": [1], "ts": hours(1), "value": [10]})
    store = project.apply(view_of(source, ttl=timedelta(days=999_999)))
    assert values(store, entities(5, user=[1])) == values(store, None, end_date=hour(5)) == [10]


def test_sources_of_one_name_and_two_pins_are_told_apart(project):
    project.write({"user": [1], "ts": hours(1), "value": [10]})
    project.write({"user": [1], "ts": hours(2), "value": [20]}, mode="append")
    project.apply(view_of(project.source(version=1), "old"))
    store = project.apply(view_of(project.source(version=2), "new"))
    features = ["old:value", "new:value"]
    job = store.get_historical_features(entities(5, user=[1]), features, True)
    assert job.to_df().iloc[0, 2:].tolist() == [10, 20]
    assert job.versions == {
        "stats (stats.lance at version 1)": 1,
        "stats (stats.lance at version 2)": 2,
    }
    with pytest.raises(ValueError, match="'stats' is the name of several"):
        store.get_historical_features("SELECT user, ts FROM stats", features, True)


def test_on_demand_views(project, store):
    bonus = RequestSource(name="bonus", schema=[Field(name="bonus", dtype=Int64)])
    total = [Field(name="total", dtype=Int64)]

    @on_demand_feature_view(sources=[store.get_feature_view("stats"), bonus], schema=total)
    def with_bonus(rows):
        return rows.assign(total=rows["value"] + rows["bonus"])[["total"]]

    store = project.apply(with_bonus)
    assert values(store, entities(5, 5, user=[2, 1], bonus=[1, 2]), "with_bonus:total") == [21, 32]


def test_a_request_resolves_each_tag_once_and_keeps_that_version(project, engine, monkeypatch):
    project.write({"user": [1], "ts": hours(1), "value": [10]}).tags.create("live", 1)
    table = project.write({"user": [1], "ts": hours(2), "value": [20]}, mode="append")
    project.configure(catalogs={"lake": {"type": "dir", "root": "."}})
    by_name = project.source(name="b", uri=None, catalog="lake", table="stats", tag="live")
    store = project.apply(
        view_of(project.source(name="a", tag="live"), "a", tags=engine),
        view_of(by_name, "b", tags=engine),
    )
    open_table = pennon._dataset.open

    def open_and_move_the_tag(*arguments, **options):
        opened = open_table(*arguments, **options)
        table.tags.update("live", 2)
        return opened

    monkeypatch.setattr(pennon._dataset, "open", open_and_move_the_tag)
    request = (entities(5, user=[1]), ["a:value", "b:value"], True)
    for version in (1, 2):
        job = store.get_historical_features(*request)
        assert job.versions == {"a": version, "b": version}
        assert job.to_df().iloc[0, 2:].tolist() == [10 * version] * 2
        assert f"stats.lance at version {version} (tag 'live')" in job.explain()


@pytest.mark.parametrize("path", ["saved/training.parquet", "saved"])
def test_saved_datasets(project, path):
    vectors = pa.array([[1, 2], [3, 4]], pa.list_(pa.float32(), 2))
    source = project.source({"user": [1, 2], "ts": hours(1, 1), "vector": vectors})
    schema = [Field(name="vector", dtype=Array(Float32), vector_length=2)]
    store = project.apply(view_of(source, schema=schema))
    storage = SavedDatasetFileStorage(path)

    def save(users, **options):
        job = store.get_historical_features(entities(1, 2, 3, user=users), ["stats:vector"])
        store.create_saved_dataset(job, "training", storage, **options)
        return project.store.get_saved_dataset("training").to_arrow()["vector"].to_pylist()

    assert save([2, 9, 1]) == [[3, 4], None, [1, 2]]
    with pytest.raises(SavedDatasetLocationAlreadyExists):
        save([1, 1, 1])
    assert save([1, 1, 1], allow_overwrite=True) == [[1, 2]] * 3


def test_a_dataset_is_saved_whatever_the_entities_call_their_time(store):
    asked = entities(5, user=[1]).rename(columns={"event_timestamp": "seen"})
    job = store.get_historical_features(asked, ["stats:value"])
    saved = store.create_saved_dataset(job, "seen", SavedDatasetFileStorage("seen.parquet"))
    assert saved.to_df().loc[0, ["event_timestamp", "value"]].tolist() == [hour(5), 30]


def test_saving_leaves_a_folder_of_other_files_alone(project, store):
    job = store.get_historical_features(entities(1, user=[1]), ["stats:value"])
    with pytest.raises(FileExistsError, match="which Pennon did not write"):
        job.persist(SavedDatasetFileStorage("stats.lance"), allow_overwrite=True)
    assert not list(project.folder.rglob("*.parquet"))


@pytest.mark.parametrize("release", ["0.68.0", "0.69.0"])
def test_the_default_end_is_the_present_in_any_zone(project, monkeypatch, release):
    """Feast 0.68 gives the local clock with no zone, and that is hours behind UTC here."""
    now = datetime.now(timezone.utc)
    source = project.source({"user": [1], "ts": [now - timedelta(minutes=1)], "value": [1]})
    monkeypatch.setattr("pennon.feast._retrieval.get_version", lambda: release)
    end = datetime.now() if release == "0.68.0" else None
    assert values(project.apply(view_of(source)), None, end_date=end) == [1]
