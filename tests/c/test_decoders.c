/* Decoders and their kernels, against encoders written from the layouts. */
#include <stdlib.h>

#include "check.h"
#include "encoding/bitpack.h"
#include "encoding/compression.h"
#include "encoding/encoding.h"
#include "encoding/kernels.h"
#include "encoding/rle.h"
#include "encoding/variable.h"

enum { MOST = 700, WORDS = MOST / 64 + 3 };

/* The layout as bitpack.h states it, one bit at a time. */
static void pack(const uint64_t *values, size_t word_bits, size_t width, uint8_t *packed) {
    static const size_t order[] = {0, 4, 2, 6, 1, 5, 3, 7};
    size_t lanes = PN_BLOCK_VALUES / word_bits;
    for (size_t lane = 0; lane < lanes; lane++) {
        for (size_t bit = 0; bit < word_bits * width; bit++) {
            size_t r = bit / width, word = bit / word_bits * lanes + lane;
            uint64_t value = values[order[r / 8] * 16 + r % 8 * 128 + lane];
            pn_bit_put(packed, word * word_bits + bit % word_bits, value >> bit % width & 1);
        }
    }
}

static void expect_unpacked(const uint64_t *values, size_t word_bits, size_t width) {
    static uint8_t packed[PN_BLOCK_VALUES * 8], out[PN_BLOCK_VALUES * 8 + PN_SLACK];
    pennon_error error;
    const size_t size = word_bits / 8;
    const unsigned cut = 1 + width % 7;
    pack(values, word_bits, width, packed);
    for (int isa = PN_ISA_SCALAR; isa <= (int)pn_cpu_isa(); isa++) {
        memset(out, 0xaa, sizeof out);
        pn_decode_kernels_for((pn_isa)isa)
            ->unpack(packed, (unsigned)word_bits, (unsigned)width, 0, cut, out);
        assert_int_equal(out[cut * PN_STRIP_VALUES * size], 0xaa);
        pn_decode_kernels_for((pn_isa)isa)
            ->unpack(packed, (unsigned)word_bits, (unsigned)width, cut, 8,
                     out + cut * PN_STRIP_VALUES * size);
        for (size_t i = 0; i < PN_BLOCK_VALUES; i++)
            assert_int_equal(pn_uint_at(out, size, i), values[i]);
    }
    for (size_t i = 0; i < PN_BLOCK_VALUES; i++) {
        assert_ok(pn_unpack_out_of_line((pn_bytes){packed, width * PN_LANE_BYTES}, size, width,
                                        PN_BLOCK_VALUES, pn_rows_range(i, 1), out, &error));
        assert_int_equal(pn_uint_at(out, size, 0), values[i]);
    }
    for (size_t count = 1 + width; count <= PN_BLOCK_VALUES; count += 255) {
        const bool is_plain = count * size == width * PN_LANE_BYTES;
        assert_ok(pn_unpack_all((pn_bytes){packed, width * PN_LANE_BYTES}, size, width, count, out,
                                &error));
        for (size_t i = 0; i < count; i++)
            assert_int_equal(pn_uint_at(out, size, i),
                             is_plain ? pn_uint_at(packed, size, i) : values[i]);
    }
    for (size_t first = 0; first < PN_BLOCK_VALUES; first += 192) {
        const pn_rows rows = pn_rows_range(first, pn_min(32 * width, PN_BLOCK_VALUES - first));
        assert_ok(pn_unpack_out_of_line((pn_bytes){packed, width * PN_LANE_BYTES}, size, width,
                                        PN_BLOCK_VALUES, rows, out, &error));
        for (size_t i = 0; i < rows.count; i++)
            assert_int_equal(pn_uint_at(out, size, i), values[first + i]);
    }
}

/* Or the tests of the twins would compare the scalar kernels with themselves. */
TEST(every_arm_runs_the_neon_kernels) {
    if (!getenv("PENNON_SIMD")) assert_int_equal(pn_cpu_isa() == PN_ISA_NEON, PN_ARM64);
}

