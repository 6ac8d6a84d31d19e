"""What a table's writer needs of storage, on every store: local files, MinIO, Azurite,
fake-gcs-server as far as it goes, and a mock for the rest of Google's API."""

import base64
import hashlib
import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from urllib.parse import quote

import pytest

from support.remote.folder_store import refusal
from support.remote.loopback import Reply, Server, forward
from support.remote.writable_store import WRONG_ANSWERS, WritableStore, is_conditional, spoil
from support.remote.writer import Writer

PART = 5 << 20  # the least that S3 takes
LARGE = random.Random(1).randbytes(2 * PART + 1000)
AWKWARD = "a b+c/größe <&> 100%41?#"


@dataclass
class Place:
    root: str
    options: dict
    proxy: Server | None = None

    def at(self, path):
        return {"location": self.below(path), "options": self.options}

    def below(self, path):
        return f"{self.root}/{path if self.root[0] == '/' else quote(path)}"


@pytest.fixture
def writer(tmp_path):
    with Writer(tmp_path) as running:
        yield running


@pytest.fixture
def mock(tmp_path):
    with WritableStore(tmp_path / "store") as server:
        yield server


@pytest.fixture
def local(tmp_path):
    return Place(str(tmp_path / "new/table"), {})


@pytest.fixture
def gcs(mock):
    return Place("gs://tables/table", mock.gcs_options, mock)


@pytest.fixture
def s3(minio, tmp_path):
    with Server(lambda request: forward(minio.url, request)) as proxy:
        options = minio.options | {"aws_endpoint": proxy.url}
        yield Place(f"s3://tables/writes/{tmp_path.name}", options, proxy)


@pytest.fixture
def azure(azurite, tmp_path):
    with Server(lambda request: forward(azurite.url, request)) as proxy:
        options = azurite.options | {"azure_endpoint": f"{proxy.url}/{azurite.account}"}
        yield Place(f"az://tables/writes/{tmp_path.name}", options, proxy)


REMOTE = ["gcs", *(pytest.param(name, marks=pytest.mark.server) for name in ("s3", "azure"))]


@pytest.fixture(params=REMOTE)
def remote(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["local", *REMOTE])
def place(request):
    return request.getfixturevalue(request.param)


def is_commit(request):
    return is_conditional(request) and ".tmp" not in request.path


def is_part(request):
    return "partNumber" in request.query or "blockid" in request.query


def is_join(request):
    return request.query.get("comp") == "blocklist" or (
        request.method == "POST" and "uploadId" in request.query
    )


def test_files_of_any_size_are_written_listed_and_deleted(writer, place):
    place.options["upload_part_size"] = str(PART)
    contents = {"empty": b"", AWKWARD: b"small", "data/one": LARGE[:PART], "data/three": LARGE}
    for path, content in contents.items():
        writer.do("upload", content, piece=700_001, **place.at(path))
        assert writer.holds(content=content, **place.at(path))
    writer.do("upload", LARGE, abort=1, **place.at("data/aborted"))
    writer.do("put", b"first", **place.at("hint"))
    writer.do("put", b"second", **place.at("hint"))
    assert writer.holds(content=b"second", **place.at("hint"))
    writer.do("put", b"", location=place.root + "-beside", options=place.options)

    found = writer.files(place.root, place.options)
    assert {path: size for path, (size, _) in found.items()} == {
        path: len(content) for path, content in (contents | {"hint": b"second"}).items()
    }
    assert all(abs(modified - time.time()) < 600 for _, modified in found.values())

    for paths in ["hint"], ["hint"], [AWKWARD, "absent", "empty"]:
        writer.do("delete", locations=list(map(place.below, paths)), options=place.options)
    assert set(writer.files(place.root, place.options)) == {"data/one", "data/three"}
    for _ in range(2):
        writer.do("delete_tree", location=place.root, options=place.options)
    assert writer.files(place.root, place.options) == {}
    assert writer.holds(place.root + "-beside", b"", place.options)


def test_one_of_many_processes_creates_a_file(place, tmp_path):
    def race(name):
        (tmp_path / name).mkdir()
        with Writer(tmp_path / name) as writer:
            results = [writer.do("put_if_absent", b"same", **place.at(f"{n}")) for n in range(8)]
        return [result.outcome for result in results]

    with ThreadPoolExecutor() as pool:
        for outcomes in zip(*pool.map(race, "abcd"), strict=True):
            assert sorted(outcomes) == ["created", "exists", "exists", "exists"]


