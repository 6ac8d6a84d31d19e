/* Reading untrusted bytes. A short read yields zero or nothing and marks the cursor, so one check
 * of `overrun` follows a run of reads and comes before any value is used. */
#ifndef PN_BASE_CURSOR_H
#define PN_BASE_CURSOR_H

#include "base/common.h"

typedef struct pn_cursor {
    const uint8_t *next;
    size_t left;
    bool overrun;
} pn_cursor;

static inline pn_cursor pn_cursor_over(pn_bytes bytes) {
    return (pn_cursor){.next = bytes.data, .left = bytes.size};
}

static inline pn_bytes pn_cursor_bytes(pn_cursor *in, uint64_t size) {
    if (size > in->left) {
        in->overrun = true;
        in->left = 0;
        size = 0;
    }
    pn_bytes bytes = {in->next, size};
    if (size) in->next += size;
    in->left -= size;
    return bytes;
}

static inline pn_bytes pn_cursor_rest(pn_cursor *in) { return pn_cursor_bytes(in, in->left); }

/* A little-endian integer of `width` bytes, from 1 to 8. */
PN_INLINE uint64_t pn_cursor_uint(pn_cursor *in, size_t width) {
    pn_bytes bytes = pn_cursor_bytes(in, width);
    return bytes.size ? pn_load(bytes.data, width) : 0;
}

static inline uint8_t pn_cursor_u8(pn_cursor *in) { return (uint8_t)pn_cursor_uint(in, 1); }
static inline uint16_t pn_cursor_u16le(pn_cursor *in) { return (uint16_t)pn_cursor_uint(in, 2); }
static inline uint32_t pn_cursor_u32le(pn_cursor *in) { return (uint32_t)pn_cursor_uint(in, 4); }
static inline uint64_t pn_cursor_u64le(pn_cursor *in) { return pn_cursor_uint(in, 8); }

/* Seven bits a byte, the low ones first. More than ten bytes count as an overrun. */
static inline uint64_t pn_cursor_varint(pn_cursor *in) {
    if (in->left && *in->next < 0x80) return pn_cursor_u8(in);
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = pn_cursor_u8(in);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return value;
    }
    in->overrun = true;
    in->left = 0;
    return 0;
}

#endif
