/* With t the tolerance, a vector v can be within the bound b of a query q only if
 *
 *             bias            weights      score at most
 *   l2        (1 - t)|v|^2    -2q          b - (1 - t)|q|^2
 *   dot       -t|v|           -q / |q|     (b - 1) / |q|
 *   cosine    -t              -q / |q|     b - 1                 with v scaled to length 1
 *
 * Under l2 both are measured from the mean of the queries, which keeps the digits of vectors that
 * are close together and far from zero.
 *
 * Over n parts, and in units of 2^-24 times |q|^2 + |v|^2, the product is off by at most 2n + 2,
 * the bias by n + 1, the move to the origin by 5, and the distance itself by n / 4 + 24. The other
 * two metrics stay within that sum in units of 2^-24 |q||v|. So t is (4n + 64) * 2^-24. A length at
 * which sums could overflow makes the score NaN, and SMALLEST covers what underflows. */
#include "vector/shortlist.h"

#include <math.h>

enum { FEWEST_QUERIES = 20, MOST_PARTS = 1 << 16, LANES = 8 };

#define SMALLEST 1e-30
#define LARGEST 1e30

void pn_score_scalar(const float *weights, const float *thresholds, const pn_scored *vectors,
                     uint16_t *too_far) {
    for (size_t v = 0; v < vectors->count; v++) {
        const float *parts = vectors->parts + v * vectors->dimension;
        float scores[PN_PANEL_QUERIES];
        for (size_t q = 0; q < PN_PANEL_QUERIES; q++) scores[q] = vectors->biases[v];
        for (size_t i = 0; i < vectors->dimension; i++) {
            for (size_t q = 0; q < PN_PANEL_QUERIES; q++)
                scores[q] += parts[i] * weights[i * PN_PANEL_QUERIES + q];
        }
        too_far[v] = 0;
        for (size_t q = 0; q < PN_PANEL_QUERIES; q++)
            too_far[v] |= (uint16_t)((scores[q] > thresholds[q]) << q);
    }
}

static pn_score_fn *score_for(pn_isa isa) {
#if PN_X86_64
    if (isa == PN_ISA_AVX2) return pn_score_avx2;
#elif PN_ARM64
    if (isa == PN_ISA_NEON) return pn_score_neon;
#endif
    (void)isa;
    return pn_score_scalar;
}

bool pn_panels_suit(const pn_query_vector *queries, size_t count) {
    return count >= FEWEST_QUERIES && queries->operand.metric != PN_HAMMING &&
           queries->operand.dimension <= MOST_PARTS;
}

static double part_of(const pn_query_vector *query, size_t i) {
    const pn_operand *operand = &query->operand;
    return operand->element == PN_ELEMENT_FLOAT64 ? ((const double *)operand->parts)[i]
                                                  : ((const float *)operand->parts)[i];
}

static void choose_origin(pn_panels *panels, const pn_query_vector *queries) {
    for (size_t q = 0; q < panels->count; q++) {
        for (size_t i = 0; i < panels->like.dimension; i++)
            panels->origin[i] += (float)(part_of(&queries[q], i) / (double)panels->count);
    }
}

static void set_weights(pn_panels *panels, size_t q, const pn_query_vector *query) {
    const size_t dimension = panels->like.dimension, lane = q % PN_PANEL_QUERIES;
    double square = 0;
    for (size_t i = 0; i < dimension; i++) {
        const double part = part_of(query, i) - panels->origin[i];
        square += part * part;
    }
    const bool is_l2 = panels->like.metric == PN_L2;
    panels->squares[q] = square < LARGEST && (is_l2 || square > SMALLEST) ? square : NAN;
    const double scale = isnan(panels->squares[q]) ? NAN : is_l2 ? -2 : -1 / sqrt(square);
    float *weights = panels->weights + (q - lane) * dimension + lane;
    for (size_t i = 0; i < dimension; i++)
        weights[i * PN_PANEL_QUERIES] = (float)((part_of(query, i) - panels->origin[i]) * scale);
}

pennon_status pn_panels_init(pn_panels *panels, pn_arena *arena, pn_isa isa,
                             const pn_query_vector *queries, size_t count, pennon_error *error) {
    enum { LINE = 64 };
    const size_t dimension = queries->operand.dimension;
    *panels = (pn_panels){score_for(isa), queries->operand, count,
                          .tolerance = (double)(4 * dimension + 64) * 0x1p-24};
    panels->origin = PN_NEW(arena, float, dimension);
    panels->squares = PN_NEW(arena, double, count);
    panels->weights = PN_NEW(arena, float, pn_round_up(count, PN_PANEL_QUERIES) * dimension + LINE);
    if (!panels->origin || !panels->squares || !panels->weights) return pn_out_of_memory(error);
    panels->weights += -(uintptr_t)panels->weights % LINE / sizeof(float);
    if (panels->like.metric == PN_L2) choose_origin(panels, queries);
    for (size_t q = 0; q < count; q++) set_weights(panels, q, &queries[q]);
    return PENNON_OK;
}

PN_INLINE void move_as(pn_element element, const uint8_t *restrict vector,
                       const float *restrict origin, size_t dimension, float *restrict out) {
    for (size_t i = 0; i < dimension; i++) {
        const double part = pn_element_at(element, vector, i);
        out[i] =
            element == PN_ELEMENT_FLOAT64 ? (float)(part - origin[i]) : (float)part - origin[i];
    }
}

