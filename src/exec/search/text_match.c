/* Block-max MaxScore, a window of documents at a time.
 *
 * In a window each term has a bound: its idf times its largest weight there. Windows are taken by
 * the sum of their bounds, until that is less than the worst score of the top k. In each some terms
 * lead: as few as leave the others unable to reach that score alone, or if all tokens are needed
 * those of the rarest. Their blocks are summed into an array. The other terms are looked up only
 * for the documents that may still enter.
 *
 * A score always adds its terms in the query's order, so it does not depend on which of them led.
 */
#include "exec/search/text_match.h"

#include <float.h>
#include <stdlib.h>

#include "exec/search/prospects.h"

enum { WINDOWS_PER_CHECK = 64, MANY_TERMS = 32, ADDITIONS_PER_LOOKUP = 4 };

typedef struct cursor {
    pn_match_term term;
    const uint32_t *documents;
    const float *weights;
    uint8_t *seen;  /* a bit for each block that has been looked into */
    size_t at, end; /* what is left of its postings in the window */
    double bound;
    bool leads;
} cursor;

struct pn_matcher {
    pn_text_match match; /* without its terms */
    pn_arena arena;
    size_t count;
    cursor *cursors;
    cursor **by_bound;
    double *bounds; /* of each window, or -INFINITY */
    double scale;   /* the boost, and room for the rounding of a sum of floats */

    /* For the present window. */
    pn_top_k *top;
    double floor; /* the least score that can enter */
    const pn_row_mask *mask;
    size_t follower_count;
    cursor **followers; /* the terms that are looked up, by their bounds */
    double rest;        /* the sum of those */
};

static bool may_enter(const pn_matcher *self, double bound) {
    return bound * self->scale >= self->floor;
}

/* The first posting from `low` on, and before `end`, whose document is not before `document`. */
static size_t seek(const uint32_t *documents, size_t low, size_t end, uint64_t document) {
    size_t high = low;
    for (size_t step = 1; high < end && documents[high] < document; step *= 2) {
        low = high + 1;
        high = pn_min(high + step, end);
    }
    return low < high ? low + pn_documents_before(documents + low, high - low, document) : low;
}

static void count_block(cursor *in, size_t posting) {
    pn_bit_put(in->seen, posting / PN_TEXT_BLOCK, true);
}

/* Entering a window */

static size_t count_windows(const pn_postings *postings) {
    return postings->windows.size / sizeof(pn_posting_window);
}

static void enter_window(cursor *in, size_t number) {
    const pn_postings *postings = in->term.postings;
    const pn_posting_window *found = (const pn_posting_window *)postings->windows.data;
    const pn_posting_window *last = found + count_windows(postings) - 1;
    for (size_t left = count_windows(postings); left > 1; left -= left / 2)
        found += found[left / 2].number <= number ? left / 2 : 0;
    in->at = in->end = found->first;
    in->bound = 0;
    if (found->number != number) return;
    in->end = found == last ? postings->count : found[1].first;
    in->bound = (double)in->term.idf * found->bound;
}

static void follow_rarest_token(pn_matcher *self) {
    size_t rarest = 0, fewest = SIZE_MAX, sum = 0;
    for (cursor *in = self->cursors, *end = in + self->count; in < end; in++) {
        sum += in->end - in->at;
        if (in + 1 < end && in[1].term.token == in->term.token) continue;
        if (sum < fewest) rarest = in->term.token;
        fewest = pn_min(fewest, sum);
        sum = 0;
    }
    for (cursor *in = self->cursors; in < self->cursors + self->count; in++)
        in->leads = in->term.token == rarest && in->at < in->end;
}

static int compare_bounds(const void *a, const void *b) {
    const double left = (*(cursor *const *)a)->bound, right = (*(cursor *const *)b)->bound;
    return (left > right) - (left < right);
}

