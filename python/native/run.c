/* Running a plan.
 *
 * A run has two owners: its capsule, through which Python cancels it and reads its counters, and
 * the Arrow stream that it hands out once. That stream is read and released by other libraries on
 * any thread, so its callbacks never touch a Python object. */
#include "native.h"

#include <errno.h>
#include <stdatomic.h>

#define RUN_CAPSULE "pennon.run"

typedef struct run {
    atomic_int owners;
    atomic_bool ended; /* the Arrow stream has been released */
    bool exported;
    bool failed;
    pennon_stream *handle;
    struct ArrowArrayStream source;

    /* After collect(), every batch is here; those from `next` on are still ours. */
    bool collected;
    struct ArrowArray *batches;
    size_t next, count, capacity;
} run;

static void end_reading(run *self) {
    for (; self->next < self->count; self->next++)
        self->batches[self->next].release(&self->batches[self->next]);
    free(self->batches);
    self->batches = NULL;
    if (self->source.release) self->source.release(&self->source);
    atomic_store(&self->ended, true);
}

static void drop_run(run *self) {
    if (atomic_fetch_sub(&self->owners, 1) > 1) return;
    end_reading(self);
    pennon_stream_close(self->handle);
    free(self);
}

static int stream_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    run *self = stream->private_data;
    return self->source.get_schema(&self->source, out);
}

static int stream_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    run *self = stream->private_data;
    if (self->collected) {
        *out = self->next < self->count ? self->batches[self->next++] : (struct ArrowArray){0};
        return 0;
    }
    int code = self->source.get_next(&self->source, out);
    self->failed = code != 0;
    return code;
}

static const char *stream_last_error(struct ArrowArrayStream *stream) {
    run *self = stream->private_data;
    return self->source.get_last_error(&self->source);
}

static void stream_release(struct ArrowArrayStream *stream) {
    run *self = stream->private_data;
    bool failed = self->failed;
    end_reading(self);
    drop_run(self);
    stream->release = NULL;
    if (failed) py_prefer_interruption();
}

static void destroy_stream(PyObject *capsule) {
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, STREAM_CAPSULE);
    if (stream->release) stream->release(stream);
    PyMem_Free(stream);
}

static void destroy_run(PyObject *capsule) { drop_run(PyCapsule_GetPointer(capsule, RUN_CAPSULE)); }

PyObject *py_adopt_run(pennon_stream *handle) {
    run *self = calloc(1, sizeof *self);
    if (!self) {
        pennon_stream_close(handle);
        return PyErr_NoMemory();
    }
    atomic_init(&self->owners, 1);
    self->handle = handle;
    pennon_stream_export(handle, &self->source);
    PyObject *capsule = PyCapsule_New(self, RUN_CAPSULE, destroy_run);
    if (!capsule) drop_run(self);
    return capsule;
}

static PyObject *execute(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *split, *storage_options, *catalog, *layouts;
    if (!PyArg_UnpackTuple(arguments, "execute", 5, 5, &capsule, &split, &storage_options, &catalog,
                           &layouts))
        return NULL;
    pennon_plan *plan = PyCapsule_GetPointer(capsule, PLAN_CAPSULE);
    pennon_execute_options options = PENNON_EXECUTE_OPTIONS_INIT;
    options.poll = py_poll_signals;
    options.has_split = split != Py_None;
    py_options storage = {0};
    PyObject *result = NULL;
    if (plan && py_read_count(split, "split", 0, &options.split) &&
        py_read_count(layouts, "layouts", 0, &options.layouts) &&
        py_read_catalog(catalog, &options.catalog) &&
        py_read_storage_options(storage_options, &storage)) {
        options.storage_options = storage.items;
        options.storage_option_count = storage.count;
        pennon_stream *handle = NULL;
        pennon_status status;
        pennon_error error;
        WITHOUT_GIL(status = pennon_plan_execute(plan, &options, &handle, &error));
        result = status == PENNON_OK ? py_adopt_run(handle) : py_raise(&error);
    }
    py_options_release(&storage);
    return result;
}

static struct ArrowArrayStream *stream_at(PyObject *capsules, Py_ssize_t index) {
    return PyCapsule_GetPointer(PyList_GetItem(capsules, index), STREAM_CAPSULE);
}

