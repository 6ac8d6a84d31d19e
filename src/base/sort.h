/* Sorting by an integer, in linear time. */
#ifndef PN_BASE_SORT_H
#define PN_BASE_SORT_H

#include "base/common.h"

typedef struct pn_keyed {
    uint64_t key;
    uint64_t item;
} pn_keyed;

/* Stable. `spare` has room for `count`, which is below 2^32. */
void pn_sort_keyed(pn_keyed *items, pn_keyed *spare, size_t count);

/* For qsort() and bsearch(). */
int pn_compare_u32(const void *a, const void *b);

/* Keys that sort as signed numbers do, and back. */
static inline uint64_t pn_key_of_signed(int64_t value) { return (uint64_t)value ^ 1ULL << 63; }
static inline int64_t pn_signed_of_key(uint64_t key) { return (int64_t)(key ^ 1ULL << 63); }

#endif
