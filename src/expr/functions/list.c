/* The functions on lists, and reaching into lists, maps and computed structs. */
#include <stdlib.h>

#include "expr/functions/function.h"

static const pn_type *item_type(const pn_term *list) {
    static const pn_type unknown = {.id = PN_NULL};
    return list->type.id == PN_NULL ? &unknown : &list->type.children->type;
}

/* The result borrows the arguments, which outlast it. */
static pennon_status make_array_row(pn_call *call) {
    return pn_call_return(call, (pn_value){.kind = PN_VALUE_LIST,
                                           .items = {call->term->count, .values = call->args}});
}

static pennon_status prepare_make_array(pn_binder *b, pn_term **call) {
    pn_term *term = *call;
    pn_type item;
    PN_TRY(pn_unify(b, term->args, term->count, &item));
    term->can_fail = pn_unified_can_overflow(&item);
    return pn_list_type(b, &item, &term->type);
}

static pennon_status item_row(pn_call *call) {
    int64_t position = pn_value_to_index(&call->args[1]),
            count = (int64_t)call->args[0].items.count;
    if (position < 0) position += count + 1;
    if (position < 1 || position > count) return PENNON_OK;
    return pn_call_return(call, pn_value_item(&call->args[0], (size_t)position - 1));
}

static pennon_status map_value_row(pn_call *call) {
    for (size_t i = 0; i < call->args[0].items.count; i++) {
        pn_value entry = pn_value_item(&call->args[0], i);
        if (entry.kind == PN_VALUE_NULL) continue;
        pn_value key = pn_value_item(&entry, 0);
        if (pn_value_compare(&key, &call->args[1]) == 0)
            return pn_call_return(call, pn_value_item(&entry, 1));
    }
    return PENNON_OK;
}

static pennon_status prepare_element(pn_binder *b, pn_term **call) {
    pn_term *term = *call, **key = &term->args[1];
    const pn_type *item = term->args[0]->type.id == PN_MAP ? item_type(term->args[0]) : NULL;
    if (item) {
        PN_TRY(pn_adapt(b, key, &item->children[0].type));
        PN_TRY(pn_check_comparable(b, &item->children[0].type, &(*key)->type));
        term->function = map_value_row;
        term->type = item->children[1].type;
        return PENNON_OK;
    }
    if (!pn_is_list(term->args[0]->type.id))
        return pn_wrong_argument(b, term, 0, "a list or a map");
    if (!pn_type_is_whole(&(*key)->type)) return pn_wrong_argument(b, term, 1, "an integer");
    term->type = *item_type(term->args[0]);
    return PENNON_OK;
}

pennon_status pn_bind_member(pn_binder *b, pn_term *parent, const char *name, pn_term **out) {
    pn_term *args[2] = {parent};
    if (parent->type.id == PN_MAP || parent->type.id == PN_NULL) {
        PN_TRY(
            pn_term_constant(b, PN_TYPE(PN_STRING), pn_value_bytes(pn_bytes_of(name)), &args[1]));
        return pn_bind_function(b, PN_OP_ARRAY_ELEMENT, args, 2, out);
    }
    if (parent->type.id != PN_STRUCT)
        return pn_invalid(b->error, "there is no field '%.100s' in a value of type %s%s", name,
                          pn_type_name(&parent->type).text,
                          pn_is_list(parent->type.id) ? "; choose an item first, as in l[1]" : "");
    const pn_field *field = pn_struct_find(&parent->type, name, "field", b->error);
    if (!field) return PENNON_INVALID_ARGUMENT;
    PN_TRY(pn_term_constant(b, PN_TYPE(PN_INT64),
                            pn_value_integer(field - parent->type.children + 1), &args[1]));
    PN_TRY(pn_term_start(b, PN_TERM_CALL, field->type, args, 2, out));
    (*out)->op = PN_OP_FIELD;
    (*out)->function = item_row;
    return pn_term_finish(b, *out);
}

/* The constants that array_has and array_has_any look for. */
typedef struct wanted_items {
    size_t count;
    pn_value *sorted;
    pn_term *test; /* of a list's items */
} wanted_items;

/* Tests the items of all rows at once. */
static bool has_wanted_kernel(const pn_term *term, const pn_array *const *args, pn_array *out) {
    const pn_term *test = ((const wanted_items *)term->data)->test;
    const pn_array *lists = args[0], *items = lists->children;
    pn_buffer hits = {.memory = out->values.memory};
    if (items->dictionary || items->length == 0 ||
        pn_buffer_reset(&hits, pn_bitmap_size(items->length), NULL) != PENNON_OK)
        return false;
    test->test(test, items, hits.data);
    if (pn_array_has_nulls(items)) pn_bitmap_and(hits.data, items->validity.data, items->length);
    for (size_t row = 0, first = 0, end; row < out->length; row++, first = end) {
        end = lists->layout == PN_LAYOUT_LIST ? pn_array_offset(lists, row + 1)
                                              : first + lists->width;
        pn_bit_put(out->values.data, row, pn_bitmap_count(hits.data, first, end - first) != 0);
    }
    pn_buffer_release(&hits);
    return true;
}

static int compare_values(const void *a, const void *b) { return pn_value_compare(a, b); }

