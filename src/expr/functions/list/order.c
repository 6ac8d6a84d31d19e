/* The functions that order the items of lists, and those that treat lists as sets. */
#include <math.h>
#include <stdlib.h>

#include "base/sort.h"
#include "expr/functions/function.h"

/* An item to be sorted. Its key orders it as far as 64 bits can. */
typedef struct entry {
    uint64_t key;
    uint32_t place; /* among the items of all the lists */
    bool is_exact;  /* items with equal exact keys are equal */
    bool is_null;
    const pn_value *lists; /* two: the second follows the first */
} entry;

static uint64_t key_of_double(double real) {
    real = isnan(real) ? NAN : real + 0.0;
    const uint64_t bits = pn_load(&real, sizeof real);
    return bits >> 63 ? ~bits : bits | 1ULL << 63;
}

/* With `are_integers`, every item that is not null fits int64. */
PN_INLINE void set_key(entry *e, const pn_value *item, bool are_integers) {
    e->is_null = item->kind == PN_VALUE_NULL;
    if (are_integers && !e->is_null) {
        e->key = pn_key_of_signed((int64_t)item->number.digits.low);
        e->is_exact = e->key != UINT64_MAX;
        return;
    }
    e->is_exact = item->kind <= PN_VALUE_BOOL || item->kind == PN_VALUE_FLOAT;
    if (item->kind == PN_VALUE_BYTES) { /* seven bytes, and how many there are up to eight */
        const size_t size = pn_min(item->bytes.size, 7);
        e->key = (__builtin_bswap64(pn_load(item->bytes.data, 8)) & ~(UINT64_MAX >> 8 * size)) |
                 pn_min(item->bytes.size, 8);
        e->is_exact = item->bytes.size < 8;
    } else if (item->kind == PN_VALUE_NUMBER || item->kind == PN_VALUE_FLOAT) {
        const int64_t exact = (int64_t)1 << 53;
        e->key = key_of_double(pn_value_to_double(item));
        e->is_exact = e->is_exact || (item->number.scale == 0 &&
                                      pn_wide_between(item->number.digits, -exact, exact));
    } else {
        e->key =
            item->kind == PN_VALUE_NULL ? UINT64_MAX : item->kind == PN_VALUE_BOOL && item->truth;
    }
}

static const pn_value *list_at(const pn_value *lists, size_t *place) {
    if (*place < lists->items.count) return lists;
    *place -= lists->items.count;
    return lists + 1;
}

static int compare_fully(const entry *a, const entry *b) {
    size_t i = a->place, j = b->place;
    const pn_value *x = list_at(a->lists, &i), *y = list_at(b->lists, &j);
    const pn_value left = pn_value_item(x, i), right = pn_value_item(y, j);
    return pn_value_compare(&left, &right);
}

PN_INLINE int compare_items(const entry *a, const entry *b) {
    if (a->key != b->key) return a->key < b->key ? -1 : 1;
    return a->is_exact && b->is_exact ? 0 : compare_fully(a, b);
}

static int compare_entries(const void *left, const void *right) {
    const entry *a = left, *b = right;
    const int order = compare_items(a, b);
    return order ? order : a->place < b->place ? -1 : 1;
}

enum { FEW = 24 };

/* Each goes after as many as are smaller, which takes no branch that could be mispredicted. */
static void rank_entries(const entry *from, size_t count, entry *to) {
    for (size_t i = 0; i < count; i++) {
        size_t rank = 0;
        for (size_t j = 0; j < i; j++) rank += from[j].key <= from[i].key;
        for (size_t j = i + 1; j < count; j++) rank += from[j].key < from[i].key;
        to[rank] = from[i];
    }
    for (size_t i = 1; i < count; i++) { /* those whose keys do not tell */
        if (to[i].is_exact && to[i - 1].is_exact) continue;
        const entry next = to[i];
        size_t at = i;
        for (; at && compare_items(&to[at - 1], &next) > 0; at--) to[at] = to[at - 1];
        to[at] = next;
    }
}

/* Sorts the items of one or two lists, with nulls last and equal ones in their order. */
static pennon_status sort_items(pn_call *call, const pn_value *lists, size_t count, entry **out) {
    if (count > PN_MOST_ITEMS) return pn_call_too_large(call);
    PN_TRY(pn_buffer_reset(&call->scratch->work[0], count * sizeof **out, call->error));
    *out = (entry *)call->scratch->work[0].data;
    entry few[FEW], *entries = count <= FEW ? few : *out;
    const bool are_integers = pn_is_signed(pn_item_type(call->term)->id);
    for (size_t place = 0; place < count; place++) {
        size_t i = place;
        const pn_value *list = list_at(lists, &i), item = pn_value_item(list, i);
        entries[place].place = (uint32_t)place;
        entries[place].lists = lists;
        set_key(&entries[place], &item, are_integers);
    }
    if (count <= FEW) {
        rank_entries(few, count, *out);
    } else {
        qsort(entries, count, sizeof *entries, compare_entries);
    }
    return PENNON_OK;
}

