"""A pin selects data, never shape: declared schemas, conversions, and schemas as JSON."""

import json
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from lance.arrow import bfloat16_array

import pennon
from support import assert_tables_equal, write_table


def vectors(length, count=4):
    return pa.FixedSizeListArray.from_arrays(np.ones(length * count, np.float32), length)


def read_as(path, column, declared):
    write_table(path, {"x": column})
    field = declared if isinstance(declared, pa.Field) else pa.field("x", declared)
    return pennon.open(path, schema=pa.schema([field])).scan()


def test_a_vector_that_changed_its_length_fails_before_any_data_is_read(tmp_path):
    declared = pa.schema({"embedding": pa.list_(pa.float32(), 160)})
    write_table(tmp_path, {"embedding": vectors(160)})
    write_table(tmp_path, {"embedding": vectors(128)}, mode="overwrite")
    for file in (tmp_path / "data").iterdir():
        file.unlink()

    pennon.open(tmp_path, version=1, schema=declared)
    for attempt in [
        lambda: pennon.open(tmp_path, schema=declared),
        lambda: pennon.open(tmp_path).check(declared),
        lambda: pennon.open(tmp_path).scan(schema=declared),
        lambda: pennon.open(tmp_path).take([0], schema=declared),
    ]:
        with pytest.raises(
            pennon.SchemaMismatchError, match=r"version 2 .*'embedding'.* 128.* 160"
        ):
            attempt()


def test_the_command_checks_a_schema_written_by_hand(tmp_path, cli):
    write_table(tmp_path / "t", {"embedding": vectors(128)})
    for length, status in [(128, 0), (160, 1)]:
        fields = [{"name": "embedding", "type": f"fixed_size_list<float32>[{length}]"}]
        (tmp_path / "s.json").write_text(json.dumps({"fields": fields}), encoding="utf-8-sig")
        result = cli("check", tmp_path / "t", "--schema", tmp_path / "s.json", status=status)
    assert "length 128, but is declared with 160" in result.stderr


def test_all_mismatches_are_reported_together(tmp_path):
    write_table(tmp_path, {"id": [1], "Name": ["a"], "s": [{"v": [[1.5]], "w": 1}], "fine": [True]})
    nested = pa.struct({"v": pa.list_(pa.list_(pa.float32())), "gone": pa.int8()})
    declared = [("id", pa.int32()), ("name", pa.string()), ("s", nested), ("fine", pa.bool_())]
    with pytest.raises(pennon.SchemaMismatchError) as raised:
        pennon.open(tmp_path).check(pa.schema([*declared, ("new", pa.int8()), declared[-1]]))
    assert str(raised.value).split(": ", 1)[1].split("; ") == [
        "'id' is int64, but is declared as int32",
        "'name' is missing, though it exists in another letter case",
        "'s.v[][]' is double, but is declared as float",
        "'s.gone' is missing",
        "'new' is missing",
        "'fine' is declared twice",
    ]


def test_more_mismatches_than_fit_a_message_are_counted(tmp_path):
    write_table(tmp_path, {"id": [1]})
    with pytest.raises(pennon.SchemaMismatchError, match=r"; and \d+ more$"):
        pennon.open(tmp_path).check(pa.schema({f"column{i}": pa.int8() for i in range(500)}))


def test_every_read_has_exactly_the_declared_shape(tmp_path):
    owners = [{"a": i, "b": str(i), "c": 0.5} for i in range(4)]
    write_table(
        tmp_path, {"extra": range(4), "owner": owners, "v": vectors(2)}, max_rows_per_file=2
    )
    owner = pa.struct({"b": pa.large_string(), "a": pa.int64()})
    fields = [pa.field("v", pa.list_(pa.float64()), False, {"k": "v"}), ("owner", owner)]
    declared = pa.schema(fields, metadata={"view": "items"})
    expected = pa.table([[[1, 1]] * 4, owners], schema=declared)

    table = pennon.open(tmp_path, schema=declared)
    assert pa.schema(table.schema).equals(declared, check_metadata=True)
    assert_tables_equal(table.scan(), expected)
    assert_tables_equal(table.scan(filter="extra > 1 AND owner.c > 0"), expected[2:])
    assert_tables_equal(table.take([3, 0], ["owner"]), expected.select(["owner"]).take([3, 0]))
    assert table.scan(["owner.b"]).to_arrow().schema.types == [pa.large_string()]
    hits = expected.append_column("_distance", pa.array([0] * 4, pa.float32()))
    plan = pennon.Plan.from_json(table.nearest("v", [1, 1]).plan(2).to_json())
    assert_tables_equal(plan.finish([plan.execute(split) for split in plan.splits]), hits)
    for hidden in [
        lambda: table.scan(["extra"]),
        lambda: table.scan(schema=pa.schema({"extra": pa.int64()})),
    ]:
        with pytest.raises(pennon.Error, match="'extra'"):
            hidden()


