/* The data's keys go into a set, in which the scan's threads look up the table's. */
#include "write/change/matches.h"

#include "base/sort.h"
#include "compute/keys.h"
#include "exec/join/pruning.h"
#include "table/row_ids.h"

/* What a row of the data takes at most, in the set and as a match, beside its key. */
enum { BYTES_PER_ROW = 96, MOST_ROWS = 1 << 30 };

typedef struct matcher {
    pn_snapshot *table;
    pn_upsert_source *source;
    const pn_field *keys;
    uint64_t rows_before; /* of the data, in earlier pieces */
    pn_key_matches *out;
    pn_key_set set;
    pn_buffer row_of_key; /* a uint32_t for each */
    pn_buffer found;      /* a pn_keyed for each match: the data's row, and its place in these: */
    pn_buffer addresses;
} matcher;

static uint32_t row_of_key(const matcher *self, uint32_t key) {
    return ((const uint32_t *)self->row_of_key.data)[key];
}

static pennon_status refuse_repeat(uint64_t one, uint64_t other, pennon_error *error) {
    return pn_invalid(error,
                      "rows %" PRIu64 " and %" PRIu64 " of the data, counted from 0, have the same "
                      "key; keep one row for each key",
                      one, other);
}

static pn_rows block_at(const pn_array *keys, size_t first) {
    return pn_rows_range(first, pn_min(keys->length - first, PN_KEY_BLOCK));
}

static pennon_status add_keys(matcher *self, const pn_array *keys, pennon_error *error) {
    uint32_t numbers[PN_KEY_BLOCK];
    for (size_t first = 0; first < keys->length; first += PN_KEY_BLOCK) {
        const pn_rows block = block_at(keys, first);
        PN_TRY(pn_key_set_add(&self->set, keys->children, block, numbers, error));
        for (size_t i = 0; i < block.count; i++) {
            const uint32_t row = (uint32_t)self->out->source_rows++;
            if (numbers[i] == PN_NO_KEY) continue;
            if (numbers[i] < self->row_of_key.size / sizeof row)
                return refuse_repeat(self->rows_before + row_of_key(self, numbers[i]),
                                     self->rows_before + row, error);
            PN_TRY(pn_buffer_append(&self->row_of_key, &row, sizeof row, error));
        }
    }
    return PENNON_OK;
}

static bool has_room(const matcher *self) {
    const size_t rows = self->out->source_rows;
    return rows < MOST_ROWS && rows * BYTES_PER_ROW + pn_array_bytes(&self->set.tuples) <
                                   self->table->context->memory_bytes;
}

static pennon_status fill_set(matcher *self, pennon_error *error) {
    pn_upsert_source *source = self->source;
    PN_TRY(pn_key_set_init(&self->set, self->keys, source->key_count, source->keys.memory, error));
    do {
        const pn_array *keys;
        PN_TRY(pn_cancel_scope_check(error));
        PN_TRY(pn_spool_get(&source->keys, self->out->end_piece++, &keys, error));
        PN_TRY(add_keys(self, keys, error));
    } while (self->out->end_piece < source->keys.count && has_room(self));
    return pn_key_set_seal(&self->set, error);
}

static pennon_status check_earlier_pieces(const matcher *self, pennon_error *error) {
    uint32_t places[PN_KEY_BLOCK], numbers[PN_KEY_BLOCK];
    uint64_t start = 0;
    for (size_t piece = 0; piece < self->out->first_piece; piece++) {
        const pn_array *keys;
        PN_TRY(pn_cancel_scope_check(error));
        PN_TRY(pn_spool_get(&self->source->keys, piece, &keys, error));
        for (size_t first = 0; first < keys->length; first += PN_KEY_BLOCK) {
            if (pn_key_set_select(&self->set, keys->children, block_at(keys, first), places,
                                  numbers))
                return refuse_repeat(start + first + places[0],
                                     self->rows_before + row_of_key(self, numbers[0]), error);
        }
        start += keys->length;
    }
    return PENNON_OK;
}

