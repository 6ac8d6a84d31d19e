"""Finding a table and one version of it."""

import json
import os
import shutil
import time
from datetime import timedelta

import lance
import pyarrow as pa
import pytest

import pennon
from support import write_table
from support.tables.manifests import manifest_path, with_number

VERSION, READER_FLAGS = 3, 9  # fields of a manifest


def numbers(dataset):
    return pa.table(dataset.scan(["n"]))["n"].to_pylist()


def write_versions(path, count, **options):
    """Version v holds the numbers from 1 to v."""
    for n in range(1, count + 1):
        written = write_table(path, {"n": [n]}, mode="append" if n > 1 else "create", **options)
    return written


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.lance"


@pytest.mark.parametrize("new_names", [True, False])
def test_versions_under_both_naming_schemes(path, new_names):
    written = write_versions(path, 11, enable_v2_manifest_paths=new_names)
    assert (path / "_versions" / "11.manifest").exists() != new_names
    first = written.versions()[0]["timestamp"].timestamp()
    for stray in ["12.manifest.tmp", ".99.manifest", "013.manifest", f"d{2**63 + 5}.manifest"]:
        (path / "_versions" / stray).touch()

    assert pennon.open(path).version == 11
    for version in (1, 2, 10):
        assert numbers(pennon.open(path, version=version)) == list(range(1, version + 1))
    listed = pennon.open(path, version=2).versions()
    assert [(entry["version"], entry["rows"]) for entry in listed] == [(v, v) for v in range(1, 12)]
    assert listed[0]["timestamp"].timestamp() == pytest.approx(first, abs=1e-3)


def test_a_pin_is_resolved_once(path):
    written = write_versions(path, 2)
    written.tags.create("best", 1)
    by_tag, latest = pennon.open(path, tag="best"), pennon.open(path)
    written.tags.update("best", 2)
    write_table(path, {"n": [3]}, mode="append")
    assert (numbers(by_tag), numbers(latest)) == ([1], [1, 2])
    assert by_tag.tags() == {"best": {"version": 2, "branch": None}}


def test_a_table_written_again_is_not_served_from_the_cache(path):
    for deleted in (1, 2):
        shutil.rmtree(path, ignore_errors=True)
        write_table(path, {"n": [deleted, 1, 2]}).delete(f"_rowaddr = {deleted}")
        assert numbers(pennon.open(path)) == [deleted, 3 - deleted]


def test_as_of(path):
    write_versions(path, 6)
    times = [entry["timestamp"] for entry in pennon.open(path).versions()]
    tick = timedelta(microseconds=1)
    for version, committed in enumerate(times, 1):
        assert pennon.open(path, as_of=committed).version == version
        if version > 1:
            assert pennon.open(path, as_of=committed - tick).version == version - 1
    assert pennon.open(path, as_of="2200-01-01").version == 6
    with pytest.raises(
        pennon.NotFoundError, match=r"before 1969-12-31T23:59:59.*oldest is version 1"
    ):
        pennon.open(path, as_of="1969-12-31T23:59:59.5Z")


def test_branches(path):
    main = write_versions(path, 3)
    side = write_table(main.create_branch("team/side", 2).uri, {"n": [20]}, mode="append")
    side.delete("n = 1")
    nested = main.create_branch("nested", ("team/side", 4))
    write_table(nested.uri, {"n": [30]}, mode="append")
    main.tags.create("on-side", ("team/side", 3))

    assert numbers(pennon.open(path, branch="main")) == [1, 2, 3]
    assert numbers(pennon.open(path, branch="team/side")) == [2, 20]
    assert numbers(pennon.open(path, branch="team/side", version=2)) == [1, 2]
    assert numbers(pennon.open(path, branch="nested")) == [2, 20, 30]
    tagged = pennon.open(path, tag="on-side")
    assert (tagged.branch, tagged.version, numbers(tagged)) == ("team/side", 3, [1, 2, 20])
    assert [entry["version"] for entry in tagged.versions()] == [2, 3, 4]
    committed = tagged.versions()[1]["timestamp"]
    assert pennon.open(path, branch="team/side", as_of=committed).version == 3
    assert tagged.branches() == {
        "nested": {"parent_branch": "team/side", "parent_version": 4},
        "team/side": {"parent_branch": None, "parent_version": 2},
    }
    direct = pennon.open(side.uri)
    assert (direct.uri, direct.branch, numbers(direct)) == (str(path), "team/side", [2, 20])
    with pytest.raises(
        pennon.NotFoundError, match=r"branch 'team/side' of .* no version 1;.* 2 to 4"
    ):
        pennon.open(path, branch="team/side", version=1)


