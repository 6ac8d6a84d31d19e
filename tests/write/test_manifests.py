"""What a manifest of ours carries forward, what it refuses, and its checksum."""

import shutil

import lance
import pyarrow as pa
import pytest

import pennon
from golden import COMMITS
from support.commits import files_of, ids_of, judged, rows
from support.tables.manifests import (
    decode,
    encode,
    manifest_path,
    message_of,
    with_message,
    with_number,
)

FRAGMENTS, TAG, READER_FLAGS, WRITER_FLAGS, WRITER, MAX_FIELD_ID = 2, 8, 9, 10, 13, 24
UNKNOWN = [(50, b"from a later release"), (1000, 7)]


def fields_of(table, version):
    return decode(message_of(manifest_path(table, version).read_bytes()))


def edit(table, version, change):
    path = manifest_path(table, version)
    path.write_bytes(change(path.read_bytes()))


def test_what_we_do_not_know_is_carried_forward(tmp_path):
    lance.write_dataset(rows(0), tmp_path)
    fields = [
        (number, value + encode(UNKNOWN) if number == FRAGMENTS else value)
        for number, value in fields_of(tmp_path, 1)
    ]
    edit(tmp_path, 1, lambda file: with_message(file, encode([*fields, *UNKNOWN, (TAG, b"own")])))
    ds = pennon.open(tmp_path).append(rows(1))
    pennon.write(rows(2), tmp_path, mode="overwrite")
    ds.restore().create_branch("side")
    fragment = (FRAGMENTS, dict(fields)[FRAGMENTS])
    for version in 2, 3, 4:
        found = fields_of(tmp_path, version)
        assert [field for field in found if field in UNKNOWN] == UNKNOWN
        assert (fragment in found) == (version != 3) and TAG not in dict(found)
    branched = fields_of(tmp_path / "tree/side", 4)
    assert set(UNKNOWN) <= set(branched)
    assert any(encode(UNKNOWN) in value for number, value in branched if number == FRAGMENTS)
    assert judged(tmp_path) == judged(tmp_path, "side") == [0, 1]


def test_flags_follow_what_a_version_holds(tmp_path):
    def flags(ds):
        fields = dict(fields_of(tmp_path, ds.version))
        return fields.get(READER_FLAGS, 0), fields.get(WRITER_FLAGS, 0)

    first = pennon.write(rows(0, 1), tmp_path, stable_row_ids=True)
    theirs = lance.dataset(tmp_path)
    theirs.delete("id = 0")
    theirs.create_scalar_index("id", "BTREE")
    assert flags(first) == (2, 2) and flags(first.append(rows(2))) == (3, 3 | 1 << 18)
    assert flags(pennon.write(rows(3), tmp_path, mode="overwrite")) == (2, 2)
    for word in READER_FLAGS, WRITER_FLAGS:
        edit(tmp_path, 5, lambda file, word=word: with_number(file, word, 2 | 1 << 8))
    assert flags(first.restore()) == (2 | 1 << 8, 2 | 1 << 8)
    assert judged(tmp_path) == [0, 1]


@pytest.mark.parametrize(
    ("bit", "name"), [(6, "overlay files"), (11, "hidden columns"), (40, "an unknown feature")]
)
def test_a_writer_flag_that_we_lack_is_refused_by_name(tmp_path, bit, name):
    stale = pennon.write(rows(0), tmp_path)
    lance.write_dataset(rows(1), tmp_path, mode="append")
    edit(tmp_path, 2, lambda file: with_number(file, WRITER_FLAGS, 1 << bit))
    before, latest = files_of(tmp_path), pennon.open(tmp_path)
    for change in (
        lambda: latest.append(rows(2)),
        lambda: stale.append(rows(2)),
        lambda: pennon.write(rows(2), tmp_path, mode="overwrite"),
        lambda: latest.create_branch("side"),
        stale.restore,
    ):
        with pytest.raises(pennon.UnsupportedError, match=f"{name} .*bit {bit}") as raised:
            change()
        assert raised.value.reason == "feature_flag"
    assert files_of(tmp_path) == before


def test_field_ids_that_are_never_reused_stay_so(tmp_path):
    first = pennon.write(rows(0), tmp_path)
    first.append(rows(1))
    edit(tmp_path, 2, lambda f: with_number(with_number(f, WRITER_FLAGS, 1 << 15), MAX_FIELD_ID, 9))
    first.append(rows(2))
    first.restore()
    with pytest.raises(pennon.UnsupportedError, match=r"never reused.* does not overwrite"):
        pennon.write(rows(3), tmp_path, mode="overwrite")
    theirs = lance.dataset(tmp_path)
    theirs.add_columns({"next": "id + 1"})
    assert theirs.lance_schema.field("next").id() == 10 and judged(tmp_path) == [0]


