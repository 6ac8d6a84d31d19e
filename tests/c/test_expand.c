/* Expanding a dictionary gives what picking its entries gives, whichever way it takes. */
#include "arrow/select.h"
#include "arrow/small_tables.h"
#include "check.h"

enum { MOST = 6000 };

static pennon_error error;

TEST(the_kernels_agree_with_their_scalar_twins) {
    uint64_t seed = 1;
    uint8_t table[PN_SMALL_TABLE], bytes[2][MOST + PN_SLACK];
    uint32_t codes[MOST + PN_SLACK], sums[2][MOST + PN_SLACK];
    for (size_t i = 0; i < PN_SMALL_TABLE; i++) table[i] = (uint8_t)next_random(&seed);
    for (size_t count = 1; count < MOST; count += 1 + count / 16) {
        for (size_t i = 0; i < PN_COUNT(codes); i++)
            codes[i] = (uint32_t)next_random(&seed) % (i < count ? PN_SMALL_TABLE : UINT32_MAX);
        for (size_t side = 0; side < 2; side++) {
            const pn_small_table_kernels *kernels =
                pn_small_table_kernels_for(side ? pn_cpu_isa() : PN_ISA_SCALAR);
            kernels->look_up(table, codes, count, bytes[side]);
            kernels->add_up(table, codes, count, 70000, sums[side]);
        }
        assert_memory_equal(bytes[0], bytes[1], count);
        assert_memory_equal(sums[0], sums[1], count * sizeof **sums);
    }
}

static void check(pn_type_id type, size_t entries, size_t shortest, size_t longest,
                  uint64_t *seed) {
    pn_array expanded, picked;
    pn_dictionary *dictionary;
    assert_ok(pn_array_init(&expanded, &(pn_type){.id = type}, NULL, &error));
    assert_ok(pn_array_init_like(&picked, &expanded, NULL, &error));
    assert_ok(pn_dictionary_create(&expanded, &dictionary, &error));
    for (size_t i = 0; i < entries; i++) {
        uint64_t words[5];
        for (size_t w = 0; w < PN_COUNT(words); w++) words[w] = next_random(seed);
        const size_t size = longest - i % (longest - shortest + 1);
        assert_ok(pn_array_append_value(&dictionary->values, words, size, &error));
    }
    pn_dictionary_prepare(dictionary);
    uint32_t codes[MOST + PN_SLACK];
    for (size_t call = 0; call < 2; call++) {
        const pn_rows rows = {0, 1 + next_random(seed) % MOST, codes};
        for (size_t i = 0; i < PN_COUNT(codes); i++)
            codes[i] = (uint32_t)(next_random(seed) % entries);
        assert_ok(pn_array_expand(&expanded, dictionary, codes, rows.count, true, &error));
        assert_ok(pn_array_append(&picked, &dictionary->values, rows, &error));
    }
    assert_int_equal(expanded.length, picked.length);
    assert_true(
        pn_bytes_equal(pn_buffer_bytes(&expanded.offsets), pn_buffer_bytes(&picked.offsets)));
    assert_true(pn_bytes_equal(pn_buffer_bytes(&expanded.values), pn_buffer_bytes(&picked.values)));
    pn_dictionary_release(dictionary);
    pn_array_release(&expanded);
    pn_array_release(&picked);
}

TEST(entries_of_any_size_and_number_are_expanded) {
    static const size_t counts[] = {1, 3, PN_SMALL_TABLE, PN_SMALL_TABLE + 1, 300};
    uint64_t seed = 2;
    for (size_t longest = 0; longest <= 33; longest++) {
        for (size_t i = 0; i < 4 * PN_COUNT(counts); i++)
            check(i % 2 ? PN_BINARY : PN_LARGE_BINARY, counts[i / 4], i / 2 % 2 ? longest : 0,
                  longest, &seed);
    }
}

/* Picks that look dense from their ends need not ascend. */
TEST(values_are_gathered_by_picks_that_are_mostly_neighbours) {
    static uint8_t from[2 * MOST * 16], to[MOST * 16];
    static uint32_t picks[MOST];
    uint64_t seed = 3;
    for (size_t i = 0; i < sizeof from; i++) from[i] = (uint8_t)next_random(&seed);
    for (size_t width = 1; width <= 16; width++) {
        const pn_rows rows = {(uint64_t)-5, MOST - width, picks};
        for (uint32_t i = 0, row = 5; i < rows.count; i++) {
            picks[i] = next_random(&seed) % 100 ? row : 5 + i / 2;
            row += 1 + (next_random(&seed) % 100 == 0);
        }
        pn_gather(to, from, width, rows);
        for (size_t i = 0; i < rows.count; i++)
            assert_memory_equal(to + i * width, from + pn_rows_at(rows, i) * width, width);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_kernels_agree_with_their_scalar_twins),
        cmocka_unit_test(entries_of_any_size_and_number_are_expanded),
        cmocka_unit_test(values_are_gathered_by_picks_that_are_mostly_neighbours),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
