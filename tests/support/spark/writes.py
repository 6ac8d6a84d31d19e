"""Writing from Spark, and what pylance then finds."""

import lance


def save(frame, path, mode="error", **options):
    frame.write.format("pennon").mode(mode).options(**options).save(str(path))


def stored(path):
    """The latest version, which pylance has validated."""
    table = lance.dataset(str(path))
    table.validate()
    return table


def stored_ids(path):
    return sorted(stored(path).to_table(["id"])["id"].to_pylist())


def data_files(path):
    return {file.name for file in (path / "data").glob("*")}
