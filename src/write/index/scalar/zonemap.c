/* Writes the file that index/scalar/zonemap.c draws, in version 1: its bounds leave NaNs out, and
 * it counts the negative ones too. A type that has no order gets null bounds. */
#include "arrow/select.h"
#include "base/sort.h"
#include "compute/sort_keys.h"
#include "index/scalar/scalar_probe.h"
#include "write/index/file_writer.h"
#include "write/index/rows.h"
#include "write/index/scalar/builders.h"

enum { MIN, MAX, NULL_COUNT, NAN_COUNT, NEGATIVE_NAN_COUNT, FRAGMENT, START, LENGTH, COLUMNS };
enum { DETAILS_ROWS_PER_ZONE = 1, DETAILS_USES_SEEDS = 2, DETAILS_HAS_NULL_BITMAP = 3 };
enum { DEFAULT_ZONE_ROWS = 8192, MOST_ZONE_ROWS = 1 << 20, BATCH_ROWS = 64 << 10, VERSION = 1 };

#define NONE SIZE_MAX

typedef struct zone {
    size_t least, greatest; /* rows of the batch, or NONE */
    uint64_t numbers[COLUMNS];
} zone;

typedef struct zonemap_writer {
    pn_index_build *build;
    uint64_t zone_rows;
    pthread_mutex_t lock;
    pn_array columns[COLUMNS]; /* in the order in which the workers came */
    pn_buffer order;           /* a pn_keyed for each zone: its first address, and its row there */
    pn_index_writer *file;
} zonemap_writer;

static bool is_null(const pn_array *values, size_t row) {
    if (!pn_array_is_valid(values, row)) return true;
    return values->layout == PN_LAYOUT_DICTIONARY &&
           is_null(&values->dictionary->values,
                   pn_uint_at(values->values.data, values->width, row));
}

/* The words of the infinities. NaNs lie beyond them. */
static void find_number_range(const pn_type *type, pn_word_order order, uint64_t *low,
                              uint64_t *high) {
    *low = 0;
    *high = UINT64_MAX;
    if (!pn_is_float(type->id)) return;
    const unsigned fraction_bits = type->id == PN_FLOAT16 ? 10 : type->id == PN_FLOAT32 ? 23 : 52;
    *low = ((uint64_t)1 << fraction_bits) - 1;
    *high = order.sign | (order.magnitude ^ *low);
}

static void bound_words(const pn_type *type, const pn_array *values, size_t first, size_t end,
                        zone *out) {
    const pn_word_order order = pn_word_order_of(type);
    uint64_t low, high, least = 0, greatest = 0;
    find_number_range(type, order, &low, &high);
    for (size_t row = first; row < end; row++) {
        if (!pn_array_is_valid(values, row)) continue;
        const uint64_t word = pn_sort_word(order, values, row);
        if (word < low || word > high) {
            out->numbers[NAN_COUNT]++;
            out->numbers[NEGATIVE_NAN_COUNT] += word < low;
            continue;
        }
        if (out->least == NONE || word < least) least = word, out->least = row;
        if (out->greatest == NONE || word > greatest) greatest = word, out->greatest = row;
    }
}

static bool is_below(const pn_type *type, const pn_array *values, size_t a, size_t b) {
    pn_sort_key_room rooms[2];
    return pn_sort_bytes_compare(pn_sort_bytes(type, values, a, &rooms[0]),
                                 pn_sort_bytes(type, values, b, &rooms[1])) < 0;
}

static void bound_bytes(const pn_type *type, const pn_array *values, size_t first, size_t end,
                        zone *out) {
    for (size_t row = first; row < end; row++) {
        if (!pn_array_is_valid(values, row)) continue;
        if (out->least == NONE || is_below(type, values, row, out->least)) out->least = row;
        if (out->greatest == NONE || is_below(type, values, out->greatest, row))
            out->greatest = row;
    }
}

static void sum_up(const pn_type *type, const pn_array *values, size_t first, size_t end,
                   zone *out) {
    for (size_t row = first; row < end; row++) out->numbers[NULL_COUNT] += is_null(values, row);
    if (pn_has_sort_key(type))
        (pn_sort_key_is_word(type) ? bound_words : bound_bytes)(type, values, first, end, out);
}

static pennon_status add_bound(pn_array *to, const pn_array *values, size_t row,
                               pennon_error *error) {
    return row == NONE ? pn_array_append_nulls(to, 1, error)
                       : pn_array_append(to, values, pn_rows_range(row, 1), error);
}

static pennon_status add_zone(zonemap_writer *self, const pn_array *values, const zone *one,
                              pennon_error *error) {
    pn_array *columns = self->columns;
    const pn_keyed place = {one->numbers[FRAGMENT] << 32 | one->numbers[START], columns->length};
    PN_TRY(pn_buffer_append(&self->order, &place, sizeof place, error));
    PN_TRY(add_bound(&columns[MIN], values, one->least, error));
    PN_TRY(add_bound(&columns[MAX], values, one->greatest, error));
    for (size_t i = NULL_COUNT; i < COLUMNS; i++)
        PN_TRY(pn_array_append_value(&columns[i], &one->numbers[i], columns[i].width, error));
    return PENNON_OK;
}

