/* Block-max MaxScore, a window of documents at a time.
 *
 * In a window each term has a bound: its idf times the largest weight of its blocks there. If the
 * bounds add up to less than the worst score of the top k, the window is skipped. Otherwise some
 * terms lead: as few as leave the others unable to reach that score alone, or if all tokens are
 * needed those of the rarest. Their blocks are summed into an array. The other terms are looked up
 * only for the documents that may still enter.
 *
 * A score always adds its terms in the query's order, so it does not depend on which of them led.
 */
#include "exec/search/text_match.h"

#include <float.h>

enum { WINDOW = 4096, WINDOWS_PER_CHECK = 64 };

typedef struct cursor {
    const pn_match_term *term;
    const uint32_t *documents;
    size_t count;
    size_t at, end; /* what is left of its postings in the window */
    double bound;
    bool drives; /* a window starts at a document of such a term */
    bool leads;
    size_t unseen; /* the first block that has not been looked into */
} cursor;

typedef struct matcher {
    const pn_text_match *match;
    pn_top_k *top;
    size_t count;
    cursor *cursors;
    cursor **by_bound;
    double scale; /* the boost, and room for the rounding of a sum of floats */
    double floor; /* the least score that can enter */
    uint64_t blocks_scored;
    pn_buffer reached; /* scratch for a phrase's positions */
    uint64_t marks[WINDOW / 64];
    float sums[WINDOW];
} matcher;

static bool may_enter(const matcher *self, double bound) {
    return bound * self->scale >= self->floor;
}

