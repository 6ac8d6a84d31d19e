/* The scalar kernels, which define the results. */
#include "expr/eval/kernels.h"

#define INTEGER_RANGE(name, type)                                                                \
    static void name(const void *values, size_t count, pn_uint128 low, pn_uint128 span,          \
                     uint8_t *bits) {                                                            \
        PN_FILL_BITS(bits, count, (type)(((const type *)values)[row] - (type)low) <= (type)span) \
    }

INTEGER_RANGE(range_8, uint8_t)
INTEGER_RANGE(range_16, uint16_t)
INTEGER_RANGE(range_32, uint32_t)
INTEGER_RANGE(range_64, uint64_t)
INTEGER_RANGE(range_128, pn_uint128)

PN_INLINE bool is_within(double value, double low, double high, bool with_nan) {
    return ((value >= low) & (value <= high)) | (with_nan & (value != value));
}

static void range_float(const void *values, size_t count, double low, double high, bool with_nan,
                        uint8_t *bits) {
    PN_FILL_BITS(bits, count, is_within(((const float *)values)[row], low, high, with_nan))
}

static void range_double(const void *values, size_t count, double low, double high, bool with_nan,
                         uint8_t *bits){
    PN_FILL_BITS(bits, count, is_within(((const double *)values)[row], low, high, with_nan))}

PN_INLINE bool is_above(int64_t a, int64_t b, bool or_unequal) {
    return (a > b) | (or_unequal & (a < b));
}

static void exceeds(const void *a, const void *b, size_t width, size_t count, bool or_unequal,
                    uint8_t *bits) {
    if (width == 4) {
        PN_FILL_BITS(bits, count,
                     is_above(((const int32_t *)a)[row], ((const int32_t *)b)[row], or_unequal))
    } else {
        PN_FILL_BITS(bits, count,
                     is_above(((const int64_t *)a)[row], ((const int64_t *)b)[row], or_unequal))
    }
}

static size_t find(pn_bytes text, pn_bytes needle) {
    if (text.size < needle.size) return text.size;
    const uint8_t *found = memmem(text.data, text.size, needle.data, needle.size);
    return found ? (size_t)(found - text.data) : text.size;
}

const pn_filter_kernels *pn_filter_kernels_for(pn_isa isa) {
    static const pn_filter_kernels scalar = {{range_8, range_16, range_32, range_64, range_128},
                                             range_float,
                                             range_double,
                                             exceeds,
                                             find};
#if PN_X86_64
    if (isa == PN_ISA_AVX2) return &pn_filter_kernels_avx2;
#elif PN_ARM64
    if (isa == PN_ISA_NEON) return &pn_filter_kernels_neon;
#endif
    (void)isa;
    return &scalar;
}
