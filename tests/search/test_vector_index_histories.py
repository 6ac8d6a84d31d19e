"""Vector indexes of tables that have moved on since, and indexes that cannot be used."""

import json
import random
import shutil

import lance
import numpy as np
import pyarrow as pa
import pytest

import pennon
from support import ROOT, rounds
from support.tables.indexed import (
    KINDS,
    add_index,
    assert_true_rows,
    indexed,
    points,
    recall,
    rows_of,
    search,
)

ROWS = 6000
QUERIES = points(30, seed=2)


def next_id(table):
    return 1 + max(table.to_table(columns=["id"])["id"].to_pylist())


def append(table):
    table.insert(rows_of(points(200, seed=table.version + 10), next_id(table)))


def delete(table):
    table.delete(f"id % 7 = {table.version % 7}")


def delete_fragment(table):
    table.delete(f"_rowaddr < {(table.get_fragments()[0].fragment_id + 1) << 32}")


def update_vectors(table):
    """Their rows move to a new fragment."""
    changed = rows_of(points(150, seed=table.version + 20), 2500)
    table.merge_insert("id").when_matched_update_all().execute(changed)


def update_others(table):
    table.update({"group": "99"}, where="id % 31 = 3")


def overwrite_in_place(table, ids=range(4100, 4200), vectors=None):
    """The fragment gets a new file for the column, and the index keeps the old vectors."""
    vectors = points(len(ids), seed=table.version + 30) if vectors is None else vectors
    changed = rows_of(vectors, ids[0]).select(["id", "v"])
    table.merge_insert("id").when_matched_update_all().execute(changed)


def add_segment(table):
    table.optimize.optimize_indices(num_indices_to_merge=0)


def merge_segments(table):
    table.optimize.optimize_indices(num_indices_to_merge=9)


def compact(table):
    table.optimize.compact_files(target_rows_per_fragment=3500)


def compact_with_reuse(table):
    table.optimize.compact_files(target_rows_per_fragment=2500, defer_index_remap=True)


# Whether the table has stable row ids, and what happens to it.
HISTORIES = {
    "unindexed rows": (False, [append]),
    "segments": (False, [append, add_segment, append, add_segment]),
    "deletions": (False, [delete, delete_fragment]),
    "updates": (False, [update_vectors, update_others]),
    "in place": (False, [overwrite_in_place, add_segment]),
    "compaction": (False, [delete, compact]),
    "reuse": (False, [delete, compact_with_reuse]),
    "reuse twice": (
        False,
        [delete, compact_with_reuse, append, delete, compact_with_reuse, delete],
    ),
    "stable ids": (True, [delete, update_vectors, update_others]),
    "stable ids compacted": (True, [update_vectors, add_segment, delete, compact]),
}


def start(path, kind, has_stable_ids, rows=ROWS):
    options = {"max_rows_per_file": 1000, "enable_stable_row_ids": has_stable_ids}
    table = lance.write_dataset(rows_of(points(rows, seed=1)), path, **options)
    # Given centroids make partitions of the same sizes in every run.
    return add_index(table, kind, 16, ivf_centroids=points(16, seed=3))


def live_through(path, steps):
    for step in steps:
        step(lance.dataset(path))
    return pennon.open(path)


@pytest.fixture(scope="module")
def copy_of(tmp_path_factory):
    originals = {}

    def copy(path, *key):
        if key not in originals:
            originals[key] = start(tmp_path_factory.mktemp("original"), *key).uri
        shutil.copytree(originals[key], path, dirs_exist_ok=True)

    return copy


def assert_splits_agree(query):
    plan = pennon.Plan.from_json(query.plan(splits=3).to_json())
    assert plan.execute().to_arrow() == query.to_arrow()
    outputs = [plan.execute(split.index).to_arrow() for split in plan.splits]
    assert plan.finish(outputs).to_arrow() == query.to_arrow()


@pytest.mark.parametrize("history", HISTORIES)
@pytest.mark.parametrize("kind", KINDS)
def test_the_index_still_serves(tmp_path, copy_of, kind, history):
    has_stable_ids, steps = HISTORIES[history]
    copy_of(tmp_path, kind, has_stable_ids)
    table = live_through(tmp_path, steps)
    (listed,) = table.indexes()
    assert listed["usable"]
    assert listed["unindexed_rows"] <= 400

    cold = table.nearest("v", QUERIES[0], columns=["id"], nprobes=1, ef=20, refine_factor=2)
    assert cold.to_arrow().num_rows == 10
    assert cold.counters["partitions_probed"] >= listed["segments"]
    assert cold.counters["rows_decoded"] <= listed["unindexed_rows"] + 20 * listed["segments"] + 10
    assert cold.counters["bytes_read"] < table.count_rows() * 64 * 4 / 2

    query = table.nearest("v", QUERIES, columns=["id"])
    assert recall(query.to_arrow(), search(table, QUERIES, use_index=False)) >= 0.9
    assert_true_rows(table, QUERIES[:2], query.to_arrow()[:20])
    assert_splits_agree(query)


