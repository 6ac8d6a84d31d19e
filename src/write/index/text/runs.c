#include "write/index/text/runs.h"

#include <stdlib.h>

#include "base/sort.h"
#include "write/index/rows.h"
#include "write/index/text/varint.h"

enum {
    BATCH_ROWS = 1 << 15,
    LEAST_SHARE = 1 << 20,
    SHARE_PER_TOKEN = 48, /* half for the token, its occurrence and its posting; half for words */
    MOST_RUN_TOKENS = 1 << 20,
    MOST_ROW_TOKENS = 1 << 29 /* so that the sizes of postings fit 32 bits */
};

typedef struct occurrence {
    uint32_t document, position;
} occurrence;

/* One thread's way from rows to runs. */
typedef struct inverter {
    pn_analyzer *analyzer;
    pn_text_run run;
    pn_buffer names, lengths, tokens;
    pn_buffer ends; /* a u32 for each of the analyzer's terms: of its occurrences; 0 between runs */
    pn_buffer terms; /* pn_keyed: those of the run */
    pn_buffer occurrences;
} inverter;

typedef struct run_maker {
    const pn_analyzer_settings *settings;
    size_t most_tokens, most_analyzer_bytes;
    inverter *workers;
    pthread_mutex_t lock;
    pn_text_runs *out;
    size_t room; /* for runs in memory */
} run_maker;

static int compare_texts(const void *a, const void *b, void *analyzer) {
    return pn_compare_terms(pn_analyzer_term(analyzer, (uint32_t)((const pn_keyed *)a)->item),
                            pn_analyzer_term(analyzer, (uint32_t)((const pn_keyed *)b)->item));
}

/* Lists the run's terms in order, and leaves their counts in `ends`. */
static pennon_status sort_terms(inverter *self, pennon_error *error) {
    const size_t known = pn_analyzer_term_count(self->analyzer);
    const size_t ends_size = known * sizeof(uint32_t);
    PN_TRY(
        pn_buffer_append_zeros(&self->ends, ends_size - pn_min(ends_size, self->ends.size), error));
    PN_TRY(pn_buffer_reset(&self->terms, 2 * pn_min(known, self->run.tokens) * sizeof(pn_keyed),
                           error));
    const pn_token *tokens = (const pn_token *)self->tokens.data;
    uint32_t *counts = (uint32_t *)self->ends.data;
    pn_keyed *terms = (pn_keyed *)self->terms.data;
    size_t count = 0;
    for (size_t i = 0; i < self->run.tokens; i++) {
        terms[count].item = tokens[i].term;
        count += counts[tokens[i].term]++ == 0;
    }
    for (size_t i = 0; i < count; i++)
        terms[i].key = pn_term_prefix(pn_analyzer_term(self->analyzer, (uint32_t)terms[i].item));
    pn_sort_keyed(terms, terms + count, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && terms[end].key == terms[first].key) end++;
        if (end - first > 1)
            qsort_r(terms + first, end - first, sizeof *terms, compare_texts, self->analyzer);
    }
    self->run.terms = count;
    return PENNON_OK;
}

static pennon_status group_by_term(inverter *self, pennon_error *error) {
    PN_TRY(pn_buffer_reset(&self->occurrences, self->run.tokens * sizeof(occurrence), error));
    occurrence *occurrences = (occurrence *)self->occurrences.data;
    const pn_keyed *terms = (const pn_keyed *)self->terms.data;
    uint32_t *ends = (uint32_t *)self->ends.data, start = 0;
    for (size_t i = 0; i < self->run.terms; i++) {
        const uint32_t count = ends[terms[i].item];
        ends[terms[i].item] = start;
        start += count;
    }
    const pn_token *token = (const pn_token *)self->tokens.data;
    const uint32_t *lengths = (const uint32_t *)self->lengths.data;
    for (uint32_t document = 0; document < self->run.documents; document++) {
        for (const pn_token *end = token + lengths[document]; token < end; token++)
            occurrences[ends[token->term]++] = (occurrence){document, token->position};
    }
    return PENNON_OK;
}

