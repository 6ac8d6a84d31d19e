"""The commands, their options, their messages and their exit statuses."""

import json
import os
import re
import shutil
import subprocess

import lance
import numpy as np
import pyarrow as pa
import pytest

from support import build
from support.command import ITEMS, arrow_table, json_rows, message_of
from support.compare import assert_tables_equal
from support.tables import write_table

COMMANDS = [
    *(
        "scan",
        "take",
        "nearest",
        "search",
        "count",
        "aggregate",
        "info",
        "schema",
        "versions",
        "tags",
        "branches",
    ),
    *(
        "indexes",
        "ls",
        "check",
        "verify",
        "plan",
        "run",
        "finish",
        "write",
        "delete",
        "update",
        "upsert",
    ),
    *(f"column {verb}" for verb in ("add", "drop", "rename")),
    *("restore", "compact", "cleanup"),
    *(f"{noun} {verb}" for noun in ("tag", "branch", "namespace") for verb in ("create", "delete")),
    *(f"index {verb}" for verb in ("create", "update", "delete")),
    "drop",
]
DOCS = "category = 'docs'"
LIKE_7 = ("--column", "embedding", "--like-row", 7)


def items(version=None):
    return lance.dataset(ITEMS, version=version).to_table()


def rows(cli, *arguments, **options):
    return json_rows(cli(*arguments, "--format", "jsonl", **options))


def ids(cli, *arguments, **options):
    return [row["id"] for row in rows(cli, *arguments, **options)]


def test_the_pinned_filtered_scan_of_the_readme(cli):
    request = ("--tag", "candidate", "--columns", "id,title", "--filter", DOCS, "--limit", 10)
    docs = [row for row in items(2).to_pylist() if row["category"] == "docs"]
    assert len(docs) > 10
    wanted = [{"id": row["id"], "title": row["title"]} for row in docs[:10]]
    assert rows(cli, "scan", ITEMS, *request) == wanted


def test_the_nearest_search_of_the_readme(cli):
    found = rows(
        cli, "nearest", ITEMS, *LIKE_7, "-k", 10, "--metric", "cosine", "--prefilter", DOCS
    )
    table = items().to_pylist()
    vectors = np.array([row["embedding"] for row in table])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    distances = zip(1 - vectors @ vectors[7], table, strict=True)
    wanted = sorted((d, row["id"]) for d, row in distances if row["category"] == "docs")[:10]
    assert [row["id"] for row in found] == [i for _, i in wanted]
    assert [row["_distance"] for row in found] == pytest.approx([d for d, _ in wanted], abs=1e-5)


def test_the_demo():
    command = [build.ROOT / "examples" / "demo.sh", build.COMMAND]
    shown = subprocess.check_output(command, text=True, env=build.native_environment())
    assert shown.count("\n10 rows") == 2
    assert "_distance" in shown


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_scan_and_count_read_the_pinned_version(cli, version):
    assert_tables_equal(arrow_table(cli, "scan", ITEMS, "--version", version), items(version))
    assert cli("count", ITEMS, f"--version={version}").stdout == f"{items(version).num_rows}\n"


def test_scan_windows_and_batches(cli):
    every = items()["id"].to_pylist()
    assert ids(cli, "scan", "--offset=35", ITEMS, "--limit", 5) == every[35:40]
    assert ids(cli, "scan", ITEMS, "--limit", 0) == []
    table = arrow_table(cli, "scan", ITEMS, "--batch-size", 7, "--threads", 2)
    assert max(len(batch) for batch in table.to_batches()) == 7


def test_count_with_a_filter_in_each_format(cli):
    count = items()["category"].to_pylist().count("docs")
    request = ("count", ITEMS, "--filter", DOCS)
    assert cli(*request).stdout == cli(*request, "--stats").stdout == f"{count}\n"
    assert cli(*request, "--format", "csv").stdout == f"count\n{count}\n"
    assert json.loads(cli(*request, "--format", "json").stdout) == {"count": count}
    assert arrow_table(cli, *request).to_pylist() == [{"count": count}]


def test_take_by_position_and_by_row_id(cli):
    table = lance.dataset(ITEMS).to_table(with_row_id=True).take([60, 1, 40, 1])
    wanted = table["id"].to_pylist()
    assert ids(cli, "take", ITEMS, "--rows", "60,1,40,1") == wanted
    assert ids(cli, "take", ITEMS, "--row-ids", table["_rowid"].to_pylist()) == wanted


def test_nearest_postfilter_runs_on_the_k_results(cli):
    best = rows(cli, "nearest", ITEMS, *LIKE_7, "-k5", "--exact")
    assert (len(best), best[0]["_distance"]) == (5, 0)
    kept = rows(cli, "nearest", ITEMS, *LIKE_7, "-k=5", "--postfilter", "_distance > 0")
    assert kept == best[1:]


