/* In a manifest, row ids are a list of segments (field 1), and versions a list of runs (field 1):
 * 1 a segment that is as long as the run, 2 the version. A segment is one of
 *
 *   1 range               1 start, 2 end
 *   2 range with holes    likewise, and 3 an array of the numbers left out, ascending
 *   3 range with bitmap   likewise, and 3 a bit for each number that is in, the low bit first
 *   4, 5 array            sorted or not
 *
 * and an array is one of 1 u16, 2 u32 and 3 u64 values: 1 a base to add to each, 2 their bytes.
 * A long sequence may instead be a hidden uint64 column of a data file. All become runs here. */
#include "table/lineage.h"

#include "base/wire/protobuf.h"
#include "file/file.h"
#include "storage/location.h"

enum { RANGE = 1, RANGE_WITH_HOLES, RANGE_WITH_BITMAP, SORTED_ARRAY, ARRAY };
enum { ROWS_PER_READ = 1 << 16 };

typedef struct builder {
    uint64_t step;
    uint64_t rows, expected_rows;
    uint64_t next_value;     /* that would continue the last run */
    const uint64_t *version; /* if set, the value of every row added */
    pn_buffer runs;
} builder;

typedef struct stored_array {
    uint64_t base;
    size_t width, count;
    const uint8_t *values;
} stored_array;

static pennon_status malformed(pennon_error *error) {
    return pn_corrupt(error, "their description is malformed");
}

static pennon_status wrong_length(const builder *to, pennon_error *error) {
    return pn_corrupt(error, "there is not one for each of its %" PRIu64 " rows",
                      to->expected_rows);
}

static pennon_status add(builder *to, uint64_t value, uint64_t count, pennon_error *error) {
    if (count == 0) return PENNON_OK;
    if (count > to->expected_rows - to->rows) return wrong_length(to, error);
    if (to->version) value = *to->version;
    if (to->rows == 0 || value != to->next_value || (to->step && value == 0)) {
        pn_lineage_run run = {to->rows, value};
        PN_TRY(pn_buffer_append(&to->runs, &run, sizeof run, error));
    }
    to->rows += count;
    to->next_value = value + count * to->step;
    return PENNON_OK;
}

/* Fields 1 to 3 of a small message. */
static bool read_parts(pn_bytes message, pn_proto_field parts[4]) {
    memset(parts, 0, 4 * sizeof *parts);
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        if (field.number <= 3) parts[field.number] = field;
    }
    return !in.overrun;
}

static bool read_choice(pn_bytes message, pn_proto_field *out) {
    pn_cursor in = pn_cursor_over(message);
    return pn_proto_next(&in, out) && in.left == 0;
}

static bool read_array(pn_bytes message, stored_array *out) {
    pn_proto_field choice, parts[4];
    if (!read_choice(message, &choice) || choice.number > 3 || !read_parts(choice.bytes, parts))
        return false;
    size_t width = (size_t)1 << choice.number;
    *out = (stored_array){parts[1].value, width, parts[2].bytes.size / width, parts[2].bytes.data};
    return parts[2].bytes.size % width == 0;
}

static uint64_t array_at(const stored_array *array, size_t i) {
    return array->base + pn_uint_at(array->values, array->width, i);
}

static pennon_status add_array(builder *to, pn_bytes message, pennon_error *error) {
    stored_array array;
    if (!read_array(message, &array)) return malformed(error);
    for (size_t i = 0; i < array.count; i++) PN_TRY(add(to, array_at(&array, i), 1, error));
    return PENNON_OK;
}

static pennon_status add_around_holes(builder *to, uint64_t start, uint64_t end, pn_bytes message,
                                      pennon_error *error) {
    stored_array holes;
    if (!read_array(message, &holes)) return malformed(error);
    for (size_t i = 0; i < holes.count; i++) {
        uint64_t hole = array_at(&holes, i);
        if (hole < start || hole >= end) return malformed(error);
        PN_TRY(add(to, start, hole - start, error));
        start = hole + 1;
    }
    return add(to, start, end - start, error);
}

