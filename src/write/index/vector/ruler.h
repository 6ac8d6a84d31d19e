/* Distances between the rows of a partition, from their SQ codes. With a and b the codes of two
 * rows, each less 128, and z the number that code 128 stands for, all in steps:
 *
 *   l2    |a|^2 + |b|^2 - 2 a.b
 *   dot   -(a + z).(b + z)
 *
 * Either is a term of each row plus the weighted sum that searches use. */
#ifndef PN_WRITE_INDEX_VECTOR_RULER_H
#define PN_WRITE_INDEX_VECTOR_RULER_H

#include "vector/codes.h"
#include "vector/quantise.h"

typedef struct pn_code_space {
    const pn_code_kernels *kernels;
    pn_codes codes;
    size_t rows;
    bool is_dot;
    double step, middle; /* the latter is z */
    float *terms;        /* of each row */
} pn_code_space;

/* The codes outlive it. */
PN_STATUS pn_code_space_init(pn_code_space *space, pn_arena *arena, pn_metric metric,
                             pn_sq_range range, pn_codes codes, size_t rows, pennon_error *error);

/* From steps to the metric's own scale. */
static inline float pn_code_space_distance(const pn_code_space *space, float measured) {
    return (float)(space->is_dot + measured * space->step * space->step);
}

/* Measures from one row at a time, for one thread. */
typedef struct pn_ruler {
    const pn_code_space *space;
    int16_t *weights; /* zeroed room for whole groups of PN_WEIGHT_GROUP */
    float term;
} pn_ruler;

void pn_ruler_place(pn_ruler *ruler, uint32_t row);
/* A pn_measure_fn of a pn_ruler. */
void pn_ruler_measure(void *user, pn_rows rows, float *out);

#endif
