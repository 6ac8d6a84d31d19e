/* A vector search: the k nearest rows to each query. A split outputs its own k nearest, with the
 * columns that the result and the postfilter need; the final step merges them. */
#include <float.h>
#include <math.h>

#include "arrow/convert.h"
#include "compute/prune.h"
#include "exec/operators/operator.h"
#include "exec/search/hit_rows.h"
#include "exec/search/index_search.h"
#include "plan/descriptor.h"
#include "plan/explain.h"
#include "plan/kind.h"
#include "plan/plan.h"
#include "plan/request.h"

#define DISTANCE "_distance"
#define QUERY_INDEX "query_index"
#define TIE_BREAKER "_rowid"

enum { DEFAULT_K = 10 };

typedef struct search {
    const char *column;
    const char *metric; /* NULL: an index's, or else the column's default */
    uint64_t k;
    size_t query_count, dimension;
    const double *queries;
    bool has_query_index;
    pn_distance_range range;
    bool is_exact;
    const char *index_name, *index_type; /* NULL until binding has chosen an index */
    pn_tuning tuning;
} search;

typedef struct bound_search {
    pn_field vectors; /* as pn_search.column */
    pn_metric metric;
    pn_vector_choice index; /* empty without a dataset */
} bound_search;

static void add_columns(pn_query *query) {
    static const pn_field ADDED[] = {
        {.name = DISTANCE, .id = PN_SCORE_FIELD, .nullable = true, .type.id = PN_FLOAT32},
        {.name = QUERY_INDEX, .id = PN_QUERY_FIELD, .type.id = PN_INT32},
    };
    const search *own = query->own;
    query->request.added =
        (pn_type){.id = PN_STRUCT, .child_count = 1 + own->has_query_index, .children = ADDED};
}

/* From a caller's options */

static pennon_status copy_queries(pn_query *query, const double *numbers, pennon_error *error) {
    search *own = query->own;
    size_t count = pn_times(own->query_count, own->dimension);
    double *copy = PN_NEW(&query->arena, double, count);
    if (!copy) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(numbers[i]))
            return pn_invalid(error, "number %zu of the query is %s; a query must be finite",
                              i % own->dimension + 1, isnan(numbers[i]) ? "NaN" : "infinite");
        copy[i] = numbers[i];
    }
    own->queries = copy;
    return PENNON_OK;
}

static pennon_status copy_row_as_query(pn_query *query, uint64_t position, pennon_error *error) {
    double *numbers;
    PN_TRY(pn_search_query_at(pn_query_snapshot(query),
                              &((const bound_search *)query->state)->vectors, position, &numbers,
                              &((search *)query->own)->dimension, error));
    pennon_status status = copy_queries(query, numbers, error);
    pn_free(numbers);
    return status;
}

