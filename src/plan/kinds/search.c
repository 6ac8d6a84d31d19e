/* A full-text search: the k best rows after an offset. A split outputs its own best, with the
 * columns that the result and the postfilter need; the final step merges them. */
#include "plan/kinds/search.h"

#include "arrow/convert.h"
#include "exec/operators/operator.h"
#include "exec/search/hit_rows.h"
#include "exec/search/text_binding.h"
#include "plan/descriptor.h"
#include "plan/explain.h"
#include "plan/kind.h"
#include "plan/plan.h"
#include "plan/request.h"
#include "plan/text_request.h"

#define SCORE "_score"
#define TIE_BREAKER "_rowid"

enum { DEFAULT_K = 10 };

typedef struct search {
    pn_text_request text;
    uint64_t offset, k;     /* k may be PN_NO_LIMIT */
    const char *index_name; /* of the one whose segments are splits, or NULL */
} search;

typedef struct bound_search {
    pn_text_search *text;
} bound_search;

static pn_text_search *text_of(const pn_query *query) {
    return ((const bound_search *)query->state)->text;
}

/* How many rows of the ranking it takes. */
static uint64_t depth_of(const search *own) {
    return own->k == PN_NO_LIMIT ? PN_NO_LIMIT : pn_capped(own->offset + own->k);
}

static void add_columns(pn_query *query) {
    static const pn_field ADDED = {
        .name = SCORE, .id = PN_SCORE_FIELD, .nullable = true, .type.id = PN_FLOAT32};
    query->request.added = (pn_type){.id = PN_STRUCT, .child_count = 1, .children = &ADDED};
}

/* From a caller's options */

static pennon_status read_options(pn_query *query, const pennon_search_options *options,
                                  pn_column_options columns, pennon_error *error) {
    search *own = query->own;
    pn_request *request = &query->request;
    own->offset = pn_capped(options->offset);
    own->k = options->k >= INT64_MAX ? PN_NO_LIMIT : options->k;
    request->no_index = options->no_index != 0;
    add_columns(query);
    PN_TRY(pn_text_request_create(query, options->full_text_query, options->text_query_json,
                                  options->text_column, &own->text, error));
    PN_TRY(pn_request_read_columns(query, columns, error));
    pn_field scope;
    PN_TRY(pn_query_scope(query, query->pin.schema, &scope, error));
    PN_TRY(pn_request_read_filter(options->prefilter, options->prefilter_expr, query->pin.schema,
                                  &request->filter, error));
    PN_TRY(pn_request_read_filter(options->postfilter, options->postfilter_expr, &scope,
                                  &request->postfilter, error));
    return pn_query_bind(query, error);
}

/* Here a k of 0 is no rows. */
static pennon_status plan_search(pennon_dataset *dataset, const pennon_search_options *options,
                                 pn_column_options columns, pennon_plan **out,
                                 pennon_error *error) {
    pn_query *query;
    PN_TRY(pn_query_create(dataset, &pn_search_kind, &query, error));
    return pn_plan_adopt(query, read_options(query, options, columns, error), out, error);
}

pennon_status pennon_plan_search(pennon_dataset *dataset, const pennon_search_options *options,
                                 pennon_plan **out, pennon_error *error) {
    *out = NULL;
    pennon_search_options wanted;
    PN_TRY(pn_options_read(options, &wanted, sizeof wanted, error));
    if (wanted.k == 0) wanted.k = DEFAULT_K;
    return plan_search(dataset, &wanted, PN_COLUMN_OPTIONS_WITH(&wanted, wanted.values, 0), out,
                       error);
}

pennon_status pn_plan_scan_as_search(pennon_dataset *dataset, const pennon_scan_options *options,
                                     pennon_plan **out, pennon_error *error) {
    if (options->limit && !options->has_limit)
        return pn_invalid(error, "limit is set, but has_limit is not");
    const pennon_search_options wanted = {.full_text_query = options->full_text_query,
                                          .text_query_json = options->text_query_json,
                                          .k = options->has_limit ? options->limit : PN_NO_LIMIT,
                                          .offset = options->offset,
                                          .prefilter = options->filter,
                                          .prefilter_expr = options->filter_expr,
                                          .no_index = options->no_index};
    return plan_search(dataset, &wanted, PN_ALL_COLUMN_OPTIONS(options), out, error);
}

/* Binding */

static pennon_status bind(pn_query *query, pennon_error *error) {
    search *own = query->own;
    PN_TRY(pn_text_request_bind(query, &own->text, &((bound_search *)query->state)->text, error));
    PN_TRY(pn_query_bind_columns(query, (const char *const[]){SCORE, TIE_BREAKER}, 2, error));
    const pn_index *index = text_of(query)->columns->index;
    if (query->dataset) own->index_name = index ? index->name : NULL;
    query->split_schema = &query->projection.stored;
    query->searched_index = own->index_name;
    return PENNON_OK;
}

static void release(pn_query *query) { pn_text_search_close(text_of(query)); }

/* Running */

/* Along the segments of the first column's index. */
static pennon_status split(const pn_query *query, const pn_split_rule *rule, pn_splits *out,
                           pennon_error *error) {
    const pn_text_column *column = text_of(query)->columns;
    pn_split_segment *segments = PN_NEW(&out->arena, pn_split_segment, column->source_count);
    if (!segments) return pn_out_of_memory(error);
    pn_table_cut rows = {&column->projection.stored.type, query->filter, .segments = segments};
    for (size_t i = 0; i < column->source_count; i++) {
        const pn_segment *segment = column->sources[i].segment.segment;
        const uint64_t bytes =
            segment->covered_physical_rows * (sizeof(uint64_t) + sizeof(uint32_t));
        if (pn_text_segment_is_read(segment)) /* of which it reads at least the documents */
            segments[rows.segment_count++] = (pn_split_segment){segment, bytes};
    }
    return pn_cut_table(query, rule, &rows, out, error);
}

