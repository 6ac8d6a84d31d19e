/* The rows of a take and the vectors of a search, from whatever holds numbers: lists and other
 * iterables, buffers such as numpy's, and Arrow arrays. */
#ifndef PENNON_PYTHON_NUMBERS_H
#define PENNON_PYTHON_NUMBERS_H

#include "native.h"

typedef struct py_numbers {
    const char *name; /* of the argument */
    bool real;        /* `items` holds double, not uint64_t */
    void *items;
    size_t count;
    size_t capacity;
    size_t vectors; /* of a 2-D argument, each `width` long; otherwise 0 */
    size_t width;
} py_numbers;

/* Integers of 0 or more, in one dimension. */
bool py_read_rows(PyObject *object, const char *name, py_numbers *out);
/* One vector, or several of one length. */
bool py_read_vectors(PyObject *object, const char *name, py_numbers *out);
void py_numbers_release(py_numbers *numbers);

/* The rest is shared with numbers_arrow.c. */

typedef struct py_number_type {
    enum { PY_SIGNED, PY_UNSIGNED, PY_FLOAT } kind;
    size_t size;
} py_number_type;

bool py_numbers_add_packed(py_numbers *numbers, py_number_type type, const char *bytes,
                           size_t count);
/* Counts the last `width` numbers as one vector. */
bool py_numbers_end_vector(py_numbers *numbers, size_t width);

/* These add what an object with __arrow_c_array__ or __arrow_c_stream__ holds, and return its
 * number of dimensions, or -1. */
int py_numbers_add_arrow_array(py_numbers *numbers, PyObject *object);
int py_numbers_add_arrow_stream(py_numbers *numbers, PyObject *object);

#endif
