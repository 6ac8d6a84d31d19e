/* The tables, with their fields in order:
 *
 *   Schema               endianness, fields, metadata
 *   Field                name, nullable, type tag, type, dictionary, children, metadata
 *   DictionaryEncoding   id, index type, ordered
 *   KeyValue             key, value
 *
 * A dictionary's Field has the type and the children of its values. */
#include "arrow/ipc/schema.h"

#include "arrow/import.h"
#include "arrow/ipc/flat_reader.h"
#include "base/utf8.h"

enum { SCHEMA_ENDIANNESS, SCHEMA_FIELDS, SCHEMA_METADATA }; /* little-endian by default */
enum { NAME, NULLABLE, TYPE_TAG, TYPE, DICTIONARY, CHILDREN, METADATA };

static const uint8_t type_tags[] = {
    [PN_NULL] = 1,          [PN_INT8] = 2,          [PN_INT16] = 2,       [PN_INT32] = 2,
    [PN_INT64] = 2,         [PN_UINT8] = 2,         [PN_UINT16] = 2,      [PN_UINT32] = 2,
    [PN_UINT64] = 2,        [PN_FLOAT16] = 3,       [PN_FLOAT32] = 3,     [PN_FLOAT64] = 3,
    [PN_BINARY] = 4,        [PN_STRING] = 5,        [PN_BOOL] = 6,        [PN_DECIMAL128] = 7,
    [PN_DECIMAL256] = 7,    [PN_DATE32] = 8,        [PN_DATE64] = 8,      [PN_TIME32] = 9,
    [PN_TIME64] = 9,        [PN_TIMESTAMP] = 10,    [PN_LIST] = 12,       [PN_STRUCT] = 13,
    [PN_FIXED_BINARY] = 15, [PN_FIXED_LIST] = 16,   [PN_MAP] = 17,        [PN_DURATION] = 18,
    [PN_LARGE_BINARY] = 19, [PN_LARGE_STRING] = 20, [PN_LARGE_LIST] = 21,
};
enum { BINARY_VIEW_TAG = 23, STRING_VIEW_TAG = 24 };

/* The format numbers units of time as pn_time_unit does. */
static void set_parameters(const pn_type *type, pn_flat_slot *slots) {
    pn_flat_slot bits = pn_flat_scalar(4, 8 * pn_type_width(type));
    pn_flat_slot unit = pn_flat_scalar(2, type->unit);
    switch (type->id) {
    case PN_FLOAT16:
    case PN_FLOAT32:
    case PN_FLOAT64: slots[0] = pn_flat_scalar(2, type->id - PN_FLOAT16); break;
    case PN_DECIMAL128:
    case PN_DECIMAL256:
        slots[0] = pn_flat_scalar(4, (uint32_t)type->precision);
        slots[1] = pn_flat_scalar(4, (uint32_t)type->scale);
        slots[2] = bits;
        break;
    case PN_DATE32:
    case PN_DATE64: slots[0] = pn_flat_scalar(2, type->id == PN_DATE64); break;
    case PN_TIME32:
    case PN_TIME64:
        slots[0] = unit;
        slots[1] = bits;
        break;
    case PN_TIMESTAMP:
    case PN_DURATION:
        slots[0] = unit;
        slots[1] = pn_flat_link_if(type->zone != NULL);
        break;
    case PN_FIXED_BINARY:
    case PN_FIXED_LIST: slots[0] = pn_flat_scalar(4, type->size); break;
    case PN_MAP: slots[0] = pn_flat_scalar(1, type->ordered); break;
    default:
        if (!pn_is_integer(type->id)) break;
        slots[0] = bits;
        slots[1] = pn_flat_scalar(1, pn_is_signed(type->id));
    }
}

static void add_type(pn_flat_builder *builder, size_t link, const pn_type *type) {
    pn_flat_slot slots[3] = {0};
    set_parameters(type, slots);
    pn_flat_add_table(builder, link, slots, PN_COUNT(slots));
    if (type->zone) pn_flat_add_string(builder, slots[1].at, pn_bytes_of(type->zone));
}