/* Whether an argument, if it is given, is the second of two words. */
static pennon_status read_choice(const pn_call *call, size_t i, const char *usual,
                                 const char *other, bool *out) {
    *out = i < call->term->count && pn_is_word(pn_text_arg(call, i), other);
    if (*out || i >= call->term->count || pn_is_word(pn_text_arg(call, i), usual)) return PENNON_OK;
    return pn_invalid(call->error, "argument %zu of 'array_sort' must be '%s' or '%s'", i + 1,
                      usual, other);
}

static pennon_status add_entries(pn_call *call, const entry *entries, size_t count,
                                 bool is_reversed) {
    for (size_t i = 0; i < count; i++)
        PN_TRY(pn_call_pick_item(call, call->args, entries[is_reversed ? count - 1 - i : i].place));
    return PENNON_OK;
}

static pennon_status sort_row(pn_call *call) {
    const size_t count = call->args->items.count;
    bool is_descending, has_nulls_last;
    entry *entries;
    PN_TRY(read_choice(call, 1, "asc", "desc", &is_descending));
    PN_TRY(read_choice(call, 2, "nulls first", "nulls last", &has_nulls_last));
    PN_TRY(sort_items(call, call->args, count, &entries));
    size_t valid = count;
    while (valid && entries[valid - 1].is_null) valid--;
    pn_call_start_list(call);
    if (!has_nulls_last) PN_TRY(add_entries(call, entries + valid, count - valid, false));
    PN_TRY(add_entries(call, entries, valid, is_descending));
    return has_nulls_last ? add_entries(call, entries + valid, count - valid, false) : PENNON_OK;
}

typedef enum set_operation { UNION, INTERSECTION, DIFFERENCE } set_operation;

/* Of equal items the first may stay, in its place. */
static pennon_status set_row(pn_call *call) {
    const set_operation operation = (set_operation)pn_variant(call->term);
    pn_value lists[2] = {call->args[0], call->term->count > 1 ? call->args[1] : pn_value_null()};
    if (operation == INTERSECTION && lists[0].items.count < lists[1].items.count) {
        lists[0] = call->args[1]; /* Lance keeps the order of the longer */
        lists[1] = call->args[0];
    }
    const size_t left = lists[0].items.count, count = left + pn_item_count(&lists[1]);
    entry *entries;
    PN_TRY(sort_items(call, lists, count, &entries));
    PN_TRY(pn_buffer_reset(&call->scratch->work[1], count, call->error));
    uint8_t *stays = call->scratch->work[1].data;
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && compare_items(&entries[first], &entries[end]) == 0;
             end++)
            stays[entries[end].place] = false;
        const bool in_left = entries[first].place < left, in_right = entries[end - 1].place >= left;
        stays[entries[first].place] =
            operation == UNION || (in_left && in_right == (operation == INTERSECTION));
    }
    pn_call_start_list(call);
    for (size_t place = 0; place < count; place++) {
        size_t i = place;
        const pn_value *list = list_at(lists, &i);
        if (stays[place]) PN_TRY(pn_call_pick_item(call, list, i));
    }
    return PENNON_OK;
}

/* The variant is 1 for the greatest, and -1 for the least. */
static pennon_status extreme_row(pn_call *call) {
    const pn_value *list = call->args;
    const pn_array *items = list->items.array;
    if (call->term->type.id == PN_INT64 && items && items->layout == PN_LAYOUT_FIXED &&
        !pn_has_null_item(list)) {
        const int64_t *numbers = (const int64_t *)items->values.data,
                      flip = pn_variant(call->term) < 0 ? -1 : 0;
        int64_t best = INT64_MIN;
        for (size_t i = list->items.first; i < list->items.first + list->items.count; i++)
            best = (numbers[i] ^ flip) > best ? numbers[i] ^ flip : best;
        return list->items.count ? pn_call_return(call, pn_value_integer(best ^ flip)) : PENNON_OK;
    }
    for (size_t i = 0; i < call->args->items.count; i++) {
        const pn_value item = pn_value_item(call->args, i);
        if (item.kind != PN_VALUE_NULL &&
            (call->result.kind == PN_VALUE_NULL ||
             pn_value_compare(&item, &call->result) * (int64_t)pn_variant(call->term) > 0))
            call->result = item;
    }
    return PENNON_OK;
}

#define SET(operation) \
    "ll", .row = set_row, pn_prepare_common_list, .variant = (operation), .can_fail = true

const pn_function pn_list_order_functions[] = {
    {"array_sort", "l|tt", PN_GIVES_LIST, sort_row, .can_fail = true},
    {"array_distinct", "l", PN_GIVES_LIST, set_row, .variant = UNION, .can_fail = true},
    {"array_union", SET(UNION)},
    {"array_intersect", SET(INTERSECTION)},
    {"array_except", SET(DIFFERENCE)},
    {"array_max", "l", PN_GIVES_ITEM, extreme_row, .variant = 1},
    {"array_min", "l", PN_GIVES_ITEM, extreme_row, .variant = -1},
    {0},
};
