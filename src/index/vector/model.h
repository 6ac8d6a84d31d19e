/* What one segment of a vector index knows apart from its rows: the centroids that divide them into
 * partitions, and how their vectors are coded. */
#ifndef PN_INDEX_VECTOR_MODEL_H
#define PN_INDEX_VECTOR_MODEL_H

#include "index/file.h"
#include "index/vector/rabit.h"
#include "vector/element.h"
#include "vector/metric.h"

#define PN_GRAPH_FILE "index.idx"
#define PN_CODE_FILE "auxiliary.idx"
#define PN_INDEX_KEY "lance:index"
#define PN_IVF_KEY "lance:ivf"
#define PN_CODING_KEY "storage_metadata"

typedef enum pn_coding { PN_CODING_FLAT, PN_CODING_PQ, PN_CODING_SQ, PN_CODING_RQ } pn_coding;

/* Under cosine, centroids and codes are those of vectors of length 1. */
typedef struct pn_vector_model {
    pn_cached cached;
    pn_arena arena;
    const char *type; /* such as "IVF_PQ"; NULL if the files do not say */
    bool has_metric;
    pn_metric metric;
    const char *obstacle; /* why it cannot be used; the members below are set only if NULL */

    pn_coding coding;
    bool has_graph;
    size_t dimension;
    size_t partition_count;
    const void *centroids;     /* floats, or bytes for hamming; PN_SLACK bytes follow */
    const pn_rows *code_rows;  /* of each partition, in PN_CODE_FILE */
    const pn_rows *graph_rows; /* and in PN_GRAPH_FILE */
    size_t code_width;         /* bytes of a row */
    size_t bits;               /* of one code */
    bool is_interleaved;       /* a partition's codes are not stored row after row */

    pn_element element;         /* FLAT */
    size_t slices;              /* PQ: a code stands for one of this many slices of a vector */
    const float *words;         /* PQ: what it stands for, by slice, code and part of the slice */
    const float *words_by_part; /* the same by part of the vector and code */
    double low, high;           /* SQ: the range that the codes divide */
    float middle, step;         /* SQ: a code c stands for middle + (c - 127.5) * step */
    pn_rotation rotation;       /* RQ */
} pn_vector_model;

/* Through the cache; `column` is the field that the segment indexes. A layout that we do not read
 * is no failure, but an obstacle. Of a segment that has one, only the type and the metric are read.
 */
PN_STATUS pn_vector_model_load(const pn_snapshot *snapshot, const pn_segment *segment,
                               const pn_field *column, pn_workspace *work, pn_vector_model **out,
                               pennon_error *error);
void pn_vector_model_release(pn_vector_model *model);

/* Sets the type, which is kept, and what follows from it. False if it is none that we read. */
bool pn_vector_model_set_type(pn_vector_model *model, const char *type);
/* Sets the type and the metric from the JSON under PN_INDEX_KEY. */
PN_STATUS pn_vector_model_name(pn_vector_model *model, pn_bytes text, pennon_error *error);

/* The column of PN_CODE_FILE that holds the codes. */
const char *pn_coding_column(pn_coding coding);

#endif