def test_names_outside_ascii(path):
    main = write_versions(path, 2)
    main.tags.create("été", 1)
    main.create_branch("größe/ü", 1)
    assert numbers(pennon.open(path, tag="été")) == [1]
    assert numbers(pennon.open(path, branch="größe/ü")) == [1]
    assert [*pennon.open(path).tags(), *pennon.open(path).branches()] == ["été", "größe/ü"]


def test_a_branch_written_through_a_relative_path(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    main = write_versions(path.name, 1)
    write_table(main.create_branch("one", 1).uri, {"n": [2]}, mode="append")
    main.create_branch("two", ("one", 2))
    monkeypatch.chdir("/")
    assert numbers(pennon.open(path, branch="two")) == [1, 2]


def test_spellings_of_a_location(tmp_path, monkeypatch):
    path = tmp_path / "a b%41" / "t.lance"
    write_versions(tmp_path / "plain", 1)
    path.parent.mkdir()
    (tmp_path / "plain").rename(path)
    monkeypatch.chdir(path)
    for spelling in [path, f"{path}//", path.as_uri(), ".", "../t.lance/./"]:
        dataset = pennon.open(spelling)
        assert (dataset.uri, numbers(dataset)) == (str(path), [1])


def test_what_is_missing_is_named_with_what_exists(path):
    written = write_versions(path, 6)
    written.tags.create("old", 1)
    written.tags.create("new", 6)
    written.create_branch("side", 6)
    written.cleanup_old_versions(retain_versions=3, error_if_tagged_old_versions=False)
    assert numbers(pennon.open(path, tag="old")) == [1]
    for pin, message in [
        ({"version": 2}, "has no version 2; its versions are: 1, 4 to 6$"),
        ({"tag": "olde"}, "has no tag 'olde'; its tags are: new, old$"),
        ({"tag": "../branches/side"}, "has no tag"),
        ({"branch": "aside"}, "has no branch 'aside'; its branches are: main, side$"),
        ({"branch": ".."}, "has no branch"),
    ]:
        with pytest.raises(pennon.NotFoundError, match=message):
            pennon.open(path, **pin)
    manifest_path(path, 1).unlink()
    with pytest.raises(pennon.NotFoundError, match="no version 1, which the tag 'old' names"):
        pennon.open(path, tag="old")


@pytest.mark.parametrize("pin", [{}, {"version": 1}, {"tag": "a"}, {"as_of": "2030-01-01"}])
def test_a_missing_table(path, pin):
    write_versions(path, 1)
    with pytest.raises(
        pennon.NotFoundError, match=r"no Lance table at .*no such dir.* holds: t.lance"
    ):
        pennon.open(path.with_name("u.lance"), **pin)
    with pytest.raises(pennon.NotFoundError, match=r"no manifest.* holds: t.lance"):
        pennon.open(path.parent, **pin)


@pytest.mark.parametrize(
    "pin",
    [
        {"version": 1, "tag": "a"},
        {"version": 1, "as_of": "2030-01-01"},
        {"tag": "a", "branch": "b"},
    ],
)
def test_pins_that_contradict(path, pin):
    with pytest.raises(pennon.InvalidArgumentError, match="give"):
        pennon.open(path, **pin)


@pytest.mark.parametrize(
    "content", ["", "[1]", '{"version": -1}', '{"version": 1, "branch": "../../other"}']
)
def test_a_damaged_tag(path, content):
    write_versions(path, 1).tags.create("a", 1)
    (path / "_refs" / "tags" / "a.json").write_text(content)
    with pytest.raises(pennon.CorruptError):
        pennon.open(path, tag="a")


def test_a_damaged_manifest_spoils_only_its_version(path):
    write_versions(path, 3)
    manifest_path(path, 3).write_bytes(manifest_path(path, 3).read_bytes()[:-1])
    with pytest.raises(pennon.CorruptError, match=manifest_path(path, 3).name):
        pennon.open(path)
    assert [entry["rows"] for entry in pennon.open(path, version=2).versions()] == [1, 2, None]
    manifest_path(path, 3).unlink()
    os.mkfifo(manifest_path(path, 3))
    with pytest.raises(pennon.StorageError, match="not a regular file"):
        pennon.open(path)


def write_hint(path, version):
    (path / "_versions" / "latest_version_hint.json").write_text(json.dumps({"version": version}))


def test_opening_reads_one_of_5000_manifests(path):
    write_versions(path, 1)
    first = manifest_path(path, 1).read_bytes()
    for version in range(1, 5000):
        manifest_path(path, version).write_bytes(b"")  # an error, were it read
    manifest_path(path, 5000).write_bytes(with_number(first, VERSION, 5000))
    for hint in [5000, 4999, 40, 5001, 2**64, "soon"]:
        write_hint(path, hint)
        dataset = pennon.open(path)
        assert (dataset.version, numbers(dataset)) == (5000, [1])


def test_a_hint_before_a_gap_is_not_trusted(path):
    write_versions(path, 1)
    first = manifest_path(path, 1).read_bytes()
    manifest_path(path, 100).write_bytes(with_number(first, VERSION, 100))
    write_hint(path, 100)
    time.sleep(0.05)  # a writer that leaves no hint commits twice, and cleans up
    manifest_path(path, 102).write_bytes(with_number(first, VERSION, 102))
    assert pennon.open(path).version == 102


def test_10000_fragments(path):
    written = write_table(path, {"n": [7, 8]})
    fragments = [written.get_fragments()[0].metadata] * 10_000
    lance.LanceDataset.commit(path, lance.LanceOperation.Append(fragments), read_version=1)
    manifest_path(path, 1).write_bytes(b"")
    dataset = pennon.open(path)
    assert numbers(dataset) == [7, 8] * 10_001
    last = pa.table(dataset.take([20_001], ["n", "_rowaddr"]))
    assert last.to_pylist() == [{"n": 8, "_rowaddr": 10_000 << 32 | 1}]
    shutil.rmtree(path / "data")
    assert pennon.open(path).count_rows() == 20_002


@pytest.mark.parametrize(
    ("bit", "name"),
    [(6, "overlay files"), (12, "a fragment tree"), (20, "unknown"), (63, "unknown")],
)
def test_reader_flags_are_refused_by_name(path, bit, name):
    write_versions(path, 2)
    manifest = manifest_path(path, 2)
    manifest.write_bytes(with_number(manifest.read_bytes(), READER_FLAGS, 1 << bit | 1))
    with pytest.raises(pennon.UnsupportedError, match=f"{name}.*bit {bit}") as refusal:
        pennon.open(path)
    assert refusal.value.reason == "feature_flag"
    assert numbers(pennon.open(path, version=1)) == [1]


def test_writer_flags_do_not_matter(path):
    write_versions(path, 1)
    manifest = manifest_path(path, 1)
    manifest.write_bytes(with_number(manifest.read_bytes(), READER_FLAGS + 1, 1 << 40))
    assert numbers(pennon.open(path)) == [1]


def test_an_unstable_format_is_refused_when_planning(path):
    write_table(path, {"n": [1]}, file_format="2.3")
    dataset = pennon.open(path)
    for request in (dataset.scan, dataset.verify):
        with pytest.raises(pennon.UnsupportedError, match=r"2\.3") as refusal:
            request()
        assert refusal.value.reason == "file_version"


def test_an_unknown_type_spoils_only_its_column(path):
    write_table(path, {"n": [1], "odd": pa.array([1], pa.uint16())})
    manifest = manifest_path(path, 1)
    manifest.write_bytes(manifest.read_bytes().replace(b"uint16", b"uint17"))
    dataset = pennon.open(path)
    assert numbers(dataset) == [1]
    for request in (
        dataset.scan,
        lambda: dataset.scan(["n"], filter="odd IS NULL"),
        dataset.verify,
    ):
        with pytest.raises(pennon.UnsupportedError, match="'odd' has the type 'uint17'") as refusal:
            request()
        assert refusal.value.reason == "type"


def test_another_scheme_is_refused_without_its_secrets():
    with pytest.raises(pennon.UnsupportedError, match="tape://") as refusal:
        pennon.open("tape://me:hush@shelf/t.lance?signature=hush")
    assert refusal.value.reason == "storage_scheme"
    assert "hush" not in str(refusal.value)
