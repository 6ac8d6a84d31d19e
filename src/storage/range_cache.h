/* The bytes that one read has fetched from remote storage, shared by its threads.
 *
 * Readers ask for small ranges, one after the other, which a distant server answers slowly. So the
 * ranges are first prefetched: joined, and fetched side by side. A reader then finds them here, or
 * waits for those under way. What it does not find is fetched for it, so prefetching never changes
 * a result. Beyond the cache's limit, the oldest bytes go. */
#ifndef PN_STORAGE_RANGE_CACHE_H
#define PN_STORAGE_RANGE_CACHE_H

#include "runtime/pool.h"
#include "storage/store.h"

/* `pool` has the threads that wait for storage. It and `memory` outlive the cache. Returns NULL
 * when memory runs out. */
pn_range_cache *pn_range_cache_create(pn_pool *pool, pn_memory *memory, size_t limit);
void pn_range_cache_close(pn_range_cache *cache);

/* Fetches what is missing of some ranges within a remote object; their `into` is not used. */
PN_STATUS pn_range_cache_load(pn_range_cache *cache, pn_object *object, const pn_read *ranges,
                              size_t count, pennon_error *error);

/* As pn_object_read_ranges(). */
PN_STATUS pn_range_cache_read(pn_range_cache *cache, pn_object *object, const pn_read *reads,
                              size_t count, pennon_error *error);

#endif
