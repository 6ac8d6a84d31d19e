/* Making plans, and what can be asked of one without running it. */
#include "numbers.h"

static void destroy_plan(PyObject *capsule) {
    pennon_plan_close(PyCapsule_GetPointer(capsule, PLAN_CAPSULE));
}

PyObject *py_adopt_plan(const py_planned *made) {
    if (made->status != PENNON_OK) return py_raise(&made->error);
    PyObject *capsule = PyCapsule_New(made->plan, PLAN_CAPSULE, destroy_plan);
    if (!capsule) pennon_plan_close(made->plan);
    return capsule;
}

/* From None, or the pair that pennon.text._arguments() makes. */
static bool read_text_query(PyObject *pair, const char *name, const char **words,
                            const char **json) {
    PyObject *first, *second;
    if (pair == Py_None) return true;
    return PyArg_UnpackTuple(pair, name, 2, 2, &first, &second) &&
           py_read_text(first, name, words) && py_read_text(second, name, json);
}

static PyObject *plan_scan(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *tuple, *filter, *limit, *offset, *full_text, *use_index, *order_by = Py_None;
    if (!PyArg_UnpackTuple(arguments, "scan", 6, 7, &tuple, &filter, &limit, &offset, &full_text,
                           &use_index, &order_by))
        return NULL;
    pennon_scan_options options = PENNON_SCAN_OPTIONS_INIT;
    options.has_limit = limit != Py_None;
    options.no_index = use_index == Py_False;
    py_request common = {0};
    py_names order = {0};
    PyObject *result = NULL;
    if (py_read_request(tuple, &common) && py_read_names(order_by, "order_by", &order) &&
        py_read_filter(filter, "filter", &options.filter, &options.filter_expr) &&
        py_read_count(limit, "limit", 0, &options.limit) &&
        py_read_count(offset, "offset", 0, &options.offset) &&
        read_text_query(full_text, "full_text_query", &options.full_text_query,
                        &options.text_query_json)) {
        SET_REQUEST(options, common);
        SET_VALUES(options, common);
        options.order_by = order.items;
        options.order_by_count = order.count;
        py_planned made;
        WITHOUT_GIL(made.status =
                        pennon_plan_scan(common.dataset, &options, &made.plan, &made.error));
        result = py_adopt_plan(&made);
    }
    py_names_release(&order);
    py_request_release(&common);
    return result;
}

static PyObject *plan_take(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *tuple, *wanted, *by_row_id;
    if (!PyArg_UnpackTuple(arguments, "take", 3, 3, &tuple, &wanted, &by_row_id)) return NULL;
    pennon_take_options options = PENNON_TAKE_OPTIONS_INIT;
    options.by_row_id = by_row_id == Py_True;
    py_request common = {0};
    py_numbers rows = {0};
    PyObject *result = NULL;
    if (py_read_request(tuple, &common) &&
        py_read_rows(wanted, options.by_row_id ? "row_ids" : "positions", &rows)) {
        SET_REQUEST(options, common);
        SET_VALUES(options, common);
        options.rows = rows.items;
        options.row_count = rows.count;
        py_planned made;
        WITHOUT_GIL(made.status =
                        pennon_plan_take(common.dataset, &options, &made.plan, &made.error));
        result = py_adopt_plan(&made);
    }
    py_numbers_release(&rows);
    py_request_release(&common);
    return result;
}

static bool read_distance(PyObject *given, double *out, uint64_t *is_given) {
    *is_given = given != Py_None;
    if (*is_given) *out = PyFloat_AsDouble(given);
    return !PyErr_Occurred();
}

static bool read_tuning(PyObject *tuple, pennon_nearest_options *options) {
    PyObject *nprobes, *refine_factor, *ef, *lower, *upper;
    int use_index = 0, rescore = 0;
    if (!PyArg_ParseTuple(tuple, "pOOOp(OO)", &use_index, &nprobes, &refine_factor, &ef, &rescore,
                          &lower, &upper))
        return false;
    options->exact = !use_index;
    options->no_rescore = !rescore;
    return py_read_count(nprobes, "nprobes", 1, &options->nprobes) &&
           py_read_count(refine_factor, "refine_factor", 1, &options->refine_factor) &&
           py_read_count(ef, "ef", 1, &options->ef) &&
           read_distance(lower, &options->min_distance, &options->has_min_distance) &&
           read_distance(upper, &options->max_distance, &options->has_max_distance);
}

