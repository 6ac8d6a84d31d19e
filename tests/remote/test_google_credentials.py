"""Google's external accounts and impersonation, against mocks, and reads from fake-gcs-server."""

import json
import shlex
import time
from email.message import Message
from urllib.parse import unquote

import pytest

import pennon
from support.remote.catalogs import json_reply
from support.remote.issuers import is_signed_right, iso_time, key_fields, key_id_of
from support.remote.loopback import Reply, Request, Server, refusing_url
from support.tables.remote_tables import NAME, assert_history, assert_latest, read, write_history

URI = "gs://tables/t.lance"
AUDIENCE = "//iam.invalid/pools/a"


@pytest.fixture
def issuer():
    """Google's token services, and those of the other clouds in which a workload may run."""
    answers = {
        "/token": json_reply({"access_token": "federated", "expires_in": 3600}),
        "/accounts/me@test:generate": json_reply(
            {"accessToken": "mine", "expireTime": iso_time(900)}
        ),
        "/subject": json_reply({"value": "hush-subject"}),
        "/aws/session": Reply(200, "session"),
        "/aws/zone": Reply(200, "eu-west-1b"),
        "/aws/roles": Reply(200, "reader"),
        "/aws/roles/reader": json_reply(key_fields("instance") | {"Token": "hush-token"}),
    }
    with Server(lambda request: answers[request.path]) as server:
        server.impersonation = {
            "service_account_impersonation_url": f"{server.url}/accounts/me@test:generate"
        }
        yield server


@pytest.fixture
def use_key(cloud, environment, tmp_path):
    def use(key):
        (tmp_path / "key.json").write_text(json.dumps(key))
        environment(GOOGLE_APPLICATION_CREDENTIALS=tmp_path / "key.json")
        for _ in range(2):
            assert_latest(URI, cloud.gcs)
        return cloud.tokens()

    return use


def external_account(issuer, **source):
    key = {"type": "external_account", "audience": AUDIENCE, "subject_token_type": "jwt"}
    return key | {"token_url": f"{issuer.url}/token", "credential_source": source}


def test_a_subject_token_in_a_file(issuer, use_key, tmp_path):
    (tmp_path / "subject").write_text("hush-subject\n")
    key = external_account(issuer, file=str(tmp_path / "subject"))
    assert use_key(key | {"workforce_pool_user_project": "7"}) == {"Bearer federated"}
    (exchange,) = issuer.requests
    assert json.loads(exchange.form["options"]) == {"userProject": "7"}
    assert exchange.form | {"options": ""} == {
        "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
        "requested_token_type": "urn:ietf:params:oauth:token-type:access_token",
        "scope": "https://www.googleapis.com/auth/cloud-platform",
        "audience": AUDIENCE,
        "subject_token_type": "jwt",
        "subject_token": "hush-subject",
        "options": "",
    }


def test_a_subject_token_from_a_url_and_then_a_service_account(issuer, use_key):
    as_json = {"type": "json", "subject_token_field_name": "value"}
    key = external_account(
        issuer, url=f"{issuer.url}/subject", headers={"X-Job": "1"}, format=as_json
    )
    life = {"service_account_impersonation": {"token_lifetime_seconds": 900}}
    assert use_key(key | issuer.impersonation | life) == {"Bearer mine"}
    subject, exchange, impersonation = issuer.requests
    assert subject.headers["X-Job"] == "1" and exchange.form["subject_token"] == "hush-subject"
    assert impersonation.headers["Authorization"] == "Bearer federated"
    assert json.loads(impersonation.body)["lifetime"] == "900s"


