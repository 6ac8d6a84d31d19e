#include "write/stored_form.h"

#include "arrow/convert.h"
#include "arrow/select.h"
#include "encoding/jsonb.h"
#include "storage/location.h"
#include "table/blob.h"
#include "write/blob_window.h"
#include "write/input.h"

/* `field` is a deep copy, so its children may be changed. */
static void retype_json(pn_field *field) {
    if (field->is_jsonb) field->type.id = PN_LARGE_BINARY;
    for (size_t i = 0; i < field->type.child_count; i++)
        retype_json((pn_field *)&field->type.children[i]);
}

pennon_status pn_stored_schema(pn_arena *arena, const pn_field *table, pn_field *out,
                               pennon_error *error) {
    PN_TRY(pn_field_copy(arena, table, out, error));
    retype_json(out);
    for (size_t i = 0; i < out->type.child_count; i++)
        PN_TRY(pn_blob_describe(arena, (pn_field *)&out->type.children[i], error));
    return PENNON_OK;
}

static pennon_status refuse(const pn_level *at, const char *what, const char *detail,
                            pennon_error *error) {
    pn_mismatches found = {0};
    pn_mismatches_add(&found, &at->trail, "has %s%s", what, detail);
    const pennon_status status = pn_mismatches_report(&found, error);
    return pn_error_add_context(error, status, "the data does not fit the table");
}

static pennon_status append_document(const pn_level *at, size_t row, pn_buffer *scratch,
                                     pn_array *out, pennon_error *error) {
    const pennon_status status =
        pn_jsonb_write_text(pn_array_value(at->array, row), scratch, &out->values, error);
    if (status == PENNON_INVALID_ARGUMENT)
        return refuse(at, "a value that is no JSON: ", error->message, error);
    PN_TRY(status);
    const uint64_t end = out->values.size;
    PN_TRY(pn_buffer_append(&out->offsets, &end, sizeof end, error));
    return pn_array_grow(out, 1, error);
}

static pennon_status store_json(const pn_level *at, pn_array *out, pennon_error *error) {
    pn_memory *memory = at->array->values.memory;
    pn_buffer scratch = {.memory = memory};
    pennon_status status = pn_array_init(out, &(pn_type){.id = PN_LARGE_BINARY}, memory, error);
    for (size_t row = 0; status == PENNON_OK && row < at->array->length; row++)
        status = pn_holds_value(at, row) ? append_document(at, row, &scratch, out, error)
                                         : pn_array_append_nulls(out, 1, error);
    pn_buffer_release(&scratch);
    return status;
}

static pennon_status append_inline(const pn_stored_place *place, pn_bytes blob, pn_array *out,
                                   pennon_error *error) {
    uint64_t position = 0;
    if (blob.size) PN_TRY(pn_file_writer_put_blob(place->writer, blob, &position, error));
    return pn_blob_append_description(out, (pn_bytes){0}, position, blob.size, error);
}

/* Why a read could not follow the URI, or NULL. */
static const char *uri_fault(const pn_stored_place *place, pn_bytes uri) {
    char start[64] = "";
    pn_copy(start, uri.data, pn_min(uri.size, sizeof start - 1));
    if (!pn_location_scheme(start).size || memchr(uri.data, 0, uri.size))
        return "whose uri does not start with a scheme, such as s3:// or file://";
    if (place->is_remote && pn_without_prefix(start, "file:"))
        return "in a local file, which a remote table may not name";
    return NULL;
}

static pennon_status append_parts(const pn_stored_place *place, const pn_level *at, size_t row,
                                  pn_array *out, pennon_error *error) {
    const pn_array *parts = at->array->children;
    const bool has_data = pn_array_is_valid(&parts[PN_BLOB_DATA], row);
    const bool has_range = pn_array_is_valid(&parts[PN_BLOB_SIZE], row);
    if (has_data == pn_array_is_valid(&parts[PN_BLOB_URI], row))
        return refuse(at, "a blob ", "with both or neither of data and uri", error);
    const uint64_t position = pn_uint_at(parts[PN_BLOB_POSITION].values.data, 8, row);
    const uint64_t size = pn_uint_at(parts[PN_BLOB_SIZE].values.data, 8, row);
    if (has_range != pn_array_is_valid(&parts[PN_BLOB_POSITION], row) ||
        (has_range && (has_data || size == 0)))
        return refuse(at, "a blob ", "whose range lacks a uri, a position or a size above 0",
                      error);
    if (has_data)
        return append_inline(place, pn_array_value(&parts[PN_BLOB_DATA], row), out, error);

    const pn_bytes uri = pn_array_value(&parts[PN_BLOB_URI], row);
    const char *fault = uri_fault(place, uri);
    if (fault) return refuse(at, "a blob ", fault, error);
    return pn_blob_append_description(out, uri, has_range ? position : 0, has_range ? size : 0,
                                      error);
}

