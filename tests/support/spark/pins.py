"""A table with a history, and queries that mention it more than once, under different pins."""

import datetime
import time

import pennon
from support.spark import SERIES
from support.tables import write_table

CATALOG = "org.pennon.spark.PennonCatalog"
LATEST = [0, 1, 2]


def add_catalog(spark, name, implementation=CATALOG, **options):
    spark.conf.set(f"spark.sql.catalog.{name}", implementation)
    for key, value in options.items():
        spark.conf.set(f"spark.sql.catalog.{name}.{key}", str(value))


def ids(frame):
    return sorted(row.id for row in frame.select("id").collect())


def commit_time(table, version):
    times = {row["version"]: row["timestamp"] for row in table.versions()}
    return times[version].astimezone(datetime.UTC)


def write_history(path):
    """Version n has the ids below n. The branch `side` adds 10 to version 1."""
    for version in range(3):
        table = write_table(path, {"id": [version]}, mode="append" if version else "create")
        time.sleep(0.01)
    for tag in ("second", "1", "01"):
        table.tags.create(tag, 2)
    write_table(table.create_branch("side", 1).uri, {"id": [10]}, mode="append")
    return path


def pins(path):
    """Each option that selects data, and the ids that it selects."""
    first = commit_time(pennon.open(path), 1).isoformat()
    return [
        ({"version": 1}, [0]),
        ({"lance.version": 2}, [0, 1]),
        ({"tag": "second"}, [0, 1]),
        ({"tag": "1"}, [0, 1]),
        ({"branch": "side"}, [0, 10]),
        ({"branch": "side", "version": 1}, [0]),
        ({"as_of": first}, [0]),
    ]


def with_clause(options):
    return "WITH (" + ", ".join(f"'{key}' = '{value}'" for key, value in options.items()) + ")"


def ids_of_each(spark, mentions):
    """In one query."""
    parts = (f"SELECT {at} AS at, id FROM {mention}" for at, mention in enumerate(mentions))
    rows = spark.sql(" UNION ALL ".join(parts)).collect()
    return [sorted(row.id for row in rows if row.at == at) for at in range(len(mentions))]


def assert_each_mention_has_its_pin(spark, table, path):
    """With the latest version first, and last. Spark 3.5 has options only in DataFrames."""
    expected = [selected for _, selected in pins(path)]
    views = [f"pinned_{at}" for at in range(len(expected))]
    for view, (options, _) in zip(views, pins(path), strict=True):
        spark.read.options(**options).table(table).createOrReplaceTempView(view)
    in_sql = [f"{table} {with_clause(options)}" for options, _ in pins(path)]
    for mentions in [views, in_sql] if SERIES >= (4, 0) else [views]:
        assert ids_of_each(spark, [table, *mentions]) == [LATEST, *expected]
        assert ids_of_each(spark, [*mentions, table]) == [*expected, LATEST]


# With {t} for the latest version and {old} for the first, and the ids that each query gives.
QUERIES = {
    "SELECT b.id FROM {t} b JOIN {old} a ON a.id = b.id": [0],
    "SELECT /*+ MERGE(a) */ b.id FROM {old} a RIGHT JOIN {t} b ON a.id = b.id WHERE a.id IS NULL": [
        1,
        2,
    ],
    "SELECT id FROM {t} EXCEPT SELECT id FROM {old}": [1, 2],
    "SELECT id FROM {t} WHERE id NOT IN (SELECT id FROM {old})": [1, 2],
    "SELECT id FROM {t} b WHERE EXISTS (SELECT 1 FROM {old} a WHERE a.id = b.id)": [0],
    "SELECT (SELECT max(id) FROM {t}) - (SELECT max(id) FROM {old}) AS id": [2],
    "SELECT (SELECT count(*) FROM {old}) * 10 + (SELECT count(*) FROM {t}) AS id": [13],
    "WITH a AS (SELECT id FROM {old}), b AS (SELECT id FROM {t}) TABLE b EXCEPT TABLE a": [1, 2],
    "SELECT DISTINCT id FROM {t} UNION ALL SELECT DISTINCT id FROM {old}": [0, 0, 1, 2],
}
