"""Each form of the filter dialect, against rows whose answers are written out."""

import hashlib
import json
import math
import operator
import random
import re
import struct
from datetime import date, datetime, timedelta, timezone
from datetime import time as clock
from decimal import Decimal

import lance
import numpy as np
import pyarrow as pa
import pytest

import pennon
from support import rounds, write_table

NEGATIVE_NAN = struct.unpack("<d", struct.pack("<Q", 0xFFF8000000000001))[0]
ALL = "012345"


def decimals(*texts):
    return [text and Decimal(text) for text in texts]


def moments(unit, zone=None):
    texts = ["2024-01-01 00:00:00", "2024-01-01 00:00:01", "2023-12-31 15:00:00"]
    texts += ["1969-12-31 23:59:59", "2024-02-29 13:45:30"]
    values = [datetime.fromisoformat(text).replace(tzinfo=timezone.utc) for text in texts]
    return pa.array([*values, None], pa.timestamp(unit, zone))


def columns():
    """Six rows. The last is null in nearly every column."""
    text = ["abc", "ABC", "", "it's 50%_", "Größe é", None]
    floats = [0.0, -0.0, math.nan, NEGATIVE_NAN, 1.5, None]
    days = [date(2024, 3, 1), date(2024, 2, 29), date(1969, 12, 31), date(1970, 1, 1)]
    days += [date(9999, 12, 31), None]
    amounts = decimals("1.5", "0.1", "-2.25", "0", "99999.999", None)
    ints = [[1, 2], [], [2, None], [3, 2, 1], [7], None]
    pairs = [{"x": 1, "In": {"y": "a"}}, {"x": 2, "In": None}, {"x": None, "In": {"y": "b"}}]
    pairs += [{"x": 4, "In": {"y": None}}, {"x": 5, "In": {"y": "a"}}, None]
    return {
        "id": range(6),
        "i": [1, 2, -7, 0, 2**63 - 1, None],
        "i8": pa.array([1, -128, 127, 0, 5, None], pa.int8()),
        "u64": pa.array([1, 2**64 - 1, 2**63, 0, 5, None], pa.uint64()),
        "f": floats,
        "g": [-0.0, 0.0, NEGATIVE_NAN, math.inf, -math.inf, None],
        "f32": pa.array([0.1, 16777216, math.inf, -1, math.nan, None], pa.float32()),
        "f16": pa.array(np.array([0.5, -0.0, np.nan, 2048, 6e-8, 0], "f2"), mask=np.arange(6) == 5),
        "dec": pa.array(amounts, pa.decimal128(8, 3)),
        "wide": pa.array([*amounts[:4], Decimal(10**60), None], pa.decimal256(70, 3)),
        "b": [True, False, True, False, True, None],
        "s": text,
        "big": pa.array(text, pa.large_string()),
        "dict": pa.array(text).dictionary_encode(),
        "digits": ["0", "1", " 2 ", "x", "4.5", None],
        "bin": [b"abc", b"\x00\xff", b"", b"\xff", b"ab", None],
        "uuid": pa.array([b"ab", b"cd", b"\0\0", b"ab", b"zz", None], pa.binary(2)),
        "d": days,
        "d64": pa.array(days, pa.date64()),
        "ts": moments("us"),
        "sec": moments("s"),
        "ns": moments("ns"),
        "utc": moments("ms", "UTC"),
        "tokyo": moments("us", "Asia/Tokyo"),
        "t": pa.array([clock(h, 30) for h in (0, 9, 12, 18, 23)] + [None], pa.time32("s")),
        "span": pa.array([0, 1500, -1, 86400000, 1, None], pa.duration("ms")),
        "l": ints,
        "ll": pa.array(ints, pa.large_list(pa.int8())),
        "tags": [["a", "b"], ["b"], [], ["c", None], ["a"], None],
        "vec": pa.array([[i + 0.1, 0] for i in range(5)] + [None], pa.list_(pa.float32(), 2)),
        "grid": [[[1, 2, 3], [4]], [[]], [], [None], [[5]], None],
        "st": pairs,
        "los": [[{"k": 1}, {"k": 2}], [{"k": 2}], [], [None], [{"k": None}], None],
        "m": pa.array(
            [{"a": 1}, {"b": 2, "a": 3}, {}, {"A": 1}, {"a": None}, None],
            pa.map_(pa.string(), pa.int32()),
        ),
        "nothing": pa.nulls(6),
        "userId": range(6),
        "two words": range(6),
        "select": range(6),
        "date": range(6),
        "größe": range(6),
        "dup": range(6),
        "DUP": range(5, -1, -1),
    }


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("filters") / "table"
    write_table(path, columns(), file_format="2.2", max_rows_per_file=4)
    return path


