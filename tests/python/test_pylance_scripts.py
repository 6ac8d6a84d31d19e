"""The same scripts run under pylance and under pennon.lance, and give equal values of equal types.

A script is a generator, which is given the module and a place for a table.
"""

import importlib
import pickle
import random
from datetime import timedelta

import duckdb
import lance as pylance
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import pennon.lance

ROWS = 60
VECTORS = np.random.default_rng(0).standard_normal((ROWS, 8), dtype="float32")
WORDS = ["red", "green", "blue", "flag", "banner", "sail", "mast"]
ITEMS = pa.table(
    {
        "id": range(ROWS),
        "price": [None if i % 11 == 0 else i * 37 % 61 / 2 for i in range(ROWS)],
        "text": [" ".join([WORDS[i % 7], WORDS[i % 5], *["rope"] * i]) for i in range(ROWS)],
        "size": [{"w": i, "h": i % 3} for i in range(ROWS)],
        "vector": pa.FixedSizeListArray.from_arrays(VECTORS.ravel(), 8),
    },
    metadata={"owner": "shop"},
)
NEAR = {"column": "vector", "q": VECTORS[3]}
SCRIPTS = []


def script(function):
    SCRIPTS.append(function)
    return function


def items(lance, uri, **options):
    return lance.write_dataset(ITEMS, uri, max_rows_per_file=25, **options)


def part(lance, name):
    return importlib.import_module(f"{lance.__name__}.{name}")


def fails(kind, call, *arguments, **named):
    with pytest.raises(kind):
        call(*arguments, **named)


def by_id(ds):
    return ds.to_table().sort_by("id")


@script
def scanning(lance, uri):
    items(lance, uri)
    ds = lance.dataset(uri)
    yield ds.uri, ds.version, len(ds), ds.schema, ds.has_stable_row_ids
    yield ds.to_table()
    yield ds.to_table(["text", "size.w"], "price > 5", 7, 2)
    yield ds.to_table(columns=["id"], with_row_id=True, with_row_address=True, offset=20)
    yield (
        ds.to_table([], with_row_id=True, limit=3),
        ds.head(1, columns=["_rowid", "id"], with_row_id=True),
    )
    yield ds.to_table(with_row_id=True, filter="id > 1000", scan_in_order=False)
    yield ds.head(3), ds.head(2, columns=["id"], filter="id > 4"), ds.slice(5, 9)
    yield ds.count_rows(), ds.count_rows(filter="price IS NULL")
    yield ds.take([9, 2, 40, 2]).to_pydict(), ds.take(np.array([1]), columns=["text"]), ds.take([])
    yield ds.to_pandas(["id", "text"], limit=4, use_threads=False)
    yield list(ds.to_batches(columns=["id"], batch_size=5))
    yield list(ds.to_batches(filter="id % 2 = 0", batch_size=8, strict_batch_size=True))
    random.seed(1)
    yield ds.sample(5).to_pydict(), ds.sample(5, ["id"], randomize_order=False)
    scanner = ds.scanner(columns=["id"], filter="id >= 10", limit=30)
    yield scanner.projected_schema, scanner.dataset_schema
    yield ds.scanner(filter="id >= 10").count_rows()
    yield scanner.head(2), scanner.take([4, 0]), scanner.to_reader().read_all()
    yield [(f.fragment_id, f.count_rows(), f.to_table(["id"])) for f in ds.get_fragments()]
    yield ds.scanner(fragments=ds.get_fragments()[1:], filter="id < 30 OR id = 55").to_table()
    yield pickle.loads(pickle.dumps(ds)).to_table()
    with_ids = lance.dataset(uri, default_scan_options={"with_row_id": True})
    yield with_ids.schema, with_ids.head(2)
    fails(ValueError, lance.dataset, f"{uri}-missing")
    fails(ValueError, ds.to_table, filter="colour = 1")
    fails(ValueError, ds.to_table, limit=-1)


