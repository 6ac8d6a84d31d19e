"""Writing a random table with pylance, in a random number of files, pages and batches."""

import lance
import numpy as np
import pyarrow as pa

from support.tables.random_values import choose


def write(path, rows, file_format, rng):
    """In several files, pages and batches, or else in one of each."""
    options = {}
    if rng.random() < 0.5:
        options = {"data_cache_bytes": 4096, "max_page_bytes": 16_384}
    if rng.random() < 0.3:
        options["max_rows_per_file"] = rows.num_rows * 2 // 3 + 1
    batches = rows.to_batches(rows.num_rows // choose(rng, [1, 4]) + 1)
    batches = [pa.concat_batches([batch]) for batch in batches]  # pylance fails on some slices
    reader = pa.RecordBatchReader.from_batches(rows.schema, batches)
    return lance.write_dataset(reader, str(path), data_storage_version=file_format, **options)


def write_what_pylance_can(directory, rows, file_format, seed):
    """Leaves out the columns that pylance refuses to write, of which there must be few."""

    def attempt(name, table):
        try:
            return write(directory / name, table, file_format, np.random.default_rng(seed))
        except BaseException as error:  # a Rust panic is no Exception
            if isinstance(error, KeyboardInterrupt) or name == "rest":
                raise
            return None

    if attempt("all", rows) is not None:
        return directory / "all", rows
    kept = [name for name in rows.column_names if attempt(name, rows.select([name])) is not None]
    assert len(kept) >= rows.num_columns * 0.6
    attempt("rest", rows.select(kept))
    return directory / "rest", rows.select(kept)