TEST(every_width_unpacks_whole_and_value_by_value) {
    uint64_t seed = 1, values[PN_BLOCK_VALUES];
    for (size_t word_bits = 8; word_bits <= 64; word_bits *= 2) {
        for (size_t width = 1; width <= word_bits; width++) {
            for (size_t i = 0; i < PN_BLOCK_VALUES; i++)
                values[i] = next_random(&seed) >> (64 - width);
            expect_unpacked(values, word_bits, width);
        }
    }
}

typedef struct level_results {
    uint64_t low[WORDS], high[WORDS], packed[WORDS];
    uint32_t ranks[MOST + 16];
    size_t packed_count, rank_count;
} level_results;

static void run_level_kernels(pn_isa isa, const uint16_t *levels, size_t count,
                              level_results *out) {
    const pn_decode_kernels *kernels = pn_decode_kernels_for(isa);
    size_t words = pn_div_up(count, 64);
    memset(out, 0, sizeof *out);
    kernels->at_most(levels, count, 1, out->low);
    kernels->at_most(levels, count, 40000, out->high);
    out->packed_count = kernels->extract(out->low, out->high, words, out->packed);
    out->rank_count = kernels->rank(out->low, out->high, words, 7, out->ranks);
}

TEST(level_kernels_agree_with_plain_loops) {
    static const uint16_t choices[] = {0, 1, 2, 40000, 40001, UINT16_MAX};
    uint64_t seed = 2;
    for (size_t count = 0; count < MOST; count += 1 + count / 16) {
        uint16_t levels[MOST];
        for (size_t i = 0; i < count; i++)
            levels[i] = choices[next_random(&seed) % PN_COUNT(choices)];
        for (int isa = PN_ISA_SCALAR; isa <= (int)pn_cpu_isa(); isa++) {
            level_results got;
            run_level_kernels((pn_isa)isa, levels, count, &got);
            size_t highs = 0, lows = 0;
            for (size_t i = 0; i < count; i++) {
                if (levels[i] <= 1) assert_int_equal(got.ranks[lows++], 7 + highs);
                if (levels[i] <= 40000)
                    assert_int_equal(pn_bit((uint8_t *)got.packed, highs++), levels[i] <= 1);
            }
            assert_true(got.packed_count == highs && got.rank_count == lows);
            assert_int_equal(got.ranks[lows], 7 + highs);
        }
    }
}

TEST(codes_are_looked_up_in_small_and_large_tables) {
    static const size_t sizes[] = {1, 9, 128, 129, 256, 257, 600};
    uint64_t seed = 3;
    for (size_t s = 0; s < PN_COUNT(sizes); s++) {
        uint8_t table[600 + PN_SLACK] = {0}, bits[MOST / 8 + PN_SLACK];
        uint32_t codes[MOST], largest = 0;
        for (size_t i = 0; i < sizes[s]; i++) table[i] = next_random(&seed) % 2 ? 0xff : 0;
        for (size_t i = 0; i < MOST; i++) {
            codes[i] = (uint32_t)(next_random(&seed) % sizes[s]);
            largest = (uint32_t)pn_max(largest, codes[i]);
        }
        for (int isa = PN_ISA_SCALAR; isa <= (int)pn_cpu_isa(); isa++) {
            const pn_decode_kernels *kernels = pn_decode_kernels_for((pn_isa)isa);
            kernels->look_up(codes, MOST, table, sizes[s], bits);
            for (size_t i = 0; i < MOST; i++)
                assert_int_equal(pn_bit(bits, i), table[codes[i]] != 0);
            assert_int_equal(kernels->largest(codes, MOST), largest);
        }
    }
}

TEST(one_descent_anywhere_is_found) {
    uint32_t values[40];
    for (int isa = PN_ISA_SCALAR; isa <= (int)pn_cpu_isa(); isa++) {
        for (size_t low = 1; low <= PN_COUNT(values); low++) {
            for (size_t i = 0; i < PN_COUNT(values); i++)
                values[i] = i == low ? 0 : INT32_MAX - 9 + (uint32_t)i / 2;
            assert_int_equal(
                pn_decode_kernels_for((pn_isa)isa)->ascend((uint8_t *)values, PN_COUNT(values)),
                low == PN_COUNT(values));
        }
    }
}

