/* Ranged reads of one blob. pennon.Blob keeps threads apart. */
#include "native.h"

#define BLOB_CAPSULE "pennon.blob"

static void destroy_blob(PyObject *capsule) {
    pennon_blob_close(PyCapsule_GetPointer(capsule, BLOB_CAPSULE));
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
    if (status != PENNON_OK) return py_raise(&error);
    if (!blob) return Py_NewRef(Py_None);
    PyObject *result = PyCapsule_New(blob, BLOB_CAPSULE, destroy_blob);
    if (!result) pennon_blob_close(blob);
    return result;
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
    {"blob_size", blob_size, METH_O, NULL},
    {"read_blob", read_blob, METH_VARARGS, NULL},
    {0},
};
