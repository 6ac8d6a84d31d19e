"""Catalogs that pylance writes, read as directories and through pylance's own REST server. Where
all kinds must behave alike, a mock of Polaris serves the same tables."""

import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import lance
import lance.namespace
import pyarrow as pa
import pytest
from lance_namespace import DeclareTableRequest, DeregisterTableRequest, DropTableRequest

import pennon
from pennon.polars import scan_lance
from support import ROOT, assert_tables_equal, run_python, write_table
from support.command import arrow_table, json_rows, message_of
from support.remote.catalogs import (
    TABLES,
    MockPolaris,
    generic_table,
    open_table,
    rows_of,
    write_catalog,
)

ITEMS, NESTED = TABLES[1], TABLES[3]
MANAGED = {"table_version_tracking_enabled": "true"}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("catalog")
    client = write_catalog(folder, **MANAGED)
    items = lance.dataset(namespace_client=client, table_id=list(ITEMS))
    items.tags.create("first", 1)
    lance.write_dataset(rows_of(["dev"], 1), items.create_branch("dev", 1), mode="overwrite")
    return folder


@pytest.fixture(scope="module", params=["dir", "rest", "rest with managed versions", "polaris"])
def catalog(request, root):
    directory = pennon.Catalog("dir", root=root)
    if request.param == "dir":
        yield directory
    elif request.param == "polaris":
        tables = {key: generic_table(open_table(directory, key).uri) for key in TABLES[1:]}
        tables["shop", "soon"] = generic_table(str(root / "nothing"))
        with MockPolaris(tables) as server:
            yield server.catalog()
    else:
        properties = {"root": str(root)} | (MANAGED if "managed" in request.param else {})
        with lance.namespace.RestAdapter("dir", properties, host="127.0.0.1", port=0) as server:
            yield pennon.Catalog("rest", uri=f"http://127.0.0.1:{server.port}", allow_http=True)


def test_each_name_leads_to_its_own_table(catalog):
    for table_id in TABLES[catalog.kind == "polaris" :]:
        table = open_table(catalog, table_id)
        assert (table.catalog, table.table_id, table.version) == (catalog, table_id, 2)
        assert_tables_equal(table.scan(), rows_of(table_id))


def test_pins(catalog):
    table = pennon.open(catalog=catalog, namespace="shop", table="items")
    versions = table.versions()
    assert [(entry["version"], entry["rows"]) for entry in versions] == [(1, 3), (2, 6)]
    for pin in {"version": 1}, {"tag": "first"}, {"as_of": versions[0]["timestamp"]}:
        assert_tables_equal(open_table(catalog, ITEMS, **pin).scan(), rows_of(ITEMS, 1))
    for pin in {}, {"version": 2}:
        assert_tables_equal(
            open_table(catalog, ITEMS, branch="dev", **pin).scan(), rows_of(["dev"], 1)
        )
    with pytest.raises(pennon.NotFoundError, match="no version 9; its versions are: 1, 2"):
        open_table(catalog, ITEMS, version=9)


def test_listings(catalog):
    has_root_tables = catalog.kind != "polaris"
    assert catalog.namespaces() == ["shop", "unused"][: 1 + has_root_tables]
    assert catalog.tables() == ["top"][:has_root_tables]
    assert catalog.namespaces("shop") == ["eu.west"]
    assert catalog.tables("shop") == ["a$b", "items", "soon"]
    assert catalog.tables(NESTED[:-1]) == [NESTED[-1]]
    assert catalog.namespaces(NESTED[:-1]) == []


@pytest.mark.parametrize(
    ("table_id", "message"),
    [
        (
            ("shop", "item"),
            "no table 'shop.item'; 'shop' holds the tables: a.b, items, soon; and the namespaces",
        ),
        (("shops", "items"), "no namespace 'shops'; its root holds .*the namespaces: shop"),
        (("shop", "eu", "items"), "no namespace 'shop.eu'; 'shop' holds"),
        (("shop", "eu.west"), "no table 'shop.`eu.west`'"),
        (("shop$items",), "no table 'shop.items'; its root"),
        (("shop", "a", "b"), "no namespace 'shop.a'"),
        (("shop", "soon"), "table 'shop.soon': it is declared, but has no data yet"),
    ],
)
def test_a_miss_says_what_there_is(catalog, table_id, message):
    with pytest.raises(pennon.NotFoundError, match=message):
        open_table(catalog, table_id)


