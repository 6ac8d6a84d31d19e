#include "table/schema.h"

#include <stdlib.h>

#include "base/utf8.h"
#include "base/wire/protobuf.h"
#include "file/v0_1/legacy.h"
#include "table/blob.h"
#include "table/logical_type.h"
#include "table/schema_message.h"

/* Leaves room for the levels that one logical type can add, and for the schema itself. */
enum { DEEPEST_FIELD = PN_MAX_TYPE_DEPTH - 20 };

typedef struct stored_field {
    pn_bytes message, name, logical_type, dictionary, extension;
    int32_t id, parent_id;
    bool nullable;
    struct stored_field *parent;
    size_t depth;
    size_t child_count, placed_count;
    pn_field *children;
    pn_field *built;
} stored_field;

static pennon_status malformed(pennon_error *error) {
    return pn_corrupt(error, "the schema is malformed");
}

static bool is(pn_bytes text, const char *word) { return pn_bytes_equal(text, pn_bytes_of(word)); }

static bool is_text(pn_bytes text) {
    return text.size == 0 || (pn_is_utf8(text) && !memchr(text.data, 0, text.size));
}

static bool read_field(pn_bytes message, stored_field *out) {
    out->message = message;
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        if (field.number == PN_FIELD_NAME) out->name = field.bytes;
        if (field.number == PN_FIELD_ID) out->id = (int32_t)field.value;
        if (field.number == PN_FIELD_PARENT_ID) out->parent_id = (int32_t)field.value;
        if (field.number == PN_FIELD_LOGICAL_TYPE) out->logical_type = field.bytes;
        if (field.number == PN_FIELD_NULLABLE) out->nullable = field.value != 0;
        if (field.number == PN_FIELD_DICTIONARY) out->dictionary = field.bytes;
        if (field.number == PN_FIELD_EXTENSION) out->extension = field.bytes;
    }
    return !in.overrun && out->id >= 0 && is_text(out->name) && is_text(out->logical_type) &&
           out->logical_type.size > 0;
}

static pennon_status read_metadata(pn_arena *arena, pn_bytes message, uint64_t number,
                                   pn_field *out, pennon_error *error) {
    size_t count = pn_proto_count(message, number);
    if (count == 0) return PENNON_OK;
    pn_metadata *entries = PN_NEW(arena, pn_metadata, count);
    if (!entries) return pn_out_of_memory(error);
    out->metadata = entries;
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        if (field.number != number) continue;
        pn_metadata *entry = &entries[out->metadata_count++];
        *entry = (pn_metadata){pn_bytes_of(""), pn_bytes_of("")};
        pn_cursor pair = pn_cursor_over(field.bytes);
        for (pn_proto_field part; pn_proto_next(&pair, &part);) {
            if (part.number == PN_METADATA_KEY && part.bytes.size) entry->key = part.bytes;
            if (part.number == PN_METADATA_VALUE && part.bytes.size) entry->value = part.bytes;
        }
        if (pair.overrun) return malformed(error);
    }
    return PENNON_OK;
}

static pennon_status set_metadata(pn_arena *arena, pn_field *field, const char *key, pn_bytes value,
                                  pennon_error *error) {
    pn_metadata *entries = PN_NEW(arena, pn_metadata, field->metadata_count + 1);
    if (!entries) return pn_out_of_memory(error);
    size_t count = 0;
    for (size_t i = 0; i < field->metadata_count; i++) {
        if (!is(field->metadata[i].key, key)) entries[count++] = field->metadata[i];
    }
    entries[count++] = (pn_metadata){pn_bytes_of(key), value};
    field->metadata = entries;
    field->metadata_count = count;
    return PENNON_OK;
}

/* Some logical types stand for a storage type together with metadata. */
static pennon_status apply_extension(pn_arena *arena, const stored_field *stored, pn_field *field,
                                     pennon_error *error) {
    if (stored->extension.size &&
        !pn_bytes_equal(pn_field_metadata(field, PN_EXTENSION_KEY), stored->extension))
        PN_TRY(set_metadata(arena, field, PN_EXTENSION_KEY, stored->extension, error));
    if (is(stored->logical_type, "blob"))
        return set_metadata(arena, field, PN_BLOB_KEY, pn_bytes_of("true"), error);
    if (is(stored->logical_type, "json") ||
        (field->type.id == PN_LARGE_BINARY && pn_field_is_extension(field, "lance.json"))) {
        field->type.id = PN_STRING;
        field->is_jsonb = true;
        return set_metadata(arena, field, PN_EXTENSION_KEY, pn_bytes_of("arrow.json"), error);
    }
    return PENNON_OK;
}