/* `batch` has the keys and the address. Each of `out` is an address and the data's row. */
static pennon_status look_up(const matcher *self, pn_array *batch, pn_array *out,
                             pennon_error *error) {
    const size_t key_count = self->source->key_count;
    for (size_t i = 0; i < key_count; i++)
        PN_TRY(pn_keys_normalize(&batch->children[i], &self->keys[i], &self->keys[i].type, error));
    const uint64_t *addresses = (const uint64_t *)batch->children[key_count].values.data;
    uint32_t places[PN_KEY_BLOCK], numbers[PN_KEY_BLOCK];
    for (size_t first = 0; first < batch->length; first += PN_KEY_BLOCK) {
        const size_t count =
            pn_key_set_select(&self->set, batch->children, block_at(batch, first), places, numbers);
        for (size_t i = 0; i < count; i++) {
            const pn_keyed match = {addresses[first + places[i]], row_of_key(self, numbers[i])};
            PN_TRY(pn_array_append_value(out, &match, sizeof match, error));
        }
    }
    return PENNON_OK;
}

static pennon_status keep_matches(const void *user, pn_array *batch, pennon_error *error) {
    const matcher *self = user;
    pn_array matches = pn_array_of_width(sizeof(pn_keyed), self->table->context->memory);
    const pennon_status status = look_up(self, batch, &matches, error);
    pn_array_release(batch);
    *batch = matches;
    return status;
}

static pennon_status gather_matches(void *user, pn_array *batch, pennon_error *error) {
    matcher *self = user;
    const pn_keyed *matches = (const pn_keyed *)batch->values.data;
    if (self->out->count + batch->length > UINT32_MAX)
        return pn_unsupported(error, PENNON_REASON_LIMIT, "the keys match 2^32 rows or more");
    for (size_t i = 0; i < batch->length; i++) {
        const pn_keyed found = {matches[i].item, self->out->count++};
        PN_TRY(pn_buffer_append(&self->found, &found, sizeof found, error));
        PN_TRY(pn_buffer_append(&self->addresses, &matches[i].key, sizeof(uint64_t), error));
    }
    return PENNON_OK;
}

static pennon_status scan_keys(matcher *self, pn_change_call *call, pennon_error *error) {
    if (self->set.count == 0) return PENNON_OK;
    const size_t key_count = self->source->key_count;
    pn_field *columns = pn_calloc(key_count + 1, sizeof *columns);
    if (!columns) return pn_out_of_memory(error);
    memcpy(columns, self->keys, key_count * sizeof *columns);
    columns[key_count] = *pn_meta_column("_rowaddr");
    pennon_expr *filter;
    pennon_status status = pn_key_filter(self->table, self->keys, &self->set, &filter, error);
    const pn_table_request request = {self->table, key_count + 1, columns, .filter = filter,
                                      .refiner = {keep_matches, self}};
    if (status == PENNON_OK)
        status = pn_change_call_scan(call, &request, gather_matches, self, error);
    pennon_expr_close(filter);
    pn_free(columns);
    return status;
}

static pennon_status sort_matches(matcher *self, pennon_error *error) {
    pn_key_matches *out = self->out;
    PN_TRY(pn_buffer_reserve(&self->found, self->found.size, error));
    PN_TRY(pn_buffer_reset(&out->rows, out->count * sizeof(uint32_t), error));
    PN_TRY(pn_buffer_reset(&out->places, out->count * sizeof(pn_address), error));
    pn_keyed *found = (pn_keyed *)self->found.data;
    pn_sort_keyed(found, found + out->count, out->count);
    for (size_t i = 0; i < out->count; i++) {
        const uint64_t address = ((const uint64_t *)self->addresses.data)[found[i].item];
        ((uint32_t *)out->rows.data)[i] = (uint32_t)found[i].key;
        ((pn_address *)out->places.data)[i] =
            (pn_address){pn_snapshot_fragment(self->table, address >> 32), (uint32_t)address};
    }
    return PENNON_OK;
}

pennon_status pn_key_matches_find(pn_change_call *call, pn_upsert_source *source,
                                  const pn_field *keys, size_t first_piece, pn_key_matches *out,
                                  pennon_error *error) {
    *out = (pn_key_matches){.first_piece = first_piece, .end_piece = first_piece};
    matcher self = {call->target.base, source, keys, .out = out};
    for (size_t i = 0; i < first_piece; i++) self.rows_before += pn_spool_length(&source->keys, i);
    pennon_status status = fill_set(&self, error);
    if (status == PENNON_OK) status = check_earlier_pieces(&self, error);
    if (status == PENNON_OK) status = scan_keys(&self, call, error);
    pn_key_set_release(&self.set);
    pn_buffer_release(&self.row_of_key);
    if (status == PENNON_OK) status = sort_matches(&self, error);
    pn_buffer_release(&self.found);
    pn_buffer_release(&self.addresses);
    return status;
}

void pn_key_matches_release(pn_key_matches *matches) {
    pn_buffer_release(&matches->rows);
    pn_buffer_release(&matches->places);
}
