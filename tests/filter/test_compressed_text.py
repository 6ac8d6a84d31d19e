"""Filters on FSST pages, which are searched before they are decoded, give the plain answer."""

import random
import re

import lance
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import pennon
from support import rounds, write_table
from support.tables.page_census import page_census

WORDS = [
    "special",
    "requests",
    "spec",
    "quest",
    "aaa",
    "ab",
    "naïve",
    "日本語",
    "100%",
    "a_b",
    "\\",
]
RARE = "QZ~ÿ€𝄞'"  # which get no symbols


def sentence(rng, most_words):
    words = rng.choices(WORDS, k=rng.randint(0, most_words))
    words += [str(rng.randrange(1000)), *rng.choices(RARE, k=rng.random() < 0.05)]
    rng.shuffle(words)
    return " ".join(words)[rng.randrange(4) :]


@pytest.fixture(scope="module", params=["2.0", "2.1", "fullzip", "pennon"])
def texts(request, tmp_path_factory):
    """The table, and its live rows."""
    rng, path = random.Random(1), tmp_path_factory.mktemp("texts") / "t.lance"
    count, most_words = (2000, 80) if request.param == "fullzip" else (20_000, 8)
    values = [None if rng.random() < 0.05 else sentence(rng, most_words) for _ in range(count)]
    settings = {"lance-encoding:compression": "fsst"}
    if request.param == "fullzip":
        settings["lance-encoding:structural-encoding"] = "fullzip"
    fields = [pa.field("id", pa.int64()), pa.field("s", pa.string(), metadata=settings)]
    rows = pa.table([range(count), values], pa.schema(fields))
    if request.param == "pennon":
        pennon.write(rows, path)
    else:
        file_format = "2.0" if request.param == "2.0" else "2.1"
        write_table(path, rows, file_format=file_format, max_rows_per_file=count // 2)
    assert any("Fsst" in kind for kind in page_census(path))
    lance.dataset(path).delete(f"id >= {count - 1000} AND id % 10 = 0")
    return pennon.open(path), lance.dataset(path).to_table()


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


def piece_of(rng, text):
    start = rng.choice([0, rng.randrange(len(text))])
    end = rng.choice([len(text), start + rng.randint(1, 12)])
    return "".join(
        "_" if rng.random() < 0.03 else "\\" * (letter in "%_\\") + letter
        for letter in text[start:end]
    )


def like(column, pattern):
    parts = re.findall(r"\\?.", pattern)
    regex = "".join(
        {"%": ".*", "_": "."}.get(part) or f"\\x{{{ord(part[-1]):x}}}" for part in parts
    )
    return pc.match_substring_regex(column, f"^{regex}$")


def condition(rng, column, depth=0):
    """As SQL, and as the truth of each row."""
    text = column[rng.randrange(len(column))].as_py() or "a"
    kind = rng.randrange(10 if depth < 2 else 7)
    if kind < 4:
        pieces = [piece_of(rng, text) for _ in range(rng.randint(1, 3))]
        pattern = rng.choice(["", "%", "%"]) + "%".join(pieces) + rng.choice(["", "%", "%"])
        return f"s LIKE {quoted(pattern)}", like(column, pattern)
    if kind == 4:
        other = rng.choice(["", text[:-1], text + " "])
        either = pc.or_(pc.equal(column, text), pc.equal(column, other))
        return f"s IN ({quoted(text)}, {quoted(other)})", either
    if kind == 5:
        return f"s = {quoted(text)}", pc.equal(column, text)
    if kind == 6:
        return rng.choice(
            [
                ("s IS NULL", pc.is_null(column)),
                (f"s < {quoted(text)}", pc.less(column, text)),
                ("length(s) < 9", pc.less(pc.utf8_length(column), 9)),
            ]
        )
    first, truth = condition(rng, column, depth + 1)
    if kind == 7:
        return f"NOT ({first})", pc.invert(truth)
    second, other_truth = condition(rng, column, depth + 1)
    word, combine = ("AND", pc.and_kleene) if kind == 8 else ("OR", pc.or_kleene)
    return f"({first}) {word} ({second})", combine(truth, other_truth)


@pytest.mark.parametrize("seed", range(rounds(1)))
def test_random_conditions(texts, seed):
    table, rows = texts
    rng = random.Random(seed)
    for _ in range(80):
        sql, truth = condition(rng, rows["s"])
        found = table.scan(filter=sql).to_arrow()
        assert found.equals(rows.filter(truth)), sql