@pytest.mark.parametrize("name", WRONG_ANSWERS)
def test_a_wrong_answer_to_a_commit_is_settled_by_reading_back(writer, remote, name):
    honest, answer = remote.proxy.respond, WRONG_ANSWERS[name]
    for retries in "0", "2":
        remote.options["client_max_retries"] = retries
        remote.proxy.respond = spoil(honest, is_commit, answer, takes_effect=True)
        assert writer.do("put_if_absent", b"ours", **remote.at(retries)).outcome == "created"
        remote.proxy.respond = spoil(honest, is_commit, answer, takes_effect=True)
        assert writer.do("put_if_absent", b"ours", **remote.at(retries)).outcome == "exists"
    assert set(writer.files(remote.root, remote.options)) == {"0", "2"}


def test_an_outcome_is_unknown_only_if_it_cannot_be_found_out(writer, gcs, mock):
    gcs.options["client_max_retries"] = "1"
    lost = WRONG_ANSWERS["lost"]

    def outcome(path, respond):
        mock.respond = respond
        result = writer.attempt("put_if_absent", b"ours", **gcs.at(path))
        assert ("unknown whether" in result.message) == (result.outcome == "unknown")
        return result.status, result.outcome

    assert outcome("a", spoil(mock.answer, is_commit, lost, takes_effect=False)) == (
        "ok",
        "created",
    )
    never = spoil(mock.answer, is_commit, lost, takes_effect=False, times=99)
    assert outcome("b", never) == ("storage", "unknown")
    assert outcome("a", never) == ("ok", "exists")
    silent = spoil(mock.answer, lambda _: True, lost, takes_effect=True, times=99)
    assert outcome("c", silent) == ("storage", "unknown")
    assert outcome("d", lambda _: refusal(403, "AccessDenied")) == ("storage", "not created")

    mock.keeps_metadata = False
    assert outcome("e", spoil(mock.answer, is_commit, lost, takes_effect=True)) == ("ok", "created")
    assert outcome("e", mock.answer) == ("ok", "exists")


def test_a_store_without_conditions_is_refused_before_it_can_overwrite(writer, mock):
    target = {"location": "s3://tables/t/_versions/1.manifest", "options": mock.s3_options}
    writer.do("put", b"theirs", **target)
    mock.honours_conditions = False
    result = writer.fails("unsupported", "ignores conditional", "put_if_absent", b"ours", **target)
    assert result.outcome == "not created"
    mock.respond = lambda r: refusal(501, "NotImplemented") if is_conditional(r) else mock.answer(r)
    writer.fails("unsupported", "lacks conditional", "put_if_absent", b"ours", **target)
    assert writer.holds(content=b"theirs", **target)
    assert list(writer.files("s3://tables/t", mock.s3_options)) == ["_versions/1.manifest"]

    mock.respond, mock.honours_conditions = mock.answer, True
    writer.do("put_if_absent", b"", location="s3://tables/t/2", options=mock.s3_options)
    mock.requests.clear()
    writer.do("put_if_absent", b"", location="s3://tables/t/3", options=mock.s3_options)
    assert len(mock.requests) == 1


@pytest.mark.parametrize(
    ("location", "options", "status", "words"),
    [
        ("{url}/tables/t", {}, "unsupported", "on a web server cannot be changed"),
        ("s3+ddb://tables/t", {}, "unsupported", "DynamoDB decides"),
        ("s3://tables/t", {"conditional_put": "disabled"}, "unsupported", "conditional_put"),
        ("s3://tables/t", {"checksum_algorithm": "md4"}, "invalid_argument", "sha256 or"),
        ("s3://tables/t", {"sse_customer_key_base64": "hush"}, "invalid_argument", "without that"),
        ("s3://tables/t", {"server_side_encryption": "sse-c"}, "invalid_argument", "32 bytes"),
        ("s3://tables/t", {"upload_part_size": "0"}, "invalid_argument", "upload_part_size"),
        ("s3://tables", {}, "invalid_argument", "names no file"),
    ],
)
def test_what_would_be_unsafe_is_refused_by_name(writer, mock, location, options, status, words):
    target = {"location": location.format(url=mock.url), "options": mock.s3_options | options}
    writer.fails(status, words, "upload", b"rows", **target)
    assert not mock.requests


def test_a_whole_bucket_is_not_deleted(writer, mock):
    target = {"location": "s3://tables", "options": mock.s3_options}
    writer.fails("invalid_argument", "whole bucket", "delete_tree", **target)


@pytest.mark.parametrize("name", ["lost", "500"])
def test_each_step_of_an_upload_outlasts_a_wrong_answer(writer, remote, name):
    remote.options["upload_part_size"] = str(PART)
    for step in is_part, is_join:
        respond = remote.proxy.respond
        remote.proxy.respond = spoil(respond, step, WRONG_ANSWERS[name], takes_effect=True)
    writer.do("upload", LARGE[: PART + 9], **remote.at("file"))
    assert writer.holds(content=LARGE[: PART + 9], **remote.at("file"))