@pytest.fixture(scope="module")
def table(path):
    return pennon.open(path)


def ids(query):
    return "".join(map(str, pa.table(query)["id"].to_pylist()))


def cases(text):
    """Lines of `filter -> answer`."""
    lines = [line.rsplit("->", 1) for line in text.strip().splitlines()]
    return [(sql.strip(), answer.strip()) for sql, answer in lines]


OPERATORS = """
id = 1 -> 1
id == 1 -> 1
i != 1 -> 1234
i <> 1 -> 1234
2 > id -> 01
id <= 2 AND id >= 2 -> 2
id > 3 AND id < 2 ->
id < i -> 014
i8 = u64 -> 034
id BETWEEN 1 AND 3 -> 123
i NOT BETWEEN 0 AND 1 -> 124
id BETWEEN i8 AND 3 -> 13
id = 0 OR id = 1 AND id = 2 -> 0
NOT id = 0 AND NOT id = 1 -> 2345
b -> 024
NOT b -> 13
b = false -> 13
b > false -> 024
b OR id = 5 -> 0245
NOT (b AND id < 5) -> 135
(b AND id = 5) IS NULL -> 5
(b OR id < 5) IS NULL -> 5
true -> 012345
false ->
1 < 2 AND id = 3 -> 3
i IS NULL -> 5
i IS NOT NULL -> 01234
b IS TRUE -> 024
b IS NOT TRUE -> 135
b IS FALSE -> 13
b IS NOT FALSE -> 0245
i IS DISTINCT FROM 1 -> 12345
i IS NOT DISTINCT FROM NULL -> 5
i IS NOT DISTINCT FROM i8 -> 035
i IN (1, 2, 3) -> 01
i NOT IN (1, 2) -> 234
i IN (id, 2, -7) -> 12
i IN (10, 11, 12, 13, 14, 15, 16, 17, 0, -7, 1.5, 1e30) -> 23
i = NULL ->
NOT (i = NULL) ->
i IN (1, NULL) -> 0
i NOT IN (1, NULL) ->
i IN (1, 2) AND i NOT IN (2, NULL) ->
NOT (i IN (1, 2, 8, 9) AND i IN (3, 4, 5, 6)) -> 01234
id /* one */ = 1 -- and no more -> 1
iD bEtWeEn 1 aNd 1 -> 1
CASE WHEN id < 2 THEN 'a' WHEN b THEN s ELSE 'a' END = 'a' -> 0135
CASE id WHEN 1 THEN true WHEN 2 THEN false END -> 1
CASE WHEN b THEN i8 ELSE dec END < 1 -> 13
CASE WHEN b THEN l ELSE [9] END = [9] -> 135
"""

ARITHMETIC = """
id + 1 = 3 -> 2
id - 2 * 2 = -1 -> 3
-id = -2 -> 2
i / 2 = -3 -> 2
i % 4 = -3 -> 2
id * 1.5 > 3 -> 345
id / 2.0 = 0.5 -> 1
i8 * i8 = 16384 -> 1
u64 - 1 < 0 -> 3
u64 % 2 = 1 -> 014
u64 / 2 = 4611686018427387904 -> 2
10 / id IS NULL -> 0
10 % id IS NULL -> 0
1 / f > 1e308 -> 023
dec * 2 = 0.2 -> 1
dec + 0.2 = 0.3 -> 1
dec * dec = 5.0625 -> 2
dec / 10 = 0.01 -> 1
dec % 1 = -0.25 -> 2
wide * 1000 + 1 > 1e63 -> 4
dec BETWEEN 0.06 - 0.01 AND 0.09 + 0.01 -> 1
id != 0 AND 10 / id > 1 -> 12345
i < 100 AND i + 1 > 1 -> 01
i + 1 > 1 AND id < 4 -> 01
i > 100 OR i + 1 > 2 -> 14
CASE WHEN i < 100 THEN i * 2 ELSE 0 END = 4 -> 1
CASE WHEN id > 9 THEN CAST('x' AS int) ELSE id END = 4 -> 4
coalesce(i8, i * 2) = 5 -> 4
(nullif(id, 4) >= 0 AND i + 1 > 2) OR id = 0 -> 01
d + 1 = '2024-03-01' -> 1
d - date '2024-02-29' = 1 -> 0
ts + span > '2024-01-01 00:00:02' -> 14
ts - timestamp '2024-01-01' = duration '1' -> 1
"""

