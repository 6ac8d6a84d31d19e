"""The Arrow IPC writer and reader, called through the C API, each against pyarrow's other half."""

import ctypes
import datetime
import errno
import io
import itertools
from decimal import Decimal

import pyarrow as pa
import pytest

from support import build
from support.compare import assert_tables_equal

INVALID_ARGUMENT, CORRUPT, STORAGE, UNSUPPORTED = 1, 3, 4, 6
WRITE = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)
SIZE = ctypes.c_size_t
READ = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, SIZE, ctypes.POINTER(SIZE))

READ_AT = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_void_p, ctypes.c_uint64, ctypes.c_void_p, SIZE, ctypes.POINTER(SIZE)
)


class Error(ctypes.Structure):
    _fields_ = (
        ("status", ctypes.c_int),
        ("reason", ctypes.c_int),
        ("message", ctypes.c_char * 2040),
    )


class IpcError(Exception):
    def __init__(self, error):
        super().__init__(error.message.decode())
        self.status = error.status


def pointer(capsule, name):
    get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return ctypes.c_void_p(get(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name))


def write_stream(schema, batches, room=None):
    """The bytes of a stream. Writing fails once they would pass `room`."""
    library = ctypes.CDLL(str(build.BUILD / "libpennon.so"))
    written, writer, error = bytearray(), ctypes.c_void_p(), Error()

    @WRITE
    def write(_, data, size):
        if room is not None and len(written) + size > room:
            return errno.ENOSPC
        written.extend(ctypes.string_at(data, size))
        return 0

    def call(function, *arguments):
        if function(*arguments, ctypes.byref(error)):
            raise IpcError(error)

    exported = schema.__arrow_c_schema__()
    arguments = (pointer(exported, b"arrow_schema"), write, None, ctypes.byref(writer))
    call(library.pennon_ipc_writer_open, *arguments)
    try:
        for batch in batches:
            _, exported = batch.__arrow_c_array__()
            call(library.pennon_ipc_writer_write, writer, pointer(exported, b"arrow_array"))
        call(library.pennon_ipc_writer_finish, writer)
    finally:
        library.pennon_ipc_writer_close(writer)
    return bytes(written)


def read_with(function, *arguments):
    library = ctypes.CDLL(str(build.BUILD / "libpennon.so"))
    stream, error = (ctypes.c_void_p * 5)(), Error()
    if getattr(library, function)(*arguments, stream, ctypes.byref(error)):
        raise IpcError(error)
    with pa.RecordBatchReader._import_from_c(ctypes.addressof(stream)) as reader:
        return reader.read_all()


def hand_over(piece, into, got):
    ctypes.memmove(into, piece, len(piece))
    got[0] = len(piece)
    return 0


def read_stream(content):
    """The table in a stream, whose bytes come a few at a time."""
    source = io.BytesIO(content)
    read = READ(lambda _, into, size, got: hand_over(source.read(min(size, 500)), into, got))
    return read_with("pennon_ipc_read", read, None)


def read_file(content):
    read = READ_AT(lambda _, at, into, size, got: hand_over(content[at : at + size], into, got))
    return read_with("pennon_ipc_read_file", read, None, ctypes.c_uint64(len(content)))


def written_by_pyarrow(*batches, new=pa.ipc.new_stream, **options):
    sink = io.BytesIO()
    with new(sink, batches[0].schema, options=pa.ipc.IpcWriteOptions(**options)) as to:
        for batch in batches:
            to.write_batch(batch)
    return sink.getvalue()


FORMATS = {"stream": (pa.ipc.new_stream, read_stream), "file": (pa.ipc.new_file, read_file)}


def round_trip(*batches):
    """Returns the reader's counts of messages."""
    stream = write_stream(batches[0].schema, batches)
    assert len(stream) % 8 == 0
    assert stream.endswith(b"\xff\xff\xff\xff\0\0\0\0")
    reader = pa.ipc.open_stream(stream)
    for got, wanted in zip(reader, batches, strict=True):
        assert_tables_equal(pa.Table.from_batches([got]), pa.Table.from_batches([wanted]))
    for content in stream, written_by_pyarrow(*batches):
        assert_tables_equal(read_stream(content), pa.ipc.open_stream(content).read_all())
    return reader.stats


def words(*values, key="int32"):
    return pa.array(values, pa.dictionary(pa.type_for_alias(key), pa.string()))


INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
UNITS = ["s", "ms", "us", "ns"]
POINT = pa.struct([pa.field("x", pa.int8(), nullable=False), ("tags", pa.list_(pa.string()))])
VALUES = {
    pa.null(): [None],
    pa.bool_(): [True, False, True],
    **{pa.type_for_alias(name): [0, 1, 127] for name in INTEGERS},
    **{kind: [1.5, -0.0] for kind in (pa.float16(), pa.float32(), pa.float64())},
    pa.decimal128(38, 10): [Decimal("-1.25")],
    pa.decimal128(5, -2): [Decimal("1E+4")],
    pa.decimal256(76, 3): [Decimal("9" * 70)],
    **{kind: [datetime.date(2024, 2, 29)] for kind in (pa.date32(), pa.date64())},
    **{pa.time32(unit): [7] for unit in UNITS[:2]},
    **{pa.time64(unit): [7] for unit in UNITS[2:]},
    **{pa.timestamp(unit, zone): [-7] for unit in UNITS for zone in (None, "Asia/Tokyo")},
    **{pa.duration(unit): [-7] for unit in UNITS},
    **{kind: ["", "größe"] for kind in (pa.string(), pa.large_string())},
    **{kind: [b"", b"\0\xff"] for kind in (pa.binary(), pa.large_binary())},
    pa.binary(3): [b"abc"],
    pa.list_(pa.int16()): [[], [1, None]],
    pa.large_list(pa.field("element", pa.list_(pa.bool_()))): [[[True], None, []]],
    pa.list_(pa.float32(), 3): [[1, None, 3]],
    pa.map_(pa.string(), POINT): [[("a", {"x": 1, "tags": ["t"]}), ("b", None)], []],
    pa.map_(pa.int8(), pa.null(), keys_sorted=True): [[(1, None)]],
    pa.struct([]): [{}],
    pa.list_(POINT, 2): [[{"x": 1}, {"x": 2, "tags": []}]],
    **{pa.dictionary(pa.type_for_alias(key), pa.string()): ["b", "a", "b"] for key in INTEGERS},
    pa.dictionary(pa.int8(), pa.float64(), ordered=True): [1.5],
    pa.list_(pa.struct([("d", pa.dictionary(pa.int16(), pa.binary()))])): [[{"d": b"x"}, {}]],
}


@pytest.mark.parametrize("kind", VALUES, ids=str)
def test_every_type_with_nulls_without_them_and_without_rows(kind):
    values = VALUES[kind]
    columns = (values * 5, [None, *values] * 7, [None], [])
    round_trip(*(pa.record_batch({"c": pa.array(column, kind)}) for column in columns))


def test_all_types_in_one_batch():
    columns = [pa.array([None, values[0], values[-1]], kind) for kind, values in VALUES.items()]
    round_trip(pa.record_batch(columns, [f"列 {i}" for i in range(len(columns))]))


@pytest.mark.parametrize("compression", [None, "lz4", "zstd"])
@pytest.mark.parametrize("form", FORMATS)
def test_streams_and_files_with_any_compression(form, compression):
    new, read = FORMATS[form]
    columns = [pa.array([None, *values[-1:] * 299], kind) for kind, values in VALUES.items()]
    batch = pa.record_batch(columns, [str(i) for i in range(len(columns))])
    large = pa.record_batch({"n": pa.repeat(7, 1_200_000)})
    for batches in [batch, batch.slice(0, 0), batch.slice(7)], [large]:
        content = written_by_pyarrow(*batches, new=new, compression=compression)
        assert_tables_equal(read(content), pa.Table.from_batches(batches))


def test_views_become_the_plain_types():
    def table(text, binary):
        values = ["", None, "twelve bytes", *(f"größer als zwölf {i}" for i in range(4000))]
        strings = pa.array(values, text)
        columns = {
            "s": strings,
            "l": pa.array(
                [[value and value.encode()] if value else [] for value in values], pa.list_(binary)
            ),
            "d": pa.DictionaryArray.from_arrays([i % 2 * 3 for i in range(len(values))], strings),
        }
        return pa.record_batch(columns)

    content = written_by_pyarrow(table(pa.string_view(), pa.binary_view()))
    assert_tables_equal(read_stream(content), pa.table(table(pa.string(), pa.binary())))


def test_metadata_nullability_and_extension_types():
    tensors = pa.fixed_shape_tensor(pa.float32(), [1, 2])
    inner = pa.field("n", pa.int8(), nullable=False, metadata={"unit": "m"})
    schema = pa.schema(
        [("t", tensors), ("j", pa.json_()), pa.field("s", pa.struct([inner]), metadata={"": ""})],
        metadata={"owner": "größe", b"\xff": b"a\0b"},
    )
    storage = pa.array([[1, 2]], tensors.storage_type)
    columns = [tensors.wrap_array(storage), pa.array(["{}"], pa.json_()), [{"n": 1}]]
    round_trip(pa.record_batch(columns, schema=schema))


