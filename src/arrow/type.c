#include "arrow/type.h"

#include <stdio.h>

static const struct {
    const char *name;
    uint8_t width;
} TYPES[] = {
    [PN_NULL] = {"null", 0},
    [PN_BOOL] = {"bool", 0},
    [PN_INT8] = {"int8", 1},
    [PN_INT16] = {"int16", 2},
    [PN_INT32] = {"int32", 4},
    [PN_INT64] = {"int64", 8},
    [PN_UINT8] = {"uint8", 1},
    [PN_UINT16] = {"uint16", 2},
    [PN_UINT32] = {"uint32", 4},
    [PN_UINT64] = {"uint64", 8},
    [PN_FLOAT16] = {"halffloat", 2},
    [PN_FLOAT32] = {"float", 4},
    [PN_FLOAT64] = {"double", 8},
    [PN_DECIMAL128] = {"decimal128", 16},
    [PN_DECIMAL256] = {"decimal256", 32},
    [PN_DATE32] = {"date32", 4},
    [PN_DATE64] = {"date64", 8},
    [PN_TIME32] = {"time32", 4},
    [PN_TIME64] = {"time64", 8},
    [PN_TIMESTAMP] = {"timestamp", 8},
    [PN_DURATION] = {"duration", 8},
    [PN_FIXED_BINARY] = {"fixed_size_binary", 0},
    [PN_STRING] = {"string", 0},
    [PN_LARGE_STRING] = {"large_string", 0},
    [PN_BINARY] = {"binary", 0},
    [PN_LARGE_BINARY] = {"large_binary", 0},
    [PN_LIST] = {"list", 0},
    [PN_LARGE_LIST] = {"large_list", 0},
    [PN_FIXED_LIST] = {"fixed_size_list", 0},
    [PN_MAP] = {"map", 0},
    [PN_STRUCT] = {"struct", 0},
    [PN_DICTIONARY] = {"dictionary", 0},
};

size_t pn_type_width(const pn_type *type) {
    return type->id == PN_FIXED_BINARY ? type->size : TYPES[type->id].width;
}

const char *pn_type_id_name(pn_type_id id) { return TYPES[id].name; }

bool pn_type_equal(const pn_type *a, const pn_type *b) {
    if (a->id != b->id || a->size != b->size || a->precision != b->precision ||
        a->scale != b->scale || a->unit != b->unit || a->key != b->key ||
        a->child_count != b->child_count)
        return false;
    if (strcmp(a->zone ? a->zone : "", b->zone ? b->zone : "") != 0) return false;
    if (a->id == PN_MAP) { /* the names of entries, keys and values are conventions */
        a = &a->children[0].type;
        b = &b->children[0].type;
        return a->child_count == 2 && b->child_count == 2 &&
               pn_type_equal(&a->children[0].type, &b->children[0].type) &&
               pn_type_equal(&a->children[1].type, &b->children[1].type);
    }
    for (size_t i = 0; i < a->child_count; i++) {
        if (a->id == PN_STRUCT && strcmp(a->children[i].name, b->children[i].name) != 0)
            return false;
        if (!pn_type_equal(&a->children[i].type, &b->children[i].type)) return false;
    }
    return true;
}

static void print_children(const pn_type *type, pn_text *out) {
    const pn_type *parent = type->id == PN_MAP ? &type->children[0].type : type;
    pn_text_add(out, "<");
    if (type->id == PN_DICTIONARY) pn_text_format(out, "%s, ", TYPES[type->key].name);
    for (size_t i = 0; i < parent->child_count; i++) {
        if (i) pn_text_add(out, ", ");
        if (type->id == PN_STRUCT) pn_text_format(out, "%s: ", parent->children[i].name);
        pn_type_print(&parent->children[i].type, out);
    }
    pn_text_add(out, ">");
}

void pn_type_print(const pn_type *type, pn_text *out) {
    static const char *const units[] = {"s", "ms", "us", "ns"};
    pn_text_add(out, TYPES[type->id].name);
    if (type->id >= PN_LIST) print_children(type, out);
    if (type->id == PN_FIXED_BINARY || type->id == PN_FIXED_LIST)
        pn_text_format(out, "[%" PRIu32 "]", type->size);
    if (pn_is_decimal(type->id))
        pn_text_format(out, "(%" PRId32 ", %" PRId32 ")", type->precision, type->scale);
    if (type->id >= PN_TIME32 && type->id <= PN_DURATION)
        pn_text_format(out, "[%s%s%s]", units[type->unit], type->zone ? ", tz=" : "",
                       type->zone ? type->zone : "");
}