@pytest.mark.parametrize("seed", range(rounds(8)))
def test_a_flat_index_searched_in_full_equals_an_exact_search(tmp_path, copy_of, seed):
    """Without rescoring, so that an entry which leads to the wrong row shows."""
    choose = random.Random(seed)
    has_stable_ids = seed % 2 == 1
    copy_of(tmp_path, "flat", has_stable_ids)
    steps = [append, delete, update_vectors, update_others, overwrite_in_place, add_segment]
    steps += [merge_segments, compact if has_stable_ids or seed % 4 else compact_with_reuse] * 2
    for step in choose.choices(steps, k=8):
        table = live_through(tmp_path, [step])
        for options in [{"k": 2**40}, {"k": 10, "prefilter": "id % 3 > 0"}]:
            options |= {"columns": ["id", "_rowid", "_rowaddr"], "nprobes": 16, "rescore": False}
            query = table.nearest("v", QUERIES[0], **options)
            exact = table.nearest("v", QUERIES[0], use_index=False, **options)
            assert query.to_arrow() == exact.to_arrow(), step.__name__
    assert_splits_agree(query)


@pytest.mark.parametrize("has_stable_ids", [False, True])
def test_a_vector_overwritten_in_place_is_found_once_at_its_new_distance(
    tmp_path, copy_of, has_stable_ids
):
    copy_of(tmp_path, "pq", has_stable_ids)
    old = points(ROWS, seed=1)[4100]
    overwrite_in_place(lance.dataset(tmp_path), [4100], old[None] + np.float32(0.25))
    table = live_through(tmp_path, [add_segment])
    assert table.indexes()[0]["segments"] == 2
    found = search(table, old, 100)
    assert found["id"].to_pylist().count(4100) == 1
    assert found.to_pylist()[0] == {"id": 4100, "_distance": pytest.approx(4)}


def test_a_plan_has_a_split_for_each_segment_and_cuts_the_rest(tmp_path, copy_of):
    copy_of(tmp_path, "sq", False)
    table = live_through(tmp_path, [append, add_segment, append])
    splits = json.loads(table.nearest("v", QUERIES).plan(splits=2).to_json())["splits"]
    assert [split["estimated_rows"] for split in splits] == [ROWS, 200, 100, 100]
    assert [split.get("segment") for split in splits[2:]] == [None, None]
    assert {split["segment"] for split in splits[:2]} == {
        p.name for p in tmp_path.glob("_indices/*")
    }


def test_a_split_that_holds_part_of_a_segment_returns_only_its_own_rows(tmp_path, copy_of):
    copy_of(tmp_path, "flat", False)
    table = pennon.open(tmp_path)
    plan = json.loads(table.nearest("v", QUERIES, columns=["id"], nprobes=16).plan().to_json())
    plan["splits"][0]["fragments"][2:] = [{"id": 2, "first": 0, "count": 333}]
    found = pennon.Plan.from_json(json.dumps(plan)).execute().to_arrow()
    assert found == search(table, QUERIES, prefilter="id < 2333", use_index=False)


def test_branches_and_clones_use_the_index_of_their_origin(tmp_path):
    table = indexed(tmp_path / "t", points(900, 1), "flat", 2)
    table.create_branch("side")
    table.shallow_clone(tmp_path / "clone", table.version)
    for ours in [pennon.open(tmp_path / "t", branch="side"), pennon.open(tmp_path / "clone")]:
        query = ours.nearest("v", QUERIES, columns=["id"])
        assert query.to_arrow() == search(ours, QUERIES, use_index=False)
        assert query.counters["partitions_probed"]