static void add_metadata(pn_flat_builder *builder, size_t link, const pn_field *field) {
    if (field->metadata_count == 0) return;
    size_t links = pn_flat_add_links(builder, link, field->metadata_count);
    for (size_t i = 0; i < field->metadata_count; i++) {
        pn_flat_slot slots[] = {pn_flat_link(), pn_flat_link()};
        pn_flat_add_table(builder, links + i * PN_FLAT_LINK_SIZE, slots, PN_COUNT(slots));
        pn_flat_add_string(builder, slots[0].at, field->metadata[i].key);
        pn_flat_add_string(builder, slots[1].at, field->metadata[i].value);
    }
}

static void add_encoding(pn_flat_builder *builder, size_t link, const pn_type *type, size_t id) {
    pn_flat_slot slots[] = {pn_flat_scalar(8, id), pn_flat_link(),
                            pn_flat_scalar(1, type->ordered)};
    pn_flat_add_table(builder, link, slots, PN_COUNT(slots));
    add_type(builder, slots[1].at, &(pn_type){.id = type->key});
}

static void add_children(pn_flat_builder *builder, size_t link, const pn_type *type,
                         size_t *next_id);

static void add_field(pn_flat_builder *builder, size_t link, const pn_field *field,
                      size_t *next_id) {
    bool is_encoded = field->type.id == PN_DICTIONARY;
    const pn_type *type = is_encoded ? &field->type.children[0].type : &field->type;
    assert(type->id != PN_DICTIONARY);
    pn_flat_slot slots[] = {[NAME] = pn_flat_link(),
                            [NULLABLE] = pn_flat_scalar(1, field->nullable),
                            [TYPE_TAG] = pn_flat_scalar(1, type_tags[type->id]),
                            [TYPE] = pn_flat_link(),
                            [DICTIONARY] = pn_flat_link_if(is_encoded),
                            [CHILDREN] = pn_flat_link(),
                            [METADATA] = pn_flat_link_if(field->metadata_count > 0)};
    pn_flat_add_table(builder, link, slots, PN_COUNT(slots));
    pn_flat_add_string(builder, slots[NAME].at, pn_bytes_of(field->name));
    add_type(builder, slots[TYPE].at, type);
    if (is_encoded) add_encoding(builder, slots[DICTIONARY].at, &field->type, (*next_id)++);
    add_children(builder, slots[CHILDREN].at, type, next_id);
    add_metadata(builder, slots[METADATA].at, field);
}

static void add_children(pn_flat_builder *builder, size_t link, const pn_type *type,
                         size_t *next_id) {
    size_t links = pn_flat_add_links(builder, link, type->child_count);
    for (size_t i = 0; i < type->child_count; i++)
        add_field(builder, links + i * PN_FLAT_LINK_SIZE, &type->children[i], next_id);
}

void pn_ipc_add_schema(pn_flat_builder *builder, size_t link, const pn_field *schema) {
    pn_flat_slot slots[] = {[SCHEMA_FIELDS] = pn_flat_link(),
                            [SCHEMA_METADATA] = pn_flat_link_if(schema->metadata_count > 0)};
    pn_flat_add_table(builder, link, slots, PN_COUNT(slots));
    size_t next_id = 0;
    add_children(builder, slots[SCHEMA_FIELDS].at, &schema->type, &next_id);
    add_metadata(builder, slots[SCHEMA_METADATA].at, schema);
}

typedef struct schema_reader {
    pn_flat_reader in;
    pn_arena *arena;
    size_t most_bytes; /* of the arena: links may lead to the same table over and over */
} schema_reader;

static pennon_status malformed(pennon_error *error) {
    return pn_corrupt(error, "the Arrow stream's schema is malformed");
}

static pennon_status read_bytes(schema_reader *self, uint64_t table, unsigned slot, pn_bytes *out,
                                pennon_error *error) {
    pn_flat_vector stored = pn_flat_items(&self->in, table, slot, 1);
    if (self->in.overrun || self->arena->size > self->most_bytes) return malformed(error);
    char *copy = pn_arena_copy(self->arena, self->in.bytes.data + stored.first, stored.count);
    *out = (pn_bytes){(const uint8_t *)copy, stored.count};
    return copy ? PENNON_OK : pn_out_of_memory(error);
}

