/* Writes the file that index/scalar/bitmap.c draws. That of a LABEL_LIST also has the rows whose
 * list is null, as a bitmap in a global buffer. */
#include "base/wire/roaring.h"
#include "index/scalar/scalar_probe.h"
#include "write/index/file_writer.h"
#include "write/index/scalar/builders.h"
#include "write/index/scalar/entries.h"

enum { KEYS, BITMAPS, COLUMNS };
enum { BATCH_KEYS = 4096, BATCH_BYTES = 1 << 20 };
enum { BITMAP_VERSION = 0, LABEL_LIST_VERSION = 1 }; /* one more for addresses despite stable ids */

/* One bitmap, made from addresses that do not descend. */
typedef struct row_bitmap {
    pn_buffer stored;
    uint32_t groups;
    uint64_t last;
    pn_buffer lows; /* of the last group, which is not stored yet */
} row_bitmap;

static pennon_status begin_bitmap(row_bitmap *rows, pennon_error *error) {
    rows->groups = 0;
    return pn_buffer_reset(&rows->stored, sizeof rows->groups, error);
}

static pennon_status end_group(row_bitmap *rows, pennon_error *error) {
    if (rows->lows.size == 0) return PENNON_OK;
    const uint32_t head[] = {(uint32_t)(rows->last >> 32), 0};
    PN_TRY(pn_buffer_append(&rows->stored, head, sizeof head, error));
    const size_t start = rows->stored.size;
    PN_TRY(pn_roaring_write_list((const uint32_t *)rows->lows.data,
                                 rows->lows.size / sizeof(uint32_t), &rows->stored, error));
    pn_store_uint(rows->stored.data + start - sizeof *head, rows->stored.size - start,
                  sizeof *head);
    rows->lows.size = 0;
    rows->groups++;
    return PENNON_OK;
}

static pennon_status add_row(row_bitmap *rows, uint64_t address, pennon_error *error) {
    if (rows->lows.size && address == rows->last) return PENNON_OK; /* a list repeats a label */
    if (address >> 32 != rows->last >> 32) PN_TRY(end_group(rows, error));
    rows->last = address;
    const uint32_t low = (uint32_t)address;
    return pn_buffer_append(&rows->lows, &low, sizeof low, error);
}

static pennon_status end_bitmap(row_bitmap *rows, pennon_error *error) {
    PN_TRY(end_group(rows, error));
    pn_store_uint(rows->stored.data, rows->groups, sizeof rows->groups);
    return PENNON_OK;
}

typedef struct bitmap_writer {
    pn_index_build *build;
    pn_index_entries entries;
    pn_index_writer *file;
    pn_array columns[COLUMNS]; /* the last key's bitmap may be missing, and is then `rows` */
    pn_buffer key;             /* that one, as it is sorted */
    row_bitmap rows;
    uint64_t key_count;
} bitmap_writer;

static bool has_open_key(const bitmap_writer *self) {
    return self->columns[KEYS].length > self->columns[BITMAPS].length;
}

static pennon_status flush(bitmap_writer *self, pennon_error *error) {
    PN_TRY(pn_index_writer_append(self->file, self->columns, error));
    for (size_t i = 0; i < COLUMNS; i++) pn_array_clear(&self->columns[i]);
    return PENNON_OK;
}

static pennon_status end_key(bitmap_writer *self, pennon_error *error) {
    if (!has_open_key(self)) return PENNON_OK;
    pn_array *keys = &self->columns[KEYS], *bitmaps = &self->columns[BITMAPS];
    PN_TRY(end_bitmap(&self->rows, error));
    PN_TRY(pn_array_append_value(bitmaps, self->rows.stored.data, self->rows.stored.size, error));
    self->key_count++;
    if (keys->length == BATCH_KEYS || keys->values.size + bitmaps->values.size >= BATCH_BYTES)
        PN_TRY(flush(self, error));
    return begin_bitmap(&self->rows, error);
}

static pennon_status add_rows(void *user, const pn_sort_batch *sorted, pennon_error *error) {
    bitmap_writer *self = user;
    for (size_t i = 0; i < pn_sort_batch_count(sorted); i++)
        PN_TRY(add_row(&self->rows, pn_sort_batch_number(sorted, i), error));
    return PENNON_OK;
}

static pennon_status add_nulls(void *user, const pn_sort_batch *sorted, pennon_error *error) {
    bitmap_writer *self = user;
    if (!has_open_key(self)) PN_TRY(pn_array_append_nulls(&self->columns[KEYS], 1, error));
    PN_TRY(add_rows(self, sorted, error));
    return pn_index_progress_advance(self->build->progress, pn_sort_batch_count(sorted), error);
}

