"""Feature tables of any width, and what reading them costs."""

import lance
import numpy as np
import pyarrow as pa

import pennon


def feature_table(path, columns, rows, fragments=1, seed=0, **options):
    """In time order, with an id, a day and floats."""
    rng, ids = np.random.default_rng(seed), np.arange(rows)
    features = {f"f{i}": rng.random(rows, "float32") for i in range(columns - 2)}
    table = pa.table({"id": ids, "day": ids * 30 // rows} | features)
    return lance.write_dataset(table, path, max_rows_per_file=-(-rows // fragments), **options)


def data_bytes(path):
    return sum(file.stat().st_size for file in (path / "data").iterdir())


def store_options(server):
    return {
        "aws_endpoint": server.url,
        "aws_region": "us-east-1",
        "allow_http": "true",
        "skip_signature": "true",
    }


def uri_of(path):
    """The folder above a table is its bucket."""
    return f"s3://{path.parent.name}/{path.name}"


def in_store(server, path):
    return pennon.open(uri_of(path), storage_options=store_options(server))


def read(query):
    return query.to_arrow(), query.counters
