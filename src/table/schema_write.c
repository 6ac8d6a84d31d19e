/* The fields are spelled as pylance spells them, so that its appends find their own schema. */
#include "table/schema_write.h"

#include <stdlib.h>

#include "arrow/convert.h"
#include "arrow/name_index.h"
#include "base/digits.h"
#include "base/utf8.h"
#include "base/wire/protobuf.h"
#include "base/wire/protobuf_write.h"
#include "pennon/stream.h"
#include "table/blob.h"
#include "table/logical_type.h"
#include "table/manifest.h"
#include "table/schema_message.h"

#define PRIMARY_KEY "lance-schema:unenforced-primary-key"
#define PRIMARY_KEY_POSITION PRIMARY_KEY ":position"
#define CLUSTERING_KEY_POSITION "lance-schema:unenforced-clustering-key:position"

enum { NO_ENCODING, PLAIN_ENCODING, BINARY_ENCODING, DICTIONARY_ENCODING };

static const char *const RESERVED_NAMES[] = {
    "_rowid", "_rowaddr", "_rowoffset", "_row_created_at_version", "_row_last_updated_at_version"};

/* These tell where a schema came from, and would be wrong of the new table. */
static const char *const DROPPED_KEYS[] = {"lance:field_id", PENNON_SPLIT_KEY};

static const pn_field BLOB_PARTS[] = {
    {.name = "data", .nullable = true, .type.id = PN_LARGE_BINARY},
    {.name = "uri", .nullable = true, .type.id = PN_STRING},
};

typedef struct schema_writer {
    pn_proto_writer out;
    pn_format format;
    bool takes_any_name;
    int32_t next_id;
    pn_mismatches bad_fields; /* what the user has to put right */
    pn_mismatches bad_types;  /* what Lance has no type for */
} schema_writer;

/* A field as the manifest has it, which for JSON and blobs is not as it was given. */
typedef struct stored_form {
    pn_type type;
    pn_bytes extension;
    bool is_json, is_second_blob;
} stored_form;

static bool is_among(pn_bytes text, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (pn_bytes_equal(text, pn_bytes_of(words[i]))) return true;
    }
    return false;
}

/* What is wrong with the metadata, or NULL. */
static const char *metadata_fault(const pn_field *field) {
    for (size_t i = 0; i < field->metadata_count; i++) {
        const pn_metadata *entry = &field->metadata[i];
        if (!pn_is_utf8(entry->key) || !pn_is_utf8(entry->value))
            return "has metadata that is not UTF-8";
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (pn_bytes_equal(field->metadata[earlier].key, entry->key))
                return "has a key twice in its metadata";
        }
    }
    return NULL;
}

const char *pn_column_name_fault(const char *name) {
    if (!*name) return "is empty, and a column needs a name";
    if (strpbrk(name, ".`")) return "has a dot or a backtick, which a column's name may not have";
    if (is_among(pn_bytes_of(name), RESERVED_NAMES, PN_COUNT(RESERVED_NAMES)))
        return "is the name of a metadata column";
    return NULL;
}

static stored_form choose_form(schema_writer *self, const pn_trail *at) {
    const pn_field *field = at->field;
    const bool is_2_2 = self->format == PN_FORMAT_2_2;
    stored_form form = {field->type, pn_field_metadata(field, PN_EXTENSION_KEY), false, false};
    if (pn_is_string(form.type.id) && pn_field_is_extension(field, "arrow.json")) {
        form.is_json = true;
        form.extension = pn_bytes_of("lance.json");
    } else if (pn_field_is_extension(field, PN_BLOB_EXTENSION)) {
        if (!is_2_2)
            pn_mismatches_add(&self->bad_types, at, "is " PN_BLOB_EXTENSION ", which needs 2.2");
    } else if (pn_field_metadata(field, PN_BLOB_KEY).data) {
        if (!pn_is_binary(form.type.id))
            pn_mismatches_add(&self->bad_fields, at,
                              "is marked as a blob, but is %s and not the blobs' bytes, which a "
                              "scan gives with blobs=\"bytes\" or --blobs bytes",
                              pn_type_name(&form.type).text);
        form.type = (pn_type){.id = PN_LARGE_BINARY};
        if (!is_2_2) return form;
        form.type =
            (pn_type){.id = PN_STRUCT, .child_count = PN_COUNT(BLOB_PARTS), .children = BLOB_PARTS};
        form.extension = pn_bytes_of(PN_BLOB_EXTENSION);
        form.is_second_blob = true;
    }
    return form;
}

static void put_entry(pn_proto_writer *out, uint32_t number, pn_bytes key, pn_bytes value) {
    const size_t entry = pn_proto_begin(out, number);
    if (key.size) pn_proto_put_bytes(out, PN_METADATA_KEY, key);
    if (value.size) pn_proto_put_bytes(out, PN_METADATA_VALUE, value);
    pn_proto_end(out, entry);
}

