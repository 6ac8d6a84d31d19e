/* Connections to catalogs. */
#include "native.h"

static void destroy_catalog(PyObject *capsule) {
    pennon_catalog_close(PyCapsule_GetPointer(capsule, CATALOG_CAPSULE));
}

bool py_read_catalog(PyObject *object, pennon_catalog **out) {
    if (object == Py_None) return true;
    *out = PyCapsule_GetPointer(object, CATALOG_CAPSULE);
    return *out != NULL;
}

static PyObject *open_with(const char *kind, const py_options *options) {
    pennon_catalog *catalog = NULL;
    pennon_error error;
    if (pennon_catalog_open(kind, options->items, options->count, &catalog, &error) != PENNON_OK)
        return py_raise(&error);
    PyObject *capsule = PyCapsule_New(catalog, CATALOG_CAPSULE, destroy_catalog);
    if (!capsule) pennon_catalog_close(catalog);
    return capsule;
}

static PyObject *open_catalog(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *name, *given;
    if (!PyArg_UnpackTuple(arguments, "open_catalog", 2, 2, &name, &given)) return NULL;
    const char *kind = NULL;
    py_options options = {0};
    bool is_read = py_read_text(name, "kind", &kind) && py_read_storage_options(given, &options);
    PyObject *result = is_read ? open_with(kind, &options) : NULL;
    py_options_release(&options);
    return result;
}

static PyObject *catalog_location(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const pennon_catalog *catalog = PyCapsule_GetPointer(capsule, CATALOG_CAPSULE);
    return catalog ? PyUnicode_DecodeFSDefault(pennon_catalog_location(catalog)) : NULL;
}

typedef pennon_status change_fn(pennon_catalog *, const char *const *, uint64_t, int,
                                pennon_error *);

static PyObject *change_with(change_fn *change, const char *noun, PyObject *arguments) {
    PyObject *capsule, *names;
    int is_lenient;
    if (!PyArg_ParseTuple(arguments, "OOp", &capsule, &names, &is_lenient)) return NULL;
    pennon_catalog *catalog = PyCapsule_GetPointer(capsule, CATALOG_CAPSULE);
    py_names id = {0};
    PyObject *result = NULL;
    if (catalog && py_read_names(names, noun, &id)) {
        pennon_status status;
        pennon_error error;
        WITHOUT_GIL(status = change(catalog, id.items, id.count, is_lenient, &error));
        result = status == PENNON_OK ? Py_NewRef(Py_None) : py_raise(&error);
    }
    py_names_release(&id);
    return result;
}

static PyObject *create_namespace(PyObject *Py_UNUSED(module), PyObject *arguments) {
    return change_with(pennon_catalog_create_namespace, "namespace", arguments);
}

static PyObject *drop_namespace(PyObject *Py_UNUSED(module), PyObject *arguments) {
    return change_with(pennon_catalog_drop_namespace, "namespace", arguments);
}

static PyObject *drop_table(PyObject *Py_UNUSED(module), PyObject *arguments) {
    return change_with(pennon_catalog_drop_table, "table", arguments);
}

PyMethodDef py_catalog_functions[] = {
    {"open_catalog", open_catalog, METH_VARARGS, NULL},
    {"catalog_location", catalog_location, METH_O, NULL},
    {"create_namespace", create_namespace, METH_VARARGS, NULL},
    {"drop_namespace", drop_namespace, METH_VARARGS, NULL},
    {"drop_table", drop_table, METH_VARARGS, NULL},
    {0},
};