def test_a_requests_schema_names_any_column(tmp_path):
    write_table(tmp_path, {"owner": [{"age": 3}], "v": vectors(2, 1)})
    schema = pa.schema({"_distance": pa.float64(), "owner.age": pa.int64(), "_rowid": pa.int64()})
    hits = pennon.open(tmp_path).nearest("v", [1, 3], schema=schema)
    assert_tables_equal(hits, pa.table([[4], [3], [0]], schema=schema))


def test_a_declared_length_binds_the_query_too(tmp_path):
    write_table(tmp_path, {"v": pa.array([[1, 2, 3]], pa.list_(pa.float32()))})
    table = pennon.open(tmp_path, schema=pa.schema({"v": pa.list_(pa.float32(), 2)}))
    with pytest.raises(pennon.InvalidArgumentError, match="declared with vectors of 2"):
        table.nearest("v", [1, 2, 3], columns=[])


TEXT = ["", None, "añb", "x" * 100]
BYTES = [b"ab", None, b"\xff\x00"]
LISTS = [[1, 2], None, None, [None, 4], [5, 6], None]
ITEMS = [[{"a": 1, "b": "x"}, None], None, []]
AB = pa.struct({"a": pa.int8(), "b": pa.string()})
BA = pa.struct({"b": pa.large_string(), "a": pa.int16()})
CENTS = [Decimal("-99999999.99"), None, Decimal("0.01")]
CONVERSIONS = [
    (TEXT, pa.string(), pa.large_string()),
    (TEXT, pa.large_string(), pa.string()),
    (BYTES, pa.binary(), pa.large_binary()),
    (BYTES, pa.large_binary(), pa.binary()),
    (BYTES, pa.binary(2), pa.binary()),
    ([-128, None, 127], pa.int8(), pa.int16()),
    ([-128, None, 127], pa.int8(), pa.int64()),
    ([255, 0], pa.uint8(), pa.int32()),
    ([65535, 0], pa.uint16(), pa.uint32()),
    ([-32768, 1], pa.int16(), pa.int64()),
    ([2**32 - 1, None], pa.uint32(), pa.int64()),
    ([2**63 - 1, None], pa.uint64(), pa.int64()),
    ([2**64 - 1, None, 0], pa.uint64(), pa.decimal128(22, 2)),
    ([0.5, None, -0.0, float("inf")], pa.float32(), pa.float64()),
    (CENTS, pa.decimal128(10, 2), pa.decimal128(12, 2)),
    (CENTS, pa.decimal128(10, 2), pa.decimal256(70, 60)),
    (CENTS, pa.decimal256(10, 2), pa.decimal128(38, 18)),
    (LISTS, pa.list_(pa.int8()), pa.large_list(pa.int32())),
    (LISTS, pa.large_list(pa.int8()), pa.list_(pa.field("element", pa.int8()))),
    (LISTS, pa.list_(pa.float32(), 2), pa.list_(pa.float64())),
    (LISTS, pa.list_(pa.float32()), pa.list_(pa.float32(), 2)),
    (
        [None, {"v": [1, 2]}],
        pa.struct({"v": pa.list_(pa.int8())}),
        pa.struct({"v": pa.list_(pa.int8(), 2)}),
    ),
    (ITEMS, pa.list_(AB), pa.large_list(BA)),
    (ITEMS, pa.list_(AB), pa.list_(pa.struct({"b": pa.string()}))),
    (ITEMS[0], AB, pa.struct([])),
    ([[("k", ITEMS[0][0])], None, []], pa.map_(pa.string(), AB), pa.map_(pa.large_string(), BA)),
    (TEXT * 2, pa.dictionary(pa.int8(), pa.string()), pa.large_string()),
    (TEXT * 2, pa.dictionary(pa.int8(), pa.string()), pa.dictionary(pa.int32(), pa.large_string())),
    ([None, None], pa.null(), pa.list_(pa.string())),
]


