"""Random tables that Pennon writes, with pylance as the judge."""

from datetime import timedelta
from itertools import pairwise

import lance
import numpy as np
import pyarrow as pa
import pytest

import pennon
from support import assert_tables_equal, rounds
from support.tables.random_schemas import LEAVES, random_table, table_of
from support.tables.random_values import choose

FORMATS = ("2.1", "2.2")


def in_batches(rows, rng):
    """Slices of uneven lengths, empty ones among them."""
    cuts = sorted([0, *rng.integers(rows.num_rows + 1, size=rng.integers(5)), rows.num_rows])
    (whole,) = rows.combine_chunks().to_batches()
    batches = [whole[start:end] for start, end in pairwise(cuts)]
    return pa.RecordBatchReader.from_batches(rows.schema, batches)


def assert_both_read(path, rows, rng):
    theirs, ours = lance.dataset(path), pennon.open(path)
    theirs.validate()
    assert_tables_equal(theirs.to_table(), rows)
    assert_tables_equal(ours.scan(), rows)
    picks = rng.integers(rows.num_rows, size=20).tolist()
    picked = pa.concat_tables([rows.slice(row, 1) for row in picks])
    assert_tables_equal(theirs.take(picks), picked, check_metadata=False)
    assert_tables_equal(ours.take(picks), picked)
    assert ours.verify() == []


@pytest.mark.parametrize("file_format", FORMATS)
def test_every_leaf_type(tmp_path, file_format):
    rng = np.random.default_rng(0)
    fields = [pa.field(f"c{i}", kind) for i, kind in enumerate(LEAVES)]
    rows = table_of(rng, fields, file_format, 300)
    ds = pennon.write(rows, tmp_path / "ours", file_format=file_format)
    assert_both_read(ds.uri, rows, rng)
    theirs = lance.write_dataset(rows[:1], tmp_path / "theirs", data_storage_version=file_format)
    assert lance.dataset(ds.uri).lance_schema == theirs.lance_schema


@pytest.mark.parametrize("seed", range(rounds(12)))
def test_pylance_reads_a_random_table(tmp_path, seed):
    rng = np.random.default_rng([seed, 1])
    file_format = FORMATS[seed % 2]
    rows = random_table(rng, file_format, 8, choose(rng, [1, 40, 700, 700, 5000]))
    pennon.write(
        in_batches(rows, rng),
        tmp_path,
        file_format=file_format,
        compression=choose(rng, ["fast", "small"]),
        max_rows_per_file=choose(rng, [None, rows.num_rows * 2 // 5 + 1]),
        stable_row_ids=rng.random() < 0.3,
    )
    assert_both_read(tmp_path, rows, rng)


def pylance_can_keep(rows, path, file_format):
    """Whether it can compact a table of its own with these columns, which it cannot for all."""
    try:
        own = lance.write_dataset(
            rows, path, data_storage_version=file_format, max_rows_per_file=80
        )
        own.optimize.compact_files()
        assert_tables_equal(own.to_table(), rows)
    except BaseException as error:  # a Rust panic is no Exception
        if isinstance(error, KeyboardInterrupt):
            raise
        return False
    return True


@pytest.mark.parametrize("seed", range(rounds(4)))
def test_pennon_and_pylance_take_turns(tmp_path, seed):
    rng = np.random.default_rng([seed, 2])
    file_format, path = FORMATS[seed % 2], tmp_path / "table"
    rows = random_table(rng, file_format, 6, 200)
    kept = [
        c
        for c in rows.column_names
        if pylance_can_keep(rows.select([c]), tmp_path / c, file_format)
    ]
    assert len(kept) >= 2
    rows = rows.select(kept)
    rows = rows.append_column("n", pa.array(range(200)))
    stable = seed % 4 >= 2
    pennon.write(rows, path, file_format=file_format, max_rows_per_file=80, stable_row_ids=stable)

    theirs = lance.write_dataset(rows, path, mode="append")
    theirs.create_scalar_index("n", "BTREE")
    pennon.open(path).append(rows)
    theirs = lance.dataset(path)
    theirs.delete("n >= 190")
    assert theirs.optimize.compact_files().fragments_removed > 0
    theirs.optimize.optimize_indices()
    assert theirs.cleanup_old_versions(timedelta(0), delete_unverified=True).old_versions > 0

    ours = pennon.open(path).append(rows)
    assert ours.count_rows("n = 7") == lance.dataset(path).count_rows("n = 7") == 4
    assert [index["unindexed_rows"] for index in ours.indexes()] == [200]
    assert_both_read(path, pa.concat_tables([rows[:190]] * 3 + [rows]), rng)
