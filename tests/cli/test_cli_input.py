"""Queries, rows, columns, times and files, as people type or save them."""

import datetime
import io
import json

import numpy as np
import pyarrow as pa
import pytest

from support.command import ITEMS, json_rows, message_of
from support.tables import write_table

QUERY = [0.5, -1.0, 2.0, 0.25]
OTHER = [1.0, 2.0, 3.0, 4.0]


@pytest.fixture(scope="module")
def axes(tmp_path_factory):
    """The unit vectors. A query's dot distances from them give its numbers back."""
    path = tmp_path_factory.mktemp("axes")
    write_table(path, {"id": range(4), "v": pa.array(list(np.eye(4)), pa.list_(pa.float32(), 4))})
    return path


def search(cli, axes, *query, **options):
    request = ("--column", "v", "--metric", "dot", "--columns", "id", "--format", "jsonl")
    return cli("nearest", axes, *request, *query, **options)


def understood(result):
    rows = sorted(json_rows(result), key=lambda row: (row.get("query_index"), row["id"]))
    numbers = [1 - row["_distance"] for row in rows]
    return np.reshape(numbers, (-1, 4)).tolist() if "query_index" in rows[0] else numbers


def npy(array, **options):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        "0.5,-1,2,0.25",
        " [0.5, -1.0, 2.0, 0.25]\n",
        "[ 0.5  -1.\n  2.    0.25]",
        "(.5, -1e0, +2, 25E-2,)",
        "{0.5,-1,2,0.25}",
        "0.5;-1;2;0.25",
        "0.5\t-1\t2\t0.25",
        "0.5\n-1\n\n2\n0.25\n",
        "0.5, -1,\n2, 0.25",
        '"0.5","-1","2","0.25"',
        '"[0.5,-1.0,2.0,0.25]"',
        "0.5\N{NO-BREAK SPACE}\N{MINUS SIGN}1 2 0.25",
        "# saved by numpy\n0.5 -1 2 0.25",
    ],
)
def test_one_query(cli, axes, text):
    assert understood(search(cli, axes, "--query", text)) == QUERY


@pytest.mark.parametrize(
    "text",
    [
        "[[0.5,-1,2,0.25],[1,2,3,4]]",
        "[[0.5 -1\n 2 0.25]\n [1 2 3 4]]",
        "[0.5,-1,2,0.25]\n[1,2,3,4]",
        "0.5,-1,2,0.25\n1,2,3,4",
        ",,,\n0.5,-1,2,0.25\n,,,\n1,2,3,4\n,,,",
    ],
)
def test_several_queries(cli, axes, text):
    assert understood(search(cli, axes, "--query-file", "-", input=text)) == [QUERY, OTHER]


def test_a_query_may_start_with_a_minus_or_be_a_list_of_one(cli, axes):
    assert understood(search(cli, axes, "--query", "-1,2,3,4")) == [-1, 2, 3, 4]
    assert understood(search(cli, axes, "--query", "[[1,2,3,4]]")) == [OTHER]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,5 -1 2", "line 1, column 5: both commas and spaces"),
        ("0,5;-1;2", "line 1, column 4: both commas and semicolons"),
        ("1,,2,3,4", "column 3: a number is missing"),
        ("[,1,2,3,4]", "column 2: a number is missing"),
        ("a,b,c,d\n1,2,3,4", "line 1, column 1: 'a' is not a number; leave out headings"),
        ("1,2,3,4\n#N/A,2,3,4", "line 2, column 1: '#N/A' is not a finite number"),
        ("1,2\r\n3,nan", "line 2, column 3: 'nan' is not a finite number"),
        ("1,2,3,1e999", "'1e999' is not a finite number"),
        ("1,2,3,4x", "'4x' is not a finite number"),
        ("[1 2 ... 4]", "left out in print"),
        ("[1,2,3,4", "column 1: this bracket is never closed"),
        ("[1,2,3,4)", "column 9: this ')' closes no bracket"),
        ("[" * 100_000, "nest more than two deep"),
        ("[[1,2,3,4],[]]", "these brackets are empty"),
        ("[1,[2,3,4]]", "'2' is not bracketed like the first item"),
        (
            "1,2,3,4\n1,2,3",
            "line 2, column 1: this vector has length 3, but the first has length 4",
        ),
        ("[]", "holds no numbers"),
        ("", "holds no numbers"),
        ("0,1,2,3\n0.5,-1,2,0.25\n", "line 1, column 1: this line looks like a heading"),
    ],
    ids=lambda text: text[:20],
)
def test_a_doubtful_query_is_refused_with_the_place(cli, axes, text, message):
    assert message in message_of(search(cli, axes, "--query", text, status=2))


