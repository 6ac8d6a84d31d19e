/* The functions on structs and maps, and reaching into them. */
#include "expr/functions/function.h"

static pennon_status field_row(pn_call *call) {
    return pn_call_return(call, pn_value_item(&call->args[0], call->term->position));
}

static bool field_kernel(const pn_term *term, const pn_array *const *args, pn_array *out) {
    const pn_array *field = &args[0]->children[term->position];
    pn_array_clear(out);
    return pn_values_append(out, &term->type, field, &term->type, pn_rows_range(0, field->length),
                            NULL) == PENNON_OK &&
           pn_array_inherit_nulls(out, args[0], NULL) == PENNON_OK;
}

pennon_status pn_bind_member(pn_binder *b, pn_term *parent, const char *name, pn_term **out) {
    if (parent->type.id == PN_MAP || parent->type.id == PN_NULL) {
        pn_term *args[2] = {parent};
        PN_TRY(
            pn_term_constant(b, PN_TYPE(PN_STRING), pn_value_bytes(pn_bytes_of(name)), &args[1]));
        return pn_bind_function(b, pn_function_of(PN_OP_ARRAY_ELEMENT), args, 2, out);
    }
    if (parent->type.id != PN_STRUCT)
        return pn_invalid(b->error, "there is no field '%.100s' in a value of type %s%s", name,
                          pn_type_name(&parent->type).text,
                          pn_is_list(parent->type.id) ? "; choose an item first, as in l[1]" : "");
    const pn_field *field = pn_struct_find(&parent->type, name, "field", b->error);
    if (!field) return PENNON_INVALID_ARGUMENT;
    PN_TRY(pn_term_start(b, PN_TERM_CALL, field->type, &parent, 1, out));
    (*out)->op = PN_OP_FIELD;
    (*out)->position = (size_t)(field - parent->type.children);
    (*out)->row = field_row;
    (*out)->kernel = field_kernel;
    if (pn_result_type(parent)->id == PN_STRUCT)
        (*out)->result_type = &pn_result_type(parent)->children[(*out)->position].type;
    return pn_term_finish(b, *out);
}

static pennon_status prepare_get_field(pn_binder *b, pn_term **call) {
    const pn_term *term = *call;
    *call = term->args[0];
    for (size_t i = 1; i < term->count; i++) {
        pn_bytes name;
        if ((*call)->type.id == PN_MAP) {
            PN_TRY(pn_bind_function(b, pn_function_of(PN_OP_ARRAY_ELEMENT),
                                    (pn_term *[]){*call, term->args[i]}, 2, call));
        } else {
            PN_TRY(pn_literal_argument(b, term, i, &name));
            PN_TRY(pn_bind_member(b, *call, (const char *)name.data, call));
        }
    }
    return PENNON_OK;
}

static pennon_status struct_row(pn_call *call) {
    return pn_call_return(call, (pn_value){.kind = PN_VALUE_STRUCT,
                                           .items = {call->term->count, .values = call->args}});
}

static bool struct_kernel(const pn_term *term, const pn_array *const *args, pn_array *out) {
    for (size_t i = 0; i < term->count; i++) {
        const pn_type *type = &term->args[i]->type;
        if (!args[i] || pn_values_append(&out->children[i], type, args[i], type,
                                         pn_rows_range(0, out->length), NULL) != PENNON_OK)
            return false;
    }
    return true;
}

pennon_status pn_struct_types(pn_binder *b, size_t count, pn_type types[2], pn_field *fields[2]) {
    for (size_t i = 0; i < 2; i++) {
        PN_TRY(PN_BINDER_NEW(b, count, &fields[i]));
        types[i] = (pn_type){.id = PN_STRUCT, .child_count = count, .children = fields[i]};
    }
    return PENNON_OK;
}

static pennon_status name_field(pn_binder *b, const pn_term *call, const pn_field *fields, size_t i,
                                const char **out) {
    if (!pn_variant(call)) {
        *out = pn_arena_format(b->arena, "c%zu", i);
        return *out ? PENNON_OK : pn_out_of_memory(b->error);
    }
    pn_bytes name;
    PN_TRY(pn_literal_argument(b, call, 2 * i, &name));
    *out = (const char *)name.data;
    for (size_t j = 0; j < i; j++) {
        if (strcmp(fields[j].name, *out) == 0)
            return pn_invalid(b->error, "the field '%.100s' is given twice", *out);
    }
    return PENNON_OK;
}

/* The variant is 1 if a name comes before each value. */
static pennon_status prepare_struct(pn_binder *b, pn_term **call) {
    pn_term *term = *call;
    const size_t stride = 1 + (size_t)pn_variant(term), count = term->count / stride;
    if (term->count % stride)
        return pn_invalid(b->error, "named_struct takes a name and a value for each field");
    pn_type types[2];
    pn_field *fields[2];
    PN_TRY(pn_struct_types(b, count, types, fields));
    for (size_t i = 0; i < count; i++) {
        const char *name;
        PN_TRY(name_field(b, term, fields[0], i, &name));
        const pn_term *value = term->args[i] = term->args[stride * i + stride - 1];
        fields[0][i] = (pn_field){name, .nullable = true, .type = value->type};
        fields[1][i] = (pn_field){name, .nullable = true, .type = *pn_result_type(value)};
    }
    term->count = count;
    term->type = types[0];
    return pn_term_set_result_type(b, term, types[1]);
}

