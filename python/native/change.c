/* Changing rows and columns. The last argument of each function is the tuple (tag, is_small). */
#include "native.h"
#include "progress.h"

/* What each call has, and the two lists of names that some have. */
typedef struct change {
    pennon_dataset *dataset, *next;
    pennon_change_options options;
    pennon_change_counters counters;
    py_names names, values;
    pennon_assignment *assignments;
    pennon_status status;
    pennon_error error;
} change;

static bool begin(change *self, PyObject *capsule, PyObject *settings) {
    *self =
        (change){.options = PENNON_CHANGE_OPTIONS_INIT, .counters = PENNON_CHANGE_COUNTERS_INIT};
    PyObject *tag;
    int is_small;
    self->dataset = PyCapsule_GetPointer(capsule, DATASET_CAPSULE);
    if (!self->dataset || !PyArg_Parse(settings, "(Op)", &tag, &is_small)) return false;
    self->options.counters = &self->counters;
    self->options.poll = py_show_change;
    self->options.compression = is_small ? PENNON_COMPRESSION_SMALL : PENNON_COMPRESSION_FAST;
    return py_read_text(tag, "tag", &self->options.tag);
}

/* An exception that is set stands for the outcome. */
static PyObject *end(change *self) {
    py_names_release(&self->names);
    py_names_release(&self->values);
    PyMem_Free(self->assignments);
    if (PyErr_Occurred()) return NULL;
    return self->status == PENNON_OK ? py_adopt_dataset(self->next) : py_raise(&self->error);
}

/* Gives (dataset, (deleted, updated, inserted)). */
static PyObject *end_with_counts(change *self) {
    const unsigned long long deleted = self->counters.rows_deleted,
                             updated = self->counters.rows_updated,
                             inserted = self->counters.rows_inserted;
    PyObject *dataset = end(self);
    return dataset ? Py_BuildValue("N(KKK)", dataset, deleted, updated, inserted) : NULL;
}

static bool read_pairs(change *self, PyObject *names, PyObject *values) {
    if (!py_read_names(names, "columns", &self->names) ||
        !py_read_names(values, "values", &self->values))
        return false;
    return self->names.count == self->values.count || py_invalid("each column needs a value");
}

static bool read_assignments(change *self, PyObject *names, PyObject *values) {
    if (!read_pairs(self, names, values)) return false;
    self->assignments = PyMem_Calloc(self->names.count + 1, sizeof *self->assignments);
    if (!self->assignments) return PyErr_NoMemory() != NULL;
    for (size_t i = 0; i < self->names.count; i++)
        self->assignments[i] = (pennon_assignment){self->names.items[i], self->values.items[i]};
    return true;
}

static PyObject *delete_rows(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *filter, *settings;
    if (!PyArg_ParseTuple(arguments, "OOO", &capsule, &filter, &settings)) return NULL;
    change self;
    const char *sql = NULL;
    if (begin(&self, capsule, settings) &&
        py_read_filter(filter, "filter", &sql, &self.options.filter_expr))
        WITH_PROGRESS(self.status = pennon_dataset_delete(self.dataset, sql, &self.options,
                                                          &self.next, &self.error));
    return end_with_counts(&self);
}

static PyObject *update_rows(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *names, *values, *filter, *settings;
    if (!PyArg_ParseTuple(arguments, "OOOOO", &capsule, &names, &values, &filter, &settings))
        return NULL;
    change self;
    const char *sql = NULL;
    if (begin(&self, capsule, settings) && read_assignments(&self, names, values) &&
        py_read_filter(filter, "filter", &sql, &self.options.filter_expr))
        WITH_PROGRESS(self.status =
                          pennon_dataset_update(self.dataset, self.assignments, self.names.count,
                                                sql, &self.options, &self.next, &self.error));
    return end_with_counts(&self);
}

static PyObject *upsert_rows(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *stream, *keys, *update_if, *delete_if, *settings;
    int updates, inserts, deletes, on_match;
    if (!PyArg_ParseTuple(arguments, "OOOpppOOiO", &capsule, &stream, &keys, &updates, &inserts,
                          &deletes, &update_if, &delete_if, &on_match, &settings))
        return NULL;
    struct ArrowArrayStream *data = PyCapsule_GetPointer(stream, STREAM_CAPSULE);
    if (!data) return NULL;
    change self;
    pennon_upsert upsert = {sizeof upsert, .no_update = !updates, .no_insert = !inserts,
                            .delete_missing = deletes != 0, .on_match = (uint64_t)on_match};
    if (begin(&self, capsule, settings) && py_read_names(keys, "on", &self.names) &&
        py_read_text(update_if, "update", &upsert.update_if) &&
        py_read_text(delete_if, "delete_missing", &upsert.delete_if)) {
        upsert.keys = self.names.items;
        upsert.key_count = self.names.count;
        WITH_PROGRESS(self.status = pennon_dataset_upsert(self.dataset, data, &upsert,
                                                          &self.options, &self.next, &self.error));
    }
    return end_with_counts(&self);
}

/* A Python function from one stream's capsule to another's, and what it has raised. */
typedef struct callback {
    PyObject *function;
    PyObject *type, *value, *traceback;
} callback;

static void destroy_rows(PyObject *capsule) {
    struct ArrowArrayStream *rows = PyCapsule_GetPointer(capsule, STREAM_CAPSULE);
    if (rows->release) rows->release(rows);
    PyMem_Free(rows);
}

