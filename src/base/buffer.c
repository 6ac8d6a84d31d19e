#include "base/buffer.h"

#include <pthread.h>

#include "base/alloc.h"
#include "base/cpu.h"
#include "base/poison.h"

/* Small capacities are powers of two, so that the thousands of buffers of a wide batch suit the
 * next one too, which has a few rows more or less. Larger ones come in four steps per power of two,
 * so at most a fifth of one is wasted. */
enum { ALIGNMENT = 64, SMALLEST_LOG2 = 8, STEPPED_LOG2 = 15, LARGEST_LOG2 = 38, STEPS = 4 };
enum { FIRST_STEPPED = STEPPED_LOG2 - SMALLEST_LOG2 };
enum { CLASS_COUNT = FIRST_STEPPED + (LARGEST_LOG2 - STEPPED_LOG2) * STEPS + 1 };
enum { LEAST_SUBSTITUTED = 64 << 10 };
enum { SHELVES = 64 }; /* one for each core, which more cores than this share */

typedef struct idle_block {
    struct idle_block *next;
} idle_block;

struct pn_memory {
    pn_refs refs;
    pennon_allocator allocator;
    pthread_mutex_t lock;
    atomic_size_t limit, in_use, lent, churners;
    size_t idle_bytes;
    idle_block *idle[SHELVES][CLASS_COUNT]; /* the latest first: it is likeliest to be in cache */
    uint64_t stocked[CLASS_COUNT];          /* a bit for each shelf that has a block */
    uint64_t last_use[CLASS_COUNT];
    uint64_t clock;
};

static size_t class_of(size_t capacity) {
    if (capacity <= (size_t)1 << SMALLEST_LOG2) return 0;
    size_t log2 = 63 - (size_t)__builtin_clzll(capacity - 1);
    if (log2 < STEPPED_LOG2) return log2 + 1 - SMALLEST_LOG2;
    return FIRST_STEPPED + (log2 - STEPPED_LOG2) * STEPS + ((capacity - 1) >> (log2 - 2)) % STEPS +
           1;
}

static size_t class_capacity(size_t class) {
    if (class < FIRST_STEPPED) return (size_t)1 << (SMALLEST_LOG2 + class);
    const size_t step = class - FIRST_STEPPED;
    return (STEPS + step % STEPS) << (STEPPED_LOG2 - 2 + step / STEPS);
}

static size_t block_size(const pn_buffer *buffer) {
    return buffer->data ? class_capacity(class_of(buffer->capacity)) : 0;
}

/* A block's preceding byte is its distance from where the heap's allocation starts, or ON_PAGES.
 * It is aligned by hand: posix_memalign() of glibc before 2.38 cannot reuse the hole that a block
 * of the same size left, so its heap keeps growing. */
enum { ON_PAGES = 0, EXTRA_BYTES = ALIGNMENT + PN_SLACK };

/* Holes in the heap make a long stream grow. But a consumer that holds more than can wait for reuse
 * gives it all back at once, and only the heap then saves the next result from fresh pages. */
static bool takes_pages(const pn_buffer *buffer, size_t capacity) {
    const pn_memory *memory = buffer->memory;
    size_t least = memory && memory->churners ? 256 << 10 : 1 << 20;
    if (memory && memory->lent > memory->limit) least = 2 << 20;
    return capacity >= (buffer->shuns_heap ? 32 << 10 : least) && !PN_HAS_ASAN;
}

static void *new_block(const pn_buffer *buffer, size_t capacity) {
    const pn_memory *memory = buffer->memory;
    if (memory && memory->allocator.allocate)
        return memory->allocator.allocate(memory->allocator.user, capacity + PN_SLACK);
    const bool is_paged = takes_pages(buffer, capacity);
    uint8_t *start = (is_paged ? pn_pages_alloc : pn_malloc)(capacity + EXTRA_BYTES);
    if (!start) return NULL;
    const size_t lead = ALIGNMENT - (uintptr_t)start % ALIGNMENT;
    start[lead - 1] = is_paged ? ON_PAGES : (uint8_t)lead;
    pn_poison(start, lead);
    return start + lead;
}

static void free_block(pn_memory *memory, uint8_t *block, size_t capacity) {
    if (memory && memory->allocator.release) {
        memory->allocator.release(memory->allocator.user, block, capacity + PN_SLACK);
        return;
    }
    pn_unpoison(block - 1, 1);
    if (block[-1] == ON_PAGES) {
        pn_pages_free(block - ALIGNMENT, capacity + EXTRA_BYTES);
    } else {
        pn_free(block - block[-1]);
    }
}

