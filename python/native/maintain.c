/* Compacting a table, and cleaning it up. */
#include "native.h"
#include "progress.h"

typedef struct index_notes {
    PyObject *held, *stale;
} index_notes;

static void note_held(void *user, const char *index, const char *reason) {
    py_note_skipped(((index_notes *)user)->held, index, reason);
}

static void note_stale(void *user, const char *index, const char *reason) {
    py_note_skipped(((index_notes *)user)->stale, index, reason);
}

static PyObject *compact(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *rows, *bytes;
    index_notes notes;
    int is_small;
    pennon_compact_options options = PENNON_COMPACT_OPTIONS_INIT;
    if (!PyArg_ParseTuple(arguments, "OpOOdO!O!", &capsule, &is_small, &rows, &bytes,
                          &options.max_deleted, &PyDict_Type, &notes.held, &PyDict_Type,
                          &notes.stale))
        return NULL;
    pennon_dataset *dataset = PyCapsule_GetPointer(capsule, DATASET_CAPSULE), *next;
    if (!dataset || !py_read_count(rows, "max_rows_per_file", 1, &options.max_rows_per_file) ||
        !py_read_count(bytes, "max_bytes_per_file", 1, &options.max_bytes_per_file))
        return NULL;
    options.compression = is_small ? PENNON_COMPRESSION_SMALL : PENNON_COMPRESSION_FAST;
    options.poll = py_show_write;
    options.on_held = note_held;
    options.on_stale = note_stale;
    options.user = &notes;
    pennon_status status;
    pennon_error error;
    WITH_PROGRESS(status = pennon_dataset_compact(dataset, &options, &next, &error));
    return status == PENNON_OK ? py_adopt_dataset(next) : py_raise(&error);
}

static PyObject *cleanup(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *age, *kept;
    int is_dry;
    if (!PyArg_ParseTuple(arguments, "OOOp", &capsule, &age, &kept, &is_dry)) return NULL;
    pennon_dataset *dataset = PyCapsule_GetPointer(capsule, DATASET_CAPSULE);
    pennon_cleanup_options options = PENNON_CLEANUP_OPTIONS_INIT;
    if (!dataset || !py_read_count(age, "older_than", 0, &options.older_than_ns) ||
        !py_read_count(kept, "keep_versions", 1, &options.keep_versions))
        return NULL;
    options.has_older_than = age != Py_None;
    options.dry_run = (uint64_t)is_dry;
    struct ArrowArrayStream removed;
    pennon_status status;
    pennon_error error;
    WITHOUT_GIL(status = pennon_dataset_cleanup(dataset, &options, NULL, &removed, &error));
    return py_finish_listing(status, &removed, &error);
}

PyMethodDef py_maintain_functions[] = {
    {"compact", compact, METH_VARARGS, NULL},
    {"cleanup", cleanup, METH_VARARGS, NULL},
    {0},
};