def test_an_error_under_the_status_200_is_one(writer, mock):
    target = {
        "location": "s3://tables/file",
        "options": mock.s3_options | {"upload_part_size": "4"},
    }
    mock.respond = spoil(
        mock.answer, is_join, lambda: refusal(200, "InternalError"), takes_effect=False
    )
    writer.do("upload", b"0123456789", **target)
    assert writer.holds(content=b"0123456789", **target)
    mock.respond = lambda r: refusal(200, "InvalidPart") if is_join(r) else mock.answer(r)
    writer.fails("storage", "InvalidPart", "upload", b"another content", **target)
    assert not mock.uploads


@pytest.mark.parametrize(("memory_bytes", "most"), [(1, 1), (3000, 3), (1 << 20, 16)])
def test_parts_go_side_by_side_within_the_budget(writer, gcs, mock, memory_bytes, most):
    under_way, peaks = set(), []

    def respond(request):
        if is_part(request):
            under_way.add(request.target)
            deadline = time.monotonic() + 30
            while max(peaks, default=0) < most and time.monotonic() < deadline:
                peaks.append(len(under_way))
                time.sleep(0.002)
            peaks.append(len(under_way))
            under_way.remove(request.target)
        return mock.answer(request)

    mock.respond, gcs.options["upload_part_size"] = respond, "1000"
    writer.do("upload", LARGE[:40_500], memory_bytes=memory_bytes, **gcs.at("file"))
    assert max(peaks) == most and writer.holds(content=LARGE[:40_500], **gcs.at("file"))


def test_a_failed_or_cancelled_upload_is_aborted(writer, gcs, mock, tmp_path):
    gcs.options["upload_part_size"] = "1000"
    denied = refusal(403, "AccessDenied")
    mock.respond = lambda r: denied if r.query.get("partNumber") == "3" else mock.answer(r)
    writer.fails("storage", "part 3: access is denied", "upload", LARGE[:50_000], **gcs.at("file"))
    assert not mock.uploads

    def hang(request):
        if not is_part(request):
            return mock.answer(request)
        (tmp_path / "cancel").touch()
        while mock.uploads:
            time.sleep(0.01)
        return None

    mock.respond = hang
    request = gcs.at("file") | {"cancel_at": tmp_path / "cancel"}
    writer.fails("cancelled", "cancelled", "upload", LARGE[:50_000], **request)
    assert not mock.uploads and not any(mock.bucket.iterdir())


def test_s3_deletes_in_bulk_where_it_can(writer, mock):
    def requests_to_delete(count, **options):
        names = [f"t/{n}" for n in range(count)]
        for name in names:
            mock.store(mock.bucket / name, b"")
        mock.requests.clear()
        locations = [f"s3://tables/{name}" for name in names]
        writer.do("delete", locations=locations, options=mock.s3_options | options)
        assert not any(mock.bucket.iterdir())
        return len(mock.requests)

    assert requests_to_delete(1002) == 2
    assert requests_to_delete(5, aws_disable_bulk_delete="true") == 5
    partly = "<DeleteResult><Error><Key>t/1</Key><Code>AccessDenied</Code></Error></DeleteResult>"
    for answer in refusal(501, "NotImplemented"), Reply(200, partly):
        mock.respond = lambda r, a=answer: a if "delete" in r.query else mock.answer(r)
        assert requests_to_delete(5) == 6


def test_a_listing_without_times_is_refused(writer, mock):
    entry = "<Contents><Key>t/a</Key><Size>1</Size></Contents>"
    mock.respond = lambda _: Reply(200, f"<ListBucketResult>{entry}</ListBucketResult>")
    writer.fails(
        "storage", "size or time", "walk", location="s3://tables/t", options=mock.s3_options
    )


def test_azures_real_directories_are_no_files_and_go_after_their_contents(writer):
    facts = "<Last-Modified>Mon, 01 Jan 2024 00:00:00 GMT</Last-Modified>"
    facts += "<Content-Length>0</Content-Length>"
    kinds = {"t/a": "directory", "t/a/b": "directory", "t/a/b/c": "file"}
    blobs = "".join(
        f"<Blob><Name>{name}</Name><Properties>{facts}<ResourceType>{kind}</ResourceType></Properties></Blob>"
        for name, kind in kinds.items()
    )
    with Server(
        lambda _: Reply(200, f"<EnumerationResults><Blobs>{blobs}</Blobs></EnumerationResults>")
    ) as server:
        options = {"endpoint": server.url, "account_name": "a", "allow_http": "1", "token": "hush"}
        assert writer.files("az://c/t", options) == {"a/b/c": (0, 1704067200)}
        writer.do("delete_tree", location="az://c/t", options=options)
    deleted = [request.path for request in server.requests if request.method == "DELETE"]
    assert deleted == ["/c/t/a/b/c", "/c/t/a/b", "/c/t/a", "/c/t"]