static PyObject *plan_nearest(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *tuple, *column, *query, *k, *metric, *prefilter, *postfilter, *full_text, *tuning;
    PyObject *offset, *text_column;
    if (!PyArg_UnpackTuple(arguments, "nearest", 11, 11, &tuple, &column, &query, &k, &metric,
                           &prefilter, &postfilter, &full_text, &tuning, &offset, &text_column))
        return NULL;
    pennon_nearest_options options = PENNON_NEAREST_OPTIONS_INIT;
    py_request common = {0};
    py_numbers vectors = {0};
    PyObject *result = NULL;
    options.has_offset = offset != Py_None;
    if (py_read_request(tuple, &common) &&
        py_read_text(column, "vector_column", &options.vector_column) &&
        py_read_vectors(query, "query", &vectors) && py_read_count(k, "k", 1, &options.k) &&
        py_read_count(offset, "offset", 0, &options.offset) && read_tuning(tuning, &options) &&
        py_read_text(metric, "metric", &options.metric) &&
        py_read_filter(prefilter, "prefilter", &options.prefilter, &options.prefilter_expr) &&
        py_read_text(postfilter, "postfilter", &options.postfilter) &&
        read_text_query(full_text, "full_text_query", &options.full_text_query,
                        &options.text_query_json) &&
        py_read_text(text_column, "text_column", &options.text_column)) {
        SET_REQUEST(options, common);
        options.values = common.values.items;
        options.query = vectors.items;
        options.query_count = vectors.vectors;
        options.dimension = vectors.vectors ? vectors.width : vectors.count;
        py_planned made;
        WITHOUT_GIL(made.status =
                        pennon_plan_nearest(common.dataset, &options, &made.plan, &made.error));
        result = py_adopt_plan(&made);
    }
    py_numbers_release(&vectors);
    py_request_release(&common);
    return result;
}

static PyObject *plan_search(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *tuple, *text, *column, *k, *offset, *prefilter, *postfilter;
    if (!PyArg_UnpackTuple(arguments, "search", 7, 7, &tuple, &text, &column, &k, &offset,
                           &prefilter, &postfilter))
        return NULL;
    pennon_search_options options = PENNON_SEARCH_OPTIONS_INIT;
    py_request common = {0};
    PyObject *result = NULL;
    if (py_read_request(tuple, &common) &&
        read_text_query(text, "text", &options.full_text_query, &options.text_query_json) &&
        py_read_text(column, "column", &options.text_column) &&
        py_read_count(k, "k", 1, &options.k) &&
        py_read_count(offset, "offset", 0, &options.offset) &&
        py_read_filter(prefilter, "prefilter", &options.prefilter, &options.prefilter_expr) &&
        py_read_filter(postfilter, "postfilter", &options.postfilter, &options.postfilter_expr)) {
        SET_REQUEST(options, common);
        options.values = common.values.items;
        if (k == Py_None) options.k = UINT64_MAX;
        py_planned made;
        WITHOUT_GIL(made.status =
                        pennon_plan_search(common.dataset, &options, &made.plan, &made.error));
        result = py_adopt_plan(&made);
    }
    py_request_release(&common);
    return result;
}

static PyObject *read_vectors(PyObject *Py_UNUSED(module), PyObject *query) {
    py_numbers vectors = {0};
    PyObject *result = NULL;
    if (py_read_vectors(query, "query", &vectors))
        result = Py_BuildValue("y#n", vectors.count ? vectors.items : "",
                               (Py_ssize_t)(vectors.count * sizeof(double)),
                               (Py_ssize_t)vectors.vectors);
    py_numbers_release(&vectors);
    return result;
}

static PyObject *plan_aggregate(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *wanted, *filter;
    int use_index = 0;
    if (!PyArg_ParseTuple(arguments, "OOOp", &capsule, &wanted, &filter, &use_index)) return NULL;
    pennon_dataset *dataset = PyCapsule_GetPointer(capsule, DATASET_CAPSULE);
    pennon_aggregate_options options = PENNON_AGGREGATE_OPTIONS_INIT;
    options.no_index = !use_index;
    py_names values = {0};
    PyObject *result = NULL;
    if (dataset && py_read_names(wanted, "values", &values) &&
        py_read_filter(filter, "filter", &options.filter, &options.filter_expr)) {
        options.values = values.items;
        options.value_count = values.count;
        py_planned made;
        WITHOUT_GIL(made.status =
                        pennon_plan_aggregate(dataset, &options, &made.plan, &made.error));
        result = py_adopt_plan(&made);
    }
    py_names_release(&values);
    return result;
}

