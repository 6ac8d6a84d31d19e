"""What no real server can be made to do, against mocks: OAuth, pages, staged versions, faults."""

import itertools
import json
import shutil
import ssl
import time
from concurrent.futures import ThreadPoolExecutor

import lance
import pytest

import pennon
from support import assert_tables_equal, write_table
from support.command import arrow_table, message_of
from support.remote.catalogs import (
    CREDENTIAL,
    MockPolaris,
    MockRest,
    generic_table,
    json_reply,
    open_table,
    rows_of,
)
from support.remote.issuers import make_certificate
from support.remote.loopback import Reply, Server, refusing_url

ITEMS = ("shop", "items")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables") / "my items"
    for version in 1, 2, 3:
        write_table(folder, rows_of(ITEMS, version), mode="overwrite" if version > 1 else "create")
    return folder


@pytest.fixture
def rest(path):
    with MockRest({ITEMS: {"location": str(path)}}) as server:
        yield server


@pytest.fixture
def polaris(path):
    with MockPolaris({ITEMS: generic_table(path.as_uri())}) as server:
        yield server


@pytest.fixture(params=["rest", "polaris"])
def server(request):
    return request.getfixturevalue(request.param)


def failure_of(catalog, error=pennon.StorageError, **pin):
    with pytest.raises(error) as caught:
        open_table(catalog, ITEMS, **pin)
    assert "hush" not in str(caught.value)
    return str(caught.value)


def test_a_token_is_fetched_once_and_again_when_it_is_withdrawn(server):
    server.needs_token = True
    catalog = server.catalog(credential=CREDENTIAL)
    assert server.requests == []
    for issued in 1, 2:
        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(lambda _: open_table(catalog, ITEMS).version, range(8))) == {3}
        assert server.issued == issued
        server.valid.clear()


def test_a_token_is_not_used_past_its_time(polaris):
    polaris.lifetime = 1
    catalog = polaris.catalog(realm="north")
    open_table(catalog, ITEMS)
    time.sleep(1.1)
    open_table(catalog, ITEMS)
    signing_in, _, _, last = polaris.requests
    assert last.headers["Authorization"] == "Bearer hush-token-2"
    assert signing_in.form["scope"] == "PRINCIPAL_ROLE:ALL"
    assert {request.headers["Polaris-Realm"] for request in polaris.requests} == {"north"}


def test_another_token_server_gets_the_credential_and_nothing_else(rest):
    rest.needs_token = True
    with Server(rest.issue_token) as issuer:
        options = {"credential": CREDENTIAL, "oauth2_server_uri": issuer.url, "scope": "read all"}
        open_table(rest.catalog(api_key="hush-key", headers={"X-Team": "a"}, **options), ITEMS)
    (asked,), (described,) = issuer.requests, rest.requests
    assert asked.form["scope"] == "read all"
    assert not {"x-api-key", "X-Team"} & set(asked.headers)
    assert (described.headers["x-api-key"], described.headers["X-Team"]) == ("hush-key", "a")


def test_refusals_do_not_repeat_secrets(server):
    server.needs_token = True
    assert "HTTP 401 invalid_client" in failure_of(server.catalog(credential="reader:hush-wrong"))
    for options in {"token": "hush-1"}, {"headers": {"Authorization": "Bearer hush-2"}}:
        assert "HTTP 401; check" in failure_of(server.catalog(credential=None, **options))
    assert "HTTP 401: not let in with nothing" in failure_of(server.catalog(credential=None))
    server.respond = lambda request: (
        server.route(request) if request.path == server.token_path else server.failure(401, "no")
    )
    assert "HTTP 401: no" in failure_of(server.catalog(credential=CREDENTIAL))
    assert server.issued == 2


