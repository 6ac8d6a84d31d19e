"""Small tables of one column that, between them, have every layout and encoding."""

import itertools
from collections.abc import Iterator
from typing import Any

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seeds.bundle import ROOT, Seeds, new_table, pack, table_files
from support.tables import random_schemas as schemas
from support.tables.page_census import page_census
from support.tables.random_values import leaf_values

Column = tuple[pa.Array, dict[str, str]]

FULL_ZIP = {"structural-encoding": "fullzip"}
PACKED = {"packed": "true"}
LARGEST = 70_000  # bytes; a fuzzer's pace falls with the size of its inputs


def with_nulls(values: pa.Array) -> pa.Array:
    rows = np.arange(len(values))
    return values.take(pa.array(rows, mask=(rows % 7 == 3) | (rows // 40 == 2)))


def in_lists(values: pa.Array, item: pa.Field | None = None) -> pa.Array:
    ends = np.minimum(np.cumsum(np.arange(len(values) * 2 // 3) % 4), len(values))
    mask = pa.array(np.arange(len(ends)) % 8 == 4)
    offsets = np.append(0, ends).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, values, pa.list_(item or values.type), mask=mask)


def sentences(count: int, words: int) -> pa.Array:
    return pa.array([f"row {i} é " + "of a table " * (words + i % 2) for i in range(count)])


def numbers(rng: np.random.Generator) -> Iterator[Column]:
    for kind in [pa.int8(), pa.uint16(), pa.int32(), pa.int64(), pa.decimal128(38, 2)]:
        small = pa.array(rng.integers(100, size=1100)).cast(kind)
        for values in (small, small[:20], pa.array(np.arange(1100) // 100).cast(kind)):
            yield values, {}
        yield small[:1].take([0] * 300), {}
    for kind in [pa.float32(), pa.float64(), pa.bool_(), pa.binary(3), pa.binary(300)]:
        yield leaf_values(rng, kind, 30, "distinct"), {}
    for settings in schemas.SETTINGS:
        yield pa.array(np.arange(1100) / 4, pa.float32()), settings
    yield pa.array(rng.integers(2**40, size=9)[rng.integers(9, size=1100)]), {}
    yield pa.array(np.arange(2200) * 7 % 1100), {"dict-values-compression": "none"}
    yield pa.nulls(50), {}
    yield pa.nulls(50, pa.int32()), {}


def texts() -> Iterator[Column]:
    for kind in (pa.string(), pa.large_binary()):
        few = sentences(5, 1).cast(kind)
        yield few, {}
        yield few.take([1] * 200), {}
        yield few.take(np.arange(300) % 5), {}
        yield few.take(np.arange(30) % 5).dictionary_encode(), {}
        yield sentences(900, 3).cast(kind), {}  # FSST wants 32 KiB
        yield sentences(8, 30).cast(kind), {}
        yield sentences(110, 30).cast(kind), {}
        for codec in ("zstd", "lz4"):
            yield sentences(200, 2).cast(kind), {"compression": codec}
            yield sentences(8, 30).cast(kind), {"compression": codec}
            yield few.take(np.arange(300) % 5), {"dict-values-compression": codec}
    for count in (5, 900):
        yield sentences(count, 3), {"compression": "fsst"}
    yield pa.array(['{"a": [1, -2.5, "é", null, true]}', "7", "{}"], pa.json_()), {}


def composites(rng: np.random.Generator) -> Iterator[Column]:
    ids, words = pa.array(range(12), pa.int32()), sentences(12, 0)
    for size in (3, 70):
        items = pa.array(rng.random(12 * size), pa.float32())
        for values in (items, with_nulls(items), pa.array(rng.random(12 * size) < 0.5)):
            yield pa.FixedSizeListArray.from_arrays(values, size), {}
    for kind in (pa.float16(), pa.float64()):
        yield pa.FixedSizeListArray.from_arrays(pa.array(rng.random(240)).cast(kind), 20), {}
    pairs = pa.FixedSizeListArray.from_arrays(pa.array(range(24), pa.int16()), 2)
    yield pa.FixedSizeListArray.from_arrays(pairs, 2), {}
    for other, settings in itertools.product([ids.cast("f8"), words, pairs], [{}, PACKED]):
        yield pa.StructArray.from_arrays([ids, other], ["a", "b"]), settings
    yield pa.FixedSizeListArray.from_arrays(pa.StructArray.from_arrays([ids], ["a"]), 2), {}
    yield pa.MapArray.from_arrays([0, 5, 5, 12], words, with_nulls(ids)), {}
    yield pa.DictionaryArray.from_arrays(pa.array([0, 2, 1], pa.int8()), ids), {}
    yield pa.array([[1] * 5000, [], [2]], pa.large_list(pa.int8())), {}  # a row spans chunks
    yield ids, FULL_ZIP
    yield words, FULL_ZIP


def columns() -> Iterator[pa.Table]:
    """Each plain, with nulls, and in lists."""
    rng = np.random.default_rng(0)
    for values, settings in [*numbers(rng), *texts(), *composites(rng)]:
        field = schemas.encoded(pa.field("c", values.type), settings)
        yield pa.table([values], pa.schema([field]))
        if settings == PACKED:
            continue
        yield pa.table([with_nulls(values)], pa.schema([field]))
        yield pa.table({"c": in_lists(with_nulls(values), field.with_name("item"))})


def reads_of(kind: pa.DataType) -> list[str]:
    if pa.types.is_struct(kind):
        return ["column c.b", "filter c.a > 3"]
    if pa.types.is_fixed_size_list(kind) and pa.types.is_floating(kind.value_type):
        return [f"nearest {kind.list_size} c"]
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return ["filter c > 3"]
    return ["filter c IS NULL" if kind.num_fields else "filter c != 'row'"]


def written() -> Seeds:
    """One table for each type, format and set of encodings. Many would repeat another."""
    met = set()
    for (number, rows), file_format in itertools.product(enumerate(columns()), schemas.FORMATS):
        with new_table() as table:
            try:
                lance.write_dataset(rows, table, data_storage_version=file_format)
            except (OSError, ValueError):  # not every format holds every type
                continue
            census = frozenset(page_census(table))
            seed = pack(table_files(table), *reads_of(rows[0].type))
        key = (rows[0].type, rows[0].null_count > 0, census)
        if key not in met and len(seed) < LARGEST:
            met.add(key)
            yield f"{file_format}-{number}", seed


def several_pages() -> Seeds:
    words = with_nulls(sentences(90, 0))
    for name, file_format in itertools.product(["lists", "dictionaries"], schemas.FORMATS):
        parts = [words[first : first + 30].take(list(range(30))) for first in (0, 20, 60)]
        shape = in_lists if name == "lists" else pc.dictionary_encode
        batches = [pa.record_batch({"c": shape(part)}) for part in parts]
        with new_table() as table:
            reader = pa.RecordBatchReader.from_batches(batches[0].schema, batches)
            lance.write_dataset(reader, table, data_storage_version=file_format, data_cache_bytes=1)
            yield f"{file_format}-{name}", pack(table_files(table))


def blobs() -> Seeds:
    values = [b"inline", None, b"", bytes(200), bytes(1100)]
    first = pa.field("c", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
    second = lance.blob_field("c", inline_size_threshold=100, dedicated_size_threshold=1000)
    kinds: list[tuple[str, Any, pa.Field, Any, dict[str, str]]] = [
        ("2.0", "2.0", first, values, {}),
        ("2.1", "2.1", first, values, {}),
        ("2.2", "2.2", second, lance.blob_array(values), {}),
        ("managed", "2.2", second, lance.blob_array(values), {"lance.blob.managed": "true"}),
    ]
    for name, file_format, field, column, metadata in kinds:
        with new_table() as table:
            rows = pa.table([column], pa.schema([field], metadata))
            lance.write_dataset(rows, table, data_storage_version=file_format)
            yield f"{name}-blobs", pack(table_files(table), "blob c")
    with new_table() as table:
        files = [table / "base/a b", table / "loose"]
        files[0].parent.mkdir(parents=True)
        for file in files:
            file.write_bytes(b"0123456789")
        column = lance.blob_array([files[0].as_uri(), lance.Blob.from_uri(files[1].as_uri(), 2, 7)])
        lance.write_dataset(
            pa.table([column], pa.schema([second])),
            table,
            initial_bases=[lance.DatasetBasePath(str(table / "base"), name="base", id=1)],
            allow_external_blob_outside_bases=True,
        )
        yield "external-blobs", pack(table_files(table), "blob c")


def of_old_releases() -> Seeds:
    for table in sorted(ROOT.glob("tests/data/*.lance")):
        yield table.stem, pack(table_files(table), "blob blob")


def pages() -> Seeds:
    return itertools.chain(written(), several_pages(), blobs(), of_old_releases())


def checksummed() -> Seeds:
    for file in ROOT.glob("tests/golden/checksummed.lance/data/*"):
        yield file.stem, file.read_bytes()
