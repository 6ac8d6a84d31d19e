"""DuckDB and DataFusion behind one interface."""

import math

import datafusion
import duckdb
import pyarrow as pa

import pennon
from pennon._host_release import release_of
from pennon._host_schema import quoted
from support.tables import write_table

OPERATORS = ["=", "<>", "<", "<=", ">", ">="]


def text_literal(text):
    return " || chr(0) || ".join("'" + part.replace("'", "''") + "'" for part in text.split("\0"))


class DuckDB:
    release = release_of("duckdb", ())

    def __init__(self):
        self.session = duckdb.connect(config={"threads": 2})

    def register(self, name, source, **options):
        pennon.duckdb.register(self.session, name, source, **options)

    def load(self, name, table):
        self.session.from_arrow(table).create(name)

    def run(self, sql):
        return self.session.sql(sql).to_arrow_table()

    def field(self, name):
        return f"st.{quoted(name)}"

    def literal(self, type, value):
        if pa.types.is_binary(type):
            return f"from_hex('{value.hex()}')"
        if pa.types.is_duration(type):
            return f"to_microseconds({value})"
        if pa.types.is_date(type):
            return f"(DATE '1970-01-01' + {value})"
        text = pa.array([value], type).cast(pa.string())[0].as_py()
        if pa.types.is_timestamp(type):
            return f"'{text}'::{'TIMESTAMPTZ' if type.tz else 'TIMESTAMP_' + type.unit}"
        return f"'{text}'::TIME"


class DataFusion:
    release = release_of("datafusion", ())

    def __init__(self):
        self.session = datafusion.SessionContext()

    def register(self, name, source, **options):
        pennon.datafusion.register(self.session, name, source, **options)

    def load(self, name, table):
        self.session.from_arrow(table, name)

    def run(self, sql):
        return self.session.sql(sql).to_arrow_table()

    def field(self, name):
        return f"st['{name}']"

    def literal(self, type, value):
        if pa.types.is_binary(type):
            return f"X'{value.hex()}'"
        if pa.types.is_date(type):
            return f"arrow_cast({value}, 'Date32')"
        unit = {"s": "Second", "ms": "Millisecond", "us": "Microsecond", "ns": "Nanosecond"}[
            type.unit
        ]
        if pa.types.is_timestamp(type):
            zone = f'Some("{type.tz}")' if type.tz else "None"
            return f"arrow_cast({value}, 'Timestamp({unit}, {zone})')"
        return (
            f"arrow_cast({value}, '{'Time64' if pa.types.is_time(type) else 'Duration'}({unit})')"
        )


def ids(host, table, condition):
    return sorted(host.run(f"SELECT id FROM {table} WHERE {condition}")["id"].to_pylist())


def literal(host, type, value):
    if isinstance(value, str):
        return f"({text_literal(value)})"
    if pa.types.is_floating(type):
        sign = "-" if math.copysign(1, value) < 0 else ""
        return f"({sign}CAST('{abs(value)}' AS {'FLOAT' if type == pa.float32() else 'DOUBLE'}))"
    if pa.types.is_decimal(type):
        return f"CAST('{value:f}' AS DECIMAL({type.precision}, {type.scale}))"
    if pa.types.is_temporal(type) or pa.types.is_binary(type):
        return host.literal(type, value)
    return str(value)


def register_twins(host, path, table):
    """Makes `table` both `ours`, which is read from `path`, and the host's own `theirs`."""
    write_table(path, table)
    host.register("ours", path)
    host.load("theirs", table)


def assert_same_rows(host, conditions):
    for condition in conditions:
        assert ids(host, "ours", condition) == ids(host, "theirs", condition), condition
