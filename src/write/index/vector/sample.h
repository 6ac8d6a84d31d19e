/* Drawing the vectors that an index is trained on. */
#ifndef PN_WRITE_INDEX_VECTOR_SAMPLE_H
#define PN_WRITE_INDEX_VECTOR_SAMPLE_H

#include "vector/kmeans.h"
#include "vector/points.h"
#include "write/index/builder.h"

typedef struct pn_sample {
    pn_points points; /* may be none */
    pn_buffer values; /* of those */
    uint64_t vectors; /* about how many of the build's rows have a point */
} pn_sample;

/* Draws about `wanted` points, or all that there are. `wanted` is from 1 to the build's rows. */
PN_STATUS pn_sample_draw(const pn_index_build *build, pn_vector_space space, size_t wanted,
                         uint64_t seed, pn_sample *out, pennon_error *error);
/* Also after a failure. Accepts {0}. */
void pn_sample_release(pn_sample *sample);

#endif
