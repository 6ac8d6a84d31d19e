/* In a manifest, row ids are a list of segments (table/sequence.h), and versions a list of runs,
 * each with a segment that is as long as the run. A long sequence may instead be a hidden uint64
 * column of a data file. */
#include "table/lineage.h"

#include "base/wire/protobuf.h"
#include "file/file.h"
#include "format/sequence.h"
#include "storage/location.h"
#include "table/files.h"

enum { ROWS_PER_READ = 1 << 16 };

typedef struct stretch {
    uint32_t first_row;
    pn_sequence numbers;
} stretch;

typedef struct builder {
    pn_lineage *out;
    pn_lineage_kind kind;
    uint64_t rows, expected_rows;
} builder;

static const stretch *first_stretch(const pn_lineage *lineage) {
    return (const stretch *)lineage->stretches.data;
}

static size_t stretch_count(const pn_lineage *lineage) {
    return lineage->stretches.size / sizeof(stretch);
}

static pennon_status wrong_length(const builder *to, pennon_error *error) {
    return pn_corrupt(error, "there is not one for each of its %" PRIu64 " rows",
                      to->expected_rows);
}

static pennon_status add(builder *to, pn_sequence numbers, pennon_error *error) {
    if (numbers.count == 0) return PENNON_OK;
    if (numbers.count > to->expected_rows - to->rows) return wrong_length(to, error);
    if (to->kind == PN_LINEAGE_ID) PN_TRY(pn_sequence_prepare(&numbers, &to->out->arena, error));
    const stretch next = {(uint32_t)to->rows, numbers};
    to->rows += numbers.count;
    return pn_buffer_append(&to->out->stretches, &next, sizeof next, error);
}

static pn_sequence repeated(uint64_t number, uint64_t count) {
    return (pn_sequence){PN_SEQUENCE_CONSTANT, (uint32_t)count, number, .highest = number};
}

static pennon_status add_item(builder *to, pn_bytes message, pennon_error *error) {
    pn_sequence numbers;
    pn_proto_field run[PN_RUN_VERSION + 1];
    const bool is_run = to->kind != PN_LINEAGE_ID;
    if (is_run && !pn_proto_fields(message, run, PN_COUNT(run)))
        return pn_corrupt(error, "their description is malformed");
    PN_TRY(pn_sequence_parse(is_run ? run[PN_RUN_SPAN].bytes : message, &to->out->arena, &numbers,
                             error));
    return add(to, is_run ? repeated(run[PN_RUN_VERSION].value, numbers.count) : numbers, error);
}

static pennon_status add_message(builder *to, pn_bytes message, pennon_error *error) {
    /* Rows from before versions were recorded count as written by the first one. */
    if (message.size == 0 && to->kind != PN_LINEAGE_ID)
        return add(to, repeated(1, to->expected_rows), error);
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        if (field.number == PN_SEQUENCE_ITEMS) PN_TRY(add_item(to, field.bytes, error));
    }
    return in.overrun ? pn_corrupt(error, "their description is malformed") : PENNON_OK;
}

/* A range or a constant takes no room. */
static pennon_status add_numbers(builder *to, const uint64_t *numbers, size_t count,
                                 pennon_error *error) {
    pn_sequence list = pn_sequence_of(numbers, count);
    if (list.form == PN_SEQUENCE_SORTED && list.highest - list.lowest == count - 1) {
        list.form = PN_SEQUENCE_RANGE;
    } else if (list.lowest == list.highest && to->kind != PN_LINEAGE_ID) {
        list.form = PN_SEQUENCE_CONSTANT;
    } else {
        list.bytes =
            (const uint8_t *)pn_arena_copy(&to->out->arena, numbers, count * sizeof *numbers);
        if (!list.bytes) return pn_out_of_memory(error);
    }
    return add(to, list, error);
}

