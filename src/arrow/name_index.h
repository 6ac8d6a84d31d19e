/* Finding many children of a struct by name, each in constant time. */
#ifndef PN_ARROW_NAME_INDEX_H
#define PN_ARROW_NAME_INDEX_H

#include "arrow/type.h"

/* Starts as {type}, or with an arena, which spares it the release. */
typedef struct pn_name_index {
    const pn_type *type;
    pn_arena *arena;
    size_t searches; /* it searches the children in turn at first, and while it has no memory */
    size_t mask;
    uint32_t *slots; /* 1 + a child's position, or 0 */
} pn_name_index;

/* As pn_child_named(). A `guess` of SIZE_MAX gives the first child of that name. */
size_t pn_name_index_find(pn_name_index *index, const char *name, size_t guess);
void pn_name_index_release(pn_name_index *index);

#endif
