/* Schemas in and out, through the Arrow PyCapsule interface. */
#include "native.h"

bool py_read_schema(PyObject *object, py_schema *out) {
    if (object == Py_None) return true;
    if (!PyObject_HasAttrString(object, "__arrow_c_schema__"))
        return py_wrong_type("schema", "an Arrow schema, such as a pyarrow.Schema", object);
    out->owner = PyObject_CallMethod(object, "__arrow_c_schema__", NULL);
    if (!out->owner) return false;
    out->arrow = PyCapsule_GetPointer(out->owner, SCHEMA_CAPSULE);
    if (!out->arrow) return false;
    return out->arrow->release || py_invalid("the schema's capsule has already been consumed");
}

void py_schema_release(py_schema *schema) { Py_XDECREF(schema->owner); }

static void destroy_schema(PyObject *capsule) {
    struct ArrowSchema *schema = PyCapsule_GetPointer(capsule, SCHEMA_CAPSULE);
    if (schema->release) schema->release(schema);
    PyMem_Free(schema);
}

PyObject *py_adopt_schema(struct ArrowSchema *schema) {
    struct ArrowSchema *moved = PyMem_Malloc(sizeof *moved);
    PyObject *capsule =
        moved ? PyCapsule_New(moved, SCHEMA_CAPSULE, destroy_schema) : PyErr_NoMemory();
    if (moved && capsule) {
        *moved = *schema;
    } else {
        schema->release(schema);
        PyMem_Free(moved);
    }
    return capsule;
}

static PyObject *schema_names(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const struct ArrowSchema *schema = PyCapsule_GetPointer(capsule, SCHEMA_CAPSULE);
    if (!schema) return NULL;
    PyObject *names = PyList_New((Py_ssize_t)schema->n_children);
    for (Py_ssize_t i = 0; names && i < schema->n_children; i++) {
        PyObject *name = PyUnicode_FromString(schema->children[i]->name);
        if (!name || PyList_SetItem(names, i, name) < 0) Py_CLEAR(names);
    }
    return names;
}

static PyObject *schema_types(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const struct ArrowSchema *schema = PyCapsule_GetPointer(capsule, SCHEMA_CAPSULE);
    if (!schema) return NULL;
    PyObject *types = PyList_New((Py_ssize_t)schema->n_children);
    for (Py_ssize_t i = 0; types && i < schema->n_children; i++) {
        char *text;
        pennon_error error;
        const pennon_status status = pennon_type_name(schema->children[i], &text, &error);
        PyObject *type = status == PENNON_OK ? py_adopt_text(text) : py_raise(&error);
        if (!type || PyList_SetItem(types, i, type) < 0) Py_CLEAR(types);
    }
    return types;
}

static PyObject *schema_to_json(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const struct ArrowSchema *schema = PyCapsule_GetPointer(capsule, SCHEMA_CAPSULE);
    if (!schema) return NULL;
    char *json = NULL;
    pennon_error error;
    if (pennon_schema_to_json(schema, &json, &error) != PENNON_OK) return py_raise(&error);
    return py_adopt_text(json);
}

static PyObject *schema_from_json(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *json = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(arguments, "s#:from_json", &json, &size)) return NULL;
    struct ArrowSchema schema;
    pennon_error error;
    if (pennon_schema_from_json(json, (size_t)size, &schema, &error) != PENNON_OK)
        return py_raise(&error);
    return py_adopt_schema(&schema);
}

PyMethodDef py_schema_functions[] = {
    {"schema_names", schema_names, METH_O, NULL},
    {"schema_types", schema_types, METH_O, NULL},
    {"schema_to_json", schema_to_json, METH_O, NULL},
    {"schema_from_json", schema_from_json, METH_VARARGS, NULL},
    {0},
};