def test_a_reuse_index_too_large_for_the_manifest(tmp_path):
    rng = np.random.default_rng(4)
    count = 1_800_000
    rows = rows_of(rng.standard_normal((count, 2), dtype=np.float32))
    table = lance.write_dataset(rows, tmp_path, max_rows_per_file=count // 2)
    add_index(table, "flat", 4).delete("id % 3 = 0")
    table.optimize.compact_files(target_rows_per_fragment=count, defer_index_remap=True)
    assert list(tmp_path.glob("_indices/*/details.binpb"))
    ours, queries = pennon.open(tmp_path), rng.standard_normal((3, 2))
    assert ours.indexes()[0]["unindexed_rows"] == 0
    assert search(ours, queries, rescore=False) == search(ours, queries, use_index=False)


def test_an_index_that_was_never_trained(tmp_path):
    add_index(lance.write_dataset(rows_of(points(300, 1)), tmp_path), "pq", 2, "dot", train=False)
    table = pennon.open(tmp_path)
    assert table.indexes()[0]["indexed_rows"] == 0
    assert search(table, QUERIES) == search(table, QUERIES, use_index=False)


def replace_in(path, pattern, old, new):
    assert len(old) == len(new)
    changed = [file for file in path.glob(pattern) if old in file.read_bytes()]
    assert changed
    for file in changed:
        file.write_bytes(file.read_bytes().replace(old, new))


@pytest.mark.parametrize(
    ("pattern", "old", "new", "why"),
    [
        ("_versions/*", b"VectorIndexD", b"FutureIndexD", "this kind of index is not read"),
        ("_versions/*", b"\x38\x01\x40", b"\x38\x63\x40", "its version is too new"),
        ("_versions/*", b"\x38\x01\x40", b"\x38\x02\x40", "its version is too new"),
        ("_indices/*/index.idx", b"IVF_SQ", b"IVF_ZQ", "this kind of index is not read"),
        ("_indices/*/index.idx", b"lance:index", b"lance:other", "it is laid out in an old way"),
        (
            "_indices/*/auxiliary.idx",
            b'\\"dim\\"',
            b'\\"pca\\"',
            "its parameter 'pca' is not known",
        ),
        (
            "_indices/*/index.idx",
            b"\2\0\2\0LANC",
            b"\2\0\x09\0LANC",
            "of a format that is not read",
        ),
    ],
)
def test_an_unknown_index_is_skipped(tmp_path, pattern, old, new, why):
    indexed(tmp_path, points(300, 1), "sq", 2)
    replace_in(tmp_path, pattern, old, new)
    table = pennon.open(tmp_path)
    query = table.nearest("v", QUERIES, columns=["id"], rescore=False)
    assert query.to_arrow() == search(table, QUERIES, use_index=False)
    assert "indexes     none" in query.explain()
    assert why in query.explain().split("skipped     v_idx")[1]
    assert not table.indexes()[0]["usable"]
    assert why in table.indexes()[0]["problem"]


def test_the_listing(tmp_path):
    rows = rows_of(points(300, 1)).append_column("text", pa.array(["a b"] * 300))
    table = lance.write_dataset(rows, tmp_path)
    table.create_scalar_index("id", "BTREE")
    table.create_scalar_index("text", "INVERTED")
    table.delete("id < 10")
    table.insert(rows[:7])
    fields = ["name", "type", "columns", "metric", "indexed_rows", "unindexed_rows", "usable"]
    assert [[index[field] for field in fields] for index in pennon.open(tmp_path).indexes()] == [
        ["id_idx", "BTREE", "id", None, 290, 7, True],
        ["text_idx", "INVERTED", "text", None, 290, 7, True],
    ]
    assert pennon.open(tmp_path, version=1).indexes() == []
    assert pennon.open(ROOT / "tests/data/pylance-0.8.0-history-0.1.lance").indexes() == []


def test_a_missing_index_file_is_an_error_that_an_exact_search_avoids(tmp_path):
    indexed(tmp_path, points(300, 1), "flat", 2, "cosine")
    next(tmp_path.glob("_indices/*/auxiliary.idx")).unlink()
    table = pennon.open(tmp_path)
    with pytest.raises(pennon.NotFoundError, match="exact search.*auxiliary.idx"):
        search(table, QUERIES)
    assert search(table, QUERIES[0], use_index=False).num_rows == 10
    assert "auxiliary.idx" in table.indexes()[0]["problem"]


@pytest.mark.parametrize("kind", ["flat", "pq4", "rq", "hnsw-pq", "hnsw-sq"])
def test_damaged_indexes_give_true_rows_or_an_error(tmp_path, kind):
    original = tmp_path / "original"
    indexed(
        original, points(900, 1, 16), kind, 2, **({"num_sub_vectors": 4} if "pq" in kind else {})
    )
    live_through(original, [delete, compact_with_reuse])
    files = [file.relative_to(original) for file in sorted(original.glob("_indices/*/*"))]
    manifest = min(original.glob("_versions/*.manifest")).relative_to(original)
    choose, queries, errors = random.Random(5), points(2, 2, 16), 0
    for number in range(rounds(60)):
        path = shutil.copytree(original, tmp_path / str(number))  # caches know a table by its path
        file = choose.choice([*files, manifest])
        data = bytearray((path / file).read_bytes())
        # A manifest starts with its indexes, and an index file ends with its metadata.
        places = range(int.from_bytes(data[:4], "little")) if file == manifest else range(len(data))
        for at in choose.sample(places[-choose.choice([1500, len(data)]) :], choose.choice([1, 9])):
            data[at] = choose.choice([0, 255, data[at] ^ 1 << choose.randrange(8)])
        (path / file).write_bytes(data)
        try:
            table = pennon.open(path)
            table.indexes()
            assert_true_rows(
                table, queries, search(table, queries, ef=10, metric="l2"), metric="l2"
            )
        except pennon.Error:
            errors += 1
        shutil.rmtree(path)
    assert errors
