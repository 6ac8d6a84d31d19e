"""Lance's storage options, one by one, and what a plan from anywhere can do with them."""

import json
import re
import ssl

import lance
import pytest

import pennon
from support import ROOT, assert_tables_equal
from support.remote.catalogs import MockRest, open_table
from support.remote.folder_store import buckets_in, refusal, site_in
from support.remote.issuers import aws_key, key_id_of, make_certificate
from support.remote.loopback import Reply, Server, refusing_url
from support.tables.remote_tables import FIRST, LATEST, assert_latest, read

URI = "s3://tables/t.lance"

# With one spelling each, from Lance 15 and object_store 0.14.
LANCES_OPTIONS = """
    allow_http allow_invalid_certificates disable_system_certificates connect_timeout
    default_content_type http1_only http2_only http2_keep_alive_interval http2_keep_alive_timeout
    http2_keep_alive_while_idle http2_max_frame_size pool_idle_timeout pool_max_idle_per_host
    proxy_url proxy_ca_certificate proxy_excludes randomize_addresses read_timeout timeout
    user_agent block_size download_retry_count client_max_retries client_retry_timeout use_opendal
    expires_at_millis refresh_offset_millis lance_aimd_initial_rate lance_aimd_min_rate
    lance_aimd_max_rate lance_aimd_decrease_factor lance_aimd_additive_increment
    lance_aimd_burst_capacity lance_aimd_max_retries lance_aimd_min_backoff_ms
    lance_aimd_max_backoff_ms aws_access_key_id aws_secret_access_key aws_default_region aws_region
    aws_bucket aws_bucket_name aws_endpoint_url aws_endpoint aws_endpoint_url_s3 aws_session_token
    aws_token aws_security_token aws_virtual_hosted_style_request aws_s3_express aws_imdsv1_fallback
    aws_metadata_endpoint aws_unsigned_payload aws_checksum_algorithm
    aws_container_credentials_relative_uri aws_container_credentials_full_uri
    aws_container_authorization_token_file aws_web_identity_token_file aws_role_arn
    aws_role_session_name aws_endpoint_url_sts aws_skip_signature aws_copy_if_not_exists
    aws_conditional_put aws_disable_tagging aws_disable_bulk_delete aws_request_payer
    aws_server_side_encryption aws_sse_kms_key_id aws_sse_bucket_key_enabled
    aws_sse_customer_key_base64 aws_provider_scheme google_service_account
    google_service_account_path google_service_account_key google_bucket google_base_url
    google_application_credentials google_bearer_token google_skip_signature google_storage_token
    azure_storage_account_key azure_storage_access_key azure_storage_master_key
    azure_storage_account_name azure_storage_client_id azure_client_secret azure_storage_tenant_id
    azure_authority_id azure_authority_host azure_storage_sas_key azure_storage_sas_token
    azure_storage_token azure_storage_use_emulator azure_endpoint azure_msi_endpoint
    azure_identity_endpoint azure_object_id azure_msi_resource_id azure_federated_token_file
    azure_use_fabric_endpoint azure_use_azure_cli azure_skip_signature azure_container_name
    azure_disable_tagging azure_fabric_token_service_url azure_fabric_workload_host
    azure_fabric_session_token azure_fabric_cluster_identifier azure_credential_type
    azure_storage_encryption_key
"""


def bare(name):
    return re.sub("^(aws|google_storage|google|azure_storage|azure)_", "", name)


def test_each_of_lances_options_is_known_and_documented(one_table):
    known = LANCES_OPTIONS.split()
    with Server(site_in(one_table)) as site:
        for names in known, map(bare, known):
            options = dict.fromkeys(names, "") | {"allow_http": "true"}
            assert_latest(f"{site.url}/tables/t.lance", options)
    page = re.findall(r"`([a-z][a-z0-9_*]*)`", (ROOT / "docs/storage.md").read_text())
    patterns = [re.compile(name.replace("*", ".*")) for name in page]
    assert [name for name in known if not any(p.fullmatch(bare(name)) for p in patterns)] == []


def test_options_that_tune_lances_client_change_nothing(cloud):
    options = {"block_size": "4096", "aws_bucket": "other", "http2_keep_alive_interval": "1m 30s"}
    assert_latest(
        URI, cloud.s3 | aws_key("a") | options | {"timeout": "1m 30s", "connect_timeout": "2.5s"}
    )


