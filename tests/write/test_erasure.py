"""After a compaction and a cleanup, no file of a table holds a value that was deleted."""

import shutil
import struct
from datetime import timedelta

import lance
import numpy as np
import pyarrow as pa
import pytest
from lance.file import LanceFileReader

import pennon
from data import old_indexes
from support.commits import operations

SECRET, NUMBER = "zqxjkvsecretwzq", 12345.678
TRACES = SECRET.encode(), struct.pack("<f", NUMBER)
SCALARS = {"BTREE": "name", "BITMAP": "name", "LABEL_LIST": "tags", "ZONEMAP": "name"}
with_and_without_ids = pytest.mark.parametrize("stable", [False, True], ids=["plain", "stable"])


def people(ids, secret=()):
    names = [SECRET if i in secret else f"name{i}" for i in ids]
    vectors = [[NUMBER if i in secret else i, i % 7, i % 3, 1] for i in ids]
    return pa.table(
        {
            "id": ids,
            "name": names,
            "tags": [[name] for name in names],
            "kind": pa.array(names).dictionary_encode(),
            "v": pa.array(vectors, pa.list_(pa.float32(), 4)),
        }
    )


def table_of(uri, stable, secret):
    """Fragments of 20 rows, each with its own dictionary."""
    for first in 0, 20, 40:
        part = people(range(first, first + 20), secret)
        table = pennon.write(part, uri, mode="append", stable_row_ids=stable)
    return table


def buffers_of(array):
    if pa.types.is_dictionary(array.type):
        array = array.dictionary
    return b"".join(buffer.to_pybytes() for buffer in array.buffers() if buffer)


def content_of(file):
    """Its bytes, and what pylance decodes from them, since compression may hide a value."""
    content = file.read_bytes()
    if file.suffix in (".lance", ".idx"):
        for batch in LanceFileReader(str(file)).read_all().to_batches():
            content += b"".join(map(buffers_of, batch.columns))
    return content


def holders(uri, traces=TRACES):
    """The folders in which some file has a trace."""
    files = (file for file in uri.rglob("*") if file.is_file())
    return {f.relative_to(uri).parts[0] for f in files if any(t in content_of(f) for t in traces)}


def erase(uri, **limits):
    table = pennon.open(uri).compact(**limits)
    table.cleanup(timedelta(0))
    assert table.compact(**limits).version == table.version
    return table


def assert_indexes_serve(uri, ids):
    theirs, ours = lance.dataset(uri), pennon.open(uri)
    theirs.validate()
    assert not ours.verify() and all(index["usable"] for index in ours.indexes())
    for filter in "name != 'x'", "name >= 'n'", f"array_has_any(tags, {[f'name{i}' for i in ids]})":
        scanner = theirs.scanner(["id"], filter=filter)
        assert "ScalarIndexQuery" in scanner.explain_plan()
        assert sorted(scanner.to_table()["id"].to_pylist()) == ids
        assert sorted(ours.scan(["id"], filter=filter).to_arrow()["id"].to_pylist()) == ids
    nearest = {"column": "v", "q": [0, 0, 0, 1], "k": 100, "nprobes": 1}
    assert sorted(theirs.to_table(nearest=nearest)["id"].to_pylist()) == ids
    assert sorted(ours.nearest("v", nearest["q"], 100).to_arrow()["id"].to_pylist()) == ids


# The rows that have the secret, how it goes, and whether they stay.
MATCH = f"name = '{SECRET}'"
WAYS = {
    "delete": ([25], lambda uri: pennon.open(uri).delete(MATCH), False),
    "pylance's delete": ([25], lambda uri: lance.dataset(uri).delete(MATCH), False),
    "upsert": ([25], lambda uri: pennon.open(uri).upsert(people([25]), on="id"), True),
    "whole fragment": (range(20, 40), lambda uri: pennon.open(uri).delete(MATCH), False),
    "pylance's whole fragment": (
        range(20, 40),
        lambda uri: lance.dataset(uri).delete(MATCH),
        False,
    ),
}