pn_type_label pn_type_name(const pn_type *type) {
    pn_type_label label;
    pn_text text = {0};
    pn_type_print(type, &text);
    (void)snprintf(label.text, sizeof label.text, "%s", pn_text_view(&text));
    if (text.size >= sizeof label.text) memcpy(label.text + sizeof label.text - 4, "...", 4);
    pn_text_release(&text);
    return label;
}

pn_bytes pn_field_metadata(const pn_field *field, const char *key) {
    for (size_t i = 0; i < field->metadata_count; i++) {
        const pn_metadata *entry = &field->metadata[i];
        if (pn_bytes_equal(entry->key, pn_bytes_of(key)))
            return entry->value.data ? entry->value : pn_bytes_of("");
    }
    return (pn_bytes){0};
}

bool pn_field_is_extension(const pn_field *field, const char *name) {
    return pn_bytes_equal(pn_field_metadata(field, "ARROW:extension:name"), pn_bytes_of(name));
}

static bool copy_bytes(pn_arena *arena, pn_bytes bytes, pn_bytes *out) {
    *out = (pn_bytes){(const uint8_t *)pn_arena_copy(arena, bytes.data, bytes.size), bytes.size};
    return out->data != NULL;
}

pennon_status pn_field_copy(pn_arena *arena, const pn_field *field, pn_field *out,
                            pennon_error *error) {
    pn_field copy = *field;
    pn_field *children = PN_NEW(arena, pn_field, field->type.child_count);
    pn_metadata *metadata = PN_NEW(arena, pn_metadata, field->metadata_count);
    copy.name = pn_arena_strdup(arena, field->name);
    if (field->type.zone) copy.type.zone = pn_arena_strdup(arena, field->type.zone);
    if (!children || !metadata || !copy.name || (field->type.zone && !copy.type.zone))
        return pn_out_of_memory(error);

    for (size_t i = 0; i < field->metadata_count; i++) {
        if (!copy_bytes(arena, field->metadata[i].key, &metadata[i].key) ||
            !copy_bytes(arena, field->metadata[i].value, &metadata[i].value))
            return pn_out_of_memory(error);
    }
    for (size_t i = 0; i < field->type.child_count; i++)
        PN_TRY(pn_field_copy(arena, &field->type.children[i], &children[i], error));
    copy.type.children = children;
    copy.metadata = metadata;
    *out = copy;
    return PENNON_OK;
}

static int lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static bool equal_without_case(const char *a, const char *b) {
    for (; *a && lower(*a) == lower(*b); a++) b++;
    return *a == *b;
}

static void explain_miss(const pn_type *type, const char *name, const char *noun, bool ambiguous,
                         pennon_error *error) {
    enum { MOST_LISTED = 40 };
    pn_text names = {0};
    size_t listed = 0;
    for (size_t i = 0; i < type->child_count && listed <= MOST_LISTED; i++) {
        const char *other = type->children[i].name;
        if (ambiguous && !equal_without_case(other, name)) continue;
        pn_text_format(&names, "%s%s", listed ? ", " : "", listed < MOST_LISTED ? other : "...");
        listed++;
    }
    if (ambiguous) {
        (void)pn_invalid(error, "the %s '%s' is ambiguous; write one of %s", noun, name,
                         pn_text_view(&names));
    } else {
        (void)pn_invalid(error, "there is no %s '%s'; the %ss are: %s", noun, name, noun,
                         listed ? pn_text_view(&names) : "(none)");
    }
    pn_text_release(&names);
}

const pn_field *pn_struct_find(const pn_type *type, const char *name, const char *noun,
                               pennon_error *error) {
    const pn_field *alike = NULL;
    size_t alike_count = 0;
    for (size_t i = 0; i < type->child_count; i++) {
        const pn_field *child = &type->children[i];
        if (!equal_without_case(child->name, name)) continue;
        if (strcmp(child->name, name) == 0) return child;
        alike = child;
        alike_count++;
    }
    if (alike_count == 1) return alike;
    if (error) explain_miss(type, name, noun, alike_count > 1, error);
    return NULL;
}
