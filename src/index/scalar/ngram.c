/* An NGRAM has the rows of each trigram: three letters or digits in a row, once the text is in
 * lower case and folded to ASCII.
 *
 *   ngram_postings.lance   tokens (u32), in any order; posting_list, a 64-bit Roaring bitmap
 *   a token                a trigram as three digits in base 37: 1 to 10 for 0 to 9, then a to z
 *
 * Releases fold other characters in different ways, so only a pattern's own ASCII is looked up.
 * The lists are intersected as they are stored, and only the names that remain are located. */
#include <stdlib.h>

#include "base/wire/roaring.h"
#include "expr/bind/bind.h"
#include "index/scalar/scalar_probe.h"

enum {
    BASE = 37,
    MOST_TRIGRAMS = 16, /* more would hardly narrow the rows further */
    MOST_BLOCKS = 8192
};

typedef struct trigrams {
    size_t count;
    uint32_t tokens[MOST_TRIGRAMS];
} trigrams;

/* Names of rows, as pn_roaring64_walk() gives them. */
typedef struct block {
    uint64_t first;
    size_t lists; /* how many have had any of them */
    uint8_t bits[PN_ROARING_BLOCK / 8];
} block;

typedef struct intersection {
    pn_scalar_probe *probe;
    pn_buffer blocks; /* ascending */
    size_t lists;     /* so far */
} intersection;

/* 0 for a byte that is no part of a trigram. */
static uint32_t digit_of(uint8_t byte) {
    if (byte >= '0' && byte <= '9') return byte - '0' + 1U;
    const uint8_t letter = byte | 0x20;
    return letter >= 'a' && letter <= 'z' ? letter - 'a' + 11U : 0;
}

static void add_trigrams(pn_bytes text, trigrams *out) {
    uint32_t token = 0;
    for (size_t at = 0, run = 0; at < text.size && out->count < MOST_TRIGRAMS; at++) {
        const uint32_t digit = digit_of(text.data[at]);
        token = token % (BASE * BASE) * BASE + digit;
        run = digit ? run + 1 : 0;
        size_t same = 0;
        while (same < out->count && out->tokens[same] != token) same++;
        if (run >= 3 && same == out->count) out->tokens[out->count++] = token;
    }
}

/* Some that every row has for which the answer is yes. */
static trigrams trigrams_of(const pn_question *question) {
    const pn_term *term = question->condition;
    trigrams found = {0};
    if (question->negated || term->kind != PN_TERM_TEST || term->op == PN_OP_IN ||
        term->args[0]->kind != PN_TERM_COLUMN || !pn_is_string(question->type->id))
        return found;
    pn_bytes literal;
    for (size_t i = 0; pn_pattern_literal(term, i, &literal); i++) add_trigrams(literal, &found);
    return found;
}

static bool serves(const pn_question *question) { return trigrams_of(question).count != 0; }

static pennon_status read_tokens(pn_scalar_probe *probe, pn_rows all, pn_index_part *out) {
    return pn_scalar_probe_read(probe, "tokens", &(pn_type){.id = PN_UINT32}, all, out->columns);
}

static pennon_status read_list(pn_scalar_probe *probe, pn_entries tokens,
                               const pn_index_part *summary, pn_index_part *out) {
    (void)summary;
    PN_TRY(pn_scalar_probe_open(probe, PN_NGRAM_FILE));
    return pn_scalar_probe_read(probe, "posting_list", &(pn_type){.id = PN_BINARY},
                                pn_rows_range(tokens.first, tokens.count), out->columns);
}

static size_t block_count(const intersection *self) { return self->blocks.size / sizeof(block); }

static bool is_unasked(const pn_scalar_probe *probe, uint64_t name) {
    if (probe->segment->stores_ids) return false;
    const pn_fragment *fragment = pn_snapshot_fragment(probe->snapshot, name >> 32);
    return fragment && !pn_scalar_probe_found(probe, fragment);
}

