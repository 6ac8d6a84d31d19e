/* Python arguments as C values. What is borrowed stays valid while the GIL is released, because
 * its owner is immutable or a private copy. */
#include "native.h"

bool py_read_count(PyObject *object, const char *name, uint64_t least, uint64_t *out) {
    if (object == Py_None) return true;
    if (PyBool_Check(object) || !PyIndex_Check(object))
        return py_wrong_type(name, "an integer", object);
    PyObject *number = PyNumber_Index(object);
    if (!number) return false;
    int overflow = 0;
    long long value = PyLong_AsLongLongAndOverflow(number, &overflow);
    bool valid = !overflow && value >= 0 && (uint64_t)value >= least;
    if (valid)
        *out = (uint64_t)value;
    else if (overflow > 0)
        py_invalid("%s must be below 2**63, not %S", name, number);
    else
        py_invalid("%s must be %llu or more, not %S", name, (unsigned long long)least, number);
    Py_DECREF(number);
    return valid;
}

static bool read_given_text(PyObject *object, const char *name, const char **out) {
    if (!PyUnicode_Check(object)) return py_wrong_type(name, "a str", object);
    Py_ssize_t size = 0;
    const char *text = PyUnicode_AsUTF8AndSize(object, &size);
    if (!text) {
        if (!PyErr_ExceptionMatches(PyExc_UnicodeError)) return false;
        PyErr_Clear();
        return py_invalid("%s holds a lone surrogate, which is not text", name);
    }
    if (strlen(text) != (size_t)size) return py_invalid("%s must not hold a NUL character", name);
    *out = text;
    return true;
}

bool py_read_text(PyObject *object, const char *name, const char **out) {
    return object == Py_None || read_given_text(object, name, out);
}

static void *allocate_items(Py_ssize_t count, size_t size) {
    void *items = PyMem_Calloc((size_t)count + 1, size);
    if (!items) PyErr_NoMemory();
    return items;
}

bool py_read_names(PyObject *object, const char *name, py_names *out) {
    if (object == Py_None) return true;
    /* Iterating over a str or a dict would work, and give something else than was meant. */
    bool iterable = PySequence_Check(object) || PyType_GetSlot(Py_TYPE(object), Py_tp_iter);
    if (!iterable || PyUnicode_Check(object) || PyBytes_Check(object) || PyDict_Check(object))
        return py_wrong_type(name, "a list of names", object);
    out->owner = PySequence_Tuple(object);
    if (!out->owner) return false;
    Py_ssize_t count = PyTuple_Size(out->owner);
    out->items = allocate_items(count, sizeof *out->items);
    if (!out->items) return false;
    out->count = (uint64_t)count;
    const char *item = strcmp(name, "columns") == 0 ? "a column's name" : "a name";
    for (Py_ssize_t i = 0; i < count; i++)
        if (!read_given_text(PyTuple_GetItem(out->owner, i), item, &out->items[i])) return false;
    return true;
}

void py_names_release(py_names *names) {
    PyMem_Free(names->items);
    Py_XDECREF(names->owner);
}

bool py_read_storage_options(PyObject *object, py_options *out) {
    if (object == Py_None) return true;
    if (!PyDict_Check(object)) return py_wrong_type("storage_options", "a dict", object);
    out->owner = PyDict_Copy(object);
    if (!out->owner) return false;
    out->items = allocate_items(PyDict_Size(out->owner), sizeof *out->items);
    if (!out->items) return false;
    PyObject *key = NULL, *value = NULL;
    for (Py_ssize_t at = 0; PyDict_Next(out->owner, &at, &key, &value);) {
        pennon_option *option = &out->items[out->count++];
        if (!read_given_text(key, "a storage option's name", &option->key) ||
            !read_given_text(value, option->key, &option->value))
            return false;
    }
    return true;
}

void py_options_release(py_options *options) {
    PyMem_Free(options->items);
    Py_XDECREF(options->owner);
}

PyObject *py_adopt_text(char *text) {
    PyObject *result = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
    pennon_free(text);
    return result;
}

bool py_read_request(PyObject *tuple, py_request *out) {
    PyObject *capsule, *columns, *schema, *batch_size, *values = Py_None, *blobs = Py_None;
    if (!PyArg_UnpackTuple(tuple, "request", 4, 6, &capsule, &columns, &schema, &batch_size,
                           &values, &blobs))
        return false;
    out->dataset = PyCapsule_GetPointer(capsule, DATASET_CAPSULE);
    return out->dataset && py_read_names(columns, "columns", &out->columns) &&
           py_read_schema(schema, &out->schema) &&
           py_read_count(batch_size, "batch_size", 1, &out->batch_size) &&
           py_read_names(values, "values", &out->values) &&
           py_read_count(blobs, "blobs", 0, &out->blobs) &&
           (!out->values.items || out->values.count == out->columns.count ||
            py_invalid("each column needs a value"));
}

void py_request_release(py_request *request) {
    py_names_release(&request->columns);
    py_names_release(&request->values);
    py_schema_release(&request->schema);
}
