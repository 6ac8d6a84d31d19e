/* From a caller's options to a request that owns all that it points to. */
#include <float.h>
#include <math.h>

#include "api/plan.h"
#include "arrow/convert.h"
#include "arrow/import.h"
#include "base/utf8.h"
#include "exec/search/exact.h"
#include "expr/expr.h"
#include "table/blob.h"
#include "table/column_path.h"
#include "table/contract.h"

enum { DEFAULT_K = 10 };

/* What every request begins with. */
typedef struct common_options {
    const char *const *columns;
    uint64_t column_count;
    const struct ArrowSchema *schema;
    uint64_t batch_size;
} common_options;
#define COMMON_OPTIONS(of) \
    ((common_options){(of)->columns, (of)->column_count, (of)->schema, (of)->batch_size})

/* No table is larger, and a plan's JSON holds no more. */
static uint64_t capped(uint64_t count) { return pn_min(count, INT64_MAX); }

static pennon_status copy_name(pn_arena *arena, const char *name, const char **out,
                               pennon_error *error) {
    if (!name) return pn_invalid(error, "a column's name is NULL");
    if (!pn_is_utf8(pn_bytes_of(name)))
        return pn_invalid(error, "the name '%s' is not UTF-8", name);
    *out = pn_arena_strdup(arena, name);
    return *out ? PENNON_OK : pn_out_of_memory(error);
}

static pennon_status finish_name(pn_arena *arena, pn_text *name, const char **out,
                                 pennon_error *error) {
    *out = name->failed ? NULL : pn_arena_strdup(arena, pn_text_view(name));
    pn_text_release(name);
    return *out ? PENNON_OK : pn_out_of_memory(error);
}

/* A schema as this kind of request sees it. */
static pennon_status scope_of(pn_query *query, const pn_field *schema, pn_field *out,
                              pennon_error *error) {
    *out = *schema;
    return query->request.kind == PN_NEAREST ? pn_query_scope(query, schema, out, error)
                                             : PENNON_OK;
}

/* The shape that columns are chosen from and returned in; NULL for the table's own. */
static pennon_status find_shape(pn_query *query, const struct ArrowSchema *given,
                                const pn_field **out, pennon_error *error) {
    const pennon_dataset *dataset = query->dataset;
    *out = dataset->declared;
    if (!given) return PENNON_OK;
    pn_field offered, *shape = PN_NEW(&query->arena, pn_field, 1);
    if (!shape) return pn_out_of_memory(error);
    PN_TRY(pn_import_plain_schema(&query->arena, given, shape, error));
    PN_TRY(pn_blob_describe(&query->arena, shape, error));
    PN_TRY(scope_of(query, dataset->declared ? dataset->declared : query->pin.schema, &offered,
                    error));
    *out = shape;
    return pn_contract_check(dataset->snapshot, &offered, shape, error);
}

/* A search adds its columns at the end, unless they have been asked for. */
static void add_search_column(const char **names, size_t *count, const char *added) {
    for (size_t i = 0; i < *count; i++) {
        if (strcmp(names[i], added) == 0) return;
    }
    names[(*count)++] = added;
}

static pennon_status name_all(pn_query *query, const pn_field *schema, const char **names,
                              pennon_error *error) {
    const pn_request *request = &query->request;
    for (size_t i = 0; i < schema->type.child_count; i++) {
        const char *name = names[i] = schema->type.children[i].name;
        if (schema != query->pin.schema) continue;
        if (strcmp(name, PN_DISTANCE) == 0 ||
            (request->has_query_index && strcmp(name, PN_QUERY_INDEX) == 0))
            return pn_invalid(error,
                              "the table has a column '%s', as the search's result does; "
                              "name the other columns to return",
                              name);
        if (!strpbrk(name, ".`")) continue;
        pn_text quoted = {0};
        pn_column_print(name, &quoted);
        PN_TRY(finish_name(&query->arena, &quoted, &names[i], error));
    }
    return PENNON_OK;
}

