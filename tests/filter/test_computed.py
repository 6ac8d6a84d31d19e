"""Expressions as values: their fields, and their conversion to a wanted one."""

from datetime import date, datetime, timezone
from decimal import Decimal

import pyarrow as pa
import pytest

import pennon
from support.compute import compute, compute_field
from support.tables.filter_table import columns

ROWS = pa.table(columns()).append_column(
    pa.field("doc", pa.json_(), metadata={"a": "b"}), pa.array(['{"a": [1]}'] * 6, pa.json_())
)
CATEGORY = pa.dictionary(pa.int8(), pa.string())


@pytest.mark.parametrize("name", ROWS.column_names)
def test_a_bare_column_keeps_its_field_and_its_values(name):
    for wanted in (None, ROWS.field(name)):
        field, found = compute_field(ROWS, f"`{name}`", wanted, part_rows=4)
        assert field.equals(ROWS.field(name), check_metadata=True)
        assert repr(found.to_pylist()) == repr(ROWS[name].to_pylist())


def test_a_field_of_a_null_struct_is_null():
    kind = pa.struct([pa.field("x", pa.int8(), nullable=False), ("c", CATEGORY)])
    rows = pa.table({"source": pa.array([{"x": 1, "c": "a"}, None], kind)})
    field, found = compute_field(rows, "source.x")
    assert field.nullable
    assert found.to_pylist() == [1, None]
    assert compute(rows, "source.c") == pa.array(["a", None], CATEGORY)
    assert compute(rows, "coalesce(source, source)").to_pylist() == [{"x": 1, "c": "a"}, None]


def test_a_condition_on_two_structs():
    rows = pa.table({"source": [{"x": 1}, {"x": 3}, None], "target": [{"x": 2}] * 3})
    assert compute(rows, "source.x > target.x", pa.bool_()).to_pylist() == [False, True, None]


@pytest.mark.parametrize(
    ("sql", "wanted", "expected"),
    [
        ("id * 2", pa.uint8(), 2),
        ("i8 * i8", pa.int64(), 16384),
        ("id + 1.75", pa.int32(), 2),
        ("'12'", pa.int16(), 12),
        ("0.1", pa.float32(), pytest.approx(0.1)),
        ("0.5", pa.float16(), 0.5),
        ("0.1 + 0.2", pa.decimal128(20, 18), Decimal("0.3")),
        ("dec * 100", pa.decimal256(40, 0), 10),
        ("id", pa.large_string(), "1"),
        ("'ab'", pa.binary(2), b"ab"),
        ("s", CATEGORY, "ABC"),
        ("dict", pa.string(), "ABC"),
        ("NULL", pa.list_(pa.float32(), 2), None),
        ("NULL", CATEGORY, None),
        ("nothing", pa.int8(), None),
        ("'2024-03-01'", pa.date64(), date(2024, 3, 1)),
        (
            "'2024-03-01 09:00'",
            pa.timestamp("s", "Asia/Tokyo"),
            datetime(2024, 3, 1, tzinfo=timezone.utc),
        ),
        (
            "'2024-03-01 09:00Z'",
            pa.timestamp("ms", "Asia/Tokyo"),
            datetime(2024, 3, 1, 9, tzinfo=timezone.utc),
        ),
        ("[1, 2.5]", pa.list_(pa.float32(), 2), [1, 2.5]),
        ("[]", pa.large_list(pa.string()), []),
        ("[NULL]", pa.list_(pa.int8()), [None]),
        ("[[id], []]", pa.list_(pa.list_(pa.float64())), [[1], []]),
        ("array_scale(vec, 10)", pa.list_(pa.int8(), 2), [11, 0]),
        ("tags", pa.list_(CATEGORY), ["b"]),
        ("m", pa.map_(pa.large_string(), pa.float64()), [("b", 2), ("a", 3)]),
        (
            "named_struct('B', id)",
            pa.struct({"a": pa.string(), "b": pa.int8()}),
            {"a": None, "b": 1},
        ),
        ("los", pa.large_list(pa.struct({"k": pa.string()})), [{"k": "2"}]),
        ("json_get(doc, 'a')", pa.json_(), "[1]"),
        ("regexp_match(s, 'B')", pa.bool_(), True),
    ],
)
def test_a_value_is_converted_to_the_wanted_field(sql, wanted, expected):
    found = compute(ROWS, sql, wanted, part_rows=4)
    assert (found.type, len(found)) == (wanted, 6)
    assert found[1].as_py() == expected


def test_a_dictionary_holds_each_value_once():
    rows = pa.table({"id": range(1000)})
    found = compute(rows, "CASE WHEN id % 5 > 0 THEN 'n' || id % 3 END", CATEGORY, part_rows=100)
    assert sorted(found.dictionary.to_pylist()) == ["n0", "n1", "n2"]
    assert found.to_pylist() == [f"n{i % 3}" if i % 5 else None for i in range(1000)]


@pytest.mark.parametrize(
    ("sql", "wanted", "words"),
    [
        ("i8 * i8", None, "16384 does not fit int8"),
        ("id - 1", pa.uint8(), "-1 does not fit uint8"),
        ("f", pa.int64(), "NaN does not fit"),
        ("(id + 1) * 1e300", pa.float32(), "does not fit float"),
        ("70000", pa.float16(), "does not fit halffloat"),
        ("dec", pa.decimal128(5, 3), "99999.999 does not fit"),
        ("s", pa.int32(), "'abc' does not fit"),
        ("bin", pa.string(), "does not fit string"),
        ("s", pa.binary(3), "does not fit"),
        ("d", pa.timestamp("ns"), "9999-12-31 does not fit"),
        ("l", pa.list_(pa.int64(), 2), "a list of 0 does not fit"),
        ("[300]", pa.list_(pa.int8()), "300 does not fit"),
        ("st", pa.struct({"x": pa.int64()}), "no field 'In'"),
        ("l", pa.int64(), "cannot be cast"),
        ("i", pa.field("v", pa.int64(), nullable=False), "null"),
        ("i % 2", pa.field("v", pa.int64(), nullable=False), "null"),
        ("l", pa.list_(pa.field("item", pa.int8(), nullable=False)), "null"),
        ("INTERVAL '1 month'", None, "months"),
    ],
)
def test_a_value_that_does_not_fit_is_an_error(sql, wanted, words):
    with pytest.raises(pennon.Error, match=words):
        compute(ROWS, sql, wanted)


def test_large_values_are_computed_a_few_rows_at_a_time():
    rows = pa.table({"id": range(100)})
    found = compute(rows, "left(reverse(repeat('x', 1000000) || id), 2)")
    assert found.to_pylist() == [f"x{i}"[::-1][:2] for i in range(100)]
