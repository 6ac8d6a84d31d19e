/* The settings of a vector index: from a caller, and in the details of its entry. */
#ifndef PN_WRITE_INDEX_VECTOR_SETTINGS_H
#define PN_WRITE_INDEX_VECTOR_SETTINGS_H

#include "index/vector/model.h"
#include "vector/points.h"
#include "write/index/builder.h"
#include "write/index/vector/hnsw.h"

typedef struct pn_ivf_settings {
    pn_vector_space space;   /* of the column */
    uint64_t partitions;     /* 0: as many as `partition_size` asks for */
    uint64_t partition_size; /* in rows */
    uint64_t sample_rate;    /* rows to train on, for each centroid */
    uint64_t most_rounds;
    uint64_t seed;
    pn_hnsw_settings hnsw;
} pn_ivf_settings;

/* Checks the column too. Sets what is not learned of `model`, which starts as {0}. */
PN_STATUS pn_ivf_settings_read(const pn_index_build *build, pn_ivf_settings *out,
                               pn_vector_model *model, pennon_error *error);

void pn_ivf_details_put(pn_proto_writer *out, const pn_ivf_settings *settings,
                        const pn_vector_model *model);
/* The defaults stand in for what is missing there, or out of range. */
pn_hnsw_settings pn_hnsw_settings_of(pn_bytes details);

/* Lance wants centroids and words of the column's own type, if that is one of these floats. */
static inline pn_element pn_model_element(pn_element of_column) {
    return of_column == PN_ELEMENT_FLOAT16 || of_column == PN_ELEMENT_FLOAT64 ? of_column
                                                                              : PN_ELEMENT_FLOAT32;
}

#endif
