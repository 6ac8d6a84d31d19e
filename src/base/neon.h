/* What the NEON kernels share. A mask is a vector whose lanes are each all ones or all zeros. */
#ifndef PN_BASE_NEON_H
#define PN_BASE_NEON_H

#include "base/cpu.h"

#if PN_ARM64
#include <arm_neon.h>

/* Loads go through bytes, since stored values may have any alignment. */
#define PN_NEON_LOAD(lanes, from) vreinterpretq_##lanes##_u8(vld1q_u8((const uint8_t *)(from)))

/* The low bytes of 16 lanes of `width` bytes, which fill that many vectors. Those are used up. */
PN_INLINE uint8x16_t pn_neon_narrow(uint8x16_t *vectors, size_t width) {
    if (width > 4) {
        for (size_t i = 0; i < 4; i++) vectors[i] = vuzp1q_u8(vectors[2 * i], vectors[2 * i + 1]);
    }
    if (width > 2) {
        for (size_t i = 0; i < 2; i++) vectors[i] = vuzp1q_u8(vectors[2 * i], vectors[2 * i + 1]);
    }
    return width > 1 ? vuzp1q_u8(vectors[0], vectors[1]) : vectors[0];
}

/* Byte i has bit i % 8. */
PN_INLINE uint8x16_t pn_neon_bit_places(void) {
    return vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
}

/* A bit for each byte of four masks. Each keeps the bit of its place, and neighbours are added. */
PN_INLINE uint64_t pn_neon_bits(const uint8x16_t masks[4]) {
    const uint8x16_t places = pn_neon_bit_places();
    uint8x16_t low = vpaddq_u8(vandq_u8(masks[0], places), vandq_u8(masks[1], places));
    uint8x16_t high = vpaddq_u8(vandq_u8(masks[2], places), vandq_u8(masks[3], places));
    uint8x16_t nibbles = vpaddq_u8(low, high);
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(nibbles, nibbles)), 0);
}

/* A mask of the first `count` bytes, which may be below 0 or above 16. */
PN_INLINE uint8x16_t pn_neon_first_bytes(ptrdiff_t count) {
    static const int8_t places[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return vcltq_s8(vld1q_s8(places), vdupq_n_s8((int8_t)count));
}

#endif
#endif
