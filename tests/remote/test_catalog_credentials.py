"""Catalogs over MinIO, which checks every signature. A proxy in front of it shows which keys are
used, and withdraws them."""

import json
import time

import lance.namespace
import pytest

import pennon
from support import assert_tables_equal, run_python, write_table
from support.remote.catalogs import (
    TABLES,
    MockPolaris,
    MockRest,
    generic_table,
    open_table,
    rows_of,
    write_catalog,
)
from support.remote.folder_store import refusal
from support.remote.issuers import key_id_of
from support.remote.loopback import Server, forward

ITEMS = ("shop", "items")
URI = "s3://tables/vended/items"
KEY_NAMES = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
WRONG_KEY = dict(zip(KEY_NAMES, ("wrong", "hush-wrong", "hush-token"), strict=True))


@pytest.fixture(scope="module", autouse=True)
def table(minio):
    write_table(URI, rows_of(ITEMS), storage_options=minio.options, max_rows_per_file=2)


@pytest.fixture
def store(minio):
    def respond(request):
        if key_id_of(request) in server.withdrawn:
            return refusal(400, "ExpiredToken")
        return forward(minio.url, request)

    def key_ids():
        seen = {key_id_of(request) for request in server.requests}
        server.requests.clear()
        return seen

    with Server(respond) as server:
        server.withdrawn, server.key_ids = set(), key_ids
        server.place = minio.place | {"aws_endpoint": server.url}
        yield server


@pytest.fixture
def rest(minio, store):
    """Vends a new key each time, for `seconds`."""

    def describe():
        key = minio.temporary_key()
        server.vended.append(key[0])
        server.expiry = time.time() + server.seconds
        options = dict(zip(KEY_NAMES, key, strict=True)) | store.place | server.extra
        options["expires_at_millis"] = str(int(server.expiry * 1000))
        return {"location": URI, "storage_options": options}

    with MockRest({ITEMS: describe}) as server:
        server.vended, server.seconds, server.extra = [], 3600, {}
        yield server


def set_environment(monkeypatch, options):
    for key, value in options.items():
        monkeypatch.setenv(key.upper(), value)


def assert_reads(table):
    assert_tables_equal(table.scan(), rows_of(ITEMS))


def test_pylances_catalog_on_s3_as_a_directory_and_through_its_server(minio, cli):
    root = "s3://tables/my catalog"
    properties = {f"storage.{key}": value for key, value in minio.options.items()}
    properties |= {"table_version_tracking_enabled": "true", "vend_input_storage_options": "true"}
    write_catalog(root, **properties)
    write_table(f"{root}/flat.lance", rows_of(["flat"]), storage_options=minio.options)
    properties["root"] = root
    with lance.namespace.RestAdapter("dir", properties, host="127.0.0.1", port=0) as server:
        served = pennon.Catalog("rest", uri=f"http://127.0.0.1:{server.port}", allow_http=True)
        for catalog in pennon.Catalog("dir", root=root, storage_options=minio.options), served:
            assert catalog.tables() == ["flat", "top"]
            for table_id in *TABLES, ("flat",):
                assert_tables_equal(open_table(catalog, table_id).scan(), rows_of(table_id))
        words = f"--catalog=rest:{served.location}", "--catalog-option=allow_http=true"
        assert cli("count", "shop.items", *words, "--filter=id > 0").stdout == "5\n"
        assert cli("versions", "shop.items", *words).stdout.count("\n") == 3
        assert "holds the tables" in cli("count", "shop.none", *words, status=1).stderr
    bare = pennon.Catalog("dir", root=root)
    assert_reads(open_table(bare, ITEMS, storage_options=minio.options))


def test_precedence(minio, store, rest, monkeypatch):
    def key():
        return dict(zip(KEY_NAMES, minio.temporary_key(), strict=True))

    ambient, catalogs = key(), key()
    reads = {"access_key_id": minio.key_id, "secret_access_key": minio.key}  # and no token
    set_environment(monkeypatch, ambient)
    catalog = rest.catalog(storage_options=store.place | catalogs)
    assert_reads(open_table(catalog, ITEMS, storage_options=reads))
    assert store.key_ids() == set(rest.vended)

    rest.tables[ITEMS] = {"location": URI}
    assert_reads(open_table(catalog, ITEMS, storage_options=reads))
    assert store.key_ids() == {minio.key_id}
    assert_reads(open_table(catalog, ITEMS))
    assert store.key_ids() == {catalogs["aws_access_key_id"]}
    assert_reads(open_table(rest.catalog(storage_options=store.place), ITEMS))
    assert store.key_ids() == {ambient["aws_access_key_id"]}


def test_a_key_is_replaced_before_it_is_used_past_its_time(store, rest):
    rest.seconds = 2
    table = open_table(rest.catalog(), ITEMS)
    rest.seconds, old = 3600, set(rest.vended)
    time.sleep(max(0, rest.expiry - time.time()))
    store.key_ids()
    assert_reads(table)
    assert_reads(table)
    assert store.key_ids() == {rest.vended[-1]} == set(rest.vended) - old


def test_a_withdrawn_key_is_replaced(store, rest):
    table = open_table(rest.catalog(), ITEMS)
    store.withdrawn.update(rest.vended)
    assert_reads(table)
    assert len(rest.vended) == 2


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ({"location": URI}, "no longer vends"),
        ({"location": URI + "-2", "storage_options": WRONG_KEY}, "has moved"),
        (None, "has no"),
    ],
)
def test_a_failed_renewal_is_reported(store, rest, description, message):
    table = open_table(rest.catalog(), ITEMS)
    store.withdrawn.update(rest.vended)
    rest.tables = {ITEMS: description} if description else {}
    with pytest.raises(pennon.StorageError, match=f"renewing the catalog's credentials.*{message}"):
        table.scan().to_arrow()


