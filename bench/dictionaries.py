"""Real paragraphs, from the dictionaries that `scripts/need dictionaries` installs."""

from __future__ import annotations

import gzip
import itertools
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from bench.data import scaled

FOLDER = Path("/usr/share/dictd")
PARAGRAPHS = 1_000_000

BLANK_LINE = r"\n\s*\n"
# What lies between two paragraphs. WordNet has no blank lines: it starts a line with each word, and
# numbers the senses after the first. It comes first because the tests install no other.
DICTIONARIES = {
    "wn": r"\n(?=\S| {4}(?:\w+ )?\d+: )(?! {4}\w+ 1: )",
    "gcide": BLANK_LINE,
    "foldoc": BLANK_LINE,
    "freedict-eng-deu": BLANK_LINE,
}


def paragraphs_of(name: str) -> Iterator[str]:
    path = FOLDER / f"{name}.dict.dz"
    if not path.exists():
        sys.exit(f"{path} is missing; `scripts/need dictionaries` installs it")
    text = gzip.decompress(path.read_bytes()).decode(errors="replace")
    return filter(None, (" ".join(part.split()) for part in re.split(DICTIONARIES[name], text)))


def paragraphs(scale: float) -> pa.Array:
    everything = itertools.chain.from_iterable(map(paragraphs_of, DICTIONARIES))
    return pa.array(itertools.islice(everything, scaled(PARAGRAPHS, scale)), pa.string())
