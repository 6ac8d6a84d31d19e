"""Each of our operations, begun before and committed after each of pylance's; and the reverse."""

import shutil

import lance
import pyarrow as pa
import pytest
from lance import LanceOperation

import pennon
from support.commits import files_of, ids_of, judged, operations, rows
from support.tables.manifests import manifest_path, without_fields


def update_a_column(table):
    changed = pa.table({"id": [1], "twice": [-2]})
    fragment = table.get_fragment(0)
    updated, fields = fragment.update_columns(changed, left_on="id")
    change = LanceOperation.Update(updated_fragments=[updated], fields_modified=fields)
    lance.LanceDataset.commit(table, change, read_version=table.version)


def replace_a_file(table):
    file = table.get_fragment(0).data_files()[0]
    copy = lance.fragment.DataFile(
        "copy.lance", file.fields, file.column_indices, 2, 2, file.file_size_bytes
    )
    shutil.copy(f"{table.uri}/data/{file.path}", f"{table.uri}/data/copy.lance")
    change = LanceOperation.DataReplacement([LanceOperation.DataReplacementGroup(0, copy)])
    lance.LanceDataset.commit(table, change, read_version=table.version)


def upsert(table):
    merge = table.merge_insert("id").when_matched_update_all().when_not_matched_insert_all()
    merge.execute(rows(1, 7))


# For each: what pylance does, and whether our append and our overwrite then go through.
THEIRS = {
    "append": (lambda t: t.insert(rows(7)), True, True),
    "delete": (lambda t: t.delete("id = 1"), True, True),
    "update": (lambda t: t.update({"twice": "-1"}, "id = 1"), True, True),
    "update of a column": (update_a_column, True, True),
    "update by a merge": (upsert, True, True),
    "data_replacement": (replace_a_file, True, True),
    "rewrite": (lambda t: t.optimize.compact_files(), True, True),
    "create_index": (lambda t: t.create_scalar_index("id", "BTREE"), True, True),
    "merge of nulls": (lambda t: t.add_columns(pa.field("later", pa.string())), True, True),
    "merge of values": (lambda t: t.add_columns({"next": "id + 1"}), True, True),
    "merge without nulls": (lambda t: t.add_columns({"one": "1"}), False, True),
    "merge by a cast": (
        lambda t: t.alter_columns({"path": "twice", "data_type": pa.int32()}),
        False,
        True,
    ),
    "project by a drop": (lambda t: t.drop_columns(["twice"]), True, True),
    "project by a rename": (lambda t: t.alter_columns({"path": "twice", "name": "2x"}), True, True),
    "project to not null": (
        lambda t: t.alter_columns({"path": "twice", "nullable": False}),
        False,
        True,
    ),
    "update_config": (lambda t: t.update_config({"setting": "on"}), True, True),
    "update_config of metadata": (lambda t: t.update_schema_metadata({"a": "b"}), True, True),
    "update_bases": (
        lambda t: t.add_bases([lance.DatasetBasePath(f"{t.uri}/more", name="more")]),
        True,
        True,
    ),
    "overwrite": (lambda t: lance.write_dataset(rows(7), t, mode="overwrite"), False, False),
    "restore": (lambda t: t.restore(), False, True),
}


@pytest.fixture(params=["addresses", "stable row ids"])
def table(request, tmp_path):
    stable = request.param != "addresses"
    return pennon.write(
        rows(0, 1, 2, 3), tmp_path / "t", max_rows_per_file=2, stable_row_ids=stable
    )


