/* The thread that read a batch analyzes it, and puts a digest in its place, as one value:
 *
 *   totals | for each row with a wanted token: digest_row | for each such token: digest_token,
 * bytes
 *
 * The reading thread adds the digests to the postings, in table order. */
#include "exec/search/text_scan.h"

#include "base/cursor.h"
#include "exec/scan/scan.h"
#include "index/vector/places.h"

typedef struct totals {
    uint64_t documents, tokens;
} totals;

typedef struct digest_row {
    uint64_t address, id;
    uint32_t length, wanted;
} digest_row;

typedef struct digest_token {
    uint32_t position, size;
} digest_token;

typedef struct digester {
    const pn_text_column *column;
    pn_analyzer *analyzer;
    pn_buffer is_wanted; /* a byte for each of the analyzer's terms */
    pn_buffer digest;
    totals totals;
} digester;

static pennon_status judge_new_terms(digester *self, pennon_error *error) {
    const pn_fuzzy *wanted = (const pn_fuzzy *)self->column->fuzzy.data;
    const size_t count = self->column->fuzzy.size / sizeof *wanted;
    for (size_t end = pn_analyzer_term_count(self->analyzer); self->is_wanted.size < end;) {
        const pn_bytes token = pn_analyzer_term(self->analyzer, (uint32_t)self->is_wanted.size);
        uint8_t matches = pn_vocabulary_find(&self->column->exact, token) != NULL;
        for (size_t i = 0; i < count && !matches; i++)
            matches = pn_fuzzy_matches(&wanted[i], token);
        PN_TRY(pn_buffer_append(&self->is_wanted, &matches, 1, error));
    }
    return PENNON_OK;
}

static pennon_status digest_one(digester *self, const pn_array *columns, size_t row,
                                pennon_error *error) {
    pn_tokens tokens;
    PN_TRY(pn_analyze_row(self->analyzer, &columns[0], row, &tokens, error));
    PN_TRY(judge_new_terms(self, error));
    self->totals.documents += tokens.count != 0;
    self->totals.tokens += tokens.count;
    uint32_t wanted = 0;
    for (size_t i = 0; i < tokens.count; i++) wanted += self->is_wanted.data[tokens.items[i].term];
    if (!wanted) return PENNON_OK;
    const digest_row head = {pn_uint_at(columns[1].values.data, 8, row),
                             pn_uint_at(columns[2].values.data, 8, row), (uint32_t)tokens.count,
                             wanted};
    PN_TRY(pn_buffer_append(&self->digest, &head, sizeof head, error));
    for (const pn_token *token = tokens.items; token < tokens.items + tokens.count; token++) {
        if (!self->is_wanted.data[token->term]) continue;
        const pn_bytes bytes = pn_analyzer_term(self->analyzer, token->term);
        const digest_token entry = {token->position, (uint32_t)bytes.size};
        PN_TRY(pn_buffer_append(&self->digest, &entry, sizeof entry, error));
        PN_TRY(pn_buffer_append(&self->digest, bytes.data, bytes.size, error));
    }
    return PENNON_OK;
}

static pennon_status replace_batch(digester *self, pn_array *batch, pennon_error *error) {
    static const pn_type DIGEST = {.id = PN_LARGE_BINARY};
    const pn_text_column *column = self->column;
    PN_TRY(pn_analyzer_create(&column->analyzers[column->scan_analyzer], &self->analyzer, error));
    PN_TRY(pn_buffer_reset(&self->digest, sizeof self->totals, error));
    for (size_t row = 0; row < batch->length; row++)
        PN_TRY(digest_one(self, batch->children, row, error));
    memcpy(self->digest.data, &self->totals, sizeof self->totals);
    pn_array_release(batch);
    PN_TRY(pn_array_init(batch, &DIGEST, NULL, error));
    return pn_array_append_value(batch, self->digest.data, self->digest.size, error);
}

static pennon_status digest_batch(const void *column, pn_array *batch, pennon_error *error) {
    digester self = {.column = column};
    pennon_status status = replace_batch(&self, batch, error);
    pn_analyzer_close(self.analyzer);
    pn_buffer_release(&self.is_wanted);
    pn_buffer_release(&self.digest);
    return status;
}

typedef struct gatherer {
    const pn_snapshot *snapshot;
    bool keeps_positions;
    pn_scanned_text *out;
} gatherer;

