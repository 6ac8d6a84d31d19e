"""Packing files into the form that harness/bundle.h describes."""

import contextlib
import struct
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MOST_FILES = 64

Seeds = Iterator[tuple[str, bytes]]


@contextlib.contextmanager
def new_table() -> Iterator[Path]:
    """The sandbox knows its table by this name, also in the absolute paths that pylance stores."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "table")


def table_files(table: Path, *, history: bool = False) -> dict[str, bytes]:
    """Without `history`, those that a read of the latest version may need."""
    files = {file for file in table.rglob("*") if file.is_file() and file.suffix != ".txn"}
    if not history:
        versions = sorted(table.glob("_versions/*.manifest"), key=lambda file: int(file.stem))
        latest = versions[0 if len(versions[0].stem) == 20 else -1]
        files -= {*table.glob("_versions/*"), table / "_latest.manifest"} - {latest}
    return {str(file.relative_to(table)): file.read_bytes() for file in sorted(files)}


def pack(files: Mapping[str, bytes] | Iterable[tuple[str, bytes]], *reads: str) -> bytes:
    """`reads` are the lines that harness/read.h describes."""
    pairs = list(files.items() if isinstance(files, Mapping) else files)
    if reads:
        pairs.append(("reads", lines(*reads)))
    assert len(pairs) <= MOST_FILES
    return b"".join(name.encode() + struct.pack("<xI", len(data)) + data for name, data in pairs)


def lines(*texts: str) -> bytes:
    return "".join(f"{text}\n" for text in texts).encode()