@pytest.mark.parametrize("name", THEIRS)
def test_our_change_after_one_of_pylance(table, tmp_path, name):
    change, append_passes, overwrite_passes = THEIRS[name]
    overwrite = pennon.begin_write(table.uri, mode="overwrite", schema=rows().schema)
    part = overwrite.write(rows(200))
    change(lance.dataset(table.uri))
    assert operations(table)[-1] == name.split()[0]
    ids, before = judged(table.uri), files_of(table.uri)
    conflict = rf"version \d+ \({name.split()[0]}\)"

    if append_passes:
        assert ids_of(table.append(rows(100))) == judged(table.uri) == [*ids, 100]
    else:
        with pytest.raises(pennon.ConflictError, match=conflict):
            table.append(rows(100))
        assert files_of(table.uri) == before
    if overwrite_passes:
        assert ids_of(overwrite.commit([part])) == judged(table.uri) == [200]
    else:
        with pytest.raises(pennon.ConflictError, match=conflict):
            overwrite.commit([part])
    assert ids_of(table.restore()) == judged(table.uri) == [0, 1, 2, 3]


@pytest.mark.parametrize("name", ["append", "delete", "update", "rewrite", "create_index"])
def test_a_change_of_pylance_after_our_append(table, name):
    theirs = lance.dataset(table.uri)
    table.append(rows(100))
    THEIRS[name][0](theirs)
    assert 100 in judged(table.uri) and operations(table)[-1] == name


@pytest.mark.parametrize("ours", ["overwrite", "restore"])
def test_pylance_sees_a_conflict_with_our_replacement_of_its_rows(table, ours):
    theirs = lance.dataset(table.uri)
    ids = ids_of(
        table.restore() if ours == "restore" else pennon.write(rows(9), table.uri, mode=ours)
    )
    change = LanceOperation.Delete([], [0], "id < 2")
    with pytest.raises(Exception, match=f"(?i)incompatible.*{ours}"):
        lance.LanceDataset.commit(theirs, change, read_version=theirs.version)
    assert judged(table.uri) == ids


def test_values_of_a_dropped_column_never_show_in_a_new_one(tmp_path):
    theirs = lance.write_dataset(pa.table({"id": [0]}), tmp_path)
    theirs.add_columns(pa.field("secret", pa.int64()))
    stale = pennon.open(tmp_path)
    theirs.drop_columns(["secret"])
    theirs.add_columns(pa.field("fresh", pa.int64()))
    assert theirs.lance_schema.field("fresh").id() == 1
    with pytest.raises(pennon.ConflictError, match=r"version 4 \(merge\)"):
        stale.append(pa.table({"id": [1], "secret": [777]}))
    assert judged(tmp_path) == [0]


def test_rows_follow_a_drop_and_an_addition_that_takes_another_id(table):
    theirs = lance.dataset(table.uri)
    theirs.drop_columns(["twice"])
    theirs.add_columns(pa.field("fresh", pa.int64()))
    assert table.append(rows(9)).scan(filter="id = 9").to_arrow().to_pylist() == [
        {"id": 9, "fresh": None}
    ]


def test_a_transaction_is_found_in_its_file_and_a_missing_one_conflicts(tmp_path):
    stale = pennon.write(rows(0), tmp_path)
    lance.write_dataset(rows(1), tmp_path, mode="append")
    manifest = manifest_path(tmp_path, 2)
    manifest.write_bytes(without_fields(manifest.read_bytes(), 21, 23))
    assert ids_of(stale.append(rows(2))) == [0, 1, 2]
    assert operations(stale) == ["create", "append", "append"]
    shutil.rmtree(tmp_path / "_transactions")
    assert operations(stale) == ["create", None, "append"]
    with pytest.raises(pennon.ConflictError, match=r"version 2 \(an unknown operation\)"):
        stale.append(rows(3))


def test_appends_to_a_new_table_follow_its_creation_if_they_fit(tmp_path):
    wider = rows(3).append_column("more", pa.array([1]))
    begun = []
    for data in rows(0), rows(1), wider:
        job = pennon.begin_write(tmp_path, mode="append", schema=data.schema)
        begun.append((job, [job.write(data)]))
    assert [job.commit(parts).version for job, parts in 2 * begun[:2]] == [1, 2, 1, 2]
    with pytest.raises(pennon.ConflictError, match=r"version 1 \(create\)"):
        begun[2][0].commit(begun[2][1])
    assert judged(tmp_path) == [0, 1]
