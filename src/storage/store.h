/* Where bytes come from. A location is an absolute local path or a URI. */
#ifndef PN_STORAGE_STORE_H
#define PN_STORAGE_STORE_H

#include "base/alloc.h"
#include "base/buffer.h"

/* The storage options of one dataset, and the way to every location that it names. Threads may
 * share it. */
typedef struct pn_store pn_store;

/* One open file. It is for one thread at a time, and holds a descriptor until it is closed. */
typedef struct pn_object pn_object;

typedef struct pn_range_cache pn_range_cache;

typedef struct pn_range_lease pn_range_lease;

/* What one thread has asked of storage, and the read that it belongs to, if any. */
typedef struct pn_traffic {
    uint64_t bytes;
    uint64_t requests;
    pn_range_cache *range_cache; /* remote ranges pass through it; may be NULL */
    pn_range_lease *lease;       /* keeps there what they find or fetch; may be NULL */
    /* A range that would take a request is not fetched. The object notes it, and the call fails in
     * a way that pn_is_miss() knows. */
    bool notes_misses;
} pn_traffic;

#define PN_REASON_MISS ((pennon_reason)255)

static inline pennon_status pn_miss(pennon_error *error) {
    pn_error_set(error, PENNON_STORAGE, PN_REASON_MISS, "not fetched yet");
    return PENNON_STORAGE;
}

/* A read that notes misses without a lease expects none, and has no use for prefetching. */
static inline bool pn_traffic_expects_hits(const pn_traffic *traffic) {
    return traffic && traffic->notes_misses && !traffic->lease;
}

static inline bool pn_is_miss(pennon_status status, const pennon_error *error) {
    return status == PENNON_STORAGE && error && error->reason == PN_REASON_MISS;
}

/* Counts one request. `traffic` may be NULL. */
static inline void pn_traffic_add(pn_traffic *traffic, uint64_t bytes) {
    if (!traffic) return;
    /* Other threads fetch on its behalf. */
    __atomic_fetch_add(&traffic->bytes, bytes, __ATOMIC_RELAXED);
    __atomic_fetch_add(&traffic->requests, bytes != 0, __ATOMIC_RELAXED);
}

typedef struct pn_read {
    uint64_t offset;
    size_t size;
    void *into;
} pn_read;

/* The context, which is the default one for NULL, lends threads and memory to uploads, and keeps
 * the credentials that its stores fetch. */
PN_STATUS pn_store_create(pennon_context *context, const pennon_option *options,
                          size_t option_count, pn_store **out, pennon_error *error);
pn_store *pn_store_retain(pn_store *store);
void pn_store_close(pn_store *store);

/* A catalog, as the source of storage options that expire. `fetch` puts fresh ones in the arena.
 * Any thread may call it. `release`, which may be NULL, is called when the store closes. */
typedef struct pn_vendor {
    pennon_status (*fetch)(void *user, pn_arena *arena, const pennon_option **options,
                           size_t *count, pennon_error *error);
    void (*release)(void *user);
    void *user;
} pn_vendor;

/* Gives the store a copy of a catalog's options, before its first use; settings.h says how far they
 * count. Credentials are fetched again shortly before their `expires_at_millis`, and when a server
 * refuses them. The store takes `vendor`, also on failure. */
PN_STATUS pn_store_vend(pn_store *store, const pennon_option *options, size_t count,
                        pn_vendor vendor, pennon_error *error);

/* Tells the store where a base path is, so that the options "base_ID.KEY" apply below it. */
PN_STATUS pn_store_name_base(pn_store *store, uint32_t id, const char *location,
                             pennon_error *error);

/* The store's own copy of the options that it was made with. */
const pennon_option *pn_store_options(const pn_store *store, size_t *count);

/* Names the table that the store is for, before its first use: credentials for one account or
 * bucket are for that one's. Refuses a scheme that we lack, without touching storage. */
PN_STATUS pn_store_check(pn_store *store, const char *location, pennon_error *error);

/* `size` is the file's if it is known, which saves asking for it; otherwise 0. Reads are added to
 * `traffic`, which may be NULL and otherwise outlives the object. A missing file is
 * PENNON_NOT_FOUND, and a scheme that we lack PENNON_REASON_STORAGE_SCHEME. The store's
 * messages name the location; those of an object leave that to the caller. */
PN_STATUS pn_store_open(pn_store *store, const char *location, uint64_t size, pn_traffic *traffic,
                        pn_object **out, pennon_error *error);
void pn_object_close(pn_object *object);

/* For a file that never changes, and so may pass through the context's disk cache. Files of one
 * name that differ in content must differ in `generation`. */
PN_STATUS pn_store_open_immutable(pn_store *store, const char *location, uint64_t size,
                                  uint64_t generation, pn_traffic *traffic, pn_object **out,
                                  pennon_error *error);
PN_STATUS pn_store_read_immutable(pn_store *store, const char *location, uint64_t generation,
                                  pn_traffic *traffic, pn_buffer *into, pennon_error *error);

uint64_t pn_object_size(const pn_object *object);

/* Whether a request there takes long enough that others should not wait for it. */
bool pn_location_is_remote(const char *location);

bool pn_object_is_remote(const pn_object *object);

/* Ranges closer than this are better read as one. It is a local file's while a disk cache serves.
 */
enum { PN_REMOTE_GAP = 80 << 10 };
size_t pn_object_gap(const pn_object *object);

/* Fills every range whole, in any order. One that passes the end of the file is PENNON_CORRUPT. */
PN_STATUS pn_object_read_ranges(pn_object *object, const pn_read *reads, size_t count,
                                pennon_error *error);

/* Whether the next call does anything. */
bool pn_object_can_prefetch(const pn_object *object);
/* Says that these ranges are about to be read, so that a remote object can fetch them together. */
PN_STATUS pn_object_prefetch(pn_object *object, const pn_read *ranges, size_t count,
                             pennon_error *error);

/* The ranges that have been noted as misses, as pn_read. A caller may add others that it will need.
 */
pn_buffer *pn_object_misses(pn_object *object);
/* Prefetches them together, and forgets them. */
PN_STATUS pn_object_fetch_misses(pn_object *object, pennon_error *error);

/* Replaces the content of `into` by one range, which is checked before any memory is taken. */
PN_STATUS pn_object_read(pn_object *object, uint64_t offset, uint64_t size, pn_buffer *into,
                         pennon_error *error);

/* Replaces the content of `into` by a whole file. */
PN_STATUS pn_store_read_all(pn_store *store, const char *location, pn_traffic *traffic,
                            pn_buffer *into, pennon_error *error);

/* Calls `visit` with each name in a directory, in no order, until it fails. A missing directory is
 * empty, as it is in an object store. */
typedef pennon_status (*pn_visit_fn)(void *user, const char *name, pennon_error *error);
PN_STATUS pn_store_list(pn_store *store, const char *directory, pn_visit_fn visit, void *user,
                        pennon_error *error);

/* The same, but a listing that comes in pages ends with the one after which *has_enough is true. */
PN_STATUS pn_store_list_start(pn_store *store, const char *directory, pn_visit_fn visit, void *user,
                              const bool *has_enough, pennon_error *error);

/* When a file, or the set of names in a directory, last changed, as Unix time; 0 if the store does
 * not record it. This is also the cheapest way to learn that a location is PENNON_NOT_FOUND. */
PN_STATUS pn_store_changed(pn_store *store, const char *location, int64_t *out_ns,
                           pennon_error *error);

#endif
