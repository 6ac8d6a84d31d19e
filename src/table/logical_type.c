/* Parameters follow the name, separated by colons. A parameter may itself hold colons, so those
 * after it are found from the right.
 *
 *   timestamp:UNIT:ZONE              "-" for no zone
 *   decimal:BITS:PRECISION:SCALE
 *   fixed_size_binary:BYTES
 *   fixed_size_list:TYPE:ITEMS       the item is a field of its own only if TYPE is "struct"
 *   dict:TYPE:KEY:ORDERED */
#include "table/logical_type.h"

#include "arrow/convert.h"
#include "base/digits.h"

#define LITERAL(text) \
    { (const uint8_t *)(text), sizeof(text) - 1 }

/* Within a fixed-size list or a dictionary, which a manifest spells as one field. */
enum { MOST_INNER_TYPES = 16 };

static const struct {
    pn_bytes name;
    pn_type_id id;
    pn_time_unit unit;
} PLAIN_TYPES[] = {
    {LITERAL("null"), PN_NULL, 0},
    {LITERAL("bool"), PN_BOOL, 0},
    {LITERAL("int8"), PN_INT8, 0},
    {LITERAL("int16"), PN_INT16, 0},
    {LITERAL("int32"), PN_INT32, 0},
    {LITERAL("int64"), PN_INT64, 0},
    {LITERAL("uint8"), PN_UINT8, 0},
    {LITERAL("uint16"), PN_UINT16, 0},
    {LITERAL("uint32"), PN_UINT32, 0},
    {LITERAL("uint64"), PN_UINT64, 0},
    {LITERAL("halffloat"), PN_FLOAT16, 0},
    {LITERAL("float"), PN_FLOAT32, 0},
    {LITERAL("double"), PN_FLOAT64, 0},
    {LITERAL("string"), PN_STRING, 0},
    {LITERAL("large_string"), PN_LARGE_STRING, 0},
    {LITERAL("binary"), PN_BINARY, 0},
    {LITERAL("large_binary"), PN_LARGE_BINARY, 0},
    {LITERAL("json"), PN_LARGE_BINARY, 0},
    {LITERAL("blob"), PN_LARGE_BINARY, 0},
    {LITERAL("date32:day"), PN_DATE32, 0},
    {LITERAL("date64:ms"), PN_DATE64, 0},
    {LITERAL("time32:s"), PN_TIME32, PN_SECOND},
    {LITERAL("time32:ms"), PN_TIME32, PN_MILLI},
    {LITERAL("time64:us"), PN_TIME64, PN_MICRO},
    {LITERAL("time64:ns"), PN_TIME64, PN_NANO},
    {LITERAL("duration:s"), PN_DURATION, PN_SECOND},
    {LITERAL("duration:ms"), PN_DURATION, PN_MILLI},
    {LITERAL("duration:us"), PN_DURATION, PN_MICRO},
    {LITERAL("duration:ns"), PN_DURATION, PN_NANO},
};

static const char *const UNITS[] = {"s:", "ms:", "us:", "ns:"};

static const pn_metadata BFLOAT16_METADATA[] = {
    {LITERAL("ARROW:extension:name"), LITERAL("lance.bfloat16")},
    {LITERAL("ARROW:extension:metadata"), LITERAL("")},
};

static const pn_field BFLOAT16_ITEM = {
    .name = "item",
    .id = PN_NO_FIELD_ID,
    .nullable = true,
    .type = {.id = PN_FIXED_BINARY, .size = 2},
    .metadata_count = PN_COUNT(BFLOAT16_METADATA),
    .metadata = BFLOAT16_METADATA,
};

static pennon_status parse_value_type(pn_arena *arena, pn_bytes text, unsigned depth, pn_type *out,
                                      pennon_error *error);

static pennon_status known_if(bool is_known, pennon_error *error) {
    return is_known ? PENNON_OK : pn_unsupported(error, PENNON_REASON_TYPE, "unknown type");
}

static bool is(pn_bytes text, const char *word) { return pn_bytes_equal(text, pn_bytes_of(word)); }

static bool cut_prefix(pn_bytes *text, const char *prefix) {
    size_t size = strlen(prefix);
    if (text->size < size || memcmp(text->data, prefix, size) != 0) return false;
    *text = (pn_bytes){text->data + size, text->size - size};
    return true;
}