@script
def expressions(lance, uri):
    ds = items(lance, uri)
    dear = (pc.field("price") > 5) & pc.field("id").isin([1, 2, 3, 30])
    yield ds.to_table(filter=dear), ds.count_rows(dear)
    yield ds.count_rows(pc.is_null(pc.field("price")))
    yield ds.to_table({"key": "id", "twice": "price * 2"}, with_row_id=True)
    yield ds.take([1, 5], {"next": "id + 1"})
    yield ds.to_table({"key": "id", "far": "_distance"}, nearest=NEAR | {"k": 2})
    odd = pc.field("id") + 3 >= 50
    yield ds.to_table(["text"], odd, 4, 1), ds.count_rows(odd), ds.to_table(filter=odd & dear)
    yield duckdb.sql("SELECT id FROM ds WHERE price IN (0, 1.5, 13) AND text LIKE '%r%'").fetchall()
    yield duckdb.sql("SELECT sum(id) FROM ds WHERE price > 5").fetchall()
    yield pl.scan_pyarrow_dataset(ds).filter(pl.col("id") < 3).select("text").collect().rows()
    yield ds.to_table(["id"], pc.field("id") < 30, nearest=NEAR), ds.delete(odd)
    yield ds.update({"id": "-id"}, pc.field("id") == 7), ds.delete(dear), by_id(ds)


@script
def text_in_double_quotes(lance, uri):
    words = ["id", "it's", 'a "b"', "--", "x.y"]
    ds = lance.write_dataset(pa.table({"id": [*"abcde"], "s": words, "st": [{"x": 1}] * 5}), uri)
    for sql in (
        's = "id"',
        's IN ("it\'s", "a ""b""", "--", "x.y")',
        """s = 'a "b"' /* " */ OR `s` = "--" -- " """,
        'st["x"] = 1',
    ):
        yield ds.count_rows(sql), ds.to_table({"v": 'concat(s, "id")'}, sql)
    yield ds.update({"s": '"id"'}, 'id = "b"'), ds.add_columns({"new": 's || "s"'}), by_id(ds)
    yield ds.delete('s = "id"'), ds.take([0], {"v": 's || "s"'})


@script
def tuning_changes_nothing(lance, uri):
    items(lance, uri, use_legacy_format=False, max_rows_per_group=5)
    ds = lance.dataset(uri, index_cache_size_bytes=1 << 20, block_size=4096)
    yield ds.to_table(["*"], batch_readahead=2, io_buffer_size=1 << 28, late_materialization=True)
    yield ds.delete("id = 1", conflict_retries=3, retry_timeout=timedelta(seconds=5))
    ds.optimize.compact_files(num_threads=2, batch_size=9)
    ds.create_index("vector", "IVF_FLAT", num_partitions=2, shuffle_partition_batches=9)
    yield ds.prewarm_index("vector_idx"), ds.optimize.optimize_indices(num_indices_to_merge=2)
    yield ds.to_table(["id"], nearest=NEAR | {"minimum_nprobes": 2, "maximum_nprobes": 5})


@script
def exploring(lance, uri):
    ds = items(lance, uri)
    yield ds.schema_metadata, ds.count_versions(), ds.get_version()["version"]
    yield type(ds.scanner(filter="id > 3").analyze_plan())
    query = ds.sql("SELECT count(*) AS n FROM t WHERE price > 5").table_name("t").build()
    yield [batch.to_pydict() for batch in query.to_batch_records()]
    yield part(lance, "vector").vec_to_table({"a": [1, 2], "b": [3, 4]})
    scratch = lance.write_dataset(part(lance, "vector").vec_to_table(VECTORS), "memory://t")
    yield scratch.insert(scratch.head(1)), len(scratch), len(items(lance, "memory://t"))
    ds.delete("id = 26")
    middle = ds.get_fragment(1)
    yield middle.take([0, 1], ["id"]), middle.to_pandas(columns=["id"]), middle.schema.names
    yield middle.count_rows(pc.field("id") > 30)


@script
def required_columns(lance, uri):
    schema = pa.schema([pa.field("id", pa.int64(), False), ("price", pa.float64())])
    ds = lance.write_dataset({"id": [1, 2, 3], "price": [0.5, 1.5, None]}, uri, schema)
    yield ds.alter_columns({"path": "id", "data_type": pa.int32()}), ds.to_table()
    fails(OSError, ds.alter_columns, {"path": "price", "data_type": pa.int64()})
    yield ds.alter_columns({"path": "id", "nullable": True, "name": "key"}), ds.to_table()


