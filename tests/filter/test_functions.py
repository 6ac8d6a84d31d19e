"""Every function gives the values and the type that pylance gives."""

import math
import random
import re
import uuid
from datetime import datetime, timedelta, timezone

import datafusion
import lance
import pyarrow as pa
import pytest

import pennon
from support import ROOT, rounds
from support.compute import compute
from support.tables.function_table import expressions, function_table

ROWS = function_table()
EXPRESSIONS = expressions()
# Words outside quotes.
WORD = re.compile(r"'[^']*'|(?<![.\w])([a-z]\w*)\b(?!\()")


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    path = tmp_path_factory.mktemp("functions")
    return lance.write_dataset(ROWS, path, data_storage_version="2.2")


@pytest.fixture(scope="module")
def ours(theirs):
    return pennon.open(theirs.uri)


def from_pylance(dataset, sql, **rows):
    """None if it fails. Some of SQL it takes only within the brackets of a function."""
    for form in (sql, f"coalesce({sql})"):
        try:
            result = dataset.to_table({"x": form, "id": "id"}, **rows)["x"].combine_chunks()
            return result.cast(plain(result.type))
        except BaseException as error:  # a panic is no Exception
            if isinstance(error, KeyboardInterrupt):
                raise
    return None


def plain(kind):
    """Pennon has no views, and makes no dictionary unless it is asked to."""
    if pa.types.is_dictionary(kind):
        return plain(kind.value_type)
    return pa.string() if kind == pa.string_view() else kind


def values(array):
    array = array.storage if isinstance(array, pa.ExtensionArray) else array
    if pa.types.is_temporal(array.type):
        return array.view(f"int{array.type.bit_width}").to_pylist()
    return array.to_pylist()


def is_same(a, b, tolerance):
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=tolerance, abs_tol=1e-15) or (a != a and b != b)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(is_same(x, y, tolerance) for x, y in zip(a, b, strict=True))
    return a == b


def check(found, expected):
    assert plain(found.type) == expected.type
    tolerance = 1e-6 if found.type == pa.float32() else 1e-14
    assert is_same(values(found), values(expected), tolerance), (values(found), values(expected))


@pytest.mark.parametrize("sql", EXPRESSIONS)
def test_as_in_pylance(theirs, ours, sql):
    """Where pylance fails on a row, Pennon may fail or not. The other rows are then done alone."""
    expected = from_pylance(theirs, sql)
    if expected is not None:
        parts = [(range(len(ROWS)), expected)]
    else:
        alone = ((i, from_pylance(theirs, sql, offset=i, limit=1)) for i in range(len(ROWS)))
        parts = [([i], result) for i, result in alone if result is not None]
    assert any(result.null_count < len(result) for _, result in parts) or sql == "NULL"
    for ids, result in parts:
        picks = [i % len(ids) for i in range(300 if len(ids) > 1 else 1)]  # over a kernel's block
        check(compute(ROWS.take(list(ids)).take(picks), sql, part_rows=290), result.take(picks))

    # As a filter it reads stored columns, and goes through a plan's JSON.
    ids = [i for ids, _ in parts for i in ids]
    results = [value for _, result in parts for value in values(result)]
    is_condition = parts[0][1].type == pa.bool_()
    test = f"({sql})" if is_condition else f"({sql}) IS NULL"
    plan = ours.scan(["id"], filter=f"id IN ({', '.join(map(str, ids))}) AND {test}").plan()
    passed = pa.table(pennon.Plan.from_json(plan.to_json()).execute())["id"].to_pylist()
    assert passed == [
        i for i, x in zip(ids, results, strict=True) if (x if is_condition else x is None)
    ]


