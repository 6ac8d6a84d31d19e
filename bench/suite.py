"""What a group of rows gives the benchmark. Its figures become one block of the report."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bench.data import Data

# A line of a table: its cells by their headings. The first is "Row", the name of its row.
Line = dict[str, str]


@dataclass(frozen=True)
class Setup:
    build: Path  # the CMake build that is measured
    data: Data
    repeats: int


@dataclass(frozen=True)
class Block:
    lines: list[Line]  # a row may have several
    note: str = ""  # stands below them: the versions of the hosts and peers
    text_columns: int = field(default=2, kw_only=True)  # those before the figures


@dataclass(frozen=True)
class Suite:
    name: str  # that of its block in docs/performance.md
    rows: Mapping[str, str]  # what each row measures, by its name
    measure: Callable[[Setup, list[str]], Block]  # is given the names of the chosen rows
    # For rows that run in another environment: the environment variable that says where that is.
    # While it is not set, they are left out.
    needs: str | None = None
    # From all the lines, some of which may be an earlier run's: a sentence, and an SVG picture.
    conclude: Callable[[list[Line]], str] | None = None
    draw: Callable[[list[Line]], str] | None = None
