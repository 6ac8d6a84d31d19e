"""Google Cloud Storage, web servers, TLS and long listings, against mocks that serve a folder."""

import base64
import json
import ssl

import lance
import numpy as np
import pyarrow as pa
import pytest

import pennon
from support import assert_tables_equal, run_python
from support.remote.folder_store import buckets_in, refusal, site_in
from support.remote.issuers import make_certificate, openssl
from support.remote.loopback import Reply, Server
from support.tables.remote_tables import NAME, assert_history, assert_latest, read, write_history

GCS_URI = f"gs://tables/{NAME}"
PLAIN = {"allow_http": "true"}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    write_history(folder / "tables" / NAME)
    return folder


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("keys"))


@pytest.fixture
def gcs(root):
    with Server(buckets_in(root, page_size=1)) as server:
        server.place = PLAIN | {"google_base_url": server.url}
        server.tokens = lambda: {request.headers["Authorization"] for request in server.requests}
        yield server


def test_gcs_with_a_token_or_with_none(gcs):
    assert_history(GCS_URI, gcs.place | {"google_storage_token": "hush"})
    assert gcs.tokens() == {"Bearer hush"}
    gcs.requests.clear()
    assert_latest(GCS_URI, gcs.place | {"google_skip_signature": "true"})
    assert gcs.tokens() == {None}


def test_a_service_account_signs_its_own_token(gcs, keys, tmp_path):
    account = {"type": "service_account", "client_email": "me@test", "private_key_id": "7"}
    key = json.dumps(account | {"private_key": (keys / "key").read_text()})
    (tmp_path / "key.json").write_text(key)
    assert_latest(GCS_URI, gcs.place | {"google_service_account": str(tmp_path / "key.json")})
    assert_latest(GCS_URI, gcs.place | {"google_service_account_key": key})
    signed, _, signature = gcs.tokens().pop().removeprefix("Bearer ").rpartition(".")
    header, claims = (json.loads(base64.urlsafe_b64decode(p + "==")) for p in signed.split("."))
    assert header == {"alg": "RS256", "typ": "JWT", "kid": "7"}
    assert claims["iss"] == claims["sub"] == "me@test" and claims["exp"] - claims["iat"] == 3600
    (tmp_path / "signature").write_bytes(base64.urlsafe_b64decode(signature + "=="))
    check = ["-prverify", keys / "key", "-signature", tmp_path / "signature"]
    openssl("dgst", "-sha256", *check, input=signed.encode())


@pytest.mark.parametrize(
    ("option", "value", "words"),
    [
        ("service_account_key", '{"private_key": hush}', "not valid JSON"),
        ("service_account_key", '{"private_key": "hush", "client_email": "a"}', "RSA, in PEM"),
        ("service_account_key", '{"type": "gdch_service_account"}', "give google_storage_token"),
        ("service_account_key", '{"type": "external_account"}', "lacks audience"),
        ("service_account", '{"private_key": "hush"}', "does not exist"),
    ],
)
def test_a_bad_key_is_not_shown(gcs, option, value, words):
    with pytest.raises(pennon.Error, match=words) as refused:
        read(GCS_URI, gcs.place | {option: value})
    assert "hush" not in str(refused.value)


def test_application_default_credentials(gcs, monkeypatch, tmp_path):
    with Server(lambda _: Reply(200, '{"access_token": "new", "expires_in": 3599}')) as issuer:
        monkeypatch.setenv("CLOUDSDK_CONFIG", str(tmp_path))
        monkeypatch.setenv("GCE_METADATA_HOST", issuer.url.removeprefix("http://"))
        assert_latest(GCS_URI, gcs.place)
        user = {"client_id": "me", "client_secret": "s", "refresh_token": "1//r"}
        saved = user | {"type": "authorized_user", "token_uri": issuer.url}
        (tmp_path / "application_default_credentials.json").write_text(json.dumps(saved))
        assert_latest(GCS_URI, gcs.place)
    instance, refresh = issuer.requests
    assert instance.path == "/computeMetadata/v1/instance/service-accounts/default/token"
    assert instance.headers["Metadata-Flavor"] == "Google"
    assert refresh.form == user | {"grant_type": "refresh_token"}
    assert gcs.tokens() == {"Bearer new"}


@pytest.mark.parametrize(("has_new_names", "requests"), [(True, 2), (False, 5)])
def test_only_old_manifest_names_need_the_whole_listing(tmp_path, has_new_names, requests):
    path, row = tmp_path / "tables/t.lance", pa.table({"id": [1]})
    for mode in ["create"] + ["append"] * 10:
        lance.write_dataset(row, path, mode=mode, enable_v2_manifest_paths=has_new_names)
    with Server(buckets_in(tmp_path, page_size=3)) as server:
        options = PLAIN | {"endpoint": server.url, "skip_signature": "true"}
        assert pennon.open("s3://tables/t.lance", storage_options=options).version == 11
    assert len(server.requests) == requests