static PyObject *narrow(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *wanted, *shape, *filter, *limit, *offset = Py_None;
    if (!PyArg_UnpackTuple(arguments, "narrow", 5, 6, &capsule, &wanted, &shape, &filter, &limit,
                           &offset))
        return NULL;
    pennon_plan *plan = PyCapsule_GetPointer(capsule, PLAN_CAPSULE);
    pennon_narrow_options options = PENNON_NARROW_OPTIONS_INIT;
    options.has_limit = limit != Py_None;
    py_names columns = {0};
    py_schema schema = {0};
    PyObject *result = NULL;
    if (plan && py_read_names(wanted, "columns", &columns) && py_read_schema(shape, &schema) &&
        py_read_filter(filter, "filter", &options.filter, &options.filter_expr) &&
        py_read_count(limit, "limit", 0, &options.limit) &&
        py_read_count(offset, "offset", 0, &options.offset)) {
        options.columns = columns.items;
        options.column_count = columns.count;
        options.schema = schema.arrow;
        py_planned made;
        WITHOUT_GIL(made.status = pennon_plan_narrow(plan, &options, &made.plan, &made.error));
        result = py_adopt_plan(&made);
    }
    py_names_release(&columns);
    py_schema_release(&schema);
    return result;
}

static PyObject *describe_plan(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const pennon_plan *plan = PyCapsule_GetPointer(capsule, PLAN_CAPSULE);
    if (!plan) return NULL;
    pennon_plan_info info = PENNON_PLAN_INFO_INIT;
    pennon_plan_describe(plan, &info);
    return Py_BuildValue(
        "NNNNNN", PyBool_FromLong(info.takes_filter != 0), PyBool_FromLong(info.is_divisible != 0),
        PyBool_FromLong(info.has_split_schema != 0), PyBool_FromLong(info.has_given_splits != 0),
        PyBool_FromLong(info.takes_offset != 0),
        info.most_rows == UINT64_MAX ? Py_NewRef(Py_None)
                                     : PyLong_FromUnsignedLongLong(info.most_rows));
}

static PyObject *split(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *count, *bytes;
    int whole_fragments = 0;
    if (!PyArg_ParseTuple(arguments, "OOOp", &capsule, &count, &bytes, &whole_fragments))
        return NULL;
    pennon_plan *plan = PyCapsule_GetPointer(capsule, PLAN_CAPSULE);
    pennon_split_options options = PENNON_SPLIT_OPTIONS_INIT;
    options.whole_fragments = (uint64_t)whole_fragments;
    if (!plan || !py_read_count(count, "splits", 1, &options.count) ||
        !py_read_count(bytes, "split_bytes", 1, &options.bytes))
        return NULL;
    py_planned made;
    WITHOUT_GIL(made.status = pennon_plan_split(plan, &options, &made.plan, &made.error));
    return py_adopt_plan(&made);
}

static PyObject *split_count(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const pennon_plan *plan = PyCapsule_GetPointer(capsule, PLAN_CAPSULE);
    if (!plan) return NULL;
    uint64_t count = 0;
    pennon_status status;
    pennon_error error;
    WITHOUT_GIL(status = pennon_plan_split_count(plan, &count, &error));
    return status == PENNON_OK ? PyLong_FromUnsignedLongLong(count) : py_raise(&error);
}

static PyObject *list_ranges(const pennon_split_info *info) {
    PyObject *list = PyList_New((Py_ssize_t)info->range_count);
    for (size_t i = 0; list && i < info->range_count; i++) {
        const pennon_row_range *range = &info->ranges[i];
        PyObject *item = Py_BuildValue("{sKsKsK}", "id", (unsigned long long)range->fragment,
                                       "first", (unsigned long long)range->first, "count",
                                       (unsigned long long)range->count);
        if (!item || PyList_SetItem(list, (Py_ssize_t)i, item) < 0) Py_CLEAR(list);
    }
    return list;
}

/* It never waits, since split_count() has been called. */
static PyObject *describe_split(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule;
    unsigned long long index = 0;
    if (!PyArg_ParseTuple(arguments, "OK", &capsule, &index)) return NULL;
    const pennon_plan *plan = PyCapsule_GetPointer(capsule, PLAN_CAPSULE);
    if (!plan) return NULL;
    pennon_split_info info = PENNON_SPLIT_INFO_INIT;
    pennon_error error;
    if (pennon_plan_describe_split(plan, index, &info, &error) != PENNON_OK)
        return py_raise(&error);
    return Py_BuildValue("NKK", list_ranges(&info), (unsigned long long)info.estimated_rows,
                         (unsigned long long)info.estimated_bytes);
}

