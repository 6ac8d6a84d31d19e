"""A compaction changes where rows are, and nothing that a reader can tell but their addresses."""

import json
import shutil
from datetime import timedelta

import lance
import numpy as np
import pyarrow as pa
import pytest
from test_conflicts import THEIRS

import pennon
from support import assert_tables_equal, rounds
from support.commits import files_of, ids_of, judged, operations, rows
from support.remote.writable_store import WritableStore
from support.tables.manifests import manifest_path, with_number
from support.tables.random_schemas import random_table
from support.tables.random_writes import write_what_pylance_can

LINEAGE = ["_rowid", "_row_created_at_version", "_row_last_updated_at_version"]
with_and_without_ids = pytest.mark.parametrize("stable", [False, True], ids=["plain", "stable"])


def fragments(uri):
    return [(f.count_rows(), f.num_deletions) for f in lance.dataset(uri).get_fragments()]


def table_of(uri, sizes, make=rows, **options):
    """A fragment of each size, with ids from 0."""
    first = 0
    for size in sizes:
        table = pennon.write(make(*range(first, first + size)), uri, mode="append", **options)
        first += size
    return table


def delete(uri, filter):
    lance.dataset(uri).delete(filter)
    return pennon.open(uri)


@with_and_without_ids
def test_rows_keep_their_order_ids_and_versions(tmp_path, stable):
    table_of(tmp_path, [10, 2, 3, 4, 4, 10, 1, 10, 10], stable_row_ids=stable)
    lance.dataset(tmp_path).update({"twice": "-1"}, "id in (11, 36)")
    before = delete(tmp_path, "id in (14, 25, 50, 51, 52)")
    columns = ["id", "twice", *(LINEAGE if stable else [])]
    expected = before.scan(columns).to_arrow()

    after = before.compact(max_rows_per_file=8, max_deleted=0.2)
    assert operations(after)[before.version :] == ["rewrite"]
    assert fragments(tmp_path) == [(10, 0), (8, 0), (3, 0), (9, 1), (1, 0), (9, 1), (8, 0), (1, 0)]
    assert after.compact(max_rows_per_file=8, max_deleted=0.2).version == after.version
    for table in after, after.compact():
        assert_tables_equal(table.scan(columns), expected)
        theirs = lance.dataset(tmp_path, version=table.version)
        theirs.validate()
        assert theirs.to_table(columns).to_pydict() == expected.to_pydict()
    assert fragments(tmp_path) == [(49, 0)]
    if stable:
        ids = expected["_rowid"].to_pylist()
        assert theirs._take_rows(ids, ["id"])["id"] == expected["id"]


def test_a_fragment_of_many_bytes_is_not_small(tmp_path):
    noise = np.random.default_rng(0).bytes
    for _ in range(6):
        table = pennon.write([{"b": noise(40_000)}], tmp_path, mode="append")
    assert table.compact(max_bytes_per_file=60_000).version == table.version
    assert table.compact(compression="small").scan().to_arrow() == table.scan().to_arrow()


@pytest.mark.parametrize("seed", range(rounds(2)))
def test_random_types(tmp_path, seed):
    file_format = ("2.1", "2.2")[seed % 2]
    data = random_table(np.random.default_rng(seed), file_format, 12, 90)
    path, data = write_what_pylance_can(tmp_path, data, file_format, seed)
    lance.dataset(path).insert(data)
    before = delete(path, "_rowid % 7 = 3")
    after = before.compact(max_rows_per_file=100)
    assert after.version == before.version + 1 and not after.verify()
    assert after.compact(max_rows_per_file=100).version == after.version
    assert_tables_equal(after.scan(), before.scan().to_arrow())
    assert_tables_equal(lance.dataset(after.uri).to_table(), before.scan().to_arrow())