def test_a_virtual_host_has_no_bucket_in_its_paths(root):
    def respond(request):
        request.target = "/tables" + request.target
        return buckets_in(root)(request)

    with Server(respond) as server:
        options = {"endpoint": server.url, "access_key_id": "a", "secret_access_key": "b"}
        options["aws_virtual_hosted_style_request"] = "true"
        assert_latest(f"s3://tables/{NAME}", PLAIN | options)


def test_a_web_server(root):
    with Server(site_in(root)) as site:
        uri = f"{site.url}/tables/{NAME}"
        assert_history(uri, PLAIN)
        with pytest.raises(pennon.InvalidArgumentError, match="allow_http"):
            read(uri, None)
        with pytest.raises(pennon.InvalidArgumentError, match="may not have a query") as refused:
            read(f"{uri}?signature=hush", PLAIN)
        assert "hush" not in str(refused.value)


@pytest.mark.parametrize("status", [403, 404])
def test_a_web_server_without_index_pages_needs_a_pin(root, status):
    def respond(request):
        return refusal(status, "No") if request.path.endswith("/") else site_in(root)(request)

    with Server(respond) as site:
        uri = f"{site.url}/tables/{NAME}"
        assert len(read(uri, PLAIN, tag="first")) == 3000
        with pytest.raises(pennon.Error, match="name a version or a tag"):
            read(uri, PLAIN)


def test_a_password_does_not_follow_a_redirect(root):
    with (
        Server(site_in(root)) as site,
        Server(lambda request: Reply(302, "", {"Location": site.url + request.target})) as front,
    ):
        uri = f"{front.url}/tables/{NAME}".replace("//", "//me:hush@")
        assert_latest(uri, PLAIN)
        assert all(request.headers["Authorization"] for request in front.requests)
        assert not any(request.headers["Authorization"] for request in site.requests)
        for location, words in [("/again", "more than 5 redirects"), (root.as_uri(), "https://")]:
            front.respond = lambda _, to=location: Reply(302, "", {"Location": to})
            with pytest.raises(pennon.Error, match=words) as refused:
                read(uri, PLAIN)
            assert "hush" not in str(refused.value)


def test_certificates_are_verified(root, keys):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(keys / "cert", keys / "key")
    trusting = {"ca_file": str(keys / "cert")}
    with Server(site_in(root), tls) as site, Server(site_in(root)) as plain:
        uri = f"{site.url}/tables/{NAME}"
        assert_latest(uri, trusting)
        assert_latest(uri, {"allow_invalid_certificates": "true"})
        for location, options in [(uri, None), (uri.replace("127.0.0.1", "localhost"), trusting)]:
            with pytest.raises(pennon.StorageError, match="certificate is not trusted"):
                read(location, options)
        site.respond = lambda request: Reply(307, "", {"Location": plain.url + request.target})
        with pytest.raises(pennon.InvalidArgumentError, match="allow_http"):
            read(uri, trusting)
    assert not plain.requests


def test_a_local_read_loads_no_network_library(root):
    code = """
        import sys, pennon
        pennon.open(sys.argv[1]).count_rows("id > 5")
        print(open("/proc/self/maps").read())
    """
    assert "libcurl" not in run_python(code, root / "tables" / NAME)


def test_rows_that_are_stored_close_together_take_one_request(tmp_path):
    """As values they are 400 kB apart, but a bit is all that each one takes."""
    rows = pa.table({"bit": pa.array(np.random.default_rng(1).integers(0, 2, 1_000_000))})
    lance.write_dataset(rows.append_column("id", [range(len(rows))]), tmp_path / "tables/t.lance")
    positions = list(range(0, len(rows), 50_000))
    with Server(buckets_in(tmp_path)) as server:
        options = PLAIN | {"endpoint": server.url, "skip_signature": "true"}
        table = pennon.open("s3://tables/t.lance", storage_options=options)
        server.requests.clear()
        assert pa.table(table.take(positions, columns=["bit"])) == rows.take(positions)
    assert len(server.requests) <= 4  # the rest are for the file's and the page's metadata


@pytest.mark.parametrize("tuning", [{}, {"nprobes": 3, "refine_factor": 5}])
def test_an_indexed_search_finds_what_it_finds_locally(tmp_path, tuning):
    path = tmp_path / "tables/t.lance"
    vectors = np.random.default_rng(1).standard_normal((3000, 128), dtype=np.float32)
    rows = pa.table({"vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), 128)})
    written = lance.write_dataset(rows, path, max_rows_per_file=1000)
    written.create_index("vector", "IVF_SQ", num_partitions=8)
    with Server(buckets_in(tmp_path)) as server:
        options = PLAIN | {"endpoint": server.url, "skip_signature": "true"}
        remote = pennon.open("s3://tables/t.lance", storage_options=options)
        query = remote.nearest("vector", vectors[7], **tuning)
        assert_tables_equal(query, pennon.open(path).nearest("vector", vectors[7], **tuning))
    assert query.counters["partitions_probed"] >= 3