static pennon_status put_term(pn_text_run *run, pn_bytes text, const occurrence *at, size_t count,
                              bool has_positions, pennon_error *error) {
    pn_run_term term = {.text_size = (uint32_t)text.size};
    PN_TRY(pn_buffer_reserve(&run->bytes, sizeof term + text.size + count * 3 * PN_VARINT32_BYTES,
                             error));
    uint8_t *head = pn_buffer_end(&run->bytes), *postings = head + sizeof term + text.size;
    uint8_t *to = postings;
    uint32_t last_document = 0;
    for (size_t first = 0, end = 0; first < count; first = end, term.documents++) {
        while (end < count && at[end].document == at[first].document) end++;
        to = pn_put_varint32(to, at[first].document - last_document);
        to = pn_put_varint32(to, (uint32_t)(end - first));
        last_document = at[first].document;
        for (size_t i = first; has_positions && i < end; i++)
            to = pn_put_varint32(to, at[i].position - (i > first ? at[i - 1].position : 0));
    }
    term.postings_size = (uint32_t)(to - postings);
    memcpy(head, &term, sizeof term);
    memcpy(head + sizeof term, text.data, text.size);
    run->bytes.size += (size_t)(to - head);
    run->term_bytes += text.size;
    return PENNON_OK;
}

static pennon_status write_run(inverter *self, bool has_positions, pennon_error *error) {
    pn_text_run *run = &self->run;
    PN_TRY(sort_terms(self, error));
    PN_TRY(group_by_term(self, error));
    PN_TRY(pn_buffer_append(&run->bytes, self->names.data, self->names.size, error));
    PN_TRY(pn_buffer_append(&run->bytes, self->lengths.data, self->lengths.size, error));
    const occurrence *occurrences = (const occurrence *)self->occurrences.data;
    const pn_keyed *terms = (const pn_keyed *)self->terms.data;
    uint32_t *ends = (uint32_t *)self->ends.data, start = 0;
    for (size_t i = 0; i < run->terms; i++) {
        const uint32_t term = (uint32_t)terms[i].item;
        PN_TRY(put_term(run, pn_analyzer_term(self->analyzer, term), occurrences + start,
                        ends[term] - start, has_positions, error));
        start = ends[term];
        ends[term] = 0;
    }
    run->size = run->bytes.size;
    return PENNON_OK;
}

/* Under the lock. The list takes the run's bytes if they stay in memory. */
static pennon_status list_run(run_maker *self, pn_text_run *run, pennon_error *error) {
    pn_text_run listed = *run;
    const bool stays = run->bytes.capacity <= self->room;
    if (!stays) listed.bytes = (pn_buffer){0};
    if (!stays && !pn_spill_reserve(&self->out->spill, run->size, &listed.position))
        return pn_fail(error, PENNON_STORAGE,
                       "an index that is larger than the memory budget has no room for its "
                       "temporary file; set TMPDIR to a folder with room");
    PN_TRY(pn_buffer_append(&self->out->list, &listed, sizeof listed, error));
    self->room -= listed.bytes.capacity;
    run->position = listed.position;
    if (stays) run->bytes = (pn_buffer){0};
    return PENNON_OK;
}

static pennon_status end_run(run_maker *self, inverter *worker, pennon_error *error) {
    pn_text_run *run = &worker->run;
    if (run->documents == 0) return PENNON_OK;
    PN_TRY(write_run(worker, self->settings->with_position, error));
    pthread_mutex_lock(&self->lock);
    const pennon_status status = list_run(self, run, error);
    pthread_mutex_unlock(&self->lock);
    PN_TRY(status);
    if (run->bytes.size)
        PN_TRY(
            pn_spill_write(&self->out->spill, run->position, pn_buffer_bytes(&run->bytes), error));
    *run = (pn_text_run){.bytes = run->bytes};
    run->bytes.size = worker->names.size = worker->lengths.size = worker->tokens.size = 0;
    return PENNON_OK;
}

