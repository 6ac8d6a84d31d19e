#include "base/utf8.h"

#include "base/cpu.h"

#define HIGH_BITS 0x8080808080808080

size_t pn_utf8_sequence(const uint8_t *bytes, size_t size) {
    uint8_t lead = bytes[0];
    if (lead < 0x80) return 1;
    size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (lead < 0xc2 || lead > 0xf4 || length > size) return 0;
    uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    if (bytes[1] < low || bytes[1] > high) return 0;
    for (size_t i = 2; i < length; i++) {
        if (!pn_utf8_continues(bytes[i])) return 0;
    }
    return length;
}

PN_INLINE bool is_ascii(pn_bytes text) {
    uint64_t seen[8] = {0}; /* independent lanes, which the compiler turns into vectors */
    size_t at = 0;
    for (; text.size - at >= sizeof seen; at += sizeof seen) {
        for (size_t lane = 0; lane < 8; lane++) seen[lane] |= pn_load(text.data + at + lane * 8, 8);
    }
    uint64_t all = 0;
    for (size_t lane = 0; lane < 8; lane++) all |= seen[lane];
    for (; at < text.size; at++) all |= text.data[at];
    return (all & HIGH_BITS) == 0;
}

#if PN_X86_64
PN_TARGET_AVX2 static bool is_ascii_avx2(pn_bytes text) { return is_ascii(text); }
#endif

bool pn_is_ascii(pn_bytes text) {
#if PN_X86_64
    enum { LONG = 512 };
    if (text.size >= LONG && pn_cpu_isa() == PN_ISA_AVX2) return is_ascii_avx2(text);
#endif
    return is_ascii(text);
}

static bool has_valid_sequences(pn_bytes text) {
    for (size_t at = 0; at < text.size;) {
        if (text.size - at >= 8) {
            uint64_t high = pn_load(text.data + at, 8) & HIGH_BITS;
            at += high ? (size_t)__builtin_ctzll(high) / 8 : 8;
            if (!high) continue;
        }
        size_t length = pn_utf8_sequence(text.data + at, text.size - at);
        if (length == 0) return false;
        at += length;
    }
    return true;
}

/* Longer text is judged a block at a time, each byte by the three before it. That takes no branch,
 * so the compiler makes vectors of it for every instruction set. */
enum { BLOCK = 128, BEFORE = 3 };

PN_INLINE bool is_valid_block(const uint8_t *block) {
    uint8_t faults = 0;
    for (ptrdiff_t i = 0; i < BLOCK; i++) {
        const uint8_t byte = block[i], last = block[i - 1];
        uint8_t must_continue = (last >= 0xc0) | (block[i - 2] >= 0xe0) | (block[i - 3] >= 0xf0);
        faults |= must_continue ^ ((byte & 0xc0) == 0x80);
        faults |= ((byte & 0xfe) == 0xc0) | (byte > 0xf4);
        faults |= ((last == 0xe0) & (byte < 0xa0)) | ((last == 0xed) & (byte >= 0xa0));
        faults |= ((last == 0xf0) & (byte < 0x90)) | ((last == 0xf4) & (byte >= 0x90));
    }
    return faults == 0;
}

PN_INLINE bool is_ascii_block(const uint8_t *block) {
    uint64_t all = pn_load(block - BEFORE, 8);
    for (size_t i = 0; i < BLOCK; i += 8) all |= pn_load(block + i, 8);
    return (all & HIGH_BITS) == 0;
}

/* The first block and the last are copied between zeros, which also find an unfinished sequence. */
PN_INLINE bool has_valid_blocks(pn_bytes text) {
    for (size_t at = 0; at <= text.size; at += BLOCK) {
        uint8_t padded[BEFORE + BLOCK];
        const uint8_t *block = text.data + at;
        if (at == 0 || text.size - at < BLOCK) {
            size_t before = at ? BEFORE : 0;
            memset(padded, 0, sizeof padded);
            memcpy(padded + BEFORE - before, block - before,
                   before + pn_min(text.size - at, BLOCK));
            block = padded + BEFORE;
        }
        if (!is_ascii_block(block) && !is_valid_block(block)) return false;
    }
    return true;
}

#if PN_X86_64
PN_TARGET_AVX2 static bool has_valid_blocks_avx2(pn_bytes text) { return has_valid_blocks(text); }
#endif

bool pn_is_utf8(pn_bytes text) {
    if (text.size < BLOCK) return has_valid_sequences(text);
#if PN_X86_64
    if (pn_cpu_isa() == PN_ISA_AVX2) return has_valid_blocks_avx2(text);
#endif
    return has_valid_blocks(text);
}
