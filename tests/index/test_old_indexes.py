"""Indexes that older releases of Lance left with missing or outdated entries."""

import shutil

import lance
import pytest

import pennon
from data import old_indexes
from support import assert_tables_equal

TOO_OLD, SPOILED = "before 0.31", "do not agree with the table"
PROBLEMS = {
    **{key: TOO_OLD for key in old_indexes.HISTORIES if key[0].startswith("0.")},
    ("3.0.2", "stable-merged"): SPOILED,
    ("4.0.2", "upserted-merged"): SPOILED,
    ("6.1.0", "part-upserted"): SPOILED,
    ("7.1.0", "deferred-merged"): SPOILED,
    ("7.1.0", "deferred-compacted"): SPOILED,
    ("14.0.3", "deferred-compacted"): SPOILED,
}


def ids_of(query):
    return query.to_arrow()["id"].to_pylist()


def conditions(name):
    """Pairs of SQL and the same test of a value."""
    if name == "l":
        return [(f"array_has(l, {k})", lambda v, k=k: k in (v or [])) for k in range(8)]
    return [
        (f"{name} IS NULL", lambda v: v is None),
        (f"{name} IS NOT NULL", lambda v: v is not None),
        *((f"{name} = {k}", lambda v, k=k: v == k) for k in range(8)),
    ]


def assert_right_answers(path, indexed):
    table = pennon.open(path)
    rows = table.scan().to_arrow().to_pylist()
    for name in indexed.replace("v", ""):
        for sql, test in conditions(name):
            expected = [row["id"] for row in rows if test(row[name])]
            assert ids_of(table.scan(["id"], filter=sql)) == expected, sql
            assert table.count_rows(sql) == len(expected), sql
    for row in rows if "v" in indexed else []:
        assert ids_of(table.nearest("v", row["v"], k=1, refine_factor=1)) == [row["id"]]


def explain(table, name):
    if name == "v":
        return table.nearest("v", [1, 1]).explain()
    return table.scan(filter=conditions(name)[2][0]).explain()


@pytest.mark.parametrize("key", old_indexes.HISTORIES, ids="-".join)
def test_an_index_is_used_only_if_it_can_be_trusted(key):
    path, (indexed, _) = old_indexes.location(*key), old_indexes.HISTORIES[key]
    assert_right_answers(path, indexed)
    table, problem = pennon.open(path), PROBLEMS.get(key)
    for index in table.indexes():
        text = explain(table, index["columns"][0])
        if problem and index["columns"][0] != "z":
            assert problem in index["problem"] and not index["usable"]
        if problem:
            assert problem in text and "skipped" in text
        else:
            assert index["usable"] and "skipped" not in text and index["name"] in text


@pytest.mark.parametrize("merges", [False, True], ids=["appended", "merged"])
@pytest.mark.parametrize("key", old_indexes.HISTORIES, ids="-".join)
def test_a_later_release_does_not_make_it_trusted(tmp_path, key, merges):
    path = shutil.copytree(old_indexes.location(*key), tmp_path / "t.lance")
    indexed, _ = old_indexes.HISTORIES[key]
    lance.dataset(path).insert(old_indexes.rows([30, 31], 0, ["other", *indexed]))
    if merges:
        lance.dataset(path).optimize.optimize_indices(num_indices_to_merge=9)
    assert_right_answers(path, indexed)


@pytest.mark.parametrize("key", [key for key in PROBLEMS if "upserted" not in key[1]], ids="-".join)
def test_an_index_that_is_built_again_is_used(tmp_path, key):
    path = shutil.copytree(old_indexes.location(*key), tmp_path / "t.lance")
    name = old_indexes.HISTORIES[key][0][0]
    if name == "v":
        lance.dataset(path).create_index(name, "IVF_FLAT", num_partitions=1, replace=True)
    else:
        lance.dataset(path).create_scalar_index(name, old_indexes.KINDS[name])
    assert_right_answers(path, name)
    assert "skipped" not in explain(pennon.open(path), name)


def test_verify_compares_an_index_with_its_column():
    (finding,) = pennon.open(old_indexes.location("14.0.3", "deferred-compacted")).verify()
    assert SPOILED in finding["problem"]
    assert pennon.open(old_indexes.location("14.0.3", "sound")).verify() == []


@pytest.mark.parametrize("key", old_indexes.LEGACY_VECTORS, ids="-".join)
def test_a_legacy_vector_index_still_sets_the_metric(key):
    table = pennon.open(old_indexes.location(*key))
    expected = table.nearest("v", [3, 4], metric="cosine", use_index=False)
    assert ids_of(expected) != ids_of(table.nearest("v", [3, 4], metric="l2"))
    assert_tables_equal(table.nearest("v", [3, 4]), expected)
    assert_tables_equal(table.nearest("v", [3, 4], use_index=False), expected)
    (index,) = table.indexes()
    assert (index["metric"], index["usable"]) == ("cosine", False)
    assert table.verify() == []
