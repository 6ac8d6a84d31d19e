#include "base/utf8.h"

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

bool pn_is_ascii(pn_bytes text) {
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

bool pn_is_utf8(pn_bytes text) {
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
