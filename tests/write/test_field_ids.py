"""A new column never gets the field id of a dropped one, whoever dropped it and cleaned up."""

from datetime import timedelta

import lance
import pyarrow as pa
import pytest
from lance.commit import CommitConflictError

import pennon
from support.commits import judged

KEY, SKIPS, UNSEEN = "pennon:field_ids", "_pennon/field_ids", 1 << 16
NOW = timedelta(0)


def id_of(uri, name):
    return lance.dataset(uri).lance_schema.field(name).id()


def opened(who, uri):
    return pennon.open(uri) if who == "pennon" else lance.dataset(uri)


def clean_up(who, uri):
    table = opened(who, uri)
    (table.cleanup if who == "pennon" else table.cleanup_old_versions)(NOW)


def with_secret(who, uri):
    """A handle of pylance's, from before `who` dropped the column with the highest id."""
    (pennon.write if who == "pennon" else lance.write_dataset)(pa.table({"id": [0]}), uri)
    opened(who, uri).add_columns(pa.schema({"secret": pa.int64()}))
    stale = lance.dataset(uri)
    opened(who, uri).drop_columns(["secret"])
    return stale


@pytest.mark.parametrize(
    ("who", "commits", "cleaner", "new_id"),
    [
        ("pennon", 0, "pylance", 2),
        ("pennon", 40, None, 2),
        ("pylance", 0, None, 2),
        ("pylance", 40, None, 2),
        ("pylance", 0, "pennon", 1 + UNSEEN),
        ("pylance", 0, "pylance", 1 + UNSEEN),
    ],
)
def test_a_stale_append_brings_no_dropped_value_back(tmp_path, who, commits, cleaner, new_id):
    stale = with_secret(who, tmp_path)
    for _ in range(commits):
        opened(who, tmp_path).delete("id < 0")
    if cleaner:
        clean_up(cleaner, tmp_path)
    table = pennon.open(tmp_path).add_columns(pa.schema({"fresh": pa.int64()}))
    assert id_of(tmp_path, "fresh") == new_id

    try:
        stale.insert(pa.table({"id": [2], "secret": [777]}))
    except OSError as refusal:
        assert "Retryable commit conflict" in str(refusal)
    table.refresh().append([{"id": 1, "fresh": 2}])
    judge = lance.dataset(tmp_path)
    assert judge.to_table(filter="fresh is not null").to_pylist() == [{"id": 1, "fresh": 2}]
    judge.add_columns({"next": "fresh + 1"})
    judge.create_scalar_index("fresh", "BTREE")
    judge.optimize.compact_files()
    judge.validate()
    found = table.refresh().scan(filter="fresh = 2").to_arrow()
    assert found.to_pylist() == [{"id": 1, "fresh": 2, "next": 3}]


@pytest.mark.parametrize("who", ["pennon", "pylance"])
def test_a_stale_index_that_passes_over_cleaned_versions_is_not_the_new_columns(tmp_path, who):
    stale = with_secret(who, tmp_path)
    pennon.open(tmp_path).append([{"id": 1}]).cleanup(NOW)
    pennon.open(tmp_path).add_columns({"fresh": "id + 1"})
    assert id_of(tmp_path, "fresh") == (2 if who == "pennon" else 1 + UNSEEN)
    with pytest.raises(CommitConflictError):
        stale.create_scalar_index("secret", "BTREE")
    assert lance.dataset(tmp_path).to_table(filter="fresh = 1")["id"].to_pylist() == [0]
    assert pennon.open(tmp_path).scan(filter="fresh = 1").to_arrow()["id"].to_pylist() == [0]


@pytest.mark.parametrize("loss", ["replace", "restore"])
@pytest.mark.parametrize("cleaner", ["pennon", "pylance"])
def test_skips_do_not_repeat_when_lance_loses_the_mark(tmp_path, loss, cleaner):
    lance.write_dataset(pa.table({"id": [0]}), tmp_path).delete("id < 0")
    clean_up(cleaner, tmp_path)
    for skips in (1, 2, 3):
        before = lance.dataset(tmp_path)
        pennon.open(tmp_path).add_columns(pa.schema({f"c{skips}": pa.int64()}))
        assert id_of(tmp_path, f"c{skips}") == 1 + skips * UNSEEN
        if loss == "restore":
            before.restore()
        else:
            lance.dataset(tmp_path).drop_columns([f"c{skips}"])
            lance.dataset(tmp_path).update_metadata({"owner": "me"}, replace=True)
        assert KEY not in lance.dataset(tmp_path).metadata
        clean_up(cleaner, tmp_path)
    names = {int(file.name) for file in (tmp_path / SKIPS).iterdir()}
    assert names == {1 + skips * UNSEEN for skips in (1, 2, 3)}
    assert judged(tmp_path) == [0]


