"""Deleting, updating and upserting rows, with pylance as the judge."""

import json
import subprocess
import sys
from datetime import timedelta

import lance
import numpy as np
import pyarrow as pa
import pytest

import pennon
from support import assert_tables_equal, rounds
from support.commits import files_of, judged, operations, rows
from support.tables.random_schemas import random_table

LINEAGE = ["id", "_rowid", "_row_created_at_version", "_row_last_updated_at_version"]
MARKED = pa.field("b", pa.large_binary(), metadata={"lance-encoding:blob": "true"})


@pytest.fixture(params=["addresses", "stable row ids"])
def table(request, tmp_path):
    stable = request.param != "addresses"
    return pennon.write(rows(*range(9)), tmp_path / "t", max_rows_per_file=3, stable_row_ids=stable)


def content(ds):
    judged(ds.uri)
    assert ds.verify() == []
    return [tuple(row.values()) for row in ds.scan().to_arrow().to_pylist()]


def test_deletions_add_up_and_an_empty_fragment_goes(table):
    ds = table.delete("id = 1").delete("id in (2, 3, 4, 5)", tag="fewer")
    assert judged(ds.uri) == [0, 6, 7, 8]
    assert [f.fragment_id for f in lance.dataset(ds.uri).get_fragments()] == [0, 2]
    assert ds.tags()["fewer"]["version"] == 3
    assert operations(ds.delete("false")) == ["create", "delete", "delete", "delete"]
    assert judged(ds.delete("true").append(rows(9)).uri) == [9]
    assert [f.fragment_id for f in lance.dataset(ds.uri).get_fragments()] == [3]


def test_an_upsert_may_delete_or_refuse_the_rows_that_match(table):
    before = files_of(table.uri)
    with pytest.raises(pennon.InvalidArgumentError, match="key of row 1 of the data"):
        table.upsert(rows(20, 4), on_match="fail")
    assert files_of(table.uri) == before
    ds = table.upsert(rows(20), on_match="fail")
    ds = ds.upsert({"id": [7, 0, 30, 20, 1, 2]}, insert=False, on_match="delete")
    assert [row[0] for row in content(ds)] == [3, 4, 5, 6, 8]
    ds = ds.upsert(rows(4, 40), on_match="delete", delete_missing="id > 5")
    assert [row[0] for row in content(ds)] == [3, 5, 40]


@pytest.mark.parametrize("file_format", ["0.1", "2.0"])
def test_an_old_format_takes_deletes_but_no_new_rows(tmp_path, file_format):
    lance.write_dataset(rows(0, 1, 2), tmp_path, data_storage_version=file_format)
    ds = pennon.open(tmp_path).delete("id = 1").rename_columns({"twice": "double"})
    assert judged(ds.drop_columns("double").uri) == [0, 2]
    with pytest.raises(pennon.UnsupportedError, match="format"):
        ds.refresh().update({"id": "5"})


def test_large_deletions_in_each_kind_of_container(tmp_path):
    ds = pennon.write(pa.table({"id": range(300_000)}), tmp_path)
    gone = "(id < 65536 and id % 2 = 0) or id between 70000 and 140000 or id % 1000 = 7"
    wanted = lance.dataset(tmp_path).to_table(filter=f"not ({gone})")
    assert_tables_equal(ds.delete(gone).scan(), wanted)
    assert_tables_equal(lance.dataset(tmp_path).to_table(), wanted)


def test_an_update_sees_the_row_as_it_was(table):
    ds = table.update({"id": "twice", "TWICE": "id"}, "id in (1, 4)")
    assert content(ds)[-3:] == [(8, 16), (2, 1), (8, 4)]
    assert content(ds.update({"twice": "null"})) == [(i, None) for i in (0, 2, 3, 5, 6, 7, 8, 2, 8)]
    assert operations(ds)[-1] == "update"


