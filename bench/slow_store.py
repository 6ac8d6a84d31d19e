"""Serves the buckets in a folder as S3 does, each reply after a delay, until its input ends.

It prints its URL. GET /traffic tells how many other requests have come since it was last asked, and
how many bytes they were sent.

It is one event loop over bare sockets, because `http.server` answers only 2,000 requests a second,
and readers that ask for more would all seem alike.
"""

from __future__ import annotations

import asyncio
import socket
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

LATENCY = 0.02


class Store:
    def __init__(self, folder: str) -> None:
        sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
        self.http = import_module("support.remote.loopback")
        self.buckets = import_module("support.remote.folder_store").buckets_in(folder)
        self.sizes: list[int] = []
        self.loop = asyncio.get_running_loop()

    async def receive(self, client: socket.socket) -> Any:
        """Readers send no body, and wait for each reply."""
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            if not (more := await self.loop.sock_recv(client, 4096)):
                raise ConnectionResetError
            head += more
        first, *lines = head.decode().strip().splitlines()
        method, target, _ = first.split()
        headers = {name.title(): value for name, value in (line.split(": ", 1) for line in lines)}
        return self.http.Request(method, target, headers, b"", 0)

    async def respond(self, request: Any) -> Any:
        if request.target == "/traffic":
            sizes, self.sizes = self.sizes, []
            return self.http.Reply(200, f"{len(sizes)} {sum(sizes)}")
        await asyncio.sleep(LATENCY)
        reply = self.buckets(request)
        self.sizes.append(0 if request.method == "HEAD" else len(reply.body))
        return reply

    async def answer(self, client: socket.socket, request: Any) -> None:
        reply = await self.respond(request)
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        headers = {"Content-Length": len(body)} | reply.headers
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        await self.loop.sock_sendall(client, f"HTTP/1.1 {reply.status} \r\n{lines}\r\n".encode())
        if request.method != "HEAD":
            await self.loop.sock_sendall(client, body)

    async def converse(self, client: socket.socket) -> None:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with client, suppress(ConnectionError):
            while True:
                await self.answer(client, await self.receive(client))

    async def listen(self) -> None:
        with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
            listener.setblocking(False)
            print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
            tasks = []  # the loop does not keep them alive
            while True:
                client, _ = await self.loop.sock_accept(listener)
                tasks.append(asyncio.create_task(self.converse(client)))


async def main(folder: str) -> None:
    listening = asyncio.create_task(Store(folder).listen())
    await asyncio.to_thread(sys.stdin.read)
    listening.cancel()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
