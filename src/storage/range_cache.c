#include "storage/range_cache.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/hash.h"
#include "runtime/cancel_scope.h"
#include "runtime/parallel.h"
#include "storage/backend.h"
#include "storage/range_request.h"

enum { BUCKETS = 1024, SMALLEST_ALLOWANCE = 1 << 20 };

typedef enum block_state { FETCHING, READY, FAILED } block_state;

/* A large request fills several blocks, so that a scan frees a page bit by bit as it passes. Leases
 * only guess where their rows are, so a block also pins the one before it until that has been read
 * to its end. The blocks that a file lists never overlap. */
typedef struct block {
    struct pn_cached_file *file;
    uint64_t offset, end;
    block_state state;
    bool is_spilled;
    uint64_t position; /* in the spill */
    pn_buffer bytes;
    size_t pins; /* by leases, and by threads that are using it. Without any it is idle, or gone */
    const pn_range_lease *last_lease;
    struct block *before, *after; /* that it pins, and that pins it */
    struct block *older, *newer;  /* among the idle ones */
} block;

typedef struct pn_cached_file {
    struct pn_cached_file *next_in_bucket;
    pn_buffer blocks; /* pointers, by offset */
    char location[];
} cached_file;

struct pn_range_cache {
    pennon_context *context;
    atomic_size_t allowance;
    atomic_bool is_warm;
    pthread_mutex_t lock;
    pthread_cond_t block_settled;
    cached_file *files[BUCKETS];
    block *oldest, *newest;
    size_t in_memory; /* its share of context->bytes_fetched */
    pn_spill spill;
    bool keeps_all;
    pn_range_lease kept;
};

/* The blocks that one call has undertaken to fetch, and has pinned. */
typedef struct claims {
    pn_range_cache *cache;
    pn_object *object;
    pn_buffer blocks;   /* pointers */
    pn_buffer requests; /* the position in `blocks` at which each starts */
} claims;

static block **blocks_in(const pn_buffer *buffer) { return (block **)buffer->data; }

static size_t count_in(const pn_buffer *buffer) { return buffer->size / sizeof(block *); }

static size_t size_of(const block *item) { return item->end - item->offset; }

static pn_range_lease *lease_of(const pn_object *object) { return object->traffic->lease; }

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

static block *block_at(const cached_file *file, uint64_t offset) {
    const size_t at = file ? first_after(file, offset) : 0;
    block *found = file && at < count_in(&file->blocks) ? blocks_in(&file->blocks)[at] : NULL;
    return found && found->offset <= offset ? found : NULL;
}

/* Takes it out of its file and gives up its room. */
static void unlist(pn_range_cache *cache, block *gone) {
    pn_buffer *list = &gone->file->blocks;
    size_t at = first_after(gone->file, gone->offset);
    list->size -= sizeof(block *);
    memmove(blocks_in(list) + at, blocks_in(list) + at + 1,
            (count_in(list) - at) * sizeof(block *));
    pn_buffer_release(&gone->bytes);
    if (gone->is_spilled) {
        pn_spill_free(&cache->spill, gone->position, size_of(gone));
    } else {
        cache->in_memory -= size_of(gone);
        cache->context->bytes_fetched -= size_of(gone);
    }
}

static void pin(pn_range_cache *cache, block *item) {
    if (item->pins++) return;
    *(item->newer ? &item->newer->older : &cache->newest) = item->older;
    *(item->older ? &item->older->newer : &cache->oldest) = item->newer;
}

static void make_idle(pn_range_cache *cache, block *item) {
    item->newer = NULL;
    item->older = cache->newest;
    *(cache->newest ? &cache->newest->newer : &cache->oldest) = item;
    cache->newest = item;
}

static void unpin(pn_range_cache *cache, block *item, bool may_idle) {
    for (block *before; item && --item->pins == 0; item = before) {
        if (may_idle && item->state == READY && !item->is_spilled) {
            make_idle(cache, item);
            return;
        }
        before = item->before;
        if (before) before->after = NULL;
        if (item->state != FAILED) unlist(cache, item);
        pn_free(item);
    }
}

