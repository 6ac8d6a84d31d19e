"""A local folder as a store that speaks the XML API of S3 and of Google Cloud Storage, writes
included, and faults to put before any server. Nothing is authenticated."""

import base64
import hashlib
import itertools
import threading
from pathlib import Path
from xml.etree import ElementTree

from support.remote.folder_store import buckets_in, refusal
from support.remote.loopback import Reply, Server


def is_conditional(request):
    headers = request.headers
    return headers["If-None-Match"] == "*" or headers["x-goog-if-generation-match"] == "0"


class WritableStore(Server):
    """It has the bucket "tables". `uploads` holds the parts of those that are under way.

    Like some servers, it can do without `honours_conditions` and `keeps_metadata`.
    """

    def __init__(self, root):
        super().__init__(self.answer)
        self.root = Path(root)
        self.bucket = self.root / "tables"
        self.bucket.mkdir(parents=True, exist_ok=True)
        self.read = buckets_in(root)
        self.lock = threading.Lock()
        self.uploads, self.metadata, self.ids = {}, {}, itertools.count()
        self.honours_conditions = self.keeps_metadata = True
        plain = {"allow_http": "true"}
        keys = {"aws_access_key_id": "id", "aws_secret_access_key": "hush"}
        self.s3_options = plain | keys | {"aws_endpoint": self.url}
        self.gcs_options = plain | {"google_base_url": self.url, "google_storage_token": "hush"}

    def answer(self, request):
        path, query = self.root / request.path[1:], request.query
        digest = base64.b64encode(hashlib.md5(request.body).digest()).decode()
        if request.headers.get("Content-MD5", digest) != digest:
            return refusal(400, "BadDigest")
        with self.lock:
            if request.method in ("GET", "HEAD"):
                reply = self.read(request)
                reply.headers |= self.metadata.get(path, {})
                return reply
            if "uploads" in query:
                self.uploads[name := f"upload+{next(self.ids)}/="] = {}
                return Reply(200, f"<Result><UploadId>{name}</UploadId></Result>")
            if "uploadId" in query:
                return self.continue_upload(request, path)
            if "delete" in query:
                for key in ElementTree.fromstring(request.body).findall("*/{*}Key"):
                    self.remove(path / key.text)
                return Reply(200, "<DeleteResult/>")
            if request.method == "DELETE":
                return Reply(204) if self.remove(path) else refusal(404, "NoSuchKey")
            if is_conditional(request) and self.honours_conditions and path.exists():
                return refusal(412, "PreconditionFailed")
            self.store(path, request.body)
            if self.keeps_metadata:
                self.metadata[path] = {k: v for k, v in request.headers.items() if "-meta-" in k}
            return Reply(200, "", {"ETag": '"1"'})

    def continue_upload(self, request, path):
        name = request.query["uploadId"]
        if name not in self.uploads:
            return refusal(404, "NoSuchUpload")
        if request.method == "PUT":
            tag = f'"{hashlib.md5(request.body).hexdigest()}"'
            self.uploads[name][request.query["partNumber"], tag] = request.body
            return Reply(200, "", {"ETag": tag})
        parts = self.uploads.pop(name)
        if request.method == "DELETE":
            return Reply(204)
        listed = ElementTree.fromstring(request.body)
        self.store(
            path, b"".join(parts[p.findtext("PartNumber"), p.findtext("ETag")] for p in listed)
        )
        return Reply(
            200, '<CompleteMultipartUploadResult><ETag>"1"</ETag></CompleteMultipartUploadResult>'
        )

    def store(self, path, content):
        self.remove(path)  # a reply may still be reading the old one
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)

    def remove(self, path):
        if not path.is_file():
            return False
        path.unlink()
        self.metadata.pop(path, None)
        while (path := path.parent) != self.bucket and not any(path.iterdir()):
            path.rmdir()
        return True


# What a server may say instead of its answer. None is a broken connection.
WRONG_ANSWERS = {
    "lost": lambda: None,
    "409": lambda: refusal(409, "ConditionalRequestConflict"),
    "412": lambda: refusal(412, "PreconditionFailed"),
    "500": lambda: refusal(500, "InternalError"),
    "503": lambda: refusal(503, "SlowDown"),
}


def spoil(respond, matches, answer, *, takes_effect, times=1):
    """`respond`, but the first `times` requests that `matches` picks get `answer()` instead."""
    spoiled = itertools.count()

    def respond_badly(request):
        if not matches(request) or next(spoiled) >= times:
            return respond(request)
        if takes_effect:
            respond(request)
        return answer()

    return respond_badly
