"""What the tests of commits share: small tables of ids, and pylance as the judge."""

from pathlib import Path

import lance
import pyarrow as pa

import pennon


def rows(*ids):
    return pa.table(
        {"id": pa.array(ids, pa.int64()), "twice": pa.array([2 * i for i in ids], pa.int64())}
    )


def ids_of(dataset):
    """Those of one of our datasets, in table order."""
    return dataset.scan(["id"]).to_arrow()["id"].to_pylist()


def judged(uri, branch=None, **options):
    """The ids of the latest version, which pylance finds valid and reads as we do."""
    theirs = lance.dataset(uri, **options)
    if branch:
        theirs = theirs.checkout_version((branch, None))
    theirs.validate()
    ours = pennon.open(uri, branch=branch, **options)
    assert ours.version == theirs.version
    assert ours.scan().to_arrow().to_pylist() == theirs.to_table().to_pylist()
    return ids_of(ours)


def operations(dataset):
    return [version["operation"] for version in dataset.versions()]


def files_of(table):
    return {path: path.read_bytes() for path in Path(table).rglob("*") if path.is_file()}
