/* RaBitQ codes, as IVF_RQ stores them. A vector's offset from its centroid is rotated, and each
 * part of the result becomes its sign and up to eight extra bits:
 *
 *   part ~ (sign << extra bits | extra) - (2^(extra bits) - 0.5), times a factor of the row's own
 */
#ifndef PN_INDEX_VECTOR_RABIT_H
#define PN_INDEX_VECTOR_RABIT_H

#include "base/common.h"

enum { PN_RABIT_ROUNDS = 4, PN_RABIT_BLOCK = 64 };

/* One of `matrix` and `flips` is set. */
typedef struct pn_rotation {
    size_t dimension;     /* a multiple of 8 */
    const float *matrix;  /* a row for each part of the result */
    const uint8_t *flips; /* for each round, a bit for each part */
} pn_rotation;

void pn_rabit_rotate(const pn_rotation *rotation, const float *vector, float *out);

/* From the order in which a partition stores the signs of its rows to blocks of codes. */
void pn_rabit_arrange_signs(const uint8_t *stored, size_t rows, size_t width, uint8_t *out);
/* From rows one after another to that stored order. */
void pn_rabit_store_signs(const uint8_t *signs, size_t rows, size_t width, uint8_t *out);

/* Gives each part of a row's `blocks` a byte for its extra bits, of which there are 1 to 8. */
void pn_rabit_unpack_extra(const uint8_t *stored, size_t blocks, size_t bits, uint8_t *out);
/* The reverse. */
void pn_rabit_pack_extra(const uint8_t *parts, size_t blocks, size_t bits, uint8_t *out);

/* What estimate.c takes from a row: for its signs alone, and for them with the extra bits. */
typedef struct pn_rabit_factors {
    float bias, scale, error, fine_bias, fine_scale;
} pn_rabit_factors;

/* Threads need one each. */
typedef struct pn_rabit_encoder {
    size_t dimension, extra_bits;
    bool is_dot;
    uint8_t *parts; /* zeroed room for whole blocks */
} pn_rabit_encoder;

/* `offset` and `centroid` are rotated. */
pn_rabit_factors pn_rabit_encode(const pn_rabit_encoder *encoder, const float *offset,
                                 const float *centroid, uint8_t *signs, uint8_t *extra);

#endif