/* Removes the last parameter and its colon, and returns it. */
static pn_bytes cut_last(pn_bytes *text) {
    size_t start = text->size;
    while (start > 0 && text->data[start - 1] != ':') start--;
    pn_bytes last = {text->data + start, text->size - start};
    text->size = start ? start - 1 : 0;
    return last;
}

/* From 0 to INT32_MAX, or else -1. */
static int32_t number_of(pn_bytes text) {
    uint64_t number;
    return pn_parse_digits(text, 0, INT32_MAX, &number) ? (int32_t)number : -1;
}

static bool parse_plain(pn_bytes text, pn_type *out) {
    for (size_t i = 0; i < PN_COUNT(PLAIN_TYPES); i++) {
        if (!pn_bytes_equal(text, PLAIN_TYPES[i].name)) continue;
        *out = (pn_type){.id = PLAIN_TYPES[i].id, .unit = PLAIN_TYPES[i].unit};
        return true;
    }
    return false;
}

static bool parse_decimal(pn_bytes text, pn_type *out) {
    pn_bytes scale_text = cut_last(&text);
    bool is_negative = cut_prefix(&scale_text, "-");
    int32_t scale = number_of(scale_text), precision = number_of(cut_last(&text));
    bool is_wide = is(text, "256");
    *out = (pn_type){.id = is_wide ? PN_DECIMAL256 : PN_DECIMAL128,
                     .precision = precision,
                     .scale = is_negative ? -scale : scale};
    return (is_wide || is(text, "128")) && precision >= 1 && precision <= (is_wide ? 76 : 38) &&
           scale >= 0 && scale <= INT8_MAX + is_negative;
}

static pennon_status parse_timestamp(pn_arena *arena, pn_bytes text, pn_type *out,
                                     pennon_error *error) {
    size_t unit = 0;
    while (unit < PN_COUNT(UNITS) && !cut_prefix(&text, UNITS[unit])) unit++;
    PN_TRY(known_if(unit < PN_COUNT(UNITS), error));
    *out = (pn_type){.id = PN_TIMESTAMP, .unit = (pn_time_unit)unit};
    if (text.size == 0 || is(text, "-")) return PENNON_OK;
    out->zone = pn_arena_copy(arena, text.data, text.size);
    return out->zone ? PENNON_OK : pn_out_of_memory(error);
}

static pennon_status add_child(pn_arena *arena, const char *name, pn_bytes text, unsigned depth,
                               pn_type *parent, pennon_error *error) {
    pn_field *child = PN_NEW(arena, pn_field, 1);
    if (!child) return pn_out_of_memory(error);
    *child = (pn_field){.name = name, .id = PN_NO_FIELD_ID, .nullable = true};
    parent->child_count = 1;
    parent->children = child;
    return parse_value_type(arena, text, depth + 1, &child->type, error);
}

static pennon_status parse_fixed_list(pn_arena *arena, pn_bytes text, unsigned depth, pn_type *out,
                                      pennon_error *error) {
    int32_t size = number_of(cut_last(&text));
    PN_TRY(known_if(size >= 0, error));
    *out = (pn_type){
        .id = PN_FIXED_LIST, .size = (uint32_t)size, .child_count = 1, .children = &BFLOAT16_ITEM};
    if (is(text, "lance.bfloat16")) return PENNON_OK;
    return add_child(arena, "item", text, depth, out, error);
}

static pennon_status parse_dictionary(pn_arena *arena, pn_bytes text, unsigned depth, pn_type *out,
                                      pennon_error *error) {
    bool ordered = is(cut_last(&text), "true");
    pn_type key = {0};
    PN_TRY(known_if(parse_plain(cut_last(&text), &key) && pn_is_integer(key.id), error));
    *out = (pn_type){.id = PN_DICTIONARY, .key = key.id, .ordered = ordered};
    PN_TRY(add_child(arena, "", text, depth, out, error));
    return known_if(out->children[0].type.id != PN_DICTIONARY, error);
}

/* A type that the string describes whole. */
static pennon_status parse_value_type(pn_arena *arena, pn_bytes text, unsigned depth, pn_type *out,
                                      pennon_error *error) {
    PN_TRY(known_if(depth <= MOST_INNER_TYPES, error));
    if (cut_prefix(&text, "timestamp:")) return parse_timestamp(arena, text, out, error);
    if (cut_prefix(&text, "decimal:")) return known_if(parse_decimal(text, out), error);
    if (cut_prefix(&text, "dict:")) return parse_dictionary(arena, text, depth, out, error);
    if (cut_prefix(&text, "fixed_size_list:"))
        return parse_fixed_list(arena, text, depth, out, error);
    if (cut_prefix(&text, "fixed_size_binary:")) {
        *out = (pn_type){.id = PN_FIXED_BINARY, .size = (uint32_t)number_of(text)};
        return known_if(number_of(text) >= 0, error);
    }
    return known_if(parse_plain(text, out), error);
}

