/* The sums from which distances are made, between one query q and a run of vectors v:
 *
 *   metric     sums                      squares
 *   l2         (v[i] - q[i])^2           -
 *   dot        v[i] * q[i]               -
 *   cosine     v[i] * q[i]               v[i]^2
 *   hamming    popcount(v[i] ^ q[i])     -
 *
 * Float64 vectors are summed in float64 and the other numbers in float32, where a sum is off by at
 * most (dimension / 8 + 8) * 2^-24 times the sum of its terms' magnitudes. The instruction sets may
 * differ within that bound. Within one, a vector's terms are always added in the same order,
 * whatever its position, its alignment and its neighbours. */
#ifndef PN_VECTOR_KERNELS_H
#define PN_VECTOR_KERNELS_H

#include "base/cpu.h"
#include "vector/element.h"
#include "vector/metric.h"

enum { PN_SUMS_AT_ONCE = 64 };

typedef struct pn_sums {
    double sums[PN_SUMS_AT_ONCE];
    double squares[PN_SUMS_AT_ONCE];
} pn_sums;

typedef struct pn_operand {
    pn_metric metric;
    pn_element element; /* of the vectors */
    size_t dimension;
    /* The query: bytes for hamming, doubles against float64, else floats. PN_SLACK zeros follow. */
    void *parts;
} pn_operand;

/* `count` is from 1 to PN_SUMS_AT_ONCE, and PN_SLACK readable bytes follow the last vector. */
typedef void pn_sums_fn(const pn_operand *query, const uint8_t *vectors, size_t count,
                        pn_sums *out);

pn_sums_fn pn_sums_scalar;
#if PN_X86_64
pn_sums_fn pn_sums_avx2;
#elif PN_ARM64
pn_sums_fn pn_sums_neon;
#endif

pn_sums_fn *pn_sums_for(pn_isa isa);

/* Calls the sum_floats() or the sum_doubles() of the file at hand, with a constant for the element
 * so that each gets a loop of its own. */
#define PN_SUM_NUMBERS(metric, query, ...)                                                        \
    switch ((query)->element) {                                                                   \
    case PN_ELEMENT_FLOAT32: sum_floats(metric, PN_ELEMENT_FLOAT32, query, __VA_ARGS__); break;   \
    case PN_ELEMENT_FLOAT16: sum_floats(metric, PN_ELEMENT_FLOAT16, query, __VA_ARGS__); break;   \
    case PN_ELEMENT_BFLOAT16: sum_floats(metric, PN_ELEMENT_BFLOAT16, query, __VA_ARGS__); break; \
    case PN_ELEMENT_INT8: sum_floats(metric, PN_ELEMENT_INT8, query, __VA_ARGS__); break;         \
    case PN_ELEMENT_UINT8: sum_floats(metric, PN_ELEMENT_UINT8, query, __VA_ARGS__); break;       \
    case PN_ELEMENT_FLOAT64: sum_doubles(metric, query, __VA_ARGS__); break;                      \
    }

/* Compiled once for each instruction set, which may have an instruction to count bits. */
PN_INLINE void pn_sum_differing_bits(const pn_operand *query, const uint8_t *vectors, size_t count,
                                     pn_sums *out) {
    const uint8_t *bytes = query->parts;
    size_t size = query->dimension, whole = size / 8 * 8;
    uint64_t tail_mask = ((uint64_t)1 << size % 8 * 8) - 1;
    for (size_t row = 0; row < count; row++, vectors += size) {
        uint64_t tail = pn_load(vectors + whole, 8) ^ pn_load(bytes + whole, 8);
        int64_t bits = __builtin_popcountll(tail & tail_mask);
        for (size_t i = 0; i < whole; i += 8)
            bits += __builtin_popcountll(pn_load(vectors + i, 8) ^ pn_load(bytes + i, 8));
        out->sums[row] = (double)bits;
    }
}

#endif
