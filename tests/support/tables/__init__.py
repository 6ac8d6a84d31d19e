"""Writing tables with pylance."""

import lance
import pyarrow as pa


def write_table(path, data, *, file_format=None, **options):
    """Writes `data`, a table or a dict of columns, and returns pylance's dataset.

    `file_format` is "2.0", "2.1" or "2.2" (None: pylance's default). Other keywords, such as
    `mode` and `max_rows_per_file`, go to lance.write_dataset.
    """
    if file_format is not None:
        options["data_storage_version"] = file_format
    table = pa.table(data) if isinstance(data, dict) else data
    return lance.write_dataset(table, str(path), **options)


def commit_as(written, schema):
    """Commits the files of pylance's dataset `written` again, unchanged, under another schema."""
    fragments = [fragment.metadata for fragment in written.get_fragments()]
    operation = lance.LanceOperation.Overwrite(schema, fragments)
    lance.LanceDataset.commit(written.uri, operation, read_version=written.version)
