#include "print/number.h"

__extension__ typedef unsigned __int128 uint128;

enum { MAX_DIGITS = 20 }; /* of a uint64_t */

/* Writes the digits so that they stop at `end`, and returns where they start. */
static char *digits_before(char *end, uint64_t value) {
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    for (; value >= 100; value /= 100) memcpy(end -= 2, pairs + value % 100 * 2, 2);
    memcpy(end - 2, pairs + value * 2, 2);
    return end - (value < 10 ? 1 : 2);
}

void put_padded(text *out, uint64_t value, size_t digits) {
    /* Twice the room, so that the copy can have a fixed size. */
    char buffer[2 * MAX_DIGITS];
    memset(buffer, '0', sizeof buffer);
    char *end = buffer + MAX_DIGITS;
    size_t size = larger((size_t)(end - digits_before(end, value)), digits);
    memcpy(text_room(out, MAX_DIGITS), end - size, MAX_DIGITS);
    out->size += size;
}

void put_unsigned(text *out, uint64_t value) { put_padded(out, value, 1); }

void put_signed(text *out, int64_t value) {
    if (value < 0) put_char(out, '-');
    put_unsigned(out, magnitude_of(value));
}

void put_grouped(text *out, uint64_t value) {
    if (value >= 1000) {
        put_grouped(out, value / 1000);
        put_char(out, ',');
    }
    put_padded(out, value % 1000, value >= 1000 ? 3 : 1);
}

void put_byte_size(text *out, uint64_t bytes) {
    if (bytes < 1024) {
        put_format(out, "%u B", (unsigned)bytes);
        return;
    }
    int unit = (63 - __builtin_clzll(bytes)) / 10;
    put_format(out, "%.1f %ciB", (double)bytes / (double)(1ULL << 10 * unit), " KMGTPE"[unit]);
}

/* Puts `digits` with the point after the first `whole` of them, which may lie outside them. */
static void put_with_point(text *out, span digits, int64_t whole) {
    if (whole <= 0) {
        put_string(out, "0.");
        put_repeated(out, '0', (size_t)-whole);
        put_span(out, digits);
    } else if ((size_t)whole >= digits.size) {
        put_span(out, digits);
        put_repeated(out, '0', (size_t)whole - digits.size);
    } else {
        put_span(out, (span){digits.data, (size_t)whole});
        put_char(out, '.');
        put_span(out, span_after(digits, (size_t)whole));
    }
}

/* Wide integers are arrays of limbs, the least significant first. */

static uint64_t wide_divide(uint64_t *limbs, size_t count, uint64_t divisor) {
    uint64_t remainder = 0;
    while (count-- > 0) {
        uint128 part = (uint128)remainder << 64 | limbs[count];
        limbs[count] = (uint64_t)(part / divisor);
        remainder = (uint64_t)part - limbs[count] * divisor;
    }
    return remainder;
}

static void wide_multiply_add(uint64_t *limbs, size_t count, uint64_t factor, uint64_t carry) {
    for (size_t i = 0; i < count; i++) {
        uint128 part = (uint128)limbs[i] * factor + carry;
        limbs[i] = (uint64_t)part;
        carry = (uint64_t)(part >> 64);
    }
}

static size_t wide_length(const uint64_t *limbs, size_t count) {
    while (count > 1 && limbs[count - 1] == 0) count--;
    return count;
}

void put_decimal(text *out, span bytes, int scale) {
    enum { MAX_LIMBS = 4, GROUP_DIGITS = 19 };
    uint64_t limbs[MAX_LIMBS] = {0};
    memcpy(limbs, bytes.data, bytes.size);
    size_t count = bytes.size / sizeof *limbs;
    if (limbs[count - 1] >> 63) {
        put_char(out, '-');
        for (size_t i = 0; i < count; i++) limbs[i] = ~limbs[i];
        wide_multiply_add(limbs, count, 1, 1);
    }

    char buffer[(MAX_LIMBS + 1) * MAX_DIGITS];
    memset(buffer, '0', sizeof buffer);
    char *end = buffer + sizeof buffer, *start = end;
    for (; (count = wide_length(limbs, count)) > 1; start -= GROUP_DIGITS)
        digits_before(start, wide_divide(limbs, count, UINT64_C(10000000000000000000)));
    start = digits_before(start, limbs[0]);
    if (*start == '0' && scale < 0) scale = 0;
    put_with_point(out, (span){start, (size_t)(end - start)}, end - start - scale);
}

/* The first 128 bits of 10^exponent, rounded up. Few exponents occur in one run, so each is worked
 * out when it is first needed. Those of 5^exponent are the same. */
