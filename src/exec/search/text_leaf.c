#include "exec/search/text_leaf.h"

#include "index/text/prefetch.h"
#include "text/bm25.h"

typedef struct leaf_search {
    const pn_text_query *query;
    const pn_column_statistics *statistics;
    const pn_text_column *column;
    pn_leaf_visitor visitor;
    pn_text_match match;
    const pn_segment_reader *segments; /* for each of the column's sources */
    size_t analyzer;                   /* whose turn it is */
    pn_buffer terms;   /* of pn_match_term, without postings: the leaf's, for one analyzer */
    pn_buffer tokens;  /* of pn_bytes: theirs */
    pn_buffer present; /* of pn_match_term: those that a part has */
    pn_bytes doubtful; /* a token that was left out, and may be a stop word; or {0} */
} leaf_search;

static size_t count_terms(const leaf_search *self) { return self->tokens.size / sizeof(pn_bytes); }

/* As in Lance, `max_expansions` is spent token by token, in byte order. But the word itself is
 * never cut off. */
static pennon_status expand_token(leaf_search *self, const pn_fuzzy *wanted, pn_match_term next,
                                  uint32_t *left, pennon_error *error) {
    const pn_vocabulary *all = &self->statistics->vocabulary;
    const pn_text_term *exact = pn_vocabulary_find(all, wanted->token);
    const pn_text_term *first = wanted->distance ? all->terms : exact;
    for (size_t t = 0; t < (wanted->distance ? all->count : exact != NULL); t++) {
        const pn_text_term *term = &first[t];
        if (term != exact && !pn_fuzzy_matches(wanted, term->token)) continue;
        if (term != exact && *left == 0) continue;
        *left -= *left != 0;
        next.idf = pn_bm25_idf(self->statistics->documents, term->documents);
        PN_TRY(pn_buffer_append(&self->tokens, &term->token, sizeof term->token, error));
        PN_TRY(pn_buffer_append(&self->terms, &next, sizeof next, error));
    }
    return PENNON_OK;
}

static pennon_status refuse_word(const leaf_search *self, pn_bytes token, pennon_error *error) {
    return pn_unsupported(
        error, PENNON_REASON_ENCODING,
        "no row shows whether the query's word with the token '%.*s' is one of "
        "Lance's stop words of %s; leave it out, or build the index again with Pennon",
        (int)pn_min(token.size, 64), (const char *)token.data, self->column->analyzers->language);
}

/* Whether it finds rows unless it is a stop word. */
static bool stands_for_others(const leaf_search *self, const pn_fuzzy *wanted,
                              pn_word_doubt doubt) {
    const pn_vocabulary *all = &self->statistics->vocabulary;
    bool does = doubt == PN_SEEN_TOKEN;
    for (size_t t = 0; wanted->distance && t < all->count && !does; t++)
        does = pn_fuzzy_matches(wanted, all->terms[t].token);
    return does;
}

/* A word in doubt is left out. Where other words are needed too, refuse_any_row() sees to it. */
static pennon_status expand(leaf_search *self, const pn_text_leaf *leaf, size_t analyzer,
                            pennon_error *error) {
    const pn_query_tokens *tokens = &leaf->by_analyzer[analyzer];
    const bool is_phrase = self->query->kind == PN_TEXT_PHRASE;
    const bool needs_all = is_phrase || self->query->needs_all;
    const pn_fuzzy *ambiguous = NULL;
    uint32_t left = self->query->max_expansions;
    size_t count = 0;
    self->terms.size = self->tokens.size = 0;
    self->doubtful = (pn_bytes){0};
    for (size_t i = 0; i < tokens->count; i++) {
        const pn_fuzzy *wanted = &tokens->tokens[i];
        if (tokens->doubts && tokens->doubts[i]) {
            if (stands_for_others(self, wanted, tokens->doubts[i])) ambiguous = wanted;
            if (needs_all) self->doubtful = wanted->token;
            continue;
        }
        const pn_match_term term = {.token = count++, .position = tokens->positions[i]};
        PN_TRY(expand_token(self, wanted, term, &left, error));
    }
    if (ambiguous && (!needs_all || count == 0)) return refuse_word(self, ambiguous->token, error);
    self->match.is_phrase = is_phrase && count > 1;
    self->match.needed_tokens = needs_all && count > 1 ? count : 0;
    return pn_buffer_reset(&self->present, self->terms.size, error);
}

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

