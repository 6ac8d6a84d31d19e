#include "exec/operators/operator.h"

#include "arrow/select.h"

void *pn_operator_add(size_t size, pn_producer methods, pn_producer **chain) {
    pn_operator *added = pn_calloc(1, size);
    if (!added) return NULL;
    *added = (pn_operator){methods, *chain};
    *chain = &added->producer;
    return added;
}

void pn_operator_close(pn_producer *producer) {
    pn_producer *input = ((pn_operator *)producer)->input;
    if (input) input->close(input);
    pn_free(producer);
}

static pennon_status hold_input(pn_holder *self, pennon_error *error) {
    for (;;) {
        pn_array batch = {0};
        const uint32_t number = (uint32_t)(self->batches.size / sizeof batch);
        pennon_status status = self->base.input->next(self->base.input, &batch, error);
        if (status == PENNON_OK && batch.length)
            status = self->inspect(self, &batch, number, error);
        if (status == PENNON_OK && batch.length)
            status = pn_buffer_append(&self->batches, &batch, sizeof batch, error);
        if (status == PENNON_OK && batch.length) continue;
        pn_array_release(&batch);
        return status;
    }
}

static pennon_status copy_chosen(void *user, size_t count, pn_array *batch, pennon_error *error) {
    const pn_holder *self = user;
    const pn_held_row *next = (const pn_held_row *)self->chosen.data + self->delivered;
    const pn_array *batches = (const pn_array *)self->batches.data;
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && next[end].batch == next[first].batch &&
               next[end].row == next[end - 1].row + 1)
            end++;
        pn_array kept = batches[next[first].batch];
        kept.child_count = batch->child_count;
        PN_TRY(pn_array_append(batch, &kept, pn_rows_range(next[first].row, end - first), error));
    }
    return PENNON_OK;
}

pennon_status pn_holder_next(pn_producer *producer, pn_array *batch, pennon_error *error) {
    pn_holder *self = (pn_holder *)producer;
    if (!self->has_chosen) {
        PN_TRY(hold_input(self, error));
        PN_TRY(self->choose(self, error));
        self->has_chosen = true;
    }
    const size_t left = self->chosen.size / sizeof(pn_held_row) - self->delivered;
    if (left == 0) return PENNON_OK;
    PN_TRY(pn_operator_build(self->run, self->columns, copy_chosen, self,
                             pn_min(left, pn_operator_rows(self->run)), batch, error));
    self->delivered += batch->length;
    return PENNON_OK;
}

void pn_holder_close(pn_producer *producer) {
    pn_holder *self = (pn_holder *)producer;
    pn_array *batches = (pn_array *)self->batches.data;
    for (size_t i = 0; i < self->batches.size / sizeof *batches; i++) pn_array_release(&batches[i]);
    pn_buffer_release(&self->batches);
    pn_buffer_release(&self->chosen);
    pn_operator_close(producer);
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
