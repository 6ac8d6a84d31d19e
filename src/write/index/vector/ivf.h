/* The builders of vector indexes. Each of them can update and remap every type. */
#ifndef PN_WRITE_INDEX_VECTOR_IVF_H
#define PN_WRITE_INDEX_VECTOR_IVF_H

#include "write/index/builder.h"

extern const pn_index_builder pn_ivf_flat_builder, pn_ivf_pq_builder, pn_ivf_sq_builder,
    pn_ivf_rq_builder, pn_ivf_hnsw_flat_builder, pn_ivf_hnsw_pq_builder, pn_ivf_hnsw_sq_builder;

#endif