LITERALS = """
id = 1. -> 1
dec = .1 -> 1
dec = 1e-1 -> 1
i8 < 300 -> 01234
i8 IN (300, -128) -> 1
i8 BETWEEN -1000 AND 0 -> 13
u64 > -1 -> 01234
u64 = 18446744073709551615 -> 1
i > -9223372036854775808 -> 01234
i = 9223372036854775807.0 -> 4
i >= 9223372036854775808 ->
i < 1e300 -> 01234
i > 1e-300 -> 014
id < 1.5 -> 01
id = 1.5 ->
i != 1.5 -> 01234
i < CAST('NaN' AS double) -> 01234
f = 0 -> 01
f = -0.0 -> 01
f IN (0.0, 7) -> 01
f IN (0, 2, 3, 4, 5, 6, 7, 8, CAST('nan' AS double)) -> 0123
f = g -> 012
f > g -> 34
f < 0 ->
f > 1 -> 234
f = CAST('NaN' AS double) -> 23
f < CAST('NaN' AS double) -> 014
g >= CAST('inf' AS double) -> 23
g > CAST('inf' AS double) -> 2
f32 = 0.1 -> 0
f32 > 0.1 -> 124
f32 = 16777217 -> 1
f32 = 1e300 ->
f32 > 1e300 -> 24
CAST(f32 AS double) = 0.1 ->
f16 = 0.5 -> 0
f16 > 0 -> 0234
f16 IN (0, 2048) -> 13
coalesce(f16, 7) = 7 -> 5
CASE WHEN b THEN f16 END < 1 -> 04
dec = 1.5 -> 0
dec > 0.0999 -> 014
dec = 0.1001 ->
dec = decimal(8,3) '1.500' -> 0
dec IN (0.1, -2.25) -> 12
dec IN (0.1, -2.25, 1, 2, 3, 4, 5, 6, 7) -> 12
dec = wide -> 0123
dec < id -> 123
wide > 1e59 -> 4
wide < -2 -> 2
s = 'abc' -> 0
s = 'it''s 50%_' -> 3
s = '' -> 2
s < 'a' -> 124
big >= 'abc' -> 03
dict = 'ABC' -> 1
dict IN ('abc', '', 'x') -> 02
dict = big -> 01234
length(dict) = 3 -> 01
digits = id -> 01
bin = X'00ff' -> 1
bin = 0x00FF -> 1
bin = binary 'abc' -> 0
bin > x'61' -> 034
uuid = binary 'ab' -> 03
uuid IN (X'0000', X'7a7a', X'00') -> 24
d = '2024-03-01' -> 0
d64 = date '2024-02-29' -> 1
d < '1970-01-01 00:00:01' -> 23
d = d64 -> 01234
d > ts -> 0134
ts = date '2024-01-01' -> 0
ts = timestamp '2024-01-01T00:00:01Z' -> 1
ts = datetime '2024-01-01 09:00:00+09:00' -> 0
ts = timestamp(0) '2024-01-01' -> 0
ns < timestamp '2024-01-01 00:00:00.000000001' -> 023
sec >= '2024-01-01 00:00:00.5' -> 14
sec = timestamp '2024-01-01 00:00:00.5' ->
sec = ns -> 01234
ns < timestamp '9999-01-01 00:00:00' -> 01234
ns < '9999-01-01' -> 01234
utc = '2024-01-01 00:00:00' -> 0
tokyo = '2024-01-01 09:00:00+09:00' -> 0
tokyo = timestamp '2024-01-01 09:00:00+09:00' -> 0
tokyo = utc -> 01234
t > '12:00' -> 234
t = time '09:30:00' -> 1
span = duration '1.5' -> 1
"""

