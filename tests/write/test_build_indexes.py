"""Scalar indexes that Pennon builds, with pylance as the judge."""

import json
import random
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa
import pytest
from lance import LanceOperation
from lance.file import LanceFileReader

import golden
import pennon
from support import write_table
from support.command import message_of
from support.commits import files_of, operations, rows
from support.tables.manifests import manifest_path

MARK = b"\xaa\x86\x0e\x00"  # field 28773 of an index's entry, empty
NAN, INF = float("nan"), float("inf")
FLOATS = [NAN, -NAN, -INF, INF, -0.0, 0.0, -1.5, 0.25, 1.0]
WORDS = ["", "a", "a\0", "abcdefg", "abcdefg\0", "abcdefgh", "z" * 40, "z" * 40 + "a", "é"]
SIGNED = [-128, -1, 0, 1, 127]
TYPES = {
    "bool": (pa.bool_(), [False, True], "c = true"),
    "int8": (pa.int8(), SIGNED, "c < 0"),
    "int16": (pa.int16(), SIGNED, "c >= 0"),
    "int32": (pa.int32(), SIGNED, "c IN (-1, 127)"),
    "int64": (pa.int64(), [-(2**63), 2**63 - 1, *SIGNED], "c > 0"),
    "uint8": (pa.uint8(), [0, 1, 128, 255], "c > 127"),
    "uint64": (pa.uint64(), [0, 1, 2**63, 2**64 - 1], "c > 1"),
    "float16": (pa.float16(), [np.float16(x) for x in FLOATS], "c IS NULL"),
    "float32": (pa.float32(), FLOATS, "c < 0.25"),
    "float64": (pa.float64(), FLOATS, "c >= 0.25"),
    "decimal128": (pa.decimal128(30, 2), [Decimal(n) * 10**20 for n in SIGNED], "c IS NULL"),
    "decimal256": (pa.decimal256(60, 0), [Decimal(n * 10**50) for n in SIGNED], "c IS NULL"),
    "date32": (pa.date32(), SIGNED, "c < date '1970-01-01'"),
    "date64": (pa.date64(), [n * 86400000 for n in SIGNED], "c IS NULL"),
    "time32": (pa.time32("s"), [0, 1, 86399], "c IS NULL"),
    "time64": (pa.time64("us"), [0, 1, 86399], "c IS NULL"),
    "timestamp": (pa.timestamp("us", "Asia/Tokyo"), SIGNED, "c IS NULL"),
    "duration": (pa.duration("ms"), SIGNED, "c IS NULL"),
    "string": (pa.string(), WORDS, "c > 'abcdefg'"),
    "large_string": (pa.large_string(), WORDS, "c = ''"),
    "binary": (pa.binary(), [b"", b"\0", b"\xff", b"\x80a"], "c = X'ff'"),
    "large_binary": (pa.large_binary(), [b"", b"\0", b"\xff", b"\x80a"], "c IS NULL"),
    "fixed_binary": (
        pa.binary(2),
        [b"\0\1", b"\1\0", b"\xff\0"],
        "c = arrow_cast(X'ff00', 'FixedSizeBinary(2)')",
    ),
    "json": (pa.json_(), ["1", '"a"', '{"a":[]}'], "c IS NULL"),
}


def draw(values, count, seed=0):
    return random.Random(seed).choices([*values, None], k=count)


def through_index(uri, condition):
    """The ids that pylance finds with an index, which its plan uses and which changes nothing."""
    theirs = lance.dataset(uri)
    scanner = theirs.scanner(columns=["id"], filter=condition)
    assert "]@" in scanner.explain_plan()  # as in [c = 1]@c_idx
    found = sorted(scanner.to_table()["id"].to_pylist())
    scanned = theirs.to_table(columns=["id"], filter=condition, use_scalar_index=False)
    assert found == sorted(scanned["id"].to_pylist())
    return found


def check(uri, condition):
    """Both readers give the same rows, and ours finds no fault in any index."""
    ours = pennon.open(uri)
    found = through_index(uri, condition)
    assert sorted(ours.scan(["id"], filter=condition).to_arrow()["id"].to_pylist()) == found
    assert not ours.verify() and not any(index["problem"] for index in ours.indexes())
    return found


def segments_of(uri, name):
    (index,) = (index for index in lance.dataset(uri).describe_indices() if index.name == name)
    return index.segments


