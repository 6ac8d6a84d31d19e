/* Distance kernels, against sums in higher precision. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "check.h"
#include "vector/distance.h"

enum { ROWS = 71, MOST_PARTS = 1000 }; /* more rows than one call of a kernel takes */

static const size_t dimensions[] = {1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 33, 384, MOST_PARTS};

typedef struct trial {
    pn_metric metric;
    pn_element element;
    size_t dimension;
    size_t size; /* of a vector */
    uint8_t vectors[ROWS * MOST_PARTS * 8 + PN_SLACK];
    long double parts[ROWS][MOST_PARTS];
    double query[MOST_PARTS]; /* row 0 */
} trial;

/* Stores a random part, and returns its value without the help of the code under test. */
static long double random_part(pn_element element, uint64_t *seed, uint8_t *to) {
    uint64_t bits = next_random(seed);
    uint64_t negative = bits >> 63;
    int exponent = (int)(bits >> 60 & 7) - 4;
    if (element == PN_ELEMENT_INT8 || element == PN_ELEMENT_UINT8) {
        *to = (uint8_t)(bits | 1);
        return element == PN_ELEMENT_INT8 ? (long double)(int8_t)*to : *to;
    }
    size_t width = pn_element_width(element);
    int digits = element == PN_ELEMENT_FLOAT16    ? 10
                 : element == PN_ELEMENT_BFLOAT16 ? 7
                 : element == PN_ELEMENT_FLOAT32  ? 23
                                                  : 52;
    int bias = (1 << ((int)width * 8 - digits - 2)) - 1;
    uint64_t fraction = bits & (((uint64_t)1 << digits) - 1);
    pn_store_uint(
        to, negative << (width * 8 - 1) | (uint64_t)(exponent + bias) << digits | fraction, width);
    return ldexpl(1 + ldexpl(fraction, -digits), exponent) * (negative ? -1 : 1);
}

static void for_each_trial(void (*check)(const trial *)) {
    static trial t;
    uint64_t seed = 1;
    for (t.element = 0; t.element <= PN_ELEMENT_UINT8; t.element++) {
        for (size_t d = 0; d < PN_COUNT(dimensions); d++) {
            size_t width = pn_element_width(t.element);
            t.dimension = dimensions[d];
            t.size = t.dimension * width;
            for (size_t row = 0; row < ROWS; row++)
                for (size_t i = 0; i < t.dimension; i++)
                    t.parts[row][i] =
                        random_part(t.element, &seed, t.vectors + row * t.size + i * width);
            memset(t.vectors + ROWS * t.size, 0xff, PN_SLACK); /* NaN in every float format */
            for (size_t i = 0; i < t.dimension; i++) t.query[i] = (double)t.parts[0][i];
            pn_metric last = t.element == PN_ELEMENT_UINT8 ? PN_HAMMING : PN_DOT;
            for (t.metric = 0; t.metric <= last; t.metric++) check(&t);
        }
    }
}

static void measure(pn_isa isa, const trial *t, const uint8_t *vectors, size_t count, float *out) {
    pennon_error error;
    pn_arena arena = {0};
    pn_query_vector query;
    assert_ok(pn_query_prepare(&arena, isa, t->metric, t->element, t->query, t->dimension, &query,
                               &error));
    pn_query_distances(&query, vectors, count, out);
    pn_arena_release(&arena);
}

/* The distance in long double, and how far from it vector/kernels.h allows a result to be. */
static long double reference(const trial *t, size_t row, long double *tolerance) {
    long double sum = 0, magnitudes = 0, own_square = 0, square = 0;
    for (size_t i = 0; i < t->dimension; i++) {
        long double v = t->parts[row][i], q = t->query[i];
        long double term = t->metric == PN_HAMMING ? __builtin_popcount((unsigned)v ^ (unsigned)q)
                           : t->metric == PN_L2    ? (v - q) * (v - q)
                                                   : v * q;
        sum += term;
        magnitudes += fabsl(term);
        own_square += q * q;
        square += v * v;
    }
    long double unit = t->element == PN_ELEMENT_FLOAT64 ? 0x1p-50L : 0x1p-24L;
    long double distance = t->metric == PN_COSINE ? 1 - sum / sqrtl(own_square * square)
                           : t->metric == PN_DOT  ? 1 - sum
                                                  : sum;
    *tolerance =
        ((long double)t->dimension / 8 + 8) * unit * (t->metric == PN_COSINE ? 2 : magnitudes);
    *tolerance = t->metric == PN_HAMMING ? 0 : *tolerance + fabsl(distance) * 0x1p-24L;
    return distance;
}