@pytest.mark.parametrize(
    ("content", "wanted"),
    [
        *(
            ("\ufeff0.5\r\n-1\r\n2\r\n0.25\r\n".encode(encoding), QUERY)
            for encoding in ("utf-8", "utf-16-le", "utf-16-be")
        ),
        (b"0.5,-1,2,0.25\r1,2,3,4\r", [QUERY, OTHER]),
        *((npy(np.array(QUERY, kind)), QUERY) for kind in ("<f2", "<f4", "<f8", ">f4")),
        *((npy(np.array([-1, 2, 3, 4], kind)), [-1, 2, 3, 4]) for kind in ("i1", ">i2", "i8")),
        (npy(np.array([255, 2, 3, 4], "u1")), [255, 2, 3, 4]),
        (npy([QUERY, OTHER], version=(2, 0)), [QUERY, OTHER]),
        (npy(np.asfortranarray([QUERY, OTHER])), [QUERY, OTHER]),
    ],
    ids=lambda _: "",
)
def test_query_files(cli, axes, tmp_path, content, wanted):
    (tmp_path / "q").write_bytes(content)
    assert understood(search(cli, axes, "--query-file", tmp_path / "q")) == wanted


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (npy(QUERY)[:-1], "31 bytes of values do not make its shape"),
        (npy(QUERY)[:40], "header cannot be read"),
        (npy(QUERY).replace(b"(4,), }" + b" " * 20, b"(9999999999, 9999999999), }"), "its shape"),
        (npy(["a"]), "of the type '<U1'"),
        (npy(np.zeros((1, 1, 4))), "the shape (1, 1, 4)"),
        (npy(np.zeros((0, 4))), "the shape (0, 4)"),
        (npy(1.0), "the shape ()"),
        (npy([OTHER, [1, np.inf, 3, 4]]), "number 2 of vector 2 is not finite"),
        (np.array(QUERY).tobytes(), "neither text nor a .npy file"),
        (b"\xff\xfe1\0\0\xd8", "starts as UTF-16 but is not"),
    ],
    ids=lambda _: "",
)
def test_a_bad_query_file(cli, axes, tmp_path, content, message):
    (tmp_path / "q").write_bytes(content)
    assert message in message_of(search(cli, axes, "--query-file", tmp_path / "q", status=2))


@pytest.mark.parametrize("text", ["3,1,2", "3, 1, 2,", "3 1 2", "[3, 1, 2]", "3\r\n1\r\n2\r\n"])
def test_rows(cli, axes, text):
    request = ("take", axes, "--columns", "id", "--rows")
    assert cli(*request, text).stdout == cli(*request, "-", input=text).stdout == "id\n3\n1\n2\n"


def test_no_rows_from_a_pipeline(cli, axes):
    assert cli("take", axes, "--rows", "-", input="").stdout == "id,v\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "--rows is empty"),
        ("1,-1", "column 3: '-1' is not a row"),
        ("1-3", "'1-3' is not a row"),
        ("1.0", "'1.0' is not a row"),
        ("1,002", "nothing between thousands"),
        ("18446744073709551616", "is not a row"),
    ],
)
def test_bad_rows(cli, axes, text, message):
    assert message in message_of(cli("take", axes, "--rows", text, status=2))