static PyObject *adopt_rows(struct ArrowArrayStream *rows) {
    struct ArrowArrayStream *moved = PyMem_Malloc(sizeof *moved);
    if (!moved) return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(moved, STREAM_CAPSULE, destroy_rows);
    if (!capsule) {
        PyMem_Free(moved);
        return NULL;
    }
    *moved = *rows;
    rows->release = NULL;
    return capsule;
}

static int call_back(void *user, struct ArrowArrayStream *rows, struct ArrowArrayStream *columns) {
    callback *self = user;
    const PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *given = adopt_rows(rows);
    PyObject *result = given ? PyObject_CallFunctionObjArgs(self->function, given, NULL) : NULL;
    struct ArrowArrayStream *made = result ? PyCapsule_GetPointer(result, STREAM_CAPSULE) : NULL;
    if (made) {
        *columns = *made;
        made->release = NULL;
    } else {
        PyErr_Fetch(&self->type, &self->value, &self->traceback);
    }
    Py_XDECREF(result);
    Py_XDECREF(given);
    PyGILState_Release(gil);
    return made == NULL;
}

static PyObject *add_columns(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *names, *values, *schema, *reads, *batch_size, *settings;
    callback given = {0};
    int replaces;
    if (!PyArg_ParseTuple(arguments, "OOOOOOOpO", &capsule, &names, &values, &schema,
                          &given.function, &reads, &batch_size, &replaces, &settings))
        return NULL;
    change self;
    py_schema shape = {0};
    py_names read = {0};
    pennon_new_columns columns = PENNON_NEW_COLUMNS_INIT;
    if (begin(&self, capsule, settings) && read_assignments(&self, names, values) &&
        py_read_schema(schema, &shape) && py_read_names(reads, "reads", &read) &&
        py_read_count(batch_size, "batch_size", 1, &columns.batch_size)) {
        columns.assignments = self.assignments;
        columns.assignment_count = self.names.count;
        columns.schema = shape.arrow;
        columns.function = given.function == Py_None ? NULL : call_back;
        columns.function_user = &given;
        columns.reads = read.items;
        columns.read_count = read.count;
        columns.replace = replaces != 0;
        WITH_PROGRESS(self.status = pennon_dataset_add_columns(
                          self.dataset, &columns, &self.options, &self.next, &self.error));
    }
    py_schema_release(&shape);
    py_names_release(&read);
    if (given.type) PyErr_Restore(given.type, given.value, given.traceback);
    return end(&self);
}

static PyObject *merge_columns(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *stream, *on, *data_on, *settings;
    if (!PyArg_ParseTuple(arguments, "OOOOO", &capsule, &stream, &on, &data_on, &settings))
        return NULL;
    struct ArrowArrayStream *data = PyCapsule_GetPointer(stream, STREAM_CAPSULE);
    if (!data) return NULL;
    change self;
    const char *key = NULL, *data_key = NULL;
    if (begin(&self, capsule, settings) && py_read_text(on, "on", &key) &&
        py_read_text(data_on, "data_on", &data_key))
        WITH_PROGRESS(self.status =
                          pennon_dataset_merge_columns(self.dataset, data, key, data_key,
                                                       &self.options, &self.next, &self.error));
    return end(&self);
}

static PyObject *allow_nulls(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *names, *settings;
    if (!PyArg_ParseTuple(arguments, "OOO", &capsule, &names, &settings)) return NULL;
    change self;
    if (begin(&self, capsule, settings) && py_read_names(names, "names", &self.names))
        WITH_PROGRESS(self.status = pennon_dataset_allow_nulls(self.dataset, self.names.items,
                                                               self.names.count, &self.options,
                                                               &self.next, &self.error));
    return end(&self);
}

static PyObject *drop_columns(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *names, *settings;
    if (!PyArg_ParseTuple(arguments, "OOO", &capsule, &names, &settings)) return NULL;
    change self;
    if (begin(&self, capsule, settings) && py_read_names(names, "names", &self.names))
        WITH_PROGRESS(self.status = pennon_dataset_drop_columns(self.dataset, self.names.items,
                                                                self.names.count, &self.options,
                                                                &self.next, &self.error));
    return end(&self);
}

static PyObject *rename_columns(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *names, *new_names, *settings;
    if (!PyArg_ParseTuple(arguments, "OOOO", &capsule, &names, &new_names, &settings)) return NULL;
    change self;
    if (begin(&self, capsule, settings) && read_pairs(&self, names, new_names))
        WITH_PROGRESS(self.status = pennon_dataset_rename_columns(
                          self.dataset, self.names.items, self.values.items, self.names.count,
                          &self.options, &self.next, &self.error));
    return end(&self);
}

PyMethodDef py_change_functions[] = {
    {"delete", delete_rows, METH_VARARGS, NULL},
    {"update", update_rows, METH_VARARGS, NULL},
    {"upsert", upsert_rows, METH_VARARGS, NULL},
    {"add_columns", add_columns, METH_VARARGS, NULL},
    {"merge_columns", merge_columns, METH_VARARGS, NULL},
    {"allow_nulls", allow_nulls, METH_VARARGS, NULL},
    {"drop_columns", drop_columns, METH_VARARGS, NULL},
    {"rename_columns", rename_columns, METH_VARARGS, NULL},
    {0},
};
