/* Writes the files that index/scalar/btree.c draws. */
#include "arrow/select.h"
#include "index/scalar/scalar_probe.h"
#include "write/index/file_writer.h"
#include "write/index/scalar/builders.h"
#include "write/index/scalar/entries.h"

enum { KEYS, ROWS, DATA_COLUMNS };
enum { MIN, MAX, NULL_COUNT, PAGE_NUMBER, SUMMARY_COLUMNS };
enum { DEFAULT_PAGE_ROWS = 4096, MOST_PAGE_ROWS = 1 << 24 };
enum { VERSION_WITH_STABLE_IDS = 1 }; /* which has addresses all the same */

typedef struct btree_writer {
    pn_index_build *build;
    pn_index_entries entries;
    pn_index_writer *data_file, *summary_file;
    pn_array data[DATA_COLUMNS];
    pn_array summary[SUMMARY_COLUMNS]; /* of the current page */
    uint64_t page_rows, rows, nulls;   /* the last two count what has been written */
} btree_writer;

static pennon_status open_file(btree_writer *self, const char *name, const pn_field *fields,
                               size_t count, pn_array *columns, pn_index_writer **out,
                               pennon_error *error) {
    for (size_t i = 0; i < count; i++)
        PN_TRY(pn_array_init(&columns[i], &fields[i].type, self->build->table->context->memory,
                             error));
    return pn_index_writer_open(self->build, name, fields, count, out, error);
}

static pennon_status open_files(btree_writer *self, pennon_error *error) {
    const pn_type key = *self->entries.type;
    const pn_field data[] = {{.name = "values", .nullable = true, .type = key},
                             {.name = "ids", .type.id = PN_UINT64}};
    const pn_field summary[] = {{.name = "min", .nullable = true, .type = key},
                                {.name = "max", .nullable = true, .type = key},
                                {.name = "null_count", .type.id = PN_UINT32},
                                {.name = "page_idx", .type.id = PN_UINT32}};
    PN_TRY(open_file(self, PN_BTREE_PAGE_FILE, data, DATA_COLUMNS, self->data, &self->data_file,
                     error));
    PN_TRY(open_file(self, PN_BTREE_SUMMARY_FILE, summary, SUMMARY_COLUMNS, self->summary,
                     &self->summary_file, error));
    const char *page_rows = pn_arena_format(&self->build->arena, "%" PRIu64, self->page_rows);
    if (!page_rows) return pn_out_of_memory(error);
    pn_index_writer_add_metadata(self->summary_file, "batch_size", page_rows);
    pn_index_writer_add_metadata(self->summary_file, "range_partitioned", "false");
    return PENNON_OK;
}

static pennon_status end_page(btree_writer *self, pennon_error *error) {
    const uint64_t page = (self->rows - 1) / self->page_rows, first = page * self->page_rows;
    if (page > UINT32_MAX) return pn_invalid(error, "zone_size is too small for so many rows");
    const uint32_t number = (uint32_t)page, nulls = (uint32_t)(pn_max(self->nulls, first) - first);
    PN_TRY(pn_array_append_value(&self->summary[NULL_COUNT], &nulls, sizeof nulls, error));
    PN_TRY(pn_array_append_value(&self->summary[PAGE_NUMBER], &number, sizeof number, error));
    PN_TRY(pn_index_writer_append(self->summary_file, self->summary, error));
    for (size_t i = 0; i < SUMMARY_COLUMNS; i++) pn_array_clear(&self->summary[i]);
    return PENNON_OK;
}

