/* The field numbers of the messages that describe a vector index. */
#ifndef PN_INDEX_VECTOR_MESSAGES_H
#define PN_INDEX_VECTOR_MESSAGES_H

/* A matrix. Its types are 0 bfloat16, 1 float16, 2 float32, 3 float64 and 4 uint8. */
enum { PN_TENSOR_TYPE = 1, PN_TENSOR_SHAPE = 2, PN_TENSOR_DATA = 3 };

/* The partitions of a file. The centroids are a matrix. */
enum { PN_IVF_FIRST_ROWS = 2, PN_IVF_ROW_COUNTS = 3, PN_IVF_CENTROIDS = 4 };

/* The details in a manifest's entry, with one of the last four. Metrics are numbered as ours are.
 */
enum {
    PN_VECTOR_DETAILS_METRIC = 1,
    PN_VECTOR_DETAILS_PARTITION_SIZE = 2,
    PN_VECTOR_DETAILS_HNSW = 3,
    PN_VECTOR_DETAILS_PQ = 4,
    PN_VECTOR_DETAILS_SQ = 5,
    PN_VECTOR_DETAILS_RQ = 6,
    PN_VECTOR_DETAILS_FLAT = 8
};
enum { PN_HNSW_DETAILS_LINKS = 1, PN_HNSW_DETAILS_BEAM_WIDTH = 2, PN_HNSW_DETAILS_LEVELS = 3 };
enum { PN_CODING_DETAILS_BITS = 1, PN_PQ_DETAILS_SLICES = 2 };

#endif
