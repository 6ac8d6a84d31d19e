/* pennon._native: the C API as plain functions over capsules. The classes are in python/pennon.
 *
 * A function that returns bool or a pointer has set a Python exception when it returns false or
 * NULL. All of them need the GIL unless their comment says otherwise. */
#ifndef PENNON_PYTHON_NATIVE_H
#define PENNON_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdbool.h>

#include "pennon/pennon.h"

#define CATALOG_CAPSULE "pennon.catalog"
#define DATASET_CAPSULE "pennon.dataset"
#define PLAN_CAPSULE "pennon.plan"

/* The next three are named by the Arrow PyCapsule interface. */
#define SCHEMA_CAPSULE "arrow_schema"
#define ARRAY_CAPSULE "arrow_array"
#define STREAM_CAPSULE "arrow_array_stream"

/* Every call that may wait is made through this, and so can be interrupted. */
#define WITHOUT_GIL(statement)                              \
    do {                                                    \
        pennon_set_interrupt_check(py_check_signals, NULL); \
        PyThreadState *saved = PyEval_SaveThread();         \
        statement;                                          \
        PyEval_RestoreThread(saved);                        \
    } while (0)

extern PyMethodDef py_blob_functions[];
extern PyMethodDef py_catalog_functions[];
extern PyMethodDef py_change_functions[];
extern PyMethodDef py_dataset_functions[];
extern PyMethodDef py_filter_functions[];
extern PyMethodDef py_history_functions[];
extern PyMethodDef py_index_functions[];
extern PyMethodDef py_join_functions[];
extern PyMethodDef py_listing_functions[];
extern PyMethodDef py_loader_functions[];
extern PyMethodDef py_maintain_functions[];
extern PyMethodDef py_plan_functions[];
extern PyMethodDef py_run_functions[];
extern PyMethodDef py_schema_functions[];
extern PyMethodDef py_write_functions[];

/* errors.c. The first two return NULL and the others false, for use in a return statement. */

PyObject *py_raise(const pennon_error *error);
PyObject *py_raise_stream_error(struct ArrowArrayStream *stream, const char *what);
/* InvalidArgumentError; the format is that of PyUnicode_FromFormat(). */
bool py_invalid(const char *format, ...);
/* TypeError: "`name` must be `expected`, not <the type of `found`>". */
bool py_wrong_type(const char *name, const char *expected, PyObject *found);

/* index.c. Puts why an index was passed over into a dict, without the GIL. The change goes on
 * whether or not this note can be made. */

void py_note_skipped(void *reasons, const char *index, const char *reason);

/* listing.c. The rows of a stream as a list of dicts, or the error unless `status` is PENNON_OK. */

PyObject *py_finish_listing(pennon_status status, struct ArrowArrayStream *stream,
                            const pennon_error *error);

/* plan.c */

/* The outcome of a call that makes a plan. */
typedef struct py_planned {
    pennon_status status;
    pennon_plan *plan;
    pennon_error error;
} py_planned;

PyObject *py_adopt_plan(const py_planned *made);

/* run.c. Moves a stream into a capsule; closes it on failure. */

PyObject *py_adopt_run(pennon_stream *handle);

/* interrupt.c */

/* With or without the GIL. */
bool py_on_main_thread(void);
/* A pennon_interrupt_fn and a pennon_poll_fn that run Python's signal handlers; called with or
 * without the GIL. If one raises, the call is cancelled and the exception is kept for the two
 * functions after these. */
int py_check_signals(void *user);
int py_poll_signals(void *user, const pennon_counters *counters);
/* Raises the kept exception, if there is one and this is the main thread. */
bool py_raise_interruption(void);
/* Puts the kept exception in the place of one that is being raised. With or without the GIL. */
void py_prefer_interruption(void);

/* arguments.c. None leaves *out as it is, and `name` is the argument's name, for errors. */

bool py_read_count(PyObject *object, const char *name, uint64_t least, uint64_t *out);
/* *out lives as long as `object`. */
bool py_read_text(PyObject *object, const char *name, const char **out);

typedef struct py_names {
    PyObject *owner;
    const char **items; /* not NULL for an empty list */
    uint64_t count;
} py_names;

bool py_read_names(PyObject *object, const char *name, py_names *out);
void py_names_release(py_names *names);

typedef struct py_options {
    PyObject *owner;
    pennon_option *items;
    uint64_t count;
} py_options;

bool py_read_storage_options(PyObject *object, py_options *out);
void py_options_release(py_options *options);

/* Takes over a text that the library returned. */
PyObject *py_adopt_text(char *text);

/* dataset.c. Moves a dataset into a capsule; closes it on failure. */

PyObject *py_adopt_dataset(pennon_dataset *dataset);

/* catalog.c. None leaves *out as it is. */

bool py_read_catalog(PyObject *object, pennon_catalog **out);

/* filter.c. Sets one of the two, to what lives as long as `object`, unless that is None. */

bool py_read_filter(PyObject *object, const char *name, const char **sql, const pennon_expr **tree);

/* schema.c */

typedef struct py_schema {
    PyObject *owner;
    const struct ArrowSchema *arrow;
} py_schema;

bool py_read_schema(PyObject *object, py_schema *out);
void py_schema_release(py_schema *schema);
/* Moves `schema` into a capsule; releases it on failure. */
PyObject *py_adopt_schema(struct ArrowSchema *schema);

/* arguments.c again. What every request has. Python passes it as the tuple (dataset, columns,
 * schema, batch_size), which (values, blobs) may follow. */
typedef struct py_request {
    pennon_dataset *dataset;
    py_names columns;
    py_schema schema;
    uint64_t batch_size;
    py_names values;
    uint64_t blobs;
} py_request;

bool py_read_request(PyObject *tuple, py_request *out);
void py_request_release(py_request *request);

#define SET_REQUEST(options, common)                                                              \
    ((options).columns = (common).columns.items, (options).column_count = (common).columns.count, \
     (options).schema = (common).schema.arrow, (options).batch_size = (common).batch_size)
#define SET_VALUES(options, common) \
    ((options).values = (common).values.items, (options).blobs = (common).blobs)

#endif