@script
def ordering(lance, uri):
    ds, by = items(lance, uri), part(lance, "dataset").ColumnOrdering
    yield ds.to_table(["id"], order_by=["price", "id"], limit=9, offset=1)
    yield ds.to_table(order_by=[by("price", ascending=False, nulls_first=True), by("id")])
    yield ds.to_table({"next": "id + 1"}, order_by=[by("id", False)], with_row_id=True, limit=3)


@script
def nearest(lance, uri):
    ds = items(lance, uri)
    yield ds.to_table(nearest=NEAR)
    yield ds.to_table(["id"], nearest=NEAR | {"k": 8, "metric": "cosine"}, filter="id % 2 = 0")
    yield ds.to_table(["id"], nearest=NEAR | {"k": 8}, filter="id % 2 = 0", prefilter=True)
    yield ds.to_table(["_distance", "id"], nearest=NEAR | {"k": 3}, with_row_id=True)
    yield ds.to_table(["id"], nearest=NEAR | {"k": 3}, with_row_id=True, with_row_address=True)
    yield ds.to_table(["id"], nearest=NEAR | {"k": 9}, limit=4, offset=2)
    yield ds.to_table(["id"], nearest=NEAR, limit=12)
    yield ds.to_table(["id"], nearest=NEAR, limit=4, offset=2)
    yield ds.to_table(["id"], nearest=NEAR, disable_scoring_autoprojection=True)
    yield ds.to_table(["id"], nearest=NEAR | {"q": VECTORS[:2], "k": 2})
    yield ds.create_index("vector", "IVF_FLAT", num_partitions=2) is ds
    yield ds.to_table(["id"], nearest=NEAR | {"k": 4, "nprobes": 2, "refine_factor": 2})
    fails(ValueError, ds.to_table, nearest=NEAR | {"q": [1.0]})


@script
def text_search(lance, uri):
    ds, query = items(lance, uri), part(lance, "query")
    ds.create_scalar_index("text", "INVERTED", with_position=True)
    red, flag = query.MatchQuery("red", "text"), query.MatchQuery("flag", "text")
    yield ds.to_table(full_text_query="red")
    yield ds.to_table(["id"], full_text_query="red flag", limit=5, offset=1, with_row_id=True)
    yield ds.to_table(["id"], "id > 9", full_text_query="red", limit=5)
    yield ds.to_table(["id"], "id > 9", full_text_query="red", limit=5, prefilter=True)
    yield ds.to_table(["id"], full_text_query={"query": "sail", "columns": ["text"]})
    for text in ('"red flag"', query.PhraseQuery("red flag", "text"), red & flag, red | flag):
        yield ds.to_table(["id"], full_text_query=text)


@script
def writing(lance, uri):
    frame = pd.DataFrame({"a": [1, 2], "b": ["x", None]})
    schema = pa.schema({"a": pa.int32(), "b": pa.string()})
    batches = pa.table({"a": [1, 2], "b": ["x", None]}).to_batches()
    sources = [frame, frame[::-1].iloc[[0, 1, 0]], pl.DataFrame(batches[0]), batches[0]]
    sources += [{"a": [1.5]}, [{"a": 1, "b": "x"}], pa.dataset.dataset(batches)]
    for data in sources:
        yield lance.write_dataset(data, uri, mode="overwrite").to_table()
    for data in (frame, iter(batches), [], {"a": [1], "b": ["x"]}, [{"a": 1}]):
        yield lance.write_dataset(data, uri, schema, "overwrite").to_table()
    ds = lance.dataset(uri)
    yield ds.insert(pa.table({"b": ["y"]})), ds.version, ds.to_table()
    yield lance.write_dataset(ds.to_table(), ds, mode="append").version, ds.version
    yield lance.write_dataset(ds, f"{uri}-copy", enable_stable_row_ids=True).has_stable_row_ids
    yield ds.insert(frame, mode="overwrite"), ds.to_table().to_pandas()
    fails(OSError, lance.write_dataset, frame, uri)
    fails(OSError, ds.insert, pa.table({"c": [1]}))


