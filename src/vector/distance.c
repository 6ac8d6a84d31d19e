#include "vector/distance.h"

#include <float.h>
#include <math.h>

#include "base/buffer.h"

typedef struct float_format {
    const char *name;
    int digits;       /* of the significand, in bits */
    int min_exponent; /* as FLT_MIN_EXP */
    double max;
} float_format;

static float_format query_format(pn_element element) {
    switch (element) {
    case PN_ELEMENT_FLOAT16: return (float_format){"float16", 11, -13, 65504};
    case PN_ELEMENT_BFLOAT16: return (float_format){"bfloat16", 8, FLT_MIN_EXP, 0x1.fep127};
    case PN_ELEMENT_FLOAT64: return (float_format){"float64", DBL_MANT_DIG, DBL_MIN_EXP, DBL_MAX};
    default: return (float_format){"float32", FLT_MANT_DIG, FLT_MIN_EXP, FLT_MAX};
    }
}

/* To nearest, ties to even. */
static double round_to(const float_format *format, double number) {
    if (format->digits == FLT_MANT_DIG && fabs(number) <= FLT_MAX) return (float)number;
    int exponent;
    (void)frexp(number, &exponent);
    int last_bit =
        (exponent > format->min_exponent ? exponent : format->min_exponent) - format->digits;
    return ldexp(nearbyint(ldexp(number, -last_bit)), last_bit);
}

/* What the query itself is held as. */
static pn_element held_as(const pn_operand *operand) {
    if (operand->metric == PN_HAMMING) return PN_ELEMENT_UINT8;
    return operand->element == PN_ELEMENT_FLOAT64 ? PN_ELEMENT_FLOAT64 : PN_ELEMENT_FLOAT32;
}

static void put_part(pn_operand *operand, size_t i, double number) {
    switch (held_as(operand)) {
    case PN_ELEMENT_UINT8: ((uint8_t *)operand->parts)[i] = (uint8_t)number; break;
    case PN_ELEMENT_FLOAT64: ((double *)operand->parts)[i] = number; break;
    default: ((float *)operand->parts)[i] = (float)number;
    }
}

static pennon_status set_part(pn_operand *operand, size_t i, double number, pennon_error *error) {
    if (!isfinite(number))
        return pn_invalid(error, "the query has %s at index %zu; its numbers must be finite",
                          isnan(number) ? "NaN" : "an infinity", i);
    if (operand->metric == PN_HAMMING && (number < 0 || number > 255 || number != floor(number)))
        return pn_invalid(error,
                          "the query has %g at index %zu; the hamming metric needs bytes, which "
                          "are whole numbers from 0 to 255",
                          number, i);
    float_format format = query_format(operand->element);
    double rounded = round_to(&format, number);
    if (fabs(rounded) > format.max)
        return pn_invalid(error, "the query has %g at index %zu, beyond %s's range of %g", number,
                          i, format.name, format.max);
    put_part(operand, i, rounded);
    return PENNON_OK;
}

/* The power of two that brings a vector's largest part near 1. Scaling by it loses nothing that a
 * cosine could show, and keeps the squares from overflowing or vanishing. */
static int balancing_exponent(pn_element element, const uint8_t *vector, size_t dimension) {
    double largest = 0;
    for (size_t i = 0; i < dimension; i++)
        largest = fmax(largest, fabs(pn_element_at(element, vector, i)));
    return largest == 0 || isinf(largest) ? 0 : -ilogb(largest);
}

/* The length comes from the kernel that will measure the vectors, so that it rounds as theirs do
 * and a vector is at exactly 0 from itself. */
static void prepare_cosine(pn_query_vector *query) {
    pn_operand own = query->operand;
    own.element = held_as(&own);
    int exponent = balancing_exponent(own.element, own.parts, own.dimension);
    for (size_t i = 0; i < own.dimension; i++)
        put_part(&own, i, ldexp(pn_element_at(own.element, own.parts, i), exponent));
    pn_sums sums;
    query->sum(&own, own.parts, 1, &sums);
    query->square = sums.squares[0];
}

pennon_status pn_query_prepare(pn_arena *arena, pn_isa isa, pn_metric metric, pn_element element,
                               const double *numbers, size_t dimension, pn_query_vector *out,
                               pennon_error *error) {
    *out =
        (pn_query_vector){.operand = {metric, element, dimension, NULL}, .sum = pn_sums_for(isa)};
    size_t size = dimension * pn_element_width(held_as(&out->operand));
    out->operand.parts = pn_arena_alloc(arena, 1, size + PN_SLACK);
    if (!out->operand.parts) return pn_out_of_memory(error);
    for (size_t i = 0; i < dimension; i++) PN_TRY(set_part(&out->operand, i, numbers[i], error));
    if (metric == PN_COSINE) prepare_cosine(out);
    return PENNON_OK;
}

PN_INLINE float distance_from(pn_metric metric, double sum, double squares) {
    if (metric == PN_DOT) return (float)(1 - sum);
    if (metric != PN_COSINE) return (float)sum;
    double distance = 1 - sum / sqrt(squares);
    return (float)(distance < 0 ? 0 : distance > 2 ? 2 : distance); /* NaN stays NaN */
}

/* For the rare vector whose sums left float32's range on the way. */
static float careful_distance(const pn_query_vector *query, const uint8_t *vector) {
    const pn_operand *operand = &query->operand;
    int exponent = operand->metric == PN_COSINE
                       ? balancing_exponent(operand->element, vector, operand->dimension)
                       : 0;
    double sum = 0, squares = 0;
    for (size_t i = 0; i < operand->dimension && !isnan(sum); i++) {
        double part = pn_element_at(operand->element, vector, i);
        double other = pn_element_at(held_as(operand), operand->parts, i);
        if (exponent) part = ldexp(part, exponent);
        sum += operand->metric == PN_L2 ? (part - other) * (part - other) : part * other;
        squares += part * part;
    }
    return distance_from(operand->metric, sum, squares * query->square);
}

PN_INLINE void measure(pn_metric metric, const pn_query_vector *query, const uint8_t *vectors,
                       size_t count, float *distances) {
    size_t size = query->operand.dimension * pn_element_width(query->operand.element);
    pn_sums sums;
    for (size_t done = 0; done < count; done += PN_SUMS_AT_ONCE) {
        size_t now = pn_min(count - done, PN_SUMS_AT_ONCE);
        query->sum(&query->operand, vectors + done * size, now, &sums);
        for (size_t i = 0; i < now; i++) {
            double squares = metric == PN_COSINE ? sums.squares[i] : 1;
            bool in_range = isfinite(sums.sums[i]) && squares > 1e-30 && squares < 1e30;
            distances[done + i] = in_range
                                      ? distance_from(metric, sums.sums[i], squares * query->square)
                                      : careful_distance(query, vectors + (done + i) * size);
        }
    }
}

void pn_query_distances(const pn_query_vector *query, const uint8_t *vectors, size_t count,
                        float *distances) {
    switch (query->operand.metric) {
    case PN_COSINE: measure(PN_COSINE, query, vectors, count, distances); break;
    case PN_DOT: measure(PN_DOT, query, vectors, count, distances); break;
    default: measure(PN_L2, query, vectors, count, distances); /* hamming too is its sum */
    }
}
