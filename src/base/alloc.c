#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/poison.h"
#include "pennon/status.h"

/* More than any machine has: a size computed from damaged bytes fails here, and cannot wrap. */
#define LARGEST_BLOCK ((size_t)1 << 39)

enum { ARENA_ALIGNMENT = 16, FIRST_BLOCK_SIZE = 992, LAST_BLOCK_SIZE = 64 << 10 };

static bool (*_Atomic on_shortage)(size_t bytes);

void pn_on_shortage(bool (*give_way)(size_t bytes)) { on_shortage = give_way; }

static bool ask_for_memory(size_t bytes) {
    bool (*give_way)(size_t) = on_shortage;
    return give_way && give_way(bytes);
}

void *pn_malloc(size_t size) {
    void *block = NULL;
    while (size <= LARGEST_BLOCK && !(block = malloc(pn_max(size, 1))) && ask_for_memory(size))
        continue;
    return block;
}

void *pn_calloc(size_t count, size_t size) {
    const size_t total = pn_times(count, size);
    void *block = NULL;
    while (total <= LARGEST_BLOCK && !(block = calloc(1, pn_max(total, 1))) &&
           ask_for_memory(total))
        continue;
    return block;
}

void *pn_realloc(void *block, size_t size) {
    void *moved = NULL;
    while (size <= LARGEST_BLOCK && !(moved = realloc(block, pn_max(size, 1))) &&
           ask_for_memory(size))
        continue;
    return moved;
}

void *pn_aligned_alloc(size_t alignment, size_t size) {
    void *block = NULL;
    while (size <= LARGEST_BLOCK && posix_memalign(&block, alignment, pn_max(size, 1)) != 0) {
        if (!ask_for_memory(size)) return NULL;
    }
    return block;
}

void *pn_pages_alloc(size_t size) {
    void *block;
    while ((block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) ==
           MAP_FAILED) {
        if (!ask_for_memory(size)) return NULL;
    }
#ifdef MADV_HUGEPAGE
    (void)madvise(block, size, MADV_HUGEPAGE);
#endif
    return block;
}

void pn_pages_free(void *block, size_t size) { (void)munmap(block, size); }

void pn_free(void *block) { free(block); }

void pennon_free(void *text) { pn_free(text); }

char *pn_strdup(const char *text) {
    size_t size = strlen(text) + 1;
    char *copy = pn_malloc(size);
    return copy ? memcpy(copy, text, size) : NULL;
}

struct pn_arena_block {
    struct pn_arena_block *previous;
    _Alignas(ARENA_ALIGNMENT) uint8_t bytes[];
};

static uint8_t *add_block(pn_arena *arena, size_t size) {
    struct pn_arena_block *block = pn_malloc(sizeof *block + size);
    if (!block) return NULL;
    block->previous = arena->blocks;
    arena->blocks = block;
    arena->size += size;
    return block->bytes;
}

void *pn_arena_alloc(pn_arena *arena, size_t count, size_t size) {
    size_t wanted = pn_times(count, size);
    if (wanted > LARGEST_BLOCK) return NULL;
    if (PN_HAS_ASAN) { /* in a block of its own, an overrun is seen */
        uint8_t *bytes = add_block(arena, wanted);
        return bytes ? memset(bytes, 0, wanted) : NULL;
    }
    wanted = pn_round_up(pn_max(wanted, 1), ARENA_ALIGNMENT);
    if (wanted > arena->room) {
        size_t block_size = pn_min(pn_max(arena->size, FIRST_BLOCK_SIZE), LAST_BLOCK_SIZE);
        bool alone = wanted > block_size / 2; /* so that the current block's room is not lost */
        uint8_t *bytes = add_block(arena, alone ? wanted : block_size);
        if (!bytes) return NULL;
        if (alone) return memset(bytes, 0, wanted);
        arena->next = bytes;
        arena->room = block_size;
    }
    uint8_t *bytes = arena->next;
    arena->next += wanted;
    arena->room -= wanted;
    return memset(bytes, 0, wanted);
}

char *pn_arena_copy(pn_arena *arena, const void *bytes, size_t size) {
    char *copy = size < LARGEST_BLOCK ? pn_arena_alloc(arena, size + 1, 1) : NULL;
    if (copy) pn_copy(copy, bytes, size);
    return copy;
}

char *pn_arena_strdup(pn_arena *arena, const char *text) {
    return pn_arena_copy(arena, text, strlen(text));
}

char *pn_arena_format(pn_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = size < 0 ? NULL : pn_arena_alloc(arena, (size_t)size + 1, 1);
    if (!text) return NULL;
    va_start(arguments, format);
    (void)vsnprintf(text, (size_t)size + 1, format, arguments);
    va_end(arguments);
    return text;
}

void pn_arena_release(pn_arena *arena) {
    struct pn_arena_block *block = arena->blocks;
    *arena = (pn_arena){0}; /* first, since the arena may live in one of its own blocks */
    while (block) {
        struct pn_arena_block *previous = block->previous;
        pn_free(block);
        block = previous;
    }
}