/* From that shelf, or else from another, which still beats fresh pages. */
static void *pop_idle(pn_memory *memory, size_t shelf, size_t class) {
    if (!memory->stocked[class]) return NULL;
    if (!(memory->stocked[class] >> shelf & 1))
        shelf = (size_t)__builtin_ctzll(memory->stocked[class]);
    idle_block *block = memory->idle[shelf][class];
    pn_unpoison(block, class_capacity(class) + PN_SLACK);
    memory->idle[shelf][class] = block->next;
    if (!block->next) memory->stocked[class] &= ~(1ULL << shelf);
    memory->idle_bytes -= class_capacity(class);
    return block;
}

/* Of those that have idle blocks and were last asked for before `time`; or CLASS_COUNT. */
static size_t stalest_class(const pn_memory *memory, uint64_t time) {
    size_t stalest = CLASS_COUNT;
    for (size_t class = 0; class < CLASS_COUNT; class ++) {
        if (!memory->stocked[class] || memory->last_use[class] >= time) continue;
        time = memory->last_use[class];
        stalest = class;
    }
    return stalest;
}

/* Frees blocks of the classes asked for least recently, so that one workload's leftovers do not
 * crowd out the next one's. Called with the lock, which it drops while it frees. */
static void free_stale(pn_memory *memory, size_t kept, uint64_t time) {
    while (memory->idle_bytes > kept) {
        const size_t stalest = stalest_class(memory, time);
        if (stalest == CLASS_COUNT) return;
        void *block = pop_idle(memory, 0, stalest);
        pn_memory_unlock(memory);
        free_block(memory, block, class_capacity(stalest));
        pn_memory_lock(memory);
    }
}

static void free_idle(pn_memory *memory, size_t kept) { free_stale(memory, kept, UINT64_MAX); }

static size_t idle_limit(const pn_memory *memory) {
    const size_t limit = memory->limit;
    return limit - pn_min(memory->in_use, limit - limit / 4);
}

/* A new block takes the place of idle ones of a size that has gone out of use, unless few are idle.
 * A size that was asked for lately is likely to be wanted for the next batch. */
static void make_way(pn_memory *memory, size_t capacity) {
    enum { RECENT_REQUESTS = 256 };
    const size_t rest = memory->idle_bytes - pn_min(capacity, memory->idle_bytes);
    free_stale(memory, pn_max(rest, memory->limit / 4),
               memory->clock - pn_min(memory->clock, RECENT_REQUESTS));
    free_idle(memory, idle_limit(memory));
}

/* Where a new block would only crowd out others, a somewhat larger one that waits serves instead.
 * Called with the lock. */
static size_t class_to_reuse(const pn_memory *memory, size_t class) {
    if (class_capacity(class) < LEAST_SUBSTITUTED || memory->idle_bytes < memory->limit / 8)
        return class;
    for (size_t larger = class; larger < pn_min(class + STEPS, CLASS_COUNT); larger++) {
        if (memory->stocked[larger]) return larger;
    }
    return class;
}

/* *class may grow, unless a quota counts it. */
static void *take_block(const pn_buffer *buffer, size_t shelf, size_t *class) {
    pn_memory *memory = buffer->memory;
    void *block = NULL;
    if (memory) {
        pn_memory_lock(memory);
        if (!buffer->quota && !PN_HAS_ASAN) *class = class_to_reuse(memory, *class);
        memory->last_use[*class] = ++memory->clock;
        block = pop_idle(memory, shelf, *class);
        if (!block) make_way(memory, class_capacity(*class));
        pn_memory_unlock(memory);
    }
    if (!block) block = new_block(buffer, class_capacity(*class));
    if (block && memory) memory->in_use += class_capacity(*class);
    return block;
}

/* A block beyond the limit takes no lock. Batches that outlive their context rely on that in a
 * forked child, since only the locks of open contexts are taken around fork(). */
static void give_back(const pn_buffer *buffer) {
    pn_memory *memory = buffer->memory;
    const size_t class = class_of(buffer->capacity), capacity = class_capacity(class);
    pn_unpoison(buffer->data, capacity + PN_SLACK);
    if (memory) *(buffer->is_lent ? &memory->lent : &memory->in_use) -= capacity;
    if (buffer->quota) buffer->quota->used -= capacity;
    if (!memory || capacity > memory->limit) {
        free_block(memory, buffer->data, capacity);
        return;
    }
    idle_block *block = (idle_block *)buffer->data;
    pn_memory_lock(memory);
    block->next = memory->idle[buffer->shelf][class];
    memory->idle[buffer->shelf][class] = block;
    memory->stocked[class] |= 1ULL << buffer->shelf;
    memory->idle_bytes += capacity;
    pn_poison(block + 1, capacity + PN_SLACK - sizeof *block);
    free_idle(memory, idle_limit(memory));
    pn_memory_unlock(memory);
}

