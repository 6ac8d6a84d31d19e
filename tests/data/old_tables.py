"""Small tables that old pylance releases wrote, and the rows that each version of them holds.

The tests import this for the rows. To write a release's tables again, run it with that release:

    python3.11 -m venv build/old
    build/old/bin/pip install pylance==0.16.1 'numpy<2' 'pandas<2.1' pyarrow==12.0.1
    build/old/bin/python tests/data/old_tables.py

Releases from 0.20 on need a later pyarrow; leave that pin out for them.
"""

import datetime
import decimal
import os
import shutil
from importlib import metadata
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

HERE = Path(__file__).resolve().parent
ROWS = range(11)


def column(kind, value, nulls=False):
    return pa.array([None if nulls and i % 4 == 1 else value(i) for i in ROWS], kind)


def dictionary(key, values):
    return pa.DictionaryArray.from_arrays(column(key, lambda i: i * 2 % len(values)), values)


def words(i):
    return "é" * (i % 3) + f"w{i}"


def first_types(nulls=False):
    """What every release writes. Format 0.1 keeps nulls only in strings."""
    point = pa.struct([("x", pa.int16()), ("name", pa.string())])
    return pa.table(
        {
            "id": column(pa.int64(), lambda i: i),
            "flag": column(pa.bool_(), lambda i: i % 3 == 0, nulls),
            "real": column(pa.float64(), lambda i: i / 4, nulls),
            "text": column(pa.string(), words, nulls=True),
            "bytes": column(pa.large_binary(), lambda i: bytes([255, i]), nulls=True),
            "vector": column(pa.list_(pa.float32(), 3), lambda i: [i, -i, 0.5], nulls),
            "tags": column(pa.list_(pa.string()), lambda i: [words(i)] * (i % 3), nulls),
            "point": column(point, lambda i: {"x": -i, "name": words(i)}),
            "path": column(pa.list_(point), lambda i: [{"x": i, "name": "p"}] * (i % 4), nulls),
        }
    )


def legacy_types(schema_metadata=None):
    colours = pa.array(["red", "green", "blue"])
    more = {
        "colour": dictionary(pa.int8(), colours),
        "code": dictionary(pa.uint32(), pa.array([70, 80, 90], pa.int16())),
        "inner": pa.StructArray.from_arrays([dictionary(pa.int16(), colours[1:])], ["colour"]),
        "half": pa.array(np.array(ROWS, np.float16)),
        "price": column(pa.decimal128(9, 2), lambda i: decimal.Decimal(i - 5) / 4),
        "day": column(pa.date32(), lambda i: datetime.date(2023, 1, 1 + i)),
        "at": column(pa.timestamp("us", "UTC"), lambda i: i * 10**12),
        "digest": column(pa.binary(3), lambda i: bytes([i, 0, i])),
        "bits": column(pa.list_(pa.bool_(), 3), lambda i: [i % 2 == 0, True, i % 5 == 0]),
        "nested": column(pa.large_list(pa.list_(pa.uint8())), lambda i: [[i] * i, []][: i % 3]),
        "nothing": pa.nulls(len(ROWS)),
        pa.field("blank", pa.string(), nullable=False): column(
            pa.string(), lambda i: "x" * (i % 2)
        ),
    }
    table = first_types()
    for field, values in more.items():
        table = table.append_column(field, values)
    return table.replace_schema_metadata(schema_metadata)


def dictionaries_and_packing():
    pair = pa.struct([("a", pa.uint8()), ("b", pa.float64())])
    packed = pa.field("pair", pair, metadata={"packed": "true"})
    table = first_types(nulls=True).append_column(packed, column(pair, lambda i: (i, i / 2)))
    return table.append_column("colour", dictionary(pa.int8(), pa.array(["red", "green", "blue"])))


def early_structural():
    """What later releases store differently: JSON below the top level, and vectors of nulls."""
    vector = pa.list_(pa.int32(), 2)
    documents = column(pa.string(), lambda i: f'[{i}, "x"]', nulls=True)
    more = {
        "inner": pa.StructArray.from_arrays(
            [pa.ExtensionArray.from_storage(pa.json_(), documents)], ["doc"]
        ),
        "blanks": column(vector, lambda _: [None, None]),
        "grids": column(pa.list_(vector, 2), lambda _: [[None, None], None], nulls=True),
    }
    table = dictionaries_and_packing()
    for name, values in more.items():
        table = table.append_column(name, values)
    return table