def test_info(cli):
    info = json.loads(cli("info", ITEMS, "--version", 3, "--format", "json").stdout)
    wanted = {"uri": str(ITEMS), "version": 3, "branch": None, "rows": 56, "deleted_rows": 4}
    assert info | wanted | {"columns": 6, "fragments": 2, "stable_row_ids": False} == info
    assert re.search(r"^rows +68$", cli("info", ITEMS).stdout, re.MULTILINE)
    assert arrow_table(cli, "info", ITEMS).select(["branch", "rows"]).to_pylist() == [
        {"branch": None, "rows": 68}
    ]


def test_schema(cli, tmp_path):
    field = pa.field("größe", pa.list_(pa.float32(), 2), nullable=False, metadata={"unit": "m"})
    schema = pa.schema([("id", pa.int8()), field], metadata={"owner": "a\nb"})
    write_table(tmp_path, schema.empty_table())
    assert cli("schema", tmp_path).stdout.splitlines() == [
        "id     int8",
        "größe  fixed_size_list<float>[2] not null",
        "         unit = m",
        "",
        "metadata",
        "  owner = a\\nb",
    ]
    assert_tables_equal(arrow_table(cli, "schema", tmp_path), schema.empty_table())


def test_versions_and_tags(cli):
    listed = [(row["version"], row["rows"]) for row in rows(cli, "versions", ITEMS)]
    assert listed == [(1, 40), (2, 60), (3, 56), (4, 68)]
    assert cli("tags", ITEMS).stdout == "name,version,branch\ncandidate,2,\n"
    assert cli("branches", ITEMS, "--format", "table").stdout == "no branches\n"
    assert json.loads(cli("branches", ITEMS, "--format", "json").stdout) == []


def test_branches(cli, tmp_path):
    branch = write_table(tmp_path, {"id": [1]}).create_branch("trial")
    lance.write_dataset(pa.table({"id": [2]}), branch, mode="append")
    assert [row["name"] for row in rows(cli, "branches", tmp_path)] == ["trial"]
    assert ids(cli, "scan", tmp_path, "--branch", "trial") == [1, 2]
    assert ids(cli, "scan", tmp_path) == [1]
    assert rows(cli, "versions", tmp_path, "--branch", "trial")[-1]["rows"] == 2


def test_check_and_a_declared_schema(cli, tmp_path):
    table, declared = tmp_path / "t", tmp_path / "schema.json"
    write_table(table, {"v": pa.array([[0] * 160], pa.list_(pa.float32(), 160))})
    declared.write_text(cli("schema", table, "--format", "json").stdout)
    write_table(table, {"v": pa.array([[0] * 128], pa.list_(pa.float32(), 128))}, mode="overwrite")
    passed = cli("check", table, "--schema", declared, "--version", 1)
    assert passed.stdout == "version 1 meets the schema\n"
    for command in ("check", "scan", "plan"):
        failed = cli(command, table, "--schema", declared, status=1)
        assert all(word in failed.stderr for word in ("160", "128", "version 2"))
        assert failed.stdout == ""


def test_verify_names_each_bad_file(cli, tmp_path):
    assert cli("verify", ITEMS).stdout == (
        "version 4 is intact: 68 rows decoded\nchecked by checksums: 0 of 3 data files\n"
    )
    assert rows(cli, "verify", ITEMS) == []
    table = shutil.copytree(ITEMS, tmp_path / "t")
    missing, damaged, _ = sorted((table / "data").iterdir())
    missing.unlink()
    damaged.write_bytes(damaged.read_bytes()[:-9])
    result = cli("verify", table, status=1)
    assert missing.name in result.stdout
    assert damaged.name in result.stdout
    assert result.stderr == "pennon: version 4 has 2 damaged or missing files\n"
    assert len(rows(cli, "verify", table, status=1)) == 2

    reader, writer = os.pipe()
    os.close(reader)
    cli("verify", table, stdout=writer, status=1)
    os.close(writer)


def test_rows_before_a_failure_are_printed_whole(cli, tmp_path):
    written = write_table(tmp_path, {"id": range(10_000)}, max_rows_per_file=5000)
    (tmp_path / "data" / written.get_fragments()[1].data_files()[0].path).unlink()
    result = cli("scan", tmp_path, "--batch-size", 5000, status=1)
    assert result.stdout.split("\n") == ["id", *map(str, range(5000)), ""]


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("scan", ("--filter", "price > 5", "--offset", 3, "--limit", 30, "--tag", "candidate")),
        ("take", ("--rows", "60,2,2", "--columns", "title")),
        ("nearest", (*LIKE_7, "-k", 4, "--prefilter", DOCS)),
    ],
)
def test_running_a_plan_equals_the_direct_read(cli, command, options):
    plan = cli("plan", ITEMS, *options, "--splits", 3).stdout
    assert cli("run", "-", input=plan).stdout == cli(command, ITEMS, *options).stdout