static void check_against_reference(const trial *t) {
    float scalar[ROWS], best[ROWS];
    measure(PN_ISA_SCALAR, t, t->vectors, ROWS, scalar);
    measure(pn_cpu_isa(), t, t->vectors, ROWS, best);
    for (size_t row = 0; row < ROWS; row++) {
        long double tolerance, expected = reference(t, row, &tolerance);
        if (fabsl(scalar[row] - expected) <= tolerance && fabsl(best[row] - expected) <= tolerance)
            continue;
        fail_msg("%s, element %d, %zu parts, row %zu: %.9g and %.9g should be %.9Lg",
                 pn_metric_name(t->metric), t->element, t->dimension, row, scalar[row], best[row],
                 expected);
    }
    if (t->metric != PN_DOT) assert_true(scalar[0] == 0 && best[0] == 0);
}

TEST(both_twins_agree_with_a_wider_reference) { for_each_trial(check_against_reference); }

static void check_in_other_places(const trial *t) {
    for (pn_isa isa = 0; isa <= pn_cpu_isa(); isa++) {
        float together[ROWS], apart[ROWS];
        measure(isa, t, t->vectors, ROWS, together);
        for (size_t row = 0, count = 1; row + count <= ROWS; row += count++) {
            size_t shift = count, size = shift + count * t->size + PN_SLACK;
            uint8_t *copy = malloc(size); /* exact, so that ASan sees a read past the slack */
            assert_non_null(copy);
            memset(copy, 0xff, size);
            memcpy(copy + shift, t->vectors + row * t->size, count * t->size);
            measure(isa, t, copy + shift, count, apart);
            free(copy);
            assert_memory_equal(apart, together + row, count * sizeof(float));
        }
    }
}

TEST(a_distance_does_not_depend_on_position_alignment_or_batch) {
    for_each_trial(check_in_other_places);
}

/* The distance between two vectors of two parts, on which every instruction set must agree. */
static float distance_of(pn_metric metric, pn_element element, double q0, double q1,
                         const void *vector) {
    static trial t;
    t.metric = metric;
    t.element = element;
    t.dimension = 2;
    t.query[0] = q0;
    t.query[1] = q1;
    memcpy(t.vectors, vector, 2 * pn_element_width(element));
    float scalar, best;
    measure(PN_ISA_SCALAR, &t, t.vectors, 1, &scalar);
    measure(pn_cpu_isa(), &t, t.vectors, 1, &best);
    assert_true(scalar == best || (isnan(scalar) && isnan(best)));
    return best;
}

static float float_distance(pn_metric metric, double q0, double q1, float v0, float v1) {
    return distance_of(metric, PN_ELEMENT_FLOAT32, q0, q1, (float[]){v0, v1});
}

TEST(undefined_distances_are_nan) {
    for (pn_metric metric = 0; metric <= PN_DOT; metric++)
        assert_true(isnan(float_distance(metric, 1, 0, 1, NAN)));
    assert_true(isnan(float_distance(PN_COSINE, 1, 2, 0, -0.0F)));
    assert_true(isnan(float_distance(PN_COSINE, 0, 0, 1, 2)));
    assert_true(isnan(float_distance(PN_COSINE, 1, 2, INFINITY, 1)));
    assert_true(float_distance(PN_L2, 1, 2, INFINITY, 1) == INFINITY);
}