@script
def versions(lance, uri):
    ds = items(lance, uri)
    between = pd.Timestamp.now()
    ds.delete("id < 10")
    yield [
        (v["version"], v["timestamp"].tzinfo, v["metadata"]["total_rows"]) for v in ds.versions()
    ]
    yield lance.dataset(uri, asof=between).version, len(lance.dataset(uri, version=1))
    yield ds.tags.create("first", 1), ds.tags.create("now"), ds.tags.get_version("now")
    yield {name: tag["version"] for name, tag in ds.tags.list().items()}
    yield [name for name, _ in ds.tags.list_ordered()], lance.dataset(uri, "first").version
    yield ds.tags.update("now", 1), ds.tags.delete("first"), ds.checkout_version("now").version
    fails(ValueError, ds.tags.create, "now", 1)
    fails(ValueError, ds.tags.update, "never", 1)
    fails(OSError, ds.checkout_version, 9)
    old = ds.checkout_version(1)
    yield old.version, old.latest_version, old.restore(), old.version, ds.version
    yield ds.checkout_latest(), ds.version, len(ds)
    branch = ds.create_branch("trial", 2)
    branch.insert(ITEMS[:1])
    yield len(branch), len(ds.checkout_version(("trial", None))), list(ds.branches.list())
    yield len(branch.checkout_version(2)), len(branch.checkout_version((None, None)))
    yield ds.branches.delete("trial"), ds.branches.list()


@script
def changing_rows(lance, uri):
    ds = items(lance, uri)
    yield ds.delete("id % 10 = 0"), ds.update({"price": "price + 1"}, where="id < 5"), by_id(ds)
    ds.delete("id IN (25, 49)")
    yield ds.stats.dataset_stats(20), ds.get_fragment(1).num_deletions, ds.get_fragment(9)
    new = ITEMS[5:25].set_column(1, "price", pa.array([10.0] * 20))
    builders = [
        lambda m: m.when_matched_update_all("source.price > target.price"),
        lambda m: m.when_not_matched_insert_all(),
        lambda m: m.when_matched_update_all().when_not_matched_by_source_delete("id > 50"),
        lambda m: m.when_not_matched_by_source_delete(),
    ]
    for build in builders:
        yield build(ds.merge_insert("id")).execute(new), ds.version, by_id(ds)
    some = pa.table({"id": [6], "text": ["only this"]})
    yield ds.merge_insert(["id"]).when_matched_update_all().execute(some), by_id(ds)
    fails(OSError, ds.merge_insert("id").when_matched_fail().execute, new)
    yield ds.merge_insert("id").when_matched_delete().execute(new[:3]), by_id(ds)
    fails(ValueError, ds.merge_insert("id").execute, new)
    yield ds.truncate_table(), len(ds)


@script
def changing_columns(lance, uri):
    ds = items(lance, uri)
    ds.delete("id % 7 = 0")

    @lance.batch_udf(output_schema=pa.schema({"half": pa.float64()}))
    def half(batch):
        return pd.DataFrame({"half": batch["id"].to_numpy() / 2})

    yield ds.add_columns({"twice": "price * 2"}), ds.add_columns(half, read_columns=["id"])
    ds.add_columns(lambda batch: pa.record_batch({"next": pc.add(batch["id"], 1)}), batch_size=9)
    ds.add_columns(pa.field("note", pa.string()))
    ds.add_columns(pa.table({"place": range(len(ds))}).to_reader(4))
    yield ds.merge(pa.table({"key": [3, 1, 999], "label": ["c", "a", "z"]}), "id", "key")
    yield ds.version, ds.to_table()
    yield ds.alter_columns({"path": "text", "name": "words"}, {"path": "size.w", "name": "width"})
    yield ds.alter_columns({"path": "vector", "data_type": pa.list_(pa.float16(), 8)})
    yield ds.alter_columns({"path": "id", "data_type": pa.int32(), "name": "key"})
    yield ds.drop_columns(["twice", "size.h"]), ds.to_table()
    fails(OSError, ds.add_columns, pa.table({"short": [1]}))
    fails(OSError, ds.add_columns, pa.table({"long": range(ROWS)}))
    fails(OSError, ds.alter_columns, {"path": "half", "data_type": pa.struct({"a": pa.int8()})})
    yield lance.dataset(uri).schema


