/* Opening a dataset, and what can be asked of it without reading rows. */
#include "native.h"

static void destroy_dataset(PyObject *capsule) {
    pennon_dataset_close(PyCapsule_GetPointer(capsule, DATASET_CAPSULE));
}

PyObject *py_adopt_dataset(pennon_dataset *dataset) {
    PyObject *capsule = PyCapsule_New(dataset, DATASET_CAPSULE, destroy_dataset);
    if (!capsule) pennon_dataset_close(dataset);
    return capsule;
}

static PyObject *open_with(const char *uri, const pennon_open_options *options) {
    pennon_dataset *dataset = NULL;
    pennon_status status;
    pennon_error error;
    WITHOUT_GIL(status = pennon_dataset_open(uri, options, &dataset, &error));
    return status == PENNON_OK ? py_adopt_dataset(dataset) : py_raise(&error);
}

static PyObject *open_dataset(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *uri = NULL;
    PyObject *source, *catalog, *version, *tag, *as_of_ns, *branch, *declared, *storage_options;
    if (!PyArg_ParseTuple(arguments, "OOOOOOOO", &source, &catalog, &version, &tag, &as_of_ns,
                          &branch, &declared, &storage_options))
        return NULL;
    pennon_open_options options = PENNON_OPEN_OPTIONS_INIT;
    if (as_of_ns != Py_None) {
        options.has_as_of = 1;
        options.as_of_ns = PyLong_AsLongLong(as_of_ns);
        if (PyErr_Occurred()) return NULL;
    }
    py_schema schema = {0};
    py_options storage = {0};
    py_names table_id = {0};
    PyObject *result = NULL;
    bool has_source = catalog == Py_None ? PyArg_Parse(source, "y", &uri)
                                         : py_read_names(source, "table", &table_id);
    if (has_source && py_read_catalog(catalog, &options.catalog) &&
        py_read_count(version, "version", 1, &options.version) &&
        py_read_text(tag, "tag", &options.tag) && py_read_text(branch, "branch", &options.branch) &&
        py_read_schema(declared, &schema) && py_read_storage_options(storage_options, &storage)) {
        options.schema = schema.arrow;
        options.storage_options = storage.items;
        options.storage_option_count = storage.count;
        options.table_id = table_id.items;
        options.table_id_count = table_id.count;
        result = open_with(uri, &options);
    }
    py_schema_release(&schema);
    py_options_release(&storage);
    py_names_release(&table_id);
    return result;
}

static PyObject *describe(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const pennon_dataset *dataset = PyCapsule_GetPointer(capsule, DATASET_CAPSULE);
    if (!dataset) return NULL;
    pennon_dataset_info info = PENNON_DATASET_INFO_INIT;
    pennon_dataset_describe(dataset, &info);
    return Py_BuildValue("NKzKK", PyUnicode_DecodeFSDefault(info.uri),
                         (unsigned long long)info.version, info.branch,
                         (unsigned long long)info.manifest_digest, (unsigned long long)info.rows);
}

static PyObject *dataset_schema(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const pennon_dataset *dataset = PyCapsule_GetPointer(capsule, DATASET_CAPSULE);
    if (!dataset) return NULL;
    struct ArrowSchema schema;
    pennon_error error;
    if (pennon_dataset_schema(dataset, &schema, &error) != PENNON_OK) return py_raise(&error);
    return py_adopt_schema(&schema);
}

static PyObject *check(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *declared;
    if (!PyArg_ParseTuple(arguments, "OO", &capsule, &declared)) return NULL;
    const pennon_dataset *dataset = PyCapsule_GetPointer(capsule, DATASET_CAPSULE);
    if (!dataset) return NULL;
    py_schema schema = {0};
    PyObject *result = NULL;
    if (declared == Py_None) {
        py_wrong_type("schema", "an Arrow schema", declared);
    } else if (py_read_schema(declared, &schema)) {
        pennon_status status;
        pennon_error error;
        WITHOUT_GIL(status = pennon_dataset_check(dataset, schema.arrow, &error));
        result = status == PENNON_OK ? Py_NewRef(Py_None) : py_raise(&error);
    }
    py_schema_release(&schema);
    return result;
}

PyMethodDef py_dataset_functions[] = {
    {"open", open_dataset, METH_VARARGS, NULL},
    {"describe", describe, METH_O, NULL},
    {"dataset_schema", dataset_schema, METH_O, NULL},
    {"check", check, METH_VARARGS, NULL},
    {0},
};
