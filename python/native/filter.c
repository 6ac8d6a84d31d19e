/* Filters as trees. Python writes one in plain values, which costs it no call for each node:
 *
 *   None, a bool, an int, a float, a str or bytes     that literal
 *   ("decimal", digits)   ("date", days)   ("cast", tree, type)   ("column", name, field, ...)
 *   ("time" or "duration" or "timestamp" or "instant", ticks, digits of the unit)
 *   (function or operator, tree, ...)                 see pennon_expr_call()
 *
 * The functions that return a tree have raised an exception if it is NULL. */
#include "native.h"

#define FILTER_CAPSULE "pennon.filter"

static pennon_expr *build(PyObject *tree);

/* The call that gives `status` has set *made and `error` by the time that they are read. */
static pennon_expr *checked(pennon_status status, pennon_expr *const *made,
                            const pennon_error *error) {
    if (status != PENNON_OK) py_raise(error);
    return status == PENNON_OK ? *made : NULL;
}

#define MAKE(function, ...) checked(function(__VA_ARGS__, &made, &error), &made, &error)

static pennon_expr *build_integer(PyObject *value) {
    pennon_expr *made;
    pennon_error error;
    int overflow = 0;
    long long number = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (!overflow) return MAKE(pennon_expr_int, number);
    PyObject *text = PyObject_Str(value);
    const char *digits = text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
    made = digits ? MAKE(pennon_expr_decimal, digits) : NULL;
    Py_XDECREF(text);
    return made;
}

static pennon_expr *build_literal(PyObject *value) {
    pennon_expr *made;
    pennon_error error;
    if (value == Py_None) return checked(pennon_expr_null(&made, &error), &made, &error);
    if (PyBool_Check(value)) return MAKE(pennon_expr_bool, value == Py_True);
    if (PyLong_Check(value)) return build_integer(value);
    if (PyFloat_Check(value)) return MAKE(pennon_expr_double, PyFloat_AsDouble(value));
    const char *bytes = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_Parse(value, "s#", &bytes, &size)) return NULL;
    return PyUnicode_Check(value) ? MAKE(pennon_expr_string, bytes, (size_t)size)
                                  : MAKE(pennon_expr_binary, bytes, (size_t)size);
}

static pennon_expr *build_decimal(PyObject *node) {
    pennon_expr *made;
    pennon_error error;
    const char *name, *digits;
    return PyArg_ParseTuple(node, "ss", &name, &digits) ? MAKE(pennon_expr_decimal, digits) : NULL;
}

static pennon_expr *build_date(PyObject *node) {
    pennon_expr *made;
    pennon_error error;
    const char *name;
    int days = 0;
    return PyArg_ParseTuple(node, "si", &name, &days) ? MAKE(pennon_expr_date, days) : NULL;
}

static pennon_expr *build_ticks(PyObject *node) {
    pennon_expr *made;
    pennon_error error;
    const char *name;
    long long ticks = 0;
    int digits = 0;
    if (!PyArg_ParseTuple(node, "sLi", &name, &ticks, &digits)) return NULL;
    const pennon_time_unit unit = (pennon_time_unit)digits;
    if (strcmp(name, "time") == 0) return MAKE(pennon_expr_time, ticks, unit);
    if (strcmp(name, "duration") == 0) return MAKE(pennon_expr_duration, ticks, unit);
    return MAKE(pennon_expr_timestamp, ticks, unit, strcmp(name, "instant") == 0);
}

static pennon_expr *build_cast(PyObject *node) {
    pennon_expr *made;
    pennon_error error;
    const char *name, *type;
    PyObject *operand;
    pennon_expr *value =
        PyArg_ParseTuple(node, "sOs", &name, &operand, &type) ? build(operand) : NULL;
    made = value ? MAKE(pennon_expr_cast, value, type, false) : NULL;
    pennon_expr_close(value);
    return made;
}