/* Without memory to note it, the block is merely not held. */
static void add_to_lease(pn_range_cache *cache, pn_range_lease *lease, block *item) {
    if (!lease || item->last_lease == lease ||
        pn_buffer_append(&lease->blocks, &item, sizeof(block *), NULL) != PENNON_OK)
        return;
    item->last_lease = lease;
    pin(cache, item);
}

void pn_range_lease_end(pn_range_cache *cache, pn_range_lease *lease) {
    if (lease->blocks.size) {
        pthread_mutex_lock(&cache->lock);
        for (size_t i = 0; i < count_in(&lease->blocks); i++) {
            blocks_in(&lease->blocks)[i]->last_lease = NULL;
            unpin(cache, blocks_in(&lease->blocks)[i], false);
        }
        pthread_mutex_unlock(&cache->lock);
    }
    pn_buffer_release(&lease->blocks);
    lease->is_full = false;
}

static void drop_oldest(pn_range_cache *cache) {
    block *oldest = cache->oldest;
    pin(cache, oldest);
    unpin(cache, oldest, false);
}

pn_range_cache *pn_range_cache_create(pennon_context *context) {
    pn_range_cache *cache = pn_calloc(1, sizeof *cache);
    if (!cache) return NULL;
    cache->context = context;
    cache->allowance = pn_max(context->memory_bytes / 4 * 3, SMALLEST_ALLOWANCE);
    cache->is_warm = context->disk_cache != NULL;
    pthread_mutex_init(&cache->lock, NULL);
    pthread_cond_init(&cache->block_settled, NULL);
    return cache;
}

void pn_range_cache_close(pn_range_cache *cache) {
    if (!cache) return;
    pn_range_lease_end(cache, &cache->kept);
    while (cache->oldest) drop_oldest(cache);
    for (size_t i = 0; i < BUCKETS; i++) {
        for (cached_file *file = cache->files[i], *next; file; file = next) {
            next = file->next_in_bucket;
            pn_buffer_release(&file->blocks);
            pn_free(file);
        }
    }
    pn_spill_release(&cache->spill);
    pthread_cond_destroy(&cache->block_settled);
    pthread_mutex_destroy(&cache->lock);
    pn_free(cache);
}

size_t pn_range_cache_memory(const pn_range_cache *cache) { return cache->allowance; }

void pn_range_cache_leave_room(pn_range_cache *cache, size_t bytes) {
    const size_t budget = cache->context->memory_bytes;
    cache->allowance = pn_min(
        cache->allowance, pn_max(budget - pn_min(bytes, budget - budget / 8), SMALLEST_ALLOWANCE));
}

bool pn_range_cache_can_hold(pn_range_cache *cache, uint64_t bytes) {
    pthread_mutex_lock(&cache->lock);
    const size_t others = cache->context->bytes_fetched - cache->in_memory;
    const bool can =
        pn_within(others, bytes, cache->allowance) || bytes <= pn_spill_limit(&cache->spill);
    pthread_mutex_unlock(&cache->lock);
    return can;
}

void pn_range_cache_keep_all(pn_range_cache *cache) {
    pthread_mutex_lock(&cache->lock);
    cache->keeps_all = true;
    pthread_mutex_unlock(&cache->lock);
}

bool pn_range_cache_is_warm(const pn_range_cache *cache) { return cache && cache->is_warm; }

void pn_range_cache_end_hope(pn_range_cache *cache) { cache->is_warm = false; }

/* NULL when memory runs out. */
static cached_file *file_of(pn_range_cache *cache, pn_object *object) {
    if (object->cached) return object->cached;
    size_t size = strlen(object->location) + 1;
    cached_file **link = &cache->files[pn_hash(object->location, size, 0) % BUCKETS];
    while (*link && strcmp((*link)->location, object->location) != 0)
        link = &(*link)->next_in_bucket;
    if (!*link && (*link = pn_calloc(1, sizeof **link + size)))
        memcpy((*link)->location, object->location, size);
    return object->cached = *link;
}

