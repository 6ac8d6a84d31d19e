/* Merging sorted outputs, with one batch of each in memory. A heap has the outputs that have rows
 * left, by the key of their next one. Rows are chosen until a batch is used up, and that is
 * replaced once they have been copied. */
#include "exec/operators/operator.h"
#include "exec/sort/sort.h"

typedef struct cursor {
    pn_producer *input;
    uint32_t row;
    pn_buffer key; /* of that row, or at the end of a batch of the one before */
} cursor;

typedef struct merger {
    pn_holder holder; /* it holds a batch for each output */
    pn_order order;
    size_t count, heap_size;
    uint32_t *heap;
    pn_buffer spare;
    cursor cursors[];
} merger;

static pn_array *batch_of(const merger *self, size_t output) {
    return (pn_array *)self->holder.batches.data + output;
}

static bool precedes(const merger *self, uint32_t a, uint32_t b) {
    const int order = pn_sort_bytes_compare(pn_buffer_bytes(&self->cursors[a].key),
                                            pn_buffer_bytes(&self->cursors[b].key));
    return order ? order < 0 : a < b;
}

static void sift_down(merger *self, size_t at) {
    uint32_t *heap = self->heap;
    for (size_t child; (child = 2 * at + 1) < self->heap_size; at = child) {
        child += child + 1 < self->heap_size && precedes(self, heap[child + 1], heap[child]);
        if (precedes(self, heap[at], heap[child])) return;
        const uint32_t parent = heap[at];
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

static pennon_status read_key(merger *self, uint32_t output, pennon_error *error) {
    cursor *at = &self->cursors[output];
    self->spare.size = 0;
    PN_TRY(pn_order_append_key(self->order, batch_of(self, output), at->row, &self->spare, error));
    const pn_buffer former = at->key;
    at->key = self->spare;
    self->spare = former;
    if (pn_sort_bytes_compare(pn_buffer_bytes(&former), pn_buffer_bytes(&at->key)) <= 0)
        return PENNON_OK;
    return pn_invalid(error,
                      "the output of split %" PRIu32 " is out of order; give its rows in the "
                      "order in which the split returned them",
                      output);
}

/* The batch is empty at the end of the output. */
static pennon_status read_batch(merger *self, uint32_t output, pennon_error *error) {
    cursor *at = &self->cursors[output];
    pn_array *batch = batch_of(self, output);
    pn_array_release(batch);
    at->row = 0;
    PN_TRY(at->input->next(at->input, batch, error));
    return batch->length ? read_key(self, output, error) : PENNON_OK;
}

static pennon_status begin(merger *self, pennon_error *error) {
    self->holder.has_chosen = true;
    for (uint32_t i = 0; i < self->count; i++) {
        PN_TRY(pn_outputs_detach(self->holder.base.input, i, &self->cursors[i].input, error));
        PN_TRY(read_batch(self, i, error));
        if (batch_of(self, i)->length) self->heap[self->heap_size++] = i;
    }
    for (size_t i = self->heap_size / 2; i-- > 0;) sift_down(self, i);
    return PENNON_OK;
}

static bool first_is_used_up(const merger *self) {
    return self->cursors[self->heap[0]].row == batch_of(self, self->heap[0])->length;
}

static pennon_status choose_rows(merger *self, pennon_error *error) {
    pn_buffer *chosen = &self->holder.chosen;
    chosen->size = self->holder.delivered = 0;
    if (self->heap_size && first_is_used_up(self)) {
        PN_TRY(read_batch(self, self->heap[0], error));
        if (first_is_used_up(self)) self->heap[0] = self->heap[--self->heap_size];
        sift_down(self, 0);
    }
    for (size_t left = pn_operator_rows(self->holder.run); self->heap_size && left; left--) {
        const pn_held_row next = {self->heap[0], self->cursors[self->heap[0]].row++};
        PN_TRY(pn_buffer_append(chosen, &next, sizeof next, error));
        if (first_is_used_up(self)) break;
        PN_TRY(read_key(self, next.batch, error));
        sift_down(self, 0);
    }
    return PENNON_OK;
}

static pennon_status next_batch(pn_producer *producer, pn_array *batch, pennon_error *error) {
    merger *self = (merger *)producer;
    if (!self->holder.has_chosen) PN_TRY(begin(self, error));
    if (self->holder.delivered == self->holder.chosen.size / sizeof(pn_held_row))
        PN_TRY(choose_rows(self, error));
    return pn_holder_next(producer, batch, error);
}

static void close_merger(pn_producer *producer) {
    merger *self = (merger *)producer;
    for (cursor *at = self->cursors; at < self->cursors + self->count; at++) {
        if (at->input) at->input->close(at->input);
        pn_buffer_release(&at->key);
    }
    pn_buffer_release(&self->spare);
    pn_free(self->heap);
    pn_holder_close(producer);
}

pennon_status pn_merge_add(pn_run *run, const pn_type *columns, pn_order order, size_t count,
                           pn_producer **chain, pennon_error *error) {
    merger *self = pn_operator_add(sizeof *self + count * sizeof(cursor),
                                   (pn_producer){next_batch, close_merger}, chain);
    if (!self) return pn_out_of_memory(error);
    self->holder.run = run;
    self->holder.columns = columns;
    self->order = order;
    self->count = count;
    self->heap = pn_calloc(count, sizeof *self->heap);
    if (!self->heap) return pn_out_of_memory(error);
    return pn_buffer_append_zeros(&self->holder.batches, count * sizeof(pn_array), error);
}
