/* The vector kernels take four vectors at a time: they share each load of the query, hide one
 * another's FMA latency, and are reduced together. A short last group repeats its last vector, so
 * there is one path for every vector. */
#ifndef PN_VECTOR_GROUP_H
#define PN_VECTOR_GROUP_H

#include "vector/kernels.h"

enum { PN_GROUP = 4 };
static_assert(PN_SUMS_AT_ONCE % PN_GROUP == 0, "whole groups are stored");

typedef struct pn_group {
    const uint8_t *vectors[PN_GROUP];
} pn_group;

PN_INLINE pn_group pn_group_at(const uint8_t *vectors, size_t size, size_t row, size_t count) {
    pn_group members;
    for (size_t v = 0; v < PN_GROUP; v++)
        members.vectors[v] = vectors + pn_min(row + v, count - 1) * size;
    return members;
}

#endif
