"""A change to the indexes, begun before and committed after each of pylance's; and the reverse."""

import lance
import pyarrow as pa
import pytest
from test_conflicts import THEIRS

import pennon
from support.commits import files_of, judged, operations, rows

# How many rows our index on `twice` lacks afterwards, and whether it had to be built again.
AFTER = dict.fromkeys(THEIRS, (0, False)) | {
    "append": (1, False),
    "update": (1, False),
    "update by a merge": (2, False),
    "update of a column": (2, False),
    "data_replacement": (0, True),
    "rewrite": (0, True),
    "merge by a cast": (0, True),
    "project by a drop": pennon.Error,
    "overwrite": pennon.ConflictError,
    "restore": pennon.ConflictError,
}


@pytest.fixture(params=["addresses", "stable row ids"])
def table(request, tmp_path):
    stable = request.param != "addresses"
    return pennon.write(rows(0, 1, 2, 3), tmp_path, max_rows_per_file=2, stable_row_ids=stable)


def check_answers(uri, column="twice"):
    judged(uri)
    ours, theirs = pennon.open(uri), lance.dataset(uri)
    assert not ours.verify()
    values = theirs.to_table()[column].to_pylist()
    for value in -2, -1, 2, 4:
        condition = f"`{column}` = {value}"
        assert ours.count_rows(condition) == theirs.count_rows(condition) == values.count(value)


@pytest.mark.parametrize("name", THEIRS)
def test_our_index_after_a_change_of_pylance(table, name):
    THEIRS[name][0](lance.dataset(table.uri))
    if isinstance(AFTER[name], type):
        before = files_of(table.uri)
        with pytest.raises(AFTER[name], match=f"twice|{name}"):
            table.create_index("twice", "BTREE", name="ours")
        assert files_of(table.uri) == before
        return
    (index,) = (i for i in table.create_index("twice", "BTREE").indexes() if "twice" in i["name"])
    described = lance.dataset(table.uri).describe_indices()
    (segment,) = next(i for i in described if i.name == "twice_idx").segments
    was_rerun = segment.dataset_version_at_last_update > 1
    assert (index["unindexed_rows"], was_rerun) == AFTER[name]
    assert len({path.parent for path in files_of(f"{table.uri}/_indices")}) == len(described)
    check_answers(table.uri, index["columns"])


@pytest.mark.parametrize("name", [name for name in THEIRS if name not in ("overwrite", "restore")])
def test_a_change_of_pylance_after_our_index(table, name):
    theirs = lance.dataset(table.uri)
    table.create_index("twice", "BTREE")
    if name in ("rewrite", "data_replacement"):
        with pytest.raises(Exception, match="(?i)retry.*CreateIndex"):
            THEIRS[name][0](theirs)
    else:
        THEIRS[name][0](theirs)
        assert operations(table)[-1] == name.split()[0]
    check_answers(table.uri, lance.dataset(table.uri).schema.names[-1 if "project" in name else 1])


def test_two_indexes_of_one_name_never_mix(table):
    theirs = lance.dataset(table.uri)
    lance.dataset(table.uri).create_scalar_index("id", "BITMAP")
    with pytest.raises(pennon.InvalidArgumentError, match="already a BITMAP index"):
        table.create_index("id", "BTREE")
    replaced = table.create_index("id", "BTREE", replace=True)
    assert [(index["type"], index["segments"]) for index in replaced.indexes()] == [("BTREE", 1)]
    with pytest.raises(Exception, match="(?i)retry.*CreateIndex"):
        theirs.create_scalar_index("id", "ZONEMAP")


def test_an_index_never_lands_on_a_new_column_that_has_the_id_of_its_own(table):
    theirs = lance.dataset(table.uri)
    theirs.add_columns(pa.field("old", pa.int64()))
    stale = table.refresh()
    theirs.drop_columns(["old"])
    theirs.add_columns(pa.field("fresh", pa.string()))
    with pytest.raises(pennon.Error, match="'old'"):
        stale.create_index("old", "BTREE")
    assert table.refresh().indexes() == []