def literal(name, row):
    """The value of a column as a constant of its type, or the column if it is a nested one."""
    kind, value = ROWS[name].type, ROWS[name][row]
    if pa.types.is_nested(kind) and name not in ("l", "k", "fl", "ll", "grid"):
        return name
    if pa.types.is_nested(kind):
        text = str(value.as_py()).replace("None", "NULL")
    elif name == "bin":
        text = f"X'{value.as_py().hex()}'" if value.is_valid else "NULL"
    else:
        text = compute(ROWS, f"CAST({name} AS string)")[row].as_py()
        text = "NULL" if text is None else "'" + text.replace("'", "''") + "'"
    return f"cast_to_type({text}, {name})"


@pytest.mark.parametrize("row", [0, 3, 7, 10])
def test_constants_give_what_columns_give(row):
    constants = {
        name: literal(name, row) for name in ROWS.column_names if name not in ("j", "dict")
    }
    rows = ROWS.slice(row, 1)
    for sql in EXPRESSIONS:
        try:
            expected = compute(rows, sql)
        except pennon.InvalidArgumentError:
            continue
        folded = WORD.sub(lambda word: constants.get(word[1], word[0]), sql)
        if "typeof" not in sql:
            found = compute(rows, folded, expected.type)
            assert is_same(values(found), values(expected), 1e-6), folded


LANCE_FUNCTIONS = """contains_tokens json_array_contains json_array_length json_exists json_extract
json_extract_with_type json_get json_get_bool json_get_float json_get_int json_get_string is_valid
array_transform array_filter array_first array_any_match any_match"""
LEFT_OUT = """arrow_field arrow_metadata with_metadata union_extract union_tag version
file_row_index input_file_name"""
NOT_REPEATABLE = "now current_timestamp current_date today current_time random rand uuid"


def test_no_function_is_forgotten(ours):
    config = datafusion.SessionConfig().with_information_schema(True)
    listed = datafusion.SessionContext(config).sql(
        "SELECT routine_name FROM information_schema.routines WHERE function_type = 'SCALAR'"
    )
    names = {*listed.to_pydict()["routine_name"], *LANCE_FUNCTIONS.split()}
    compared = set(re.findall(r"(\w+)\(", " ".join(EXPRESSIONS)))
    assert names - compared == {*LEFT_OUT.split(), *NOT_REPEATABLE.split()}
    for name in LEFT_OUT.split():
        with pytest.raises(pennon.UnsupportedError, match=name):
            ours.count_rows(f"{name}(id) IS NULL")

    documented = set(re.findall(r"`(\w+)[(`]", (ROOT / "docs/filters.md").read_text()))
    missing = {name for name in names if name.replace("list_", "array_") not in documented}
    assert missing - documented == set()


@pytest.mark.parametrize("sql", [*map("{}()".format, NOT_REPEATABLE.split()), "current_timestamp"])
def test_the_types_of_what_does_not_repeat(theirs, sql):
    assert compute(ROWS, sql).type == from_pylance(theirs, sql).type


def test_the_clock_is_read_once(ours):
    now = datetime.now(timezone.utc).replace(tzinfo=None)
    assert timedelta() <= compute(ROWS, "now()")[0].as_py() - now < timedelta(minutes=1)
    same = "CAST(current_timestamp AS date) = today() AND CAST(now() AS time) = current_time"
    assert ours.count_rows(same) == len(ROWS)


def test_each_row_is_random_by_itself(tmp_path):
    rows = pa.table({"half": [0.5] * 4000})
    lance.write_dataset(rows, tmp_path)
    for sql in ("random() < 0.5", "rand() < half"):
        assert 1700 < pennon.open(tmp_path).count_rows(sql) < 2300
    made = [uuid.UUID(text) for text in compute(rows, "uuid()", part_rows=10).to_pylist()]
    assert len(set(made)) == len(rows)
    assert {(one.version, one.variant) for one in made} == {(4, uuid.RFC_4122)}