/* The order of a few terms changes little between windows. */
static void sort_by_bound(pn_matcher *self) {
    cursor **order = self->by_bound;
    if (self->count > MANY_TERMS)
        qsort((void *)order, self->count, sizeof(cursor *), compare_bounds);
    for (size_t i = 1; i < self->count; i++) {
        cursor *next = order[i];
        size_t at = i;
        for (; at && order[at - 1]->bound > next->bound; at--) order[at] = order[at - 1];
        order[at] = next;
    }
}

/* In a long query no one term decides, so nearly every follower would be looked up for every
 * document of the leaders. Those that cost less to add up lead too. */
static void follow_best_terms(pn_matcher *self) {
    double rest = 0;
    size_t postings = 0;
    for (size_t i = 0; i < self->count; i++) {
        cursor *in = self->by_bound[i];
        in->leads = in->at < in->end && may_enter(self, rest + in->bound);
        rest += in->leads ? 0 : in->bound;
        postings += in->leads ? in->end - in->at : 0;
    }
    for (size_t i = 0; self->count > MANY_TERMS && i < self->count; i++) {
        cursor *in = &self->cursors[i];
        in->leads |= in->at < in->end && in->end - in->at <= ADDITIONS_PER_LOOKUP * postings;
    }
}

/* Returns how many lead. */
static size_t choose_leaders(pn_matcher *self) {
    sort_by_bound(self);
    (self->match.needed_tokens ? follow_rarest_token : follow_best_terms)(self);
    size_t leaders = 0;
    self->rest = 0;
    self->follower_count = 0;
    for (size_t i = 0; i < self->count; i++) {
        cursor *in = self->by_bound[i];
        leaders += in->leads;
        if (in->leads || (in->at == in->end && !self->match.needed_tokens)) continue;
        self->followers[self->follower_count++] = in;
        self->rest += in->bound;
    }
    return leaders;
}

/* Judging a document */

/* Leaves the cursor at the document, if it has it. */
static bool finds(cursor *in, uint32_t document) {
    in->at = seek(in->documents, in->at, in->end, document);
    if (in->at == in->end) return false;
    count_block(in, in->at);
    return in->documents[in->at] == document;
}

/* Replaces the bounds of the terms that do not lead by their scores, the largest first. */
static bool survives_the_rest(pn_matcher *self, uint32_t document, double bound) {
    const bool needs_each = self->match.needed_tokens == self->count;
    for (size_t i = self->follower_count; i-- > 0;) {
        cursor *in = self->followers[i];
        const bool is_found = finds(in, document);
        bound += (is_found ? (double)in->term.idf * in->weights[in->at] : 0) - in->bound;
        if ((needs_each && !is_found) || !may_enter(self, bound)) return false;
    }
    return true;
}

/* False if it lacks a needed token. */
static bool score_in_full(pn_matcher *self, uint32_t document, float *out) {
    size_t tokens = 0;
    *out = 0;
    for (cursor *in = self->cursors; in < self->cursors + self->count; in++) {
        if (!finds(in, document)) continue;
        *out += in->term.idf * in->weights[in->at];
        tokens += in->term.token == tokens;
    }
    *out *= self->match.boost;
    return tokens >= self->match.needed_tokens;
}

static const uint32_t *positions_at(const cursor *in, size_t *count) {
    const uint64_t *starts = (const uint64_t *)in->term.postings->starts.data + in->at;
    *count = starts[1] - starts[0];
    return (const uint32_t *)in->term.postings->positions.data + starts[0];
}

/* Token by token, keeps the positions that the phrase so far can end at. Each lies as far behind
 * one of the last token's as it does in the query, or up to `slop` farther. */
