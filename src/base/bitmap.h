/* Bitmaps as Arrow lays them out: bit i is bit i % 8 of byte i / 8. No function touches a byte
 * outside the bits it is given. */
#ifndef PN_BASE_BITMAP_H
#define PN_BASE_BITMAP_H

#include "base/rows.h"

static inline size_t pn_bitmap_size(size_t bits) { return pn_div_up(bits, 8); }

static inline bool pn_bit(const uint8_t *bitmap, size_t i) { return bitmap[i / 8] >> (i % 8) & 1; }

static inline void pn_bit_put(uint8_t *bitmap, size_t i, bool value) {
    bitmap[i / 8] = (uint8_t)((bitmap[i / 8] & ~(1U << (i % 8))) | (unsigned)value << (i % 8));
}

void pn_bitmap_fill(uint8_t *bitmap, size_t first, size_t count, bool value);
void pn_bitmap_copy(uint8_t *to, size_t to_first, const uint8_t *from, size_t from_first,
                    size_t count);
void pn_bitmap_gather(uint8_t *to, size_t to_first, const uint8_t *from, pn_rows rows);
size_t pn_bitmap_count(const uint8_t *bitmap, size_t first, size_t count);
/* The first bit from `first` on that has `value`; `end` if none before it has. */
size_t pn_bitmap_find(const uint8_t *bitmap, size_t first, size_t end, bool value);

/* These work on whole bytes, so they also change the bits that pad the last one. */
void pn_bitmap_and(uint8_t *to, const uint8_t *with, size_t count);
void pn_bitmap_and_not(uint8_t *to, const uint8_t *with, size_t count);
void pn_bitmap_or(uint8_t *to, const uint8_t *with, size_t count);
void pn_bitmap_invert(uint8_t *bitmap, size_t count);

/* Writes the positions of the set bits among the first `count`, and returns how many. `positions`
 * has room for 8 more than that, as a pn_buffer does. */
size_t pn_bitmap_positions(const uint8_t *bitmap, size_t count, uint32_t *positions);

#endif