@script
def maintaining(lance, uri):
    ds = items(lance, uri)
    metrics = ds.optimize.compact_files()
    yield metrics.fragments_removed, metrics.fragments_added, len(ds.get_fragments())
    yield ds.has_index, ds.create_scalar_index("id", "BTREE"), ds.create_scalar_index("id", "btree")
    ds.create_scalar_index("size.h", "BITMAP", name="heights")
    ds.insert(ITEMS[:5])
    yield sorted((i.name, i.index_type, i.field_names) for i in ds.describe_indices())
    yield sorted((i["name"], i["type"], i["fields"]) for i in ds.list_indices())
    for _ in range(2):
        stats = ds.stats.index_stats("id_idx")
        yield stats["index_type"], stats["num_indexed_rows"], stats["num_unindexed_rows"]
        yield ds.optimize.optimize_indices()
    yield ds.drop_index("heights"), len(ds.describe_indices()), ds.validate()
    fails(KeyError, ds.stats.index_stats, "heights")
    fails(KeyError, ds.create_scalar_index, "colour", "BTREE")

    ds.tags.create("first", 1)
    yield ds.cleanup_old_versions().old_versions
    fails(OSError, ds.cleanup_old_versions, timedelta(0))
    ds.tags.delete("first")
    yield ds.cleanup_old_versions(retain_versions=3).data_files_removed, len(ds.versions())
    yield ds.cleanup_old_versions(older_than=timedelta(0)).old_versions, by_id(ds)


@script
def blobs(lance, uri):
    values = [lance.Blob.from_bytes(b"first"), None, bytes(range(256)) * 9]
    schema = pa.schema([("id", pa.int64()), lance.blob_field("image")])
    ds = lance.write_dataset(pa.table([[0, 1, 2], lance.blob_array(values)], schema), uri)
    ids = ds.to_table([], with_row_id=True)["_rowid"].to_pylist()
    for rows in ({"indices": [2, 1, 0]}, {"ids": ids}, {"addresses": ids[2:]}):
        yield [file and file.read() for file in ds.take_blobs("image", **rows)]
    with ds.take_blobs("image", indices=[2])[0] as file:
        yield file.size(), file.seek(10), file.read(3), file.read_range(1, 2), file.tell()
    yield [file and file.readall() for file in ds.to_pandas()["image"]]
    fails(ValueError, ds.take_blobs, "image")
    yield ds.read_blobs("image", indices=[2, 0])
    yield ds.to_table(blob_handling="all_binary").to_pydict()


def comparable(value):
    """With the type of every part, and floats to the precision of a distance."""
    if isinstance(value, pa.Table | pa.RecordBatch):
        return type(value), comparable(value.schema), comparable(value.to_pydict())
    if isinstance(value, pa.Schema):
        return value.to_string(show_field_metadata=False), value.metadata or None
    if isinstance(value, pd.DataFrame):
        return value.dtypes.to_dict(), value.to_json()
    if isinstance(value, dict):
        return {key: comparable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value), [*map(comparable, value)]
    return type(value), pytest.approx(value, abs=1e-4) if isinstance(value, float) else value


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("run", SCRIPTS, ids=lambda run: run.__name__)
def test_a_script_runs_as_under_pylance(run, tmp_path, monkeypatch):
    outcomes = []
    for lance in (pylance, pennon.lance):
        (tmp_path / lance.__name__).mkdir()
        monkeypatch.chdir(tmp_path / lance.__name__)
        steps = run(lance, "table")
        outcomes.append([(steps.gi_frame.f_lineno, comparable(value)) for value in steps])
    assert [pair for pair in zip(*outcomes, strict=True) if pair[0] != pair[1]] == []
    pylance.dataset("table").validate()
