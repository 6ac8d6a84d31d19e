"""How each type prints, in csv, jsonl and json."""

import csv
import io
import json
import random
from decimal import Decimal
from fractions import Fraction

import lance.arrow
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from support.command import arrow_table, json_rows
from support.compare import assert_tables_equal
from support.tables import write_table

SPECIAL = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


@pytest.fixture
def printed(cli, tmp_path):
    """The csv lines of one column."""

    def run(array, *options):
        write_table(tmp_path, {"c": array}, mode="overwrite")
        return cli("scan", tmp_path, *options).stdout.split("\n")[1:-1]

    return run


def float_bits(exponent_bits, fraction_bits, count):
    """Every power of two with its neighbours, and random values."""
    rng = random.Random(fraction_bits)
    powers = [exponent << fraction_bits for exponent in range(1, 1 << exponent_bits)]
    bits = [*range(200), *(power + step for power in powers for step in (-1, 0, 1))]
    return bits + [rng.getrandbits(1 + exponent_bits + fraction_bits) for _ in range(count)]


def test_doubles_print_as_python_prints_them(printed):
    values = np.array(float_bits(11, 52, 100_000), "u8").view("f8").tolist()
    values += [float(f"{digits}e{power}") for digits in (1, 5, 123) for power in range(-323, 306)]
    values += [i / 100 for i in range(-2000, 2000)] + [2.0**53 + 2, -0.0, -np.inf]
    assert printed(pa.array(values)) == [SPECIAL.get(repr(x), repr(x)) for x in values]


@pytest.mark.parametrize(
    "values",
    [
        np.array(float_bits(8, 23, 50_000), "u4").view("f4"),
        np.arange(1 << 16, dtype="u2").view("f2"),
    ],
    ids=["float32", "float16"],
)
def test_narrow_floats_get_the_digits_of_their_own_width(printed, values):
    wanted = [np.format_float_scientific(x, unique=True) for x in values]
    wanted = [SPECIAL.get(digits) or repr(float(digits)) for digits in wanted]
    assert printed(pa.array(values)) == wanted


def test_bfloat16_gets_the_fewest_digits_that_round_to_it(printed):
    bits = np.arange(0x7F80, dtype="u2")
    storage = pa.Array.from_buffers(pa.binary(2), len(bits), [None, pa.py_buffer(bits)])
    lines = printed(lance.arrow.BFloat16Type().wrap_array(storage))
    exact = [*map(Fraction, (bits.astype("u4") << 16).view("f4").tolist()), Fraction(2**128)]
    assert lines[0] == "0.0"
    for i in range(1, len(bits)):
        low, high = (exact[i - 1] + exact[i]) / 2, (exact[i] + exact[i + 1]) / 2
        _, digits, exponent = Decimal(lines[i]).normalize().as_tuple()
        number, coarser = Fraction(lines[i]), Fraction(10) ** (exponent + 1)
        below = number // coarser * coarser
        fits = [
            low < x < high or (i % 2 == 0 and x in (low, high))
            for x in (number, below, below + coarser)
        ]
        assert fits[0], lines[i]
        assert len(digits) == 1 or not any(fits[1:]), lines[i]


@pytest.mark.parametrize("kind", [f"{sign}int{8 << i}" for sign in ("", "u") for i in range(4)])
def test_integers(printed, kind):
    limits = np.iinfo(kind)
    near_powers = (sign * 10**i + step for i in range(20) for sign in (1, -1) for step in (-1, 0))
    values = [limits.min, limits.max, *(x for x in near_powers if limits.min <= x <= limits.max)]
    assert printed(pa.array(values, kind)) == [str(x) for x in values]


