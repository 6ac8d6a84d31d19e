/* The decoding kernels for NEON. */
#include "base/neon.h"
#include "encoding/kernels_common.h"

#if PN_ARM64

PN_INLINE void unpack_words(const uint8_t *restrict packed, unsigned word_bits, unsigned width,
                            unsigned first, unsigned end, uint8_t *restrict out) {
    for (unsigned i = first * word_bits / 8; i < end * word_bits / 8; i++, out += PN_LANE_BYTES) {
        pn_unpack_step step = pn_unpack_step_at(packed, word_bits, width, i);
        const int64x2_t right = vdupq_n_s64(-(int64_t)step.right), left = vdupq_n_s64(step.left);
        const uint64x2_t low_mask = vdupq_n_u64(step.low_mask);
        const uint64x2_t high_mask = vdupq_n_u64(step.high_mask);
        for (size_t at = 0; at < PN_LANE_BYTES; at += 16) {
            uint64x2_t low =
                vandq_u64(vshlq_u64(PN_NEON_LOAD(u64, step.low + at), right), low_mask);
            uint64x2_t high = vshlq_u64(PN_NEON_LOAD(u64, step.high + at), left);
            vst1q_u8(out + at, vreinterpretq_u8_u64(vbslq_u64(high_mask, high, low)));
        }
    }
}

static void unpack(const uint8_t *packed, unsigned word_bits, unsigned width, unsigned first,
                   unsigned end, uint8_t *out) {
    switch (word_bits) {
    case 8: unpack_words(packed, 8, width, first, end, out); break;
    case 16: unpack_words(packed, 16, width, first, end, out); break;
    case 32: unpack_words(packed, 32, width, first, end, out); break;
    default: unpack_words(packed, 64, width, first, end, out);
    }
}

PN_INLINE uint8x16_t at_most_16(const uint16_t *levels, uint16x8_t bounds) {
    return vuzp1q_u8(vreinterpretq_u8_u16(vcleq_u16(vld1q_u16(levels), bounds)),
                     vreinterpretq_u8_u16(vcleq_u16(vld1q_u16(levels + 8), bounds)));
}

static void at_most(const uint16_t *levels, size_t count, uint16_t bound, uint64_t *bits) {
    const uint16x8_t bounds = vdupq_n_u16(bound);
    size_t at = 0;
    for (; count - at >= 64; at += 64) {
        uint8x16_t masks[4];
        for (size_t i = 0; i < 4; i++) masks[i] = at_most_16(levels + at + i * 16, bounds);
        bits[at / 64] = pn_neon_bits(masks);
    }
    pn_scalar_decoders.at_most(levels + at, count - at, bound, bits + at / 64);
}

/* Within each byte, a selected bit moves down by the number of gaps below it: by 1, 2 and then 4,
 * as the binary digits of that number say. A product without carries gives the lowest digit. */
PN_INLINE uint8x16_t extract_in_bytes(uint8x16_t bits, uint8x16_t mask) {
    uint8x16_t gaps = vshlq_n_u8(vmvnq_u8(mask), 1);
    bits = vandq_u8(bits, mask);
    for (int distance = 1; distance < 8; distance *= 2) {
        uint8x16_t odd = vreinterpretq_u8_p8(vmulq_p8(vreinterpretq_p8_u8(gaps), vdupq_n_p8(0xff)));
        uint8x16_t moved = vshlq_u8(vandq_u8(bits, odd), vdupq_n_s8((int8_t)-distance));
        bits = vorrq_u8(vbicq_u8(bits, odd), moved);
        gaps = vbicq_u8(gaps, odd);
    }
    return bits;
}

/* Bytes are then joined in pairs until they are words. A shift heeds only the low byte of its lane,
 * which is the count of the pair's low half. */
PN_INLINE uint64x2_t extract_in_words(uint8x16_t bits, uint8x16_t mask, uint64x2_t *counts) {
    uint8x16_t counts_8 = vcntq_u8(mask);
    uint16x8_t counts_16 = vpaddlq_u8(counts_8);
    uint32x4_t counts_32 = vpaddlq_u16(counts_16);
    *counts = vpaddlq_u32(counts_32);

    uint16x8_t in_16 = vreinterpretq_u16_u8(extract_in_bytes(bits, mask));
    uint32x4_t in_32 = vreinterpretq_u32_u16(
        vorrq_u16(vandq_u16(in_16, vdupq_n_u16(UINT8_MAX)),
                  vshlq_u16(vshrq_n_u16(in_16, 8), vreinterpretq_s16_u8(counts_8))));
    uint64x2_t in_64 = vreinterpretq_u64_u32(
        vorrq_u32(vandq_u32(in_32, vdupq_n_u32(UINT16_MAX)),
                  vshlq_u32(vshrq_n_u32(in_32, 16), vreinterpretq_s32_u16(counts_16))));
    return vorrq_u64(vandq_u64(in_64, vdupq_n_u64(UINT32_MAX)),
                     vshlq_u64(vshrq_n_u64(in_64, 32), vreinterpretq_s64_u32(counts_32)));
}

