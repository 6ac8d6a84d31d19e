"""Ctrl-C and cancel() end a call that waits for a server, or for its next attempt."""

import os
import signal
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

import pennon
from support import write_table
from support.remote.catalogs import CREDENTIAL, MockRest, open_table
from support.remote.folder_store import buckets_in, refusal
from support.remote.loopback import Reply, Server

KEYS = {"aws_access_key_id": "reader", "aws_secret_access_key": "hush"}
# Left alone, a call would wait for longer than the servers do.
PATIENT = {"request_timeout": "1h"}
SERVER_PATIENCE = 60


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    ids = np.arange(200_000)
    vectors = pa.FixedSizeListArray.from_arrays(np.repeat(ids.astype("float32"), 2), 2)
    rows = {"id": ids, "vector": vectors}
    table = write_table(folder / "tables/items", rows, max_rows_per_file=25_000)
    table.delete("id % 25000 = 1")
    table.create_scalar_index("id", "BTREE")
    return folder


class Stall:
    """Inside `with`, a server gives no answer, or asks for another attempt much later."""

    def __init__(self, server, is_silent, on_first_request):
        self.server, self.is_silent, self.on_first_request = server, is_silent, on_first_request
        self.first, self.ended = threading.Lock(), threading.Event()
        self.was_outwaited = False

    def respond(self, _):
        if self.first.acquire(blocking=False):
            self.on_first_request()
        if self.is_silent:
            self.was_outwaited |= not self.ended.wait(SERVER_PATIENCE)
            return Reply(400)
        return Reply(503, "", {"Retry-After": SERVER_PATIENCE})

    def give_up(self):
        self.was_outwaited = True
        self.server.respond = self.honest

    def __enter__(self):
        self.honest, self.server.respond = self.server.respond, self.respond
        self.timer = threading.Timer(SERVER_PATIENCE / 2, self.give_up)
        self.timer.start()

    def __exit__(self, *_):
        self.timer.cancel()
        self.server.respond = self.honest
        self.ended.set()
        assert not self.was_outwaited


@pytest.fixture
def store(root):
    """Has the table in a bucket of its own, so that nothing of it is cached."""
    bucket = root / uuid.uuid4().hex
    bucket.symlink_to(root / "tables")
    with Server(buckets_in(root)) as server:
        server.place = PATIENT | {"aws_endpoint": server.url, "allow_http": "true"}
        server.uri = f"s3://{bucket.name}/items"
        server.open = lambda: pennon.open(server.uri, storage_options=server.place | KEYS)
        yield server


@pytest.fixture
def rest(store):
    description = {"location": store.uri, "storage_options": store.place | KEYS}
    with MockRest({("items",): description}) as server:
        yield server


@pytest.fixture(params=[True, False], ids=["silent", "retrying"])
def is_silent(request):
    return request.param


@pytest.fixture
def interrupt(is_silent):
    """`interrupt(server, call)` presses Ctrl-C once the call has reached the server."""

    def run(server, call):
        with Stall(server, is_silent, press_ctrl_c), pytest.raises(KeyboardInterrupt):
            call()

    former = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield run
    signal.signal(signal.SIGINT, former)


def press_ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)


READS = {
    "scan": lambda ds: ds.scan(["id"]),
    "indexed": lambda ds: ds.scan(["id"], filter="id = 77"),
    "take": lambda ds: ds.take(range(5, 190_000, 20_000)),
    "nearest": lambda ds: ds.nearest("vector", [3, 3], 2),
}
CALLS = {
    "count": lambda ds: ds.count_rows("id % 2 = 0"),
    "splits": lambda ds: ds.scan(filter="id = 77").plan(4),
    "versions": lambda ds: ds.versions(),
    "verify": lambda ds: ds.verify(),
    "pyarrow": lambda ds: pa.table(ds.scan(["id"])),
} | {name: lambda ds, read=read: read(ds).to_arrow() for name, read in READS.items()}


def test_ctrl_c_stops_an_open(store, interrupt):
    interrupt(store, store.open)
    assert store.open().count_rows() == 199_992


@pytest.mark.parametrize("name", CALLS)
def test_ctrl_c_stops_a_call_and_spoils_nothing(store, interrupt, name):
    ds = store.open()
    interrupt(store, lambda: CALLS[name](ds))
    assert ds.scan(["id"], filter="id < 3").to_arrow()["id"].to_pylist() == [0, 2]


def test_ctrl_c_stops_a_request_to_a_catalog(rest, interrupt):
    interrupt(rest, lambda: open_table(rest.catalog(), ("items",)))
    interrupt(rest, rest.catalog().tables)
    rest.needs_token = True
    signing_in = rest.catalog(credential=CREDENTIAL)
    interrupt(rest, signing_in.tables)
    assert signing_in.tables() == ["items"]


def cancel_when_stalled(server, is_silent, query):
    with ThreadPoolExecutor(1) as pool, Stall(server, is_silent, query.cancel):
        assert isinstance(pool.submit(query.to_arrow).exception(), pennon.CancelledError)


@pytest.mark.parametrize("name", READS)
def test_cancel_stops_a_read(store, is_silent, name):
    query = READS[name](store.open())
    cancel_when_stalled(store, is_silent, query)
    assert query.to_arrow().num_rows > 0


def test_cancel_stops_a_renewal_of_credentials(store, rest, is_silent):
    query = open_table(rest.catalog(), ("items",)).scan(["id"])
    honest, store.respond = store.respond, lambda _: refusal(400, "ExpiredToken")
    cancel_when_stalled(rest, is_silent, query)
    store.respond = honest
    assert query.to_arrow().num_rows == 199_992
