/* Reading how a segment's vectors are coded. */
#ifndef PN_INDEX_VECTOR_CODING_H
#define PN_INDEX_VECTOR_CODING_H

#include "base/wire/json.h"
#include "base/wire/protobuf_write.h"
#include "index/vector/model.h"

/* For what becomes a model's obstacle. */
#define pn_unread(error, ...) pn_unsupported(error, PENNON_REASON_ENCODING, __VA_ARGS__)

/* The columns of an RQ index beside its signs. */
#define PN_RQ_BIASES "__add_factors"
#define PN_RQ_SCALES "__scale_factors"
#define PN_RQ_ERRORS "__error_factors"
#define PN_RQ_EXTRA "__blocked_ex_codes"
#define PN_RQ_FINE_BIASES "__add_factors_ex"
#define PN_RQ_FINE_SCALES "__scale_factors_ex"

typedef struct pn_tensor {
    pn_element element;
    size_t rows, columns;
    pn_bytes data;
} pn_tensor;

PN_STATUS pn_tensor_parse(pn_bytes message, pn_tensor *out, pennon_error *error);
void pn_tensor_put(pn_proto_writer *out, const pn_tensor *tensor);
/* PN_SLACK bytes follow them. NULL when memory runs out. */
float *pn_tensor_floats(const pn_tensor *tensor, pn_arena *arena);

/* Completes a model that has its coding, metric and dimension, and checks that `file` has the
 * columns that go with it. */
PN_STATUS pn_coding_read(pn_vector_model *model, pn_index_file *file, pennon_error *error);

static inline size_t pn_rq_blocks(const pn_vector_model *model) {
    return pn_div_up(model->dimension, PN_RABIT_BLOCK);
}

static inline size_t pn_rq_extra_width(const pn_vector_model *model) {
    return pn_rq_blocks(model) * (model->bits - 1) * PN_RABIT_BLOCK / 8;
}

#endif
