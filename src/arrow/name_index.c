#include "arrow/name_index.h"

#include "arrow/convert.h"
#include "base/hash.h"

enum { FEWEST_INDEXED = 32, SEARCHES_BEFORE_INDEX = 8 };

static uint32_t *slot_of(const pn_name_index *index, const char *name) {
    for (size_t at = pn_hash(name, strlen(name), 0);; at++) {
        uint32_t *slot = &index->slots[at & index->mask];
        if (!*slot || strcmp(index->type->children[*slot - 1].name, name) == 0) return slot;
    }
}

static void build(pn_name_index *index) {
    const pn_type *type = index->type;
    index->mask = (SIZE_MAX >> __builtin_clzll(type->child_count)) * 2 + 1;
    index->slots = index->arena ? PN_NEW(index->arena, uint32_t, index->mask + 1)
                                : pn_calloc(index->mask + 1, sizeof *index->slots);
    for (size_t i = type->child_count; index->slots && i > 0; i--)
        *slot_of(index, type->children[i - 1].name) = (uint32_t)i;
}

size_t pn_name_index_find(pn_name_index *index, const char *name, size_t guess) {
    const pn_type *type = index->type;
    if (guess < type->child_count && strcmp(type->children[guess].name, name) == 0) return guess;
    if (type->child_count >= FEWEST_INDEXED && index->searches++ == SEARCHES_BEFORE_INDEX)
        build(index);
    return index->slots ? (size_t)*slot_of(index, name) - 1 : pn_child_named(type, name, 0);
}

void pn_name_index_release(pn_name_index *index) {
    if (!index->arena) pn_free(index->slots);
    index->slots = NULL;
}
