#include "plan/kinds/vector_search.h"

#include <float.h>
#include <math.h>

#include "arrow/convert.h"
#include "compute/prune.h"
#include "exec/search/index_search.h"
#include "plan/descriptor.h"
#include "plan/explain.h"
#include "plan/request.h"
#include "vector/column.h"

enum { DEFAULT_K = 10, PAGED_ROWS = 100 };

/* From a caller's options */

static pennon_status copy_queries(pn_query *query, const double *numbers, pennon_error *error) {
    pn_vector_search *own = query->own;
    size_t count = pn_times(own->vector_count, own->dimension);
    double *copy = PN_NEW(&query->arena, double, count);
    if (!copy) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(numbers[i]))
            return pn_invalid(error, "number %zu of the query is %s; a query must be finite",
                              i % own->dimension + 1, isnan(numbers[i]) ? "NaN" : "infinite");
        copy[i] = numbers[i];
    }
    own->vectors = copy;
    return PENNON_OK;
}

static pennon_status copy_row_as_query(pn_query *query, uint64_t position, pennon_error *error) {
    pn_vector_search *own = query->own;
    const pn_bound_vectors *bound = query->state;
    double *numbers;
    PN_TRY(pn_search_query_at(pn_query_snapshot(query), &bound->column, position, &numbers,
                              &own->vector_count, &own->dimension, error));
    pennon_status status = copy_queries(query, numbers, error);
    pn_free(numbers);
    return status;
}

/* Plain lists have only the length that was declared for them. */
static pennon_status check_declared_length(const pn_query *query, pennon_error *error) {
    const pn_vector_search *own = query->own;
    const pn_field *declared = query->dataset->declared;
    pn_column_path path;
    if (!declared || pn_column_find(declared, own->column, 0, &path, NULL) != PENNON_OK)
        return PENNON_OK;
    const pn_type *type = &path.fields[path.depth - 1]->type;
    if (((const pn_bound_vectors *)query->state)->is_multi) type = &type->children->type;
    if (type->id != PN_FIXED_LIST || type->size == own->dimension) return PENNON_OK;
    return pn_invalid(
        error, "the query has %zu numbers, but column '%s' is declared with vectors of %" PRIu32,
        own->dimension, own->column, type->size);
}

