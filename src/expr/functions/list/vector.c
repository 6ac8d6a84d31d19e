/* Arithmetic on lists of numbers, in doubles. */
#include <math.h>

#include "expr/eval/lanes.h"
#include "expr/functions/function.h"

/* The items of argument 0 or 1. Those that are null are arbitrary. */
static pennon_status load(pn_call *call, size_t i, const double **out) {
    const pn_value *list = &call->args[i];
    const pn_array *items = list->items.values ? NULL : list->items.array;
    const bool is_plain = items && items->layout == PN_LAYOUT_FIXED;
    if (is_plain && list->items.type->id == PN_FLOAT64 && list->items.count) {
        *out = (const double *)items->values.data + list->items.first;
        return PENNON_OK;
    }
    pn_buffer *room = &call->scratch->work[i];
    PN_TRY(pn_buffer_reset(room, list->items.count * sizeof **out, call->error));
    double *numbers = (double *)room->data;
    *out = numbers;
    if (is_plain)
        pn_load_doubles(items, list->items.type, list->items.first, list->items.count, numbers);
    for (size_t at = 0; !is_plain && at < list->items.count; at++) {
        const pn_value item = pn_value_item(list, at);
        numbers[at] = item.kind == PN_VALUE_NULL ? 0 : pn_value_to_double(&item);
    }
    return PENNON_OK;
}

static bool is_null(const pn_value *list, size_t i) {
    return pn_value_item(list, i).kind == PN_VALUE_NULL;
}

enum { SUM, MEAN, PRODUCT };

/* Nulls are passed over, and a list of nothing else gives null. */
static pennon_status total_row(pn_call *call) {
    const int how = pn_variant(call->term);
    const bool has_nulls = pn_has_null_item(call->args);
    const double *x;
    PN_TRY(load(call, 0, &x));
    double total = how == PRODUCT;
    size_t count = 0;
    for (size_t i = 0; i < call->args->items.count; i++) {
        if (has_nulls && is_null(call->args, i)) continue;
        total = how == PRODUCT ? total * x[i] : total + x[i];
        count++;
    }
    return count ? pn_call_return(call, pn_value_float(how == MEAN ? total / (double)count : total))
                 : PENNON_OK;
}

static pennon_status load_pair(pn_call *call, const double **x, const double **y) {
    const size_t left = call->args[0].items.count, right = call->args[1].items.count;
    if (left != right)
        return pn_invalid(call->error, "'%s' needs lists of one length, not of %zu and %zu",
                          pn_term_name(call->term), left, right);
    PN_TRY(load(call, 0, x));
    *y = call->term->data;
    return *y ? PENNON_OK : load(call, 1, y);
}