def test_secrets_stay_out_of_plans_unless_asked_for(server, cli, tmp_path):
    server.needs_token = True
    catalog = server.catalog(
        credential=CREDENTIAL,
        headers={"region": "hush-header"},
        storage_options={"aws_region": "eu-west-1", "aws_secret_access_key": "hush-key"},
    )
    table = open_table(catalog, ITEMS)
    plan = table.scan().plan()
    for shown in repr(catalog), repr(table), repr(plan), plan.explain(), plan.to_json():
        assert "hush" not in shown
    assert json.loads(plan.to_json())["catalog"]["options"]["storage.aws_region"] == "eu-west-1"

    bare = pennon.Plan.from_json(plan.to_json())
    assert_tables_equal(bare.execute(catalog=catalog), rows_of(ITEMS, 3))
    with pytest.raises(pennon.StorageError, match="HTTP 401"):
        bare.execute()
    assert_tables_equal(pennon.Plan.from_json(plan.to_json(True)).execute(), rows_of(ITEMS, 3))

    file = tmp_path / "plan.json"
    file.write_text(plan.to_json())
    options = server.options | {"credential": CREDENTIAL}
    words = [f"--catalog={server.kind}:{options.pop('uri')}"]
    words += [f"--catalog-option={key}={value}" for key, value in options.items()]
    assert "HTTP 401" in message_of(cli("run", file, status=1))
    assert_tables_equal(arrow_table(cli, "run", file, *words), rows_of(ITEMS, 3))
    assert cli("ls", "shop", *words).stdout == "name,kind\nitems,table\n"


@pytest.mark.parametrize(
    "change",
    [
        {"catalog": None},
        {"table_id": None},
        {"table_id": []},
        {"table_id": ["..", 1]},
        {"catalog": {"kind": "rest"}},
    ],
)
def test_a_malformed_reference_in_a_plan(rest, change):
    described = json.loads(open_table(rest.catalog(), ITEMS).scan().plan().to_json())
    with pytest.raises(pennon.InvalidArgumentError, match="the plan is malformed"):
        pennon.Plan.from_json(json.dumps(described | change))


def test_a_plan_runs_by_its_uri_once_the_host_drops_the_catalog(rest):
    described = json.loads(open_table(rest.catalog(), ITEMS).scan().plan().to_json())
    plan = pennon.Plan.from_json(json.dumps(described | {"catalog": None, "table_id": None}))
    assert_tables_equal(plan.execute(catalog=rest.catalog()), rows_of(ITEMS, 3))
    assert len(rest.requests) == 1


def test_names_stay_text_and_listings_are_paged(server):
    names = sorted(["a/../b", "a?b=c&d#e", "a%2Fb", "a b+c", "a$b", 'a"\\b', "表"])
    server.tables |= {(name, name): server.tables[ITEMS] for name in names}
    server.tables |= {("many", name): server.tables[ITEMS] for name in names}
    catalog = server.catalog()
    assert catalog.tables("many") == names
    assert catalog.namespaces() == sorted([*names, "many", "shop"])
    for name in names:
        assert catalog.tables([name]) == [name]
        assert open_table(catalog, (name, name)).version == 3


@pytest.mark.parametrize("status", [400, 403, 406])
def test_each_listing_asks_only_for_what_it_returns(server, cli, status):
    server.tables["shop", "eu", "items"] = {}
    catalog = server.catalog()
    options = server.options.copy()
    words = [f"--catalog={server.kind}:{options.pop('uri')}"]
    words += [f"--catalog-option={key}={value}" for key, value in options.items()]

    def refuse(is_refused):
        server.respond = lambda r: (
            server.failure(status, "no")
            if r.method == "GET" and is_refused(r.path)
            else server.route(r)
        )

    refuse(lambda path: "table" not in path)
    assert catalog.tables("shop") == ["items"]
    assert cli("ls", "shop", *words).stdout == "name,kind\nitems,table\n"
    assert f"HTTP {status}" in message_of(cli("ls", *words, status=1))
    with pytest.raises(pennon.StorageError, match=f"HTTP {status}"):
        catalog.namespaces("shop")
    refuse(lambda path: "table" in path)
    assert (catalog.namespaces(), catalog.namespaces("shop")) == (["shop"], ["eu"])
    assert cli("ls", "shop", *words).stdout == "name,kind\neu,namespace\n"


