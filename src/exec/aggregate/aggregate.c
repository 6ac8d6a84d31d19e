/* Each thread reduces the batch that it has read to one row. Those rows combine in table order, as
 * the rows of splits do, so the first of several equal values wins whatever the threads do. */
#include "exec/aggregate/aggregate.h"

#include "arrow/select.h"
#include "exec/operators/operator.h"

typedef struct totals {
    pn_operator base;
    pn_aggregates wanted;
    pn_memory *memory;
    pn_array row; /* empty once it has been delivered */
} totals;

static pennon_status append_count(pn_array *to, int64_t count, pennon_error *error) {
    return pn_array_append_value(to, &count, sizeof count, error);
}

static pennon_status append_first_value(const pn_order_column *column, const pn_array *batch,
                                        pn_array *to, pennon_error *error) {
    const pn_cell first = pn_order_first_value(column, batch);
    return first.array ? pn_array_append(to, first.array, pn_rows_range(first.row, 1), error)
                       : pn_array_append_nulls(to, 1, error);
}

/* Appends value i of a batch. */
typedef pennon_status reduce_fn(const pn_aggregate *value, size_t i, const pn_array *batch,
                                pn_array *to, pennon_error *error);

static pennon_status of_table_rows(const pn_aggregate *value, size_t i, const pn_array *batch,
                                   pn_array *to, pennon_error *error) {
    (void)i;
    switch (value->function) {
    case PN_COUNT_ROWS: return append_count(to, (int64_t)batch->length, error);
    case PN_COUNT_VALUES:
        return append_count(to, (int64_t)pn_order_count_values(&value->column, batch), error);
    default: return append_first_value(&value->column, batch, to, error);
    }
}

static pennon_status of_partial_rows(const pn_aggregate *value, size_t i, const pn_array *batch,
                                     pn_array *to, pennon_error *error) {
    if (value->function == PN_FIRST_VALUE) {
        pn_order_column own = value->column;
        own.depth = 1;
        own.steps = &i;
        return append_first_value(&own, batch, to, error);
    }
    int64_t total = 0;
    for (size_t row = 0; row < batch->length; row++) {
        const int64_t count = (int64_t)pn_uint_at(batch->children[i].values.data, 8, row);
        if (count < 0 || __builtin_add_overflow(total, count, &total))
            return pn_invalid(error, "an input has a count that no split can output");
    }
    return append_count(to, total, error);
}

/* Replaces a batch by its row. */
static pennon_status reduce(const totals *self, reduce_fn *append, pn_array *batch,
                            pennon_error *error) {
    pn_array row;
    pennon_status status = pn_array_init(&row, self->wanted.row, self->memory, error);
    for (size_t i = 0; status == PENNON_OK && i < row.child_count; i++)
        status = append(&self->wanted.values[i], i, batch, &row.children[i], error);
    if (status == PENNON_OK) status = pn_array_grow(&row, 1, error);
    pn_array_release(batch);
    *batch = row;
    return status;
}

static pennon_status reduce_table_rows(const void *self, pn_array *batch, pennon_error *error) {
    return reduce(self, of_table_rows, batch, error);
}

/* Starts with the row of no rows. */
static pennon_status begin(totals *self, pennon_error *error) {
    PN_TRY(pn_array_init(&self->row, self->wanted.row, self->memory, error));
    return reduce(self, of_partial_rows, &self->row, error);
}

static pennon_status combine(void *user, const pn_array *batch, pennon_error *error) {
    totals *self = user;
    PN_TRY(pn_array_append(&self->row, batch, pn_rows_range(0, batch->length), error));
    return reduce(self, of_partial_rows, &self->row, error);
}

pennon_status pn_aggregate_scan(pn_run *run, const pn_scan *scan, pn_aggregates wanted,
                                pn_array *out, pennon_error *error) {
    totals self = {.wanted = wanted, .memory = run->context->memory};
    pn_scan reduced = *scan;
    reduced.refiner = (pn_refiner){reduce_table_rows, &self};
    reduced.is_summarised = true;
    pn_producer *rows;
    pennon_status status = begin(&self, error);
    if (status == PENNON_OK) status = pn_scan_start(run, &reduced, &rows, error);
    if (status == PENNON_OK) status = pn_producer_drain(run, rows, combine, &self, error);
    *out = self.row;
    return status;
}

static pennon_status next_row(pn_producer *producer, pn_array *batch, pennon_error *error) {
    totals *self = (totals *)producer;
    while (self->base.input && self->row.length) {
        PN_TRY(self->base.input->next(self->base.input, batch, error));
        if (batch->length == 0) break;
        PN_TRY(combine(self, batch, error));
        pn_array_release(batch);
    }
    *batch = pn_array_move(&self->row);
    return PENNON_OK;
}

static void close_totals(pn_producer *producer) {
    pn_array_release(&((totals *)producer)->row);
    pn_operator_close(producer);
}

pennon_status pn_combine_add(pn_run *run, pn_aggregates wanted, const pn_array *row,
                             pn_producer **chain, pennon_error *error) {
    totals *self = pn_operator_add(sizeof *self, (pn_producer){next_row, close_totals}, chain);
    if (!self) return pn_out_of_memory(error);
    self->wanted = wanted;
    self->memory = run->context->memory;
    PN_TRY(begin(self, error));
    return row ? combine(self, row, error) : PENNON_OK;
}
