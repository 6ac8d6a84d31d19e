/* The functions that look for items in lists. Nulls equal each other, except to array_has() and its
 * kin. */
#include <stdlib.h>

#include "expr/functions/function.h"

#define FIND(condition)                                                       \
    for (size_t row = first + from; row < first + count; row++) {             \
        if ((condition) && pn_array_is_valid(items, row)) return row - first; \
    }                                                                         \
    return count

size_t pn_find_item(const pn_value *list, size_t from, const pn_value *wanted) {
    const pn_array *items = list->items.values ? NULL : list->items.array;
    const size_t first = list->items.first, count = list->items.count;
    if (wanted->kind == PN_VALUE_NULL && items && !items->dictionary &&
        items->layout != PN_LAYOUT_NULL) {
        if (!pn_array_has_nulls(items) || from >= count) return count;
        return pn_bitmap_find(items->validity.data, first + from, first + count, false) - first;
    }
    if (items && items->layout == PN_LAYOUT_BYTES && wanted->kind == PN_VALUE_BYTES) {
        FIND(pn_bytes_equal(pn_array_value(items, row), wanted->bytes));
    }
    if (items && !items->dictionary && wanted->kind == PN_VALUE_NUMBER &&
        pn_value_is_int64(wanted)) {
        const int64_t number = (int64_t)wanted->number.digits.low;
        if (list->items.type->id == PN_INT64) {
            FIND(((const int64_t *)items->values.data)[row] == number);
        }
        if (list->items.type->id == PN_INT32) {
            FIND(((const int32_t *)items->values.data)[row] == number);
        }
    }
    for (; from < count; from++) {
        const pn_value item = pn_value_item(list, from);
        if (pn_value_compare(&item, wanted) == 0) return from;
    }
    return count;
}

pennon_status pn_meet_item(pn_binder *b, pn_term **value, const pn_type *item) {
    PN_TRY(pn_adapt(b, value, item));
    return pn_check_mixable(b, item, &(*value)->type);
}

static pennon_status prepare_search(pn_binder *b, pn_term **call) {
    pn_term **args = (*call)->args;
    pn_type like_wanted;
    PN_TRY(pn_list_type(b, &args[1]->type, &like_wanted));
    if (args[1]->type.id != PN_NULL) PN_TRY(pn_adapt(b, &args[0], &like_wanted));
    return pn_meet_item(b, &args[1], pn_item_type(args[0]));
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

    const pn_type *type = pn_item_type(call->args[0]);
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
    return pn_find_item(list, 0, wanted) < list->items.count;
}

static pennon_status has_row(pn_call *call) {
    return pn_call_return(call, pn_value_bool(has_item(&call->args[0], &call->args[1])));
}