@pytest.mark.parametrize(
    ("rules", "wanted"),
    [
        ({}, [(0, 0), (2, 4), (1, -1), (5, -5)]),
        ({"insert": False}, [(0, 0), (2, 4), (1, -1)]),
        ({"update": False}, [(0, 0), (1, 2), (2, 4), (5, -5)]),
        ({"delete_missing": True}, [(1, -1), (5, -5)]),
        ({"update": False, "delete_missing": True}, [(1, 2), (5, -5)]),
        ({"update": False, "insert": False, "delete_missing": True}, [(1, 2)]),
        ({"update": "source.twice < target.twice"}, [(0, 0), (2, 4), (1, -1), (5, -5)]),
        ({"update": "source.twice > 0", "delete_missing": True}, [(1, 2), (5, -5)]),
        ({"update": "target.id = null", "delete_missing": "id > 0"}, [(0, 0), (1, 2), (5, -5)]),
        ({"update": "true", "delete_missing": "twice < 3"}, [(2, 4), (1, -1), (5, -5)]),
    ],
)
def test_each_rule_of_an_upsert(table, rules, wanted):
    data = [{"twice": -5, "id": 5}, {"twice": -1, "id": 1}]
    assert content(table.delete("id > 2").upsert(data, **rules)) == wanted


def test_a_condition_sees_both_rows_in_every_piece(tmp_path):
    def table_of(ids, step):
        texts = pa.array([json.dumps({"n": i % step}) for i in ids], pa.json_())
        sizes = [{"name": str(i), "width": i % step or None} for i in ids]
        return pa.table({"id": ids, "j": texts, "size": sizes, "step": [step] * len(ids)})

    ids = np.random.default_rng(0).permutation(40_000)[:30_000].tolist()
    ds = pennon.write(table_of(range(20_000), 7), tmp_path, max_rows_per_file=7000)
    condition = "source.size.width > target.size.width and json_get_int(source.j, 'n') < 4"
    ds = ds.upsert(table_of(ids, 5).to_batches(999), update=condition, insert=False)
    wanted = sorted(i for i in ids if i < 20_000 and 0 < i % 7 < i % 5 < 4)
    assert sorted(ds.scan(["id"], filter="step = 5").to_arrow()["id"].to_pylist()) == wanted
    assert ds.count_rows() == 20_000


def test_partial_rows_composite_keys_and_nulls(tmp_path):
    names = ["shop", "day", "id", "note"]
    held = [("a", 1, 1, "x"), ("a", 2, 2, "y"), (None, 1, 3, "z"), ("a", 2, 4, "twin")]
    ds = pennon.write([dict(zip(names, row, strict=True)) for row in held], tmp_path)
    data = {"shop": ["a", None, None, "b"], "day": pa.array([2, 1, 1, 1], "int8")}
    ds = ds.upsert(data | {"id": [20, 30, 31, 40]}, ["shop", "day"])
    assert content(ds) == [
        *(held[0], held[2], ("a", 2, 20, "y"), ("a", 2, 20, "twin")),
        *((None, 1, 30, None), (None, 1, 31, None), ("b", 1, 40, None)),
    ]


@pytest.mark.parametrize(
    "keys",
    [
        pa.array([0.0, float("nan"), 1.5], pa.float32()),
        pa.array(["a", "", "größer"]).dictionary_encode(),
        pa.array([b"ab", b"cd", b"ef"], pa.binary(2)),
        pa.array([1, 2, 3], pa.timestamp("ms", "UTC")),
        pa.array([1, 2, 3], pa.date32()),
        pa.array([1, 2, 3], pa.decimal128(5, 2)),
        pa.array([2**64 - 1, 0, 7], pa.uint64()),
        pa.array([True, None, False]),
    ],
    ids=lambda keys: str(keys.type),
)
@pytest.mark.parametrize("is_indexed", [False, True])
def test_keys_of_each_type(tmp_path, keys, is_indexed):
    ds = pennon.write({"k": keys[:2], "v": [0, 1]}, tmp_path)
    if is_indexed and not pa.types.is_dictionary(keys.type):
        ds = ds.create_index("k", "BITMAP")
    ds = ds.upsert({"k": keys.take([2, 0]), "v": [12, 10]}, "k")
    assert ds.scan(["v"]).to_arrow()["v"].to_pylist() == [1, 10, 12]