CASTS = """
CAST(dec AS int) = 1 -> 0
dec::bigint = -2 -> 2
CAST(id AS boolean) -> 12345
CAST(b AS tinyint) = 1 -> 024
CAST(id AS smallint unsigned) = 2 -> 2
CAST(id AS integer) = 2 -> 2
CAST(id AS bigint unsigned) = 2 -> 2
CAST(dec AS float) = 0.1 -> 1
CAST(dec AS decimal(7,1)) = -2.3 -> 2
CAST(id AS date) = '1970-01-03' -> 2
CAST(ts AS date) = '1969-12-31' -> 3
CAST(d AS timestamp) = '2024-03-01 00:00:00' -> 0
CAST(sec AS bigint) = -1 -> 3
CAST(i AS string) = '-7' -> 2
CAST(f AS string) IN ('-0.0', '1.5', 'NaN') -> 1234
CAST(f32 AS string) = '0.1' -> 0
CAST(dec AS string) = '0.100' -> 1
CAST(b AS string) = 'false' -> 13
CAST(d AS string) = '1969-12-31' -> 2
CAST(utc AS string) = '2024-01-01T00:00:01Z' -> 1
CAST(s AS binary) = bin -> 02
TRY_CAST(bin AS string) IS NULL -> 135
TRY_CAST(digits AS int) >= 1 -> 12
TRY_CAST(digits AS double) > 2 -> 4
TRY_CAST(digits AS boolean) -> 1
TRY_CAST(i AS tinyint unsigned) IS NULL -> 245
TRY_CAST(f AS int) IS NULL -> 235
TRY_CAST(dec AS decimal(3,1)) IS NULL -> 45
id < 3 AND CAST(digits AS int) = 2 -> 2
"""

NAMES = """
userId = 1 -> 1
userid = 1 -> 1
`userId` = 1 -> 1
"userId" = 1 -> 1
`two words` = 1 -> 1
select = 1 AND date = 1 AND größe = 1 -> 1
dup = 1 -> 1
DUP = 1 -> 4
st.x = 2 -> 1
st['x'] > 3 -> 34
`st`.`In`.`y` = 'a' -> 04
ST.in['y'] IS NULL -> 135
st IS NULL -> 5
st.In IS NULL AND st.x = 2 -> 1
st IS NOT NULL AND st.In.y = 'b' -> 2
st = st AND st.x < 2 -> 0
l[1] = 2 -> 2
l[-1] = 1 -> 3
l[3] IS NULL -> 01245
l[0] IS NOT NULL ->
ll[id] = 1 -> 3
vec[1] = 2.1 -> 2
grid[1][2] = 2 -> 0
los[1].k = 2 -> 1
los[-1]['K'] = 2 -> 01
l = [1, 2] -> 0
l = ll -> 01234
l IN ([], [7]) -> 14
vec = [0.1, 0] -> 0
m['a'] >= 1 -> 01
m IS NULL AND vec IS NULL AND los IS NULL AND dict IS NULL -> 5
nothing IS NULL -> 012345
nothing = 1 OR id = 2 -> 2
_rowid = 1 -> 1
_rowaddr >= 4294967296 -> 45
_rowoffset % 2 = 0 -> 024
"""