static size_t extract(const uint64_t *bits, const uint64_t *mask, size_t words, uint64_t *out) {
    size_t filled = 0;
    out[0] = 0;
    for (size_t w = 0; w < words; w += 2) {
        uint64x2_t counts;
        uint64x2_t packed = extract_in_words(vreinterpretq_u8_u64(vld1q_u64(bits + w)),
                                             vreinterpretq_u8_u64(vld1q_u64(mask + w)), &counts);
        filled = pn_append_word(out, filled, vgetq_lane_u64(packed, 0), vgetq_lane_u64(counts, 0));
        if (w + 1 == words) break;
        filled = pn_append_word(out, filled, vgetq_lane_u64(packed, 1), vgetq_lane_u64(counts, 1));
    }
    return filled;
}

/* Takes the two lowest bits out of *starts, and counts the items below each, byte by byte. */
PN_INLINE uint8x16_t count_below_two(uint64_t *starts, uint64x2_t items) {
    uint64_t first = *starts, second = first & (first - 1);
    *starts = second & (second - 1);
    uint64x2_t both = vcombine_u64(vcreate_u64(first), vcreate_u64(second));
    uint64x2_t below = vbicq_u64(vsubq_u64(both, vdupq_n_u64(1)), both);
    return vcntq_u8(vreinterpretq_u8_u64(vandq_u64(items, below)));
}

static size_t rank(const uint64_t *starts, const uint64_t *items, size_t words, uint32_t base,
                   uint32_t *out) {
    size_t count = 0;
    for (size_t w = 0; w < words; w++) {
        uint64_t left = starts[w];
        size_t end = count + (size_t)__builtin_popcountll(left);
        for (; count < end; count += 4) { /* past the end if need be */
            uint8x16_t low = count_below_two(&left, vdupq_n_u64(items[w]));
            uint8x16_t high = count_below_two(&left, vdupq_n_u64(items[w]));
            vst1q_u32(out + count,
                      vpadalq_u16(vdupq_n_u32(base), vpaddlq_u8(vpaddq_u8(low, high))));
        }
        count = end;
        base += (uint32_t)__builtin_popcountll(items[w]);
    }
    out[count] = base;
    return count;
}

static uint32_t largest(const uint32_t *values, size_t count) {
    uint32x4_t most = vdupq_n_u32(0);
    size_t at = 0;
    for (; count - at >= 16; at += 16) {
        uint32x4_t low = vmaxq_u32(vld1q_u32(values + at), vld1q_u32(values + at + 4));
        uint32x4_t high = vmaxq_u32(vld1q_u32(values + at + 8), vld1q_u32(values + at + 12));
        most = vmaxq_u32(most, vmaxq_u32(low, high));
    }
    return (uint32_t)pn_max(vmaxvq_u32(most), pn_largest_body(values + at, count - at));
}

PN_INLINE uint32x4_t descents_of_4(const uint8_t *values) {
    return vcgtq_u32(PN_NEON_LOAD(u32, values), PN_NEON_LOAD(u32, values + 4));
}

static bool ascend(const uint8_t *values, size_t count) {
    uint32x4_t descents = vdupq_n_u32(0);
    size_t at = 0;
    for (; count - at > 8; at += 8)
        descents = vorrq_u32(descents, vorrq_u32(descents_of_4(values + at * 4),
                                                 descents_of_4(values + at * 4 + 16)));
    return vmaxvq_u32(descents) == 0 && pn_scalar_decoders.ascend(values + at * 4, count - at);
}

/* A table of up to 256 entries fits two registers as bits. */
PN_INLINE uint8x16x2_t table_as_bits(const uint8_t *table, size_t size) {
    uint64_t words[4] = {0};
    for (size_t at = 0; at < size; at += 64) {
        uint8x16_t masks[4];
        for (size_t i = 0; i < 4; i++) masks[i] = vld1q_u8(table + at + i * 16);
        words[at / 64] = pn_neon_bits(masks);
    }
    return vld1q_u8_x2((const uint8_t *)words);
}

PN_INLINE uint8x16_t are_in(uint8x16x2_t table, uint8x16_t codes) {
    return vtstq_u8(vqtbl2q_u8(table, vshrq_n_u8(codes, 3)),
                    vqtbl1q_u8(pn_neon_bit_places(), vandq_u8(codes, vdupq_n_u8(7))));
}

PN_INLINE uint8x16_t look_up_16(const uint32_t *codes, uint8x16x2_t table) {
    uint8x16_t wide[4];
    for (size_t i = 0; i < 4; i++) wide[i] = vreinterpretq_u8_u32(vld1q_u32(codes + i * 4));
    return are_in(table, pn_neon_narrow(wide, 4));
}