def test_rows_keep_their_ids_as_they_do_with_pylance(tmp_path):
    ours = pennon.write(rows(*range(300)), tmp_path / "ours", stable_row_ids=True)
    theirs = lance.write_dataset(rows(*range(300)), tmp_path / "theirs", enable_stable_row_ids=True)
    data = rows(400, *range(299, 100, -2), 7)
    ours = ours.append(rows(300)).update({"twice": "0"}, "id % 50 != 3").upsert(data)
    ours = ours.delete("id = 7").add_columns(pa.schema({"later": pa.int8()}))
    ours = ours.update({"later": "1"}, "id % 3 = 0")
    theirs.insert(rows(300))
    theirs.update({"twice": "0"}, "id % 50 != 3")
    theirs.merge_insert("id").when_matched_update_all().when_not_matched_insert_all().execute(data)
    theirs.delete("id = 7")
    theirs.add_columns(pa.schema({"later": pa.int8()}))
    theirs.update({"later": "1"}, "id % 3 = 0")

    wanted = theirs.to_table(LINEAGE).sort_by("id").to_pydict()
    judge = lance.dataset(ours.uri)
    judge.validate()
    assert ours.scan(LINEAGE).to_arrow().sort_by("id").to_pydict() == wanted
    assert judge.to_table(LINEAGE).sort_by("id").to_pydict() == wanted
    assert judge._take_rows(wanted["_rowid"])["id"].to_pylist() == wanted["id"]
    judge.optimize.compact_files()
    assert judge.to_table(LINEAGE).sort_by("id").to_pydict() == wanted


@pytest.mark.parametrize("stable", [False, True])
def test_indexes_give_neither_stale_nor_missing_rows(tmp_path, stable):
    vectors = np.random.default_rng(0).normal(size=(300, 4)).astype("float32")
    data = rows(*range(300)).append_column(
        "v", pa.FixedSizeListArray.from_arrays(vectors.ravel(), 4)
    )
    theirs = lance.write_dataset(
        data, tmp_path, max_rows_per_file=100, enable_stable_row_ids=stable
    )
    theirs.create_scalar_index("id", "BTREE")
    theirs.create_scalar_index("twice", "BITMAP")
    theirs.create_index("v", "IVF_FLAT", num_partitions=2)
    ds = pennon.open(tmp_path).update({"twice": "-1"}, "id = 5 or id between 100 and 199")
    ds = ds.upsert([{"id": 6, "v": [9.0] * 4}]).delete("id = 7")
    filters = ["twice = 10", "twice = -1", "twice = 12", "id = 5", "id between 4 and 8", "id = 150"]

    def check():
        ours, judge = pennon.open(tmp_path), lance.dataset(tmp_path)
        for filter in filters:
            wanted = ours.scan(["id"], filter=filter, use_index=False).to_arrow().sort_by("id")
            assert ours.scan(["id"], filter=filter).to_arrow().sort_by("id") == wanted
            assert judge.to_table(["id"], filter=filter).sort_by("id") == wanted
        for query in [9.0] * 4, *vectors[[5, 6, 7, 150]]:
            wanted = ours.nearest("v", query, 3, use_index=False).to_arrow()["id"]
            assert ours.nearest("v", query, 3, nprobes=2).to_arrow()["id"] == wanted
            nearest = {"column": "v", "q": query, "k": 3, "nprobes": 2}
            assert judge.to_table(nearest=nearest)["id"].to_pylist() == wanted.to_pylist()
        assert ours.verify() == []

    assert ds.count_rows("twice = -1") == 101
    check()
    lance.dataset(tmp_path).optimize.compact_files()
    lance.dataset(tmp_path).optimize.optimize_indices()
    check()


def test_an_index_finds_the_rows(tmp_path):
    """The first fragment cannot be read, and need not be."""
    ds = pennon.write(rows(*range(2000)), tmp_path, max_rows_per_file=1000)
    ds = ds.create_index("id", "BTREE")
    first = lance.dataset(tmp_path).get_fragment(0).data_files()[0].path
    (tmp_path / "data" / first).unlink()
    ds = ds.delete("id = 1500").update({"twice": "0"}, "id = 1501")
    assert ds.upsert({"id": [1502, 5000, None]}).count_rows() == 2001


@pytest.mark.parametrize("seed", range(rounds(6)))
def test_random_columns_survive_a_move(tmp_path, seed):
    rng = np.random.default_rng([seed, 3])
    file_format = ("2.1", "2.2")[seed % 2]
    data = random_table(rng, file_format, 6, 400).append_column("n", pa.array(range(400)))
    data = data.append_column("mark", pa.array([0] * 400))
    ds = pennon.write(
        data, tmp_path, file_format=file_format, max_rows_per_file=150, stable_row_ids=seed % 4 < 2
    )
    ds = ds.update({"mark": "0"}, "n % 3 = 0")
    ds = ds.upsert({"n": rng.permutation(400)[:200], "mark": [0] * 200}, "n", insert=False)
    ds = ds.upsert(data[100:250], "n")
    order = ds.scan(["n"]).to_arrow()["n"].to_pylist()
    wanted = pa.concat_tables([data.slice(row, 1) for row in order])
    assert sorted(order) == [*range(400)]
    assert_tables_equal(ds.scan(), wanted)
    assert_tables_equal(lance.dataset(tmp_path).to_table(), wanted)