@pytest.mark.parametrize(
    "kind",
    [pa.decimal128(38, 0), pa.decimal128(38, 38), pa.decimal128(9, -3), pa.decimal256(76, 20)],
    ids=str,
)
def test_decimals(printed, kind):
    unscaled = [
        0,
        *(s * 10**i - s * j for i in range(1, kind.precision) for s in (1, -1) for j in (0, 1)),
    ]
    unscaled += [x for x in (2**64, -(2**64), 2**128, -(2**192)) if abs(x) < 10**kind.precision]
    data = b"".join(x.to_bytes(kind.byte_width, "little", signed=True) for x in unscaled)
    array = pa.Array.from_buffers(kind, len(unscaled), [None, pa.py_buffer(data)])
    assert printed(array) == [format(Decimal(f"{x}e{-kind.scale}"), "f") for x in unscaled]


def test_dates(printed):
    days = np.r_[-719528:-718000, -26000:50000, 2932000:2932897].astype("i4")
    assert printed(pa.array(days, pa.date32())) == days.astype("M8[D]").astype(str).tolist()


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_timestamps(printed, unit):
    limit = min(2**63 - 1, 6 * 10**10 * 1000 ** ["s", "ms", "us", "ns"].index(unit))
    ticks = np.r_[-1, 0, limit, np.random.default_rng(1).integers(-limit, limit, 2000)]
    wanted = ticks.astype(f"M8[{unit}]").astype(str).tolist()
    assert printed(pa.array(ticks, pa.timestamp(unit))) == wanted


@pytest.mark.parametrize(
    ("kind", "value", "text"),
    [
        (pa.date32(), -719529, "-0001-12-31"),
        (pa.date32(), 2**31 - 1, "+5881580-07-11"),
        (pa.date64(), -86400000, "1969-12-31"),
        (pa.date64(), 1, "1970-01-01T00:00:00.001"),
        (pa.time32("s"), 86399, "23:59:59"),
        (pa.time32("ms"), 1500, "00:00:01.500"),
        (pa.time64("ns"), 3600 * 10**9 + 1, "01:00:00.000000001"),
        (pa.timestamp("s"), -(2**63), "-292277022657-01-27T08:29:52"),
        (pa.timestamp("ms", "UTC"), 1, "1970-01-01T00:00:00.001Z"),
        (pa.timestamp("s", "Asia/Tokyo"), 0, "1970-01-01T00:00:00Z"),
        (pa.timestamp("s", "-00:30"), 0, "1969-12-31T23:30:00-00:30"),
        (pa.timestamp("s", "+09:00"), 2**63 - 1, "+292277026596-12-05T00:30:07+09:00"),
        (pa.duration("s"), 0, "PT0S"),
        (pa.duration("s"), 90060, "PT25H1M"),
        (pa.duration("ms"), -1500, "-PT1.5S"),
        (pa.duration("ns"), -(2**63), "-PT2562047H47M16.854775808S"),
        (pa.binary(), b"", "0x"),
        (pa.large_binary(), b"\0\xff", "0x00ff"),
        (pa.binary(2), b"ab", "0x6162"),
        (pa.large_string(), "größe", "größe"),
        (pa.dictionary(pa.int8(), pa.string()), "word", "word"),
        (pa.float32(), float("nan"), "NaN"),
        (pa.float64(), float("-inf"), "-Infinity"),
    ],
    ids=str,
)
def test_values_that_are_strings_in_json(cli, tmp_path, printed, kind, value, text):
    assert printed(pa.array([value, None], kind)) == [text, ""]
    assert json_rows(cli("scan", tmp_path, "--format", "jsonl")) == [{"c": text}, {"c": None}]


