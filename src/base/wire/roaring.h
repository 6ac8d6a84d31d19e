/* Reading a 32-bit Roaring bitmap in its portable form. */
#ifndef PN_BASE_WIRE_ROARING_H
#define PN_BASE_WIRE_ROARING_H

#include "base/cursor.h"
#include "base/error.h"

/* Sets the bit of each member in `bitmap`, which has `bits` of them and starts clear. A member
 * that has no bit is PENNON_CORRUPT. */
PN_STATUS pn_roaring_read(pn_bytes stored, uint8_t *bitmap, uint64_t bits, pennon_error *error);

enum { PN_ROARING_BLOCK = 1 << 16 };

/* For a bitmap of unknown range and size, which it takes from `in`. `visit` is given each block of
 * numbers that has members, in ascending order: its first number, and a bit for each. */
typedef pennon_status (*pn_roaring_fn)(void *user, uint32_t first, const uint8_t *bits,
                                       pennon_error *error);
PN_STATUS pn_roaring_walk(pn_cursor *in, pn_roaring_fn visit, void *user, pennon_error *error);

#endif
