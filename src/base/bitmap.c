#include "base/bitmap.h"

#include "base/cpu.h"

/* x86-64 has no population count in its baseline, and the compiler's fallback is a call. */
static inline size_t count_ones(uint64_t word) {
    word -= (word >> 1) & 0x5555555555555555;
    word = (word & 0x3333333333333333) + ((word >> 2) & 0x3333333333333333);
    return (((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101) >> 56;
}

void pn_bitmap_fill(uint8_t *bitmap, size_t first, size_t count, bool value) {
    size_t at = first, end = first + count;
    for (; at < end && at % 8 != 0; at++) pn_bit_put(bitmap, at, value);
    size_t whole = (end - at) / 8;
    if (whole) memset(bitmap + at / 8, value ? 0xff : 0, whole);
    for (at += whole * 8; at < end; at++) pn_bit_put(bitmap, at, value);
}

void pn_bitmap_copy(uint8_t *to, size_t to_first, const uint8_t *from, size_t from_first,
                    size_t count) {
    size_t done = 0;
    for (; done < count && (to_first + done) % 8 != 0; done++)
        pn_bit_put(to, to_first + done, pn_bit(from, from_first + done));

    size_t whole = (count - done) / 8, shift = (from_first + done) % 8;
    if (whole) {
        uint8_t *target = to + (to_first + done) / 8;
        const uint8_t *source = from + (from_first + done) / 8;
        if (shift == 0) memcpy(target, source, whole);
        size_t i = 0;
        for (; shift != 0 && whole - i >= 8; i += 8)
            pn_store_uint(
                target + i,
                pn_load(source + i, 8) >> shift | pn_load(source + i + 1, 8) << (8 - shift), 8);
        for (size_t left = shift ? whole % 8 : 0; left; left--, i++)
            target[i] = (uint8_t)(source[i] >> shift | source[i + 1] << (8 - shift));
    }
    for (done += whole * 8; done < count; done++)
        pn_bit_put(to, to_first + done, pn_bit(from, from_first + done));
}

void pn_bitmap_gather(uint8_t *to, size_t to_first, const uint8_t *from, pn_rows rows) {
    if (!rows.picks) {
        pn_bitmap_copy(to, to_first, from, rows.first, rows.count);
        return;
    }
    size_t i = 0;
    for (; i < rows.count && (to_first + i) % 8 != 0; i++)
        pn_bit_put(to, to_first + i, pn_bit(from, pn_rows_at(rows, i)));
    for (; rows.count - i >= 8; i += 8) {
        unsigned byte = 0;
        for (unsigned bit = 0; bit < 8; bit++)
            byte |= (unsigned)pn_bit(from, pn_rows_at(rows, i + bit)) << bit;
        to[(to_first + i) / 8] = (uint8_t)byte;
    }
    for (; i < rows.count; i++) pn_bit_put(to, to_first + i, pn_bit(from, pn_rows_at(rows, i)));
}

#if PN_X86_64
PN_TARGET_AVX2 static size_t count_in_words_avx2(const uint8_t *words, size_t count) {
    size_t ones = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        ones += (size_t)__builtin_popcountll(pn_load(words + i * 8, 8));
    return ones;
}
#endif

static size_t count_in_words(const uint8_t *words, size_t count) {
#if PN_X86_64
    if (pn_cpu_isa() == PN_ISA_AVX2) return count_in_words_avx2(words, count);
#endif
    size_t ones = 0;
    for (size_t i = 0; i < count; i++) ones += count_ones(pn_load(words + i * 8, 8));
    return ones;
}

size_t pn_bitmap_count(const uint8_t *bitmap, size_t first, size_t count) {
    size_t at = first, end = first + count, ones = 0;
    for (; at < end && at % 8 != 0; at++) ones += pn_bit(bitmap, at);
    const size_t words = (end - at) / 64;
    if (words) ones += count_in_words(bitmap + at / 8, words);
    for (at += words * 64; at < end; at++) ones += pn_bit(bitmap, at);
    return ones;
}

enum { LINE_BITS = 512 };

static bool repeats(const uint8_t *line, uint64_t word) {
    uint64_t differing = 0;
    for (size_t i = 0; i < LINE_BITS / 8; i += 8) differing |= pn_load(line + i, 8) ^ word;
    return differing == 0;
}

size_t pn_bitmap_find(const uint8_t *bitmap, size_t first, size_t end, bool value) {
    const uint64_t other = value ? 0 : UINT64_MAX;
    size_t at = first;
    while (end - at >= 64) {
        const uint64_t word = (pn_load(bitmap + at / 8, 8) ^ other) >> at % 8;
        if (word) return at + (size_t)__builtin_ctzll(word);
        at = at - at % 8 + 64;
        while (at % LINE_BITS < 64 && end - at >= LINE_BITS && repeats(bitmap + at / 8, other))
            at += LINE_BITS;
    }
    while (at < end && pn_bit(bitmap, at) != value) at++;
    return at;
}

void pn_bitmap_and(uint8_t *to, const uint8_t *with, size_t count) {
    for (size_t i = 0; i < pn_bitmap_size(count); i++) to[i] &= with[i];
}

void pn_bitmap_and_not(uint8_t *to, const uint8_t *with, size_t count) {
    for (size_t i = 0; i < pn_bitmap_size(count); i++) to[i] &= (uint8_t)~with[i];
}

void pn_bitmap_or(uint8_t *to, const uint8_t *with, size_t count) {
    for (size_t i = 0; i < pn_bitmap_size(count); i++) to[i] |= with[i];
}

void pn_bitmap_invert(uint8_t *bitmap, size_t count) {
    for (size_t i = 0; i < pn_bitmap_size(count); i++) bitmap[i] = (uint8_t)~bitmap[i];
}

size_t pn_bitmap_positions(const uint8_t *bitmap, size_t count, uint32_t *positions) {
    size_t found = 0, at = 0;
    for (; count - at >= 64; at += 64) {
        uint64_t word = pn_load(bitmap + at / 8, 8);
        if (word == UINT64_MAX) {
            for (uint32_t i = 0; i < 64; i++) positions[found + i] = (uint32_t)at + i;
            found += 64;
            continue;
        }
        size_t end = found + count_ones(word);
        /* Four at a time, past the end if need be: a branch per bit would be mispredicted. */
        for (; found < end; found += 4) {
            for (size_t i = 0; i < 4; i++, word &= word - 1)
                positions[found + i] = (uint32_t)(at + (size_t)__builtin_ctzll(word | 1ULL << 63));
        }
        found = end;
    }
    for (; at < count; at++) {
        positions[found] = (uint32_t)at;
        found += pn_bit(bitmap, at);
    }
    return found;
}
