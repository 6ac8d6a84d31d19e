"""The JSON form of plans: stable, complete, and refused clearly when it cannot run."""

import copy
import datetime
import json
import random
import shutil

import jsonschema
import lance
import pyarrow as pa
import pytest

import golden
import pennon
from support import ROOT, assert_tables_equal, rounds, run_python, write_table

SCHEMA = json.loads((ROOT / "docs/plan.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)


def load(document):
    return pennon.Plan.from_json(json.dumps(document))


def edited(name, path, value):
    """A golden plan with the member at a dotted path replaced; `...` removes it."""
    document = owner = json.loads(golden.stored(name))
    *parents, key = (int(step) if step.isdigit() else step for step in path.split("."))
    for parent in parents:
        owner = owner[parent]
    if value is ...:
        del owner[key]
    else:
        owner[key] = value
    return document


def test_the_json_schema_is_itself_valid():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)


@pytest.mark.parametrize("name", golden.CASES)
class TestGolden:
    def test_runs_whole_and_by_splits(self, name):
        plan = pennon.Plan.from_json(golden.stored(name))
        whole = plan.execute().to_arrow()
        assert whole[0].to_pylist() == golden.CASES[name][2]
        assert_tables_equal(plan.finish([plan.execute(split) for split in plan.splits]), whole)

    def test_the_request_still_gives_these_bytes(self, name):
        request, splitting, _ = golden.CASES[name]
        assert request(pennon.open(golden.TABLE)).plan(**splitting).to_json() == golden.stored(name)

    def test_survives_being_read_and_written(self, name):
        text = golden.stored(name)
        reordered = "\ufeff" + json.dumps(json.loads(text), sort_keys=True)
        assert pennon.Plan.from_json(reordered).to_json() == text

    def test_meets_the_json_schema(self, name):
        VALIDATOR.validate(json.loads(golden.stored(name)))


def test_the_bytes_do_not_depend_on_the_process_or_its_threads():
    code = """
        import golden, pennon
        pennon.configure(threads=7)
        print(pennon.open(golden.TABLE).scan(filter="id > 3").plan().to_json(), end="")
    """
    assert run_python(code) == pennon.open(golden.TABLE).scan(filter="id>3").plan().to_json()


def test_the_scan_id_names_what_is_read_and_not_from_where(tmp_path):
    def scan_id(table, splits=2, **request):
        return json.loads(table.scan(**request).plan(splits).to_json(True))["scan_id"]

    table = pennon.open(golden.TABLE)
    moved = shutil.copytree(golden.TABLE, tmp_path / "moved")
    assert scan_id(pennon.open(moved, storage_options={"token": "t"})) == scan_id(table)
    others = [
        scan_id(table),
        scan_id(table, splits=3),
        scan_id(table, limit=100),
        scan_id(table, filter="id > 0"),
        scan_id(table, columns=["id"]),
        scan_id(pennon.open(golden.TABLE, version=1)),
    ]
    assert len(set(others)) == len(others)


def test_the_present_time_is_fixed_at_planning():
    plan = pennon.open(golden.TABLE).scan(filter="day < now()").plan()
    assert "now" not in json.dumps(json.loads(plan.to_json())["filter"]).lower()
    assert pennon.Plan.from_json(plan.to_json()).execute().to_arrow().num_rows == 27


def test_queries_keep_every_bit():
    numbers = [[0.1, -0.0], [1e-320, 1 / 3], [3e38, 2.0**60]]
    plan = pennon.open(golden.TABLE).nearest("vector", numbers).plan()
    assert repr(json.loads(plan.to_json())["nearest"]["queries"]) == repr(numbers)


def test_odd_names_stay_names(tmp_path):
    rows = pa.table({'q"uo\\te\n': [1], "é ü": [{"a.b": 2, "a": {"b": 3}, "back`tick": 4}]})
    write_table(tmp_path, rows)
    columns = ['q"uo\\te\n', "`é ü`.`a.b`", "é ü.a.b", "é ü.`back``tick`"]
    text = pennon.open(tmp_path).scan(columns).plan().to_json()
    assert json.loads(text)["columns"] == [columns[0], "é ü.`a.b`", *columns[2:]]
    result = pennon.Plan.from_json(text).execute().to_arrow()
    assert result.to_pydict() == dict(zip(columns, [[1], [2], [3], [4]], strict=True))


def test_a_branch_is_part_of_the_pin(tmp_path):
    branch = write_table(tmp_path, {"id": [1]}).create_branch("trial")
    lance.write_dataset(pa.table({"id": [2]}), branch, mode="append")
    write_table(tmp_path, {"id": [3]}, mode="append")
    text = pennon.open(tmp_path, branch="trial").scan().plan().to_json()
    assert json.loads(text)["branch"] == "trial"
    assert pennon.Plan.from_json(text).execute().to_arrow()["id"].to_pylist() == [1, 2]


def test_secrets_are_written_only_on_request():
    options = {
        "region": "eu-west-1",
        "aws_secret_access_key": "hush-1",
        "aws_endpoint": "https://store.invalid",
        "endpoint": "https://me:hush-2@store.invalid",
        "never_heard_of": "hush-3",
    }
    plan = pennon.open(golden.TABLE, storage_options=options).scan().plan()
    shown = json.loads(plan.to_json())["storage_options"]
    assert list(shown.items()) == [(key, options[key]) for key in ("aws_endpoint", "region")]
    assert json.loads(plan.to_json(include_secrets=True))["storage_options"] == options
    assert "hush" not in plan.to_json() + plan.explain() + repr(plan)


def test_a_uri_loses_its_secrets():
    plan = load(edited("scan", "uri", "nosuch://me:hush@bucket/t.lance?signature=hush"))
    assert json.loads(plan.to_json())["uri"] == "nosuch://bucket/t.lance"
    with pytest.raises(pennon.UnsupportedError) as raised:
        plan.execute()
    assert raised.value.reason == "storage_scheme"
    assert "hush" not in plan.explain() + str(raised.value)


def test_a_hosts_own_keys_are_ignored():
    document = edited("scan", "splits.0.x-preferred-host", "node-3") | {"x-trace": {"id": 1}}
    VALIDATOR.validate(document)
    assert load(document).to_json() == golden.stored("scan")


def test_explain_shows_the_pin_the_work_and_the_splits():
    text = pennon.Plan.from_json(golden.stored("nearest")).explain()
    for words in ["version 2", "id != 11", "rank < 15", "exact", "indexes", "fragment 2", "top 3"]:
        assert words in text.replace("<>", "!=").replace("`", "")


@pytest.mark.parametrize(
    ("name", "path", "value", "reason"),
    [
        ("scan", "descriptor_version", 2, "descriptor_version"),
        ("scan", "sample_rate", 0.5, "option"),
        ("scan", "kind", "join", "option"),
        ("scan", "catalog", {"type": "rest"}, "option"),
        ("scan", "splits.1.fragments.0.skip", [3], "option"),
        ("scan", "filter.index", "by_day", "option"),
        ("take", "take.distinct", True, "option"),
        ("nearest", "nearest.index", {"name": "v_idx", "search_effort": 2}, "option"),
    ],
)
def test_a_later_releases_plan_is_refused(name, path, value, reason):
    document = edited(name, path, value)
    assert not VALIDATOR.is_valid(document)
    with pytest.raises(pennon.UnsupportedError, match="release") as raised:
        load(document)
    assert raised.value.reason == reason


@pytest.mark.parametrize(
    ("name", "path", "value", "words"),
    [
        ("scan", "descriptor_version", ..., "'descriptor_version' is missing"),
        ("scan", "uri", 5, "'uri' must be a string"),
        ("scan", "version", 0, "1 or more"),
        ("scan", "manifest_digest", "abc", "16 hexadecimal digits"),
        ("scan", "limit", -1, "'limit' must be a whole number"),
        ("scan", "limit", 6, "'final_step' does not agree"),
        ("scan", "offset", 2, "'final_step' does not agree"),
        ("scan", "filter.sql", "id > 0", "'sql' is not what its 'tree' says"),
        ("scan", "filter.tree", ..., "'tree' is missing"),
        ("scan", "columns.0", "nope", "no column 'nope'"),
        ("scan", "columns.0", ..., "a field for each of 'columns'"),
        ("scan", "schema.fields.0.type", "string", "'id' is int32, but is declared as string"),
        ("scan", "splits.1", ..., "a split is missing"),
        ("scan", "splits.0.fragments.0.count", 1.5, "split 0: 'count' must be a whole number"),
        ("scan", "kind", "take", "'filter' does not apply"),
        ("take", "splits.1.take.count", 3, "cover the request's 4 rows"),
        ("nearest", "nearest.queries.1", [1], "all of one length"),
        ("nearest", "nearest.queries", [[1, 2, 3]], "3 numbers"),
        ("nearest", "nearest.split_schema.fields.0", ..., "'split_schema' does not agree"),
    ],
)
def test_a_malformed_plan_is_refused(name, path, value, words):
    with pytest.raises(pennon.InvalidArgumentError, match="the plan is malformed") as raised:
        load(edited(name, path, value))
    assert words in str(raised.value)


@pytest.mark.parametrize("text", ["", "[]", '{"uri": ', '{"a": 1, "a": 2}', "[" * 100_000], ids=len)
def test_text_that_is_no_plan_is_refused(text):
    with pytest.raises(pennon.InvalidArgumentError, match="the plan is malformed"):
        pennon.Plan.from_json(text)


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ("splits.0.fragments.0.id", 9, "fragment 9, which version 2 does not have"),
        ("splits.0.fragments.0.count", 13, "13 rows from row 0 of fragment 0, which has 12"),
        ("splits.1.fragments.0.first", 0, "overlap"),
        ("table_schema.fields.3.size", 3, "not the schema of version 2"),
    ],
)
def test_a_plan_that_does_not_fit_its_version_is_refused(path, value, words):
    plan = load(edited("scan", path, value))
    with pytest.raises(pennon.InvalidArgumentError, match=words):
        plan.execute()


