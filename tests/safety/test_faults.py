"""Whichever allocation or read fails, a call gives its answer or an error that says so, and leaks
nothing. tests/stress/faults.c tries each in turn."""

import itertools
from datetime import timedelta

import lance
import numpy as np
import pyarrow as pa
import pytest

import pennon
from pennon.text import Boolean, Match, Phrase
from support import ROOT, assert_tables_equal, write_table
from support.remote.catalogs import write_catalog
from support.remote.folder_store import buckets_in, refusal
from support.remote.loopback import Server
from support.stress import (
    QUERY,
    aggregate,
    item_rows,
    join,
    nearest,
    scan,
    stress,
    take,
    write_items,
)
from support.tables import random_schemas
from support.tables.indexed import KINDS, add_index

EVERYTHING = (
    "name LIKE 'item 1%' AND regexp_like(upper(owner.name), '[0-8]$') AND kind IN ('kind 0', 'x') "
    "OR CAST(price * 2 AS string) = '5.0' OR coalesce(array_length(labels), 0) + id BETWEEN 7 AND 9"
)
WIDER = '{"fields": [{"name": "kind", "type": "large_string"}]}'
REQUESTS = {
    "scan": scan(tag="sold", offset=20, limit=290),
    "filter": scan(columns=["name", "_rowid", "owner.rank"], filter=EVERYTHING),
    "count": {"kind": "count", "filter": "owner.rank > 4"},
    "btree": scan(columns=["id"], filter="id IN (5, 160) OR id > 320"),
    "bitmap": scan(columns=["id"], filter="`group` = 2 AND array_has(labels, 'l1')"),
    "zones": scan(columns=["id"], filter="price < 9"),
    "take": take([300, 2, 170, 2]),
    "exact": nearest(exact=1, prefilter="owner.rank > 1", postfilter="name > 'item 1'"),
    "indexed": nearest(prefilter="id > 9", query=QUERY * 2, query_count=2),
    "like-row": nearest(query=[], like_row=5),
    "scan-splits": scan(columns=["kind", "labels"], filter="id > 9", offset=3, splits=2),
    "search-splits": nearest(postfilter="id > 9", splits=2),
    "hybrid": nearest(exact=1, text="7", text_column="name", prefilter="id < 20"),
    "join": join(["group", "name"], entities=take([300, 11, 170, 2, 2]), ttl=90, filter="id != 2"),
    "join-threads": join(["kind"], entities=scan(batch_size=200), columns=["name"], threads=3),
    "latest": join(["owner.name", "price"], end=600, columns=["id", "kind"]),
    "join-splits": join([], entities=take([300, 2], columns=["at"]), columns=["id"], splits=2),
    "latest-splits": join(["kind"], columns=["id", "name"], splits=2),
    "aggregate": aggregate(filter="id > 9 AND owner.rank > 4"),
    "aggregate-splits": aggregate(filter="owner.rank > 4", splits=2),
    "extremes": aggregate(columns=["max(id)", "count(id)", "min(kind)", "count(owner.name)"]),
    "extremes-splits": aggregate(columns=["min(name)", "max(price)"], filter="id > 9", splits=2),
    "sort": scan(columns=["id"], order_by="kind desc, owner.name nulls first", offset=3, limit=9),
    "sort-btree": scan(columns=["name"], order_by="id", filter="owner.rank > 1", limit=2),
    "sort-splits": scan(columns=["kind"], order_by="price desc", splits=2),
    "narrowed-scan": scan(narrow={"schema": WIDER, "filter": "owner.rank > 4", "limit": 9}),
    "narrowed-search": nearest(exact=1, stored=1, narrow={"columns": [], "filter": "id > 0"}),
    "narrowed-join": join(["kind"], entities=take([7, 2]), narrow={"columns": ["name"]}),
    "ipc": scan(columns=["kind", "owner"], limit=9, batch_size=5, ipc=1),
    "threads": scan(columns=["name"], batch_size=50, threads=3),
}


@pytest.fixture(params=["allocations", "reads"])
def sweep(request):
    def run(path, **options):
        place = {"uri": str(path)} if path else {}
        report = stress("faults", request.param, place | options)
        assert report["faults"] > 0 and report["errors"] > 0
        return report["rows"]

    return run


