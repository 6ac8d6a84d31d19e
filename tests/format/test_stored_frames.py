"""Large values that zstd could not shrink are read in place, and give what zstd would give."""

import itertools

import numpy as np
import pyarrow as pa
import pytest

import pennon
from support import assert_tables_equal, write_table
from support.tables import commit_as
from support.tables.random_schemas import encoded

BLOCK = 128 << 10
MAGIC = b"\x28\xb5\x2f\xfd"


def noise(size):
    return np.random.default_rng(size).bytes(size)


def write_values(path, values, kind=None, file_format="2.1"):
    """By default in 2.1, since 2.2 keeps a lone value in a constant page."""
    field = encoded(pa.field("value", kind or pa.binary()), {"compression": "zstd"})
    rows = pa.table([values], schema=pa.schema([field]))
    write_table(path, rows, file_format=file_format)
    return rows


def with_frame(path, make_frame):
    """Writes one value of noise, and puts a frame of the same length in place of the writer's."""
    write_values(path, [noise(3 * BLOCK)])
    (file,) = (path / "data").iterdir()
    content = file.read_bytes()
    start = content.index(MAGIC) - 8
    length = int.from_bytes(content[start - 4 : start], "little")
    plain, frame = make_frame(length)
    framed = len(plain).to_bytes(8, "little") + frame
    assert len(framed) == length
    file.write_bytes(content[:start] + framed + content[start + length :])
    return plain


def block(content, *, last=False, repeat=None):
    size, kind = (len(content), 0) if repeat is None else (repeat, 1)
    return (size << 3 | kind << 1 | last).to_bytes(3, "little") + content


def read(path):
    return pennon.open(path).scan().to_arrow()["value"].to_pylist()


@pytest.mark.parametrize("file_format", ["2.1", "2.2"])
@pytest.mark.parametrize("kind", [pa.binary(), pa.large_binary()])
@pytest.mark.parametrize("others", [[], [None, b"", b"small", None]])
def test_among_other_values(tmp_path, file_format, kind, others):
    values = [noise(n * BLOCK + more) for n in (1, 2, 5) for more in (-30, -1, 0, 1, 2)]
    values[3:3] = others
    values += [bytes(3 * BLOCK), noise(2 * BLOCK) + bytes(BLOCK), bytes(BLOCK) + noise(2 * BLOCK)]
    rows = write_values(tmp_path, values, kind, file_format)
    ds = pennon.open(tmp_path)
    assert_tables_equal(ds.scan().to_arrow(), rows)
    picks = [17, 0, 4, 9, 9, 7]
    assert_tables_equal(ds.take(picks).to_arrow(), rows.take(picks))


def test_inside_structs_and_lists(tmp_path):
    large = noise(2 * BLOCK)
    rows = pa.table(
        {
            "struct": [{"image": large}, None, {"image": None}, {"image": large[1:]}],
            "list": [[large], None, [large, None, large[1:]], []],
        }
    )
    write_table(tmp_path, rows, file_format="2.2")
    assert_tables_equal(pennon.open(tmp_path).scan().to_arrow(), rows)


def test_each_block_is_read_once(tmp_path):
    write_values(tmp_path, [noise(40 * BLOCK)])
    query = pennon.open(tmp_path).scan()
    query.to_arrow()
    assert query.counters["requests"] > 40
    assert query.counters["bytes_read"] < 41 * BLOCK


@pytest.mark.parametrize("tail", ["stored", "empty", "repeated"])
def test_a_frame_of_uneven_blocks_that_states_no_size(tmp_path, tail):
    ending, last = {
        "stored": (b"z", block(b"z", last=True)),
        "empty": (b"", block(b"", last=True)),
        "repeated": (b"zzzz", block(b"z", last=True, repeat=4)),
    }[tail]

    def make_frame(length):
        header = MAGIC + b"\x00\x58"
        plain = noise(length - 8 - len(header) - 5 * 3 - len(last))
        cuts = [0, 7, 7, BLOCK, 2 * BLOCK, len(plain)]
        blocks = b"".join(block(plain[a:b]) for a, b in itertools.pairwise(cuts))
        return plain + ending, header + blocks + last

    plain = with_frame(tmp_path, make_frame)
    assert read(tmp_path) == [plain]


def test_a_checksum_is_checked(tmp_path):
    def make_frame(length):
        plain = noise(length - 8 - 6 - 3 * 3 - 4)
        blocks = block(plain[:BLOCK]) + block(plain[BLOCK : 2 * BLOCK])
        return plain, MAGIC + b"\x04\x58" + blocks + block(plain[2 * BLOCK :], last=True) + bytes(4)

    with_frame(tmp_path, make_frame)
    with pytest.raises(pennon.CorruptError, match="checksum"):
        read(tmp_path)


def test_damage_to_a_header_never_gives_another_value(tmp_path):
    value = noise(2 * BLOCK + 99)
    write_values(tmp_path, [value])
    (file,) = (tmp_path / "data").iterdir()
    content = file.read_bytes()
    first, *later = (content.index(value[at : at + 16]) for at in (0, BLOCK, 2 * BLOCK))
    places = [*range(content.index(MAGIC) - 12, first)]
    places += [start - back for start in later for back in (1, 2, 3)]
    refused = 0
    for place, bit in itertools.product(places, range(8)):
        damaged = bytearray(content)
        damaged[place] ^= 1 << bit
        file.write_bytes(damaged)
        try:
            assert read(tmp_path) == [value]
        except (pennon.CorruptError, pennon.UnsupportedError):
            refused += 1
    assert refused > len(places) * 7


def test_text_is_checked(tmp_path):
    written = write_table(tmp_path, {"value": [noise(2 * BLOCK)]}, file_format="2.1")
    commit_as(written, pa.schema([("value", pa.string())]))
    with pytest.raises(pennon.CorruptError, match="UTF-8"):
        read(tmp_path)