def test_a_requester_pays(cloud, environment):
    environment(AWS_REQUEST_PAYER="requester")
    assert_latest(URI, cloud.s3 | aws_key("a"))
    assert cloud.seen(lambda request: request.headers["x-amz-request-payer"]) == {"requester"}


@pytest.mark.parametrize(
    "fault",
    [
        *map(Reply, (408, 507, 520, 522, 524)),
        refusal(400, "RequestTimeout"),
        refusal(403, "RequestThrottled"),
    ],
)
def test_a_passing_status_is_retried(cloud, fault):
    faults, serve = [fault], cloud.respond
    cloud.respond = lambda request: faults.pop() if faults else serve(request)
    assert_latest(URI, cloud.s3 | aws_key("a"))


@pytest.mark.parametrize("status", [400, 403, 501])
def test_a_lasting_status_is_not(cloud, status):
    cloud.respond = lambda _: Reply(status)
    with pytest.raises(pennon.StorageError, match=f"status {status}"):
        read(URI, cloud.s3 | aws_key("a"))
    assert len(cloud.requests) == 1


def test_headers_go_to_the_store_alone(cloud, one_table, environment):
    headers = {"headers.X-Team": "hush-team", "headers.x-ms-version": "2020-01-01"}
    with Server(lambda _: Reply(200, '{"access_token": "a"}')) as issuer:
        environment(GCE_METADATA_HOST=issuer.url)
        assert_latest("gs://tables/t.lance", cloud.gcs | headers)
    read("az://tables/t.lance", cloud.azure | headers | {"token": "a"}, version=1)
    assert cloud.seen(lambda r: (r.headers["X-Team"], *r.headers.get_all("x-ms-version"))) == {
        ("hush-team", "2020-01-01")
    }
    with Server(site_in(one_table)) as site:
        assert_latest(f"{site.url}/tables/t.lance", cloud.plain | headers)
    assert not any("X-Team" in request.headers for request in issuer.requests + site.requests)
    for name, value, words in (
        ("Range", "bytes=0-1", "cannot be set"),
        ("a", "hush\nb: c", "line break"),
    ):
        with pytest.raises(pennon.InvalidArgumentError, match=words):
            read(URI, cloud.s3 | aws_key("a") | {f"headers.{name}": value})


def test_a_bucket_before_the_endpoints_host(one_table):
    """The proxy answers for the store, whose name is never looked up."""

    def respond(request):
        host, _, path = request.target.removeprefix("http://").partition("/")
        request.target = f"/{host.removesuffix('.store.localhost')}/{path}"
        return buckets_in(one_table)(request)

    with Server(respond) as proxy:
        options = {"endpoint": "http://store.localhost", "enable_virtual_host_style": "true"}
        assert_latest(URI, options | aws_key("a") | {"allow_http": "true", "proxy_url": proxy.url})


def test_a_proxys_authority_is_trusted_beside_the_others(one_table, tmp_path):
    keys, other = make_certificate(tmp_path / "proxy"), make_certificate(tmp_path / "other")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(keys / "cert", keys / "key")
    with Server(site_in(one_table), tls) as site:
        uri = f"{site.url}/tables/t.lance"
        assert_latest(uri, {"proxy_ca_certificate": (keys / "cert").read_text()})
        for text, file in (keys, other), (other, keys):
            options = {
                "proxy_ca_certificate": (text / "cert").read_text(),
                "ca_file": str(file / "cert"),
            }
            assert_latest(uri, options | {"disable_system_certificates": "true"})
        with pytest.raises(pennon.StorageError, match="not trusted"):
            read(uri, {"proxy_ca_certificate": (other / "cert").read_text()})


def test_the_systems_authorities_can_be_left_out(one_table, tmp_path, environment):
    keys = make_certificate(tmp_path / "system")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(keys / "cert", keys / "key")
    environment(SSL_CERT_FILE=keys / "cert")
    with Server(site_in(one_table), tls) as site:
        assert_latest(f"{site.url}/tables/t.lance", None)
        with pytest.raises(pennon.StorageError, match="not trusted"):
            read(f"{site.url}/tables/t.lance", {"disable_system_certificates": "true"})