@pytest.mark.parametrize(("values", "stored", "declared"), CONVERSIONS, ids=lambda x: str(x)[:30])
def test_values_survive_conversion(tmp_path, values, stored, declared):
    query = read_as(tmp_path, pa.array(values, stored), declared)
    expected = pa.table({"x": pa.array(values, declared)})
    assert_tables_equal(query, expected)
    assert_tables_equal(pennon.Plan.from_json(query.plan().to_json()).execute(), expected)


@pytest.mark.parametrize(
    ("stored", "declared"),
    [
        (pa.timestamp("s"), pa.timestamp("ns")),
        (pa.timestamp("ns", "Asia/Tokyo"), pa.timestamp("us", "UTC")),
        (pa.duration("ms"), pa.duration("s")),
        (pa.time32("s"), pa.time64("us")),
        (pa.time64("us"), pa.time32("ms")),
        (pa.date32(), pa.date64()),
        (pa.date64(), pa.date32()),
    ],
    ids=str,
)
def test_times_change_their_unit(tmp_path, stored, declared):
    ticks = [0, None, 86_400_000, -86_400_000] if stored.bit_width == 64 else [0, None, 86_399]
    column = pa.array(ticks[:3] if pa.types.is_time(stored) else ticks, stored)
    assert_tables_equal(read_as(tmp_path, column, declared), pa.table({"x": column.cast(declared)}))


@pytest.mark.parametrize("declared", [pa.float32(), pa.float64()], ids=str)
def test_every_half_float_widens_exactly(tmp_path, declared):
    halves = np.arange(2**16).astype(np.uint16).view(np.float16)
    got = read_as(tmp_path / "half", pa.array(halves), declared).to_arrow()["x"].to_numpy()
    np.testing.assert_array_equal(got, halves.astype(np.float32))
    assert (np.signbit(got) == np.signbit(halves)).all()
    brain = read_as(tmp_path / "brain", bfloat16_array([1.5, None, -(2.0**100)]), declared)
    assert brain.to_arrow()["x"].to_pylist() == [1.5, None, -(2.0**100)]


TENSOR = pa.fixed_shape_tensor(pa.int8(), [2, 3])


@pytest.mark.parametrize(
    ("stored", "declared"),
    [
        (pa.int64(), pa.int32()),
        (pa.int8(), pa.uint64()),
        (pa.uint32(), pa.int32()),
        (pa.int64(), pa.float64()),
        (pa.float64(), pa.float32()),
        (pa.binary(), pa.string()),
        (pa.binary(2), pa.binary(3)),
        (pa.binary(2), pa.float32()),
        (pa.decimal128(10, 2), pa.decimal128(10, 3)),
        (pa.decimal128(10, 2), pa.decimal128(20, 1)),
        (pa.timestamp("us"), pa.timestamp("us", "UTC")),
        (pa.date32(), pa.timestamp("s")),
        (pa.list_(pa.int8()), pa.int8()),
        (pa.dictionary(pa.int32(), pa.string()), pa.dictionary(pa.int8(), pa.string())),
        (TENSOR.storage_type, TENSOR),
        (TENSOR, pa.fixed_shape_tensor(pa.int8(), [3, 2])),
    ],
    ids=str,
)
def test_a_lossy_or_other_type_is_a_mismatch(tmp_path, stored, declared):
    write_table(tmp_path, pa.schema({"x": stored}).empty_table())
    table = pennon.open(tmp_path)
    table.check(table.schema)
    with pytest.raises(pennon.SchemaMismatchError, match=r"'x' is .*, but is declared as"):
        table.check(pa.schema({"x": declared}))


def required(kind, name="x"):
    return pa.field(name, kind, nullable=False)


