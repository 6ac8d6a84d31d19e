/* Roaring bitmaps in their portable form. */
#ifndef PN_BASE_WIRE_ROARING_H
#define PN_BASE_WIRE_ROARING_H

#include "base/buffer.h"
#include "base/cursor.h"

/* Sets the bit of each member in `bitmap`, which has `bits` of them and starts clear. A member
 * that has no bit is PENNON_CORRUPT. */
PN_STATUS pn_roaring_read(pn_bytes stored, uint8_t *bitmap, uint64_t bits, pennon_error *error);

enum { PN_ROARING_BLOCK = 1 << 16 };

/* For a bitmap of unknown range and size, which it takes from `in`. `visit` is given each block of
 * numbers that has members, in ascending order: its first number, and a bit for each. */
typedef pennon_status (*pn_roaring_fn)(void *user, uint32_t first, const uint8_t *bits,
                                       pennon_error *error);
PN_STATUS pn_roaring_walk(pn_cursor *in, pn_roaring_fn visit, void *user, pennon_error *error);

/* The same for 64-bit members: a u64 count, and for each their upper half as a u32 and a bitmap of
 * the lower ones. Blocks ascend within each of those bitmaps. */
typedef pennon_status (*pn_roaring64_fn)(void *user, uint64_t first, const uint8_t *bits,
                                         pennon_error *error);
PN_STATUS pn_roaring64_walk(pn_cursor *in, pn_roaring64_fn visit, void *user, pennon_error *error);

/* Appends the members to `members`, each a uint32_t. More than `most` are PENNON_CORRUPT, since a
 * few bytes can claim billions. */
PN_STATUS pn_roaring_read_list(pn_bytes stored, size_t most, pn_buffer *members,
                               pennon_error *error);

/* Both append a bitmap to `out`: of the set bits among the first `bits`, which are at most 2^32, or
 * of strictly ascending members. */
PN_STATUS pn_roaring_write(const uint8_t *bitmap, uint64_t bits, pn_buffer *out,
                           pennon_error *error);
PN_STATUS pn_roaring_write_list(const uint32_t *members, size_t count, pn_buffer *out,
                                pennon_error *error);

#endif