FUNCTIONS = rf"""
s LIKE 'a%' -> 0
s LIKE '%C' -> 1
s LIKE '%ö%' -> 4
s LIKE '%' -> 01234
s LIKE '' -> 2
s LIKE '___' -> 01
s LIKE 'Gr__e _' -> 4
s LIKE '%\%\_' -> 3
s LIKE '%\_' ESCAPE '\' -> 3
big LIKE '%t%5%' -> 3
big LIKE '%cA%' ->
dict NOT LIKE '%b%' -> 1234
'abc' LIKE s -> 0
s ILIKE 'aB_' -> 01
s NOT ILIKE 'GRÖ%É' -> 0123
s || '!' || id = 'abc!0' -> 0
s || 'x' IS NULL -> 5
regexp_like(s, '^a.c$') -> 0
regexp_like(s, '^a.c$', 'i') -> 01
regexp_like(s, '^\w+ \w$') -> 4
regexp_like('xabcx', s) -> 02
NOT regexp_like(s, 'b') -> 1234
regexp_match(s, 'b') -> 0
NOT regexp_match(s, 'b') -> 12345
regexp_match(s, 'b') IS NOT NULL -> 0
LOWER(s) = 'abc' -> 01
upper(s) = 'GRÖSSE É' -> 4
lower('ΟΔΟΣ') = 'οδος' -> {ALL}
length(s) = 7 -> 4
char_length(big) = 0 -> 2
octet_length(s) = 10 -> 4
octet_length(bin) = 2 -> 14
starts_with(s, 'it''s 50%') -> 3
starts_with(s, '') -> 01234
ends_with(s, 'é') -> 4
contains(s, '%') -> 3
contains('xABC', s) -> 12
btrim(digits) = '2' -> 2
btrim(s, 'éG ') = 'röße' -> 4
left(s, 3) = 'Grö' -> 4
left(s, -2) = 'a' -> 0
strpos(s, 'e') = 5 -> 4
strpos(s, 'b') = 0 -> 1234
concat(s, '-', id) = '-5' -> 5
replace(s, 'b', '--') = 'a--c' -> 0
split_part(s, ' ', 2) = 'é' -> 4
split_part(s, ' ', -2) = 'it''s' -> 3
md5(s) = '{hashlib.md5(b"abc").hexdigest()}' -> 0
md5('{"x" * 120}') = '{hashlib.md5(b"x" * 120).hexdigest()}' -> {ALL}
abs(i) = 7 -> 2
abs(dec) = 2.25 -> 2
abs(f32) = 1 -> 3
-f16 = -0.5 AND -f32 = -0.1 -> 0
round(f) = 2 -> 4
round(dec, 1) = -2.3 -> 2
round(i8, -1) = -130 -> 1
sqrt(id) = 2 -> 4
power(id, 2) = 9 -> 3
isnan(f) -> 23
NOT isnan(i) -> 01234
iszero(f) -> 01
nanvl(f, 9) = 9 -> 23
coalesce(i, NULL, id) = 5 -> 5
coalesce(d, '2000-01-01') = '2000-01-01' -> 5
ifnull(s, 'none') = 'none' -> 5
nullif(id, 2) IS NULL -> 2
nullif(nothing, id) IS NULL AND [NULL][id] IS NULL -> {ALL}
greatest(i, id, 2) = 2 -> 012
greatest(s, 'b') = 'b' -> 01245
ts < now() -> 01234
d > current_date -> 4
d < current_date() -> 0123
date_part('year', ts) = 1969 -> 3
date_part('quarter', d) = 4 -> 24
date_part('MONTH', d64) = 2 -> 1
date_part('week', ts) = 1 -> 013
date_part('day', utc) = 29 -> 4
date_part('dow', ts) = 0 -> 2
date_part('doy', ts) = 60 -> 4
date_part('hour', t) = 9 -> 1
date_part('minute', ns) = 45 -> 4
date_part('second', ts) = 59 -> 3
date_part('millisecond', ts) = 30000 -> 4
date_part('epoch', tokyo) = -1 -> 3
date_trunc('month', ts) = '2024-02-01' -> 4
date_trunc('week', ts) = '2023-12-25' -> 2
date_trunc('hour', sec) = '1969-12-31 23:00' -> 3
date_trunc('year', d) = '2024-01-01' -> 01
tokyo = to_timestamp(1704067201) -> 1
ts = to_timestamp('2024-01-01T00:00:01') -> 1
to_timestamp(id) = '1970-01-01 00:00:03' -> 3
d = to_date('2024-02-29') -> 1
array_has(l, 2) -> 023
NOT array_contains(ll, 2) -> 14
list_contains(tags, 'a') -> 04
array_has([1, 3], id) -> 13
array_has(vec, 1.1) -> 1
array_has_any(tags, ['c', 'b']) -> 013
array_has_any(l, [id, 7]) -> 234
array_has_any(ll, [NULL, 7, 300, 2.5]) -> 4
NOT array_has_any(tags, []) -> 01234
array_has_any(grid, [[4], [5]]) -> 04
array_has_all(l, [2, 1]) -> 03
array_has_all(l, []) -> {ALL}
array_length(l) = 2 -> 02
array_length(grid, 2) = 3 -> 0
array_element(tags, 1) = 'b' -> 1
empty(l) -> 1
"""

