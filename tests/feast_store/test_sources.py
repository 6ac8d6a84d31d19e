"""Sources and formats: their arguments, what they store in the registry, and how they connect."""

import json
import pickle

import lance
import pyarrow as pa
import pytest
from feast import FeatureService, FileSource, PushSource, table_format
from feast.credentials import ConnectionRef
from feast.data_source import DataSource
from feast.infra.data_sources.contrib.lance import LanceSource as FeastLanceSource
from feast.protos.feast.core.DataSource_pb2 import DataSource as DataSourceProto
from feast.repo_config import FeastConfigError
from google.protobuf import text_format
from projects import doubling, entities, hours, values, view_of

import pennon
from pennon.feast import LanceFormat, LanceOfflineStore, LanceSource
from support import ROOT
from support.remote.catalogs import CREDENTIAL, MockPolaris, MockRest, generic_table
from support.remote.folder_store import buckets_in
from support.remote.loopback import Server

STORED = {
    "by_uri": LanceSource(uri="s3://lake/größe.lance", timestamp_field="ts"),
    "by_version": LanceSource(uri="items.lance", name="items", version=3, branch="trial"),
    "by_catalog": LanceSource(
        catalog="lake",
        namespace="shop.eu",
        table="items",
        tag="candidate",
        timestamp_field="ts",
        created_timestamp_column="created",
        field_mapping={"id": "item_id"},
        description="Items",
        tags={"team": "search"},
        owner="search",
        connection_ref=ConnectionRef("env", "AWS_"),
    ),
}


@pytest.mark.parametrize("name", STORED)
def test_the_stored_form_never_changes(name):
    golden = (ROOT / f"tests/golden/feast/source_{name}.v1.txtpb").read_text()
    stored = text_format.Parse(golden, DataSourceProto())
    assert DataSource.from_proto(stored) == STORED[name]
    written = STORED[name].to_proto()
    written.ClearField("meta")
    assert written == stored


@pytest.mark.parametrize(
    ("stored", "error", "message"),
    [
        (b'{"format_version": 2, "uri": "a"}', pennon.UnsupportedError, "format version 2"),
        (b'{"format_version": 1, "uri": "a", "as_of": 5}', pennon.UnsupportedError, "'as_of'"),
        (b'{"format_version": 1, "uri": "a", "version": 0}', ValueError, "1 or more"),
        (b"[]", ValueError, "damaged"),
        (b"\xff", ValueError, "damaged"),
    ],
)
def test_an_entry_that_is_not_understood_is_refused(stored, error, message):
    proto = STORED["by_uri"].to_proto()
    proto.custom_options.configuration = stored
    with pytest.raises(error, match=message):
        DataSource.from_proto(proto)


@pytest.mark.parametrize("pin", [{}, {"version": 3}, {"tag": "candidate"}])
def test_formats_round_trip(project, pin):
    given = LanceFormat(catalog="lake", namespace="shop", **pin)
    mirrored = {f"lance.{key}": str(value) for key, value in pin.items()}
    assert given.properties == {"lance.catalog": "lake", "lance.namespace": "shop"} | mirrored
    source = LanceSource(table="items", table_format=given, timestamp_field="ts")
    assert source == LanceSource(
        catalog="lake", namespace="shop", table="items", timestamp_field="ts", **pin
    )
    registered = project.apply(source).get_data_source("lake.shop.items")
    assert (registered.version, registered.tag) == (pin.get("version"), pin.get("tag"))
    lance_type = table_format.TableFormatType.LANCE
    for copy in (
        registered.table_format,
        pickle.loads(pickle.dumps(source)).table_format,
        table_format.create_table_format(lance_type, catalog="lake", namespace="shop", **pin),
        table_format.table_format_from_dict(given.to_dict()),
        table_format.table_format_from_json(json.dumps(given.to_dict())),
        table_format.table_format_from_proto(given.to_proto()),
    ):
        assert type(copy) is LanceFormat
        assert copy.to_dict() == given.to_dict()


def test_a_pin_in_the_properties_alone_is_kept():
    pinned = LanceFormat(properties={"lance.version": "7", "branch": "trial"})
    source = LanceSource(uri="a", table_format=pinned)
    assert (source.version, source.branch) == (7, "trial")
    assert LanceSource(uri="a", table_format=source.table_format) == source


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either a uri or a table"),
        ({"uri": "a", "catalog": "c", "table": "t"}, "either a uri or a table"),
        ({"table": "t"}, "needs a catalog"),
        ({"uri": "a", "namespace": "n"}, "no catalog and no namespace"),
        ({"uri": ""}, "uri is empty"),
        ({"uri": "a", "tag": ""}, "tag is empty"),
        ({"uri": "a", "version": 0}, "1 or more"),
        ({"uri": "a", "version": "3"}, "version must be int"),
        ({"uri": "a", "version": True}, "version must be int"),
        ({"uri": "a", "version": 1, "tag": "t"}, "give it alone"),
        ({"uri": "a", "tag": "t", "table_format": LanceFormat(version=2)}, "give it alone"),
        ({"uri": "a", "version": 1, "table_format": LanceFormat(version=2)}, "both 1 and 2"),
        ({"uri": "a", "table_format": LanceFormat(properties={"token": "hush"})}, "'token'"),
        ({"uri": "a", "table_format": table_format.DeltaFormat()}, "must be a LanceFormat"),
        ({"uri": "https://me:hush@host/a"}, "would be stored in the registry"),
        ({"uri": "az://box/a?sig=hush"}, "would be stored in the registry"),
    ],
)
def test_wrong_arguments(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message) as raised:
        LanceSource(**arguments)
    assert "hush" not in str(raised.value)


