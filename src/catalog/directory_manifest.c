/* The latest version has a row for each object, with these columns among others:
 *
 *   object_id     the parts of its name, joined by "$"
 *   object_type   "table", "namespace" or "table_version"
 *   location      a table's directory
 *
 * The table's metadata holds flags that a reader must know. With the
 * flag 1, the parts of an object_id have "%25" for "%" and "%24" for "$". */
#include "catalog/directory_manifest.h"

#include <stdlib.h>

#include "arrow/convert.h"
#include "base/cpu.h"
#include "format/message.h"
#include "runtime/cancel_scope.h"
#include "storage/location.h"
#include "table/deletions.h"
#include "table/fragment.h"
#include "table/manifest.h"

#define FLAGS_KEY "lance.namespace.manifest.reader_feature_flags"
#define WRITER_FLAGS_KEY "lance.namespace.manifest.writer_feature_flags"

enum { BATCH_ROWS = 4096, COMMIT_RETRIES = 20, LONGEST_PAUSE_MS = 500 };
enum { OBJECT_ID, OBJECT_TYPE, LOCATION, COLUMN_COUNT };

typedef struct reading {
    pn_id space;
    pn_object_fn visit;
    void *user;

    const char *uri;
    pn_snapshot *snapshot; /* NULL if there is no manifest */
    bool is_escaped, has_unknown_writer_flags;
    pn_address row; /* being visited */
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
    PN_TRY(pn_manifest_of(self->snapshot, &manifest, error));
    pn_cursor in = pn_cursor_over(manifest.message);
    for (pn_proto_field field, pair[PN_MAP_VALUE + 1]; pn_proto_next(&in, &field);) {
        if (field.number != PN_MANIFEST_TABLE_METADATA) continue;
        if (!pn_proto_fields(field.bytes, pair, PN_COUNT(pair)))
            return pn_corrupt(error, "the table's metadata is malformed");
        pn_bytes key = pair[PN_MAP_KEY].bytes, value = pair[PN_MAP_VALUE].bytes;
        if (is(key, "table_version_management") && is(value, "true"))
            return pn_unsupported(
                error, PENNON_REASON_FEATURE_FLAG,
                "it holds the versions of its tables, which Pennon " PENNON_VERSION
                " reads only through a REST catalog");
        if (is(key, WRITER_FLAGS_KEY))
            self->has_unknown_writer_flags = !is(value, "0") && !is(value, "1");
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
            self->row = (pn_address){fragment, (uint32_t)(first + row)};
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

static pennon_status read_rows(reading *self, pennon_error *error) {
    pn_workspace_init(&self->work, NULL);
    pennon_status status = visit_snapshot(self, error);
    for (size_t i = 0; i < COLUMN_COUNT; i++) pn_array_release(&self->columns[i]);
    pn_buffer_release(&self->part);
    pn_fragment_reader_close(self->reader);
    pn_workspace_release(&self->work);
    return pn_error_add_context(error, status, "%s", self->uri);
}

/* Leaves self->snapshot for the caller to release. */
static pennon_status read_latest(const pn_lookup *lookup, reading *self, pennon_error *error) {
    PN_TRY(pn_location_join(lookup->arena, lookup->catalog->properties[PN_CATALOG_ROOT],
                            pn_bytes_of("__manifest"), &self->uri, error));
    pennon_open_options options = {.storage_options = lookup->storage.items,
                                   .storage_option_count = lookup->storage.count};
    pennon_status status =
        pn_snapshot_open_listed(self->uri, &options, &(pn_listed){0}, &self->snapshot, error);
    if (status != PENNON_OK) return status == PENNON_NOT_FOUND ? PENNON_OK : status;

    return read_rows(self, error);
}

pennon_status pn_directory_manifest_visit(const pn_lookup *lookup, pn_id space, pn_object_fn visit,
                                          void *user, pennon_error *error) {
    reading self = {.space = space, .visit = visit, .user = user};
    pennon_status status = read_latest(lookup, &self, error);
    pn_snapshot_release(self.snapshot);
    return status;
}

/* One attempt at a change. */
typedef struct attempt {
    const pn_lookup *lookup;
    reading read;
    bool is_found, is_table; /* the lookup's id */
    pn_bytes directory;
    pn_manifest_edit edit;
    bool is_needed; /* the edit */
} attempt;

typedef pennon_status (*prepare_fn)(attempt *self, void *user, pennon_error *error);

static pennon_status note_match(void *user, const pn_catalog_object *object, pennon_error *error) {
    attempt *self = user;
    if (!is(object->name, pn_id_name(self->lookup->id))) return PENNON_OK;
    self->is_found = true;
    self->is_table = object->is_table;
    self->edit.removed = self->read.row;
    self->directory.size = object->location.size;
    self->directory.data = (const uint8_t *)pn_arena_copy(
        self->lookup->arena, object->location.data, object->location.size);
    return self->directory.data ? PENNON_OK : pn_out_of_memory(error);
}

static pennon_status commit(attempt *self, pn_outcome *outcome, pennon_error *error) {
    if (self->read.has_unknown_writer_flags)
        return pn_unsupported(error, PENNON_REASON_FEATURE_FLAG,
                              "%s has writer feature flags that Pennon " PENNON_VERSION
                              " does not know",
                              self->read.uri);
    if (!self->lookup->editor)
        return pn_unsupported(error, PENNON_REASON_FEATURE_FLAG,
                              "that changes the table %s, which Pennon " PENNON_VERSION
                              " does not write",
                              self->read.uri);
    self->edit.uri = self->read.uri;
    self->edit.storage = self->lookup->storage;
    self->edit.base = self->read.snapshot;
    return self->lookup->editor(&self->edit, outcome, error);
}

static pennon_status change(const pn_lookup *lookup, prepare_fn prepare, void *user,
                            pennon_error *error) {
    const char *given = lookup->catalog->properties[PN_CATALOG_COMMIT_RETRIES];
    uint64_t retries = given ? strtoull(given, NULL, 10) : COMMIT_RETRIES;
    for (uint64_t retry = 0;; retry++) {
        attempt self = {.lookup = lookup};
        self.read =
            (reading){.space = pn_id_parent(lookup->id), .visit = note_match, .user = &self};
        pn_outcome outcome = PN_NOT_CREATED;
        pennon_status status = read_latest(lookup, &self.read, error);
        if (status == PENNON_OK) status = prepare(&self, user, error);
        if (status == PENNON_OK && self.is_needed) status = commit(&self, &outcome, error);
        pn_snapshot_release(self.read.snapshot);
        if (status != PENNON_OK || outcome != PN_EXISTS) return status;
        if (retry == retries)
            return pn_fail(error, PENNON_STORAGE, "others keep changing %s (see commit_retries)",
                           self.read.uri);
        PN_TRY(pn_sleep(pn_clock_ns() / 1000 % pn_min(10 * (retry + 1), LONGEST_PAUSE_MS), error));
    }
}

typedef struct addition {
    const char *directory;
    bool is_listed;
    bool *exists;
} addition;

/* False if the id holds a "$" that this manifest cannot escape. */
static bool spell_id(const attempt *self, pn_text *out) {
    pn_id id = self->lookup->id;
    for (size_t i = 0; i < id.count; i++) {
        if (i) pn_text_add(out, "$");
        for (const char *at = id.parts[i]; *at; at++) {
            if (*at == '$' && !self->read.is_escaped) return false;
            if (self->read.is_escaped && (*at == '$' || *at == '%')) {
                pn_text_format(out, "%%%02X", *at);
            } else {
                pn_text_add_bytes(out, at, 1);
            }
        }
    }
    return true;
}

/* In the very version that the edit follows, since another writer may be dropping it. */
static pennon_status check_parent(const attempt *self, pennon_error *error) {
    pn_lookup parent = *self->lookup;
    parent.id = pn_id_parent(parent.id);
    if (parent.id.count == 0) return PENNON_OK;
    attempt search = {.lookup = &parent};
    search.read = (reading){.space = pn_id_parent(parent.id),
                            .visit = note_match,
                            .user = &search,
                            .uri = self->read.uri,
                            .snapshot = self->read.snapshot};
    if (search.read.snapshot) PN_TRY(read_rows(&search.read, error));
    if (search.is_found && !search.is_table) return PENNON_OK;
    return pn_not_found(error, "the catalog has no namespace '%s'", pn_id_print(parent.id).text);
}

static pennon_status prepare_addition(attempt *self, void *user, pennon_error *error) {
    const addition *wanted = user;
    *wanted->exists = self->is_found;
    if (self->is_found && self->is_table != (wanted->directory != NULL))
        return pn_invalid(error, "a %s has that name", self->is_table ? "table" : "namespace");
    if (self->is_found) return PENNON_OK;
    PN_TRY(check_parent(self, error));
    pn_text id = {0};
    bool is_spelled = spell_id(self, &id);
    PN_TRY(pn_text_store(&id, self->lookup->arena, &self->edit.object_id, error));
    self->edit.object_type = wanted->directory ? "table" : "namespace";
    self->edit.location = wanted->directory;
    self->is_needed = !wanted->is_listed || (is_spelled && self->lookup->editor);
    if (is_spelled || !self->is_needed) return PENNON_OK;
    return pn_invalid(error,
                      "in this catalog, '$' parts the levels of a name and cannot be in one");
}

pennon_status pn_directory_manifest_add(const pn_lookup *lookup, const char *directory,
                                        bool is_listed, bool *exists, pennon_error *error) {
    return change(lookup, prepare_addition, &(addition){directory, is_listed, exists}, error);
}

/* Its files are about to be deleted, so it must be neither the root nor this table. */
static bool is_own_directory(const char *directory) {
    while (directory[0] == '/' || (directory[0] == '.' && (directory[1] == '/' || !directory[1])))
        directory++;
    const char *rest = pn_without_prefix(directory, "__manifest");
    return directory[0] && !(rest && (!rest[0] || rest[0] == '/'));
}

static pennon_status prepare_removal(attempt *self, void *user, pennon_error *error) {
    const char **location = user;
    *location = NULL;
    self->is_needed = self->is_found && self->is_table;
    if (!self->is_needed) return PENNON_OK;
    if (!is_own_directory((const char *)self->directory.data))
        return pn_corrupt(error, "the catalog gives it no directory of its own");
    return pn_location_join(self->lookup->arena, self->lookup->catalog->properties[PN_CATALOG_ROOT],
                            self->directory, location, error);
}

pennon_status pn_directory_manifest_remove(const pn_lookup *table, const char **location,
                                           pennon_error *error) {
    return change(table, prepare_removal, location, error);
}

static pennon_status refuse_content(void *user, const pn_catalog_object *object,
                                    pennon_error *error) {
    (void)user;
    return pn_invalid(error, "it is not empty: it holds '%.*s'",
                      (int)pn_min(object->name.size, 200), (const char *)object->name.data);
}

/* It has to be empty in the very version that the edit follows. */
static pennon_status prepare_namespace_removal(attempt *self, void *user, pennon_error *error) {
    (void)user;
    self->is_needed = self->is_found && !self->is_table;
    if (!self->is_needed) return PENNON_OK;
    reading inside = {.space = self->lookup->id,
                      .visit = refuse_content,
                      .uri = self->read.uri,
                      .snapshot = self->read.snapshot};
    return read_rows(&inside, error);
}

pennon_status pn_directory_manifest_remove_namespace(const pn_lookup *space, pennon_error *error) {
    return change(space, prepare_namespace_removal, NULL, error);
}
