"""Whatever is done to a table's bytes, a read ends in valid Arrow or in one of our errors.

The seeded damage aims at what steers a reader: metadata, chunk tables and chunk headers. When a
test fails, the last table that it names is left damaged.
"""

import json
import shutil
import struct

import lance
import numpy as np
import pyarrow as pa
import pytest
from lance.file import LanceFileReader

import pennon
from data import old_tables, old_text_indexes
from support import rounds, run_python, write_table
from support.tables import random_schemas as schemas
from support.tables.encoding_tables import every_leaf, every_pattern, every_setting, long_values
from support.tables.manifests import manifest_path

SEEDS = range(rounds(1))
COLUMNS, DAMAGES = 8, 30  # for each seed: tables of one column, and faults in each


def nested(rng, file_format):
    fields = [schemas.random_field(rng, f"c{i}", file_format, i % 3 + 1) for i in range(COLUMNS)]
    return schemas.table_of(rng, fields, file_format, 1100)


def chunk_starts(content, page, file_format):
    table, chunks = page.buffers[:2]
    word = "<u4" if file_format == "2.2" else "<u2"
    words = np.frombuffer(content[table.position : table.position + table.size], word)
    sizes = ((words.astype(np.int64) >> 4) + 1) * 8
    return (chunks.position + np.cumsum(sizes) - sizes).tolist()


