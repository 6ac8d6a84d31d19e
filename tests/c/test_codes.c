/* The kernels for quantised vectors, against their scalar twins. */
#include <math.h>

#include "base/buffer.h"
#include "check.h"
#include "vector/codes.h"

enum { ROWS = 2 * PN_NIBBLE_BLOCK, WIDEST = 4200, ROOM = WIDEST + PN_SLACK };

static const size_t WIDTHS[] = {1, 2, 7, 8, 9, 24, 31, 32, 33, 128, 129, 300, 2048, 2049, WIDEST};
static const uint32_t PICKS[] = {63, 0, 5, 5, 17, 2, 40, 41, 42, 1, 62};
static const pn_rows CHOICES[] = {{0, ROWS, NULL}, {3, 1, NULL}, {0, PN_COUNT(PICKS), PICKS}};

static uint8_t bytes[ROWS * ROOM];
static float tables[ROOM * 256];
static uint64_t seed = 1;

static float random_float(void) { return (float)(next_random(&seed) % 2001) / 1000 - 1; }

static void fill(uint8_t *to, size_t size, bool is_extreme) {
    for (size_t i = 0; i < size; i++) to[i] = is_extreme ? UINT8_MAX : (uint8_t)next_random(&seed);
}

TEST(byte_look_ups_agree) {
    fill(bytes, sizeof bytes, false);
    for (size_t w = 0; w < PN_COUNT(WIDTHS); w++) {
        const pn_codes codes = {bytes, WIDTHS[w]};
        for (size_t i = 0; i < codes.width * 256; i++) tables[i] = random_float();
        for (size_t c = 0; c < PN_COUNT(CHOICES); c++) {
            float expected[ROWS], found[ROWS];
            pn_code_kernels_scalar.look_up_bytes(tables, codes, CHOICES[c], expected);
            pn_code_kernels_for(pn_cpu_isa())->look_up_bytes(tables, codes, CHOICES[c], found);
            for (size_t i = 0; i < CHOICES[c].count; i++)
                assert_true(fabsf(found[i] - expected[i]) <= 1e-6F * (float)codes.width);
        }
    }
}

TEST(weighted_sums_are_exact) {
    for (size_t round = 0; round < 2 * PN_COUNT(WIDTHS); round++) {
        const pn_codes codes = {bytes, WIDTHS[round / 2]};
        int16_t weights[ROOM] = {0};
        fill(bytes, sizeof bytes, round % 2);
        for (size_t i = 0; i < codes.width; i++)
            weights[i] = (int16_t)(round % 2 ? -INT16_MAX : random_float() * INT16_MAX);
        for (size_t c = 0; c < PN_COUNT(CHOICES); c++) {
            float expected[ROWS], found[ROWS];
            pn_code_kernels_scalar.weigh_bytes(weights, codes, CHOICES[c], expected);
            pn_code_kernels_for(pn_cpu_isa())->weigh_bytes(weights, codes, CHOICES[c], found);
            assert_memory_equal(found, expected, CHOICES[c].count * sizeof(float));
        }
    }
}

TEST(nibble_sums_are_exact) {
    static uint8_t rounded[WIDEST * 32];
    for (size_t round = 0; round < 2 * PN_COUNT(WIDTHS); round++) {
        const pn_codes block = {bytes, WIDTHS[round / 2]};
        int32_t expected[PN_NIBBLE_BLOCK], found[PN_NIBBLE_BLOCK];
        fill(bytes, sizeof bytes, false);
        fill(rounded, sizeof rounded, round % 2);
        pn_code_kernels_scalar.look_up_nibbles(rounded, block, expected);
        pn_code_kernels_for(pn_cpu_isa())->look_up_nibbles(rounded, block, found);
        assert_memory_equal(found, expected, sizeof found);
    }
}

TEST(rounded_tables_keep_within_their_error) {
    enum { WIDTH = 3, NUMBERS = WIDTH * 32 };
    const pn_codes block = {bytes, WIDTH};
    for (size_t round = 0; round < 200; round++) {
        uint8_t rounded[NUMBERS];
        int32_t sums[PN_NIBBLE_BLOCK];
        fill(bytes, NUMBERS, false);
        for (size_t i = 0; i < NUMBERS; i++) tables[i] = random_float();
        pn_rounding rounding = pn_round_tables(tables, NUMBERS / 16, rounded);
        pn_code_kernels_scalar.look_up_nibbles(rounded, block, sums);
        for (size_t row = 0; row < PN_NIBBLE_BLOCK; row++) {
            float near = rounding.base + rounding.step * (float)sums[row];
            assert_true(fabsf(near - pn_nibble_sum(tables, block, row)) <= rounding.error);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(byte_look_ups_agree),
        cmocka_unit_test(weighted_sums_are_exact),
        cmocka_unit_test(nibble_sums_are_exact),
        cmocka_unit_test(rounded_tables_keep_within_their_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
