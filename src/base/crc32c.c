/* The instruction takes three cycles, and a new one can start in each. So three lanes of bytes are
 * summed side by side, and a lane's sum is then moved past the next lane by table. */
#include "base/crc32c.h"

#include <pthread.h>

#if PN_X86_64
#include <immintrin.h>
#define TARGET PN_TARGET_AVX2
#define STEP(crc, word) ((uint32_t)_mm_crc32_u64(crc, word))
#define HAS_INSTRUCTION() true
#elif PN_ARM64 && defined(__linux__) && !defined(__clang__)
#include <arm_acle.h>
#include <sys/auxv.h>
#define TARGET __attribute__((target("+crc")))
#define STEP __crc32cd
#define HAS_INSTRUCTION() ((getauxval(AT_HWCAP) & HWCAP_CRC32) != 0)
#elif PN_ARM64 && defined(__ARM_FEATURE_CRC32)
#include <arm_acle.h>
#define TARGET
#define STEP __crc32cd
#define HAS_INSTRUCTION() true
#endif

enum { LANE = 168 };
#define POLYNOMIAL 0x82f63b78U

static uint32_t after_byte[256];
static uint32_t after_lane[4][256]; /* of zeros, for each byte of the state */

static uint32_t add_bytes(uint32_t state, const uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) state = after_byte[(state ^ bytes[i]) & 0xff] ^ state >> 8;
    return state;
}

static void fill_tables(void) {
    static const uint8_t zeros[LANE];
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t state = byte;
        for (int bit = 0; bit < 8; bit++) state = state >> 1 ^ (state & 1 ? POLYNOMIAL : 0);
        after_byte[byte] = state;
    }
    for (uint32_t bit = 0; bit < 32; bit++) {
        const uint32_t moved = add_bytes(1U << bit, zeros, LANE), step = 1U << bit % 8;
        uint32_t *table = after_lane[bit / 8];
        for (uint32_t lower = 0; lower < step; lower++) table[step + lower] = table[lower] ^ moved;
    }
}

#ifdef STEP
static uint32_t past_lane(uint32_t state) {
    return after_lane[0][state & 0xff] ^ after_lane[1][state >> 8 & 0xff] ^
           after_lane[2][state >> 16 & 0xff] ^ after_lane[3][state >> 24];
}

TARGET static uint32_t add_words(uint32_t state, const uint8_t *bytes, size_t size) {
    for (; size >= 3 * LANE; size -= 3 * LANE, bytes += 3 * LANE) {
        uint32_t first = 0, second = 0, third = 0;
        for (size_t at = 0; at < LANE; at += 8) {
            first = STEP(first, pn_load(bytes + at, 8));
            second = STEP(second, pn_load(bytes + LANE + at, 8));
            third = STEP(third, pn_load(bytes + 2 * LANE + at, 8));
        }
        state = past_lane(past_lane(past_lane(state) ^ first) ^ second) ^ third;
    }
    for (; size >= 8; size -= 8, bytes += 8) state = STEP(state, pn_load(bytes, 8));
    return add_bytes(state, bytes, size);
}

/* Here each lane is a block. */
TARGET static void sum_three(const uint8_t *bytes, size_t size, uint32_t *sums) {
    uint32_t first = ~0U, second = ~0U, third = ~0U;
#pragma GCC unroll 4
    for (const uint8_t *end = bytes + size; bytes < end; bytes += 8) {
        first = STEP(first, pn_load(bytes, 8));
        second = STEP(second, pn_load(bytes + size, 8));
        third = STEP(third, pn_load(bytes + 2 * size, 8));
    }
    sums[0] = ~first, sums[1] = ~second, sums[2] = ~third;
}
#endif

#if PN_X86_64
#define FOLDING_TARGET __attribute__((target("avx2,pclmul,vpclmulqdq")))

/* Carry-less multiplication moves 32 bytes past the next 32 and keeps their sum. The factors are
 * x^287 and x^223 modulo the polynomial. */
FOLDING_TARGET static inline __m256i fold(__m256i state, const uint8_t *next) {
    const __m256i factors = _mm256_setr_epi64x(0x3da6d0cb, 0xba4fc28e, 0x3da6d0cb, 0xba4fc28e);
    return _mm256_loadu_si256((const void *)next) ^ _mm256_clmulepi64_epi128(state, factors, 0x00) ^
           _mm256_clmulepi64_epi128(state, factors, 0x11);
}

FOLDING_TARGET static inline uint64_t add_32_bytes(uint64_t state, const uint8_t *bytes) {
#pragma GCC unroll 4
    for (size_t at = 0; at < 32; at += 8) state = _mm_crc32_u64(state, pn_load(bytes + at, 8));
    return state;
}