@pytest.mark.parametrize(
    ("column", "declared", "words"),
    [
        (
            pa.array([[1, 2], [1, 2, 3]]),
            pa.list_(pa.int64(), 2),
            "length 3, but is declared with 2",
        ),
        (pa.array([[1, 2], []]), pa.list_(pa.int64(), 2), "length 0, but is declared with 2"),
        (pa.array([1, 2**63], pa.uint64()), pa.int64(), "cannot hold"),
        (pa.array([1000, 1001], pa.timestamp("ns")), pa.timestamp("us"), "cannot hold"),
        (pa.array([1, 2**40], pa.timestamp("s")), pa.timestamp("ns"), "cannot hold"),
        (pa.array([1, None]), required(pa.int64()), "'x' has a null"),
        (pa.array([[1], [None]]), pa.list_(required(pa.int64())), r"'x\[\]' has a null"),
        (
            pa.array([None, {"a": None}], AB),
            pa.struct([required(pa.int8(), "a")]),
            "'x.a' has a null",
        ),
    ],
)
def test_a_value_that_breaks_the_contract_fails_the_read(tmp_path, column, declared, words):
    query = read_as(tmp_path, column, declared)
    with pytest.raises(pennon.SchemaMismatchError, match=f"version 1 .*{words}"):
        query.to_arrow()
    table = pennon.open(tmp_path, schema=query.schema)
    assert table.scan(limit=1).to_arrow().num_rows == table.take([0]).to_arrow().num_rows == 1


def coerced(kind):
    return pa.field("x", kind, metadata={"pennon:coerce": "true"})


@pytest.mark.parametrize(
    ("stored", "values", "declared", "expected"),
    [
        (pa.uint64(), [2**64 - 1, 1], pa.int64(), [-1, 1]),
        (pa.uint64(), [2**31 - 1], pa.int32(), [2**31 - 1]),
        (pa.timestamp("ns"), [-1001, -1000, 1999], pa.timestamp("us"), [-2, -1, 1]),
        (pa.duration("ms"), [-1, 999], pa.duration("s"), [-1, 0]),
        (pa.time32("s"), [86_399], pa.int64(), [86_399 * 10**9]),
        (pa.time64("ns"), [7], pa.int64(), [7]),
        (pa.decimal256(60, 0), [1 - 10**36], pa.decimal128(38, 2), [1 - 10**36]),
        (pa.list_(pa.uint64()), [[2**63]], pa.list_(pa.int64()), [[-(2**63)]]),
    ],
    ids=str,
)
def test_a_column_can_ask_for_a_loss(tmp_path, stored, values, declared, expected):
    read = read_as(tmp_path, pa.array([*values, None], stored), coerced(declared))
    assert read.to_arrow()["x"].combine_chunks() == pa.array([*expected, None], declared)
    with pytest.raises(pennon.SchemaMismatchError):
        pennon.open(tmp_path, schema=pa.schema({"x": declared})).scan().to_arrow()


@pytest.mark.parametrize(
    ("column", "declared"),
    [
        (pa.array([2**31], pa.uint64()), pa.int32()),
        (pa.array([-(10**38)], pa.decimal256(60, 0)), pa.decimal128(38, 0)),
        (pa.array([10**37], pa.decimal128(38, 0)), pa.decimal128(38, 1)),
        (pa.array([2**62], pa.timestamp("s")), pa.timestamp("us")),
    ],
    ids=["integer", "decimal256", "decimal128", "timestamp"],
)
def test_a_coercion_does_not_overflow(tmp_path, column, declared):
    with pytest.raises(pennon.SchemaMismatchError, match="cannot hold"):
        read_as(tmp_path, column, coerced(declared)).to_arrow()