static pennon_status add_token(const gatherer *self, uint32_t document, pn_bytes token,
                               uint32_t position, pennon_error *error) {
    pn_scanned_text *out = self->out;
    pn_text_term *term = pn_vocabulary_add(&out->vocabulary, &out->arena, token);
    if (!term) return pn_out_of_memory(error);
    if (term->documents == 0) {
        PN_TRY(pn_buffer_append_zeros(&out->postings, sizeof(pn_postings *), error));
        ((pn_postings **)out->postings.data)[term->number] = pn_postings_create();
    }
    pn_postings *list = pn_scanned_postings(out, term->number);
    if (!list) return pn_out_of_memory(error);
    if (!list->count || ((const uint32_t *)list->documents.data)[list->count - 1] != document) {
        PN_TRY(pn_buffer_append(&list->documents, &document, sizeof document, error));
        PN_TRY(pn_buffer_append_zeros(&list->frequencies, sizeof(uint32_t), error));
        term->documents = ++list->count;
    }
    ((uint32_t *)list->frequencies.data)[list->count - 1]++;
    if (!self->keeps_positions) return PENNON_OK;
    return pn_buffer_append(&list->positions, &position, sizeof position, error);
}

static void take(pn_cursor *in, void *out, size_t size) {
    pn_copy(out, pn_cursor_bytes(in, size).data, size);
}

static pennon_status add_row(const gatherer *self, pn_cursor *in, pennon_error *error) {
    pn_scanned_text *out = self->out;
    const size_t document = out->lengths.size / sizeof(uint32_t);
    if (document == UINT32_MAX)
        return pn_unsupported(error, PENNON_REASON_LIMIT, "too many rows without an index match");
    digest_row row;
    take(in, &row, sizeof row);
    const pn_address address = {pn_snapshot_fragment(self->snapshot, row.address >> 32),
                                (uint32_t)row.address};
    const uint64_t place = pn_place_of(self->snapshot, address);
    PN_TRY(pn_buffer_append(&out->lengths, &row.length, sizeof row.length, error));
    PN_TRY(pn_buffer_append(&out->places, &place, sizeof place, error));
    PN_TRY(pn_buffer_append(&out->row_ids, &row.id, sizeof row.id, error));
    for (uint32_t i = 0; i < row.wanted; i++) {
        digest_token token;
        take(in, &token, sizeof token);
        PN_TRY(add_token(self, (uint32_t)document, pn_cursor_bytes(in, token.size), token.position,
                         error));
    }
    return PENNON_OK;
}

static pennon_status add_digest(void *user, const pn_array *batch, pennon_error *error) {
    const gatherer *self = user;
    pn_cursor in = pn_cursor_over(pn_array_value(batch, 0));
    totals more;
    take(&in, &more, sizeof more);
    self->out->documents += more.documents;
    self->out->tokens += more.tokens;
    while (in.left) PN_TRY(add_row(self, &in, error));
    return pn_cancel_scope_check(error);
}

pennon_status pn_text_scan(pn_run *run, const pn_snapshot *snapshot, const pn_text_column *column,
                           const pn_range *ranges, size_t range_count, pn_scanned_text *out,
                           pennon_error *error) {
    if (range_count == 0) return PENNON_OK;
    const pn_scan scan = {.snapshot = snapshot,
                          .projection = &column->projection,
                          .range_count = range_count,
                          .ranges = ranges,
                          .limit = UINT64_MAX,
                          .refiner = {digest_batch, column}};
    gatherer self = {snapshot, column->has_phrase, out};
    pn_producer *digests;
    PN_TRY(pn_scan_start(run, &scan, &digests, error));
    PN_TRY(pn_producer_drain(run, digests, add_digest, &self, error));
    out->matching =
        (pn_documents){out->lengths.size / sizeof(uint32_t), (const uint64_t *)out->places.data,
                       .row_ids = (const uint64_t *)out->row_ids.data};
    return pn_documents_find_runs(&out->matching, snapshot, &out->arena, error);
}

static pennon_status get_lengths(void *all, const uint32_t *documents, size_t count, uint32_t *out,
                                 pennon_error *error) {
    (void)error;
    for (size_t i = 0; i < count; i++) out[i] = ((const uint32_t *)all)[documents[i]];
    return PENNON_OK;
}

pennon_status pn_scanned_text_weigh(pn_scanned_text *text, float average_length,
                                    pennon_error *error) {
    for (size_t i = 0; i < text->vocabulary.count; i++)
        PN_TRY(pn_postings_weigh(pn_scanned_postings(text, i), get_lengths, text->lengths.data,
                                 average_length, error));
    return PENNON_OK;
}

void pn_scanned_text_release(pn_scanned_text *text) {
    for (size_t i = 0; i < text->postings.size / sizeof(pn_postings *); i++)
        pn_cached_release((pn_cached *)pn_scanned_postings(text, i));
    pn_buffer_release(&text->postings);
    pn_buffer_release(&text->lengths);
    pn_buffer_release(&text->places);
    pn_buffer_release(&text->row_ids);
    pn_arena_release(&text->arena);
}