/* NEON cannot gather, so larger tables are left to the scalar twin. */
static void look_up(const uint32_t *codes, size_t count, const uint8_t *table, size_t table_size,
                    uint8_t *bits) {
    size_t at = 0;
    if (table_size <= 256) {
        const uint8x16x2_t packed = table_as_bits(table, table_size);
        for (; count - at >= 64; at += 64) {
            uint8x16_t masks[4];
            for (size_t i = 0; i < 4; i++) masks[i] = look_up_16(codes + at + i * 16, packed);
            pn_store_uint(bits + at / 8, pn_neon_bits(masks), 8);
        }
    }
    pn_scalar_decoders.look_up(codes + at, count - at, table, table_size, bits + at / 8);
}

PN_INLINE uint8x16_t lengths_of(const uint8x16x4_t tables[4], uint8x16_t codes) {
    uint8x16_t lengths = vqtbl4q_u8(tables[0], codes);
    for (size_t i = 1; i < 4; i++)
        lengths = vorrq_u8(lengths,
                           vqtbl4q_u8(tables[i], vsubq_u8(codes, vdupq_n_u8((uint8_t)(i * 64)))));
    return lengths;
}

/* Stores `base` plus the running sums of 16 lengths, and returns the last in every lane. */
PN_INLINE uint16x8_t store_sums(uint8x16_t sums, uint16x8_t base, uint16_t *out) {
    const uint8x16_t zeros = vdupq_n_u8(0);
    sums = vaddq_u8(sums, vextq_u8(zeros, sums, 15));
    sums = vaddq_u8(sums, vextq_u8(zeros, sums, 14));
    sums = vaddq_u8(sums, vextq_u8(zeros, sums, 12));
    sums = vaddq_u8(sums, vextq_u8(zeros, sums, 8));
    const uint16x8_t high = vaddw_high_u8(base, sums);
    vst1q_u16(out, vaddw_u8(base, vget_low_u8(sums)));
    vst1q_u16(out + 8, high);
    return vdupq_laneq_u16(high, 7);
}

/* Takes every 255 for an escape. Text has no literal 255; the scalar twin sees to bytes that do. */
static void fsst_decode(const pn_fsst *fsst, const uint8_t *codes, size_t count, uint16_t *starts,
                        uint64_t *escapes, uint8_t *out) {
    uint8x16x4_t tables[4];
    for (size_t i = 0; i < 4; i++) tables[i] = vld1q_u8_x4(fsst->lengths + i * 64);
    uint16x8_t base = vdupq_n_u16(0);
    uint8x16_t last = vdupq_n_u8(0), doubled = last;
    size_t behind = 0;
    starts[0] = 0;
    for (size_t at = 0; at < count; at += 64) {
        uint8x16_t is_escape[4] = {0};
        for (size_t i = 0; i < 4 && at + i * 16 < count; i++) {
            const uint8x16_t some = vld1q_u8(codes + at + i * 16);
            is_escape[i] = vceqq_u8(some, vdupq_n_u8(PN_FSST_ESCAPE));
            const uint8x16_t is_literal = vextq_u8(last, is_escape[i], 15);
            last = is_escape[i];
            doubled = vorrq_u8(doubled, vandq_u8(last, is_literal));
            base = store_sums(vsubq_u8(lengths_of(tables, vorrq_u8(some, is_literal)), is_literal),
                              base, starts + at + i * 16 + 1);
            if (at < PN_FSST_LAG) continue;
            pn_write_16_symbols(fsst->symbols, codes + behind, starts + behind, out);
            behind += 16;
        }
        escapes[at / 64] = pn_neon_bits(is_escape);
    }
    for (; behind < count; behind += 16)
        pn_write_16_symbols(fsst->symbols, codes + behind, starts + behind, out);
    if (vmaxvq_u8(doubled))
        pn_scalar_decoders.fsst_decode(fsst, codes, count, starts, escapes, out);
}

static void mark_pairs(const uint8_t *bytes, size_t count, const pn_pair_sets *sets,
                       uint64_t *bits) {
    const uint8x16x2_t alone = vld1q_u8_x2(sets->alone), first = vld1q_u8_x2(sets->first),
                       second = vld1q_u8_x2(sets->second);
    for (size_t at = 0; at < count; at += 64) {
        uint8x16_t masks[4];
        for (size_t i = 0; i < 4; i++) {
            const uint8_t *from = bytes + at + i * 16;
            const uint8x16_t some = vld1q_u8(from), next = vld1q_u8(from + 1);
            masks[i] =
                vorrq_u8(are_in(alone, some), vandq_u8(are_in(first, some), are_in(second, next)));
        }
        bits[at / 64] = pn_neon_bits(masks);
    }
}

const pn_decode_kernels pn_neon_decoders = {unpack, at_most, extract,     rank,      largest,
                                            ascend, look_up, fsst_decode, mark_pairs};

#endif