static void move_to_origin(const pn_panels *panels, const uint8_t *vector, float *out) {
    const float *origin = panels->origin;
    const size_t count = panels->like.dimension;
    switch (panels->like.element) {
    case PN_ELEMENT_FLOAT32: move_as(PN_ELEMENT_FLOAT32, vector, origin, count, out); break;
    case PN_ELEMENT_FLOAT16: move_as(PN_ELEMENT_FLOAT16, vector, origin, count, out); break;
    case PN_ELEMENT_BFLOAT16: move_as(PN_ELEMENT_BFLOAT16, vector, origin, count, out); break;
    case PN_ELEMENT_FLOAT64: move_as(PN_ELEMENT_FLOAT64, vector, origin, count, out); break;
    case PN_ELEMENT_INT8: move_as(PN_ELEMENT_INT8, vector, origin, count, out); break;
    case PN_ELEMENT_UINT8: move_as(PN_ELEMENT_UINT8, vector, origin, count, out); break;
    }
}

static double square_of(const float *parts, size_t dimension) {
    float lanes[LANES] = {0};
    size_t i = 0;
    for (; dimension - i >= LANES; i += LANES) {
        for (size_t lane = 0; lane < LANES; lane++)
            lanes[lane] += parts[i + lane] * parts[i + lane];
    }
    double square = 0;
    for (size_t lane = 0; lane < LANES; lane++) square += lanes[lane];
    for (; i < dimension; i++) square += (double)parts[i] * parts[i];
    return square;
}

/* Returns the vector's bias. */
static float load_vector(const pn_panels *panels, const uint8_t *vector, float *parts) {
    move_to_origin(panels, vector, parts);
    const double square = square_of(parts, panels->like.dimension);
    if (!(square < LARGEST)) return NAN;
    if (panels->like.metric == PN_L2) return (float)((1 - panels->tolerance) * square);
    if (panels->like.metric == PN_DOT) return (float)(-panels->tolerance * sqrt(square + SMALLEST));
    if (square < SMALLEST) return NAN;
    const float scale = (float)(1 / sqrt(square));
    for (size_t i = 0; i < panels->like.dimension; i++) parts[i] *= scale;
    return (float)-panels->tolerance;
}

pennon_status pn_shortlist_load(pn_shortlist *list, const pn_panels *panels, const uint8_t *vectors,
                                size_t count, pennon_error *error) {
    const size_t dimension = panels->like.dimension,
                 padded = pn_round_up(count, PN_SCORED_TOGETHER);
    const size_t size = dimension * pn_element_width(panels->like.element);
    const size_t bytes_of_each =
        (dimension + 1) * sizeof(float) + PN_PANEL_QUERIES * sizeof(uint32_t) + sizeof(uint16_t);
    PN_TRY(pn_buffer_reset(&list->scratch, padded * bytes_of_each, error));
    float *parts = (float *)list->scratch.data, *biases = parts + padded * dimension;
    uint32_t *listed = (uint32_t *)(biases + padded);
    for (size_t q = 0; q < PN_PANEL_QUERIES; q++, listed += padded) list->listed[q] = listed;
    list->too_far = (uint16_t *)listed;
    list->vectors = (pn_scored){padded, dimension, parts, biases};
    list->count = count;
    for (size_t v = 0; v < padded; v++)
        biases[v] =
            load_vector(panels, vectors + pn_min(v, count - 1) * size, parts + v * dimension);
    return PENNON_OK;
}

/* The next float above a distance is beyond all that could have been rounded to it. */
static float threshold_of(const pn_panels *panels, size_t q, float bound) {
    const double most = nextafterf(bound, INFINITY), square = panels->squares[q];
    double threshold = most - 1;
    if (panels->like.metric == PN_L2) threshold = most - (1 - panels->tolerance) * square;
    if (panels->like.metric == PN_DOT) threshold = (threshold + 0x1p-50) / sqrt(square);
    return nextafterf((float)(threshold + SMALLEST), INFINITY);
}

void pn_shortlist_run(pn_shortlist *list, const pn_panels *panels, size_t first,
                      const float *bounds) {
    const size_t count = pn_min(panels->count - first, PN_PANEL_QUERIES);
    float thresholds[PN_PANEL_QUERIES] = {0};
    bool can_rule_out = false;
    for (size_t q = 0; q < count; q++) {
        thresholds[q] = threshold_of(panels, first + q, bounds[q]);
        can_rule_out |= thresholds[q] < INFINITY;
        list->listed_count[q] = 0;
    }
    if (can_rule_out) {
        panels->score(panels->weights + first * panels->like.dimension, thresholds, &list->vectors,
                      list->too_far);
    } else {
        memset(list->too_far, 0, list->count * sizeof *list->too_far);
    }
    for (size_t v = 0; v < list->count; v++) {
        for (unsigned near = ~list->too_far[v] & ((1U << count) - 1); near; near &= near - 1) {
            const int q = __builtin_ctz(near);
            list->listed[q][list->listed_count[q]++] = (uint32_t)v;
        }
    }
}
