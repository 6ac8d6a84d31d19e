"""The contents of an INVERTED index's files, as pylance reads them, and texts to index."""

import itertools
import random
from pathlib import Path

from lance.file import LanceFileReader

LABELS = b" te/oasripcnw.hlm-du012g=:bf3y5&_4v9678k%?xCDASFIBEjPTzRNM+LOqHG"


def corpus(seed, count, words=2000, longest=30):
    rng = random.Random(seed)
    vocabulary = [f"w{rank}" for rank in range(words)]
    weights = list(itertools.accumulate(1 / (rank + 1) for rank in range(words)))
    return [
        " ".join(rng.choices(vocabulary, cum_weights=weights, k=rng.randrange(longest)))
        for _ in range(count)
    ]


def fst_items(fst, address=None, key=b"", value=0):
    """Each key with its value, in order. src/index/text/format.h draws the layout."""
    at = (int.from_bytes(fst[-12:-4], "little") if address is None else address) + 1

    def take(size):
        nonlocal at
        at -= size
        return int.from_bytes(fst[at : at + size], "little")

    if at == 1:
        yield key.decode(), value
        return
    state = take(1)
    if state & 0x80:
        labels = [LABELS[state & 63] if state & 63 else take(1)]
        sizes = None if state & 0x40 else take(1)
    else:
        count = state & 63 or take(1)
        sizes = take(1)
        take(256 if count > 32 else 0)
        labels = [take(1) for _ in range(count)]
    deltas = [1 if sizes is None else take(sizes >> 4) for _ in labels]
    outputs = [take((sizes or 0) & 15) for _ in labels]
    if state >> 6 == 1:
        yield key.decode(), value + take(sizes & 15)
    for label, delta, output in zip(labels, deltas, outputs, strict=True):
        yield from fst_items(fst, delta and at - delta, key + bytes([label]), value + output)


def partitions(uri, segment):
    """For each, the columns of its documents, and each token's row of postings."""

    def read(path, kind):
        return LanceFileReader(str(path).replace("_docs.", f"_{kind}.")).read_all().to_table()

    found = []
    for path in sorted(Path(uri, "_indices", str(segment)).glob("part_*_docs.lance")):
        postings = read(path, "invert").to_pylist()
        fst = read(path, "tokens")["_token_fst_bytes"][0].as_py()
        tokens = {token: postings[number] for token, number in fst_items(fst)}
        found.append((read(path, "docs").to_pydict(), tokens))
    return found
