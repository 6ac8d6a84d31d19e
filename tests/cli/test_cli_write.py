"""The commands that change tables and catalogs."""

import io
import json
import os
import select
import signal
import subprocess
import time

import lance
import polars as pl
import pyarrow as pa
import pytest

from support.command import ITEMS, json_rows, message_of, start, start_on_terminal
from support.compare import assert_tables_equal

ROWS = pa.table({"id": range(5), "word": ["a", None, "größer als zwölf", "", "e"]})


def encoded(table=ROWS, new=pa.ipc.new_stream, **options):
    sink = io.BytesIO()
    with new(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=max(len(table) // 2, 1))
    return sink.getvalue()


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def table(tmp_path):
    return tmp_path / "t.lance"


@pytest.fixture
def write(cli):
    def run(table, *options, data=None, status=0):
        content = encoded() if data is None else data
        result = cli(
            "write", table, "--from", "-", *options, input=content, text=False, status=status
        )
        result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
        return result

    return run


def test_a_scan_is_piped_into_a_write(cli, write, table):
    data = cli("scan", ITEMS, "--format", "arrow", text=False).stdout
    assert write(table, data=data).stdout == "wrote 68 rows; version 1 has 68\n"
    assert_tables_equal(lance.dataset(table).to_table(), lance.dataset(ITEMS).to_table())


def test_delete_and_update(cli, write, table):
    write(table)
    assert "needs --filter" in message_of(cli("delete", table, status=2))
    assert "needs --set" in message_of(cli("update", table, "--filter", "id = 1", status=2))
    assert "nope" in message_of(cli("update", table, "--set", "nope=1", status=2))
    deleted = cli("delete", table, "--filter", "id > 1", "--tag", "two")
    assert deleted.stdout == "deleted 3 rows; version 2 has 2\n"
    values = ("--set", "id = id + 10", "--set=word='a=' || id")
    updated = cli("update", table, *values, "--filter", "id = 0", "--format", "json")
    assert json.loads(updated.stdout) == {"version": 3, "rows": 2, "rows_updated": 1}
    assert lance.dataset(table).to_table().to_pydict() == {"id": [1, 10], "word": [None, "a=0"]}
    assert lance.dataset(table, version="two").version == 2


def test_upsert(cli, write, table, tmp_path):
    def upsert(ids, words, *options, cut=None, **expected):
        file = tmp_path / "changes.arrows"
        file.write_bytes(encoded(pa.table({"id": ids, "word": words}))[:cut])
        return cli("upsert", table, "--from", file, *options, **expected)

    write(table)
    assert "needs --on" in message_of(upsert([1], ["x"], status=2))
    assert "nope" in message_of(upsert([1], ["x"], "--on", "nope", status=2))
    assert "nothing was committed" in message_of(upsert([1], ["x"], "--on=id", cut=-20, status=1))
    done = upsert([1, 7, 8], ["b", "h", "i"], "--on", "id", "--tag", "more")
    assert done.stdout == "updated 1 row, inserted 2 rows, deleted 0 rows; version 2 has 7\n"
    rules = "--no-insert", "--update-if", "source.word > target.word", "--delete-missing", "id < 4"
    done = upsert([7, 8, 9], ["a", "z", "j"], "--on", "id", *rules, "--format", "json")
    counts = {"rows_updated": 1, "rows_inserted": 0, "rows_deleted": 4}
    assert json.loads(done.stdout) == {"version": 3, "rows": 3} | counts
    upsert([4, 4], ["e", "f"], "--on", "id, word", "--no-update")
    assert lance.dataset(table).to_table().to_pydict() == {"id": [4, 7, 8, 4], "word": [*"ehzf"]}


def test_columns_are_added_renamed_and_dropped(cli, write, table, tmp_path):
    write(table)
    assert "needs --set" in message_of(cli("column", "add", table, status=2))
    assert "already" in message_of(cli("column", "add", table, "--set", "id=1", status=2))
    assert "needs --to" in message_of(cli("column", "rename", table, "id", status=2))
    assert "nope" in message_of(cli("column", "drop", table, "nope", status=2))
    added = cli("column", "add", table, "--set", "next = id + 1", "--set", "id=-id", "--replace")
    assert added.stdout == "version 2 has the new schema\n"
    cli("schema", table, "--format", "json", "-o", tmp_path / "schema.json")
    cli("column", "rename", table, "id", "--to", "minus", "--tag", "renamed")
    cli("column", "drop", table, "word")
    assert lance.dataset(table).to_table().to_pylist()[4] == {"minus": -4, "next": 5}
    cli("column", "drop", table, "next")
    cli("column", "add", table, "--schema", tmp_path / "schema.json")
    nulls = dict.fromkeys(["next", "id", "word"])
    assert lance.dataset(table).to_table().to_pylist()[4] == {"minus": -4} | nulls


def test_the_modes_and_the_operations_that_versions_names(cli, write, table):
    write(table, "--tag", "first")
    assert "exists" in message_of(write(table, status=2))
    appended = write(table, "--mode", "append", "--format", "json")
    assert json.loads(appended.stdout) == {"version": 2, "rows": 10, "rows_written": 5}
    write(table, "--mode", "overwrite", data=encoded(pa.table({"other": [1.5]})))
    assert cli("restore", table, "--tag", "first").stdout == "restored version 1 as version 4\n"
    assert_tables_equal(lance.dataset(table).to_table(), ROWS)
    versions = json_rows(cli("versions", table, "--format", "jsonl"))
    assert [(row["operation"], row["rows"]) for row in versions] == [
        ("create", 5),
        ("append", 10),
        ("overwrite", 1),
        ("restore", 5),
    ]


def test_the_options_reach_the_table(cli, write, table, tmp_path):
    fields = [
        {"name": "id", "type": "int64", "nullable": False},
        {"name": "word", "type": "large_string"},
    ]
    (schema := tmp_path / "schema.json").write_text(json.dumps({"fields": fields}))
    options = ("--stable-row-ids", "--file-format", "2.1", "--max-rows-per-file", 2)
    write(table, *options, "--schema", schema, "--threads", 1)
    info = json.loads(cli("info", table, "--format", "json").stdout)
    assert (info["stable_row_ids"], info["file_formats"], info["fragments"]) == (True, "2.1", 3)
    assert lance.dataset(table).schema == pa.schema(
        [pa.field("id", pa.int64(), nullable=False), ("word", pa.large_string())]
    )

    data, sizes = encoded(pa.table({"id": range(50_000)})), {}
    for compression in "fast", "small":
        write(tmp_path / compression, "--compression", compression, data=data)
        sizes[compression] = sum(f.stat().st_size for f in files_in(tmp_path / compression))
    assert sizes["small"] < sizes["fast"]


def test_a_table_without_rows_from_a_schema(cli, write, table):
    write(table, data=cli("schema", ITEMS, "--format", "arrow", text=False).stdout)
    assert_tables_equal(lance.dataset(table).to_table(), lance.dataset(ITEMS).schema.empty_table())


@pytest.mark.parametrize("compression", ["uncompressed", "lz4", "zstd"])
def test_what_polars_writes_from_a_file_and_from_a_pipe(cli, write, tmp_path, compression):
    frame = pl.from_arrow(ROWS).with_columns(
        kind=pl.col("word").cast(pl.Categorical),
        words=pl.concat_list("word", "word"),
        raw=pl.col("word").cast(pl.Binary),
    )
    frame.write_ipc(tmp_path / "file", compression=compression)
    frame.write_ipc_stream(tmp_path / "stream", compression=compression)
    frame.lazy().sink_ipc(tmp_path / "sunk", compression=compression)
    for name in "file", "stream", "sunk":
        table = tmp_path / f"{name}.lance"
        cli("write", table, "--from", tmp_path / name)
        write(table, "--mode", "append", data=(tmp_path / name).read_bytes())
        assert lance.dataset(table).to_table().to_pylist() == frame.to_dicts() * 2


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "standard input is empty"),
        (encoded()[:50], "cut short"),
        (encoded()[:-30], "cut short, as when its writer has failed; nothing was committed"),
        (encoded()[:-8], "cut short"),
        (encoded(new=pa.ipc.new_file)[:-1], "may be cut short"),
        (encoded() * 2, "more follows the end"),
        (b"id,word\n1,a\n", "is not Arrow IPC"),
        (b"PAR1....", "is Parquet"),
        (encoded(pa.table({"id": ["x"], "extra": [1]})), "extra"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_commits_nothing_and_leaves_nothing(write, table, data, words):
    write(table)
    before = files_in(table)
    failed = write(table, "--mode", "append", "--max-rows-per-file", 1, data=data, status=1)
    assert words in message_of(failed)
    assert files_in(table) == before


def test_a_type_that_no_table_has_is_unsupported(write, table):
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
    assert "union" in message_of(write(table, data=encoded(pa.table({"u": union})), status=3))
    assert not table.exists()


def test_a_table_in_an_old_format_is_refused_with_the_way_to_rewrite_it(write, table):
    lance.write_dataset(ROWS, table, data_storage_version="2.0")
    assert message_of(write(table, "--mode", "append", status=3)).endswith("mode overwrite\n")


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_removes_what_was_written(table, signal_number):
    options = ("--from", "-", "--max-rows-per-file", 2)
    with start("write", table, *options, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(encoded()[:-8])
        process.stdin.flush()
        while not any(table.glob("data/*.lance")):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal_number)
        assert process.wait(60) == -signal_number
        assert process.stderr.read() == b""
    assert files_in(table) == []


def test_a_long_write_shows_its_progress(table):
    with start_on_terminal("write", table, "--from", "-", stdin=subprocess.PIPE) as started:
        process, terminal = started
        shown = b""
        with pa.ipc.new_stream(process.stdin, ROWS.schema) as writer:
            while b"written" not in shown:
                writer.write_table(ROWS)
                process.stdin.flush()
                if select.select([terminal], [], [], 0.05)[0]:
                    shown += os.read(terminal, 1000)
        process.stdin.close()
        assert process.wait(60) == 0
    assert b" rows, " in shown


def test_tags_and_branches(cli, write, table):
    write(table)
    write(table, "--mode", "append")
    assert cli("tag", "create", table, "a", "--version", 1).stdout == "tag a names version 1\n"
    assert "exists" in message_of(cli("tag", "create", table, "a", status=2))
    assert (
        cli("branch", "create", table, "b", "--tag", "a").stdout == "branch b starts at version 1\n"
    )
    write(table, "--mode", "append", "--branch", "b", data=encoded(ROWS.slice(0, 1)))
    cli("tag", "create", table, "a", "--replace", "--branch", "b")
    assert lance.dataset(table, version="a").count_rows() == 6
    assert "tag" in message_of(cli("branch", "delete", table, "b", status=2))
    cli("tag", "delete", table, "a")
    cli("branch", "delete", table, "b")
    assert not lance.dataset(table).tags.list() and not lance.dataset(table).branches.list()
    assert "'a'" in message_of(cli("tag", "delete", table, "a", status=1))


def test_a_catalog_gains_and_loses_namespaces_and_tables(cli, write, tmp_path):
    catalog = ("--catalog", f"dir:{tmp_path}")
    cli("namespace", "create", "shop", *catalog)
    write("shop.items", *catalog)
    assert cli("ls", "shop", *catalog).stdout == "name,kind\nitems,table\n"
    assert cli("count", "shop.items", *catalog).stdout == "5\n"
    assert "empty" in message_of(cli("namespace", "delete", "shop", *catalog, status=2))
    cli("drop", "shop.items", *catalog)
    cli("namespace", "delete", "shop", *catalog)
    assert cli("ls", *catalog).stdout == "name,kind\n"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("write T", "write needs --from FILE"),
        ("write T --from - --mode upsert", "--mode takes create, append or overwrite"),
        ("write T --from - --append", "did you mean --mode?"),
        ("write T --from - --version 1", "write has no option --version"),
        ("write T --from - --compression zstd", "takes fast or small"),
        ("write T --from .", "is a directory; to copy a table"),
        ("restore T", "restore needs --version N, --tag NAME or --as-of TIME"),
        ("tag T a", "'pennon tag create' or 'pennon tag delete'"),
        ("branch create T", "branch create needs a NAME"),
        ("drop T", "drop needs --catalog SPEC"),
    ],
)
def test_a_wrong_call(cli, table, call, message):
    words = [table if word == "T" else word for word in call.split()]
    assert message in message_of(cli(*words, status=2, stdin=subprocess.DEVNULL))
    assert not table.exists()