static pennon_status check_nearest(const pennon_nearest_options *options, pennon_error *error) {
    if (options->offset && !options->has_offset)
        return pn_invalid(error, "offset is set, but has_offset is not");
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

static pennon_status read_tuning(pn_vector_search *own, const pennon_nearest_options *options,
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

/* Counts the columns of vectors among `fields` and in their structs, and lists their names. */
static size_t list_vector_columns(const pn_type *fields, const char *parent, pn_text *names) {
    size_t count = 0;
    for (size_t i = 0; i < fields->child_count; i++) {
        const pn_field *field = &fields->children[i];
        pn_text name = {0};
        pn_text_add(&name, parent);
        pn_column_print(field->name, &name);
        pn_vector_column column;
        if (field->type.id == PN_STRUCT) {
            count += list_vector_columns(&field->type, pn_text_view(&name), names);
        } else if (pn_vector_column_of(field, &column, NULL) == PENNON_OK) {
            pn_text_format(names, "%s%s", names->size ? ", " : "", pn_text_view(&name));
            count++;
        }
        names->failed |= name.failed;
        pn_text_release(&name);
    }
    return count;
}

static pennon_status choose_column(pn_query *query, const char *name, const char **out,
                                   pennon_error *error) {
    if (name) return pn_request_copy_name(&query->arena, name, out, error);
    pn_text names = {0};
    const size_t count = list_vector_columns(&query->pin.schema->type, "", &names);
    PN_TRY(pn_text_store(&names, &query->arena, out, error));
    if (count == 0) return pn_invalid(error, "the table has no vector column to search");
    if (count == 1) return PENNON_OK;
    return pn_invalid(error, "name the vector column to search, one of: %s", *out);
}

/* What is wrong with the column is left for binding to say. */
static bool holds_multivectors(const pn_field *schema, const char *name) {
    pn_column_path path;
    pn_vector_column column;
    return pn_column_find(schema, name, 0, &path, NULL) == PENNON_OK &&
           pn_vector_column_of(path.fields[path.depth - 1], &column, NULL) == PENNON_OK &&
           column.is_multi;
}

pennon_status pn_vector_search_begin(pn_query *query, const pennon_nearest_options *options,
                                     pennon_error *error) {
    pn_vector_search *own = query->own;
    PN_TRY(check_nearest(options, error));
    PN_TRY(read_tuning(own, options, error));
    PN_TRY(choose_column(query, options->vector_column, &own->column, error));
    own->k = options->k ? pn_capped(options->k) : DEFAULT_K;
    own->offset = pn_capped(options->offset);
    own->has_offset = options->has_offset != 0;
    own->dimension = options->dimension;
    own->vector_count = pn_max(options->query_count, 1);
    own->has_query_index =
        options->query_count && !holds_multivectors(query->pin.schema, own->column);
    if (!options->metric) return PENNON_OK;
    return pn_request_copy_name(&query->arena, options->metric, &own->metric, error);
}

pennon_status pn_vector_search_complete(pn_query *query, const pennon_nearest_options *options,
                                        pennon_error *error) {
    PN_TRY(
        pn_request_read_columns(query, PN_COLUMN_OPTIONS_WITH(options, options->values, 0), error));
    PN_TRY(read_filters(query, options, error));
    PN_TRY(pn_query_bind(query, error));
    PN_TRY(options->has_like_row ? copy_row_as_query(query, options->like_row, error)
                                 : copy_queries(query, options->query, error));
    return check_declared_length(query, error);
}

/* Binding */

static pennon_status bind_index(pn_query *query, const pn_field *column, pennon_error *error) {
    pn_vector_search *own = query->own;
    pn_bound_vectors *bound = query->state;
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
    const pn_vector_search *own = query->own;
    pn_bound_vectors *bound = query->state;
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
    bound->column = pruned.children[0];
    PN_TRY(pn_metric_for(&bound->column, own->metric, own->dimension, &bound->metric, error));
    bound->is_multi = holds_multivectors(query->pin.schema, own->column);
    if (bound->is_multi && own->has_query_index)
        return pn_invalid(error, "a search of multivectors has one query, and no 'query_index'");
    if (!bound->is_multi && own->vector_count > 1 && !own->has_query_index)
        return pn_invalid(error, "several 'queries' need 'query_index'");
    return query->dataset ? bind_index(query, column, error) : PENNON_OK;
}

pennon_status pn_vector_search_bind(pn_query *query, const char *const *ranked_by, size_t count,
                                    pennon_error *error) {
    const pn_vector_search *own = query->own;
    PN_TRY(bind_vectors(query, error));
    PN_TRY(pn_query_bind_columns(query, ranked_by, count, error));
    query->split_schema = &query->projection.stored;
    query->searched_index = own->index_name;
    return PENNON_OK;
}

void pn_vector_search_release(pn_query *query) {
    pn_vector_choice_release(&((pn_bound_vectors *)query->state)->index);
}

/* Running */

pennon_status pn_vector_search_split(const pn_query *query, const pn_split_rule *rule,
                                     pn_splits *out, pennon_error *error) {
    const pn_bound_vectors *bound = query->state;
    pn_split_segment *segments = PN_NEW(&out->arena, pn_split_segment, bound->index.count);
    if (!segments) return pn_out_of_memory(error);
    for (size_t i = 0; i < bound->index.count; i++) {
        const pn_segment *segment = bound->index.segments[i].segment;
        segments[i] = (pn_split_segment){segment, pn_segment_file_size(segment, PN_CODE_FILE)};
    }
    const pn_table_cut rows = {&bound->column.type, query->filter,
                               .segment_count = bound->index.count, .segments = segments};
    return pn_cut_table(query, rule, &rows, out, error);
}

uint64_t pn_vector_search_depth(const pn_vector_search *search) {
    return pn_capped(pn_max(search->offset + search->k, search->has_offset ? PAGED_ROWS : 0));
}

pennon_status pn_vector_search_run(const pn_query *query, pn_run *run, const pn_scan *rows,
                                   uint64_t count, pn_hit **hits, size_t *hit_count,
                                   pennon_error *error) {
    const pn_vector_search *own = query->own;
    const pn_bound_vectors *bound = query->state;
    const pn_search wanted = {.snapshot = rows->snapshot,
                              .column = &bound->column,
                              .metric = bound->metric,
                              .query_count = bound->is_multi ? 1 : own->vector_count,
                              .vectors_per_query = bound->is_multi ? own->vector_count : 1,
                              .dimension = own->dimension,
                              .queries = own->vectors,
                              .k = pn_capped(count),
                              .range = own->range,
                              .prefilter = query->filter,
                              .range_count = rows->range_count,
                              .ranges = rows->ranges};
    if (bound->index.count == 0) return pn_search_run(run, &wanted, hits, hit_count, error);
    return pn_index_search_run(run, &wanted, &bound->index, &own->tuning, hits, hit_count, error);
}

/* JSON */

/* Adds the one spelling of the searched column to `out`, which is empty. */
static void print_column(const pn_bound_vectors *bound, pn_text *out) {
    for (const pn_field *field = &bound->column;; field = &field->type.children[0]) {
        pn_column_print(field->name, out);
        if (field->type.id != PN_STRUCT) return;
    }
}

static json_t *queries_json(const pn_vector_search *own) {
    json_t *queries = json_array();
    for (size_t i = 0; i < own->vector_count; i++) {
        json_t *numbers = json_array();
        for (size_t j = 0; j < own->dimension; j++)
            numbers = pn_json_add(numbers, json_real(own->vectors[i * own->dimension + j]));
        queries = pn_json_add(queries, numbers);
    }
    return queries;
}

static json_t *chosen_json(uint64_t count) { return count ? pn_count_json(count) : json_null(); }

static json_t *index_json(const pn_vector_search *own) {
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

pennon_status pn_vector_search_write(const pn_query *query, json_t **out, pennon_error *error) {
    const pn_vector_search *own = query->own;
    const pn_bound_vectors *bound = query->state;
    pn_text column = {0};
    print_column(bound, &column);
    json_t *json = pn_json_put(json_object(), "column", pn_json_take_text(&column));
    json = pn_json_put(json, "metric", json_string(pn_metric_name(bound->metric)));
    json = pn_json_put(json, "k", pn_count_json(own->k));
    if (own->has_offset) json = pn_json_put(json, "offset", pn_count_json(own->offset));
    json = pn_json_put(json, "queries", queries_json(own));
    json = pn_json_put(json, "query_index", json_boolean(own->has_query_index));
    pennon_status status = pn_put_filter(&json, "prefilter", query->request.filter, error);
    if (status == PENNON_OK)
        status = pn_put_filter(&json, "postfilter", query->request.postfilter, error);
    *out = pn_json_put(put_range(json, &own->range), "index", index_json(own));
    return status;
}

static void read_queries(pn_json_reader *in, const json_t *list, pn_vector_search *own) {
    size_t count = own->vector_count = json_array_size(list);
    size_t dimension = own->dimension = json_array_size(json_array_get(list, 0));
    bool is_even = dimension != 0;
    for (size_t i = 0; i < count; i++)
        is_even &= json_array_size(json_array_get(list, i)) == dimension;
    PN_REQUIRE(in, is_even, "'queries' must be one or more arrays of numbers, all of one length");
    double *numbers = pn_json_room(in, count, dimension * sizeof *numbers);
    for (size_t i = 0; numbers && i < count * dimension; i++) {
        const json_t *number = json_array_get(json_array_get(list, i / dimension), i % dimension);
        PN_REQUIRE(in, json_is_number(number), "'queries' must hold only numbers");
        numbers[i] = json_number_value(number);
    }
    own->vectors = numbers;
}

static bool read_distance(pn_json_reader *in, const json_t *owner, const char *key, float *out) {
    const json_t *json = pn_json_member(owner, key);
    if (!json) return false;
    bool fits = json_is_number(json) && fabs(json_number_value(json)) <= FLT_MAX;
    PN_REQUIRE(in, fits, "'%s' must be a number within the range of float32", key);
    if (fits) *out = (float)json_number_value(json);
    return true;
}

static void read_index(pn_json_reader *in, const json_t *owner, pn_vector_search *own) {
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

void pn_vector_search_read(pn_json_reader *in, const json_t *json, const char *other,
                           pn_query *query) {
    pn_vector_search *own = query->own;
    PN_KNOW_ONLY(in, json, "column", "metric", "k", "offset", "queries", "query_index", "prefilter",
                 "postfilter", "min_distance", "max_distance", "index", "split_schema", other);
    pn_distance_range *range = &own->range;
    range->has_lower = read_distance(in, json, "min_distance", &range->lower);
    range->has_upper = read_distance(in, json, "max_distance", &range->upper);
    read_index(in, json, own);
    own->column = pn_json_get_text(in, json, "column");
    own->metric = pn_json_get_text(in, json, "metric");
    own->k = pn_json_get_count(in, json, "k");
    PN_REQUIRE(in, own->k, "'k' must be 1 or more");
    own->has_query_index = pn_json_flag_or(in, json, "query_index", false);
    own->has_offset = pn_json_member(json, "offset") != NULL;
    own->offset = pn_json_count_or(in, json, "offset", 0);
    read_queries(in, pn_json_get(in, json, "queries", JSON_ARRAY), own);
    pn_read_filter(in, json, "prefilter", &query->request.filter);
    pn_read_filter(in, json, "postfilter", &query->request.postfilter);
}

/* Explaining */

static void explain_search(const pn_vector_search *own, const pn_bound_vectors *bound,
                           pn_text *out) {
    pn_text column = {0};
    print_column(bound, &column);
    out->failed |= column.failed;
    pn_explain_line(out, "search");
    pn_text_format(out, "%s, the %" PRIu64 " nearest in %s by %s, for ",
                   own->index_name ? "indexed" : "exact", own->offset + own->k,
                   pn_text_view(&column), pn_metric_name(bound->metric));
    const size_t count = own->vector_count;
    if (bound->is_multi) pn_text_format(out, "1 query of %zu vector%s", count, pn_plural(count));
    if (!bound->is_multi) pn_text_format(out, "%zu quer%s", count, count == 1 ? "y" : "ies");
    pn_text_format(out, " of %zu numbers", own->dimension);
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

static void explain_tuning(const pn_vector_search *own, pn_text *out) {
    pn_explain_line(out, "tuning");
    explain_number("nprobes", own->tuning.nprobes, out);
    if (strstr(own->index_type, "HNSW")) explain_number(", ef", own->tuning.ef, out);
    if (own->tuning.keeps_estimates) pn_text_add(out, ", no rescoring");
    if (!own->tuning.keeps_estimates)
        explain_number(", refine_factor", own->tuning.refine_factor, out);
}

pennon_status pn_vector_search_explain(const pn_query *query, pn_text *out, pennon_error *error) {
    const pn_vector_search *own = query->own;
    const pn_bound_vectors *bound = query->state;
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

void pn_vector_search_explain_rest(const pn_query *query, pn_text *out) {
    const pn_vector_search *own = query->own;
    if (own->offset) pn_text_format(out, ", skip %" PRIu64, own->offset);
    if (query->request.postfilter) pn_text_add(out, ", then the postfilter");
}