TEST(runs_expand_from_any_row) {
    pennon_error error;
    const uint16_t values[] = {7, 8, 9, 5}, expected[] = {7, 7, 9, 9, 9, 5};
    const uint8_t lengths[] = {2, 0, 3, 1};
    uint16_t out[PN_COUNT(expected) + PN_SLACK];
    pn_runs runs;
    assert_ok(pn_runs_of_chunk((pn_bytes){(const uint8_t *)values, sizeof values},
                               (pn_bytes){lengths, sizeof lengths}, 2, &runs, &error));
    for (size_t first = 0; first < PN_COUNT(expected); first++) {
        for (size_t count = 1; first + count <= PN_COUNT(expected); count++) {
            assert_ok(pn_runs_expand(&runs, pn_rows_range(first, count), (uint8_t *)out, &error));
            assert_memory_equal(out, expected + first, count * 2);
        }
    }
    assert_fails(pn_runs_expand(&runs, pn_rows_range(0, 7), (uint8_t *)out, &error), PENNON_CORRUPT,
                 "too few");
}

TEST(damaged_values_are_refused) {
    pennon_error error;
    uint8_t out[PN_BLOCK_VALUES * 4];
    const uint8_t too_wide[4] = {33}, cut_short[4 + 127] = {1};
    assert_fails(pn_unpack_inline((pn_bytes){too_wide, 4}, 4, pn_rows_range(0, 1), out, &error),
                 PENNON_CORRUPT, "33 bits");
    assert_fails(pn_unpack_inline((pn_bytes){cut_short, sizeof cut_short}, 4, pn_rows_range(0, 1),
                                  out, &error),
                 PENNON_CORRUPT, "cut short");
    assert_fails(pn_unpack_all((pn_bytes){cut_short, 127}, 2, 1, 100, out, &error), PENNON_CORRUPT,
                 "cut short");

    const uint32_t descending[] = {12, 16, 14, 0}, outside[] = {12, 14, 17, 0};
    pn_strings strings;
    assert_fails(pn_strings_of_chunk((pn_bytes){(const uint8_t *)descending, 16}, 4, 2,
                                     pn_rows_range(0, 2), &strings, &error),
                 PENNON_CORRUPT, "descend");
    assert_fails(pn_strings_of_chunk((pn_bytes){(const uint8_t *)outside, 16}, 4, 2,
                                     pn_rows_range(0, 2), &strings, &error),
                 PENNON_CORRUPT, "pass the end");

    const uint8_t boastful[] = {0xff, 0xff, 0xff, 0x7f, 0, 0, 0, 0, 1};
    pn_inflater inflater = {0};
    pn_buffer plain = {0};
    for (int codec = PN_CODEC_LZ4; codec <= PN_CODEC_ZSTD; codec++)
        assert_fails(pn_inflate(&inflater, (pn_codec)codec, (pn_bytes){boastful, sizeof boastful},
                                &plain, &error),
                     PENNON_CORRUPT, "impossible size");
    assert_null(plain.data);
    pn_inflater_release(&inflater);
}

TEST(encodings_of_unstable_formats_are_refused_by_name) {
    pennon_error error;
    pn_arena arena = {0};
    const pn_encoding *encoding;
    const uint8_t delta[] = {15 << 3 | 2, 0};
    assert_fails(pn_encoding_parse((pn_bytes){delta, sizeof delta}, &arena, &encoding, &error),
                 PENNON_UNSUPPORTED, "delta");
    assert_int_equal(error.reason, PENNON_REASON_ENCODING);
    pn_arena_release(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_arm_runs_the_neon_kernels),
        cmocka_unit_test(every_width_unpacks_whole_and_value_by_value),
        cmocka_unit_test(level_kernels_agree_with_plain_loops),
        cmocka_unit_test(codes_are_looked_up_in_small_and_large_tables),
        cmocka_unit_test(one_descent_anywhere_is_found),
        cmocka_unit_test(runs_expand_from_any_row),
        cmocka_unit_test(damaged_values_are_refused),
        cmocka_unit_test(encodings_of_unstable_formats_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
