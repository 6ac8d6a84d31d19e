/* Growable buffers for column data, and the memory that recycles them.
 *
 * Touching fresh pages costs more than decoding into them, so a released buffer waits in a free
 * list of its size class for the next batch. Each core has lists of its own, to which its buffers
 * return whoever releases them: overwriting lines that another core's cache holds is slow, above
 * all where the two share no cache. */
#ifndef PN_BASE_BUFFER_H
#define PN_BASE_BUFFER_H

#include <stdatomic.h>

#include "base/error.h"
#include "pennon/context.h"

/* This many bytes after a buffer's capacity may be read and written, so that kernels can move whole
 * vectors. Their content means nothing. */
enum { PN_SLACK = 64 };

typedef struct pn_memory pn_memory;

/* `allocator` may be NULL. Returns NULL when memory runs out. */
pn_memory *pn_memory_create(const pennon_allocator *allocator);
pn_memory *pn_memory_retain(pn_memory *memory);
void pn_memory_release(pn_memory *memory);
/* Buffers wait for reuse in what those in use leave of this, but always in a quarter of it. */
void pn_memory_set_limit(pn_memory *memory, size_t bytes);
/* The bytes of the buffers in use, but for those that are lent. */
size_t pn_memory_in_use(const pn_memory *memory);
/* Around work that keeps asking for blocks of ever other sizes, on many threads. The holes that
 * they left in those threads' heaps would add up, so meanwhile smaller blocks get pages of their
 * own. */
void pn_memory_begin_churn(pn_memory *memory);
void pn_memory_end_churn(pn_memory *memory);
/* Frees the buffers that wait for reuse, unless its lock is held, and returns their bytes. */
size_t pn_memory_give_way(pn_memory *memory);
/* Held across fork(). */
void pn_memory_lock(pn_memory *memory);
void pn_memory_unlock(pn_memory *memory);

/* A bound on the capacity of several buffers together. Threads may share it. */
typedef struct pn_quota {
    size_t limit;
    atomic_size_t used;
} pn_quota;

/* What a buffer's growth fails with beyond its quota, and an append to an array beyond its limit or
 * where offsets or keys would overflow. The caller tries again with fewer rows; with a single row
 * it is the final answer. */
#define pn_batch_full(error) \
    pn_unsupported(error, PENNON_REASON_ROW_SIZE, "a row is too large for one Arrow batch")

/* Starts as {0} for the plain heap, or as {.memory = m}, which the owner keeps alive. */
typedef struct pn_buffer {
    uint8_t *data; /* aligned to 64 bytes */
    size_t size;
    size_t capacity;
    pn_memory *memory;
    pn_quota *quota; /* may be NULL */
    uint8_t shelf;   /* the lists that `data` returns to */
    bool is_lent;
    /* For a buffer that one of very many threads fills. The heap keeps what is freed for the thread
     * that took it, so unless it is small it gets pages of its own. */
    bool shuns_heap;
} pn_buffer;

PN_STATUS pn_buffer_expand(pn_buffer *buffer, size_t more, pennon_error *error);

/* Makes room for `more` bytes after `size`. Afterwards `data` is not NULL. */
static inline PN_STATUS pn_buffer_reserve(pn_buffer *buffer, size_t more, pennon_error *error) {
    if (buffer->data && more <= buffer->capacity - buffer->size) return PENNON_OK;
    return pn_buffer_expand(buffer, more, error);
}

/* Keeps the bytes below both sizes; those added are not initialised. */
static inline PN_STATUS pn_buffer_resize(pn_buffer *buffer, size_t size, pennon_error *error) {
    PN_TRY(pn_buffer_reserve(buffer, size - pn_min(size, buffer->size), error));
    buffer->size = size;
    return PENNON_OK;
}

/* For scratch space: as pn_buffer_resize(), but keeps nothing. */
static inline PN_STATUS pn_buffer_reset(pn_buffer *buffer, size_t size, pennon_error *error) {
    buffer->size = 0;
    return pn_buffer_resize(buffer, size, error);
}

static inline PN_STATUS pn_buffer_append(pn_buffer *buffer, const void *bytes, size_t size,
                                         pennon_error *error) {
    PN_TRY(pn_buffer_reserve(buffer, size, error));
    pn_copy(buffer->data + buffer->size, bytes, size);
    buffer->size += size;
    return PENNON_OK;
}

PN_STATUS pn_buffer_append_zeros(pn_buffer *buffer, size_t size, pennon_error *error);

static inline uint8_t *pn_buffer_end(const pn_buffer *buffer) {
    return buffer->data + buffer->size;
}

static inline pn_bytes pn_buffer_bytes(const pn_buffer *buffer) {
    return (pn_bytes){buffer->data, buffer->size};
}

/* Moves the buffer to another quota, or with NULL to none, whether or not it fits. */
void pn_buffer_set_quota(pn_buffer *buffer, pn_quota *quota);

/* For a buffer that a consumer is given. It keeps its memory alive until it is released. */
void pn_buffer_lend(pn_buffer *buffer);

/* Leaves the buffer empty and usable. */
void pn_buffer_release(pn_buffer *buffer);

#endif