static uint128 power_of_ten(int exponent) {
    enum { LEAST = -292, MOST = 324, LIMBS = 16 };
    static uint128 known[MOST - LEAST + 1];
    uint128 *power = &known[exponent - LEAST];
    if (*power) return *power;

    uint64_t limbs[LIMBS] = {0};
    limbs[exponent < 0 ? LIMBS - 1 : 2] = 1;
    for (int i = 0; i < exponent; i++) wide_multiply_add(limbs, LIMBS, 5, 0);
    for (int i = 0; i > exponent; i--) wide_divide(limbs, LIMBS, 5);
    size_t count = wide_length(limbs, LIMBS);
    wide_multiply_add(limbs, count, UINT64_C(1) << __builtin_clzll(limbs[count - 1]), 0);
    bool is_exact = exponent >= 0 && exponent <= 55; /* 5^55 < 2^128 < 5^56 */
    return *power = ((uint128)limbs[count - 1] << 64 | limbs[count - 2]) + !is_exact;
}

/* value * power / 2^128, with its last bit set if the division left a remainder. */
static uint64_t scale_to_odd(uint64_t value, uint128 power) {
    uint128 product = (power >> 64) * value + ((uint128)(uint64_t)power * value >> 64);
    return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

typedef struct decimal {
    uint64_t digits;
    int exponent;
} decimal;

/* The shortest decimal that rounds to significand * 2^exponent, by Giulietti's Schubfach method.
 *
 * The numbers that round to it form an interval, which reaches half as far down if the value
 * `starts_binade`. With a unit of 10^k chosen so that the interval is between one and ten units
 * wide, it holds at most one multiple of ten units, which is then the answer, and otherwise one of
 * the two whole units around the value. All three points are measured in quarter units. */
static decimal shortest_decimal(uint64_t significand, int exponent, bool starts_binade) {
    /* In fixed point: log10(2), log10(4/3) and log2(10). */
    int k = (exponent * 1262611 - (starts_binade ? 524031 : 0)) >> 22;
    int shift = exponent + ((-k * 1741647) >> 19) + 1;
    uint128 power = power_of_ten(-k);
    uint64_t is_open = significand & 1; /* ties round to the even neighbour */
    uint64_t low = scale_to_odd((4 * significand - 2 + starts_binade) << shift, power) + is_open;
    uint64_t value = scale_to_odd(4 * significand << shift, power);
    uint64_t high = scale_to_odd((4 * significand + 2) << shift, power) - is_open;

    uint64_t units = value / 4, tens = units / 10;
    bool below = low <= 40 * tens, above = 40 * (tens + 1) <= high;
    if (tens > 0 && below != above) return (decimal){tens + above, k + 1};
    below = low <= 4 * units;
    above = 4 * (units + 1) <= high;
    if (below == above) above = value % 4 + units % 2 > 2; /* the nearer, else the even one */
    return (decimal){units + above, k};
}

static void put_shortest(text *out, decimal number) {
    for (; number.digits % 10000 == 0; number.digits /= 10000) number.exponent += 4;
    for (; number.digits % 10 == 0; number.digits /= 10) number.exponent++;
    char buffer[MAX_DIGITS], *end = buffer + sizeof buffer;
    char *start = digits_before(end, number.digits);
    span digits = {start, (size_t)(end - start)};
    int whole = (int)digits.size + number.exponent;
    if (whole > -4 && whole <= 16) {
        put_with_point(out, digits, whole);
        if (number.exponent >= 0) put_string(out, ".0");
    } else {
        put_with_point(out, digits, 1);
        put_string(out, whole > 0 ? "e+" : "e-");
        put_padded(out, magnitude_of(whole - 1), 2);
    }
}

static int biased_exponent(uint64_t bits, float_format format) {
    return (int)(bits >> format.fraction_bits & ((1U << format.exponent_bits) - 1));
}

bool float_is_finite(uint64_t bits, float_format format) {
    return biased_exponent(bits, format) != (1 << format.exponent_bits) - 1;
}

void put_float(text *out, uint64_t bits, float_format format) {
    uint64_t one = UINT64_C(1) << format.fraction_bits, fraction = bits & (one - 1);
    bool is_negative = bits >> (format.exponent_bits + format.fraction_bits) & 1;
    if (!float_is_finite(bits, format)) {
        put_string(out, fraction ? "NaN" : is_negative ? "-Infinity" : "Infinity");
        return;
    }
    if (is_negative) put_char(out, '-');
    int biased = biased_exponent(bits, format);
    int bias = (1 << (format.exponent_bits - 1)) - 1 + format.fraction_bits;
    if (biased > 0) {
        put_shortest(out, shortest_decimal(one | fraction, biased - bias, !fraction && biased > 1));
    } else if (fraction) {
        put_shortest(out, shortest_decimal(fraction, 1 - bias, false));
    } else {
        put_string(out, "0.0");
    }
}
