/* A hybrid search: the nearest rows to a vector and the best matches of a text, fused by their
 * ranks. It is split as the search by vector is. A split outputs its own rows of both rankings; the
 * final step merges each ranking, and then fuses the two. */
#include "plan/kinds/hybrid.h"

#include "arrow/convert.h"
#include "exec/operators/operator.h"
#include "exec/search/fusion.h"
#include "plan/descriptor.h"
#include "plan/kinds/vector_search.h"
#include "plan/plan.h"
#include "plan/text_request.h"

#define RELEVANCE "_relevance_score"
#define SCORE "_score"

typedef struct hybrid {
    pn_vector_search vectors;
    pn_text_request text;
} hybrid;

typedef struct bound_hybrid {
    pn_bound_vectors vectors;
    pn_text_search *text;
} bound_hybrid;

static void add_columns(pn_query *query) {
    static const pn_field ADDED[] = {
        {.name = RELEVANCE, .id = PN_RELEVANCE_FIELD, .nullable = true, .type.id = PN_FLOAT32},
        {.name = PN_DISTANCE, .id = PN_SCORE_FIELD, .nullable = true, .type.id = PN_FLOAT32},
        {.name = SCORE, .id = PN_SECOND_SCORE_FIELD, .nullable = true, .type.id = PN_FLOAT32},
    };
    query->request.added =
        (pn_type){.id = PN_STRUCT, .child_count = PN_COUNT(ADDED), .children = ADDED};
}

static pennon_status read_options(pn_query *query, const pennon_nearest_options *options,
                                  pennon_error *error) {
    hybrid *own = query->own;
    PN_TRY(pn_vector_search_begin(query, options, error));
    if (own->vectors.has_query_index && own->vectors.vector_count > 1)
        return pn_unsupported(error, PENNON_REASON_HYBRID_SEARCH,
                              "a hybrid search takes one query vector, not %zu; search for each "
                              "in turn",
                              own->vectors.vector_count);
    own->vectors.has_query_index = false;
    add_columns(query);
    PN_TRY(pn_text_request_create(query, options->full_text_query, options->text_query_json,
                                  options->text_column, &own->text, error));
    return pn_vector_search_complete(query, options, error);
}

pennon_status pn_plan_hybrid(pennon_dataset *dataset, const pennon_nearest_options *options,
                             pennon_plan **out, pennon_error *error) {
    pn_query *query;
    PN_TRY(pn_query_create(dataset, &pn_hybrid_kind, &query, error));
    return pn_plan_adopt(query, read_options(query, options, error), out, error);
}

static pennon_status bind(pn_query *query, pennon_error *error) {
    static const char *const RANKED_BY[] = {RELEVANCE, PN_DISTANCE, SCORE, PN_TIE_BREAKER};
    const hybrid *own = query->own;
    PN_TRY(pn_vector_search_bind(query, RANKED_BY, PN_COUNT(RANKED_BY), error));
    return pn_text_request_bind(query, &own->text, &((bound_hybrid *)query->state)->text, error);
}

static void release(pn_query *query) {
    pn_text_search_close(((bound_hybrid *)query->state)->text);
    pn_vector_search_release(query);
}

/* A split keeps all of its rows. */
static pn_fusion fusion_of(const pn_query *query, bool is_whole) {
    const pn_vector_search *search = query->own;
    const pn_type *columns = &query->split_schema->type;
    return (pn_fusion){.columns = columns,
                       .relevance = pn_child_named(columns, RELEVANCE, 0),
                       .distance = pn_child_named(columns, PN_DISTANCE, 0),
                       .score = pn_child_named(columns, SCORE, 0),
                       .id = pn_child_named(columns, PN_TIE_BREAKER, 0),
                       .depth = pn_vector_search_depth(search),
                       .offset = is_whole ? search->offset : 0,
                       .k = is_whole ? search->k : PN_NO_LIMIT};
}