static pennon_status keep_block(void *user, uint64_t first, const uint8_t *bits,
                                pennon_error *error) {
    intersection *self = user;
    const size_t count = block_count(self);
    if (is_unasked(self->probe, first)) return PENNON_OK;
    if (count && ((const block *)self->blocks.data)[count - 1].first >= first)
        return pn_corrupt(error, "a list of rows is out of order");
    if (count == MOST_BLOCKS)
        return pn_unsupported(error, PENNON_REASON_LIMIT, "a trigram's rows are too scattered");
    PN_TRY(pn_buffer_resize(&self->blocks, (count + 1) * sizeof(block), error));
    block *added = (block *)self->blocks.data + count;
    added->first = first;
    added->lists = 1;
    memcpy(added->bits, bits, sizeof added->bits);
    return PENNON_OK;
}

static int compare_firsts(const void *first, const void *other) {
    const uint64_t left = *(const uint64_t *)first, right = ((const block *)other)->first;
    return (left > right) - (left < right);
}

static pennon_status narrow_block(void *user, uint64_t first, const uint8_t *bits,
                                  pennon_error *error) {
    (void)error;
    const intersection *self = user;
    if (block_count(self) == 0) return PENNON_OK;
    block *kept =
        bsearch(&first, self->blocks.data, block_count(self), sizeof *kept, compare_firsts);
    if (!kept) return PENNON_OK;
    kept->lists++;
    pn_bitmap_and(kept->bits, bits, PN_ROARING_BLOCK);
    return PENNON_OK;
}

static pennon_status intersect(pn_scalar_probe *probe, const pn_index_part *run) {
    intersection *self = probe->kind_state;
    pn_cursor list = pn_cursor_over(pn_array_value(run->columns, 0));
    return pn_roaring64_walk(&list, self->lists++ ? narrow_block : keep_block, self, probe->error);
}

/* Sets the bit of probe->chosen for each token. *has_all is false if no row has one of them. */
static pennon_status choose_lists(pn_scalar_probe *probe, const pn_array *tokens, bool *has_all) {
    const trigrams wanted = trigrams_of(probe->question);
    const uint32_t *stored = (const uint32_t *)tokens->values.data;
    PN_TRY(pn_buffer_reset(&probe->chosen, pn_bitmap_size(tokens->length), probe->error));
    pn_bitmap_fill(probe->chosen.data, 0, probe->chosen.size * 8, false);
    *has_all = true;
    for (size_t i = 0; i < wanted.count; i++) {
        size_t found = 0;
        for (size_t entry = 0; entry < tokens->length; entry++) {
            if (stored[entry] != wanted.tokens[i]) continue;
            pn_bit_put(probe->chosen.data, entry, true);
            found++;
        }
        if (found > 1) return pn_corrupt(probe->error, "it has a trigram twice");
        *has_all &= found == 1;
    }
    return PENNON_OK;
}

static pennon_status add_rows(const intersection *self) {
    pn_scalar_probe *probe = self->probe;
    const block *blocks = (const block *)self->blocks.data;
    uint64_t rows = 0;
    for (size_t i = 0; i < block_count(self); i++) {
        if (blocks[i].lists == self->lists)
            rows += pn_bitmap_count(blocks[i].bits, 0, PN_ROARING_BLOCK);
    }
    probe->has_declined = rows > probe->budget;
    for (size_t i = 0; !probe->has_declined && i < block_count(self); i++) {
        if (blocks[i].lists == self->lists)
            PN_TRY(pn_scalar_probe_add(probe, NULL, blocks[i].first, blocks[i].bits,
                                       PN_ROARING_BLOCK));
    }
    return PENNON_OK;
}

static pennon_status search(pn_scalar_probe *probe, const pn_index_part *summary) {
    bool has_all = false;
    PN_TRY(choose_lists(probe, summary->columns, &has_all));
    if (!has_all) return PENNON_OK;
    intersection self = {probe, .blocks.memory = probe->work->memory};
    probe->kind_state = &self;
    pennon_status status = pn_scalar_probe_each_run(probe, summary, 1, read_list, intersect);
    probe->kind_state = NULL;
    if (status == PENNON_OK) status = add_rows(&self);
    pn_buffer_release(&self.blocks);
    return status;
}

const pn_scalar_kind pn_ngram_kind = {PN_NGRAM_FILE, read_tokens, search, .serves = serves,
                                      .is_loose = true};
