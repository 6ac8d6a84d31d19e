"""The tables that the benchmark reads. pylance writes each once, with its defaults."""

from __future__ import annotations

import itertools
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

DIMENSION = 384
CLUSTERS = 1000
CATEGORIES = 100  # so that one of them is 1% of the rows
ROWS_IN_SMALL_FRAGMENT = 500
GROWTH = 10


def scaled(count: int, scale: float) -> int:
    return max(1, round(count * scale))


def write_tpch(paths: dict[str, Path], scale: float, file_format: Literal["2.0", "2.2"]) -> None:
    """`paths` are by table. The generator takes a second to start, so it makes all at once."""
    beside_python = Path(sysconfig.get_path("scripts"), "tpchgen-cli")
    generator = str(beside_python) if beside_python.exists() else "tpchgen-cli"
    with tempfile.TemporaryDirectory(dir=next(iter(paths.values())).parent) as scratch:
        tables = ",".join(paths)
        options = [f"--scale-factor={scale}", f"--tables={tables}", f"--output-dir={scratch}"]
        subprocess.run([generator, "parquet", "--quiet", *options], check=True)
        for table, path in paths.items():
            source = pq.ParquetFile(Path(scratch, f"{table}.parquet"))
            schema = pa.schema(
                field.with_type(pa.string()) if pa.types.is_string_view(field.type) else field
                for field in source.schema_arrow
            )
            batches = (batch.cast(schema) for batch in source.iter_batches())
            lance.write_dataset(batches, path, schema=schema, data_storage_version=file_format)


def write_lineitem(path: Path, scale: float, file_format: Literal["2.0", "2.2"]) -> None:
    write_tpch({"lineitem": path}, scale, file_format)


def phrases(rng: np.random.Generator, count: int, words: int) -> pa.Array:
    letters = rng.integers(ord("a"), ord("z") + 1, (2000, 9), dtype=np.uint8)
    vocabulary = pa.array([bytes(word[: 3 + i % 7]).decode() for i, word in enumerate(letters)])
    columns = [vocabulary.take(rng.integers(0, len(vocabulary), count)) for _ in range(words)]
    return pc.binary_join_element_wise(*columns, " ")


def clustered_vectors(rng: np.random.Generator, count: int) -> NDArray[np.float32]:
    """Points around the same centres for every `rng`, so that queries resemble the rows."""
    centres = np.random.default_rng(0).standard_normal((CLUSTERS, DIMENSION), dtype=np.float32)
    noise = rng.standard_normal((count, DIMENSION), dtype=np.float32)
    return centres[rng.integers(0, CLUSTERS, count)] + noise * np.float32(0.5)


def vector_rows(rng: np.random.Generator, ids: NDArray[np.int64]) -> pa.RecordBatch:
    categories = pa.array([f"category {i}" for i in range(CATEGORIES)])
    parts = clustered_vectors(rng, len(ids)).ravel()
    return pa.record_batch(
        {
            "id": ids,
            "embedding": pa.FixedSizeListArray.from_arrays(parts, DIMENSION),
            "category": categories.take(rng.integers(0, CATEGORIES, len(ids))),
            "created": pa.array((1_700_000_000 + ids * 60) * 1_000_000, pa.timestamp("us")),
            "text": phrases(rng, len(ids), 12),
        }
    )


def nested_rows(rng: np.random.Generator, ids: NDArray[np.int64]) -> pa.RecordBatch:
    def nulls(count: int) -> NDArray[np.bool_]:
        return rng.random(count) < 0.1

    def numbers(count: int) -> pa.Array:
        return pa.array(rng.integers(0, 100_000, count, dtype=np.int32), mask=nulls(count))

    def floats(count: int) -> pa.Array:
        return pa.array(rng.random(count), mask=nulls(count))

    def words(count: int) -> pa.Array:
        return phrases(rng, count, 1)

    def structs(count: int, **fields: Callable[[int], pa.Array]) -> pa.Array:
        arrays = [make(count) for make in fields.values()]
        return pa.StructArray.from_arrays(arrays, list(fields), mask=pa.array(nulls(count)))

    def lists(items: Callable[[int], pa.Array], longest: int) -> pa.Array:
        is_null = nulls(len(ids))
        lengths = np.where(is_null, 0, rng.integers(0, longest + 1, len(ids)))
        offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
        return pa.ListArray.from_arrays(offsets, items(int(offsets[-1])), mask=pa.array(is_null))

    place = partial(structs, latitude=floats, longitude=floats)
    return pa.record_batch(
        {
            "id": ids,
            "scores": lists(numbers, 10),
            "tags": lists(words, 4),
            "user": structs(len(ids), name=words, age=numbers, place=place),
            "events": lists(partial(structs, kind=words, value=floats), 5),
        }
    )


def plain_rows(rng: np.random.Generator, ids: NDArray[np.int64]) -> pa.RecordBatch:
    return pa.record_batch(
        {
            "id": ids,
            "value": rng.random(len(ids)),
            "group": rng.integers(0, 100, len(ids), dtype=np.int32),
            "title": phrases(rng, len(ids), 3),
        }
    )


