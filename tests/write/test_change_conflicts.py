"""Changes of rows and columns that begin before one of pylance's and are committed after it; the
reverse; and races."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import lance
import pyarrow as pa
import pytest
from test_conflicts import THEIRS, upsert

import pennon
from support import rounds
from support.commits import files_of, ids_of, judged, rows
from support.power_cut import read_tree, write_tree

NULLS = pa.schema({"nulls": pa.string()})
KEYED = pa.schema(
    [
        pa.field("id", pa.int64(), False, {"lance-schema:unenforced-primary-key": "true"}),
        ("twice", pa.int64()),
    ]
)


def merging(table):
    return table.merge_insert("id").when_matched_update_all().when_not_matched_insert_all()


# Ours, and its like in pylance. pylance's own changes touch row 1, which shares a fragment with 0.
OURS = {
    "delete beside": (lambda t: t.delete("id = 0"),) * 2,
    "delete the same": (lambda t: t.delete("id = 1"),) * 2,
    "update beside": (lambda t: t.update({"id": "10"}, "id = 0"),) * 2,
    "update the same": (lambda t: t.update({"id": "id + 10"}, "id = 1"),) * 2,
    "upsert": (
        lambda t: t.upsert(rows(0, 1, 7)),
        lambda t: merging(t).execute(rows(0, 1, 7)),
    ),
    "add values": (lambda t: t.add_columns({"values": "id * 3"}),) * 2,
    "add in place": (
        lambda t: t.add_columns({"twice": "cast(twice as int)"}, replace=True),
        lambda t: t.alter_columns({"path": "twice", "data_type": pa.int32()}),
    ),
    "add nulls": (lambda t: t.add_columns(NULLS),) * 2,
    "drop": (lambda t: t.drop_columns(["twice"]),) * 2,
    "rename": (
        lambda t: t.rename_columns({"id": "key"}),
        lambda t: t.alter_columns({"path": "id", "name": "key"}),
    ),
}
REWRITES_FRAGMENT = {"update of a column", "data_replacement", "rewrite"}
STOPPED_BY_NEW_KEYS = {"project by a drop", "project by a rename", "update_config of metadata"}
TOUCHES_ROW = {"delete", "update", "update by a merge"}


def start(tmp_path, theirs):
    stable = list(THEIRS).index(theirs) % 2 == rounds(1) % 2
    return pennon.write(rows(0, 1, 2, 3), tmp_path, max_rows_per_file=2, stable_row_ids=stable)


def outcome(change, table):
    """The error's class or the table's rows, on which both readers agree."""
    try:
        change(table)
    except Exception as error:
        return type(error)
    judge = lance.dataset(table.uri)
    judge.validate()
    found = pennon.open(table.uri).scan().to_arrow().to_pylist()
    assert found == judge.to_table().to_pylist()
    return sorted(map(str, found))


def runs_again(ours, theirs):
    if theirs.startswith("merge"):
        return True
    if ours in ("drop", "rename"):
        return theirs.startswith("project") or theirs == "update_config of metadata"
    is_overlap = "same" in ours and theirs in TOUCHES_ROW
    return is_overlap or theirs in REWRITES_FRAGMENT or theirs == "project to not null"


@pytest.mark.parametrize("theirs", THEIRS)
def test_ours_after_pylances_ends_as_if_it_had_begun_later(tmp_path, theirs):
    stale = start(tmp_path, theirs)
    THEIRS[theirs][0](lance.dataset(tmp_path))
    before = read_tree(tmp_path)
    for ours, (change, _) in OURS.items():
        wanted = outcome(change, stale.refresh())
        write_tree(tmp_path, before)
        found = outcome(change, stale)
        assert found == (pennon.ConflictError if theirs in ("overwrite", "restore") else wanted), (
            ours
        )
        if not isinstance(found, list):
            assert files_of(tmp_path).keys() == {
                tmp_path / n for n in before if before[n] is not None
            }
        elif not ours.startswith(("add", "upsert")):
            judge = lance.dataset(tmp_path)
            has_rerun = judge.read_transaction(judge.version).read_version > 1
            assert has_rerun == runs_again(ours, theirs), ours
        write_tree(tmp_path, before)


@pytest.mark.parametrize("theirs", THEIRS)
def test_pylances_after_ours_ends_as_after_its_own(tmp_path, theirs):
    table = start(tmp_path, theirs)
    before = read_tree(tmp_path)
    for ours, (change, their_like) in OURS.items():
        outcomes = []
        for first, handle in (their_like, lance.dataset(tmp_path)), (change, table):
            stale = lance.dataset(tmp_path)
            first(handle)
            outcomes.append(outcome(THEIRS[theirs][0], stale))
            write_tree(tmp_path, before)
        if ours == "upsert" and theirs in STOPPED_BY_NEW_KEYS:
            assert outcomes[1] is OSError
        else:
            assert outcomes[0] == outcomes[1], ours


def test_a_key_that_pylance_has_added_meanwhile_is_not_added_again(tmp_path):
    table = pennon.write(rows(0), tmp_path)

    def overtaken():
        yield rows(7).to_batches()[0]
        upsert(lance.dataset(tmp_path))
        yield rows(8).to_batches()[0]

    table.upsert(overtaken())
    assert sorted(judged(tmp_path)) == [0, 1, 7, 8]


@pytest.mark.parametrize(
    ("schema", "on", "recorded"),
    [(None, "id", "Merge"), (KEYED, "id", "Update"), (KEYED, "twice", "Merge")],
)
@pytest.mark.parametrize("is_indexed", [False, True])
def test_pylance_does_not_add_our_key_again(tmp_path, schema, on, recorded, is_indexed):
    table = pennon.write(rows(0), tmp_path, schema=schema, stable_row_ids=is_indexed)
    if is_indexed:
        table = table.create_index(on, "BTREE")
    stale, appender = lance.dataset(tmp_path), lance.dataset(tmp_path)
    table = table.upsert(rows(7), on)
    transaction = lance.dataset(tmp_path).read_transaction(table.version)
    assert type(transaction.operation).__name__ == recorded
    assert table.versions()[-1]["operation"] == "update"
    merge = stale.merge_insert(on).when_matched_update_all().when_not_matched_insert_all()
    merge.execute(rows(7, 8).cast(stale.schema))
    appender.insert(rows(9).cast(stale.schema))
    assert sorted(judged(tmp_path)) == [0, 7, 8, 9]


def test_an_upsert_is_a_merge_only_to_lance_and_only_if_it_inserts(tmp_path):
    stale = pennon.write(rows(0, 1, 2), tmp_path)
    stale.upsert(rows(0)).upsert(rows(1, 7))
    judge = lance.dataset(tmp_path)
    assert isinstance(judge.read_transaction(2).operation, lance.LanceOperation.Update)
    assert judge.read_transaction(3).transaction_properties == {"pennon:upsert": "true"}
    merge = judge.read_transaction(3).operation
    assert merge.fragments == [fragment.metadata for fragment in judge.get_fragments()]
    assert merge.schema == judge.lance_schema
    assert sorted(ids_of(stale.delete("id = 2"))) == [0, 1, 7]
    assert lance.dataset(tmp_path).read_transaction(4).read_version == 1


def clean_up(table):
    table.cleanup_old_versions(older_than=timedelta(days=1))


BESIDE_AN_UPSERT = {
    "append": lambda t: lance.write_dataset(rows(20), t, mode="append"),
    "delete": lambda t: t.delete("id IN (1, 2)"),
    "update": lambda t: t.update({"twice": "twice + 100"}, "id IN (1, 2)"),
    "new index": lambda t: t.create_scalar_index("twice", "BTREE"),
    "index update": lambda t: t.optimize.optimize_indices(),
    "cleanup": clean_up,
}


@pytest.mark.parametrize("theirs", BESIDE_AN_UPSERT)
@pytest.mark.parametrize("is_ours_first", [False, True])
@pytest.mark.parametrize("stable", [False, True])
def test_indexes_stay_right_when_an_upsert_and_pylance_overlap(
    tmp_path, theirs, is_ours_first, stable
):
    table = pennon.write(rows(0, 1, 2, 3), tmp_path, max_rows_per_file=2, stable_row_ids=stable)
    table = table.create_index("id", "BTREE").append(rows(4, 5))
    before, stale = read_tree(tmp_path), lance.dataset(tmp_path)
    new = pa.table({"id": [1, 4, 7], "twice": [50, 51, 52]})

    def overtaken():
        yield from new.to_batches()
        BESIDE_AN_UPSERT[theirs](stale)

    if is_ours_first:
        table.upsert(new)
        BESIDE_AN_UPSERT[theirs](stale)
    else:
        table.upsert(overtaken())
    found = outcome(lambda _: None, table)
    ours, judge = pennon.open(tmp_path), lance.dataset(tmp_path)
    for condition in "id = 1", "id >= 4", "twice < 10", "twice >= 50":
        wanted = sorted(judge.to_table(filter=condition, use_scalar_index=False)["id"].to_pylist())
        assert sorted(judge.to_table(filter=condition)["id"].to_pylist()) == wanted
        assert sorted(ours.scan(filter=condition).to_arrow()["id"].to_pylist()) == wanted

    write_tree(tmp_path, before)
    steps = [lambda t: merging(t).execute(new), BESIDE_AN_UPSERT[theirs]]
    for step in steps if is_ours_first else reversed(steps):
        step(lance.dataset(tmp_path))
    assert found == outcome(lambda _: None, table)


def test_an_upsert_too_large_for_the_manifest_is_read_from_its_file(tmp_path):
    table = pennon.write(rows(0), tmp_path)
    stale = lance.dataset(tmp_path)
    stale.update_schema_metadata({"note": "x" * 70_000})
    table = table.refresh()
    upserted = table.upsert(rows(7))
    merging(stale).execute(rows(7, 8))
    assert sorted(ids_of(table.delete("id = 0"))) == [7, 8]
    assert [v["operation"] for v in upserted.versions() if v["version"] == 3] == ["update"]
    judge = lance.dataset(tmp_path)
    assert judge.read_transaction(3).transaction_properties == {"pennon:upsert": "true"}


@pytest.mark.parametrize(
    "keys",
    [[5], [-70, -1, 0, 63, 64, 700], [-(2**63), 2**63 - 1], [2**63 - 1], [-(2**63)], [3, 10**12]],
)
def test_an_upsert_finds_keys_that_are_close_together_or_far_apart(tmp_path, keys):
    ids = [*range(-200, 1000), *range(1000, -200, -7), -(2**63), 2**63 - 1, 10**12]
    ids[392 : 392 + 3] = 5, 700, None  # amid neighbours that match nothing
    table = pennon.write(pa.table({"id": ids, "hit": [False] * len(ids)}), tmp_path)
    table = table.upsert(pa.table({"id": keys, "hit": [True] * len(keys)}), "id")
    hits = table.scan(filter="hit").to_arrow()["id"].to_pylist()
    assert sorted(hits) == sorted(key for key in ids if key in keys)


def test_an_upsert_follows_a_new_column_but_not_a_change_of_its_own(tmp_path):
    table = pennon.write(rows(0, 1), tmp_path)

    def overtaken(change):
        yield rows(1).to_batches()[0]
        change(lance.dataset(tmp_path))

    ds = table.upsert(overtaken(lambda t: t.add_columns({"next": "id + 1"})))
    assert ds.scan(["next"]).to_arrow()["next"].to_pylist() == [1, 2]
    with pytest.raises(pennon.ConflictError, match="column 'twice'"):
        ds.upsert(overtaken(THEIRS["merge by a cast"][0]))


def test_a_table_that_was_dropped_and_written_again_is_left_alone(tmp_path):
    stale = pennon.write(rows(0, 1), tmp_path)
    write_tree(tmp_path, {})
    pennon.write(rows(5, 6), tmp_path)
    before = files_of(tmp_path)
    for change, _ in OURS.values():
        with pytest.raises(pennon.ConflictError, match="dropped"):
            change(stale)
    assert files_of(tmp_path) == before


@pytest.mark.parametrize("schema", [None, KEYED], ids=["plain", "keyed"])
def test_racing_changes_lose_nothing_and_leave_no_key_twice(tmp_path, schema):
    table = pennon.write(rows(*range(40)), tmp_path, schema=schema, stable_row_ids=True)
    turns = range(rounds(6))

    def work(worker):
        for turn in turns:
            table.update({"twice": "twice + 1"}, "id = 0")
            table.delete(f"id = {1 + (worker * 6 + turn) % 24}")
            if worker:
                table.upsert(rows(100 + turn))
                continue
            merge = lance.dataset(tmp_path).merge_insert("id").conflict_retries(100)
            merge.when_not_matched_insert_all().execute(
                rows(100 + turn).cast(pa.schema(table.schema))
            )

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert sorted(judged(tmp_path)) == [0, *range(25, 40), *(100 + turn for turn in turns)]
    latest = table.refresh()
    assert latest.scan(filter="id = 0").to_arrow()["twice"].to_pylist() == [4 * len(turns)]
    ids = latest.scan(["_rowid"]).to_arrow()["_rowid"].to_pylist()
    assert len(set(ids)) == len(ids_of(latest))
