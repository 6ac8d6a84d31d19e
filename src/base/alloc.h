/* Heap memory for metadata. Column data lives in buffers instead (base/buffer.h). */
#ifndef PN_BASE_ALLOC_H
#define PN_BASE_ALLOC_H

#include <stdatomic.h>

#include "base/common.h"

/* As their namesakes, but a size of 0 still gives a block, so NULL always means failure. */
void *pn_malloc(size_t size);
void *pn_calloc(size_t count, size_t size);
void *pn_realloc(void *block, size_t size);
void *pn_aligned_alloc(size_t alignment, size_t size);
void pn_free(void *block);
char *pn_strdup(const char *text);

/* Aligned to a page, and back with the system as soon as it is freed. */
void *pn_pages_alloc(size_t size);
void pn_pages_free(void *block, size_t size);

/* Sets what is called when one of those fails, with the bytes that it wanted. It is tried again for
 * as long as that says that it has freed something. */
void pn_on_shortage(bool (*give_way)(size_t bytes));

/* An arena holds things that die together. It starts as {0}, or with `next` and `room` as
 * aligned memory of the caller's to use first, and is for one thread at a time. */
typedef struct pn_arena {
    struct pn_arena_block *blocks;
    uint8_t *next;
    size_t room;
    size_t size; /* taken from the heap so far */
} pn_arena;

/* Zeroed, and aligned for any type. All of these return NULL when memory runs out. */
void *pn_arena_alloc(pn_arena *arena, size_t count, size_t size);
#define PN_NEW(arena, type, count) ((type *)pn_arena_alloc(arena, count, sizeof(type)))
/* The copy is followed by a NUL. */
char *pn_arena_copy(pn_arena *arena, const void *bytes, size_t size);
char *pn_arena_strdup(pn_arena *arena, const char *text);
PN_PRINTF(2, 3) char *pn_arena_format(pn_arena *arena, const char *format, ...);
/* Leaves the arena empty and usable. */
void pn_arena_release(pn_arena *arena);

/* A reference count. */
typedef atomic_size_t pn_refs;

static inline void pn_refs_add(pn_refs *refs) {
    atomic_fetch_add_explicit(refs, 1, memory_order_relaxed);
}

/* True when the last reference went. */
static inline bool pn_refs_drop(pn_refs *refs) {
    return atomic_fetch_sub_explicit(refs, 1, memory_order_acq_rel) == 1;
}

#endif