def test_no_columns_and_no_batches():
    rows_only = pa.record_batch({"a": [1, 2, 3]}).select([])
    assert pa.ipc.open_stream(write_stream(rows_only.schema, [rows_only])).read_all().num_rows == 3
    schema = pa.schema({"d": words().type})
    assert pa.ipc.open_stream(write_stream(schema, [])).read_all().equals(schema.empty_table())


def test_a_dictionary_is_written_again_only_when_it_changes():
    changing = [words("a", "b"), words("a", "b"), words("b", "a"), words("ab", ""), words("a", "b")]
    stats = round_trip(*(pa.record_batch({"same": words("x", "x"), "d": d}) for d in changing))
    assert stats.num_dictionary_batches == 1 + 4


def test_a_dictionary_follows_a_change_of_the_one_within_it():
    def nested(word):
        lists = pa.ListArray.from_arrays([0, 1], words(word))
        outer = pa.DictionaryArray.from_arrays(pa.array([0, 0], pa.int8()), lists)
        return pa.record_batch({"outer": outer, "after": words("p", "q")})

    assert round_trip(nested("a"), nested("a"), nested("b")).num_dictionary_batches == 3 + 2


def test_children_longer_than_their_parents_are_cut():
    batch = pa.record_batch({"s": [{"a": "x"}, {"a": None}], "l": [[1], [None]]})
    round_trip(batch.slice(0, 1))


@pytest.mark.parametrize(
    ("batch", "problem"),
    [
        (pa.record_batch({"a": ["x", "y"]}).slice(1), "offset is not 0"),
        (pa.record_batch({"a": [1]}), "no array of string"),
        (pa.record_batch({"a": ["x"], "b": ["y"]}), "no array of struct"),
    ],
)
def test_a_batch_of_another_layout_is_refused(batch, problem):
    with pytest.raises(IpcError, match=problem) as caught:
        write_stream(pa.schema({"a": pa.string()}), [batch])
    assert caught.value.status == INVALID_ARGUMENT


def test_a_dictionary_of_a_dictionary_is_refused():
    with pytest.raises(IpcError, match="cannot express") as caught:
        write_stream(pa.schema({"d": pa.dictionary(pa.int8(), words().type)}), [])
    assert caught.value.status == UNSUPPORTED


def test_a_failed_write_is_reported_wherever_it_happens():
    batch = pa.record_batch({"d": words("a", None), "n": [1, 2]})
    for room in range(0, len(write_stream(batch.schema, [batch])), 8):
        with pytest.raises(IpcError, match="No space left") as caught:
            write_stream(batch.schema, [batch], room)
        assert caught.value.status == STORAGE


@pytest.mark.parametrize("form", FORMATS)
def test_data_that_is_cut_anywhere_is_an_error(form):
    new, read = FORMATS[form]
    batch = pa.record_batch({"d": words("a", None), "n": [1, 2]})
    content = written_by_pyarrow(batch, batch, new=new)
    for size in range(0, len(content), 4):
        with pytest.raises((IpcError, OSError), match="cut short"):
            read(content[:size])


@pytest.mark.parametrize(("form", "compression"), [("stream", None), ("file", "lz4")])
def test_data_with_any_byte_changed_is_an_error_or_valid(form, compression):
    new, read = FORMATS[form]
    columns = {"d": words("a", None), "l": [["größe", None], []], "s": [{"b": True}, None]}
    columns["m"] = pa.array([[(1, None)], None], pa.map_(pa.int8(), pa.int8()))
    columns["v"] = pa.array(["longer than a view", "short"], pa.string_view())
    content = written_by_pyarrow(pa.record_batch(columns), new=new, compression=compression)
    outcomes = set()
    for at, change in itertools.product(range(len(content)), (1, 8, 128)):
        try:
            table = read(content[:at] + bytes([content[at] ^ change]) + content[at + 1 :])
        except (IpcError, OSError, pa.ArrowNotImplementedError):
            outcomes.add("error")
        else:
            table.validate(full=True)
            outcomes.add("valid")
    assert outcomes == {"error", "valid"}


def test_what_the_reader_lacks_is_refused_by_name():
    growing = [pa.record_batch({"d": words(*letters)}) for letters in ("a", "ab")]
    with pytest.raises(pa.ArrowNotImplementedError, match="dictionary deltas"):
        read_stream(written_by_pyarrow(*growing, emit_dictionary_deltas=True))
    with pytest.raises(IpcError, match="such as a union or a list view") as caught:
        read_stream(
            written_by_pyarrow(pa.record_batch({"v": pa.array([[1]], pa.list_view(pa.int8()))}))
        )
    assert caught.value.status == UNSUPPORTED
    with pytest.raises(IpcError, match="not in the Arrow IPC stream format") as caught:
        read_stream(b"id,title\n1,a\n")
    assert caught.value.status == CORRUPT