/* Its children are built already. */
static pennon_status build_field(pn_arena *arena, const stored_field *stored, pennon_error *error) {
    pn_field *field = stored->built;
    *field = (pn_field){.name = pn_arena_copy(arena, stored->name.data, stored->name.size),
                        .id = stored->id,
                        .nullable = stored->nullable,
                        .type = {.child_count = stored->child_count, .children = stored->children}};
    if (!field->name) return pn_out_of_memory(error);
    pennon_status status = pn_logical_type_parse(arena, stored->logical_type, &field->type, NULL);
    if (status == PENNON_OUT_OF_MEMORY) return pn_out_of_memory(error);
    if (status == PENNON_UNSUPPORTED) {
        field->type = (pn_type){.id = PN_NULL};
        field->nullable = true;
        return set_metadata(arena, field, PN_UNKNOWN_TYPE_KEY, stored->logical_type, error);
    }
    PN_TRY(read_metadata(arena, stored->message, PN_FIELD_METADATA, field, error));
    return apply_extension(arena, stored, field, error);
}

static int compare_ids(const void *a, const void *b) {
    int32_t left = (*(stored_field *const *)a)->id, right = (*(stored_field *const *)b)->id;
    return (left > right) - (left < right);
}

static pennon_status find_parent(stored_field *field, stored_field *root, stored_field **by_id,
                                 size_t count, pennon_error *error) {
    stored_field *wanted = &(stored_field){.id = field->parent_id};
    stored_field **found = field->parent_id == -1 ? &root
                                                  : bsearch(&wanted, by_id, count,
                                                            sizeof(stored_field *), compare_ids);
    if (!found || *found >= field)
        return pn_corrupt(error, "field %" PRId32 " does not follow its parent", field->id);
    field->parent = *found;
    field->parent->child_count++;
    field->depth = field->parent->depth + 1;
    if (field->depth > DEEPEST_FIELD)
        return pn_unsupported(error, PENNON_REASON_LIMIT, "the schema nests more than %d deep",
                              DEEPEST_FIELD);
    return PENNON_OK;
}

/* fields[0] stands for the schema itself, and the manifest's `count` fields follow it. */
static pennon_status link_fields(pn_bytes manifest, stored_field *fields, stored_field **by_id,
                                 size_t count, pennon_error *error) {
    size_t read = 0;
    pn_cursor in = pn_cursor_over(manifest);
    for (pn_proto_field field; read < count && pn_proto_next(&in, &field);) {
        if (field.number != PN_SCHEMA_FIELDS) continue;
        by_id[read] = &fields[read + 1];
        if (!read_field(field.bytes, by_id[read++])) return malformed(error);
    }
    qsort(by_id, count, sizeof(stored_field *), compare_ids);
    for (size_t i = 1; i < count; i++) {
        if (by_id[i]->id == by_id[i - 1]->id)
            return pn_corrupt(error, "two fields have the id %" PRId32, by_id[i]->id);
    }
    for (size_t i = 1; i <= count; i++)
        PN_TRY(find_parent(&fields[i], fields, by_id, count, error));
    return PENNON_OK;
}

static int compare_names(const void *a, const void *b) {
    const stored_field *left = *(stored_field *const *)a, *right = *(stored_field *const *)b;
    if (left->parent != right->parent) return left->parent < right->parent ? -1 : 1;
    return strcmp(left->built->name, right->built->name);
}

/* Fields are asked for by name. This reorders `fields`. */
static pennon_status check_names(stored_field **fields, size_t count, pennon_error *error) {
    qsort(fields, count, sizeof(stored_field *), compare_names);
    for (size_t i = 1; i < count; i++) {
        if (compare_names(&fields[i - 1], &fields[i]) == 0)
            return pn_corrupt(error, "two sibling fields have the name '%.100s'",
                              fields[i]->built->name);
    }
    return PENNON_OK;
}

static pennon_status build_schema(pn_snapshot *snapshot, stored_field *fields, stored_field **by_id,
                                  size_t count, pennon_error *error) {
    pn_field *unplaced = PN_NEW(&snapshot->arena, pn_field, count);
    snapshot->fields_by_id = PN_NEW(&snapshot->arena, const pn_field *, count);
    if (!unplaced || !snapshot->fields_by_id) return pn_out_of_memory(error);
    snapshot->schema = (pn_field){
        .name = "",
        .id = PN_NO_FIELD_ID,
        .type = {.id = PN_STRUCT, .child_count = fields[0].child_count, .children = unplaced}};

    for (stored_field *field = fields; field <= fields + count; field++) {
        if (field->parent) field->built = &field->parent->children[field->parent->placed_count++];
        field->children = unplaced;
        unplaced += field->child_count;
    }
    for (size_t i = count; i > 0; i--) PN_TRY(build_field(&snapshot->arena, &fields[i], error));
    for (size_t i = 0; i < count; i++) snapshot->fields_by_id[i] = by_id[i]->built;
    snapshot->field_count = count;
    return PENNON_OK;
}

