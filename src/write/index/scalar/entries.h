/* The rows of a build, sorted by their values, or by the items of their lists. */
#ifndef PN_WRITE_INDEX_SCALAR_ENTRIES_H
#define PN_WRITE_INDEX_SCALAR_ENTRIES_H

#include "compute/sort_keys.h"
#include "compute/sorter.h"
#include "write/index/builder.h"

/* Each pair's number is the name of a row. */
typedef struct pn_index_entries {
    const pn_type *type; /* of the keys */
    pn_sorter *keyed;
    pn_sorter *null_keys, *null_lists; /* in the order of their rows */
    _Atomic uint64_t count;            /* of the first two together */
} pn_index_entries;

#define PN_KEY_COLUMN "a number, a boolean, a time, text or binary"

static inline bool pn_is_key_column(const pn_field *field) { return pn_has_sort_key(&field->type); }

/* Reads all rows, and starts the progress's stage for draining them. The caller releases *out, also
 * after a failure. */
PN_STATUS pn_index_entries_read(const pn_index_build *build, pn_index_entries *out,
                                pennon_error *error);
void pn_index_entries_release(pn_index_entries *entries);

/* Appends the values of a range of keyed pairs. */
PN_STATUS pn_index_entries_decode(const pn_index_entries *entries, const pn_sort_batch *sorted,
                                  pn_rows pairs, pn_array *to, pennon_error *error);

#endif
