"""Seeded random filters over awkward data give the rows that DuckDB gives."""

import math
import random
import re
from datetime import date, datetime, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

import pennon
from support import rounds, write_table

ROWS = 2500
WORDS = ["", "a", "ab", "aB", "abc", "b a", "é", "aéb", "%", "a_b", "it's", "abababababab", "ÉA"]
WORDS += ["a long piece of text, with ab near its end", "abababababac"]
DAYS = [date(1969, 12, 31), date(1970, 1, 1), date(2000, 2, 29), date(2021, 1, 3), date(2100, 3, 1)]
TIMES = [
    datetime(day.year, day.month, day.day) + timedelta(seconds=seconds)
    for day in DAYS
    for seconds in (0, 1, 86399)
]
FLOATS = [0.0, -0.0, 0.5, -2.25, 3.0, 100.0, math.nan, -math.nan, math.inf, -math.inf]
AMOUNTS = [Decimal(text) for text in ("0", "0.01", "-0.01", "0.5", "3", "-2.25", "99999.99")]


def integers(bits, signed):
    low = -(2 ** (bits - 1)) if signed else 0
    return [low, low + 2**bits - 1, 0, 1, 2, 3, 7, 100, -1 if signed else 127]


COLUMNS = {
    **{f"i{n}": (pa.type_for_alias(f"int{n}"), integers(n, True)) for n in (8, 16, 32, 64)},
    **{f"u{n}": (pa.type_for_alias(f"uint{n}"), integers(n, False)) for n in (8, 16, 32, 64)},
    "f32": (pa.float32(), FLOATS),
    "f64": (pa.float64(), FLOATS),
    "dec": (pa.decimal128(9, 2), AMOUNTS),
    "fine": (pa.decimal128(30, 6), AMOUNTS),
    "s": (pa.string(), WORDS),
    "big": (pa.large_string(), WORDS),
    "dict": (pa.dictionary(pa.int16(), pa.string()), WORDS),
    "b": (pa.bool_(), [True, False]),
    "d": (pa.date32(), DAYS),
    "sec": (pa.timestamp("s"), TIMES),
    "us": (pa.timestamp("us"), TIMES + [time + timedelta(microseconds=500) for time in TIMES]),
    "l": (pa.list_(pa.int32()), [[], [1], [1, 2, 3], [7, 7], [3, None]]),
    "st": (pa.struct({"x": pa.int32(), "s": pa.string()}), [{"x": 1, "s": "a"}, {"x": 3}, {}]),
}


def random_table(rng):
    """Columns differ in their runs and their nulls, so that they are stored in different ways."""
    data = {"id": range(ROWS)}
    for name, (kind, choices) in COLUMNS.items():
        run, nulls, values = rng.choice([1, 1, 1, 300]), rng.choice([0, 0.1, 0.6]), []
        while len(values) < ROWS:
            values += [None if rng.random() < nulls else rng.choice(choices)] * run
        data[name] = pa.array(values[:ROWS], kind)
    data["unique"] = [f"{rng.choice(WORDS)}{i}{rng.choice(WORDS)}" for i in range(ROWS)]
    return pa.table(data)


def quoted(text):
    return "'" + str(text).replace("'", "''") + "'"