/* Finds *name in the shape, and respells it as the shape does, which is how the table does. */
static pennon_status shape_column(pn_arena *arena, const pn_field *shape, size_t index,
                                  const char **name, pn_field *out, pennon_error *error) {
    pn_column_path path;
    PN_TRY(pn_column_find(shape, *name, index, &path, error));
    *out = pn_column_field(&path);
    if (path.depth > 1) out->name = *name;
    pn_text source = {0};
    pn_text_add(&source, path.fields[0]->name);
    for (size_t i = 1; i < path.depth; i++) pn_column_print(path.fields[i]->name, &source);
    return finish_name(arena, &source, name, error);
}

static pennon_status shape_columns(pn_query *query, const pn_field *shape, const char **names,
                                   size_t count, pennon_error *error) {
    pn_field scope, *fields = PN_NEW(&query->arena, pn_field, count + 1);
    if (!fields) return pn_out_of_memory(error);
    PN_TRY(scope_of(query, shape, &scope, error));
    for (size_t i = 0; i < count; i++)
        PN_TRY(shape_column(&query->arena, &scope, i, &names[i], &fields[i], error));
    fields[count] = *shape;
    fields[count].type = (pn_type){.id = PN_STRUCT, .child_count = count, .children = fields};
    query->request.selection.shape = &fields[count];
    return PENNON_OK;
}

static pennon_status read_common(pn_query *query, common_options options, pennon_error *error) {
    pn_request *request = &query->request;
    request->batch_rows = capped(options.batch_size);
    if (!options.columns && options.column_count)
        return pn_invalid(error, "column_count is set, but columns is NULL");
    const pn_field *shape;
    PN_TRY(find_shape(query, options.schema, &shape, error));
    if (!options.columns && !shape && request->kind != PN_NEAREST) return PENNON_OK;

    const pn_field *all = shape ? shape : query->pin.schema;
    size_t count = options.columns ? options.column_count : all->type.child_count;
    const char **names = PN_NEW(&query->arena, const char *, capped(count) + 2);
    if (!names) return pn_out_of_memory(error);
    if (!options.columns) PN_TRY(name_all(query, all, names, error));
    for (size_t i = 0; options.columns && i < count; i++)
        PN_TRY(copy_name(&query->arena, options.columns[i], &names[i], error));
    if (request->kind == PN_NEAREST) add_search_column(names, &count, PN_DISTANCE);
    if (request->has_query_index) add_search_column(names, &count, PN_QUERY_INDEX);
    request->selection = (pn_selection){.column_count = count, .columns = names};
    return shape ? shape_columns(query, shape, names, count, error) : PENNON_OK;
}

static pennon_status read_filter(const char *sql, const pennon_expr *tree, const pn_field *schema,
                                 pennon_expr **out, pennon_error *error) {
    if (sql && tree) return pn_invalid(error, "give a filter as text or as a tree, not both");
    if (!sql && !tree) return PENNON_OK;
    pennon_expr *parsed = NULL;
    if (sql) PN_TRY(pennon_expr_parse(sql, &parsed, error));
    pennon_status status = pn_expr_resolve(sql ? parsed : tree, schema, out, error);
    pennon_expr_close(parsed);
    return status;
}

static pennon_status read_scan(pn_query *query, const pennon_scan_options *options,
                               pennon_error *error) {
    pn_request *request = &query->request;
    if (options->full_text_query)
        return pn_unsupported(error, PENNON_REASON_FULL_TEXT_SEARCH,
                              "full-text search is not supported; a filter with LIKE or "
                              "regexp_match finds text, unranked");
    if (options->limit && !options->has_limit)
        return pn_invalid(error, "limit is set, but has_limit is not");
    request->no_index = options->no_index != 0;
    request->offset = capped(options->offset);
    if (options->has_limit) request->limit = capped(options->limit);
    PN_TRY(read_common(query, COMMON_OPTIONS(options), error));
    PN_TRY(read_filter(options->filter, options->filter_expr, query->pin.schema, &request->filter,
                       error));
    return pn_query_bind(query, error);
}

