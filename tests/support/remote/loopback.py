"""Small HTTP servers on 127.0.0.1, and an environment in which no cloud can be reached."""

import http.client
import os
import socket
import struct
import sys
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

_refusing = socket.socket()


def isolate_from_clouds():
    """Clears this machine's credentials and proxies, and points every default address at a port of
    our own that refuses connections."""
    _refusing.bind(("127.0.0.1", 0))
    prefixes = ("AWS_", "AZURE_", "AZURITE_", "GOOGLE_", "GCE_", "CLOUDSDK_", "OBJECT_STORE_")
    others = ("STORAGE_EMULATOR", "IDENTITY_", "MSI_")
    for name in list(os.environ):
        if name.upper().startswith((*prefixes, *others)) or "_PROXY" in name.upper():
            del os.environ[name]
    for name in (
        *("AWS_ENDPOINT_URL_STS", "AWS_METADATA_ENDPOINT", "AWS_EC2_METADATA_SERVICE_ENDPOINT"),
        *("AZURE_AUTHORITY_HOST", "AZURE_MSI_ENDPOINT", "AZURITE_BLOB_STORAGE_URL"),
        *("AWS_ENDPOINT", "STORAGE_EMULATOR_HOST", "AWS_ENDPOINT_URL_SSO"),
        *("AWS_ENDPOINT_URL_SSO_OIDC", "MSI_ENDPOINT"),
    ):
        os.environ[name] = refusing_url()
    for name in ("GCE_METADATA_HOST", "GCE_METADATA_IP"):
        os.environ[name] = refusing_url().removeprefix("http://")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "CLOUDSDK_CONFIG"):
        os.environ[name] = os.devnull + "/none"


def refusing_url():
    return f"http://127.0.0.1:{_refusing.getsockname()[1]}"


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes
    connection: int  # the client's port

    @property
    def path(self):
        return unquote(urlsplit(self.target).path)

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))


@dataclass
class Reply:
    status: int = 200
    body: bytes | str = b""
    headers: dict = field(default_factory=dict)  # a Content-Length of None is left out
    cut_after: int | None = None  # bytes of the body, after which the connection is closed


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body, self.client_address[1])
        self.server.requests.append(request)
        reply = self.server.respond(request)
        if reply is None:
            linger = struct.pack("ii", 1, 0)
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            self.close_connection = True
            return
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        self.send_response_only(reply.status)
        for name, value in ({"Content-Length": len(body)} | reply.headers).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(memoryview(body)[: reply.cut_after])
        self.close_connection |= reply.cut_after is not None

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """`with Server(respond) as server`: `respond` turns a Request into a Reply, or into None for a
    broken connection. It may be replaced at any time. `requests` lists all that have come."""

    request_queue_size = 256

    def __init__(self, respond, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, True, do_handshake_on_connect=False)
        self.respond = respond
        self.requests = []
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose here."""
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(request, client_address)


def forward(url, request):
    """Passes a request on as it is, so that its signature still holds."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
    try:
        connection.request(request.method, request.target, request.body, dict(request.headers))
        reply = connection.getresponse()
        dropped = ("Transfer-Encoding", "Connection", "Content-Length")
        headers = {k.title(): v for k, v in reply.getheaders() if k.title() not in dropped}
        if request.method == "HEAD":
            headers["Content-Length"] = reply.getheader("Content-Length")
        return Reply(reply.status, reply.read(), headers)
    finally:
        connection.close()
