"""Queries over TPC-H's tables, in SQL and as Polars expressions. Each has one right row order."""

from __future__ import annotations

from collections.abc import Callable
from datetime import date
from decimal import Decimal

import polars as pl
from polars import col

Tables = Callable[[str], pl.LazyFrame]

TABLES = ("lineitem", "orders", "customer", "part", "partsupp", "supplier", "nation", "region")

SQL = {
    "q1": """
        SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice),
               sum(l_extendedprice * (1 - l_discount)),
               sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)),
               avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
        FROM lineitem WHERE l_shipdate <= DATE '1998-09-02'
        GROUP BY ALL ORDER BY l_returnflag, l_linestatus""",
    "q3": """
        SELECT l_orderkey, o_orderdate, o_shippriority,
               sum(l_extendedprice * (1 - l_discount)) AS revenue
        FROM customer JOIN orders ON c_custkey = o_custkey
             JOIN lineitem ON o_orderkey = l_orderkey
        WHERE c_mktsegment = 'BUILDING'
          AND o_orderdate < DATE '1995-03-15' AND l_shipdate > DATE '1995-03-15'
        GROUP BY ALL ORDER BY revenue DESC, o_orderdate, l_orderkey LIMIT 10""",
    "q5": """
        SELECT n_name, sum(l_extendedprice * (1 - l_discount)) AS revenue
        FROM customer JOIN orders ON c_custkey = o_custkey
             JOIN lineitem ON o_orderkey = l_orderkey
             JOIN supplier ON l_suppkey = s_suppkey AND c_nationkey = s_nationkey
             JOIN nation ON s_nationkey = n_nationkey
             JOIN region ON n_regionkey = r_regionkey
        WHERE r_name = 'ASIA'
          AND o_orderdate >= DATE '1994-01-01' AND o_orderdate < DATE '1995-01-01'
        GROUP BY ALL ORDER BY revenue DESC, n_name""",
    "q6": """
        SELECT sum(l_extendedprice * l_discount) FROM lineitem
        WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1995-01-01'
          AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24""",
    "q9": """
        SELECT n_name, year(o_orderdate) AS o_year,
               sum(l_extendedprice * (1 - l_discount) - ps_supplycost * l_quantity) AS profit
        FROM part JOIN lineitem ON p_partkey = l_partkey
             JOIN supplier ON l_suppkey = s_suppkey
             JOIN partsupp ON l_suppkey = ps_suppkey AND l_partkey = ps_partkey
             JOIN orders ON l_orderkey = o_orderkey
             JOIN nation ON s_nationkey = n_nationkey
        WHERE p_name LIKE '%green%'
        GROUP BY ALL ORDER BY n_name, o_year DESC""",
    "q12": """
        SELECT l_shipmode,
               count(*) FILTER (o_orderpriority IN ('1-URGENT', '2-HIGH')) AS high,
               count(*) FILTER (o_orderpriority NOT IN ('1-URGENT', '2-HIGH')) AS low
        FROM orders JOIN lineitem ON o_orderkey = l_orderkey
        WHERE l_shipmode IN ('MAIL', 'SHIP')
          AND l_commitdate < l_receiptdate AND l_shipdate < l_commitdate
          AND l_receiptdate >= DATE '1994-01-01' AND l_receiptdate < DATE '1995-01-01'
        GROUP BY ALL ORDER BY l_shipmode""",
    "q13": """
        SELECT c_count, count(*) AS customers
        FROM (SELECT c_custkey, count(o_orderkey) AS c_count
              FROM customer LEFT JOIN orders
                   ON c_custkey = o_custkey AND o_comment NOT LIKE '%special%requests%'
              GROUP BY ALL)
        GROUP BY ALL ORDER BY customers DESC, c_count DESC""",
    "top": """
        SELECT * FROM lineitem ORDER BY l_extendedprice DESC, l_orderkey, l_linenumber LIMIT 10""",
}

DISCOUNTED = col("l_extendedprice") * (1 - col("l_discount"))


def in_1994(name: str) -> pl.Expr:
    return col(name).is_between(date(1994, 1, 1), date(1995, 1, 1), closed="left")


def q1(table: Tables) -> pl.LazyFrame:
    return (
        table("lineitem")
        .filter(col("l_shipdate") <= date(1998, 9, 2))
        .group_by("l_returnflag", "l_linestatus")
        .agg(
            col("l_quantity", "l_extendedprice").sum(),
            DISCOUNTED.sum().alias("discounted"),
            (DISCOUNTED * (1 + col("l_tax"))).sum().alias("charged"),
            # Rounded, since a sum of floats depends on how the rows are batched.
            col("l_quantity", "l_extendedprice", "l_discount").mean().round(2).name.prefix("mean "),
            pl.len(),
        )
        .sort("l_returnflag", "l_linestatus")
    )


