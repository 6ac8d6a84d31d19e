/* Numbers from Python objects. An add_ function that returns int gives the number of dimensions of
 * what it added (0 for a lone number), or -1. */
#include "numbers.h"

#include <math.h>

enum { ITEM_SIZE = 8, MAX_DIMENSIONS = 2, NOT_PACKED = -2 };

static bool reserve(py_numbers *numbers, size_t more) {
    if (numbers->items && more <= numbers->capacity - numbers->count) return true;
    void *items = NULL;
    size_t capacity = numbers->count * 2 + more + 16;
    if (more < PY_SSIZE_T_MAX / ITEM_SIZE / 4)
        items = PyMem_Realloc(numbers->items, capacity * ITEM_SIZE);
    if (!items) {
        PyErr_NoMemory();
        return false;
    }
    numbers->items = items;
    numbers->capacity = capacity;
    return true;
}

void py_numbers_release(py_numbers *numbers) { PyMem_Free(numbers->items); }

static double half_to_double(uint16_t bits) {
    int exponent = (bits >> 10) & 31;
    int fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                 : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

#define CONVERT(from, expression)                               \
    for (size_t i = 0; i < count; i++) {                        \
        from value;                                             \
        memcpy(&value, bytes + i * sizeof value, sizeof value); \
        out[i] = expression;                                    \
    }                                                           \
    return

#define CONVERT_INTEGERS(to)                                             \
    switch (type.kind == PY_SIGNED ? -(int)type.size : (int)type.size) { \
    case -1: CONVERT(int8_t, (to)(int64_t)value);                        \
    case -2: CONVERT(int16_t, (to)value);                                \
    case -4: CONVERT(int32_t, (to)value);                                \
    case -8: CONVERT(int64_t, (to)value);                                \
    case 1: CONVERT(uint8_t, value);                                     \
    case 2: CONVERT(uint16_t, value);                                    \
    case 4: CONVERT(uint32_t, value);                                    \
    default: CONVERT(uint64_t, (to)value);                               \
    }

static void convert_to_integers(py_number_type type, const char *bytes, size_t count,
                                uint64_t *out) {
    CONVERT_INTEGERS(uint64_t)
}

static void convert_to_reals(py_number_type type, const char *bytes, size_t count, double *out) {
    if (type.kind != PY_FLOAT) CONVERT_INTEGERS(double)
    switch (type.size) {
    case 2: CONVERT(uint16_t, half_to_double(value));
    case 4: CONVERT(float, value);
    default: CONVERT(double, value);
    }
}

bool py_numbers_add_packed(py_numbers *numbers, py_number_type type, const char *bytes,
                           size_t count) {
    if (count == 0) return true;
    if (!reserve(numbers, count)) return false;
    if (numbers->real) {
        convert_to_reals(type, bytes, count, (double *)numbers->items + numbers->count);
    } else if (type.kind == PY_FLOAT) {
        PyErr_Format(PyExc_TypeError, "%s must be integers, not floats", numbers->name);
        return false;
    } else {
        uint64_t *rows = (uint64_t *)numbers->items + numbers->count;
        convert_to_integers(type, bytes, count, rows);
        for (size_t i = 0; type.kind == PY_SIGNED && i < count; i++)
            if ((int64_t)rows[i] < 0)
                return py_invalid("%s must be 0 or more, not %lld", numbers->name,
                                  (long long)rows[i]);
    }
    numbers->count += count;
    return true;
}

static bool wrong_shape(const py_numbers *numbers) {
    return py_invalid(numbers->real ? "%s must be a vector, or a list of vectors"
                                    : "%s must be a flat list of integers",
                      numbers->name);
}

bool py_numbers_end_vector(py_numbers *numbers, size_t width) {
    if (!numbers->real) return wrong_shape(numbers);
    if (numbers->vectors > 0 && width != numbers->width)
        return py_invalid("the vectors of %s differ in length: %zu and %zu", numbers->name,
                          numbers->width, width);
    numbers->width = width;
    numbers->vectors++;
    return true;
}

static bool wrong_item(const py_numbers *numbers, PyObject *item) {
    return py_wrong_type(numbers->name, numbers->real ? "numbers" : "integers", item);
}

static bool add_real(py_numbers *numbers, PyObject *item) {
    if (PyBool_Check(item) || !PyNumber_Check(item)) return wrong_item(numbers, item);
    double value = PyFloat_AsDouble(item);
    if (value == -1.0 && PyErr_Occurred()) return false;
    ((double *)numbers->items)[numbers->count++] = value;
    return true;
}

static bool add_integer(py_numbers *numbers, PyObject *item) {
    if (PyBool_Check(item) || !PyIndex_Check(item)) return wrong_item(numbers, item);
    PyObject *integer = PyNumber_Index(item);
    if (!integer) return false;
    unsigned long long value = PyLong_AsUnsignedLongLong(integer);
    Py_DECREF(integer);
    if (value == ULLONG_MAX && PyErr_Occurred()) {
        PyErr_Clear();
        return py_invalid("%s must be 0 or more and below 2**64, not %S", numbers->name, item);
    }
    ((uint64_t *)numbers->items)[numbers->count++] = value;
    return true;
}

static int add_number(py_numbers *numbers, PyObject *item) {
    if (!reserve(numbers, 1)) return -1;
    return (numbers->real ? add_real(numbers, item) : add_integer(numbers, item)) ? 0 : -1;
}

static int add_object(py_numbers *numbers, PyObject *object, int depth);

static int add_iterable(py_numbers *numbers, PyObject *object, int depth) {
    PyObject *iterator = PyObject_GetIter(object);
    if (!iterator) {
        if (!PyErr_ExceptionMatches(PyExc_TypeError)) return -1;
        PyErr_Clear();
        return add_number(numbers, object);
    }
    int dimensions = 0;
    bool valid = depth < MAX_DIMENSIONS || wrong_shape(numbers);
    for (PyObject *item; valid && (item = PyIter_Next(iterator));) {
        size_t start = numbers->count;
        int inner = add_object(numbers, item, depth + 1);
        Py_DECREF(item);
        if (inner < 0)
            valid = false;
        else if (inner >= MAX_DIMENSIONS || (dimensions > 0 && inner + 1 != dimensions))
            valid = wrong_shape(numbers);
        else if (inner == 1)
            valid = py_numbers_end_vector(numbers, numbers->count - start);
        dimensions = inner + 1;
    }
    Py_DECREF(iterator);
    if (!valid || PyErr_Occurred()) return -1;
    return dimensions > 0 ? dimensions : 1;
}

/* Reads a format of the struct module. Only native sizes and byte order are taken. */
static bool parse_format(const char *format, py_number_type *out) {
    static const char codes[] = "bhilqBHILQefd";
    static const uint8_t sizes[] = {1, 2, 4, sizeof(long), 8, 1, 2, 4, sizeof(long), 8, 2, 4, 8};
    const char *code = format[0] && !format[1] ? strchr(codes, format[0]) : NULL;
    if (!code) return false;
    out->kind = code < codes + 5 ? PY_SIGNED : code < codes + 10 ? PY_UNSIGNED : PY_FLOAT;
    out->size = sizes[code - codes];
    return true;
}

static int add_shaped(py_numbers *numbers, py_number_type type, PyObject *bytes, PyObject *shape) {
    Py_ssize_t dimensions = PyTuple_Size(shape);
    size_t count = (size_t)PyBytes_Size(bytes) / type.size;
    if (dimensions > MAX_DIMENSIONS) return wrong_shape(numbers) ? 0 : -1;
    if (!py_numbers_add_packed(numbers, type, PyBytes_AsString(bytes), count)) return -1;
    if (dimensions == 2) {
        size_t vectors = PyLong_AsSize_t(PyTuple_GetItem(shape, 0));
        for (size_t i = 0; count > 0 && i < vectors; i++)
            if (!py_numbers_end_vector(numbers, count / vectors)) return -1;
    }
    return (int)dimensions;
}

/* The stable ABI of 3.10 lacks the buffer protocol, so the bytes come through a memoryview. */
static int add_buffer(py_numbers *numbers, PyObject *object) {
    PyObject *view = PyMemoryView_FromObject(object);
    if (!view) {
        PyErr_Clear();
        return NOT_PACKED;
    }
    PyObject *format = PyObject_GetAttrString(view, "format");
    const char *text = format ? PyUnicode_AsUTF8AndSize(format, NULL) : NULL;
    py_number_type type;
    int dimensions = -1;
    if (text && (text[0] == '?' || text[0] == 'Z')) {
        PyErr_Format(PyExc_TypeError, "%s must be %s, not %s", numbers->name,
                     numbers->real ? "real numbers" : "integers",
                     text[0] == '?' ? "bool" : "complex");
    } else if (text && !parse_format(text, &type)) {
        dimensions = NOT_PACKED;
    } else if (text) {
        PyObject *shape = PyObject_GetAttrString(view, "shape");
        PyObject *bytes = shape ? PyBytes_FromObject(view) : NULL;
        if (bytes) dimensions = add_shaped(numbers, type, bytes, shape);
        Py_XDECREF(bytes);
        Py_XDECREF(shape);
    }
    Py_XDECREF(format);
    Py_DECREF(view);
    return dimensions;
}

/* Adds what a method of `object` returns, which has to be a number or a list. */
static int add_converted(py_numbers *numbers, PyObject *object, const char *method, int depth) {
    PyObject *plain = PyObject_CallMethod(object, method, NULL);
    if (!plain) return -1;
    int dimensions =
        PyList_Check(plain) ? add_iterable(numbers, plain, depth) : add_number(numbers, plain);
    Py_DECREF(plain);
    return dimensions;
}

static int add_object(py_numbers *numbers, PyObject *object, int depth) {
    if (PyLong_Check(object) || PyFloat_Check(object)) return add_number(numbers, object);
    if (PyList_Check(object) || PyTuple_Check(object)) return add_iterable(numbers, object, depth);
    /* These can be iterated over, but do not list numbers in an order. Bytes may be a vector. */
    if (PyUnicode_Check(object) || PyDict_Check(object) || PyAnySet_Check(object) ||
        (PyBytes_Check(object) && !numbers->real))
        return py_wrong_type(numbers->name, "a list or an array of numbers", object) ? 0 : -1;
    /* The buffer of a masked numpy array shows what is under the mask; its list has None there. */
    if (PyObject_HasAttrString(object, "filled"))
        return add_converted(numbers, object, "tolist", depth);

    int dimensions = add_buffer(numbers, object);
    if (dimensions != NOT_PACKED) return dimensions;
    if (PyObject_HasAttrString(object, "as_py")) /* a pyarrow scalar */
        return add_converted(numbers, object, "as_py", depth);
    if (PyObject_HasAttrString(object, "__arrow_c_array__"))
        return py_numbers_add_arrow_array(numbers, object);
    if (PyObject_HasAttrString(object, "__arrow_c_stream__")) {
        dimensions = py_numbers_add_arrow_stream(numbers, object);
        /* A pandas Series has the method, which fails where pyarrow is not installed. */
        if (dimensions >= 0 || !PyErr_ExceptionMatches(PyExc_ImportError)) return dimensions;
        PyErr_Clear();
    }
    return add_iterable(numbers, object, depth);
}

static bool read_numbers(PyObject *object, py_numbers *out) {
    int dimensions = add_object(out, object, 0);
    if (dimensions < 0) return false;
    if (dimensions == 0 || (dimensions == 2 && !out->real)) return wrong_shape(out);
    if (out->real && out->count == 0) return py_invalid("%s is empty", out->name);
    return reserve(out, 0); /* so that `items` is not NULL */
}

bool py_read_rows(PyObject *object, const char *name, py_numbers *out) {
    *out = (py_numbers){.name = name};
    return read_numbers(object, out);
}

bool py_read_vectors(PyObject *object, const char *name, py_numbers *out) {
    *out = (py_numbers){.name = name, .real = true};
    return read_numbers(object, out);
}
