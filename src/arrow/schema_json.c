/*   {"fields": [
 *     {"name": "id", "type": "int64", "nullable": false},
 *     {"name": "embedding", "type": "fixed_size_list", "size": 160, "item": "float"},
 *     {"name": "owner", "type": "struct", "fields": [...], "metadata": {"k": "v"}}
 *   ]}
 *
 * What has its default is left out, and a child that is then only a type is written as that. */
#include "arrow/schema_json.h"

#include <stdlib.h>

#include "arrow/import.h"
#include "arrow/type_parse.h"
#include "base/utf8.h"

/* The member that holds a nested type's only child, and that child's defaults. */
typedef struct role {
    const char *member;
    const char *name; /* NULL: it has to be given */
    bool nullable;
} role;

static const role FIELD = {NULL, NULL, true}, ITEM = {"item", "item", true},
                  ENTRIES = {"entries", "entries", false}, VALUES = {"values", "", true};

static role role_below(pn_type_id id) {
    return id == PN_MAP ? ENTRIES : id == PN_DICTIONARY ? VALUES : ITEM;
}

static bool is_plain_text(pn_bytes bytes) {
    return bytes.size == 0 || (pn_is_utf8(bytes) && !memchr(bytes.data, 0, bytes.size));
}

static json_t *bytes_to_json(pn_bytes bytes) {
    if (is_plain_text(bytes))
        return json_stringn(bytes.size ? (const char *)bytes.data : "", bytes.size);
    pn_text hex = {0};
    for (size_t i = 0; i < bytes.size; i++) pn_text_format(&hex, "%02x", bytes.data[i]);
    return pn_json_put(json_object(), "hex", pn_json_take_text(&hex));
}

/* An object; or pairs, if the keys repeat or are not all text. */
static json_t *metadata_to_json(const pn_field *field) {
    json_t *object = json_object(), *pairs = json_array();
    for (size_t i = 0; i < field->metadata_count; i++) {
        json_t *key = bytes_to_json(field->metadata[i].key);
        json_t *value = bytes_to_json(field->metadata[i].value);
        if (json_is_string(key))
            object = pn_json_put(object, json_string_value(key), json_incref(value));
        pairs = pn_json_add(pairs, pn_json_add(pn_json_add(json_array(), key), value));
    }
    bool use_pairs = object && json_object_size(object) != field->metadata_count;
    json_decref(use_pairs ? object : pairs);
    return use_pairs ? pairs : object;
}

static json_t *field_to_json(const pn_field *field, role place);

static json_t *fields_to_json(const pn_type *type) {
    json_t *fields = json_array();
    for (size_t i = 0; i < type->child_count; i++)
        fields = pn_json_add(fields, field_to_json(&type->children[i], FIELD));
    return fields;
}

static json_t *put_type(json_t *json, const pn_type *type) {
    if (type->id < PN_LIST) {
        pn_text name = {0};
        pn_type_print(type, &name);
        return pn_json_put(json, "type", pn_json_take_text(&name));
    }
    json = pn_json_put(json, "type", json_string(pn_type_id_name(type->id)));
    if (type->id == PN_STRUCT) return pn_json_put(json, "fields", fields_to_json(type));
    if (type->id == PN_FIXED_LIST) json = pn_json_put(json, "size", json_integer(type->size));
    if (type->id == PN_DICTIONARY)
        json = pn_json_put(json, "index", json_string(pn_type_id_name(type->key)));
    if (type->ordered) json = pn_json_put(json, "ordered", json_true());
    role below = role_below(type->id);
    return pn_json_put(json, below.member, field_to_json(&type->children[0], below));
}

static json_t *field_to_json(const pn_field *field, role place) {
    json_t *json = json_object();
    if (!place.name || strcmp(field->name, place.name) != 0)
        json = pn_json_put(json, "name", json_string(field->name));
    json = put_type(json, &field->type);
    if (field->nullable != place.nullable)
        json = pn_json_put(json, "nullable", json_boolean(field->nullable));
    if (field->metadata_count) json = pn_json_put(json, "metadata", metadata_to_json(field));
    if (json_object_size(json) != 1) return json;
    json_t *type = json_incref(json_object_get(json, "type"));
    json_decref(json);
    return type;
}

json_t *pn_schema_to_json(const pn_field *schema) {
    json_t *json = pn_json_put(json_object(), "fields", fields_to_json(&schema->type));
    return schema->metadata_count ? pn_json_put(json, "metadata", metadata_to_json(schema)) : json;
}