# For row 0, where Pennon differs on purpose or pylance has no answer.
OWN_ANSWERS = {
    "sqrt(-id - 1) = CAST('NaN' AS double)": True,
    "s IN ()": False,
    "n NOT IN ()": True,
    "bit_xor(n, 3)": 2,
    "CAST(1 << 63 AS string)": "-9223372036854775808",
    "l[2:]": [2, 3],
    "l[:2]": [1, 2],
    "l[1:3:2]": [1, 3],
    "2 > ALL([1, NULL])": None,
    "2 > SOME([1, NULL])": True,
    "array_transform(l, x -> 7)": [7, 7, 7],
    "array_filter(los, x -> x.K > n)": [{"k": 2, "v": None}],
    "array_transform(l, n -> n + `n`)": [2, 3, 4],
    "array_append(CAST_TO_TYPE(NULL, vec), 1)": [1],
    "m['a'] + m.a": 2,
    "map_values(map('a', n))": [1],
    "trim('x' FROM 'xax') || trim(LEADING FROM ' b')": "ab",
    "regexp_match(s, 'b') = ['b'] AND regexp_match(s, 'b') = true": True,
    "EXTRACT('month' FROM d)": 3,
    "CAST(span AS string)": "1234.567",
    "date_part('epoch', span)": 1234.567,
    "t - time '01:00' = duration '-3600' AND span * 2 = span + span": True,
    "d + time '09:30' = '2024-03-10 09:30'": True,
    "d + INTERVAL '25 hours' = '2024-03-11 01:00'": True,
    "d + 2 * INTERVAL '1 month' = '2024-05-10' AND d + n * INTERVAL '1 day' = d + 1": True,
    "to_unixtime(timestamp '1969-12-31 23:59:59.5')": -1,
    "to_timestamp('2024-01-02 5', '%F %H') = '2024-01-02 05:00'": True,
    "to_unixtime('01/02/1970 +0100', '%m/%d/%Y %z')": 23 * 3600,
    "ny = from_unixtime(1710053999) + INTERVAL '999999 us'": True,
    "ny - timestamp '2024-03-10 01:00' < INTERVAL '1 hour'": True,
    "date_bin('1 day', ny) = '2024-03-10 00:00Z'": True,
    "json_get_int('{\"a\": [4]}' ::json, 'a')": None,
    "json_extract('[1, {\"a\": 2}]', '$[0 to last - 1]')": "1",
    "CAST(json_get(j, 'o') AS string)": '{"p":{"q":[4,5]}}',
    "json_get_string(j, 's') = 'hi' AND j LIKE '%hi%'": True,
}


@pytest.mark.parametrize(("sql", "expected"), OWN_ANSWERS.items())
def test_own_answers(ours, sql, expected):
    assert compute(ROWS.slice(0, 1), sql).to_pylist() == [expected]
    if isinstance(expected, bool):
        assert ours.count_rows(f"id = 0 AND ({sql})") == expected


@pytest.mark.parametrize("op", ["=", "!=", "<", "<=", ">", ">="])
def test_a_year_is_compared_as_its_times_are(op):
    for column in ("d", "sec", "ns", "ny"):
        year = f"date_part('year', {column})"
        for bound in (1969, 1970, 2024, 2025, 9999):
            assert compute(ROWS, f"{year} {op} {bound}") == compute(
                ROWS, f"{year} + 0 {op} {bound}"
            )


def test_a_filter_on_a_year_can_use_an_index(tmp_path):
    written = lance.write_dataset(ROWS.select(["id", "ts"]), tmp_path)
    written.create_scalar_index("ts", "BTREE", name="by_time")
    query = pennon.open(tmp_path).scan(["id"], filter="EXTRACT(YEAR FROM ts) = 2024")
    assert pa.table(query)["id"].to_pylist() == [0, 1, 2, 3, 9]
    assert "by_time" in query.explain()


