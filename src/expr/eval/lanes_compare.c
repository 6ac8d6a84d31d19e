/* Kernels that compare two arrays. */
#include "expr/eval/block.h"
#include "expr/eval/kernels.h"

/* Turns orders (-1, 0 or 1) into the bits of a block. */
static void put_orders(pn_op op, int8_t *orders, size_t first, size_t count, pn_array *out) {
    const uint64_t ones = 0x0101010101010101, gather_low_bits = 0x0102040810204080;
    uint64_t if_less = ones * pn_order_passes(op, -1), if_equal = ones * pn_order_passes(op, 0);
    uint64_t if_greater = ones * pn_order_passes(op, 1);
    memset(orders + count, 0, pn_round_up(count, 8) - count);
    for (size_t i = 0; i < count; i += 8) {
        uint64_t eight = pn_load(orders + i, 8), less = eight >> 1;
        uint64_t passes = (less & if_less) | (~eight & if_equal) | (eight & ~less & if_greater);
        out->values.data[(first + i) / 8] = (uint8_t)(passes * gather_low_bits >> 56);
    }
}

static int32_t finer_scale(const pn_term *term) {
    int32_t left = pn_type_scale(&term->args[0]->type), right = pn_type_scale(&term->args[1]->type);
    return left > right ? left : right;
}

/* Columns of one type need no widening. Each comparison is `>` or `!=`, mirrored or negated. */
static bool compare_alike(const pn_term *term, const pn_array *const *args, pn_array *out) {
    bool negated = pn_order_passes(term->op, 0);
    bool if_less = pn_order_passes(term->op, -1) != negated;
    bool if_greater = pn_order_passes(term->op, 1) != negated;
    pn_filter_kernels_for(pn_cpu_isa())
        ->exceeds(args[!if_greater]->values.data, args[if_greater]->values.data, args[0]->width,
                  out->length, if_less && if_greater, out->values.data);
    if (negated) pn_bitmap_invert(out->values.data, out->length);
    return true;
}

static bool compare_int64(const pn_term *term, const pn_array *const *args, pn_array *out) {
    int64_t a[PN_BLOCK], b[PN_BLOCK];
    int8_t orders[PN_BLOCK];
    for (size_t first = 0; first < out->length; first += PN_BLOCK) {
        pn_operand_block left = pn_block_of(term, args, 0, first, out->length);
        pn_load_int64(left, a);
        pn_load_int64(pn_block_of(term, args, 1, first, out->length), b);
        for (size_t i = 0; i < left.count; i++) orders[i] = (int8_t)((a[i] > b[i]) - (a[i] < b[i]));
        put_orders(term->op, orders, first, left.count, out);
    }
    return true;
}

static bool compare_int128(const pn_term *term, const pn_array *const *args, pn_array *out) {
    pn_int128 a[PN_BLOCK], b[PN_BLOCK];
    int8_t orders[PN_BLOCK];
    for (size_t first = 0; first < out->length; first += PN_BLOCK) {
        pn_operand_block left = pn_block_of(term, args, 0, first, out->length);
        if (!pn_load_int128(left, finer_scale(term), a) ||
            !pn_load_int128(pn_block_of(term, args, 1, first, out->length), finer_scale(term), b))
            return false;
        for (size_t i = 0; i < left.count; i++) orders[i] = (int8_t)((a[i] > b[i]) - (a[i] < b[i]));
        put_orders(term->op, orders, first, left.count, out);
    }
    return true;
}

static bool compare_double(const pn_term *term, const pn_array *const *args, pn_array *out) {
    double a[PN_BLOCK], b[PN_BLOCK];
    int8_t orders[PN_BLOCK];
    for (size_t first = 0; first < out->length; first += PN_BLOCK) {
        pn_operand_block left = pn_block_of(term, args, 0, first, out->length);
        pn_load_double(left, a);
        pn_load_double(pn_block_of(term, args, 1, first, out->length), b);
        for (size_t i = 0; i < left.count; i++) orders[i] = (int8_t)pn_double_compare(a[i], b[i]);
        put_orders(term->op, orders, first, left.count, out);
    }
    return true;
}

static bool compare_bytes(const pn_term *term, const pn_array *const *args, pn_array *out) {
    for (size_t i = 0; i < out->length; i++) {
        int order = pn_bytes_compare(pn_array_value(args[0], i), pn_array_value(args[1], i));
        pn_bit_put(out->values.data, i, pn_order_passes(term->op, order));
    }
    return true;
}

pn_kernel *pn_comparison_kernel(const pn_term *term) {
    const pn_term *left = term->args[0], *right = term->args[1];
    pn_family family = pn_term_family(left);
    if (pn_term_is_constant(left) || pn_term_is_constant(right)) return NULL;
    if (family == PN_FAMILY_TEXT || family == PN_FAMILY_BYTES) return compare_bytes;
    if (pn_is_float(left->type.id) || pn_is_float(right->type.id)) return compare_double;
    if (!pn_type_is_exact(&left->type)) return NULL;
    if (pn_type_equal(&left->type, &right->type) && pn_fits_int64(left) &&
        !pn_is_unsigned(left->type.id) && pn_type_width(&left->type) >= 4)
        return compare_alike;
    bool same_scale = pn_type_scale(&left->type) == pn_type_scale(&right->type);
    return same_scale && pn_fits_int64(left) && pn_fits_int64(right) ? compare_int64
                                                                     : compare_int128;
}
