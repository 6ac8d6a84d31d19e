#include "arrow/small_tables.h"

#include "base/neon.h"

static void look_up(const uint8_t *table, const uint32_t *codes, size_t count, uint8_t *out) {
    for (size_t i = 0; i < count; i++) out[i] = table[codes[i]];
}

static void add_up(const uint8_t *table, const uint32_t *codes, size_t count, uint32_t base,
                   uint32_t *out) {
    for (size_t i = 0; i < count; i++) out[i] = base += table[codes[i]];
}

#if PN_X86_64
#include <immintrin.h>

PN_TARGET_AVX2 PN_INLINE __m256i load(const void *from) { return _mm256_loadu_si256(from); }

PN_TARGET_AVX2 static void look_up_avx2(const uint8_t *table, const uint32_t *codes, size_t count,
                                        uint8_t *out) {
    const __m128i entries = _mm_loadu_si128((const void *)table);
    for (size_t i = 0; i < count; i += 16) {
        const __m256i halves = _mm256_packus_epi32(load(codes + i), load(codes + i + 8));
        const __m128i bytes =
            _mm_packus_epi16(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
        _mm_storeu_si128((void *)(out + i),
                         _mm_shuffle_epi8(entries, _mm_shuffle_epi32(bytes, 0xd8)));
    }
}

PN_TARGET_AVX2 static void add_up_avx2(const uint8_t *table, const uint32_t *codes, size_t count,
                                       uint32_t base, uint32_t *out) {
    const __m256i entries = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table));
    __m256i before = _mm256_set1_epi32((int)base);
    for (size_t i = 0; i < count; i += 8) {
        __m256i sums = _mm256_shuffle_epi8(entries, load(codes + i) | _mm256_set1_epi32(-256));
        sums = _mm256_add_epi32(sums, _mm256_slli_si256(sums, 4));
        sums = _mm256_add_epi32(sums, _mm256_slli_si256(sums, 8));
        const __m256i own = _mm256_shuffle_epi32(sums, 0xff); /* the total of each half */
        const __m256i other = _mm256_permute2x128_si256(own, own, 0x01);
        sums = _mm256_add_epi32(sums, _mm256_blend_epi32(_mm256_setzero_si256(), other, 0xf0));
        _mm256_storeu_si256((void *)(out + i), _mm256_add_epi32(before, sums));
        before = _mm256_add_epi32(before, _mm256_add_epi32(own, other));
    }
}
#elif PN_ARM64
static void look_up_neon(const uint8_t *table, const uint32_t *codes, size_t count, uint8_t *out) {
    const uint8x16_t entries = vld1q_u8(table);
    for (size_t i = 0; i < count; i += 16)
        vst1q_u8(out + i, vqtbl1q_u8(entries, vld4q_u8((const uint8_t *)(codes + i)).val[0]));
}

static void add_up_neon(const uint8_t *table, const uint32_t *codes, size_t count, uint32_t base,
                        uint32_t *out) {
    const uint8x16_t entries = vld1q_u8(table);
    const uint32x4_t zeros = vdupq_n_u32(0);
    uint32x4_t before = vdupq_n_u32(base);
    for (size_t i = 0; i < count; i += 4) {
        const uint32x4_t places = vorrq_u32(vld1q_u32(codes + i), vdupq_n_u32(~0xffU));
        uint32x4_t sums = vreinterpretq_u32_u8(vqtbl1q_u8(entries, vreinterpretq_u8_u32(places)));
        sums = vaddq_u32(sums, vextq_u32(zeros, sums, 3));
        sums = vaddq_u32(sums, vextq_u32(zeros, sums, 2));
        vst1q_u32(out + i, vaddq_u32(before, sums));
        before = vaddq_u32(before, vdupq_laneq_u32(sums, 3));
    }
}
#endif

const pn_small_table_kernels *pn_small_table_kernels_for(pn_isa isa) {
    static const pn_small_table_kernels scalar = {look_up, add_up};
#if PN_X86_64
    static const pn_small_table_kernels avx2 = {look_up_avx2, add_up_avx2};
    if (isa == PN_ISA_AVX2) return &avx2;
#elif PN_ARM64
    static const pn_small_table_kernels neon = {look_up_neon, add_up_neon};
    if (isa == PN_ISA_NEON) return &neon;
#endif
    (void)isa;
    return &scalar;
}