def blobs():
    field = pa.field("blob", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
    values = pa.array([b"first", None, b"", b"0123456789"], field.type)
    return pa.table([values], schema=pa.schema([field]))


def single(rows, **options):
    """A table of one version."""
    return lambda: [(rows(), lambda lance, path: lance.write_dataset(rows(), path, **options))]


def people(ids):
    return pa.table({"id": pa.array(ids, pa.int32()), "name": [words(i) for i in ids]})


def early_history():
    """Each version's rows, with the step that makes it."""
    rows = people(range(7))
    yield (
        rows,
        lambda lance, path: lance.write_dataset(people(range(7)), path, max_rows_per_group=3),
    )
    rows = people(range(12))
    yield rows, lambda lance, path: lance.write_dataset(people(range(7, 12)), path, mode="append")
    scores = pa.table({"id": rows["id"], "score": np.arange(12) * 10})
    rows = rows.append_column("score", scores["score"])
    yield rows, lambda lance, path: lance.dataset(path).merge(scores, "id")
    rows = rows.filter(pc.invert(pc.is_in(rows["id"], pa.array([0, 6, 7], pa.int32()))))
    yield rows, lambda lance, path: lance.dataset(path).delete("id = 0 OR id = 6 OR id = 7")


def evolved_history():
    """Leaves gaps in the field ids, by which a file of format 0.1 finds its pages."""
    steps = list(early_history())
    yield from steps
    rows = steps[-1][0].select(["id", "score"])
    yield rows, lambda lance, path: lance.dataset(path).drop_columns(["name"])
    late = pa.table([[20, 21], [1, 2]], schema=rows.schema)
    rows = pa.concat_tables([rows, late])
    yield rows, lambda lance, path: lance.write_dataset(late, path, mode="append")
    yield rows, lambda lance, path: lance.dataset(path).optimize.compact_files()
    yield rows, lambda *_: None  # compaction commits twice
    rows = rows.set_column(0, "key", rows["id"].cast(pa.int64()))
    change = {"path": "id", "name": "key", "data_type": pa.int64()}
    yield rows, lambda lance, path: lance.dataset(path).alter_columns(change)


def reused_field_id():
    """The added column gets the id of the dropped one, whose values stay in the first file."""
    rows = pa.table({"id": range(7), "dropped": range(10, 17)})
    yield rows, lambda lance, path: lance.write_dataset(rows, path)
    yield rows.select(["id"]), lambda lance, path: lance.dataset(path).drop_columns(["dropped"])
    added = pa.table({"id": range(7), "added": range(100, 107)})
    yield added, lambda lance, path: lance.dataset(path).add_columns({"added": "id + 100"})


def late_legacy_history():
    """Its manifests record too small a size for each file, and give up the id of a first field."""
    first = people(range(7)).select(["name", "id"]).append_column("age", pa.array(range(7)))
    yield first, lambda lance, path: lance.write_dataset(first, path, data_storage_version="legacy")
    renamed = pa.table({"name": list("abcdefg"), "id": first["id"]})
    rows = first.set_column(0, "name", renamed["name"])
    yield (
        rows,
        lambda lance, path: (
            lance.dataset(path).merge_insert("id").when_matched_update_all().execute(renamed)
        ),
    )


def sparse_lists():
    """One chunk has over 65,535 levels, and its count of them has wrapped."""
    lists = [[i] if i % 13_000 == 5 else [] for i in range(66_700)]
    return pa.table({"items": pa.array(lists, pa.list_(pa.int32()))})


def padded_values():
    """In the second file, which has no nulls, each value follows a byte that no layout mentions."""
    zipped = {"lance-encoding:structural-encoding": "fullzip"}
    kinds = [
        pa.field("text", pa.string(), metadata=zipped),
        pa.field("number", pa.int32(), metadata=zipped),
    ]
    texts = ["x" * 256 if i == 14 else "t" * (i % 3) + "ext" for i in range(22)]
    items = pa.StructArray.from_arrays(
        [pa.array(texts), pa.array(range(22), pa.int32())], fields=kinds
    )
    pairs = pa.FixedSizeListArray.from_arrays(items, 2, mask=pa.array([i < 2 for i in ROWS]))
    return pa.table({"id": ROWS, "pairs": pairs})


def wide_keys():
    """The value that the writer adds for null has no int8 key, so the page's keys are wider."""
    keys = pa.array([127, None, *range(9)], pa.int8())
    values = pa.array([chr(i) for i in range(128)])
    return pa.table({"id": ROWS, "letter": pa.DictionaryArray.from_arrays(keys, values)})


def row_id_history():
    """Its last manifest has most of what one can have, with row ids and versions in pieces."""

    def rows(ids, changed=()):
        columns = {
            "id": pa.array(ids),
            "pairs": pa.array(
                [[("k", i)] * (i % 3) for i in ids], pa.map_(pa.string(), pa.int32())
            ),
            "parts": [[{"a": i, "b": ["x"] * (i % 2)}] if i % 4 else None for i in ids],
            "vector": pa.array([[i, 1] for i in ids], pa.list_(pa.float32(), 2)),
            "mark": [int(i in changed) for i in ids],
        }
        return pa.table(columns)

    options = {"data_storage_version": "2.2", "enable_stable_row_ids": True, "max_rows_per_file": 8}
    yield rows(range(16)), lambda lance, path: lance.write_dataset(rows(range(16)), path, **options)
    changed = [1, 6, 11]
    yield (
        rows([i for i in range(16) if i not in changed] + changed, changed),
        lambda lance, path: lance.dataset(path).update({"mark": "1"}, "id % 5 = 1"),
    )


# By release and name: what gives each version's rows and the step that makes it.
TABLES = {
    ("0.3.19", "types-0.1"): single(first_types, max_rows_per_group=4),
    ("0.5.9", "types-0.1"): single(legacy_types, max_rows_per_group=6),
    ("0.8.0", "history-0.1"): early_history,
    ("0.10.5", "reused-id-0.1"): reused_field_id,
    ("0.12.1", "text-as-lists-2.0"): single(lambda: first_types(True), use_legacy_format=False),
    ("0.14.1", "zstd-2.0"): single(lambda: first_types(True), use_legacy_format=False),
    ("0.16.1", "types-0.1"): single(lambda: legacy_types({"origin": "test"}), max_rows_per_group=6),
    ("0.16.1", "history-0.1"): evolved_history,
    ("0.16.1", "types-2.0"): single(dictionaries_and_packing, data_storage_version="2.0"),
    ("0.38.3", "history-0.1"): late_legacy_history,
    ("0.38.3", "types-2.1"): single(early_structural, data_storage_version="2.1"),
    ("6.0.1", "padded-2.2"): single(padded_values, data_storage_version="2.2", max_rows_per_file=6),
    ("6.0.1", "wide-keys-2.0"): single(wide_keys, data_storage_version="2.0"),
    ("15.0.0", "row-ids-2.2"): row_id_history,
}

# Each holds blobs().
BLOB_TABLES = {
    ("0.20.0", "blobs-2.0"): single(blobs, data_storage_version="2.0"),
    ("2.0.1", "blobs-2.2"): single(blobs, data_storage_version="2.2"),
}

SPARSE_TABLES = {("2.0.1", "sparse-lists-2.2"): single(sparse_lists, data_storage_version="2.2")}


def location(release, name):
    return HERE / f"pylance-{release}-{name}.lance"


def main():
    installed = metadata.version("pylance")
    if installed == "0.14.1":
        os.environ["LANCE_PAGE_COMPRESSION"] = "zstd"
    import lance

    for (release, name), versions in (TABLES | BLOB_TABLES | SPARSE_TABLES).items():
        if release == installed:
            path = location(release, name)
            shutil.rmtree(path, ignore_errors=True)
            for _, step in versions():
                step(lance, str(path))
            shutil.rmtree(path / "_transactions", ignore_errors=True)  # no reader needs them


if __name__ == "__main__":
    main()