static pennon_status read_text(schema_reader *self, uint64_t table, unsigned slot, const char **out,
                               pennon_error *error) {
    pn_bytes text;
    PN_TRY(read_bytes(self, table, slot, &text, error));
    *out = (const char *)text.data;
    return pn_is_utf8(text) && strlen(*out) == text.size ? PENNON_OK : malformed(error);
}

static pennon_status read_metadata(schema_reader *self, uint64_t table, unsigned slot,
                                   pn_field *field, pennon_error *error) {
    pn_flat_vector links = pn_flat_items(&self->in, table, slot, PN_FLAT_LINK_SIZE);
    pn_metadata *entries = PN_NEW(self->arena, pn_metadata, links.count);
    if (!entries) return pn_out_of_memory(error);
    field->metadata = entries;
    field->metadata_count = links.count;
    for (size_t i = 0; i < links.count; i++) {
        uint64_t entry = pn_flat_follow(&self->in, links.first + i * PN_FLAT_LINK_SIZE);
        PN_TRY(read_bytes(self, entry, 0, &entries[i].key, error));
        PN_TRY(read_bytes(self, entry, 1, &entries[i].value, error));
    }
    return PENNON_OK;
}

/* The inverse of set_parameters(): whether the table describes a type with this id. */
static bool read_parameters(pn_flat_reader *in, uint64_t table, pn_type *type) {
    uint64_t bits = 8 * pn_type_width(type), unit = 0;
    switch (type->id) {
    case PN_FLOAT16:
    case PN_FLOAT32:
    case PN_FLOAT64: return pn_flat_get(in, table, 0, 2) == type->id - PN_FLOAT16;
    case PN_DECIMAL128:
    case PN_DECIMAL256:
        type->precision = (int32_t)pn_flat_get(in, table, 0, 4);
        type->scale = (int32_t)pn_flat_get(in, table, 1, 4);
        return pn_flat_get_or(in, table, 2, 4, 128) == bits;
    case PN_DATE32:
    case PN_DATE64: return pn_flat_get_or(in, table, 0, 2, 1) == (type->id == PN_DATE64);
    case PN_TIME32:
    case PN_TIME64:
    case PN_TIMESTAMP:
    case PN_DURATION:
        unit = pn_flat_get_or(in, table, 0, 2, type->id == PN_TIMESTAMP ? PN_SECOND : PN_MILLI);
        type->unit = (pn_time_unit)pn_min(unit, PN_NANO);
        return unit <= PN_NANO &&
               (type->id > PN_TIME64 || (unit > PN_MILLI) == (type->id == PN_TIME64));
    case PN_FIXED_BINARY:
    case PN_FIXED_LIST:
        type->size = (uint32_t)pn_flat_get(in, table, 0, 4);
        return type->size <= INT32_MAX;
    case PN_MAP: type->ordered = pn_flat_get(in, table, 0, 1); return true;
    default:
        return !pn_is_integer(type->id) || (pn_flat_get(in, table, 0, 4) == bits &&
                                            pn_flat_get(in, table, 1, 1) == pn_is_signed(type->id));
    }
}

static pennon_status read_type(schema_reader *self, uint64_t tag, uint64_t table, pn_type *out,
                               pennon_error *error) {
    for (pn_type_id id = 0; id < PN_COUNT(type_tags); id++) {
        *out = (pn_type){.id = id};
        if (type_tags[id] != tag || !read_parameters(&self->in, table, out)) continue;
        if (id == PN_TIMESTAMP) PN_TRY(read_text(self, table, 1, &out->zone, error));
        if (out->zone && !out->zone[0]) out->zone = NULL;
        return PENNON_OK;
    }
    return pn_unsupported(error, PENNON_REASON_TYPE,
                          "the Arrow stream has a type that no Lance table has, such as a union "
                          "or a list view; cast that column before writing it");
}