static pennon_status summarise(btree_writer *self, bool are_null, pennon_error *error) {
    const pn_array *keys = &self->data[KEYS];
    for (size_t at = 0, some; at < keys->length; at += some) {
        const uint64_t filled = self->rows % self->page_rows;
        some = pn_min(keys->length - at, self->page_rows - filled);
        if (!filled)
            PN_TRY(pn_array_append(&self->summary[MIN], keys, pn_rows_range(at, 1), error));
        pn_array_clear(&self->summary[MAX]);
        PN_TRY(pn_array_append(&self->summary[MAX], keys, pn_rows_range(at + some - 1, 1), error));
        self->rows += some;
        if (are_null) self->nulls += some;
        if (filled + some == self->page_rows) PN_TRY(end_page(self, error));
    }
    return PENNON_OK;
}

/* The keys are there already. */
static pennon_status write_pairs(btree_writer *self, const pn_sort_batch *sorted, bool are_null,
                                 pennon_error *error) {
    const size_t count = pn_sort_batch_count(sorted);
    pn_array *rows = &self->data[ROWS];
    PN_TRY(pn_buffer_reset(&rows->values, count * sizeof(uint64_t), error));
    uint64_t *addresses = (uint64_t *)rows->values.data;
    for (size_t i = 0; i < count; i++) addresses[i] = pn_sort_batch_number(sorted, i);
    PN_TRY(pn_array_grow(rows, count, error));
    PN_TRY(summarise(self, are_null, error));
    PN_TRY(pn_index_writer_append(self->data_file, self->data, error));
    for (size_t i = 0; i < DATA_COLUMNS; i++) pn_array_clear(&self->data[i]);
    return pn_index_progress_advance(self->build->progress, count, error);
}

static pennon_status write_nulls(void *user, const pn_sort_batch *sorted, pennon_error *error) {
    btree_writer *self = user;
    PN_TRY(pn_array_append_nulls(&self->data[KEYS], pn_sort_batch_count(sorted), error));
    return write_pairs(self, sorted, true, error);
}

static pennon_status write_keys(void *user, const pn_sort_batch *sorted, pennon_error *error) {
    btree_writer *self = user;
    PN_TRY(pn_index_entries_decode(&self->entries, sorted,
                                   pn_rows_range(0, pn_sort_batch_count(sorted)), &self->data[KEYS],
                                   error));
    return write_pairs(self, sorted, false, error);
}

static pennon_status write_files(btree_writer *self, pennon_error *error) {
    PN_TRY(pn_index_setting_kept(self->build, "zone_size", PN_BTREE_SUMMARY_FILE, "batch_size",
                                 MOST_PAGE_ROWS, &self->page_rows, error));
    PN_TRY(pn_index_entries_read(self->build, &self->entries, error));
    PN_TRY(open_files(self, error));
    PN_TRY(pn_sorter_drain(self->entries.null_keys, write_nulls, self, error));
    PN_TRY(pn_sorter_drain(self->entries.keyed, write_keys, self, error));
    if (self->rows % self->page_rows) PN_TRY(end_page(self, error));
    PN_TRY(pn_index_writer_finish(self->data_file, error));
    return pn_index_writer_finish(self->summary_file, error);
}

static pennon_status build_btree(pn_index_build *build, pennon_error *error) {
    btree_writer self = {.build = build, .page_rows = DEFAULT_PAGE_ROWS};
    build->version =
        build->table->has_stable_row_ids && !build->stores_ids ? VERSION_WITH_STABLE_IDS : 0;
    const pennon_status status = write_files(&self, error);
    pn_index_writer_close(self.data_file);
    pn_index_writer_close(self.summary_file);
    for (size_t i = 0; i < DATA_COLUMNS; i++) pn_array_release(&self.data[i]);
    for (size_t i = 0; i < SUMMARY_COLUMNS; i++) pn_array_release(&self.summary[i]);
    pn_index_entries_release(&self.entries);
    return status;
}

const pn_index_builder pn_btree_builder = {
    .type = "BTREE",
    .kind = PN_INDEX_BTREE,
    .details_type = "/lance.table.BTreeIndexDetails",
    .settings = (const char *const[]){"zone_size", NULL},
    .build = build_btree,
    .can_index = pn_is_key_column,
    .wanted_column = PN_KEY_COLUMN,
};
