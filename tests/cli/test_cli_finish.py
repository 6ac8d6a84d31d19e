"""`pennon finish`: a plan's final step over the files that its splits wrote."""

import json
import shutil
import subprocess

import pyarrow as pa
import pytest

import pennon
from support import COMMAND, assert_tables_equal, native_environment, write_table
from support.command import ITEMS, arrow_table, message_of
from support.stress import item_rows


@pytest.fixture
def run_splits(cli, tmp_path):
    """Gives a plan's file, and the files of its splits' outputs."""

    def run(table, *options, name="plan"):
        plan = tmp_path / f"{name}.json"
        plan.write_text(cli("plan", table, *options).stdout)
        parts = []
        for split in range(len(json.loads(plan.read_text())["splits"])):
            parts.append(tmp_path / f"{name}-{split}.arrows")
            output = cli("run", plan, "--split", split, "--format", "arrow", text=False)
            parts[-1].write_bytes(output.stdout)
        return plan, parts

    return run


@pytest.mark.parametrize(
    "request_options",
    [
        ["--filter", "id % 3 > 0", "--offset", 30, "--limit", 120],
        ["--rows", ",".join(map(str, range(230, 0, -7)))],
        ["--column", "v", "--like-row", 7, "-k", 20, "--postfilter", "id > 50"],
    ],
    ids=["scan", "take", "nearest"],
)
def test_outputs_in_any_order_give_the_plans_result(cli, run_splits, tmp_path, request_options):
    table = tmp_path / "table"
    rows = item_rows(range(240)).replace_schema_metadata({"owner": "shop"})
    write_table(table, rows, max_rows_per_file=20)
    plan, parts = run_splits(table, *request_options, "--splits", 12)
    assert len(parts) > 10
    expected = arrow_table(cli, "run", plan)
    shutil.rmtree(table)
    assert_tables_equal(arrow_table(cli, "finish", plan, *sorted(parts, key=str)), expected)


def test_outputs_from_pipes_and_more_files_than_can_be_open(cli, run_splits, tmp_path):
    plan, parts = run_splits(ITEMS, "--splits", 20)
    script = """
        ulimit -n 12
        "$0" finish "$1" - <("$0" run "$1" --split 1 --format arrow) "${@:4}" < "$2"
    """
    command = ["bash", "-c", script, COMMAND, plan, *parts]
    assert len(parts) > 12
    printed = subprocess.check_output(command, env=native_environment(), text=True)
    assert printed == cli("scan", ITEMS).stdout


def saved_from_python(plan, folder, change=lambda rows: rows):
    (folder / "plan.json").write_text(plan.to_json())
    parts = [folder / f"part-{split.index}.arrows" for split in plan.splits]
    for split, part in enumerate(parts):
        rows = change(plan.execute(split).to_arrow())
        with pa.ipc.new_stream(part, rows.schema) as writer:
            writer.write_table(rows)
    return folder / "plan.json", parts


def test_outputs_that_python_saved_are_known_by_their_labels(cli, tmp_path):
    query = pennon.open(ITEMS).scan(offset=5)
    plan, parts = saved_from_python(query.plan(12), tmp_path)
    assert sorted(parts) != parts
    for files in (sorted(parts), parts[::-1]):
        assert_tables_equal(arrow_table(cli, "finish", plan, *files), query)
    refusal = cli("finish", plan, *parts[:-1], parts[0], status=2)
    assert "stand for split 0" in message_of(refusal)
    refusal = cli("finish", plan, *sorted(parts), "--in-order", status=2)
    assert "is from split 10, but is given as another" in message_of(refusal)


def test_outputs_without_labels_need_their_order_stated(cli, tmp_path):
    query = pennon.open(ITEMS).scan(offset=5)
    plan, parts = saved_from_python(query.plan(3), tmp_path, pa.Table.replace_schema_metadata)
    assert "add --in-order" in message_of(cli("finish", plan, *parts, status=2))
    assert_tables_equal(arrow_table(cli, "finish", plan, *parts, "--in-order"), query)
    refusal = cli("finish", plan, *parts, parts[0], "--in-order", status=2)
    assert "there is no split 3" in message_of(refusal)


def test_outputs_that_do_not_make_up_the_plan(cli, run_splits):
    plan, parts = run_splits(ITEMS, "--splits", 3)
    _, others = run_splits(ITEMS, "--splits", 3, "--filter", "id > 1", name="other")
    for files, problem in [
        ([], "3 of the plan's 3 splits have no output"),
        ([parts[0], parts[2]], "add that of split 1"),
        ([*parts, parts[1]], "stand for split 1"),
        ([*parts[:2], others[2]], "other-2.arrows is the output of another plan"),
    ]:
        assert problem in message_of(cli("finish", plan, *files, status=2))
    assert "--format arrow" in message_of(cli("finish", plan, plan, status=1))
    parts[1].write_bytes(parts[1].read_bytes()[:-8])
    stopped = cli("finish", plan, *parts, status=1)
    assert "split 1" in stopped.stderr and "cut short" in stopped.stderr
