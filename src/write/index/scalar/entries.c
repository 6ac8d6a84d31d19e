#include "write/index/scalar/entries.h"

#include "write/index/rows.h"

enum { BATCH_ROWS = 64 << 10 };

/* Where one worker's pairs go. */
typedef struct sink {
    const pn_type *type;
    pn_word_order order;
    pn_sort_batch *keyed, *null_keys;
} sink;

PN_INLINE pennon_status add_key(const sink *out, const pn_array *keys, size_t at, uint64_t row,
                                pennon_error *error) {
    if (!pn_array_is_valid(keys, at))
        return pn_sort_batch_add_word(out->null_keys, row, row, error);
    if (out->keyed->has_words)
        return pn_sort_batch_add_word(out->keyed, pn_sort_word(out->order, keys, at), row, error);
    pn_sort_key_room room;
    return pn_sort_batch_add_bytes(out->keyed, pn_sort_bytes(out->type, keys, at, &room), row,
                                   error);
}

static pennon_status add_values(pn_index_entries *self, const sink *out,
                                const pn_index_batch *batch, pennon_error *error) {
    for (size_t i = 0; i < batch->values.length; i++)
        PN_TRY(add_key(out, &batch->values, i, batch->names[i], error));
    self->count += batch->values.length;
    return PENNON_OK;
}

static pennon_status add_lists(pn_index_entries *self, const sink *out, const pn_index_batch *batch,
                               pennon_error *error) {
    const pn_array *lists = &batch->values;
    pn_sort_batch *null_lists = pn_sorter_input(self->null_lists, batch->worker);
    for (size_t i = 0; i < lists->length; i++) {
        const uint64_t row = batch->names[i];
        if (!pn_array_is_valid(lists, i)) {
            PN_TRY(pn_sort_batch_add_word(null_lists, row, row, error));
            continue;
        }
        for (size_t at = pn_array_offset(lists, i); at < pn_array_offset(lists, i + 1); at++) {
            PN_TRY(add_key(out, lists->children, at, row, error));
            if (at % BATCH_ROWS == 0) PN_TRY(pn_sorter_take(self->keyed, batch->worker, error));
        }
    }
    self->count += lists->children->length;
    return pn_sorter_take(self->null_lists, batch->worker, error);
}

static pennon_status add_batch(void *user, pn_index_batch *batch, pennon_error *error) {
    pn_index_entries *self = user;
    sink out = {.type = self->type,
                .keyed = pn_sorter_input(self->keyed, batch->worker),
                .null_keys = pn_sorter_input(self->null_keys, batch->worker)};
    if (out.keyed->has_words) out.order = pn_word_order_of(self->type);
    PN_TRY(self->null_lists ? add_lists(self, &out, batch, error)
                            : add_values(self, &out, batch, error));
    PN_TRY(pn_sorter_take(self->keyed, batch->worker, error));
    return pn_sorter_take(self->null_keys, batch->worker, error);
}

pennon_status pn_index_entries_read(const pn_index_build *build, pn_index_entries *out,
                                    pennon_error *error) {
    pennon_context *context = build->table->context;
    const size_t budget = context->memory_bytes, workers = pn_index_workers(build);
    const pn_type *column = &build->column.type;
    const bool has_lists = pn_is_list(column->id);
    *out = (pn_index_entries){.type = has_lists ? &column->children->type : column};
    PN_TRY(pn_sorter_create(context, pn_sort_key_is_word(out->type), workers, budget / 4 * 3,
                            &out->keyed, error));
    PN_TRY(pn_sorter_create(context, true, workers, budget / 8, &out->null_keys, error));
    if (has_lists)
        PN_TRY(pn_sorter_create(context, true, workers, budget / 8, &out->null_lists, error));
    pn_index_progress_stage(build->progress, "reading", build->rows);
    PN_TRY(pn_index_rows_visit(build, BATCH_ROWS, add_batch, out, error));
    pn_index_progress_stage(build->progress, "writing", out->count);
    return PENNON_OK;
}

void pn_index_entries_release(pn_index_entries *entries) {
    pn_sorter_close(entries->keyed);
    pn_sorter_close(entries->null_keys);
    pn_sorter_close(entries->null_lists);
}

pennon_status pn_index_entries_decode(const pn_index_entries *entries, const pn_sort_batch *sorted,
                                      pn_rows pairs, pn_array *to, pennon_error *error) {
    if (sorted->has_words)
        return pn_append_sort_words(to, pn_word_order_of(entries->type),
                                    (const uint64_t *)(pn_sort_batch_entries(sorted) + pairs.first),
                                    sizeof(pn_keyed) / sizeof(uint64_t), pairs.count, error);
    for (size_t i = 0; i < pairs.count; i++)
        PN_TRY(pn_append_sort_bytes(to, entries->type, pn_sort_batch_key(sorted, pairs.first + i),
                                    error));
    return PENNON_OK;
}
