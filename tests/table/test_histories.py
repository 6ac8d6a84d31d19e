"""Tables after each kind of change, in each format."""

import lance
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import pennon
from support import assert_tables_equal, write_table

LINEAGE = ["_rowid", "_row_created_at_version", "_row_last_updated_at_version"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.lance"


@pytest.fixture(params=["2.0", "2.1", "2.2"])
def file_format(request):
    return request.param


def items(start, stop):
    ids = range(start, stop)
    names = [None if i % 5 == 0 else f"item {i}" for i in ids]
    return pa.table({"id": pa.array(ids, pa.int64()), "name": pa.array(names, pa.string())})


def assert_reads(path, expected, **pin):
    """By scan, by range and by take."""
    dataset = pennon.open(path, **pin)
    count = expected.num_rows
    assert dataset.count_rows() == count
    assert_tables_equal(dataset.scan(), expected)
    assert_tables_equal(dataset.scan(offset=count // 3, limit=9), expected.slice(count // 3, 9))
    positions = pa.array(range(count - 1, -1, -3), pa.int64())
    assert_tables_equal(dataset.take(positions.to_pylist()), expected.take(positions))
    assert dataset.verify() == []


def assert_metadata_columns(path, columns):
    columns = ["id", "_rowaddr", "_rowoffset", *columns]
    expected = lance.dataset(path).to_table(columns=columns)
    dataset = pennon.open(path)
    assert_tables_equal(dataset.scan(columns), expected)
    assert_tables_equal(
        dataset.scan(columns, filter="id % 7 = 3"),
        expected.filter(pa.array([i % 7 == 3 for i in expected["id"].to_pylist()])),
    )
    fragments = [address >> 32 for address in expected["_rowaddr"].to_pylist()]
    assert dataset.scan(["_fragid"]).to_arrow()["_fragid"].to_pylist() == fragments
    backwards = expected[::-1]
    row_ids = backwards["_rowid"].to_pylist()
    assert_tables_equal(dataset.take(row_ids=row_ids, columns=columns), backwards)


def test_every_offset_and_limit_over_deletions(path):
    written = write_table(path, items(0, 15), max_rows_per_file=5)
    written.delete("id IN (0, 3, 4, 5, 6, 14)")
    live = [1, 2, 7, 8, 9, 10, 11, 12, 13]
    dataset = pennon.open(path)
    for offset in range(len(live) + 2):
        for limit in range(len(live) + 2):
            got = pa.table(dataset.scan(["id"], offset=offset, limit=limit))
            assert got["id"].to_pylist() == live[offset : offset + limit]


def test_limit_0_is_no_rows(path):
    write_table(path, items(0, 10))
    assert_tables_equal(pennon.open(path).scan(filter="id >= 4", limit=0), items(0, 0))


def test_positions_count_live_rows(path):
    write_table(path, items(0, 9), max_rows_per_file=3).delete("id IN (0, 3)")
    dataset = pennon.open(path)
    for position, wanted in enumerate([1, 2, 4, 5, 6, 7, 8]):
        assert_tables_equal(dataset.take([position]), items(wanted, wanted + 1))
    with pytest.raises(pennon.InvalidArgumentError, match=r"position 7 .* has 7 rows"):
        dataset.take([0, 7]).to_arrow()


@pytest.mark.parametrize(
    ("condition", "suffixes"),
    [("id % 1000 = 0", {".arrow"}), ("id % 3 = 0 OR id BETWEEN 60000 AND 135000", {".bin"})],
)
def test_both_kinds_of_deletion_file(path, condition, suffixes):
    rows = pa.table({"id": range(140_001)})
    write_table(path, rows).delete(condition)
    assert {file.suffix for file in (path / "_deletions").iterdir()} == suffixes
    gone = pa.array(
        [
            i % 1000 == 0 if ".arrow" in suffixes else i % 3 == 0 or 60000 <= i <= 135000
            for i in range(140_001)
        ]
    )
    assert_reads(path, rows.filter(pc.invert(gone)))
    assert_reads(path, rows, version=1)


def test_deletions_inside_the_manifest(path):
    written = write_table(path, items(0, 20), max_rows_per_file=10)
    written.update_config({"lance.deletions.inline_max_bytes": "1000"})
    written.delete("id BETWEEN 8 AND 12")
    assert not list(path.glob("_deletions/*"))
    assert_reads(path, pa.concat_tables([items(0, 8), items(13, 20)]))


def test_added_dropped_renamed_and_retyped_columns(path, file_format):
    rows = items(0, 30)
    written = write_table(path, rows, file_format=file_format, max_rows_per_file=8)
    written.delete("id < 2")
    rows = rows.slice(2)
    written.add_columns({"twice": "id * 2"})
    written.add_columns(pa.field("later", pa.list_(pa.string())))
    rows = rows.append_column("twice", pc.multiply(rows["id"], 2))
    rows = rows.append_column("later", pa.nulls(28, pa.list_(pa.string())))
    assert_reads(path, rows)

    written.drop_columns(["name"])
    written.alter_columns(
        {"path": "twice", "name": "name"}, {"path": "id", "data_type": pa.int32()}
    )
    rows = pa.table(
        {"id": rows["id"].cast(pa.int32()), "name": rows["twice"], "later": rows["later"]}
    )
    more = pa.table({"id": [99], "name": [-1], "later": [["a"]]}, rows.schema)
    write_table(path, more, mode="append")
    assert_reads(path, pa.concat_tables([rows, more]))
    assert_reads(path, items(0, 30), version=1)


def test_an_append_that_lacks_a_column(path, file_format):
    write_table(path, items(0, 3), file_format=file_format)
    write_table(path, {"id": [3]}, mode="append")
    assert_reads(path, pa.table({"id": range(4), "name": [None, "item 1", "item 2", None]}))


@pytest.mark.parametrize("in_lists", [False, True])
def test_children_of_a_struct_in_different_files(path, in_lists):
    def points(*names):
        values = [None if i == 4 else {name: f"{name}{i}" for name in names} for i in range(12)]
        if in_lists:
            values = [None if i == 7 else [value] * (i % 3) for i, value in enumerate(values)]
        return pa.array(values)

    written = write_table(path, {"id": range(12), "point": points("x", "y")}, file_format="2.2")
    written.add_columns(pa.table({"point": points("z")}).to_reader())
    assert len(written.get_fragments()[0].data_files()) == 2
    assert_reads(path, pa.table({"id": range(12), "point": points("x", "y", "z")}))
    written.drop_columns(["point.item.x" if in_lists else "point.x"])
    assert_reads(path, pa.table({"id": range(12), "point": points("y", "z")}))


def test_an_append_that_lacks_a_child_of_a_struct(path, file_format):
    write_table(path, {"point": [{"x": 1, "y": "a"}]}, file_format=file_format)
    write_table(path, {"point": [{"y": "b"}]}, mode="append")
    assert_reads(path, pa.table({"point": [{"x": 1, "y": "a"}, {"x": None, "y": "b"}]}))


@pytest.mark.parametrize("stable", [False, True])
def test_update_merge_compaction_and_restore(path, file_format, stable):
    written = write_table(
        path,
        items(0, 40),
        file_format=file_format,
        max_rows_per_file=10,
        enable_stable_row_ids=stable,
    )
    model = {row["id"]: row for row in items(0, 40).to_pylist()}

    def check():
        order = lance.dataset(path).to_table(columns=["id"])["id"].to_pylist()
        assert sorted(order) == sorted(model)
        assert_reads(path, pa.Table.from_pylist([model[i] for i in order], items(0, 0).schema))
        assert_metadata_columns(path, LINEAGE if stable else ["_rowid"])

    written.update({"name": "'new'"}, "id % 4 = 1")
    model |= {i: {"id": i, "name": "new"} for i in range(1, 40, 4)}
    check()
    merged = pa.table({"id": [45, 3, 21, 41], "name": ["a", "b", None, "d"]})
    merge = written.merge_insert("id").when_matched_update_all().when_not_matched_insert_all()
    merge.execute(merged)
    model |= {row["id"]: row for row in merged.to_pylist()}
    check()
    written.optimize.compact_files(target_rows_per_fragment=25)
    check()
    written.checkout_version(1).restore()
    model = {row["id"]: row for row in items(0, 40).to_pylist()}
    check()
    lance.dataset(path).cleanup_old_versions(retain_versions=1)
    check()


def test_a_merge_that_rewrites_one_column(path, file_format):
    rows = items(0, 6).append_column("score", pa.array([0.5] * 6))
    written = write_table(path, rows, file_format=file_format)
    changes = pa.table({"id": [4, 1], "score": [4.0, 1.0]})
    written.merge_insert("id").when_matched_update_all().execute(changes)
    expected = rows.set_column(2, "score", pa.array([0.5, 1.0, 0.5, 0.5, 4.0, 0.5]))
    assert_reads(path, expected.take(written.to_table(columns=["id"])["id"]))


@pytest.mark.parametrize(
    "config",
    [
        {"lance.row_lineage.spill": "true", "lance.row_lineage.inline_max_bytes": "0"},
        {"lance.row_ids.range_segments": "true"},
        {},
    ],
    ids=["hidden-columns", "ranges", "default"],
)
def test_stable_row_ids_survive_rewrites(path, file_format, config):
    written = write_table(
        path,
        items(0, 3000),
        file_format=file_format,
        max_rows_per_file=1000,
        enable_stable_row_ids=True,
    )
    if config:
        written.update_config(config)
    written.delete(
        "id = 17 OR (id BETWEEN 1000 AND 1999 AND id % 2 = 0) OR (id >= 2000 AND id % 97 > 0)"
    )
    written.update({"name": "'new'"}, "id % 401 = 0")
    assert_metadata_columns(path, LINEAGE)
    written.optimize.compact_files()
    assert_metadata_columns(path, LINEAGE)

    fields = {
        i for part in written.get_fragments() for file in part.data_files() for i in file.fields
    }
    assert (min(fields) < -2) == ("lance.row_lineage.spill" in config)
    dataset = pennon.open(path)
    assert dataset.verify() == []
    found = pa.table(dataset.take(row_ids=[802, 1999, 802]))
    assert found.to_pydict() == {"id": [802, 1999, 802], "name": ["new", "item 1999", "new"]}
    with pytest.raises(pennon.InvalidArgumentError, match="no row with the id 17"):
        dataset.take(row_ids=[17]).to_arrow()


def test_row_ids_that_are_addresses(path):
    write_table(path, items(0, 6), max_rows_per_file=3).delete("id = 4")
    dataset = pennon.open(path)
    assert_tables_equal(dataset.take(row_ids=[1 << 32 | 2]), items(5, 6))
    for absent in [3, 1 << 32 | 1, 2 << 32]:
        with pytest.raises(pennon.InvalidArgumentError, match=f"no row with the id {absent}"):
            dataset.take(row_ids=[absent]).to_arrow()
    with pytest.raises(pennon.InvalidArgumentError, match="only in tables written with stable row"):
        dataset.scan(["_row_created_at_version"])


@pytest.mark.parametrize("stable", [False, True])
def test_empty_tables(path, file_format, stable):
    write_table(path, items(0, 0), file_format=file_format, enable_stable_row_ids=stable)
    assert_reads(path, items(0, 0))
    write_table(path, items(0, 5), mode="append").delete("true")
    assert_reads(path, items(0, 0))
    with pytest.raises(pennon.InvalidArgumentError, match="no row with the id 0"):
        pennon.open(path).take(row_ids=[0]).to_arrow()


def test_formats_mixed_in_one_table(path):
    def rows(start, stop):
        lists = [[{"at": i}] * (i % 3) for i in range(start, stop)]
        return items(start, stop).append_column("visits", pa.array(lists))

    write_table(path, rows(0, 10), file_format="2.0")
    write_table(path, rows(10, 20), file_format="2.2", mode="append")
    written = write_table(path, rows(20, 30), file_format="2.1", mode="append")
    minors = [part.data_files()[0].file_minor_version for part in written.get_fragments()]
    assert minors == [0, 2, 1]
    assert_reads(path, rows(0, 30))


def test_a_shallow_clone(path, tmp_path):
    source = write_table(tmp_path / "source", items(0, 20), max_rows_per_file=10)
    source.delete("id < 2")
    source.shallow_clone(path, 2)
    write_table(path, items(20, 25), mode="append").delete("id = 19")
    source.delete("id < 15")
    assert_reads(path, pa.concat_tables([items(2, 19), items(20, 25)]))
    (tmp_path / "source").rename(tmp_path / "moved")
    with pytest.raises(pennon.NotFoundError, match="source/"):
        pennon.open(path).scan().to_arrow()


@pytest.mark.parametrize("is_root", [False, True])
def test_base_paths(path, tmp_path, is_root):
    bases = [
        lance.DatasetBasePath(location, name=name, is_dataset_root=is_root)
        for name, location in [("a", str(tmp_path / "a")), ("b", (tmp_path / "b c").as_uri())]
    ]
    write_table(path, items(0, 5), initial_bases=bases, target_bases=["a"])
    write_table(path, items(5, 10), mode="append", target_bases=["b"])
    write_table(path, items(10, 15), mode="append").delete("id = 0")
    assert len(list(path.glob("data/*"))) == 1
    assert_reads(path, items(1, 15))


def test_indexes_do_not_get_in_the_way(path):
    written = write_table(path, items(0, 40), max_rows_per_file=10, enable_stable_row_ids=True)
    written.create_scalar_index("id", "BTREE")
    written.create_scalar_index("name", "ZONEMAP")
    write_table(path, items(40, 50), mode="append")
    assert_reads(path, items(0, 50))


def test_the_schema_is_that_of_pylance(path):
    item = pa.field("element", pa.int8(), nullable=False, metadata={"unit": "m"})
    tensor = pa.fixed_shape_tensor(pa.float32(), [2, 3])
    fields = {
        "list": pa.list_(item),
        "large": pa.large_list(pa.struct([item])),
        "fixed": pa.list_(item, 3),
        "fixed_structs": pa.list_(pa.field("e", pa.struct([item])), 2),
        "map": pa.map_(pa.string(), pa.list_(pa.json_())),
        "dictionary": pa.dictionary(pa.uint8(), pa.large_string()),
        "zoned": pa.timestamp("ms", "+05:30"),
        "decimal": pa.decimal256(50, -2),
        "json": pa.json_(),
        "uuid": pa.uuid(),
        "tensor": tensor,
        "view": pa.string_view(),
        "ünï code": pa.null(),
    }
    schema = pa.schema(fields, metadata={"owner": "", "": "x"})
    schema = schema.append(pa.field("id", pa.int64(), False, {"note": "é"}))
    written = lance.write_dataset([], path, schema=schema)
    assert pa.schema(pennon.open(path).schema).equals(written.schema, check_metadata=True)