@pytest.mark.parametrize("file_format", ["2.1", "2.2"])
def test_blobs_and_json(tmp_path, file_format):
    blobs = [b"small", None, b"", b"p" * 200_000, b"d" * 5_000_000, b"last"]
    marked = pa.field("b", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
    field, column = marked, pa.array(blobs, pa.large_binary())
    if file_format == "2.2":
        field, column = lance.blob_field("b"), lance.blob_array(blobs)
    documents = pa.array(['{"a":1.0,"b":[1e40]}', None, "7"] * 2, pa.json_())
    schema = pa.schema([("id", pa.int64()), field, ("j", pa.json_())])
    data = pa.table([range(6), column, documents], schema=schema)
    lance.write_dataset(data, tmp_path, data_storage_version=file_format, max_rows_per_file=2)
    before = delete(tmp_path, "id = 0")
    texts = before.scan(["j"]).to_arrow()

    after = before.compact()
    after.cleanup(timedelta(0))
    assert len(list(tmp_path.glob("data/*"))) == 1 and after.compact().version == after.version
    theirs = lance.dataset(tmp_path)
    ours = [after.blob("b", row) for row in range(5)]
    for found in ours, theirs.take_blobs("b", indices=[*range(5)]):
        assert [None if blob is None else blob.read() for blob in found] == blobs[1:]
    assert after.scan(["j"]).to_arrow() == texts
    assert theirs.count_rows("json_get_float(j, 'a') = 1") == 1


def test_columns_of_several_files_become_one(tmp_path):
    table_of(tmp_path, [2, 2])
    theirs = lance.dataset(tmp_path)
    theirs.add_columns({"next": "id + 1"})
    theirs.add_columns(pa.field("nothing", pa.string()))
    theirs.drop_columns(["twice"])
    before = theirs.to_table()
    assert pennon.open(tmp_path).compact().scan().to_arrow() == before
    (fragment,) = lance.dataset(tmp_path).get_fragments()
    assert [file.fields for file in fragment.data_files()] == [[0, 2, 3]]


def test_on_a_branch(tmp_path):
    table_of(tmp_path, [1, 1, 8])
    branch = delete(tmp_path, "id = 5").create_branch("b")
    branch.compact(max_rows_per_file=8, max_deleted=0.5).cleanup(timedelta(0))
    assert judged(tmp_path, "b") == judged(tmp_path) == [0, 1, 2, 3, 4, 6, 7, 8, 9]
    assert len(list(tmp_path.glob("tree/b/data/*"))) == 1


def indexable(*ids):
    vectors = pa.array([[i, i % 7, i % 3, 1] for i in ids], pa.list_(pa.float32(), 4))
    texts = [f"word{i % 5}x of row" for i in ids]
    return pa.table({"id": ids, "text": texts, "tags": [[i % 5] for i in ids], "v": vectors})


NEAREST = {"column": "v", "q": [0, 0, 0, 1], "k": 1000, "nprobes": 2, "ef": 1000}
# For each type: its column, a request that it serves, and what pylance's plan then has.
INDEXES = {
    "BTREE": ("text", {"filter": "text = 'word2x of row'"}, "ScalarIndexQuery"),
    "BITMAP": ("text", {"filter": "text = 'word2x of row'"}, "ScalarIndexQuery"),
    "LABEL_LIST": ("tags", {"filter": "array_has(tags, 2)"}, "ScalarIndexQuery"),
    "ZONEMAP": ("id", {"filter": "id > 40"}, "ScalarIndexQuery"),
    "NGRAM": ("text", {"filter": "contains(text, 'word2x')"}, "ScalarIndexQuery"),
    "INVERTED": ("text", {"full_text_query": "word2x"}, "MatchQuery"),
    "IVF_FLAT": ("v", {"nearest": NEAREST}, "ANNSubIndex"),
    "IVF_HNSW_FLAT": ("v", {"nearest": NEAREST}, "ANNSubIndex"),
}


def create_index(uri, kind):
    column, theirs = INDEXES[kind][0], lance.dataset(uri)
    if column == "v":
        theirs.create_index(column, kind, name=kind, num_partitions=2)
    else:
        theirs.create_scalar_index(column, kind, name=kind)


def answers(uri, kind):
    """pylance's ids through the index, and the rows that it and we say the index lacks."""
    _, request, step = INDEXES[kind]
    theirs, ours = lance.dataset(uri), pennon.open(uri)
    theirs.validate()
    assert not ours.verify()
    scanner = theirs.scanner(["id"], disable_scoring_autoprojection=True, **request)
    assert step in scanner.explain_plan()
    ids = sorted(scanner.to_table()["id"].to_pylist())
    if "filter" in request:
        assert sorted(ours.scan(["id"], **request).to_arrow()["id"].to_pylist()) == ids
    if "nearest" in request:
        found = ours.nearest("v", NEAREST["q"], 1000, nprobes=2, ef=1000).to_arrow()
        assert sorted(found["id"].to_pylist()) == ids
    (index,) = (index for index in ours.indexes() if index["name"] == kind)
    lacking = theirs.stats.index_stats(kind)["num_unindexed_rows"]
    return ids, lacking, index["unindexed_rows"], index["usable"]


@with_and_without_ids
@pytest.mark.parametrize("kind", INDEXES)
def test_an_index_still_covers_its_rows(tmp_path, kind, stable):
    table_of(tmp_path, [20, 4, 4, 20, 4], indexable, stable_row_ids=stable)
    create_index(tmp_path, kind)
    pennon.open(tmp_path).append(indexable(52)).append(indexable(57))
    for gone, limits in (
        ("id in (22, 32)", {"max_rows_per_file": 16, "max_deleted": 0.1}),
        ("id in (2, 47)", {}),
    ):
        table = delete(tmp_path, gone)
        before = answers(tmp_path, kind)
        table.compact(**limits).cleanup(timedelta(0))
        assert answers(tmp_path, kind) == before
    assert len(fragments(tmp_path)) == 2

    theirs = lance.dataset(tmp_path)
    theirs.optimize.optimize_indices()
    assert answers(tmp_path, kind)[:2] == (before[0], 0)
    theirs.optimize.compact_files()
    if kind != "ZONEMAP":  # which pylance's own compaction loses
        assert answers(tmp_path, kind)[:2] == (before[0], 0)


def test_indexes_that_pylance_has_not_remapped_yet(tmp_path):
    table_of(tmp_path, [4, 4, 20, 4, 4], indexable)
    kinds = "BTREE", "INVERTED", "NGRAM", "IVF_FLAT"
    for kind in kinds:
        create_index(tmp_path, kind)
    lance.dataset(tmp_path).optimize.compact_files(
        target_rows_per_fragment=8, defer_index_remap=True
    )
    table = delete(tmp_path, "id in (7, 22)")
    before = [answers(tmp_path, kind) for kind in kinds]
    table.compact()
    assert len(fragments(tmp_path)) == 1
    assert [answers(tmp_path, kind) for kind in kinds] == before


def test_a_text_search_never_gives_a_dropped_row(tmp_path):
    table_of(tmp_path, [5, 5, 5, 5, 5], indexable)
    theirs = lance.dataset(tmp_path)
    theirs.create_scalar_index("text", "INVERTED", with_position=True)
    changed = pa.table({"id": [12], "text": ["other"]})
    updated, fields = theirs.get_fragment(2).update_columns(changed, "id")
    change = lance.LanceOperation.Update(updated_fragments=[updated], fields_modified=fields)
    lance.LanceDataset.commit(theirs, change, read_version=theirs.version)

    def found(limit=None):
        query = lance.query.PhraseQuery("word2x", "text")
        hits = lance.dataset(tmp_path).to_table(
            ["id", "_score"], full_text_query=query, limit=limit
        )
        return sorted(hits["id"].to_pylist())

    for gone, left in ("id < 5 or id = 7", [17, 22]), ("id = 17", [22]):
        delete(tmp_path, gone).compact()
        assert found() == found(len(left)) == left
    lance.dataset(tmp_path).optimize.optimize_indices(num_indices_to_merge=1)
    assert found(1) == [22]


@pytest.mark.filterwarnings("ignore:the rows of the index")
@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("NGRAM", "*postings*"),
        *(("INVERTED", f"*{part}*") for part in ("docs", "invert", "tokens")),
    ],
)
def test_a_damaged_text_index_costs_no_row(tmp_path, kind, name):
    model, rng, failures = tmp_path / "model", np.random.default_rng(0), 0
    table_of(model, [3, 3], indexable)
    create_index(model, kind)
    delete(model, "id = 5")
    for attempt in range(max(20, rounds(20))):
        copy = shutil.copytree(model, tmp_path / str(attempt))
        (file,) = copy.glob(f"_indices/*/{name}")
        content = bytearray(file.read_bytes())
        content[rng.integers(len(content))] ^= 1 << int(rng.integers(8))
        file.write_bytes(content)
        before = files_of(copy)
        try:
            assert ids_of(pennon.open(copy).compact()) == [*range(5)]
        except (pennon.CorruptError, pennon.UnsupportedError):
            failures += 1
            assert files_of(copy) == before
    assert failures