def test_json_is_found_in_structs_and_lists_and_after_a_search(tmp_path):
    documents = ROWS["j"].combine_chunks()
    columns = {
        "id": ROWS["id"],
        "j": documents,
        "st": pa.StructArray.from_arrays([documents, ROWS["id"].chunk(0)], ["doc", "n"]),
        "docs": pa.ListArray.from_arrays(range(len(ROWS) + 1), documents),
        "vec": pa.array([[i, 0] for i in range(len(ROWS))], pa.list_(pa.float32(), 2)),
    }
    lance.write_dataset(pa.table(columns), tmp_path, data_storage_version="2.2")
    table = pennon.open(tmp_path)
    for place in ("j", "st.doc", "docs[1]"):
        sql = f"json_get_int({place}, 'a') = 12 AND st.n > 0"
        for query in (
            table.scan(filter=sql),
            table.nearest("vec", [0, 0], prefilter=sql),
            table.nearest("vec", [0, 0], postfilter=sql),
        ):
            (row,) = pa.table(query).to_pylist()
            assert (
                row["j"]
                == row["st"]["doc"]
                == row["docs"][0]
                == table.take([2]).to_arrow()["j"][0].as_py()
            )


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("repeat(s, 1000000000) = ''", "256 MiB"),
        ("lpad(s, 9223372036854775807, 'é') = ''", "256 MiB"),
        ("empty(range(-9223372036854775808, i))", "16 million"),
        ("empty(array_repeat(NULL, i))", "16 million"),
        ("empty(array_resize(l, 1000000000000))", "16 million"),
        ("empty(array_repeat(repeat(s, 1000000), 1000000))", "512 MiB"),
        ("levenshtein(repeat(s, 100000), repeat(s, 100000)) = 0", "too long"),
        ("json_exists(repeat('[', 600) || id, '$')", "512 deep"),
    ],
)
def test_what_a_row_makes_is_bounded(ours, sql, words):
    with pytest.raises(pennon.UnsupportedError, match=words) as raised:
        ours.count_rows(sql)
    assert raised.value.reason == "limit"


def test_a_batch_that_makes_much_is_filtered_in_windows(tmp_path):
    lance.write_dataset(pa.table({"id": range(200), "l": [[1, 2]] * 200}), tmp_path)
    for sql in (
        "right(repeat('x', 500000) || id, 1) = '7'",
        "array_any_match(l, x -> ends_with(repeat('x', 300000) || id * x, '7'))",
    ):
        found = pennon.open(tmp_path).scan(["id"], filter=sql).to_arrow()["id"].to_pylist()
        assert found == list(range(7, 200, 10))


ODD_VALUES = """NULL 0 -1 3 0.5 1e300 -9223372036854775808 '' 'a' '2024-01-01' X'ff' [] [NULL]
[1,2.5] [[]] ['a'] NULL::int now() date'2024-01-01' duration'1' interval'1day' interval'1mon'
struct(1) map('a',1) jsonb'[1]' decimal(76,70)'1.5'"""


@pytest.mark.parametrize("seed", range(rounds(1)))
def test_any_argument_is_refused_or_gives_valid_values(ours, seed):
    """Which rows are null must be the same for a value and for a filter."""
    rng = random.Random(seed)
    operands = [*ROWS.column_names, *ODD_VALUES.split()]
    # What these make can be as large as a number in any column.
    forms = [sql for sql in EXPRESSIONS if not re.search("repeat|pad|resize|range|series", sql)]

    def varied(depth):
        def change(word):
            if word[1] not in ROWS.column_names or rng.random() < 0.4:
                return word[0]
            return (
                f"({varied(depth - 1)})" if depth and rng.random() < 0.5 else rng.choice(operands)
            )

        return WORD.sub(change, rng.choice(forms))

    accepted = 0
    for _ in range(2500):
        sql = varied(2)
        try:
            found = compute(ROWS, sql, part_rows=5)
        except pennon.Error:
            continue
        assert ours.count_rows(f"({sql}) IS NULL") == found.null_count, sql
        accepted += 1
    assert accepted > 500
