"""Writing through each kind of catalog, with pylance's own catalogs as the judge."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lance
import lance.namespace
import pyarrow as pa
import pytest
from lance_namespace import CreateNamespaceRequest, ListNamespacesRequest, ListTablesRequest

import pennon
from support.commits import ids_of, judged, operations, rows
from support.remote.catalogs import MockPolaris, MockRest, open_table, write_catalog
from support.remote.loopback import Reply
from support.remote.writable_store import WRONG_ANSWERS, WritableStore, spoil

MANAGED = {"table_version_tracking_enabled": "true"}
ITEMS = {"namespace": "shop", "table": "items"}


@pytest.fixture(
    params=["dir", "dir on S3", "rest", "rest with managed versions", "mock", "polaris"]
)
def catalog(request, tmp_path):
    root = tmp_path / "root"
    if request.param == "dir":
        yield pennon.Catalog("dir", root=root)
    elif request.param == "dir on S3":
        with WritableStore(root) as store:
            yield pennon.Catalog("dir", root="s3://tables/root", storage_options=store.s3_options)
    elif request.param in ("mock", "polaris"):
        with (MockRest if request.param == "mock" else MockPolaris)({}) as server:
            server.root = str(root)
            yield server.catalog()
    else:
        properties = {"root": str(root)} | (MANAGED if "managed" in request.param else {})
        with lance.namespace.RestAdapter("dir", properties, host="127.0.0.1", port=0) as server:
            yield pennon.Catalog("rest", uri=f"http://127.0.0.1:{server.port}", allow_http=True)


def test_the_life_of_a_table_and_its_namespace(catalog):
    with pytest.raises(pennon.NotFoundError, match="no namespace 'shop'"):
        catalog.create_table("items", rows(0), namespace="shop")
    catalog.create_namespace("shop")
    catalog.create_namespace("shop", exist_ok=True)
    first = catalog.create_table("items", rows(0), namespace="shop", tag="first")
    with pytest.raises(pennon.InvalidArgumentError, match="already exists"):
        catalog.create_table("items", rows(0), namespace="shop")

    pennon.write(rows(1), catalog=catalog, mode="append", **ITEMS)
    job = pennon.begin_write(catalog=catalog, mode="append", **ITEMS)
    parts = [job.write(rows(3))]
    first.append(rows(2))
    assert ids_of(job.commit(parts)) == ids_of(job.commit(parts)) == [0, 1, 2, 3]
    pennon.write(rows(4), catalog=catalog, mode="overwrite", **ITEMS)
    restored = pennon.open(catalog=catalog, tag="first", **ITEMS).restore()
    assert (restored.table_id, restored.catalog) == (("shop", "items"), catalog)
    assert operations(first.refresh()) == ["create", *3 * ["append"], "overwrite", "restore"]
    plan = pennon.Plan.from_json(restored.scan().plan().to_json())
    assert plan.execute(0, catalog=catalog).to_arrow() == rows(0)

    with pytest.raises(pennon.InvalidArgumentError, match="not empty: it holds the table 'items'"):
        catalog.drop_namespace("shop")
    catalog.drop_table("items", namespace="shop")
    catalog.drop_table("items", namespace="shop", missing_ok=True)
    assert ids_of(catalog.create_table("items", rows(5), namespace="shop")) == [5]
    catalog.drop_table("items", namespace="shop")
    catalog.drop_namespace("shop")
    catalog.drop_namespace("shop", missing_ok=True)
    with pytest.raises(pennon.NotFoundError, match="no namespace 'shop'"):
        catalog.drop_namespace("shop")
    assert catalog.namespaces() == []


@pytest.mark.parametrize("founder", ["pennon", "pylance"])
def test_a_directory_catalog_is_shared_with_pylance(tmp_path, founder):
    catalog = pennon.Catalog("dir", root=tmp_path)
    if founder == "pennon":
        catalog.create_namespace("first")
    client = write_catalog(tmp_path)
    client.create_namespace(CreateNamespaceRequest(id=["noted"], properties={"owner": "them"}))
    manifest = lance.dataset(tmp_path / "__manifest")
    manifest.add_columns({"later": "location"})
    before = manifest.to_table().to_pylist()

    catalog.create_namespace(["shop", "ours"])
    catalog.create_table("new", rows(0), namespace="shop.ours")
    catalog.create_table("flat", rows(1))
    catalog.drop_table("items", namespace="shop")
    catalog.drop_namespace("unused")
    after = lance.dataset(tmp_path / "__manifest")
    assert (after.schema, after.metadata) == (manifest.schema, manifest.metadata)
    kept = [row for row in before if row["object_id"] not in ("shop$items", "unused")]
    assert after.to_table().to_pylist()[:-3] == kept and len(after.get_fragments()) == 1

    assert "ours" in client.list_namespaces(ListNamespacesRequest(id=["shop"])).namespaces
    assert "items" not in client.list_tables(ListTablesRequest(id=["shop"])).tables
    for name, ids in (["shop", "ours", "new"], [0, 9]), (["flat"], [1, 9]):
        lance.write_dataset(rows(9), namespace_client=client, table_id=name, mode="append")
        assert judged(open_table(catalog, name).uri) == ids


def test_a_column_of_the_manifest_that_needs_a_value_is_refused(tmp_path):
    catalog = pennon.Catalog("dir", root=tmp_path)
    catalog.create_namespace("first")
    lance.dataset(tmp_path / "__manifest").add_columns({"needed": "1"})
    with pytest.raises(pennon.SchemaMismatchError, match="needed"):
        catalog.create_namespace("second")
    assert catalog.namespaces() == ["first"]


def test_writers_race_for_the_names_of_a_directory_catalog(tmp_path):
    catalog = pennon.Catalog("dir", root=tmp_path)

    def write(i):
        catalog.create_namespace("shop", exist_ok=True)
        pennon.write(rows(i), catalog=catalog, namespace="shop", table=f"t{i % 2}", mode="append")

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(6)))
    assert sorted(ids_of(open_table(catalog, ["shop", "t1"]))) == [1, 3, 5]
    assert pa.table(pennon.open(tmp_path / "__manifest")).num_rows == 3


def test_managed_versions_are_shared_with_pylance(tmp_path):
    properties = {"root": str(tmp_path)} | MANAGED
    with lance.namespace.RestAdapter("dir", properties, host="127.0.0.1", port=0) as server:
        uri = f"http://127.0.0.1:{server.port}"
        stale = pennon.Catalog("rest", uri=uri, allow_http=True).create_table("t", rows(0))
        place = {"namespace_client": lance.namespace.RestNamespace(uri=uri), "table_id": ["t"]}
        lance.write_dataset(rows(1), mode="append", **place)
        assert ids_of(stale.append(rows(2))) == [0, 1, 2]
        assert lance.dataset(**place).to_table() == rows(0, 1, 2)
        with pytest.raises(pennon.UnsupportedError, match="manages this table's versions"):
            stale.create_branch("side")


def test_a_lost_reply_of_a_catalog_that_manages_versions(tmp_path):
    def is_commit(request):
        return request.path.endswith("version/create")

    with MockRest({}) as server:
        server.root, server.manages_versions = str(tmp_path), True
        ds = server.catalog(client_max_retries=1).create_table("t", rows(0))
        server.respond = spoil(server.route, is_commit, WRONG_ANSWERS["lost"], takes_effect=True)
        assert ids_of(ds.append(rows(1))) == [0, 1] and list(server.versions) == [1, 2]
        server.respond = lambda request: Reply(504) if is_commit(request) else server.route(request)
        with pytest.raises(pennon.OutcomeUnknownError):
            ds.append(rows(2))
    assert len(list(Path(ds.uri).glob("data/*"))) == 3
    assert not list(Path(ds.uri).glob("_versions/*.manifest"))
