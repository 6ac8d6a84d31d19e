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

PyMethodDef py_catalog_functions[] = {
    {"open_catalog", open_catalog, METH_VARARGS, NULL},
    {"catalog_location", catalog_location, METH_O, NULL},
    {0},
};
