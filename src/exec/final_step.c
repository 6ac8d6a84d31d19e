#include "exec/final_step.h"

#include "arrow/convert.h"
#include "arrow/select.h"

void *pn_operator_add(size_t size, pn_producer methods, pn_producer **chain) {
    pn_operator *base = pn_calloc(1, size);
    if (!base) return NULL;
    *base = (pn_operator){methods, *chain};
    *chain = &base->producer;
    return base;
}

void pn_operator_close(pn_producer *base) {
    pn_producer *input = ((pn_operator *)base)->input;
    input->close(input);
    pn_free(base);
}

pennon_status pn_operator_build(pn_build_fn build, void *base, size_t count, pn_array *batch,
                                pennon_error *error) {
    for (;; count /= 2) {
        pennon_status status = build(base, count, batch, error);
        if (count == 1 || !pn_is_batch_full(status, error)) return status;
        pn_array_release(batch);
    }
}

typedef struct slice {
    pn_operator base;
    uint64_t to_skip, to_keep;
} slice;

static pennon_status slice_next(pn_producer *producer, pn_array *batch, pennon_error *error) {
    slice *self = (slice *)producer;
    while (self->to_keep) {
        PN_TRY(self->base.input->next(self->base.input, batch, error));
        if (batch->length == 0) break;
        size_t skipped = pn_min(self->to_skip, batch->length);
        size_t kept = pn_min(self->to_keep, batch->length - skipped);
        self->to_skip -= skipped;
        self->to_keep -= kept;
        if (kept) return pn_array_keep(batch, pn_rows_range(skipped, kept), error);
        pn_array_release(batch);
    }
    return PENNON_OK;
}

pennon_status pn_slice_add(uint64_t offset, uint64_t limit, pn_producer **chain,
                           pennon_error *error) {
    slice *self =
        pn_operator_add(sizeof *self, (pn_producer){slice_next, pn_operator_close}, chain);
    if (!self) return pn_out_of_memory(error);
    self->to_skip = offset;
    self->to_keep = limit;
    return PENNON_OK;
}

typedef struct conclusion {
    pn_operator base;
    const pn_query *query;
    pn_memory *memory;
    pn_evaluator *evaluator;
    pn_array *columns; /* of the postfilter, for the step that is running */
    const pn_array **pointers;
    pn_buffer passed, picks;
    pn_array pending; /* has passed the postfilter */
    size_t delivered; /* of its rows */
} conclusion;

/* The postfilter sees structs pruned to its own needs, so it is given copies. They are k rows long.
 */
static pennon_status copy_column(conclusion *self, const pn_array *batch, size_t column,
                                 pennon_error *error) {
    const pn_field *wanted = &self->query->postfilter->columns[column];
    const pn_type *stored = &self->query->projection.stored.type;
    size_t at = pn_child_named(stored, wanted->name, 0);
    pn_array *copy = &self->columns[column];
    self->pointers[column] = copy;
    pn_array_release(copy);
    PN_TRY(pn_array_init_like(copy, &batch->children[at], self->memory, error));
    PN_TRY(pn_array_append(copy, &batch->children[at], pn_rows_range(0, batch->length), error));
    if (!pn_convert_is_needed(&stored->children[at], wanted)) return PENNON_OK;
    return pn_convert(copy, &stored->children[at], wanted, error);
}

static pennon_status run_step(conclusion *self, size_t index, pn_array *batch,
                              pennon_error *error) {
    const pn_filter_step *step = &self->query->postfilter->steps[index];
    for (size_t i = 0; i < step->column_count; i++)
        PN_TRY(copy_column(self, batch, step->columns[i], error));
    PN_TRY(pn_buffer_reset(&self->passed, pn_bitmap_size(batch->length), error));
    PN_TRY(pn_buffer_reset(&self->picks, batch->length * sizeof(uint32_t), error));
    PN_TRY(pn_evaluator_run(self->evaluator, index, self->pointers, batch->length,
                            self->passed.data, error));
    uint32_t *picks = (uint32_t *)self->picks.data;
    size_t count = pn_bitmap_positions(self->passed.data, batch->length, picks);
    return count == batch->length ? PENNON_OK
                                  : pn_array_keep(batch, (pn_rows){0, count, picks}, error);
}

/* Leaves `pending` empty only at the end. */
static pennon_status refill(conclusion *self, pennon_error *error) {
    const pn_filter *postfilter = self->query->postfilter;
    pn_array *batch = &self->pending;
    self->delivered = 0;
    do {
        pn_array_release(batch);
        PN_TRY(self->base.input->next(self->base.input, batch, error));
        if (batch->length == 0) break;
        for (size_t i = 0; postfilter && batch->length && i < postfilter->step_count; i++)
            PN_TRY(run_step(self, i, batch, error));
    } while (batch->length == 0);
    return PENNON_OK;
}

static pennon_status project_copy(void *base, size_t count, pn_array *batch, pennon_error *error) {
    conclusion *self = base;
    const pn_projection *projection = &self->query->projection;
    PN_TRY(pn_batch_init(batch, &projection->stored.type, count, self->memory, error));
    PN_TRY(pn_array_append(batch, &self->pending, pn_rows_range(self->delivered, count), error));
    return pn_projection_apply(projection, batch, error);
}

static pennon_status conclusion_next(pn_producer *producer, pn_array *batch, pennon_error *error) {
    conclusion *self = (conclusion *)producer;
    if (self->delivered == self->pending.length) PN_TRY(refill(self, error));
    size_t left = self->pending.length - self->delivered;
    /* A conversion may make the rows too large for one batch, so it works on copies. */
    if (left && self->query->request.selection.shape) {
        PN_TRY(pn_operator_build(project_copy, self, left, batch, error));
        self->delivered += batch->length;
        return PENNON_OK;
    }
    *batch = pn_array_move(&self->pending);
    return left ? pn_projection_apply(&self->query->projection, batch, error) : PENNON_OK;
}

static void conclusion_close(pn_producer *producer) {
    conclusion *self = (conclusion *)producer;
    for (size_t i = 0; self->columns && i < self->query->postfilter->column_count; i++)
        pn_array_release(&self->columns[i]);
    pn_array_release(&self->pending);
    pn_free(self->columns);
    pn_free(self->pointers);
    pn_buffer_release(&self->passed);
    pn_buffer_release(&self->picks);
    pn_evaluator_close(self->evaluator);
    pn_operator_close(producer);
}

pennon_status pn_conclude_add(pn_run *run, const pn_query *query, pn_producer **chain,
                              pennon_error *error) {
    conclusion *self =
        pn_operator_add(sizeof *self, (pn_producer){conclusion_next, conclusion_close}, chain);
    if (!self) return pn_out_of_memory(error);
    self->query = query;
    self->memory = self->passed.memory = self->picks.memory = run->context->memory;
    if (!query->postfilter) return PENNON_OK;
    self->columns = pn_calloc(query->postfilter->column_count, sizeof *self->columns);
    self->pointers = pn_calloc(query->postfilter->column_count, sizeof *self->pointers);
    if (!self->columns || !self->pointers) return pn_out_of_memory(error);
    return pn_evaluator_create(query->postfilter, self->memory, &self->evaluator, error);
}
