"""Pages of a vector search."""

import json

import pytest

import pennon
import pennon.polars
from support.tables import indexed


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    rows = indexed.rows_of(indexed.points(2000, 0))
    table = pennon.write(rows, tmp_path_factory.mktemp("pages") / "t", max_rows_per_file=700)
    table = table.create_index("v", "IVF_PQ", num_partitions=8, num_sub_vectors=2, num_bits=4)
    return table.append(indexed.rows_of(indexed.points(100, 1), 2000))


def ids_of(result):
    return result.to_arrow()["id"].to_pylist()


@pytest.mark.parametrize("tuning", [{"use_index": False}, {}, {"nprobes": 1, "refine_factor": 1}])
def test_pages_are_cut_from_one_ranking(table, tuning):
    queries = indexed.points(2, 2)
    ranking = ids_of(table.nearest("v", queries, 100, **tuning))
    for offset in range(0, 100, 20):
        page = table.nearest("v", queries, 20, offset=offset, **tuning)
        assert ids_of(page) == ranking[offset : offset + 20] + ranking[100 + offset : 120 + offset]
        plan = pennon.Plan.from_json(page.plan(splits=3).to_json())
        outputs = [plan.execute(split) for split in range(len(plan.splits))]
        assert ids_of(plan.finish(outputs)) == ids_of(page)


def test_the_postfilter_thins_the_page(table):
    query = indexed.points(1, 2)[0]
    page = ids_of(table.nearest("v", query, 10, offset=5))
    even = table.nearest("v", query, 10, offset=5, postfilter="id % 2 = 0")
    assert ids_of(even) == [i for i in page if i % 2 == 0]
    assert ids_of(table.nearest("v", query, 2**63 - 1, offset=2**63 - 1)) == []
    frame = pennon.polars.scan_nearest(table, query=query, offset=5).collect()
    assert frame["id"].to_list() == page


def test_the_command_pages(table, cli):
    request = ("--like-row", 7, "--columns", "id")
    lines = cli("nearest", table.uri, *request, "--offset", 3, "--format", "jsonl").stdout
    first = cli("nearest", table.uri, *request, "--offset", 0, "-k", 13, "--format", "jsonl").stdout
    assert lines.splitlines() == first.splitlines()[3:]
    plan = json.loads(cli("plan", table.uri, *request, "--offset", 3).stdout)
    assert plan["nearest"]["offset"] == plan["final_step"]["offset"] == 3
    assert json.loads(cli("plan", table.uri, "--offset", 3).stdout)["offset"] == 3
