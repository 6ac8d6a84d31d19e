#include "exec/aggregate/aggregate.h"

#include "exec/operators/operator.h"

typedef struct totals {
    pn_operator base; /* without an input, the row is complete */
    pn_array row;
} totals;

static pennon_status add_counts(totals *self, const pn_array *batch, pennon_error *error) {
    for (size_t i = 0; i < batch->child_count; i++) {
        int64_t *total = (int64_t *)self->row.children[i].values.data;
        const int64_t *counts = (const int64_t *)batch->children[i].values.data;
        for (size_t row = 0; row < batch->length; row++) {
            if (counts[row] < 0 || __builtin_add_overflow(*total, counts[row], total))
                return pn_invalid(error, "an input has a count that no split can output");
        }
    }
    return PENNON_OK;
}

static pennon_status next_row(pn_producer *producer, pn_array *batch, pennon_error *error) {
    totals *self = (totals *)producer;
    while (self->base.input && self->row.length) {
        PN_TRY(self->base.input->next(self->base.input, batch, error));
        if (batch->length == 0) break;
        PN_TRY(add_counts(self, batch, error));
        pn_array_release(batch);
    }
    *batch = pn_array_move(&self->row);
    return PENNON_OK;
}

static void close_totals(pn_producer *producer) {
    pn_array_release(&((totals *)producer)->row);
    pn_operator_close(producer);
}

static pennon_status add_totals(pn_run *run, const pn_type *columns, int64_t count,
                                pn_producer **chain, pennon_error *error) {
    totals *self = pn_operator_add(sizeof *self, (pn_producer){next_row, close_totals}, chain);
    if (!self) return pn_out_of_memory(error);
    PN_TRY(pn_array_init(&self->row, columns, run->context->memory, error));
    for (size_t i = 0; i < columns->child_count; i++) {
        PN_TRY(pn_buffer_append(&self->row.children[i].values, &count, sizeof count, error));
        PN_TRY(pn_array_grow(&self->row.children[i], 1, error));
    }
    return pn_array_grow(&self->row, 1, error);
}

pennon_status pn_aggregate_start(pn_run *run, const pn_scan *scan, const pn_type *columns,
                                 pn_producer **out, pennon_error *error) {
    *out = NULL;
    uint64_t count;
    PN_TRY(pn_scan_count(run, scan, &count, error));
    return add_totals(run, columns, (int64_t)count, out, error);
}

pennon_status pn_combine_add(pn_run *run, const pn_type *columns, pn_producer **chain,
                             pennon_error *error) {
    return add_totals(run, columns, 0, chain, error);
}
