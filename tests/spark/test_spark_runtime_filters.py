"""The keys of a join's small side filter the scan of its large side."""

import pytest

import pennon
from support.spark import configured, extended_session, load, plan_text, scan_node
from support.spark.joins import PER_DAY, ROWS, create_star, run_star, total_of

STAR = "SELECT sum(amount) FROM sales s JOIN days d ON %s WHERE week = 3"
WEEK = range(30, 40)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("star")


@pytest.fixture(scope="module")
def session(spark, folder):
    session = extended_session(spark)
    create_star(session, folder)
    return session


@pytest.mark.on_executors
@pytest.mark.parametrize("is_adaptive", [True, False])
def test_only_the_rows_of_the_keys_are_scanned(session, is_adaptive):
    with configured(session, {"spark.sql.adaptive.enabled": is_adaptive}):
        total, _, returned, scanned = run_star(session, STAR % "s.day = d.day")
    assert (total, returned) == (total_of(WEEK), len(WEEK) * PER_DAY)
    assert scanned == returned


@pytest.mark.parametrize(
    ("query", "days"),
    [
        (STAR % "s.code = d.code", WEEK[1:]),  # one key is null
        (STAR % "s.slot.day = d.day", WEEK),
        (STAR % "s.day = d.day" + "3", []),
        ("SELECT sum(amount) FROM sales WHERE day IN (SELECT day FROM days WHERE week = 3)", WEEK),
        ("SELECT sum(amount) FROM days JOIN sales USING (day) WHERE week = 3 AND amount > 5", WEEK),
    ],
)
def test_other_keys_and_joins(session, query, days):
    total, _, returned, _ = run_star(session, query)
    assert (total, returned) == (total_of(days), len(days) * PER_DAY)


@pytest.mark.parametrize(
    "options",
    [{"runtime_filter_max_keys": 9}, {"runtime_filter_max_bytes": 79}, {"pushDownFilters": False}],
    ids=str,
)
def test_options_keep_the_keys_from_the_scan(session, folder, options):
    load(session, folder / "sales.lance", **options).createOrReplaceTempView("limited")
    total, _, returned, _ = run_star(session, STAR.replace("sales", "limited") % "s.day = d.day")
    assert (total, returned) == (total_of(WEEK), ROWS)


def test_many_keys_from_a_table_of_another_format(session, folder):
    keys = session.range(0, 3 * ROWS, 3).selectExpr("id AS amount", "id % 2 AS half")
    keys.write.parquet(str(folder / "keys"))
    session.read.parquet(str(folder / "keys")).createOrReplaceTempView("keys")
    query = (
        "SELECT /*+ BROADCAST(keys) */ sum(day) FROM sales JOIN keys USING (amount) WHERE half = 0"
    )
    total, _, returned, _ = run_star(session, query)
    kept = range(0, ROWS, 6)
    assert (total, returned) == (sum(amount // PER_DAY for amount in kept), len(kept))


def test_the_keys_do_not_get_below_an_offset(session):
    rest = f"(SELECT * FROM sales OFFSET {35 * PER_DAY})"
    total, scan, _, _ = run_star(session, STAR.replace("sales", rest) % "s.day = d.day")
    assert total == total_of(range(35, 40))
    assert "PushedOffset" in scan.toString()


def test_a_scan_that_was_filtered_for_one_node_is_whole_for_the_next(session):
    _, node, _, _ = run_star(session, STAR % "s.day = d.day")
    assert len(node.scan().toBatch().planInputPartitions()) == 4


def test_a_side_keeps_its_pushed_limit_and_aggregates(session):
    for side, pushed in [
        ("SELECT max(day) AS day FROM days WHERE week = 3", "PushedAggregates"),
        ("SELECT day FROM days WHERE week = 3 LIMIT 2", "PushedLimit"),
    ]:
        assert pushed in plan_text(session.sql(f"SELECT * FROM sales JOIN ({side}) USING (day)"))


def test_names_that_differ_only_in_case_take_no_keys(session, tmp_path):
    pennon.write({"a": [1], "A": [2], "b c": [3]}, tmp_path / "t.lance")
    with configured(session, {"spark.sql.caseSensitive": True}):
        scan = scan_node(load(session, tmp_path / "t.lance")).scan()
    assert [list(name.fieldNames()) for name in scan.filterAttributes()] == [["b c"]]