/* Some blocks go through the CRC unit while the others go through the multiplier. The processor
 * does not foresee so many short streams, so the same number of blocks at `next` is prefetched. */
FOLDING_TARGET PN_INLINE void sum_beside(const uint8_t *bytes, size_t size, size_t stepped_count,
                                         size_t folded_count, const uint8_t *next, uint32_t *sums) {
    const uint8_t *others = bytes + stepped_count * size;
    uint64_t stepped[4];
    __m256i folded[3];
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        if (i < stepped_count) stepped[i] = add_32_bytes(~0U, bytes + i * size);
        if (i < folded_count)
            folded[i] = _mm256_loadu_si256((const void *)(others + i * size)) ^
                        _mm256_setr_epi64x(~0U, 0, 0, 0);
    }
    for (size_t at = 32; at < size; at += 32) {
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) {
            if (next)
                __builtin_prefetch(next + (at - 32) * (stepped_count + folded_count) + i * 64);
            if (i < stepped_count) stepped[i] = add_32_bytes(stepped[i], bytes + i * size + at);
            if (i < folded_count) folded[i] = fold(folded[i], others + i * size + at);
        }
    }
    for (size_t i = 0; i < stepped_count; i++) sums[i] = ~(uint32_t)stepped[i];
    for (size_t i = 0; i < folded_count; i++) {
        uint8_t rest[32];
        _mm256_storeu_si256((void *)rest, folded[i]);
        sums[stepped_count + i] = ~(uint32_t)add_32_bytes(0, rest);
    }
}

/* Returns how many of the first blocks it has summed. */
FOLDING_TARGET static size_t sum_with_folding(const uint8_t *bytes, size_t size, size_t count,
                                              uint32_t *sums) {
    size_t done = 0;
    for (; count - done >= 14; done += 7)
        sum_beside(bytes + done * size, size, 4, 3, bytes + (done + 7) * size, sums + done);
    for (; count - done >= 6; done += 6)
        sum_beside(bytes + done * size, size, 3, 3, NULL, sums + done);
    bytes += done * size, sums += done;
    switch (count - done) {
    case 5: sum_beside(bytes, size, 3, 2, NULL, sums); return count;
    case 4: sum_beside(bytes, size, 2, 2, NULL, sums); return count;
    case 2: sum_beside(bytes, size, 0, 2, NULL, sums); return count;
    default: return done;
    }
}
#endif

uint32_t pn_crc32c_with(pn_isa isa, uint32_t crc, const void *bytes, size_t size) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_tables);
#ifdef STEP
    if (isa != PN_ISA_SCALAR && HAS_INSTRUCTION()) return ~add_words(~crc, bytes, size);
#else
    (void)isa;
#endif
    return ~add_bytes(~crc, bytes, size);
}

uint32_t pn_crc32c(uint32_t crc, const void *bytes, size_t size) {
    return pn_crc32c_with(pn_cpu_isa(), crc, bytes, size);
}

void pn_crc32c_blocks_with(pn_isa isa, const void *bytes, size_t size, size_t count,
                           uint32_t *sums) {
    const uint8_t *blocks = bytes;
    size_t done = 0;
#if PN_X86_64
    if (isa != PN_ISA_SCALAR && __builtin_cpu_supports("vpclmulqdq"))
        done = sum_with_folding(blocks, size, count, sums);
#endif
#ifdef STEP
    if (isa != PN_ISA_SCALAR && HAS_INSTRUCTION()) {
        for (; count - done >= 3; done += 3) sum_three(blocks + done * size, size, sums + done);
    }
#endif
    for (; done < count; done++) sums[done] = pn_crc32c_with(isa, 0, blocks + done * size, size);
}

void pn_crc32c_blocks(const void *bytes, size_t size, size_t count, uint32_t *sums) {
    pn_crc32c_blocks_with(pn_cpu_isa(), bytes, size, count, sums);
}

pn_crc32c_joiner pn_crc32c_joiner_for(uint64_t second_size) {
    static const uint8_t zeros[1024];
    pn_crc32c_joiner joiner;
    for (unsigned bit = 0; bit < 32; bit++) {
        uint32_t crc = ~(1U << bit);
        for (uint64_t done = 0; done < second_size; done += sizeof zeros)
            crc = pn_crc32c(crc, zeros, pn_min(second_size - done, sizeof zeros));
        joiner.moved[bit] = ~crc;
    }
    return joiner;
}

uint32_t pn_crc32c_join(const pn_crc32c_joiner *joiner, uint32_t first, uint32_t second) {
    for (; first; first &= first - 1) second ^= joiner->moved[__builtin_ctz(first)];
    return second;
}
