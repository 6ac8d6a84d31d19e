"""Azure, against Azurite, which checks keys and SAS. The token services are mocks."""

import json

import pytest

import pennon
from support import assert_tables_equal
from support.remote.loopback import Reply, Server, forward
from support.tables.remote_tables import (
    LATEST,
    NAME,
    assert_history,
    assert_latest,
    read,
    write_history,
)

URI = f"az://tables/{NAME}"
LONG_URI = f"abfss://tables@pennontest.dfs.core.windows.net/{NAME}"


@pytest.fixture(scope="module", autouse=True)
def table(azurite):
    return write_history(URI, azurite.options)


@pytest.fixture
def gate(azurite):
    """Lets one bearer token in, and gives out pages of one entry."""

    def respond(request):
        if request.headers["Authorization"] != "Bearer hush-token":
            return Reply(401)
        del request.headers["Authorization"]
        request.target = request.target.replace("maxresults=1000", "maxresults=1")
        request.target += ("&" if request.query else "?") + azurite.sas()
        return forward(azurite.url, request)

    with Server(respond) as server:
        server.place = azurite.place | {"azure_endpoint": f"{server.url}/{azurite.account}"}
        yield server


def test_an_account_key(azurite):
    assert_history(URI, azurite.options)
    with pytest.raises(pennon.StorageError, match="denied"):
        read(URI, azurite.options | {"azure_storage_account_key": "d3Jvbmc="})
    with pytest.raises(pennon.NotFoundError, match="no such container"):
        read("az://absent/t.lance", azurite.options)


def test_a_sas(azurite):
    assert_latest(URI, azurite.place | {"sas_token": "?" + azurite.sas()})
    with pytest.raises(pennon.StorageError, match="denied") as refusal:
        read(URI, azurite.place | {"azure_storage_sas_key": azurite.sas() + "hush"})
    assert "hush" not in str(refusal.value) and "sig=" not in str(refusal.value)


def test_the_emulators_address_and_the_environment(azurite, monkeypatch):
    monkeypatch.setenv("AZURITE_BLOB_STORAGE_URL", azurite.url)
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_NAME", azurite.account)
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_KEY", azurite.key)
    assert_latest(URI, {"azure_storage_use_emulator": "true"})


def test_a_plan_keeps_the_container(azurite):
    text = pennon.open(LONG_URI, storage_options=azurite.options).scan().plan().to_json()
    assert json.loads(text)["uri"] == LONG_URI and azurite.key not in text
    plan = pennon.Plan.from_json(text)
    assert_tables_equal(plan.execute(storage_options={"account_key": azurite.key}), LATEST)


def test_credentials_stay_with_their_account(gate):
    for host, words in [
        ("other.dfs.core.windows.net", "not for the account 'other'"),
        (gate.url.removeprefix("http://"), "not Azure's"),
    ]:
        with pytest.raises(pennon.InvalidArgumentError, match=words):
            read(
                f"abfss://tables@{host}/t.lance", gate.place | {"azure_storage_token": "hush-token"}
            )
    assert not gate.requests


def test_a_token_and_a_listing_in_pages(gate):
    table = pennon.open(URI, storage_options=gate.place | {"azure_storage_token": "hush-token"})
    assert len(table.versions()) == 2
    assert any("marker" in request.query for request in gate.requests)


def test_a_client_secret_a_federated_token_and_a_managed_identity(gate, tmp_path):
    (tmp_path / "assertion").write_text("signed")
    token = Reply(200, '{"access_token": "hush-token", "expires_in": "3599"}')
    with Server(lambda _: token) as issuer:
        client = {"client_id": "me", "tenant_id": "home", "azure_authority_host": issuer.url}
        assert_latest(URI, gate.place | client | {"azure_client_secret": "a&b"})
        assertion = {"federated_token_file": str(tmp_path / "assertion")}
        assert_latest(URI, gate.place | client | assertion)
        assert_latest(URI, gate.place | {"azure_msi_endpoint": issuer.url})
    secret, federated, managed = issuer.requests
    assert secret.path == "/home/oauth2/v2.0/token"
    assert secret.form == {
        "grant_type": "client_credentials",
        "scope": "https://storage.azure.com/.default",
        "client_id": "me",
        "client_secret": "a&b",
    }
    assert federated.form["client_assertion"] == "signed"
    assert managed.headers["Metadata"] == "true"
    assert managed.query["resource"] == "https://storage.azure.com"
