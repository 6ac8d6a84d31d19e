/* Arrays that are needed more than once. Beyond a bound on memory they wait in a temporary file,
 * all but their dictionaries. */
#ifndef PN_WRITE_CHANGE_SPOOL_H
#define PN_WRITE_CHANGE_SPOOL_H

#include "arrow/array.h"
#include "runtime/spill.h"

/* It starts with its first two members, and the rest zero. */
typedef struct pn_spool {
    pn_memory *memory;
    size_t room; /* the bytes that it may still keep in memory */
    size_t count;
    pn_buffer entries;
    pn_spill spill;
    pn_array loaded;
} pn_spool;

/* Takes the array, also when it fails. */
PN_STATUS pn_spool_add(pn_spool *spool, pn_array *array, pennon_error *error);
/* *out lasts until the next call. */
PN_STATUS pn_spool_get(pn_spool *spool, size_t index, const pn_array **out, pennon_error *error);
size_t pn_spool_length(const pn_spool *spool, size_t index);
void pn_spool_release(pn_spool *spool);

#endif
