"""The splits' outputs in order, then the final step, equal the direct read."""

import json
import pickle
import random
import shutil

import duckdb
import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import pennon
from support import assert_tables_equal, rounds, run_python, write_table

WORKER = """
    import pathlib, random, sys
    import pennon, pyarrow as pa

    worker, workers = int(sys.argv[2]), int(sys.argv[3])
    for path in pathlib.Path(sys.argv[1]).glob("*.json"):
        plan = pennon.Plan.from_json(path.read_text())
        mine = plan.splits[worker::workers]
        for split in random.sample(mine, len(mine)):
            rows = plan.execute(split).to_arrow()
            with pa.ipc.new_stream(path.with_suffix(f".{split.index}"), rows.schema) as out:
                out.write(rows)
"""


def make_rows(first, count):
    ids = range(first, first + count)
    return pa.table(
        {
            "id": pa.array(ids, pa.int64()),
            "kind": [None if i % 11 == 0 else f"k{i % 5}" for i in ids],
            "shade": pa.array([f"s{i % 3}" for i in ids]).dictionary_encode(),
            "owner": [
                None if i % 13 == 0 else {"age": i % 90, "tags": ["t"] * (i % 3)} for i in ids
            ],
            # Few distinct vectors, so that ties cross the splits.
            "vector": pa.array(
                [None if i % 17 == 0 else [i % 7, i % 4, 1] for i in ids], pa.list_(pa.float32(), 3)
            ),
        }
    )


def write_history(path, **options):
    """Fragments of very different sizes, with deletions at their edges and rows that have moved."""
    first = 0
    for count in [700, 3, 1, 40, 2500, 9, 300]:
        mode = "append" if first else "create"
        table = write_table(path, make_rows(first, count), mode=mode, **options)
        first += count
    table.delete("id < 5 OR id % 29 = 0 OR id BETWEEN 690 AND 701 OR id BETWEEN 1000 AND 1400")
    table.update({"kind": "'moved'"}, "id % 400 = 7")
    return table


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    return write_history(tmp_path_factory.mktemp("history") / "t").uri


def random_filter(rng):
    return rng.choice(
        [None, None, "kind = 'k1'", "owner.age > 80 OR id < 20", "id < 0", "id > 3400"]
    )


def random_query(rng, table):
    names = ["id", "kind", "shade", "owner", "owner.age", "vector", "_rowid"]
    common = {
        "columns": rng.choice([None, rng.sample(names, rng.randint(1, 4))]),
        "batch_size": rng.choice([None, 7, 500]),
    }
    rows = table.count_rows()
    kind = rng.choice(["scan", "scan", "take", "nearest", "nearest"])
    if kind == "scan":
        offset = rng.choice([0, 0, 1, rng.randrange(rows), rng.randrange(60), rows])
        limit = rng.choice([None, None, 0, 1, rng.randrange(rows), 2**63 - 1])
        return table.scan(filter=random_filter(rng), offset=offset, limit=limit, **common)
    if kind == "take":
        positions = [rng.randrange(rows) for _ in range(rng.choice([0, 1, 60]))]
        if rng.random() < 0.5:
            return table.take(positions, **common)
        return table.take(
            row_ids=table.take(positions, ["_rowid"]).to_arrow()[0].to_pylist(), **common
        )
    queries = [[rng.randrange(7), rng.random(), 1] for _ in range(3)]
    return table.nearest(
        "vector",
        rng.choice([queries, queries[0]]),
        k=rng.choice([1, 10, 300]),
        metric=rng.choice(["l2", "cosine", "dot"]),
        prefilter=random_filter(rng),
        postfilter=rng.choice(
            [None, "owner.age < 45", "_distance > 0.1 AND kind != 'k2'", "_rowaddr % 2 = 0"]
        ),
        **common,
    )


def random_plan(rng, query):
    size = rng.choice([{}, {"splits": rng.randint(1, 12)}, {"splits": 5}, {"split_bytes": 6000}])
    return query.plan(**size, whole_fragments=rng.random() < 0.25)


