"""Filters, plans, schemas, and the inputs of the parsers that need no table."""

import ast
import io
import json
import struct
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa
from lance.file import LanceFileReader

from seeds.bundle import ROOT, Seeds, new_table, pack, table_files
from support.tables.filter_table import columns
from support.tables.function_table import expressions, function_table

GOLDEN = ROOT / "tests/golden"
ZONES = Path("/usr/share/zoneinfo")


def filter_table() -> bytes:
    with new_table() as path:
        more = function_table().slice(0, 6)
        rows = pa.table(dict(zip(more.column_names, more.columns, strict=True)) | columns())
        lance.write_dataset(rows, path, data_storage_version="2.2")
        return pack(table_files(path))


def filters() -> Seeds:
    """The tests write their filters as lines of `filter -> answer`."""
    for name in ("test_filter_answers", "test_filters"):
        nodes = ast.walk(ast.parse((ROOT / f"tests/filter/{name}.py").read_text()))
        text = "\n".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))
        for number, line in enumerate(text.splitlines()):
            if " ->" in line:
                yield f"{name}-{number}", line.rsplit(" ->", 1)[0].encode()
    for number, sql in enumerate(expressions()):
        yield f"function-{number}", f"({sql}) IS NULL".encode()
    yield "computed", b"md5(s) = 'a' OR length(s || s) = 2 OR f16 + 1 > 2"


def plans() -> Seeds:
    for file in sorted(GOLDEN.glob("*.json")):
        plan = json.loads(file.read_text()) | {"uri": "/table"}
        yield file.stem, json.dumps(plan).encode()
    yield "schema", json.dumps(plan["table_schema"]).encode()
    catalog = {"kind": "dir", "options": {"root": "/table"}}
    yield "catalog", json.dumps(plan | {"catalog": catalog, "table_id": ["t"]}).encode()
    remote = {"uri": "s3://b/table", "storage_options": {"skip_signature": "true"}}
    yield "remote", json.dumps(plan | remote).encode()
    fields = [
        {"name": "id", "type": "int64", "nullable": False, "metadata": {"a": "b"}},
        {"name": "day", "type": "timestamp[us, tz=UTC]"},
        {"name": "vector", "type": "large_list<item: double>"},
        {"name": "a", "type": "map<string, struct<x: decimal128(9, 2), y: time32[s] not null>>"},
        {"name": "b", "type": "dictionary<values=string, indices=int8, ordered=0>"},
        {"name": "c", "type": "fixed_size_list<item: fixed_size_binary[3]>[2]"},
    ]
    yield "types", json.dumps({"fields": fields}).encode()
    owner = {"name": "owner", "type": "struct<rank: decimal128(30, 2), name: large_string>"}
    yield "reshaped", json.dumps({"fields": [owner]}).encode()
    yield "wider", json.dumps({"fields": fields[:1] + fields[2:3]}).encode()


def analyzers() -> Seeds:
    text = "The universities' dying İstanbul cafés, ½ of 'em; generously added книгами 日本語"
    for name, settings in {
        "simple": {"lance_tokenizer": "text", "max_token_length": None},
        "whitespace": {"base_tokenizer": "whitespace", "lower_case": False},
        "raw": {"base_tokenizer": "raw", "custom_stop_words": ["of"], "max_token_length": 99},
        "ngram": {"base_tokenizer": "ngram", "min_ngram_length": 2, "prefix_only": False},
        "russian": {"language": "Russian", "remove_stop_words": False},
    }.items():
        yield name, f"{json.dumps(settings)}\n{text}".encode()


def jobs() -> Seeds:
    yield "part", (GOLDEN / "job/part.json").read_bytes()
    job = json.loads((GOLDEN / "job/job.json").read_text())
    yield "job", json.dumps(job).encode()
    listed = {"catalog": {"kind": "dir", "options": {"root": "/table"}}, "table_id": ["t"]}
    yield "catalog", json.dumps(job | listed | {"mode": "create", "read_version": 0}).encode()


def streams() -> Seeds:
    rows = pa.table(columns()).replace_schema_metadata({"a": "b"})
    for number in range(rows.num_columns):
        column, file = rows.select([number]), io.BytesIO()
        with pa.ipc.new_stream(file, column.schema) as writer:
            writer.write_table(column, max_chunksize=4)
        yield str(number), file.getvalue()
    views = pa.table({"v": pa.array(["longer than a view", None, "short"], pa.string_view())})
    for codec in (None, "lz4", "zstd"):
        for name, table in {"views": views, "some": rows.select([0, -1])}.items():
            file, options = io.BytesIO(), pa.ipc.IpcWriteOptions(compression=codec)
            with pa.ipc.new_file(file, table.schema, options=options) as writer:
                writer.write_table(table)
            yield f"{name}-{codec}", file.getvalue()


def jsonb() -> list[bytes]:
    documents = ['{"a": [1, -70000, 2.5, 1e30], "é\\n": {"b": null, "c": true}}', '"x"', "[[[]]]"]
    with new_table() as path:
        lance.write_dataset(pa.table({"c": pa.array(documents, pa.json_())}), path)
        (file,) = path.glob("data/*")
        stored: list[bytes] = LanceFileReader(str(file)).read_all().to_table()[0].to_pylist()
        return stored


def npy(array: np.typing.NDArray[np.generic]) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def small() -> Seeds:
    """By the letter that targets/small.c knows the parser by."""
    inputs = {
        "J": jsonb(),
        "j": [rb'{"b": [1, -300, 2.5e-3, true, null], "a": {"\u00e9\ud83d\ude00\n": ""}, "b": 0}'],
        "Z": [(ZONES / name).read_bytes() for name in ("America/Nuuk", "Asia/Tokyo", "EST")],
        "R": [
            struct.pack("<IIHHI3H", 12346, 1, 0, 2, 16, 1, 5, 9),  # an array
            struct.pack("<IBHH3H", 12347, 1, 1, 9, 1, 20, 9),  # a run
            struct.pack("<IIHHI", 12346, 1, 0, 32767, 16) + b"\x55" * 8192,  # a bitmap
            struct.pack("<QIIBHH3H", 1, 7, 12347, 1, 1, 9, 1, 20, 9),  # 64 bits
        ],
        "A": [file.read_bytes() for file in sorted(ROOT.glob("tests/data/row_lists/*.arrow"))],
        "X": [b'<?xml version="1.0"?><!-- c --><a b="c"><d>&amp;&#xe9;&#65;</d><e/></a>'],
        "q": [
            b"[[1, 2.5e-3, -3, 4], [5, 6, 7, 8]]",
            b"\xef\xbb\xbf1,2\r\n3,4\r\n",
            "1 2 3 4".encode("utf-16"),
            npy(np.ones((2, 4), "<f4")),
            npy(np.ones(4, ">f2")),
            npy(np.ones((2, 4), "i8", order="F")),
        ],
        "r": [b"3,1,4", b"[1 2]"],
        "n": [b"1_000"],
        "b": [b"1.5GiB"],
        "t": [b"2024-02-29T13:45:30.25+09:00", b"2024-03-01"],
        "i": [b"shop.`items.v2`"],
        "c": [b'id, `a,b`."c"'],
    }
    for letter, contents in inputs.items():
        for number, content in enumerate(contents):
            yield f"{ord(letter)}-{number}", letter.encode() + content
