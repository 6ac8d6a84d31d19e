/* A match or a phrase is searched in each part of its column, into one top k. The other queries
 * merge their clauses' rows, which are lists in the order of their addresses. A multi-match needs
 * only the top k of each clause, and the others all of its rows. Scores are negated throughout. */
#include "exec/search/text_search.h"

#include <stdlib.h>

#include "exec/search/allowed.h"
#include "exec/search/text_match.h"
#include "exec/search/text_parts.h"
#include "text/bm25.h"

typedef struct searcher {
    pn_text_parts parts;
    const pn_place_set *allowed;
    const pn_text_leaf *next_leaf;
    pn_buffer terms;   /* of expansion: the leaf's, for one analyzer */
    pn_buffer present; /* of pn_match_term: those that a part has */
} searcher;

/* Leaves */

typedef struct expansion {
    pn_bytes token;
    pn_match_term term; /* without postings */
} expansion;

typedef struct leaf_search {
    const pn_text_query *query;
    const pn_column_statistics *statistics;
    pn_text_match match;
    pn_top_k *top;
} leaf_search;

/* As in Lance, `max_expansions` is spent token by token, in byte order. But the word itself is
 * never cut off. */
static pennon_status expand(searcher *self, leaf_search *leaf, const pn_query_tokens *tokens,
                            pennon_error *error) {
    const pn_vocabulary *all = &leaf->statistics->vocabulary;
    uint32_t left = leaf->query->max_expansions;
    self->terms.size = 0;
    for (size_t i = 0; i < tokens->count; i++) {
        const pn_fuzzy *wanted = &tokens->tokens[i];
        const pn_text_term *exact = pn_vocabulary_find(all, wanted->token);
        const pn_text_term *first = wanted->distance ? all->terms : exact;
        for (size_t t = 0; t < (wanted->distance ? all->count : exact != NULL); t++) {
            const pn_text_term *term = &first[t];
            if (term != exact && !(left && pn_fuzzy_matches(wanted, term->token))) continue;
            left -= left != 0;
            const float idf = pn_bm25_idf(leaf->statistics->documents, term->documents);
            const expansion next = {term->token, {NULL, idf, i, tokens->positions[i]}};
            PN_TRY(pn_buffer_append(&self->terms, &next, sizeof next, error));
        }
    }
    const bool is_phrase = leaf->query->kind == PN_TEXT_PHRASE;
    leaf->match.is_phrase = is_phrase && tokens->count > 1;
    leaf->match.needed_tokens =
        (is_phrase || leaf->query->needs_all) && tokens->count > 1 ? tokens->count : 0;
    return pn_buffer_reset(&self->present,
                           self->terms.size / sizeof(expansion) * sizeof(pn_match_term), error);
}

static pennon_status match_present(searcher *self, leaf_search *leaf, const pn_documents *documents,
                                   size_t count, pennon_error *error) {
    pn_text_match match = leaf->match;
    match.documents = documents;
    match.term_count = count;
    match.terms = (const pn_match_term *)self->present.data;
    size_t tokens = 0;
    for (size_t i = 0; i < count; i++) tokens += match.terms[i].token == tokens;
    if (count == 0 || tokens < match.needed_tokens) return PENNON_OK;
    return pn_text_match_run(&match, leaf->top, error);
}

static pennon_status load_present(searcher *self, const leaf_search *leaf,
                                  const pn_text_segment *source, const pn_text_partition *partition,
                                  size_t *count, pennon_error *error) {
    const expansion *terms = (const expansion *)self->terms.data;
    pn_match_term *present = (pn_match_term *)self->present.data;
    pn_postings_request request = {
        partition, 0, pn_bm25_average_length(leaf->statistics->documents, leaf->statistics->tokens),
        leaf->match.is_phrase};
    for (size_t i = 0; i < self->terms.size / sizeof *terms; i++) {
        PN_TRY(pn_partition_find_token(partition, terms[i].token, &request.token, error));
        if (request.token == UINT64_MAX) continue;
        pn_postings *postings;
        PN_TRY(pn_postings_load(source, &request, &self->parts.work, &postings, error));
        present[*count] = terms[i].term;
        present[(*count)++].postings = postings;
    }
    return PENNON_OK;
}