static pennon_status find_phrase(pn_matcher *self, bool *out, pennon_error *error) {
    pn_buffer *scratch = &self->match.context->reached;
    size_t most = 0, count, reached_count;
    for (size_t i = 1; i < self->count; i++) {
        positions_at(&self->cursors[i], &count);
        most = pn_max(most, count);
    }
    PN_TRY(pn_buffer_reset(scratch, 2 * most * sizeof(uint32_t), error));
    const uint32_t *reached = positions_at(self->cursors, &reached_count);
    for (size_t i = 1; i < self->count && reached_count; i++) {
        const cursor *in = &self->cursors[i];
        const uint64_t gap = in->term.position - in[-1].term.position;
        const uint32_t *positions = positions_at(in, &count);
        uint32_t *kept = (uint32_t *)scratch->data + i % 2 * most;
        size_t kept_count = 0;
        for (size_t p = 0, r = 0; p < count; p++) {
            while (r < reached_count && reached[r] + gap + self->match.slop < positions[p]) r++;
            if (r < reached_count && reached[r] + gap <= positions[p])
                kept[kept_count++] = positions[p];
        }
        reached = kept;
        reached_count = kept_count;
    }
    *out = reached_count != 0;
    return PENNON_OK;
}

static pennon_status offer(pn_matcher *self, uint32_t document, pennon_error *error) {
    const pn_text_match *match = &self->match;
    const pn_snapshot *snapshot = match->context->snapshot;
    float score;
    bool is_hit = score_in_full(self, document, &score) && score >= self->floor;
    if (is_hit && match->is_phrase) PN_TRY(find_phrase(self, &is_hit, error));
    if (!is_hit) return PENNON_OK;
    pn_document_row row;
    if (match->documents) {
        row = pn_documents_row(match->documents, snapshot, document);
    } else {
        PN_TRY(pn_partition_find_row(match->partition, document, &row, error));
    }
    if (row.place == PN_NO_PLACE) return PENNON_OK;
    const pn_neighbour hit = {-score, row.id, pn_place_address(snapshot, row.place)};
    PN_TRY(pn_top_k_offer(self->top, hit, error));
    const double worst = -pn_top_k_bound(self->top);
    if (worst > self->floor) self->floor = worst;
    return PENNON_OK;
}

/* `sum` is that of the terms that lead. */
PN_INLINE pennon_status consider(pn_matcher *self, uint32_t document, float sum,
                                 pennon_error *error) {
    const pn_place_set *allowed = self->match.context->allowed;
    if (!may_enter(self, sum + self->rest)) return PENNON_OK;
    if (allowed || self->mask) {
        const uint64_t place = self->match.documents->places[document];
        if (self->mask && !pn_bit(self->mask->bits, pn_row_mask_bit(place))) return PENNON_OK;
        if (!pn_place_set_has(allowed, place)) return PENNON_OK;
    }
    if (!survives_the_rest(self, document, sum + self->rest)) return PENNON_OK;
    return offer(self, document, error);
}

/* Searching a window */

/* No document in which the term has a lower weight can enter. It errs on the low side. */
static float least_weight(const pn_matcher *self, const cursor *in, double total) {
    const double needed = (self->floor / self->scale - (total - in->bound)) / in->term.idf;
    return needed > 0 && needed < FLT_MAX ? (float)needed * (1 - 4 * FLT_EPSILON) : -1;
}

/* Moves *at to the next block that has such a weight, and returns where that ends in the window. */
static size_t next_block(cursor *in, float least, size_t *at) {
    const float *bounds = (const float *)in->term.postings->bounds.data;
    while (*at < in->end && bounds[*at / PN_TEXT_BLOCK] < least)
        *at = (*at / PN_TEXT_BLOCK + 1) * PN_TEXT_BLOCK;
    if (*at < in->end) count_block(in, *at);
    return pn_min(in->end, (*at / PN_TEXT_BLOCK + 1) * PN_TEXT_BLOCK);
}

/* Lists the postings of a block that have such a weight, without a branch to mispredict. */
static size_t pick_heavy(const cursor *in, size_t at, size_t end, float least, uint32_t *out) {
    size_t count = 0;
    for (; at < end; at++) {
        out[count] = (uint32_t)at;
        count += in->weights[at] >= least;
    }
    return count;
}

