/* The distinct values of FIXED or BYTES arrays, in the order in which they are first met: what
 * dictionary encoding needs. Validity plays no part. */
#ifndef PN_ENCODING_DISTINCT_H
#define PN_ENCODING_DISTINCT_H

#include "arrow/array.h"

typedef struct pn_distinct {
    pn_array values;
    pn_buffer slots; /* an open-addressed table */
    size_t longest;
    uint64_t seeds[3];
} pn_distinct;

/* Leaves *set fit for pn_distinct_release() when it fails. */
PN_STATUS pn_distinct_init(pn_distinct *set, const pn_array *model, pn_memory *memory,
                           pennon_error *error);
/* Accepts {0}, and leaves that. */
void pn_distinct_release(pn_distinct *set);

/* Adds a range of `rows` of `from`, and writes the position of each among the values to `codes`. It
 * stops as soon as the set has more than `most` values. */
PN_STATUS pn_distinct_add(pn_distinct *set, const pn_array *from, pn_rows rows, size_t most,
                          uint32_t *codes, pennon_error *error);

bool pn_distinct_has(const pn_distinct *set, const pn_array *from, size_t row);

#endif