def test_lances_other_properties(rest):
    options = {"header.X-Team": "hush-a", "ops_metrics_enabled": "true"}
    table = open_table(rest.catalog(**options, **{"tls.reload_interval_seconds": 5}), ITEMS)
    assert rest.requests[0].headers["X-Team"] == "hush-a"
    assert "hush" not in table.scan().plan().to_json()


def test_a_clients_certificate(rest, tmp_path):
    own = make_certificate(tmp_path / "server", "DNS:elsewhere.invalid")
    client = make_certificate(tmp_path / "client")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(own / "cert", own / "key")
    tls.load_verify_locations(client / "cert")
    tls.verify_mode = ssl.CERT_REQUIRED
    trust = {"tls.ssl_ca_cert": own / "cert", "tls.assert_hostname": False}
    identity = {"tls.cert_file": client / "cert", "tls.key_file": client / "key"}
    with Server(rest.route, tls) as server:

        def connect(options):
            return pennon.Catalog("rest", uri=server.url, client_max_retries=0, **options)

        assert "its key cannot be used" in failure_of(
            connect(trust | identity | {"tls.key_file": own / "key"})
        )
        catalog = connect(trust | identity)
        text = open_table(catalog, ITEMS).scan().plan().to_json(include_secrets=True)
        server.requests.clear()
        failure_of(connect(trust))
        assert "another name" in failure_of(
            connect(trust | identity | {"tls.assert_hostname": True})
        )
        assert "not trusted" in failure_of(
            connect(trust | identity | {"tls.ssl_ca_cert": client / "cert"})
        )
        with pytest.raises(pennon.InvalidArgumentError, match="certificate from this machine"):
            pennon.Plan.from_json(text).execute()
        assert not server.requests
        assert_tables_equal(pennon.Plan.from_json(text).execute(catalog=catalog), rows_of(ITEMS, 3))


def test_a_header_cannot_bring_another(rest):
    assert "line break" in failure_of(
        rest.catalog(token="hush\r\nX: y"), pennon.InvalidArgumentError
    )
    assert rest.requests == []


def test_a_listing_without_end_is_given_up(rest):
    for tokens in itertools.repeat("again"), map(str, itertools.count()):
        rest.respond = lambda _, t=tokens: json_reply({"namespaces": ["a"], "page_token": next(t)})
        with pytest.raises(pennon.StorageError, match="listing of namespaces .* does not end"):
            rest.catalog().namespaces()


def test_redirects_are_not_followed(server):
    with Server(server.route) as elsewhere:
        server.respond = lambda r: Reply(307, "", {"Location": elsewhere.url + r.target})
        assert "final URI" in failure_of(server.catalog(credential=None, token="hush"))
        assert "HTTP 307" in failure_of(server.catalog(credential=CREDENTIAL))
    assert elsewhere.requests == []


def test_passing_faults_are_retried_and_lasting_ones_reported(rest):
    faults = [None, Reply(503), Reply(200, "{" + " " * 99, cut_after=5)]
    rest.respond = lambda request: faults.pop() if faults else rest.route(request)
    assert open_table(rest.catalog(), ITEMS).version == 3
    rest.respond = lambda _: rest.failure(500, "the disk is full")
    assert "HTTP 500: the disk is full" in failure_of(rest.catalog(client_max_retries=1))
    assert "127.0.0.1" in failure_of(rest.catalog(uri=refusing_url(), client_max_retries=0))
    assert "allow_http" in failure_of(rest.catalog(allow_http=False), pennon.InvalidArgumentError)


@pytest.mark.parametrize(
    "body",
    [
        "",
        "<html>hush",
        "[]",
        "{}",
        '{"location": 5}',
        '{"location": "hush',
        '{"location": "a/b"}',
        "[" * 100_000,
    ],
    ids=range(8),
)
def test_a_malformed_description(rest, body):
    rest.respond = lambda _: Reply(200, body)
    failure_of(rest.catalog())


