#include "table/fragment_list.h"

#include <stdlib.h>

#include "base/wire/protobuf.h"
#include "file/file.h"
#include "format/fragment.h"
#include "storage/location.h"
#include "table/deletions.h"

#define NO_BASE UINT64_MAX

/* Neighbouring fragments nearly always have files of the same layouts, which then share arrays. */
enum { REMEMBERED_LAYOUTS = 8 };

typedef struct layout {
    pn_bytes field_ids, columns; /* as stored */
    const pn_data_file *file;
} layout;

typedef struct parser {
    pn_snapshot *snapshot;
    pn_arena *arena;
    uint64_t data_base; /* the last one used, and its directory */
    const char *data_directory;
    layout layouts[REMEMBERED_LAYOUTS]; /* by the file's place in its fragment */
} parser;

static pennon_status malformed(pennon_error *error) {
    return pn_corrupt(error, "its description is malformed");
}

static pennon_status find_base(const parser *state, uint64_t id, pn_base *out,
                               pennon_error *error) {
    const pn_base own = {.is_table = true, .location = state->snapshot->directory};
    const pn_base *base = id == NO_BASE ? &own : pn_snapshot_base(state->snapshot, id);
    if (!base) return pn_corrupt(error, "there is no base path %" PRIu64, id);
    *out = *base;
    return PENNON_OK;
}

static pennon_status locate_data_file(parser *state, uint64_t base_id, pn_bytes path,
                                      pn_data_file *file, pennon_error *error) {
    if (!state->data_directory || base_id != state->data_base) {
        pn_base base;
        PN_TRY(find_base(state, base_id, &base, error));
        state->data_base = base_id;
        state->data_directory = base.location;
        state->snapshot->has_remote_files |= pn_location_is_remote(base.location);
        if (base.is_table)
            PN_TRY(pn_location_join(state->arena, base.location, pn_bytes_of("data"),
                                    &state->data_directory, error));
    }
    return pn_location_join(state->arena, state->data_directory, path, &file->location, error);
}

static bool read_integers(pn_bytes message, uint64_t number, int32_t *out) {
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        if (field.number != number) continue;
        pn_cursor values = pn_cursor_over(field.varints);
        while (values.left) *out++ = (int32_t)pn_cursor_varint(&values);
        if (values.overrun) return false;
    }
    return true;
}

/* Format 0.1 has a column for each id from the file's first one on, used or not. The first writers
 * of format 2.0 recorded no columns either, and gave one to each field in turn. */
static void infer_columns(const pn_data_file *file, int32_t *columns) {
    size_t first = 0;
    while (first < file->field_count && file->field_ids[first] < 0) first++;
    for (size_t i = 0; i < file->field_count; i++) {
        int64_t column = (int64_t)i;
        if (pn_data_file_is_legacy(file) && file->field_ids[i] >= 0)
            column = (int64_t)file->field_ids[i] - file->field_ids[first] + (int64_t)first;
        columns[i] = (int32_t)column;
    }
}

static int compare_integers(const void *a, const void *b) {
    int32_t left = *(const int32_t *)a, right = *(const int32_t *)b;
    return (left > right) - (left < right);
}

/* Else one field would be read from another's column. Negative numbers stand for none. */
static pennon_status check_distinct(const int32_t *numbers, size_t count, const char *noun,
                                    pennon_error *error) {
    size_t at = 1;
    while (at < count && numbers[at - 1] < numbers[at]) at++;
    if (at >= count) return PENNON_OK;
    int32_t *sorted = pn_malloc(count * sizeof *sorted);
    if (!sorted) return pn_out_of_memory(error);
    qsort(memcpy(sorted, numbers, count * sizeof *sorted), count, sizeof *sorted, compare_integers);
    for (at = 1; at < count && (sorted[at] < 0 || sorted[at - 1] != sorted[at]);) at++;
    int32_t repeated = at < count ? sorted[at] : -1;
    pn_free(sorted);
    if (repeated < 0) return PENNON_OK;
    return pn_corrupt(error, "a data file lists %s %" PRId32 " twice", noun, repeated);
}