/* Decides where a new block is to lie. Whatever other reads hold, each may have a little memory. */
static bool find_room(pn_range_cache *cache, block *added, bool is_leased) {
    const size_t size = size_of(added);
    pennon_context *context = cache->context;
    bool fits;
    while (!(fits = pn_within(context->bytes_fetched, size, cache->allowance) ||
                    pn_within(cache->in_memory, size, SMALLEST_ALLOWANCE)) &&
           cache->oldest)
        drop_oldest(cache);
    if (!fits && is_leased)
        return added->is_spilled = pn_spill_reserve(&cache->spill, size, &added->position);
    cache->in_memory += size;
    context->bytes_fetched += size;
    return true;
}

static bool keep_on_disk(pn_range_cache *cache, block *added) {
    if (!cache->keeps_all || cache->spill.end >= pn_spill_limit(&cache->spill) / 2) return false;
    added->is_spilled = pn_spill_reserve(&cache->spill, size_of(added), &added->position);
    if (added->is_spilled) add_to_lease(cache, &cache->kept, added);
    return added->is_spilled;
}

static pennon_status add_block(claims *mine, cached_file *file, uint64_t offset, uint64_t end,
                               pennon_error *error) {
    pn_range_cache *cache = mine->cache;
    pn_range_lease *lease = lease_of(mine->object);
    PN_TRY(pn_buffer_reserve(&file->blocks, sizeof(block *), error));
    PN_TRY(pn_buffer_reserve(&mine->blocks, sizeof(block *), error));
    block *added = pn_malloc(sizeof *added);
    if (!added) return pn_out_of_memory(error);
    *added = (block){file, offset, end,
                     .bytes = {.memory = cache->context->memory, .shuns_heap = true}, .pins = 1};
    const bool is_kept = lease && keep_on_disk(cache, added);
    if (!is_kept && !find_room(cache, added, lease != NULL) && lease) {
        lease->is_full = true;
        pn_free(added);
        return PENNON_OK;
    }
    const size_t at = first_after(file, offset);
    block **list = blocks_in(&file->blocks);
    memmove(list + at + 1, list + at, (count_in(&file->blocks) - at) * sizeof(block *));
    list[at] = blocks_in(&mine->blocks)[count_in(&mine->blocks)] = added;
    file->blocks.size += sizeof(block *);
    mine->blocks.size += sizeof(block *);
    add_to_lease(cache, lease, added);
    return PENNON_OK;
}

/* It ends early where a lease has no more room. */
static pennon_status add_request(claims *mine, cached_file *file, uint64_t offset, uint64_t end,
                                 pennon_error *error) {
    const size_t first = count_in(&mine->blocks);
    for (size_t at = first; offset < end; offset += PN_RANGE_BLOCK, at++) {
        PN_TRY(add_block(mine, file, offset, pn_min(end, offset + PN_RANGE_BLOCK), error));
        if (count_in(&mine->blocks) == at) break;
        block **added = blocks_in(&mine->blocks) + at;
        if (at == first) {
            PN_TRY(pn_buffer_append(&mine->requests, &first, sizeof first, error));
        } else if (lease_of(mine->object)) {
            (added[0]->before = added[-1])->after = added[0];
            pin(mine->cache, added[-1]);
        }
    }
    return PENNON_OK;
}

/* Adds blocks for the parts of a range that none covers. */
static pennon_status claim(claims *mine, cached_file *file, uint64_t offset, uint64_t end,
                           pennon_error *error) {
    const size_t most =
        PN_LARGEST_REQUEST - (mine->object->on_disk.cache ? PN_LARGEST_REQUEST % PN_DISK_BLOCK : 0);
    while (offset < end) {
        const size_t at = first_after(file, offset);
        block *next = at < count_in(&file->blocks) ? blocks_in(&file->blocks)[at] : NULL;
        if (next && next->offset <= offset) {
            add_to_lease(mine->cache, lease_of(mine->object), next);
            offset = next->end;
            continue;
        }
        const uint64_t until = pn_min(pn_min(end, offset + most), next ? next->offset : end);
        PN_TRY(add_request(mine, file, offset, until, error));
        offset = until;
    }
    return PENNON_OK;
}