def blobs_by_id(ds, column="b"):
    ids = ds.scan(["id"]).to_arrow()["id"].to_pylist()
    ours = [blob and blob.read() for blob in (ds.blob(column, row) for row in range(len(ids)))]
    theirs = lance.dataset(ds.uri).take_blobs(column, indices=[*range(len(ids))])
    assert [None if blob is None else blob.read() for blob in theirs] == ours
    return dict(zip(ids, ours, strict=True))


@pytest.mark.parametrize("file_format", ["2.1", "2.2"])
def test_blobs_move_with_their_rows(tmp_path, file_format):
    blobs = [b"small", None, b"", b"packed" * 20_000, b"alone" * 1_000_000, b"last"]
    data = rows(*range(6)).append_column(MARKED, pa.array(blobs, pa.large_binary()))
    lance.write_dataset(data, tmp_path, data_storage_version=file_format, max_rows_per_file=4)
    ds = pennon.open(tmp_path).update({"twice": "0"})
    ds = ds.upsert(rows(4, 3, 1, 9)).upsert([{"id": 0, "b": b"new"}])
    ds = ds.update({"b": "X'6869'"}, "id = 5")
    ds.cleanup(older_than=timedelta(0))
    assert blobs_by_id(ds) == dict(enumerate(blobs)) | {0: b"new", 5: b"hi", 9: None}


def test_nested_and_external_blobs_move_too(tmp_path):
    (tmp_path / "film").write_bytes(b"0123456789")
    blobs = lance.blob_array([(tmp_path / "film").as_uri(), b"inside", None])
    clips = pa.StructArray.from_arrays([blobs], ["b"])
    data = rows(0, 1, 2).append_column("clip", clips)
    ds = pennon.write(data, tmp_path / "t", max_rows_per_file=1).upsert(rows(2, 1, 0))
    (tmp_path / "film").write_bytes(b"9876543210")
    assert blobs_by_id(ds, "clip.b") == {0: b"9876543210", 1: b"inside", 2: None}


def test_json_moves_as_it_is_stored(tmp_path):
    texts = ['{"a": [1, 2.50, 1e300, 18446744073709551615], "é": null}', None, '"text"']
    lance.write_dataset(rows(0, 1, 2).append_column("j", pa.array(texts, pa.json_())), tmp_path)
    ds = pennon.open(tmp_path)
    before = ds.scan(["j"]).to_arrow()
    ds = ds.update({"twice": "0"}).upsert(rows(0, 1, 2)).update({"j": "j"})
    assert ds.scan(["j"]).to_arrow() == before
    ds = ds.update({"j": """'{"b": 1}'"""}, "id = 0").upsert([{"id": 1, "j": "[2]"}])
    found = lance.dataset(tmp_path).to_table()["j"].to_pylist()
    assert [json.loads(text) for text in found] == ["text", {"b": 1}, [2]]
    with pytest.raises(pennon.SchemaMismatchError, match="no JSON"):
        ds.update({"j": "'{'"})


WITH_LITTLE_MEMORY = """
import sys, numpy as np, pyarrow as pa, pennon
pennon.configure(memory=1 << 20)
ids = np.random.default_rng(0).permutation(120_000)[:80_000]
data = pa.table({"id": ids, "word": pa.array((ids % 7).astype(str)).dictionary_encode()})
ds = pennon.open(sys.argv[1])
try:
    ds.upsert(pa.concat_tables([data, data[3:4]]))
except pennon.InvalidArgumentError as error:
    print(error)
ds.upsert(data.to_batches(700), delete_missing=True)
"""


def test_data_beyond_the_memory_budget_is_taken_in_rounds(tmp_path):
    held = rows(*range(60_000)).append_column("word", pa.array(["old"] * 60_000))
    pennon.write(held, tmp_path, stable_row_ids=True)
    command = [sys.executable, "-c", WITH_LITTLE_MEMORY, tmp_path]
    said = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "rows 3 and 80000 of the data" in said
    found = lance.dataset(tmp_path).to_table(with_row_id=True).sort_by("id").to_pydict()
    ids = sorted(np.random.default_rng(0).permutation(120_000)[:80_000].tolist())
    assert found["id"] == ids
    assert found["word"] == [str(i % 7) for i in ids]
    assert found["twice"] == [2 * i if i < 60_000 else None for i in ids]
    assert [i for i in found["_rowid"] if i < 60_000] == [i for i in ids if i < 60_000]
    assert len(set(found["_rowid"])) == len(ids)