ANSWERS = cases(OPERATORS) + cases(ARITHMETIC) + cases(LITERALS) + cases(CASTS) + cases(NAMES)
ANSWERS += cases(FUNCTIONS)


@pytest.mark.parametrize(("sql", "expected"), ANSWERS)
def test_answers(table, sql, expected):
    query = table.scan(["id"], filter=sql)
    assert ids(query) == expected
    assert ids(pennon.Plan.from_json(query.plan().to_json()).execute()) == expected


INVALID = """
id = 1 AMD id = 2 -> found 'AMD'
id = 1) -> at character 7
id = 1 ORDER BY id -> found 'ORDER'
id = 1 LIMIT 3 -> found 'LIMIT'
id = 1; -> found ';'
id = -> the filter ends
id = ? -> found '?'
id = +1 -> found '+'
!b -> found '!'
s = 'abc -> never closed
id = 1 /* -> never closed
id = 1x -> not a number
bin = X'0' -> pairs of hexadecimal digits
id IN [1, 2] -> expected '('
id IN () -> expected a value
b IS UNKNOWN -> expected NULL, TRUE, FALSE
CAST(id AS varchar) = '1' -> expected a type
CAST(id AS decimal) = 1 -> precision and a scale
ts > timestamp(2) '2024-01-01' -> 0, 3, 6 or 9
lower(s, s) = s -> takes 1 argument
NULL -> must be true or false
id + 1 -> must be true or false
id AND b -> must be true or false
missing = 1 -> no column 'missing'
s = "docs" -> single quotes
Dup = 1 -> ambiguous
st.z = 1 -> no field 'z'
los.k = 1 -> choose an item first
id = '1' -> cannot be compared
s = 1 -> cannot be compared
b = 1 -> cannot be compared
d = 20240301 -> a date is written
bin = 'abc' -> binary 'abc'
l = ['a'] -> cannot be compared
d = '2023-02-29' -> not a date
d = date 'soon' -> cannot be cast
tokyo = '2024-01-01 09:00:00' -> give the offset
tokyo > date '2024-01-01' -> give the offset
tokyo = ts -> give the offset
s + 1 = 2 -> || joins text
lower(id) = 'a' -> must be text
date_part('eon', ts) = 1 -> not a part of a time
regexp_like(s, '(') -> malformed
regexp_like(s, 'a', 'g') -> not flags
split_part(s, ' ', 0) = '' -> from 1
i + 1 > 0 -> integer overflow
u64 + 1 > 0 -> integer overflow
-i - 2 < 0 -> integer overflow
abs(-i - 1) > 0 -> integer overflow
wide * wide > 0 -> overflow
CAST(digits AS int) = 1 -> 'x' cannot be cast
CAST(i AS tinyint) = 1 -> cannot be cast
CAST(l AS int) = 1 -> cannot be cast
"""

UNSUPPORTED = """
substr(s, 1, 2) = 'ab' -> 'substr'
floor(f) = 1 -> 'floor'
EXTRACT(year FROM d) = 1 -> 'EXTRACT'
count(*) > 1 -> 'count'
id = ANY([1]) -> 'ANY'
id IN (SELECT 1) -> subquery
(id, i) = (1, 2) -> tuple
b XOR b -> XOR
s NOT RLIKE 'a' -> RLIKE
s SIMILAR TO 'a' -> SIMILAR TO
id <=> 1 -> <=>
id & 1 = 1 -> &
s LIKE 'a' ESCAPE '!' -> escape
ts > now() - INTERVAL '1 day' -> INTERVAL
to_date(s, '%Y') = d -> format
date_part('hour', tokyo) = 9 -> time-zone database
CAST(tokyo AS date) = d -> time-zone database
"""