def test_an_error_leaves_out_the_credentials_in_a_default_name(project):
    source = FeastLanceSource(uri="unknown://me:hush@lake/stats", timestamp_field="ts")
    config = project.store.config
    with pytest.raises(pennon.Error, match="the source 'unknown://lake/stats'") as raised:
        LanceOfflineStore().get_table_column_names_and_types_from_data_source(config, source)
    assert "hush" not in str(raised.value)


def test_the_format_refuses_wrong_pins():
    with pytest.raises(ValueError, match=">= 1"):
        LanceFormat(version=0)
    with pytest.raises(ValueError, match="not both"):
        LanceFormat(version=1, tag="candidate")


def two_versions(project, name="stats"):
    project.write({"user": [1], "ts": hours(1), "value": [10]}, name).tags.create("first", 1)
    return project.write({"user": [1], "ts": hours(2), "value": [20]}, name, mode="append")


def test_applying_again_changes_the_pin_and_the_kind_of_source(project):
    two_versions(project)
    parquet = FileSource(name="stats", path="stats.parquet", timestamp_field="ts")
    project.apply(parquet, view_of(parquet))
    for pin, expected in ({"version": 1}, 10), ({}, 20), ({"tag": "first"}, 10):
        source = project.source(**pin)
        store = project.apply(source, view_of(source))
        assert store.get_data_source("stats") == source
        assert values(store, entities(5, user=[1])) == [expected]


def test_a_branch(project):
    branch = two_versions(project).create_branch("trial", 1)
    lance.write_dataset(
        pa.table({"user": [1], "ts": hours(3), "value": [30]}), branch, mode="append"
    )
    store = project.apply(view_of(project.source(branch="trial")))
    assert values(store, entities(2, 5, user=[1, 1])) == [10, 30]


def test_an_unknown_pin_names_the_source_and_what_exists(project):
    two_versions(project)
    store = project.apply(view_of(project.source(tag="second")))
    with pytest.raises(pennon.NotFoundError, match=r"the source 'stats'.*second.*first"):
        store.get_historical_features(entities(5, user=[1]), ["stats:value"])


def test_sources_share_a_catalog_whose_secrets_stay_out_of_the_registry(project, monkeypatch):
    location = two_versions(project).uri
    tables = {("shop", name): generic_table(f"file://{location}") for name in ("a", "b")}
    monkeypatch.setenv("POLARIS_CREDENTIAL", CREDENTIAL)
    with MockPolaris(tables) as server:
        options = server.options | {"type": "polaris", "credential": "${POLARIS_CREDENTIAL}"}
        project.configure(catalogs={"lake": options})
        place = {"catalog": "lake", "namespace": "shop", "timestamp_field": "ts"}
        store = project.apply(
            view_of(LanceSource(table="a", tag="first", **place), "old"),
            view_of(LanceSource(table="b", **place), "new", schema=[]),
        )
        job = store.get_historical_features(entities(5, user=[1]), ["old:value", "new:value"], True)
        assert job.to_df().loc[0, ["old__value", "new__value"]].tolist() == [10, 20]
        assert job.versions == {"lake.shop.a": 1, "lake.shop.b": 2}
        assert server.issued == 1
    registry = (project.folder / "registry.db").read_bytes()
    assert b"hush" not in registry
    assert b"127.0.0.1" not in registry
    assert "hush" not in repr(store.config.offline_store) + job.explain()


def test_an_unknown_catalog_lists_the_known(project):
    project.configure(catalogs={"lake": {"type": "dir", "root": "."}})
    with pytest.raises(pennon.NotFoundError, match="has no 'pond'; it has 'lake'"):
        LanceSource(catalog="pond", table="a").validate(project.store.config)


@pytest.mark.parametrize(
    "settings",
    [
        {"catalog": {}},
        {"catalogs": {"lake": {"type": "glue"}}},
        {"fallback": {"type": "pennon.feast.LanceOfflineStore"}},
        {"fallback": {"type": "duckdb", "stage": "hush"}},
        {"fallback": {"password": "hush"}},
        {"catalogs": {"lake": {"credential": "hush"}}},
        {"catalogs": {"lake": {"type": "rest", "credential": ["hush"]}}},
        {"storage_option": {"secret": "hush"}},
    ],
)
def test_wrong_settings(project, settings):
    project.configure(**settings, storage_options={"secret_access_key": "hush"})
    with pytest.raises(FeastConfigError) as raised:
        _ = project.store
    assert "hush" not in str(raised.value)
    assert next(iter(settings)) in str(raised.value)