def stored(uri, name, file, columns):
    """Some columns of an index's file, as IPC bytes can compare NaNs."""
    (segment,) = segments_of(uri, name)
    table = LanceFileReader(f"{uri}/_indices/{segment.uuid}/{file}").read_all().to_table()
    arrays = [table[column].combine_chunks() for column in columns]
    return [(a.type, bits_of(a).to_pylist()) for a in arrays]


def bits_of(array):
    if not pa.types.is_floating(array.type) and not pa.types.is_temporal(array.type):
        return array
    return array.view(pa.type_for_alias(f"uint{array.type.bit_width}"))


@pytest.mark.parametrize("name", TYPES)
def test_each_type_is_stored_as_pylance_stores_it(tmp_path, name):
    kind, values, condition = TYPES[name]
    data = pa.table({"id": range(90), "c": pa.array(draw(values, 90), kind)})
    table = pennon.write(data, tmp_path, max_rows_per_file=40, stable_row_ids=len(name) % 2 == 0)
    lance.dataset(tmp_path).delete("id % 7 = 3")
    zones = ["min", "max", "null_count", "nan_count", "negative_nan_count", "fragment_id"]
    if name == "fixed_binary":  # for which pylance stores no bounds
        zones = zones[2:]
    files = {
        "BTREE": {"page_data.lance": ["values"], "page_lookup.lance": ["min", "max", "null_count"]},
        "BITMAP": {"bitmap_page_lookup.lance": ["keys"]},
        "ZONEMAP": {"zonemap.lance": zones},
    }
    for index, contents in files.items():
        table.refresh().create_index("c", index, replace=True)
        assert through_index(tmp_path, condition)
        assert not table.refresh().verify()
        ours = [stored(tmp_path, "c_idx", *file) for file in contents.items()]
        table.refresh().drop_index("c_idx")
        lance.dataset(tmp_path).create_scalar_index("c", index)
        assert ours == [stored(tmp_path, "c_idx", *file) for file in contents.items()]


@pytest.mark.parametrize("name", ["bool", "int8", "float64", "decimal128", "date32", "binary"])
def test_labels_of_other_types_are_stored_as_pylance_stores_them(tmp_path, name):
    kind, values, _ = TYPES[name]
    lists = [draw(values, i % 4, i) for i in range(40)]
    table = pennon.write({"c": pa.array(lists, pa.large_list(kind))}, tmp_path)
    assert not table.create_index("c", "LABEL_LIST").verify()
    ours = stored(tmp_path, "c_idx", "bitmap_page_lookup.lance", ["keys"])
    lance.dataset(tmp_path).create_scalar_index("c", "LABEL_LIST")
    assert ours == stored(tmp_path, "c_idx", "bitmap_page_lookup.lance", ["keys"])


@pytest.mark.parametrize(
    "values",
    [
        pa.nulls(3),
        pa.array([[1], None, []]),
        pa.array([{"a": 1}, None, {"a": None}]),
        pa.array([[1.0], None, [2.0]], pa.list_(pa.float32(), 1)),
        pa.array(["a", None, "b"]).dictionary_encode(),
    ],
    ids=lambda values: str(values.type),
)
def test_a_zone_map_counts_the_nulls_of_a_type_without_an_order(tmp_path, values):
    data = pa.table({"id": range(3), "c": values})
    pennon.write(data, tmp_path).create_index("c", "ZONEMAP", rows_per_zone=1)
    assert 1 in through_index(tmp_path, "c IS NULL")
    if pa.types.is_dictionary(values.type):
        assert lance.dataset(tmp_path).to_table(filter="c = 'b'")["id"].to_pylist() == [2]


def mixed(first, count):
    ids = range(first, first + count)
    return pa.table(
        {
            "id": ids,
            "word": pa.array(draw(WORDS, count, first), pa.string()),
            "tags": [None if i % 9 == 0 else draw("abc", i % 4, i) for i in ids],
            "box": [None if i % 5 == 0 else {"size": i % 11 or None, "other": "x"} for i in ids],
        }
    )


MIXED = {
    "id": ("ZONEMAP", {"rows_per_zone": 16}, ["id BETWEEN 40 AND 130"]),
    "word": ("BITMAP", {}, ["word = 'a'", "word IS NULL", "word != 'a'"]),
    "tags": ("LABEL_LIST", {}, ["array_has_all(tags, ['a', 'b'])", "NOT array_has(tags, 'a')"]),
    "box.size": ("BTREE", {"zone_size": 7}, ["box.size IS NULL", "box.size > 8", "box.size = 1"]),
}