@pytest.mark.parametrize("stable_row_ids", [False, True])
def test_other_processes_get_the_direct_read_while_the_table_moves_on(tmp_path, stable_row_ids):
    writer = write_history(tmp_path / "t", enable_stable_row_ids=stable_row_ids)
    writer.tags.create("candidate", writer.version)
    table = pennon.open(writer.uri, tag="candidate")
    rng = random.Random(stable_row_ids)
    expected = {}
    for case in range(rounds(120)):
        query, path = random_query(rng, table), tmp_path / f"{case}.json"
        path.write_text(random_plan(rng, query).to_json())
        expected[path] = query.to_arrow()

    changes = [
        lambda: writer.delete("id % 3 = 0"),
        lambda: writer.optimize.compact_files(),
        lambda: write_table(writer.uri, {"other": ["shape"]}, mode="overwrite"),
    ]
    for worker, change in enumerate(changes):
        change()
        writer.tags.update("candidate", lance.dataset(writer.uri).version)
        run_python(WORKER, tmp_path, worker, len(changes))

    for path, rows in expected.items():
        assert_tables_equal(pennon.Plan.from_json(path.read_text()).execute(), rows)
    shutil.rmtree(writer.uri)  # the final step needs no table
    for path, rows in expected.items():
        plan = pennon.Plan.from_json(path.read_text())
        files = [path.with_suffix(f".{split.index}") for split in plan.splits]
        outputs = [pa.ipc.open_stream(file.read_bytes()) for file in files]
        assert_tables_equal(plan.finish(outputs), rows)


def split_with_pylance(plan, split):
    """Uses nothing but the JSON, as does finish_with_pyarrow()."""
    table = lance.dataset(plan["uri"], plan["version"], storage_options=plan["storage_options"])
    if plan["kind"] == "take":
        first, count = split["take"]["first"], split["take"]["count"]
        return table.take(plan["take"]["rows"][first : first + count], plan["columns"])
    search = plan["nearest"] or {}
    starts = [
        ((piece["id"] << 32) + piece["first"], piece["count"]) for piece in split["fragments"]
    ]
    columns = (
        [field["name"] for field in search["split_schema"]["fields"]] if search else plan["columns"]
    )
    condition = search.get("prefilter") or plan["filter"]
    rows = table.to_table(
        columns=list(
            dict.fromkeys(
                [
                    name
                    for name in [*columns, search.get("column")]
                    if name not in ("_distance", None)
                ]
                + ["_rowaddr"]
            )
        ),
        filter=condition and condition["sql"],
    )
    addresses = rows["_rowaddr"].to_numpy()
    rows = rows.filter(
        np.any([(addresses >= at) & (addresses < at + n) for at, n in starts], axis=0)
    )
    if search:
        assert search["metric"] == "l2"
        rows = rows.filter(rows[search["column"]].is_valid())
        vectors = np.array(rows[search["column"]].to_pylist(), np.float32).reshape(
            -1, len(search["queries"][0])
        )
        distances = ((vectors - np.float32(search["queries"][0])) ** 2).sum(axis=1)
        rows = rows.append_column("_distance", pa.array(distances))
    return rows.select(columns)


def finish_with_pyarrow(plan, outputs):
    step, rows = plan["final_step"], pa.concat_tables(outputs)
    if step["kind"] == "slice":
        return rows.slice(step["offset"], step["limit"])
    best = rows.sort_by([(name, "ascending") for name in step["order_by"]]).slice(0, step["k"])
    if step["then_postfilter"]:
        sql = plan["nearest"]["postfilter"]["sql"].replace("`", '"')
        best = best.filter(pa.table(duckdb.from_arrow(best).select(sql))[0])
    return best.select(plan["columns"])


@pytest.mark.parametrize(
    "request_of",
    [
        lambda table: table.scan(),
        lambda table: table.scan(["id", "owner.age"], offset=1500, limit=700),
        lambda table: table.scan(
            ["kind"], filter="KIND = 'k1' AND id < 3000.5", offset=3, limit=200
        ),
        lambda table: table.take([2000, 0, 7, 7, 690], ["id", "kind"]),
        lambda table: table.nearest(
            "vector",
            [2, 1.5, 1],
            150,
            prefilter="id > 100",
            postfilter="kind != 'k2'",
            columns=["id"],
        ),
    ],
)
@pytest.mark.parametrize("whole_fragments", [False, True])
def test_pylance_runs_a_plan_from_its_json_alone(history, request_of, whole_fragments):
    query = request_of(pennon.open(history, version=8))
    plan = json.loads(query.plan(3, whole_fragments=whole_fragments).to_json())
    rows = finish_with_pyarrow(plan, [split_with_pylance(plan, split) for split in plan["splits"]])
    assert rows.num_rows > 0
    assert_tables_equal(query, rows, check_metadata=False)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    path = tmp_path_factory.mktemp("large")
    rng = np.random.default_rng(1)
    ids = np.arange(400_000)
    text = pc.cast(pa.array(rng.integers(2**60, size=len(ids))), pa.string())
    write_table(
        path, {"id": ids, "score": rng.random(len(ids)), "text": text}, max_rows_per_file=300_000
    )
    return path


