"""A proxy before MinIO spoils replies. Every fault ends in the right rows or in a clear error."""

import threading
from dataclasses import replace

import pyarrow as pa
import pytest

import pennon
from support.remote.folder_store import refusal
from support.remote.loopback import Reply, Server, forward, refusing_url
from support.tables.remote_tables import LATEST, assert_latest, read, write_history

URI = "s3://tables/faults.lance"


@pytest.fixture(scope="module", autouse=True)
def table(minio):
    return write_history(URI, minio.options)


@pytest.fixture
def proxy(minio):
    with Server(None) as server:
        server.honest = server.respond = lambda request: forward(minio.url, request)
        server.options = minio.options | {"aws_endpoint": server.url}
        yield server


def with_range(request, wanted):
    if "Range" in request.headers:
        del request.headers["Range"]
        if wanted:
            request.headers["Range"] = wanted
    return request


def halved(reply):
    return replace(reply, body=reply.body[: len(reply.body) // 2]) if reply.status == 206 else reply


def unannounced_end(reply):
    if reply.status != 206:
        return reply
    return replace(reply, headers=reply.headers | {"Content-Length": None}, cut_after=1)


def unlabelled(reply):
    return replace(reply, headers=reply.headers | {"Content-Range": None})


# What the proxy does, and the message when it always does so.
FAULTS = {
    "throttled": (lambda _, r: refusal(503, "SlowDown", str(r.headers)), "503, SlowDown"),
    "too many": (lambda *_: Reply(429, "", {"Retry-After": "0"}), "status 429"),
    "internal": (lambda *_: Reply(500, "<html>hush"), "status 500"),
    "broken": (lambda *_: None, "tried 2 times"),
    "cut": (lambda ask, r: replace(ask(r), cut_after=1), "partial file"),
    "short": (lambda ask, r: halved(ask(r)), "shorter than the range"),
    "closed": (lambda ask, r: unannounced_end(ask(r)), "shorter than the range"),
    "other range": (lambda ask, r: ask(with_range(r, "bytes=1-")), "another range"),
    "no range named": (lambda ask, r: unlabelled(ask(r)), "another range"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_retried_and_then_reported(proxy, name):
    fault, words = FAULTS[name]
    seen = set()

    def fail_once(request):
        key = (request.target, request.headers["Range"])
        is_new = key not in seen
        seen.add(key)
        return fault(proxy.honest, request) if is_new else proxy.honest(request)

    proxy.respond = fail_once
    assert_latest(URI, proxy.options)
    proxy.respond = lambda request: fault(proxy.honest, request)
    with pytest.raises(pennon.StorageError, match=words) as failure:
        pennon.open(URI, storage_options=proxy.options | {"client_max_retries": "1"}).count_rows(
            "text != ''"
        )
    assert "hush" not in str(failure.value) and "Signature" not in str(failure.value)


def test_a_server_that_ignores_ranges(proxy):
    proxy.respond = lambda request: proxy.honest(with_range(request, None))
    assert_latest(URI, proxy.options)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Reply(200, "<ListBucketResult><Contents><Key>a"), "not the XML"),
        (Reply(200, "<a>" * 100_000), "not the XML"),
        (Reply(200, '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'), "not the XML"),
        (Reply(200, "<html></html>"), "not a listing"),
        (
            Reply(200, "<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>"),
            "not a",
        ),
        (
            Reply(
                200,
                "<ListBucketResult><NextContinuationToken>a</NextContinuationToken>"
                "</ListBucketResult>",
            ),
            "repeats a page",
        ),
        (Reply(200, "<a/>", {"Content-Length": 1 << 40}), "longer than"),
        (Reply(200, "<a/>", {"Content-Encoding": "gzip"}), "compressed"),
        (Reply(503, "", {"Retry-After": "100000"}), "status 503"),
    ],
)
def test_a_senseless_listing(proxy, reply, words):
    proxy.respond = lambda _: reply
    with pytest.raises(pennon.StorageError, match=words):
        read(URI, proxy.options)


def test_a_file_that_has_shrunk_or_gone(proxy):
    table = pennon.open(URI, storage_options=proxy.options)
    proxy.respond = lambda _: refusal(416, "InvalidRange")
    with pytest.raises(pennon.Error, match=r"cut short|416"):
        table.count_rows("text != ''")
    proxy.respond = lambda _: refusal(404, "NoSuchKey")
    with pytest.raises(pennon.Error, match="no such file"):
        table.count_rows("text != ''")


def test_retries_end_at_the_deadline(proxy):
    options = {"aws_endpoint": refusing_url(), "client_max_retries": "1000000"}
    with pytest.raises(pennon.StorageError, match="connect"):
        read(URI, proxy.options | options | {"client_retry_timeout": "200ms"})


def test_silence_times_out(proxy):
    done = threading.Event()
    proxy.respond = lambda _: done.wait(120) and None
    with pytest.raises(pennon.StorageError, match="timed out"):
        read(URI, proxy.options | {"timeout": "100ms", "client_max_retries": "0"})
    done.set()


def test_the_counters_count_every_attempt(proxy):
    uri = "s3://tables/counted.lance"
    write_history(uri, proxy.options)
    query = pennon.open(uri, storage_options=proxy.options).scan()
    refusals = [Reply(503)] * 2
    lock = threading.Lock()

    def refuse_twice(request):
        with lock:
            reply = refusals.pop() if refusals else None
        return reply or proxy.honest(request)

    proxy.respond = refuse_twice
    proxy.requests.clear()
    assert pa.table(query) == LATEST
    assert query.counters["requests"] == len(proxy.requests)
