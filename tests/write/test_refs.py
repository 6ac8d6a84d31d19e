"""Tags and branches, ours and pylance's."""

import json
import shutil
from datetime import timedelta

import lance
import pytest

import pennon
from support.commits import files_of, ids_of, judged, operations, rows

BAD_NAMES = ["", ".", "..", "../x", "a..b", ".a", "a.", "a.lock", "a b", "a\\b", "a%2Fb", "x" * 201]


@pytest.fixture
def ds(tmp_path):
    return pennon.write(rows(0), tmp_path / "table")


def test_the_life_of_a_tag(ds):
    ds.create_tag("v1.0-rc_1")
    second = ds.append(rows(1))
    for taken in ds, second:
        with pytest.raises(
            pennon.InvalidArgumentError, match="already exists, and names version 1"
        ):
            taken.create_tag("v1.0-rc_1")
    assert lance.dataset(ds.uri, version="v1.0-rc_1").version == 1

    theirs = lance.dataset(ds.uri)
    theirs.tags.replace_metadata("v1.0-rc_1", {"kept": "yes"})
    second.create_tag("v1.0-rc_1", replace=True)
    second.create_tag("new", replace=True)
    assert {name: tag["version"] for name, tag in theirs.tags.list().items()} == {
        "v1.0-rc_1": 2,
        "new": 2,
    }
    assert theirs.tags.list()["v1.0-rc_1"]["metadata"] == {"kept": "yes"}

    theirs.tags.create("größe", 1)
    for name in "größe", "v1.0-rc_1":
        ds.delete_tag(name)
    with pytest.raises(pennon.NotFoundError, match="its tags are: new"):
        ds.delete_tag("größe")
    assert list(theirs.tags.list()) == ["new"]


def test_a_write_with_a_tag_that_is_taken_commits_nothing(ds):
    job = pennon.begin_write(ds.uri, mode="append", tag="taken")
    part = job.write(rows(1))
    ds.create_tag("taken")
    before = files_of(ds.uri)
    for write in (
        lambda: pennon.write(rows(1), ds.uri, mode="append", tag="taken"),
        lambda: job.commit([part]),
    ):
        with pytest.raises(pennon.InvalidArgumentError, match=r"tag 'taken' .* already exists"):
            write()
    assert files_of(ds.uri) == before


def test_bad_names_are_refused(ds):
    before = files_of(ds.uri)
    for name in [*BAD_NAMES, "a/b"]:
        with pytest.raises(pennon.InvalidArgumentError, match="cannot name a tag"):
            ds.create_tag(name)
        with pytest.raises(pennon.InvalidArgumentError, match="cannot name a tag"):
            pennon.write(rows(1), ds.uri, mode="append", tag=name)
    for name in [*BAD_NAMES, "main", "/a", "a/", "a//b", "a/./b", "a/data", "a/_versions/b"]:
        with pytest.raises(pennon.InvalidArgumentError, match="branch"):
            ds.create_branch(name)
        with pytest.raises((pennon.InvalidArgumentError, pennon.NotFoundError)):
            ds.delete_branch(name)
    assert files_of(ds.uri) == before


@pytest.mark.parametrize("stable", [False, True])
def test_a_branch_goes_its_own_way(tmp_path, stable):
    theirs = lance.write_dataset(rows(0, 1, 2), tmp_path, enable_stable_row_ids=stable)
    theirs.create_scalar_index("id", "BTREE")
    theirs.delete("id = 1")
    main = pennon.open(tmp_path)
    side = main.create_branch("team/side")
    assert (side.branch, side.version, side.indexes()) == ("team/side", 3, main.indexes())
    main.append(rows(3))
    side.append(rows(4))
    pennon.write(rows(5), tmp_path, branch="team/side", mode="append", tag="aside")
    pennon.write(rows(6), tmp_path / "tree/team/side", mode="append")
    theirs = theirs.checkout_version(("team/side", None))
    assert theirs.to_table(filter="id = 2").num_rows == side.count_rows("id = 2") == 1
    theirs.delete("id = 4")
    deeper = side.refresh().create_branch("deeper").append(rows(7))

    lance.dataset(tmp_path).optimize.compact_files()
    lance.dataset(tmp_path).cleanup_old_versions(timedelta(0), delete_unverified=True)
    assert sorted(judged(tmp_path)) == [0, 2, 3] and judged(tmp_path, "team/side") == [0, 2, 5, 6]
    assert judged(tmp_path, "deeper") == ids_of(deeper) == [0, 2, 5, 6, 7]
    assert main.tags() == {"aside": {"version": 5, "branch": "team/side"}}
    assert operations(deeper) == ["clone", "append"]
    listed = theirs.branches.list()
    assert listed["deeper"]["branch_identifier"][:1] == listed["team/side"]["branch_identifier"]