def index_all(table):
    for column, (kind, settings, _) in MIXED.items():
        table = table.create_index(column, kind, **settings)
    return table


def check_all(uri):
    """pylance's compaction takes the fragments out of a zone map."""
    used = {index["columns"] for index in pennon.open(uri).indexes() if index["indexed_rows"]}
    assert used >= MIXED.keys() - {"id"}
    for column in used:
        for condition in MIXED[column][2]:
            check(uri, condition)


@pytest.mark.parametrize(("stable", "file_format"), [(False, "2.1"), (True, "2.2")])
def test_pylance_maintains_our_indexes_and_we_its(tmp_path, stable, file_format):
    options = {"file_format": file_format, "max_rows_per_file": 50}
    write_table(tmp_path, mixed(0, 120), enable_stable_row_ids=stable, **options)
    assert operations(index_all(pennon.open(tmp_path)))[-1] == "create_index"
    for step in (
        lambda theirs: theirs.insert(mixed(120, 30)),
        lambda theirs: theirs.optimize.optimize_indices(),
        lambda theirs: theirs.delete("id % 4 = 1"),
        lambda theirs: theirs.update({"word": "'a'"}, "id % 10 = 2"),
        lambda theirs: theirs.optimize.compact_files(),
    ):
        step(lance.dataset(tmp_path))
        check_all(tmp_path)
    lance.dataset(tmp_path).insert(mixed(150, 30))
    table = pennon.open(tmp_path).update_indexes()
    assert {(index["segments"], index["unindexed_rows"]) for index in table.indexes()} == {(1, 0)}
    check_all(tmp_path)
    assert table.update_indexes().version == table.version


@pytest.mark.parametrize("file_format", ["0.1", "2.0"])
def test_a_table_of_an_older_format(tmp_path, file_format):
    write_table(tmp_path, rows(*range(50)), file_format=file_format)
    pennon.open(tmp_path).create_index("twice", "BTREE")
    assert check(tmp_path, "twice < 5") == [0, 1, 2]


def test_our_index_is_trusted_in_a_table_that_an_old_release_wrote(tmp_path):
    lance.write_dataset(mixed(0, 9000), tmp_path)
    first = manifest_path(tmp_path, 1)
    release = lance.__version__.encode()
    first.write_bytes(first.read_bytes().replace(release, b"5.0.".ljust(len(release), b"0")))
    table = pennon.open(tmp_path).create_index("word", "BITMAP")
    assert MARK in manifest_path(tmp_path, 2).read_bytes()
    assert decodes_no_text(table)
    lance.dataset(tmp_path).update_config({"a": "b"})
    assert MARK not in manifest_path(tmp_path, 3).read_bytes()
    assert decodes_no_text(table.refresh())


def decodes_no_text(table):
    """Rows that an index finds are tested again unless it is trusted."""
    query = table.aggregate(["count(*)"], "word = 'a'")
    return query.to_arrow()[0][0].as_py() > 500 > query.counters["rows_decoded"]


def test_values_too_large_for_one_batch(tmp_path):
    texts = ["x" * (3 << 20) + str(i % 5) for i in range(7)]
    table = pennon.write({"id": range(7), "text": texts}, tmp_path)
    for kind in "BTREE", "BITMAP", "ZONEMAP":
        table = table.create_index("text", kind, replace=True)
        assert through_index(tmp_path, "text > 'x'") == list(range(7)) and not table.verify()


def test_an_index_of_no_rows_is_filled_later_and_keeps_its_settings(tmp_path):
    table = index_all(pennon.write(mixed(0, 20).slice(0, 0), tmp_path))
    table = table.append(mixed(0, 70))
    for condition in (conditions[0] for _, _, conditions in MIXED.values()):
        assert lance.dataset(tmp_path).count_rows(condition) == table.count_rows(condition) > 0
    table.update_indexes()
    check_all(tmp_path)
    ((_, starts),) = stored(tmp_path, "id_idx", "zonemap.lance", ["zone_start"])
    ((_, pages),) = stored(tmp_path, "box.size_idx", "page_lookup.lance", ["page_idx"])
    assert (starts, pages) == ([0, 16, 32, 48, 64], list(range(10)))


