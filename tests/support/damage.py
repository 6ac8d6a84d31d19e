"""Damaging a table at random and reading it, in a process of its own, which a fault would end."""

import contextlib
import faulthandler
import itertools
import json
import random
import re
import resource
import sys
from collections import Counter
from pathlib import Path

import pyarrow as pa

import pennon

_PATIENCE = 100  # seconds for the reads of one damaged table
_MOST_GROWTH = 1 << 30  # bytes; ASan holds a quarter of that back

# A changed number is still a number, and Lance has no checksums. Arrow limits these types' values.
_OUT_OF_RANGE = re.compile("fit in precision|acceptable range|whole number of days")


def changed(content, places, rng):
    """`content` with a fault in one of `places`, which are pairs of an offset and a size."""
    offset, size = rng.choice(places)
    at = min(offset + rng.randrange(size), len(content) - 1)
    was = content[at]
    new = rng.choice(
        [
            bytes([was ^ 1 << rng.randrange(8)]),
            bytes([was ^ 1 << rng.randrange(4)]),
            bytes([(was + rng.choice([-2, -1, 1, 2])) % 256]),
            bytes([rng.choice([0, 1, 0x7F, 0x80, 0xFF])]),
            bytes([rng.randrange(20)]),
            rng.randbytes(1),
            rng.choice([b"\0", b"\xff"]) * rng.choice([2, 4, 8]),
            b"\xff" * rng.choice([1, 2, 3, 4]) + bytes([rng.choice([0x07, 0x7F])]),
        ]
    )
    return (content[:at] + new + content[at + len(new) :])[: len(content)]


def damaged(content, places, rng):
    luck = rng.random()
    if luck < 0.02:
        return content[: rng.randrange(len(content))]
    if luck < 0.04:  # the footer survives
        start = rng.randrange(len(content))
        return content[:start] + content[start + rng.choice([1, 8, 64]) :]
    for _ in range(1 if luck < 0.8 else rng.randint(2, 4)):
        content = changed(content, places, rng)
    return content


def _leaves(fields, prefix=""):
    for field in fields:
        name = f"{prefix}`{field.name}`"
        yield name, field.type
        if pa.types.is_struct(field.type):
            yield from _leaves(field.type, name + ".")


def _blob(ds, name, position):
    blob = ds.blob(name, position)
    return blob and blob.read(1 << 20)


def reads(path, rng):
    """Calls that read the table in every way, chosen while it is sound."""
    sound = pennon.open(path)
    count = sound.count_rows()
    fields = list(_leaves(pa.schema(sound.schema)))
    ids = sound.scan(["_rowid"]).to_arrow()[0].to_pylist()
    yield lambda ds: ds.scan()
    yield lambda ds: ds.scan(offset=rng.randrange(count), limit=rng.choice([1, 50, 2000]))
    yield lambda ds: ds.scan(filter=f"_rowaddr % {rng.choice([2, 37])} = 1")
    yield lambda ds: ds.scan(["_rowid"], filter=f"{rng.choice(fields)[0]} IS NOT NULL")
    yield lambda ds: ds.scan([rng.choice(fields)[0]], batch_size=count // 3 + 1)
    yield lambda ds: ds.take([count - 1, *rng.choices(range(count), k=4)])
    yield lambda ds: ds.take(row_ids=[rng.choice(ids)])
    yield lambda ds: ds.verify()
    if any(index["type"] == "INVERTED" for index in sound.indexes()):
        fuzzy, boost = pennon.text.Match("wx w1", fuzziness=1), pennon.text.Boost("w0 added", "not")
        for text in ("w0 wx3", '"w1 w0"', fuzzy, boost):
            yield lambda ds, text=text: ds.search(text, column="text")
    for name, kind in fields:
        if pa.types.is_integer(kind) or pa.types.is_floating(kind):
            yield lambda ds, name=name: ds.count_rows(f"{name} > 3")
        elif kind in (pa.string(), pa.large_string()):
            yield lambda ds, name=name: ds.count_rows(f"{name} LIKE '%e%'")
        elif pa.types.is_fixed_size_list(kind) and pa.types.is_floating(kind.value_type):
            yield lambda ds, name=name, size=kind.list_size: ds.nearest(name, [1] * size, 3)
        elif "blob" in name:
            yield lambda ds, name=name: _blob(ds, name, rng.randrange(count))


def _outcome(read, ds):
    try:
        result = read(ds)
        if isinstance(result, pennon.Query):
            result.to_arrow().validate(full=True)
    except pennon.Error as error:
        assert str(error)
        return type(error).__name__
    except pa.ArrowInvalid as error:
        if not _OUT_OF_RANGE.search(str(error)):
            raise
    return "read"


@contextlib.contextmanager
def _replaced(file, content):
    original = file.read_bytes()
    file.write_bytes(content)
    faulthandler.dump_traceback_later(_PATIENCE, exit=True)
    yield  # after a failure the file stays damaged, to be looked at
    faulthandler.cancel_dump_traceback_later()
    file.write_bytes(original)


def _peak():
    scale = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * scale


def main(plan, seed, times):
    """`plan` is a JSON file: for each table, its files and the places in them to aim at.

    Prints how often each outcome came about.
    """
    faulthandler.enable()
    pennon.configure(threads=2, cache=1)  # so that every read parses the file as it now is
    rng, outcomes, peak = random.Random(seed), Counter(), _peak()
    for path, files in json.loads(Path(plan).read_text()).items():
        print(path, file=sys.stderr, flush=True)
        ways = list(reads(path, rng))
        for name, places in itertools.islice(itertools.cycle(files.items()), int(times)):
            file = Path(path, name)
            with _replaced(file, damaged(file.read_bytes(), places, rng)):
                try:
                    ds = pennon.open(path)
                except pennon.Error as error:
                    outcomes[type(error).__name__] += 1
                    continue
                outcomes.update(_outcome(read, ds) for read in ways)
                assert _peak() - peak < _MOST_GROWTH
    print(json.dumps(outcomes))