static pennon_status start(pn_plan_part *part, pn_run *run, pn_producer **out,
                           pennon_error *error) {
    const pn_query *query = part->query;
    const bound_hybrid *bound = query->state;
    const pn_fusion fusion = fusion_of(query, part->is_whole);
    pn_scan rows;
    PN_TRY(pn_plan_part_scan(part, run, NULL, query->filter, &rows, error));
    const pn_text_scope scope = {.k = fusion.depth,
                                 .prefilter = query->filter,
                                 .range_count = rows.range_count,
                                 .ranges = rows.ranges};
    pn_hit_list near = {0}, matching = {0};
    pennon_status status =
        pn_vector_search_run(query, run, &rows, fusion.depth, &near.hits, &near.count, error);
    if (status == PENNON_OK)
        status =
            pn_text_search_run(run, bound->text, &scope, &matching.hits, &matching.count, error);
    if (status == PENNON_OK)
        status = pn_fusion_start(run, rows.snapshot, &fusion, near, matching, out, error);
    pn_free(near.hits);
    pn_free(matching.hits);
    if (status != PENNON_OK || !part->is_whole) return status;
    return pn_filter_project_add(run, query->postfilter, &query->projection, out, error);
}

static pennon_status finish(const pn_query *query, const pn_splits *splits, pn_run *run,
                            pn_producer **chain, pennon_error *error) {
    (void)splits;
    const pn_fusion fusion = fusion_of(query, true);
    PN_TRY(pn_fusion_add(run, &fusion, chain, error));
    return pn_filter_project_add(run, query->postfilter, &query->projection, chain, error);
}

static pennon_status write_json(const pn_query *query, json_t **plan, pennon_error *error) {
    const bound_hybrid *bound = query->state;
    json_t *json, *text = json_object();
    pennon_status status = pn_vector_search_write(query, &json, error);
    if (status == PENNON_OK) status = pn_text_request_write(bound->text, &text, error);
    *plan = pn_json_put(*plan, "hybrid", pn_json_put(json, "text", text));
    return status;
}

static void read_json(pn_json_reader *in, const json_t *plan, pn_query *query) {
    hybrid *own = query->own;
    const json_t *json = pn_json_get(in, plan, "hybrid", JSON_OBJECT);
    pn_vector_search_read(in, json, "text", query);
    PN_REQUIRE(in, !own->vectors.has_query_index, "a hybrid search has no 'query_index'");
    const json_t *text = pn_json_get(in, json, "text", JSON_OBJECT);
    PN_KNOW_ONLY(in, text, "query", "statistics");
    pn_text_request_read(in, text, &own->text);
    add_columns(query);
}

static json_t *describe_final_step(const pn_query *query, const pn_splits *splits) {
    (void)splits;
    const pn_fusion fusion = fusion_of(query, true);
    json_t *json = pn_json_put(json_object(), "kind", json_string("rank_fusion"));
    json = pn_json_put(json, "depth", pn_count_json(fusion.depth));
    json = pn_json_put(json, "constant", pn_count_json(PN_FUSION_CONSTANT));
    json = pn_json_put(json, "offset", pn_count_json(fusion.offset));
    json = pn_json_put(json, "k", pn_count_json(fusion.k));
    return pn_json_put(json, "then_postfilter", json_boolean(query->request.postfilter != NULL));
}

static pennon_status explain(const pn_query *query, pn_text *out, pennon_error *error) {
    pn_text_request_explain(((const bound_hybrid *)query->state)->text, out);
    return pn_vector_search_explain(query, out, error);
}

static void explain_final_step(const pn_query *query, const pn_splits *splits, pn_text *out) {
    (void)splits;
    const pn_fusion fusion = fusion_of(query, true);
    pn_text_format(out, "fuse the top %" PRIu64 " of both rankings, keep %" PRIu64, fusion.depth,
                   fusion.offset + fusion.k);
    pn_vector_search_explain_rest(query, out);
}

const pn_kind pn_hybrid_kind = {
    .name = "hybrid",
    .title = "hybrid search",
    .own_size = sizeof(hybrid),
    .state_size = sizeof(bound_hybrid),
    .bind = bind,
    .release = release,
    .split = pn_vector_search_split,
    .start = start,
    .finish = finish,
    .members = (const char *const[]){"hybrid", NULL},
    .write = write_json,
    .read = read_json,
    .describe_final_step = describe_final_step,
    .explain = explain,
    .explain_final_step = explain_final_step,
    .condition = pn_vector_search_condition,
};