pennon_status pn_logical_type_parse(pn_arena *arena, pn_bytes text, pn_type *out,
                                    pennon_error *error) {
    const pn_type *item = out->child_count == 1 ? &out->children[0].type : NULL;
    if (is(text, "struct")) {
        out->id = PN_STRUCT;
        return PENNON_OK;
    }
    if (is(text, "map")) {
        out->id = PN_MAP;
        return known_if(item && item->id == PN_STRUCT && item->child_count == 2, error);
    }
    if (cut_prefix(&text, "fixed_size_list:struct:")) {
        out->id = PN_FIXED_LIST;
        out->size = (uint32_t)number_of(text);
        return known_if(item && item->id == PN_STRUCT && number_of(text) >= 0, error);
    }
    bool is_large = is(text, "large_list") || is(text, "large_list.struct");
    if (is_large || is(text, "list") || is(text, "list.struct")) {
        out->id = is_large ? PN_LARGE_LIST : PN_LIST;
        return known_if(item != NULL, error);
    }
    return parse_value_type(arena, text, 0, out, error);
}

static bool print_plain(const pn_type *type, pn_text *out) {
    for (size_t i = 0; i < PN_COUNT(PLAIN_TYPES); i++) {
        if (PLAIN_TYPES[i].id != type->id || PLAIN_TYPES[i].unit != type->unit) continue;
        pn_text_add_bytes(out, PLAIN_TYPES[i].name.data, PLAIN_TYPES[i].name.size);
        return true;
    }
    return false;
}

static bool print_value_type(const pn_type *type, unsigned depth, pn_text *out) {
    bool is_known = depth <= MOST_INNER_TYPES;
    switch (type->id) {
    case PN_TIMESTAMP:
        pn_text_format(out, "timestamp:%s%s", UNITS[type->unit], type->zone ? type->zone : "-");
        return is_known;
    case PN_DECIMAL128:
    case PN_DECIMAL256:
        pn_text_format(out, "decimal:%zu:%" PRId32 ":%" PRId32, pn_type_width(type) * 8,
                       type->precision, type->scale);
        return is_known;
    case PN_FIXED_BINARY:
        pn_text_format(out, "fixed_size_binary:%" PRIu32, type->size);
        return is_known;
    case PN_FIXED_LIST:
        pn_text_add(out, "fixed_size_list:");
        if (pn_is_bfloat16(type->children)) {
            pn_text_add(out, "lance.bfloat16");
        } else {
            is_known &= print_value_type(&type->children->type, depth + 1, out);
        }
        pn_text_format(out, ":%" PRIu32, type->size);
        return is_known && type->size > 0;
    case PN_DICTIONARY:
        pn_text_add(out, "dict:");
        is_known &= print_value_type(&type->children->type, depth + 1, out);
        pn_text_add(out, ":");
        is_known &= print_plain(&(pn_type){.id = type->key}, out);
        pn_text_add(out, ":false"); /* Lance keeps no order of the values */
        return is_known && type->children->type.id != PN_DICTIONARY;
    default: return is_known && print_plain(type, out);
    }
}

bool pn_logical_type_lists_children(const pn_type *type) {
    if (type->id == PN_FIXED_LIST) return type->children->type.id == PN_STRUCT;
    return type->id == PN_STRUCT || type->id == PN_MAP || pn_is_list(type->id);
}

bool pn_logical_type_print(const pn_type *type, pn_text *out) {
    if (!pn_logical_type_lists_children(type)) return print_value_type(type, 0, out);
    if (type->id == PN_FIXED_LIST) {
        pn_text_format(out, "fixed_size_list:struct:%" PRIu32, type->size);
        return type->size > 0;
    }
    if (type->id == PN_STRUCT || type->id == PN_MAP) {
        pn_text_add(out, type->id == PN_MAP ? "map" : "struct");
    } else {
        pn_text_add(out, type->id == PN_LIST ? "list" : "large_list");
        if (type->children->type.id == PN_STRUCT) pn_text_add(out, ".struct");
    }
    return true;
}