/* The first posting from `low` on, and before `end`, whose document is not before `document`. */
static size_t seek(const uint32_t *documents, size_t low, size_t end, uint64_t document) {
    size_t high = low;
    for (size_t step = 1; high < end && documents[high] < document; step *= 2) {
        low = high + 1;
        high = pn_min(high + step, end);
    }
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (documents[middle] < document) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static void count_block(matcher *self, cursor *in, size_t posting) {
    self->blocks_scored += posting / PN_TEXT_BLOCK >= in->unseen;
    in->unseen = pn_max(in->unseen, posting / PN_TEXT_BLOCK + 1);
}

/* Returns the sum of the bounds, or less than 0 if a needed token is not in the window. */
static double enter_window(matcher *self, uint64_t start) {
    double total = 0;
    size_t tokens = 0;
    for (cursor *in = self->cursors; in < self->cursors + self->count; in++) {
        in->at = seek(in->documents, in->end, in->count, start);
        in->end = seek(in->documents, in->at, in->count, start + WINDOW);
        const float *bounds = (const float *)in->term->postings->bounds.data;
        float most = 0;
        if (in->at < in->end) {
            for (size_t block = in->at / PN_TEXT_BLOCK; block * PN_TEXT_BLOCK < in->end; block++)
                most = bounds[block] > most ? bounds[block] : most;
            tokens += in->term->token == tokens;
        }
        total += in->bound = (double)in->term->idf * most;
    }
    return tokens < self->match->needed_tokens ? -1 : total;
}

/* Returns the bound of the terms that do not lead. Their order changes little between windows. */
static double choose_leaders(matcher *self) {
    cursor **order = self->by_bound;
    for (size_t i = 1; i < self->count; i++) {
        cursor *next = order[i];
        size_t at = i;
        for (; at && order[at - 1]->bound > next->bound; at--) order[at] = order[at - 1];
        order[at] = next;
    }
    double rest = 0;
    for (size_t i = 0; i < self->count; i++) {
        cursor *in = order[i];
        in->leads = self->match->needed_tokens ? in->drives : may_enter(self, rest + in->bound);
        if (!in->leads) rest += in->bound;
    }
    return rest;
}

/* No document of a block that is left out can enter, so its sum may as well be too low. */
static void add_blocks(matcher *self, cursor *in, uint64_t start, double others) {
    const float *weights = (const float *)in->term->postings->weights.data;
    const float *bounds = (const float *)in->term->postings->bounds.data;
    const float idf = in->term->idf;
    const uint32_t *documents = in->documents;
    /* No lower weight can enter. It errs on the low side. */
    const double needed = (self->floor / self->scale - others) / idf;
    const float least = needed > 0 && needed < FLT_MAX ? (float)needed * (1 - 4 * FLT_EPSILON) : -1;
    for (size_t at = in->at, end; at < in->end; at = end) {
        end = pn_min(in->end, (at / PN_TEXT_BLOCK + 1) * PN_TEXT_BLOCK);
        if (bounds[at / PN_TEXT_BLOCK] < least) continue;
        count_block(self, in, at);
        for (size_t i = at; i < end; i++) {
            if (weights[i] < least) continue;
            const size_t slot = documents[i] - start;
            self->sums[slot] += idf * weights[i];
            self->marks[slot / 64] |= 1ULL << slot % 64;
        }
    }
}

/* False if it lacks a needed token. Leaves each cursor at the document, if it has it. */
static bool score_in_full(matcher *self, uint32_t document, float *out) {
    size_t tokens = 0;
    *out = 0;
    for (cursor *in = self->cursors; in < self->cursors + self->count; in++) {
        if (self->match->needed_tokens && in->term->token > tokens) return false;
        in->at = seek(in->documents, in->at, in->end, document);
        if (in->at == in->end) continue;
        count_block(self, in, in->at);
        if (in->documents[in->at] != document) continue;
        *out += in->term->idf * ((const float *)in->term->postings->weights.data)[in->at];
        tokens += in->term->token == tokens;
    }
    return tokens >= self->match->needed_tokens;
}

static const uint32_t *positions_at(const cursor *in, size_t *count) {
    const uint64_t *starts = (const uint64_t *)in->term->postings->starts.data + in->at;
    *count = starts[1] - starts[0];
    return (const uint32_t *)in->term->postings->positions.data + starts[0];
}

/* Token by token, keeps the positions that the phrase so far can end at. Each lies as far behind
 * one of the last token's as it does in the query, or up to `slop` farther. */
static pennon_status find_phrase(matcher *self, bool *out, pennon_error *error) {
    size_t most = 0, count, reached_count;
    for (size_t i = 1; i < self->count; i++) {
        positions_at(&self->cursors[i], &count);
        most = pn_max(most, count);
    }
    PN_TRY(pn_buffer_reset(&self->reached, 2 * most * sizeof(uint32_t), error));
    const uint32_t *reached = positions_at(self->cursors, &reached_count);
    for (size_t i = 1; i < self->count && reached_count; i++) {
        const cursor *in = &self->cursors[i];
        const uint64_t gap = in->term->position - in[-1].term->position;
        const uint32_t *positions = positions_at(in, &count);
        uint32_t *kept = (uint32_t *)self->reached.data + i % 2 * most;
        size_t kept_count = 0;
        for (size_t p = 0, r = 0; p < count; p++) {
            while (r < reached_count && reached[r] + gap + self->match->slop < positions[p]) r++;
            if (r < reached_count && reached[r] + gap <= positions[p])
                kept[kept_count++] = positions[p];
        }
        reached = kept;
        reached_count = kept_count;
    }
    *out = reached_count != 0;
    return PENNON_OK;
}

static pennon_status consider(matcher *self, uint32_t document, float score, bool is_complete,
                              pennon_error *error) {
    const pn_text_match *match = self->match;
    const uint64_t place = match->documents->places[document];
    if (!pn_place_set_has(match->allowed, place)) return PENNON_OK;
    if (!is_complete && !score_in_full(self, document, &score)) return PENNON_OK;
    score *= match->boost;
    if (score < self->floor) return PENNON_OK;
    bool is_hit = true;
    if (match->is_phrase) PN_TRY(find_phrase(self, &is_hit, error));
    if (!is_hit) return PENNON_OK;
    const uint64_t address =
        (uint64_t)pn_place_fragment(match->snapshot, place)->id << 32 | (uint32_t)place;
    const uint64_t *ids = match->documents->row_ids;
    PN_TRY(pn_top_k_offer(self->top, (pn_neighbour){-score, ids ? ids[document] : address, address},
                          error));
    self->floor = -pn_top_k_bound(self->top);
    return PENNON_OK;
}

static pennon_status search_window(matcher *self, uint64_t start, pennon_error *error) {
    const double total = enter_window(self, start);
    if (total < 0 || !may_enter(self, total)) return PENNON_OK;
    const double rest = choose_leaders(self);
    bool is_complete = true; /* the sums are the scores */
    for (cursor *in = self->cursors; in < self->cursors + self->count; in++) {
        if (in->leads) add_blocks(self, in, start, total - in->bound);
        is_complete &= in->leads || in->at == in->end;
    }
    for (size_t word = 0; word < PN_COUNT(self->marks); word++) {
        for (uint64_t marks = self->marks[word]; marks; marks &= marks - 1) {
            const size_t slot = word * 64 + (size_t)__builtin_ctzll(marks);
            const float sum = self->sums[slot];
            self->sums[slot] = 0;
            if (may_enter(self, sum + rest))
                PN_TRY(consider(self, (uint32_t)(start + slot), sum, is_complete, error));
        }
        self->marks[word] = 0;
    }
    return PENNON_OK;
}

static pennon_status search_windows(matcher *self, pennon_error *error) {
    for (size_t done = 1;; done++) {
        uint64_t start = UINT64_MAX;
        for (const cursor *in = self->cursors; in < self->cursors + self->count; in++) {
            if (in->drives && in->end < in->count) start = pn_min(start, in->documents[in->end]);
        }
        if (start == UINT64_MAX) return PENNON_OK;
        if (done % WINDOWS_PER_CHECK == 0) PN_TRY(pn_run_check(self->match->run, error));
        PN_TRY(search_window(self, start, error));
    }
}

static size_t rarest_token(const pn_text_match *match) {
    size_t rarest = 0, fewest = SIZE_MAX, sum = 0;
    for (size_t i = 0; i < match->term_count; i++) {
        const pn_match_term *term = &match->terms[i];
        sum += term->postings->count;
        if (i + 1 < match->term_count && term[1].token == term->token) continue;
        if (sum < fewest) rarest = term->token;
        fewest = pn_min(fewest, sum);
        sum = 0;
    }
    return rarest;
}

pennon_status pn_text_match_run(const pn_text_match *match, pn_top_k *top, pennon_error *error) {
    const size_t count = match->term_count, rarest = rarest_token(match);
    matcher self = {match,
                    top,
                    count,
                    pn_calloc(count, sizeof(cursor)),
                    pn_calloc(count, sizeof(cursor *)),
                    match->boost * (1 + 2 * FLT_EPSILON * (double)(count + 2)),
                    .floor = -pn_top_k_bound(top)};
    pennon_status status = self.cursors && self.by_bound ? PENNON_OK : pn_out_of_memory(error);
    uint64_t blocks = 0;
    for (size_t i = 0; status == PENNON_OK && i < count; i++) {
        const pn_match_term *term = &match->terms[i];
        self.cursors[i] =
            (cursor){term, (const uint32_t *)term->postings->documents.data, term->postings->count,
                     .drives = !match->needed_tokens || term->token == rarest};
        self.by_bound[i] = &self.cursors[i];
        blocks += pn_div_up(term->postings->count, PN_TEXT_BLOCK);
    }
    if (status == PENNON_OK) status = search_windows(&self, error);
    match->run->blocks_scored += self.blocks_scored;
    match->run->blocks_skipped += blocks - self.blocks_scored;
    pn_buffer_release(&self.reached);
    pn_free(self.cursors);
    pn_free(self.by_bound);
    return status;
}