static pennon_status add_values(builder *to, const pn_file_reader *reader,
                                const pn_selector *selector, pn_array *values,
                                pennon_error *error) {
    if (reader->file->rows != to->expected_rows) return wrong_length(to, error);
    while (to->rows < to->expected_rows) {
        pn_rows rows = pn_rows_range(to->rows, pn_min(to->expected_rows - to->rows, ROWS_PER_READ));
        pn_array_clear(values);
        PN_TRY(pn_file_read(reader, selector, rows, values, error));
        if (pn_array_null_count(values)) return pn_corrupt(error, "one of them is null");
        PN_TRY(add_numbers(to, (const uint64_t *)values->values.data, rows.count, error));
    }
    return PENNON_OK;
}

typedef struct hidden_column {
    const pn_data_file *file;
    int32_t column;
} hidden_column;

static pennon_status add_column(builder *to, const pn_snapshot *snapshot, hidden_column where,
                                pn_traffic *traffic, pennon_error *error) {
    const pn_field field = {.name = "", .id = pn_lineage_field_id(to->kind), .type.id = PN_UINT64};
    const pn_selector selector = {.field = &field, .column = where.column};
    pn_workspace work;
    pn_file_reader reader = {.work = &work};
    PN_TRY(pn_snapshot_open_file(snapshot, where.file->location, where.file->size, traffic,
                                 &reader.object, error));
    pn_workspace_init(&work, snapshot->context->memory);
    pn_array values;
    pennon_status status = pn_array_init(&values, &field.type, work.memory, error);
    if (status == PENNON_OK) status = pn_file_open(reader.object, &reader.file, error);
    if (status == PENNON_OK) status = add_values(to, &reader, &selector, &values, error);
    if (reader.file) pn_cached_release(&reader.file->cached);
    pn_array_release(&values);
    pn_workspace_release(&work);
    pn_object_close(reader.object);
    return pn_error_add_context(error, status, "%s", pn_location_name(where.file->location).text);
}

static hidden_column find_column(const pn_fragment *fragment, pn_lineage_kind kind) {
    for (const pn_data_file *file = fragment->files; file < fragment->files + fragment->file_count;
         file++) {
        for (size_t i = 0; i < file->field_count; i++) {
            if (file->field_ids[i] == pn_lineage_field_id(kind) && file->columns[i] != PN_NO_COLUMN)
                return (hidden_column){file, file->columns[i]};
        }
    }
    return (hidden_column){0};
}

static void destroy(pn_cached *item) {
    pn_arena_release(&((pn_lineage *)item)->arena);
    pn_buffer_release(&((pn_lineage *)item)->stretches);
    pn_free(item);
}

/* Without `where.file`, from the manifest. */
static pennon_status build(const pn_snapshot *snapshot, const pn_fragment *fragment,
                           pn_lineage_kind kind, hidden_column where, pn_traffic *traffic,
                           pn_lineage **out, pennon_error *error) {
    builder to = {pn_calloc(1, sizeof *to.out), kind, .expected_rows = fragment->rows};
    if (!to.out) return pn_out_of_memory(error);
    pennon_status status = where.file ? add_column(&to, snapshot, where, traffic, error)
                                      : add_message(&to, fragment->lineage[kind].message, error);
    if (status == PENNON_OK && to.rows != to.expected_rows) status = wrong_length(&to, error);
    pn_cached_init(&to.out->cached,
                   sizeof *to.out + to.out->arena.size + to.out->stretches.capacity, destroy);
    if (status != PENNON_OK) destroy(&to.out->cached);
    *out = status == PENNON_OK ? to.out : NULL;
    return status;
}

static pennon_status load_column(const pn_snapshot *snapshot, const pn_fragment *fragment,
                                 pn_lineage_kind kind, pn_traffic *traffic, pn_lineage **out,
                                 pennon_error *error) {
    const hidden_column where = find_column(fragment, kind);
    if (!where.file) return pn_corrupt(error, "no data file holds them");
    const pn_cache_key key = {
        pn_file_identity(snapshot, where.file->location, where.file->size, &where.file->identity),
        PN_CACHE_ROW_IDS, fragment->rows, (uint64_t)where.column << 8 | kind};
    *out = (pn_lineage *)pn_cache_find(snapshot->index_cache, key);
    if (*out) return PENNON_OK;
    PN_TRY(build(snapshot, fragment, kind, where, traffic, out, error));
    pn_cache_add(snapshot->index_cache, key, &(*out)->cached);
    return PENNON_OK;
}