def test_an_unknown_namespace_is_not_an_empty_one(catalog):
    with pytest.raises(pennon.NotFoundError, match="no namespace 'shop.us'"):
        catalog.tables("shop.us")


def test_threads_share_a_catalog(catalog):
    wanted = TABLES[1:] * 4
    with ThreadPoolExecutor(6) as pool:
        read = pool.map(lambda key: pa.table(open_table(catalog, key).scan()), wanted)
        assert list(read) == [rows_of(key) for key in wanted]


def test_a_plan_names_its_catalog_and_runs_elsewhere(catalog):
    table = open_table(catalog, NESTED, version=1)
    plan = table.scan().plan(splits=2)
    text = plan.to_json()
    described = json.loads(text)
    jsonschema.validate(described, json.loads((ROOT / "docs/plan.schema.json").read_text()))
    assert (described["catalog"]["kind"], tuple(described["table_id"])) == (catalog.kind, NESTED)
    by_path = pennon.open(table.uri, version=1).scan().plan(splits=2)
    assert described["scan_id"] == json.loads(by_path.to_json())["scan_id"]
    assert pennon.Plan.from_json(text).to_json() == text
    assert f"of {catalog.kind}:{catalog.location}" in plan.explain()

    query = pennon.Plan.from_json(text).execute(catalog=catalog)
    for thing in query, table.scan(), plan.execute():
        assert_tables_equal(pickle.loads(pickle.dumps(thing)), rows_of(NESTED, 1))
    code = """
        import pickle, sys
        table, plan = pickle.loads(bytes.fromhex(sys.argv[1]))
        print(table.version, table.catalog.kind, len(plan.splits), plan.execute(0).schema.names)
    """
    printed = run_python(code, pickle.dumps((table, plan)).hex())
    assert printed == f"1 {catalog.kind} {len(plan.splits)} ['id', 'name']\n"


def test_a_flat_directory(tmp_path):
    names = ["50%41", "a b", "gone", "items"]
    for name in names:
        write_table(tmp_path / f"{name}.lance", rows_of([name]))
    client = lance.namespace.DirectoryNamespace(root=str(tmp_path), manifest_enabled="false")
    client.deregister_table(DeregisterTableRequest(id=["gone"]))
    client.declare_table(DeclareTableRequest(id=["soon"]))
    (tmp_path / "empty.lance").mkdir()
    (tmp_path / "file.lance").touch()
    write_table(tmp_path / "inner/deep.lance", rows_of(["deep"]))

    catalog = pennon.Catalog("dir", root=tmp_path)
    assert (catalog.namespaces(), catalog.tables()) == ([], ["50%41", "a b", "items", "soon"])
    for name in "50%41", "a b", "items":
        assert_tables_equal(pennon.open(catalog=catalog, table=name).scan(), rows_of([name]))
    for name in "gone", "empty", "file", "inner/deep":
        with pytest.raises(pennon.NotFoundError, match="holds the tables: 50%41, a b, items, soon"):
            pennon.open(catalog=catalog, table=name)
    with pytest.raises(pennon.NotFoundError, match="declared, but has no data"):
        pennon.open(catalog=catalog, table="soon")
    with pytest.raises(pennon.NotFoundError, match="has no table"):
        pennon.open(catalog=pennon.Catalog("dir", root=tmp_path / "inner"), table="../items")
    with pytest.raises(pennon.NotFoundError, match="no catalog at .*nowhere: no such directory"):
        pennon.open(catalog=pennon.Catalog("dir", root=tmp_path / "nowhere"), table="items")


