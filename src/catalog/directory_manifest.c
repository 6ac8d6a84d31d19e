/* The latest version has a row for each object, with these columns among others:
 *
 *   object_id     the parts of its name, joined by "$"
 *   object_type   "table", "namespace" or "table_version"
 *   location      a table's directory
 *
 * The table's metadata (field 19 of its manifest) holds flags that a reader must know. With the
 * flag 1, the parts of an object_id have "%25" for "%" and "%24" for "$". */
#include "catalog/directory_manifest.h"

#include "arrow/convert.h"
#include "base/wire/protobuf.h"
#include "storage/location.h"
#include "table/deletions.h"
#include "table/fragment.h"
#include "table/manifest.h"

#define FLAGS_KEY "lance.namespace.manifest.reader_feature_flags"

enum { TABLE_METADATA = 19, BATCH_ROWS = 4096 };
enum { OBJECT_ID, OBJECT_TYPE, LOCATION, COLUMN_COUNT };

typedef struct reading {
    pn_id space;
    pn_object_fn visit;
    void *user;

    pn_snapshot *snapshot;
    bool is_escaped;
    pn_workspace work;
    pn_fragment_reader *reader;
    const pn_field *fields[COLUMN_COUNT];
    pn_array columns[COLUMN_COUNT];
    pn_buffer part;
} reading;

static bool is(pn_bytes bytes, const char *text) {
    return pn_bytes_equal(bytes, pn_bytes_of(text));
}

static pennon_status read_flags(reading *self, pennon_error *error) {
    pn_manifest manifest;
    PN_TRY(pn_manifest_parse(pn_buffer_bytes(&self->snapshot->manifest), &manifest, error));
    pn_cursor in = pn_cursor_over(manifest.message);
    for (pn_proto_field field, pair[3]; pn_proto_next(&in, &field);) {
        if (field.number != TABLE_METADATA) continue;
        if (!pn_proto_fields(field.bytes, pair, PN_COUNT(pair)))
            return pn_corrupt(error, "the table's metadata is malformed");
        pn_bytes key = pair[1].bytes, value = pair[2].bytes;
        if (is(key, "table_version_management") && is(value, "true"))
            return pn_unsupported(
                error, PENNON_REASON_FEATURE_FLAG,
                "it holds the versions of its tables, which Pennon " PENNON_VERSION
                " reads only through a REST catalog");
        if (!is(key, FLAGS_KEY) || is(value, "0")) continue;
        self->is_escaped = is(value, "1");
        if (!self->is_escaped)
            return pn_unsupported(
                error, PENNON_REASON_FEATURE_FLAG,
                "it has the reader feature flags '%.*s', which Pennon " PENNON_VERSION
                " does not read",
                (int)pn_min(value.size, 40), value.size ? (const char *)value.data : "");
    }
    return PENNON_OK;
}

static pennon_status find_columns(reading *self, pennon_error *error) {
    static const char *const NAMES[COLUMN_COUNT] = {"object_id", "object_type", "location"};
    const pn_type *schema = &self->snapshot->schema.type;
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        size_t index = pn_child_named(schema, NAMES[i], 0);
        if (index != SIZE_MAX) {
            self->fields[i] = &schema->children[index];
            PN_TRY(pn_array_init(&self->columns[i], &self->fields[i]->type, NULL, error));
        }
        if (!self->columns[i].is_text)
            return pn_corrupt(error, "it has no column of strings named '%s'", NAMES[i]);
    }
    return PENNON_OK;
}

/* Moves the first part of `id`, and the "$" after it, into self->part. */
static pennon_status cut_part(reading *self, pn_bytes *id, bool *is_last, pennon_error *error) {
    PN_TRY(pn_buffer_reset(&self->part, id->size, error));
    size_t at = 0, size = 0;
    for (; at < id->size && id->data[at] != '$'; at++) {
        pn_bytes next = {id->data + at, pn_min(id->size - at, 3)};
        bool is_escape = self->is_escaped && (is(next, "%24") || is(next, "%25"));
        self->part.data[size++] = is_escape && next.data[2] == '4' ? '$' : next.data[0];
        if (is_escape) at += 2;
    }
    self->part.size = size;
    *is_last = at == id->size;
    if (!*is_last) *id = (pn_bytes){id->data + at + 1, id->size - at - 1};
    return PENNON_OK;
}