def work_of(query):
    rows = query.to_arrow().num_rows
    assert query.counters["rows_returned"] == rows
    return np.array([query.counters[name] for name in ("bytes_read", "rows_decoded")])


@pytest.mark.parametrize(
    "options", [{}, {"filter": "score < 0.2"}, {"offset": 250_000, "limit": 100_000}], ids=str
)
def test_all_splits_together_read_little_more_than_the_direct_scan(large, options):
    query = pennon.open(large).scan(**options)
    work_of(query)  # both sides then find the files' metadata in the cache
    direct = work_of(query)
    plan = pennon.Plan.from_json(query.plan(8).to_json())
    together = sum(work_of(plan.execute(split)) for split in plan.splits)
    assert query.counters["requests"] > 0
    assert (0.9 * direct <= together).all()
    assert (together <= 1.1 * direct).all()


def test_a_big_fragment_is_cut_evenly_and_the_estimates_hold(large):
    query = pennon.open(large).scan()
    splits = query.plan(10).splits
    assert len(splits) == 10
    assert sum(split.estimated_rows for split in splits) == 400_000
    assert all(35_000 <= split.estimated_rows <= 45_000 for split in splits)
    assert sum(split.estimated_bytes for split in splits) == pytest.approx(
        work_of(query)[0], rel=0.1
    )
    by_size = query.plan(split_bytes=2 << 20).splits
    assert all(1.5 * 2**20 <= split.estimated_bytes <= 2.3 * 2**20 for split in by_size)
    assert len(query.plan().splits) == 1


def test_small_fragments_are_combined(tmp_path):
    write_table(tmp_path, {"id": range(600)}, max_rows_per_file=10)
    splits = pennon.open(tmp_path).scan().plan(4).splits
    assert [len(split.fragments) for split in splits] == [15] * 4


def test_whole_fragments_are_never_cut(history):
    sizes = {
        part.fragment_id: part.physical_rows for part in lance.dataset(history).get_fragments()
    }
    splits = pennon.open(history).scan().plan(1000, whole_fragments=True).splits
    pieces = [piece for split in splits for piece in split.fragments]
    assert pieces == [{"id": id, "first": 0, "count": rows} for id, rows in sizes.items()]


def test_there_are_no_more_splits_than_rows(tmp_path):
    write_table(tmp_path, {"id": [1, 2, 3]})
    table = pennon.open(tmp_path)
    assert [split.estimated_rows for split in table.scan().plan(2**62).splits] == [1, 1, 1]
    assert len(table.take([0, 2]).plan(9).splits) == 2
    empty = table.scan(limit=0).plan(9)
    assert empty.splits == []
    assert_tables_equal(empty.finish([]), pa.table({"id": pa.array([], pa.int64())}))


def test_a_plan_from_json_can_be_split_again(history):
    query = pennon.open(history).scan(offset=900, limit=800)
    again = pennon.Plan.from_json(query.plan(2).to_json()).execute().plan(5)
    assert again.to_json() == query.plan(5).to_json()


def test_rows_without_columns_are_counted_through_the_final_step(history):
    plan = pennon.open(history).scan([], filter="id > 100", offset=5, limit=1000).plan(3)
    batches = plan.finish([plan.execute(split) for split in plan.splits]).to_batches()
    assert sum(batch.num_rows for batch in batches) == 1000


def test_the_final_step_takes_outputs_that_the_host_has_reshaped(history):
    query = pennon.open(history).scan(filter="id > 600", offset=11, batch_size=100)
    plan = query.plan(3)

    def reshape(rows):
        rows = pa.concat_tables([rows[:3], rows]).combine_chunks()[3:]
        rows = rows.set_column(1, "kind", rows["kind"].cast(pa.large_string()))
        return rows.select(rows.column_names[::-1]).append_column("extra", rows["id"])

    result = plan.finish([reshape(plan.execute(split).to_arrow()) for split in plan.splits])
    assert_tables_equal(result, query)
    assert max(batch.num_rows for batch in result.to_batches()) == 100


