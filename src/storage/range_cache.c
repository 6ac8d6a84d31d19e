#include "storage/range_cache.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/hash.h"
#include "runtime/cancel_scope.h"
#include "runtime/parallel.h"
#include "storage/backend.h"

/* A larger range is fetched in parts, over several connections. */
enum { MOST_BLOCK_BYTES = 16 << 20, BUCKETS = 256 };

/* One request's worth of a file. The blocks of a file never overlap. */
typedef struct block {
    struct cached_file *file;
    uint64_t offset, end;
    pn_buffer bytes;
    bool is_ready; /* otherwise a thread is fetching it */
    struct block *next_loaded;
} block;

typedef struct cached_file {
    struct cached_file *next_in_bucket;
    pn_buffer blocks; /* pointers, by offset */
    char location[];
} cached_file;

struct pn_range_cache {
    pn_pool *pool;
    pn_memory *memory;
    size_t limit;
    pthread_mutex_t lock;
    pthread_cond_t block_settled;
    cached_file *files[BUCKETS];
    size_t size;            /* of the ready blocks */
    block *oldest, *newest; /* those, in the order in which they came */
};

/* The blocks that one call has undertaken to fetch. */
typedef struct claims {
    pn_range_cache *cache;
    pn_object *object;
    pn_buffer blocks; /* pointers; one that is settled becomes NULL */
} claims;

static block **blocks_in(const pn_buffer *buffer) { return (block **)buffer->data; }

static size_t count_in(const pn_buffer *buffer) { return buffer->size / sizeof(block *); }