static int by_offset(const void *a, const void *b) {
    uint64_t first = ((const pn_read *)a)->offset, second = ((const pn_read *)b)->offset;
    return (first > second) - (first < second);
}

/* Joins sorted ranges, in place, that are at most `gap` apart. Returns how many are left. */
static size_t join(pn_read *ranges, size_t count, size_t gap) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        pn_read *last = kept ? &ranges[kept - 1] : NULL;
        if (!last || ranges[i].offset > last->offset + last->size + gap) {
            ranges[kept++] = ranges[i];
        } else {
            last->size = pn_max(last->size, ranges[i].offset + ranges[i].size - last->offset);
        }
    }
    return kept;
}

/* Turns ranges into the requests that would bring what the disk cache lacks of them. */
static size_t plan_requests(pn_object *object, pn_read *ranges, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (ranges[i].size) ranges[kept++] = pn_object_widen(object, ranges[i]);
    }
    qsort(ranges, kept, sizeof *ranges, by_offset);
    count = join(ranges, kept, 0);
    kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (!pn_disk_entry_has(&object->on_disk, ranges[i].offset, ranges[i].size))
            ranges[kept++] = ranges[i];
    }
    return join(ranges, kept, object->backend->gap);
}

static void settle(const claims *mine, block *item, bool is_ready) {
    pn_range_cache *cache = mine->cache;
    pthread_mutex_lock(&cache->lock);
    if (!is_ready) unlist(cache, item);
    item->state = is_ready ? READY : FAILED;
    pthread_cond_broadcast(&cache->block_settled);
    pthread_mutex_unlock(&cache->lock);
}

/* A disk that fills up costs only the prefetch. */
static void stop_spilling(const claims *mine) {
    lease_of(mine->object)->is_full = true;
    pthread_mutex_lock(&mine->cache->lock);
    mine->cache->spill.limit = 0;
    pthread_mutex_unlock(&mine->cache->lock);
}

static pennon_status fetch_blocks(const claims *mine, block **blocks, size_t count,
                                  pennon_error *error) {
    const uint64_t offset = blocks[0]->offset;
    pn_range_request request = {mine->object, offset, blocks[count - 1]->end - offset,
                                &mine->cache->spill, .memory = mine->cache->context->memory};
    for (size_t i = 0; i < count; i++) {
        block *item = blocks[i];
        if (!item->is_spilled) PN_TRY(pn_buffer_reset(&item->bytes, size_of(item), error));
        request.blocks[i].into = item->bytes.data;
        request.blocks[i].position = item->position;
    }
    PN_TRY(pn_range_request_send(&request, error));
    if (request.has_spill_failed) stop_spilling(mine);
    for (size_t i = 0; i < count; i++)
        settle(mine, blocks[i], !request.has_spill_failed || !blocks[i]->is_spilled);
    pn_range_request_keep(&request);
    return PENNON_OK;
}

static pennon_status run_request(void *user, size_t index, pennon_error *error) {
    const claims *mine = user;
    const size_t *first = (const size_t *)mine->requests.data + index;
    const bool is_last = (index + 1) * sizeof *first == mine->requests.size;
    return fetch_blocks(mine, blocks_in(&mine->blocks) + *first,
                        (is_last ? count_in(&mine->blocks) : first[1]) - *first, error);
}

static pennon_status claim_all(claims *mine, const pn_read *requests, size_t count,
                               pennon_error *error) {
    cached_file *file = file_of(mine->cache, mine->object);
    if (!file) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++)
        PN_TRY(claim(mine, file, requests[i].offset, requests[i].offset + requests[i].size, error));
    return PENNON_OK;
}