static pennon_expr *build_column(PyObject *node) {
    pennon_expr *made;
    pennon_error error;
    py_names parts = {0};
    made = py_read_names(node, "a column", &parts)
               ? MAKE(pennon_expr_column, parts.items + 1, parts.count - 1)
               : NULL;
    py_names_release(&parts);
    return made;
}

static pennon_expr *build_call(const char *name, PyObject *node) {
    pennon_expr *made;
    pennon_error error;
    const Py_ssize_t count = PyTuple_Size(node) - 1;
    pennon_expr **operands = PyMem_Calloc((size_t)count + 1, sizeof *operands);
    if (!operands) return (pennon_expr *)PyErr_NoMemory();
    Py_ssize_t built = 0;
    while (built < count && (operands[built] = build(PyTuple_GetItem(node, built + 1)))) built++;
    made = built == count
               ? MAKE(pennon_expr_call, name, (const pennon_expr *const *)operands, (size_t)count)
               : NULL;
    while (built) pennon_expr_close(operands[--built]);
    PyMem_Free(operands);
    return made;
}

static pennon_expr *build_node(PyObject *node) {
    static const struct {
        const char *name;
        pennon_expr *(*build)(PyObject *node);
    } FORMS[] = {{"column", build_column}, {"decimal", build_decimal}, {"date", build_date},
                 {"time", build_ticks},    {"duration", build_ticks},  {"timestamp", build_ticks},
                 {"instant", build_ticks}, {"cast", build_cast}};
    PyObject *first = PyTuple_GetItem(node, 0);
    const char *name = first ? PyUnicode_AsUTF8AndSize(first, NULL) : NULL;
    if (!name) return NULL;
    for (size_t i = 0; i < sizeof FORMS / sizeof *FORMS; i++) {
        if (strcmp(name, FORMS[i].name) == 0) return FORMS[i].build(node);
    }
    return build_call(name, node);
}

static pennon_expr *build(PyObject *tree) {
    if (!PyTuple_Check(tree)) return build_literal(tree);
    if (Py_EnterRecursiveCall(" in a filter")) return NULL;
    pennon_expr *made = build_node(tree);
    Py_LeaveRecursiveCall();
    return made;
}

static void destroy_filter(PyObject *capsule) {
    pennon_expr_close(PyCapsule_GetPointer(capsule, FILTER_CAPSULE));
}

static PyObject *adopt_filter(pennon_expr *filter) {
    PyObject *capsule = PyCapsule_New(filter, FILTER_CAPSULE, destroy_filter);
    if (!capsule) pennon_expr_close(filter);
    return capsule;
}

bool py_read_filter(PyObject *object, const char *name, const char **sql,
                    const pennon_expr **tree) {
    if (!PyCapsule_IsValid(object, FILTER_CAPSULE)) return py_read_text(object, name, sql);
    *tree = PyCapsule_GetPointer(object, FILTER_CAPSULE);
    return true;
}

static PyObject *build_filter(PyObject *Py_UNUSED(module), PyObject *tree) {
    pennon_expr *filter = build(tree);
    return filter ? adopt_filter(filter) : NULL;
}

static PyObject *plan_filter(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const pennon_plan *plan = PyCapsule_GetPointer(capsule, PLAN_CAPSULE);
    if (!plan) return NULL;
    pennon_expr *filter = pennon_plan_filter(plan);
    return filter ? adopt_filter(filter) : Py_NewRef(Py_None);
}

static PyObject *filter_sql(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const pennon_expr *filter = PyCapsule_GetPointer(capsule, FILTER_CAPSULE);
    if (!filter) return NULL;
    char *sql;
    pennon_error error;
    if (pennon_expr_to_sql(filter, &sql, &error) != PENNON_OK) return py_raise(&error);
    PyObject *text = PyUnicode_FromString(sql);
    pennon_free(sql);
    return text;
}

PyMethodDef py_filter_functions[] = {
    {"build_filter", build_filter, METH_O, NULL},
    {"plan_filter", plan_filter, METH_O, NULL},
    {"filter_sql", filter_sql, METH_O, NULL},
    {0},
};
