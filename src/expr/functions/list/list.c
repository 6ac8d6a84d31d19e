/* The functions that make, measure, cut and join lists. Positions count from 1, or from -1 at the
 * end. */
#include "expr/functions/function.h"

/* The result borrows the arguments, which outlast it. */
static pennon_status make_array_row(pn_call *call) {
    return pn_call_return(call, (pn_value){.kind = PN_VALUE_LIST,
                                           .items = {call->term->count, .values = call->args}});
}

static pennon_status prepare_make_array(pn_binder *b, pn_term **call) {
    pn_term *term = *call;
    PN_TRY(pn_unify_into(b, term->args, term->count, term));
    const pn_type item = term->type;
    return pn_give_list(b, term, &item, pn_result_type(term), NULL);
}

static pennon_status item_row(pn_call *call) {
    int64_t position = pn_value_to_index(&call->args[1]),
            count = (int64_t)call->args[0].items.count;
    if (position < 0) position += count + 1;
    if (position < 1 || position > count) return PENNON_OK;
    return pn_call_return(call, pn_value_item(&call->args[0], (size_t)position - 1));
}

static pennon_status map_value_row(pn_call *call) {
    return pn_call_return(call, pn_map_value(&call->args[0], &call->args[1]));
}

static pennon_status prepare_element(pn_binder *b, pn_term **call) {
    pn_term *term = *call, **key = &term->args[1];
    if (term->args[0]->type.id == PN_MAP) {
        const pn_field *sides = term->type.children;
        term->row = map_value_row;
        term->type = sides[1].type;
        term->result_type = &term->result_type->children[1].type;
        return pn_meet_item(b, key, &sides[0].type);
    }
    if (!pn_is_list(term->args[0]->type.id))
        return pn_wrong_argument(b, term, 0, "a list or a map");
    return pn_type_is_whole(&(*key)->type) ? PENNON_OK
                                           : pn_wrong_argument(b, term, 1, "an integer");
}

/* Stands for an argument among the lists that are unified: an item as a list of it. */
static pennon_status as_list(pn_binder *b, const pn_term *call, size_t i, pn_term **out) {
    *out = call->args[i];
    if (pn_parameter_of(call->function, i) == 'l') return PENNON_OK;
    return pn_bind_function(b, pn_function_of(PN_OP_MAKE_ARRAY), out, 1, out);
}

pennon_status pn_prepare_common_list(pn_binder *b, pn_term **call) {
    pn_term *term = *call, **lists;
    size_t count = 0;
    PN_TRY(PN_BINDER_NEW(b, term->count, &lists));
    for (size_t i = 0; i < term->count; i++) {
        if (pn_parameter_of(term->function, i) != 'i') PN_TRY(as_list(b, term, i, &lists[count++]));
    }
    PN_TRY(pn_unify_into(b, lists, count, term));
    for (size_t i = 0; i < term->count; i++) { /* takes the constants back as they were adapted */
        const char parameter = pn_parameter_of(term->function, i);
        pn_term *list = parameter == 'i' ? NULL : *lists++;
        if (parameter == 'l') term->args[i] = list;
        if (parameter == 'a' && pn_term_holds(list, PN_VALUE_LIST))
            PN_TRY(pn_term_constant(b, *pn_item_type(list), list->value.items.values[0],
                                    &term->args[i]));
    }
    if (term->type.id == PN_NULL) return PENNON_OK;
    return pn_give_list(b, term, pn_item_type(term), pn_item_result_type(term), term);
}

/* Lists and items alike, in order. A null list is an empty one, unless there is nothing else. */
static pennon_status join_row(pn_call *call) {
    const char *parameters = call->term->function->parameters;
    for (size_t i = 0; i < call->term->count; i++) {
        const pn_value *arg = &call->args[i];
        if (i < 2 && parameters[i] == 'a') {
            PN_TRY(pn_call_add_item(call, arg, 1));
        } else if (arg->kind != PN_VALUE_NULL) {
            PN_TRY(pn_call_add_items(call, arg, 0, arg->items.count));
        }
    }
    return PENNON_OK;
}