def test_the_manifest_and_the_listing_are_merged_and_read_anew(root, tmp_path):
    copy = shutil.copytree(root, tmp_path / "copy")
    catalog = pennon.Catalog("dir", root=copy)
    plan = open_table(catalog, ITEMS).scan().plan().to_json()
    write_table(copy / "flat.lance", rows_of(["flat"]))
    lance.namespace.DirectoryNamespace(root=str(copy)).drop_table(DropTableRequest(id=list(ITEMS)))
    assert (catalog.tables(), catalog.tables("shop")) == (["flat", "top"], ["a$b", "soon"])
    assert pennon.Catalog("dir", root=copy, dir_listing_enabled=False).tables() == ["top"]
    assert pennon.Catalog("dir", root=copy, manifest_enabled=False).namespaces() == []
    with pytest.raises(pennon.NotFoundError, match="has no table 'shop.items'"):
        pennon.Plan.from_json(plan).execute()


def write_manifest(root, locations):
    columns = {"object_id": list(locations), "object_type": ["table"] * len(locations)}
    columns["location"] = pa.array(locations.values(), pa.string())
    return write_table(root / "__manifest", columns, max_rows_per_file=4500)


def test_a_long_manifest_with_deletions_and_without_escapes(tmp_path):
    write_table(tmp_path / "data", rows_of(["data"]))
    names = [f"t{i:04}%24" for i in range(5000)]
    write_manifest(tmp_path, dict.fromkeys(names, "data")).delete(f"object_id = '{names[4200]}'")
    catalog = pennon.Catalog("dir", root=tmp_path)
    assert catalog.tables() == names[:4200] + names[4201:]
    assert_tables_equal(pennon.open(catalog=catalog, table=names[-1]).scan(), rows_of(["data"]))


def test_a_location_stays_below_the_root(tmp_path):
    outside = tmp_path / "outside"
    write_table(outside, rows_of(["outside"]))
    locations = {"up": "../outside", "through": "a/../../outside", "absolute": str(outside)}
    write_manifest(tmp_path / "root", locations | {"null": None, "uri": outside.as_uri()})
    catalog = pennon.Catalog("dir", root=tmp_path / "root")
    for name in *locations, "null":
        with pytest.raises(pennon.CorruptError, match="does not stay below"):
            pennon.open(catalog=catalog, table=name)
    with pytest.raises(pennon.NotFoundError, match="no Lance table at .*/root/file:"):
        pennon.open(catalog=catalog, table="uri")


@pytest.mark.parametrize(
    "metadata",
    [{"lance.namespace.manifest.reader_feature_flags": "3"}, {"table_version_management": "true"}],
)
def test_a_manifest_that_means_more_than_we_know_is_refused(tmp_path, metadata):
    write_manifest(tmp_path, {"t": "t"}).update_metadata(metadata)
    with pytest.raises(pennon.UnsupportedError, match="__manifest") as caught:
        pennon.Catalog("dir", root=tmp_path).tables()
    assert caught.value.reason == "feature_flag"


def test_a_manifest_of_another_shape_is_refused(tmp_path):
    write_table(tmp_path / "__manifest", {"object_id": [1]})
    with pytest.raises(pennon.CorruptError, match="no column of strings named 'object_id'"):
        pennon.Catalog("dir", root=tmp_path).tables()


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("hive", {}, "the kinds are: dir, rest, polaris"),
        ("dir", {}, "needs the option root"),
        ("dir", {"root": ".", "token": "hush"}, "no option 'token'; its options include: root,"),
        ("dir", {"root": ".", "manifest_enabled": "hush"}, "must be true or false"),
        ("dir", {"root": "s3://tables/x?hush"}, "no user, password or query"),
        ("rest", {"uri": "http://me:hush@127.0.0.1:1"}, "no user, password or query"),
        ("rest", {"uri": "file:///hush"}, "must start with https://"),
        ("rest", {"uri": "https://127.0.0.1:1", "aws_region": "hush"}, "no option 'aws_region'"),
        ("rest", {"uri": "https://127.0.0.1:1", "credential": "hush"}, "CLIENT_ID:CLIENT_SECRET"),
        ("rest", {"uri": "https://127.0.0.1:1", "credential": "a:b", "token": "c"}, "not both"),
        ("rest", {"uri": "https://127.0.0.1:1", "tls.assert_hostname": "no"}, "needs tls.ssl_ca"),
        ("dir", {"root": ".", "dynamic_context_provider.impl": "hush"}, "is not run"),
        ("dir", {"root": ".", "credential_vendor.enabled": "true"}, "wider rights"),
        ("polaris", {"uri": "https://127.0.0.1:1"}, "needs the option warehouse"),
    ],
)
def test_wrong_options(kind, options, message):
    with pytest.raises(pennon.Error, match=message) as caught:
        pennon.Catalog(kind, **options)
    assert "hush" not in str(caught.value)