static pennon_status map_row(pn_call *call) {
    const pn_value *keys = &call->args[0], *values = &call->args[1];
    if (keys->items.count != values->items.count)
        return pn_invalid(call->error, "a map cannot have %zu keys and %zu values",
                          keys->items.count, values->items.count);
    pn_call_start_list(call);
    for (size_t i = 0; i < keys->items.count; i++) {
        const pn_value entry[] = {pn_value_item(keys, i), pn_value_item(values, i)};
        if (entry->kind == PN_VALUE_NULL || pn_find_item(keys, 0, entry) < i)
            return pn_invalid(call->error, "the keys of a map must differ, and none may be null");
        PN_TRY(pn_call_add_item(
            call, &(pn_value){.kind = PN_VALUE_STRUCT, .items = {2, .values = entry}}, 1));
    }
    return PENNON_OK;
}

static pennon_status prepare_map(pn_binder *b, pn_term **call) {
    pn_term *term = *call, **args = term->args;
    pn_type types[2];
    pn_field *fields[2], *entries;
    PN_TRY(pn_struct_types(b, 2, types, fields));
    PN_TRY(PN_BINDER_NEW(b, 2, &entries));
    for (size_t i = 0; i < 2; i++) {
        if (!pn_is_list(args[i]->type.id))
            PN_TRY(pn_bind_named(b, "make_array", &args[i], 1, &args[i]));
        fields[0][i] =
            (pn_field){i ? "value" : "key", .nullable = i, .type = *pn_item_type(args[i])};
        fields[1][i] = fields[0][i];
        fields[1][i].type = *pn_item_result_type(args[i]);
        entries[i] = (pn_field){"entries", .type = types[i]};
    }
    term->type = (pn_type){.id = PN_MAP, .child_count = 1, .children = &entries[0]};
    return pn_term_set_result_type(
        b, term, (pn_type){.id = PN_MAP, .child_count = 1, .children = &entries[1]});
}

/* The keys (0) or the values (1) of a map that lies in an array, as a list. */
static pn_value side_of(const pn_value *map, size_t side) {
    return (pn_value){.kind = PN_VALUE_LIST,
                      .items = {map->items.count, NULL, &map->items.array->children[side],
                                &map->items.type->children[side].type, map->items.first}};
}

pn_value pn_map_value(const pn_value *map, const pn_value *key) {
    if (!map->items.values) {
        const pn_value keys = side_of(map, 0), values = side_of(map, 1);
        const size_t at = pn_find_item(&keys, 0, key);
        return at < map->items.count ? pn_value_item(&values, at) : pn_value_null();
    }
    for (const pn_value *entry = map->items.values; entry < map->items.values + map->items.count;
         entry++) {
        if (pn_value_compare(entry->items.values, key) == 0) return entry->items.values[1];
    }
    return pn_value_null();
}

enum { KEYS, VALUES, ENTRIES };

static pennon_status side_row(pn_call *call) {
    const pn_value *map = call->args;
    const size_t side = (size_t)pn_variant(call->term);
    if (side == ENTRIES) return pn_call_add_items(call, map, 0, map->items.count);
    if (!map->items.values) return pn_call_return(call, side_of(map, side));
    pn_call_start_list(call);
    for (size_t i = 0; i < map->items.count; i++)
        PN_TRY(pn_call_add_item(call, &map->items.values[i].items.values[side], 1));
    return PENNON_OK;
}

static pennon_status prepare_side(pn_binder *b, pn_term **call) {
    const pn_term *map = (*call)->args[0];
    const size_t side = (size_t)pn_variant(*call);
    if (map->type.id != PN_MAP) return pn_wrong_argument(b, *call, 0, "a map");
    const pn_type *entry = pn_item_type(map), *result = pn_item_result_type(map);
    if (side == ENTRIES) {
        PN_TRY(pn_give_list(b, *call, entry, result, NULL));
        ((pn_field *)(*call)->result_type->children)->nullable = false;
        return PENNON_OK;
    }
    return pn_give_list(b, *call, &entry->children[side].type, &result->children[side].type, NULL);
}

/* A list of the one value, which is null for a key that the map lacks, and for a null map. */
static pennon_status extract_row(pn_call *call) {
    const pn_value value =
        pn_item_count(call->args) ? pn_map_value(&call->args[0], &call->args[1]) : pn_value_null();
    return pn_call_add_item(call, &value, 1);
}

static pennon_status prepare_extract(pn_binder *b, pn_term **call) {
    if ((*call)->args[0]->type.id == PN_NULL) return PENNON_OK;
    PN_TRY(prepare_side(b, call));
    return pn_meet_item(b, &(*call)->args[1], &pn_item_type((*call)->args[0])->children->type);
}

const pn_function pn_record_functions[] = {
    {"struct", "a*", .row = struct_row, prepare_struct, struct_kernel, .aliases = "row",
     .takes_nulls = true},
    {"named_struct", "aa*", .row = struct_row, prepare_struct, struct_kernel, .variant = 1,
     .takes_nulls = true},
    {"get_field", "aa*", .prepare = prepare_get_field},
    {"map", "aa", .row = map_row, prepare_map, .can_fail = true},
    {"map_keys", "a", .row = side_row, prepare_side, .variant = KEYS},
    {"map_values", "a", .row = side_row, prepare_side, .variant = VALUES},
    {"map_entries", "a", .row = side_row, prepare_side, .variant = ENTRIES},
    {"map_extract", "aa", .row = extract_row, prepare_extract, .aliases = "element_at",
     .variant = VALUES, .takes_nulls = true},
    {0},
};
