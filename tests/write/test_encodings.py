"""Each encoding is chosen for data that suits it, and pylance reads what went in."""

from decimal import Decimal

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from lance.file import LanceFileReader

import pennon
from support import assert_tables_equal, rounds
from support.tables.encoding_tables import every_pattern, long_values
from support.tables.page_census import page_census

FORMATS = ("2.1", "2.2")
ROWS = 9000
PACKED = {"lance-encoding:packed": "true"}
WORDS = pa.array([f"{word}{i}" for i in range(5) for word in ("flag", "pennon", "mast", "wind")])
KEYS = pa.dictionary(pa.int8(), pa.string())


def table_of(values, metadata=None):
    values = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
    return pa.table([values], schema=pa.schema([pa.field("c", values.type, metadata=metadata)]))


def write_and_read(path, rows, file_format="2.2", compression="fast"):
    """Gives the features of the pages, such as "mini-block values Rle"."""
    ours = pennon.write(rows, path, file_format=file_format, compression=compression)
    theirs, count = lance.dataset(path), rows.num_rows
    picks = [0, count - 1, *np.random.default_rng(0).integers(count, size=12).tolist()]
    picked = pa.concat_tables([rows.slice(row, 1) for row in picks])
    assert_tables_equal(theirs.to_table(), rows)
    assert_tables_equal(theirs.take(picks), picked, check_metadata=False)
    assert_tables_equal(ours.scan(), rows)
    assert_tables_equal(ours.take(picks), picked)
    return {feature.removeprefix(f"{file_format} ") for feature in page_census(path)}


def stored_bytes(path):
    return b"".join(file.read_bytes() for file in sorted(path.glob("data/*")))


def text(rng, count, words):
    columns = [WORDS.take(rng.integers(len(WORDS), size=count)) for _ in range(words)]
    return pc.binary_join_element_wise(*columns, " ")


def noise(rng, count, size):
    return pa.array([rng.bytes(size) for _ in range(count)])


def vectors(rng, size, nulls=0.0):
    items = pa.array(rng.random(500 * size, np.float32), mask=rng.random(500 * size) < nulls)
    return pa.FixedSizeListArray.from_arrays(items, size)


def prices(rng):
    return [Decimal(cents).scaleb(-2) for cents in rng.integers(10**6, size=ROWS).tolist()]


def lists_of(values, lengths):
    return pa.ListArray.from_arrays(np.cumsum([0, *lengths]).astype(np.int32), values)


