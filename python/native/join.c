/* Making the plans of joins. */
#include "native.h"

/* What both joins have. Python passes it as (request, filter, use_index, keys, time, created). */
typedef struct rule {
    py_request request;
    const char *filter, *time, *created;
    const pennon_expr *filter_expr;
    int use_index;
    py_names keys;
} rule;

static bool read_rule(PyObject *tuple, rule *out) {
    PyObject *request, *filter, *keys, *time, *created;
    return PyArg_ParseTuple(tuple, "OOpOOO", &request, &filter, &out->use_index, &keys, &time,
                            &created) &&
           py_read_request(request, &out->request) &&
           py_read_filter(filter, "filter", &out->filter, &out->filter_expr) &&
           py_read_names(keys, "keys", &out->keys) && py_read_text(time, "time", &out->time) &&
           py_read_text(created, "created", &out->created);
}

static void release_rule(rule *common) {
    py_request_release(&common->request);
    py_names_release(&common->keys);
}

#define SET_RULE(options, common)                                                            \
    (SET_REQUEST(options, (common).request), (options).filter = (common).filter,             \
     (options).filter_expr = (common).filter_expr, (options).no_index = !(common).use_index, \
     (options).keys = (common).keys.items, (options).key_count = (common).keys.count,        \
     (options).time = (common).time, (options).created = (common).created)

/* None, or (seconds, nanoseconds). */
static bool read_time(PyObject *pair, pennon_time *out, uint64_t *is_given) {
    long long seconds = 0, nanoseconds = 0;
    *is_given = pair != Py_None;
    if (*is_given && !PyArg_ParseTuple(pair, "LL", &seconds, &nanoseconds)) return false;
    *out = (pennon_time){seconds, nanoseconds};
    return true;
}

/* Moves the stream out of its capsule. */
static bool take_stream(PyObject *capsule, struct ArrowArrayStream *out) {
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, STREAM_CAPSULE);
    if (!stream) return false;
    *out = *stream;
    stream->release = NULL;
    return true;
}

static PyObject *join_point_in_time(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *tuple, *capsule, *keys, *time, *ttl;
    int created_by_entity_time = 0;
    if (!PyArg_ParseTuple(arguments, "O!OOOOp", &PyTuple_Type, &tuple, &capsule, &keys, &time, &ttl,
                          &created_by_entity_time))
        return NULL;
    pennon_point_in_time_options options = PENNON_POINT_IN_TIME_OPTIONS_INIT;
    options.created_by_entity_time = (uint64_t)created_by_entity_time;
    rule common = {0};
    py_names entity_keys = {0};
    struct ArrowArrayStream entities;
    PyObject *result = NULL;
    if (read_rule(tuple, &common) && py_read_names(keys, "keys", &entity_keys) &&
        (!entity_keys.items || entity_keys.count == common.keys.count ||
         py_invalid("the table and the entities need as many keys")) &&
        py_read_text(time, "entity_time", &options.entity_time) &&
        read_time(ttl, &options.ttl, &options.has_ttl) && take_stream(capsule, &entities)) {
        SET_RULE(options, common);
        options.entity_keys = entity_keys.items;
        py_planned made;
        WITHOUT_GIL(made.status = pennon_join_point_in_time(common.request.dataset, &entities,
                                                            &options, &made.plan, &made.error));
        result = py_adopt_plan(&made);
    }
    py_names_release(&entity_keys);
    release_rule(&common);
    return result;
}

static PyObject *join_latest(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *tuple, *start, *end;
    if (!PyArg_ParseTuple(arguments, "O!OO", &PyTuple_Type, &tuple, &start, &end)) return NULL;
    pennon_latest_options options = PENNON_LATEST_OPTIONS_INIT;
    rule common = {0};
    PyObject *result = NULL;
    if (read_rule(tuple, &common) && read_time(start, &options.start, &options.has_start) &&
        read_time(end, &options.end, &options.has_end)) {
        SET_RULE(options, common);
        py_planned made;
        WITHOUT_GIL(made.status = pennon_join_latest(common.request.dataset, &options, &made.plan,
                                                     &made.error));
        result = py_adopt_plan(&made);
    }
    release_rule(&common);
    return result;
}

PyMethodDef py_join_functions[] = {
    {"join_point_in_time", join_point_in_time, METH_VARARGS, NULL},
    {"join_latest", join_latest, METH_VARARGS, NULL},
    {0},
};
