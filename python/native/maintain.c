/* Compacting a table, and cleaning it up. */
#include "native.h"

static PyObject *cleanup(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *age;
    int is_dry;
    if (!PyArg_ParseTuple(arguments, "OOp", &capsule, &age, &is_dry)) return NULL;
    pennon_dataset *dataset = PyCapsule_GetPointer(capsule, DATASET_CAPSULE);
    pennon_cleanup_options options = PENNON_CLEANUP_OPTIONS_INIT;
    if (!dataset || !py_read_count(age, "older_than", 0, &options.older_than_ns)) return NULL;
    options.has_older_than = age != Py_None;
    options.dry_run = (uint64_t)is_dry;
    struct ArrowArrayStream removed;
    pennon_status status;
    pennon_error error;
    WITHOUT_GIL(status = pennon_dataset_cleanup(dataset, &options, NULL, &removed, &error));
    return py_finish_listing(status, &removed, &error);
}

PyMethodDef py_maintain_functions[] = {
    {"cleanup", cleanup, METH_VARARGS, NULL},
    {0},
};
