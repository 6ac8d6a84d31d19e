/* Cutting and joining batches to one length. */
#include "arrow/select.h"
#include "exec/operators/operator.h"

typedef struct rebatch {
    pn_operator base;
    pn_memory *memory;
    uint64_t rows;
    bool drops_last, has_ended;
    pn_array pending;
    size_t delivered; /* of its rows */
} rebatch;

static pennon_status refill(rebatch *self, pennon_error *error) {
    pn_array_release(&self->pending);
    self->delivered = 0;
    PN_TRY(self->base.input->next(self->base.input, &self->pending, error));
    self->has_ended = self->pending.length == 0;
    return PENNON_OK;
}

static pennon_status next_batch(pn_producer *producer, pn_array *batch, pennon_error *error) {
    rebatch *self = (rebatch *)producer;
    while (batch->length < self->rows && !self->has_ended) {
        const size_t count =
            pn_min(self->rows - batch->length, self->pending.length - self->delivered);
        if (count == 0) {
            PN_TRY(refill(self, error));
        } else if (count == self->rows && count == self->pending.length) {
            *batch = pn_array_move(&self->pending);
        } else {
            if (batch->length == 0)
                PN_TRY(pn_array_init_like(batch, &self->pending, self->memory, error));
            PN_TRY(pn_array_append(batch, &self->pending, pn_rows_range(self->delivered, count),
                                   error));
            self->delivered += count;
        }
    }
    if (batch->length < self->rows && self->drops_last) pn_array_release(batch);
    return PENNON_OK;
}

static void close_operator(pn_producer *producer) {
    pn_array_release(&((rebatch *)producer)->pending);
    pn_operator_close(producer);
}

pennon_status pn_rebatch_add(pn_run *run, uint64_t rows, bool drops_last, pn_producer **chain,
                             pennon_error *error) {
    rebatch *self = pn_operator_add(sizeof *self, (pn_producer){next_batch, close_operator}, chain);
    if (!self) return pn_out_of_memory(error);
    self->memory = run->context->memory;
    self->rows = rows;
    self->drops_last = drops_last;
    return PENNON_OK;
}
