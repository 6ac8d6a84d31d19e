/* The module itself. _native.pyi gives the signatures of its functions. */
#include "native.h"

static PyObject *configure(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *threads, *memory, *cache, *folder, *size;
    if (!PyArg_ParseTuple(arguments, "OOOOO", &threads, &memory, &cache, &folder, &size))
        return NULL;
    pennon_context_options options = PENNON_CONTEXT_OPTIONS_INIT;
    if (!py_read_count(threads, "threads", 1, &options.threads) ||
        !py_read_count(memory, "memory", 1, &options.memory_bytes) ||
        !py_read_count(cache, "cache", 1, &options.cache_bytes) ||
        !py_read_count(size, "disk_cache_size", 1, &options.disk_cache_bytes) ||
        (folder != Py_None &&
         PyBytes_AsStringAndSize(folder, (char **)&options.disk_cache, NULL) < 0))
        return NULL;
    pennon_status status;
    pennon_error error;
    WITHOUT_GIL(status = pennon_configure(&options, &error));
    return status == PENNON_OK ? Py_NewRef(Py_None) : py_raise(&error);
}

static PyObject *parse_time(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *text;
    if (!PyArg_ParseTuple(arguments, "s", &text)) return NULL;
    int64_t nanoseconds;
    pennon_error error;
    if (pennon_parse_time(text, &nanoseconds, &error) != PENNON_OK) return py_raise(&error);
    return PyLong_FromLongLong(nanoseconds);
}

static PyMethodDef functions[] = {
    {"parse_time", parse_time, METH_VARARGS, NULL},
    {"configure", configure, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "pennon._native",
    .m_size = -1,
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
    PyMethodDef *const groups[] = {
        py_blob_functions,    py_catalog_functions,  py_change_functions, py_dataset_functions,
        py_filter_functions,  py_history_functions,  py_index_functions,  py_join_functions,
        py_listing_functions, py_maintain_functions, py_plan_functions,   py_run_functions,
        py_schema_functions,  py_write_functions,    py_loader_functions};
    PyObject *module = PyModule_Create(&definition);
    for (size_t i = 0; module && i < sizeof groups / sizeof *groups; i++)
        if (PyModule_AddFunctions(module, groups[i]) < 0) Py_CLEAR(module);
    if (module && PyModule_AddStringConstant(module, "VERSION", pennon_version()) < 0)
        Py_CLEAR(module);
    return module;
}