static pn_bytes cell(const reading *self, size_t column, size_t row) {
    const pn_array *array = &self->columns[column];
    bool has_text = array->values.size && pn_array_is_valid(array, row);
    return has_text ? pn_array_value(array, row) : pn_bytes_of("");
}

static pennon_status visit_row(reading *self, size_t row, pennon_error *error) {
    pn_bytes id = cell(self, OBJECT_ID, row), type = cell(self, OBJECT_TYPE, row);
    if (!is(type, "table") && !is(type, "namespace")) return PENNON_OK;
    bool is_last = false;
    for (size_t level = 0; level < self->space.count; level++) {
        PN_TRY(cut_part(self, &id, &is_last, error));
        if (is_last || !is(pn_buffer_bytes(&self->part), self->space.parts[level]))
            return PENNON_OK;
    }
    PN_TRY(cut_part(self, &id, &is_last, error));
    if (!is_last) return PENNON_OK;
    pn_catalog_object object = {pn_buffer_bytes(&self->part), is(type, "table"),
                                cell(self, LOCATION, row)};
    return self->visit(self->user, &object, error);
}

static pennon_status visit_fragment(reading *self, const pn_fragment *fragment,
                                    const pn_deletions *deletions, pennon_error *error) {
    for (uint64_t first = 0; first < fragment->rows; first += BATCH_ROWS) {
        pn_rows rows = pn_rows_range(first, pn_min(BATCH_ROWS, fragment->rows - first));
        for (size_t i = 0; i < COLUMN_COUNT; i++) {
            pn_array_clear(&self->columns[i]);
            PN_TRY(pn_fragment_read(self->reader, fragment, self->fields[i], rows,
                                    &self->columns[i], error));
        }
        for (size_t row = 0; row < rows.count; row++) {
            if (!deletions || pn_bit(deletions->live, first + row))
                PN_TRY(visit_row(self, row, error));
        }
    }
    return PENNON_OK;
}

static pennon_status visit_snapshot(reading *self, pennon_error *error) {
    PN_TRY(read_flags(self, error));
    PN_TRY(find_columns(self, error));
    PN_TRY(pn_fragment_reader_create(self->snapshot, &self->work, &self->reader, error));
    for (size_t i = 0; i < self->snapshot->fragment_count; i++) {
        const pn_fragment *fragment = &self->snapshot->fragments[i];
        pn_deletions *deletions;
        PN_TRY(pn_deletions_load(self->snapshot, fragment, NULL, &deletions, error));
        pennon_status status = visit_fragment(self, fragment, deletions, error);
        pn_deletions_release(deletions);
        PN_TRY(status);
    }
    return PENNON_OK;
}

pennon_status pn_directory_manifest_visit(const pn_lookup *lookup, pn_id space, pn_object_fn visit,
                                          void *user, pennon_error *error) {
    const char *location;
    PN_TRY(pn_location_join(lookup->arena, lookup->catalog->properties[PN_CATALOG_ROOT],
                            pn_bytes_of("__manifest"), &location, error));
    reading self = {.space = space, .visit = visit, .user = user};
    pennon_open_options options = {.storage_options = lookup->storage.items,
                                   .storage_option_count = lookup->storage.count};
    pennon_status status =
        pn_snapshot_open_listed(location, &options, &(pn_listed){0}, &self.snapshot, error);
    if (status != PENNON_OK) return status == PENNON_NOT_FOUND ? PENNON_OK : status;

    pn_workspace_init(&self.work, NULL);
    status = visit_snapshot(&self, error);
    for (size_t i = 0; i < COLUMN_COUNT; i++) pn_array_release(&self.columns[i]);
    pn_buffer_release(&self.part);
    pn_fragment_reader_close(self.reader);
    pn_workspace_release(&self.work);
    pn_snapshot_release(self.snapshot);
    return pn_error_add_context(error, status, "%s", location);
}
