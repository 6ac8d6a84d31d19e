/* The kernels that find nearest centroids, k-means, and the codes that indexes are built from. */
#include <math.h>

#include "check.h"
#include "index/vector/rabit.h"
#include "vector/codes.h"
#include "vector/points.h"
#include "vector/quantise.h"

enum { MOST_POINTS = 600, MOST_PARTS = 130, MOST_CENTROIDS = 260 };

static float points[MOST_POINTS * MOST_PARTS], centroids[MOST_CENTROIDS * MOST_PARTS];
static uint32_t labels[MOST_POINTS];
static uint64_t seed = 1;
static _Atomic uint64_t rounds_done;

/* Small whole numbers, whose sums are exact and often tie. */
static void fill(float *numbers, size_t count, float offset) {
    for (size_t i = 0; i < count; i++) numbers[i] = (float)(next_random(&seed) % 7) - 3 + offset;
}

static void assign(pn_isa isa, pn_metric metric, size_t count, pn_points some) {
    pennon_error error;
    pn_arena arena = {0};
    pn_centroids arranged;
    assert_ok(pn_centroids_init(&arranged, &arena, isa, metric, count, some.parts, &error));
    pn_centroids_set(&arranged, centroids);
    assert_ok(pn_centroids_assign(&arranged, some.values, some.parts, some.count, labels, &error));
    pn_arena_release(&arena);
}

static size_t nearest_to(const float *point, pn_metric metric, size_t count, size_t parts) {
    size_t nearest = 0;
    float least = INFINITY;
    for (size_t c = 0; c < count; c++) {
        const float distance = metric == PN_DOT
                                   ? -pn_points_dot(point, centroids + c * parts, parts)
                                   : pn_points_l2(point, centroids + c * parts, parts);
        if (distance < least) least = distance, nearest = c;
    }
    return nearest;
}

TEST(every_kernel_finds_the_first_nearest_centroid) {
    static const size_t PARTS[] = {1, 2, 8, 13, MOST_PARTS}, COUNTS[] = {1, 3, 4, 5, 16, 257};
    const pn_isa isas[] = {PN_ISA_SCALAR, pn_cpu_isa()};
    for (size_t round = 0; round < PN_COUNT(PARTS) * PN_COUNT(COUNTS) * 2; round++) {
        const pn_metric metric = round % 2 ? PN_DOT : PN_L2;
        const size_t parts = PARTS[round / 2 % PN_COUNT(PARTS)];
        const size_t count = COUNTS[round / 2 / PN_COUNT(PARTS)];
        const pn_points some = {points, 1 + round, parts};
        fill(points, some.count * parts, metric == PN_L2 ? 1e6F : 0);
        fill(centroids, count * parts, metric == PN_L2 ? 1e6F : 0);
        for (size_t isa = 0; isa < PN_COUNT(isas); isa++) {
            assign(isas[isa], metric, count, some);
            for (size_t i = 0; i < some.count; i++)
                assert_int_equal(labels[i], nearest_to(points + i * parts, metric, count, parts));
        }
    }
}

TEST(sums_that_overflow_still_name_a_centroid) {
    for (size_t i = 0; i < 40; i++) points[i] = centroids[i] = i % 3 ? 3e38F : -3e38F;
    assign(pn_cpu_isa(), PN_L2, 5, (pn_points){points, 20, 2});
    for (size_t i = 0; i < 20; i++) assert_true(labels[i] < 5);
}

TEST(k_means_finds_each_of_a_few_points_among_many_twins) {
    enum { DIFFERENT = 6, CLUSTERS = 8 };
    pennon_error error;
    const pn_training training = {pn_pool_create(), 3, 10, &rounds_done};
    const pn_points some = {points, MOST_POINTS, 1};
    for (size_t i = 0; i < some.count; i++) points[i] = i < DIFFERENT ? (float)(i * i) : 0;
    rounds_done = 0;
    assert_ok(pn_kmeans(&training, PN_L2, some, CLUSTERS, centroids, &error));
    assert_int_equal(rounds_done, training.most_rounds);
    assign(pn_cpu_isa(), PN_L2, CLUSTERS, some);
    for (size_t i = 0; i < some.count; i++) assert_true(centroids[labels[i]] == points[i]);
    pn_pool_destroy(training.pool);
}

TEST(pq_with_words_enough_loses_nothing) {
    enum { PARTS = 4 };
    pennon_error error;
    const pn_training training = {pn_pool_create(), 5, 10, &rounds_done};
    const pn_points some = {points, MOST_POINTS, PARTS};
    fill(points, some.count * PARTS, 0);
    for (size_t bits = 4; bits <= 8; bits += 4) {
        pn_arena arena = {0};
        pn_pq pq = {PARTS, bits == 4 ? 4 : 2, bits, .words = centroids};
        uint8_t codes[MOST_POINTS][3];
        assert_ok(pn_pq_train(&training, &pq, some, centroids, &error));
        assert_ok(pn_pq_prepare(&pq, &arena, &error));
        assert_ok(pn_pq_encode(&pq, some, (uint8_t *)codes, sizeof codes[0], &error));
        for (size_t i = 0; i < some.count; i++) {
            float decoded[PARTS];
            pn_pq_decode(&pq, codes[i], decoded);
            assert_true(pn_points_l2(decoded, points + i * PARTS, PARTS) == 0);
        }
        pn_arena_release(&arena);
    }
    pn_pool_destroy(training.pool);
}

TEST(one_stray_number_does_not_stretch_the_range_of_sq) {
    static float numbers[150 * 1000];
    const pn_points all = {numbers, PN_COUNT(numbers), 1};
    numbers[77] = 1e9F;
    assert_true(pn_sq_train(all).high == 1e9F); /* unless it is all that there is to tell apart */
    fill(numbers + 100, all.count - 100, 0);
    assert_true(pn_sq_train(all).low == -3 && pn_sq_train(all).high == 3);
}

TEST(rabit_codes_are_read_as_they_were_stored) {
    enum { ROWS = 2 * PN_CODE_BLOCK + 5, WIDTH = 3, PARTS = 2 * PN_RABIT_BLOCK };
    uint8_t given[ROWS * WIDTH], stored[ROWS * WIDTH], found[3 * PN_CODE_BLOCK * WIDTH];
    for (size_t bits = 1; bits <= 8; bits++) {
        for (size_t i = 0; i < PARTS; i++) given[i] = (uint8_t)(next_random(&seed) % (1U << bits));
        pn_rabit_pack_extra(given, 2, bits, stored);
        pn_rabit_unpack_extra(stored, 2, bits, found);
        assert_memory_equal(found, given, PARTS);
    }
    for (size_t i = 0; i < sizeof given; i++) given[i] = (uint8_t)next_random(&seed);
    pn_rabit_store_signs(given, ROWS, WIDTH, stored);
    pn_rabit_arrange_signs(stored, ROWS, WIDTH, found);
    const pn_codes codes = {found, WIDTH, .in_blocks = true};
    for (size_t i = 0; i < sizeof given; i++)
        assert_int_equal(found[pn_code_offset(codes, i / WIDTH) + i % WIDTH * PN_CODE_BLOCK],
                         given[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kernel_finds_the_first_nearest_centroid),
        cmocka_unit_test(sums_that_overflow_still_name_a_centroid),
        cmocka_unit_test(k_means_finds_each_of_a_few_points_among_many_twins),
        cmocka_unit_test(pq_with_words_enough_loses_nothing),
        cmocka_unit_test(one_stray_number_does_not_stretch_the_range_of_sq),
        cmocka_unit_test(rabit_codes_are_read_as_they_were_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