@pytest.mark.parametrize(
    ("around", "holding"),
    [
        (lambda field: pa.struct([field]), lambda value: {"x": value}),
        (pa.list_, lambda value: [value]),
        (lambda field: pa.map_(pa.int8(), field), lambda value: [(1, value)]),
    ],
    ids=["struct", "list", "map"],
)
def test_a_nested_field_can_ask_for_a_loss_that_its_sibling_does_not_take(
    tmp_path, around, holding
):
    def pair(first, second):
        return pa.struct({"a": around(first), "b": around(second)})

    stored, plain = pa.field("x", pa.uint64()), pa.field("x", pa.int64())
    rows = [{"a": holding(2**64 - 1), "b": holding(b)} for b in (1, 2**63)]
    write_table(tmp_path, {"s": pa.array(rows, pair(stored, stored))}, file_format="2.2")
    table = pennon.open(tmp_path, schema=pa.schema({"s": pair(coerced(pa.int64()), plain)}))
    first = table.take([0])
    for read in (first, pennon.Plan.from_json(first.plan().to_json()).execute()):
        assert read.to_arrow()["s"].to_pylist() == [{"a": holding(-1), "b": holding(1)}]
    with pytest.raises(pennon.SchemaMismatchError, match=r"'s\.b.* cannot hold"):
        table.take([1]).to_arrow()


def test_a_field_that_is_selected_alone_keeps_the_flags_of_its_column(tmp_path):
    stored = pa.struct({"u": pa.uint64(), "f": pa.float64()})
    write_table(tmp_path, {"x": pa.array([(2**64 - 1, 0.1)], stored)})
    flags = {"pennon:coerce": "true", "pennon:narrow": "true"}
    declared = pa.field("x", pa.struct({"u": pa.int64(), "f": pa.float32()}), metadata=flags)
    read = pennon.open(tmp_path, schema=pa.schema([declared])).scan(["x.u", "x.f"]).to_arrow()
    assert read.to_pylist() == [{"x.u": -1, "x.f": np.float32(0.1)}]


def narrowed(kind):
    return pa.field("x", kind, metadata={"pennon:narrow": "true"})


@pytest.mark.parametrize("stored", ["int16", "int64", "uint8", "uint32", "uint64"])
def test_integers_narrow_up_to_the_bounds_of_the_declared_type(tmp_path, stored):
    has = np.iinfo(stored)
    edges = {sign * 2**bits - less for sign in (1, -1) for bits in range(65) for less in (0, 1)}
    numbers = sorted(number for number in edges if has.min <= number <= has.max)
    write_table(tmp_path, {"x": pa.array([*numbers, None], stored)})
    for declared in ("int8", "int16", "int32", "int64"):
        table, holds = (
            pennon.open(tmp_path, schema=pa.schema([narrowed(declared)])),
            np.iinfo(declared),
        )
        fitting = [at for at, number in enumerate(numbers) if holds.min <= number <= holds.max]
        expected = pa.array([*(numbers[at] for at in fitting), None], declared)
        assert table.take([*fitting, len(numbers)]).to_arrow()["x"].combine_chunks() == expected
        for at in set(range(len(numbers))) - set(fitting):
            with pytest.raises(pennon.SchemaMismatchError, match=f"{declared} cannot hold"):
                table.take([at]).to_arrow()


def test_doubles_narrow_to_the_nearest_float_that_is_finite(tmp_path):
    too_large = 2.0**128 - 2.0**103
    doubles = np.array([0.1, -0.0, 1e-60, 1e-40, np.nextafter(too_large, 0), -np.inf, np.nan])
    write_table(tmp_path, {"x": [*doubles, too_large, -too_large, 1e300]})
    table = pennon.open(tmp_path, schema=pa.schema([narrowed(pa.float32())]))
    floats = table.scan(limit=len(doubles)).to_arrow()["x"].to_numpy()
    assert floats.tobytes() == doubles.astype(np.float32).tobytes()
    for at in range(len(doubles), table.count_rows()):
        with pytest.raises(pennon.SchemaMismatchError, match="float cannot hold"):
            table.take([at]).to_arrow()


def test_numbers_narrow_at_every_depth_and_in_a_stored_plan(tmp_path):
    rows = [{"v": [0.5, 2], "n": [[-(2**31), None]]}, None]
    declared = pa.struct({"v": pa.list_(pa.float32(), 2), "n": pa.list_(pa.list_(pa.int32()))})
    query = read_as(tmp_path, pa.array(rows), narrowed(declared))
    for read in (query, pennon.Plan.from_json(query.plan().to_json()).execute()):
        assert read.to_arrow()["x"].combine_chunks() == pa.array(rows, declared)