@pytest.mark.parametrize(("sql", "words"), [*cases(INVALID), ("", "empty")])
def test_wrong_filters_say_why(table, sql, words):
    with pytest.raises(pennon.InvalidArgumentError) as raised:
        table.scan(["id"], filter=sql).to_arrow()
    assert words in str(raised.value)


@pytest.mark.parametrize(("sql", "words"), cases(UNSUPPORTED))
def test_other_dialects_are_refused_by_name(table, sql, words):
    with pytest.raises(pennon.UnsupportedError) as raised:
        table.scan(["id"], filter=sql).plan()
    assert raised.value.reason == "filter"
    assert words in str(raised.value)


def test_an_error_points_at_its_place(table):
    with pytest.raises(pennon.InvalidArgumentError) as raised:
        table.count_rows("größe = 1 AMD id = 2")
    excerpt, pointer = str(raised.value).splitlines()[-2:]
    assert excerpt[pointer.index("^") :] == "AMD id = 2"


def test_long_filters_work_and_deep_ones_are_refused(table):
    def matching(sql):
        return ids(table.scan(["id"], filter=sql))

    assert matching(" OR ".join(f"id = {2 * i}" for i in range(5000))) == "024"
    assert matching(" OR ".join(f"(id = {i} AND i8 > 0)" for i in range(5000))) == "024"
    assert matching(" AND ".join(f"id + i8 != {i}" for i in range(5000))) == "1"
    assert matching(f"id IN ({', '.join(str(3 * i) for i in range(100_000))})") == "03"
    assert matching(f"digits IN ({', '.join(repr(str(i)) for i in range(100_000))})") == "01"
    assert matching("(" * 250 + "id" + " + 1)" * 250 + " = 252") == "2"
    for sql in ("(" * 100_000, "NOT " * 100_000 + "b", "id" + " + 1" * 100_000 + " > 0"):
        with pytest.raises(pennon.UnsupportedError, match="nested more than"):
            matching(sql)


def test_work_that_doubles_with_each_level_is_refused(table):
    text, condition = "s", "b"
    for _ in range(40):
        text = f"replace({text}, 'a', '{'a' * 1000}')" if len(text) < 3000 else text
        condition = f"({condition} BETWEEN b AND b)"
    with pytest.raises(pennon.UnsupportedError, match="too large"):
        table.count_rows(condition)
    with pytest.raises(pennon.UnsupportedError, match="256 MiB"):
        table.count_rows(f"{text} = ''")
    with pytest.raises(pennon.InvalidArgumentError, match="limit"):
        table.count_rows(f"regexp_like(s || '{'a' * 60}!', '^(\\w+)+$')")


def test_a_zone_that_is_an_offset_needs_no_database(tmp_path):
    write_table(tmp_path, {"id": range(6), "at": moments("s", "+09:00"), "local": moments("s")})
    table = pennon.open(tmp_path)
    for sql, expected in cases("""
        at = '2024-01-01 09:00:00' -> 0
        at = date '2024-01-01' -> 2
        at IN ('2024-01-01', '2024-01-01 00:00:01Z') -> 12
        at > local -> 01234
        date_part('hour', at) = 9 -> 01
        date_trunc('day', at) = '2024-01-01' -> 012
        CAST(at AS date) = '1970-01-01' -> 3
        CAST(at AS string) = '2024-01-01T09:00:01+09:00' -> 1
    """):
        assert ids(table.scan(["id"], filter=sql)) == expected, sql


def test_deleted_rows_raise_no_error(tmp_path):
    write_table(tmp_path, {"id": range(3), "text": ["1", "x", "3"]}).delete("id = 1")
    assert ids(pennon.open(tmp_path).scan(["id"], filter="CAST(text AS int) > 1")) == "2"


def stored_sql(query):
    return json.loads(query.plan().to_json())["filter"]["sql"]


def test_a_plan_holds_the_time_at_which_it_was_made(table):
    before = datetime.now(timezone.utc)
    sql = stored_sql(table.scan(["id"], filter="utc < now()"))
    folded = datetime.fromisoformat(sql.split("'")[1].replace("Z", "+00:00"))
    assert before <= folded < before + timedelta(minutes=1)