TEST(sums_that_leave_the_range_of_float32_still_give_the_distance) {
    assert_true(float_distance(PN_COSINE, 1, 0, 0x3p100F, 0x4p100F) == 0.4F);
    assert_true(float_distance(PN_COSINE, 1, 0, 0x3p-140F, 0x4p-140F) == 0.4F);
    assert_true(float_distance(PN_COSINE, 0x1p127, 0, 3, 4) == 0.4F);
    assert_true(float_distance(PN_COSINE, 0x1p-149, 0, 3, 4) == 0.4F);
    assert_true(float_distance(PN_DOT, 0x1p100, 0x1p100, 0x1p100F, -0x1p100F) == 1);
    assert_true(distance_of(PN_COSINE, PN_ELEMENT_FLOAT64, 1e300, 0, (double[]){3e-300, 4e-300}) ==
                0.4F);
}

TEST(every_float16_is_read_exactly) {
    for (uint32_t half = 0; half <= UINT16_MAX; half++) {
        int exponent = (int)(half >> 10 & 31), fraction = (int)(half & 1023);
        double value = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
        if (exponent == 31) value = fraction ? NAN : INFINITY;
        float square =
            distance_of(PN_L2, PN_ELEMENT_FLOAT16, 0, 0, (uint16_t[]){(uint16_t)half, 0});
        assert_true(isnan(value) ? isnan(square) : square == (float)(value * value));
    }
}

TEST(a_query_is_rounded_to_the_precision_of_floats_but_not_to_integers) {
    assert_true(distance_of(PN_L2, PN_ELEMENT_FLOAT16, 0.1, 4e-8, (uint16_t[]){0x2e66, 1}) == 0);
    assert_true(distance_of(PN_L2, PN_ELEMENT_FLOAT16, 2049, 65519, (uint16_t[]){0x6800, 0x7bff}) ==
                0);
    assert_true(distance_of(PN_L2, PN_ELEMENT_BFLOAT16, 0.1, 259, (uint16_t[]){0x3dcd, 0x4382}) ==
                0);
    assert_true(float_distance(PN_L2, 0.1, 0.7, 0.1F, 0.7F) == 0);
    assert_true(distance_of(PN_L2, PN_ELEMENT_INT8, 0.5, 300, (int8_t[]){0, 100}) == 40000.25F);
}

static void assert_refused(pn_metric metric, pn_element element, double number, const char *words) {
    pennon_error error;
    pn_arena arena = {0};
    pn_query_vector query;
    const double numbers[] = {1, number};
    assert_fails(
        pn_query_prepare(&arena, pn_cpu_isa(), metric, element, numbers, 2, &query, &error),
        PENNON_INVALID_ARGUMENT, words);
    pn_arena_release(&arena);
}

TEST(a_query_that_the_column_cannot_hold_is_refused) {
    assert_refused(PN_L2, PN_ELEMENT_FLOAT32, NAN, "NaN at index 1");
    assert_refused(PN_DOT, PN_ELEMENT_FLOAT64, -INFINITY, "an infinity at index 1");
    assert_refused(PN_L2, PN_ELEMENT_FLOAT16, 65520, "float16's range");
    assert_refused(PN_L2, PN_ELEMENT_FLOAT32, DBL_MAX, "float32's range");
    assert_refused(PN_HAMMING, PN_ELEMENT_UINT8, 256, "from 0 to 255");
    assert_refused(PN_HAMMING, PN_ELEMENT_UINT8, -1, "from 0 to 255");
    assert_refused(PN_HAMMING, PN_ELEMENT_UINT8, 0.5, "whole numbers");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_twins_agree_with_a_wider_reference),
        cmocka_unit_test(a_distance_does_not_depend_on_position_alignment_or_batch),
        cmocka_unit_test(undefined_distances_are_nan),
        cmocka_unit_test(sums_that_leave_the_range_of_float32_still_give_the_distance),
        cmocka_unit_test(every_float16_is_read_exactly),
        cmocka_unit_test(a_query_is_rounded_to_the_precision_of_floats_but_not_to_integers),
        cmocka_unit_test(a_query_that_the_column_cannot_hold_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