static void put_metadata(pn_proto_writer *out, uint32_t number, const pn_field *field,
                         const stored_form *form) {
    for (size_t i = 0; i < field->metadata_count; i++) {
        const pn_metadata entry = field->metadata[i];
        const bool is_name = pn_bytes_equal(entry.key, pn_bytes_of(PN_EXTENSION_KEY));
        const bool is_mark = pn_bytes_equal(entry.key, pn_bytes_of(PN_BLOB_KEY));
        if (is_among(entry.key, DROPPED_KEYS, PN_COUNT(DROPPED_KEYS)) ||
            (form->is_second_blob && (is_name || is_mark)))
            continue;
        put_entry(out, number, entry.key, is_name && form->is_json ? form->extension : entry.value);
    }
    if (form->is_second_blob)
        put_entry(out, number, pn_bytes_of(PN_EXTENSION_KEY), form->extension);
}

/* The number under a key of the metadata, or -1 if there is no such key. */
static int64_t key_position(schema_writer *self, const pn_trail *at, const char *key) {
    const pn_bytes text = pn_field_metadata(at->field, key);
    if (!text.data) return -1;
    uint64_t position = 0;
    if (!pn_parse_digits(text, 0, INT32_MAX, &position))
        pn_mismatches_add(&self->bad_fields, at, "has a %s that is no whole number", key);
    return (int64_t)position;
}

static bool may_be_key(const pn_trail *at) {
    bool may = at->field->type.child_count == 0;
    for (const pn_trail *step = at; step; step = step->parent)
        may &= !step->field->nullable && (step == at || step->field->type.id == PN_STRUCT);
    return may;
}

/* Lance reads a table's keys from members of the Field, and users declare them in its metadata. */
static void put_keys(schema_writer *self, const pn_trail *at) {
    static const char *const YES[] = {"true", "True", "TRUE", "yes", "Yes", "YES", "1"};
    const int64_t position = key_position(self, at, PRIMARY_KEY_POSITION);
    if (position >= 0 || is_among(pn_field_metadata(at->field, PRIMARY_KEY), YES, PN_COUNT(YES))) {
        if (!may_be_key(at))
            pn_mismatches_add(&self->bad_fields, at,
                              "is a primary key, so it must be a single value that is never null");
        pn_proto_put_uint(&self->out, PN_FIELD_IS_PRIMARY_KEY, 1);
        if (position > 0)
            pn_proto_put_uint(&self->out, PN_FIELD_PRIMARY_KEY_POSITION, (uint64_t)position);
    }
    const int64_t clustering = key_position(self, at, CLUSTERING_KEY_POSITION);
    if (clustering > 0)
        pn_proto_put_uint(&self->out, PN_FIELD_CLUSTERING_KEY_POSITION, (uint64_t)clustering);
}

static void put_type(schema_writer *self, const pn_trail *at, const stored_form *form) {
    pn_text name = {0};
    if (form->is_json) {
        pn_text_add(&name, "json");
    } else if (!pn_logical_type_print(&form->type, &name)) {
        pn_mismatches_add(&self->bad_types, at, "is %s, for which Lance has no type",
                          pn_type_name(&form->type).text);
    }
    pn_proto_put_text(&self->out, PN_FIELD_LOGICAL_TYPE, pn_text_view(&name));
    self->out.is_out_of_memory |= name.failed;
    pn_text_release(&name);
}

static uint64_t legacy_encoding(pn_type_id id) {
    if (id == PN_NULL || id == PN_STRUCT) return NO_ENCODING;
    if (id == PN_DICTIONARY) return DICTIONARY_ENCODING;
    return pn_is_string(id) || pn_is_binary(id) ? BINARY_ENCODING : PLAIN_ENCODING;
}

static void put_children(schema_writer *self, const pn_trail *parent, const pn_type *type,
                         int32_t parent_id);

static void put_field(schema_writer *self, const pn_trail *at, int32_t parent_id) {
    const pn_field *field = at->field;
    const char *fault = metadata_fault(field);
    if (fault) pn_mismatches_add(&self->bad_fields, at, "%s", fault);
    const stored_form form = choose_form(self, at);
    const int32_t id = self->next_id++;

    pn_proto_writer *out = &self->out;
    const size_t message = pn_proto_begin(out, PN_SCHEMA_FIELDS);
    if (*field->name) pn_proto_put_text(out, PN_FIELD_NAME, field->name);
    pn_proto_put_nonzero(out, PN_FIELD_ID, (uint64_t)id);
    pn_proto_put_nonzero(out, PN_FIELD_PARENT_ID, (uint64_t)(int64_t)parent_id);
    put_type(self, at, &form);
    pn_proto_put_nonzero(out, PN_FIELD_NULLABLE, field->nullable || form.type.id == PN_NULL);
    pn_proto_put_nonzero(out, PN_FIELD_ENCODING, legacy_encoding(form.type.id));
    if (form.type.id == PN_DICTIONARY) pn_proto_put_text(out, PN_FIELD_DICTIONARY, "");
    if (form.extension.size) pn_proto_put_bytes(out, PN_FIELD_EXTENSION, form.extension);
    put_metadata(out, PN_FIELD_METADATA, field, &form);
    put_keys(self, at);
    pn_proto_end(out, message);

    if (pn_logical_type_lists_children(&form.type)) put_children(self, at, &form.type, id);
}