# The compression, the values, and a feature that their page must have.
CHOICES = {
    "noise": ("small", lambda rng: rng.integers(-(2**63), 2**63, ROWS), "mini-block values Flat"),
    "small numbers": ("fast", lambda rng: rng.integers(900, size=ROWS), "values InlineBitpacking"),
    "runs": ("fast", lambda rng: rng.random(ROWS // 90).repeat(90), "values Rle"),
    "few floats": ("fast", lambda rng: rng.choice(rng.random(50), ROWS), "dictionary Flat"),
    "few negatives": ("fast", lambda rng: rng.integers(-9, 9, ROWS), "dictionary Flat"),
    "few words": ("fast", lambda rng: text(rng, ROWS, 1), "dictionary Variable"),
    "few long texts": (
        "fast",
        lambda rng: text(rng, 9, 99).take(rng.integers(9, size=900)),
        "dictionary Variable",
    ),
    "prices": ("fast", prices, "mini-block values lz4"),
    "small prices": ("small", prices, "mini-block values zstd"),
    "times": ("small", lambda _: np.arange(ROWS) * 60 + 10**12, "values ByteStreamSplit"),
    "phrases": ("fast", lambda rng: text(rng, ROWS, 6), "mini-block values Fsst"),
    "small phrases": ("small", lambda rng: text(rng, ROWS, 6), "mini-block values zstd"),
    "hashes": ("fast", lambda rng: noise(rng, ROWS, 20), "mini-block values Variable"),
    "pages of text": ("fast", lambda rng: text(rng, 300, 90), "full-zip values Fsst"),
    "logs": ("fast", lambda _: [f"line {i}\n" * 9000 for i in range(9)], "full-zip values lz4"),
    "logs and nulls": ("fast", lambda _: ["a" * 90000, None, ""], "full-zip values zstd"),
    "images": ("small", lambda rng: noise(rng, 9, 90000), "full-zip values Variable"),
    "points": ("fast", lambda rng: vectors(rng, 3), "mini-block values FixedSizeList"),
    "points with holes": ("fast", lambda rng: vectors(rng, 3, 0.1), "mini-block values null items"),
    "vectors": ("fast", lambda rng: vectors(rng, 99), "full-zip values FixedSizeList"),
    "vectors with holes": ("fast", lambda rng: vectors(rng, 99, 0.1), "full-zip values null items"),
    "some nulls": (
        "fast",
        lambda rng: pa.array(np.arange(ROWS), mask=rng.random(ROWS) < 0.3),
        "levels OutOfLineBitpacking",
    ),
    "only nulls": ("fast", lambda _: pa.nulls(ROWS, pa.string()), "constant"),
}
CHOICES_IN_2_2 = {
    "one number": ("fast", lambda _: [7.5] * ROWS, "constant inline value"),
    "one boolean": ("fast", lambda _: [True] * ROWS, "constant inline value"),
    "one string": ("fast", lambda _: ["flag"] * ROWS, "constant"),
    "rare nulls": ("fast", lambda _: [*range(ROWS), None], "mini-block levels Rle"),
    "only empty lists": ("fast", lambda _: [[]] * ROWS, "constant levels Rle"),
    "many words": (
        "small",
        lambda rng: noise(rng, 300, 9).take(rng.integers(300, size=ROWS)),
        "dictionary zstd",
    ),
}
# What would only make them slower to read.
NEEDLESS = {"noise": "General", "hashes": "Fsst", "images": "General", "one string": "mini-block"}


@pytest.mark.parametrize(
    ("name", "file_format"),
    [*((name, "2.1") for name in CHOICES), *((name, "2.2") for name in CHOICES | CHOICES_IN_2_2)],
)
def test_the_encoding_suits_the_values(tmp_path, name, file_format):
    compression, make, expected = (CHOICES | CHOICES_IN_2_2)[name]
    rows = table_of(make(np.random.default_rng(0)))
    features = write_and_read(tmp_path, rows, file_format, compression)
    assert any(feature.endswith(expected) for feature in features), features
    assert name not in NEEDLESS or not any(NEEDLESS[name] in feature for feature in features)


def test_format_2_1_gets_nothing_that_came_later(tmp_path):
    for name, (compression, make, _) in CHOICES_IN_2_2.items():
        rows = table_of(make(np.random.default_rng(0)))
        features = write_and_read(tmp_path / name, rows, "2.1", compression)
        later = ("inline value", "levels Rle", "constant levels", "dictionary General")
        assert [feature for feature in features if any(words in feature for words in later)] == []
        assert ("constant" in features) == (name == "only empty lists")


@pytest.mark.parametrize("seed", range(rounds(2)))
@pytest.mark.parametrize("make", [every_pattern, long_values])
def test_values_of_every_pattern(tmp_path, make, seed):
    file_format, compression = FORMATS[seed % 2], ("fast", "small")[(seed + 1) // 2 % 2]
    rows = make(np.random.default_rng(seed), file_format)
    assert len(write_and_read(tmp_path, rows, file_format, compression)) > 5


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize("count", [1, 2, 3, 63, 65, 1023, 1024, 1025, 2049, 4097, 8193])
def test_counts_at_the_edges_of_blocks_and_chunks(tmp_path, count, file_format):
    rng = np.random.default_rng(count)
    lengths = rng.integers(3, size=count)
    rows = {
        "packed": pa.array(rng.integers(99, size=count), mask=rng.random(count) < 0.2),
        "runs": np.arange(count) // 700 - 5,  # which cross chunks, and are longer than 255
        "bits": rng.random(count) < 0.5,
        "text": text(rng, count, 5),
        "lists": lists_of(pa.array(rng.integers(9, size=lengths.sum())), lengths),
    }
    compression = "small" if count % 4 == 1 else "fast"
    assert "mini-block" in write_and_read(tmp_path, pa.table(rows), file_format, compression)


ITEMS = {
    "numbers": lambda count: pa.array(np.arange(count)),
    "booleans": lambda count: pa.array(np.arange(count) % 3 == 0),
    "strings": lambda count: WORDS.take(np.arange(count) % 7),
    "keys": lambda count: WORDS.take(np.arange(count) % 7).cast(KEYS),
    "masks": lambda count: pa.FixedSizeListArray.from_arrays(np.arange(count * 3) % 5 == 0, 3),
}
LENGTHS = {
    "full, then empty": [2] * 40_000 + [0] * 240_000,
    "one long among empties": [0] * 9000 + [50_000] + [0] * 90_000,
    "a few between gaps": [n for gap in (4000, 8000, 17_000, 70_000) for n in [1] + [0] * gap],
}


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize("items", ITEMS)
@pytest.mark.parametrize("lengths", LENGTHS)
def test_more_empty_lists_than_a_chunk_can_count(tmp_path, lengths, items, file_format):
    rows = table_of(lists_of(ITEMS[items](sum(LENGTHS[lengths])), LENGTHS[lengths]))
    assert write_and_read(tmp_path, rows, file_format) & {"mini-block", "full-zip"}


@pytest.mark.parametrize("items", ITEMS)
def test_as_many_within_one_row(tmp_path, items):
    rows = table_of(lists_of(lists_of(ITEMS[items](2), [1] + [0] * 70_000 + [1]), [70_002]))
    if items in ("keys", "masks"):
        with pytest.raises(pennon.UnsupportedError, match=r"column 'c'.* null or empty lists"):
            pennon.write(rows, tmp_path)
        assert stored_bytes(tmp_path) == b""
    else:
        assert "full-zip" in write_and_read(tmp_path, rows)


def test_narrow_keys_that_run_out_start_a_fragment(tmp_path):
    chunks = [pa.array([f"{i // 2} {j}" for j in range(100)], KEYS) for i in range(6)]
    write_and_read(tmp_path / "apart", table_of(pa.chunked_array(chunks[:2])))
    rows = table_of(pa.chunked_array(chunks))
    pennon.write(rows, tmp_path / "all")
    assert_tables_equal(lance.dataset(tmp_path / "all").to_table(), rows)
    assert len(lance.dataset(tmp_path / "all").get_fragments()) == 3


def test_categories_keep_their_order_and_the_unused(tmp_path):
    sizes = pa.DictionaryArray.from_arrays([2, 0, None], ["small", "medium", "large"])
    write_and_read(tmp_path, table_of(sizes))
    assert lance.dataset(tmp_path).to_table()["c"].chunk(0).dictionary == sizes.dictionary


def test_a_page_has_only_its_part_of_a_large_dictionary(tmp_path):
    entries = noise(np.random.default_rng(0), 9000, 99)
    write_and_read(tmp_path, table_of(pa.DictionaryArray.from_arrays([8000, None, 5], entries)))
    assert len(stored_bytes(tmp_path)) < 2000


POINT = pa.struct([("x", pa.int32())])
SURE = pa.struct([("s", pa.struct([pa.field("x", pa.int8(), nullable=False)]))])
RARE_SHAPES = {
    "no fields": pa.array([{}] * 3),
    "no fields within a struct": pa.array([{"a": {}}, None]),
    "a field that cannot be null, under only nulls": pa.array([None, None], SURE),
    "dictionary of booleans": pa.array([True, None, False]).dictionary_encode(),
    "vectors of the null type": pa.array([[None, None], None], pa.list_(pa.null(), 2)),
    "lists of only nulls": pa.array([[None, None], [], [None]], pa.list_(pa.string())),
    "long masks": pa.array([[True, None, False] * 1367] * 3, pa.list_(pa.bool_(), 4101)),
    "pairs in lists": pa.array(
        [[[{"x": 1}, None], None], [], None, [[{"x": None}, {"x": 4}]]],
        pa.list_(pa.list_(POINT, 2)),
    ),
}


@pytest.mark.parametrize("name", RARE_SHAPES)
def test_a_rare_shape(tmp_path, name):
    assert write_and_read(tmp_path, table_of(RARE_SHAPES[name]))


@pytest.mark.parametrize(
    ("field", "kind", "layout"),
    [
        (1.5, pa.float32(), "mini-block values PackedStruct"),
        (b"w" * 300, pa.binary(300), "full-zip values PackedStruct"),
        ("text", pa.string(), "full-zip values VariablePackedStruct"),
        ([1, 2], pa.list_(pa.int8(), 2), "full-zip values VariablePackedStruct"),
    ],
)
def test_a_packed_struct(tmp_path, field, kind, layout):
    kind = pa.struct([("a", pa.int16()), ("b", kind)])
    values = pa.array([{"a": i, "b": field} if i % 4 else None for i in range(99)], kind)
    assert layout in write_and_read(tmp_path, table_of(values, PACKED))


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (table_of([{"a": 1, "b": True}], PACKED), "a packed struct of booleans"),
        (table_of([{"a": 1}, {"a": None}], PACKED), "a packed struct cannot hold a null field"),
        (table_of([{}, None]), "a struct without fields cannot be null"),
        (table_of([[{}]]), "a struct without fields inside a list"),
        (table_of(pa.array([["a"]], pa.list_(pa.string(), 1))), "fixed.size.list"),
    ],
)
def test_what_pylance_could_not_read_is_refused(tmp_path, rows, words):
    with pytest.raises(pennon.Error, match=words):
        pennon.write(rows, tmp_path)
    assert stored_bytes(tmp_path) == b""


def with_nulls(array, valid):
    """The same values, of which some are now hidden."""
    own = array.buffers()[1 : array.type.num_buffers]
    children = [array.field(0)] if pa.types.is_struct(array.type) else None
    children = [array.values] if hasattr(array, "values") else children
    bitmap = pa.py_buffer(np.packbits(valid, bitorder="little"))
    return pa.Array.from_buffers(array.type, len(array), [bitmap, *own], children=children)


def test_what_lies_under_a_null_is_not_written(tmp_path):
    def columns(secret):
        rng = np.random.default_rng(0)
        numbers = pa.array(np.where(valid, rng.integers(2**62, size=len(valid)), secret))
        leaves = [numbers, numbers.cast(pa.string()), pa.array(numbers.to_numpy() % 2 == 0)]
        leaves += [pc.binary_repeat(leaves[1], 30)]
        shapes = [
            lambda leaf: leaf,
            lambda leaf: pa.StructArray.from_arrays([leaf], ["f"]),
            lambda leaf: lists_of(leaf, [1] * len(leaf)),
        ]
        arrays = [shape(leaf) for shape in shapes for leaf in leaves]
        arrays += [pa.FixedSizeListArray.from_arrays(numbers, 1)]
        arrays = [with_nulls(array, valid) for array in arrays]
        arrays += [pa.FixedSizeListArray.from_arrays(with_nulls(numbers, valid), 1)]
        return pa.table({f"c{i}": array for i, array in enumerate(arrays)})

    valid = np.arange(300) % 3 > 0
    for secret in (1_111_111_111, 2_222_222_222):
        write_and_read(tmp_path / str(secret), columns(secret))
    assert stored_bytes(tmp_path / "1111111111") == stored_bytes(tmp_path / "2222222222")


def test_pages_of_one_column_may_differ_in_everything(tmp_path):
    rng = np.random.default_rng(0)
    parts = [noise(rng, 5, 10**6), pa.nulls(1 << 20, pa.binary()), text(rng, 10**5, 6)]
    values = pa.chunked_array([part.cast(pa.binary()) for part in parts])
    pennon.write(table_of(values), tmp_path, max_rows_per_file=len(values))
    assert_tables_equal(lance.dataset(tmp_path).to_table(), table_of(values))
    assert {"2.2 full-zip", "2.2 mini-block", "2.2 several pages"} <= set(page_census(tmp_path))


def test_tiny_batches_make_whole_pages(tmp_path):
    rows = pa.table({"n": range(3000), "text": text(np.random.default_rng(0), 3000, 3)})
    pennon.write(rows.to_reader(1), tmp_path)
    (file,) = tmp_path.glob("data/*")
    assert [len(column.pages) for column in LanceFileReader(str(file)).metadata().columns] == [1, 1]
