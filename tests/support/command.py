"""Running the command on a terminal, and reading what it prints."""

import contextlib
import errno
import fcntl
import json
import os
import pty
import struct
import subprocess
import termios
import tty

import pyarrow as pa

from support import build

ITEMS = build.ROOT / "examples" / "items.lance"


def json_rows(result, **options):
    """The rows of jsonl output, which may not use Python's bare NaN and Infinity."""

    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    lines = result.stdout.split("\n")
    assert lines.pop() == ""
    return [json.loads(line, parse_constant=refuse, **options) for line in lines]


def arrow_table(cli, *arguments, **options):
    result = cli(*arguments, "--format", "arrow", text=False, **options)
    return pa.ipc.open_stream(result.stdout).read_all()


def message_of(result):
    """The one line that a failure prints."""
    assert result.stdout == ""
    assert result.stderr.startswith("pennon: ")
    assert result.stderr.count("\n") == 1, result.stderr
    return result.stderr


def start(*arguments, term="xterm", **options):
    environment = build.native_environment() | {"TERM": term}
    environment.pop("COLUMNS", None)
    return subprocess.Popen([build.COMMAND, *map(str, arguments)], env=environment, **options)


@contextlib.contextmanager
def start_on_terminal(*arguments, width=80, **options):
    """Yields the process, and the descriptor from which its stdout and stderr are read."""
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, width, 0, 0))
    with start(*arguments, **({"stdout": theirs, "stderr": theirs} | options)) as process:
        os.close(theirs)
        try:
            yield process, ours
        finally:
            process.kill()
            os.close(ours)


def read_to_end(terminal):
    shown = bytearray()
    try:
        while chunk := os.read(terminal, 1 << 16):
            shown += chunk
    except OSError as error:
        if error.errno != errno.EIO:  # Linux's way to say that the other side has closed
            raise
    return shown.decode()


def on_terminal(*arguments, width=80, status=0):
    """What a terminal is sent. It is a dumb one, so that no progress bar comes between."""
    with start_on_terminal(*arguments, width=width, term="dumb") as (process, terminal):
        shown = read_to_end(terminal)
        assert process.wait(60) == status, shown
    return shown