/* A zone also ends with its batch, which only very large values make end within one. */
static pennon_status add_batch(void *user, pn_index_batch *batch, pennon_error *error) {
    zonemap_writer *self = user;
    const pn_range range = batch->range;
    size_t first = 0;
    for (uint64_t start = range.first, stop; start < range.first + range.count; start = stop) {
        stop = pn_min(pn_round_up(start + 1, self->zone_rows), range.first + range.count);
        size_t end = first;
        while (end < batch->values.length && (uint32_t)batch->names[end] < stop) end++;
        zone one = {NONE,
                    NONE,
                    {[FRAGMENT] = range.fragment->id, [START] = start, [LENGTH] = stop - start}};
        sum_up(&self->build->column.type, &batch->values, first, end, &one);
        pthread_mutex_lock(&self->lock);
        const pennon_status status = add_zone(self, &batch->values, &one, error);
        pthread_mutex_unlock(&self->lock);
        PN_TRY(status);
        first = end;
    }
    return PENNON_OK;
}

static pennon_status sort_zones(zonemap_writer *self, pennon_error *error) {
    const size_t count = self->columns->length;
    PN_TRY(pn_buffer_reserve(&self->order, self->order.size, error));
    pn_keyed *order = (pn_keyed *)self->order.data;
    pn_sort_keyed(order, order + count, count);
    uint32_t *picks = (uint32_t *)(order + count);
    for (size_t i = 0; i < count; i++) picks[i] = (uint32_t)order[i].item;
    for (size_t i = 0; i < COLUMNS && count; i++)
        PN_TRY(pn_array_keep(&self->columns[i], (pn_rows){0, count, picks}, error));
    return PENNON_OK;
}

static pennon_status write_file(zonemap_writer *self, pennon_error *error) {
    pn_index_build *build = self->build;
    const pn_field fields[COLUMNS] = {{.name = "min", .nullable = true, .type = build->column.type},
                                      {.name = "max", .nullable = true, .type = build->column.type},
                                      {.name = "null_count", .type.id = PN_UINT32},
                                      {.name = "nan_count", .type.id = PN_UINT32},
                                      {.name = "negative_nan_count", .type.id = PN_UINT32},
                                      {.name = "fragment_id", .type.id = PN_UINT64},
                                      {.name = "zone_start", .type.id = PN_UINT64},
                                      {.name = "zone_length", .type.id = PN_UINT64}};
    PN_TRY(pn_index_setting_kept(build, "rows_per_zone", PN_ZONEMAP_FILE, "rows_per_zone",
                                 MOST_ZONE_ROWS, &self->zone_rows, error));
    for (size_t i = 0; i < COLUMNS; i++)
        PN_TRY(pn_array_init(&self->columns[i], &fields[i].type, build->table->context->memory,
                             error));
    pn_index_progress_stage(build->progress, "reading", build->rows);
    PN_TRY(pn_index_rows_visit(build, pn_round_up(BATCH_ROWS, self->zone_rows), add_batch, self,
                               error));
    PN_TRY(sort_zones(self, error));
    PN_TRY(pn_index_writer_open(build, PN_ZONEMAP_FILE, fields, COLUMNS, &self->file, error));
    const char *zone_rows = pn_arena_format(&build->arena, "%" PRIu64, self->zone_rows);
    if (!zone_rows) return pn_out_of_memory(error);
    pn_index_writer_add_metadata(self->file, "rows_per_zone", zone_rows);
    PN_TRY(pn_index_writer_append(self->file, self->columns, error));
    return pn_index_writer_finish(self->file, error);
}

static pennon_status build_zonemap(pn_index_build *build, pennon_error *error) {
    zonemap_writer self = {build, DEFAULT_ZONE_ROWS, .lock = PTHREAD_MUTEX_INITIALIZER};
    const pennon_status status = write_file(&self, error);
    build->version = VERSION;
    pn_proto_put_uint(&build->details, DETAILS_ROWS_PER_ZONE, self.zone_rows);
    pn_proto_put_uint(&build->details, DETAILS_USES_SEEDS, false);
    pn_proto_put_uint(&build->details, DETAILS_HAS_NULL_BITMAP, false);
    pn_index_writer_close(self.file);
    for (size_t i = 0; i < COLUMNS; i++) pn_array_release(&self.columns[i]);
    pn_buffer_release(&self.order);
    pthread_mutex_destroy(&self.lock);
    return status;
}

const pn_index_builder pn_zonemap_builder = {
    .type = "ZONEMAP",
    .kind = PN_INDEX_ZONEMAP,
    .details_type = "/lance.table.ZoneMapIndexDetails",
    .settings = (const char *const[]){"rows_per_zone", NULL},
    .build = build_zonemap,
};
