"""Real storage servers, which scripts/servers installs in build/servers or in $PENNON_SERVERS."""

import base64
import hashlib
import hmac
import json
import os
import re
import socket
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlencode, urlsplit
from urllib.request import Request, urlopen

from support.build import ROOT, native_environment

SERVERS = ROOT / os.environ.get("PENNON_SERVERS", "build/servers")


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def _running(program, arguments, environment, folder, prepare):
    """Yields the server's URL once `prepare` has succeeded with it."""
    assert program.exists(), f"{program} is missing; run scripts/servers {SERVERS}"
    port = _free_port()
    url, log = f"http://127.0.0.1:{port}", Path(folder, "log")
    command = [program, *(argument.format(port=port) for argument in arguments)]
    with log.open("w") as output:
        process = subprocess.Popen(
            command,
            env=native_environment() | environment,
            cwd=folder,
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + 300
        while True:
            try:
                prepare(url)
                break
            except OSError:
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
        yield url
    finally:
        process.kill()
        process.wait()


@dataclass
class Minio:
    url: str
    bucket = "tables"
    region = "eu-west-1"
    key_id = "pennon-test"
    key = "hush-s3/secret+key"

    @property
    def place(self):
        """The storage options without the credentials."""
        return {"aws_endpoint": self.url, "aws_region": self.region, "allow_http": "true"}

    @property
    def options(self):
        return self.place | {"aws_access_key_id": self.key_id, "aws_secret_access_key": self.key}

    def send(self, method, path, body=b"", service="s3"):
        moment = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        scope = [moment[:8], self.region, service, "aws4_request"]
        digest = hashlib.sha256(body).hexdigest()
        headers = {"host": urlsplit(self.url).netloc, "x-amz-content-sha256": digest}
        headers["x-amz-date"] = moment
        names = ";".join(headers)
        lines = [method, quote(path), "", *map(":".join, headers.items()), "", names, digest]
        digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()
        signature = f"AWS4{self.key}".encode()
        for step in [*scope, f"AWS4-HMAC-SHA256\n{moment}\n{'/'.join(scope)}\n{digest}"]:
            signature = hmac.digest(signature, step.encode(), "sha256")
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={self.key_id}/{'/'.join(scope)}, "
            f"SignedHeaders={names}, Signature={signature.hex()}"
        )
        request = Request(self.url + quote(path), body, headers, method=method)
        with urlopen(request, timeout=60) as reply:
            return reply.read().decode()

    def temporary_key(self):
        """A key id, a key and a session token, which the server accepts only together."""
        reply = self.send("POST", "/", b"Action=AssumeRole&Version=2011-06-15", "sts")
        names = ("AccessKeyId", "SecretAccessKey", "SessionToken")
        return tuple(re.search(f"<{name}>(.*?)<", reply)[1] for name in names)


@contextmanager
def run_minio(folder):
    environment = {
        "MINIO_ROOT_USER": Minio.key_id,
        "MINIO_ROOT_PASSWORD": Minio.key,
        "MINIO_SITE_REGION": Minio.region,
        **dict.fromkeys(("MINIO_BROWSER", "MINIO_UPDATE", "MINIO_CALLHOME_ENABLE"), "off"),
        "MINIO_CI_CD": "on",  # which lets it start with little memory, and on the root disk
        "HOME": str(folder),
    }
    arguments = ["server", "--quiet", "--address=127.0.0.1:{port}", "data"]

    def make_bucket(url):
        Minio(url).send("PUT", f"/{Minio.bucket}")

    with _running(SERVERS / "minio/bin/minio", arguments, environment, folder, make_bucket) as url:
        yield Minio(url)


@dataclass
class Azurite:
    url: str
    container = "tables"
    account = "pennontest"
    key = base64.b64encode(b"hush: the account's key").decode()

    @property
    def place(self):
        endpoint = f"{self.url}/{self.account}"
        return {"azure_endpoint": endpoint, "account_name": self.account, "allow_http": "true"}

    @property
    def options(self):
        return self.place | {"azure_storage_account_key": self.key}

    def sas(self, permissions="rl"):
        fields = {"sp": permissions, "ss": "b", "srt": "sco", "se": "2099-01-01T00:00:00Z"}
        text = "\n".join([self.account, permissions, "b", "sco", "", fields["se"], "", ""])
        signature = hmac.digest(
            base64.b64decode(self.key), f"{text}\n2019-12-12\n".encode(), "sha256"
        )
        return urlencode(fields | {"sv": "2019-12-12", "sig": base64.b64encode(signature)})


@contextmanager
def run_azurite(folder):
    arguments = ["--blobHost=127.0.0.1", "--blobPort={port}", "--inMemoryPersistence", "--silent"]
    arguments += ["--disableTelemetry", "--skipApiVersionCheck"]
    environment = {"AZURITE_ACCOUNTS": f"{Azurite.account}:{Azurite.key}"}

    def make_container(url):
        target = f"{Azurite.account}/{Azurite.container}?restype=container&{Azurite(url).sas('wc')}"
        urlopen(Request(f"{url}/{target}", b"", method="PUT"), timeout=60).close()

    program = SERVERS / "azurite/node_modules/.bin/azurite-blob"
    with _running(program, arguments, environment, folder, make_container) as url:
        yield Azurite(url)


@dataclass
class FakeGcs:
    url: str
    bucket = "tables"

    @property
    def options(self):
        return {"google_base_url": self.url, "google_skip_signature": "true", "allow_http": "true"}

    def post(self, target, body):
        headers = {"Content-Type": "application/octet-stream"}
        urlopen(Request(self.url + target, body, headers), timeout=60).close()

    def put(self, key, content):
        query = urlencode({"uploadType": "media", "name": key})
        self.post(f"/upload/storage/v1/b/{self.bucket}/o?{query}", content)


@contextmanager
def run_fake_gcs(folder):
    arguments = ["-scheme=http", "-host=127.0.0.1", "-port={port}", "-backend=memory"]
    arguments += ["-public-host=127.0.0.1:{port}", "-log-level=error"]

    def make_bucket(url):
        FakeGcs(url).post("/storage/v1/b", json.dumps({"name": FakeGcs.bucket}).encode())

    with _running(SERVERS / "gcs/fake-gcs-server", arguments, {}, folder, make_bucket) as url:
        yield FakeGcs(url)