/* The position of the first block that ends after `offset`. */
static size_t first_after(const cached_file *file, uint64_t offset) {
    size_t low = 0, high = count_in(&file->blocks);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (blocks_in(&file->blocks)[middle]->end <= offset) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static void drop(block *gone) {
    pn_buffer *list = &gone->file->blocks;
    size_t at = first_after(gone->file, gone->offset);
    list->size -= sizeof(block *);
    memmove(blocks_in(list) + at, blocks_in(list) + at + 1,
            (count_in(list) - at) * sizeof(block *));
    pn_buffer_release(&gone->bytes);
    pn_free(gone);
}

static void trim(pn_range_cache *cache, size_t limit) {
    while (cache->size > limit && cache->oldest) {
        block *oldest = cache->oldest;
        cache->oldest = oldest->next_loaded;
        if (!cache->oldest) cache->newest = NULL;
        cache->size -= oldest->bytes.size;
        drop(oldest);
    }
}

pn_range_cache *pn_range_cache_create(pn_pool *pool, pn_memory *memory, size_t limit) {
    pn_range_cache *cache = pn_malloc(sizeof *cache);
    if (!cache) return NULL;
    *cache = (pn_range_cache){.pool = pool, .memory = memory, .limit = limit};
    pthread_mutex_init(&cache->lock, NULL);
    pthread_cond_init(&cache->block_settled, NULL);
    return cache;
}

void pn_range_cache_close(pn_range_cache *cache) {
    if (!cache) return;
    trim(cache, 0);
    for (size_t i = 0; i < BUCKETS; i++) {
        for (cached_file *file = cache->files[i], *next; file; file = next) {
            next = file->next_in_bucket;
            pn_buffer_release(&file->blocks);
            pn_free(file);
        }
    }
    pthread_cond_destroy(&cache->block_settled);
    pthread_mutex_destroy(&cache->lock);
    pn_free(cache);
}

/* NULL when memory runs out. */
static cached_file *file_of(pn_range_cache *cache, const pn_object *object) {
    size_t size = strlen(object->location) + 1;
    cached_file **link = &cache->files[pn_hash(object->location, size, 0) % BUCKETS];
    while (*link && strcmp((*link)->location, object->location) != 0)
        link = &(*link)->next_in_bucket;
    if (*link) return *link;
    *link = pn_calloc(1, sizeof **link + size);
    if (*link) memcpy((*link)->location, object->location, size);
    return *link;
}

/* Adds blocks for the parts of a range that none covers. */
static pennon_status claim(claims *mine, cached_file *file, uint64_t offset, uint64_t end,
                           pennon_error *error) {
    for (size_t at = first_after(file, offset); offset < end; at++) {
        const block *next = at < count_in(&file->blocks) ? blocks_in(&file->blocks)[at] : NULL;
        if (next && next->offset <= offset) {
            offset = next->end;
            continue;
        }
        PN_TRY(pn_buffer_reserve(&file->blocks, sizeof(block *), error));
        PN_TRY(pn_buffer_reserve(&mine->blocks, sizeof(block *), error));
        block *added = pn_malloc(sizeof *added);
        if (!added) return pn_out_of_memory(error);
        uint64_t until = pn_min(pn_min(end, offset + MOST_BLOCK_BYTES), next ? next->offset : end);
        *added = (block){file, offset, until, .bytes.memory = mine->cache->memory};
        block **list = blocks_in(&file->blocks);
        memmove(list + at + 1, list + at, (count_in(&file->blocks) - at) * sizeof(block *));
        list[at] = blocks_in(&mine->blocks)[count_in(&mine->blocks)] = added;
        file->blocks.size += sizeof(block *);
        mine->blocks.size += sizeof(block *);
        offset = until;
    }
    return PENNON_OK;
}

static int by_offset(const void *a, const void *b) {
    uint64_t first = ((const pn_read *)a)->offset, second = ((const pn_read *)b)->offset;
    return (first > second) - (first < second);
}

static pennon_status claim_joined(claims *mine, pn_read *ranges, size_t count,
                                  pennon_error *error) {
    cached_file *file = file_of(mine->cache, mine->object);
    if (!file) return pn_out_of_memory(error);
    qsort(ranges, count, sizeof *ranges, by_offset);
    for (size_t i = 0; i < count;) {
        uint64_t offset = ranges[i].offset, end = offset + ranges[i].size;
        for (i++; i < count && ranges[i].offset <= end + mine->object->backend->gap; i++)
            end = pn_max(end, ranges[i].offset + ranges[i].size);
        PN_TRY(claim(mine, file, offset, end, error));
    }
    return PENNON_OK;
}

static pennon_status fetch_block(void *user, size_t item, pennon_error *error) {
    claims *mine = user;
    pn_range_cache *cache = mine->cache;
    block *loading = blocks_in(&mine->blocks)[item];
    PN_TRY(pn_buffer_reset(&loading->bytes, loading->end - loading->offset, error));
    const pn_read read = {loading->offset, loading->bytes.size, loading->bytes.data};
    PN_TRY(mine->object->backend->read_ranges(mine->object, &read, 1, error));

    pthread_mutex_lock(&cache->lock);
    pn_traffic_add(mine->object->traffic, read.size);
    trim(cache, cache->limit - pn_min(cache->limit, read.size));
    loading->is_ready = true;
    cache->size += read.size;
    *(cache->newest ? &cache->newest->next_loaded : &cache->oldest) = loading;
    cache->newest = loading;
    blocks_in(&mine->blocks)[item] = NULL;
    pthread_cond_broadcast(&cache->block_settled);
    pthread_mutex_unlock(&cache->lock);
    return PENNON_OK;
}

pennon_status pn_range_cache_load(pn_range_cache *cache, pn_object *object, const pn_read *ranges,
                                  size_t count, pennon_error *error) {
    pn_buffer sorted = {.memory = cache->memory};
    PN_TRY(pn_buffer_append(&sorted, ranges, count * sizeof *ranges, error));
    claims mine = {cache, object, {.memory = cache->memory}};
    pthread_mutex_lock(&cache->lock);
    pennon_status status = claim_joined(&mine, (pn_read *)sorted.data, count, error);
    pthread_mutex_unlock(&cache->lock);
    if (status == PENNON_OK)
        status = pn_parallel_for(cache->pool, count_in(&mine.blocks), fetch_block, &mine, error);

    if (status != PENNON_OK) {
        pthread_mutex_lock(&cache->lock);
        for (size_t i = 0; i < count_in(&mine.blocks); i++) {
            if (blocks_in(&mine.blocks)[i]) drop(blocks_in(&mine.blocks)[i]);
        }
        pthread_cond_broadcast(&cache->block_settled);
        pthread_mutex_unlock(&cache->lock);
    }
    pn_buffer_release(&mine.blocks);
    pn_buffer_release(&sorted);
    return status;
}

/* Fills the start of a read for as far as blocks cover it, and returns the rest. */
static pn_read serve(pn_range_cache *cache, const pn_object *object, pn_read read) {
    pthread_mutex_lock(&cache->lock);
    const cached_file *file = file_of(cache, object);
    while (file && read.size) {
        size_t at = first_after(file, read.offset);
        const block *held = at < count_in(&file->blocks) ? blocks_in(&file->blocks)[at] : NULL;
        if (!held || held->offset > read.offset) break;
        if (!held->is_ready) {
            pn_wait(&cache->block_settled, &cache->lock);
            continue;
        }
        size_t size = pn_min(read.size, held->end - read.offset);
        memcpy(read.into, held->bytes.data + (read.offset - held->offset), size);
        read = (pn_read){read.offset + size, read.size - size, (uint8_t *)read.into + size};
    }
    pthread_mutex_unlock(&cache->lock);
    return read;
}

pennon_status pn_range_cache_read(pn_range_cache *cache, pn_object *object, const pn_read *reads,
                                  size_t count, pennon_error *error) {
    for (size_t i = 0; i < count; i++) {
        pn_read rest = serve(cache, object, reads[i]);
        if (rest.size && rest.size <= cache->limit / 2) {
            PN_TRY(pn_range_cache_load(cache, object, reads + i, count - i, error));
            rest = serve(cache, object, rest);
        }
        if (rest.size == 0) continue;
        /* Too large to cache, or gone again before we came to it. */
        pn_traffic_add(object->traffic, rest.size);
        PN_TRY(object->backend->read_ranges(object, &rest, 1, error));
    }
    return PENNON_OK;
}
