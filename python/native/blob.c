/* Ranged reads of blobs. pennon.Blob keeps threads apart. */
#include "native.h"
#include "numbers.h"

#define BLOB_CAPSULE "pennon.blob"

static void destroy_blob(PyObject *capsule) {
    pennon_blob_close(PyCapsule_GetPointer(capsule, BLOB_CAPSULE));
}

static PyObject *adopt_blob(pennon_blob *blob) {
    if (!blob) return Py_NewRef(Py_None);
    PyObject *result = PyCapsule_New(blob, BLOB_CAPSULE, destroy_blob);
    if (!result) pennon_blob_close(blob);
    return result;
}

static PyObject *open_blob(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *column_object, *position_object;
    if (!PyArg_ParseTuple(arguments, "OOO", &capsule, &column_object, &position_object))
        return NULL;
    pennon_dataset *dataset = PyCapsule_GetPointer(capsule, DATASET_CAPSULE);
    const char *column = NULL;
    uint64_t position = 0;
    if (!dataset || !py_read_text(column_object, "column", &column) ||
        !py_read_count(position_object, "position", 0, &position))
        return NULL;
    if (!column || position_object == Py_None)
        return PyErr_Format(PyExc_TypeError, "a blob needs a column and a position");

    pennon_blob *blob = NULL;
    pennon_status status;
    pennon_error error;
    WITHOUT_GIL(status = pennon_blob_open(dataset, column, position, &blob, &error));
    return status == PENNON_OK ? adopt_blob(blob) : py_raise(&error);
}

static PyObject *list_blobs(pennon_dataset *dataset, const char *column, const py_numbers *rows) {
    pennon_blob **blobs = PyMem_Calloc(rows->count + 1, sizeof(pennon_blob *));
    if (!blobs) return PyErr_NoMemory();
    pennon_status status;
    pennon_error error;
    WITHOUT_GIL(
        status = pennon_blob_open_many(dataset, column, rows->items, rows->count, blobs, &error));
    PyObject *list = status == PENNON_OK ? PyList_New((Py_ssize_t)rows->count) : py_raise(&error);
    for (size_t i = 0; i < rows->count; i++) {
        if (!list) {
            pennon_blob_close(blobs[i]);
            continue;
        }
        PyObject *item = adopt_blob(blobs[i]);
        if (!item || PyList_SetItem(list, (Py_ssize_t)i, item) < 0) Py_CLEAR(list);
    }
    PyMem_Free((void *)blobs);
    return list;
}

static PyObject *open_blobs(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *column_object, *positions, *list = NULL;
    if (!PyArg_ParseTuple(arguments, "OOO", &capsule, &column_object, &positions)) return NULL;
    pennon_dataset *dataset = PyCapsule_GetPointer(capsule, DATASET_CAPSULE);
    const char *column = NULL;
    py_numbers rows = {0};
    if (dataset && py_read_text(column_object, "column", &column) &&
        py_read_rows(positions, "positions", &rows))
        list = list_blobs(dataset, column, &rows);
    py_numbers_release(&rows);
    return list;
}

static PyObject *blob_size(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const pennon_blob *blob = PyCapsule_GetPointer(capsule, BLOB_CAPSULE);
    return blob ? PyLong_FromUnsignedLongLong(pennon_blob_size(blob)) : NULL;
}

static PyObject *read_blob(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule;
    unsigned long long offset = 0;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(arguments, "OKn", &capsule, &offset, &size)) return NULL;
    pennon_blob *blob = PyCapsule_GetPointer(capsule, BLOB_CAPSULE);
    PyObject *bytes = blob ? PyBytes_FromStringAndSize(NULL, size) : NULL;
    if (!bytes) return NULL;
    char *into = PyBytes_AsString(bytes);
    pennon_status status;
    pennon_error error;
    WITHOUT_GIL(status = pennon_blob_read(blob, offset, into, (size_t)size, &error));
    if (status == PENNON_OK) return bytes;
    Py_DECREF(bytes);
    return py_raise(&error);
}

PyMethodDef py_blob_functions[] = {
    {"open_blob", open_blob, METH_VARARGS, NULL},
    {"open_blobs", open_blobs, METH_VARARGS, NULL},
    {"blob_size", blob_size, METH_O, NULL},
    {"read_blob", read_blob, METH_VARARGS, NULL},
    {0},
};
