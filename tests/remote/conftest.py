"""A table in a mock store, for the tests of options and credentials."""

import pytest

from support.remote.folder_store import buckets_in
from support.remote.issuers import key_id_of
from support.remote.loopback import Reply, Server


@pytest.fixture(scope="session")
def one_table(tmp_path_factory):
    """A folder with tables/t.lance."""
    # This file is read before the sanitizers' runtime is loaded, when pennon cannot be.
    from support.tables.remote_tables import write_history

    folder = tmp_path_factory.mktemp("store")
    write_history(folder / "tables/t.lance")
    return folder


class AnyCloud(Server):
    """Serves buckets to S3's and Google's clients, and files, but no listings, to Azure's."""

    def __init__(self, root):
        serve = buckets_in(root)
        super().__init__(lambda request: Reply(403) if "comp" in request.query else serve(request))
        self.plain = {"allow_http": "true"}
        self.s3 = self.plain | {"aws_endpoint": self.url}
        self.gcs = self.plain | {"google_base_url": self.url}
        self.azure = self.plain | {"azure_endpoint": self.url, "account_name": "account"}

    def seen(self, pick=key_id_of):
        """What the requests since the last call have had."""
        found = set(map(pick, self.requests))
        self.requests.clear()
        return found

    def tokens(self):
        return self.seen(lambda request: request.headers["Authorization"])


@pytest.fixture
def cloud(one_table):
    with AnyCloud(one_table) as server:
        yield server


@pytest.fixture
def environment(monkeypatch):
    """`environment(NAME=value)` sets variables for the test."""

    def set_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    return set_variables