@with_and_without_ids
@pytest.mark.parametrize("way", WAYS)
def test_no_file_keeps_a_deleted_value(tmp_path, way, stable):
    secret, remove, stays = WAYS[way]
    table = table_of(tmp_path, stable, secret)
    for kind, column in (SCALARS | {"INVERTED": "name"}).items():
        table = table.create_index(column, kind, name=kind)
    table.create_index("v", "IVF_FLAT", num_partitions=1)
    assert holders(tmp_path) == {"data", "_indices"}
    remove(tmp_path)
    table = erase(tmp_path, max_rows_per_file=20)
    assert operations(table) == ["create_index" if "whole" in way else "rewrite"]
    assert holders(tmp_path) == set()
    assert_indexes_serve(tmp_path, [i for i in range(60) if stays or i not in secret])


@pytest.mark.parametrize("kind", ["IVF_PQ", "IVF_SQ", "IVF_RQ", "IVF_HNSW_SQ"])
def test_a_vector_index_loses_the_codes_of_deleted_and_updated_rows(tmp_path, kind):
    points = np.random.default_rng(0).random((300, 8), dtype="float32")
    data = {"id": range(300), "v": pa.FixedSizeListArray.from_arrays(points.ravel(), 8)}
    table = pennon.write(pa.table(data), tmp_path, stable_row_ids=True, max_rows_per_file=100)
    table = table.create_index("v", kind, num_partitions=2)
    table.delete("id < 100 or id = 150").update({"id": "-1"}, "id = 250")
    table = erase(tmp_path)
    (file,) = tmp_path.glob("_indices/*/auxiliary.idx")
    stored = LanceFileReader(str(file)).read_all().to_table()["_rowid"].to_pylist()
    assert sorted(stored) == [i for i in range(100, 300) if i not in (150, 250)]
    for row, found in (200, 200), (250, -1):
        nearest = {"column": "v", "q": points[row], "k": 1, "nprobes": 2, "refine_factor": 20}
        assert lance.dataset(tmp_path).to_table(nearest=nearest)["id"].to_pylist() == [found]


@with_and_without_ids
def test_an_index_of_an_empty_table_is_empty_and_takes_new_rows(tmp_path, stable):
    table = table_of(tmp_path, stable, [25])
    for kind, column in SCALARS.items():
        table = table.create_index(column, kind, name=kind)
    table.create_index("v", "IVF_FLAT", num_partitions=1).delete("true")
    table = erase(tmp_path)
    assert holders(tmp_path) == set()
    table = table.append(people([1, 2]))
    assert lance.dataset(tmp_path).to_table(filter="name = 'name1'").num_rows == 1
    table.update_indexes()
    assert_indexes_serve(tmp_path, [1, 2])


@with_and_without_ids
def test_a_dropped_or_replaced_column_leaves_the_files(tmp_path, stable):
    table = table_of(tmp_path, stable, [25]).drop_columns(["tags", "kind", "v"])
    table = table.add_columns({"name": "'other'"}, replace=True)
    assert table.compact(max_rows_per_file=20, max_deleted=0.9).version == table.version
    assert erase(tmp_path, max_rows_per_file=20).count_rows() == 60
    assert holders(tmp_path) == set()


@with_and_without_ids
def test_a_value_that_pylance_has_updated_in_place(tmp_path, stable):
    data = pa.table({"id": range(4), "name": ["a", SECRET, "c", "d"]})
    table = pennon.write(data, tmp_path, stable_row_ids=stable, max_rows_per_file=2)
    table.create_index("name", "BTREE")
    theirs = lance.dataset(tmp_path)
    updated, fields = theirs.get_fragment(0).update_columns(
        pa.table({"id": [1], "name": ["b"]}), "id"
    )
    change = lance.LanceOperation.Update(updated_fragments=[updated], fields_modified=fields)
    lance.LanceDataset.commit(theirs, change, read_version=theirs.version)
    erase(tmp_path, max_rows_per_file=2)
    assert holders(tmp_path) == set()
    assert lance.dataset(tmp_path).to_table(filter="name > 'a'")["id"].to_pylist() == [1, 2, 3]


def test_a_dictionary_keeps_the_order_of_the_entries_that_are_left(tmp_path):
    kinds = pa.DictionaryArray.from_arrays([3, None, 1, 0], ["low", SECRET, "unused", "high"])
    pennon.write(pa.table({"id": range(4), "kind": kinds}), tmp_path).delete("id = 2")
    erase(tmp_path)
    (left,) = lance.dataset(tmp_path).to_table()["kind"].chunks
    assert left.to_pylist() == ["high", None, "low"]
    assert left.dictionary.to_pylist() == ["low", "high"]


