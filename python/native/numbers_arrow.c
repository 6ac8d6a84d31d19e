/* Numbers from Arrow data: an array of numbers, or of lists of numbers. */
#include "numbers.h"

typedef struct layout {
    enum { FLAT, FIXED_SIZE_LIST, LIST, LARGE_LIST } nesting;
    int64_t list_size;
    py_number_type type;
} layout;

static bool parse_number_format(const char *format, py_number_type *out) {
    static const char codes[] = "csilCSILefg";
    static const uint8_t sizes[] = {1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8};
    /* An empty array often has the null type. Any value of that type is refused as a null. */
    if (strcmp(format, "n") == 0) format = "L";
    const char *code = format[0] && !format[1] ? strchr(codes, format[0]) : NULL;
    if (!code) return false;
    out->kind = code < codes + 4 ? PY_SIGNED : code < codes + 8 ? PY_UNSIGNED : PY_FLOAT;
    out->size = sizes[code - codes];
    return true;
}

static bool parse_layout(const py_numbers *numbers, const struct ArrowSchema *schema, layout *out) {
    *out = (layout){.nesting = FLAT};
    if (strncmp(schema->format, "+w:", 3) == 0) {
        out->nesting = FIXED_SIZE_LIST;
        out->list_size = strtoll(schema->format + 3, NULL, 10);
    } else if (strcmp(schema->format, "+l") == 0) {
        out->nesting = LIST;
    } else if (strcmp(schema->format, "+L") == 0) {
        out->nesting = LARGE_LIST;
    }
    const struct ArrowSchema *leaf = out->nesting == FLAT ? schema : schema->children[0];
    if (!leaf->dictionary && parse_number_format(leaf->format, &out->type)) return true;
    PyErr_Format(PyExc_TypeError, "%s must be %s, not Arrow data of the format '%s'", numbers->name,
                 numbers->real ? "numbers" : "integers",
                 leaf->dictionary ? "dictionary" : leaf->format);
    return false;
}

static bool require_values(const py_numbers *numbers, const struct ArrowArray *array, int64_t start,
                           int64_t count) {
    bool null_type = array->n_buffers < 2 && array->n_children == 0;
    const uint8_t *validity = null_type || array->null_count == 0 ? NULL : array->buffers[0];
    bool has_null = null_type && count > 0;
    for (int64_t i = array->offset + start; validity && i < array->offset + start + count; i++)
        has_null |= !(validity[i / 8] >> (i % 8) & 1);
    return !has_null || py_invalid("%s must not hold a null", numbers->name);
}

static bool add_values(py_numbers *numbers, py_number_type type, const struct ArrowArray *array,
                       int64_t start, int64_t count) {
    if (count == 0) return true;
    if (!require_values(numbers, array, start, count)) return false;
    const char *values = array->buffers[1];
    return py_numbers_add_packed(
        numbers, type, values + (size_t)(array->offset + start) * type.size, (size_t)count);
}

static int64_t list_start(const layout *shape, const struct ArrowArray *array, int64_t row) {
    row += array->offset;
    if (shape->nesting == FIXED_SIZE_LIST) return row * shape->list_size;
    return shape->nesting == LIST ? ((const int32_t *)array->buffers[1])[row]
                                  : ((const int64_t *)array->buffers[1])[row];
}

static bool add_array(py_numbers *numbers, const layout *shape, const struct ArrowArray *array) {
    if (shape->nesting == FLAT) return add_values(numbers, shape->type, array, 0, array->length);
    if (!require_values(numbers, array, 0, array->length)) return false;
    for (int64_t row = 0; row < array->length; row++) {
        int64_t start = list_start(shape, array, row);
        int64_t count = list_start(shape, array, row + 1) - start;
        if (!add_values(numbers, shape->type, array->children[0], start, count) ||
            !py_numbers_end_vector(numbers, (size_t)count))
            return false;
    }
    return true;
}

static int dimensions_of(const layout *shape) { return shape->nesting == FLAT ? 1 : 2; }

int py_numbers_add_arrow_array(py_numbers *numbers, PyObject *object) {
    PyObject *pair = PyObject_CallMethod(object, "__arrow_c_array__", NULL);
    if (!pair) return -1;
    PyObject *second = PyTuple_GetItem(pair, 1);
    const struct ArrowArray *array = second ? PyCapsule_GetPointer(second, ARRAY_CAPSULE) : NULL;
    const struct ArrowSchema *schema =
        array ? PyCapsule_GetPointer(PyTuple_GetItem(pair, 0), SCHEMA_CAPSULE) : NULL;
    layout shape;
    bool added =
        schema && parse_layout(numbers, schema, &shape) && add_array(numbers, &shape, array);
    Py_DECREF(pair);
    return added ? dimensions_of(&shape) : -1;
}

static int add_stream(py_numbers *numbers, struct ArrowArrayStream *stream) {
    struct ArrowSchema schema;
    if (stream->get_schema(stream, &schema) != 0) {
        py_raise_stream_error(stream, numbers->name);
        return -1;
    }
    layout shape;
    bool added = parse_layout(numbers, &schema, &shape);
    schema.release(&schema);
    while (added) {
        struct ArrowArray array;
        if (stream->get_next(stream, &array) != 0) {
            py_raise_stream_error(stream, numbers->name);
            return -1;
        }
        if (!array.release) return dimensions_of(&shape);
        added = add_array(numbers, &shape, &array);
        array.release(&array);
    }
    return -1;
}

int py_numbers_add_arrow_stream(py_numbers *numbers, PyObject *object) {
    PyObject *capsule = PyObject_CallMethod(object, "__arrow_c_stream__", NULL);
    if (!capsule) return -1;
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, STREAM_CAPSULE);
    int dimensions = stream ? add_stream(numbers, stream) : -1;
    Py_DECREF(capsule);
    return dimensions;
}
