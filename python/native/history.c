/* Moving through a table's versions, and naming them. */
#include "native.h"

typedef pennon_status move_fn(pennon_dataset *, pennon_dataset **, pennon_error *);
typedef pennon_status delete_fn(pennon_dataset *, const char *, pennon_error *);

static PyObject *move_with(move_fn *move, PyObject *capsule) {
    pennon_dataset *dataset = PyCapsule_GetPointer(capsule, DATASET_CAPSULE), *moved;
    if (!dataset) return NULL;
    pennon_status status;
    pennon_error error;
    WITHOUT_GIL(status = move(dataset, &moved, &error));
    return status == PENNON_OK ? py_adopt_dataset(moved) : py_raise(&error);
}

static PyObject *restore(PyObject *Py_UNUSED(module), PyObject *capsule) {
    return move_with(pennon_dataset_restore, capsule);
}

static PyObject *refresh(PyObject *Py_UNUSED(module), PyObject *capsule) {
    return move_with(pennon_dataset_refresh, capsule);
}

/* The arguments are a dataset, a name and perhaps a flag. */
typedef struct naming {
    pennon_dataset *dataset;
    const char *name;
    int flag;
} naming;

static bool read_naming(PyObject *arguments, naming *out) {
    PyObject *capsule, *name;
    *out = (naming){0};
    if (!PyArg_ParseTuple(arguments, "OO|p", &capsule, &name, &out->flag)) return false;
    if (name == Py_None) return py_wrong_type("name", "a str", name);
    out->dataset = PyCapsule_GetPointer(capsule, DATASET_CAPSULE);
    return out->dataset && py_read_text(name, "name", &out->name);
}

static PyObject *create_tag(PyObject *Py_UNUSED(module), PyObject *arguments) {
    naming given;
    if (!read_naming(arguments, &given)) return NULL;
    pennon_status status;
    pennon_error error;
    WITHOUT_GIL(status = pennon_dataset_create_tag(given.dataset, given.name, given.flag, &error));
    return status == PENNON_OK ? Py_NewRef(Py_None) : py_raise(&error);
}

static PyObject *create_branch(PyObject *Py_UNUSED(module), PyObject *arguments) {
    naming given;
    if (!read_naming(arguments, &given)) return NULL;
    pennon_dataset *branch;
    pennon_status status;
    pennon_error error;
    WITHOUT_GIL(status = pennon_dataset_create_branch(given.dataset, given.name, &branch, &error));
    return status == PENNON_OK ? py_adopt_dataset(branch) : py_raise(&error);
}

static PyObject *delete_with(delete_fn *delete_ref, PyObject *arguments) {
    naming given;
    if (!read_naming(arguments, &given)) return NULL;
    pennon_status status;
    pennon_error error;
    WITHOUT_GIL(status = delete_ref(given.dataset, given.name, &error));
    return status == PENNON_OK ? Py_NewRef(Py_None) : py_raise(&error);
}

static PyObject *delete_tag(PyObject *Py_UNUSED(module), PyObject *arguments) {
    return delete_with(pennon_dataset_delete_tag, arguments);
}

static PyObject *delete_branch(PyObject *Py_UNUSED(module), PyObject *arguments) {
    return delete_with(pennon_dataset_delete_branch, arguments);
}

PyMethodDef py_history_functions[] = {
    {"restore", restore, METH_O, NULL},
    {"refresh", refresh, METH_O, NULL},
    {"create_tag", create_tag, METH_VARARGS, NULL},
    {"delete_tag", delete_tag, METH_VARARGS, NULL},
    {"create_branch", create_branch, METH_VARARGS, NULL},
    {"delete_branch", delete_branch, METH_VARARGS, NULL},
    {0},
};