def test_an_index_that_cannot_be_written_again_is_named(tmp_path, cli):
    table_of(tmp_path, True, [])
    lance.dataset(tmp_path).create_scalar_index("name", "BLOOMFILTER", name="bloom")
    table = pennon.open(tmp_path).delete("id < 20")
    with pytest.warns(UserWarning, match="'bloom' keeps the values of deleted rows.*BLOOMFILTER"):
        table.compact(max_rows_per_file=20)
    assert "'bloom' keeps the values" in cli("compact", tmp_path).stderr


def test_indexes_of_stable_ids_stay_so_for_the_releases_that_wrote_them(tmp_path):
    uri = shutil.copytree(old_indexes.location("13.0.0", "stable-sound"), tmp_path / "t")
    pennon.open(uri).update({"b": "7", "m": "7"}, "id = 3").delete("id % 3 = 2")
    table, theirs = erase(uri), lance.dataset(uri)
    versions = {index.name: index.segments[0].index_version for index in theirs.describe_indices()}
    assert versions == {"b_idx": 0, "m_idx": 0, "l_idx": 1} and not table.verify()
    (pairs,) = uri.glob("_indices/*/page_data.lance")
    stored = LanceFileReader(str(pairs)).read_all().to_table()["ids"].to_pylist()
    assert sorted(stored) == [0, 1, 4, 6, 7, 9, 10]
    for file in uri.glob("_indices/*/bitmap_page_lookup.lance"):
        assert 2 not in LanceFileReader(str(file)).read_all().to_table()["keys"].to_pylist()
    for filter, ids in ("b = 0", [0, 6]), ("m = 1", [4, 7, 10]), ("array_has(l, 0)", [0, 3, 6]):
        scanner = theirs.scanner(["id"], filter=filter)
        assert "ScalarIndexQuery" in scanner.explain_plan()
        assert sorted(scanner.to_table()["id"].to_pylist()) == ids
        assert sorted(table.scan(["id"], filter=filter).to_arrow()["id"].to_pylist()) == ids


def test_the_filter_of_a_delete_is_not_stored(tmp_path):
    pennon.write(people([0]), tmp_path).delete(MATCH + " or id = 0")
    assert holders(tmp_path) == set()


def test_a_trained_model_goes_with_its_index(tmp_path):
    table = table_of(tmp_path, True, [25]).create_index("v", "IVF_FLAT", num_partitions=2)
    table = table.delete(MATCH).compact()
    table.cleanup(timedelta(0))
    assert holders(tmp_path) == {"_indices"}  # the outlier was a centroid
    table.create_index("v", "IVF_FLAT", num_partitions=2, replace=True).cleanup(timedelta(0))
    assert holders(tmp_path) == set()


@with_and_without_ids
@pytest.mark.parametrize("moves", [False, True], ids=["in place", "moved"])
def test_a_segment_may_lose_all_its_rows(tmp_path, stable, moves):
    table = pennon.write(people(range(20), range(20)), tmp_path, stable_row_ids=stable)
    for kind, column in (SCALARS | {"INVERTED": "name"}).items():
        table = table.create_index(column, kind, name=kind)
    table = table.create_index("v", "IVF_HNSW_SQ", num_partitions=1)
    for first in 20, 40:
        table = table.append(people(range(first, first + 20)))
        lance.dataset(tmp_path).optimize.optimize_indices(num_indices_to_merge=0)
    assert max(index["segments"] for index in table.refresh().indexes()) == 3
    table.refresh().delete(f"{MATCH} or id = {45 if moves else 0}")
    table = erase(tmp_path, max_rows_per_file=20)
    assert holders(tmp_path, [SECRET.encode()]) == set()
    ids = [i for i in range(20, 60) if not moves or i != 45]
    assert_indexes_serve(tmp_path, ids)
    table.append(people([60]))
    lance.dataset(tmp_path).optimize.optimize_indices(num_indices_to_merge=9)
    assert_indexes_serve(tmp_path, [*ids, 60])
    assert lance.dataset(tmp_path).to_table(full_text_query="name21")["id"].to_pylist() == [21]