/* Plain lists have only the length that was declared for them. */
static pennon_status check_declared_length(const pn_query *query, pennon_error *error) {
    const search *own = query->own;
    const pn_field *declared = query->dataset->declared;
    pn_column_path path;
    if (!declared || pn_column_find(declared, own->column, 0, &path, NULL) != PENNON_OK)
        return PENNON_OK;
    const pn_type *type = &path.fields[path.depth - 1]->type;
    if (type->id != PN_FIXED_LIST || type->size == own->dimension) return PENNON_OK;
    return pn_invalid(
        error, "the query has %zu numbers, but column '%s' is declared with vectors of %" PRIu32,
        own->dimension, own->column, type->size);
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

static pennon_status read_tuning(search *own, const pennon_nearest_options *options,
                                 pennon_error *error) {
    if (options->no_rescore && options->refine_factor)
        return pn_invalid(error,
                          "refine_factor says how many rows to rescore, but rescoring is off");
    own->is_exact = options->exact != 0;
    own->tuning = (pn_tuning){pn_capped(options->nprobes), pn_capped(options->refine_factor),
                              pn_capped(options->ef), options->no_rescore != 0};
    pn_distance_range *range = &own->range;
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

static pennon_status read_filters(pn_query *query, const pennon_nearest_options *options,
                                  pennon_error *error) {
    pn_request *request = &query->request;
    pn_field scope;
    PN_TRY(pn_query_scope(query, query->pin.schema, &scope, error));
    PN_TRY(pn_request_read_filter(options->prefilter, options->prefilter_expr, query->pin.schema,
                                  &request->filter, error));
    return pn_request_read_filter(options->postfilter, options->postfilter_expr, &scope,
                                  &request->postfilter, error);
}

static pennon_status read_options(pn_query *query, const pennon_nearest_options *options,
                                  pennon_error *error) {
    search *own = query->own;
    PN_TRY(check_nearest(options, error));
    PN_TRY(read_tuning(own, options, error));
    own->k = options->k ? pn_capped(options->k) : DEFAULT_K;
    own->dimension = options->dimension;
    own->query_count = pn_max(options->query_count, 1);
    own->has_query_index = options->query_count != 0;
    add_columns(query);
    PN_TRY(pn_request_copy_name(&query->arena, options->vector_column, &own->column, error));
    if (options->metric)
        PN_TRY(pn_request_copy_name(&query->arena, options->metric, &own->metric, error));
    PN_TRY(pn_request_read_columns(query, PN_COLUMN_OPTIONS(options), error));
    PN_TRY(read_filters(query, options, error));
    PN_TRY(pn_query_bind(query, error));
    PN_TRY(options->has_like_row ? copy_row_as_query(query, options->like_row, error)
                                 : copy_queries(query, options->query, error));
    return check_declared_length(query, error);
}

pennon_status pennon_plan_nearest(pennon_dataset *dataset, const pennon_nearest_options *options,
                                  pennon_plan **out, pennon_error *error) {
    *out = NULL;
    pennon_nearest_options wanted;
    pn_query *query;
    PN_TRY(pn_options_read(options, &wanted, sizeof wanted, error));
    PN_TRY(pn_query_create(dataset, &pn_nearest_kind, &query, error));
    return pn_plan_adopt(query, read_options(query, &wanted, error), out, error);
}

/* Binding */

static pennon_status bind_index(pn_query *query, const pn_field *column, pennon_error *error) {
    search *own = query->own;
    bound_search *bound = query->state;
    const pn_vector_request wish = {column, own->metric != NULL, bound->metric, own->is_exact,
                                    own->index_name};
    pennon_status status = pn_vector_choose(pn_query_snapshot(query), &wish, &bound->index, error);
    PN_TRY(pn_error_add_context(error, status, "choosing an index (an exact search needs none)"));
    bound->metric = bound->index.metric;
    if (bound->index.count) {
        own->index_name = bound->index.index->name;
        own->index_type = bound->index.segments->model->type;
    } else if (own->index_name) {
        return pn_invalid(error, "the plan names the index '%s', which cannot serve its search",
                          own->index_name);
    }
    return PENNON_OK;
}

static pennon_status bind_vectors(pn_query *query, pennon_error *error) {
    const search *own = query->own;
    bound_search *bound = query->state;
    pn_column_path path;
    pn_needs needs;
    pn_type pruned;
    PN_TRY(pn_column_find(query->pin.schema, own->column, 0, &path, error));
    const pn_field *column = path.fields[path.depth - 1];
    if (column->type.id == PN_STRUCT)
        return pn_invalid(error,
                          "column '%s' is a struct, not vectors; name a field, as in '%s.%s'",
                          column->name, own->column,
                          column->type.child_count ? column->type.children[0].name : "field");
    PN_TRY(pn_needs_init(&needs, &query->arena, 1, error));
    PN_TRY(pn_needs_add(&needs, &path, NULL, error));
    PN_TRY(pn_needs_prune(&needs, &pruned, error));
    bound->vectors = pruned.children[0];
    PN_TRY(pn_metric_for(&bound->vectors, own->metric, own->dimension, &bound->metric, error));
    return query->dataset ? bind_index(query, column, error) : PENNON_OK;
}

static pennon_status bind(pn_query *query, pennon_error *error) {
    const search *own = query->own;
    const char *const ranked_by[] = {DISTANCE, own->has_query_index ? QUERY_INDEX : TIE_BREAKER,
                                     TIE_BREAKER};
    PN_TRY(bind_vectors(query, error));
    PN_TRY(pn_query_bind_columns(query, ranked_by, 2 + own->has_query_index, error));
    query->split_schema = &query->projection.stored;
    query->searched_index = own->index_name;
    return PENNON_OK;
}

static void release(pn_query *query) {
    pn_vector_choice_release(&((bound_search *)query->state)->index);
}

/* Running */

static pennon_status split(const pn_query *query, const pn_split_rule *rule, pn_splits *out,
                           pennon_error *error) {
    const bound_search *bound = query->state;
    pn_split_segment *segments = PN_NEW(&out->arena, pn_split_segment, bound->index.count);
    if (!segments) return pn_out_of_memory(error);
    for (size_t i = 0; i < bound->index.count; i++) {
        const pn_segment *segment = bound->index.segments[i].segment;
        segments[i] = (pn_split_segment){segment, pn_segment_file_size(segment, PN_CODE_FILE)};
    }
    const pn_table_cut rows = {&bound->vectors.type, query->filter,
                               .segment_count = bound->index.count, .segments = segments};
    return pn_cut_table(query, rule, &rows, out, error);
}

static pennon_status start(pn_plan_part *part, pn_run *run, pn_producer **out,
                           pennon_error *error) {
    const pn_query *query = part->query;
    const search *own = query->own;
    const bound_search *bound = query->state;
    pn_scan rows;
    PN_TRY(pn_plan_part_scan(part, run, NULL, query->filter, &rows, error));
    const pn_search wanted = {.snapshot = rows.snapshot,
                              .column = &bound->vectors,
                              .metric = bound->metric,
                              .query_count = own->query_count,
                              .dimension = own->dimension,
                              .queries = own->queries,
                              .k = own->k,
                              .range = own->range,
                              .prefilter = query->filter,
                              .range_count = rows.range_count,
                              .ranges = rows.ranges};
    pn_hit *hits;
    size_t count;
    PN_TRY(bound->index.count ? pn_index_search_run(run, &wanted, &bound->index, &own->tuning,
                                                    &hits, &count, error)
                              : pn_search_run(run, &wanted, &hits, &count, error));
    PN_TRY(pn_hits_start(run, rows.snapshot, &query->split_schema->type, hits, count, out, error));
    if (!part->is_whole) return PENNON_OK;
    return pn_filter_project_add(run, query->postfilter, &query->projection, out, error);
}

static pennon_status finish(const pn_query *query, const pn_splits *splits, pn_run *run,
                            pn_producer **chain, pennon_error *error) {
    (void)splits;
    const search *own = query->own;
    const pn_type *columns = &query->split_schema->type;
    const pn_ranking ranking = {
        .columns = columns,
        .score = pn_child_named(columns, DISTANCE, 0),
        .id = pn_child_named(columns, TIE_BREAKER, 0),
        .group = own->has_query_index ? pn_child_named(columns, QUERY_INDEX, 0) : SIZE_MAX,
        .group_count = own->query_count,
        .k = own->k};
    PN_TRY(pn_ranking_add(run, &ranking, chain, error));
    return pn_filter_project_add(run, query->postfilter, &query->projection, chain, error);
}

/* JSON */

/* Adds the one spelling of the searched column to `out`, which is empty. */
static void print_column(const bound_search *bound, pn_text *out) {
    for (const pn_field *field = &bound->vectors;; field = &field->type.children[0]) {
        pn_column_print(field->name, out);
        if (field->type.id != PN_STRUCT) return;
    }
}

static json_t *queries_json(const search *own) {
    json_t *queries = json_array();
    for (size_t i = 0; i < own->query_count; i++) {
        json_t *numbers = json_array();
        for (size_t j = 0; j < own->dimension; j++)
            numbers = pn_json_add(numbers, json_real(own->queries[i * own->dimension + j]));
        queries = pn_json_add(queries, numbers);
    }
    return queries;
}

static json_t *chosen_json(uint64_t count) { return count ? pn_count_json(count) : json_null(); }

static json_t *index_json(const search *own) {
    if (!own->index_name) return json_null();
    json_t *json = pn_json_put(json_object(), "name", json_string(own->index_name));
    json = pn_json_put(json, "type", json_string(own->index_type));
    json = pn_json_put(json, "nprobes", chosen_json(own->tuning.nprobes));
    json = pn_json_put(json, "refine_factor", chosen_json(own->tuning.refine_factor));
    json = pn_json_put(json, "ef", chosen_json(own->tuning.ef));
    return pn_json_put(json, "rescore", json_boolean(!own->tuning.keeps_estimates));
}

static json_t *put_range(json_t *json, const pn_distance_range *range) {
    if (range->has_lower) json = pn_json_put(json, "min_distance", json_real(range->lower));
    return range->has_upper ? pn_json_put(json, "max_distance", json_real(range->upper)) : json;
}

static pennon_status write_json(const pn_query *query, json_t **plan, pennon_error *error) {
    const search *own = query->own;
    const bound_search *bound = query->state;
    pn_text column = {0};
    print_column(bound, &column);
    json_t *json = pn_json_put(json_object(), "column", pn_json_take_text(&column));
    json = pn_json_put(json, "metric", json_string(pn_metric_name(bound->metric)));
    json = pn_json_put(json, "k", pn_count_json(own->k));
    json = pn_json_put(json, "queries", queries_json(own));
    json = pn_json_put(json, "query_index", json_boolean(own->has_query_index));
    pennon_status status = pn_put_filter(&json, "prefilter", query->request.filter, error);
    if (status == PENNON_OK)
        status = pn_put_filter(&json, "postfilter", query->request.postfilter, error);
    json = pn_json_put(put_range(json, &own->range), "index", index_json(own));
    *plan = pn_json_put(*plan, "nearest", json);
    return status;
}

static void read_queries(pn_json_reader *in, const json_t *list, search *own) {
    size_t count = own->query_count = json_array_size(list);
    size_t dimension = own->dimension = json_array_size(json_array_get(list, 0));
    bool is_even = dimension != 0;
    for (size_t i = 0; i < count; i++)
        is_even &= json_array_size(json_array_get(list, i)) == dimension;
    PN_REQUIRE(in, is_even, "'queries' must be one or more arrays of numbers, all of one length");
    PN_REQUIRE(in, count == 1 || own->has_query_index, "several 'queries' need 'query_index'");
    double *numbers = pn_json_room(in, count, dimension * sizeof *numbers);
    for (size_t i = 0; numbers && i < count * dimension; i++) {
        const json_t *number = json_array_get(json_array_get(list, i / dimension), i % dimension);
        PN_REQUIRE(in, json_is_number(number), "'queries' must hold only numbers");
        numbers[i] = json_number_value(number);
    }
    own->queries = numbers;
}

static bool read_distance(pn_json_reader *in, const json_t *owner, const char *key, float *out) {
    const json_t *json = pn_json_member(owner, key);
    if (!json) return false;
    bool fits = json_is_number(json) && fabs(json_number_value(json)) <= FLT_MAX;
    PN_REQUIRE(in, fits, "'%s' must be a number within the range of float32", key);
    if (fits) *out = (float)json_number_value(json);
    return true;
}

static void read_index(pn_json_reader *in, const json_t *owner, search *own) {
    own->is_exact = !pn_json_member(owner, "index");
    if (own->is_exact) return;
    const json_t *json = pn_json_get(in, owner, "index", JSON_OBJECT);
    PN_KNOW_ONLY(in, json, "name", "type", "nprobes", "refine_factor", "ef", "rescore");
    own->index_name = pn_json_get_text(in, json, "name");
    own->index_type = pn_json_get_text(in, json, "type");
    pn_tuning *tuning = &own->tuning;
    tuning->nprobes = pn_json_count_or(in, json, "nprobes", 0);
    tuning->refine_factor = pn_json_count_or(in, json, "refine_factor", 0);
    tuning->ef = pn_json_count_or(in, json, "ef", 0);
    tuning->keeps_estimates = !pn_json_flag_or(in, json, "rescore", true);
    PN_REQUIRE(in, !tuning->keeps_estimates || !tuning->refine_factor,
               "'refine_factor' needs 'rescore'");
}

static void read_json(pn_json_reader *in, const json_t *plan, pn_query *query) {
    search *own = query->own;
    const json_t *json = pn_json_get(in, plan, "nearest", JSON_OBJECT);
    PN_KNOW_ONLY(in, json, "column", "metric", "k", "queries", "query_index", "prefilter",
                 "postfilter", "min_distance", "max_distance", "index", "split_schema");
    pn_distance_range *range = &own->range;
    range->has_lower = read_distance(in, json, "min_distance", &range->lower);
    range->has_upper = read_distance(in, json, "max_distance", &range->upper);
    read_index(in, json, own);
    own->column = pn_json_get_text(in, json, "column");
    own->metric = pn_json_get_text(in, json, "metric");
    own->k = pn_json_get_count(in, json, "k");
    PN_REQUIRE(in, own->k, "'k' must be 1 or more");
    own->has_query_index = pn_json_flag_or(in, json, "query_index", false);
    add_columns(query);
    read_queries(in, pn_json_get(in, json, "queries", JSON_ARRAY), own);
    pn_read_filter(in, json, "prefilter", &query->request.filter);
    pn_read_filter(in, json, "postfilter", &query->request.postfilter);
}

static json_t *describe_final_step(const pn_query *query, const pn_splits *splits) {
    (void)splits;
    const search *own = query->own;
    json_t *json = pn_json_put(json_object(), "kind", json_string("top_k"));
    json = pn_json_put(json, "k", pn_count_json(own->k));
    json = pn_json_put(json, "per", pn_json_text(own->has_query_index ? QUERY_INDEX : NULL));
    json = pn_json_put(json, "order_by",
                       pn_names_json((const char *const[]){DISTANCE, TIE_BREAKER}, 2));
    return pn_json_put(json, "then_postfilter", json_boolean(query->request.postfilter != NULL));
}

/* Explaining */

static void explain_search(const search *own, const bound_search *bound, pn_text *out) {
    pn_text column = {0};
    print_column(bound, &column);
    out->failed |= column.failed;
    pn_explain_line(out, "search");
    pn_text_format(out, "%s, the %" PRIu64 " nearest in %s by %s, for %zu quer%s of %zu numbers",
                   own->index_name ? "indexed" : "exact", own->k, pn_text_view(&column),
                   pn_metric_name(bound->metric), own->query_count,
                   own->query_count == 1 ? "y" : "ies", own->dimension);
    pn_text_release(&column);
    const pn_distance_range *range = &own->range;
    if (range->has_lower || range->has_upper) pn_explain_line(out, "distance");
    if (range->has_lower)
        pn_text_format(out, "from %g%s", range->lower, range->has_upper ? ", " : "");
    if (range->has_upper) pn_text_format(out, "below %g", range->upper);
}

static void explain_number(const char *name, uint64_t number, pn_text *out) {
    if (number) pn_text_format(out, "%s %" PRIu64, name, number);
    if (!number) pn_text_format(out, "%s as needed", name);
}

static void explain_tuning(const search *own, pn_text *out) {
    pn_explain_line(out, "tuning");
    explain_number("nprobes", own->tuning.nprobes, out);
    if (strstr(own->index_type, "HNSW")) explain_number(", ef", own->tuning.ef, out);
    if (own->tuning.keeps_estimates) pn_text_add(out, ", no rescoring");
    if (!own->tuning.keeps_estimates)
        explain_number(", refine_factor", own->tuning.refine_factor, out);
}

static pennon_status explain(const pn_query *query, pn_text *out, pennon_error *error) {
    const search *own = query->own;
    const bound_search *bound = query->state;
    PN_TRY(pn_explain_filter("prefilter", query->request.filter, out, error));
    explain_search(own, bound, out);
    PN_TRY(pn_explain_filter("postfilter", query->request.postfilter, out, error));
    pn_text index = {0};
    if (own->index_name) pn_text_format(&index, "%s (%s)", own->index_name, own->index_type);
    if (own->index_name && query->dataset)
        pn_text_format(&index, " for %" PRIu64 " of %" PRIu64 " rows",
                       pn_vector_choice_rows(&bound->index), pn_query_snapshot(query)->live_rows);
    pennon_status status = pn_explain_indexes(query, query->filter, index.data, out, error);
    out->failed |= index.failed;
    pn_text_release(&index);
    if (own->index_name) explain_tuning(own, out);
    pn_explain_lines("skipped", pn_text_view(&bound->index.skipped), out);
    return status;
}

static void explain_final_step(const pn_query *query, const pn_splits *splits, pn_text *out) {
    (void)splits;
    const search *own = query->own;
    pn_text_format(out, "merge the top %" PRIu64 "%s%s", own->k,
                   own->has_query_index ? " of each query" : "",
                   query->request.postfilter ? ", then the postfilter" : "");
}

static pennon_expr **condition(pn_query *query) { return &query->request.postfilter; }

const pn_kind pn_nearest_kind = {
    .name = "nearest",
    .own_size = sizeof(search),
    .state_size = sizeof(bound_search),
    .bind = bind,
    .release = release,
    .split = split,
    .start = start,
    .finish = finish,
    .members = (const char *const[]){"nearest", NULL},
    .write = write_json,
    .read = read_json,
    .describe_final_step = describe_final_step,
    .explain = explain,
    .explain_final_step = explain_final_step,
    .condition = condition,
};