def test_the_splits_of_a_plan_make_up_the_scan(cli, tmp_path):
    plan = tmp_path / "plan.json"
    plan.write_text(cli("plan", ITEMS, "--splits", 3).stdout)
    count = len(json.loads(plan.read_text())["splits"])
    assert count > 1
    parts = [arrow_table(cli, "run", plan, "--split", i) for i in range(count)]
    assert_tables_equal(pa.concat_tables(parts).replace_schema_metadata(), items())
    assert str(count) in message_of(cli("run", plan, "--split", count, status=2))


def test_split_size_and_whole_fragments(cli, tmp_path):
    write_table(tmp_path, {"x": np.random.default_rng(1).random(1 << 17)})

    def split_count(*options):
        return len(json.loads(cli("plan", tmp_path, *options).stdout)["splits"])

    sizes = ("262144", "256K", "256 KiB", "0.25mib", "262.144kB")
    assert {split_count("--split-size", size) for size in sizes} in ({4}, {5})
    assert split_count("--split-size", "256K", "--whole-fragments") == 1


def test_secrets_are_printed_only_on_request(cli):
    secret = ("--storage-option", "aws_secret_access_key=hunter2=", "--storage-option=region=x")
    assert "hunter2" not in cli("plan", ITEMS, *secret).stdout
    assert "hunter2" not in cli("plan", ITEMS, *secret, "--explain").stdout
    assert "hunter2=" in cli("plan", ITEMS, *secret, "--include-secrets").stdout
    for slip in (
        ["--storage-option", "hunter2"],
        ["--storage-opton=key=hunter2"],
        ["--storage-option", "a=b", "key=hunter2"],
    ):
        assert "hunter2" not in message_of(cli("plan", ITEMS, *slip, status=2))


def test_explain_reads_no_data(cli, tmp_path):
    table = shutil.copytree(ITEMS, tmp_path / "t", ignore=shutil.ignore_patterns("data"))
    for command in ("scan", "count", "plan"):
        result = cli(command, table, "--version", 3, "--filter", "price > 5", "--explain")
        assert re.search(r"version 3,.*price`? > 5", result.stdout, re.DOTALL)
        assert result.stderr == ""


def test_stats_go_to_stderr(cli):
    result = cli("scan", ITEMS, "--stats")
    assert result.stdout == cli("scan", ITEMS).stdout
    stats = dict(line.rsplit(maxsplit=1) for line in result.stderr.splitlines())
    assert stats["rows returned"] == "68"
    assert all(int(stats[name]) > 0 for name in ("rows decoded", "bytes read", "requests"))
    both = cli("scan", ITEMS, "--stats", "--explain")
    assert both.stdout == cli("scan", ITEMS, "--explain").stdout
    assert "rows returned  68\n" in both.stderr


