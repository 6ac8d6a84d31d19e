"""A changed byte in a file that Pennon wrote is an error, and never a value."""

import shutil
import struct

import lance
import numpy as np
import pyarrow as pa
import pytest
from lance.file import LanceFileReader

import pennon
from golden import checksummed as golden
from support.compare import assert_tables_equal
from support.remote.folder_store import site_in
from support.remote.loopback import Server
from support.rounds import rounds

MAGIC = b"PNCRC32C"
KEY = b"pennon:checksums"
OPTIONS = {"allow_http": "true"}


def crc32c(data):
    state = 0xFFFFFFFF
    for byte in data:
        state ^= byte
        for _ in range(8):
            state = state >> 1 ^ (0x82F63B78 if state & 1 else 0)
    return state ^ 0xFFFFFFFF


def data_file(table):
    (file,) = (table / "data").iterdir()
    return file


def replace(file, content):
    file.unlink()
    file.write_bytes(content)


def flipped(content, at, bits=1):
    return content[:at] + bytes([content[at] ^ bits]) + content[at + 1 :]


def without_checksums(content):
    return content.replace(MAGIC, bytes(len(MAGIC))).replace(KEY, KEY.upper())


def blobs_of(table):
    blobs = (table.blob("blob", row) for row in range(len(golden.BLOBS)))
    return [blob and blob.read() for blob in blobs]


@pytest.fixture(params=["golden", "2.1", "2.2"])
def small(request, tmp_path):
    path = tmp_path / "t.lance"
    if request.param == "golden":
        return shutil.copytree(golden.TABLE, path)
    pennon.write(golden.WITH_BLOBS, path, file_format=request.param)
    return path


def test_the_layout_is_the_documented_one(small):
    content = data_file(small).read_bytes()
    reader = LanceFileReader(str(data_file(small)))
    number = int(reader.metadata().schema.metadata[KEY])
    buffer = reader.read_global_buffer(number)
    total, version, shift, size, file_size, magic = struct.unpack("<IHHQQ8s", buffer[-32:])
    assert (version, shift, file_size, magic) == (1, 10, len(content), MAGIC)
    assert content[size : size + len(buffer)] == buffer
    assert total == crc32c(content[size + len(buffer) - 28 :])
    sums = [crc32c(content[:size][at : at + 1024]) for at in range(0, size, 1024)]
    assert len(sums) > 2 and buffer.startswith(struct.pack(f"<{len(sums)}I", *sums))
    theirs = lance.dataset(small)
    assert KEY not in (theirs.schema.metadata or {})
    assert_tables_equal(theirs.to_table(golden.ROWS.column_names), golden.ROWS)


