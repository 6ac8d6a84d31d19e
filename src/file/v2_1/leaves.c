#include "file/v2_1/leaves.h"

#include <strings.h>

typedef struct lister {
    pn_format format;
    pn_arena *arena;
    pn_leaf *leaves;
    size_t count;
} lister;

/* A field, and the way to it from the schema. */
typedef struct step {
    const pn_field *field;
    uint32_t position;
    const struct step *parent; /* NULL at the top level */
} step;

static bool says_true(const pn_field *field, const char *key) {
    const pn_bytes value = pn_field_metadata(field, key);
    return value.size == 4 && strncasecmp((const char *)value.data, "true", 4) == 0;
}

bool pn_is_packed(const pn_field *field) {
    return says_true(field, "lance-encoding:packed") || says_true(field, "packed");
}

static bool is_blob(const pn_field *field) {
    return field->type.id == PN_STRUCT && pn_field_metadata(field, "lance-encoding:blob").data &&
           !pn_is_packed(field);
}

static bool is_leaf(const pn_field *field) {
    switch (field->type.id) {
    case PN_LIST:
    case PN_LARGE_LIST:
    case PN_MAP: return false;
    case PN_FIXED_LIST: return field->type.children->type.id != PN_STRUCT;
    case PN_STRUCT: return field->type.child_count == 0 || pn_is_packed(field) || is_blob(field);
    default: return true;
    }
}

static bool has_offsets(const pn_field *field) {
    return field->type.id == PN_LIST || field->type.id == PN_LARGE_LIST || field->type.id == PN_MAP;
}

static bool is_in_list(const step *at) {
    return at->parent && (at->parent->field->type.id != PN_STRUCT || is_in_list(at->parent));
}

static bool is_bytes(const pn_type *type) {
    return pn_is_string(type->id) || pn_is_binary(type->id);
}

static bool has_one_size(const pn_type *type) {
    return pn_type_width(type) || type->id == PN_BOOL || type->id == PN_NULL;
}

static const pn_type *innermost_item(const pn_type *type) {
    while (type->id == PN_FIXED_LIST && type->size) type = &type->children->type;
    return type;
}

bool pn_leaf_needs_chunks(const pn_leaf *leaf) {
    const pn_type *type = &leaf->field->type;
    return type->id == PN_DICTIONARY ||
           (type->id == PN_FIXED_LIST && innermost_item(type)->id == PN_BOOL);
}

/* This and the next tell what a field is that cannot be stored, or give NULL. */
static const char *fault_of_packed(const pn_type *type, pn_format format) {
    for (size_t i = 0; i < type->child_count; i++) {
        const pn_type *child = &type->children[i].type;
        if ((is_bytes(child) || child->id == PN_FIXED_LIST) && format < PN_FORMAT_2_2)
            return "a packed struct of strings, bytes or lists";
        if (!is_bytes(child) && !pn_type_width(innermost_item(child)))
            return "a packed struct of booleans or of nested fields";
    }
    return NULL;
}

static const char *fault_of(const step *at, pn_format format) {
    const pn_type *type = &at->field->type, *item = innermost_item(type);
    switch (type->id) {
    case PN_MAP: return format < PN_FORMAT_2_2 ? "a map" : NULL;
    case PN_FIXED_BINARY: return type->size ? NULL : "a fixed-size binary of no bytes";
    case PN_DICTIONARY:
        item = &type->children->type;
        return is_bytes(item) || has_one_size(item) ? NULL : "a dictionary of such values";
    case PN_FIXED_LIST:
        if (type->size == 0) return "a fixed-size list of no items";
        if (is_leaf(at->field))
            return has_one_size(item) ? NULL : "a fixed-size list of such items";
        return format < PN_FORMAT_2_2 ? "a fixed-size list of structs" : NULL;
    case PN_STRUCT:
        if (is_blob(at->field) && is_in_list(at))
            return "a blob of the first generation inside a list";
        if (type->child_count == 0 && is_in_list(at))
            return "a struct without fields inside a list";
        return is_leaf(at->field) ? fault_of_packed(type, format) : NULL;
    default: return NULL;
    }
}

static const char *column_name(const step *at) {
    return at->parent ? column_name(at->parent) : at->field->name;
}

static pennon_status add_leaf(lister *list, const step *at, pennon_error *error) {
    size_t count = 0;
    for (const step *above = at; above; above = above->parent) count++;
    pn_layer *layers = PN_NEW(list->arena, pn_layer, count);
    uint32_t *positions = PN_NEW(list->arena, uint32_t, count);
    if (!layers || !positions) return pn_out_of_memory(error);
    size_t i = 0;
    for (const step *above = at; above; above = above->parent, i++) {
        const bool is_list = has_offsets(above->field);
        layers[i] = (pn_layer){.is_list = is_list, .has_nulls = true, .has_empties = is_list};
        positions[i] = above->position;
    }
    list->leaves[list->count++] = (pn_leaf){at->field, column_name(at), is_blob(at->field),
                                            pn_layers_number(layers, count), positions};
    return PENNON_OK;
}

static pennon_status list_children(lister *list, const pn_type *type, const step *parent,
                                   pennon_error *error) {
    for (size_t i = 0; i < type->child_count; i++) {
        const step at = {&type->children[i], (uint32_t)i, parent};
        const char *fault = fault_of(&at, list->format);
        if (fault)
            return pn_unsupported(error, PENNON_REASON_TYPE,
                                  "column '%s': format %s cannot store %s: %s", column_name(&at),
                                  pn_format_name(list->format), fault,
                                  pn_type_name(&at.field->type).text);
        PN_TRY(is_leaf(at.field) ? add_leaf(list, &at, error)
                                 : list_children(list, &at.field->type, &at, error));
    }
    return PENNON_OK;
}

static size_t count_leaves(const pn_type *type) {
    size_t count = 0;
    for (size_t i = 0; i < type->child_count; i++)
        count += is_leaf(&type->children[i]) ? 1 : count_leaves(&type->children[i].type);
    return count;
}

pennon_status pn_leaves_list(const pn_field *schema, pn_format format, pn_arena *arena,
                             const pn_leaf **out, size_t *count, pennon_error *error) {
    lister list = {format, arena, PN_NEW(arena, pn_leaf, count_leaves(&schema->type)), 0};
    if (!list.leaves) return pn_out_of_memory(error);
    PN_TRY(list_children(&list, &schema->type, NULL, error));
    *out = list.leaves;
    *count = list.count;
    return PENNON_OK;
}
