/* Reading parts of a page's buffer, with near ranges joined into one request. */
#ifndef PN_FILE_RANGED_H
#define PN_FILE_RANGED_H

#include "file/container.h"

/* Joined reads stop at this size: locally, so that they are still in cache when they are used. */
static inline size_t pn_most_joined(size_t gap) { return pn_max(gap * 32, 128 << 10); }

/* Reads `size` bytes from `offset` of a buffer; a range that leaves it is PENNON_CORRUPT. */
PN_STATUS pn_read_part(const pn_file_reader *reader, pn_extent buffer, uint64_t offset, size_t size,
                       void *into, pennon_error *error);

/* The same into a pn_buffer, whose content it replaces. */
PN_STATUS pn_fetch_part(const pn_file_reader *reader, pn_extent buffer, uint64_t offset,
                        uint64_t size, pn_buffer *into, pennon_error *error);

/* Reads `size` bytes at each of the ascending `rows`, row r being at r * stride, and packs them
 * into `into`. `size` may exceed `stride`. A range of packed values goes straight to its place;
 * anything else passes through work->stored. */
PN_STATUS pn_read_strided(const pn_file_reader *reader, pn_extent buffer, size_t stride,
                          size_t size, pn_rows rows, uint8_t *into, pennon_error *error);

/* Reads `parts` of a buffer, one after the other, into `into`, which has room for their sum. They
 * should ascend. Joined parts pass through work->stored. */
PN_STATUS pn_read_parts(const pn_file_reader *reader, pn_extent buffer, const pn_extent *parts,
                        size_t count, uint8_t *into, pennon_error *error);

/* So that remote ranges far apart take one round of requests, not one each. The two calls above do
 * this themselves; it is for a reader that makes several of those. They use work->stored. */
PN_STATUS pn_prefetch_strided(const pn_file_reader *reader, pn_extent buffer, size_t stride,
                              size_t size, pn_rows rows, pennon_error *error);
PN_STATUS pn_prefetch_parts(const pn_file_reader *reader, pn_extent buffer, const pn_extent *parts,
                            size_t count, pennon_error *error);

#endif
