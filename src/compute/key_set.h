/* Numbering tuples of keys from 0, in the order in which they are first met.
 *
 * Keys are passed as an array for each column, as pn_keys_normalize() leaves it. */
#ifndef PN_COMPUTE_KEY_SET_H
#define PN_COMPUTE_KEY_SET_H

#include "arrow/array.h"

/* The number of a tuple that has a null, or that is not in the set. */
#define PN_NO_KEY UINT32_MAX

/* The most rows of one call. Their slots are fetched together, and stay in cache. */
enum { PN_KEY_BLOCK = 512 };

typedef struct pn_key_set {
    size_t count;
    pn_array tuples; /* a struct; row n has the number n */
    pn_buffer slots;
    uint64_t seed;
    pn_buffer filter; /* see pn_key_set_seal() */
    /* Unless `span` is 0, the filter has a bit for each of that many words from `lowest` on. */
    uint64_t lowest, span;
} pn_key_set;

/* `stored` are the table's key columns. The caller releases *set, also after a failure. */
PN_STATUS pn_key_set_init(pn_key_set *set, const pn_field *stored, size_t column_count,
                          pn_memory *memory, pennon_error *error);
/* Accepts {0}. */
void pn_key_set_release(pn_key_set *set);

/* Both write the numbers of a range of rows. Threads may find at once, while none adds. */
void pn_key_set_find(const pn_key_set *set, const pn_array *keys, pn_rows rows, uint32_t *numbers);
PN_STATUS pn_key_set_add(pn_key_set *set, const pn_array *keys, pn_rows rows, uint32_t *numbers,
                         pennon_error *error);

/* For a complete set in which most rows will not be found: gives it a filter of bits that turns
 * nearly all of those away at once. */
PN_STATUS pn_key_set_seal(pn_key_set *set, pennon_error *error);
/* Returns how many of a range of rows a sealed set has, and writes for each its place in the range
 * and its number. */
size_t pn_key_set_select(const pn_key_set *set, const pn_array *keys, pn_rows rows,
                         uint32_t *places, uint32_t *numbers);

#endif