pennon_status pennon_plan_scan(pennon_dataset *dataset, const pennon_scan_options *options,
                               pennon_plan **out, pennon_error *error) {
    *out = NULL;
    pennon_scan_options scan;
    pn_query *query;
    PN_TRY(pn_options_read(options, &scan, sizeof scan, error));
    PN_TRY(pn_query_create(dataset, PN_SCAN, &query, error));
    return pn_plan_adopt(query, read_scan(query, &scan, error), out, error);
}

static pennon_status read_take(pn_query *query, const pennon_take_options *options,
                               pennon_error *error) {
    pn_request *request = &query->request;
    if (!options->rows && options->row_count)
        return pn_invalid(error, "row_count is set, but rows is NULL");
    uint64_t *rows = PN_NEW(&query->arena, uint64_t, options->row_count);
    if (!rows) return pn_out_of_memory(error);
    pn_copy(rows, options->rows, options->row_count * sizeof *rows);
    request->rows = rows;
    request->row_count = options->row_count;
    request->by_row_id = options->by_row_id != 0;
    PN_TRY(read_common(query, COMMON_OPTIONS(options), error));
    return pn_query_bind(query, error);
}

pennon_status pennon_plan_take(pennon_dataset *dataset, const pennon_take_options *options,
                               pennon_plan **out, pennon_error *error) {
    *out = NULL;
    pennon_take_options take;
    pn_query *query;
    PN_TRY(pn_options_read(options, &take, sizeof take, error));
    PN_TRY(pn_query_create(dataset, PN_TAKE, &query, error));
    return pn_plan_adopt(query, read_take(query, &take, error), out, error);
}

static pennon_status copy_queries(pn_query *query, const double *numbers, pennon_error *error) {
    pn_request *request = &query->request;
    size_t count = pn_times(request->query_count, request->dimension);
    double *copy = PN_NEW(&query->arena, double, count);
    if (!copy) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(numbers[i]))
            return pn_invalid(error, "number %zu of the query is %s; a query must be finite",
                              i % request->dimension + 1, isnan(numbers[i]) ? "NaN" : "infinite");
        copy[i] = numbers[i];
    }
    request->queries = copy;
    return PENNON_OK;
}

static pennon_status copy_row_as_query(pn_query *query, uint64_t position, pennon_error *error) {
    double *numbers;
    PN_TRY(pn_search_query_at(query->dataset->snapshot, &query->vectors, position, &numbers,
                              &query->request.dimension, error));
    pennon_status status = copy_queries(query, numbers, error);
    pn_free(numbers);
    return status;
}

/* Plain lists have only the length that was declared for them. */
static pennon_status check_declared_length(const pn_query *query, pennon_error *error) {
    const pn_request *request = &query->request;
    const pn_field *declared = query->dataset->declared;
    pn_column_path path;
    if (!declared || pn_column_find(declared, request->vector_column, 0, &path, NULL) != PENNON_OK)
        return PENNON_OK;
    const pn_type *type = &path.fields[path.depth - 1]->type;
    if (type->id != PN_FIXED_LIST || type->size == request->dimension) return PENNON_OK;
    return pn_invalid(
        error, "the query has %zu numbers, but column '%s' is declared with vectors of %" PRIu32,
        request->dimension, request->vector_column, type->size);
}