@pytest.mark.parametrize("given_in", ["settings", "connection_ref"])
def test_credentials_for_storage(project, monkeypatch, engine, given_in):
    two_versions(project, "bucket/stats")
    keys = {"aws_access_key_id": "hush-id", "aws_secret_access_key": "hush-key"}
    with Server(buckets_in(project.folder)) as server:
        options = {"aws_endpoint": server.url, "aws_region": "eu-west-1", "allow_http": True}
        if given_in == "settings":
            options, reference = options | keys, None
        else:
            reference = ConnectionRef("vault", "lake")
            monkeypatch.setattr("feast.credentials.resolve_credentials", lambda _: keys)
        project.configure(storage_options=options)
        source = project.source(uri="s3://bucket/stats.lance", connection_ref=reference)
        job = project.apply(view_of(source, tags=engine)).get_historical_features(
            entities(5, user=[1]), ["stats:value"]
        )
        assert job.to_df()["value"].tolist() == [20]
        assert all("hush-id" in request.headers["Authorization"] for request in server.requests)
        assert "hush" not in job.explain()
    assert b"hush" not in (project.folder / "registry.db").read_bytes()


def test_feasts_own_sources_are_read(project):
    location = two_versions(project).uri
    with MockRest({("shop", "stats"): {"location": location}}) as server:
        project.configure(catalogs={"lake": {"type": "rest", **server.options}})
        places = {
            "by_uri": {"uri": "stats.lance", "table_format": LanceFormat(version=1)},
            "by_own_catalog": {
                "table": "stats",
                "namespace_impl": "dir",
                "namespace_properties": {"root": str(project.folder)},
            },
            "by_our_catalog": {
                "table": "stats",
                "namespace_impl": "rest",
                "table_format": LanceFormat("lake", "shop", tag="first"),
            },
        }
        sources = [FeastLanceSource(name=n, timestamp_field="ts", **p) for n, p in places.items()]
        store = project.apply(*(view_of(source, source.name, schema=[]) for source in sources))
        for source in sources:
            store._get_provider().validate_data_source(store.config, source)
        job = store.get_historical_features(
            entities(5, user=[1]), [f"{n}:value" for n in places], True
        )
        assert job.to_df().iloc[0, 2:].tolist() == [10, 20, 10]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (
            {"uri": "stats.lance", "storage_options": {"region": "x", "session_token": "hush"}},
            "store session_token in",
        ),
        (
            {
                "table": "stats",
                "namespace_impl": "dir",
                "namespace_properties": {"root": ".", "storage.session_token": "hush"},
            },
            "store storage.session_token in",
        ),
        ({"uri": "unknown://me:hush@lake/stats"}, "store the credentials in its uri in"),
        (
            {
                "table": "stats",
                "namespace_impl": "unknown",
                "namespace_properties": {"uri": "unknown://me:hush@lake"},
            },
            "store uri in",
        ),
        ({"uri": "a", "table_format": LanceFormat(properties={"token": "hush"})}, "'token'"),
    ],
)
def test_feasts_own_source_is_refused_if_it_would_store_a_secret(project, arguments, named):
    two_versions(project)
    store, source = project.apply(), FeastLanceSource(timestamp_field="ts", **arguments)
    view = view_of(source)
    for attempt in (
        lambda: store._get_provider().validate_data_source(store.config, source),
        lambda: store.apply(source),
        lambda: store.apply(PushSource(name="pushed", batch_source=source)),
        lambda: store.apply([view], skip_feature_view_validation=True),
        lambda: store.apply(doubling(view)),
        lambda: store.apply(FeatureService(name="service", features=[view])),
    ):
        with pytest.raises(ValueError, match=named) as raised:
            attempt()
        assert "hush" not in str(raised.value)
    store.apply([])
    assert b"hush" not in (project.folder / "registry.db").read_bytes()


def test_one_uri_on_two_servers_is_two_tables(project):
    two_versions(project, "east/bucket/stats")
    project.write({"user": [1], "ts": hours(1), "value": [99]}, "west/bucket/stats")
    east, west = (Server(buckets_in(project.folder / name)) for name in ("east", "west"))
    with east, west:
        views = []
        for name, server in ("west", west), ("east", east):
            options = {"endpoint": server.url, "allow_http": "true", "skip_signature": "true"}
            place = {"uri": "s3://bucket/stats.lance", "storage_options": options}
            views.append(view_of(FeastLanceSource(name=name, timestamp_field="ts", **place), name))
        store, asked = project.apply(*views), entities(5, user=[1])
        job = store.get_historical_features(asked, ["west:value", "east:value"], True)
        assert job.to_df().iloc[0, 2:].tolist() == [99, 20]


def test_feasts_own_source_cannot_be_replaced_in_one_step(project):
    """The manual tells of this fault of Feast's, for as long as it lasts."""
    two_versions(project)
    theirs = FeastLanceSource(name="stats", uri="stats.lance", timestamp_field="ts")
    project.apply(theirs, view_of(theirs))
    with pytest.raises(TypeError, match="Comparisons should only involve"):
        project.apply(project.source(), view_of(project.source()))
