/* A context owns what reads share: the thread pool, the memory budget and the metadata cache.
 * Most programs use the default one, by passing NULL. Contexts stay usable in a forked child. */
#ifndef PENNON_CONTEXT_H
#define PENNON_CONTEXT_H

#include "pennon/status.h"

PENNON_BEGIN_DECLS

typedef struct pennon_context pennon_context;

/* Where the buffers of batches come from. Both functions are called from any thread, until the
 * context is closed and the last batch is released. */
typedef struct pennon_allocator {
    void *(*allocate)(void *user, size_t size); /* aligned to 64 bytes; NULL on failure */
    void (*release)(void *user, void *block, size_t size);
    void *user;
} pennon_allocator;

typedef struct pennon_context_options {
    uint64_t struct_size;
    /* How many threads work on a read, the consuming one included. 0: the cores available. */
    uint64_t threads;
    /* What its reads may hold together: batches decoded ahead of their consumers, fetched ranges,
     * and their own state. Batches that a consumer holds do not count. 0: 96 MiB, or 12 MiB a
     * thread, but at most an eighth of the memory that the process may use. */
    uint64_t memory_bytes;
    /* Bounds parsed metadata (footers, chunk tables, dictionaries, deletions), and separately the
     * parts of indexes that reads have loaded. 0: 128 MiB and 2 GiB, but at most a sixteenth and a
     * quarter of that memory. */
    uint64_t cache_bytes;
    const pennon_allocator *allocator; /* copied */
    /* A local folder in which to keep what is read from object stores, for this process and others
     * of the same user. It is made if need be. NULL or "": none. */
    const char *disk_cache;
    uint64_t disk_cache_bytes; /* 0: 10 GiB */
} pennon_context_options;
#define PENNON_CONTEXT_OPTIONS_INIT \
    { .struct_size = sizeof(pennon_context_options) }

PENNON_API PENNON_NODISCARD pennon_status pennon_context_create(
    const pennon_context_options *options, pennon_context **out, pennon_error *error);
PENNON_API void pennon_context_close(pennon_context *context);

/* Frees what a context of your own keeps for reuse: released buffers and both caches. Reads may go
 * on meanwhile. */
PENNON_API void pennon_context_trim(pennon_context *context);

/* Changes the default context. A zero field keeps its present value, and a `disk_cache` of ""
 * turns that off. An allocator cannot be set. Datasets that are already open follow the change from
 * their next read. */
PENNON_API PENNON_NODISCARD pennon_status pennon_configure(const pennon_context_options *options,
                                                           pennon_error *error);

/* Lets Ctrl-C, or the end of a task, stop any call that waits for a server: an open, a listing, a
 * plan, a read. While the calling thread waits, from now on, `check` is called on it between
 * attempts and at least once a second. Anything but 0 makes the call fail with PENNON_CANCELLED,
 * and should be repeated until that call has returned. NULL removes the thread's check. */
typedef int (*pennon_interrupt_fn)(void *user);
PENNON_API void pennon_set_interrupt_check(pennon_interrupt_fn check, void *user);

PENNON_END_DECLS

#endif
