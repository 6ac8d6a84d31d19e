"""Running the programs of tests/stress, and a table that gives them something of everything."""

import json
import platform
import subprocess

import lance
import numpy as np
import pyarrow as pa

from support import build
from support.tables.indexed import add_index, points

DIMENSION = 16
QUERY = points(1, 7, DIMENSION)[0].tolist()


def stress(program, *arguments):
    """What the program reports. Arguments that are no strings are given as JSON."""
    words = [word if isinstance(word, str) else json.dumps(word) for word in arguments]
    command = [build.BUILD / f"stress_{program}", *words]
    if "thread" in build.cmake_setting("PENNON_SANITIZE"):
        # GCC 12's runtime cannot place its shadow memory under every kernel's randomisation.
        unrandomised = ["setarch", platform.machine(), "--addr-no-randomize"]
        if subprocess.run([*unrandomised, "true"], capture_output=True).returncode == 0:
            command = unrandomised + command
    result = subprocess.run(
        command, env=build.native_environment(), capture_output=True, text=True, timeout=900
    )
    assert result.returncode == 0, result.stderr[:6000]
    return json.loads(result.stdout)


def item_rows(ids):
    ids = np.asarray(ids)
    vectors = points(len(ids), int(ids[0]), DIMENSION)
    names = pa.array([None if i % 11 == 0 else f"item {i}" for i in ids])
    return pa.table(
        {
            "id": ids,
            "group": ids % 7,
            "price": ids / 4,
            "at": pa.array(ids // 20 * 60, pa.timestamp("s")),
            "day": pa.array(ids.astype("int32") % 4, pa.date32()),
            "name": names,
            "kind": pa.array([f"kind {i % 3}" for i in ids]).dictionary_encode(),
            "labels": [[f"l{i % 5}", f"l{i % 3}"][: i % 3] for i in ids],
            "owner": pa.StructArray.from_arrays([names, pa.array(ids % 9)], ["name", "rank"]),
            "v": pa.FixedSizeListArray.from_arrays(vectors.ravel(), DIMENSION),
        }
    )


def write_items(path, rows, fragments, vector_index="pq", **options):
    """Has deletions, indexes of every scalar kind, and a tenth more rows that those lack."""
    table = lance.write_dataset(
        item_rows(range(rows)), path, max_rows_per_file=rows // fragments, **options
    )
    kinds = {"id": "BTREE", "group": "BITMAP", "labels": "LABEL_LIST", "price": "ZONEMAP"}
    for column, kind in kinds.items():
        table.create_scalar_index(column, kind)
    halves = {"num_sub_vectors": 2} if vector_index.endswith("pq") else {}
    add_index(table, vector_index, 4, **halves)
    table = lance.write_dataset(item_rows(range(rows, rows + rows // 10)), path, mode="append")
    table.delete("id % 50 = 3")
    return table


def scan(**options):
    return {"kind": "scan"} | options


def take(rows, **options):
    return {"kind": "take", "rows": list(rows)} | options


def aggregate(**options):
    return {"kind": "aggregate", "columns": ["count(*)"]} | options


def join(keys, **options):
    """A point-in-time join if it has `entities`, and else each key's latest row."""
    return {"kind": "join", "keys": keys, "time": "at", "created": "day"} | options


def nearest(**options):
    return {"kind": "nearest", "column": "v", "query": QUERY, "k": 5, "columns": ["id"]} | options