static pennon_status follow_one(pn_matcher *self, cursor *in, double total, pennon_error *error) {
    uint32_t *picks = self->match.context->picks;
    for (size_t at = in->at, end; at < in->end; at = end) {
        const float least = least_weight(self, in, total);
        end = next_block(in, least, &at);
        for (size_t i = 0, count = pick_heavy(in, at, end, least, picks); i < count; i++) {
            in->at = picks[i];
            PN_TRY(
                consider(self, in->documents[in->at], in->term.idf * in->weights[in->at], error));
        }
    }
    return PENNON_OK;
}

/* No document that is left out can enter, so its sum may as well be too low. */
static void add_blocks(pn_matcher *self, cursor *in, double total) {
    pn_match_context *context = self->match.context;
    const float least = least_weight(self, in, total), idf = in->term.idf;
    uint32_t *picks = self->match.context->picks;
    for (size_t at = in->at, end; at < in->end; at = end) {
        end = next_block(in, least, &at);
        for (size_t i = 0, count = pick_heavy(in, at, end, least, picks); i < count; i++) {
            const size_t slot = in->documents[picks[i]] % PN_TEXT_WINDOW;
            context->sums[slot] += idf * in->weights[picks[i]];
            context->marks[slot / 64] |= 1ULL << slot % 64;
        }
    }
}

static pennon_status follow_several(pn_matcher *self, size_t window, double total,
                                    pennon_error *error) {
    pn_match_context *context = self->match.context;
    for (cursor *in = self->cursors; in < self->cursors + self->count; in++) {
        if (in->leads) add_blocks(self, in, total);
    }
    for (size_t word = 0; word < PN_COUNT(context->marks); word++) {
        for (uint64_t marks = context->marks[word]; marks; marks &= marks - 1) {
            const size_t slot = word * 64 + (size_t)__builtin_ctzll(marks);
            const float sum = context->sums[slot];
            context->sums[slot] = 0;
            PN_TRY(consider(self, (uint32_t)(window * PN_TEXT_WINDOW + slot), sum, error));
        }
        context->marks[word] = 0;
    }
    return PENNON_OK;
}

/* The cursors have entered it. */
static pennon_status search_window(pn_matcher *self, size_t window, pennon_error *error) {
    const size_t leaders = choose_leaders(self);
    if (leaders > 1) return follow_several(self, window, self->bounds[window], error);
    for (cursor *in = self->cursors; in < self->cursors + self->count; in++) {
        if (in->leads) return follow_one(self, in, self->bounds[window], error);
    }
    return PENNON_OK;
}

static pennon_status search_prospects(pn_matcher *self, pn_prospects *left, pennon_error *error) {
    pn_prospects_order(left);
    while (left->count && may_enter(self, left->items->bound)) {
        const size_t window = pn_prospects_take(left).number;
        if (left->count % WINDOWS_PER_CHECK == 0)
            PN_TRY(pn_run_check(self->match.context->run, error));
        for (size_t i = 0; i < self->count; i++) enter_window(&self->cursors[i], window);
        PN_TRY(search_window(self, window, error));
    }
    return PENNON_OK;
}

pennon_status pn_matcher_search(pn_matcher *self, pn_top_k *top, pennon_error *error) {
    const size_t windows = pn_div_up(self->match.document_count, PN_TEXT_WINDOW);
    pn_prospects all = {0, PN_NEW(&self->arena, pn_prospect, windows)};
    if (!all.items) return pn_out_of_memory(error);
    self->top = top;
    self->floor = -pn_top_k_bound(top);
    for (size_t i = 0; i < windows; i++) {
        all.items[all.count] = (pn_prospect){self->bounds[i], i};
        all.count += self->bounds[i] > -INFINITY;
    }
    return search_prospects(self, &all, error);
}

const pn_documents *pn_matcher_documents(const pn_matcher *self) { return self->match.documents; }

double pn_matcher_bound(const pn_matcher *self, pn_document_run run) {
    const double bound = self->bounds[run.first / PN_TEXT_WINDOW];
    return bound > -INFINITY ? bound * self->scale : bound;
}