def test_a_split_that_the_plan_lacks_is_refused():
    with pytest.raises(pennon.InvalidArgumentError, match="no split 2: the plan has 2"):
        pennon.Plan.from_json(golden.stored("take")).execute(2)


def test_a_version_since_cleaned_up_is_refused(tmp_path):
    write_table(tmp_path, {"id": [1]})
    text = pennon.open(tmp_path).scan().plan().to_json()
    latest = write_table(tmp_path, {"id": [2]}, mode="overwrite")
    latest.cleanup_old_versions(datetime.timedelta(0), delete_unverified=True)
    with pytest.raises(pennon.NotFoundError, match="version 1, which has been cleaned up"):
        pennon.Plan.from_json(text).execute()


def test_a_table_since_replaced_is_refused(tmp_path):
    path = tmp_path / "t"
    write_table(path, {"id": [1]})
    text = pennon.open(path).scan().plan().to_json()
    shutil.rmtree(path)
    plan = pennon.Plan.from_json(text)  # touches no storage
    write_table(path, {"id": [2]})
    with pytest.raises(pennon.NotFoundError, match="has been replaced"):
        plan.execute(0)


def test_options_given_to_a_run_are_never_dropped(tmp_path):
    path = tmp_path / "t"
    write_table(path, {"id": [1]})
    plan = pennon.open(path).scan(schema=pa.schema({"id": pa.int64()})).plan()
    assert_tables_equal(plan.execute(storage_options={"region": "a"}), plan.execute())
    shutil.rmtree(path)
    with pytest.raises(pennon.NotFoundError):  # other options mean opening the table again
        plan.execute(storage_options={"region": "b"})


def paths_in(value, prefix=""):
    members = value.items() if isinstance(value, dict) else enumerate(value)
    for key, member in members:
        yield f"{prefix}{key}"
        if isinstance(member, dict | list):
            yield from paths_in(member, f"{prefix}{key}.")


@pytest.mark.parametrize("name", golden.CASES)
def test_any_damage_gives_rows_or_an_error(name):
    junk = [..., None, True, -1, 0, 3, 2**63 - 1, 0.5, "", "id", "struct", "null", [], [[]], {}]
    paths = list(paths_in(json.loads(golden.stored(name))))
    rng = random.Random(name)
    refused = 0
    for _ in range(rounds(500)):
        document = edited(name, rng.choice(paths), copy.deepcopy(rng.choice(junk)))
        try:
            plan = load(document)
            plan.explain()
            outputs = [plan.execute(split) for split in plan.splits]
            result = plan.finish([output.to_arrow() for output in outputs])
            assert_tables_equal(plan.execute(), result)
        except pennon.Error:
            refused += 1
    assert refused
