/* Replacing the descriptions of blobs by their bytes, in batches that keep to the usual bound. */
#include "arrow/convert.h"
#include "arrow/select.h"
#include "exec/operators/operator.h"
#include "exec/scan/blob_reads.h"

enum { FIRST_ROWS = 1024 };

typedef struct load_blobs {
    pn_operator base;
    pn_run *run;
    const pn_snapshot *snapshot;
    const pn_type *columns;
    pn_array pending;
    size_t delivered; /* of its rows */
    size_t rows_at_once;
} load_blobs;

/* The first row of a level that belongs to a row of the batch, or that follows the last. */
static size_t first_under(const pn_level *at, size_t row) {
    if (!at->parent) return row;
    const pn_array *parent = at->parent->array;
    row = first_under(at->parent, row);
    if (parent->layout == PN_LAYOUT_FIXED_LIST) return row * parent->width;
    return parent->layout == PN_LAYOUT_LIST ? pn_array_offset(parent, row) : row;
}

static pennon_status locate(const load_blobs *self, const pn_level *at, const pn_array *addresses,
                            pn_arena *arena, pn_blob_place *places, pennon_error *error) {
    for (size_t row = 0; row < addresses->length; row++) {
        const uint64_t address = pn_uint_at(addresses->values.data, sizeof address, row);
        const pn_fragment *fragment = pn_snapshot_fragment(self->snapshot, address >> 32);
        for (size_t i = first_under(at, row), end = first_under(at, row + 1); i < end; i++) {
            places[i].is_null = !pn_array_is_valid(at->array, i);
            if (pn_holds_value(at, i))
                PN_TRY(pn_blob_locate(self->snapshot, fragment, at->trail.field, at->array, i,
                                      arena, &places[i], error));
        }
    }
    return PENNON_OK;
}

static pennon_status load_level(const load_blobs *self, const pn_level *at,
                                const pn_array *addresses, pennon_error *error) {
    const size_t count = at->array->length;
    pn_arena arena = {0};
    pn_array bytes = {0};
    pn_blob_place *places = PN_NEW(&arena, pn_blob_place, count);
    pennon_status status =
        places ? locate(self, at, addresses, &arena, places, error) : pn_out_of_memory(error);
    if (status == PENNON_OK)
        status = pn_array_init(&bytes, &(pn_type){.id = PN_LARGE_BINARY},
                               self->run->context->memory, error);
    if (status == PENNON_OK) {
        pn_array_bound_like(&bytes, at->array);
        status = pn_blobs_read(self->run, self->snapshot, places, count, &bytes, error);
    }
    pn_arena_release(&arena);
    pn_array_release(at->array);
    *at->array = bytes;
    return status;
}

static pennon_status load_children(const load_blobs *self, const pn_level *at, const pn_type *type,
                                   const pn_array *addresses, pennon_error *error) {
    for (size_t i = 0; i < at->array->child_count; i++) {
        const pn_field *field = &type->children[i];
        const pn_level child = {at, &at->array->children[i], {&at->trail, field}};
        PN_TRY(pn_is_blob_description(field)
                   ? load_level(self, &child, addresses, error)
                   : load_children(self, &child, &field->type, addresses, error));
    }
    return PENNON_OK;
}

static pennon_status fill(void *user, size_t count, pn_array *batch, pennon_error *error) {
    const load_blobs *self = user;
    PN_TRY(pn_array_append(batch, &self->pending, pn_rows_range(self->delivered, count), error));
    pn_array addresses = pn_array_move(&batch->children[--batch->child_count]);
    const pennon_status status =
        load_children(self, &(pn_level){.array = batch}, self->columns, &addresses, error);
    pn_array_release(&addresses);
    return status;
}

static pennon_status next_batch(pn_producer *producer, pn_array *batch, pennon_error *error) {
    load_blobs *self = (load_blobs *)producer;
    if (self->delivered == self->pending.length) {
        pn_array_release(&self->pending);
        self->delivered = 0;
        PN_TRY(self->base.input->next(self->base.input, &self->pending, error));
        if (self->pending.length == 0) return PENNON_OK;
    }
    const size_t rows = pn_min(self->pending.length - self->delivered, self->rows_at_once);
    PN_TRY(pn_operator_build(self->run, self->columns, fill, self, rows, batch, error));
    self->delivered += batch->length;
    if (batch->length < rows || rows == self->rows_at_once)
        self->rows_at_once = pn_rows_after(batch, batch->length);
    return PENNON_OK;
}

static void close_operator(pn_producer *producer) {
    pn_array_release(&((load_blobs *)producer)->pending);
    pn_operator_close(producer);
}

pennon_status pn_load_blobs_add(pn_run *run, const pn_snapshot *snapshot, const pn_type *columns,
                                pn_producer **chain, pennon_error *error) {
    load_blobs *self =
        pn_operator_add(sizeof *self, (pn_producer){next_batch, close_operator}, chain);
    if (!self) return pn_out_of_memory(error);
    self->run = run;
    self->snapshot = snapshot;
    self->columns = columns;
    self->rows_at_once = FIRST_ROWS;
    return PENNON_OK;
}