def test_help_and_version(cli):
    overview = cli("--help").stdout
    assert re.findall(r"^  (\w+(?: \w+)?)  ", overview, re.MULTILINE) == COMMANDS
    assert cli(status=2).stderr == overview
    assert re.fullmatch(r"pennon \d+\.\d+\.\d+\n", cli("--version").stdout)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_that_the_manual_covers(cli, command):
    name = command.split()
    shown = cli(*name, "--help").stdout
    assert f"Usage: pennon {command} " in shown
    assert cli("help", *name).stdout == cli(*name, ITEMS, "--oops", "-h").stdout == shown
    manual = (build.ROOT / "docs" / "cli.md").read_text()
    for word in (command, *re.findall(r"^  (-[-\w]+)", shown, re.MULTILINE)):
        assert re.search(f"`{word}[ `]", manual), word


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("scna T", "no command 'scna'; did you mean scan?"),
        ("frobnicate T", "the commands are scan, take,"),
        ("--version 3 scan T", "a command comes first"),
        ("scan", "scan needs a TABLE, as in"),
        ("run", "run needs a PLAN.json"),
        ("scan T --filter id > 5", "'>' is a word too many; put quotes"),
        ("scan T --colums id", "no option --colums; did you mean --columns?"),
        ("scan T --column id", "did you mean --columns?"),
        ("scan T --where x", "did you mean --filter?"),
        ("scan T -limit 3", "did you mean --limit?"),
        ("scan T --lim=3", "did you mean --limit?"),
        ("scan T --zzz", "see 'pennon scan --help'"),
        ("scan T --metric l2", "it goes with nearest and plan"),
        ("tags T --version 1", "tags has no option --version"),
        ("run T --tag a", "run has no option --tag"),
        ("plan T --split 1", "did you mean --splits?"),
        ("nearest T --filter x", "did you mean --prefilter or --postfilter?"),
        ("nearest T --limit 3", "did you mean -k?"),
        ("scan T --limit", "--limit needs a value"),
        ("scan T --filter --limit 3", "--filter needs a value"),
        ("scan T --limit 1 --limit 2", "--limit is given twice"),
        ("scan T --storage-option a=1 --storage-option a=2", "a is given twice"),
        ("scan T --stats=yes", "--stats takes no value"),
        ("scan T --limit -1", "0 or more, not '-1'"),
        ("scan T --limit 1e3", "0 or more, not '1e3'"),
        ("scan T --limit=", "0 or more, not ''"),
        ("scan T --limit 18446744073709551616", "below 2^64"),
        ("scan T --version 0", "--version takes a whole number of 1 or more"),
        ("scan T --threads 0", "1 or more"),
        ("scan T --version 1 --tag a", "either --version or --tag"),
        ("scan T --format xml", "takes table, json, arrow, csv or jsonl"),
        ("schema T --format csv", "takes table, json or arrow"),
        ("scan T --format jsonl --raw", "--raw needs --format csv"),
        ("take T", "take needs --rows LIST or --row-ids LIST"),
        ("take T --row-ids", "--row-ids needs a value"),
        ("take T 3 1", "list the rows with commas, as in --rows 3,1,4"),
        ("take T --rows 1-5", "for a range use scan with --offset and --limit"),
        ("take T --rows 68", "has 68 rows; give positions below that"),
        ("take T --row-ids 999", "take ids from this version's _rowid"),
        ("scan T --version latest", "--tag takes a name"),
        ("nearest T --column embedding --query T", "use --query-file"),
        ("nearest T --column embedding --like-row 1 --prefilter _distance<1", "postfilter"),
        ("ls", "as in: pennon ls tables"),
        ("take T --rows 1 --row-ids 1", "either --rows or --row-ids"),
        ("nearest T --column v", "--query VECTOR, --query-file FILE or --like-row N"),
        ("nearest T --column v --query 1 --like-row 1", "either --query or --like-row"),
        ("nearest T --column embedding --like-row 1 -k 0", "-k takes a whole number of 1 or more"),
        ("check T", "check needs --schema FILE"),
        ("plan T --filter x --rows 1", "--filter plans a scan but --rows a take"),
        ("plan T -k 3", "needs --query VECTOR"),
        ("plan T --splits 2 --split-size 1M", "either --splits or --split-size"),
        ("plan T --split-size 1X", "a size such as"),
        ("plan T --explain --include-secrets", "never shows secrets"),
    ],
)
def test_a_wrong_call(cli, call, message):
    words = [ITEMS if word == "T" else word for word in call.split()]
    assert message in message_of(cli(*words, status=2))


@pytest.mark.parametrize(
    ("call", "status", "words"),
    [
        (("scan", ITEMS / "nowhere"), 1, ["nowhere"]),
        (("scan", ITEMS / "data"), 1, [f"did you mean {ITEMS}?"]),
        (("run", ITEMS), 1, ["a file is wanted here"]),
        (("scan", ITEMS, "--version", 9), 1, ["9", "4"]),
        (("scan", ITEMS, "--tag", "latest"), 1, ["latest", "candidate"]),
        (("run", ITEMS / "nowhere"), 1, ["cannot read", "No such file"]),
        (("scan", ITEMS, "--columns", "name"), 2, ["name", "title"]),
        (("scan", ITEMS, "--filter", "id = 1 AMD id = 2"), 2, ["AMD"]),
        (("take", ITEMS, "--rows", 68), 2, ["68"]),
        (("nearest", ITEMS, "--column", "embedding", "--query", "1,2,3"), 2, ["3", "8"]),
        (("run", build.ROOT / "LICENSE"), 2, ["LICENSE"]),
        (("check", ITEMS, "--schema", build.ROOT / "LICENSE"), 2, ["LICENSE", "--format json"]),
        (("scan", ITEMS, "--filter", "frobnicate(id)"), 3, ["unsupported (filter)", "frobnicate"]),
        (("scan", "gopher://table"), 3, ["unsupported (storage_scheme)", "gopher"]),
    ],
)
def test_a_failure_of_the_library(cli, call, status, words):
    result = cli(*call, status=status)
    assert result.stdout == ""
    assert result.stderr.count("pennon: ") == 1
    assert all(word in result.stderr for word in words), result.stderr


def test_a_table_whose_name_starts_with_a_hyphen(cli, tmp_path):
    shutil.copytree(ITEMS, tmp_path / "--help")
    assert cli("count", "--", "--help", cwd=tmp_path).stdout == "68\n"
