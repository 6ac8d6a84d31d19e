"""Each form of the filter dialect, against rows whose answers are written out."""

import hashlib

import pytest

import pennon
from support import write_table
from support.tables.filter_table import ALL, cases, ids, write_filter_table


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return pennon.open(write_filter_table(tmp_path_factory.mktemp("filters")))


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
id != 3 AND digits = id -> 012
id != 3 AND id < digits -> 4
id != 3 AND id IN (digits, 4) -> 0124
id != 3 AND btrim(digits) || 'e-50' > id - id -> 124
id != 3 AND '-' || btrim(digits) || 'e90' < i -> 0124
id != 3 AND nullif(digits, id) = '4.5' AND nullif(id, digits) = 4 -> 4
digits = CAST(id AS string) -> 01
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
regexp_like(s, '^[[:lower:]][^]&\[]c$|&&|--|\\<') -> 0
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


def test_text_meets_integers_by_number(tmp_path):
    write_table(tmp_path, {"s": ["9", "10", "007", "x"], "i": [10, 9, 7, None]})
    table = pennon.open(tmp_path)
    for sql, expected in [("s < i", "9"), ("s = i", "007"), ("i < s", "10")]:
        found = table.scan(["s"], filter=f"i IS NOT NULL AND {sql}").to_arrow()
        assert found["s"].to_pylist() == [expected]
    with pytest.raises(pennon.InvalidArgumentError, match="'x' is not a number"):
        table.count_rows("s < coalesce(i, 0)")