static pennon_status start(pn_plan_part *part, pn_run *run, pn_producer **out,
                           pennon_error *error) {
    const pn_query *query = part->query;
    const search *own = query->own;
    pn_scan rows;
    PN_TRY(pn_plan_part_scan(part, run, NULL, query->filter, &rows, error));
    const pn_text_scope scope = {depth_of(own), query->filter, rows.range_count, rows.ranges};
    pn_hit *hits;
    size_t count;
    PN_TRY(pn_text_search_run(run, text_of(query), &scope, &hits, &count, error));
    const size_t skipped = part->is_whole ? pn_min(own->offset, count) : 0;
    memmove(hits, hits + skipped, (count - skipped) * sizeof *hits);
    PN_TRY(pn_hits_start(run, rows.snapshot, &query->split_schema->type, hits, count - skipped, out,
                         error));
    if (!part->is_whole) return PENNON_OK;
    return pn_filter_project_add(run, query->postfilter, &query->projection, out, error);
}

static pennon_status finish(const pn_query *query, const pn_splits *splits, pn_run *run,
                            pn_producer **chain, pennon_error *error) {
    (void)splits;
    const search *own = query->own;
    const pn_type *columns = &query->split_schema->type;
    const pn_ranking ranking = {.columns = columns,
                                .score = pn_child_named(columns, SCORE, 0),
                                .is_descending = true,
                                .id = pn_child_named(columns, TIE_BREAKER, 0),
                                .group = SIZE_MAX,
                                .group_count = 1,
                                .k = depth_of(own)};
    PN_TRY(pn_ranking_add(run, &ranking, chain, error));
    if (own->offset) PN_TRY(pn_slice_add(own->offset, PN_NO_LIMIT, chain, error));
    return pn_filter_project_add(run, query->postfilter, &query->projection, chain, error);
}

/* JSON */

static pennon_status write_json(const pn_query *query, json_t **plan, pennon_error *error) {
    const search *own = query->own;
    json_t *json = json_object();
    pennon_status status = pn_text_request_write(text_of(query), &json, error);
    json = pn_json_put(json, "k", pn_limit_json(own->k));
    json = pn_json_put(json, "offset", pn_count_json(own->offset));
    if (status == PENNON_OK)
        status = pn_put_filter(&json, "prefilter", query->request.filter, error);
    if (status == PENNON_OK)
        status = pn_put_filter(&json, "postfilter", query->request.postfilter, error);
    *plan = pn_json_put(*plan, "search", pn_json_put(json, "index", pn_json_text(own->index_name)));
    return status;
}

static void read_json(pn_json_reader *in, const json_t *plan, pn_query *query) {
    search *own = query->own;
    const json_t *json = pn_json_get(in, plan, "search", JSON_OBJECT);
    PN_KNOW_ONLY(in, json, "query", "statistics", "k", "offset", "prefilter", "postfilter", "index",
                 "split_schema");
    pn_text_request_read(in, json, &own->text);
    own->k = pn_json_count_or(in, json, "k", PN_NO_LIMIT);
    own->offset = pn_json_count_or(in, json, "offset", 0);
    own->index_name = pn_json_text_or(in, json, "index", NULL);
    add_columns(query);
    pn_read_filter(in, json, "prefilter", &query->request.filter);
    pn_read_filter(in, json, "postfilter", &query->request.postfilter);
}

static json_t *describe_final_step(const pn_query *query, const pn_splits *splits) {
    (void)splits;
    const search *own = query->own;
    json_t *json = pn_json_put(json_object(), "kind", json_string("best_k"));
    json = pn_json_put(json, "skip", pn_count_json(own->offset));
    json = pn_json_put(json, "k", pn_limit_json(own->k));
    return pn_json_put(json, "then_postfilter", json_boolean(query->request.postfilter != NULL));
}

/* Explaining */

static void explain_page(const search *own, pn_text *out) {
    if (own->k == PN_NO_LIMIT) {
        pn_text_add(out, "all matches");
    } else {
        pn_text_format(out, "the best %" PRIu64, own->k);
    }
    if (own->offset) pn_text_format(out, " after the first %" PRIu64, own->offset);
}

static pennon_status explain(const pn_query *query, pn_text *out, pennon_error *error) {
    PN_TRY(pn_explain_filter("prefilter", query->request.filter, out, error));
    pn_text_request_explain(text_of(query), out);
    pn_explain_line(out, "search");
    explain_page(query->own, out);
    PN_TRY(pn_explain_filter("postfilter", query->request.postfilter, out, error));
    return query->filter ? pn_explain_indexes(query, query->filter, NULL, out, error) : PENNON_OK;
}

static void explain_final_step(const pn_query *query, const pn_splits *splits, pn_text *out) {
    (void)splits;
    pn_text_add(out, "merge by score, and keep ");
    explain_page(query->own, out);
    if (query->request.postfilter) pn_text_add(out, ", then the postfilter");
}

static pennon_expr **condition(pn_query *query) { return &query->request.postfilter; }

const pn_kind pn_search_kind = {
    .name = "search",
    .own_size = sizeof(search),
    .state_size = sizeof(bound_search),
    .bind = bind,
    .release = release,
    .split = split,
    .start = start,
    .finish = finish,
    .members = (const char *const[]){"search", "use_index", NULL},
    .write = write_json,
    .read = read_json,
    .describe_final_step = describe_final_step,
    .explain = explain,
    .explain_final_step = explain_final_step,
    .condition = condition,
};
