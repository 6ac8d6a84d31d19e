/* The kernels for quantised vectors, against their scalar twins. */
#include <math.h>

#include "base/buffer.h"
#include "check.h"
#include "vector/codes.h"

enum { ROWS = 2 * PN_CODE_BLOCK, WIDEST = 4200, ROOM = WIDEST + PN_SLACK };

static const size_t WIDTHS[] = {1, 2, 7, 8, 9, 24, 31, 32, 33, 128, 129, 300, 2048, 2049, WIDEST};
static const uint32_t PICKS[] = {63, 0, 5, 5, 17, 2, 40, 41, 42, 1, 62};
static const pn_rows CHOICES[] = {{0, ROWS, NULL}, {3, 1, NULL}, {0, PN_COUNT(PICKS), PICKS}};

static uint8_t bytes[ROWS * ROOM];
static float tables[ROOM * 256];
static uint8_t rounded[ROOM * 256];
static uint64_t seed = 1;

static float random_float(void) { return (float)(next_random(&seed) % 2001) / 1000 - 1; }

static void fill(uint8_t *to, size_t size, bool is_extreme) {
    for (size_t i = 0; i < size; i++) to[i] = is_extreme ? UINT8_MAX : (uint8_t)next_random(&seed);
}

TEST(weighted_sums_are_exact) {
    for (size_t round = 0; round < 2 * PN_COUNT(WIDTHS); round++) {
        const pn_codes codes = {.data = bytes, .width = WIDTHS[round / 2]};
        int16_t weights[ROOM] = {0};
        fill(bytes, sizeof bytes, round % 2);
        for (size_t i = 0; i < codes.width; i++)
            weights[i] = (int16_t)(round % 2 ? -INT16_MAX : random_float() * INT16_MAX);
        for (size_t c = 0; c < PN_COUNT(CHOICES); c++) {
            float expected[ROWS], found[ROWS];
            pn_code_kernels_scalar.weigh(weights, codes, CHOICES[c], expected);
            pn_code_kernels_for(pn_cpu_isa())->weigh(weights, codes, CHOICES[c], found);
            assert_memory_equal(found, expected, CHOICES[c].count * sizeof(float));
        }
    }
}

static pn_codes random_blocks(size_t width, bool are_nibbles) {
    const pn_codes codes = {bytes, width, true, are_nibbles};
    fill(bytes, ROWS * width, false);
    for (size_t i = 0; i < pn_tables_size(codes); i++) tables[i] = random_float();
    return codes;
}

TEST(sums_from_rounded_tables_agree_and_keep_within_their_error) {
    for (size_t round = 0; round < 2 * PN_COUNT(WIDTHS); round++) {
        const pn_codes codes = random_blocks(WIDTHS[round / 2], round % 2);
        int32_t expected[PN_CODE_BLOCK], found[PN_CODE_BLOCK];
        const pn_code_kernels *best = pn_code_kernels_for(pn_cpu_isa());
        pn_round_tables(&pn_code_kernels_scalar, tables, codes, rounded);
        pn_code_kernels_scalar.look_up(rounded, codes, PN_CODE_BLOCK, expected);
        pn_code_rounding rounding = pn_round_tables(best, tables, codes, rounded);
        best->look_up(rounded, codes, PN_CODE_BLOCK, found);
        assert_memory_equal(found, expected, sizeof found);
        for (size_t i = 0; i < PN_CODE_BLOCK; i++) {
            float near = rounding.base + rounding.step * (float)found[i];
            float sum = pn_code_sum(tables, codes, PN_CODE_BLOCK + i);
            assert_true(fabsf(near - sum) <= rounding.error * 1.001F);
        }
    }
}

TEST(the_largest_sums_do_not_wrap) {
    int32_t sums[PN_CODE_BLOCK];
    fill(rounded, sizeof rounded, true);
    pn_code_kernels_for(pn_cpu_isa())->look_up(rounded, random_blocks(WIDEST, true), 0, sums);
    for (size_t i = 0; i < PN_CODE_BLOCK; i++) assert_int_equal(sums[i], 2 * WIDEST * UINT8_MAX);
}

/* The numbers are small multiples of a half, so no instruction set rounds. */
TEST(screens_agree) {
    for (size_t round = 0; round < 100; round++) {
        float factors[3][ROWS];
        int32_t sums[PN_CODE_BLOCK];
        for (size_t i = 0; i < PN_CODE_BLOCK; i++) sums[i] = (int32_t)(next_random(&seed) % 20);
        for (size_t i = 0; i < (size_t)3 * ROWS; i++)
            factors[i % 3][i / 3] = i % 50 ? roundf(random_float() * 8) : NAN;
        const pn_screen by = {
            {-4, 0.5F, 1}, factors[0], round % 2 ? factors[1] : NULL, round % 3 ? factors[2] : NULL,
            1.5F,          -1};
        assert_int_equal(pn_code_kernels_for(pn_cpu_isa())->screen(&by, PN_CODE_BLOCK, sums),
                         pn_code_kernels_scalar.screen(&by, PN_CODE_BLOCK, sums));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weighted_sums_are_exact),
        cmocka_unit_test(sums_from_rounded_tables_agree_and_keep_within_their_error),
        cmocka_unit_test(the_largest_sums_do_not_wrap),
        cmocka_unit_test(screens_agree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