def test_the_final_step_takes_polars_frames(tmp_path):
    words = [None if i % 5 == 0 else "é" * (i % 20) for i in range(100)]
    data = pa.array(words).cast(pa.binary())
    write_table(tmp_path, {"word": words, "words": [[word] for word in words], "data": data})
    query = pennon.open(tmp_path).scan(filter="word IS NULL OR word != 'é'", offset=3)
    plan = query.plan(3)
    assert_tables_equal(
        plan.finish([plan.execute(split).to_polars() for split in plan.splits]), query
    )


def through_parquet(query):
    sink = pa.BufferOutputStream()
    pq.write_table(query.to_arrow(), sink)
    return pq.read_table(pa.BufferReader(sink.getvalue()))


@pytest.mark.parametrize(
    "carry",
    [
        lambda query: query,
        lambda query: pickle.loads(pickle.dumps(query.to_arrow())),
        lambda query: pickle.loads(pickle.dumps(query.to_pandas())),
        pennon.Query.to_polars,
        through_parquet,
    ],
    ids=["query", "table", "pandas", "polars", "parquet"],
)
def test_the_final_step_knows_each_output(history, carry):
    table = pennon.open(history)
    query = table.scan(["id"], filter="id % 3 > 0", offset=40)
    plan, other = query.plan(12), table.scan(["id"]).plan(12)
    outputs = [carry(plan.execute(split)) for split in plan.splits]
    assert_tables_equal(plan.finish(outputs[::-1]), query)
    with pytest.raises(
        pennon.InvalidArgumentError, match="output 3 and output 11 stand for split 3"
    ):
        plan.finish([*outputs[:-1], outputs[3]]).to_arrow()
    with pytest.raises(pennon.InvalidArgumentError, match="output 0 is the output of another plan"):
        plan.finish([carry(other.execute(0)), *outputs[1:]]).to_arrow()


def test_outputs_that_lost_their_labels_are_given_by_split(history):
    query = pennon.open(history).scan(["id"], offset=40)
    plan = query.plan(3)
    bare = [plan.execute(split).to_arrow().replace_schema_metadata() for split in plan.splits]
    with pytest.raises(pennon.InvalidArgumentError, match="output 0 does not say which split"):
        plan.finish(bare).to_arrow()
    assert_tables_equal(plan.finish({2: bare[2], 0: bare[0], plan.splits[1]: bare[1]}), query)
    assert_tables_equal(query.plan(1).finish([query]), query)


def test_a_worker_may_change_the_batch_size(history):
    query = pennon.open(history).scan(["id"], offset=40)
    plan = query.plan(3)
    changed = pennon.Plan.from_json(json.dumps(json.loads(plan.to_json()) | {"batch_size": 7}))
    outputs = [changed.execute(split) for split in plan.splits]
    assert_tables_equal(plan.finish(outputs), query)
    assert_tables_equal(changed.finish(pickle.loads(pickle.dumps(outputs))), query)


def test_the_final_step_refuses_the_wrong_outputs(history):
    plan = pennon.open(history).nearest("vector", [1, 1, 1], columns=["id"]).plan(2)
    first, second = (plan.execute(split).to_arrow() for split in plan.splits)
    assert first.column_names == ["id", "_distance", "_rowid"]
    with pytest.raises(pennon.InvalidArgumentError, match=r"each.* 2.* 1"):
        plan.finish([first]).to_arrow()
    with pytest.raises(pennon.InvalidArgumentError, match="both output 0 and output 1 stand for"):
        plan.finish([first, first]).to_arrow()
    with pytest.raises(pennon.InvalidArgumentError, match="in the inputs twice"):
        plan.finish({0: first, 1: first.replace_schema_metadata()}).to_arrow()
    with pytest.raises(pennon.SchemaMismatchError, match=r"split 1: .*'_rowid' is missing"):
        plan.finish([first, second.drop_columns("_rowid")]).to_arrow()

    def lost():
        yield from second.to_batches()
        raise OSError("the worker went away")

    with pytest.raises(pennon.StorageError, match=r"split 1: .*the worker went away"):
        plan.finish([first, pa.RecordBatchReader.from_batches(second.schema, lost())]).to_arrow()
