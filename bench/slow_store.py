"""Serves the buckets in a folder as S3 does, each reply after a delay, until its input ends.

It prints its URL. GET /traffic tells how many other requests have come since it was last asked, and
how many bytes they were sent.
"""

from __future__ import annotations

import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

LATENCY = 0.02


def main(folder: str) -> None:
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
    loopback = import_module("support.remote.loopback")
    buckets = import_module("support.remote.folder_store").buckets_in(folder)
    sizes: list[int] = []

    def respond(request: Any) -> Any:
        if request.path == "/traffic":
            traffic = f"{len(sizes)} {sum(sizes)}"
            sizes.clear()
            server.requests.clear()
            return loopback.Reply(200, traffic)
        time.sleep(LATENCY)
        reply = buckets(request)
        sizes.append(0 if request.method == "HEAD" else len(reply.body))
        return reply

    with loopback.Server(respond) as server:
        print(server.url, flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main(sys.argv[1])