static pennon_status read_layout(pn_arena *arena, pn_bytes message, pn_data_file *file,
                                 pennon_error *error) {
    size_t count = pn_proto_count_varints(message, PN_DATA_FILE_FIELDS);
    size_t column_count = pn_proto_count_varints(message, PN_DATA_FILE_COLUMNS);
    if (column_count != count && column_count != 0)
        return pn_corrupt(error, "a data file has %zu fields in %zu columns", count, column_count);
    int32_t *ids = PN_NEW(arena, int32_t, 2 * count);
    if (!ids) return pn_out_of_memory(error);
    int32_t *columns = ids + count;
    if (!read_integers(message, PN_DATA_FILE_FIELDS, ids) ||
        !read_integers(message, PN_DATA_FILE_COLUMNS, columns))
        return malformed(error);
    file->field_count = count;
    file->field_ids = ids;
    file->columns = columns;
    if (column_count == 0) infer_columns(file, columns);
    file->ids_ascend = true;
    for (size_t i = 0; i < count; i++) {
        file->ids_ascend &= i == 0 || ids[i - 1] < ids[i];
        if (columns[i] < PN_NO_COLUMN) return malformed(error);
    }
    if (pn_data_file_is_legacy(file)) return PENNON_OK;
    PN_TRY(check_distinct(ids, count, "field", error));
    return check_distinct(columns, count, "column", error);
}

static bool same_layout(const layout *a, const layout *b) {
    return a->file && b->file &&
           pn_data_file_is_legacy(a->file) == pn_data_file_is_legacy(b->file) &&
           pn_bytes_equal(a->field_ids, b->field_ids) && pn_bytes_equal(a->columns, b->columns);
}

static pennon_status read_data_file(parser *state, pn_bytes message, layout *last,
                                    pn_data_file *file, pennon_error *error) {
    layout stored = {.file = file};
    pn_bytes path = {0};
    uint64_t base = NO_BASE;
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        pn_bytes *list = field.number == PN_DATA_FILE_FIELDS ? &stored.field_ids : &stored.columns;
        switch (field.number) {
        case PN_DATA_FILE_PATH: path = field.bytes; break;
        case PN_DATA_FILE_FIELDS:
        case PN_DATA_FILE_COLUMNS:
            if (list->size) stored.file = NULL; /* it comes in pieces, and is not compared */
            *list = field.varints;
            break;
        case PN_DATA_FILE_MAJOR: file->major = (uint32_t)field.value; break;
        case PN_DATA_FILE_MINOR: file->minor = (uint32_t)field.value; break;
        case PN_DATA_FILE_SIZE: file->size = field.value; break;
        case PN_DATA_FILE_BASE: base = (uint32_t)field.value; break;
        default: break;
        }
    }
    if (in.overrun) return malformed(error);
    if (pn_data_file_is_legacy(file)) file->size = 0; /* writers leave out its last parts */
    PN_TRY(locate_data_file(state, base, path, file, error));
    if (!same_layout(&stored, last)) {
        *last = stored;
        return read_layout(state->arena, message, file, error);
    }
    file->field_count = last->file->field_count;
    file->field_ids = last->file->field_ids;
    file->columns = last->file->columns;
    file->ids_ascend = last->file->ids_ascend;
    return PENNON_OK;
}

static pennon_status read_deletions(parser *state, pn_bytes message, pn_fragment *fragment,
                                    pennon_error *error) {
    pn_deletion_source *source = PN_NEW(state->arena, pn_deletion_source, 1);
    if (!source) return pn_out_of_memory(error);
    fragment->deletions = source;
    uint64_t kind = 0, version = 0, id = 0, base_id = NO_BASE;
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        if (field.number == PN_DELETIONS_KIND) kind = field.value;
        if (field.number == PN_DELETIONS_READ_VERSION) version = field.value;
        if (field.number == PN_DELETIONS_ID) id = field.value;
        if (field.number == PN_DELETIONS_ROWS) fragment->deleted_rows = field.value;
        if (field.number == PN_DELETIONS_BASE) base_id = (uint32_t)field.value;
        if (field.number == PN_DELETIONS_BITMAP) source->bitmap = field.bytes;
    }
    if (in.overrun) return malformed(error);
    if (source->bitmap.size) return PENNON_OK;
    if (kind > 1)
        return pn_unsupported(error, PENNON_REASON_ENCODING,
                              "deletion files of kind %" PRIu64 " are not supported", kind);
    pn_base base;
    PN_TRY(find_base(state, base_id, &base, error));
    source->is_arrow = kind == 0;
    source->location = pn_arena_format(state->arena, PN_DELETIONS_PATH, base.location, fragment->id,
                                       version, id, kind == 0 ? "arrow" : "bin");
    return source->location ? PENNON_OK : pn_out_of_memory(error);
}