def test_deletions_inside_the_manifest_are_kept(tmp_path):
    theirs = lance.write_dataset(rows(0, 1, 2), tmp_path)
    theirs.update_config({"lance.deletions.inline_max_bytes": "1000"})
    theirs.delete("id = 1")
    assert not list(tmp_path.glob("_deletions/*"))
    pennon.open(tmp_path).append(rows(3)).create_branch("side").append(rows(4))
    assert judged(tmp_path, "side") == [0, 2, 3, 4]
    pennon.write(rows(5), tmp_path, mode="overwrite")
    assert judged(tmp_path) == [5]


def test_managed_blobs_stay_readable_beside_ours(tmp_path):
    def blobs(*values):
        return pa.table({"blob": lance.blob_array(values)}, metadata={"lance.blob.managed": "true"})

    values = [b"first", bytes(5 << 20), b"ours", bytes(100_000)]
    lance.write_dataset(blobs(values[0]), tmp_path)
    version = lance.write_dataset(blobs(values[1]), tmp_path, mode="append").version
    assert dict(fields_of(tmp_path, version))[WRITER_FLAGS] & 1 << 14
    ds = pennon.open(tmp_path).append(blobs(*values[2:]))
    with pytest.raises(pennon.UnsupportedError, match=r"managed blobs.* start a branch"):
        ds.create_branch("side")
    lance.dataset(tmp_path).optimize.compact_files()
    found = lance.dataset(tmp_path).take_blobs("blob", indices=[0, 1, 2, 3])
    assert [blob.read() for blob in found] == values


def test_an_index_that_awaits_its_remapping_stays_right(tmp_path):
    theirs = lance.write_dataset(rows(0, 1, 2, 3), tmp_path, max_rows_per_file=2)
    theirs.create_scalar_index("id", "BTREE")
    theirs.optimize.compact_files(defer_index_remap=True)
    ds = pennon.open(tmp_path).append(rows(4))
    side = ds.create_branch("side")
    theirs = lance.dataset(tmp_path)
    for table in ds, side, theirs, theirs.checkout_version(("side", None)):
        assert table.count_rows("id >= 3") == 2


def test_a_branch_reads_its_parents_blob_files(tmp_path):
    blobs = [b"small", bytes(100_000), bytes(5 << 20)]
    lance.write_dataset(pa.table({"blob": lance.blob_array(blobs)}), tmp_path)
    side = pennon.open(tmp_path).create_branch("side")
    theirs = lance.dataset(tmp_path).checkout_version(("side", None))
    assert [side.blob("blob", i).read() for i in range(3)] == blobs
    assert [blob.read() for blob in theirs.take_blobs("blob", indices=[0, 1, 2])] == blobs


def test_a_table_with_a_mem_wal_is_refused(tmp_path):
    lance.write_dataset(rows(0), tmp_path).initialize_mem_wal()
    with pytest.raises(pennon.UnsupportedError, match="has a MemWAL"):
        pennon.open(tmp_path).append(rows(1))


def test_the_release_that_last_handled_the_indexes_is_handed_on(tmp_path):
    """A reader decides by it how far to trust them."""
    lance.write_dataset(rows(0), tmp_path).create_scalar_index("id", "BTREE")
    pennon.open(tmp_path).append(rows(1)).append(rows(2))
    writer = [b"pennon", pennon.__version__.encode(), f"after-lance-{lance.__version__}".encode()]
    assert [value for _, value in decode(dict(fields_of(tmp_path, 4))[WRITER])] == writer


def test_no_flipped_bit_of_a_manifest_goes_unnoticed(tmp_path):
    ds = pennon.write(rows(0, 1), tmp_path, stable_row_ids=True)
    path = manifest_path(tmp_path, 1)
    whole = path.read_bytes()
    label = whole.index(b"PENNONM1")
    opened = set()
    with path.open("r+b", buffering=0) as file:
        for at in range(len(whole)):
            for bit in range(8):
                file.seek(0)
                file.write(whole[:at] + bytes([whole[at] ^ 1 << bit]) + whole[at + 1 :])
                try:
                    assert ids_of(pennon.open(tmp_path)) == ids_of(ds)
                    opened.add(at)
                except pennon.CorruptError:
                    pass
    assert opened == set(range(label - 12, label + 8))  # which only say that there is a checksum


def test_a_manifest_that_another_derives_from_ours_is_unchecked(tmp_path):
    pennon.write(rows(0), tmp_path)
    lance.dataset(tmp_path).update_config({"a": "b"})
    assert b"PENNONM1" not in manifest_path(tmp_path, 2).read_bytes()
    ours = manifest_path(tmp_path, 1).read_bytes()
    renumbered = [(n, 3 if n == 3 else value) for n, value in decode(message_of(ours))]
    manifest_path(tmp_path, 3).write_bytes(with_message(ours, encode(renumbered)))
    assert judged(tmp_path) == [0] and pennon.open(tmp_path).version == 3


def test_the_stored_checksum_is_still_checked(tmp_path):
    path = shutil.copytree(COMMITS, tmp_path / "table")
    assert judged(path) == [0, 1, 2] and ids_of(pennon.open(path, tag="first")) == [0, 1]
    edit(path, 2, lambda file: file.replace(b"twice", b"twine"))
    with pytest.raises(pennon.CorruptError, match="does not match its checksum"):
        pennon.open(path)
