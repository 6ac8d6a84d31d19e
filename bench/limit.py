"""Runs limit.c over the bytes that a row needs and returns."""

from __future__ import annotations

import ctypes
import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np

from bench.needs import Extent

BUFFER_SIZE = 256 << 10
FILL = -1  # in place of a file's number


@cache
def library() -> ctypes.CDLL:
    compiler = shlex.split(os.environ.get("CC", "cc"))
    source = Path(__file__).with_suffix(".c")
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "limit.so")
        flags = ["-O2", "-shared", "-fPIC", "-pthread"]
        subprocess.run([*compiler, *flags, source, "-o", output], check=True)
        loaded = ctypes.CDLL(str(output))
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    loaded.run_limit.argtypes = [pointer, pointer, size, pointer, size, size]
    return loaded


def pieces(file: int, offset: int, size: int) -> Iterator[tuple[int, int, int]]:
    for done in range(0, size, BUFFER_SIZE):
        yield file, offset + done, min(BUFFER_SIZE, size - done)


def limit_loop(extents: list[Extent], bytes_returned: int, threads: int) -> Callable[[], None]:
    numbers = {path: i for i, path in enumerate(dict.fromkeys(extent.path for extent in extents))}
    paths = (ctypes.c_char_p * len(numbers))(*map(os.fsencode, numbers))
    reads = [piece for path, *span in extents for piece in pieces(numbers[path], *span)]
    work = np.array([*reads, *pieces(FILL, 0, bytes_returned)], dtype=np.int64)
    buffers = np.ones((threads, BUFFER_SIZE), dtype=np.uint8)
    run_limit = library().run_limit

    def run() -> None:
        failure = run_limit(
            paths, work.ctypes.data, len(work), buffers.ctypes.data, BUFFER_SIZE, len(buffers)
        )
        if failure:
            raise OSError(failure, os.strerror(failure))

    return run
