"""The command among terminals, pipes, signals and full disks."""

import os
import re
import select
import signal
import subprocess
import time
import unicodedata

import numpy as np
import pyarrow as pa
import pytest

from support.command import ITEMS, on_terminal, read_to_end, start, start_on_terminal
from support.tables import write_table

FORMATS = ["table", "csv", "jsonl", "json", "arrow"]
ERASE = "\r\x1b[K"


@pytest.fixture(scope="module")
def big(tmp_path_factory):
    """Many times what a pipe holds, in any format."""
    path = tmp_path_factory.mktemp("big")
    write_table(path, {"id": np.arange(200_000)})
    return path


def cells(line):
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in line)
    return len(line) + wide - sum(unicodedata.combining(c) > 0 for c in line)


def test_a_table_is_aligned_by_display_width(tmp_path):
    write_table(
        tmp_path,
        {
            "名前": ["日本語", "e\u0301\U0001f600", "null", None],
            "n": [1, -200, None, 3],
            "at": pa.array([0, 1500, None, 60_000], pa.timestamp("ms", "UTC")),
            "v": pa.array([[0.1] * 6, None, [1] * 6, [-2] * 6], pa.list_(pa.float32(), 6)),
        },
    )
    assert on_terminal("scan", tmp_path).splitlines() == [
        "名前       n  at                      v",
        "──────  ────  ──────────────────────  ────────────────────────────",
        "日本語     1  1970-01-01 00:00:00Z    [0.1, 0.1, 0.1, … 3 more]",
        "e\u0301\U0001f600     -200  1970-01-01 00:00:01.5Z  null",
        '"null"  null  null                    [1.0, 1.0, 1.0, … 3 more]',
        "null       3  1970-01-01 00:01:00Z    [-2.0, -2.0, -2.0, … 3 more]",
        "4 rows",
    ]


def test_a_vector_is_cut_between_its_numbers(tmp_path):
    write_table(tmp_path, {"v": [[1.5e-07] * 9]})
    shown = [
        on_terminal("scan", tmp_path, width=width).splitlines()[2] for width in (8, 20, 21, 37)
    ]
    assert shown == [
        "[…]",
        "[1.5e-07, …]",
        "[1.5e-07, 1.5e-07, …]",
        "[1.5e-07, 1.5e-07, 1.5e-07, … 6 more]",
    ]


def test_nested_values_in_a_table(tmp_path):
    counts = pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8()))
    write_table(tmp_path, {"s": [{"tags": ["a", None], "raw": b"\1"}], "m": counts})
    assert (
        on_terminal("scan", tmp_path).splitlines()[2] == '{tags: ["a", null], raw: 0x01}  {"k": 1}'
    )


@pytest.mark.parametrize("width", [46, 61, 80, 133, 250])
def test_a_table_fits_the_terminal_and_keeps_its_numbers_whole(tmp_path, width):
    long = {"text": "語" * 50_000, "bytes": b"x" * 999, "list": ["é" * 999] * 99, "h" * 300: 1}
    row = {"id": 2**63 - 1, **long, **{f"c{i}": i for i in range(9)}, "last": 1 / 3}
    write_table(tmp_path, pa.Table.from_pylist([row]))
    *lines, summary = on_terminal("scan", tmp_path, width=width).splitlines()
    assert width - 16 < max(map(cells, lines)) <= width
    assert len(set(map(cells, lines))) == 1
    assert re.fullmatch(r"9223372036854775807  .*….*  0\.3333333333333333", lines[2])
    assert ("of 15 columns" in summary) == (width < 250)


def test_a_terminal_narrower_than_one_number():
    shown = on_terminal("scan", ITEMS, "--columns", "title,added", "--limit", 1, width=1)
    assert re.search(r"2025-01-06 \d\d:\d\d:00Z", shown)


def test_the_heading_is_repeated_when_later_rows_are_wider(big):
    lines = on_terminal("scan", big, "--limit", 2500).splitlines()
    assert [int(line) for line in lines if line.strip().isdigit()] == list(range(2500))
    assert lines[-1] == "2,500 rows"
    assert lines[lines.index("1000") - 2] == "  id"


