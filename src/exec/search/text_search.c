/* A match or a phrase is searched in each part of its column, into one top k. A multi-match needs
 * only the top k of each clause. Scores are negated throughout. */
#include "exec/search/text_search.h"

#include "exec/search/allowed.h"
#include "exec/search/text_compound.h"
#include "exec/search/text_merge.h"

static pennon_status search_part(void *top, pn_matcher *matcher, pennon_error *error) {
    const pennon_status status = pn_matcher_search(matcher, top, error);
    pn_matcher_close(matcher);
    return status;
}

/* Offers the query's rows to `top`, which is empty. */
static pennon_status search_query(pn_text_searcher *self, const pn_text_query *query, pn_top_k *top,
                                  pennon_error *error) {
    if (pn_text_query_is_leaf(query))
        return pn_text_visit_leaf(self, query, (pn_leaf_visitor){search_part, top, false}, error);
    if (query->kind != PN_TEXT_MULTI_MATCH) return pn_text_search_compound(self, query, top, error);
    pn_top_k rows = {0};
    pennon_status status = PENNON_OK;
    for (size_t i = 0; status == PENNON_OK && i < query->clause_count; i++) {
        pn_top_k more = {.k = top->k};
        status = search_query(self, &query->clauses[i], &more, error);
        pn_sort_by_address(&more);
        if (status == PENNON_OK) status = pn_merge_clause(query, i, &more, &rows, error);
        pn_top_k_release(&more);
    }
    for (size_t i = 0; status == PENNON_OK && i < rows.count; i++)
        status = pn_top_k_offer(top, rows.rows[i], error);
    pn_top_k_release(&rows);
    return status;
}

static bool is_everything(const pn_snapshot *snapshot, const pn_text_scope *scope) {
    uint64_t rows = 0;
    for (size_t i = 0; i < snapshot->fragment_count; i++) rows += snapshot->fragments[i].rows;
    for (size_t i = 0; i < scope->range_count; i++) rows -= scope->ranges[i].count;
    return rows == 0 && !scope->prefilter;
}

pennon_status pn_text_search_run(pn_run *run, pn_text_search *search, const pn_text_scope *scope,
                                 pn_hit **hits, size_t *hit_count, pennon_error *error) {
    *hits = NULL;
    *hit_count = 0;
    pn_top_k top = {.k = scope->k};
    if (scope->k == 0 || scope->range_count == 0)
        return pn_hits_list(search->snapshot, &top, 1, hits, hit_count, error);
    pn_text_searcher self = {.next_leaf = search->leaves,
                             .context = {run, .snapshot = search->snapshot}};
    pn_allowed allowed = {0};
    pennon_status status =
        pn_text_parts_open(run, search, scope->ranges, scope->range_count, &self.parts, error);
    if (status == PENNON_OK && !is_everything(search->snapshot, scope)) {
        self.context.allowed = &allowed.set;
        status = pn_allowed_find(run, search->snapshot, scope->prefilter, scope->ranges,
                                 scope->range_count, &allowed, error);
    }
    if (status == PENNON_OK) status = search_query(&self, search->query, &top, error);
    if (status == PENNON_OK) status = pn_check_scores(&top, error);
    if (status == PENNON_OK)
        status = pn_hits_list(search->snapshot, &top, 1, hits, hit_count, error);
    for (size_t i = 0; i < *hit_count; i++) (*hits)[i].distance = 0.0F - (*hits)[i].distance;
    pn_top_k_release(&top);
    pn_allowed_release(&allowed);
    pn_buffer_release(&self.context.reached);
    pn_text_parts_release(&self.parts);
    return status;
}
