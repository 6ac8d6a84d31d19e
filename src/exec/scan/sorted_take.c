#include "exec/scan/sorted_take.h"

#include "arrow/select.h"
#include "base/sort.h"
#include "exec/operators/operator.h"

/* What a pass keeps for each of its rows, beside the values. */
enum { BOOKKEEPING_BYTES = sizeof(pn_address) + sizeof(uint32_t) };

typedef struct sorted_take {
    pn_producer producer;
    pn_run *run;
    pn_take take; /* its rows are those that no pass has covered yet */
    size_t pass_rows, most_pass_rows, batch_rows;
    pn_quota quota;
    pn_buffer distinct; /* of pn_address */
    pn_array held;      /* their values */
    pn_buffer order;    /* of uint32_t: where each row of the pass is among those */
    pn_rows undealt;
} sorted_take;

static pennon_status list_distinct(sorted_take *self, size_t count, pennon_error *error) {
    const pn_address *rows = self->take.rows;
    pn_buffer scratch = {.memory = self->order.memory};
    PN_TRY(pn_buffer_reset(&self->order, count * sizeof(uint32_t), error));
    PN_TRY(pn_buffer_reset(&self->distinct, count * sizeof *rows, error));
    PN_TRY(pn_buffer_reset(&scratch, 2 * count * sizeof(pn_keyed), error));
    pn_keyed *sorted = (pn_keyed *)scratch.data;
    for (size_t i = 0; i < count; i++)
        sorted[i] = (pn_keyed){pn_address_key(self->take.snapshot, rows[i]), (uint32_t)i};
    pn_sort_keyed(sorted, sorted + count, count);
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || sorted[i].key != sorted[i - 1].key)
            ((pn_address *)self->distinct.data)[found++] = rows[sorted[i].item];
        ((uint32_t *)self->order.data)[sorted[i].item] = (uint32_t)(found - 1);
    }
    self->distinct.size = found * sizeof *rows;
    pn_buffer_release(&scratch);
    return PENNON_OK;
}

static pennon_status hold(void *held, const pn_array *batch, pennon_error *error) {
    return pn_array_append(held, batch, pn_rows_range(0, batch->length), error);
}

static pennon_status read_pass(sorted_take *self, size_t count, pennon_error *error) {
    const pn_take *take = &self->take;
    pn_array_release(&self->held);
    PN_TRY(list_distinct(self, count, error));
    PN_TRY(pn_array_init(&self->held, &take->projection->output.type, self->order.memory, error));
    if (count > 1) pn_array_set_quota(&self->held, &self->quota);
    const pn_take in_order = {take->snapshot, take->projection,
                              self->distinct.size / sizeof(pn_address),
                              (const pn_address *)self->distinct.data, .batch_rows = 0};
    pn_producer *rows;
    PN_TRY(pn_take_start(self->run, &in_order, &rows, error));
    return pn_producer_drain(self->run, rows, hold, &self->held, error);
}

static pennon_status next_pass(sorted_take *self, pennon_error *error) {
    size_t count = pn_min(self->pass_rows, self->take.row_count);
    pennon_status status;
    do status = read_pass(self, count, error);
    while (pn_retry_with_half(status, error, &count));
    PN_TRY(status);
    self->take.rows += count;
    self->take.row_count -= count;
    self->undealt = (pn_rows){0, count, (const uint32_t *)self->order.data};
    self->pass_rows = pn_min(pn_rows_after(&self->held, count), self->most_pass_rows);
    return PENNON_OK;
}

static pennon_status deal(void *user, size_t count, pn_array *batch, pennon_error *error) {
    const sorted_take *self = user;
    return pn_array_append(batch, &self->held, pn_rows_slice(self->undealt, 0, count), error);
}

static pennon_status next_batch(pn_producer *producer, pn_array *batch, pennon_error *error) {
    sorted_take *self = (sorted_take *)producer;
    pennon_error unwanted;
    if (!error) error = &unwanted;
    if (self->undealt.count == 0 && self->take.row_count == 0) return PENNON_OK;
    if (self->undealt.count == 0) PN_TRY(next_pass(self, error));
    PN_TRY(pn_operator_build(self->run, &self->take.projection->output.type, deal, self,
                             pn_min(self->undealt.count, self->batch_rows), batch, error));
    self->undealt =
        pn_rows_slice(self->undealt, batch->length, self->undealt.count - batch->length);
    return PENNON_OK;
}

static void close_sorted_take(pn_producer *producer) {
    sorted_take *self = (sorted_take *)producer;
    pn_array_release(&self->held);
    pn_buffer_release(&self->distinct);
    pn_buffer_release(&self->order);
    pn_free(self);
}

pennon_status pn_sorted_take_start(pn_run *run, const pn_take *take, size_t row_bytes,
                                   size_t batch_rows, pn_producer **out, pennon_error *error) {
    sorted_take *self = pn_malloc(sizeof *self);
    if (!self) return pn_out_of_memory(error);
    const size_t budget = run->context->memory_bytes / 2;
    const size_t fit =
        pn_min(pn_max(budget / (row_bytes + BOOKKEEPING_BYTES), batch_rows), INT32_MAX);
    *self = (sorted_take){.producer = {next_batch, close_sorted_take},
                          .run = run,
                          .take = *take,
                          .pass_rows = fit,
                          .most_pass_rows = fit,
                          .batch_rows = batch_rows,
                          .quota.limit = pn_batch_quota(fit * row_bytes),
                          .distinct.memory = run->context->memory,
                          .order.memory = run->context->memory};
    *out = &self->producer;
    return PENNON_OK;
}