def test_nested_values_are_json_in_every_text_format(cli, tmp_path):
    inner = pa.struct([('say "x"', pa.large_list(pa.float32())), ("b", pa.bool_())])
    table = pa.table(
        {
            "list": pa.array(
                [[{'say "x"': [0.1, None], "b": True}, None], [], None], pa.list_(inner)
            ),
            "vector": pa.array([[1, 2], None, [3, float("inf")]], pa.list_(pa.float32(), 2)),
            "names": pa.array([[("a", 1), ("b", None)], [], None], pa.map_(pa.string(), pa.int8())),
            "numbers": pa.array([[(1, "x")], [], None], pa.map_(pa.int8(), pa.string())),
            "nothing": pa.nulls(3),
        }
    )
    wanted = [
        [
            [{'say "x"': [0.1, None], "b": True}, None],
            [1, 2],
            {"a": 1, "b": None},
            [{"key": 1, "value": "x"}],
            None,
        ],
        [[], None, {}, [], None],
        [None, [3, "Infinity"], None, None, None],
    ]
    write_table(tmp_path, table, max_rows_per_file=2)
    lines = json_rows(cli("scan", tmp_path, "--format", "jsonl"))
    assert lines == [dict(zip(table.column_names, row, strict=True)) for row in wanted]
    assert json.loads(cli("scan", tmp_path, "--format", "JSON").stdout) == lines
    _, *records = csv.reader(io.StringIO(cli("scan", tmp_path).stdout))
    assert [[json.loads(field or "null") for field in record] for record in records] == wanted
    assert_tables_equal(arrow_table(cli, "scan", tmp_path), table)


def test_dictionaries_that_differ_between_fragments(cli, tmp_path):
    for words in (["a", "b"], ["c", None, "a"]):
        write_table(tmp_path, {"d": pa.array(words).dictionary_encode()}, mode="append")
    table = arrow_table(cli, "scan", tmp_path, "--batch-size", 2)
    assert table["d"].to_pylist() == ["a", "b", "c", None, "a"]
    assert cli("scan", tmp_path, "--batch-size", 2).stdout == "d\na\nb\nc\n\na\n"


def test_any_text_comes_back_exactly(cli, tmp_path):
    rng = random.Random(3)
    alphabet = "aaaaaaaa ,;\"\\'=\r\n\t\0\x1b\x7f\x85\xa0é€\u2028\u202e語\U0001f600"
    texts = ["".join(rng.choices(alphabet, k=rng.randrange(50))) for _ in range(3000)]
    texts.append("long" * 100_000)
    name = 'a,"b"\n'
    write_table(tmp_path, {name: texts})
    result = cli("scan", tmp_path, "--format", "jsonl")
    assert json_rows(result) == [{name: text} for text in texts]
    assert not set(result.stdout) & set("\x1b\x7f\x85\u2028\u202e")

    raw = cli("scan", tmp_path, "--raw", text=False).stdout
    table = pa.csv.read_csv(
        io.BytesIO(raw), parse_options=pa.csv.ParseOptions(newlines_in_values=True)
    )
    assert table.to_pydict() == {name: texts}


def test_csv_tells_null_from_empty_text(printed):
    assert printed(pa.array([None, "", "null", 'a "b"'])) == ["", '""', "null", '"a ""b"""']


def test_csv_text_is_not_run_as_a_formula(cli, tmp_path):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "'=1+1", "''=1+1", "' =1"]
    harmless = ["-2.5", "+4912345", "-", "a=1", "'", "'tis", "'-2.5"]
    write_table(tmp_path, {"=name": formulas + harmless, "n": [-1] * 16})

    def column(result):
        return [record[0] for record in csv.reader(io.StringIO(result.stdout))]

    guarded, raw = cli("scan", tmp_path), cli("scan", tmp_path, "--raw")
    assert column(guarded) == [f"'{text}" for text in ("=name", *formulas)] + harmless
    assert guarded.stdout.count(",-1\n") == 16
    assert len(set(column(guarded))) == 17
    assert "10 fields" in guarded.stderr
    assert "--raw" in guarded.stderr
    assert (column(raw), raw.stderr) == (["=name", *formulas, *harmless], "")


@pytest.mark.parametrize(
    ("name", "text"),
    [("csv", "id\n"), ("jsonl", ""), ("json", "[]\n"), ("table", "id\n──\n0 rows\n")],
)
def test_no_rows(cli, tmp_path, name, text):
    write_table(tmp_path, {"id": pa.array([], pa.int8())})
    assert cli("scan", tmp_path, "--format", name).stdout == text