def test_a_refused_change_uses_up_no_ids(tmp_path):
    with_secret("pylance", tmp_path)
    clean_up("pylance", tmp_path)
    with pytest.raises(pennon.InvalidArgumentError, match="has a column 'id' already"):
        pennon.open(tmp_path).add_columns({"id": "1"})
    assert not (tmp_path / SKIPS).exists()
    pennon.open(tmp_path).add_columns({"fresh": "id"})
    assert id_of(tmp_path, "fresh") == 1 + UNSEEN


def test_strangers_among_the_skips_are_passed_over(tmp_path):
    with_secret("pylance", tmp_path)
    clean_up("pylance", tmp_path)
    (tmp_path / SKIPS).mkdir(parents=True)
    for name in (".DS_Store", "-5", "9" * 30, "70000 (copy)", "100000"):
        (tmp_path / SKIPS / name).touch()
    pennon.open(tmp_path).add_columns({"fresh": "id"})
    assert id_of(tmp_path, "fresh") == 100_000 + UNSEEN


def test_a_history_that_pennon_wrote_needs_no_reading_and_shows_no_mark(tmp_path):
    table = pennon.write([{"a": 0, "b": 0, "c": 0}], tmp_path)
    table = pennon.write([{"a": 0}], tmp_path, mode="overwrite")
    for _ in range(3):
        table = table.append([{"a": 1}])
    table.compact().cleanup(NOW)
    assert lance.dataset(tmp_path).metadata == {}
    table = pennon.open(tmp_path).add_columns({"d": "a"})
    assert id_of(tmp_path, "d") == 3
    assert lance.dataset(tmp_path).metadata == {KEY: f"4,{table.version - 1}"}


def test_the_mark_outlasts_other_commits(tmp_path):
    first = pennon.write([{"id": 0}], tmp_path)
    first.add_columns({"a": "id"}).drop_columns(["a"])
    theirs = lance.dataset(tmp_path)
    theirs.update_metadata({"owner": "me"})
    theirs.insert(pa.table({"id": [1]}))
    theirs.add_columns({"b": "id", "c": "id"})
    theirs.drop_columns(["b", "c"])
    pennon.open(tmp_path).add_columns({"d": "id"}, tag="d")
    assert lance.dataset(tmp_path).metadata == {"owner": "me", KEY: "4,7"}
    pennon.open(tmp_path, version=1).restore().cleanup(NOW)
    branch = pennon.open(tmp_path).create_branch("side").add_columns({"e": "id"})
    assert lance.dataset(tmp_path).checkout_version(("side", branch.version)).metadata[KEY] == "5,9"
    pennon.open(tmp_path).add_columns({"e": "id"})
    assert id_of(tmp_path, "e") == 4 and judged(tmp_path) == [0]


@pytest.mark.parametrize("value", ["", "x", "1,", "0,3", "1,99", "1,3,3", "-1,3", "9" * 30 + ",3"])
def test_a_false_mark_is_not_believed(tmp_path, value):
    with_secret("pylance", tmp_path)
    lance.dataset(tmp_path).update_metadata({KEY: value})
    pennon.open(tmp_path).add_columns({"fresh": "id"})
    assert lance.dataset(tmp_path).metadata == {KEY: "3,4"}


def test_a_column_that_comes_and_goes_during_a_backfill_keeps_its_id(tmp_path):
    def backfill(batch):
        if (theirs := lance.dataset(tmp_path)).version == 1:
            theirs.add_columns({"secret": "id"})
            theirs.drop_columns(["secret"])
        return {"fresh": batch["id"]}

    pennon.write([{"id": 0}], tmp_path).add_columns(backfill)
    assert id_of(tmp_path, "fresh") == 2