@pytest.mark.parametrize(
    "sql",
    [
        "USERID > 1.0 AND `two words` NOT IN (3, 9)",
        "dec BETWEEN 0.1 AND 1.5 OR d = '1970-01-01'",
        "ts >= '2024-01-01 00:00:01' OR NOT (s LIKE '%b%' OR b)",
        "ST.in.Y = 'a' AND l[1] IS NOT NULL AND bin != X'00'",
        "array_has_any(tags, ['a']) AND lower(s) || 'x' != 'abcx' AND -id * (id - 1) < 0",
    ],
)
def test_pylance_reads_the_sql_of_a_plan_the_same_way(path, table, sql):
    query = table.scan(["id"], filter=sql)
    assert ids(query)
    assert ids(lance.dataset(path).to_table(["id"], filter=stored_sql(query))) == ids(query)


OPERANDS = """
NULL true 0 -3 300 0.1 1e300 1e-300 18446744073709551615 '' 'a%' '2024-01-01' X'ff' [] [1,NULL]
['a'] NULL::int NULL::date NULL::string now() date'2024-01-01' duration'1' time'01:00'
decimal(76,70)'1.5' id i i8 u64 f f32 f16 dec wide b s big dict digits bin uuid d d64 ts sec ns
utc tokyo t span l ll tags vec grid st los m nothing
"""
FORMS = """
(?=?) (?<?) (?+?) (?-?) (?*?) (?/?) (?%?) (-(?)) (?||?) (?)[?] (?).x [?,?] coalesce(?,?)
nullif(?,?) greatest(?,?) abs(?) round(?,?) nanvl(?,?) isnan(?) power(?,?) lower(?) left(?,?)
length(?) btrim(?,?) concat(?,?) contains(?,?) date_part('hour',?) date_trunc('week',?)
to_timestamp(?) to_date(?) empty(?) array_has(?,?) array_has_any(?,?) array_has_all(?,?)
array_length(?,?) ((?)in(?,?,?)) ((?)ilike(?)) case(b)when(true)then(?)else(?)end (?)::string
(?)::int (?)::float (?)::boolean (?)::decimal(9,2) (?)::timestamp(9) (?)::time (?)::duration
(?)::binary
"""


@pytest.mark.parametrize("seed", range(rounds(1)))
def test_any_mix_of_types_is_refused_or_splits_the_rows_in_three(table, seed):
    rng = random.Random(seed)

    def value(depth):
        if depth == 0 or rng.random() < 0.3:
            return rng.choice(OPERANDS.split())
        return re.sub(r"\?", lambda _: f" {value(depth - 1)}", rng.choice(FORMS.split()))

    accepted = 0
    for _ in range(6000):
        left = value(2)
        test = f"({left} <= {rng.choice([left, value(0)])})"
        try:
            parts = [table.count_rows(sql) for sql in (test, f"NOT {test}", f"{test} IS NULL")]
        except (pennon.InvalidArgumentError, pennon.UnsupportedError):
            continue
        assert sum(parts) == 6, test
        accepted += 1
    assert accepted > 1000


@pytest.mark.parametrize("kind", [pa.int32(), pa.int64(), pa.date32(), pa.timestamp("ns")])
def test_two_columns_of_one_type(tmp_path, kind):
    most = 2 ** (kind.bit_width - 1) - 1
    ticks = [-most - 1, -1, 0, 1, most, None]
    pairs = [(a, b) for a in ticks for b in ticks]
    sides = [pa.array(side, f"int{kind.bit_width}").cast(kind) for side in zip(*pairs, strict=True)]
    lance.write_dataset(pa.table([range(len(pairs)), *sides], ["id", "a", "b"]), tmp_path)
    dataset = pennon.open(tmp_path)
    for sign, name in {"=": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}.items():
        holds = getattr(operator, name)
        expected = [i for i, pair in enumerate(pairs) if None not in pair and holds(*pair)]
        assert dataset.scan(["id"], filter=f"a {sign} b").to_arrow()["id"].to_pylist() == expected