static pennon_status search_partition(searcher *self, leaf_search *leaf,
                                      const pn_text_segment *source,
                                      const pn_text_partition *partition, pennon_error *error) {
    size_t count = 0;
    PN_TRY(pn_run_check(self->parts.run, error));
    pennon_status status = load_present(self, leaf, source, partition, &count, error);
    if (status == PENNON_OK)
        status = match_present(self, leaf, &partition->documents, count, error);
    for (size_t i = 0; i < count; i++)
        pn_cached_release((pn_cached *)((const pn_match_term *)self->present.data)[i].postings);
    return status;
}

static pennon_status search_scanned(searcher *self, leaf_search *leaf,
                                    const pn_scanned_text *scanned, pennon_error *error) {
    const expansion *terms = (const expansion *)self->terms.data;
    pn_match_term *present = (pn_match_term *)self->present.data;
    size_t count = 0;
    for (size_t i = 0; i < self->terms.size / sizeof *terms; i++) {
        const pn_text_term *term = pn_vocabulary_find(&scanned->vocabulary, terms[i].token);
        if (!term) continue;
        present[count] = terms[i].term;
        present[count++].postings = pn_scanned_postings(scanned, term->number);
    }
    const pn_documents documents = pn_scanned_documents(scanned);
    return match_present(self, leaf, &documents, count, error);
}

static pennon_status search_leaf(searcher *self, const pn_text_query *query, pn_top_k *top,
                                 pennon_error *error) {
    const pn_text_leaf *bound = self->next_leaf++;
    const pn_text_column *column = &self->parts.search->columns[bound->column];
    const pn_column_parts *parts = &self->parts.columns[bound->column];
    leaf_search leaf = {query,
                        &self->parts.statistics->columns[bound->column],
                        {self->parts.run, self->parts.search->snapshot, .allowed = self->allowed,
                         .slop = query->slop, .boost = query->boost},
                        top};
    for (size_t i = 0; i < column->source_count; i++) {
        const pn_text_source *source = &column->sources[i];
        const pn_text_contents *contents = parts->contents[i];
        if (!contents) continue;
        PN_TRY(expand(self, &leaf, &bound->by_analyzer[source->analyzer], error));
        for (size_t p = 0; p < contents->partition_count; p++) {
            pennon_status status =
                search_partition(self, &leaf, &source->segment, &contents->partitions[p], error);
            PN_TRY(pn_error_add_context(error, status, "the index '%s'", column->index->name));
        }
    }
    if (parts->scanned.vocabulary.count == 0) return PENNON_OK;
    PN_TRY(expand(self, &leaf, &bound->by_analyzer[column->scan_analyzer], error));
    return search_scanned(self, &leaf, &parts->scanned, error);
}

/* Merging */

/* Which rows stay, of those so far and those of the next clause. */
typedef struct merge_rule {
    bool keeps_old, keeps_new, keeps_common;
    bool takes_best; /* of a common row's scores; otherwise the new one is added */
    float factor;    /* this many times */
} merge_rule;

static merge_rule rule_for(const pn_text_query *query, size_t clause) {
    if (clause == 0 || query->kind == PN_TEXT_MULTI_MATCH)
        return (merge_rule){true, true, true, .takes_best = true};
    if (query->kind == PN_TEXT_BOOST)
        return (merge_rule){.keeps_old = true, .keeps_common = true, .factor = -query->boost};
    if (clause < query->must_count) return (merge_rule){.keeps_common = true, .factor = 1};
    if (clause >= query->must_count + query->should_count) return (merge_rule){.keeps_old = true};
    return (merge_rule){true, query->must_count == 0, true, .factor = 1};
}

