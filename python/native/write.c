/* Writing rows, at once or as the parts of a job. */
#include "native.h"
#include "progress.h"

#define JOB_CAPSULE "pennon.write_job"
#define PART_CAPSULE "pennon.write_part"

static void destroy_job(PyObject *capsule) {
    pennon_write_job_close(PyCapsule_GetPointer(capsule, JOB_CAPSULE));
}

static void destroy_part(PyObject *capsule) {
    pennon_write_part_close(PyCapsule_GetPointer(capsule, PART_CAPSULE));
}

static PyObject *adopt_job(pennon_write_job *job) {
    PyObject *capsule = PyCapsule_New(job, JOB_CAPSULE, destroy_job);
    if (!capsule) pennon_write_job_close(job);
    return capsule;
}

static PyObject *adopt_part(pennon_write_part *part) {
    PyObject *capsule = PyCapsule_New(part, PART_CAPSULE, destroy_part);
    if (!capsule) pennon_write_part_close(part);
    return capsule;
}

/* The tuple (tag, is_small, max_rows_per_file, max_bytes_per_file). */
static bool read_file_settings(PyObject *tuple, pennon_write_options *options) {
    PyObject *tag, *rows, *bytes;
    int is_small;
    if (!PyArg_ParseTuple(tuple, "OpOO", &tag, &is_small, &rows, &bytes)) return false;
    options->poll = py_show_write;
    options->compression = is_small ? PENNON_COMPRESSION_SMALL : PENNON_COMPRESSION_FAST;
    return py_read_text(tag, "tag", &options->tag) &&
           py_read_count(rows, "max_rows_per_file", 1, &options->max_rows_per_file) &&
           py_read_count(bytes, "max_bytes_per_file", 1, &options->max_bytes_per_file);
}

typedef struct write_request {
    const char *uri;
    pennon_write_options options;
    py_names table_id;
    py_schema schema;
    py_options storage;
} write_request;

/* See _Write in _native.pyi. */
static bool read_request(PyObject *tuple, write_request *out) {
    pennon_write_options *options = &out->options;
    PyObject *source, *catalog, *branch, *storage, *mode, *schema, *format, *files;
    int is_stable;
    if (!PyArg_ParseTuple(tuple, "OOOOOOpOO!", &source, &catalog, &branch, &storage, &mode, &schema,
                          &is_stable, &format, &PyTuple_Type, &files))
        return false;
    const bool is_read = (catalog == Py_None ? PyArg_Parse(source, "y", &out->uri)
                                             : py_read_names(source, "table", &out->table_id)) &&
                         py_read_catalog(catalog, &options->catalog) &&
                         py_read_text(branch, "branch", &options->branch) &&
                         py_read_storage_options(storage, &out->storage) &&
                         py_read_count(mode, "mode", 0, &options->mode) &&
                         py_read_schema(schema, &out->schema) &&
                         py_read_text(format, "file_format", &options->file_format) &&
                         read_file_settings(files, options);
    options->has_stable_row_ids = (uint64_t)is_stable;
    options->schema = out->schema.arrow;
    options->storage_options = out->storage.items;
    options->storage_option_count = out->storage.count;
    options->table_id = out->table_id.items;
    options->table_id_count = out->table_id.count;
    return is_read;
}

static void release_request(write_request *request) {
    py_names_release(&request->table_id);
    py_schema_release(&request->schema);
    py_options_release(&request->storage);
}

static PyObject *write_table(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *tuple, *stream;
    if (!PyArg_ParseTuple(arguments, "O!O", &PyTuple_Type, &tuple, &stream)) return NULL;
    struct ArrowArrayStream *data = PyCapsule_GetPointer(stream, STREAM_CAPSULE);
    write_request request = {.options = PENNON_WRITE_OPTIONS_INIT};
    PyObject *result = NULL;
    if (data && read_request(tuple, &request)) {
        pennon_dataset *dataset;
        pennon_status status;
        pennon_error error;
        WITH_PROGRESS(status = pennon_write(request.uri, data, &request.options, &dataset, &error));
        result = status == PENNON_OK ? py_adopt_dataset(dataset) : py_raise(&error);
    }
    release_request(&request);
    return result;
}

static PyObject *append(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *files, *stream;
    if (!PyArg_ParseTuple(arguments, "OO!O", &capsule, &PyTuple_Type, &files, &stream)) return NULL;
    pennon_dataset *dataset = PyCapsule_GetPointer(capsule, DATASET_CAPSULE), *next;
    struct ArrowArrayStream *data = dataset ? PyCapsule_GetPointer(stream, STREAM_CAPSULE) : NULL;
    pennon_write_options options = PENNON_WRITE_OPTIONS_INIT;
    if (!data || !read_file_settings(files, &options)) return NULL;
    pennon_status status;
    pennon_error error;
    WITH_PROGRESS(status = pennon_dataset_append(dataset, data, &options, &next, &error));
    return status == PENNON_OK ? py_adopt_dataset(next) : py_raise(&error);
}

static PyObject *begin_write(PyObject *Py_UNUSED(module), PyObject *tuple) {
    write_request request = {.options = PENNON_WRITE_OPTIONS_INIT};
    PyObject *result = NULL;
    if (read_request(tuple, &request)) {
        pennon_write_job *job;
        pennon_status status;
        pennon_error error;
        WITHOUT_GIL(status = pennon_write_begin(request.uri, &request.options, &job, &error));
        result = status == PENNON_OK ? adopt_job(job) : py_raise(&error);
    }
    release_request(&request);
    return result;
}