static pennon_status add_by_bitmap(builder *to, uint64_t start, uint64_t end, pn_bytes bitmap,
                                   pennon_error *error) {
    size_t bits = end - start;
    if (bitmap.size < pn_bitmap_size(bits)) return malformed(error);
    for (size_t at = pn_bitmap_find(bitmap.data, 0, bits, true); at < bits;) {
        size_t gap = pn_bitmap_find(bitmap.data, at, bits, false);
        PN_TRY(add(to, start + at, gap - at, error));
        at = pn_bitmap_find(bitmap.data, gap, bits, true);
    }
    return PENNON_OK;
}

static pennon_status add_segment(builder *to, pn_bytes message, pennon_error *error) {
    pn_proto_field choice, parts[4];
    if (!read_choice(message, &choice)) return malformed(error);
    if (choice.number > ARRAY)
        return pn_unsupported(error, PENNON_REASON_ENCODING,
                              "segments of kind %" PRIu64 " are not supported", choice.number);
    if (choice.number >= SORTED_ARRAY) return add_array(to, choice.bytes, error);
    if (!read_parts(choice.bytes, parts) || parts[1].value > parts[2].value)
        return malformed(error);
    uint64_t start = parts[1].value, end = parts[2].value;
    switch (choice.number) {
    case RANGE_WITH_HOLES: return add_around_holes(to, start, end, parts[3].bytes, error);
    case RANGE_WITH_BITMAP: return add_by_bitmap(to, start, end, parts[3].bytes, error);
    default: return add(to, start, end - start, error);
    }
}

static pennon_status add_version_run(builder *to, pn_bytes message, pennon_error *error) {
    pn_proto_field parts[4];
    if (!read_parts(message, parts)) return malformed(error);
    to->version = &parts[2].value;
    pennon_status status = add_segment(to, parts[1].bytes, error);
    to->version = NULL;
    return status;
}

static pennon_status add_message(builder *to, pn_bytes message, pennon_error *error) {
    /* Rows from before versions were recorded count as written by the first one. */
    if (message.size == 0 && to->step == 0) return add(to, 1, to->expected_rows, error);
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        if (field.number != 1) continue;
        PN_TRY(to->step ? add_segment(to, field.bytes, error)
                        : add_version_run(to, field.bytes, error));
    }
    return in.overrun ? malformed(error) : PENNON_OK;
}

static pennon_status add_values(builder *to, const pn_file_reader *reader,
                                const pn_selector *selector, pn_array *values,
                                pennon_error *error) {
    if (reader->file->rows != to->expected_rows) return wrong_length(to, error);
    while (to->rows < to->expected_rows) {
        pn_rows rows = pn_rows_range(to->rows, pn_min(to->expected_rows - to->rows, ROWS_PER_READ));
        pn_array_clear(values);
        PN_TRY(pn_file_read(reader, selector, rows, values, error));
        for (size_t i = 0; i < rows.count; i++) {
            if (!pn_array_is_valid(values, i)) return pn_corrupt(error, "one of them is null");
            PN_TRY(add(to, pn_uint_at(values->values.data, 8, i), 1, error));
        }
    }
    return PENNON_OK;
}

static pennon_status add_column(builder *to, const pn_snapshot *snapshot, const pn_data_file *file,
                                size_t index, pn_traffic *traffic, pennon_error *error) {
    const pn_field field = {.name = "", .id = file->field_ids[index], .type.id = PN_UINT64};
    const pn_selector selector = {.field = &field, .column = file->columns[index]};
    pn_workspace work;
    pn_file_reader reader = {.work = &work};
    PN_TRY(
        pn_store_open(snapshot->store, file->location, file->size, traffic, &reader.object, error));
    pn_workspace_init(&work, snapshot->context->memory);
    pn_array values;
    pennon_status status = pn_array_init(&values, &field.type, work.memory, error);
    if (status == PENNON_OK) status = pn_file_open(reader.object, &reader.file, error);
    if (status == PENNON_OK) status = add_values(to, &reader, &selector, &values, error);
    if (reader.file) pn_cached_release(&reader.file->cached);
    pn_array_release(&values);
    pn_workspace_release(&work);
    pn_object_close(reader.object);
    return pn_error_add_context(error, status, "%s", pn_location_name(file->location).text);
}