def places_in_data(file, file_format):
    content = file.read_bytes()
    (metadata,) = struct.unpack_from("<Q", content, len(content) - 40)
    places = []
    for column in LanceFileReader(str(file)).metadata().columns:
        for page in column.pages:
            buffers = [(buffer.position, buffer.size) for buffer in page.buffers if buffer.size]
            places += buffers + [(offset, min(size, 32)) for offset, size in buffers]
            if "MiniBlockLayout" in page.encoding:
                starts = chunk_starts(content, page, file_format)
                places += [(start, size) for start in starts[:1] + starts[-1:] for size in (8, 32)]
    # The descriptions of the pages get half of the faults. A symbol table may lie in their middle.
    (end,) = struct.unpack_from("<Q", content, len(content) - 32)
    edge = min(end - metadata, 100)
    described = [(metadata, end - metadata), (metadata, edge), (end - edge, edge)]
    return places + described * (len(places) // 3 + 1) + [(end, len(content) - end)]


def places_anywhere(table):
    """The files that the latest version may read, those of metadata first."""
    versions = sorted(table.glob("_versions/*.manifest"), key=lambda file: int(file.stem))
    latest = versions[0] if len(versions[0].stem) == 20 else versions[-1]
    files = [latest, *sorted(table.glob("_deletions/*")), *sorted(table.glob("data/*.lance"))]
    sizes = {str(file.relative_to(table)): file.stat().st_size for file in files}
    return {name: [(0, size), (size // 2, size // 2)] for name, size in sizes.items()}


def assert_survives(tmp_path, plan, seed, times):
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    code = "import sys; from support import damage; damage.main(*sys.argv[1:])"
    outcomes = json.loads(run_python(code, tmp_path / "plan.json", seed, times, timeout=900))
    assert outcomes["CorruptError"] and outcomes["read"], outcomes


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("file_format", schemas.FORMATS)
def test_pages(tmp_path, file_format, seed):
    rng, plan = np.random.default_rng(seed), {}
    for make in (every_leaf, every_pattern, every_setting, long_values, nested):
        rows = make(rng, file_format)
        for name in rng.choice(rows.column_names, COLUMNS, replace=False):
            path = tmp_path / f"{make.__name__}-{name}"
            try:
                write_table(path, rows.select([name]), file_format=file_format)
            except BaseException as error:  # pylance refuses a few; a Rust panic is no Exception
                if isinstance(error, KeyboardInterrupt):
                    raise
                continue
            (file,) = path.glob("data/*.lance")
            plan[str(path)] = {f"data/{file.name}": places_in_data(file, file_format)}
    assert len(plan) > 3 * COLUMNS
    assert_survives(tmp_path, plan, seed, DAMAGES)


@pytest.mark.parametrize("seed", SEEDS)
def test_tables_of_old_releases(tmp_path, seed):
    keys = old_tables.TABLES | old_tables.BLOB_TABLES
    copies = [shutil.copytree(old_tables.location(*key), tmp_path / "-".join(key)) for key in keys]
    assert_survives(tmp_path, {str(copy): places_anywhere(copy) for copy in copies}, seed, 30)


@pytest.mark.parametrize("seed", SEEDS)
def test_text_indexes(tmp_path, seed):
    plan, copies = {}, [tmp_path / "new"]
    table = lance.write_dataset(pa.Table.from_pylist(old_text_indexes.ROWS), copies[0])
    table.create_scalar_index("text", "INVERTED", with_position=True)
    for release in ("0.32.1", "0.38.0", "10.0.0"):
        copies.append(shutil.copytree(old_text_indexes.location(release), tmp_path / release))
    for copy in copies:
        files = sorted(copy.glob("_indices/*/*"))
        plan[str(copy)] = {str(f.relative_to(copy)): [(0, f.stat().st_size)] for f in files}
    assert_survives(tmp_path, plan, seed, 60)


@pytest.mark.parametrize("seed", SEEDS)
def test_manifests_and_deletions(tmp_path, seed):
    """These are stored tables, since a manifest written now would differ from run to run."""
    plan = {}
    for key in [("0.16.1", "history-0.1"), ("15.0.0", "row-ids-2.2")]:
        copy = shutil.copytree(old_tables.location(*key), tmp_path / "-".join(key))
        places = places_anywhere(copy)
        plan[str(copy)] = {name: at for name, at in places.items() if "data/" not in name}

    # So many deleted rows are kept as a bitmap.
    write_table(tmp_path / "bitmap", {"id": range(12_000)}).delete("id % 2 = 0 OR id < 3000")
    (bitmap,) = (tmp_path / "bitmap").glob("_deletions/*.bin")
    plan[str(tmp_path / "bitmap")] = {f"_deletions/{bitmap.name}": [(0, 24)]}
    assert_survives(tmp_path, plan, seed, 300)


def only_data_file(path):
    (file,) = path.glob("data/*.lance")
    return file


def test_a_chunk_that_claims_all_the_values_of_its_page(tmp_path):
    write_table(tmp_path, {"x": np.random.default_rng(0).random(4096)}, file_format="2.1")
    file = only_data_file(tmp_path)
    content = bytearray(file.read_bytes())
    at = LanceFileReader(str(file)).metadata().columns[0].pages[0].buffers[0].position
    content[at] = content[at] & 0xF0 | 12
    file.write_bytes(content)
    with pytest.raises(pennon.CorruptError, match="chunk table does not add up"):
        pennon.open(tmp_path).take([4095]).to_arrow()


def test_a_file_of_another_format_than_the_manifest_says(tmp_path):
    write_table(tmp_path, {"x": [[1], [2, 3]]}, file_format="2.0")
    file = only_data_file(tmp_path)
    file.write_bytes(file.read_bytes()[:-8] + struct.pack("<HH", 2, 1) + b"LANC")
    with pytest.raises(pennon.CorruptError, match=r"format 2\.1, but the manifest says 2\.0"):
        pennon.open(tmp_path).scan().to_arrow()


def test_a_column_that_the_manifest_gives_to_no_file(tmp_path):
    schema = pa.schema([("a", pa.int8()), pa.field("b", pa.int8(), False), ("c", pa.int8())])
    write_table(tmp_path, pa.table([[1], [2], [3]], schema), file_format="2.2")
    manifest = manifest_path(tmp_path, 1)
    content, listed = manifest.read_bytes(), b"\x12\x03\0\1\2\x1a\x03\0\1\2"

    def open_with(fields, columns=b"\0\1\2"):
        manifest.write_bytes(content.replace(listed, b"\x12\x03%s\x1a\x03%s" % (fields, columns)))
        return pennon.open(tmp_path)

    with pytest.raises(pennon.CorruptError, match="lists field 0 twice"):
        open_with(b"\0\1\0")
    with pytest.raises(pennon.CorruptError, match="lists column 1 twice"):
        open_with(b"\0\1\2", b"\0\1\1")
    with pytest.raises(pennon.CorruptError, match="no data file holds the column 'b'"):
        open_with(b"\0\7\2").scan().to_arrow()
    (finding,) = open_with(b"\0\1\7").verify()
    assert finding["file"] == str(manifest)
    assert "column 'c' of fragment 0 to no file" in finding["problem"]


def test_a_column_that_was_dropped_and_added_again_is_not_lost(tmp_path):
    table = write_table(tmp_path, {"a": [1], "b": [2]})
    table.drop_columns(["b"])
    table.add_columns(pa.field("b", pa.int64()))
    assert pennon.open(tmp_path).verify() == []


def test_deletions_take_no_memory_for_rows_that_no_file_has(tmp_path):
    write_table(tmp_path, {"id": np.arange(2**21) == 1}, max_rows_per_file=2**21).delete("id")
    manifest, field = manifest_path(tmp_path, 2), b"\x20\x80\x80\x80"  # the fragment's rows
    manifest.write_bytes(manifest.read_bytes().replace(field + b"\x01", field + b"\x40"))
    with pytest.raises(pennon.CorruptError, match=f"{2**21} rows, but the manifest says {2**27}"):
        pennon.open(tmp_path).take([0], ["_rowaddr"]).to_arrow()


@pytest.mark.parametrize("rows", [{"first": [1], "other": [2]}, {"s": [{"first": 1, "other": 2}]}])
def test_two_fields_of_one_name(tmp_path, rows):
    write_table(tmp_path, rows)
    manifest = manifest_path(tmp_path, 1)
    manifest.write_bytes(manifest.read_bytes().replace(b"other", b"first"))
    with pytest.raises(pennon.CorruptError, match="two sibling fields have the name 'first'"):
        pennon.open(tmp_path)


def test_a_map_whose_keys_are_in_no_file(tmp_path):
    """Arrow's C++ library ends the process when it is handed a null key."""
    column = pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int32()))
    table = write_table(tmp_path, {"pairs": column}, file_format="2.2")
    fragment = table.get_fragments()[0].metadata
    (file,) = fragment.files
    file.fields, file.column_indices = file.fields[-1:], file.column_indices[-1:]
    operation = lance.LanceOperation.Overwrite(table.schema, [fragment])
    lance.LanceDataset.commit(str(tmp_path), operation, read_version=1)
    with pytest.raises(pennon.CorruptError, match="a key of the map 'pairs' is null"):
        pennon.open(tmp_path).scan().to_arrow()
    (finding,) = pennon.open(tmp_path).verify()
    assert finding["problem"] == "a key of the map 'pairs' is null"
