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
    size_t rows;
    pn_buffer names; /* the id or the address that each row had */
    pn_buffer codes; /* see pn_codes_of() */
    /* A float for each row of whole blocks, where estimate.c needs one. */
    pn_buffer biases, scales, errors, fine_biases, fine_scales;
    pn_buffer extra; /* RQ: the extra bits, as they are stored */
    pn_graph graph;  /* it has no levels if there is none to walk */
} pn_partition;

/* Where a partition's rows are in one version of the table. */
typedef struct pn_places {
    pn_cached cached;
    size_t live_rows;
    uint64_t of_row[]; /* PN_NO_PLACE where the segment no longer answers for the row */
} pn_places;

typedef struct pn_placed_partition {
    pn_partition *partition;
    pn_places *places;
} pn_placed_partition;

/* For copying into a new segment, not for searching, and past the cache. The caller ends *out with
 * pn_cached_release(). */
PN_STATUS pn_partition_read(const pn_vector_segment *source, size_t number, pn_workspace *work,
                            pn_partition **out, pennon_error *error);

/* Through the cache, in which the partition outlasts commits. */
PN_STATUS pn_partition_load(const pn_vector_segment *source, size_t number, pn_workspace *work,
                            pn_placed_partition *out, pennon_error *error);
/* Accepts {0}, and leaves that. */
void pn_partition_release(pn_placed_partition *placed);

/* How a model's partitions hold their codes. A walk through a graph wants each row in one place. */
static inline pn_codes pn_codes_of(const pn_vector_model *model, const uint8_t *data) {
    bool is_pq = model->coding == PN_CODING_PQ, is_rq = model->coding == PN_CODING_RQ;
    return (pn_codes){data, model->code_width, .in_blocks = (is_pq || is_rq) && !model->has_graph,
                      .are_nibbles = is_rq || (is_pq && model->bits == 4)};
}

#endif
