/* Varints in memory that we have reserved, or have written ourselves. */
#ifndef PN_WRITE_INDEX_TEXT_VARINT_H
#define PN_WRITE_INDEX_TEXT_VARINT_H

#include "base/common.h"

enum { PN_VARINT32_BYTES = 5 };

PN_INLINE uint8_t *pn_put_varint32(uint8_t *to, uint32_t value) {
    for (; value >= 0x80; value >>= 7) *to++ = (uint8_t)(value | 0x80);
    *to = (uint8_t)value;
    return to + 1;
}

PN_INLINE uint32_t pn_take_varint32(const uint8_t **from) {
    uint32_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        const uint8_t byte = *(*from)++;
        value |= (uint32_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return value;
    }
}

#endif