def test_nothing_from_a_table_reaches_the_terminal_as_an_escape(tmp_path):
    evil = "\x1b]0;title\x07\x9b2J\r\u202e"
    field = pa.field(evil, pa.string(), metadata={evil: evil})
    schema = pa.schema([field, ("s", pa.struct([field]))], metadata={evil: evil})
    table = tmp_path / "plain"
    write_table(table, pa.table([[evil], [{evil: evil}]], schema=schema))
    table = table.rename(tmp_path / "\x1b[2J")
    calls = [
        *(("scan", "--format", name) for name in ("table", "csv", "jsonl", "json")),
        ("scan", "--explain", "--filter", f"`{evil}` = '{evil}'"),
        ("schema",),
        ("schema", "--format", "json"),
        ("plan",),
        ("info",),
    ]
    shown = [on_terminal(command, table, *options, width=200) for command, *options in calls]
    shown.append(on_terminal("scan", table, "--columns", "other", status=2))
    shown.append(on_terminal("scan", table, f"--{evil}", status=2))
    for text in shown:
        assert not set(text) & set("\x1b\x07\x9b\r\u202e"), text
    assert r"\u001b]0;title\u0007\u009b2J\r\u202e" in shown[0]


def test_arrow_is_not_written_to_a_terminal():
    assert "send it to a file" in on_terminal("scan", ITEMS, "--format", "arrow", status=2)


def test_listings_are_tables_on_a_terminal():
    assert on_terminal("tags", ITEMS, width=10).splitlines()[2] == "candidate        2  null"


@pytest.mark.parametrize("name", FORMATS)
def test_a_closed_pipe_ends_the_scan_early_and_quietly(big, name):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    request = ("scan", big, "--format", name, "--batch-size", 1000)
    for options in ((), ("--stats",)):
        with start(*request, *options, **pipes) as process:
            assert process.stdout.read(10)
            process.stdout.close()
            said = process.stderr.read()
        assert process.returncode == 0
        assert int(said.split()[2]) < 100_000 if options else said == b""


def test_a_pipe_that_does_not_block_loses_nothing(big):
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with start("scan", big, stdout=writer) as process, open(reader, "rb") as pipe:
        os.close(writer)
        assert len(pipe.readlines()) == 200_001
    assert process.returncode == 0


@pytest.mark.parametrize("call", [*(("scan", "--format", name) for name in FORMATS), ("count",)])
def test_a_full_disk_is_an_error(cli, big, call):
    with open("/dev/full", "wb") as full:
        result = cli(*call, big, stdout=full, status=1)
    assert result.stderr == "pennon: cannot write the output: No space left on device\n"


def make_slow(process):
    """Holds the scan up at its output, for longer than the bar waits."""
    process.stdout.read(1)
    time.sleep(0.6)
    process.stdout.read(300_000)


@pytest.fixture
def interruptible():
    """A shell ignores SIGINT in a background job, and the command would inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("ending", ["finished", "interrupted"])
def test_long_work_shows_a_bar_and_takes_it_away(big, ending):
    request = ("scan", big, "--batch-size", 1000)
    with start_on_terminal(*request, width=40, stdout=subprocess.PIPE) as (process, terminal):
        make_slow(process)
        assert select.select([terminal], [], [], 30)[0]
        if ending == "interrupted":
            process.send_signal(signal.SIGINT)
        process.stdout.read()
        shown = read_to_end(terminal)
        assert process.wait(30) == (-signal.SIGINT if ending == "interrupted" else 0)
    assert re.match(r"\r *\d+% [█░]{24}", shown)
    assert shown.endswith(ERASE)
    assert max(map(len, shown.replace("\x1b[K", "").split("\r"))) < 40


def test_no_bar_on_request_or_off_a_terminal(big):
    request = ("scan", big, "--batch-size", 1000)
    with start_on_terminal(*request, "--no-progress", stdout=subprocess.PIPE) as (
        process,
        terminal,
    ):
        make_slow(process)
        process.stdout.read()
        assert read_to_end(terminal) == ""
    with start(*request, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        make_slow(process)
        assert process.communicate()[1] == b""
