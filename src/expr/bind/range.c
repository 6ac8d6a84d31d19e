#include "expr/bind/range.h"

#include <math.h>

#include "expr/bind/bind.h"
#include "expr/eval/kernels.h"

static bool bounds_below(pn_op op) { return op != PN_OP_LESS && op != PN_OP_LESS_EQUAL; }
static bool bounds_above(pn_op op) { return op != PN_OP_GREATER && op != PN_OP_GREATER_EQUAL; }

static pn_value_range empty_range(void) {
    return (pn_value_range){pn_wide_of(1), pn_wide_of(0), INFINITY, -INFINITY, false};
}

/* The nearest value of the type from `bound` towards `limit`, one of the infinities. */
static double float_towards(double bound, double limit, bool strictly, bool is_single) {
    if (strictly) bound = nextafter(bound, limit);
    if (!is_single) return bound;
    float single = (float)bound;
    return (limit > 0 ? single < bound : single > bound) ? nextafterf(single, (float)limit)
                                                         : single;
}

static pn_value_range float_range(pn_op op, double bound, bool is_single) {
    pn_value_range range = empty_range();
    range.with_nan = pn_order_passes(op, isnan(bound) ? 0 : 1);
    bool no_number = isnan(bound) ? bounds_below(op)
                                  : (op == PN_OP_GREATER && bound == INFINITY) ||
                                        (op == PN_OP_LESS && bound == -INFINITY);
    if (no_number) return range;
    range.real_low = -INFINITY;
    range.real_high = INFINITY;
    if (bounds_below(op))
        range.real_low = float_towards(bound, INFINITY, op == PN_OP_GREATER, is_single);
    if (bounds_above(op) && !isnan(bound))
        range.real_high = float_towards(bound, -INFINITY, op == PN_OP_LESS, is_single);
    return range;
}

static void intersect(pn_value_range *range, const pn_value_range *other) {
    if (pn_wide_compare(other->low, range->low) > 0) range->low = other->low;
    if (pn_wide_compare(other->high, range->high) < 0) range->high = other->high;
    range->real_low = fmax(range->real_low, other->real_low);
    range->real_high = fmin(range->real_high, other->real_high);
    range->with_nan &= other->with_nan;
}

static pn_value_range exact_range(pn_op op, const pn_type *type, const pn_value *bound) {
    pn_value_range all = empty_range();
    pn_type_bounds(type, &all.low, &all.high);
    bool is_float = bound->kind == PN_VALUE_FLOAT;
    if (is_float && !isfinite(bound->real))
        return pn_order_passes(op, bound->real < 0 ? 1 : -1) ? all : empty_range();

    pn_number number = is_float ? pn_number_from_double_whole(bound->real) : bound->number;
    pn_wide floor, ceiling;
    if (!pn_number_to_ticks(&number, type, PN_FLOOR, &floor) ||
        !pn_number_to_ticks(&number, type, PN_CEILING, &ceiling))
        return pn_order_passes(op, -pn_wide_sign(number.digits)) ? all : empty_range();

    pn_value_range range = all;
    if (bounds_below(op)) range.low = ceiling;
    if (bounds_above(op)) range.high = floor;
    if ((op == PN_OP_GREATER && !pn_wide_add(floor, pn_wide_of(1), &range.low)) ||
        (op == PN_OP_LESS && !pn_wide_add(ceiling, pn_wide_of(-1), &range.high)))
        return empty_range();
    intersect(&range, &all);
    return range;
}

pn_value_range pn_range_of(pn_op op, const pn_type *type, const pn_value *bound) {
    if (!pn_is_float(type->id)) return exact_range(op, type, bound);
    return float_range(op, pn_value_to_double(bound), type->id != PN_FLOAT64);
}

static void test_halves(const pn_value_range *range, const uint16_t *halves, size_t count,
                        uint8_t *bits) {
    enum { BLOCK = 256 };
    float singles[BLOCK];
    for (size_t first = 0; first < count; first += BLOCK) {
        size_t size = pn_min(count - first, BLOCK);
        for (size_t i = 0; i < size; i++) singles[i] = pn_half_to_float(halves[first + i]);
        pn_filter_kernels_for(pn_cpu_isa())
            ->float_range(singles, size, range->real_low, range->real_high, range->with_nan,
                          bits + first / 8);
    }
}

void pn_range_test(const pn_value_range *range, const pn_type *type, const pn_array *values,
                   size_t first, size_t count, uint8_t *bits) {
    const pn_filter_kernels *kernels = pn_filter_kernels_for(pn_cpu_isa());
    const void *start = values->values.data + first * values->width;
    if (type->id == PN_FLOAT16) {
        test_halves(range, start, count, bits);
    } else if (pn_is_float(type->id)) {
        (type->id == PN_FLOAT32 ? kernels->float_range : kernels->double_range)(
            start, count, range->real_low, range->real_high, range->with_nan, bits);
    } else if (pn_wide_compare(range->low, range->high) > 0) {
        memset(bits, 0, pn_bitmap_size(count));
    } else if (type->id == PN_DECIMAL256) {
        const pn_wide *wide = start;
        PN_FILL_BITS(bits, count,
                     pn_wide_compare(wide[row], range->low) >= 0 &&
                         pn_wide_compare(wide[row], range->high) <= 0)
    } else {
        kernels->integer_range[__builtin_ctz(values->width)](
            start, count, range->low.low, range->high.low - range->low.low, bits);
    }
}

static void test_range(const pn_term *term, const pn_array *values, uint8_t *bits) {
    pn_range_test(term->data, &term->args[0]->type, values, 0, values->length, bits);
}

static pennon_status make_test(pn_binder *b, pn_op op, pn_term *subject, pn_value_range range,
                               pn_term **out) {
    pn_value_range *kept = PN_NEW(b->arena, pn_value_range, 1);
    if (!kept) return pn_out_of_memory(b->error);
    *kept = range;
    PN_TRY(pn_term_test(b, subject, test_range, kept, 1, out));
    (*out)->op = op;
    return PENNON_OK;
}

pennon_status pn_bind_range(pn_binder *b, pn_op op, pn_term *subject, const pn_term *bound,
                            pn_term **out) {
    return make_test(b, op, subject, pn_range_of(op, &subject->type, &bound->value), out);
}

pennon_status pn_merge_ranges(pn_binder *b, pn_term **into, const pn_term *other, bool *merged) {
    const pn_term *first = *into;
    *merged =
        first->test == test_range && other->test == test_range &&
        (first->args[0] == other->args[0] || pn_term_same_column(first->args[0], other->args[0]));
    if (!*merged) return PENNON_OK;
    pn_value_range range = *(const pn_value_range *)first->data;
    intersect(&range, other->data);
    return make_test(b, PN_OP_BETWEEN, first->args[0], range, into);
}