@pytest.fixture(scope="module")
def items(tmp_path_factory):
    path = tmp_path_factory.mktemp("faults") / "bucket/items"
    table = write_items(path, 300, 2)
    table.tags.create("sold", table.version)
    table.create_branch("side", 1)
    return path


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request(sweep, items, name):
    assert sweep(items, **REQUESTS[name]) > 0


@pytest.mark.parametrize("listing", ["versions", "tags", "branches", "indexes", "verify"])
def test_a_listing(sweep, items, listing):
    tolerant = int(listing in ("versions", "indexes", "verify"))
    rows = sweep(items, kind="listing", of=listing, tolerant=tolerant)
    assert (rows == 0) == (listing == "verify")


def test_a_branch_in_a_declared_shape(sweep, items, cli):
    schema = cli("schema", items, "--format", "json").stdout.replace('"string"', '"large_string"')
    assert sweep(items, **take([7, 1], branch="side", schema=schema)) == 2


@pytest.mark.parametrize("kind", KINDS)
def test_a_vector_index(sweep, tmp_path, kind):
    table = write_table(tmp_path, item_rows(range(300)).select(["id", "v"]))
    add_index(table, kind, 2, **({"num_sub_vectors": 2} if "pq" in kind else {}))
    assert sweep(tmp_path, **nearest()) == 5


def test_a_text_search(sweep, tmp_path):
    table = write_table(tmp_path, {"text": ["red fox", "a red dog"]}, enable_stable_row_ids=True)
    table.create_scalar_index("text", "INVERTED", with_position=True)
    table.insert(pa.table({"text": ["red fox and dog", "box"]}))
    text = Boolean(should=[Phrase("red fox"), Match("fix dog", fuzziness=1)]).to_json()
    assert sweep(tmp_path, **scan(text=text, filter="text != ''", splits=2)) == 3


def test_a_text_search_that_asks_rows_what_the_index_did(sweep, tmp_path):
    table = write_table(tmp_path, {"text": ["a universe à part", "not the university", "won a"]})
    table.create_scalar_index("text", "INVERTED")
    assert sweep(tmp_path, **scan(text=Match("university won").to_json())) == 2
    table.cleanup_old_versions(timedelta(0), delete_unverified=True)
    assert sweep(tmp_path, **scan(text=Match("knot", fuzziness=1).to_json())) == 1
    table.create_scalar_index("text", "INVERTED", language="French", stem=False)
    assert sweep(tmp_path, **scan(text=Match("à part", operator="and").to_json())) == 1
    assert sweep(tmp_path, **scan(text=Match("nous part").to_json())) == 1


def test_trigrams_and_bloom_filters(sweep, tmp_path):
    table = write_table(tmp_path, {"id": range(40), "name": [f"n{i:03}" for i in range(40)]})
    table.create_scalar_index("id", "BLOOMFILTER")
    table.create_scalar_index("name", "NGRAM")
    assert sweep(tmp_path, **scan(filter="id IN (7, 9) AND contains(name, 'n007')")) == 1


def test_multivectors(sweep, tmp_path):
    vectors = item_rows(range(120))["v"].combine_chunks()
    rows = {"id": range(40), "v": pa.ListArray.from_arrays(range(0, 121, 3), vectors)}
    add_index(write_table(tmp_path, rows), "flat", 2, "cosine")
    lance.write_dataset(pa.table(rows).slice(0, 5), tmp_path, mode="append")
    assert sweep(tmp_path, **nearest(query=[], like_row=5)) == 5


@pytest.mark.parametrize("stable", [False, True], ids=["addresses", "stable-ids"])
def test_indexes_after_a_compaction(sweep, tmp_path, stable):
    table = write_items(tmp_path, 300, 3, "flat", enable_stable_row_ids=stable)
    table.optimize.compact_files(defer_index_remap=not stable)
    columns = ["_rowid", "_row_last_updated_at_version"] if stable else ["_rowid"]
    assert sweep(tmp_path, **nearest(prefilter="id > 9", columns=columns)) == 5
    row_ids = pennon.open(tmp_path).take([200, 4], ["_rowid"]).to_arrow()[0].to_pylist()
    assert sweep(tmp_path, **take(row_ids, by_row_id=1, columns=["id"])) == 2


