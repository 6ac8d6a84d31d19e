"""What a training loop reads: shuffled epochs, and blobs from an object store."""

from __future__ import annotations

from pathlib import Path

import lance
import numpy as np
import pyarrow as pa

import pennon
from bench.data import scaled
from bench.measure import OURS, WrongAnswerError
from bench.remote import slow_store
from bench.report import figure, milliseconds, verdict
from bench.suite import Block, Line, Setup, Suite
from bench.timing import medians

BATCH, BLOBS, BLOB_BYTES = 256, 256, 50_000
TITLES = {
    "loader-epoch": "A shuffled epoch of 50,000 vectors, in batches of 256",
    "remote-blobs": "Take 256 blobs of 50 KB, with 20 ms of latency",
}


def line_of(name: str, peer: str, times: dict[str, float], target: float) -> Line:
    ratio = times[peer] / times[OURS]
    return {
        "Row": name,
        "Workload": TITLES[name],
        "Beside": peer,
        "Pennon ms": milliseconds(times[OURS]),
        "Other ms": milliseconds(times[peer]),
        "Ratio": figure(ratio),
        "Target": f"{target:g}",
        "Verdict": verdict(ratio >= target),
    }


def epoch_line(setup: Setup) -> Line:
    rows, peer = scaled(50_000, setup.data.scale), "pylance's shuffled takes"

    def write(path: Path) -> None:
        numbers = np.random.default_rng(0).random(rows * 128, np.float32)
        vectors = pa.FixedSizeListArray.from_arrays(numbers, 128)
        table = pa.table({"id": np.arange(rows), "label": np.arange(rows) % 10, "vector": vectors})
        lance.write_dataset(table, path)

    path = setup.data.written("loader-epoch", write)
    ours, theirs = pennon.open(path), lance.dataset(path)

    def with_loader() -> list[pa.Array]:
        return [batch["id"] for batch in ours.loader(BATCH, shuffle=True)]

    def with_takes() -> list[pa.Array]:
        order = np.random.default_rng(0).permutation(rows)
        return [theirs.take(order[at : at + BATCH])["id"] for at in range(0, rows, BATCH)]

    if not np.array_equal(np.sort(np.concatenate(with_loader())), np.arange(rows)):
        raise WrongAnswerError("loader-epoch: the epoch does not have each row once")
    times = medians({OURS: with_loader, peer: with_takes}, setup.repeats)
    return line_of("loader-epoch", peer, times, 5)


def blobs_line(setup: Setup) -> Line:
    rows, peer = scaled(8 * BLOBS, setup.data.scale), "Pennon's take of a binary column"
    rng = np.random.default_rng(0)
    values = pa.array([rng.bytes(BLOB_BYTES) for _ in range(rows)], pa.large_binary())
    positions = rng.permutation(rows)[:BLOBS]

    def table(name: str, column: pa.Array) -> Path:
        def write(path: Path) -> None:
            lance.write_dataset(pa.table({"image": column}), path, data_storage_version="2.2")

        return setup.data.written(name, write)

    blobs = lance.blob_array(values.to_pylist())
    paths = {OURS: table("remote-blobs", blobs), peer: table("remote-binary", values)}
    opened: dict[str, pennon.Dataset] = {}
    with slow_store() as store:

        def open_anew(side: str) -> None:
            opened[side] = store.opener(OURS, paths[side])()

        def take(side: str) -> pa.Table:
            return opened[side].take(positions, blobs="bytes").to_arrow()

        for side in paths:
            open_anew(side)
            if take(side)["image"].combine_chunks() != values.take(positions):
                raise WrongAnswerError(f"remote-blobs: {side} gives other bytes")
        sides = {OURS: lambda: take(OURS), peer: lambda: take(peer)}
        times = medians(sides, setup.repeats, open_anew, at_least=0)
    return line_of("remote-blobs", peer, times, 1)


def measure(setup: Setup, names: list[str]) -> Block:
    lines = {"loader-epoch": epoch_line, "remote-blobs": blobs_line}
    return Block([lines[name](setup) for name in names], text_columns=3)


SUITE = Suite("loading", TITLES, measure)
