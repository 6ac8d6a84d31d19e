#include "exec/search/text_evidence.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/sort.h"
#include "exec/scan/take.h"

enum { FIRST_ROWS = 8, MOST_ROWS = 1 << 15 };

typedef struct sampler {
    const pn_text_sample *sample;
    pn_buffer addresses, documents; /* of the rows being taken */
    size_t judged;
    int finding;
} sampler;

static pennon_status judge_batch(void *user, const pn_array *batch, pennon_error *error) {
    sampler *self = user;
    const uint32_t *documents = (const uint32_t *)self->documents.data;
    for (size_t row = 0; row < batch->length && !self->finding; row++)
        PN_TRY(self->sample->judge(self->sample->user, documents[self->judged++], batch->children,
                                   row, &self->finding, error));
    return PENNON_OK;
}

static pennon_status read_some(sampler *self, pn_rows documents, pennon_error *error) {
    const pn_text_sample *sample = self->sample;
    const pn_snapshot *snapshot = sample->partition->source->snapshot;
    self->addresses.size = self->documents.size = self->judged = 0;
    for (size_t i = 0; i < documents.count; i++) {
        const uint32_t document = (uint32_t)pn_rows_at(documents, i);
        pn_document_row row;
        PN_TRY(pn_partition_find_row(sample->partition, document, &row, error));
        if (row.place == PN_NO_PLACE) continue;
        const pn_address address = {pn_place_fragment(snapshot, row.place), (uint32_t)row.place};
        PN_TRY(pn_buffer_append(&self->addresses, &address, sizeof address, error));
        PN_TRY(pn_buffer_append(&self->documents, &document, sizeof document, error));
    }
    const pn_take take = {snapshot, &sample->column->projection,
                          self->addresses.size / sizeof(pn_address),
                          .rows = (const pn_address *)self->addresses.data};
    if (take.row_count == 0) return PENNON_OK;
    pn_producer *rows;
    PN_TRY(pn_run_check(sample->run, error));
    PN_TRY(pn_take_start(sample->run, &take, &rows, error));
    return pn_producer_drain(sample->run, rows, judge_batch, self, error);
}

pennon_status pn_text_sample_read(const pn_text_sample *sample, pn_rows documents, int *finding,
                                  pennon_error *error) {
    sampler self = {.sample = sample};
    pennon_status status = PENNON_OK;
    for (size_t done = 0, count; status == PENNON_OK && !self.finding && done < documents.count;
         done += count) {
        count = pn_min(documents.count - done, pn_min(FIRST_ROWS + 7 * done, MOST_ROWS));
        status = read_some(&self, pn_rows_slice(documents, done, count), error);
    }
    pn_buffer_release(&self.addresses);
    pn_buffer_release(&self.documents);
    *finding = self.finding;
    return status;
}

typedef struct kept_finding {
    pn_cached cached;
    int finding;
} kept_finding;

pn_cache_key pn_finding_key(const pn_partition_reader *partition, pn_text_question question,
                            pn_bytes word) {
    return (pn_cache_key){partition->partition->identity, PN_CACHE_INDEX_VERDICT,
                          partition->partition->basis, pn_hash(word.data, word.size, question)};
}

bool pn_text_recall(const pn_partition_reader *partition, pn_text_question question, pn_bytes word,
                    int *finding) {
    kept_finding *kept = (kept_finding *)pn_cache_find(partition->source->snapshot->index_cache,
                                                       pn_finding_key(partition, question, word));
    if (!kept) return false;
    *finding = kept->finding;
    pn_cached_release(&kept->cached);
    return true;
}

static void destroy(pn_cached *item) { pn_free(item); }

pennon_status pn_text_remember(const pn_partition_reader *partition, pn_text_question question,
                               pn_bytes word, int finding, pennon_error *error) {
    kept_finding *kept = pn_calloc(1, sizeof *kept);
    if (!kept) return pn_out_of_memory(error);
    pn_cached_init(&kept->cached, sizeof *kept, destroy);
    kept->finding = finding;
    pn_cache_add(partition->source->snapshot->index_cache,
                 pn_finding_key(partition, question, word), &kept->cached);
    pn_cached_release(&kept->cached);
    return PENNON_OK;
}

pennon_status pn_count_in_row(pn_analyzer *analyzer, const pn_array *texts, size_t row,
                              pn_bytes token, uint32_t *out, pennon_error *error) {
    enum { MOST_BYTES = 16 << 20 };
    if (pn_analyzer_bytes(analyzer) > MOST_BYTES) pn_analyzer_forget(analyzer);
    pn_tokens tokens;
    PN_TRY(pn_analyze_row(analyzer, texts, row, &tokens, error));
    *out = 0;
    for (size_t i = 0; i < tokens.count; i++)
        *out += pn_bytes_equal(pn_analyzer_term(analyzer, tokens.items[i].term), token);
    return PENNON_OK;
}

uint32_t pn_count_in_postings(const pn_postings *postings, uint32_t document) {
    if (!postings) return 0;
    const uint32_t *all = (const uint32_t *)postings->documents.data;
    const uint32_t *found = bsearch(&document, all, postings->count, sizeof *all, pn_compare_u32);
    return found ? ((const uint32_t *)postings->frequencies.data)[found - all] : 0;
}

static pennon_status copy_term(pn_arena *arena, const pn_analyzer *analyzer, pn_token token,
                               pn_bytes *out, pennon_error *error) {
    *out = pn_analyzer_term(analyzer, token.term);
    out->data = (const uint8_t *)pn_arena_copy(arena, out->data, out->size);
    return out->data ? PENNON_OK : pn_out_of_memory(error);
}

pennon_status pn_analyze_twice(pn_arena *arena, pn_analyzer *first, pn_analyzer *second,
                               const char *text, pn_token_pair **out, size_t *count,
                               pennon_error *error) {
    pn_tokens firsts, seconds;
    PN_TRY(pn_analyze(first, pn_bytes_of(text), &firsts, error));
    PN_TRY(pn_analyze(second, pn_bytes_of(text), &seconds, error));
    assert(firsts.count == seconds.count);
    *count = firsts.count;
    *out = PN_NEW(arena, pn_token_pair, *count);
    if (!*out) return pn_out_of_memory(error);
    for (size_t i = 0; i < *count; i++) {
        PN_TRY(copy_term(arena, first, firsts.items[i], &(*out)[i].first, error));
        PN_TRY(copy_term(arena, second, seconds.items[i], &(*out)[i].second, error));
    }
    return PENNON_OK;
}
