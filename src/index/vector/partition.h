/* The rows of one partition of a vector index, arranged for searching. Threads share it. */
#ifndef PN_INDEX_VECTOR_PARTITION_H
#define PN_INDEX_VECTOR_PARTITION_H

#include "index/vector/graph.h"
#include "index/vector/model.h"
#include "index/vector/places.h"
#include "vector/codes.h"

/* A segment that is in use. What it points to outlives it. */
typedef struct pn_vector_segment {
    const pn_snapshot *snapshot;
    const pn_index_list *list;
    const pn_segment *segment;
    const pn_vector_model *model;
} pn_vector_segment;

typedef struct pn_partition {
    pn_cached cached;
    size_t number;
    size_t rows, live_rows;
    pn_buffer places; /* PN_NO_PLACE where the segment no longer answers for the row */
    pn_buffer codes;  /* see pn_codes_of() */
    /* A float for each row of whole blocks, where estimate.c needs one. */
    pn_buffer biases, scales, errors, fine_biases, fine_scales;
    pn_buffer extra; /* RQ: the extra bits, as they are stored */
    pn_graph graph;  /* it has no levels if there is none to walk */
} pn_partition;

/* Through the cache. */
PN_STATUS pn_partition_load(const pn_vector_segment *source, size_t number, pn_workspace *work,
                            pn_partition **out, pennon_error *error);
void pn_partition_release(pn_partition *partition);

/* How a model's partitions hold their codes. A walk through a graph wants each row in one place. */
static inline pn_codes pn_codes_of(const pn_vector_model *model, const uint8_t *data) {
    bool is_pq = model->coding == PN_CODING_PQ, is_rq = model->coding == PN_CODING_RQ;
    return (pn_codes){data, model->code_width, .in_blocks = (is_pq || is_rq) && !model->has_graph,
                      .are_nibbles = is_rq || (is_pq && model->bits == 4)};
}

static inline const uint64_t *pn_partition_places(const pn_partition *partition) {
    return (const uint64_t *)partition->places.data;
}

#endif
