"""Feast's offline server with Pennon's store behind it, and a client that has only the registry."""

import contextlib
import shutil

import pyarrow as pa
import pytest
from feast import Field
from feast.infra.data_sources.contrib.lance import LanceSource as FeastLanceSource
from feast.offline_server import OfflineServer
from feast.types import Array, Float32, Int32, Int64
from projects import (
    doubling,
    entities,
    hour,
    hours,
    online,
    run_in,
    values,
    view_of,
)

from pennon.feast import LanceFormat, LanceOfflineStore, SavedDatasetLanceStorage

PROVIDERS = ["local", "projects.OwnProvider"]  # the second makes a client that sends no note


@contextlib.contextmanager
def client_of(project, provider="local", **more):
    """Leaves the client's feature_store.yaml in the project."""
    with OfflineServer(project.store, "grpc+tcp://127.0.0.1:0", host="127.0.0.1") as server:
        remote = {"type": "remote", "host": "127.0.0.1", "port": server.port}
        project.configure(more={"offline_store": remote, "provider": provider, **more})
        yield project.store


def two_versions(project):
    project.write({"user": [1], "ts": hours(1), "value": [10]}).tags.create("live", 1)
    return project.write({"user": [1], "ts": hours(1), "value": [20]}, mode="overwrite")


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("pull_latest", [False, True])
def test_the_contract_holds(project, provider, pull_latest):
    vector = pa.array([range(8)], pa.list_(pa.float32(), 8))
    data = {"vector": vector, "ratio": [2.75], "count": [2**31], "value": [1]}
    source = project.source({"user": [1], "ts": hours(1), **data})
    misfits = {
        "length 8, but is declared with 4": Field(
            name="vector", dtype=Array(Float32), vector_length=4
        ),
        "is double, but is declared as int64": Field(name="ratio", dtype=Int64),
        "int32 cannot hold": Field(name="count", dtype=Int32),
    }
    views = [view_of(source, field.name, schema=[field]) for field in misfits.values()]
    project.apply_unchecked(view_of(source), *views)
    materialization = {"pull_latest_features": pull_latest}
    with client_of(project, provider, materialization=materialization) as client:
        for problem, field in misfits.items():
            with pytest.raises(pa.ArrowException, match=f"view '{field.name}': .*{problem}"):
                client.materialize(hour(0), hour(5), [field.name])
            with pytest.raises(pa.ArrowException, match=problem):
                values(client, entities(5, user=[1]), f"{field.name}:{field.name}")
        client.materialize(hour(0), hour(5), ["stats"])
        assert online(client, "stats:value", users=[1])["stats__value"] == [1]


def test_sources_of_one_name_are_each_read_at_their_own_pin(project):
    two_versions(project)
    old, new = (view_of(project.source(name=None, version=n), f"v{n}") for n in (1, 2))
    project.apply(old, doubling(old))
    project.apply(new)
    with client_of(project) as client:
        client.materialize(hour(0), hour(5))
        found = online(client, "v1:value", "v2:value", "doubled:twice", users=[1])
        assert found == {"user": [1], "v1__value": [10], "v2__value": [20], "doubled__twice": [20]}
        assert values(client, entities(5, user=[1]), "v1:value") == [10]


def test_a_name_with_two_pins_is_refused_if_the_client_cannot_say_which(project):
    two_versions(project)
    for n in (1, 2):
        place = {"uri": "stats.lance", "table_format": LanceFormat(version=n)}
        project.apply(view_of(FeastLanceSource(timestamp_field="ts", **place), f"v{n}"))
    with client_of(project) as client, pytest.raises(pa.ArrowException, match="'v1', 'v2'"):
        client.materialize(hour(0), hour(5), ["v1"])