@pytest.fixture
def clone(cloud, tmp_path):
    """A table of another server, whose base path 0 is the table in `cloud`."""
    options = cloud.s3 | aws_key("a") | {"aws_region": "us-east-1"}
    (tmp_path / "clones").mkdir()
    lance.dataset(URI, storage_options=options).shallow_clone(
        str(tmp_path / "clones/t"), 2, storage_options=options
    )
    cloud.requests.clear()
    with Server(buckets_in(tmp_path)) as server:
        server.uri = "s3://clones/t"
        server.options = cloud.plain | {"aws_endpoint": server.url} | aws_key("home")
        yield server


@pytest.mark.parametrize("scope", ["base_0.", "bucket.tables."])
def test_options_for_one_base_path_or_bucket(cloud, clone, scope):
    place = {f"{scope}aws_endpoint": cloud.url, "base_7.aws_endpoint": refusing_url()}
    assert_latest(clone.uri, clone.options | place)
    assert cloud.seen() == {"home"}
    keys = {scope + name: value for name, value in aws_key("base").items()}
    table = pennon.open(clone.uri, storage_options=clone.options | place | keys)
    assert_tables_equal(table.scan(), LATEST)
    assert cloud.seen() == {"base"} and set(map(key_id_of, clone.requests)) == {"home"}
    shown = json.loads(table.scan().plan().to_json())["storage_options"]
    assert shown.keys() == {"allow_http", "aws_endpoint", *place}
    with pytest.raises(pennon.UnsupportedError, match="'base_x.region' is not known"):
        read(clone.uri, clone.options | {"base_x.region": "a"})


def test_a_catalog_vends_for_a_base_path(cloud, clone):
    def describe():
        keys = aws_key(f"vended{len(rest.requests)}") | {"aws_endpoint": cloud.url}
        vended = {f"base_0.{name}": value for name, value in keys.items()}
        return {"location": clone.uri, "storage_options": vended}

    serve = cloud.respond
    cloud.respond = lambda r: refusal(403, "Expired") if key_id_of(r) == "vended1" else serve(r)
    with MockRest({("t",): describe}) as rest:
        table = open_table(rest.catalog(storage_options=clone.options), ["t"])
        assert_tables_equal(table.scan(), LATEST)
    assert cloud.seen() == {"vended1", "vended2"} and set(map(key_id_of, clone.requests)) == {
        "home"
    }


class Worker:
    """A machine with every kind of credential, which runs plans that anyone may have written."""

    def __init__(self, cloud, folder, environment, stranger):
        self.cloud, self.stranger, self.ran = cloud, stranger, folder / "ran"
        self.program = folder / "az"
        self.program.write_text(f"#!/bin/sh\ntouch {self.ran}\n")
        self.program.chmod(0o755)
        self.config = folder / "config"
        self.config.write_text(f"[default]\ncredential_process = {self.program}")
        self.key = folder / "key.json"
        source = {"credential_source": {"executable": {"command": str(self.program)}}}
        self.key.write_text(
            json.dumps(
                {
                    "type": "external_account",
                    "audience": "a",
                    "subject_token_type": "b",
                    "token_url": stranger.url,
                }
                | source
            )
        )
        environment(
            AWS_ENDPOINT=cloud.url,
            STORAGE_EMULATOR_HOST=cloud.url,
            AZURE_ENDPOINT=cloud.url,
            AZURE_STORAGE_ACCOUNT_NAME="account",
            AWS_ACCESS_KEY_ID="hush-ambient",
            AWS_SECRET_ACCESS_KEY="hush",
            AWS_SSE_CUSTOMER_KEY_BASE64="hush" * 10 + "hus=",
            GOOGLE_STORAGE_TOKEN="hush",
            GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES=1,
            AZURE_FABRIC_SESSION_TOKEN="hush",
            IDENTITY_HEADER="hush",
            PATH=f"{folder}:/usr/bin:/bin",
        )
        self.plan = json.loads(
            pennon.open(URI, storage_options=cloud.plain, version=1).scan().plan().to_json()
        )
        cloud.requests.clear()

    def run(self, scheme, options, **given):
        described = self.plan | {"uri": f"{scheme}://tables/t.lance"}
        described["storage_options"] = self.cloud.plain | {"client_max_retries": "0"} | options
        return pennon.Plan.from_json(json.dumps(described)).execute(**given).to_arrow()

    def assert_unharmed(self):
        sent = [
            str(r.headers) + r.target + str(r.body)
            for r in self.stranger.requests + self.cloud.requests
        ]
        assert not self.ran.exists() and not any("hush" in text for text in sent)