def test_an_index_that_cannot_follow_holds_its_rows(tmp_path, cli):
    table_of(tmp_path, [2, 2])
    lance.dataset(tmp_path).create_scalar_index("id", "BLOOMFILTER", name="bloom")
    table = pennon.open(tmp_path).append(rows(4)).append(rows(5))
    with pytest.warns(UserWarning, match="'bloom' were not moved.*BLOOMFILTER"):
        assert table.compact().indexes()[0]["indexed_rows"] == 4
    assert fragments(tmp_path) == [(2, 0)] * 3
    done = cli("compact", tmp_path)
    assert done.stdout == "nothing to compact\n" and "'bloom' were not moved" in done.stderr


@with_and_without_ids
@pytest.mark.parametrize("merger", ["pennon", "pylance"])
def test_entries_from_before_a_column_was_updated_never_return(tmp_path, stable, merger):
    table_of(tmp_path, [2, 2, 2], stable_row_ids=stable).create_index("twice", "BTREE")
    THEIRS["update of a column"][0](lance.dataset(tmp_path))
    table = delete(tmp_path, "id = 0").compact()
    assert table.indexes()[0]["unindexed_rows"] == 1
    if merger == "pennon":
        table.update_indexes()
    else:
        lance.dataset(tmp_path).optimize.optimize_indices()
    table = table.compact()
    for filter, ids in ("twice = 2", []), ("twice = -2", [1]), ("twice = 8", [4]):
        assert table.scan(["id"], filter=filter).to_arrow()["id"].to_pylist() == ids
        assert lance.dataset(tmp_path).to_table(filter=filter)["id"].to_pylist() == ids