/* All but the data files, which it only counts. */
static pennon_status read_outline(parser *state, pn_bytes message, pn_fragment *fragment,
                                  pennon_error *error) {
    pn_lineage_source lineage[PN_LINEAGE_KINDS] = {{0}};
    pn_proto_field deletions = {0};
    uint64_t id = 0;
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        switch (field.number) {
        case PN_FRAGMENT_ID: id = field.value; break;
        case PN_FRAGMENT_FILES: fragment->file_count++; break;
        case PN_FRAGMENT_DELETIONS: deletions = field; break;
        case PN_FRAGMENT_PHYSICAL_ROWS: fragment->rows = field.value; break;
        case PN_FRAGMENT_ROW_IDS: lineage[PN_LINEAGE_ID].message = field.bytes; break;
        case PN_FRAGMENT_UPDATED_AT: lineage[PN_LINEAGE_UPDATED_AT].message = field.bytes; break;
        case PN_FRAGMENT_CREATED_AT: lineage[PN_LINEAGE_CREATED_AT].message = field.bytes; break;
        case PN_FRAGMENT_ROW_IDS_COLUMN: lineage[PN_LINEAGE_ID].is_column = true; break;
        case PN_FRAGMENT_UPDATED_AT_COLUMN: lineage[PN_LINEAGE_UPDATED_AT].is_column = true; break;
        case PN_FRAGMENT_CREATED_AT_COLUMN: lineage[PN_LINEAGE_CREATED_AT].is_column = true; break;
        case PN_FRAGMENT_ROW_IDS_FILE:
        case PN_FRAGMENT_UPDATED_AT_FILE:
        case PN_FRAGMENT_CREATED_AT_FILE:
        case PN_FRAGMENT_OVERLAYS:
            return pn_unsupported(error, PENNON_REASON_FEATURE_FLAG, "%s are not supported",
                                  field.number == PN_FRAGMENT_OVERLAYS ? "overlay files"
                                                                       : "external row id files");
        default: break;
        }
    }
    fragment->id = (uint32_t)id;
    if (in.overrun || id > UINT32_MAX) return malformed(error);
    if (state->snapshot->has_stable_row_ids) {
        pn_lineage_source *kept = PN_NEW(state->arena, pn_lineage_source, PN_LINEAGE_KINDS);
        if (!kept) return pn_out_of_memory(error);
        fragment->lineage = memcpy(kept, lineage, sizeof lineage);
    }
    return deletions.number ? read_deletions(state, deletions.bytes, fragment, error) : PENNON_OK;
}

static pennon_status read_data_files(parser *state, pn_bytes message, pn_fragment *fragment,
                                     pennon_error *error) {
    pn_data_file *files = PN_NEW(state->arena, pn_data_file, fragment->file_count);
    if (!files) return pn_out_of_memory(error);
    fragment->files = files;
    size_t i = 0;
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; i < fragment->file_count && pn_proto_next(&in, &field);) {
        if (field.number != PN_FRAGMENT_FILES) continue;
        layout *last = &state->layouts[i % REMEMBERED_LAYOUTS];
        PN_TRY(read_data_file(state, field.bytes, last, &files[i++], error));
    }
    return PENNON_OK;
}