static PyObject *split_label(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *index;
    if (!PyArg_ParseTuple(arguments, "OO", &capsule, &index)) return NULL;
    const pennon_plan *plan = PyCapsule_GetPointer(capsule, PLAN_CAPSULE);
    uint64_t number = 0;
    if (!plan || !py_read_count(index, "split", 0, &number)) return NULL;
    pennon_split_label label;
    pennon_status status;
    pennon_error error;
    WITHOUT_GIL(status = pennon_plan_split_label(plan, number, &label, &error));
    return status == PENNON_OK ? PyUnicode_FromString(label.text) : py_raise(&error);
}

static PyObject *plan_from_json(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *json = NULL;
    Py_ssize_t size = 0;
    int is_trusted = 0;
    if (!PyArg_ParseTuple(arguments, "s#|p:from_json", &json, &size, &is_trusted)) return NULL;
    py_planned made;
    WITHOUT_GIL(made.status = pennon_plan_from_json(json, (size_t)size, &made.plan, &made.error));
    if (made.status == PENNON_OK && is_trusted) pennon_plan_trust(made.plan);
    return py_adopt_plan(&made);
}

static PyObject *plan_is_trusted(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const pennon_plan *plan = PyCapsule_GetPointer(capsule, PLAN_CAPSULE);
    return plan ? PyBool_FromLong(pennon_plan_is_trusted(plan)) : NULL;
}

static PyObject *plan_to_json(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule;
    int include_secrets = 0;
    if (!PyArg_ParseTuple(arguments, "Op", &capsule, &include_secrets)) return NULL;
    const pennon_plan *plan = PyCapsule_GetPointer(capsule, PLAN_CAPSULE);
    if (!plan) return NULL;
    char *json = NULL;
    pennon_status status;
    pennon_error error;
    WITHOUT_GIL(status = pennon_plan_to_json(plan, include_secrets, &json, &error));
    return status == PENNON_OK ? py_adopt_text(json) : py_raise(&error);
}

static PyObject *option_is_secret(PyObject *Py_UNUSED(module), PyObject *arguments) {
    pennon_option option;
    int is_of_catalog = 0;
    if (!PyArg_ParseTuple(arguments, "ssp", &option.key, &option.value, &is_of_catalog))
        return NULL;
    return PyBool_FromLong(pennon_option_is_secret(option, is_of_catalog));
}

static PyObject *explain(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const pennon_plan *plan = PyCapsule_GetPointer(capsule, PLAN_CAPSULE);
    if (!plan) return NULL;
    char *text = NULL;
    pennon_status status;
    pennon_error error;
    WITHOUT_GIL(status = pennon_plan_explain(plan, &text, &error));
    return status == PENNON_OK ? py_adopt_text(text) : py_raise(&error);
}

static PyObject *plan_schema(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const pennon_plan *plan = PyCapsule_GetPointer(capsule, PLAN_CAPSULE);
    if (!plan) return NULL;
    struct ArrowSchema schema;
    pennon_error error;
    if (pennon_plan_schema(plan, &schema, &error) != PENNON_OK) return py_raise(&error);
    return py_adopt_schema(&schema);
}

PyMethodDef py_plan_functions[] = {
    {"plan_scan", plan_scan, METH_VARARGS, NULL},
    {"plan_take", plan_take, METH_VARARGS, NULL},
    {"plan_nearest", plan_nearest, METH_VARARGS, NULL},
    {"plan_search", plan_search, METH_VARARGS, NULL},
    {"plan_aggregate", plan_aggregate, METH_VARARGS, NULL},
    {"read_vectors", read_vectors, METH_O, NULL},
    {"narrow", narrow, METH_VARARGS, NULL},
    {"describe_plan", describe_plan, METH_O, NULL},
    {"split", split, METH_VARARGS, NULL},
    {"split_count", split_count, METH_O, NULL},
    {"describe_split", describe_split, METH_VARARGS, NULL},
    {"split_label", split_label, METH_VARARGS, NULL},
    {"plan_from_json", plan_from_json, METH_VARARGS, NULL},
    {"plan_is_trusted", plan_is_trusted, METH_O, NULL},
    {"plan_to_json", plan_to_json, METH_VARARGS, NULL},
    {"option_is_secret", option_is_secret, METH_VARARGS, NULL},
    {"explain", explain, METH_O, NULL},
    {"plan_schema", plan_schema, METH_O, NULL},
    {0},
};