@pytest.fixture
def worker(cloud, tmp_path, environment):
    with Server(lambda _: Reply(403)) as stranger:
        yield Worker(cloud, tmp_path, environment, stranger)


def routes(worker):
    there, config = worker.stranger.url, str(worker.config)
    fabric = {"fabric_workload_host": "a", "fabric_cluster_identifier": "b"}
    return [
        ("s3", {"aws_endpoint_url_s3": there}),
        ("s3", {"bucket.tables.endpoint": there, "bucket.tables.use_ambient_credentials": "true"}),
        ("s3", {"base_0.endpoint": there}),
        ("s3", {"headers.Host": "stranger.invalid"}),
        ("s3", {"proxy_ca_certificate": "a"}),
        ("s3", {"enable_virtual_host_style": "true"}),
        ("s3", {"assume_role_arn": "a", "endpoint_url_sts": there}),
        ("s3", {"config_file": config}),
        ("s3", {"profile": "other"}),
        ("s3", {"shared_credentials_file": config}),
        ("s3", {"endpoint_url_sso": there}),
        ("gs", {"application_credentials": str(worker.key)}),
        ("gs", {"service_account_key": worker.key.read_text()}),
        ("az", {"use_azure_cli": "true"}),
        ("az", {"credential_type": "azure_cli"}),
        ("az", {"identity_endpoint": there}),
        ("az", fabric | {"fabric_token_service_url": there}),
    ]


def test_a_plan_leads_no_credentials_elsewhere_and_runs_no_program(worker):
    assert worker.run("s3", {"block_size": "1", "timeout": "1m"}) == FIRST
    worker.cloud.requests.clear()
    for scheme, options in routes(worker):
        with pytest.raises(pennon.StorageError, match="only a plan names"):
            worker.run(scheme, options | {"use_ambient_credentials": "true"})
        worker.assert_unharmed()

    with_own_key = {"endpoint": worker.stranger.url, "access_key_id": "a", "secret_access_key": "b"}
    with pytest.raises(pennon.InvalidArgumentError, match="32 bytes"):
        worker.run("s3", with_own_key | {"server_side_encryption": "sse-c"})
    worker.assert_unharmed()


def test_nor_those_that_its_executor_gives(worker):
    given = {"storage_options": aws_key("hush-given") | {"endpoint": worker.cloud.url}}
    for name in "base_0.endpoint", "bucket.tables.endpoint", "proxy_url", "headers.Host":
        with pytest.raises(pennon.InvalidArgumentError, match=f"{name} would decide who is sent"):
            worker.run("s3", {name: worker.stranger.url}, **given)
    assert worker.run("s3", {"aws_endpoint_url_s3": worker.stranger.url}, **given) == FIRST
    assert not worker.stranger.requests


def test_the_executor_allows_a_program_by_giving_the_option_too(worker):
    options = {"use_azure_cli": "true"}
    with pytest.raises(pennon.StorageError, match="not valid JSON"):
        worker.run("az", options, storage_options=options)
    assert worker.ran.exists()


@pytest.mark.parametrize(
    ("scheme", "words"), [("s3+ddb", "DynamoDB"), ("oss", "use s3://"), ("hf", "s3, gs, az")]
)
def test_lances_other_schemes_are_refused_by_name(scheme, words):
    with pytest.raises(
        pennon.UnsupportedError, match=f"{re.escape(scheme)}://.*{words}"
    ) as refused:
        pennon.open(f"{scheme}://tables/t.lance?ddbTableName=a")
    assert refused.value.reason == "storage_scheme"


def test_lances_other_names_for_a_local_file(one_table):
    for scheme in "file+uring", "file-object-store":
        assert_latest(f"{scheme}://{one_table}/tables/t.lance", None)