/* The sum of x * y, or of (x - y) squared, in four parts so that the additions overlap. */
PN_INLINE double sum_products(const double *x, const double *y, size_t count, bool of_differences) {
    double sums[4] = {0};
    for (size_t first = 0; first < count; first += 4) {
        if (count - first >= 4) {
            for (size_t i = 0; i < 4; i++) {
                const double a = x[first + i], b = y[first + i];
                sums[i] += of_differences ? (a - b) * (a - b) : a * b;
            }
        } else {
            for (size_t i = first; i < count; i++)
                sums[0] += of_differences ? (x[i] - y[i]) * (x[i] - y[i]) : x[i] * y[i];
        }
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static double dot(const double *x, const double *y, size_t count) {
    return sum_products(x, y, count, false);
}

enum { EUCLIDEAN, COSINE, DOT };

/* A null item gives null, and so does a list without a direction for the cosine. */
static pennon_status distance_row(pn_call *call) {
    const size_t count = call->args->items.count;
    const double *x, *y;
    if (pn_has_null_item(&call->args[0]) || (!call->term->data && pn_has_null_item(&call->args[1])))
        return PENNON_OK;
    PN_TRY(load_pair(call, &x, &y));
    if (pn_variant(call->term) == EUCLIDEAN)
        return pn_call_return(call, pn_value_float(sqrt(sum_products(x, y, count, true))));
    if (pn_variant(call->term) == DOT)
        return pn_call_return(call, pn_value_float(dot(x, y, count)));
    const double norms = sqrt(dot(x, x, count)) * sqrt(dot(y, y, count));
    return norms == 0 ? PENNON_OK
                      : pn_call_return(call, pn_value_float(1 - dot(x, y, count) / norms));
}

/* Makes null the items of the result that are null in a list argument. */
static pennon_status copy_nulls(pn_call *call) {
    pn_array *items = call->out->children;
    for (const pn_value *list = call->args; list < call->args + call->term->count; list++) {
        if (list->kind != PN_VALUE_LIST || !pn_has_null_item(list)) continue;
        PN_TRY(pn_array_allow_nulls(items, call->error));
        for (size_t i = 0; i < list->items.count; i++) {
            if (is_null(list, i)) pn_bit_put(items->validity.data, call->start + i, false);
        }
    }
    return PENNON_OK;
}

/* The variant is the sign of the second. */
static pennon_status add_row(pn_call *call) {
    const size_t count = call->args->items.count;
    const double *x, *y, sign = pn_variant(call->term);
    void *room;
    PN_TRY(load_pair(call, &x, &y));
    PN_TRY(pn_call_extend_list(call, count, &room));
    for (size_t i = 0; i < count; i++) ((double *)room)[i] = x[i] + sign * y[i];
    return copy_nulls(call);
}

static pennon_status scale_row(pn_call *call) {
    const size_t count = call->args->items.count;
    const double *x, factor = pn_value_to_double(&call->args[1]);
    void *room;
    PN_TRY(load(call, 0, &x));
    PN_TRY(pn_call_extend_list(call, count, &room));
    for (size_t i = 0; i < count; i++) ((double *)room)[i] = x[i] * factor;
    return copy_nulls(call);
}

static pennon_status normalize_row(pn_call *call) {
    const size_t count = call->args->items.count;
    const double *x;
    void *room;
    PN_TRY(load(call, 0, &x));
    const double norm = sqrt(dot(x, x, count));
    if (pn_has_null_item(call->args) || (count && norm == 0)) return PENNON_OK;
    PN_TRY(pn_call_extend_list(call, count, &room));
    for (size_t i = 0; i < count; i++) ((double *)room)[i] = x[i] / norm;
    return PENNON_OK;
}

/* A constant second list without nulls is made doubles once. */
static pennon_status keep_doubles(pn_binder *b, pn_term *call) {
    const pn_value *list = &call->args[1]->value;
    double *numbers;
    if (!pn_term_holds(call->args[1], PN_VALUE_LIST) || pn_has_null_item(list)) return PENNON_OK;
    PN_TRY(PN_BINDER_NEW(b, list->items.count + 1, &numbers));
    for (size_t i = 0; i < list->items.count; i++)
        numbers[i] = pn_value_to_double(&list->items.values[i]);
    call->data = numbers;
    return PENNON_OK;
}

static pennon_status prepare_numbers(pn_binder *b, pn_term **call) {
    pn_term *term = *call;
    for (size_t i = 0; i < term->count; i++) {
        const pn_family family = pn_type_family(pn_item_type(term->args[i]));
        if (family != PN_FAMILY_NUMBER && family != PN_FAMILY_NULL)
            return pn_wrong_argument(b, term, i, "a list of numbers");
    }
    if (term->count > 1) PN_TRY(keep_doubles(b, term));
    if (term->type.id == PN_FLOAT64) return PENNON_OK;
    return pn_give_list(b, term, &PN_TYPE(PN_FLOAT64), &PN_TYPE(PN_FLOAT64), term->args[0]);
}

#define TOTAL(how) "l", PN_GIVES_DOUBLE, total_row, prepare_numbers, .variant = (how)
#define DISTANCE(how) \
    "ll", PN_GIVES_DOUBLE, distance_row, prepare_numbers, .variant = (how), .can_fail = true

const pn_function pn_vector_functions[] = {
    {"array_sum", TOTAL(SUM)},
    {"array_avg", TOTAL(MEAN)},
    {"array_product", TOTAL(PRODUCT)},
    {"array_distance", DISTANCE(EUCLIDEAN)},
    {"cosine_distance", DISTANCE(COSINE)},
    {"inner_product", DISTANCE(DOT), .aliases = "dot_product"},
    {"array_add", "ll", .row = add_row, prepare_numbers, .variant = 1, .can_fail = true},
    {"array_subtract", "ll", .row = add_row, prepare_numbers, .variant = -1, .can_fail = true},
    {"array_scale", "ln", .row = scale_row, prepare_numbers},
    {"array_normalize", "l", .row = normalize_row, prepare_numbers},
    {0},
};
