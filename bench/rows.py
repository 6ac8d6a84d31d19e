"""The rows of the benchmark: what is asked, of which table, and how much faster it should be."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.data import clustered_vectors


@dataclass(frozen=True)
class Scan:
    columns: tuple[str, ...] | None = None
    filter: str | None = None


@dataclass(frozen=True)
class Count:
    filter: str


@dataclass(frozen=True)
class Lookup:
    """All columns of the row that has a key, which a btree indexes."""

    filter: str


@dataclass(frozen=True)
class Top:
    """All columns of the rows with the highest values, which no index holds."""

    columns: tuple[str, ...]  # the later ones break ties, which pylance leaves to chance
    rows: int = 10


@dataclass(frozen=True)
class OpenAndHead:
    """The only request whose time includes opening the table."""

    rows: int


@dataclass(frozen=True)
class Take:
    rows: int

    def positions(self, table_rows: int) -> list[int]:
        return [int(row) for row in np.random.default_rng(2).integers(0, table_rows, self.rows)]


@dataclass(frozen=True)
class Nearest:
    prefilter: str | None = None
    k: int = 10
    vector_column: str = "embedding"
    columns: tuple[str, ...] = ("id",)

    def query(self) -> NDArray[np.float32]:
        return clustered_vectors(np.random.default_rng(3), 1).ravel()


@dataclass(frozen=True)
class IndexedNearest:
    """QUERIES searches, one after another. Its times are those of one."""

    prefilter: str | None = None
    nprobes: int | None = None
    refine_factor: int | None = None
    ef: int | None = None
    k: int = 10

    QUERIES = 20

    def queries(self) -> NDArray[np.float32]:
        return clustered_vectors(np.random.default_rng(3), self.QUERIES)

    def tuning(self) -> dict[str, Any]:
        given = {"nprobes": self.nprobes, "refine_factor": self.refine_factor, "ef": self.ef}
        return {name: value for name, value in given.items() if value}

    def tuning_text(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in self.tuning().items())


@dataclass(frozen=True)
class Tpch:
    """A whole query in a host engine, so its time is the host's as well as the reader's."""

    host: str
    number: int


Request = Scan | Count | Lookup | Top | OpenAndHead | Take | Nearest | Tpch

CLOSE_TO_LIMIT = 1.25  # a row this close has little left to gain, whatever its ratio


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    table: str
    request: Request | IndexedNearest
    target: float  # the least ratio of pylance's time to ours
    over_limit: float | None = None  # the most that our time may be over the limit as well
    close_to_limit: float = CLOSE_TO_LIMIT  # within this, it only has to beat pylance
    is_in_mean: bool = True

    @property
    def is_full_scan(self) -> bool:
        return isinstance(self.request, Scan) and self.request.filter is None


NUMERIC = (
    *("l_orderkey", "l_partkey", "l_suppkey", "l_linenumber"),
    *("l_quantity", "l_extendedprice", "l_discount", "l_tax"),
)
Q6 = Scan(
    ("l_extendedprice", "l_discount"),
    "l_shipdate >= date '1994-01-01' AND l_shipdate < date '1995-01-01'"
    " AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24",
)
ONE_PERCENT = Scan(filter="l_shipdate >= date '1995-03-01' AND l_shipdate < date '1995-03-25'")
EQUALITY = Scan(("l_orderkey", "l_extendedprice"), "l_shipmode = 'AIR'")
LIKE = Scan(("l_orderkey", "l_comment"), "l_comment LIKE '%special%requests%'")
LATE = Count("l_commitdate < l_receiptdate AND l_returnflag = 'R'")
DEAREST = Top(("l_extendedprice", "l_orderkey"))
ONE_CATEGORY = Nearest(prefilter="category = 'category 7'")


def index_rows(name: str, kind: str, request: IndexedNearest) -> list[Row]:
    filtered = replace(request, prefilter=ONE_CATEGORY.prefilter)
    return [
        Row(f"index-{name}", f"{kind}, {request.tuning_text()}", f"vectors-{name}", request, 3),
        Row(f"index-{name}-1pct", "The same with a 1% prefilter", f"vectors-{name}", filtered, 3),
    ]


ROWS = [
    Row("scan-2.2", "Full scan of lineitem, format 2.2", "lineitem", Scan(), 6, close_to_limit=2.5),
    Row("scan-2.0", "Full scan of lineitem, format 2.0", "lineitem-2.0", Scan(), 2),
    Row("scan-numeric", "Its numeric columns", "lineitem", Scan(NUMERIC), 2),
    Row("scan-nested", "Lists, structs and nulls", "nested", Scan(), 6, close_to_limit=2.5),
    Row("scan-fragments", "Small fragments with deletions", "fragments", Scan(), 2),
    Row("scan-large", "Values of a megabyte", "large", Scan(), 1, is_in_mean=False),
    Row("filter-q6", "TPC-H Q6's predicate", "lineitem", Q6, 3),
    Row("filter-1pct", "1% of rows, scattered, all columns", "lineitem", ONE_PERCENT, 3),
    Row("filter-equal", "A string equality", "lineitem", EQUALITY, 3),
    Row("filter-like", "A LIKE", "lineitem", LIKE, 3, over_limit=4),
    Row("filter-count", "A filtered count", "lineitem", LATE, 3),
    Row("order-by", "The ten dearest rows", "lineitem", DEAREST, 10, is_in_mean=False),
    Row("polars-q1", "TPC-H Q1 in Polars", "lineitem", Tpch("Polars", 1), 1),
    Row("polars-q6", "TPC-H Q6 in Polars", "lineitem", Tpch("Polars", 6), 2),
    Row("duckdb-q1", "TPC-H Q1 in DuckDB", "lineitem", Tpch("DuckDB", 1), 1),
    Row("duckdb-q6", "TPC-H Q6 in DuckDB", "lineitem", Tpch("DuckDB", 6), 2),
    Row("open", "Open and read ten rows", "lineitem", OpenAndHead(10), 5),
    Row("take-1", "Take 1 row", "lineitem", Take(1), 5),
    Row("take-1000", "Take 1,000 scattered rows", "lineitem", Take(1000), 5),
    Row("lookup", "A point lookup through a btree", "keyed", Lookup("key = 4321"), 5),
    Row("nearest", "Exact nearest, k 10", "vectors", Nearest(), 5, over_limit=1.5),
    Row("nearest-1pct", "The same with a 1% prefilter", "vectors", ONE_CATEGORY, 5, over_limit=1.5),
    *index_rows("pq", "IVF_PQ", IndexedNearest(nprobes=20, refine_factor=40)),
    *index_rows("hnsw", "IVF_HNSW_SQ", IndexedNearest(nprobes=1, refine_factor=2, ef=256)),
    *index_rows("rq", "IVF_RQ", IndexedNearest(nprobes=20, refine_factor=2)),
]