/* The arguments (job, storage_options, catalog, subject). */
typedef struct job_call {
    pennon_write_job *job;
    pennon_job_options options;
    py_options storage;
    PyObject *subject;
} job_call;

static bool read_job_call(PyObject *arguments, job_call *out) {
    PyObject *capsule, *storage, *catalog;
    *out = (job_call){.options = PENNON_JOB_OPTIONS_INIT};
    if (!PyArg_ParseTuple(arguments, "OOOO", &capsule, &storage, &catalog, &out->subject))
        return false;
    out->job = PyCapsule_GetPointer(capsule, JOB_CAPSULE);
    const bool is_read = out->job && py_read_storage_options(storage, &out->storage) &&
                         py_read_catalog(catalog, &out->options.catalog);
    out->options.poll = py_show_write;
    out->options.storage_options = out->storage.items;
    out->options.storage_option_count = out->storage.count;
    return is_read;
}

static PyObject *write_part(PyObject *Py_UNUSED(module), PyObject *arguments) {
    job_call call;
    struct ArrowArrayStream *data =
        read_job_call(arguments, &call) ? PyCapsule_GetPointer(call.subject, STREAM_CAPSULE) : NULL;
    PyObject *result = NULL;
    if (data) {
        pennon_write_part *part;
        pennon_status status;
        pennon_error error;
        WITH_PROGRESS(status =
                          pennon_write_job_write(call.job, data, &call.options, &part, &error));
        result = status == PENNON_OK ? adopt_part(part) : py_raise(&error);
    }
    py_options_release(&call.storage);
    return result;
}

/* The subject is a tuple of parts. */
static PyObject *commit_with(const job_call *call) {
    const Py_ssize_t count = PyTuple_Size(call->subject);
    if (count < 0) return NULL;
    const pennon_write_part **parts = PyMem_Calloc((size_t)count + 1, sizeof(pennon_write_part *));
    if (!parts) return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++)
        parts[i] = PyCapsule_GetPointer(PyTuple_GetItem(call->subject, i), PART_CAPSULE);
    PyObject *result = NULL;
    if (!PyErr_Occurred()) {
        pennon_dataset *dataset;
        pennon_status status;
        pennon_error error;
        WITHOUT_GIL(status = pennon_write_job_commit(call->job, parts, (size_t)count,
                                                     &call->options, &dataset, &error));
        result = status == PENNON_OK ? py_adopt_dataset(dataset) : py_raise(&error);
    }
    PyMem_Free(parts);
    return result;
}

static PyObject *commit_parts(PyObject *Py_UNUSED(module), PyObject *arguments) {
    job_call call;
    PyObject *result = read_job_call(arguments, &call) ? commit_with(&call) : NULL;
    py_options_release(&call.storage);
    return result;
}

static PyObject *job_schema(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const pennon_write_job *job = PyCapsule_GetPointer(capsule, JOB_CAPSULE);
    if (!job) return NULL;
    struct ArrowSchema schema;
    pennon_error error;
    if (pennon_write_job_schema(job, &schema, &error) != PENNON_OK) return py_raise(&error);
    return py_adopt_schema(&schema);
}

static PyObject *job_to_json(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const pennon_write_job *job = PyCapsule_GetPointer(capsule, JOB_CAPSULE);
    if (!job) return NULL;
    char *json;
    pennon_error error;
    if (pennon_write_job_to_json(job, &json, &error) != PENNON_OK) return py_raise(&error);
    return py_adopt_text(json);
}

static PyObject *job_from_json(PyObject *Py_UNUSED(module), PyObject *text) {
    const char *json;
    Py_ssize_t size;
    if (!PyArg_Parse(text, "s#", &json, &size)) return NULL;
    pennon_write_job *job;
    pennon_error error;
    const pennon_status status = pennon_write_job_from_json(json, (size_t)size, &job, &error);
    return status == PENNON_OK ? adopt_job(job) : py_raise(&error);
}

static PyObject *part_rows(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const pennon_write_part *part = PyCapsule_GetPointer(capsule, PART_CAPSULE);
    return part ? PyLong_FromUnsignedLongLong(pennon_write_part_rows(part)) : NULL;
}

static PyObject *part_to_json(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const pennon_write_part *part = PyCapsule_GetPointer(capsule, PART_CAPSULE);
    if (!part) return NULL;
    char *json;
    pennon_error error;
    if (pennon_write_part_to_json(part, &json, &error) != PENNON_OK) return py_raise(&error);
    return py_adopt_text(json);
}

static PyObject *part_from_json(PyObject *Py_UNUSED(module), PyObject *text) {
    const char *json;
    Py_ssize_t size;
    if (!PyArg_Parse(text, "s#", &json, &size)) return NULL;
    pennon_write_part *part;
    pennon_error error;
    const pennon_status status = pennon_write_part_from_json(json, (size_t)size, &part, &error);
    return status == PENNON_OK ? adopt_part(part) : py_raise(&error);
}

PyMethodDef py_write_functions[] = {
    {"write", write_table, METH_VARARGS, NULL},
    {"append", append, METH_VARARGS, NULL},
    {"begin_write", begin_write, METH_O, NULL},
    {"write_part", write_part, METH_VARARGS, NULL},
    {"commit_parts", commit_parts, METH_VARARGS, NULL},
    {"job_schema", job_schema, METH_O, NULL},
    {"job_to_json", job_to_json, METH_O, NULL},
    {"job_from_json", job_from_json, METH_O, NULL},
    {"part_rows", part_rows, METH_O, NULL},
    {"part_to_json", part_to_json, METH_O, NULL},
    {"part_from_json", part_from_json, METH_O, NULL},
    {0},
};
