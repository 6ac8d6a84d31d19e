/* A place is a physical row: its fragment's position in the table << 32 | its own in the fragment.
 * So places sort in table order, and can be cached without their snapshot. */
#ifndef PN_INDEX_VECTOR_PLACES_H
#define PN_INDEX_VECTOR_PLACES_H

#include "table/snapshot.h"

#define PN_NO_PLACE UINT64_MAX

static inline uint64_t pn_place_of(const pn_snapshot *snapshot, pn_address address) {
    if (!address.fragment) return PN_NO_PLACE;
    return (uint64_t)(address.fragment - snapshot->fragments) << 32 | address.row;
}

static inline const pn_fragment *pn_place_fragment(const pn_snapshot *snapshot, uint64_t place) {
    return &snapshot->fragments[place >> 32];
}

typedef struct pn_place_set {
    const uint64_t *starts; /* for each fragment, the bit of its first row */
    const uint8_t *bits;
} pn_place_set;

/* NULL is the set of all places. */
PN_INLINE bool pn_place_set_has(const pn_place_set *set, uint64_t place) {
    if (place == PN_NO_PLACE) return false;
    return !set || pn_bit(set->bits, set->starts[place >> 32] + (uint32_t)place);
}

#endif
