/* One request of the range cache, whose reply fills several blocks in memory or in a spill. */
#ifndef PN_STORAGE_RANGE_REQUEST_H
#define PN_STORAGE_RANGE_REQUEST_H

#include "runtime/disk_cache.h"
#include "runtime/spill.h"
#include "storage/range_cache.h"

enum { PN_RANGE_BLOCK = 256 * PN_DISK_BLOCK };

typedef struct pn_range_request {
    pn_object *object;
    uint64_t offset;
    size_t size; /* at most PN_LARGEST_REQUEST */
    const pn_spill *spill;
    pn_memory *memory;
    struct {
        uint8_t *into;                                 /* or NULL */
        uint64_t position;                             /* in the spill */
    } blocks[PN_LARGEST_REQUEST / PN_RANGE_BLOCK + 1]; /* all but the last are full */
    bool has_spill_failed; /* which is no error, but leaves the blocks there unfit to read */
} pn_range_request;

PN_STATUS pn_range_request_send(pn_range_request *request, pennon_error *error);

/* Copies what it brought into the object's disk cache, if there is one. */
void pn_range_request_keep(const pn_range_request *request);

#endif
