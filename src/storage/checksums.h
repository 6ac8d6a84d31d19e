/* The checksums of a file that is read in ranges. All are CRC-32C; integers are little-endian.
 *
 *   content     in blocks of 2^shift bytes, of which the last may be short
 *   sums        u32 for each block
 *   padding
 *   trailer     u32 sum of all that follows it, to the end of the file
 *               u16 version, which is 1
 *               u16 shift
 *               u64 size of the content
 *               u64 size of the file
 *               "PNCRC32C"
 *   metadata    of the file's format, which also says where the trailer is
 *
 * A later version keeps the sum, the version and the last 16 bytes of the trailer where they are.
 * Under one that we do not know, the metadata is checked and the content is not.
 *
 * Blocks are small, so that a take reads little more than its rows. In a file of over 2 GiB they
 * are larger, so that there are never more than PN_MOST_SUMS. A damaged sum fails its block, so
 * sums need none of their own, and are loaded a few at a time as reads need them. */
#ifndef PN_STORAGE_CHECKSUMS_H
#define PN_STORAGE_CHECKSUMS_H

#include "runtime/cache.h"
#include "storage/store.h"

#define PN_CHECKSUMS_MAGIC "PNCRC32C"

enum {
    PN_CHECKSUMS_VERSION = 1,
    PN_TRAILER_SIZE = 32,
    PN_SUM_SIZE = 4,
    PN_LEAST_BLOCK_SHIFT = 10,
    PN_MOST_BLOCK_SHIFT = 24,
    PN_MOST_SUMS = 1 << 21,
};

/* ---- Reading ---- */

typedef struct pn_trailer {
    uint32_t sum;
    uint16_t version;
    uint16_t shift;
    uint64_t content_size;
} pn_trailer;

/* Whether these PN_TRAILER_SIZE bytes are the trailer of a file of that size. */
bool pn_trailer_parse(const uint8_t *bytes, uint64_t file_size, pn_trailer *out);

/* The sums of one file. Threads share them. */
typedef struct pn_checksums pn_checksums;

/* For a trailer at `position`, whose own sum the caller has checked. *out is NULL for an unknown
 * version. Sums that lie in `tail`, the end of the file, are taken from there. `owner` destroys
 * them when it ends, and is charged for their memory. */
PN_STATUS pn_checksums_open(const pn_trailer *trailer, uint64_t position, uint64_t file_size,
                            pn_bytes tail, pn_cached *owner, pn_checksums **out,
                            pennon_error *error);
void pn_checksums_destroy(pn_checksums *checksums);

uint64_t pn_checksums_content_size(const pn_checksums *checksums);

/* From now on every read of the content is checked, and what is prefetched for one includes what
 * that takes. The object keeps their owner alive. `checksums` may be NULL. */
void pn_object_set_checksums(pn_object *object, pn_checksums *checksums);

/* For a range in which several threads are about to read, each of which would ask a server for the
 * same sums: loads those in one request, unless they are very many. */
PN_STATUS pn_object_load_sums(pn_object *object, pn_read range, pennon_error *error);

/* ---- Writing ---- */

typedef struct pn_checksums_builder {
    pn_buffer sums; /* of the full blocks */
    size_t most_sums;
    unsigned shift;
    uint64_t content_size;
    uint32_t open_sum; /* of what there is of the next block */
} pn_checksums_builder;

#define PN_CHECKSUMS_BUILDER_INIT \
    { .most_sums = PN_MOST_SUMS, .shift = PN_LEAST_BLOCK_SHIFT }

PN_STATUS pn_checksums_add(pn_checksums_builder *builder, pn_bytes content, pennon_error *error);

/* Ends the content. Then builder->sums is what follows it, up to the trailer, which is padded so
 * that the trailer ends at a multiple of `alignment`. The caller releases it. */
PN_STATUS pn_checksums_finish(pn_checksums_builder *builder, size_t alignment, pennon_error *error);

/* Fills the trailer of a file in which the metadata follows it, in so many parts. */
void pn_trailer_write(const pn_checksums_builder *builder, const pn_bytes *metadata, size_t count,
                      uint8_t trailer[PN_TRAILER_SIZE]);

#endif
