#include "runtime/cache.h"

#include <pthread.h>

#include "base/hash.h"

enum { FIRST_BUCKET_COUNT = 64 };

struct pn_cache {
    pthread_mutex_t lock;
    atomic_size_t limit;
    size_t charged;
    size_t count;
    pn_cached **buckets;
    size_t bucket_count; /* a power of two */
    pn_cached *newest, *oldest;
};

void pn_cached_init(pn_cached *item, size_t size, void (*destroy)(pn_cached *item)) {
    *item = (pn_cached){.refs = 1, .destroy = destroy, .size = pn_max(size, sizeof *item)};
}

void pn_cached_release(pn_cached *item) {
    if (item && pn_refs_drop(&item->refs)) item->destroy(item);
}

/* The link that points at the item with this key, or the null link that ends its bucket. */
static pn_cached **link_to(pn_cache *cache, const pn_cache_key *key) {
    pn_cached **link = &cache->buckets[pn_hash(key, sizeof *key, 0) & (cache->bucket_count - 1)];
    while (*link && memcmp(&(*link)->key, key, sizeof *key) != 0) link = &(*link)->next_in_bucket;
    return link;
}

static void unlist(pn_cache *cache, pn_cached *item) {
    *(item->newer ? &item->newer->older : &cache->newest) = item->older;
    *(item->older ? &item->older->newer : &cache->oldest) = item->newer;
}

static void list_as_newest(pn_cache *cache, pn_cached *item) {
    item->newer = NULL;
    item->older = cache->newest;
    *(cache->newest ? &cache->newest->newer : &cache->oldest) = item;
    cache->newest = item;
}

/* Without memory for more buckets, the chains just get longer. */
static void spread(pn_cache *cache) {
    pn_cached **buckets = pn_calloc(cache->bucket_count * 2, sizeof(pn_cached *));
    if (!buckets) return;
    pn_free(cache->buckets);
    cache->buckets = buckets;
    cache->bucket_count *= 2;
    for (pn_cached *item = cache->newest; item; item = item->older) {
        item->next_in_bucket = NULL;
        *link_to(cache, &item->key) = item;
    }
}

static void take_out(pn_cache *cache, pn_cached *item) {
    *link_to(cache, &item->key) = item->next_in_bucket;
    unlist(cache, item);
    cache->charged -= item->charged;
    cache->count--;
    item->charged = 0;
}

/* Items are destroyed after the lock is dropped. */
static void evict_and_unlock(pn_cache *cache, size_t kept) {
    pn_cached *evicted = NULL;
    while (cache->charged > kept && cache->oldest) {
        pn_cached *item = cache->oldest;
        take_out(cache, item);
        item->next_in_bucket = evicted;
        evicted = item;
    }
    pn_cache_unlock(cache);
    while (evicted) {
        pn_cached *next = evicted->next_in_bucket;
        pn_cached_release(evicted);
        evicted = next;
    }
}

static void charge(pn_cache *cache, pn_cached *item) {
    size_t size = atomic_load(&item->size);
    cache->charged += size - item->charged;
    item->charged = size;
}

pn_cache *pn_cache_create(void) {
    pn_cache *cache = pn_calloc(1, sizeof *cache);
    if (!cache) return NULL;
    cache->bucket_count = FIRST_BUCKET_COUNT;
    cache->buckets = pn_calloc(cache->bucket_count, sizeof(pn_cached *));
    if (!cache->buckets) {
        pn_free(cache);
        return NULL;
    }
    pthread_mutex_init(&cache->lock, NULL);
    return cache;
}

void pn_cache_destroy(pn_cache *cache) {
    if (!cache) return;
    pn_cache_set_limit(cache, 0);
    pthread_mutex_destroy(&cache->lock);
    pn_free(cache->buckets);
    pn_free(cache);
}

void pn_cache_set_limit(pn_cache *cache, size_t bytes) {
    pn_cache_lock(cache);
    cache->limit = bytes;
    evict_and_unlock(cache, cache->limit);
}

void pn_cache_clear(pn_cache *cache) {
    pn_cache_lock(cache);
    evict_and_unlock(cache, 0);
}

size_t pn_cache_give_way(pn_cache *cache, size_t bytes) {
    enum { SMALL_CACHE = 32 << 20 };
    if (pthread_mutex_trylock(&cache->lock) != 0) return 0;
    const size_t held = cache->charged;
    if (held > pn_max(bytes, SMALL_CACHE)) cache->limit = held / 2;
    evict_and_unlock(cache, held / 2);
    return held - held / 2;
}

pn_cached *pn_cache_find(pn_cache *cache, pn_cache_key key) {
    pn_cache_lock(cache);
    pn_cached *item = *link_to(cache, &key);
    if (item) {
        pn_refs_add(&item->refs);
        unlist(cache, item);
        list_as_newest(cache, item);
    }
    pn_cache_unlock(cache);
    return item;
}

void pn_cache_add(pn_cache *cache, pn_cache_key key, pn_cached *item) {
    pn_cache_lock(cache);
    pn_cached **link = link_to(cache, &key);
    if (!*link) {
        pn_refs_add(&item->refs);
        item->key = key;
        *link = item;
        list_as_newest(cache, item);
        charge(cache, item);
        if (++cache->count > cache->bucket_count) spread(cache);
    }
    evict_and_unlock(cache, cache->limit);
}

void pn_cache_remove(pn_cache *cache, pn_cache_key key) {
    pn_cache_lock(cache);
    pn_cached *item = *link_to(cache, &key);
    if (item) take_out(cache, item);
    pn_cache_unlock(cache);
    pn_cached_release(item);
}

size_t pn_cache_limit(pn_cache *cache) { return cache->limit; }

void pn_cache_update(pn_cache *cache, pn_cached *item) {
    pn_cache_lock(cache);
    if (item->charged) charge(cache, item);
    evict_and_unlock(cache, cache->limit);
}

void pn_cache_lock(pn_cache *cache) { pthread_mutex_lock(&cache->lock); }

void pn_cache_unlock(pn_cache *cache) { pthread_mutex_unlock(&cache->lock); }