def test_a_split_in_another_process_gets_and_renews_its_own_keys(store, rest):
    text = open_table(rest.catalog(), ITEMS).scan().plan(splits=3).to_json(include_secrets=True)
    assert rest.vended[0] not in text and store.url not in text
    respond = store.respond

    def withdraw_at_the_first_data_file(request):
        if "/data/" in request.path and not store.withdrawn:
            store.withdrawn.update(rest.vended)
        return respond(request)

    store.respond = withdraw_at_the_first_data_file
    code = """
        import pennon, sys
        print(pennon.Plan.from_json(sys.argv[1]).execute(1).to_arrow()["id"].to_pylist())
    """
    assert run_python(code, text) == "[2, 3]\n"
    assert len(rest.vended) == 3


def test_polaris_vends_under_icebergs_names(minio, store):
    key = minio.temporary_key()
    names = ("s3.access-key-id", "s3.secret-access-key", "s3.session-token")
    config = dict(zip(names, key, strict=True))
    config |= {"s3.endpoint": store.url, "client.region": minio.region}
    wrong = dict.fromkeys(names, "wrong")
    configs = [("s3://", wrong), (URI + "/", config), ("s3://tables", wrong), (URI + "-2/", wrong)]
    reply = generic_table(URI)
    reply["storage-access-configs"] = [{"prefix": p, "config": c} for p, c in configs]
    with MockPolaris({ITEMS: reply}) as server:
        assert_reads(open_table(server.catalog(storage_options={"allow_http": "true"}), ITEMS))
    assert store.key_ids() == {key[0]}
    assert server.requests[-1].headers["Polaris-Generic-Table-Access-Delegation"]
    assert not any("hush-token" in str(request.headers) for request in store.requests)


@pytest.mark.parametrize("refuses_delegation", [False, True])
def test_a_polaris_that_vends_nothing_leaves_the_users_own_key(minio, store, refuses_delegation):
    with MockPolaris({ITEMS: generic_table(URI)}) as server:
        server.refuses_delegation = refuses_delegation
        catalog = server.catalog(storage_options=minio.options | store.place)
        assert_reads(open_table(catalog, ITEMS))
    assert store.key_ids() == {minio.key_id}


def test_a_catalog_cannot_choose_a_proxy_or_a_source_of_keys(store, rest, tmp_path):
    (tmp_path / "private").write_text("hush")
    with Server(lambda _: refusal(403, "AccessDenied")) as elsewhere:
        rest.extra = {
            "proxy_url": elsewhere.url,
            "aws_container_credentials_full_uri": elsewhere.url,
            "aws_container_authorization_token_file": str(tmp_path / "private"),
        }
        assert_reads(open_table(rest.catalog(), ITEMS))
        rest.tables[ITEMS] = {"location": URI, "storage_options": store.place | rest.extra}
        with pytest.raises(pennon.StorageError):
            open_table(rest.catalog(), ITEMS)
    assert elsewhere.requests == []


def test_an_endpoint_that_a_catalog_names_gets_only_its_keys(
    minio, store, rest, monkeypatch, tmp_path
):
    set_environment(monkeypatch, {name: minio.options[name] for name in KEY_NAMES[:2]})
    rest.tables[ITEMS] = {"location": URI, "storage_options": store.place}
    with pytest.raises(pennon.StorageError):
        open_table(rest.catalog(), ITEMS)
    assert_reads(open_table(rest.catalog(), ITEMS, storage_options={"endpoint": minio.url}))

    profiles = tmp_path / "credentials"
    profiles.write_text(
        f"[default]\naws_access_key_id={minio.key_id}\naws_secret_access_key={minio.key}\n"
    )
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(profiles))
    rest.tables[ITEMS]["storage_options"] = store.place | {"aws_session_token": "half a key"}
    with pytest.raises(pennon.Error):
        open_table(rest.catalog(), ITEMS)
    assert store.key_ids() <= {None}


def test_an_endpoint_that_a_plan_names_gets_no_keys_from_here(minio, store, rest, monkeypatch):
    keys = {name: minio.options[name] for name in KEY_NAMES[:2]}
    set_environment(monkeypatch, keys)
    rest.tables[ITEMS] = {"location": URI}
    catalog = rest.catalog(storage_options=store.place)
    described = json.loads(open_table(catalog, ITEMS).scan().plan().to_json())
    store.key_ids()
    described["catalog"]["options"]["storage.use_ambient_credentials"] = "true"
    plan = pennon.Plan.from_json(json.dumps(described))
    with pytest.raises(pennon.StorageError):
        plan.execute()
    diverted = pennon.Plan.from_json(json.dumps(described | {"storage_options": store.place}))
    with pytest.raises(pennon.InvalidArgumentError, match="aws_endpoint would decide who is sent"):
        diverted.execute(catalog=rest.catalog(storage_options=minio.options))
    assert store.key_ids() <= {None}

    for query in (
        plan.execute(storage_options={"aws_endpoint": store.url}),
        plan.execute(catalog=catalog),
        diverted.execute(catalog=catalog, storage_options=store.place),
    ):
        assert_tables_equal(query, rows_of(ITEMS))