def test_a_subject_token_from_a_program(issuer, use_key, environment, tmp_path):
    answer = {"version": 1, "success": True, "id_token": "%s %s"}
    variables = "$GOOGLE_EXTERNAL_ACCOUNT_AUDIENCE $GOOGLE_EXTERNAL_ACCOUNT_IMPERSONATED_EMAIL"
    executable = {"command": f"printf {shlex.quote(json.dumps(answer))} {variables}"}
    executable["output_file"] = str(tmp_path / "left")
    key = external_account(issuer, executable=executable) | issuer.impersonation
    with pytest.raises(pennon.InvalidArgumentError, match="ALLOW_EXECUTABLES=1"):
        use_key(key)
    environment(GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES=1)
    for name, seconds in ("stale", -5), ("fresh", 900):
        left = answer | {"id_token": name, "expiration_time": int(time.time()) + seconds}
        (tmp_path / "left").write_text(json.dumps(left))
        use_key(key)
    subjects = [request.form["subject_token"] for request in issuer.requests[::2]]
    assert subjects == [f"{AUDIENCE} me@test", "fresh"]
    slow = external_account(issuer, executable={"command": "exec sleep 100", "timeout_millis": 50})
    with pytest.raises(pennon.StorageError, match="did not end within 50 ms"):
        use_key(slow)


def test_a_workload_on_aws(issuer, use_key):
    places = {"imdsv2_session_token_url": "session", "region_url": "zone", "url": "roles"}
    source = {name: f"{issuer.url}/aws/{path}" for name, path in places.items()}
    source["regional_cred_verification_url"] = (
        "https://sts.{region}.invalid?Action=GetCallerIdentity"
    )
    use_key(external_account(issuer, environment_id="aws1", **source))
    assert {r.headers["x-aws-ec2-metadata-token"] for r in issuer.requests[1:-1]} == {"session"}
    proof = json.loads(unquote(issuer.requests[-1].form["subject_token"]))
    headers = Message()
    for header in proof["headers"]:
        headers[header["key"]] = header["value"]
    signed = Request(proof["method"], proof["url"], headers, b"", 0)
    assert is_signed_right(signed) and key_id_of(signed) == "instance"
    assert (
        headers["host"] == "sts.eu-west-1.invalid"
        and headers["x-amz-security-token"] == "hush-token"
    )
    assert headers["x-goog-cloud-target-resource"] == AUDIENCE


def test_users_who_impersonate_or_come_from_elsewhere(issuer, use_key):
    user = {"client_id": "a", "client_secret": "b", "refresh_token": "c"}
    source = user | {"type": "authorized_user", "token_uri": f"{issuer.url}/token"}
    key = {"type": "impersonated_service_account", "source_credentials": source, "delegates": ["d"]}
    assert use_key(key | issuer.impersonation) == {"Bearer mine"}
    assert json.loads(issuer.requests[-1].body)["delegates"] == ["d"]
    outsider = user | {
        "type": "external_account_authorized_user",
        "token_url": f"{issuer.url}/token",
    }
    assert use_key(outsider) == {"Bearer federated"}
    assert issuer.requests[-1].headers["Authorization"] == "Basic YTpi"


def test_fake_gcs_server(fake_gcs, tmp_path, monkeypatch):
    write_history(tmp_path / "table")
    for path in (tmp_path / "table").rglob("*.*"):
        fake_gcs.put(f"{NAME}/{path.relative_to(tmp_path / 'table')}", path.read_bytes())
    uri = f"gs://tables/{NAME}"
    assert_history(uri, fake_gcs.options)
    assert len(pennon.open(uri, storage_options=fake_gcs.options).versions()) == 2
    catalog = pennon.Catalog("dir", root="gs://tables/my tables", storage_options=fake_gcs.options)
    assert catalog.tables() == [NAME.partition("/")[2].removesuffix(".lance")]
    with pytest.raises(pennon.NotFoundError, match="no Lance table.*holds: größe"):
        read("gs://tables/my tables/other.lance", fake_gcs.options)

    monkeypatch.delenv("STORAGE_EMULATOR_HOST")
    monkeypatch.setenv("https_proxy", refusing_url())
    key = json.dumps({"gcs_base_url": fake_gcs.url, "disable_oauth": True})
    assert_latest(uri, {"google_service_account_key": key, "allow_http": "true"})