static pennon_status add_row(inverter *self, const pn_index_batch *batch, size_t row,
                             pennon_error *error) {
    pn_tokens tokens;
    PN_TRY(pn_analyze_row(self->analyzer, &batch->values, row, &tokens, error));
    if (tokens.count == 0) return PENNON_OK;
    if (tokens.count > MOST_ROW_TOKENS)
        return pn_unsupported(error, PENNON_REASON_ROW_SIZE, "a row has more than %d tokens",
                              MOST_ROW_TOKENS);
    const uint32_t length = (uint32_t)tokens.count;
    if (self->run.documents++ == 0) self->run.first_row = batch->position + row;
    self->run.tokens += length;
    PN_TRY(pn_buffer_append(&self->names, &batch->names[row], sizeof *batch->names, error));
    PN_TRY(pn_buffer_append(&self->lengths, &length, sizeof length, error));
    return pn_buffer_append(&self->tokens, tokens.items, length * sizeof *tokens.items, error);
}

static pennon_status add_batch(void *user, pn_index_batch *batch, pennon_error *error) {
    run_maker *self = user;
    inverter *worker = &self->workers[batch->worker];
    if (!worker->analyzer) PN_TRY(pn_analyzer_create(self->settings, &worker->analyzer, error));
    for (size_t row = 0; row < batch->values.length; row++) {
        PN_TRY(add_row(worker, batch, row, error));
        const bool knows_too_much = pn_analyzer_bytes(worker->analyzer) > self->most_analyzer_bytes;
        if (knows_too_much || worker->run.tokens >= self->most_tokens)
            PN_TRY(end_run(self, worker, error));
        if (knows_too_much) pn_analyzer_forget(worker->analyzer);
    }
    return end_run(self, worker, error);
}

static void release_inverter(inverter *self) {
    pn_analyzer_close(self->analyzer);
    pn_buffer *buffers[] = {&self->run.bytes, &self->names, &self->lengths,    &self->tokens,
                            &self->ends,      &self->terms, &self->occurrences};
    for (size_t i = 0; i < PN_COUNT(buffers); i++) pn_buffer_release(buffers[i]);
}

static int compare_runs(const void *a, const void *b) {
    const pn_text_run *left = a, *right = b;
    return (left->first_row > right->first_row) - (left->first_row < right->first_row);
}

pennon_status pn_text_runs_make(const pn_index_build *build, const pn_analyzer_settings *settings,
                                pn_text_runs *out, pennon_error *error) {
    const size_t budget = build->table->context->memory_bytes, workers = pn_index_workers(build);
    const size_t share = pn_max(budget / 4 * 3 / workers, LEAST_SHARE);
    run_maker self = {.settings = settings,
                      .most_tokens = pn_min(share / SHARE_PER_TOKEN, MOST_RUN_TOKENS),
                      .most_analyzer_bytes = share / 2,
                      .workers = pn_calloc(workers, sizeof(inverter)),
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .out = out,
                      .room = budget / 4};
    if (!self.workers) return pn_out_of_memory(error);
    pn_index_progress_stage(build->progress, "reading", build->rows);
    const pennon_status status = pn_index_rows_visit(build, BATCH_ROWS, add_batch, &self, error);
    for (size_t i = 0; i < workers; i++) release_inverter(&self.workers[i]);
    pn_free(self.workers);
    pthread_mutex_destroy(&self.lock);
    if (out->list.size)
        qsort(out->list.data, out->list.size / sizeof(pn_text_run), sizeof(pn_text_run),
              compare_runs);
    return status;
}

void pn_text_runs_release(pn_text_runs *runs) {
    pn_text_run *list = (pn_text_run *)runs->list.data;
    for (size_t i = 0; i < runs->list.size / sizeof *list; i++) pn_buffer_release(&list[i].bytes);
    pn_buffer_release(&runs->list);
    pn_spill_release(&runs->spill);
}

pennon_status pn_text_run_read(const pn_text_runs *runs, const pn_text_run *run, uint64_t start,
                               size_t size, pn_buffer *out, pennon_error *error) {
    if (run->bytes.size) return pn_buffer_append(out, run->bytes.data + start, size, error);
    PN_TRY(pn_buffer_resize(out, out->size + size, error));
    return pn_spill_read(&runs->spill, run->position + start, size, pn_buffer_end(out) - size,
                         error);
}