def test_the_command_reads_one_version_of_a_tag_that_moves(project, monkeypatch):
    """It imports Pennon only when it meets a source, in the middle of materialize()."""
    table, source = two_versions(project), project.source(tag="live")
    a = view_of(source, "a")
    project.apply(a, view_of(source, "b"), doubling(a))
    serve = OfflineServer._execute_read_api

    def serve_and_move(*arguments, **keywords):
        rows = serve(*arguments, **keywords)
        table.tags.update("live", 2)
        return rows

    monkeypatch.setattr(OfflineServer, "_execute_read_api", serve_and_move)
    with client_of(project) as client:
        features = ("a:value", "b:value", "doubled:twice")
        run_in(project.folder, "feast", "materialize", "2025-01-01", "2026-01-01")
        assert list(online(client, *features, users=[1]).values()) == [[1], [10], [10], [20]]
        client.materialize(hour(0), hour(5))
        assert list(online(client, *features, users=[1]).values()) == [[1], [20], [20], [40]]


def test_ties_are_settled_as_in_training_sets(project):
    count = 100
    project.apply(
        view_of(
            project.source({"user": [1] * count, "ts": hours(*[1] * count), "value": range(count)})
        )
    )
    with client_of(project) as client:
        client.materialize(hour(0), hour(5))
        assert online(client, "stats:value", users=[1])["stats__value"] == [count - 1]


def test_large_integers_arrive_whole(project):
    large = 2**53 + 1
    source = project.source({"user": [1], "ts": hours(1), "id": [large], "ids": [[large, None]]})
    project.apply(view_of(source, schema={"id": Int64, "ids": Array(Int64)}))
    with client_of(project) as client:
        job = client.get_historical_features(entities(5, 5, user=[1, 2]), ["stats:id", "stats:ids"])
        rows = job.to_df()
        assert (int(rows["id"][0]), int(rows["ids"][0][0])) == (large, large)


def test_an_earlier_version_of_a_view_keeps_its_pin(project):
    two_versions(project)
    registry = {"path": "registry.db", "enable_online_feature_view_versioning": True}
    project.configure(more={"registry": registry})
    project.apply(view_of(project.source(version=1)))
    project.apply(view_of(project.source(version=2), schema={"value": Int32}))
    assert values(project.store, entities(5, user=[1]), "stats@v0:value") == [10]
    with client_of(project, registry=registry) as client:
        written = []
        client.provider.online_store.online_write_batch = lambda data, **_: written.extend(data)
        client.materialize(hour(0), hour(5), ["stats"], version="v0")
        assert [features["value"].int64_val for _, features, *_ in written] == [10]
        with pytest.raises(pa.ArrowException, match="a version of a feature view"):
            values(client, entities(5, user=[1]), "stats@v0:value")


def test_a_client_with_other_definitions_is_refused(project):
    two_versions(project)
    project.apply(view_of(project.source(version=1)))
    shutil.copy(project.folder / "registry.db", project.folder / "stale.db")
    project.apply(view_of(project.source(version=2)))
    with (
        client_of(project, registry="stale.db") as client,
        pytest.raises(pa.ArrowException, match="not the one in the server's registry"),
    ):
        client.materialize(hour(0), hour(5))


@pytest.mark.parametrize("note", ["{", "[]", '{"pins": 5}', '{"pins": {"a": [1]}}', '{"new": 1}'])
def test_a_note_that_is_not_understood_is_refused(project, note):
    request = (project.store.config, project.source(), ["user"], [f"<pennon>{note}"], "ts")
    with pytest.raises(ValueError, match="install the same Pennon on both"):
        LanceOfflineStore.pull_all_from_table_or_query(*request)


def test_a_client_pushes_and_saves_through_the_server(project):
    storage = SavedDatasetLanceStorage("saved.lance")
    source = project.source({"user": [1], "ts": hours(1), "value": [10]})
    project.apply(view_of(source), storage.to_data_source())
    with client_of(project) as client:
        pushed = entities(2, user=[2], value=[20]).rename(columns={"event_timestamp": "ts"})
        client.write_to_offline_store("stats", pushed)
        job = client.get_historical_features(entities(5, 5, user=[1, 2]), ["stats:value"])
        saved = client.create_saved_dataset(job, "saved", storage)
        assert saved.to_df()["value"].tolist() == [10, 20]