/* Puts the type that has been read below a dictionary. */
static pennon_status read_encoding(schema_reader *self, uint64_t table, pn_field *field,
                                   pennon_error *error) {
    pn_field *values = PN_NEW(self->arena, pn_field, 1);
    if (!values) return pn_out_of_memory(error);
    uint64_t id = pn_flat_get(&self->in, table, 0, 8);
    if (id > INT32_MAX) return malformed(error);
    *values = (pn_field){.name = "", .id = field->id, .nullable = true, .type = field->type};
    field->id = (int32_t)id;
    pn_type key = {.id = PN_INT32};
    if (pn_flat_find(&self->in, table, 1))
        PN_TRY(
            read_type(self, type_tags[PN_INT32], pn_flat_child(&self->in, table, 1), &key, error));
    field->type = (pn_type){.id = PN_DICTIONARY,
                            .key = key.id,
                            .ordered = pn_flat_get(&self->in, table, 2, 1),
                            .child_count = 1,
                            .children = values};
    return PENNON_OK;
}

static pennon_status read_children(schema_reader *self, uint64_t table, unsigned slot, int depth,
                                   pn_type *type, pennon_error *error);

static pennon_status read_field(schema_reader *self, uint64_t table, int depth, pn_field *out,
                                pennon_error *error) {
    pn_flat_reader *in = &self->in;
    bool is_encoded = pn_flat_find(in, table, DICTIONARY);
    depth += is_encoded;
    if (depth > PN_MAX_TYPE_DEPTH)
        return pn_unsupported(error, PENNON_REASON_LIMIT, "types nest more than %d deep",
                              PN_MAX_TYPE_DEPTH);
    *out = (pn_field){.id = PN_NO_FIELD_ID, .nullable = pn_flat_get(in, table, NULLABLE, 1)};
    PN_TRY(read_text(self, table, NAME, &out->name, error));
    PN_TRY(read_metadata(self, table, METADATA, out, error));
    uint64_t tag = pn_flat_get(in, table, TYPE_TAG, 1);
    if (tag == BINARY_VIEW_TAG || tag == STRING_VIEW_TAG) {
        out->id = PN_IPC_VIEWS;
        tag = type_tags[tag == STRING_VIEW_TAG ? PN_STRING : PN_BINARY];
    }
    PN_TRY(read_type(self, tag, pn_flat_child(in, table, TYPE), &out->type, error));
    PN_TRY(read_children(self, table, CHILDREN, depth, &out->type, error));
    if (pn_type_validate(&out->type, NULL) != PENNON_OK) return malformed(error);
    return is_encoded ? read_encoding(self, pn_flat_child(in, table, DICTIONARY), out, error)
                      : PENNON_OK;
}

static pennon_status read_children(schema_reader *self, uint64_t table, unsigned slot, int depth,
                                   pn_type *type, pennon_error *error) {
    pn_flat_vector links = pn_flat_items(&self->in, table, slot, PN_FLAT_LINK_SIZE);
    pn_field *children = PN_NEW(self->arena, pn_field, links.count);
    if (!children) return pn_out_of_memory(error);
    type->children = children;
    type->child_count = links.count;
    for (size_t i = 0; i < links.count; i++)
        PN_TRY(read_field(self, pn_flat_follow(&self->in, links.first + i * PN_FLAT_LINK_SIZE),
                          depth + 1, &children[i], error));
    return PENNON_OK;
}

pennon_status pn_ipc_read_schema(pn_bytes metadata, uint64_t table, pn_arena *arena, pn_field *out,
                                 pennon_error *error) {
    enum { MOST_GROWTH = 64 };
    schema_reader self = {{metadata, false}, arena, arena->size + metadata.size * MOST_GROWTH};
    *out = (pn_field){.name = "", .id = PN_NO_FIELD_ID, .type.id = PN_STRUCT};
    if (pn_flat_get(&self.in, table, SCHEMA_ENDIANNESS, 2) != 0)
        return pn_unsupported(error, PENNON_REASON_ENCODING, "the Arrow stream is big-endian");
    PN_TRY(read_children(&self, table, SCHEMA_FIELDS, 0, &out->type, error));
    PN_TRY(read_metadata(&self, table, SCHEMA_METADATA, out, error));
    return self.in.overrun ? malformed(error) : PENNON_OK;
}
