"""NGRAM and BLOOMFILTER indexes: which rows they spare a filter, and what they leave alone."""

import datetime

import lance
import pyarrow as pa
import pytest
from lance.indices import IndexConfig

import pennon

ROWS = 400
ODD_TEXTS = ["Café au lait", "cafe\u0301s", "STRASSE", "Straße", "a-b", "日本語 text", None, "ab"]


def indexed(path, values, kind, stable=False, deleted=None, **settings):
    rows = pa.table({"id": range(len(values)), "x": values})
    table = lance.write_dataset(rows, path, max_rows_per_file=100, enable_stable_row_ids=stable)
    if deleted:
        table.delete(deleted)
    table.create_scalar_index("x", IndexConfig(kind, settings))
    return pennon.open(path)


def use_of(table, sql):
    """The rows that pass, and how many were scanned; None if no index was used."""
    query = table.scan(["id"], filter=sql)
    ids = query.to_arrow()["id"].to_pylist()
    assert ids == table.scan(["id"], filter=sql, use_index=False).to_arrow()["id"].to_pylist(), sql
    return ids, query.counters["rows_scanned"] if "): used" in query.explain() else None


@pytest.mark.parametrize("stable", [False, True])
def test_trigrams_narrow_patterns(tmp_path, stable):
    texts = ODD_TEXTS + [f"item n{i:03}" for i in range(len(ODD_TEXTS), ROWS)]
    table = indexed(tmp_path, texts, "ngram", stable)
    for sql, expected in {
        "contains(x, 'n123')": [123],
        "contains(x, 'N123')": [],
        "contains(x, 'nowhere')": [],
        "x LIKE 'it_m%n250'": [250],
        "x = 'item n399' OR ends_with(x, 'n017')": [17, 399],
        "contains(x, 'Café')": [0],
        "starts_with(x, 'cafe')": [1],
        "contains(x, 'Straße')": [3],
        "contains(x, '語 text')": [5],
    }.items():
        ids, scanned = use_of(table, sql)
        assert ids == expected and scanned <= 200, sql
    for sql in ["contains(x, 'ab')", "x = 'a-b'", "x LIKE '%日本語%'", "x NOT LIKE '%item%'"]:
        ids, scanned = use_of(table, sql)
        assert ids and scanned is None, sql
    assert use_of(table, "x > 'item n398' OR x ILIKE '%STRA%'") == ([2, 3, 5, 399], None)


@pytest.mark.parametrize("stable", [False, True])
def test_trigrams_follow_our_compactions(tmp_path, stable):
    table = indexed(tmp_path, [f"item n{i:03}" for i in range(ROWS)], "ngram", stable)
    for gone in (3, 7):
        table = table.delete(f"id % 10 = {gone}").compact()
        for i in (0, 123, 399):
            ids, scanned = use_of(table, f"contains(x, 'n{i:03}')")
            assert ids == ([] if i == 123 else [i]) and scanned <= 1


@pytest.mark.parametrize(
    ("kind", "value", "literal"),
    [
        (pa.int8(), lambda n: -n, "-31"),
        (pa.uint16(), int, "31"),
        (pa.int64(), int, "31.0"),
        (pa.float32(), lambda n: n / 10, "CAST(3.1 AS float)"),
        (pa.float64(), lambda n: -0.0 if n == 31 else n + 1.0, "0"),
        (pa.large_string(), str, "'31'"),
        (pa.binary(), lambda n: bytes([n]), "X'1F'"),
        (pa.date32(), int, "'1970-02-01'"),
        (pa.time32("s"), lambda n: datetime.time(0, n // 60, n % 60), "'00:00:31'"),
        (pa.timestamp("ms"), int, "'1970-01-01 00:00:00.031'"),
    ],
    ids=lambda part: str(part) if isinstance(part, pa.DataType) else "",
)
def test_bloom_filters_rule_out_zones(tmp_path, kind, value, literal):
    values = pa.array([None if i == 7 else value(i // 4) for i in range(ROWS)], kind)
    table = indexed(tmp_path, values, "bloomfilter", deleted="id % 50 = 0", number_of_items=20)
    for sql, expected in [(f"x = {literal}", [124, 125, 126, 127]), ("x IS NULL", [7])]:
        ids, scanned = use_of(table, sql)
        assert ids == expected and scanned < 120, sql
    assert use_of(table, f"x != {literal}")[1] is None


def test_a_bloom_filter_serves_lists_but_not_nans(tmp_path):
    values = [-float("nan") if i == 9 else float(i) for i in range(ROWS)]
    table = indexed(tmp_path, values, "bloomfilter", number_of_items=20)
    ids, scanned = use_of(table, "x IN (3, 250, 0.5, 1e9)")
    assert ids == [3, 250] and scanned <= 200
    assert use_of(table, "x = CAST('NaN' AS double)") == ([9], None)
