#include "exec/search/text_leaf.h"

#include "index/text/prefetch.h"
#include "text/bm25.h"

typedef struct leaf_search {
    const pn_text_query *query;
    const pn_column_statistics *statistics;
    pn_leaf_visitor visitor;
    pn_text_match match;
    pn_buffer terms;   /* of pn_match_term, without postings: the leaf's, for one analyzer */
    pn_buffer tokens;  /* of pn_bytes: theirs */
    pn_buffer present; /* of pn_match_term: those that a part has */
} leaf_search;

/* As in Lance, `max_expansions` is spent token by token, in byte order. But the word itself is
 * never cut off. */
static pennon_status expand(leaf_search *self, const pn_query_tokens *tokens, pennon_error *error) {
    const pn_vocabulary *all = &self->statistics->vocabulary;
    uint32_t left = self->query->max_expansions;
    self->terms.size = self->tokens.size = 0;
    for (size_t i = 0; i < tokens->count; i++) {
        const pn_fuzzy *wanted = &tokens->tokens[i];
        const pn_text_term *exact = pn_vocabulary_find(all, wanted->token);
        const pn_text_term *first = wanted->distance ? all->terms : exact;
        for (size_t t = 0; t < (wanted->distance ? all->count : exact != NULL); t++) {
            const pn_text_term *term = &first[t];
            if (term != exact && !(left && pn_fuzzy_matches(wanted, term->token))) continue;
            left -= left != 0;
            const float idf = pn_bm25_idf(self->statistics->documents, term->documents);
            const pn_match_term next = {NULL, idf, i, tokens->positions[i]};
            PN_TRY(pn_buffer_append(&self->tokens, &term->token, sizeof term->token, error));
            PN_TRY(pn_buffer_append(&self->terms, &next, sizeof next, error));
        }
    }
    const bool is_phrase = self->query->kind == PN_TEXT_PHRASE;
    self->match.is_phrase = is_phrase && tokens->count > 1;
    self->match.needed_tokens =
        (is_phrase || self->query->needs_all) && tokens->count > 1 ? tokens->count : 0;
    return pn_buffer_reset(&self->present, self->terms.size, error);
}

static size_t count_terms(const leaf_search *self) { return self->tokens.size / sizeof(pn_bytes); }

static pn_postings_request request_of(const leaf_search *self) {
    const pn_column_statistics *all = self->statistics;
    return (pn_postings_request){pn_bm25_average_length(all->documents, all->tokens),
                                 self->match.is_phrase};
}

static bool has_needed_tokens(const leaf_search *self, size_t count) {
    const pn_match_term *present = (const pn_match_term *)self->present.data;
    size_t tokens = 0;
    for (size_t i = 0; i < count; i++) tokens += present[i].token == tokens;
    return count && tokens >= self->match.needed_tokens;
}

static pennon_status visit(leaf_search *self, pn_text_match match, size_t count,
                           pennon_error *error) {
    match.term_count = count;
    match.terms = (const pn_match_term *)self->present.data;
    pn_matcher *matcher;
    PN_TRY(pn_matcher_create(&match, &matcher, error));
    return self->visitor.take(self->visitor.user, matcher, error);
}

static pennon_status load_present(leaf_search *self, pn_partition_reader *partition, size_t *count,
                                  pennon_error *error) {
    const pn_match_term *terms = (const pn_match_term *)self->terms.data;
    const pn_bytes *tokens = (const pn_bytes *)self->tokens.data;
    pn_match_term *present = (pn_match_term *)self->present.data;
    for (size_t i = 0; i < count_terms(self); i++) {
        pn_match_term *next = &present[*count];
        *next = terms[i];
        PN_TRY(pn_partition_find_postings(partition, tokens[i], request_of(self), &next->postings,
                                          error));
        *count += next->postings != NULL;
    }
    return PENNON_OK;
}

static pennon_status visit_partition(leaf_search *self, pn_partition_reader *partition,
                                     pennon_error *error) {
    pn_text_match match = self->match;
    match.partition = partition;
    match.document_count = partition->partition->document_count;
    size_t count = 0;
    PN_TRY(pn_run_check(match.context->run, error));
    pennon_status status = load_present(self, partition, &count, error);
    if (status == PENNON_OK && has_needed_tokens(self, count)) {
        if (self->visitor.needs_documents || match.context->allowed)
            status = pn_partition_load_rows(partition, &match.documents, error);
        if (status == PENNON_OK) status = visit(self, match, count, error);
    }
    for (size_t i = 0; i < count; i++)
        pn_cached_release(&((const pn_match_term *)self->present.data)[i].postings->cached);
    pn_partition_pause(partition);
    return status;
}

static pennon_status visit_scanned(leaf_search *self, const pn_scanned_text *scanned,
                                   pennon_error *error) {
    const pn_match_term *terms = (const pn_match_term *)self->terms.data;
    const pn_bytes *tokens = (const pn_bytes *)self->tokens.data;
    pn_match_term *present = (pn_match_term *)self->present.data;
    size_t count = 0;
    for (size_t i = 0; i < count_terms(self); i++) {
        const pn_text_term *term = pn_vocabulary_find(&scanned->vocabulary, tokens[i]);
        if (!term) continue;
        present[count] = terms[i];
        present[count++].postings = pn_scanned_postings(scanned, term->number);
    }
    pn_text_match match = self->match;
    match.documents = &scanned->matching;
    match.document_count = scanned->matching.count;
    return has_needed_tokens(self, count) ? visit(self, match, count, error) : PENNON_OK;
}

static pennon_status visit_parts(leaf_search *self, const pn_text_leaf *leaf,
                                 const pn_text_column *column, const pn_column_parts *parts,
                                 pennon_error *error) {
    for (size_t i = 0; i < column->source_count; i++) {
        const pn_segment_reader *segment = &parts->segments[i];
        if (segment->count == 0) continue;
        PN_TRY(expand(self, &leaf->by_analyzer[column->sources[i].analyzer], error));
        pennon_status status =
            pn_segment_prefetch_postings(segment, (const pn_bytes *)self->tokens.data,
                                         count_terms(self), request_of(self), error);
        for (size_t p = 0; status == PENNON_OK && p < segment->count; p++)
            status = visit_partition(self, &segment->partitions[p], error);
        PN_TRY(pn_error_add_context(error, status, "the index '%s'", column->index->name));
    }
    if (parts->scanned.vocabulary.count == 0) return PENNON_OK;
    PN_TRY(expand(self, &leaf->by_analyzer[column->scan_analyzer], error));
    return visit_scanned(self, &parts->scanned, error);
}

pennon_status pn_text_visit_leaf(pn_text_searcher *searcher, const pn_text_query *query,
                                 pn_leaf_visitor visitor, pennon_error *error) {
    const pn_text_leaf *leaf = searcher->next_leaf++;
    const pn_text_parts *parts = &searcher->parts;
    leaf_search self = {query, &parts->statistics->columns[leaf->column], visitor,
                        .match = {&searcher->context, .slop = query->slop, .boost = query->boost}};
    const pennon_status status = visit_parts(&self, leaf, &parts->search->columns[leaf->column],
                                             &parts->columns[leaf->column], error);
    pn_buffer_release(&self.terms);
    pn_buffer_release(&self.tokens);
    pn_buffer_release(&self.present);
    return status;
}
