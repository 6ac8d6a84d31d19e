/* The k nearest of the rows offered: by distance, then by row id. */
#ifndef PN_VECTOR_TOP_K_H
#define PN_VECTOR_TOP_K_H

#include <math.h>

#include "base/error.h"

typedef struct pn_neighbour {
    float distance; /* never NaN */
    uint64_t row_id;
    uint64_t address; /* carried along: fragment id << 32 | physical row */
} pn_neighbour;

/* Starts as {.k = k}. Its memory follows the rows kept, so k may be of any size. */
typedef struct pn_top_k {
    uint64_t k;
    size_t count;
    size_t capacity;
    pn_neighbour *rows; /* once there are k, a heap with the farthest first */
} pn_top_k;

/* Only a row at this distance or less can enter. */
static inline float pn_top_k_bound(const pn_top_k *top) {
    return top->count && top->count == top->k ? top->rows[0].distance : INFINITY;
}

PN_STATUS pn_top_k_offer(pn_top_k *top, pn_neighbour row, pennon_error *error);

/* Orders `rows` nearest first. Nothing may be offered afterwards. */
void pn_top_k_sort(pn_top_k *top);

/* Leaves it empty and usable. */
void pn_top_k_release(pn_top_k *top);

#endif
