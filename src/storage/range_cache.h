/* The bytes that one read has fetched from remote storage, shared by its threads.
 *
 * Readers ask for small ranges, one after the other, which a distant server answers slowly. So the
 * ranges are first prefetched: joined, and fetched side by side. A reader then finds them here, or
 * waits for those under way. What it does not find is fetched for it, so prefetching never changes
 * a result.
 *
 * Bytes stay for as long as a lease holds them. All the reads of a context share one allowance of
 * memory, beyond which leased bytes go to a temporary file: the first rows of a thousand columns
 * lie all over a table's file, and fetching just those would take a request for every few
 * kilobytes. Bytes that were fetched without a lease stay until their memory is needed. */
#ifndef PN_STORAGE_RANGE_CACHE_H
#define PN_STORAGE_RANGE_CACHE_H

#include "runtime/context.h"
#include "storage/store.h"

/* A larger range is fetched in parts, over several connections. */
enum { PN_LARGEST_REQUEST = 16 << 20 };

/* The context outlives the cache. Returns NULL when memory runs out. */
pn_range_cache *pn_range_cache_create(pennon_context *context);
/* Its leases have ended. */
void pn_range_cache_close(pn_range_cache *cache);

/* The allowance. */
size_t pn_range_cache_memory(const pn_range_cache *cache);
/* Lowers it, for a read whose batches need more than the rest of the budget. */
void pn_range_cache_leave_room(pn_range_cache *cache, size_t bytes);
/* Whether leases could hold this many bytes, on disk if need be. */
bool pn_range_cache_can_hold(pn_range_cache *cache, uint64_t bytes);

/* For a read that goes over the same bytes many times: from now on what leases fetch goes to the
 * temporary file, and stays until the cache is closed. That takes at most half of the file's room.
 */
void pn_range_cache_keep_all(pn_range_cache *cache);

/* Whether the read has found everything in a disk cache so far, and so may hope to go on without
 * prefetching. */
bool pn_range_cache_is_warm(const pn_range_cache *cache);
void pn_range_cache_end_hope(pn_range_cache *cache);

/* Starts as {0}. Threads may share it. */
struct pn_range_lease {
    pn_buffer blocks;
    atomic_bool is_full; /* something was not fetched for lack of room */
};

/* Leaves it as {0}. `cache` may be NULL. */
void pn_range_lease_end(pn_range_cache *cache, pn_range_lease *lease);

/* These three add what they meet to the lease of the object's traffic, if there is one. */

/* Fetches what is missing of some ranges within a remote object; their `into` is not used. */
PN_STATUS pn_range_cache_load(pn_range_cache *cache, pn_object *object, const pn_read *ranges,
                              size_t count, pennon_error *error);
/* Fills the start of *read for as far as it is here, and leaves the rest. */
PN_STATUS pn_range_cache_read(pn_range_cache *cache, pn_object *object, pn_read *read,
                              pennon_error *error);
/* Whether all of a range is here, or on its way. */
bool pn_range_cache_has(pn_range_cache *cache, pn_object *object, pn_read range);

#endif
