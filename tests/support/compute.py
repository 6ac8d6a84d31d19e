"""Computes an expression on a table through the core's own call; see tests/filter/compute.c."""

import ctypes
import functools

import pyarrow as pa

import pennon
from support import build

ERRORS = {
    1: pennon.InvalidArgumentError,
    3: pennon.CorruptError,
    5: pennon.SchemaMismatchError,
    6: pennon.UnsupportedError,
}


class Error(ctypes.Structure):
    _fields_ = (("status", ctypes.c_int), ("reason", ctypes.c_int), ("text", ctypes.c_char * 2040))


@functools.cache
def driver():
    return ctypes.CDLL(str(build.BUILD / "tests/c/libcompute.so"))


def compute_field(table, sql, wanted=None, part_rows=1 << 20):
    """The result's field and its values. `wanted` is a field or a type."""
    structs = [(ctypes.c_uint64 * 10)() for _ in range(5)]  # schema, batch, wanted, and the results
    addresses = [ctypes.addressof(struct) for struct in structs]
    table.combine_chunks().to_batches()[0]._export_to_c(addresses[1], addresses[0])
    if isinstance(wanted, pa.DataType):
        wanted = pa.field("wanted", wanted)
    pa.schema([wanted] if wanted else [])._export_to_c(addresses[2])
    text = ctypes.create_string_buffer(sql.encode())
    words = [ctypes.addressof(text), *addresses[:2], addresses[2] if wanted else 0, part_rows]
    error = Error()
    status = driver().compute((ctypes.c_uint64 * 7)(*words, *addresses[3:]), ctypes.byref(error))
    pa.RecordBatch._import_from_c(addresses[1], addresses[0])  # which releases them
    pa.Schema._import_from_c(addresses[2])
    if status:
        raise ERRORS[status](error.text.decode())
    result = pa.Field._import_from_c(addresses[3])
    array = pa.Array._import_from_c(addresses[4], result.type)
    array.validate(full=True)
    return result, array


def compute(table, sql, wanted=None, part_rows=1 << 20):
    return compute_field(table, sql, wanted, part_rows)[1]
