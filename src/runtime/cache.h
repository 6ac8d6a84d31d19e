/* A bounded cache of parsed metadata, shared by threads. The least recently used item goes first.
 * Items are counted references, so one that is in use survives its eviction. */
#ifndef PN_RUNTIME_CACHE_H
#define PN_RUNTIME_CACHE_H

#include "base/alloc.h"

typedef struct pn_cache pn_cache;

typedef enum pn_cache_kind {
    PN_CACHE_FILE = 1,
    PN_CACHE_DELETIONS,
    PN_CACHE_ROW_IDS,
    PN_CACHE_INDEX_LIST,
    PN_CACHE_INDEX_FILE,
    PN_CACHE_INDEX_VERDICT,
    PN_CACHE_SCALAR_PART,
    PN_CACHE_TEXT_OUTLINE,
    PN_CACHE_TEXT_CONTENTS,
    PN_CACHE_TEXT_POSTINGS,
    PN_CACHE_VECTOR_MODEL,
    PN_CACHE_VECTOR_PARTITION,
    PN_CACHE_VECTOR_PLACES
} pn_cache_kind;

typedef struct pn_cache_key {
    uint64_t source; /* the identity of a file, of an index's segment or of a snapshot */
    uint64_t kind;   /* a pn_cache_kind */
    uint64_t basis;  /* whatever else the item was made from */
    uint64_t part;   /* such as a partition's number */
} pn_cache_key;

/* The first member of whatever is cached. It must not point into a snapshot, which it outlives. */
typedef struct pn_cached {
    pn_refs refs;
    void (*destroy)(struct pn_cached *item);
    atomic_size_t size;
    /* The cache's own, under its lock. */
    pn_cache_key key;
    size_t charged; /* 0 while outside the cache */
    struct pn_cached *next_in_bucket, *newer, *older;
} pn_cached;

/* The caller holds the one reference. */
void pn_cached_init(pn_cached *item, size_t size, void (*destroy)(pn_cached *item));
void pn_cached_release(pn_cached *item);

pn_cache *pn_cache_create(void);
void pn_cache_destroy(pn_cache *cache);
void pn_cache_set_limit(pn_cache *cache, size_t bytes);
void pn_cache_clear(pn_cache *cache);
/* For when an allocation of `bytes` has failed: drops half of what it holds, unless its lock is
 * held, and returns how much. If it was large enough to be the cause, it stays as small as that, or
 * it would soon take the memory that the rest of the process needs. */
size_t pn_cache_give_way(pn_cache *cache, size_t bytes);

/* A new reference, or NULL. */
pn_cached *pn_cache_find(pn_cache *cache, pn_cache_key key);
/* The caller keeps its reference. If another thread was first, the cache keeps that one's item. */
void pn_cache_add(pn_cache *cache, pn_cache_key key, pn_cached *item);
void pn_cache_remove(pn_cache *cache, pn_cache_key key);
size_t pn_cache_limit(pn_cache *cache);
/* For items that are parsed lazily: charges what item->size has grown by. */
void pn_cache_update(pn_cache *cache, pn_cached *item);

/* Held across fork(). */
void pn_cache_lock(pn_cache *cache);
void pn_cache_unlock(pn_cache *cache);

#endif