static pennon_status prepare_has(pn_binder *b, pn_term **call) {
    pn_term **args = (*call)->args;
    PN_TRY(prepare_search(b, call));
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

static pennon_status position_row(pn_call *call) {
    const pn_value *list = call->args;
    if (list->kind == PN_VALUE_NULL ||
        (call->term->count > 2 && call->args[2].kind == PN_VALUE_NULL))
        return PENNON_OK;
    const int64_t from = pn_index_arg_or(call, 2, 1) - 1;
    if (from < 0) return pn_invalid(call->error, "array_position counts positions from 1");
    const size_t at = pn_find_item(list, (size_t)from, &call->args[1]);
    return at < list->items.count ? pn_call_return(call, pn_value_integer(at + 1)) : PENNON_OK;
}

static pennon_status prepare_position(pn_binder *b, pn_term **call) {
    (*call)->can_fail = (*call)->count > 2;
    return prepare_search(b, call);
}

static pennon_status positions_row(pn_call *call) {
    const pn_value *list = call->args;
    if (list->kind == PN_VALUE_NULL) return PENNON_OK;
    pn_call_start_list(call);
    for (size_t at = 0; (at = pn_find_item(list, at, &call->args[1])) < list->items.count;) {
        const pn_value position = pn_value_integer(++at);
        PN_TRY(pn_call_add_item(call, &position, 1));
    }
    return PENNON_OK;
}

static pennon_status prepare_positions(pn_binder *b, pn_term **call) {
    PN_TRY(prepare_search(b, call));
    return pn_give_list(b, *call, &PN_TYPE(PN_INT64), &PN_TYPE(PN_UINT64), NULL);
}

/* Copies the list, with `replacement` or nothing in the place of the first `most` equal items. */
static pennon_status substitute(pn_call *call, const pn_value *old, const pn_value *replacement,
                                int64_t most) {
    const pn_value *list = call->args;
    size_t done = 0;
    for (size_t at; most > 0 && (at = pn_find_item(list, done, old)) < list->items.count; most--) {
        PN_TRY(pn_call_add_items(call, list, done, at - done));
        if (replacement) PN_TRY(pn_call_add_item(call, replacement, 1));
        done = at + 1;
    }
    return pn_call_add_items(call, list, done, list->items.count - done);
}

/* A function's variant is how many it takes if no argument says. */
enum { ALL = INT32_MAX };

static pennon_status remove_row(pn_call *call) {
    return substitute(call, &call->args[1], NULL, pn_index_arg_or(call, 2, pn_variant(call->term)));
}

static pennon_status replace_row(pn_call *call) {
    if (call->args->kind == PN_VALUE_NULL ||
        (call->term->count > 3 && call->args[3].kind == PN_VALUE_NULL))
        return PENNON_OK;
    return substitute(call, &call->args[1], &call->args[2],
                      pn_index_arg_or(call, 3, pn_variant(call->term)));
}

static pennon_status compact_row(pn_call *call) {
    return substitute(call, &(pn_value){.kind = PN_VALUE_NULL}, NULL, ALL);
}

static pennon_status any_value_row(pn_call *call) {
    for (size_t i = 0; i < call->args->items.count && call->result.kind == PN_VALUE_NULL; i++)
        call->result = pn_value_item(call->args, i);
    return PENNON_OK;
}

/* For those with a lambda, whose results are the second argument. */
static bool passes(const pn_call *call, size_t i) {
    const pn_value *results = &call->args[1];
    const size_t row = results->items.first + i;
    return pn_bit(results->items.array->values.data, row) &&
           pn_array_is_valid(results->items.array, row);
}

static size_t first_passing(const pn_call *call) {
    size_t at = 0;
    while (at < call->args[1].items.count && !passes(call, at)) at++;
    return at;
}

static pennon_status filter_row(pn_call *call) {
    pn_call_start_list(call);
    for (size_t i = 0; i < call->args->items.count; i++) {
        if (passes(call, i)) PN_TRY(pn_call_pick_item(call, call->args, i));
    }
    return PENNON_OK;
}

static pennon_status first_row(pn_call *call) {
    const size_t at = first_passing(call);
    return at < call->args->items.count ? pn_call_return(call, pn_value_item(call->args, at))
                                        : PENNON_OK;
}

/* As OR: null if none is true and one is null. */
static pennon_status any_match_row(pn_call *call) {
    const pn_value *results = &call->args[1];
    const bool found = first_passing(call) < results->items.count;
    return found || !pn_has_null_item(results) ? pn_call_return(call, pn_value_bool(found))
                                               : PENNON_OK;
}

static pennon_status prepare_transform(pn_binder *b, pn_term **call) {
    (void)b;
    *call = (*call)->args[1];
    return PENNON_OK;
}

#define REMOVE(most) .row = remove_row, pn_prepare_common_list, .variant = (most)
#define REPLACE(most) \
    .row = replace_row, pn_prepare_common_list, .variant = (most), .takes_nulls = true

const pn_function pn_list_search_functions[] = {
    {"array_has", "la", PN_GIVES_BOOL, has_row, prepare_has, .aliases = "array_contains",
     .op = PN_OP_ARRAY_HAS},
    {"array_has_any", "ll", PN_GIVES_BOOL, has_any_row, prepare_has_many,
     .aliases = "arrays_overlap", .op = PN_OP_ARRAY_HAS_ANY},
    {"array_has_all", "ll", PN_GIVES_BOOL, has_all_row, prepare_has_many,
     .op = PN_OP_ARRAY_HAS_ALL},
    {"array_position", "la|i", PN_GIVES_UINT64, position_row, prepare_position,
     .aliases = "array_indexof", .takes_nulls = true},
    {"array_positions", "la", .row = positions_row, prepare_positions, .takes_nulls = true},
    {"array_remove", "la", REMOVE(1)},
    {"array_remove_n", "lai", REMOVE(0)},
    {"array_remove_all", "la", REMOVE(ALL)},
    {"array_replace", "laa", REPLACE(1)},
    {"array_replace_n", "laai", REPLACE(0)},
    {"array_replace_all", "laa", REPLACE(ALL)},
    {"array_compact", "l", PN_GIVES_LIST, .row = compact_row},
    {"array_any_value", "l", PN_GIVES_ITEM, .row = any_value_row},
    {"array_transform", "lf", .prepare = prepare_transform},
    {"array_filter", "lp", PN_GIVES_LIST, .row = filter_row},
    {"array_first", "lp", PN_GIVES_ITEM, .row = first_row},
    {"array_any_match", "lp", PN_GIVES_BOOL, any_match_row, .aliases = "any_match"},
    {0},
};