/* The row of the piece that holds a row of one of its levels. */
static size_t top_row(const pn_level *at, size_t row) {
    for (at = at->parent; at; at = at->parent) {
        const pn_array *parent = at->array;
        if (parent->layout == PN_LAYOUT_FIXED_LIST) row /= parent->width;
        if (parent->layout != PN_LAYOUT_LIST) continue;
        size_t list = 0;
        for (size_t count = parent->length; count > 1; count -= count / 2) {
            if (pn_array_offset(parent, list + count / 2) <= row) list += count / 2;
        }
        row = list;
    }
    return row;
}

/* A file that is not the table's own is only named again, and so has no place here. */
static pennon_status locate_copy(const pn_row_origin *origin, const pn_level *at, size_t row,
                                 pn_arena *arena, pn_blob_place *out, pennon_error *error) {
    *out = (pn_blob_place){.is_null = !pn_holds_value(at, row)};
    if (out->is_null || pn_blob_is_external(at->array, row)) return PENNON_OK;
    const pn_snapshot *table = origin->table;
    const uint64_t address = origin->addresses[top_row(at, row)];
    return pn_blob_locate(table, pn_snapshot_fragment(table, address >> 32),
                          pn_snapshot_field(table, at->trail.field->id), at->array, row, arena, out,
                          error);
}

/* Copies as many of the rows that `out` lacks as fit the window. */
static pennon_status copy_some(const pn_stored_place *place, const pn_level *at,
                               pn_blob_window *window, pn_arena *arena, pn_array *out,
                               pennon_error *error) {
    const size_t first = out->length;
    uint8_t *nulls = PN_NEW(arena, uint8_t, pn_bitmap_size(at->array->length - first));
    if (!nulls) return pn_out_of_memory(error);
    size_t count = 0;
    for (; first + count < at->array->length; count++) {
        pn_blob_place from;
        PN_TRY(locate_copy(place->origin, at, first + count, arena, &from, error));
        if (!pn_blob_window_has_room(window, &from)) break;
        pn_bit_put(nulls, count, from.is_null);
        PN_TRY(pn_blob_window_add(window, &from, error));
    }
    PN_TRY(pn_blob_window_read(window, error));
    for (size_t i = 0; i < count; i++) {
        if (pn_bit(nulls, i)) {
            PN_TRY(pn_array_append_nulls(out, 1, error));
        } else if (pn_blob_is_external(at->array, first + i)) {
            PN_TRY(pn_array_append(out, at->array, pn_rows_range(first + i, 1), error));
        } else {
            PN_TRY(append_inline(place, pn_blob_window_get(window, i), out, error));
        }
    }
    return PENNON_OK;
}

static pennon_status copy_blobs(const pn_stored_place *place, const pn_level *at, pn_array *out,
                                pennon_error *error) {
    while (out->length < at->array->length) {
        pn_arena arena = {0};
        pn_blob_window window = {.table = place->origin->table};
        const pennon_status status = copy_some(place, at, &window, &arena, out, error);
        pn_blob_window_release(&window);
        pn_arena_release(&arena);
        PN_TRY(status);
    }
    return PENNON_OK;
}

static pennon_status append_blob(const pn_stored_place *place, const pn_level *at, size_t row,
                                 pn_array *out, pennon_error *error) {
    if (!pn_holds_value(at, row)) return pn_array_append_nulls(out, 1, error);
    if (at->array->layout == PN_LAYOUT_STRUCT) return append_parts(place, at, row, out, error);
    return append_inline(place, pn_array_value(at->array, row), out, error);
}

static pennon_status store_blobs(const pn_stored_place *place, const pn_level *at, pn_array *out,
                                 pennon_error *error) {
    pn_field described = *at->trail.field;
    PN_TRY(pn_blob_describe(NULL, &described, error));
    PN_TRY(pn_array_init(out, &described.type, at->array->values.memory, error));
    if (place->origin && pn_holds_blob_descriptions(at->array))
        return copy_blobs(place, at, out, error);
    for (size_t row = 0; row < at->array->length; row++)
        PN_TRY(append_blob(place, at, row, out, error));
    return PENNON_OK;
}

static pennon_status store_children(const pn_stored_place *place, const pn_level *at,
                                    pennon_error *error);

static pennon_status store_level(const pn_stored_place *place, const pn_level *at,
                                 pennon_error *error) {
    const pn_field *field = at->trail.field;
    if (!field->is_jsonb && !pn_is_blob(field)) return store_children(place, at, error);
    if (field->is_jsonb && !at->array->is_text) return PENNON_OK;
    pn_array stored = {0};
    const pennon_status status =
        field->is_jsonb ? store_json(at, &stored, error) : store_blobs(place, at, &stored, error);
    pn_array_release(at->array);
    *at->array = stored;
    return status;
}

static pennon_status store_children(const pn_stored_place *place, const pn_level *at,
                                    pennon_error *error) {
    for (size_t i = 0; i < at->array->child_count; i++) {
        const pn_level child = {
            at, &at->array->children[i], {&at->trail, &at->trail.field->type.children[i]}};
        PN_TRY(store_level(place, &child, error));
    }
    return PENNON_OK;
}

pennon_status pn_stored_rows(const pn_stored_place *place, pn_array *piece, pennon_error *error) {
    return store_children(place, &(pn_level){.array = piece, .trail.field = place->table}, error);
}
