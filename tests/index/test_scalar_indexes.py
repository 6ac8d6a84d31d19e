"""Scalar indexes: that they are used, when they are not, and what users see of them."""

import json
import random
import shutil

import lance
import numpy as np
import pyarrow as pa
import pytest
from lance.file import LanceFileReader, LanceFileWriter
from lance.indices import IndexConfig

import pennon
from support import assert_tables_equal, write_table
from support.remote.folder_store import site_in
from support.remote.loopback import Server
from support.tables.manifests import manifest_path

ROWS, FRAGMENT_ROWS = 120_000, 30_000
# The column of each kind's index, and a filter that ids 50,000 to 50,099 pass.
KINDS = {
    "BTREE": ("key", "key BETWEEN 150000 AND 150297"),
    "BITMAP": ("batch", "batch = 'b500'"),
    "LABEL_LIST": ("tags", "array_has(tags, 500)"),
    "ZONEMAP": ("moment", "moment >= 50000 AND moment < 50100"),
}
WANTED = list(range(50_000, 50_100))


def make_rows(ids, like=None):
    """Rows whose indexed values are those of the ids in `like`."""
    values = np.asarray(ids if like is None else like)
    return pa.table(
        {
            "id": np.asarray(ids),
            "key": values * 3,
            "batch": pa.array(np.char.add("b", (values // 100).astype(str))),
            "tags": pa.ListArray.from_arrays(np.arange(len(values) + 1), values // 100),
            "moment": values.astype(np.float64),
            "vector": pa.FixedSizeListArray.from_arrays(np.repeat(values, 2).astype("f4"), 2),
        }
    )


def write_indexed(path, **options):
    write_table(path, make_rows(range(ROWS)), max_rows_per_file=FRAGMENT_ROWS, **options)
    for kind, (column, _) in KINDS.items():
        lance.dataset(path).create_scalar_index(column, kind)
    return path


@pytest.fixture(scope="module")
def indexed(tmp_path_factory):
    return write_indexed(tmp_path_factory.mktemp("indexed") / "t.lance")


@pytest.fixture(scope="module")
def with_stable_ids(tmp_path_factory):
    path = tmp_path_factory.mktemp("stable") / "t.lance"
    return write_indexed(path, enable_stable_row_ids=True)


def small_table(tmp_path, kind, **columns):
    path = tmp_path / "small.lance"
    rows = len(next(iter(columns.values())))
    write_table(path, pa.table(columns | {"id": range(rows)}))
    lance.dataset(path).create_scalar_index(next(iter(columns)), kind)
    return path


def ids_of(query):
    return query.to_arrow()["id"].to_pylist()


def found(path, condition, **options):
    """The ids, which a scan without indexes must agree with, and the query."""
    table = pennon.open(path)
    query = table.scan(["id"], filter=condition, **options)
    ids = ids_of(query)
    assert ids == ids_of(table.scan(["id"], filter=condition, use_index=False, **options))
    return ids, query


def merge(path, rows):
    lance.dataset(path).merge_insert("id").when_matched_update_all().use_index(False).execute(rows)


def untouched(_):
    return WANTED


def appended(path):
    write_table(path, make_rows([ROWS, ROWS + 1], like=[50_001, 7]), mode="append")
    return [*WANTED, ROWS]


def two_segments(path):
    write_table(path, make_rows(range(ROWS, 2 * ROWS), like=range(ROWS)), mode="append")
    lance.dataset(path).optimize.optimize_indices(num_indices_to_merge=0)
    assert {len(index.segments) for index in lance.dataset(path).describe_indices()} == {2}
    return [*WANTED, *(ROWS + i for i in WANTED)]


def deleted(path):
    lance.dataset(path).delete("id % 5 = 0")
    return [i for i in WANTED if i % 5]


def updated(path):
    merge(path, make_rows([50_000, 9], like=[9, 50_000]))
    return [9, *WANTED[1:]]


def updated_in_place(path):
    """The fragment of these two rows is then read in full."""
    changes = make_rows([ROWS, ROWS + 1], like=[7, 50_001]).drop_columns("vector")
    appended(path)
    lance.dataset(path).optimize.optimize_indices()
    merge(path, changes)
    return [*WANTED, ROWS + 1]


def updated_and_reindexed(path):
    updated_in_place(path)
    expected = updated(path)
    lance.dataset(path).optimize.optimize_indices(num_indices_to_merge=9)
    return [*expected, ROWS + 1]


def compacted(path, **options):
    expected = deleted(path)
    lance.dataset(path).optimize.compact_files(target_rows_per_fragment=50_000, **options)
    return expected


def compacted_with_reuse(path):
    return compacted(path, defer_index_remap=True)


HISTORIES = [untouched, appended, two_segments, deleted, updated, updated_in_place]
HISTORIES += [updated_and_reindexed, compacted]


@pytest.mark.parametrize(
    ("source", "history"),
    [("indexed", history) for history in [*HISTORIES, compacted_with_reuse]]
    + [("with_stable_ids", history) for history in HISTORIES],
)
def test_every_kind_reads_a_small_part_after_every_history(request, tmp_path, source, history):
    path = shutil.copytree(request.getfixturevalue(source), tmp_path / "t.lance")
    expected = history(path)
    for kind, (column, condition) in KINDS.items():
        ids, query = found(path, condition)
        assert sorted(ids) == expected, kind
        assert pennon.open(path).count_rows(condition) == len(expected)
        if kind == "ZONEMAP" and history in (compacted, compacted_with_reuse):
            continue  # its zones are those of fragments that are gone
        assert f"{column}_idx ({kind} on {column}): used" in query.explain()
        assert query.counters["rows_scanned"] < ROWS / 6, kind
        assert query.counters["rows_decoded"] < ROWS / 4, kind


@pytest.mark.parametrize("kind", ["BTREE", "BITMAP"])
def test_an_exact_index_counts_without_the_data(indexed, tmp_path, kind):
    path = shutil.copytree(indexed, tmp_path / "t.lance")
    shutil.rmtree(path / "data")
    assert pennon.open(path).count_rows(KINDS[kind][1]) == len(WANTED)
    with pytest.raises(pennon.Error):
        pennon.open(path).count_rows(KINDS[kind][1], use_index=False)


def test_rows_that_a_label_list_names_are_tested(indexed):
    """pylance 4.0 can leave a row's former labels in an index that looks like any other."""
    scan = pennon.open(indexed).scan([], filter=KINDS["LABEL_LIST"][1])
    assert scan.to_arrow().num_rows == len(WANTED)
    assert "(LABEL_LIST on" in scan.explain()
    assert scan.counters["rows_decoded"] >= len(WANTED)


def test_a_point_lookup_reads_one_page_once_and_one_row(indexed, tmp_path):
    path = shutil.copytree(indexed, tmp_path / "t.lance")
    first, again = (pennon.open(path).scan([], filter=f"key = {key}") for key in (300, 303))
    assert first.to_arrow().num_rows == again.to_arrow().num_rows == 1
    assert first.counters["rows_scanned"] == again.counters["rows_scanned"] == 1
    (pages,) = path.glob("_indices/*/page_data.lance")
    assert 0 < first.counters["bytes_read"] < pages.stat().st_size / 4
    assert again.counters["bytes_read"] == 0


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("key IN (3, 150000, 359997, 4)", [1, 50_000, 119_999]),
        ("key = 3 OR batch = 'b1199'", [1, *range(119_900, ROWS)]),
        ("key < 150006 AND array_has_any(tags, [500, 900])", [50_000, 50_001]),
        ("NOT (key != 6 AND (moment < 70000 OR moment > 70000))", [2, 70_000]),
        ("batch LIKE 'b119%' AND id % 500 = 0", [119_000, 119_500]),
        ("array_has_all(tags, [7, 8])", []),
        ("key IS NULL OR moment IS NULL OR key > 1e30", []),
        ("key < 5.5 AND 10 / key > 1", [1]),
    ],
)
def test_conditions_combine_across_indexes(indexed, condition, expected):
    ids, query = found(indexed, condition)
    assert ids == expected
    assert query.counters["rows_scanned"] < ROWS / 8


@pytest.mark.parametrize(
    ("condition", "reason"),
    [
        ("key > 1000", "a scan is cheaper"),
        ("batch != 'b7'", "a scan is cheaper"),
        ("key = 3 OR id = 9", "it would not narrow this filter"),
        ("NOT array_has(tags, 7)", "it would not narrow this filter"),
    ],
)
def test_the_table_is_scanned_where_an_index_does_not_pay(indexed, condition, reason):
    _, query = found(indexed, condition)
    assert f"not used: {reason}" in query.explain()
    assert query.counters["rows_scanned"] == ROWS


@pytest.mark.parametrize("kind", KINDS)
def test_a_prefilter_uses_the_index(indexed, kind):
    search = pennon.open(indexed).nearest("vector", [0, 0], 5, prefilter=KINDS[kind][1])
    assert ids_of(search) == WANTED[:5]
    assert search.counters["rows_decoded"] < ROWS / 4
    assert f"({kind} on {KINDS[kind][0]}): used" in search.explain()
    assert ids_of(pennon.Plan.from_json(search.plan(splits=4).to_json()).execute()) == WANTED[:5]


def test_an_indexed_search_with_an_indexed_prefilter(indexed, tmp_path):
    path = shutil.copytree(indexed, tmp_path / "t.lance")
    centroids = np.array([[0, 0], [ROWS, ROWS]], np.float32)
    lance.dataset(path).create_index(
        "vector", "IVF_FLAT", num_partitions=2, ivf_centroids=centroids
    )
    for condition in ("batch = 'b500'", "key BETWEEN 150000 AND 159000"):
        search = pennon.open(path).nearest("vector", [0, 0], 5, prefilter=condition)
        assert ids_of(search) == WANTED[:5]
        assert search.counters["rows_decoded"] < ROWS / 8
        assert "): used" in search.explain()
        assert "IVF_FLAT" in search.explain()
        assert ids_of(pennon.Plan.from_json(search.plan().to_json()).execute()) == WANTED[:5]


@pytest.mark.parametrize("kind", ["BTREE", "BITMAP"])
def test_a_remote_count_fetches_no_data(indexed, kind):
    with Server(site_in(indexed.parent)) as server:
        uri = f"{server.url}/{indexed.name}"
        table = pennon.open(uri, storage_options={"allow_http": "true"})
        assert table.count_rows(KINDS[kind][1]) == len(WANTED)
        assert not [request for request in server.requests if "/data/" in request.path]
        assert ids_of(table.scan(["id"], filter=KINDS[kind][1])) == WANTED


@pytest.mark.parametrize("kind", KINDS)
def test_splits_hold_only_what_the_index_leaves(indexed, kind):
    scan = pennon.open(indexed).scan(["id"], filter=KINDS[kind][1])
    text = scan.plan(splits=4).to_json()
    pieces = [piece for split in json.loads(text)["splits"] for piece in split["fragments"]]
    assert {piece["id"] for piece in pieces} == {1}
    assert sum(piece["count"] for piece in pieces) == (8192 if kind == "ZONEMAP" else 100)
    assert ids_of(pennon.Plan.from_json(text).execute()) == WANTED
    (whole,) = json.loads(scan.plan(whole_fragments=True).to_json())["splits"]
    assert whole["fragments"] == [{"id": 1, "first": 0, "count": FRAGMENT_ROWS}]


def test_a_cold_process_makes_the_same_plan(indexed, cli):
    condition = KINDS["BTREE"][1]
    warm = pennon.open(indexed).scan(filter=condition).plan(splits=2).to_json()
    assert cli("plan", indexed, "--filter", condition, "--splits", 2).stdout.strip() == warm.strip()
    assert len(pennon.open(indexed).scan(filter="key = 1").plan().splits) == 0


def test_indexes_can_be_turned_off(indexed, cli):
    scan = pennon.open(indexed).scan(["id"], filter="key = 6", use_index=False)
    text = scan.plan().to_json()
    assert json.loads(text)["use_index"] is False
    assert "turned off" in scan.explain()
    for query in (scan, pennon.Plan.from_json(text).execute()):
        assert ids_of(query) == [2]
        assert query.counters["rows_scanned"] == ROWS
    assert "key_idx" in cli("scan", indexed, "--filter", "key = 6", "--explain").stdout
    assert cli("count", indexed, "--filter", "key = 6", "--no-index").stdout == "1\n"
    options = ("--filter", "key = 6", "--columns", "id", "--no-index")
    assert cli("plan", indexed, *options).stdout.strip() == text.strip()


@pytest.mark.parametrize("kind", ["BTREE", "BITMAP"])
@pytest.mark.parametrize(
    ("values", "condition", "expected"),
    [
        ([True, False, None], "NOT x", [1]),
        ([1, 5, None], "x != 7", [0, 1]),
        ([1, 5, None], "x NOT IN (1, NULL)", []),
        ([1, 5, None], "x IS DISTINCT FROM 1", [1, 2]),
        ([-float("nan"), -0.0, 0.0, 1.0, float("nan")], "x = 0", [1, 2]),
        ([-float("nan"), -0.0, 0.0, 1.0], "x > 0", [0, 3]),
        ([b"a", b"\xff", None], "x > X'61'", [1]),
    ],
)
def test_nulls_and_nans_keep_their_meaning(tmp_path, kind, values, condition, expected):
    ids, query = found(small_table(tmp_path, kind, x=values), condition)
    assert ids == expected
    assert "): used" in query.explain()


@pytest.mark.parametrize("kind", ["BTREE", "BITMAP"])
def test_the_limit_counts_rows_that_pass_the_whole_filter(tmp_path, kind):
    path = small_table(tmp_path, kind, x=[1] * 200 + [2] * 100)
    ids, query = found(path, "x = 1 AND id >= 150", limit=10)
    assert ids == list(range(150, 160))
    assert "): used" in query.explain()


def test_an_index_of_another_kind_is_skipped(tmp_path):
    ids, query = found(small_table(tmp_path, "FM", x=["four", "five", "six"]), "x = 'five'")
    assert ids == [1]
    assert "on x): skipped: this kind of index is not read" in query.explain()


def relabel(path, version):
    """Gives a new table's one index, which is of version 1, another version."""
    manifest = manifest_path(path, 2)
    stored = manifest.read_bytes()
    assert b"\x38\x01\x40" in stored  # field 7, the version, and the start of field 8
    manifest.write_bytes(stored.replace(b"\x38\x01\x40", bytes([0x38, version, 0x40])))


@pytest.mark.parametrize("kind", ["BTREE", "BITMAP"])
def test_an_index_that_names_rows_by_their_stable_ids(tmp_path, kind):
    """In a table's first fragment, ids and addresses are the same."""
    path = tmp_path / "t.lance"
    rows = pa.table({"id": range(1000), "x": [i // 2 for i in range(1000)]})
    write_table(path, rows, enable_stable_row_ids=True)
    lance.dataset(path).create_scalar_index("x", kind)
    relabel(path, 0)
    lance.dataset(path).delete("id < 300 OR id = 801")
    lance.dataset(path).optimize.compact_files()
    assert [fragment.fragment_id for fragment in lance.dataset(path).get_fragments()] == [1]
    ids, query = found(path, "x = 400")
    assert ids == [800]
    assert query.counters["rows_scanned"] == 1


def test_an_index_of_a_later_version_is_skipped(tmp_path):
    path = small_table(tmp_path, "ZONEMAP", x=[4, 5, 6])
    relabel(path, 9)
    ids, query = found(path, "x = 5")
    assert ids == [1]
    assert "skipped: its version is too new" in query.explain()


def test_missing_index_files_leave_the_answer_right(indexed, tmp_path):
    path = shutil.copytree(indexed, tmp_path / "t.lance", ignore=shutil.ignore_patterns("_indices"))
    for _, condition in KINDS.values():
        ids, query = found(path, condition)
        assert ids == WANTED
        assert "skipped: " in query.explain()


def rewrite_index_file(path, name, change):
    """Also hides the sizes that the manifest records, by giving the file another name there."""
    (file,) = path.glob(f"_indices/*/{name}")
    reader = LanceFileReader(str(file))
    rows = change(reader.read_all().to_table())
    metadata = reader.metadata().schema.metadata or {}
    with LanceFileWriter(str(file), rows.schema) as writer:
        writer.write_batch(rows)
        for key, value in metadata.items():
            writer.add_schema_metadata(key.decode(), value.decode())
    manifest = manifest_path(path, 2)
    manifest.write_bytes(manifest.read_bytes().replace(name.encode(), name.upper().encode()))


def replacing(name, values):
    def change(rows):
        column = pa.array(values, rows.schema.field(name).type)
        return rows.set_column(rows.schema.get_field_index(name), name, column)

    return change


SMALL_PAGES = IndexConfig("btree", {"zone_size": 4})
BITMAPS = "bitmap_page_lookup.lance"


@pytest.mark.parametrize(
    ("kind", "file", "change", "problem"),
    [
        (SMALL_PAGES, "page_data.lance", lambda rows: rows.slice(1), "do not agree with the table"),
        (
            SMALL_PAGES,
            "page_data.lance",
            lambda rows: rows.take([1, 2, 3, 4, 5, 6, 7, 7]),
            "not where its summary",
        ),
        (
            SMALL_PAGES,
            "page_data.lance",
            lambda rows: rows.take([*range(8), 7]),
            "not where its summary",
        ),
        (SMALL_PAGES, "page_data.lance", replacing("ids", [99] * 8), "names row 99"),
        (SMALL_PAGES, "page_lookup.lance", replacing("min", [4, 0]), "out of order"),
        (SMALL_PAGES, "page_lookup.lance", lambda rows: rows.drop_columns("max"), "no column"),
        ("BITMAP", BITMAPS, replacing("bitmaps", [b"\xff" * 13] * 8), "cut short"),
        ("ZONEMAP", "zonemap.lance", replacing("zone_length", [9]), "do not fit fragment 0"),
        ("BITMAP", BITMAPS, replacing("bitmaps", [None] * 8), "cut short"),
    ],
)
def test_an_index_that_contradicts_itself_is_skipped(tmp_path, kind, file, change, problem):
    path = small_table(tmp_path, kind, x=range(8))
    rewrite_index_file(path, file, change)
    ids, query = found(path, "x = 4")
    assert ids == [4]
    assert problem in query.explain()


def test_an_early_writers_leftover_key_finds_no_row(tmp_path):
    path = small_table(tmp_path, "BTREE", x=[1, 9])
    stale = pa.table({"values": [1, 5, 9], "ids": pa.array([0, 1, 1], pa.uint64())})
    rewrite_index_file(path, "page_data.lance", lambda _: stale)
    rewrite_index_file(path, "page_lookup.lance", lambda rows: rows)
    ids, query = found(path, "x <= 5")
    assert ids == [0]
    assert "): used" in query.explain()


@pytest.mark.parametrize("kind", ["BTREE", "BITMAP", "ZONEMAP"])
def test_damaged_index_bytes_yield_only_rows_of_the_table(tmp_path, kind):
    """Index files have no checksums, so some damage can only show as other rows."""
    source = small_table(tmp_path, kind, x=[f"v{i % 7}" for i in range(50)])
    choose = random.Random(1)
    for attempt in range(60):
        path = shutil.copytree(source, tmp_path / f"{attempt}.lance")
        file = choose.choice(sorted(path.glob("_indices/*/*"), key=lambda file: file.name))
        damaged = bytearray(file.read_bytes())
        for _ in range(3):
            damaged[choose.randrange(len(damaged))] = choose.randrange(256)
        file.write_bytes(damaged)
        ids = ids_of(pennon.open(path).scan(filter="x >= 'v5'"))
        assert ids == sorted(set(ids) & set(range(50)))


def test_a_column_added_later_is_indexed_too(indexed, tmp_path):
    path = shutil.copytree(indexed, tmp_path / "t.lance")
    lance.dataset(path).add_columns({"twice": "id * 2"})
    lance.dataset(path).create_scalar_index("twice", "BTREE")
    query = pennon.open(path).scan(["id", "key"], filter="twice = 14")
    assert_tables_equal(query, pa.table({"id": [7], "key": [21]}))
    assert query.counters["rows_scanned"] == 1