static pennon_status load_message(const pn_snapshot *snapshot, const pn_fragment *fragment,
                                  pn_lineage_kind kind, pn_lineage **out, pennon_error *error) {
    pn_lineage_source *source = (pn_lineage_source *)&fragment->lineage[kind];
    if (!source->parsed) {
        pn_cached *none = NULL;
        PN_TRY(build(snapshot, fragment, kind, (hidden_column){0}, NULL, out, error));
        if (!atomic_compare_exchange_strong(&source->parsed, &none, &(*out)->cached))
            destroy(&(*out)->cached);
    }
    *out = (pn_lineage *)source->parsed;
    pn_refs_add(&(*out)->cached.refs);
    return PENNON_OK;
}

static void note_bounds(pn_lineage_source *source, const pn_lineage *lineage) {
    uint64_t lowest = UINT64_MAX, highest = 1;
    for (size_t i = 0; i < stretch_count(lineage); i++) {
        lowest = pn_min(lowest, first_stretch(lineage)[i].numbers.lowest);
        highest = pn_max(highest, first_stretch(lineage)[i].numbers.highest);
    }
    source->lowest = lowest;
    source->highest = highest;
}

pennon_status pn_lineage_load(const pn_snapshot *snapshot, const pn_fragment *fragment,
                              pn_lineage_kind kind, pn_traffic *traffic, pn_lineage **out,
                              pennon_error *error) {
    static const char *const names[] = {"row ids", "creation versions", "update versions"};
    pn_lineage_source *source = (pn_lineage_source *)&fragment->lineage[kind];
    pennon_status status = source->is_column
                               ? load_column(snapshot, fragment, kind, traffic, out, error)
                               : load_message(snapshot, fragment, kind, out, error);
    if (status == PENNON_OK && !source->highest) note_bounds(source, *out);
    return pn_error_add_context(error, status, "the %s of fragment %" PRIu32, names[kind],
                                fragment->id);
}

void pn_lineage_gather(const pn_lineage *lineage, pn_rows rows, uint64_t *out) {
    const stretch *at = first_stretch(lineage), *end = at + stretch_count(lineage);
    while (rows.count) {
        const uint64_t row = pn_rows_at(rows, 0);
        if (row - at->first_row >= at->numbers.count) at++;
        if (row - at->first_row >= at->numbers.count) { /* it is not in the next one either */
            for (size_t count = (size_t)(end - at); count > 1; count -= count / 2) {
                if (at[count / 2].first_row <= row) at += count / 2;
            }
        }
        const pn_rows within = pn_rows_cut(&rows, (uint64_t)at->first_row + at->numbers.count);
        pn_sequence_gather(&at->numbers, pn_rows_from(within, at->first_row), out);
        out += within.count;
    }
}

bool pn_lineage_may_hold(const pn_fragment *fragment, const pn_keyed *ids, size_t count) {
    const pn_lineage_source *source = &fragment->lineage[PN_LINEAGE_ID];
    const uint64_t highest = source->highest;
    if (!highest) return true;
    const size_t next = pn_keys_below(ids, count, source->lowest);
    return next < count && ids[next].key <= highest;
}

pennon_status pn_lineage_find(const pn_lineage *lineage, const pn_keyed *ids, size_t count,
                              pn_found_fn found, void *user, pennon_error *error) {
    for (size_t i = 0; i < stretch_count(lineage); i++) {
        const stretch *at = &first_stretch(lineage)[i];
        PN_TRY(pn_sequence_find(&at->numbers, at->first_row, ids, count, found, user, error));
    }
    return PENNON_OK;
}
