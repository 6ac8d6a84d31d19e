/* Putting one partition of a new segment together, from old segments and new rows. */
#ifndef PN_WRITE_INDEX_VECTOR_ASSEMBLE_H
#define PN_WRITE_INDEX_VECTOR_ASSEMBLE_H

#include "write/index/builder.h"
#include "write/index/vector/hnsw.h"
#include "write/index/vector/records.h"
#include "write/index/vector/shuffle.h"

/* All that a segment is made of. */
typedef struct pn_ivf_parts {
    pn_index_build *build;
    const pn_vector_model *model;
    pn_hnsw_settings hnsw;
    pn_record_layout layout;
    pn_shuffle *new_rows;
    const pn_old_segments *old; /* may be NULL */
    size_t old_count;
    pn_vector_model **old_models; /* of each of those; they code as `model` does */
} pn_ivf_parts;

/* Starts as {0}, and is released also after a failure. */
typedef struct pn_new_partition {
    size_t rows;                         /* without any, it has no arrays */
    pn_array columns[PN_RECORD_COLUMNS]; /* as they are stored, in the order of the rows' names */
    pn_new_graph graph;
} pn_new_partition;

/* With those that turn out to be stale. Assembling advances the progress by as many steps. */
uint64_t pn_partition_most_rows(const pn_ivf_parts *parts, size_t number);

/* On any thread. What grows with the rows is taken from `memory`, which may be NULL. */
PN_STATUS pn_partition_assemble(const pn_ivf_parts *parts, size_t number, pn_memory *memory,
                                pn_new_partition *out, pennon_error *error);
void pn_new_partition_release(pn_new_partition *partition);

#endif
