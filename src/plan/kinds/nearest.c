/* A vector search: the k nearest rows to each query. A split outputs its own nearest, with the
 * columns that the result and the postfilter need; the final step merges them. */
#include "arrow/convert.h"
#include "exec/operators/operator.h"
#include "plan/descriptor.h"
#include "plan/kinds/hybrid.h"
#include "plan/kinds/vector_search.h"
#include "plan/plan.h"

static void add_columns(pn_query *query) {
    static const pn_field ADDED[] = {
        {.name = PN_DISTANCE, .id = PN_SCORE_FIELD, .nullable = true, .type.id = PN_FLOAT32},
        {.name = PN_QUERY_INDEX, .id = PN_QUERY_FIELD, .type.id = PN_INT32},
    };
    const pn_vector_search *own = query->own;
    query->request.added =
        (pn_type){.id = PN_STRUCT, .child_count = 1 + own->has_query_index, .children = ADDED};
}

static pennon_status read_options(pn_query *query, const pennon_nearest_options *options,
                                  pennon_error *error) {
    PN_TRY(pn_vector_search_begin(query, options, error));
    add_columns(query);
    return pn_vector_search_complete(query, options, error);
}

pennon_status pennon_plan_nearest(pennon_dataset *dataset, const pennon_nearest_options *options,
                                  pennon_plan **out, pennon_error *error) {
    *out = NULL;
    pennon_nearest_options wanted;
    pn_query *query;
    PN_TRY(pn_options_read(options, &wanted, sizeof wanted, error));
    if (wanted.full_text_query || wanted.text_query_json)
        return pn_plan_hybrid(dataset, &wanted, out, error);
    if (wanted.text_column) return pn_invalid(error, "a text column is named, but no text query");
    PN_TRY(pn_query_create(dataset, &pn_nearest_kind, &query, error));
    return pn_plan_adopt(query, read_options(query, &wanted, error), out, error);
}

static pennon_status bind(pn_query *query, pennon_error *error) {
    const pn_vector_search *own = query->own;
    const char *const ranked_by[] = {
        PN_DISTANCE, own->has_query_index ? PN_QUERY_INDEX : PN_TIE_BREAKER, PN_TIE_BREAKER};
    return pn_vector_search_bind(query, ranked_by, 2 + own->has_query_index, error);
}

/* Keeps k hits of each query, after `offset` of them. Returns how many that leaves. */
static size_t keep_page(pn_hit *hits, size_t count, uint64_t offset, uint64_t k) {
    size_t kept = 0, first = 0;
    for (size_t i = 0; i < count; i++) {
        if (i && hits[i].query != hits[i - 1].query) first = i;
        if (i - first >= offset && i - first - offset < k) hits[kept++] = hits[i];
    }
    return kept;
}

static pennon_status start(pn_plan_part *part, pn_run *run, pn_producer **out,
                           pennon_error *error) {
    const pn_query *query = part->query;
    const pn_vector_search *own = query->own;
    const uint64_t end = own->offset + own->k;
    pn_scan rows;
    PN_TRY(pn_plan_part_scan(part, run, NULL, query->filter, &rows, error));
    pn_hit *hits;
    size_t count;
    PN_TRY(pn_vector_search_run(query, run, &rows,
                                own->index_name ? pn_vector_search_depth(own) : end, &hits, &count,
                                error));
    count = part->is_whole ? keep_page(hits, count, own->offset, own->k)
                           : keep_page(hits, count, 0, end);
    PN_TRY(pn_hits_start(run, rows.snapshot, &query->split_schema->type, hits, count, out, error));
    if (!part->is_whole) return PENNON_OK;
    return pn_filter_project_add(run, query->postfilter, &query->projection, out, error);
}

static pennon_status finish(const pn_query *query, const pn_splits *splits, pn_run *run,
                            pn_producer **chain, pennon_error *error) {
    (void)splits;
    const pn_vector_search *own = query->own;
    const pn_bound_vectors *bound = query->state;
    const pn_type *columns = &query->split_schema->type;
    const pn_ranking ranking = {
        .columns = columns,
        .score = pn_child_named(columns, PN_DISTANCE, 0),
        .id = pn_child_named(columns, PN_TIE_BREAKER, 0),
        .group = own->has_query_index ? pn_child_named(columns, PN_QUERY_INDEX, 0) : SIZE_MAX,
        .group_count = bound->is_multi ? 1 : own->vector_count,
        .k = own->k,
        .offset = own->offset};
    PN_TRY(pn_ranking_add(run, &ranking, chain, error));
    return pn_filter_project_add(run, query->postfilter, &query->projection, chain, error);
}

static pennon_status write_json(const pn_query *query, json_t **plan, pennon_error *error) {
    json_t *json;
    const pennon_status status = pn_vector_search_write(query, &json, error);
    *plan = pn_json_put(*plan, "nearest", json);
    return status;
}

static void read_json(pn_json_reader *in, const json_t *plan, pn_query *query) {
    pn_vector_search_read(in, pn_json_get(in, plan, "nearest", JSON_OBJECT), NULL, query);
    add_columns(query);
}

static json_t *describe_final_step(const pn_query *query, const pn_splits *splits) {
    (void)splits;
    const pn_vector_search *own = query->own;
    json_t *json = pn_json_put(json_object(), "kind", json_string("top_k"));
    json = pn_json_put(json, "k", pn_count_json(own->k));
    if (own->has_offset) json = pn_json_put(json, "offset", pn_count_json(own->offset));
    json = pn_json_put(json, "per", pn_json_text(own->has_query_index ? PN_QUERY_INDEX : NULL));
    json = pn_json_put(json, "order_by",
                       pn_names_json((const char *const[]){PN_DISTANCE, PN_TIE_BREAKER}, 2));
    return pn_json_put(json, "then_postfilter", json_boolean(query->request.postfilter != NULL));
}

static void explain_final_step(const pn_query *query, const pn_splits *splits, pn_text *out) {
    (void)splits;
    const pn_vector_search *own = query->own;
    pn_text_format(out, "merge the top %" PRIu64 "%s", own->offset + own->k,
                   own->has_query_index ? " of each query" : "");
    pn_vector_search_explain_rest(query, out);
}

const pn_kind pn_nearest_kind = {
    .name = "nearest",
    .own_size = sizeof(pn_vector_search),
    .state_size = sizeof(pn_bound_vectors),
    .bind = bind,
    .release = pn_vector_search_release,
    .split = pn_vector_search_split,
    .start = start,
    .finish = finish,
    .members = (const char *const[]){"nearest", NULL},
    .write = write_json,
    .read = read_json,
    .describe_final_step = describe_final_step,
    .explain = pn_vector_search_explain,
    .explain_final_step = explain_final_step,
    .condition = pn_vector_search_condition,
};
