"""Python shows the progress of long work on a terminal, and nowhere else."""

import contextlib
import os
import pty
import re
import subprocess
import sys

SLOW_WORK = """
import sys, time, pennon, pyarrow as pa

def slowly(rows):
    time.sleep(0.2)
    return rows

table = pennon.write((slowly(pa.table({"id": [i]})) for i in range(5)), sys.argv[1])
table.add_columns(lambda batch: slowly({"copy": batch["id"]}), reads=["id"], batch_size=1)
"""


def start(path, stderr, **variables):
    command = [sys.executable, "-c", SLOW_WORK, path]
    return subprocess.Popen(command, stderr=stderr, env=os.environ | {"TERM": "xterm"} | variables)


def on_terminal(path, **variables):
    screen, terminal = pty.openpty()
    shown = b""
    with start(path, terminal, **variables) as process, contextlib.suppress(OSError):
        os.close(terminal)
        while more := os.read(screen, 4096):
            shown += more
    os.close(screen)
    assert process.returncode == 0
    return shown


def test_a_terminal_shows_a_line_that_is_erased(tmp_path):
    shown = on_terminal(tmp_path)
    assert re.search(rb"\r\d rows, 0 MiB written", shown)
    assert b"% [" in shown
    assert shown.endswith(b"\r\x1b[K")


def test_a_pipe_and_a_user_who_declines_see_nothing(tmp_path):
    with start(tmp_path / "piped", subprocess.PIPE) as piped:
        assert on_terminal(tmp_path / "declined", PENNON_NO_PROGRESS="1") == b""
        assert piped.communicate()[1] == b""
    assert piped.returncode == 0