static PyObject *finish_labelled(pennon_plan *plan, PyObject *capsules, const char *const *labels) {
    const size_t count = (size_t)PyList_Size(capsules);
    struct ArrowArrayStream *inputs = PyMem_Calloc(count + 1, sizeof *inputs);
    if (!inputs) return PyErr_NoMemory();
    for (size_t i = 0; i < count; i++) {
        struct ArrowArrayStream *input = stream_at(capsules, (Py_ssize_t)i);
        inputs[i] = *input;
        input->release = NULL;
    }
    pennon_finish_options options = PENNON_FINISH_OPTIONS_INIT;
    options.labels = labels;
    pennon_stream *handle = NULL;
    pennon_status status;
    pennon_error error;
    WITHOUT_GIL(status = pennon_plan_finish_with(plan, inputs, count, &options, &handle, &error));
    PyMem_Free(inputs);
    return status == PENNON_OK ? py_adopt_run(handle) : py_raise(&error);
}

/* `labels` has a text or None for each capsule. */
static PyObject *finish(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *capsules, *labels;
    if (!PyArg_ParseTuple(arguments, "OO!O!", &capsule, &PyList_Type, &capsules, &PyTuple_Type,
                          &labels))
        return NULL;
    pennon_plan *plan = PyCapsule_GetPointer(capsule, PLAN_CAPSULE);
    if (!plan) return NULL;
    Py_ssize_t count = PyList_Size(capsules);
    const char **texts = PyMem_Calloc((size_t)count + 1, sizeof *texts);
    bool is_read = texts || PyErr_NoMemory();
    for (Py_ssize_t i = 0; is_read && i < count; i++) {
        PyObject *label = PyTuple_GetItem(labels, i);
        is_read = label && stream_at(capsules, i) && py_read_text(label, "label", &texts[i]);
    }
    PyObject *result = is_read ? finish_labelled(plan, capsules, texts) : NULL;
    PyMem_Free(texts);
    return result;
}

static PyObject *count_rows(PyObject *Py_UNUSED(module), PyObject *capsule) {
    pennon_plan *plan = PyCapsule_GetPointer(capsule, PLAN_CAPSULE);
    if (!plan) return NULL;
    pennon_execute_options options = PENNON_EXECUTE_OPTIONS_INIT;
    options.poll = py_poll_signals;
    uint64_t rows = 0;
    pennon_status status;
    pennon_error error;
    WITHOUT_GIL(status = pennon_plan_count(plan, &options, &rows, &error));
    return status == PENNON_OK ? PyLong_FromUnsignedLongLong(rows) : py_raise(&error);
}

static run *unread_run(PyObject *capsule) {
    run *self = PyCapsule_GetPointer(capsule, RUN_CAPSULE);
    if (!self || !self->exported) return self;
    PyErr_SetString(PyExc_RuntimeError, "a run is read only once");
    return NULL;
}

static PyObject *run_schema(PyObject *Py_UNUSED(module), PyObject *capsule) {
    run *self = unread_run(capsule);
    if (!self) return NULL;
    struct ArrowSchema schema;
    if (self->source.get_schema(&self->source, &schema) != 0)
        return py_raise_stream_error(&self->source, "a schema");
    return py_adopt_schema(&schema);
}

static PyObject *export_run(PyObject *Py_UNUSED(module), PyObject *capsule) {
    run *self = unread_run(capsule);
    if (!self) return NULL;
    struct ArrowArrayStream *stream = PyMem_Malloc(sizeof *stream);
    if (!stream) return PyErr_NoMemory();
    *stream = (struct ArrowArrayStream){.get_schema = stream_schema,
                                        .get_next = stream_next,
                                        .get_last_error = stream_last_error,
                                        .release = stream_release,
                                        .private_data = self};
    PyObject *result = PyCapsule_New(stream, STREAM_CAPSULE, destroy_stream);
    if (!result) {
        PyMem_Free(stream);
        return NULL;
    }
    self->exported = true;
    atomic_fetch_add(&self->owners, 1);
    return result;
}

static void destroy_array(PyObject *capsule) {
    struct ArrowArray *array = PyCapsule_GetPointer(capsule, "arrow_array");
    if (array->release) array->release(array);
    PyMem_Free(array);
}