KEY = base64.b64encode(b"hush" * 8).decode()
SSE = "x-amz-server-side-encryption"


@pytest.mark.parametrize(
    ("options", "headers", "steps"),
    [
        ({"server_side_encryption": "AES256"}, {SSE: "AES256"}, "put begin"),
        (
            {"aws_sse_kms_key_id": "arn:key", "aws_sse_bucket_key_enabled": "on"},
            {
                SSE: "aws:kms",
                f"{SSE}-aws-kms-key-id": "arn:key",
                f"{SSE}-bucket-key-enabled": "true",
            },
            "put begin",
        ),
        (
            {"server_side_encryption": "sse-c", "sse_customer_key_base64": KEY},
            {f"{SSE}-customer-key": KEY, f"{SSE}-customer-key-md5": "JXlx4oB25z3tk3vWwvCWwA=="},
            "put begin part join get",
        ),
        (
            {"checksum_algorithm": "CRC64NVME"},
            {"x-amz-checksum-crc64nvme": "rosUhgp5mIg="},
            "put part",
        ),
        ({"default_content_type": "a/b"}, {"content-type": "a/b"}, "put begin"),
        ({"headers.X-Amz-Acl": "private"}, {"x-amz-acl": "private"}, "put begin part join get"),
    ],
)
def test_s3s_options_for_writers_reach_the_right_requests(writer, mock, options, headers, steps):
    target = {"location": "s3://tables/file", "options": mock.s3_options | options}
    writer.do("put", b"123456789", **target)
    target["options"]["upload_part_size"] = "9"
    writer.do("upload", b"123456789" * 2, **target)
    assert writer.holds(content=b"123456789" * 2, **target)
    sent = ("put", "begin", "part", "part", "join", "get")
    for step, request in zip(sent, mock.requests, strict=True):
        assert (headers == {name: request.headers[name] for name in headers}) == (step in steps)


@pytest.mark.parametrize(
    "options",
    [
        {"checksum_algorithm": "sha256"},
        {"unsigned_payload": "true"},
        {"headers.x-amz-meta-team": " a  b "},
    ],
)
def test_minio_accepts_checksums_and_headers(writer, s3, options):
    s3.options |= options | {"upload_part_size": str(PART)}
    for content in b"small", LARGE[: PART + 1]:
        writer.do("upload", content, **s3.at("file"))
        assert writer.holds(content=content, **s3.at("file"))


def test_azure_is_sent_the_customers_key(writer):
    """Azurite refuses these headers."""
    with Server(lambda _: Reply(200, "0123456789")) as server:
        options = {"endpoint": server.url, "account_name": "a", "allow_http": "1", "token": "hush"}
        options |= {"azure_storage_encryption_key": KEY, "upload_part_size": "4"}
        writer.do("upload", b"0123456789", location="az://c/file", options=options)
        assert writer.holds("az://c/file", b"0123456789", options)
    digest = base64.b64encode(hashlib.sha256(base64.b64decode(KEY)).digest()).decode()
    for request in server.requests:
        assert request.headers["x-ms-encryption-key"] == KEY
        assert request.headers["x-ms-encryption-key-sha256"] == digest


def test_a_sas_for_writing(writer, azurite, azure):
    signed = azurite.place | {"sas_token": azurite.sas("rwcdl"), "upload_part_size": "4"}
    writer.do("upload", b"0123456789", location=azure.below("sas"), options=signed)
    for outcome in "created", "exists":
        assert (
            writer.do("put_if_absent", b"a", location=azure.below("once"), options=signed).outcome
            == outcome
        )


def test_fake_gcs_server_lists_and_deletes(writer, fake_gcs):
    """Its XML API has no uploads."""
    for name in "a", AWKWARD, "in/b", "in/c":
        fake_gcs.put(f"walked/{name}", name.encode())
    found = writer.files("gs://tables/walked", fake_gcs.options)
    assert found.keys() == {"a", AWKWARD, "in/b", "in/c"} and found["in/b"][0] == 4
    assert abs(found["a"][1] - time.time()) < 600
    locations = [f"gs://tables/walked/{quote(name)}" for name in (AWKWARD, "absent")]
    writer.do("delete", locations=locations, options=fake_gcs.options)
    writer.do("delete_tree", location="gs://tables/walked/in", options=fake_gcs.options)
    assert list(writer.files("gs://tables/walked", fake_gcs.options)) == ["a"]


def test_the_version_hint_is_needed_where_listings_have_no_order(writer, mock, tmp_path):
    def order(location):
        return writer.do("order", location=location, options=mock.s3_options).report

    assert order("s3://tables/t") == "ordered"
    assert order(str(tmp_path)) == order("s3://fast--use1-az4--x-s3/t") == "unordered"