static pennon_status fetch_all(claims *mine, const pn_read *requests, size_t count,
                               pennon_error *error) {
    pn_range_cache *cache = mine->cache;
    cache->is_warm = false;
    pthread_mutex_lock(&cache->lock);
    pennon_status status = claim_all(mine, requests, count, error);
    pthread_mutex_unlock(&cache->lock);
    count = count_in(&mine->blocks);
    if (count == 0) return status;
    if (status == PENNON_OK)
        status = pn_parallel_for(cache->context->waiting_pool, mine->requests.size / sizeof(size_t),
                                 run_request, mine, error);
    for (size_t i = 0; i < count; i++) {
        if (blocks_in(&mine->blocks)[i]->state == FETCHING)
            settle(mine, blocks_in(&mine->blocks)[i], false);
    }
    pthread_mutex_lock(&cache->lock);
    for (size_t i = 0; i < count; i++) unpin(cache, blocks_in(&mine->blocks)[i], true);
    pthread_mutex_unlock(&cache->lock);
    return status;
}

pennon_status pn_range_cache_load(pn_range_cache *cache, pn_object *object, const pn_read *ranges,
                                  size_t count, pennon_error *error) {
    pn_buffer requests = {0};
    PN_TRY(pn_buffer_append(&requests, ranges, count * sizeof *ranges, error));
    count = plan_requests(object, (pn_read *)requests.data, count);
    claims mine = {.cache = cache, .object = object};
    pennon_status status =
        count ? fetch_all(&mine, (const pn_read *)requests.data, count, error) : PENNON_OK;
    pn_buffer_release(&mine.blocks);
    pn_buffer_release(&mine.requests);
    pn_buffer_release(&requests);
    return status;
}

/* Called with the lock, which it drops meanwhile. The block is pinned. */
static pennon_status copy_out(pn_range_cache *cache, block *held, pn_read *read,
                              pennon_error *error) {
    while (held->state == FETCHING) pn_wait(&cache->block_settled, &cache->lock);
    if (held->state == FAILED) return PENNON_OK;
    pthread_mutex_unlock(&cache->lock);
    const size_t skip = read->offset - held->offset,
                 size = pn_min(read->size, held->end - read->offset);
    pennon_status status = PENNON_OK;
    if (held->is_spilled) {
        status = pn_spill_read(&cache->spill, held->position + skip, size, read->into, error);
    } else {
        memcpy(read->into, held->bytes.data + skip, size);
    }
    *read = pn_read_after(*read, size);
    pthread_mutex_lock(&cache->lock);
    if (read->offset == held->end && held->after) {
        held->after->before = NULL;
        held->after = NULL;
        held->pins--;
    }
    return status;
}

pennon_status pn_range_cache_read(pn_range_cache *cache, pn_object *object, pn_read *read,
                                  pennon_error *error) {
    if (cache->is_warm) return PENNON_OK; /* it is empty */
    pennon_status status = PENNON_OK;
    pthread_mutex_lock(&cache->lock);
    const cached_file *file = file_of(cache, object);
    for (block *held; status == PENNON_OK && read->size && (held = block_at(file, read->offset));) {
        add_to_lease(cache, lease_of(object), held);
        pin(cache, held);
        status = copy_out(cache, held, read, error);
        unpin(cache, held, true);
    }
    pthread_mutex_unlock(&cache->lock);
    return status;
}

bool pn_range_cache_has(pn_range_cache *cache, pn_object *object, pn_read range) {
    const uint64_t end = range.offset + range.size;
    pthread_mutex_lock(&cache->lock);
    const cached_file *file = file_of(cache, object);
    for (block *held; range.offset < end && (held = block_at(file, range.offset));
         range.offset = held->end)
        add_to_lease(cache, lease_of(object), held);
    pthread_mutex_unlock(&cache->lock);
    return range.offset >= end;
}
