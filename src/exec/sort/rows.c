/* Sorted places become rows through one take after another, each of as many as memory allows. Each
 * needs rows from all over the table, so a remote one's bytes are kept on disk for the next. */
#include "exec/operators/operator.h"
#include "exec/scan/take.h"
#include "exec/sort/sort.h"
#include "storage/range_cache.h"

typedef struct sorted_rows {
    pn_operator base; /* its input is the present take */
    pn_run *run;
    pn_sorted_rows rest;
    const pn_sort_batch *sorted;
    size_t used;         /* of its pairs */
    pn_buffer addresses; /* the take's */
} sorted_rows;

static pennon_status list_addresses(sorted_rows *self, pennon_error *error) {
    pn_sorted_rows *rest = &self->rest;
    self->addresses.size = 0;
    do {
        if (!self->sorted || self->used == pn_sort_batch_count(self->sorted)) {
            self->used = 0;
            PN_TRY(pn_sorter_next(rest->sorter, &self->sorted, error));
        }
        if (!self->sorted) {
            rest->limit = 0;
            break;
        }
        const size_t held = pn_sort_batch_count(self->sorted) - self->used;
        const size_t skipped = pn_min(held, rest->offset);
        const size_t count = pn_min(held - skipped, rest->limit);
        rest->offset -= skipped;
        rest->limit -= count;
        self->used += skipped;
        for (size_t i = 0; i < count; i++) {
            const uint64_t place =
                pn_sort_batch_number(self->sorted, self->used++) & PN_SORTED_PLACE;
            const pn_address row = {&rest->snapshot->fragments[place >> 32], (uint32_t)place};
            PN_TRY(pn_buffer_append(&self->addresses, &row, sizeof row, error));
        }
    } while (rest->limit && self->addresses.size < self->run->context->memory_bytes / 8);
    return PENNON_OK;
}

static bool outgrows_memory(const sorted_rows *self) {
    const pn_sorted_rows *rest = &self->rest;
    const size_t count = self->addresses.size / sizeof(pn_address);
    if (rest->limit || count == 0) return rest->limit;
    const pn_fragment *typical = ((const pn_address *)self->addresses.data)->fragment;
    const size_t row_bytes = pn_row_bytes(&rest->projection->stored.type, rest->snapshot, typical);
    return pn_times(count, row_bytes) > self->run->context->memory_bytes / 4;
}

static pennon_status start_take(sorted_rows *self, pennon_error *error) {
    PN_TRY(list_addresses(self, error));
    if (self->run->range_cache && outgrows_memory(self))
        pn_range_cache_keep_all(self->run->range_cache);
    if (self->rest.limit == 0) {
        pn_sorter_close(self->rest.sorter);
        self->rest.sorter = NULL;
    }
    const pn_take take = {self->rest.snapshot, self->rest.projection,
                          self->addresses.size / sizeof(pn_address),
                          (const pn_address *)self->addresses.data, self->run->batch_rows};
    return take.row_count ? pn_take_start(self->run, &take, &self->base.input, error) : PENNON_OK;
}

static pennon_status next_batch(pn_producer *producer, pn_array *batch, pennon_error *error) {
    sorted_rows *self = (sorted_rows *)producer;
    for (;;) {
        if (!self->base.input && self->rest.limit) PN_TRY(start_take(self, error));
        pn_producer *take = self->base.input;
        if (!take) return PENNON_OK;
        PN_TRY(take->next(take, batch, error));
        if (batch->length) return PENNON_OK;
        take->close(take);
        self->base.input = NULL;
    }
}

static void close_rows(pn_producer *producer) {
    sorted_rows *self = (sorted_rows *)producer;
    pn_buffer addresses = self->addresses; /* the take's threads use them until it is closed */
    pn_sorter_close(self->rest.sorter);
    pn_operator_close(producer);
    pn_buffer_release(&addresses);
}

pennon_status pn_sorted_rows_start(pn_run *run, const pn_sorted_rows *rows, pn_producer **out,
                                   pennon_error *error) {
    *out = NULL;
    sorted_rows *self = pn_operator_add(sizeof *self, (pn_producer){next_batch, close_rows}, out);
    if (!self) {
        pn_sorter_close(rows->sorter);
        return pn_out_of_memory(error);
    }
    self->run = run;
    self->rest = *rows;
    self->addresses.memory = run->context->memory;
    return PENNON_OK;
}