pennon_status pn_matcher_search_run(pn_matcher *self, pn_document_run run, double floor,
                                    const pn_row_mask *mask, pn_top_k *out, pennon_error *error) {
    const size_t window = run.first / PN_TEXT_WINDOW;
    self->top = out;
    self->floor = floor;
    self->mask = mask;
    if (self->bounds[window] == -INFINITY || !may_enter(self, self->bounds[window]))
        return PENNON_OK;
    for (cursor *in = self->cursors; in < self->cursors + self->count; in++) {
        enter_window(in, window);
        in->at = seek(in->documents, in->at, in->end, run.first);
        in->end = seek(in->documents, in->at, in->end, run.end);
    }
    return search_window(self, window, error);
}

/* Beginning and ending */

static pennon_status add_up_bounds(pn_matcher *self, pennon_error *error) {
    const size_t windows = pn_div_up(self->match.document_count, PN_TEXT_WINDOW);
    const size_t needed = self->match.needed_tokens;
    uint32_t *tokens = PN_NEW(&self->arena, uint32_t, windows);
    self->bounds = PN_NEW(&self->arena, double, windows);
    if (!tokens || !self->bounds) return pn_out_of_memory(error);
    for (const cursor *in = self->cursors; in < self->cursors + self->count; in++) {
        const pn_posting_window *window =
            (const pn_posting_window *)in->term.postings->windows.data;
        for (size_t left = count_windows(in->term.postings); left--; window++) {
            self->bounds[window->number] += (double)in->term.idf * window->bound;
            tokens[window->number] += !needed || tokens[window->number] == in->term.token;
        }
    }
    for (size_t i = 0; i < windows; i++) {
        if (tokens[i] < pn_max(needed, 1)) self->bounds[i] = -INFINITY;
    }
    return PENNON_OK;
}

static size_t count_blocks(const cursor *in) {
    return pn_div_up(in->term.postings->count, PN_TEXT_BLOCK);
}

static pennon_status prepare(pn_matcher *self, const pn_text_match *match, pennon_error *error) {
    self->cursors = PN_NEW(&self->arena, cursor, match->term_count);
    self->by_bound = PN_NEW(&self->arena, cursor *, match->term_count);
    self->followers = PN_NEW(&self->arena, cursor *, match->term_count);
    if (!self->cursors || !self->by_bound || !self->followers) return pn_out_of_memory(error);
    for (; self->count < match->term_count; self->count++) {
        const pn_match_term *term = &match->terms[self->count];
        cursor *in = self->by_bound[self->count] = &self->cursors[self->count];
        *in = (cursor){*term, (const uint32_t *)term->postings->documents.data,
                       .weights = (const float *)term->postings->weights.data};
        in->seen = PN_NEW(&self->arena, uint8_t, pn_bitmap_size(count_blocks(in)));
        if (!in->seen) return pn_out_of_memory(error);
        pn_refs_add(&term->postings->cached.refs);
    }
    return add_up_bounds(self, error);
}

pennon_status pn_matcher_create(const pn_text_match *match, pn_matcher **out, pennon_error *error) {
    pn_matcher *self = *out = pn_malloc(sizeof *self);
    if (!self) return pn_out_of_memory(error);
    const double rounding = 2 * FLT_EPSILON * (double)(match->term_count + 2);
    *self = (pn_matcher){*match, .scale = match->boost * (1 + rounding)};
    self->match.terms = NULL;
    const pennon_status status = prepare(self, match, error);
    if (status == PENNON_OK) return PENNON_OK;
    pn_matcher_close(self);
    *out = NULL;
    return status;
}

void pn_matcher_close(pn_matcher *self) {
    if (!self) return;
    pn_run *run = self->match.context->run;
    for (size_t i = 0; i < self->count; i++) {
        const cursor *in = &self->cursors[i];
        const size_t scored = pn_bitmap_count(in->seen, 0, count_blocks(in));
        run->blocks_scored += scored;
        run->blocks_skipped += count_blocks(in) - scored;
        pn_cached_release(&in->term.postings->cached);
    }
    pn_arena_release(&self->arena);
    pn_free(self);
}