static pn_bytes read_bytes(pn_json_reader *in, const json_t *json) {
    if (!json_is_object(json)) return pn_bytes_of(pn_json_as_text(in, json, "metadata value"));
    const char *hex = pn_json_get_text(in, json, "hex");
    size_t size = strlen(hex) / 2;
    if (strlen(hex) % 2 || hex[strspn(hex, "0123456789abcdefABCDEF")])
        PN_JSON_STEP(in, pn_invalid(in->error, "'hex' must be pairs of hexadecimal digits"));
    uint8_t *bytes = pn_json_room(in, size, 1);
    for (size_t i = 0; bytes && i < size; i++)
        bytes[i] = (uint8_t)strtoul((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
    return (pn_bytes){bytes, bytes ? size : 0};
}

static void read_metadata(pn_json_reader *in, const json_t *owner, pn_field *field) {
    json_t *json = pn_json_member(owner, "metadata");
    if (!json) return;
    if (!json_is_array(json)) pn_json_get(in, owner, "metadata", JSON_OBJECT);
    size_t count = json_object_size(json) + json_array_size(json);
    pn_metadata *entries = pn_json_room(in, count, sizeof *entries);
    if (!entries) return;
    field->metadata = entries;
    field->metadata_count = count;
    for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at)) {
        const char *key = pn_arena_strdup(in->arena, json_object_iter_key(at));
        if (!key) PN_JSON_STEP(in, pn_out_of_memory(in->error));
        *entries++ =
            (pn_metadata){pn_bytes_of(key ? key : ""), read_bytes(in, json_object_iter_value(at))};
    }
    for (size_t i = 0; i < json_array_size(json); i++) {
        const json_t *pair = json_array_get(json, i);
        if (json_array_size(pair) != 2)
            PN_JSON_STEP(in,
                         pn_invalid(in->error, "'metadata' is an object, or an array of pairs"));
        entries[i].key = read_bytes(in, json_array_get(pair, 0));
        entries[i].value = read_bytes(in, json_array_get(pair, 1));
    }
}

static void refuse_other_keys(pn_json_reader *in, const json_t *json, const char *const *known) {
    const char *unknown = pn_json_unknown_key(json, known);
    if (unknown)
        PN_JSON_STEP(in, pn_invalid(in->error, "the key '%s' means nothing here", unknown));
}

static void read_field(pn_json_reader *in, const json_t *json, role place, int depth,
                       pn_field *out);

static void read_fields(pn_json_reader *in, const json_t *owner, int depth, pn_type *type) {
    const json_t *fields = pn_json_get(in, owner, "fields", JSON_ARRAY);
    type->child_count = json_array_size(fields);
    pn_field *children = pn_json_room(in, type->child_count, sizeof *children);
    type->children = children;
    for (size_t i = 0; in->status == PENNON_OK && i < type->child_count; i++) {
        read_field(in, json_array_get(fields, i), FIELD, depth + 1, &children[i]);
        if (in->status == PENNON_OK || depth > 3) continue;
        if (*children[i].name) {
            pn_error_prefix(in->error, "field '%s'", children[i].name);
        } else {
            pn_error_prefix(in->error, "field %zu", i + 1);
        }
    }
}

/* Completes a nested type that was only named, and lists the members that it may have. */
static void read_children(pn_json_reader *in, const json_t *json, int depth, pn_type *type,
                          const char **members) {
    if (type->id == PN_STRUCT) {
        *members = "fields";
        read_fields(in, json, depth, type);
        return;
    }
    role below = role_below(type->id);
    *members++ = below.member;
    if (type->id == PN_FIXED_LIST) {
        uint64_t size = pn_json_get_count(in, json, *members++ = "size");
        if (size > INT32_MAX) PN_JSON_STEP(in, pn_invalid(in->error, "'size' is too large"));
        type->size = (uint32_t)size;
    }
    if (type->id == PN_DICTIONARY) {
        pn_type key = {0};
        const char *name = pn_json_get_text(in, json, *members++ = "index");
        PN_JSON_STEP(in, pn_type_parse(in->arena, name, depth, &key, in->error));
        type->key = key.id;
    }
    if (!pn_is_list(type->id))
        type->ordered = pn_json_flag_or(in, json, *members = "ordered", false);
    const json_t *given = pn_json_member(json, below.member);
    if (!given) pn_json_get(in, json, below.member, JSON_OBJECT);
    pn_field *child = pn_json_room(in, 1, sizeof *child);
    if (child) read_field(in, given, below, depth + 1, child);
    type->children = child;
    type->child_count = 1;
}

static void read_field(pn_json_reader *in, const json_t *json, role place, int depth,
                       pn_field *out) {
    const char *known[8] = {"name", "type", "nullable", "metadata"};
    *out = (pn_field){.name = "", .id = PN_NO_FIELD_ID};
    bool is_bare_type = place.name && json_is_string(json);
    if (!is_bare_type && !json_is_object(json))
        PN_JSON_STEP(in, pn_invalid(in->error, "a field is an object with a 'name' and a 'type'"));
    out->name = place.name ? pn_json_text_or(in, json, "name", place.name)
                           : pn_json_get_text(in, json, "name");
    out->nullable = pn_json_flag_or(in, json, "nullable", place.nullable);
    read_metadata(in, json, out);

    const char *type =
        pn_json_as_text(in, is_bare_type ? json : pn_json_member(json, "type"), "type");
    PN_JSON_STEP(in, pn_type_parse(in->arena, type, depth, &out->type, in->error));
    if (in->status == PENNON_OK && out->type.id >= PN_LIST && !out->type.child_count)
        read_children(in, json, depth, &out->type, known + 4);
    refuse_other_keys(in, json, known);
    PN_JSON_STEP(in, pn_type_validate(&out->type, in->error));
}

pennon_status pn_schema_from_json(pn_arena *arena, const json_t *json, pn_field *out,
                                  pennon_error *error) {
    *out = (pn_field){.name = "", .id = PN_NO_FIELD_ID, .type.id = PN_STRUCT};
    if (!json_is_object(json))
        return pn_invalid(error, "a schema is an object such as "
                                 "{\"fields\": [{\"name\": \"id\", \"type\": \"int64\"}]}");
    pn_json_reader in = {.arena = arena, .error = error};
    read_fields(&in, json, 0, &out->type);
    read_metadata(&in, json, out);
    refuse_other_keys(&in, json, (const char *[]){"fields", "metadata", NULL});
    return in.status;
}
