/* The library's listings as lists of dicts, so that reading one needs no Arrow package. Their
 * columns are text, flags, 64-bit integers and timestamps; a timestamp becomes its count of units.
 */
#include "native.h"

static PyObject *read_cell(const struct ArrowSchema *field, const struct ArrowArray *column,
                           int64_t row) {
    const uint8_t *validity = column->buffers[0];
    if (validity && !(validity[row / 8] >> (row % 8) & 1)) return Py_NewRef(Py_None);
    if (strcmp(field->format, "u") == 0) {
        const int32_t *offsets = column->buffers[1];
        const char *text = column->buffers[2];
        return PyUnicode_FromStringAndSize(text ? text + offsets[row] : "",
                                           offsets[row + 1] - offsets[row]);
    }
    if (strcmp(field->format, "b") == 0)
        return PyBool_FromLong(((const uint8_t *)column->buffers[1])[row / 8] >> (row % 8) & 1);
    if (strcmp(field->format, "L") == 0)
        return PyLong_FromUnsignedLongLong(((const uint64_t *)column->buffers[1])[row]);
    if (strncmp(field->format, "ts", 2) == 0)
        return PyLong_FromLongLong(((const int64_t *)column->buffers[1])[row]);
    return PyErr_Format(PyExc_SystemError, "a listing has a column of the format %s",
                        field->format);
}

static PyObject *read_row(const struct ArrowSchema *schema, const struct ArrowArray *batch,
                          int64_t row) {
    PyObject *cells = PyDict_New();
    for (int64_t i = 0; cells && i < schema->n_children; i++) {
        PyObject *cell = read_cell(schema->children[i], batch->children[i], row);
        if (!cell || PyDict_SetItemString(cells, schema->children[i]->name, cell) < 0)
            Py_CLEAR(cells);
        Py_XDECREF(cell);
    }
    return cells;
}

static bool append_rows(PyObject *rows, const struct ArrowSchema *schema,
                        const struct ArrowArray *batch) {
    bool appended = true;
    for (int64_t i = 0; appended && i < batch->length; i++) {
        PyObject *row = read_row(schema, batch, i);
        appended = row && PyList_Append(rows, row) == 0;
        Py_XDECREF(row);
    }
    return appended;
}

static PyObject *read_rows(struct ArrowArrayStream *stream) {
    struct ArrowSchema schema;
    if (stream->get_schema(stream, &schema) != 0) return py_raise_stream_error(stream, "a listing");
    PyObject *rows = PyList_New(0);
    while (rows) {
        struct ArrowArray batch;
        if (stream->get_next(stream, &batch) != 0) {
            Py_DECREF(rows);
            rows = py_raise_stream_error(stream, "a listing");
        } else if (batch.release) {
            if (!append_rows(rows, &schema, &batch)) Py_CLEAR(rows);
            batch.release(&batch);
        } else {
            break;
        }
    }
    schema.release(&schema);
    return rows;
}

PyObject *py_finish_listing(pennon_status status, struct ArrowArrayStream *stream,
                            const pennon_error *error) {
    if (status != PENNON_OK) return py_raise(error);
    PyObject *rows = read_rows(stream);
    stream->release(stream);
    return rows;
}

typedef pennon_status list_fn(const pennon_dataset *, struct ArrowArrayStream *, pennon_error *);

static PyObject *list_with(list_fn *list, PyObject *capsule) {
    const pennon_dataset *dataset = PyCapsule_GetPointer(capsule, DATASET_CAPSULE);
    if (!dataset) return NULL;
    struct ArrowArrayStream stream;
    pennon_status status;
    pennon_error error;
    WITHOUT_GIL(status = list(dataset, &stream, &error));
    return py_finish_listing(status, &stream, &error);
}

static PyObject *versions(PyObject *Py_UNUSED(module), PyObject *capsule) {
    return list_with(pennon_dataset_versions, capsule);
}

static PyObject *tags(PyObject *Py_UNUSED(module), PyObject *capsule) {
    return list_with(pennon_dataset_tags, capsule);
}

static PyObject *branches(PyObject *Py_UNUSED(module), PyObject *capsule) {
    return list_with(pennon_dataset_branches, capsule);
}

static PyObject *indexes(PyObject *Py_UNUSED(module), PyObject *capsule) {
    return list_with(pennon_dataset_indexes, capsule);
}

static PyObject *verify(PyObject *Py_UNUSED(module), PyObject *capsule) {
    pennon_dataset *dataset = PyCapsule_GetPointer(capsule, DATASET_CAPSULE);
    if (!dataset) return NULL;
    pennon_execute_options options = PENNON_EXECUTE_OPTIONS_INIT;
    options.poll = py_poll_signals;
    struct ArrowArrayStream stream;
    pennon_status status;
    pennon_error error;
    WITHOUT_GIL(status = pennon_dataset_verify(dataset, &options, &stream, &error));
    return py_finish_listing(status, &stream, &error);
}

static PyObject *contents(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *names;
    int wants_tables;
    if (!PyArg_ParseTuple(arguments, "OOp", &capsule, &names, &wants_tables)) return NULL;
    pennon_catalog *catalog = PyCapsule_GetPointer(capsule, CATALOG_CAPSULE);
    py_names levels = {0};
    PyObject *result = NULL;
    if (catalog && py_read_names(names, "namespace", &levels)) {
        struct ArrowArrayStream stream;
        pennon_status status;
        pennon_error error;
        WITHOUT_GIL(
            status = (wants_tables ? pennon_catalog_list_tables : pennon_catalog_list_namespaces)(
                catalog, levels.items, levels.count, &stream, &error));
        result = py_finish_listing(status, &stream, &error);
    }
    py_names_release(&levels);
    return result;
}

PyMethodDef py_listing_functions[] = {
    {"versions", versions, METH_O, NULL},
    {"tags", tags, METH_O, NULL},
    {"branches", branches, METH_O, NULL},
    {"indexes", indexes, METH_O, NULL},
    {"verify", verify, METH_O, NULL},
    {"contents", contents, METH_VARARGS, NULL},
    {0},
};
