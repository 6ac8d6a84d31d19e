"""A small table for each kind of index, and for what compaction does to one."""

from datetime import timedelta
from typing import Any

import lance
import numpy as np
import pyarrow as pa
from lance.indices import IndexConfig

from seeds.bundle import ROOT, Seeds, new_table, pack, table_files
from support.tables import indexed

ROWS, DIMENSION = 120, 8
NUMBERS = ["c = 7", "c BETWEEN 3 AND 9 OR c IS NULL", "NOT c IN (1, 30)", "c = 1 OR c % 9 = 2"]
OLD_READS = ["filter b = 1 OR m = 1 OR z = 1 OR array_has(l, 1)", "filter b = 2", "nearest 2 v"]
WORDS = ["c = 'w7'", "c LIKE 'w1%'", "c IS NULL"]


def scalar() -> Seeds:
    numbers = [None if i % 11 == 5 else i % 40 for i in range(ROWS)]
    words = [None if number is None else f"w{number}" for number in numbers]
    columns = {
        "int": (pa.array(numbers, pa.int32()), NUMBERS),
        "float": (pa.array(numbers, pa.float64()), NUMBERS),
        "text": (pa.array(words), WORDS),
    }
    kinds = [
        (IndexConfig(kind, settings), name, *columns[name])
        for kind, settings in [
            ("btree", {"zone_size": 32}),
            ("bitmap", {}),
            ("zonemap", {"rows_per_zone": 16}),
            ("bloomfilter", {"number_of_items": 16}),
        ]
        for name in columns
    ]
    labels = pa.array([[number % 5, number % 3] if number else None for number in numbers])
    asked = ["array_has(c, 1)", "array_has_all(c, [1, 2])"]
    kinds.append((IndexConfig("labellist", {}), "int", labels, asked))
    texts = pa.array([word and f"{word}{word}" for word in words])
    for name in ("text", "addresses"):
        kinds.append((IndexConfig("ngram", {}), name, texts, ["contains(c, '1w1')", "c = 'w7w7'"]))
    for kind, name, column, filters in kinds:
        with new_table() as path:
            table = lance.write_dataset(
                pa.table({"c": column}),
                path,
                max_rows_per_file=ROWS // 2,
                enable_stable_row_ids=name == "text",
            )
            table.create_scalar_index("c", kind)
            reads = [f"filter {sql}" for sql in filters]
            yield f"{kind.index_type}-{name}", pack(table_files(path), *reads)


def vectors(count: int = ROWS) -> pa.Table:
    return indexed.rows_of(indexed.points(count, 0, DIMENSION)).select(["v"])


def vector() -> Seeds:
    graph, pq = {"m": 4, "ef_construction": 8}, {"num_sub_vectors": 2}
    kinds: list[tuple[str, str, dict[str, Any]]] = [
        ("flat", "l2", {}),
        ("pq", "l2", pq),
        ("pq4", "dot", pq),
        ("sq", "cosine", {}),
        ("rq", "l2", {"num_bits": 1}),
        ("rq", "dot", {"num_bits": 5, "rotation_type": "matrix"}),
        ("hnsw-flat", "cosine", graph),
        ("hnsw-pq", "l2", graph | pq | {"num_bits": 4}),
        ("hnsw-sq", "dot", graph),
    ]
    for kind, metric, options in kinds:
        with new_table() as path:
            table = lance.write_dataset(vectors(300 if kind == "pq" else ROWS), path)
            indexed.add_index(table, kind, 2, metric, **options)
            yield f"{kind}-{metric}", pack(table_files(path), f"nearest {DIMENSION} v")
    with new_table() as path:
        bits = np.random.default_rng(0).integers(256, size=ROWS * DIMENSION, dtype=np.uint8)
        rows = pa.table({"v": pa.FixedSizeListArray.from_arrays(bits, DIMENSION)})
        indexed.add_index(lance.write_dataset(rows, path), "flat", 2, "hamming")
        yield "flat-hamming", pack(table_files(path), f"nearest {DIMENSION} v")
    with new_table() as path:
        several = pa.ListArray.from_arrays(range(0, ROWS + 1, 3), vectors()["v"].combine_chunks())
        indexed.add_index(lance.write_dataset(pa.table({"v": several}), path), "flat", 2, "cosine")
        yield "multivectors", pack(table_files(path), f"nearest {DIMENSION} v")


def moved_on() -> Seeds:
    rows = vectors().append_column("c", pa.array(range(ROWS)))
    for name in ("deferred", "stable"):
        with new_table() as path:
            table = lance.write_dataset(
                rows, path, max_rows_per_file=ROWS // 2, enable_stable_row_ids=name == "stable"
            )
            indexed.add_index(table, "sq", 2).create_scalar_index("c", "BTREE")
            table.delete("c % 9 = 0")
            table.optimize.compact_files(defer_index_remap=name == "deferred")
            table.insert(rows.slice(0, 5))
            yield name, pack(table_files(path), f"nearest {DIMENSION} v", "filter c = 70")


def inverted() -> Seeds:
    reads = [
        'text {"kind": "match", "text": "w0 wx3"}',
        'text {"kind": "match", "text": "wx w1", "fuzziness": 1, "operator": "and"}',
        'text {"kind": "phrase", "text": "w1 w0", "column": "text", "slop": 1}',
        'text {"kind": "boost", "positive": {"kind": "match", "text": "w0 university"}, '
        '"negative": {"kind": "match", "text": "not wx3"}}',
    ]
    for path in sorted(ROOT.glob("tests/data/text/*.lance")):
        yield f"inverted-{path.stem}", pack(table_files(path), *reads)
    rows = pa.table({"text": ["w1 w0 " * (1 + i % 3) + f"wx{i % 5}" for i in range(270)]})
    for size, version in ((128, 2), (256, 3)):
        with new_table() as path:
            lance.write_dataset(rows, path).create_scalar_index(
                "text", "INVERTED", with_position=True, block_size=size, format_version=version
            )
            yield f"inverted-{size}", pack(table_files(path), *reads)
    with new_table() as path:
        lance.write_dataset(rows, path).create_scalar_index(
            "text", "INVERTED", with_position=True, language="Russian"
        )
        lance.dataset(path).cleanup_old_versions(timedelta(0), delete_unverified=True)
        yield "inverted-russian", pack(table_files(path), *reads)


def of_old_releases() -> Seeds:
    for path in sorted(ROOT.glob("tests/data/indexes/*.lance")):
        yield path.stem, pack(table_files(path), *OLD_READS)


def indexes() -> Seeds:
    yield from of_old_releases()
    yield from scalar()
    yield from vector()
    yield from inverted()
    yield from moved_on()