@pytest.mark.parametrize("entries", ["a", [1], [None], [[]], [{"name": 1}]])
def test_a_malformed_listing(rest, entries):
    rest.respond = lambda _: json_reply({"namespaces": entries})
    with pytest.raises(pennon.StorageError, match="reply is malformed"):
        rest.catalog().namespaces()


def test_a_miss_is_reported_to_one_who_may_not_list(rest):
    rest.respond = lambda r: rest.failure(404 if "describe" in r.path else 403, "no")
    assert failure_of(rest.catalog(), pennon.NotFoundError).endswith("has no table 'shop.items'")


def test_tables_that_are_not_lance_or_are_only_declared(polaris, rest):
    polaris.tables["shop", "events"] = generic_table("/events", "delta")
    for name, found in ("events", "delta"), ("ice", "iceberg"):
        with pytest.raises(pennon.UnsupportedError, match=f"not a Lance table.*{found}") as caught:
            open_table(polaris.catalog(), ("shop", name))
        assert caught.value.reason == "table_format"
    polaris.tables[ITEMS] = generic_table(None)
    assert "declared, but has no location" in failure_of(polaris.catalog(), pennon.NotFoundError)
    rest.tables[ITEMS]["is_only_declared"] = True
    assert "declared, but has no data" in failure_of(rest.catalog(), pennon.NotFoundError)


def manifest_of(version):
    return f"_versions/{2**64 - 1 - version}.manifest"


def test_the_catalog_decides_managed_versions(rest, path, tmp_path):
    """Storage has versions 1 and 3. The catalog has 1, and 2 under a name of its own."""
    table = shutil.copytree(path, tmp_path / "my items")
    staged = (table / manifest_of(2)).rename(table / "_versions/staged 7f3a")
    rest.tables[ITEMS] = {"location": table.as_uri(), "managed_versioning": True}
    catalog = rest.catalog()
    assert "declared, but has no data" in failure_of(catalog, pennon.NotFoundError)
    encoded = staged.as_uri().removeprefix("file:///")
    for spelling in str(staged), str(staged)[1:], encoded, staged.as_uri(), "_versions/staged 7f3a":
        rest.versions = {1: manifest_of(1), 2: spelling}
        latest = open_table(catalog, ITEMS)
        assert_tables_equal(latest.scan(), rows_of(ITEMS, 2))
    assert [entry["version"] for entry in latest.versions()] == [1, 2]
    assert open_table(catalog, ITEMS, as_of="2200-01-01").version == 2
    plan = pennon.Plan.from_json(latest.scan().plan().to_json())
    assert_tables_equal(plan.execute(), rows_of(ITEMS, 2))
    assert "its versions are: 1, 2" in failure_of(catalog, pennon.NotFoundError, version=3)

    for wrong, message in [
        (manifest_of(3), "describes version 3 instead of 2"),
        (manifest_of(2), "which is missing"),
        (str(path / manifest_of(2)), "outside the table"),
        (f"{table}-2/{manifest_of(2)}", "outside the table"),
        (f"{refusing_url()}/{manifest_of(2)}", "outside the table"),
        (f"{table}/../x/{manifest_of(2)}", "does not stay below"),
    ]:
        rest.versions[2] = wrong
        assert message in failure_of(catalog, pennon.CorruptError)


def test_a_server_that_ignores_the_order_or_the_branch_is_noticed(rest, path, tmp_path):
    table = shutil.copytree(path, tmp_path / "items")
    lance.dataset(table).create_branch("dev", 1)
    rest.tables[ITEMS] = {"location": str(table), "managed_versioning": True}
    rest.versions = {1: manifest_of(1), 2: manifest_of(2)}
    assert "outside the branch" in failure_of(rest.catalog(), pennon.CorruptError, branch="dev")
    ascending = json_reply(
        {"versions": [{"version": n, "manifest_path": manifest_of(n)} for n in (1, 2)]}
    )
    rest.respond = lambda r: ascending if "version/list" in r.path else rest.route(r)
    assert "not of the version that was asked for" in failure_of(rest.catalog())