static pennon_status repeat_row(pn_call *call) {
    if (call->args[1].kind == PN_VALUE_NULL) return PENNON_OK;
    const int64_t times = pn_index_arg(call, 1);
    return pn_call_add_item(call, call->args, times < 0 ? 0 : (size_t)times);
}

static pennon_status resize_row(pn_call *call) {
    const pn_value *list = call->args, null = pn_value_null();
    if (list->kind == PN_VALUE_NULL || call->args[1].kind == PN_VALUE_NULL) return PENNON_OK;
    const int64_t size = pn_index_arg(call, 1);
    if (size < 0) return pn_invalid(call->error, "a list cannot have %" PRId64 " items", size);
    const size_t kept = pn_min((size_t)size, list->items.count);
    PN_TRY(pn_call_add_items(call, list, 0, kept));
    if (kept == (size_t)size) return PENNON_OK;
    return pn_call_add_item(call, call->term->count > 2 ? &call->args[2] : &null,
                            (size_t)size - kept);
}

/* From 0, and perhaps outside the list. */
static int64_t place_of(int64_t position, int64_t count) {
    return position < 0 ? position + count : position - 1;
}

/* Both ends count. With a negative step, `from` is the later one. */
static pennon_status slice_row(pn_call *call) {
    const pn_value *list = call->args;
    const int64_t count = (int64_t)list->items.count, step = pn_index_arg_or(call, 3, 1);
    int64_t from = place_of(pn_index_arg(call, 1), count),
            to = place_of(pn_index_arg(call, 2), count);
    if (step == 0) return pn_invalid(call->error, "the step of a slice cannot be 0");
    pn_call_start_list(call);
    if (from >= count || to < 0) return PENNON_OK;
    if (from < 0) from = 0;
    if (to >= count) to = count - 1;
    if (step == 1)
        return from > to ? PENNON_OK
                         : pn_call_add_items(call, list, (size_t)from, (size_t)(to - from + 1));
    for (; step > 0 ? from <= to : from >= to; from += step)
        PN_TRY(pn_call_pick_item(call, list, (size_t)from));
    return PENNON_OK;
}

static pennon_status prepare_slice(pn_binder *b, pn_term **call) {
    (void)b;
    (*call)->can_fail = (*call)->count > 3;
    return PENNON_OK;
}

/* The variant is how many are left off the front. */
static pennon_status pop_row(pn_call *call) {
    const size_t count = call->args->items.count;
    return pn_call_add_items(call, call->args, (size_t)pn_variant(call->term),
                             count ? count - 1 : 0);
}

static pennon_status reverse_row(pn_call *call) {
    pn_call_start_list(call);
    for (size_t i = call->args->items.count; i-- > 0;)
        PN_TRY(pn_call_pick_item(call, call->args, i));
    return PENNON_OK;
}

static pennon_status flatten_row(pn_call *call) {
    pn_call_start_list(call);
    for (size_t i = 0; i < call->args->items.count; i++) {
        const pn_value inner = pn_value_item(call->args, i);
        PN_TRY(pn_call_add_items(call, &inner, 0, pn_item_count(&inner)));
    }
    return PENNON_OK;
}

static pennon_status prepare_flatten(pn_binder *b, pn_term **call) {
    pn_term *list = (*call)->args[0];
    const pn_type *inner = pn_item_type(list), *result = pn_item_result_type(list);
    if (pn_is_list(inner->id))
        return pn_give_list(b, *call, &inner->children->type, &result->children->type, list);
    *call = list;
    return PENNON_OK;
}

static pennon_status append_field(const pn_call *call, size_t i, size_t count) {
    const pn_value *list = &call->args[i];
    const pn_type *type = &pn_item_type(call->term)->children[i].type;
    pn_array *field = &call->out->children->children[i];
    const size_t given = pn_item_count(list);
    if (given && !list->items.values)
        PN_TRY(pn_values_append(field, type, list->items.array, type,
                                pn_rows_range(list->items.first, given), call->error));
    for (size_t at = 0; at < given && list->items.values; at++)
        PN_TRY(pn_value_append(field, type, &list->items.values[at], call->error));
    return pn_array_append_nulls(field, count - given, call->error);
}

