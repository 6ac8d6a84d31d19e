/* The functions on integers and their bits. */
#include "expr/functions/function.h"

static uint64_t magnitude(int64_t x) { return x < 0 ? -(uint64_t)x : (uint64_t)x; }

/* One step of Euclid's algorithm evens out the sizes, and Stein's goes on without dividing. */
static uint64_t common_divisor(uint64_t a, uint64_t b) {
    const uint64_t larger = pn_max(a, b);
    b = pn_min(a, b);
    a = b ? larger % b : larger;
    if (a == 0 || b == 0) return a | b;
    const int twos = __builtin_ctzll(a | b);
    for (a >>= __builtin_ctzll(a); b;) {
        b >>= __builtin_ctzll(b);
        const uint64_t smaller = pn_min(a, b);
        b = pn_max(a, b) - smaller;
        a = smaller;
    }
    return a << twos;
}

static bool gcd(const pn_term *term, const int64_t *args, int64_t *out) {
    (void)term;
    *out = (int64_t)common_divisor(magnitude(args[0]), magnitude(args[1]));
    return *out >= 0;
}

static bool lcm(const pn_term *term, const int64_t *args, int64_t *out) {
    (void)term;
    const uint64_t a = magnitude(args[0]), b = magnitude(args[1]);
    return !__builtin_mul_overflow(a ? a / common_divisor(a, b) : 0, b, out);
}

static bool factorial(const pn_term *term, const int64_t *args, int64_t *out) {
    (void)term;
    static const int64_t factorials[] = {1,
                                         1,
                                         2,
                                         6,
                                         24,
                                         120,
                                         720,
                                         5040,
                                         40320,
                                         362880,
                                         3628800,
                                         39916800,
                                         479001600,
                                         6227020800,
                                         87178291200,
                                         1307674368000,
                                         20922789888000,
                                         355687428096000,
                                         6402373705728000,
                                         121645100408832000,
                                         2432902008176640000};
    if ((uint64_t)args[0] >= PN_COUNT(factorials)) return false;
    *out = factorials[args[0]];
    return true;
}

/* The variant is the operator's character. */
PN_INLINE pn_int128 combine_bits(int op, pn_int128 a, pn_int128 b) {
    switch (op) {
    case '&': return a & b;
    case '|': return a | b;
    case '^': return a ^ b;
    case '<': return (pn_int128)((pn_uint128)a << (b & 63));
    default: return a >> (b & 63);
    }
}

static bool is_shift(const pn_term *term) {
    return pn_variant(term) == '<' || pn_variant(term) == '>';
}

static bool bits(const pn_term *term, const int64_t *args, int64_t *out) {
    *out = (int64_t)combine_bits(pn_variant(term), args[0], args[1]);
    return (uint64_t)args[1] < 64 || !is_shift(term);
}

/* With a uint64. */
static pennon_status wide_bits_row(pn_call *call) {
    const pn_term *term = call->term;
    const pn_int128 a = (pn_int128)call->args[0].number.digits.low,
                    b = (pn_int128)call->args[1].number.digits.low;
    if (is_shift(term) && (b < 0 || b > 63))
        return pn_invalid(call->error, "a shift must be by 0 to 63 bits");
    const pn_int128 result = combine_bits(pn_variant(term), a, b);
    if (pn_variant(term) != '<') return pn_call_return(call, pn_value_integer(result));
    const bool is_unsigned = term->args[0]->type.id == PN_UINT64 || a > INT64_MAX;
    return pn_call_return(call, is_unsigned ? pn_value_integer((uint64_t)result)
                                            : pn_value_integer((int64_t)result));
}

static pennon_status prepare_bits(pn_binder *b, pn_term **call) {
    pn_term *term = *call, *left = term->args[0], *right = term->args[1];
    term->can_fail = is_shift(term);
    if (left->type.id >= PN_UINT64 || right->type.id >= PN_UINT64) {
        term->type = PN_ANY_INTEGER;
        term->row = wide_bits_row;
        term->can_fail = true;
    }
    return pn_set_arithmetic_result_type(b, term, left, right);
}

#define BITS(op) "ii", PN_GIVES_INT64, .prepare = prepare_bits, .on_integers = bits, .variant = (op)

const pn_function pn_integer_functions[] = {
    {"gcd", "ii", PN_GIVES_INT64, .on_integers = gcd, .can_fail = true},
    {"lcm", "ii", PN_GIVES_INT64, .on_integers = lcm, .can_fail = true},
    {"factorial", "i", PN_GIVES_INT64, .on_integers = factorial, .can_fail = true},
    {"&", BITS('&')},
    {"|", BITS('|')},
    {"bit_xor", BITS('^')},
    {"<<", BITS('<')},
    {">>", BITS('>')},
    {0},
};
