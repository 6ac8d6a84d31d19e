"""Random predicates in Spark's SQL, and the same awkward rows in Lance and in Parquet."""

import datetime
import math
import random
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from support.hosts import AWKWARD, FIELDS, NOON, awkward_table
from support.spark import configured, load, plan_text
from support.spark.values import ROUNDING, seen_values
from support.tables import write_table

NANOS = [-1001, -1000, -999, -1, 0, 1, 999, 1000, NOON * 10**9, NOON * 10**9 + 999]
MORE = {
    "u8": (pa.uint8(), [0, 1, 200, 255]),
    "u32": (pa.uint32(), [0, 2, 2**31, 2**32 - 1]),
    "f16": (pa.float16(), [*map(np.float16, [0.1, -0.0, 1, math.nan, math.inf])]),
    "day64": (pa.date64(), [-86_400_000, 0, 19675 * 86_400_000]),
    "lag": (pa.duration("ns"), NANOS),
    "instant": (pa.timestamp("ns", "Asia/Tokyo"), NANOS),
    "pair": (pa.binary(2), [b"a\0", b"\0\0", b"\xff'"]),
    "vast": (pa.decimal256(50, 2), [*map(Decimal, ["-1.50", "0.10", "1E+20"])]),
}
COLUMNS = AWKWARD | MORE
INDEXED = ("i64", "u64", "f32", "f64", "text", "day", "naive", "instant")
SQL_FLOATS = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


def quoted(name):
    return "`" + name.replace("`", "``") + "`"


def family(kind):
    """Spark compares any two columns of one family."""
    if pa.types.is_timestamp(kind):
        return "timestamp" if kind.tz else "timestamp_ntz"
    for name in ("boolean", "date", "duration"):
        if getattr(pa.types, f"is_{name}")(kind):
            return name
    if pa.types.is_binary(kind) or pa.types.is_fixed_size_binary(kind):
        return "binary"
    return "string" if "string" in str(kind) else "number"


def literal(rng, column):
    """One of the values that Spark sees in the column, or its neighbour."""
    kind, values = COLUMNS[column]
    value = rng.choice(seen_values(pa.array(values, kind)))
    if rng.random() < 0.04:
        return "NULL"
    if type(value) is int and abs(value) < 2**62:
        value += rng.choice([0, 0, 0, -1, 1])
    match family(kind):
        case "string":
            return f"CAST(X'{value.encode().hex()}' AS STRING)"
        case "binary":
            return f"X'{value.hex()}'"
        case "date":
            return f"date_from_unix_date({value})"
        case "duration":
            return f"make_dt_interval(0, 0, 0, {Decimal(value).scaleb(-6):f})"
        case "timestamp":
            return f"timestamp_micros({value})"
        case "timestamp_ntz":
            time = datetime.datetime(1970, 1, 1) + datetime.timedelta(microseconds=value)
            return f"TIMESTAMP_NTZ '{time}'"
    if pa.types.is_floating(kind):
        return f"{'double' if kind == pa.float64() else 'float'}('{SQL_FLOATS.get(value, value)}')"
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def comparison(rng):
    names = {quoted(name): name for name in COLUMNS}
    names |= {f"st.{quoted(field)}": like for field, like in FIELDS.items()}
    left, like = rng.choice(list(names.items()))
    kin = family(COLUMNS[like][0])
    relatives = [sql for sql, name in names.items() if family(COLUMNS[name][0]) == kin]
    operator = rng.choice(["=", "!=", "<", "<=", ">", ">=", "<=>"])
    match rng.randrange(12):
        case 0:
            return f"{rng.choice([left, left, 'st', 'items'])} IS {rng.choice(['', 'NOT'])} NULL"
        case 1 | 2:
            items = ", ".join(literal(rng, like) for _ in range(rng.choice([2, 3, 14])))
            return f"{left} {rng.choice(['', 'NOT'])} IN ({items})"
        case 3:
            return f"{left} {operator} {rng.choice(relatives)}"
        case 4:
            return f"{literal(rng, names[rng.choice(relatives)])} {operator} {left}"
        case 5 | 6 | 7 if kin == "string":
            function = rng.choice(["startswith", "endswith", "contains"])
            return f"{function}({left}, {literal(rng, like)})"
        case 5 | 6 | 7 if kin == "boolean":
            return left
    return f"{left} {operator} {literal(rng, like)}"


def predicate(rng, depth):
    if depth == 0:
        return comparison(rng)
    left, right = predicate(rng, depth - 1), predicate(rng, rng.randrange(depth))
    return rng.choice([f"NOT ({left})", f"({left}) AND ({right})", f"({left}) OR ({right})"])


def for_parquet(array):
    """The same data in the Arrow type that stands for Spark's, but for durations."""
    kind = array.type
    if pa.types.is_timestamp(kind):
        return pa.array(seen_values(array), pa.timestamp("us", kind.tz and "UTC"))
    if pa.types.is_date(kind):
        return pa.array(seen_values(array), pa.date32())
    if pa.types.is_temporal(kind):
        return pa.array(seen_values(array), pa.int64())
    wider = {pa.float16(): pa.float32(), pa.decimal256(50, 2): pa.decimal128(38, 2)}
    return array.cast(wider.get(kind, kind))


def in_whole_ticks(array):
    """Without the nanoseconds that Spark lacks."""
    if getattr(array.type, "unit", None) != "ns" or pa.types.is_time(array.type):
        return array
    return pa.array([micros and micros * 1000 for micros in seen_values(array)], array.type)


def create_views(spark, folder):
    """`lance`, `indexed` and `parquet` have the same rows. So has `fine`, once rounded down."""
    table = awkward_table()
    rng = random.Random(1)
    for name, (kind, values) in MORE.items():
        table = table.append_column(name, pa.array(rng.choices([*values, None], k=400), kind))
    whole = pa.table([in_whole_ticks(column) for column in table.columns], table.column_names)
    for view, rows in {"lance": whole, "indexed": whole, "fine": table}.items():
        written = write_table(folder / view, rows, file_format="2.2", max_rows_per_file=150)
        for name in INDEXED if view != "lance" else ():
            written.create_scalar_index(name, "BTREE")
        load(spark, folder / view).createOrReplaceTempView(view)

    twin = pa.table([for_parquet(column) for column in table.columns], table.column_names)
    pq.write_table(twin, folder / "twin.parquet", store_schema=False)
    schema = spark.table("lance").schema
    spark.read.schema(schema).parquet(str(folder / "twin.parquet")).createTempView("parquet")


def checked_query(spark, predicates, view, parquet_settings=None):
    """One query that runs all the predicates on the view, once it has kept the right rows."""
    with configured(spark, parquet_settings or {}):
        answers = spark.sql(f"SELECT id, array({', '.join(predicates)}) FROM parquet").collect()
    scans = (f"SELECT {i}, id FROM {view} WHERE {sql}" for i, sql in enumerate(predicates))
    kept = spark.sql(" UNION ALL ".join(scans))
    found = [[] for _ in predicates]
    for i, row_id in kept.collect():
        found[i].append(row_id)
    for i, sql in enumerate(predicates):
        assert sorted(found[i]) == sorted(row[0] for row in answers if row[1][i]), sql
    return kept


def check(spark, predicates, view="lance"):
    """Returns how many predicates left work to Spark."""
    with configured(spark, ROUNDING if view == "fine" else {}):
        return plan_text(checked_query(spark, predicates, view)).count(") Filter ")