@pytest.fixture(scope="module")
def odd_names(tmp_path_factory):
    path = tmp_path_factory.mktemp("names")
    names = ["id", "unit price", "last, first", ' say "hi" ', '5" disk']
    write_table(path, {name: [i] for i, name in enumerate(names)} | {"s": [{"a,b": 5, "c": 6}]})
    return path


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("unit price,id", [1, 0]),
        (" id , unit price ,", [0, 1]),
        ("last, first", [2]),
        ("id,`last, first`", [0, 2]),
        ('"last, first", " say ""hi"" "', [2, 3]),
        ('5" disk,id', [4, 0]),
        ("s.`a,b`,s.c", [5, 6]),
        ("_rowid,*", [0, 0, 1, 2, 3, 4, {"a,b": 5, "c": 6}]),
    ],
)
def test_columns(cli, odd_names, text, values):
    (row,) = json_rows(cli("scan", odd_names, "--columns", text, "--format", "jsonl"))
    assert list(row.values()) == values


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "name 1 is missing"), ("id,,s", "name 2 is missing"), ("id,`s", "never closed in `s")],
)
def test_bad_columns(cli, odd_names, text, message):
    assert message in message_of(cli("scan", odd_names, "--columns", text, status=2))


def version_as_of(cli, time):
    result = cli("info", ITEMS, "--as-of", time, "--format", "json", env={"TZ": "JST-9"})
    return json.loads(result.stdout)["version"]


def test_as_of_finds_the_version_listed_with_that_time(cli):
    for row in json_rows(cli("versions", ITEMS, "--format", "jsonl")):
        assert version_as_of(cli, row["timestamp"]) == row["version"]


@pytest.mark.parametrize(
    ("minutes", "form"),
    [
        (0, "%Y-%m-%d %H:%M:%S.%f"),
        (0, "%Y-%m-%d %H:%M:%S,%f UTC"),
        (0, "%Y%m%dt%H%M%S.%fz"),
        (330, "%Y-%m-%dT%H:%M:%S.%f+05:30"),
        (-480, "%Y-%m-%d %H:%M:%S.%f -0800"),
        (60, "%Y-%m-%dT%H:%M:%S.%f+01"),
    ],
)
def test_as_of_to_the_microsecond(cli, minutes, form):
    listed = json_rows(cli("versions", ITEMS, "--format", "jsonl"))[2]["timestamp"]
    time = datetime.datetime.fromisoformat(listed[:-1]) + datetime.timedelta(minutes=minutes)
    assert version_as_of(cli, time.strftime(form)) == 3
    assert version_as_of(cli, (time - datetime.timedelta(microseconds=1)).strftime(form)) == 2


def test_as_of_beyond_the_history(cli):
    assert version_as_of(cli, "9999-12-31") == version_as_of(cli, "2200-01-01T12:30Z") == 4
    assert "version" in message_of(cli("count", ITEMS, "--as-of", "0001-01-01", status=1))


@pytest.mark.parametrize(
    "time",
    [
        "01/02/2030",
        "yesterday",
        "1900000000",
        "2030-02-29",
        "2030-13-01",
        "2030-01-01-12",
        "2030-01-01T25:00",
        "2030-01-01 09:00 PM",
        "2030-01-01 09:00 EST",
    ],
)
def test_a_bad_time(cli, time):
    assert f"'{time}'" in message_of(cli("count", ITEMS, "--as-of", time, status=2))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_plans_and_schemas_saved_on_windows(cli, tmp_path, encoding):
    def saved(*command):
        text = "\ufeff" + cli(*command).stdout.replace("\n", "\r\n")
        (tmp_path / "file").write_bytes(text.encode(encoding))
        return tmp_path / "file"

    request = (ITEMS, "--filter", "title != '\N{GRINNING FACE}'")
    assert cli("run", saved("plan", *request)).stdout == cli("scan", *request).stdout
    cli("check", ITEMS, "--schema", saved("schema", ITEMS, "--format", "json"))


def test_standard_input_is_read_once(cli, axes):
    schema = cli("schema", axes, "--format", "json").stdout
    cli("check", axes, "--schema", "-", input=schema)
    result = cli("take", axes, "--schema", "-", "--rows", "-", input=schema, status=2)
    assert "standard input can be read only once" in message_of(result)
