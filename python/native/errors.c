/* Failures as the exceptions of pennon._errors. */
#include "native.h"

#include <stdarg.h>

static PyObject *decode_message(const char *message) {
    return PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "backslashreplace");
}

/* Takes over `message`, which is NULL if making it failed. */
static void raise_status(pennon_status status, pennon_reason reason, PyObject *message) {
    if (!message) return;
    PyObject *errors = PyImport_ImportModule("pennon._errors");
    if (errors) {
        PyObject *exception =
            PyObject_CallMethod(errors, "from_status", "ssO", pennon_status_name(status),
                                pennon_reason_name(reason), message);
        if (exception) PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
        Py_XDECREF(exception);
        Py_DECREF(errors);
    }
    Py_DECREF(message);
}

PyObject *py_raise(const pennon_error *error) {
    if (!py_raise_interruption())
        raise_status(error->status, error->reason, decode_message(error->message));
    return NULL;
}

PyObject *py_raise_stream_error(struct ArrowArrayStream *stream, const char *what) {
    const char *cause = stream->get_last_error(stream);
    if (!py_raise_interruption())
        raise_status(PENNON_STORAGE, PENNON_REASON_NONE,
                     PyUnicode_FromFormat("reading %s: %s", what, cause ? cause : "failed"));
    return NULL;
}

bool py_invalid(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    PyObject *message = PyUnicode_FromFormatV(format, arguments);
    va_end(arguments);
    raise_status(PENNON_INVALID_ARGUMENT, PENNON_REASON_NONE, message);
    return false;
}

bool py_wrong_type(const char *name, const char *expected, PyObject *found) {
    PyObject *type = PyObject_GetAttrString((PyObject *)Py_TYPE(found), "__name__");
    if (type) PyErr_Format(PyExc_TypeError, "%s must be %s, not %S", name, expected, type);
    Py_XDECREF(type);
    return false;
}
