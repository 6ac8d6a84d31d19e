#include "write/index/text/partition.h"

#include <stdio.h>

#include "index/text/format.h"
#include "write/index/text/fst_writer.h"
#include "write/index/text/posting_writer.h"

enum {
    LEAST_WINDOW = 8 << 10,
    MOST_WINDOW = 256 << 10,
    MOST_BUDGET = 1 << 29, /* keeps the offsets of a term's positions within 32 bits */
    REPORTED_STEPS = 4096
};

/* A run, at one of its terms. */
typedef struct source {
    const pn_text_run *run;
    uint32_t first_document;
    pn_buffer window;
    size_t at;     /* in the window: the next term */
    uint64_t read; /* of the run: where the window ends */
    uint64_t prefix;
    pn_bytes text, postings;
    uint32_t documents;
} source;

typedef struct merger {
    pn_index_build *build;
    uint64_t number;
    const pn_text_runs *runs;
    size_t count, window;
    source *sources;
    size_t heap_size;
    source **heap;  /* those with terms left; the least is on top */
    source **equal; /* those at the term that is being written */
    pn_buffer lengths;
    pn_partition_documents documents;
    pn_fst_writer terms;
    pn_posting_writer *postings;
    pn_index_writer *file;
} merger;

static size_t budget_of(const pn_index_build *build) {
    return pn_min(build->table->context->memory_bytes, MOST_BUDGET);
}

/* Memory holds the documents' lengths, the FST, a window on each run, and one term's postings. */
size_t pn_text_partition_fit(const pn_index_build *build, const pn_text_run *first, size_t count) {
    const size_t budget = budget_of(build);
    uint64_t documents = 0, tokens = 0, term_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        documents += first[i].documents;
        tokens += first[i].tokens;
        term_bytes += first[i].term_bytes;
        if (i && (documents * sizeof(uint32_t) > budget / 4 || tokens > budget / 2 ||
                  term_bytes > budget / 3 || i * LEAST_WINDOW > budget / 4))
            return i;
    }
    return count;
}

#define FILE_NAME(self, format) pn_arena_format(&(self)->build->arena, format, (self)->number)

static pennon_status copy_documents(merger *self, source *from, pennon_error *error) {
    const pn_text_run *run = from->run;
    pn_array columns[] = {pn_array_of_width(sizeof(uint64_t), NULL),
                          pn_array_of_width(sizeof(uint32_t), NULL)};
    pennon_status status = PENNON_OK;
    for (pn_array *column = columns; column < columns + 2 && status == PENNON_OK; column++) {
        column->length = run->documents;
        status = pn_text_run_read(self->runs, run, from->read, run->documents * column->width,
                                  &column->values, error);
        from->read += column->values.size;
    }
    if (status == PENNON_OK) status = pn_index_writer_append(self->file, columns, error);
    if (status == PENNON_OK)
        status =
            pn_buffer_append(&self->lengths, columns[1].values.data, columns[1].values.size, error);
    for (size_t i = 0; i < PN_COUNT(columns); i++) pn_array_release(&columns[i]);
    from->first_document = (uint32_t)self->documents.count;
    self->documents.count += run->documents;
    self->documents.tokens += run->tokens;
    return status;
}

static pennon_status write_documents(merger *self, pennon_error *error) {
    const pn_field fields[] = {{.name = PN_TEXT_ROW_ID, .type.id = PN_UINT64},
                               {.name = PN_TEXT_NUM_TOKENS, .type.id = PN_UINT32}};
    const char *name = FILE_NAME(self, PN_TEXT_DOCS_FILE);
    if (!name) return pn_out_of_memory(error);
    PN_TRY(pn_index_writer_open(self->build, name, fields, PN_COUNT(fields), &self->file, error));
    for (size_t i = 0; i < self->count; i++) PN_TRY(copy_documents(self, &self->sources[i], error));
    self->documents.lengths = (const uint32_t *)self->lengths.data;
    char tokens[24];
    (void)snprintf(tokens, sizeof tokens, "%" PRIu64, self->documents.tokens);
    pn_index_writer_add_metadata(self->file, PN_TEXT_TOTAL_TOKENS_KEY, tokens);
    return pn_index_writer_finish(self->file, error);
}

/* Brings `size` bytes from the next term on into the window. One that a long term has widened does
 * not stay so. */
static pennon_status fill_window(const merger *self, source *in, size_t size, pennon_error *error) {
    const size_t left = in->window.size - in->at;
    if (size <= left) return PENNON_OK;
    const size_t more = pn_min(pn_max(size, self->window) - left, in->run->size - in->read);
    pn_buffer former = in->window;
    in->window = (pn_buffer){.memory = self->build->table->context->memory};
    pennon_status status = pn_buffer_reserve(&in->window, left + more, error);
    if (status == PENNON_OK && left)
        status = pn_buffer_append(&in->window, former.data + in->at, left, error);
    pn_buffer_release(&former);
    PN_TRY(status);
    in->at = 0;
    in->read += more;
    return pn_text_run_read(self->runs, in->run, in->read - more, more, &in->window, error);
}