@pytest.mark.parametrize("file_format", random_schemas.FORMATS)
def test_types_and_encodings(sweep, tmp_path, file_format):
    rng = np.random.default_rng(2)
    rows = random_schemas.random_table(rng, file_format, 8, 40)
    texts = pa.array([f"text {i} " * 40 for i in range(40)])
    for codec in "zstd", "lz4":
        field = random_schemas.encoded(pa.field(codec, pa.string()), {"compression": codec})
        rows = rows.append_column(field, texts)
    write_table(tmp_path, rows, file_format=file_format)
    assert sweep(tmp_path, **scan()) == 40
    assert sweep(tmp_path, **take([30, 2])) == 2


def test_values_that_are_read_in_place(sweep, tmp_path):
    noise = np.random.default_rng(3).bytes(300_000)
    write_table(tmp_path, {"image": [noise, None, noise[1:]]}, file_format="2.2")
    assert sweep(tmp_path, **scan()) == 3


@pytest.mark.parametrize("name", ["0.16.1-history-0.1", "0.3.19-types-0.1", "15.0.0-row-ids-2.2"])
def test_a_table_of_another_release(sweep, name):
    assert sweep(ROOT / f"tests/data/pylance-{name}.lance", **take([3, 0])) == 2


def test_a_bitmap_of_deletions_and_an_added_column(sweep, tmp_path):
    table = write_table(tmp_path, {"id": range(6000)})
    table.delete("id > 9")
    table.add_columns({"twice": "id * 2"})
    assert list(tmp_path.glob("_deletions/*.bin"))
    assert sweep(tmp_path, **scan()) == 10


def test_a_blob(sweep, tmp_path):
    schema = pa.schema([lance.blob_field("blob", inline_size_threshold=10)])
    write_table(tmp_path, pa.table([lance.blob_array([b"x" * 99])], schema), file_format="2.2")
    assert sweep(tmp_path, kind="blob", column="blob") == 1


def test_a_table_in_a_catalog(sweep, tmp_path):
    write_catalog(tmp_path)
    assert sweep(None, **scan(catalog=str(tmp_path), table=["shop", "items"])) == 6


@pytest.fixture
def store(items):
    with Server(buckets_in(items.parents[1])) as server:
        server.options = {
            "aws_endpoint": server.url,
            "allow_http": "true",
        }
        server.options |= {"aws_access_key_id": "reader", "aws_secret_access_key": "hush"}
        yield server


@pytest.mark.parametrize("batch_size", [0, 1], ids=["one-batch", "sweep"])
def test_allocations_of_a_remote_read(store, batch_size):
    request = take([300, 2], columns=["name"], threads=2, batch_size=batch_size)
    place = {"uri": "s3://bucket/items", "storage_options": store.options}
    assert stress("faults", "allocations", place | request)["rows"] == 2


REMOTE_READS = {
    "scan": lambda ds: ds.scan(["name", "labels"], filter="id > 100"),
    "take": lambda ds: ds.take([300, 2], ["name"]),
    "latest": lambda ds: ds.latest(["name"], keys=["group"], time="at"),
    "nearest": lambda ds: ds.nearest("v", QUERY, 5, columns=["id"]),
}


@pytest.mark.parametrize("name", REMOTE_READS)
def test_requests_of_a_remote_read(store, items, name):
    store.options["client_max_retries"] = "0"
    expected, honest, errors = REMOTE_READS[name](pennon.open(items)).to_arrow(), store.respond, 0
    for spared in itertools.count():
        uncached = items.with_name(f"{name}-{spared}")
        uncached.symlink_to(items)
        numbers = itertools.count(-spared)
        store.respond = lambda request, numbers=numbers: (
            honest(request) if next(numbers) else refusal(500, "InternalError")
        )
        try:
            ds = pennon.open(f"s3://bucket/{uncached.name}", storage_options=store.options)
            assert_tables_equal(REMOTE_READS[name](ds).to_arrow(), expected)
        except pennon.StorageError as error:
            assert "InternalError" in str(error)
            errors += 1
        if next(numbers) <= 0:
            break
    assert errors > 1
