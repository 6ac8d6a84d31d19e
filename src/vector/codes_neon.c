/* The kernels that score quantised codes, for NEON. */
#include "base/neon.h"
#include "vector/codes.h"

#if PN_ARM64

/* Adds 16 products to as many lanes. */
PN_INLINE void weigh_16(const int16_t *weights, const uint8_t *bytes, int32x4_t lanes[4]) {
    uint8x16_t loaded = vld1q_u8(bytes);
    const int16x8_t codes[] = {vreinterpretq_s16_u16(vmovl_u8(vget_low_u8(loaded))),
                               vreinterpretq_s16_u16(vmovl_high_u8(loaded))};
    for (size_t half = 0; half < 2; half++) {
        int16x8_t factors = vld1q_s16(weights + half * 8);
        lanes[half] = vmlal_s16(lanes[half], vget_low_s16(codes[half]), vget_low_s16(factors));
        lanes[half + 2] = vmlal_high_s16(lanes[half + 2], codes[half], factors);
    }
}

static void weigh(const int16_t *weights, pn_codes codes, pn_rows rows, float *out) {
    enum { STRETCH = 4096 /* whose products fit in 16 lanes of 32 bits */ };
    for (size_t i = 0, fetched = 0; i < rows.count; i++) {
        pn_prefetch_codes(codes, rows, i, &fetched);
        const uint8_t *row = codes.data + pn_rows_at(rows, i) * codes.width;
        int64x2_t sums = vdupq_n_s64(0);
        for (size_t j = 0; j < codes.width;) {
            int32x4_t lanes[4] = {0};
            for (size_t end = pn_min(j + STRETCH, codes.width); j < end; j += 16)
                weigh_16(weights + j, row + j, lanes);
            for (size_t part = 0; part < 4; part++) sums = vpadalq_s32(sums, lanes[part]);
        }
        out[i] = (float)vaddvq_s64(sums);
    }
}

/* A look-up spans 64 entries, and leaves alone the lanes whose code lies beyond them. */
PN_INLINE uint8x16_t pick_from_256(const uint8_t *table, uint8x16_t codes) {
    uint8x16_t picked = vqtbl4q_u8(vld1q_u8_x4(table), codes);
    for (size_t first = 64; first < 256; first += 64)
        picked = vqtbx4q_u8(picked, vld1q_u8_x4(table + first),
                            vsubq_u8(codes, vdupq_n_u8((uint8_t)first)));
    return picked;
}

PN_INLINE void add_picked(uint16x8_t sums[2], uint8x16_t picked) {
    sums[0] = vaddw_u8(sums[0], vget_low_u8(picked));
    sums[1] = vaddw_high_u8(sums[1], picked);
}

/* Adds what byte `j` of 16 rows picks. */
PN_INLINE void add_byte(bool are_nibbles, const uint8_t *tables, size_t j, uint8x16_t bytes,
                        uint16x8_t sums[2]) {
    if (are_nibbles) {
        add_picked(sums, vqtbl1q_u8(vld1q_u8(tables + j * 32), vandq_u8(bytes, vdupq_n_u8(15))));
        add_picked(sums, vqtbl1q_u8(vld1q_u8(tables + j * 32 + 16), vshrq_n_u8(bytes, 4)));
    } else {
        add_picked(sums, pick_from_256(tables + j * 256, bytes));
    }
}

PN_INLINE void sum_block(bool are_nibbles, const uint8_t *tables, const uint8_t *block,
                         size_t width, int32_t out[PN_CODE_BLOCK]) {
    enum { STRETCH = 128 /* whose sums fit in 16 bits */ };
    uint32x4_t totals[PN_CODE_BLOCK / 4] = {0};
    for (size_t j = 0; j < width;) {
        uint16x8_t sums[PN_CODE_BLOCK / 8] = {0};
        for (size_t end = pn_min(j + STRETCH, width); j < end; j++) {
            add_byte(are_nibbles, tables, j, vld1q_u8(block + j * PN_CODE_BLOCK), sums);
            add_byte(are_nibbles, tables, j, vld1q_u8(block + j * PN_CODE_BLOCK + 16), sums + 2);
        }
        for (size_t i = 0; i < PN_COUNT(sums); i++) {
            totals[2 * i] = vaddw_u16(totals[2 * i], vget_low_u16(sums[i]));
            totals[2 * i + 1] = vaddw_high_u16(totals[2 * i + 1], sums[i]);
        }
    }
    for (size_t i = 0; i < PN_COUNT(totals); i++)
        vst1q_s32(out + i * 4, vreinterpretq_s32_u32(totals[i]));
}

static void look_up(const uint8_t *tables, pn_codes codes, size_t first,
                    int32_t out[PN_CODE_BLOCK]) {
    const uint8_t *block = codes.data + first * codes.width;
    if (codes.are_nibbles) {
        sum_block(true, tables, block, codes.width, out);
    } else {
        sum_block(false, tables, block, codes.width, out);
    }
}

/* A mask of those of four rows that must be above the bound. */
PN_INLINE uint8x16_t ruled_out(const pn_screen *by, size_t row, const int32_t *sums) {
    float32x4_t sum = vfmaq_n_f32(vdupq_n_f32(by->rounding.base), vcvtq_f32_s32(vld1q_s32(sums)),
                                  by->rounding.step);
    float32x4_t scale = by->scales ? vld1q_f32(by->scales + row) : vdupq_n_f32(1);
    float32x4_t least = vfmaq_f32(vld1q_f32(by->biases + row), scale, sum);
    least = vfmsq_n_f32(least, vabsq_f32(scale), by->rounding.error);
    if (by->errors) least = vfmsq_n_f32(least, vld1q_f32(by->errors + row), by->reach);
    return vreinterpretq_u8_u32(vcgtq_f32(least, vdupq_n_f32(by->bound)));
}

static uint32_t screen(const pn_screen *by, size_t first, const int32_t sums[PN_CODE_BLOCK]) {
    uint8x16_t masks[4] = {0}, lanes[4];
    for (size_t at = 0; at < PN_CODE_BLOCK; at += 16) {
        for (size_t i = 0; i < 4; i++)
            lanes[i] = ruled_out(by, first + at + i * 4, sums + at + i * 4);
        masks[at / 16] = pn_neon_narrow(lanes, 4);
    }
    return ~(uint32_t)pn_neon_bits(masks);
}

const pn_code_kernels pn_code_kernels_neon = {weigh, NULL, look_up, screen};

#endif