static void put_children(schema_writer *self, const pn_trail *parent, const pn_type *type,
                         int32_t parent_id) {
    pn_name_index names = {.type = type};
    for (size_t i = 0; i < type->child_count; i++) {
        const pn_trail child = {parent, &type->children[i]};
        const char *fault =
            parent || self->takes_any_name ? NULL : pn_column_name_fault(child.field->name);
        if (fault) pn_mismatches_add(&self->bad_fields, &child, "%s", fault);
        if (pn_name_index_find(&names, child.field->name, SIZE_MAX) != i)
            pn_mismatches_add(&self->bad_fields, &child, "is there twice");
        put_field(self, &child, parent_id);
    }
    pn_name_index_release(&names);
}

/* Moves the message into the arena. */
static pennon_status keep_message(pn_arena *arena, pn_proto_writer *message, pn_bytes *out,
                                  pennon_error *error) {
    const pn_bytes bytes = pn_buffer_bytes(&message->bytes);
    *out = (pn_bytes){(const uint8_t *)pn_arena_copy(arena, bytes.data, bytes.size), bytes.size};
    pn_buffer_release(&message->bytes);
    return out->data ? pn_proto_check(message, error) : pn_out_of_memory(error);
}

static pennon_status report(schema_writer *self, pennon_error *error) {
    pennon_error fields = {0}, types = {0};
    const bool has_bad_fields = pn_mismatches_report(&self->bad_fields, &fields) != PENNON_OK;
    if (pn_mismatches_report(&self->bad_types, &types) != PENNON_OK)
        return pn_unsupported(error, PENNON_REASON_TYPE, "the schema cannot be stored: %s%s%s",
                              types.message, has_bad_fields ? "; " : "", fields.message);
    return has_bad_fields ? pn_invalid(error, "the schema cannot be stored: %s", fields.message)
                          : PENNON_OK;
}

pennon_status pn_schema_write(pn_arena *arena, const pn_field *schema, pn_format format,
                              pn_bytes *out, pennon_error *error) {
    return pn_schema_write_from(arena, schema, format, 0, out, error);
}

pennon_status pn_schema_write_from(pn_arena *arena, const pn_field *schema, pn_format format,
                                   int32_t first_id, pn_bytes *out, pennon_error *error) {
    if (schema->type.child_count == 0) return pn_invalid(error, "a table needs a column");
    const char *fault = metadata_fault(schema);
    if (fault) return pn_invalid(error, "the schema cannot be stored: it %s", fault);
    schema_writer self = {.format = format, .next_id = first_id};
    put_children(&self, NULL, &schema->type, PN_NO_FIELD_ID);
    put_metadata(&self.out, PN_SCHEMA_METADATA, schema, &(stored_form){0});
    const pennon_status kept = keep_message(arena, &self.out, out, error);
    PN_TRY(report(&self, error));
    return kept;
}

pennon_status pn_schema_write_for_index(pn_arena *arena, const pn_field *schema, pn_format format,
                                        pn_bytes *out, pennon_error *error) {
    schema_writer self = {.format = format, .takes_any_name = true};
    put_children(&self, NULL, &schema->type, PN_NO_FIELD_ID);
    const pennon_status kept = keep_message(arena, &self.out, out, error);
    PN_TRY(report(&self, error));
    return kept;
}

pennon_status pn_schema_extract(pn_arena *arena, pn_bytes manifest, pn_bytes *out,
                                pennon_error *error) {
    pn_proto_writer message = {0};
    pn_cursor in = pn_cursor_over(manifest);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        if (field.number == PN_SCHEMA_FIELDS || field.number == PN_SCHEMA_METADATA)
            pn_proto_put_bytes(&message, (uint32_t)field.number, field.bytes);
    }
    return keep_message(arena, &message, out, error);
}

pennon_status pn_schema_of_table(const pn_snapshot *table, pn_arena *arena, pn_bytes *out,
                                 pennon_error *error) {
    pn_manifest manifest;
    PN_TRY(pn_manifest_of(table, &manifest, error));
    return pn_schema_extract(arena, manifest.message, out, error);
}
