"""The limits of docs/safety.md: what lies within one is read, and what lies beyond is refused.

Those of decoders are in c/test_limits.c, those of a filter's shape in test_filters.py, and those
of replies with the tests of storage and of catalogs.
"""

import contextlib
import os
import struct

import pyarrow as pa
import pytest

import pennon
from support import write_table
from support.tables.manifests import manifest_path


@contextlib.contextmanager
def refusal(words, reason="limit"):
    with pytest.raises(pennon.UnsupportedError, match=words) as raised:
        yield
    assert raised.value.reason == reason


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    rows = {"s": ["a" * 60 + "!", "ab" * 100_000]}
    return pennon.open(write_table(tmp_path_factory.mktemp("words"), rows).uri)


def write_nested_structs(path, depth):
    """By hand, since pyarrow hands no schema this deep to pylance."""

    def number(value):  # in ten bytes, as a negative one takes
        return bytes((value % 2**64 >> 7 * i) & 127 | 128 * (i < 9) for i in range(10))

    def part(tag, content):
        return bytes([tag << 3 | 2]) + number(len(content)) + content

    message = b"\x18\x01"  # version 1
    for level in range(depth):
        kind = b"struct" if level < depth - 1 else b"bool"
        ids = b"\x18" + number(level) + b"\x20" + number(level - 1)
        message += part(1, part(2, b"a") + ids + part(5, kind))
    manifest_path(path, 1).parent.mkdir(parents=True)
    footer = struct.pack("<qHH4s", 0, 0, 2, b"LANC")
    manifest_path(path, 1).write_bytes(struct.pack("<I", len(message)) + message + footer)
    return path


def test_fields_nest_108_deep(tmp_path):
    deepest = pennon.open(write_nested_structs(tmp_path / "within", 108))
    assert deepest.count_rows(".".join("a" * 108)) == 0
    assert pennon.Plan.from_json(deepest.scan().plan().to_json()).splits == []
    with refusal("nests more than 108"):
        pennon.open(write_nested_structs(tmp_path / "beyond", 109))


def test_json_nests_2048_deep():
    with pytest.raises(pennon.InvalidArgumentError, match="maximum parsing depth"):
        pennon.Plan.from_json("[" * 2049 + "]" * 2049)
    with pytest.raises(pennon.InvalidArgumentError, match="object"):
        pennon.Plan.from_json("[" * 2048 + "]" * 2048)


@pytest.mark.parametrize("pattern", ["_versions/*13.manifest", "_deletions/*", "_refs/tags/*"])
def test_a_file_that_is_read_whole_has_at_most_1_gib(tmp_path, pattern):
    table = write_table(tmp_path, {"id": [1, 2]})
    table.delete("id = 1")
    table.tags.create("latest", 2)
    (file,) = tmp_path.glob(pattern)
    os.truncate(file, 2**30 + 1)  # which takes no room on the disk
    with refusal("larger than 1 GiB"):
        pennon.open(tmp_path, tag="latest").scan().to_arrow()


def test_the_nulls_of_a_row_fill_at_most_256_mib(tmp_path):
    table = write_table(tmp_path, {"id": [1]})
    table.add_columns(pa.field("within", pa.list_(pa.float32(), 2**24)))
    table.add_columns(pa.field("beyond", pa.list_(pa.float32(), 2**26 + 1)))
    ds = pennon.open(tmp_path)
    assert ds.scan(["within"]).to_arrow()[0].null_count == 1
    for query in (ds.scan(), ds.take([0])):
        with refusal("too large", "row_size"):
            query.to_arrow()


def test_a_name_in_a_catalog_has_64_levels(tmp_path):
    catalog = pennon.Catalog("dir", root=tmp_path)
    with pytest.raises(pennon.NotFoundError):
        catalog.tables(["a"] * 64)
    with pytest.raises(pennon.InvalidArgumentError, match="at most 64 levels"):
        catalog.tables(["a"] * 65)


@pytest.mark.parametrize(
    ("within", "beyond", "problem"),
    [
        ("(" * 200 + "a" + ")" * 200, "(" * 251 + "a" + ")" * 251, "too deeply nested"),
        ("|".join(["a", *map(str, range(3000))]), "a" * 40_000, "too large"),
        ("^(a|b)*!?$", r"^(\w+)+$", "match limit"),
    ],
    ids=["nesting", "size", "steps"],
)
def test_regular_expressions(words, within, beyond, problem):
    assert words.count_rows(f"regexp_like(s, '{within}')") == 2
    with pytest.raises(pennon.InvalidArgumentError, match=problem):
        words.count_rows(f"regexp_like(s, '{beyond}')")


def test_a_pattern_cannot_raise_its_own_limit(words):
    with pytest.raises(pennon.InvalidArgumentError, match="match limit"):
        words.count_rows(r"regexp_like(s, '(*LIMIT_MATCH=4000000000)^(\w+)+$')")


def test_the_memory_of_one_match(tmp_path):
    """Each repeat of a group keeps a place to go back to, which is far larger than its letter."""
    write_table(tmp_path, {"id": [0, 1], "s": ["ab" * 10_000, "ab" * 1_000_000]})
    ds = pennon.open(tmp_path)
    assert ds.count_rows("id = 0 AND regexp_like(s, '^(a|b)*$')") == 1
    with pytest.raises(pennon.InvalidArgumentError, match="heap limit"):
        ds.count_rows("regexp_like(s, '^(a|b)*$')")


def test_like_does_not_backtrack(words):
    assert words.count_rows(f"s LIKE '{'%a_' * 200}%c'") == 0