def rewrite_in_place(uri, fragment, changed):
    theirs = lance.dataset(uri)
    updated, fields = theirs.get_fragment(fragment).update_columns(changed, left_on="id")
    change = LanceOperation.Update(updated_fragments=[updated], fields_modified=fields)
    lance.LanceDataset.commit(theirs, change, read_version=theirs.version)


@pytest.mark.parametrize("stable", [False, True])
@pytest.mark.parametrize("kind", ["BTREE", "BITMAP", "ZONEMAP"])
def test_a_large_segment_stays_and_its_stale_entries_never_return(tmp_path, kind, stable):
    def some(first, count):
        ids = np.arange(first, first + count)
        return pa.table({"id": ids, "c": np.where(ids < 10, ids, 1000 + ids // 5000)})

    table = pennon.write(some(0, 10), tmp_path, stable_row_ids=stable).append(some(10, 110_000))
    table = table.create_index("c", kind)
    (large,) = segments_of(tmp_path, "c_idx")
    rewrite_in_place(tmp_path, 0, pa.table({"id": [1], "c": [-1]}))

    def check_keys():
        assert (check(tmp_path, "c = 1"), check(tmp_path, "c < 3")) == ([], [0, 1, 2])
        assert (
            lance.dataset(tmp_path).count_rows("c != -1") == pennon.open(tmp_path).count_rows() - 1
        )

    for first in 200_000, 200_010:
        table = table.append(some(first, 10)).update_indexes()
        assert [(i["segments"], i["unindexed_rows"]) for i in table.indexes()] == [(2, 0)]
        assert large.uuid in {segment.uuid for segment in segments_of(tmp_path, "c_idx")}
        check_keys()
    lance.dataset(tmp_path).optimize.compact_files()
    check_keys()
    lance.dataset(tmp_path).optimize.optimize_indices(num_indices_to_merge=9)
    check_keys()
    table = table.append(some(300_000, 30_000)).update_indexes()
    assert [(i["segments"], i["unindexed_rows"]) for i in table.indexes()] == [(1, 0)]
    check_keys()


def test_an_index_that_we_cannot_update_is_left_with_a_warning(tmp_path, cli):
    table = pennon.write(mixed(0, 30), tmp_path).create_index("id", "BTREE")
    lance.dataset(tmp_path).create_scalar_index("word", "NGRAM")
    before = segments_of(tmp_path, "word_idx")[0].uuid
    with pytest.warns(UserWarning, match="'word_idx' was not updated: .* no NGRAM"):
        table = table.append(mixed(30, 5)).update_indexes()
    assert [index["unindexed_rows"] for index in table.indexes()] == [0, 5]
    assert segments_of(tmp_path, "word_idx")[0].uuid == before
    result = cli("index", "update", tmp_path)
    assert "'word_idx' was not updated" in result.stderr and "updated no index" in result.stdout
    assert [index["name"] for index in table.drop_index("word_idx").indexes()] == ["id_idx"]


@pytest.mark.parametrize(
    ("column", "kind", "options", "message"),
    [
        ("id", "BITMAP", {}, "already a BTREE index named 'id_idx'"),
        ("word", "TREE", {}, "no index of the type 'TREE'; its types are BTREE, BITMAP"),
        ("word", "BTREE", {"zone": 5}, "BTREE has no setting 'zone'; it has zone_size"),
        ("word", "BITMAP", {"zone_size": 5}, "no setting 'zone_size'; it has none"),
        ("word", "BTREE", {"zone_size": 0}, "zone_size must be a whole number from 1 to"),
        ("word", "ZONEMAP", {"rows_per_zone": 2.5}, "rows_per_zone must be .* not '2.5'"),
        ("tags", "BTREE", {}, "BTREE needs a number, .* 'tags' is list"),
        ("word", "LABEL_LIST", {}, "LABEL_LIST needs a list"),
        ("wrod", "BTREE", {}, "wrod"),
        ("_rowid", "BTREE", {}, "metadata column"),
        ("word", "BTREE", {"name": ""}, "not empty"),
        ("word", "BTREE", {"name": "__lance_frag_reuse"}, "must not start with __lance"),
    ],
)
def test_a_wrong_request_changes_nothing(tmp_path, column, kind, options, message):
    table = pennon.write(mixed(0, 30), tmp_path).create_index("id", "btree")
    before = files_of(tmp_path)
    with pytest.raises(pennon.Error, match=message):
        table.create_index(column, kind, **options)
    assert files_of(tmp_path) == before


def test_older_versions_and_other_branches_keep_their_indexes(tmp_path):
    first = pennon.write(rows(1, 2), tmp_path).create_index("id", "BTREE")
    branch = first.create_branch("trial").append(rows(3)).update_indexes()
    with pytest.raises(pennon.NotFoundError, match="no index named 'id'; the table has 'id_idx'"):
        first.drop_index("id")
    assert first.drop_index("id_idx").indexes() == []
    assert [t.indexes()[0]["indexed_rows"] for t in (first, branch)] == [2, 3]
    assert not first.verify() and not branch.verify()
    assert lance.dataset(tmp_path).checkout_version(("trial", None)).count_rows("id > 1") == 2
    with pytest.raises(pennon.InvalidArgumentError, match="pinned to version 2"):
        pennon.open(tmp_path, version=2).create_index("twice", "BTREE")


BUILD = """
import sys, pennon
pennon.configure(threads=int(sys.argv[2]), memory=int(sys.argv[3]))
table = pennon.open(sys.argv[1])
for column, kind in ("number", "BTREE"), ("word", "BTREE"), ("tags", "LABEL_LIST"):
    table = table.create_index(column, kind, replace=True)
"""


def test_the_files_do_not_depend_on_threads_or_on_spilling(tmp_path):
    numbers = np.random.default_rng(0).integers(-5000, 5000, 90_000)
    words = pa.array(numbers).cast(pa.string())
    data = {
        "id": np.arange(len(numbers)),
        "number": pa.array(numbers, mask=numbers % 9 == 0),
        "word": words,
        "tags": pa.ListArray.from_arrays(np.arange(len(numbers) + 1, dtype="i4") // 3 * 3, words),
    }
    pennon.write(data, tmp_path, max_rows_per_file=7000)
    files = [
        ("number_idx", "page_data.lance", ["values", "ids"]),
        ("word_idx", "page_data.lance", ["values", "ids"]),
        ("tags_idx", "bitmap_page_lookup.lance", ["keys", "bitmaps"]),
    ]
    results = []
    for threads, memory in (1, 1 << 28), (5, 1 << 20):
        subprocess.run(
            [sys.executable, "-c", BUILD, tmp_path, str(threads), str(memory)], check=True
        )
        results.append([stored(tmp_path, *file) for file in files])
    assert results[0] == results[1]
    assert check(tmp_path, "word = '77'") == check(tmp_path, "number = 77") != []


def test_the_command(tmp_path, cli):
    table = pennon.write(rows(1, 2, 3), tmp_path)
    create = ("index", "create", tmp_path, "--column", "id", "--type")
    assert cli(*create, "BTREE").stdout == "built the index; the table is at version 2\n"
    assert "ask to replace" in message_of(cli(*create, "ZONEMAP", status=2))
    cli(*create, "ZONEMAP", "--replace", "--setting", "rows_per_zone=2")
    assert stored(tmp_path, "id_idx", "zonemap.lance", ["zone_length"])[0][1] == [2, 1]
    table.append(rows(4))
    assert json.loads(cli("index", "update", tmp_path, "--format", "json").stdout) == {"version": 5}
    assert check(tmp_path, "id > 2") == [3, 4]
    cli("index", "delete", tmp_path, "id_idx")
    assert table.refresh().indexes() == []
    assert len(list(Path(tmp_path, "_indices").iterdir())) == 3


def test_the_indexes_of_the_golden_table_stay_in_use():
    table = pennon.open(golden.INDEXED)
    for condition, kind, ids in [
        ("id < 3", "BTREE", [0, 2]),
        ("owner.name = 'n1'", "BITMAP", [5, 17, 21, 25]),
        ("day = '2024-03-05'", "ZONEMAP", [4]),
    ]:
        query = table.scan(["id"], filter=condition)
        assert kind in query.explain()
        assert query.to_arrow()["id"].to_pylist() == ids
    query = table.nearest("vector", [13, 1], 1, columns=["id"])
    assert query.to_arrow()["id"].to_pylist() == [12]
    assert query.counters["partitions_probed"]
