/* Gathering the parts of a schema that a read needs, so that only their leaves are read. */
#ifndef PN_COMPUTE_PRUNE_H
#define PN_COMPUTE_PRUNE_H

#include "table/column_path.h"

typedef struct pn_needs {
    pn_arena *arena;
    size_t count;
    struct pn_need *columns; /* in the order of their first mention */
    size_t latest;           /* which of those the last call was about */
    size_t mask;
    struct pn_need **by_field; /* a hash table of them */
} pn_needs;

/* Makes room for `most` calls of pn_needs_add(). */
PN_STATUS pn_needs_init(pn_needs *needs, pn_arena *arena, size_t most, pennon_error *error);

/* Adds what `shape` takes from the field at the end of `path`; all of it if `shape` is NULL. */
PN_STATUS pn_needs_add(pn_needs *needs, const pn_column_path *path, const pn_type *shape,
                       pennon_error *error);

/* Sets the children of a struct to the needed columns, without the fields that are not needed. */
PN_STATUS pn_needs_prune(const pn_needs *needs, pn_type *out, pennon_error *error);

#endif
