/* BM25 as Lance computes it, in float32. A row's score sums idf * weight over the query's tokens.
 */
#ifndef PN_TEXT_BM25_H
#define PN_TEXT_BM25_H

#include <math.h>

#include "base/common.h"

#define PN_BM25_K1 1.2F
#define PN_BM25_B 0.75F

/* Of a token that `holders` of the documents have. */
static inline float pn_bm25_idf(uint64_t documents, uint64_t holders) {
    return logf(((float)documents - (float)holders + 0.5F) / ((float)holders + 0.5F) + 1.0F);
}

static inline float pn_bm25_average_length(uint64_t documents, uint64_t tokens) {
    return documents && tokens ? (float)tokens / (float)documents : 1.0F;
}

static inline float pn_bm25_weight(uint32_t frequency, uint32_t length, float average_length) {
    const float norm = PN_BM25_K1 * (1.0F - PN_BM25_B + PN_BM25_B * (float)length / average_length);
    return (PN_BM25_K1 + 1.0F) * (float)frequency / ((float)frequency + norm);
}

#endif
