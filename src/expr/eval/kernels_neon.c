/* The NEON kernels. They take 64 rows at a time, and leave the rest to their scalar twins. */
#include "base/neon.h"
#include "expr/eval/kernels.h"

#if PN_ARM64

enum { GROUP = 64 };

static const pn_filter_kernels *scalar(void) { return pn_filter_kernels_for(PN_ISA_SCALAR); }

/* Sets the bits of all whole groups, and advances `done` past them. `mask` has a lane of `width`
 * bytes for each row from `row` on. */
#define FILL_GROUPS(bits, count, done, width, mask)                 \
    for (; (count) - (done) >= GROUP; (done) += GROUP) {            \
        uint8x16_t bytes[4], lanes[8];                              \
        for (size_t part = 0; part < 4; part++) {                   \
            for (size_t i = 0; i < (width); i++) {                  \
                size_t row = (done) + part * 16 + i * 16 / (width); \
                lanes[i] = (uint8x16_t)(mask);                      \
            }                                                       \
            bytes[part] = pn_neon_narrow(lanes, width);             \
        }                                                           \
        pn_store_uint((bits) + (done) / 8, pn_neon_bits(bytes), 8); \
    }

#define INTEGER_RANGE(size)                                                                        \
    static void range_##size(const void *values, size_t count, pn_uint128 low, pn_uint128 span,    \
                             uint8_t *bits) {                                                      \
        const uint##size##_t *all = values, least = (uint##size##_t)low,                           \
                             most = (uint##size##_t)span;                                          \
        size_t done = 0;                                                                           \
        FILL_GROUPS(bits, count, done, sizeof *all,                                                \
                    vcleq_u##size(vsubq_u##size(vld1q_u##size(all + row), vdupq_n_u##size(least)), \
                                  vdupq_n_u##size(most)))                                          \
        scalar()->integer_range[__builtin_ctz(sizeof *all)](all + done, count - done, low, span,   \
                                                            bits + done / 8);                      \
    }

INTEGER_RANGE(8)
INTEGER_RANGE(16)
INTEGER_RANGE(32)
INTEGER_RANGE(64)

/* Two values, with their low and their high halves in a vector each. A borrow is a mask, so -1. */
PN_INLINE uint64x2_t two_within(const pn_uint128 *values, pn_uint128 low, pn_uint128 span) {
    const uint64x2_t low_0 = vdupq_n_u64((uint64_t)low), low_1 = vdupq_n_u64((uint64_t)(low >> 64));
    const uint64x2_t span_0 = vdupq_n_u64((uint64_t)span);
    const uint64x2_t span_1 = vdupq_n_u64((uint64_t)(span >> 64));
    uint64x2x2_t halves = vld2q_u64((const void *)values);
    uint64x2_t rest_0 = vsubq_u64(halves.val[0], low_0);
    uint64x2_t rest_1 = vaddq_u64(vsubq_u64(halves.val[1], low_1), vcltq_u64(halves.val[0], low_0));
    return vbslq_u64(vceqq_u64(rest_1, span_1), vcleq_u64(rest_0, span_0),
                     vcltq_u64(rest_1, span_1));
}

static void range_128(const void *values, size_t count, pn_uint128 low, pn_uint128 span,
                      uint8_t *bits) {
    const pn_uint128 *all = values;
    size_t done = 0;
    FILL_GROUPS(bits, count, done, 8, two_within(all + row, low, span))
    scalar()->integer_range[4](all + done, count - done, low, span, bits + done / 8);
}

/* A NaN is the one value that does not equal itself. */
PN_INLINE uint32x4_t floats_within(float32x4_t x, float low, float high, uint32x4_t if_nan) {
    uint32x4_t within = vandq_u32(vcgeq_f32(x, vdupq_n_f32(low)), vcleq_f32(x, vdupq_n_f32(high)));
    return vbslq_u32(vceqq_f32(x, x), within, if_nan);
}

static void range_float(const void *values, size_t count, double low, double high, bool with_nan,
                        uint8_t *bits) {
    const float *all = values;
    const uint32x4_t if_nan = vdupq_n_u32(with_nan ? UINT32_MAX : 0);
    size_t done = 0;
    FILL_GROUPS(bits, count, done, 4,
                floats_within(vld1q_f32(all + row), (float)low, (float)high, if_nan))
    scalar()->float_range(all + done, count - done, low, high, with_nan, bits + done / 8);
}

PN_INLINE uint64x2_t doubles_within(float64x2_t x, double low, double high, uint64x2_t if_nan) {
    uint64x2_t within = vandq_u64(vcgeq_f64(x, vdupq_n_f64(low)), vcleq_f64(x, vdupq_n_f64(high)));
    return vbslq_u64(vceqq_f64(x, x), within, if_nan);
}

static void range_double(const void *values, size_t count, double low, double high, bool with_nan,
                         uint8_t *bits) {
    const double *all = values;
    const uint64x2_t if_nan = vdupq_n_u64(with_nan ? UINT64_MAX : 0);
    size_t done = 0;
    FILL_GROUPS(bits, count, done, 8, doubles_within(vld1q_f64(all + row), low, high, if_nan))
    scalar()->double_range(all + done, count - done, low, high, with_nan, bits + done / 8);
}

PN_INLINE uint8x16_t above(const uint8_t *a, const uint8_t *b, size_t width, bool or_unequal) {
    if (width == 4) {
        int32x4_t left = PN_NEON_LOAD(s32, a), right = PN_NEON_LOAD(s32, b);
        return vreinterpretq_u8_u32(or_unequal ? vmvnq_u32(vceqq_s32(left, right))
                                               : vcgtq_s32(left, right));
    }
    int64x2_t left = PN_NEON_LOAD(s64, a), right = PN_NEON_LOAD(s64, b);
    return or_unequal ? vmvnq_u8(vreinterpretq_u8_u64(vceqq_s64(left, right)))
                      : vreinterpretq_u8_u64(vcgtq_s64(left, right));
}

PN_INLINE size_t groups_above(const uint8_t *a, const uint8_t *b, size_t width, size_t count,
                              bool or_unequal, uint8_t *bits) {
    size_t done = 0;
    FILL_GROUPS(bits, count, done, width,
                above(a + row * width, b + row * width, width, or_unequal))
    return done;
}

static void exceeds(const void *a, const void *b, size_t width, size_t count, bool or_unequal,
                    uint8_t *bits) {
    size_t done = width == 4 ? groups_above(a, b, 4, count, or_unequal, bits)
                             : groups_above(a, b, 8, count, or_unequal, bits);
    scalar()->exceeds((const uint8_t *)a + done * width, (const uint8_t *)b + done * width, width,
                      count - done, or_unequal, bits + done / 8);
}

/* Only places where the first, the middle and the last byte agree are compared in full. */
static size_t find(pn_bytes text, pn_bytes needle) {
    const size_t last = needle.size - 1, middle = needle.size / 2;
    const uint8x16_t middles = vdupq_n_u8(needle.data[middle]);
    const uint8x16_t firsts = vdupq_n_u8(needle.data[0]), lasts = vdupq_n_u8(needle.data[last]);
    size_t at = 0;
    for (; needle.size <= PN_LONGEST_NEEDLE && text.size - at >= last + GROUP; at += GROUP) {
        uint8x16_t all[4];
        for (size_t i = 0; i < 4; i++) {
            const uint8_t *from = text.data + at + i * 16;
            uint8x16_t ends =
                vandq_u8(vceqq_u8(vld1q_u8(from), firsts), vceqq_u8(vld1q_u8(from + last), lasts));
            all[i] = vandq_u8(ends, vceqq_u8(vld1q_u8(from + middle), middles));
        }
        for (uint64_t mask = pn_neon_bits(all); mask; mask &= mask - 1) {
            size_t place = at + (size_t)__builtin_ctzll(mask);
            if (pn_has_middle_of(text.data + place, needle)) return place;
        }
    }
    return at + scalar()->find((pn_bytes){text.data + at, text.size - at}, needle);
}

const pn_filter_kernels pn_filter_kernels_neon = {
    {range_8, range_16, range_32, range_64, range_128}, range_float, range_double, exceeds, find};

#endif