pn_memory *pn_memory_create(const pennon_allocator *allocator) {
    pn_memory *memory = pn_calloc(1, sizeof *memory);
    if (!memory) return NULL;
    memory->refs = 1;
    if (allocator) memory->allocator = *allocator;
    pthread_mutex_init(&memory->lock, NULL);
    return memory;
}

pn_memory *pn_memory_retain(pn_memory *memory) {
    if (memory) pn_refs_add(&memory->refs);
    return memory;
}

void pn_memory_release(pn_memory *memory) {
    if (!memory || !pn_refs_drop(&memory->refs)) return;
    pn_memory_set_limit(memory, 0);
    pthread_mutex_destroy(&memory->lock);
    pn_free(memory);
}

void pn_memory_set_limit(pn_memory *memory, size_t bytes) {
    pn_memory_lock(memory);
    memory->limit = bytes;
    free_idle(memory, idle_limit(memory));
    pn_memory_unlock(memory);
}

size_t pn_memory_give_way(pn_memory *memory) {
    if (pthread_mutex_trylock(&memory->lock) != 0) return 0;
    const size_t idle = memory->idle_bytes;
    free_idle(memory, 0);
    pn_memory_unlock(memory);
    return idle;
}

size_t pn_memory_in_use(const pn_memory *memory) { return memory->in_use; }

void pn_memory_begin_churn(pn_memory *memory) { memory->churners++; }

void pn_memory_end_churn(pn_memory *memory) { memory->churners--; }

void pn_memory_lock(pn_memory *memory) { pthread_mutex_lock(&memory->lock); }

void pn_memory_unlock(pn_memory *memory) { pthread_mutex_unlock(&memory->lock); }

pennon_status pn_buffer_expand(pn_buffer *buffer, size_t more, pennon_error *error) {
    const size_t largest = (size_t)1 << LARGEST_LOG2;
    if (!pn_within(buffer->size, more, largest)) return pn_out_of_memory(error);
    size_t wanted = pn_max(buffer->size + more, pn_min(buffer->size * 2, largest));
    size_t class = class_of(wanted);
    pn_quota *quota = buffer->quota;
    if (quota && quota->used + class_capacity(class) - block_size(buffer) > quota->limit)
        return pn_batch_full(error);
    size_t shelf = buffer->memory ? pn_cpu_current() % SHELVES : 0;
    uint8_t *data = take_block(buffer, shelf, &class);
    if (!data) return pn_out_of_memory(error);
    if (quota) quota->used += class_capacity(class);
    if (buffer->data) {
        memcpy(data, buffer->data, buffer->size);
        give_back(buffer);
    }
    buffer->data = data;
    buffer->capacity = PN_HAS_ASAN ? wanted : class_capacity(class);
    pn_poison(data + buffer->capacity + PN_SLACK, class_capacity(class) - buffer->capacity);
    buffer->shelf = (uint8_t)shelf;
    return PENNON_OK;
}

pennon_status pn_buffer_append_zeros(pn_buffer *buffer, size_t size, pennon_error *error) {
    PN_TRY(pn_buffer_reserve(buffer, size, error));
    memset(pn_buffer_end(buffer), 0, size);
    buffer->size += size;
    return PENNON_OK;
}

void pn_buffer_set_quota(pn_buffer *buffer, pn_quota *quota) {
    if (buffer->data && buffer->quota) buffer->quota->used -= block_size(buffer);
    if (buffer->data && quota) quota->used += block_size(buffer);
    buffer->quota = quota;
}

void pn_buffer_lend(pn_buffer *buffer) {
    assert(!buffer->quota);
    if (!buffer->data || !buffer->memory) return;
    buffer->is_lent = true;
    pn_memory_retain(buffer->memory)->in_use -= block_size(buffer);
    buffer->memory->lent += block_size(buffer);
}

void pn_buffer_release(pn_buffer *buffer) {
    if (buffer->data) give_back(buffer);
    if (buffer->is_lent) pn_memory_release(buffer->memory);
    *buffer = (pn_buffer){.memory = buffer->memory, .quota = buffer->quota};
}