static pennon_status check_nearest(const pennon_nearest_options *options, pennon_error *error) {
    if (options->full_text_query)
        return pn_unsupported(error, PENNON_REASON_HYBRID_SEARCH,
                              "hybrid search is not supported, only the search by vector alone");
    if (!options->vector_column) return pn_invalid(error, "name the vector column to search");
    if (options->like_row && !options->has_like_row)
        return pn_invalid(error, "like_row is set, but has_like_row is not");
    if (options->has_like_row && (options->query || options->dimension || options->query_count))
        return pn_invalid(error, "give a query or a row to search from, not both");
    if (!options->has_like_row && (!options->query || !options->dimension))
        return pn_invalid(error, "the query is empty; give a vector, or a row to search from");
    if (options->query_count > INT32_MAX)
        return pn_unsupported(error, PENNON_REASON_LIMIT, "a search takes fewer than 2^31 queries");
    return PENNON_OK;
}

/* `open` is the infinity that bounds nothing. */
static pennon_status read_bound(const char *name, double bound, bool is_given, double open,
                                bool *has_bound, float *out, pennon_error *error) {
    if (bound != 0 && !is_given)
        return pn_invalid(error, "%s is set, but has_%s is not", name, name);
    *has_bound = is_given && bound != open;
    if (*has_bound && !(fabs(bound) <= FLT_MAX))
        return pn_invalid(error, "%s is %g, which is no distance", name, bound);
    if (*has_bound) *out = (float)bound;
    return PENNON_OK;
}

static pennon_status read_tuning(pn_request *request, const pennon_nearest_options *options,
                                 pennon_error *error) {
    if (options->no_rescore && options->refine_factor)
        return pn_invalid(error,
                          "refine_factor says how many rows to rescore, but rescoring is off");
    request->is_exact = options->exact != 0;
    request->tuning = (pn_tuning){capped(options->nprobes), capped(options->refine_factor),
                                  capped(options->ef), options->no_rescore != 0};
    pn_distance_range *range = &request->range;
    PN_TRY(read_bound("min_distance", options->min_distance, options->has_min_distance, -INFINITY,
                      &range->has_lower, &range->lower, error));
    PN_TRY(read_bound("max_distance", options->max_distance, options->has_max_distance, INFINITY,
                      &range->has_upper, &range->upper, error));
    if (range->has_lower && range->has_upper && range->lower > range->upper)
        return pn_invalid(error,
                          "the distance range starts at %g, after its end at %g; swap the two",
                          options->min_distance, options->max_distance);
    return PENNON_OK;
}

static pennon_status read_nearest(pn_query *query, const pennon_nearest_options *options,
                                  pennon_error *error) {
    pn_request *request = &query->request;
    PN_TRY(check_nearest(options, error));
    PN_TRY(read_tuning(request, options, error));
    request->k = options->k ? capped(options->k) : DEFAULT_K;
    request->dimension = options->dimension;
    request->query_count = pn_max(options->query_count, 1);
    request->has_query_index = options->query_count != 0;
    PN_TRY(copy_name(&query->arena, options->vector_column, &request->vector_column, error));
    if (options->metric) PN_TRY(copy_name(&query->arena, options->metric, &request->metric, error));
    PN_TRY(read_common(query, COMMON_OPTIONS(options), error));

    pn_field scope;
    PN_TRY(pn_query_scope(query, query->pin.schema, &scope, error));
    PN_TRY(read_filter(options->prefilter, options->prefilter_expr, query->pin.schema,
                       &request->filter, error));
    PN_TRY(read_filter(options->postfilter, options->postfilter_expr, &scope, &request->postfilter,
                       error));
    PN_TRY(pn_query_bind(query, error));
    PN_TRY(options->has_like_row ? copy_row_as_query(query, options->like_row, error)
                                 : copy_queries(query, options->query, error));
    return check_declared_length(query, error);
}

pennon_status pennon_plan_nearest(pennon_dataset *dataset, const pennon_nearest_options *options,
                                  pennon_plan **out, pennon_error *error) {
    *out = NULL;
    pennon_nearest_options nearest;
    pn_query *query;
    PN_TRY(pn_options_read(options, &nearest, sizeof nearest, error));
    PN_TRY(pn_query_create(dataset, PN_NEAREST, &query, error));
    return pn_plan_adopt(query, read_nearest(query, &nearest, error), out, error);
}