static pennon_status add_all(builder *to, const pn_snapshot *snapshot, const pn_fragment *fragment,
                             pn_lineage_kind kind, pn_traffic *traffic, pennon_error *error) {
    if (!fragment->lineage[kind].is_column)
        return add_message(to, fragment->lineage[kind].message, error);
    for (size_t f = 0; f < fragment->file_count; f++) {
        const pn_data_file *file = &fragment->files[f];
        for (size_t i = 0; i < file->field_count; i++) {
            if (file->field_ids[i] == pn_lineage_field_id(kind) && file->columns[i] != PN_NO_COLUMN)
                return add_column(to, snapshot, file, i, traffic, error);
        }
    }
    return pn_corrupt(error, "no data file holds them");
}

static void destroy(pn_cached *item) { pn_free(item); }

static pennon_status finish(const builder *from, pn_lineage **out, pennon_error *error) {
    if (from->rows != from->expected_rows) return wrong_length(from, error);
    size_t size = sizeof(pn_lineage) + from->runs.size + sizeof(pn_lineage_run);
    pn_lineage *lineage = pn_malloc(size);
    if (!lineage) return pn_out_of_memory(error);
    pn_lineage_run *runs = (pn_lineage_run *)(lineage + 1);
    *lineage =
        (pn_lineage){.step = from->step, .run_count = from->runs.size / sizeof *runs, .runs = runs};
    pn_copy(runs, from->runs.data, from->runs.size);
    runs[lineage->run_count] = (pn_lineage_run){.first_row = from->rows};
    pn_cached_init(&lineage->cached, size, destroy);
    *out = lineage;
    return PENNON_OK;
}

pennon_status pn_lineage_load(const pn_snapshot *snapshot, const pn_fragment *fragment,
                              pn_lineage_kind kind, pn_traffic *traffic, pn_lineage **out,
                              pennon_error *error) {
    static const char *const names[] = {"row ids", "creation versions", "update versions"};
    pn_cache_key key = {snapshot->identity, PN_CACHE_ROW_IDS, fragment->id, kind};
    *out = (pn_lineage *)pn_cache_find(snapshot->cache, key);
    if (*out) return PENNON_OK;

    builder to = {.step = kind == PN_LINEAGE_ID, .expected_rows = fragment->rows};
    pennon_status status = add_all(&to, snapshot, fragment, kind, traffic, error);
    if (status == PENNON_OK) status = finish(&to, out, error);
    if (status == PENNON_OK) pn_cache_add(snapshot->cache, key, &(*out)->cached);
    pn_buffer_release(&to.runs);
    return pn_error_add_context(error, status, "the %s of fragment %" PRIu32, names[kind],
                                fragment->id);
}

void pn_lineage_gather(const pn_lineage *lineage, pn_rows rows, uint64_t *out) {
    const pn_lineage_run *run = lineage->runs, *end = run + lineage->run_count;
    while (rows.count) {
        uint64_t row = pn_rows_at(rows, 0);
        if (run[1].first_row <= row) run++;
        if (run[1].first_row <= row) { /* it is not in the next run either */
            for (size_t count = (size_t)(end - run); count > 1; count -= count / 2) {
                if (run[count / 2].first_row <= row) run += count / 2;
            }
        }
        pn_rows within = pn_rows_from(pn_rows_cut(&rows, run[1].first_row), run->first_row);
        uint64_t first_value = run->first_value, step = lineage->step;
        for (size_t i = 0; i < within.count; i++)
            *out++ = first_value + step * pn_rows_at(within, i);
    }
}
