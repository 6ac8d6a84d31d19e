/* The tables, with their fields in order:
 *
 *   Schema               endianness, fields, metadata
 *   Field                name, nullable, type tag, type, dictionary, children, metadata
 *   DictionaryEncoding   id, index type, ordered
 *   KeyValue             key, value
 *
 * A dictionary's Field has the type and the children of its values. */
#include "arrow/ipc_schema.h"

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
    enum { NAME, NULLABLE, TYPE_TAG, TYPE, DICTIONARY, CHILDREN, METADATA };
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
    enum { FIELDS = 1, METADATA }; /* the endianness is little if it is left out */
    pn_flat_slot slots[] = {
        [FIELDS] = pn_flat_link(), [METADATA] = pn_flat_link_if(schema->metadata_count > 0)};
    pn_flat_add_table(builder, link, slots, PN_COUNT(slots));
    size_t next_id = 0;
    add_children(builder, slots[FIELDS].at, &schema->type, &next_id);
    add_metadata(builder, slots[METADATA].at, schema);
}