static bool comes_before(const source *a, const source *b) {
    if (a->prefix != b->prefix) return a->prefix < b->prefix;
    const int order = pn_compare_terms(a->text, b->text);
    return order ? order < 0 : a < b;
}

/* Moves it to its next term, if it has one, and then puts it on the heap. */
static pennon_status push_next(merger *self, source *in, pennon_error *error) {
    if (in->at == in->window.size && in->read == in->run->size) return PENNON_OK;
    pn_run_term term;
    PN_TRY(fill_window(self, in, sizeof term, error));
    memcpy(&term, in->window.data + in->at, sizeof term);
    const size_t size = sizeof term + term.text_size + term.postings_size;
    PN_TRY(fill_window(self, in, size, error));
    in->text = (pn_bytes){in->window.data + in->at + sizeof term, term.text_size};
    in->postings = (pn_bytes){in->text.data + term.text_size, term.postings_size};
    in->prefix = pn_term_prefix(in->text);
    in->documents = term.documents;
    in->at += size;
    size_t at = self->heap_size++;
    for (; at && comes_before(in, self->heap[(at - 1) / 2]); at = (at - 1) / 2)
        self->heap[at] = self->heap[(at - 1) / 2];
    self->heap[at] = in;
    return PENNON_OK;
}

static source *pop_least(merger *self) {
    source **heap = self->heap, *least = heap[0], *last = heap[--self->heap_size];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < self->heap_size; at = child) {
        child += child + 1 < self->heap_size && comes_before(heap[child + 1], heap[child]);
        if (!comes_before(heap[child], last)) break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return least;
}

static pennon_status merge_term(merger *self, uint64_t *steps, pennon_error *error) {
    const pn_bytes text = self->heap[0]->text;
    size_t count = 0;
    uint32_t documents = 0;
    while (self->heap_size && pn_bytes_equal(self->heap[0]->text, text)) {
        self->equal[count] = pop_least(self);
        documents += self->equal[count++]->documents;
    }
    *steps += count;
    PN_TRY(pn_fst_writer_add(&self->terms, text, self->terms.count, error));
    pn_posting_writer_start_term(self->postings, documents);
    for (size_t i = 0; i < count; i++) {
        source *in = self->equal[i];
        PN_TRY(pn_posting_writer_add(self->postings, in->postings, in->first_document, error));
        PN_TRY(push_next(self, in, error));
    }
    return PENNON_OK;
}

static pennon_status write_postings(merger *self, bool has_positions, pennon_error *error) {
    const char *name = FILE_NAME(self, PN_TEXT_INVERT_FILE);
    if (!name) return pn_out_of_memory(error);
    const pn_posting_layout layout = {
        {PN_TEXT_BLOCK, true, true, true}, has_positions, .has_impacts = true};
    PN_TRY(
        pn_posting_writer_open(self->build, name, layout, self->documents, &self->postings, error));
    pn_describe_postings(pn_posting_writer_file(self->postings), has_positions);
    for (size_t i = 0; i < self->count; i++) PN_TRY(push_next(self, &self->sources[i], error));
    while (self->heap_size) {
        uint64_t steps = 0;
        while (self->heap_size && steps < REPORTED_STEPS) PN_TRY(merge_term(self, &steps, error));
        PN_TRY(pn_index_progress_advance(self->build->progress, steps, error));
    }
    return pn_posting_writer_finish(self->postings, error);
}

static pennon_status write_terms(merger *self, pennon_error *error) {
    const char *name = FILE_NAME(self, PN_TEXT_TOKENS_FILE);
    return name ? pn_fst_writer_save(&self->terms, self->build, name, error)
                : pn_out_of_memory(error);
}

pennon_status pn_text_partition_write(pn_index_build *build, size_t number, bool has_positions,
                                      const pn_text_runs *runs, const pn_text_run *first,
                                      size_t count, pennon_error *error) {
    const size_t window = pn_min(budget_of(build) / 4 / count, MOST_WINDOW);
    merger self = {build, number, runs, count, .window = pn_max(window, LEAST_WINDOW) - PN_SLACK};
    pn_arena arena = {0};
    self.sources = PN_NEW(&arena, source, count);
    self.heap = PN_NEW(&arena, source *, count);
    self.equal = PN_NEW(&arena, source *, count);
    pennon_status status =
        self.sources && self.heap && self.equal ? PENNON_OK : pn_out_of_memory(error);
    for (size_t i = 0; self.sources && i < count; i++) self.sources[i].run = &first[i];
    if (status == PENNON_OK) status = write_documents(&self, error);
    if (status == PENNON_OK) status = write_postings(&self, has_positions, error);
    pn_posting_writer_close(self.postings);
    for (size_t i = 0; self.sources && i < count; i++) pn_buffer_release(&self.sources[i].window);
    if (status == PENNON_OK) status = write_terms(&self, error);
    pn_index_writer_close(self.file);
    pn_fst_writer_release(&self.terms);
    pn_buffer_release(&self.lengths);
    pn_arena_release(&arena);
    return status;
}