@with_and_without_ids
def test_ids_are_never_given_out_again(tmp_path, stable):
    first = table_of(tmp_path, [2, 2], stable_row_ids=stable)
    first.compact()
    first.restore().compact()
    table = delete(tmp_path, "true").compact().append(rows(9))
    assert table.scan(["_fragid", "_rowid"]).to_arrow().to_pylist() == [
        {"_fragid": 4, "_rowid": 4 if stable else 4 << 32}
    ]


class Race:
    """Our compaction reaches a table through a store, and another writer works on its folder."""

    def __init__(self, store, stable):
        self.store, self.answer, self.folder = store, store.respond, store.bucket / "t"
        self.stable = stable
        table_of(self.folder, [2, 2], stable_row_ids=stable)
        self.table = pennon.open("s3://tables/t", storage_options=store.s3_options)

    def compact(self, folder, change, times=1, **limits):
        """`change` is made just before we put a file into `folder`."""
        left = iter(range(times))

        def respond(request):
            is_due = request.method == "PUT" and f"/{folder}/" in request.path
            if is_due and next(left, None) is not None:
                change(lance.dataset(self.folder))
                self.rows = lance.dataset(self.folder).to_table()
            return self.answer(request)

        self.store.respond = respond
        return self.table.compact(**limits)


@pytest.fixture(params=["plain", "stable"])
def race(request, tmp_path):
    with WritableStore(tmp_path) as store:
        yield Race(store, request.param == "stable")


@pytest.mark.parametrize("name", [name for name in THEIRS if name != "update_bases"])
def test_a_change_of_pylance_during_our_compaction(race, name):
    moment = "data" if (len(name) + race.stable) % 2 else "_transactions"
    if name in ("overwrite", "restore"):
        with pytest.raises(pennon.ConflictError, match=name):
            race.compact(moment, THEIRS[name][0])
    else:
        race.compact(moment, THEIRS[name][0])
        assert sum(deleted for _, deleted in fragments(race.folder)) == 0
        assert 0 not in (f.fragment_id for f in lance.dataset(race.folder).get_fragments())
    judged(race.folder)
    assert lance.dataset(race.folder).to_table() == race.rows
    named = {
        file.path
        for version in pennon.open(race.folder).versions()
        for fragment in lance.dataset(race.folder, version=version["version"]).get_fragments()
        for file in fragment.data_files()
    }
    assert {path.name for path in race.folder.glob("data/*")} == named