static int compare_addresses(const void *a, const void *b) {
    const uint64_t left = ((const pn_neighbour *)a)->address;
    const uint64_t right = ((const pn_neighbour *)b)->address;
    return (left > right) - (left < right);
}

static void sort_by_address(pn_top_k *list) {
    size_t sorted = 1;
    while (sorted < list->count && list->rows[sorted - 1].address < list->rows[sorted].address)
        sorted++;
    if (sorted < list->count) qsort(list->rows, list->count, sizeof *list->rows, compare_addresses);
}

static pennon_status merge(pn_top_k *rows, const pn_top_k *more, merge_rule rule,
                           pennon_error *error) {
    pn_neighbour *merged = pn_malloc((rows->count + more->count) * sizeof *merged);
    if (!merged) return pn_out_of_memory(error);
    size_t count = 0;
    for (size_t i = 0, j = 0; i < rows->count || j < more->count;) {
        const int order = i == rows->count   ? 1
                          : j == more->count ? -1
                                             : compare_addresses(&rows->rows[i], &more->rows[j]);
        pn_neighbour row = order > 0 ? more->rows[j] : rows->rows[i];
        if (order == 0)
            row.distance = rule.takes_best ? fminf(row.distance, more->rows[j].distance)
                                           : row.distance + rule.factor * more->rows[j].distance;
        if (order == 0 ? rule.keeps_common : order < 0 ? rule.keeps_old : rule.keeps_new)
            merged[count++] = row;
        i += order <= 0;
        j += order >= 0;
    }
    pn_free(rows->rows);
    *rows = (pn_top_k){rows->k, count, count, merged};
    return PENNON_OK;
}

static pennon_status check_score(float score, pennon_error *error) {
    if (isfinite(score)) return PENNON_OK;
    return pn_invalid(error, "the query's boosts make a score too large for float32");
}

/* Offers the query's rows to `top`, which is empty. */
static pennon_status search_query(searcher *self, const pn_text_query *query, pn_top_k *top,
                                  pennon_error *error) {
    if (pn_text_query_is_leaf(query)) return search_leaf(self, query, top, error);
    pn_top_k rows = {0};
    pennon_status status = PENNON_OK;
    for (size_t i = 0; status == PENNON_OK && i < query->clause_count; i++) {
        pn_top_k more = {.k = query->kind == PN_TEXT_MULTI_MATCH ? top->k : UINT64_MAX};
        status = search_query(self, &query->clauses[i], &more, error);
        sort_by_address(&more);
        if (status == PENNON_OK) status = merge(&rows, &more, rule_for(query, i), error);
        pn_top_k_release(&more);
    }
    for (size_t i = 0; status == PENNON_OK && i < rows.count; i++) {
        status = check_score(rows.rows[i].distance, error);
        if (status == PENNON_OK) status = pn_top_k_offer(top, rows.rows[i], error);
    }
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
    searcher self = {.next_leaf = search->leaves};
    pn_allowed allowed = {0};
    pennon_status status =
        pn_text_parts_open(run, search, scope->ranges, scope->range_count, &self.parts, error);
    if (status == PENNON_OK && !is_everything(search->snapshot, scope)) {
        self.allowed = &allowed.set;
        status = pn_allowed_find(run, search->snapshot, scope->prefilter, scope->ranges,
                                 scope->range_count, &allowed, error);
    }
    if (status == PENNON_OK) status = search_query(&self, search->query, &top, error);
    for (size_t i = 0; status == PENNON_OK && i < top.count; i++)
        status = check_score(top.rows[i].distance, error);
    if (status == PENNON_OK)
        status = pn_hits_list(search->snapshot, &top, 1, hits, hit_count, error);
    for (size_t i = 0; i < *hit_count; i++) (*hits)[i].distance = 0.0F - (*hits)[i].distance;
    pn_top_k_release(&top);
    pn_allowed_release(&allowed);
    pn_buffer_release(&self.terms);
    pn_buffer_release(&self.present);
    pn_text_parts_release(&self.parts);
    return status;
}