def test_any_changed_byte_is_an_error_or_changes_nothing(tmp_path):
    table = shutil.copytree(golden.TABLE, tmp_path / "t.lance")
    file = data_file(table)
    content, unnoticed = file.read_bytes(), set()
    size = struct.unpack_from("<Q", content, content.index(MAGIC) - 16)[0]
    padding = range(size + -(-size // 1024) * 4, content.index(MAGIC) - 24)
    places = [at for at in range(len(content)) if at >= size or at % 13 == 0 or rounds(1) > 1]
    for turn in range(min(rounds(1), 8)):
        for at in places:
            # A file under a new name cannot be mistaken for one in a cache.
            table = table.rename(tmp_path / f"{turn}-{at}.lance")
            replace(table / "data" / file.name, flipped(content, at, 1 << (at + turn) % 8))
            damaged = pennon.open(table)
            try:
                rows = damaged.scan(golden.ROWS.column_names).to_arrow()
                assert rows.equals(golden.ROWS), at
                assert blobs_of(damaged) == golden.BLOBS, at
                unnoticed.add(at)
            except (pennon.CorruptError, pennon.UnsupportedError):
                assert at % 16 or damaged.verify()
    assert unnoticed == set(padding)


def test_a_file_is_checked_as_long_as_either_of_its_marks_is_there(small):
    content = data_file(small).read_bytes()
    for mark, words in (KEY, "metadata does not match"), (MAGIC, "checksums are damaged"):
        replace(data_file(small), content.replace(mark, mark.swapcase()))
        (problem,) = pennon.open(small).verify()
        assert words in problem["problem"]
    replace(data_file(small), without_checksums(content))
    assert not pennon.open(small).verify()


def test_checksums_of_a_later_version_leave_the_rows_unchecked(small, cli):
    content = bytearray(data_file(small).read_bytes())
    trailer = content.index(MAGIC) - 24
    struct.pack_into("<HH", content, trailer + 4, 2, 999)
    struct.pack_into("<I", content, trailer, crc32c(content[trailer + 4 :]))
    assert "by checksums: 1 of 1 data file, and the manifest\n" in cli("verify", small).stdout
    replace(data_file(small), content)
    assert "by checksums: 0 of 1 data file, and the manifest\n" in cli("verify", small).stdout


def test_a_file_that_only_inherited_the_key_is_unchecked(tmp_path):
    rows = golden.ROWS.replace_schema_metadata({KEY: "1"})
    lance.write_dataset(rows, tmp_path / "theirs")
    pennon.write(rows, tmp_path / "ours")
    for name in "theirs", "ours":
        assert pennon.open(tmp_path / name).scan().to_arrow().equals(golden.ROWS)


COUNT, DIMENSION, ROW = 24_000, 128, 17_001


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """The rows, and a folder with their table as "sound", "damaged" and "unchecked"."""
    folder, random = tmp_path_factory.mktemp("checksums"), np.random.default_rng(1)
    vectors, prices = random.random((COUNT, DIMENSION), "float32"), random.random(COUNT)
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), DIMENSION)
    rows = pa.table({"id": range(COUNT), "price": prices, "v": column})
    pennon.write(rows, folder / "sound")
    content = damaged = data_file(folder / "sound").read_bytes()
    for value in vectors[ROW], prices[ROW]:
        damaged = flipped(damaged, content.index(value.tobytes()))
    for name, changed in {"damaged": damaged, "unchecked": without_checksums(content)}.items():
        replace(data_file(shutil.copytree(folder / "sound", folder / name)), changed)
    return rows, folder


READS = {
    "scan": lambda table: table.scan(["v"]),
    "take": lambda table: table.take([3, ROW], ["v"]),
    "take of a chunk": lambda table: table.take([ROW], ["price"]),
    "filter": lambda table: table.scan(["id"], filter="price > 0.999"),
    "filtered": lambda table: table.scan(["v"], filter=f"id = {ROW}"),
    "search": lambda table: table.nearest("v", [0.5] * DIMENSION, k=3, columns=["id"]),
}


@pytest.mark.parametrize("is_remote", [False, True], ids=["local", "remote"])
def test_every_kind_of_read_is_checked(large, is_remote):
    rows, folder = large
    with Server(site_in(folder)) as server:
        root = server.url if is_remote else folder
        sound, damaged, unchecked = (
            pennon.open(f"{root}/{name}", storage_options=OPTIONS)
            for name in ("sound", "damaged", "unchecked")
        )
        for read in READS.values():
            assert read(sound).to_arrow().equals(read(unchecked).to_arrow())
            with pytest.raises(pennon.CorruptError, match="do not match their checksum"):
                read(damaged).to_arrow()
        assert damaged.take([5]).to_arrow().equals(rows.take([5]))
        assert len(damaged.verify()) == 1


def test_a_remote_read_fetches_little_more_than_an_unchecked_one(large):
    def cost(name, read):
        with Server(site_in(large[1])) as server:
            result = read(pennon.open(f"{server.url}/{name}", storage_options=OPTIONS))
            result.to_arrow()
        return result.counters["requests"], result.counters["bytes_read"]

    scattered = range(7, COUNT, 1000)
    for read in READS["scan"], READS["take"], lambda table: table.take(scattered):
        (requests, size), (least_requests, least_size) = (
            cost("sound", read),
            cost("unchecked", read),
        )
        assert requests <= least_requests + 2
        assert size <= least_size + requests * 2048 + (64 << 10)