/* Shorter lists are filled up with nulls. */
static pennon_status zip_row(pn_call *call) {
    size_t longest = 0;
    for (size_t i = 0; i < call->term->count; i++) {
        if (call->args[i].kind != PN_VALUE_NULL) pn_call_start_list(call);
        longest = pn_max(longest, pn_item_count(&call->args[i]));
    }
    for (size_t i = 0; i < call->term->count; i++) PN_TRY(append_field(call, i, longest));
    return pn_array_grow(call->out->children, longest, call->error);
}

static pennon_status prepare_zip(pn_binder *b, pn_term **call) {
    pn_term *term = *call;
    pn_type types[2];
    pn_field *fields[2];
    PN_TRY(pn_struct_types(b, term->count, types, fields));
    for (size_t i = 0; i < term->count; i++) {
        const char *name = pn_arena_format(b->arena, "%zu", i + 1);
        if (!name) return pn_out_of_memory(b->error);
        fields[0][i] = (pn_field){name, .nullable = true, .type = *pn_item_type(term->args[i])};
        fields[1][i] =
            (pn_field){name, .nullable = true, .type = *pn_item_result_type(term->args[i])};
    }
    return pn_give_list(b, term, &types[0], &types[1], NULL);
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

static bool length_kernel(const pn_term *term, const pn_array *const *args, pn_array *out) {
    if (term->count > 1 || (pn_variant(term) && pn_is_list(pn_item_type(term->args[0])->id)))
        return false;
    const pn_array lists = *args[0];
    uint64_t *lengths = (uint64_t *)out->values.data;
    for (size_t i = 0; i < lists.length; i++)
        lengths[i] = pn_list_start(&lists, i + 1) - pn_list_start(&lists, i);
    return true;
}

static pennon_status prepare_empty(pn_binder *b, pn_term **call) {
    pn_term *length, *zero;
    PN_TRY(pn_bind_named(b, "array_length", (*call)->args, 1, &length));
    PN_TRY(pn_term_constant(b, PN_TYPE(PN_INT64), pn_value_integer(0), &zero));
    return pn_bind_comparison(b, PN_OP_EQUAL, length, zero, call);
}

static size_t count_leaves(const pn_value *list, const pn_type *item_type) {
    if (!pn_is_list(item_type->id)) return pn_item_count(list);
    size_t count = 0;
    for (size_t i = 0; i < pn_item_count(list); i++) {
        const pn_value inner = pn_value_item(list, i);
        count += count_leaves(&inner, &item_type->children->type);
    }
    return count;
}

static pennon_status cardinality_row(pn_call *call) {
    return pn_call_return(
        call, pn_value_integer(count_leaves(call->args, pn_item_type(call->term->args[0]))));
}

static pennon_status prepare_cardinality(pn_binder *b, pn_term **call) {
    const pn_type_id id = (*call)->args[0]->type.id;
    return pn_is_list(id) || id == PN_MAP ? PENNON_OK
                                          : pn_wrong_argument(b, *call, 0, "a list or a map");
}

static pennon_status ndims_row(pn_call *call) {
    size_t depth = 0;
    for (const pn_type *type = &call->term->args[0]->type; pn_is_list(type->id);
         type = &type->children->type)
        depth++;
    return pn_call_return(call, pn_value_integer(depth));
}

/* The lengths of the list, of its first item, and so on; null for an empty one. */
static pennon_status dims_row(pn_call *call) {
    if (call->args->items.count == 0) return PENNON_OK;
    const pn_type *type = &call->term->args[0]->type;
    for (pn_value list = call->args[0]; pn_is_list(type->id) && list.kind != PN_VALUE_NULL;
         type = &type->children->type) {
        const pn_value length = pn_value_integer(list.items.count);
        PN_TRY(pn_call_add_item(call, &length, 1));
        list = list.items.count ? pn_value_item(&list, 0) : pn_value_null();
    }
    return PENNON_OK;
}

static pennon_status prepare_dims(pn_binder *b, pn_term **call) {
    return pn_give_list(b, *call, &PN_TYPE(PN_INT64), &PN_TYPE(PN_UINT64), NULL);
}

/* The third argument is the text of a null; without it they are left out. */
static pennon_status add_texts(pn_call *call, const pn_value *list) {
    for (size_t i = 0; i < list->items.count; i++) {
        pn_value item = pn_value_item(list, i);
        if (item.kind == PN_VALUE_LIST) PN_TRY(add_texts(call, &item));
        if (item.kind == PN_VALUE_NULL && call->term->count > 2) item = call->args[2];
        if (item.kind != PN_VALUE_BYTES) continue;
        if (call->is_built) PN_TRY(pn_call_add_text(call, pn_text_arg(call, 1)));
        PN_TRY(pn_call_add_text(call, item.bytes));
    }
    return PENNON_OK;
}

static pennon_status to_string_row(pn_call *call) {
    if (call->args[0].kind == PN_VALUE_NULL || call->args[1].kind == PN_VALUE_NULL)
        return PENNON_OK;
    PN_TRY(add_texts(call, call->args));
    call->is_built = true;
    return PENNON_OK;
}

static pennon_status with_text_leaves(pn_binder *b, pn_type *type) {
    if (!pn_is_list(type->id)) {
        if (!pn_is_string(type->id)) *type = PN_TYPE(PN_STRING);
        return PENNON_OK;
    }
    pn_type item = type->children->type;
    PN_TRY(with_text_leaves(b, &item));
    return pn_list_type(b, &item, type);
}

static pennon_status prepare_to_string(pn_binder *b, pn_term **call) {
    pn_term **list = &(*call)->args[0];
    pn_type texts = (*list)->type;
    PN_TRY(with_text_leaves(b, &texts));
    return pn_bind_conversion(b, PN_CAST, *list, &texts, list);
}

#define JOIN .row = join_row, pn_prepare_common_list, .takes_nulls = true

const pn_function pn_list_functions[] = {
    {"make_array", "|a*", .row = make_array_row, prepare_make_array, .aliases = "make_list",
     .op = PN_OP_MAKE_ARRAY, .takes_nulls = true},
    {"array_element", "aa", PN_GIVES_ITEM, item_row, prepare_element, .aliases = "array_extract",
     .op = PN_OP_ARRAY_ELEMENT},
    {"array_append", "la", JOIN, .aliases = "array_push_back"},
    {"array_prepend", "al", JOIN, .aliases = "array_push_front"},
    {"array_concat", "l*", JOIN, .aliases = "array_cat"},
    {"array_repeat", "ai", .row = repeat_row, pn_prepare_common_list, .takes_nulls = true,
     .can_fail = true},
    {"array_resize", "li|a", .row = resize_row, pn_prepare_common_list, .takes_nulls = true,
     .can_fail = true},
    {"array_slice", "lii|i", PN_GIVES_LIST, slice_row, .prepare = prepare_slice},
    {"array_pop_front", "l", PN_GIVES_LIST, pop_row, .variant = 1},
    {"array_pop_back", "l", PN_GIVES_LIST, .row = pop_row},
    {"array_reverse", "l", PN_GIVES_LIST, .row = reverse_row},
    {"flatten", "l", .row = flatten_row, prepare_flatten},
    {"arrays_zip", "l*", .row = zip_row, prepare_zip, .aliases = "list_zip", .takes_nulls = true},
    {"array_length", "l|i", PN_GIVES_UINT64, length_row, .kernel = length_kernel},
    {"cardinality", "a", PN_GIVES_UINT64, cardinality_row, prepare_cardinality, length_kernel,
     .variant = 1},
    {"empty", "l", PN_GIVES_BOOL, .prepare = prepare_empty, .aliases = "array_empty"},
    {"array_ndims", "a", PN_GIVES_UINT64, .row = ndims_row},
    {"array_dims", "l", .row = dims_row, prepare_dims},
    {"array_to_string", "ls|s", PN_GIVES_STRING, to_string_row, prepare_to_string,
     .aliases = "array_join", .takes_nulls = true, .can_fail = true},
    {0},
};