/* If the doubtful word is a stop word, the rows match that have the others. If not, fewer do, or
 * with other scores. The answer is known only if there are none. */
static pennon_status refuse_any_row(const leaf_search *self, pn_matcher *matcher,
                                    pennon_error *error) {
    pn_top_k top = {.k = 1};
    const pennon_status status = pn_matcher_search(matcher, &top, error);
    const bool is_empty = top.count == 0;
    pn_top_k_release(&top);
    pn_matcher_close(matcher);
    return status != PENNON_OK || is_empty ? status : refuse_word(self, self->doubtful, error);
}

static pennon_status visit(leaf_search *self, pn_text_match match, size_t count,
                           pennon_error *error) {
    match.term_count = count;
    match.terms = (const pn_match_term *)self->present.data;
    pn_matcher *matcher;
    PN_TRY(pn_matcher_create(&match, &matcher, error));
    if (self->doubtful.data) return refuse_any_row(self, matcher, error);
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

static bool is_in_turn(const leaf_search *self, size_t source) {
    return self->segments[source].count && self->column->sources[source].analyzer == self->analyzer;
}

static pennon_status fetch_postings(const void *user, size_t source, pn_workspace *work,
                                    pennon_error *error) {
    (void)work;
    const leaf_search *self = user;
    if (!is_in_turn(self, source)) return PENNON_OK;
    return pn_segment_prefetch_postings(&self->segments[source],
                                        (const pn_bytes *)self->tokens.data, count_terms(self),
                                        request_of(self), error);
}

/* Those of self->analyzer. */
static pennon_status visit_segments(leaf_search *self, const pn_text_leaf *leaf,
                                    pennon_error *error) {
    const size_t count = self->column->source_count;
    size_t first = 0;
    while (first < count && !is_in_turn(self, first)) first++;
    if (first == count) return PENNON_OK;
    PN_TRY(expand(self, leaf, self->analyzer, error));
    const pn_partition_reader *any = self->segments[first].partitions;
    PN_TRY(pn_text_prefetch(any->source->snapshot, any->source->segment, any->work, count,
                            fetch_postings, self, error));
    for (size_t i = first; i < count; i++) {
        for (size_t p = 0; is_in_turn(self, i) && p < self->segments[i].count; p++)
            PN_TRY(visit_partition(self, &self->segments[i].partitions[p], error));
    }
    return PENNON_OK;
}

static pennon_status visit_parts(leaf_search *self, const pn_text_leaf *leaf,
                                 const pn_column_parts *parts, pennon_error *error) {
    const pn_text_column *column = self->column;
    self->segments = parts->segments;
    for (; column->source_count && self->analyzer < column->analyzer_count; self->analyzer++) {
        const pennon_status status = visit_segments(self, leaf, error);
        PN_TRY(pn_error_add_context(error, status, "the index '%s'", column->index->name));
    }
    if (parts->scanned.vocabulary.count == 0) return PENNON_OK;
    PN_TRY(expand(self, leaf, column->scan_analyzer, error));
    return visit_scanned(self, &parts->scanned, error);
}

pennon_status pn_text_visit_leaf(pn_text_searcher *searcher, const pn_text_query *query,
                                 pn_leaf_visitor visitor, pennon_error *error) {
    const pn_text_leaf *leaf = searcher->next_leaf++;
    const pn_text_parts *parts = &searcher->parts;
    leaf_search self = {query, &parts->statistics->columns[leaf->column],
                        &parts->search->columns[leaf->column], visitor,
                        .match = {&searcher->context, .slop = query->slop, .boost = query->boost}};
    const pennon_status status = visit_parts(&self, leaf, &parts->columns[leaf->column], error);
    pn_buffer_release(&self.terms);
    pn_buffer_release(&self.tokens);
    pn_buffer_release(&self.present);
    return status;
}
