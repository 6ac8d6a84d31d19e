"""JSON columns, which Lance stores in a binary form, come back as the text that pylance gives."""

import json
import math

import numpy as np
import pyarrow as pa
import pytest

import pennon
from support import assert_tables_equal, write_table
from support.tables.random_schemas import FORMATS


def documents(texts):
    return pa.table({"doc": pa.array(texts, pa.json_())})


def texts_of(query):
    return query.to_arrow()["doc"].to_pylist()


def test_documents_are_spelled_in_one_way(tmp_path):
    spellings = {
        '{ "b": 1, "a": [true, false, null], "": {} }': '{"":{},"a":[true,false,null],"b":1}',
        r'"\u0001\b\t\n\f\r\"\\\/\u00e9\ud83d\udea9"': r'"\u0001\b\t\n\f\r\"\\/é🚩"',
        "[0, -1, 255, -32769, 18446744073709551615, -9223372036854775808]": (
            "[0,-1,255,-32769,18446744073709551615,-9223372036854775808]"
        ),
        "[2.50, -0.0, 1e15, 1e16, 1e-5, 1.5e-6, 5e-324]": (
            "[2.5,-0.0,1000000000000000.0,1e+16,0.00001,1.5e-6,5e-324]"
        ),
        "[NaN, Infinity, 1e999]": "[null,null,null]",
        "null": "null",
        None: None,
    }
    written = write_table(tmp_path, documents(list(spellings)))
    assert texts_of(pennon.open(tmp_path).scan()) == list(spellings.values())
    assert_tables_equal(pennon.open(tmp_path).scan(), written.to_table())


def test_every_double_has_its_shortest_spelling(tmp_path):
    rng = np.random.default_rng(0)
    numbers = [x for x in np.frombuffer(rng.bytes(8 * 5000)).tolist() if math.isfinite(x)]
    numbers += [2.0**power for power in range(-1074, 1024)]
    numbers += [int(n) / 10 ** (n % 25) for n in rng.integers(10**15, size=5000).tolist()]
    written = write_table(tmp_path, documents([repr(x) for x in numbers]))
    assert texts_of(pennon.open(tmp_path).scan()) == written.to_table()["doc"].to_pylist()


def test_a_deep_document(tmp_path):
    text = '{"a":[' * 60 + "1" + "]}" * 60
    write_table(tmp_path, documents([text]))
    assert texts_of(pennon.open(tmp_path).scan()) == [text]


@pytest.mark.parametrize("file_format", FORMATS)
def test_json_within_lists_and_structs(tmp_path, file_format):
    texts = [None if i % 5 == 0 else json.dumps([i % 3], separators=(",", ":")) for i in range(600)]
    values = pa.array(texts, pa.json_())
    inner = pa.StructArray.from_arrays([values, pa.array(range(600))], ["doc", "n"])
    lists = pa.ListArray.from_arrays([min(2 * i, 600) for i in range(601)], inner)
    rows = pa.table({"doc": values, "inner": inner, "lists": lists})
    write_table(tmp_path, rows, file_format=file_format)
    ds = pennon.open(tmp_path)

    assert_tables_equal(ds.scan(), rows)
    assert_tables_equal(ds.take([599, 0, 7]), rows.take([599, 0, 7]))
    assert ds.scan(["inner.doc"]).to_arrow()[0].to_pylist() == texts
    assert ds.count_rows("doc IS NULL") == 120
    assert ds.count_rows("doc = '[1]'") == texts.count("[1]")


def test_a_damaged_document_is_an_error(tmp_path):
    write_table(tmp_path, documents(['{"key":"value"}', "[]"]), file_format="2.0")
    (file,) = (tmp_path / "data").iterdir()
    file.write_bytes(file.read_bytes().replace(b"\x10\0\0\x05keyvalue", b"\x10\0\0\x06keyvalue"))
    with pytest.raises(pennon.CorruptError, match="JSON value's binary form is malformed"):
        pennon.open(tmp_path).scan().to_arrow()
