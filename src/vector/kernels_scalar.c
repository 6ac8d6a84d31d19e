/* The sums of distances in plain C, which define what the other instruction sets give. */
#include "vector/kernels.h"

/* Independent partial sums, which round less than one sum and let the compiler vectorise. */
enum { LANES = 8 };

typedef struct lanes {
    float sums[LANES];
    float squares[LANES];
} lanes;

PN_INLINE void add_terms(pn_metric metric, pn_element element, const float *query,
                         const uint8_t *vector, size_t count, lanes *to) {
    for (size_t i = 0; i < count; i++) {
        float part = (float)pn_element_at(element, vector, i);
        to->sums[i] += metric == PN_L2 ? (part - query[i]) * (part - query[i]) : part * query[i];
        if (metric == PN_COSINE) to->squares[i] += part * part;
    }
}

static double total(const float lane[LANES]) {
    return ((lane[0] + lane[1]) + (lane[2] + lane[3])) +
           ((lane[4] + lane[5]) + (lane[6] + lane[7]));
}

PN_INLINE void sum_floats(pn_metric metric, pn_element element, const pn_operand *query,
                          const uint8_t *vectors, size_t count, pn_sums *out) {
    const float *parts = query->parts;
    size_t dimension = query->dimension, width = pn_element_width(element);
    for (size_t row = 0; row < count; row++, vectors += dimension * width) {
        lanes partial = {0};
        size_t i = 0;
        for (; dimension - i >= LANES; i += LANES)
            add_terms(metric, element, parts + i, vectors + i * width, LANES, &partial);
        add_terms(metric, element, parts + i, vectors + i * width, dimension - i, &partial);
        out->sums[row] = total(partial.sums);
        if (metric == PN_COSINE) out->squares[row] = total(partial.squares);
    }
}

PN_INLINE void sum_doubles(pn_metric metric, const pn_operand *query, const uint8_t *vectors,
                           size_t count, pn_sums *out) {
    const double *parts = query->parts;
    for (size_t row = 0; row < count; row++, vectors += query->dimension * sizeof(double)) {
        double sum = 0, squares = 0;
        for (size_t i = 0; i < query->dimension; i++) {
            double part = pn_element_at(PN_ELEMENT_FLOAT64, vectors, i);
            sum += metric == PN_L2 ? (part - parts[i]) * (part - parts[i]) : part * parts[i];
            squares += part * part;
        }
        out->sums[row] = sum;
        if (metric == PN_COSINE) out->squares[row] = squares;
    }
}

void pn_sums_scalar(const pn_operand *query, const uint8_t *vectors, size_t count, pn_sums *out) {
    switch (query->metric) {
    case PN_L2: PN_SUM_NUMBERS(PN_L2, query, vectors, count, out); break;
    case PN_COSINE: PN_SUM_NUMBERS(PN_COSINE, query, vectors, count, out); break;
    case PN_DOT: PN_SUM_NUMBERS(PN_DOT, query, vectors, count, out); break;
    case PN_HAMMING: pn_sum_differing_bits(query, vectors, count, out); break;
    }
}

pn_sums_fn *pn_sums_for(pn_isa isa) {
#if PN_X86_64
    if (isa == PN_ISA_AVX2) return pn_sums_avx2;
#elif PN_ARM64
    if (isa == PN_ISA_NEON) return pn_sums_neon;
#endif
    (void)isa;
    return pn_sums_scalar;
}