def test_we_write_to_a_branch_of_pylance(ds):
    lance.dataset(ds.uri).create_branch("side")
    first = pennon.open(ds.uri, branch="side")
    pennon.write(rows(1), ds.uri, branch="side", mode="overwrite")
    assert judged(ds.uri, "side") == [1]
    first.restore().append(rows(2))
    assert judged(ds.uri, "side") == [0, 2] and judged(ds.uri) == [0]
    with pytest.raises(pennon.NotFoundError, match="no branch 'sid'"):
        pennon.write(rows(3), ds.uri, branch="sid", mode="append")


def test_a_branch_is_deleted_unless_it_is_needed(ds, tmp_path):
    before = files_of(ds.uri)
    side = ds.create_branch("side").append(rows(1))
    ds.create_branch("side/nested").append(rows(2))
    side.create_branch("child")
    side.create_tag("aside")
    with pytest.raises(pennon.InvalidArgumentError, match="already exists"):
        ds.create_branch("side")
    with pytest.raises(pennon.InvalidArgumentError, match="tag 'aside' needs the branch"):
        ds.delete_branch("side")
    ds.delete_tag("aside")
    with pytest.raises(pennon.InvalidArgumentError, match="branch 'child' needs the branch"):
        ds.delete_branch("side")
    ds.delete_branch("child")
    ds.delete_branch("side")
    assert judged(ds.uri, "side/nested") == [0, 2] and list(ds.branches()) == ["side/nested"]
    with pytest.raises(pennon.ConflictError):
        side.append(rows(3))
    with pytest.raises(pennon.NotFoundError, match="no branch 'side'"):
        ds.delete_branch("side")
    ds.delete_branch("side/nested")
    assert files_of(ds.uri) == before and not (tmp_path / "table/tree/child").exists()
    assert ids_of(ds.create_branch("side")) == judged(ds.uri, "side") == [0]


def test_a_second_call_completes_one_that_was_cut_short(ds, tmp_path):
    ref = tmp_path / "table/_refs/branches/side.json"
    ds.create_branch("side")
    identifier = json.loads(ref.read_text())["identifier"]
    shutil.rmtree(tmp_path / "table/tree")
    with pytest.raises(pennon.InvalidArgumentError, match="half made, from version 1 of main"):
        ds.append(rows(1)).create_branch("side")
    assert ds.refresh().cleanup(older_than=timedelta(0))["versions"] == []
    assert ids_of(ds.create_branch("side")) == [0]
    assert json.loads(ref.read_text())["identifier"] == identifier

    ref.unlink()
    with pytest.raises(pennon.InvalidArgumentError, match="delete that branch first"):
        ds.create_branch("side")
    ds.delete_branch("side")
    assert not (tmp_path / "table/tree/side").exists()


def test_a_half_made_branch_hinders_nothing_and_gives_its_name_back(ds, tmp_path):
    ds.create_branch("side")
    shutil.rmtree(tmp_path / "table/tree")
    lance.write_dataset(rows(1), ds.uri, mode="append").cleanup_old_versions(timedelta(0))
    latest = ds.refresh().append(rows(2))
    latest.cleanup(older_than=timedelta(0))
    with pytest.raises(pennon.NotFoundError, match="half made"):
        pennon.open(ds.uri, branch="side")
    with pytest.raises(pennon.InvalidArgumentError, match="or delete it first"):
        latest.create_branch("side")
    latest.delete_branch("side")
    assert ids_of(latest.create_branch("side")) == [0, 1, 2]
    assert lance.dataset(ds.uri).checkout_version(("side", None)).count_rows() == 3