STRICT = pa.schema(
    [
        ("id", pa.int64()),
        pa.field("n", pa.int8(), False),
        ("s", pa.struct({"a": "int8", "b": "int8"})),
    ]
)
INVALID, MISMATCH = pennon.InvalidArgumentError, pennon.SchemaMismatchError


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        (lambda ds: ds.delete(None), INVALID, "needs a filter"),
        (lambda ds: ds.delete(" "), INVALID, "empty; 'true' means every row"),
        (lambda ds: ds.update({"id": "1"}, ""), INVALID, "empty; 'true' means every row"),
        (lambda ds: ds.delete(" "), INVALID, "filter"),
        (lambda ds: ds.delete("nope = 1"), INVALID, "nope"),
        (lambda ds: ds.upsert([{"id": 0}], update="source.n > 0"), INVALID, "condition of.*'n'"),
        (lambda ds: ds.upsert([{"id": 0}], update="id > 0"), INVALID, "source, target"),
        (lambda ds: ds.upsert([{"id": 0}], update="target.n"), INVALID, "no condition"),
        (lambda ds: ds.upsert([{"id": 0}], update="_rowid > 0"), INVALID, "_rowid"),
        (lambda ds: ds.upsert([{"id": 0}], update=""), INVALID, "does not do"),
        (lambda ds: ds.upsert([{"id": 0}], insert=False, delete_missing="nope"), INVALID, "nope"),
        (lambda ds: ds.add_columns({"n": "-n"}, replace=True), pennon.UnsupportedError, "nullable"),
        (lambda ds: ds.update({}), INVALID, "no column"),
        (lambda ds: ds.update({"nope": "1"}), INVALID, "nope"),
        (lambda ds: ds.update({"s.a": "1"}), INVALID, "whole columns"),
        (lambda ds: ds.update({"n": "1", "N": "2"}), INVALID, "set twice"),
        (lambda ds: ds.update({"n": 1}), TypeError, "SQL as a str"),
        (lambda ds: ds.update({"n": "id * 200"}), pennon.Error, "200"),
        (lambda ds: ds.update({"n": "nullif(id, 1)"}), pennon.Error, "null"),
        (lambda ds: ds.upsert({"id": [5, 6, 5], "n": [1, 2, 3]}), INVALID, "rows 0 and 2"),
        (lambda ds: ds.upsert({"id": [0, 7]}), MISMATCH, "lacks 'n'"),
        (lambda ds: ds.upsert({"n": [1]}), INVALID, "lacks the key 'id'"),
        (lambda ds: ds.upsert({"id": [0], "more": [1]}), MISMATCH, "more"),
        (lambda ds: ds.upsert({"id": [0], "s": pa.array([{"a": None}])}), MISMATCH, "'s.b'"),
        (lambda ds: ds.upsert([{"id": 0, "n": 1}, {"id": 1}]), INVALID, "only some .* 'n'"),
        (lambda ds: ds.upsert({"id": [0]}, "s"), INVALID, "cannot be a key"),
        (lambda ds: ds.upsert({"id": [0]}, []), INVALID, "no key"),
        (lambda ds: ds.upsert({"id": [0]}, update=False, insert=False), INVALID, "does nothing"),
        (lambda ds: ds.delete("true", tag="first"), INVALID, "first"),
        (lambda ds: pennon.open(ds.uri, version=1).delete("true"), INVALID, "pinned"),
        (lambda ds: pennon.open(ds.uri, version=1).upsert({"id": [0]}), INVALID, "pinned"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(tmp_path, change, kind, words):
    ds = pennon.write([{"id": 0, "n": 0}], tmp_path, schema=STRICT, tag="first")
    ds = ds.append([{"id": 1, "n": 1}])
    before = files_of(tmp_path)
    with pytest.raises(kind, match=words):
        change(ds)
    assert files_of(tmp_path) == before


def test_a_branch_changes_alone(table):
    trial = table.delete("id = 0").create_branch("trial")
    trial.delete("id = 1").update({"twice": "0"}, "id = 3").add_columns({"next": "id + 1"})
    assert judged(table.uri, "trial") == [2, 4, 5, 6, 7, 8, 3]
    assert judged(table.uri) == [*range(1, 9)]