static bool has_legacy_files(const pn_snapshot *snapshot) {
    if (snapshot->fragment_count == 0 || snapshot->fragments->file_count == 0) return false;
    return pn_data_file_is_legacy(snapshot->fragments->files); /* 0.1 mixes with no other format */
}

/* Format 0.1 keeps one dictionary for the whole table, in the manifest's file. */
static pennon_status load_dictionaries(pn_snapshot *snapshot, stored_field **by_id,
                                       pennon_error *error) {
    snapshot->dictionaries = PN_NEW(&snapshot->arena, pn_dictionary *, snapshot->field_count);
    if (!snapshot->dictionaries) return pn_out_of_memory(error);
    for (size_t i = 0; i < snapshot->field_count; i++) {
        const pn_field *field = by_id[i]->built;
        if (field->type.id != PN_DICTIONARY) continue;
        uint64_t position = 0, count = 0;
        pn_cursor in = pn_cursor_over(by_id[i]->dictionary);
        for (pn_proto_field part; pn_proto_next(&in, &part);) {
            if (part.number == PN_FIELD_DICTIONARY_POSITION) position = part.value;
            if (part.number == PN_FIELD_DICTIONARY_COUNT) count = part.value;
        }
        if (in.overrun) return malformed(error);
        pennon_status status =
            pn_v0_1_dictionary(pn_buffer_bytes(&snapshot->manifest), position, count,
                               &field->type.children->type, &snapshot->dictionaries[i], error);
        PN_TRY(pn_error_add_context(error, status, "the dictionary of '%s'", field->name));
    }
    return PENNON_OK;
}

/* Points the index at the fields that were copied from `original`. */
static void index_copies(pn_snapshot *snapshot, const pn_field *field, const pn_field *original) {
    const pn_field **slot = pn_snapshot_field_slot(snapshot, field->id);
    if (slot) *slot = field;
    if (field->type.children == original->type.children || pn_is_blob_description(field)) return;
    for (size_t i = 0; i < field->type.child_count; i++)
        index_copies(snapshot, &field->type.children[i], &original->type.children[i]);
}

pennon_status pn_schema_parse(pn_snapshot *snapshot, pn_bytes manifest, pennon_error *error) {
    size_t count = pn_proto_count(manifest, PN_SCHEMA_FIELDS);
    stored_field *fields = pn_calloc(count + 1, sizeof *fields);
    stored_field **by_id = pn_calloc(count, sizeof(stored_field *));
    pennon_status status = fields && by_id ? link_fields(manifest, fields, by_id, count, error)
                                           : pn_out_of_memory(error);
    if (status == PENNON_OK) status = build_schema(snapshot, fields, by_id, count, error);
    bool is_legacy = has_legacy_files(snapshot);
    if (status == PENNON_OK && is_legacy) status = load_dictionaries(snapshot, by_id, error);
    if (status == PENNON_OK) status = check_names(by_id, count, error);
    pn_free(fields);
    pn_free(by_id);
    PN_TRY(status);
    PN_TRY(read_metadata(&snapshot->arena, manifest, PN_SCHEMA_METADATA, &snapshot->schema, error));

    snapshot->written_schema = snapshot->schema;
    if (!is_legacy) PN_TRY(pn_blob_describe(&snapshot->arena, &snapshot->schema, error));
    index_copies(snapshot, &snapshot->schema, &snapshot->written_schema);
    return PENNON_OK;
}

/* Its fields and its metadata have the numbers that they have in a manifest. */
pennon_status pn_schema_of_file(pn_arena *arena, pn_bytes message, pn_field *out,
                                pennon_error *error) {
    pn_snapshot holder = {.arena = *arena};
    pennon_status status = pn_schema_parse(&holder, message, error);
    *arena = holder.arena;
    *out = holder.written_schema;
    return status;
}

pennon_status pn_schema_check_readable(const pn_field *field, pennon_error *error) {
    pn_bytes unknown = {0};
    if (field->type.id == PN_NULL) unknown = pn_field_metadata(field, PN_UNKNOWN_TYPE_KEY);
    if (unknown.data)
        return pn_unsupported(error, PENNON_REASON_TYPE,
                              "'%s' has the type '%.*s', which is not supported; other columns can "
                              "be read by name",
                              field->name, (int)pn_min(unknown.size, 200), unknown.data);
    for (size_t i = 0; i < field->type.child_count; i++)
        PN_TRY(pn_schema_check_readable(&field->type.children[i], error));
    return PENNON_OK;
}