def q3(table: Tables) -> pl.LazyFrame:
    day = date(1995, 3, 15)
    return (
        table("customer")
        .join(table("orders"), left_on="c_custkey", right_on="o_custkey")
        .join(table("lineitem"), left_on="o_orderkey", right_on="l_orderkey")
        .filter(col("c_mktsegment") == "BUILDING", col("o_orderdate") < day)
        .filter(col("l_shipdate") > day)
        .group_by("o_orderkey", "o_orderdate", "o_shippriority")
        .agg(revenue=DISCOUNTED.sum())
        .sort("revenue", "o_orderdate", "o_orderkey", descending=[True, False, False])
        .head(10)
    )


def q5(table: Tables) -> pl.LazyFrame:
    supplied = ["s_suppkey", "s_nationkey"]
    return (
        table("region")
        .join(table("nation"), left_on="r_regionkey", right_on="n_regionkey")
        .join(table("customer"), left_on="n_nationkey", right_on="c_nationkey")
        .join(table("orders"), left_on="c_custkey", right_on="o_custkey")
        .join(table("lineitem"), left_on="o_orderkey", right_on="l_orderkey")
        .join(table("supplier"), left_on=["l_suppkey", "n_nationkey"], right_on=supplied)
        .filter(col("r_name") == "ASIA", in_1994("o_orderdate"))
        .group_by("n_name")
        .agg(revenue=DISCOUNTED.sum())
        .sort("revenue", "n_name", descending=[True, False])
    )


def q6(table: Tables) -> pl.LazyFrame:
    discount = col("l_discount").is_between(Decimal("0.05"), Decimal("0.07"))
    rows = table("lineitem").filter(in_1994("l_shipdate"), discount, col("l_quantity") < 24)
    return rows.select((col("l_extendedprice") * col("l_discount")).sum())


def q9(table: Tables) -> pl.LazyFrame:
    ordered = ["l_partkey", "l_suppkey"]
    return (
        table("part")
        .join(table("partsupp"), left_on="p_partkey", right_on="ps_partkey")
        .join(table("supplier"), left_on="ps_suppkey", right_on="s_suppkey")
        .join(table("lineitem"), left_on=["p_partkey", "ps_suppkey"], right_on=ordered)
        .join(table("orders"), left_on="l_orderkey", right_on="o_orderkey")
        .join(table("nation"), left_on="s_nationkey", right_on="n_nationkey")
        .filter(col("p_name").str.contains("green"))
        .group_by("n_name", year=col("o_orderdate").dt.year())
        .agg(profit=(DISCOUNTED - col("ps_supplycost") * col("l_quantity")).sum())
        .sort("n_name", "year", descending=[False, True])
    )


def q12(table: Tables) -> pl.LazyFrame:
    is_high = col("o_orderpriority").is_in(["1-URGENT", "2-HIGH"])
    return (
        table("orders")
        .join(table("lineitem"), left_on="o_orderkey", right_on="l_orderkey")
        .filter(
            col("l_shipmode").is_in(["MAIL", "SHIP"]),
            col("l_commitdate") < col("l_receiptdate"),
            col("l_shipdate") < col("l_commitdate"),
            in_1994("l_receiptdate"),
        )
        .group_by("l_shipmode")
        .agg(high=is_high.sum(), low=(~is_high).sum())
        .sort("l_shipmode")
    )


def q13(table: Tables) -> pl.LazyFrame:
    orders = table("orders").filter(~col("o_comment").str.contains("special.*requests"))
    return (
        table("customer")
        .join(orders, left_on="c_custkey", right_on="o_custkey", how="left")
        .group_by("c_custkey")
        .agg(c_count=col("o_orderkey").count())
        .group_by("c_count")
        .len()
        .sort("len", "c_count", descending=True)
    )


def top(table: Tables) -> pl.LazyFrame:
    keys = "l_extendedprice", "l_orderkey", "l_linenumber"
    return table("lineitem").sort(keys, descending=[True, False, False]).head(10)


def tail(table: Tables) -> pl.LazyFrame:
    return table("lineitem").tail(10)


POLARS = {query.__name__: query for query in (q1, q3, q5, q6, q9, q12, q13, top, tail)}
