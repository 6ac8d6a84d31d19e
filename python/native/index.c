/* Building, updating and dropping indexes. */
#include "native.h"
#include "progress.h"

static bool read_needed_text(PyObject *object, const char *name, const char **out) {
    return object == Py_None ? py_wrong_type(name, "a str", object)
                             : py_read_text(object, name, out);
}

static PyObject *create_index(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *given_column, *given_type, *name, *given_settings, *result = NULL;
    int replace;
    if (!PyArg_ParseTuple(arguments, "OOOOpO", &capsule, &given_column, &given_type, &name,
                          &replace, &given_settings))
        return NULL;
    pennon_dataset *dataset = PyCapsule_GetPointer(capsule, DATASET_CAPSULE), *next;
    pennon_index_options options = PENNON_INDEX_OPTIONS_INIT;
    const char *column = NULL, *type = NULL;
    py_options settings = {0};
    if (dataset && read_needed_text(given_column, "column", &column) &&
        read_needed_text(given_type, "type", &type) && py_read_text(name, "name", &options.name) &&
        py_read_storage_options(given_settings, &settings)) {
        options.poll = py_show_index;
        options.replace = (uint64_t)replace;
        options.settings = settings.items;
        options.setting_count = settings.count;
        pennon_status status;
        pennon_error error;
        WITH_PROGRESS(
            status = pennon_dataset_create_index(dataset, column, type, &options, &next, &error));
        result = status == PENNON_OK ? py_adopt_dataset(next) : py_raise(&error);
    }
    py_options_release(&settings);
    return result;
}

void py_note_skipped(void *reasons, const char *index, const char *reason) {
    const PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *text = PyUnicode_FromFormat("%s", reason);
    if (!text || PyDict_SetItemString(reasons, index, text) < 0) PyErr_WriteUnraisable(NULL);
    Py_XDECREF(text);
    PyGILState_Release(gil);
}

static PyObject *update_indexes(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *reasons;
    if (!PyArg_ParseTuple(arguments, "OO!", &capsule, &PyDict_Type, &reasons)) return NULL;
    pennon_dataset *dataset = PyCapsule_GetPointer(capsule, DATASET_CAPSULE), *next;
    if (!dataset) return NULL;
    pennon_update_indexes_options options = PENNON_UPDATE_INDEXES_OPTIONS_INIT;
    options.poll = py_show_index;
    options.on_skipped = py_note_skipped;
    options.user = reasons;
    pennon_status status;
    pennon_error error;
    WITH_PROGRESS(status = pennon_dataset_update_indexes(dataset, &options, &next, &error));
    return status == PENNON_OK ? py_adopt_dataset(next) : py_raise(&error);
}

static PyObject *drop_index(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *given;
    if (!PyArg_ParseTuple(arguments, "OO", &capsule, &given)) return NULL;
    pennon_dataset *dataset = PyCapsule_GetPointer(capsule, DATASET_CAPSULE), *next;
    const char *name = NULL;
    if (!dataset || !read_needed_text(given, "name", &name)) return NULL;
    pennon_status status;
    pennon_error error;
    WITHOUT_GIL(status = pennon_dataset_drop_index(dataset, name, &next, &error));
    return status == PENNON_OK ? py_adopt_dataset(next) : py_raise(&error);
}

PyMethodDef py_index_functions[] = {
    {"create_index", create_index, METH_VARARGS, NULL},
    {"update_indexes", update_indexes, METH_VARARGS, NULL},
    {"drop_index", drop_index, METH_VARARGS, NULL},
    {0},
};