def test_lances_other_properties_of_a_directory(root):
    flags = """inline_optimization_enabled table_version_tracking_enabled ops_metrics_enabled
        dir_listing_to_manifest_migration_enabled vend_input_storage_options manifest_enabled"""
    options = dict.fromkeys(flags.split(), "yes") | {"credential_vendor.enabled": "false"}
    options |= {"commit_retries": 3, "vend_input_storage_options_refresh_interval_millis": 9}
    assert pennon.Catalog("dir", root=root, **options).namespaces() == ["shop", "unused"]


def test_wrong_calls(root):
    catalog = pennon.Catalog("dir", root=root)
    for name in "", ".", "..", "a\nb", "a\x1fb", "a\0b":
        with pytest.raises(pennon.InvalidArgumentError, match="name"):
            pennon.open(catalog=catalog, namespace=[name], table="items")
    for wrong in {}, {"table": "top"}, {"catalog": catalog}, {"uri": root, "catalog": catalog}:
        with pytest.raises(TypeError, match="either a uri, or a catalog and a table"):
            pennon.open(**wrong)
    with pytest.raises(TypeError, match="must be a pennon.Catalog"):
        pennon.open(catalog="dir", table="top")


def test_a_relative_root_is_settled_at_once(root, tmp_path, monkeypatch):
    monkeypatch.chdir(root)
    catalog = pennon.Catalog("dir", root=".")
    monkeypatch.chdir(tmp_path)
    assert catalog.tables() == pickle.loads(pickle.dumps(catalog)).tables() == ["top"]
    assert repr(catalog) == f"<pennon.Catalog dir {str(root)!r}>"


def test_an_engine_reads_a_table_by_name(root):
    name = {"catalog": pennon.Catalog("dir", root=root), "namespace": "shop", "table": "items"}
    assert scan_lance(**name, tag="first").collect()["id"].to_list() == [0, 1, 2]


def test_the_command(root, cli, tmp_path):
    spec = f"--catalog=dir:{root}"
    assert cli("ls", spec).stdout == "name,kind\nshop,namespace\nunused,namespace\ntop,table\n"
    listed = json_rows(cli("ls", spec, "shop.`eu.west`", "--format", "jsonl"))
    assert listed == [{"name": NESTED[-1], "kind": "table"}]
    name = f"shop.`eu.west`.`{NESTED[-1].replace('`', '``')}`"
    assert_tables_equal(arrow_table(cli, "scan", name, spec), rows_of(NESTED))
    assert cli("count", "shop.items", spec, "--tag", "first").stdout == "3\n"
    (tmp_path / "plan.json").write_text(cli("plan", "shop.items", spec).stdout)
    assert_tables_equal(arrow_table(cli, "run", tmp_path / "plan.json"), rows_of(ITEMS))

    assert "holds the tables: a$b, items" in message_of(cli("count", "shop.x", spec, status=1))
    for arguments, message in [
        (["ls"], "--catalog"),
        (["ls", "--catalog", root], "dir:PATH"),
        (["ls", "--catalog", "https://hush@127.0.0.1:1"], "rest:URL"),
        (["ls", spec, "--catalog-option", "hush"], "KEY=VALUE"),
        (["ls", spec, "`shop"], "backticks"),
        (["ls", spec, "shop."], "empty"),
        (["count", "top", "--catalog-option", "a=b"], "needs --catalog"),
    ]:
        printed = message_of(cli(*arguments, status=2))
        assert message in printed and "hush" not in printed
