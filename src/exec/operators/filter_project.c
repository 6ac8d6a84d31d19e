/* Filtering and projecting batches that have already been read, such as the hits of a search. */
#include "arrow/convert.h"
#include "arrow/select.h"
#include "exec/operators/operator.h"

typedef struct filter_project {
    pn_operator base;
    const pn_filter *filter;
    const pn_projection *projection;
    const pn_run *run;
    pn_evaluator *evaluator;
    pn_array *columns; /* of the filter, for the step that is running */
    const pn_array **pointers;
    pn_buffer passed, picks;
    pn_array pending; /* has passed the filter */
    size_t delivered; /* of its rows */
} filter_project;

/* The filter sees structs pruned to its own needs, so it is given copies. They are k rows long.
 */
static pennon_status copy_column(filter_project *self, const pn_array *batch, size_t column,
                                 pennon_error *error) {
    const pn_field *wanted = &self->filter->columns[column];
    const pn_type *stored = &self->projection->stored.type;
    size_t at = pn_child_named(stored, wanted->name, 0);
    pn_array *copy = &self->columns[column];
    self->pointers[column] = copy;
    pn_array_release(copy);
    PN_TRY(pn_array_init_like(copy, &batch->children[at], self->run->context->memory, error));
    PN_TRY(pn_array_append(copy, &batch->children[at], pn_rows_range(0, batch->length), error));
    if (!pn_convert_is_needed(&stored->children[at], wanted)) return PENNON_OK;
    return pn_convert(copy, &stored->children[at], wanted, error);
}

static pennon_status run_step(filter_project *self, size_t index, pn_array *batch,
                              pennon_error *error) {
    const pn_filter_step *step = &self->filter->steps[index];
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
static pennon_status refill(filter_project *self, pennon_error *error) {
    pn_array *batch = &self->pending;
    self->delivered = 0;
    do {
        pn_array_release(batch);
        PN_TRY(self->base.input->next(self->base.input, batch, error));
        if (batch->length == 0) break;
        for (size_t i = 0; self->filter && batch->length && i < self->filter->step_count; i++)
            PN_TRY(run_step(self, i, batch, error));
    } while (batch->length == 0);
    return PENNON_OK;
}

static pennon_status project_copy(void *user, size_t count, pn_array *batch, pennon_error *error) {
    filter_project *self = user;
    const pn_projection *projection = self->projection;
    PN_TRY(pn_array_append(batch, &self->pending, pn_rows_range(self->delivered, count), error));
    return pn_projection_apply(projection, batch, error);
}

static pennon_status next_batch(pn_producer *producer, pn_array *batch, pennon_error *error) {
    filter_project *self = (filter_project *)producer;
    if (self->delivered == self->pending.length) PN_TRY(refill(self, error));
    size_t left = self->pending.length - self->delivered;
    /* A conversion may make the rows too large for one batch, so it works on copies. */
    if (left && self->projection->converts) {
        PN_TRY(pn_operator_build(self->run, &self->projection->stored.type, project_copy, self,
                                 left, batch, error));
        self->delivered += batch->length;
        return PENNON_OK;
    }
    *batch = pn_array_move(&self->pending);
    return left ? pn_projection_apply(self->projection, batch, error) : PENNON_OK;
}

static void close_operator(pn_producer *producer) {
    filter_project *self = (filter_project *)producer;
    for (size_t i = 0; self->columns && i < self->filter->column_count; i++)
        pn_array_release(&self->columns[i]);
    pn_array_release(&self->pending);
    pn_free(self->columns);
    pn_free(self->pointers);
    pn_buffer_release(&self->passed);
    pn_buffer_release(&self->picks);
    pn_evaluator_close(self->evaluator);
    pn_operator_close(producer);
}

pennon_status pn_filter_project_add(pn_run *run, const pn_filter *filter,
                                    const pn_projection *projection, pn_producer **chain,
                                    pennon_error *error) {
    filter_project *self =
        pn_operator_add(sizeof *self, (pn_producer){next_batch, close_operator}, chain);
    if (!self) return pn_out_of_memory(error);
    self->filter = filter;
    self->projection = projection;
    self->run = run;
    self->passed.memory = self->picks.memory = run->context->memory;
    if (!filter) return PENNON_OK;
    self->columns = pn_calloc(filter->column_count, sizeof *self->columns);
    self->pointers = pn_calloc(filter->column_count, sizeof *self->pointers);
    if (!self->columns || !self->pointers) return pn_out_of_memory(error);
    return pn_evaluator_create(filter, self->run->context->memory, &self->evaluator, error);
}
