"""Filters that are refused, that are very large, or that go into a plan."""

import json
import operator
import random
import re
from datetime import datetime, timedelta, timezone

import lance
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import pennon
from support import rounds, write_table
from support.tables.filter_table import cases, ids, moments, write_filter_table


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_filter_table(tmp_path_factory.mktemp("filters"))


@pytest.fixture(scope="module")
def table(path):
    return pennon.open(path)


INVALID = """
id = 1 AMD id = 2 -> found 'AMD'
id = 1) -> at character 7
id = -> the filter ends
id = ? -> found '?'
!b -> found '!'
s = 'abc -> never closed
id = 1 /* -> never closed
id = 1x -> not a number
id IN [1, 2] -> expected '('
ts > timestamp(2) '2024-01-01' -> 0, 3, 6 or 9
lower(s, s) = s -> takes 1 argument
NULL -> must be true or false
id + 1 -> must be true or false
id AND b -> must be true or false
missing = 1 -> no column 'missing'
Dup = 1 -> ambiguous
st.z = 1 -> no field 'z'
los.k = 1 -> choose an item first
id = '1' -> cannot be compared
s = 1 -> cannot be compared
b = 1 -> cannot be compared
d = 20240301 -> a date is written
bin = 'abc' -> binary 'abc'
d = '2023-02-29' -> not a date
d = date 'soon' -> cannot be cast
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
bin = X'0g' -> pairs of hexadecimal digits
CAST(id AS number) = 1 -> expected a type
ts > now() - INTERVAL '1 fortnight' -> not an interval
d + INTERVAL '9999999 years' > d -> out of range
make_date(2023, 2, 29) = d -> out of range
factorial(id + 20) > 0 -> out of range
id << 64 > 0 -> out of range
date_bin('0 days', ts) = ts -> positive interval
to_char(ts, '%Q') = '' -> not a format
to_date(s, '%Y') = d -> 'abc' is no timestamp
substr(s, 1, -id) = '' -> cannot take -1
chr(55296) = s -> not the code
decode(s, 'hex') = bin -> cannot be decoded
empty(range(1, 5, id)) -> cannot be 0
array_distance(l, [1]) > 0 -> of one length
cardinality(map([1, 1], [id, id])) = 2 -> must differ
array_filter(l, 1) = l -> expected a lambda
id = ANY(id) -> must be a list
json_exists(s, '$') -> is not JSON
json_exists('{}', '$.a[') -> malformed
"""

UNSUPPORTED = """
count(*) > 1 -> 'count'
st_area(bin) > 1 -> 'st_area'
id IN (SELECT 1) -> subquery
(id, i) = (1, 2) -> tuple
b XOR b -> XOR
id ^ 2 = 4 -> power(x, y)
s NOT RLIKE 'a' -> RLIKE
s SIMILAR TO 'a' -> SIMILAR TO
s LIKE 'a' ESCAPE '!' -> escape
s = "docs" -> single quotes
CAST(s AS varchar(3)) = 'a' -> a size
CAST(s AS timestamp with time zone) = ts -> AT TIME ZONE
CAST(s AS interval) = span -> this cast
CAST(l AS string) = s -> cannot be cast
arrow_cast(id, 'Interval(DayTime)') = span -> not a type
span > INTERVAL '1 month' -> months
ts AT TIME ZONE 'Mars/Olympus' = ts -> 'Mars/Olympus'
date_part(s, ts) = 1 -> must be a literal
digest(s, 'blake3') = bin -> 'blake3'
json_exists('{}', '$.a + 1') -> arithmetic
length(s) = '3' -> cannot be compared
coalesce(id, 'none') = 1 -> cannot be compared
s = bin -> cannot be compared
l = ['a'] -> cannot be compared
array_has_any(l, ['1']) -> cannot be compared
id = 1 ORDER BY id -> options of the scan
id = 1 LIMIT 3 -> 'LIMIT'
id = 1; -> one condition
id NOT NULL -> IS NOT NULL
d = {d '2024-03-01'} -> write a literal
coalesce(s, $$a$$) = s -> write a literal
ts = timestamptz '2024-03-01' -> this cast
CAST(s AS int FORMAT 'a') = 1 -> 'FORMAT'
`lower`(s) = s -> in quotes
lower(DISTINCT s) = s -> DISTINCT
lower(s) OVER () = s -> 'OVER'
substr(str => s, start_pos => 1) = s -> by position
regexp_like(s, '(?u)a') -> PCRE2's syntax
regexp_like(s, '\\<a') -> one thing to Lance
regexp_like(s, '[a-z&&b]') -> one thing to Lance
regexp_like(s, '[[:alpha:]--b]') -> one thing to Lance
regexp_like(s, '[]a[b]]') -> one thing to Lance
"""


@pytest.mark.parametrize(("sql", "words"), [*cases(INVALID), ("", "empty")])
def test_wrong_filters_say_why(table, sql, words):
    with pytest.raises(pennon.InvalidArgumentError) as raised:
        table.scan(["id"], filter=sql).to_arrow()
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("sql", "plain"),
    [
        ('ts > TIMESTAMP "2024-03-01 00:00:00"', "ts > '2024-03-01'"),
        ('d >= DATE "2024-03-01" OR id = DECIMAL(3,1) "2.0"', "d >= '2024-03-01' OR id = 2"),
        ("""ts - INTERVAL "1 day" < '2024-03-01'""", "ts < '2024-03-02'"),
        ("ts + INTERVAL -1 DAY < '2024-03-01'", "ts < '2024-03-02'"),
        ("ts >= timestamp '2024-02-29 23:59:60'", "ts >= '2024-03-01'"),
        ("st.'x' = double precision '1'", "st.x = 1"),
    ],
)
def test_lances_other_spellings(table, sql, plain):
    assert table.scan(["id"], filter=sql).to_arrow() == table.scan(["id"], filter=plain).to_arrow()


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


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
def test_a_pattern_matches_the_same_whichever_part_is_rarest(tmp_path, kind):
    rng = random.Random(0)
    words = {"commonest": 50, "often": 20, "é%": 5, "rare": 2, "z": 1, "": 20}
    texts = ["".join(rng.choices([*words], words.values(), k=i % 7)) for i in range(30_000)]
    write_table(tmp_path, {"s": pa.array([f"{i}{text}" for i, text in enumerate(texts)], kind)})
    table = pennon.open(tmp_path)
    rows = pa.table(table.scan())["s"]
    for _ in range(40):
        parts = [
            word.replace("%", "\\%") for word in rng.choices([*words, "_"], k=rng.randint(2, 6))
        ]
        pattern = rng.choice(["%", "1%"]) + "%".join(parts) + rng.choice(["%", ""])
        found = pa.table(table.scan(filter=f"s LIKE '{pattern}'"))["s"]
        assert found.equals(rows.filter(pc.match_like(rows, pattern))), pattern