static pennon_status prepare_wanted(pn_binder *b, pn_term *call, const pn_value *values,
                                    size_t count) {
    wanted_items *wanted = PN_NEW(b->arena, wanted_items, 1);
    pn_value *sorted = PN_NEW(b->arena, pn_value, count);
    pn_term **constants = PN_NEW(b->arena, pn_term *, count), *item;
    if (!wanted || !sorted || !constants) return pn_out_of_memory(b->error);
    for (size_t i = 0; i < count; i++) {
        if (values[i].kind != PN_VALUE_NULL) sorted[wanted->count++] = values[i];
    }
    qsort(sorted, wanted->count, sizeof *sorted, compare_values);
    wanted->sorted = sorted;
    call->data = wanted;

    const pn_type *type = item_type(call->args[0]);
    if (pn_type_family(type) <= PN_FAMILY_BOOL || pn_type_family(type) >= PN_FAMILY_LIST)
        return PENNON_OK;
    for (size_t i = 0; i < wanted->count; i++)
        PN_TRY(pn_term_constant(b, *type, sorted[i], &constants[i]));
    PN_TRY(pn_term_start(b, PN_TERM_COLUMN, *type, NULL, 0, &item));
    call->kernel = has_wanted_kernel;
    return pn_bind_set(b, item, (const pn_term *const *)constants, wanted->count, &wanted->test);
}

const pn_value *pn_wanted_values(const pn_term *call, size_t *count) {
    const wanted_items *wanted = call->data;
    *count = wanted->count;
    return wanted->sorted;
}

static bool has_item(const pn_value *list, const pn_value *wanted) {
    for (size_t i = 0; i < list->items.count; i++) {
        pn_value item = pn_value_item(list, i);
        if (pn_value_compare(&item, wanted) == 0) return true;
    }
    return false;
}

static pennon_status has_row(pn_call *call) {
    return pn_call_return(call, pn_value_bool(has_item(&call->args[0], &call->args[1])));
}

static pennon_status prepare_has(pn_binder *b, pn_term **call) {
    pn_term **args = (*call)->args;
    pn_type like_wanted;
    PN_TRY(pn_list_type(b, &args[1]->type, &like_wanted));
    PN_TRY(pn_adapt(b, &args[0], &like_wanted));
    PN_TRY(pn_adapt(b, &args[1], item_type(args[0])));
    PN_TRY(pn_check_comparable(b, item_type(args[0]), &args[1]->type));
    return pn_term_is_constant(args[1]) ? prepare_wanted(b, *call, &args[1]->value, 1) : PENNON_OK;
}

static pennon_status has_any_row(pn_call *call) {
    const wanted_items *wanted = call->term->data;
    bool found = false;
    for (size_t i = 0; i < call->args[0].items.count && !found; i++) {
        pn_value item = pn_value_item(&call->args[0], i);
        if (item.kind == PN_VALUE_NULL) continue;
        found = wanted ? bsearch(&item, wanted->sorted, wanted->count, sizeof item,
                                 compare_values) != NULL
                       : has_item(&call->args[1], &item);
    }
    return pn_call_return(call, pn_value_bool(found));
}

static pennon_status has_all_row(pn_call *call) {
    bool found = true;
    for (size_t i = 0; i < call->args[1].items.count && found; i++) {
        pn_value item = pn_value_item(&call->args[1], i);
        found = item.kind == PN_VALUE_NULL || has_item(&call->args[0], &item);
    }
    return pn_call_return(call, pn_value_bool(found));
}

static pennon_status prepare_has_many(pn_binder *b, pn_term **call) {
    pn_term *term = *call;
    PN_TRY(pn_meet(b, &term->args[0], &term->args[1]));
    if (!pn_term_holds(term->args[1], PN_VALUE_LIST)) return PENNON_OK;
    const pn_value *others = &term->args[1]->value;
    if (term->op == PN_OP_ARRAY_HAS_ANY)
        return prepare_wanted(b, term, others->items.values, others->items.count);
    if (others->items.count) return PENNON_OK;
    return pn_term_constant(b, term->type, pn_value_bool(true), call); /* even of a null */
}

/* The length in dimension 2 is that of the first item, and so on. */
static pennon_status length_row(pn_call *call) {
    pn_value list = call->args[0];
    int64_t dimension = call->term->count > 1 ? pn_value_to_index(&call->args[1]) : 1;
    for (; dimension > 1 && list.kind == PN_VALUE_LIST && list.items.count; dimension--)
        list = pn_value_item(&list, 0);
    if (dimension != 1 || list.kind != PN_VALUE_LIST) return PENNON_OK;
    return pn_call_return(call, pn_value_integer(list.items.count));
}

static pennon_status empty_row(pn_call *call) {
    return pn_call_return(call, pn_value_bool(call->args[0].items.count == 0));
}

const pn_function pn_list_functions[] = {
    {PN_OP_MAKE_ARRAY, "a", PN_LIST, make_array_row, prepare_make_array, .takes_nulls = true},
    {PN_OP_ARRAY_ELEMENT, "a", PN_NULL, item_row, .prepare = prepare_element},
    {PN_OP_ARRAY_HAS, "la", PN_BOOL, has_row, .prepare = prepare_has},
    {PN_OP_ARRAY_HAS_ANY, "l", PN_BOOL, has_any_row, .prepare = prepare_has_many},
    {PN_OP_ARRAY_HAS_ALL, "l", PN_BOOL, has_all_row, .prepare = prepare_has_many},
    {PN_OP_ARRAY_LENGTH, "li", PN_INT64, .function = length_row},
    {PN_OP_EMPTY, "l", PN_BOOL, .function = empty_row},
    {0},
};