# What each kind of value can be. <kind> is another such value. Where DuckDB needs other words, they
# follow " ~ ". Forms without a <kind> end the recursion.
GRAMMAR = {
    "small": ["i8", "i16", "u8", "u16", "st.x", "l[1]", "l[-2]", "<digit>"],
    "integer": [
        *("i32", "i64", "u32", "u64", "id", "<small>", "length(<text>)", "array_length(l)"),
        "(<small> + <small>) ~ (<small>::bigint + <small>)",
        "(<small> * <small> - i32) ~ (<small>::bigint * <small> - i32)",
        "(<integer> / <digit>) ~ (<integer>::hugeint // nullif(<digit>, 0))",
        "(i64 % <small>) ~ (i64::hugeint % nullif(<small>, 0))",
        "abs(-<small>) ~ abs(-(<small>::bigint))",
        "strpos(<text>, <word>)",
        "coalesce(<small>, <integer>)",
        "nullif(<integer>, <digit>)",
        "greatest(<small>, <small>)",
        "TRY_CAST(<integer> AS smallint)",
        "CASE WHEN <test> THEN <small> WHEN <test> THEN <small> END",
        *(f"date_part('{part}', <time>)" for part in ("year", "month", "week", "dow", "second")),
    ],
    "exact": [
        *("dec", "fine", "<integer>", "<amount>", "(dec * dec - fine)", "(dec + <amount>)"),
        *("round(dec, 1)", "coalesce(dec, <small>)"),
    ],
    "float": [
        *("f32", "f64", "'nan'::double", "'-inf'::double", "(f64 * <float>)", "(f64 - <small>)"),
        *("abs(<float>)", "round(f64)", "coalesce(f64, <float>)", "CAST(<exact> AS double)"),
    ],
    "text": [
        *("s", "big", "dict", "st.s", '"unique"', "<word>", "lower(<text>)", "upper(<text>)"),
        *("(<text> || <text>)", "concat(<text>, <small>)", "left(<text>, <digit>)", "md5(<text>)"),
        *("replace(<text>, <word>, <word>)", "split_part(<text>, 'b', 2)", "CAST(dec AS string)"),
        "btrim(<text>, <word>) ~ trim(<text>, <word>)",
        "CASE WHEN <test> THEN <text> ELSE <text> END",
    ],
    "time": [
        *("d", "sec", "us", "<moment>", "CAST(us AS date)", "coalesce(us, sec)"),
        *(f"date_trunc('{part}', us)" for part in ("quarter", "week", "minute")),
    ],
    "test": [
        *("b", "l IS NULL", "st IS NULL", "array_has(l, <digit>)", "isnan(<float>)"),
        *(
            f"(<{kind}> <compare> <{kind}>)"
            for kind in ("integer", "exact", "float", "text", "time")
        ),
        *(f"(<{kind}> IS <not>NULL)" for kind in ("integer", "text", "test")),
        "(<exact> <compare> <amount>)",
        "(<float> <compare> <amount>)",
        "(<exact> <not>BETWEEN <amount> AND <amount>)",
        "(<float> <not>BETWEEN <amount> AND <amount>)",
        "(<time> <not>BETWEEN <moment> AND <time>)",
        "(<exact> <not>IN (<amounts>))",
        "(<float> <not>IN (<amounts>))",
        "(<text> <not>IN (<words>))",
        "(<text> <not>LIKE <pattern>) ~ (<text> <not>LIKE <pattern> ESCAPE '\\')",
        "(<text> <not>ILIKE <pattern>) ~ (<text> <not>ILIKE <pattern> ESCAPE '\\')",
        *(f"{name}(<text>, <word>)" for name in ("starts_with", "ends_with", "contains")),
        "regexp_like(<text>, '^a.?b|é$') ~ regexp_matches(<text>, '^a.?b|é$')",
        "array_has_any(l, [<digit>, 7])",
        "(<test> IS <not>TRUE)",
        "(<test> IS <not>FALSE)",
        *["(NOT <test>)", "(<test> AND <test>)", "(<test> OR <test> OR <test>)"] * 3,
        "(i16 = <digit> OR i16 = <amount> OR <test>)",
        "(dec > <amount> AND <test> AND dec <= <amount>)",
    ],
}
NUMBERS = ["0", "1", "3", "7", "100", "127", "128", "-128", "255", "65536", "-1", "0.5", "-2.25"]


def token(rng, kind):
    def several(choices):
        return ", ".join(
            rng.choices(choices, k=rng.choice([1, 3, 12])) + rng.choice([[], ["NULL"]])
        )

    pieces = ["%", "%", "_", "a", "b", "ab", "é", "\\%", "\\_", "1", "ababababab"]
    return {
        "digit": lambda: str(rng.randrange(4)),
        "amount": lambda: rng.choice(NUMBERS),
        "amounts": lambda: several(NUMBERS),
        "word": lambda: quoted(rng.choice(WORDS)),
        "words": lambda: several([quoted(word) for word in WORDS]),
        "moment": lambda: f"timestamp {quoted(rng.choice(COLUMNS['us'][1]))}",
        "pattern": lambda: quoted("".join(rng.choices(pieces, k=rng.randrange(5)))),
        "compare": lambda: rng.choice(["=", "!=", "<", "<=", ">", ">=", "IS DISTINCT FROM"]),
        "not": lambda: rng.choice(["", "NOT "]),
    }[kind]()


def generate(rng, kind, depth):
    """The same expression for Pennon and for DuckDB."""
    if kind not in GRAMMAR:
        return (token(rng, kind),) * 2
    forms = GRAMMAR[kind]
    plain = depth <= 0 or (kind != "test" and rng.random() < 0.5)
    ours, _, theirs = rng.choice([f for f in forms if not (plain and "<" in f)]).partition(" ~ ")
    theirs = theirs or ours
    for part in re.findall(r"<(\w+)>", ours):
        our_part, their_part = generate(rng, part, depth - 1)
        ours = ours.replace(f"<{part}>", our_part, 1)
        theirs = theirs.replace(f"<{part}>", their_part, 1)
    return ours, theirs


@pytest.mark.parametrize("seed", range(rounds(3)))
def test_random_filters_agree_with_duckdb(tmp_path, seed):
    rng = random.Random(seed)
    data = random_table(rng)
    write_table(tmp_path, data, file_format=["2.2", "2.1"][seed % 2], max_rows_per_file=1777)
    table = pennon.open(tmp_path)
    oracle = duckdb.connect(config={"threads": 1})
    oracle.register("data", data)
    oracle.execute("CREATE TABLE t AS FROM data; PRAGMA disable_optimizer")
    for _ in range(250):
        ours, theirs = generate(rng, "test", rng.randrange(1, 5))
        expected = oracle.execute(f"SELECT id FROM t WHERE {theirs} ORDER BY id").fetchnumpy()["id"]
        found = table.scan(["id"], filter=ours).to_arrow()["id"]
        wrong = set(found.to_pylist()) ^ set(expected.tolist())
        assert not wrong, f"{ours} on {data.slice(min(wrong), 1).to_pylist()}"
