"""Where Azure's credentials come from. A mock store shows which were sent."""

import base64
import json
import os
import time

import pytest

import pennon
from support.remote.catalogs import json_reply
from support.remote.loopback import Reply, Server

KEY = base64.b64encode(b"hush").decode()


@pytest.fixture
def sent(cloud):
    """`sent(**options)` opens the table, and gives the kind of key or the token that it used."""

    def open_table(**options):
        pennon.open("az://tables/t.lance", storage_options=cloud.azure | options, version=1)
        (found,) = cloud.seen(lambda r: r.headers.get("Authorization") or f"sig={r.query['sig']}")
        return found.removeprefix("Bearer ").partition(" ")[0]

    return open_table


@pytest.fixture
def issuer():
    def respond(request):
        return json_reply(
            {"access_token": "issued", "expires_on": str(int(time.time() + server.seconds))}
        )

    with Server(respond) as server:
        server.seconds = 3600
        yield server


def test_the_order_is_lances_unless_a_type_is_named(sent, issuer, environment):
    environment(AZURE_AUTHORITY_HOST=issuer.url)
    options = {"sas_token": "sig=stale"}
    assert sent(**options) == "sig=stale"
    options |= {"client_id": "a", "client_secret": "hush", "tenant_id": "b"}
    assert sent(**options) == "issued"
    options |= {"account_key": KEY}
    assert sent(**options) == "SharedKey"
    options |= {"bearer_token": "given"}
    assert sent(**options) == "given"
    assert sent(**options, credential_type="sas_token") == "sig=stale"
    assert sent(**options, azure_credential_type="access_key") == "SharedKey"
    with pytest.raises(pennon.InvalidArgumentError, match="need azure_federated_token_file"):
        sent(**options, credential_type="workload_identity")
    with pytest.raises(pennon.InvalidArgumentError, match="and azure_tenant_id"):
        sent(client_secret="hush")


def test_app_service(sent, issuer, environment, monkeypatch):
    monkeypatch.delenv("AZURE_MSI_ENDPOINT")
    environment(IDENTITY_ENDPOINT=f"{issuer.url}/msi/token", IDENTITY_HEADER="hush-header")
    issuer.seconds = -1
    assert sent() == "issued"
    issuer.seconds = 3600
    assert sent() == sent() == "issued"
    assert len(issuer.requests) == 2  # the first token had expired
    sent(msi_resource_id="/subscriptions/a")
    asked = issuer.requests[-1]
    assert asked.headers["X-IDENTITY-HEADER"] == "hush-header"
    assert asked.query == {
        "api-version": "2019-08-01",
        "resource": "https://storage.azure.com",
        "mi_res_id": "/subscriptions/a",
    }


@pytest.mark.parametrize(
    ("options", "parameter"),
    [
        ({"client_id": "a"}, "client_id"),
        ({"client_id": "b", "object_id": "a"}, "object_id"),
        ({"object_id": "b", "azure_msi_resource_id": "a"}, "msi_res_id"),
    ],
)
def test_one_of_a_machines_identities(sent, issuer, options, parameter):
    assert sent(msi_endpoint=issuer.url, **options) == "issued"
    (asked,) = issuer.requests
    assert (
        asked.query.keys() == {"api-version", "resource", parameter}
        and asked.query[parameter] == "a"
    )


def test_azures_command(sent, environment, tmp_path):
    environment(PATH=f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    program = tmp_path / "az"
    program.write_text("#!/bin/sh\nexit 1")
    program.chmod(0o755)
    with pytest.raises(pennon.StorageError, match="az login.*status 1"):
        sent(use_azure_cli="true")
    for name, expiry in (
        ("old", {"expiresOn": "2020-01-01 00:00:00.000000"}),
        ("new", {"expires_on": int(time.time()) + 900}),
    ):
        answer = json.dumps({"accessToken": name} | expiry)
        program.write_text(f"#!/bin/sh\necho \"$@\" > {tmp_path}/arguments\necho '{answer}'")
        assert sent(use_azure_cli="true") == name
    assert (tmp_path / "arguments").read_text() == (
        "account get-access-token --output json --scope https://storage.azure.com/.default\n"
    )


def test_fabric(sent):
    def token(seconds):
        claims = json.dumps({"exp": int(time.time()) + seconds, "name": "???>>>"}).encode()
        return f"a.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.b"

    fresh, issued = token(3000), token(3600)
    with Server(lambda _: Reply(200, issued)) as service:
        fabric = {"fabric_token_service_url": service.url, "fabric_workload_host": "host"}
        fabric |= {"fabric_session_token": "hush", "fabric_cluster_identifier": "cluster"}
        assert sent(**fabric, token=fresh) == fresh
        assert sent(**fabric, token=token(10)) == issued
    (asked,) = service.requests
    names = ("partner-token", "cluster-identifier", "workload-resource-moniker", "proxy-host")
    assert [asked.headers[f"x-ms-{name}"] for name in names] == [
        "hush",
        "cluster",
        "cluster",
        "host",
    ]