static pennon_status add_keys(void *user, const pn_sort_batch *sorted, pennon_error *error) {
    bitmap_writer *self = user;
    for (size_t i = 0; i < pn_sort_batch_count(sorted); i++) {
        const pn_bytes key = pn_sort_batch_key(sorted, i);
        if (!has_open_key(self) || !pn_bytes_equal(key, pn_buffer_bytes(&self->key))) {
            PN_TRY(end_key(self, error));
            PN_TRY(pn_index_entries_decode(&self->entries, sorted, pn_rows_range(i, 1),
                                           &self->columns[KEYS], error));
            self->key.size = 0;
            PN_TRY(pn_buffer_append(&self->key, key.data, key.size, error));
        }
        PN_TRY(add_row(&self->rows, pn_sort_batch_number(sorted, i), error));
    }
    return pn_index_progress_advance(self->build->progress, pn_sort_batch_count(sorted), error);
}

static pennon_status write_null_lists(bitmap_writer *self, pennon_error *error) {
    PN_TRY(pn_sorter_drain(self->entries.null_lists, add_rows, self, error));
    PN_TRY(end_bitmap(&self->rows, error));
    pn_index_writer_add_metadata(self->file, "lance:label_list_nulls", "1");
    return pn_index_writer_add_buffer(self->file, pn_buffer_bytes(&self->rows.stored), NULL, error);
}

static pennon_status write_file(bitmap_writer *self, pennon_error *error) {
    pn_index_build *build = self->build;
    PN_TRY(pn_index_entries_read(build, &self->entries, error));
    const pn_field fields[] = {{.name = "keys", .nullable = true, .type = *self->entries.type},
                               {.name = "bitmaps", .nullable = true, .type.id = PN_BINARY}};
    for (size_t i = 0; i < COLUMNS; i++)
        PN_TRY(pn_array_init(&self->columns[i], &fields[i].type, build->table->context->memory,
                             error));
    PN_TRY(pn_index_writer_open(build, PN_BITMAP_FILE, fields, COLUMNS, &self->file, error));
    PN_TRY(begin_bitmap(&self->rows, error));
    PN_TRY(pn_sorter_drain(self->entries.null_keys, add_nulls, self, error));
    PN_TRY(end_key(self, error));
    PN_TRY(pn_sorter_drain(self->entries.keyed, add_keys, self, error));
    PN_TRY(end_key(self, error));
    PN_TRY(flush(self, error));
    if (self->entries.null_lists) PN_TRY(write_null_lists(self, error));
    const char *statistics =
        pn_arena_format(&build->arena, "{\"num_bitmaps\":%" PRIu64 "}", self->key_count);
    if (!statistics) return pn_out_of_memory(error);
    pn_index_writer_add_metadata(self->file, "lance:index_stats", statistics);
    return pn_index_writer_finish(self->file, error);
}

static pennon_status build_bitmaps(pn_index_build *build, pennon_error *error) {
    bitmap_writer self = {.build = build};
    build->version = build->builder->kind == PN_INDEX_BITMAP ? BITMAP_VERSION : LABEL_LIST_VERSION;
    build->version += build->table->has_stable_row_ids && !build->stores_ids;
    const pennon_status status = write_file(&self, error);
    pn_index_writer_close(self.file);
    for (size_t i = 0; i < COLUMNS; i++) pn_array_release(&self.columns[i]);
    pn_buffer_release(&self.key);
    pn_buffer_release(&self.rows.stored);
    pn_buffer_release(&self.rows.lows);
    pn_index_entries_release(&self.entries);
    return status;
}

static bool has_labels(const pn_field *field) {
    const pn_type *type = &field->type;
    return (type->id == PN_LIST || type->id == PN_LARGE_LIST) && pn_is_key_column(type->children) &&
           !type->children->is_jsonb;
}

const pn_index_builder pn_bitmap_builder = {
    .type = "BITMAP",
    .kind = PN_INDEX_BITMAP,
    .details_type = "/lance.table.BitmapIndexDetails",
    .build = build_bitmaps,
    .can_index = pn_is_key_column,
    .wanted_column = PN_KEY_COLUMN,
};

const pn_index_builder pn_label_list_builder = {
    .type = "LABEL_LIST",
    .kind = PN_INDEX_LABEL_LIST,
    .details_type = "/lance.table.LabelListIndexDetails",
    .build = build_bitmaps,
    .can_index = has_labels,
    .wanted_column = "a list, not of a fixed size, whose item is " PN_KEY_COLUMN,
};