def large_rows(rng: np.random.Generator, ids: NDArray[np.int64]) -> pa.RecordBatch:
    """Bytes that do not compress, as an image's do not: 0.5 to 1.5 MB a row."""
    values = [rng.bytes(int(size)) for size in rng.integers(500_000, 1_500_000, len(ids))]
    return pa.record_batch({"id": ids, "image": pa.array(values, pa.binary())})


RowMaker = Callable[[np.random.Generator, NDArray[np.int64]], pa.RecordBatch]


def generated(make: RowMaker, rows: int, batch_rows: int = 50_000) -> pa.RecordBatchReader:
    def batches() -> Iterator[pa.RecordBatch]:
        for first in range(0, rows, batch_rows):
            ids = np.arange(first, min(first + batch_rows, rows), dtype=np.int64)
            yield make(np.random.default_rng([1, first]), ids)

    schema = make(np.random.default_rng(1), np.arange(1, dtype=np.int64)).schema
    return pa.RecordBatchReader.from_batches(schema, batches())


def write_generated(path: Path, scale: float, make: RowMaker, rows: int) -> None:
    lance.write_dataset(generated(make, scaled(rows, scale)), path)


def write_large_values(path: Path, scale: float) -> None:
    lance.write_dataset(generated(large_rows, scaled(1000, scale), batch_rows=50), path)


def write_copies(path: Path, scale: float, original: str) -> None:
    """GROWTH times the table's fragments, each copy in files of its own."""
    source = Data(path.parents[1], scale).table(original)
    table = lance.dataset(source)
    (path / "data").mkdir(parents=True)
    fragments: list[lance.FragmentMetadata] = []
    for copy, fragment in itertools.product(range(GROWTH), table.get_fragments()):
        metadata: Any = fragment.metadata.to_json() | {"id": len(fragments)}
        for file in metadata["files"]:
            name = f"{copy}-{file['path']}"
            shutil.copy(source / "data" / file["path"], path / "data" / name)
            file["path"] = name
        fragments.append(lance.FragmentMetadata.from_json(json.dumps(metadata)))
    lance.LanceDataset.commit(path, lance.LanceOperation.Overwrite(table.schema, fragments))


def write_small_fragments(path: Path, scale: float) -> None:
    rows = generated(plain_rows, scaled(2000, scale) * ROWS_IN_SMALL_FRAGMENT)
    lance.write_dataset(rows, path, max_rows_per_file=ROWS_IN_SMALL_FRAGMENT).delete("id % 20 = 3")


def write_keyed(path: Path, scale: float) -> None:
    rows = generated(plain_rows, scaled(4_000_000, scale)).read_all()
    keys = pa.array(np.random.default_rng(4).permutation(len(rows)))
    lance.write_dataset(rows.append_column("key", keys), path).create_scalar_index("key", "BTREE")


def vector_index(path: Path, kind: str, **options: Any) -> None:
    lance.dataset(path).create_index("embedding", kind, **options)


def link_data(source: str, target: str) -> None:
    (os.link if source.endswith(".lance") else shutil.copy)(source, target)


def write_indexed(path: Path, scale: float, kind: str, **options: Any) -> None:
    """The table of vectors, whose data files it shares, with an index."""
    shutil.copytree(Data(path.parents[1], scale).table("vectors"), path, copy_function=link_data)
    vector_index(path, kind, **options)


WRITERS: dict[str, Callable[[Path, float], None]] = {
    "lineitem": partial(write_lineitem, file_format="2.2"),
    "lineitem-2.0": partial(write_lineitem, file_format="2.0"),
    "vectors": partial(write_generated, make=vector_rows, rows=500_000),
    "vectors-pq": partial(write_indexed, kind="IVF_PQ", num_sub_vectors=DIMENSION // 16),
    "vectors-hnsw": partial(write_indexed, kind="IVF_HNSW_SQ"),
    "vectors-rq": partial(write_indexed, kind="IVF_RQ"),
    "nested": partial(write_generated, make=nested_rows, rows=2_000_000),
    "fragments": write_small_fragments,
    "keyed": write_keyed,
    "large": write_large_values,
    "large-tenth": lambda path, scale: write_large_values(path, scale / GROWTH),
    "lineitem-x10": partial(write_copies, original="lineitem"),
    "fragments-x10": lambda path, scale: write_small_fragments(path, scale * GROWTH),
}


@dataclass(frozen=True)
class Data:
    root: Path
    scale: float

    def table(self, name: str) -> Path:
        return self.written(name, lambda path: WRITERS[name](path, self.scale))

    def written(self, name: str, write: Callable[[Path], None]) -> Path:
        """The table's path. It is written first if this pylance has not done so at this scale."""
        folder = self.root.resolve() / f"pylance-{lance.__version__}-scale-{self.scale:g}"
        path = folder / f"{name}.lance"
        if not path.exists():
            print(f"writing {path}", file=sys.stderr)
            unfinished = path.with_suffix(".unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            folder.mkdir(parents=True, exist_ok=True)
            write(unfinished)
            unfinished.rename(path)
        return path
