/* Sorted places become rows. Few rows, or rows that lie side by side, are simply taken. Others
 * would have each batch decode the same pages, so they are read in table order, and then
 * rearranged: in memory if they fit, and otherwise by carry.c. */
#include "exec/operators/operator.h"
#include "exec/scan/sorted_take.h"
#include "exec/sort/sort.h"
#include "storage/range_cache.h"

typedef struct sorted_rows {
    pn_operator base; /* its input is the present take */
    pn_run *run;
    pn_sorted_places rest;
    pn_buffer addresses; /* the take's */
} sorted_rows;

pennon_status pn_sorted_places_next(pn_sorted_places *places, size_t bytes, pn_buffer *out,
                                    pennon_error *error) {
    pn_sorted_rows *rest = &places->rows;
    out->size = 0;
    while (rest->limit && out->size <= bytes) {
        if (!places->sorted || places->used == pn_sort_batch_count(places->sorted)) {
            places->used = 0;
            PN_TRY(pn_sorter_next(rest->sorter, &places->sorted, error));
        }
        if (!places->sorted) {
            rest->limit = 0;
            break;
        }
        const size_t held = pn_sort_batch_count(places->sorted) - places->used;
        const size_t skipped = pn_min(held, rest->offset);
        const size_t count = pn_min(held - skipped, rest->limit);
        rest->offset -= skipped;
        rest->limit -= count;
        places->used += skipped;
        for (size_t i = 0; i < count; i++) {
            const uint64_t place =
                pn_sort_batch_number(places->sorted, places->used++) & PN_SORTED_PLACE;
            const pn_address row = {&rest->snapshot->fragments[place >> 32], (uint32_t)place};
            PN_TRY(pn_buffer_append(out, &row, sizeof row, error));
        }
    }
    if (rest->limit) return PENNON_OK;
    pn_sorter_close(rest->sorter);
    rest->sorter = NULL;
    return PENNON_OK;
}

/* Whether reading them in their order passes over several times as many. */
static bool are_scattered(const pn_take *take) {
    enum { CHUNK_ROWS = 1024, MOST_STEP = 3 };
    uint64_t passed = 0;
    for (size_t i = 1; i < take->row_count; i++) {
        const uint64_t from = pn_address_key(take->snapshot, take->rows[i - 1]);
        const uint64_t to = pn_address_key(take->snapshot, take->rows[i]);
        passed += pn_min(from < to ? to - from : from - to, CHUNK_ROWS);
    }
    return passed > MOST_STEP * take->row_count;
}

static bool has_dictionary(const pn_type *type) {
    bool has = type->id == PN_DICTIONARY;
    for (size_t i = 0; i < type->child_count && !has; i++)
        has = has_dictionary(&type->children[i].type);
    return has;
}

static pennon_status start_take(sorted_rows *self, pennon_error *error) {
    const pn_sorted_rows *rest = &self->rest.rows;
    pn_run *run = self->run;
    pn_producer **out = &self->base.input;
    const size_t budget = run->context->memory_bytes;
    PN_TRY(pn_sorted_places_next(&self->rest, budget / 8, &self->addresses, error));
    const pn_take take = {rest->snapshot, rest->projection,
                          self->addresses.size / sizeof(pn_address),
                          (const pn_address *)self->addresses.data, run->batch_rows};
    if (take.row_count == 0) return PENNON_OK;
    const size_t row_bytes =
        pn_row_bytes(&rest->projection->stored.type, rest->snapshot, take.rows->fragment);
    const size_t batch_rows = pn_min(pn_operator_rows(run), pn_div_up(PN_BATCH_BYTES, row_bytes));
    /* Nothing tells how large a dictionary's values are, and no quota counts them. */
    const bool fits =
        !rest->limit && pn_times(take.row_count, row_bytes) <= budget / 2 &&
        (take.row_count <= batch_rows || !has_dictionary(&rest->projection->output.type));
    /* One take after another may ask for the same pages. */
    if (!fits && run->range_cache) pn_range_cache_keep_all(run->range_cache);
    if (!are_scattered(&take)) return pn_take_start(run, &take, out, error);
    if (!fits) return pn_carry_start(run, &self->rest, &self->addresses, out, error);
    if (take.row_count <= batch_rows) return pn_take_start(run, &take, out, error);
    return pn_sorted_take_start(run, &take, row_bytes, batch_rows, out, error);
}

static pennon_status next_batch(pn_producer *producer, pn_array *batch, pennon_error *error) {
    sorted_rows *self = (sorted_rows *)producer;
    for (;;) {
        if (!self->base.input && self->rest.rows.limit) PN_TRY(start_take(self, error));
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
    pn_sorter_close(self->rest.rows.sorter);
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
    self->rest.rows = *rows;
    self->addresses.memory = run->context->memory;
    return PENNON_OK;
}