def test_steady_appends_cost_one_reservation_and_keep_their_place(race):
    lance.dataset(race.folder).create_scalar_index("id", "BTREE")

    def append(theirs):
        if operations(pennon.open(race.folder))[-1] != "append":
            theirs.insert(rows(theirs.count_rows()))

    table = race.compact("_transactions", append, times=9)
    assert operations(table)[3:] == ["append", "reserve_fragments", "append", "rewrite"]
    assert ids_of(table) == judged(race.folder) == [*range(6)]
    assert table.indexes()[0]["indexed_rows"] == 4
    assert len(list(race.folder.glob("_indices/*"))) == 2
    assert lance.dataset(race.folder).to_table(filter="id = 3")["twice"].to_pylist() == [6]


def test_a_column_update_elsewhere_stays_out_of_the_remapped_index(race):
    table = pennon.open(race.folder).compact().create_index("twice", "BTREE")
    table.append(rows(4)).append(rows(5)).update_indexes()

    def update(theirs):
        fragment = theirs.get_fragments()[0]
        updated, fields = fragment.update_columns(pa.table({"id": [1], "twice": [-2]}), "id")
        change = lance.LanceOperation.Update(updated_fragments=[updated], fields_modified=fields)
        lance.LanceDataset.commit(theirs, change, read_version=theirs.version)

    table = race.compact("_transactions", update, max_rows_per_file=4)
    assert table.indexes()[0]["indexed_rows"] == 2
    assert (
        table.count_rows("twice = -2") == lance.dataset(race.folder).count_rows("twice = -2") == 1
    )


@with_and_without_ids
@pytest.mark.parametrize("name", THEIRS)
def test_a_change_of_pylance_after_our_compaction(tmp_path, name, stable):
    ours, alone = tmp_path / "ours", tmp_path / "alone"
    table = table_of(ours, [2, 2], stable_row_ids=stable)
    shutil.copytree(ours, alone)
    stale = lance.dataset(ours)
    table.compact()
    refusals = ("update of", "data_replacement", "rewrite", "create_index", "merge")
    if name.startswith(refusals):
        with pytest.raises(Exception, match=r"(?i)conflict"):
            THEIRS[name][0](stale)
    else:
        THEIRS[name][0](stale)
        THEIRS[name][0](lance.dataset(alone))
    judged(ours)
    assert lance.dataset(ours).to_table() == lance.dataset(alone).to_table()


def test_what_is_refused(tmp_path):
    table = table_of(tmp_path / "t", [1, 1])
    for share in -0.1, 1.5, float("nan"):
        with pytest.raises(pennon.InvalidArgumentError, match="max_deleted"):
            table.compact(max_deleted=share)
    with pytest.raises(pennon.InvalidArgumentError, match="pinned"):
        pennon.open(table.uri, version=1).compact()
    lance.write_dataset(rows(0, 1), tmp_path / "old", data_storage_version="2.0")
    with pytest.raises(pennon.UnsupportedError, match=r"format 2\.0"):
        pennon.open(tmp_path / "old").compact()

    lance.dataset(table.uri).insert(rows(2))
    manifest = manifest_path(table.uri, 3)
    manifest.write_bytes(with_number(manifest.read_bytes(), 10, 1 << 17))
    before = files_of(table.uri)
    with pytest.raises(pennon.UnsupportedError, match=r"clustering.*does not compact"):
        table.compact()
    assert files_of(table.uri) == before


def test_the_command(tmp_path, cli):
    table_of(tmp_path, [1, 1, 1, 1])
    done = cli("compact", tmp_path, "--max-rows-per-file", 2, "--compression", "small")
    assert done.stdout == "rewrote 4 rows; version 5 has 2 fragments, from 4\n"
    done = cli("compact", tmp_path, "--max-deleted", 0.5, "--format", "jsonl")
    facts = {"version": 6, "fragments_before": 2, "fragments": 1, "rows_written": 4}
    assert json.loads(done.stdout) == facts
    assert "a share from 0 to 1" in cli("compact", tmp_path, "--max-deleted", "9%", status=2).stderr
    assert judged(tmp_path) == [0, 1, 2, 3]