pennon_status pn_data_file_count_rows(pn_store *store, const pn_data_file *stored, uint64_t *out,
                                      pennon_error *error) {
    pn_object *object = NULL;
    pn_file *file = NULL;
    PN_TRY(pn_store_open(store, stored->location, stored->size, NULL, &object, error));
    pennon_status status = pn_file_open(object, &file, error);
    pn_object_close(object);
    if (status != PENNON_OK)
        return pn_error_add_context(error, status, "%s", pn_location_name(stored->location).text);
    *out = file->rows;
    pn_cached_release(&file->cached);
    return PENNON_OK;
}

/* The first writers recorded no counts. Later ones, until they began to record their own release,
 * could record a fragment's live rows as its physical rows. */
static pennon_status complete_counts(const pn_snapshot *snapshot, pn_fragment *fragment,
                                     pennon_error *error) {
    if (fragment->file_count && (fragment->rows == 0 || !snapshot->writer[0]))
        PN_TRY(
            pn_data_file_count_rows(snapshot->store, &fragment->files[0], &fragment->rows, error));
    if (fragment->rows > UINT32_MAX)
        return pn_corrupt(error, "no fragment can have %" PRIu64 " rows", fragment->rows);
    if (fragment->deletions && fragment->deleted_rows == 0) {
        pn_deletions *deletions = NULL;
        PN_TRY(pn_deletions_read(snapshot, fragment, NULL, &deletions, error));
        fragment->deleted_rows = deletions->deleted_rows;
        pn_deletions_release(deletions);
        if (fragment->deleted_rows == 0) fragment->deletions = NULL;
    }
    if (fragment->deleted_rows > fragment->rows)
        return pn_corrupt(error, "%" PRIu64 " of its %" PRIu64 " rows are deleted",
                          fragment->deleted_rows, fragment->rows);
    return PENNON_OK;
}

static pennon_status read_fragment(parser *state, pn_bytes message, pn_fragment *fragment,
                                   pennon_error *error) {
    pennon_status status = read_outline(state, message, fragment, error);
    if (status == PENNON_OK) status = read_data_files(state, message, fragment, error);
    if (status == PENNON_OK) status = complete_counts(state->snapshot, fragment, error);
    return pn_error_add_context(error, status, "fragment %" PRIu32, fragment->id);
}

static int compare_ids(const void *a, const void *b) {
    uint32_t left = (*(const pn_fragment *const *)a)->id;
    uint32_t right = (*(const pn_fragment *const *)b)->id;
    return (left > right) - (left < right);
}

static pennon_status index_by_id(pn_snapshot *snapshot, pennon_error *error) {
    size_t count = snapshot->fragment_count, ascending = 1;
    const pn_fragment *fragments = snapshot->fragments;
    while (ascending < count && fragments[ascending - 1].id < fragments[ascending].id) ascending++;
    if (ascending >= count) return PENNON_OK;

    const pn_fragment **by_id = PN_NEW(&snapshot->arena, const pn_fragment *, count);
    if (!by_id) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++) by_id[i] = &fragments[i];
    qsort(by_id, count, sizeof(const pn_fragment *), compare_ids);
    for (size_t i = 1; i < count; i++) {
        if (by_id[i]->id == by_id[i - 1]->id)
            return pn_corrupt(error, "two fragments have the id %" PRIu32, by_id[i]->id);
    }
    snapshot->fragments_by_id = by_id;
    return PENNON_OK;
}

pennon_status pn_fragment_list_parse(pn_snapshot *snapshot, const pn_manifest *manifest,
                                     pennon_error *error) {
    pn_fragment *fragments = PN_NEW(&snapshot->arena, pn_fragment, manifest->fragment_count);
    if (!fragments) return pn_out_of_memory(error);
    snapshot->fragments = fragments;
    snapshot->has_remote_files = pn_location_is_remote(snapshot->uri);
    parser state = {.snapshot = snapshot, .arena = &snapshot->arena};
    pn_cursor in = pn_cursor_over(manifest->message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        if (field.number != PN_MANIFEST_FRAGMENTS) continue;
        pn_fragment *fragment = &fragments[snapshot->fragment_count++];
        PN_TRY(read_fragment(&state, field.bytes, fragment, error));
        fragment->live_before = snapshot->live_rows;
        snapshot->live_rows += pn_fragment_live_rows(fragment);
    }
    return index_by_id(snapshot, error);
}