/* For a consumer that would drain a stream, but can take its batches one by one. */
static PyObject *next_batch(PyObject *Py_UNUSED(module), PyObject *capsule) {
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, STREAM_CAPSULE);
    if (!stream) return NULL;
    if (stream->release != stream_release)
        return PyErr_Format(PyExc_RuntimeError, "the stream is not an open one of Pennon's");
    struct ArrowArray *array = PyMem_Calloc(1, sizeof *array);
    PyObject *batch = array ? PyCapsule_New(array, "arrow_array", destroy_array) : PyErr_NoMemory();
    if (!array || !batch) {
        PyMem_Free(array);
        return NULL;
    }
    run *self = stream->private_data;
    int code;
    WITHOUT_GIL(code = self->source.get_next(&self->source, array));
    struct ArrowSchema schema;
    if (code == 0 && array->release) code = self->source.get_schema(&self->source, &schema);
    if (code == 0 && array->release) return Py_BuildValue("NN", py_adopt_schema(&schema), batch);
    Py_DECREF(batch);
    if (code == 0) return Py_NewRef(Py_None);
    pennon_error error;
    bool has_failed = pennon_stream_status(self->handle, &error) != PENNON_OK;
    return has_failed ? py_raise(&error) : PyErr_NoMemory();
}

static PyObject *raise_failure(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const run *self = PyCapsule_GetPointer(capsule, RUN_CAPSULE);
    if (!self) return NULL;
    pennon_error error;
    if (pennon_stream_status(self->handle, &error) != PENNON_OK) return py_raise(&error);
    return Py_NewRef(Py_None);
}

/* Returns 0 or an errno value. Called without the GIL. */
static int read_all(run *self) {
    for (;;) {
        if (self->count == self->capacity) {
            size_t capacity = self->capacity * 2 + 2;
            struct ArrowArray *batches = realloc(self->batches, capacity * sizeof *batches);
            if (!batches) return ENOMEM;
            self->batches = batches;
            self->capacity = capacity;
        }
        int code = self->source.get_next(&self->source, &self->batches[self->count]);
        if (code != 0 || !self->batches[self->count].release) return code;
        self->count++;
    }
}

/* Reads the whole result and exports that. Whoever imports it cannot meet a failure, which it would
 * turn into an error of its own, and cannot hold the GIL during the work. */
static PyObject *collect(PyObject *module, PyObject *capsule) {
    run *self = unread_run(capsule);
    if (!self) return NULL;
    int code;
    WITHOUT_GIL(code = read_all(self));
    if (code == 0) {
        self->collected = true;
        return export_run(module, capsule);
    }
    self->exported = true;
    pennon_error error;
    pennon_status status = pennon_stream_status(self->handle, &error);
    WITHOUT_GIL(end_reading(self));
    return status == PENNON_OK ? PyErr_NoMemory() : py_raise(&error);
}

static PyObject *has_ended(PyObject *Py_UNUSED(module), PyObject *capsule) {
    run *self = PyCapsule_GetPointer(capsule, RUN_CAPSULE);
    return self ? PyBool_FromLong(atomic_load(&self->ended)) : NULL;
}

static PyObject *cancel(PyObject *Py_UNUSED(module), PyObject *capsule) {
    run *self = PyCapsule_GetPointer(capsule, RUN_CAPSULE);
    if (!self) return NULL;
    pennon_stream_cancel(self->handle);
    return Py_NewRef(Py_None);
}

static PyObject *counters(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const run *self = PyCapsule_GetPointer(capsule, RUN_CAPSULE);
    if (!self) return NULL;
    pennon_counters values = PENNON_COUNTERS_INIT;
    pennon_stream_counters(self->handle, &values);
#define COUNTER(name) #name, (unsigned long long)values.name
    return Py_BuildValue("{sKsKsKsKsKsKsKsKsKsK}", COUNTER(bytes_read), COUNTER(requests),
                         COUNTER(rows_decoded), COUNTER(rows_returned), COUNTER(rows_scanned),
                         COUNTER(rows_to_scan), COUNTER(partitions_probed), COUNTER(codes_scored),
                         COUNTER(blocks_scored), COUNTER(blocks_skipped));
#undef COUNTER
}

PyMethodDef py_run_functions[] = {
    {"execute", execute, METH_VARARGS, NULL}, {"finish", finish, METH_VARARGS, NULL},
    {"count_rows", count_rows, METH_O, NULL}, {"run_schema", run_schema, METH_O, NULL},
    {"export", export_run, METH_O, NULL},     {"collect", collect, METH_O, NULL},
    {"next_batch", next_batch, METH_O, NULL}, {"raise_failure", raise_failure, METH_O, NULL},
    {"has_ended", has_ended, METH_O, NULL},   {"cancel", cancel, METH_O, NULL},
    {"counters", counters, METH_O, NULL},     {0},
};