@pytest.mark.parametrize(
    ("column", "declared"),
    [
        (pa.array([2.75]), pa.int64()),
        (pa.array([1]), pa.float32()),
        (pa.array([1]), pa.uint32()),
        (pa.array([0.5]), pa.float16()),
        (pa.array([1001], pa.timestamp("ns")), pa.timestamp("us")),
        (pa.array([[0.5, 2]]), pa.list_(pa.float32(), 3)),
        (pa.array([[2**31]]), pa.list_(pa.int32())),
    ],
    ids=lambda x: str(getattr(x, "type", x)),
)
def test_narrowing_allows_no_other_loss(tmp_path, column, declared):
    with pytest.raises(pennon.SchemaMismatchError):
        read_as(tmp_path, column, narrowed(declared)).to_arrow()


def test_dictionary_values_that_outgrow_a_batch_come_in_several(tmp_path):
    column = pa.DictionaryArray.from_arrays(np.zeros(3000, np.int8), ["x" * 30_000])
    write_table(tmp_path, {"x": column, "v": vectors(2, 3000)})
    table, shape = pennon.open(tmp_path), pa.schema({"x": pa.string()})
    for query in [
        table.scan(schema=shape),
        table.take(range(3000), schema=shape),
        table.nearest("v", [0, 0], 3000, schema=shape),
    ]:
        sizes = [batch.num_rows for batch in query.to_batches()]
        assert sum(sizes) == 3000
        assert len(sizes) > 1


def test_a_schema_survives_json():
    kinds = [kind for _, *pair in CONVERSIONS for kind in pair]
    kinds += [
        TENSOR,
        pa.json_(),
        pa.float16(),
        pa.bool_(),
        pa.date32(),
        pa.date64(),
        pa.time32("s"),
    ]
    kinds += [
        pa.timestamp("ns", "+09:00"),
        pa.duration("ms"),
        pa.decimal128(5, -2),
        pa.time64("ns"),
    ]
    kinds += [pa.dictionary(pa.uint16(), pa.binary(), True), pa.map_(pa.int8(), pa.int8(), True)]
    kinds += [pa.list_(pa.field("", pa.int8(), False, {"k": ""}), 0)]
    fields = [
        pa.field(f'c"{i}\n', kind, nullable=i % 2 or kind == pa.null())
        for i, kind in enumerate(kinds)
    ]
    fields += [pa.field("binary value", pa.int8(), metadata={"z": b"\xff\x00", "a": "é"})]
    schema = pa.schema(fields, metadata={b"\xfe": "binary key", "": "empty key"})
    text = pennon.Schema(schema.__arrow_c_schema__).to_json()
    assert pa.schema(pennon.Schema.from_json(text)).equals(schema, check_metadata=True)
    assert pennon.Schema.from_json(text).to_json() == text


@pytest.mark.parametrize(
    ("field", "words"),
    [
        ({"name": "a", "type": "varchar"}, "field 'a': 'varchar' is not a type"),
        ({"name": "a", "type": "int8", "nulable": False}, "'nulable' means nothing"),
        ({"name": "a", "type": "list<int8>", "size": 3}, "'size' means nothing"),
        ({"name": "a", "type": "fixed_size_list", "item": "float"}, "'size' is missing"),
        ({"name": "a", "type": "list"}, "'item' is missing"),
        ({"name": "a", "type": "list<struct>"}, "not a type"),
        ({"name": "a", "type": "map", "entries": "int8"}, "a key and a value"),
        ({"name": "a", "type": "dictionary", "index": "float", "values": "string"}, "integer"),
        ({"name": "a", "type": "time32[ns]"}, "not a type"),
        ({"name": "a", "type": "decimal128(39, 0)"}, "precision from 1 to 38"),
        ({"name": "a", "type": "int8", "metadata": {"k": {"hex": "f"}}}, "hexadecimal"),
        ({"name": "a", "type": "list<" * 5000 + "int8" + ">" * 5000}, "nest more than"),
        ({"type": "int8"}, "field 1: 'name' is missing"),
        ("a", "a field is an object"),
    ],
    ids=lambda x: str(x)[:40],
)
def test_a_malformed_schema_is_refused(field, words):
    with pytest.raises(pennon.Error, match=words):
        pennon.Schema.from_json(json.dumps({"fields": [field]}))
