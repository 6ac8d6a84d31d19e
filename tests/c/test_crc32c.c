/* CRC-32C: the processor's instructions agree with the scalar form, and that with the standard. */
#include "base/crc32c.h"
#include "check.h"

TEST(the_check_value_is_the_standard_one) {
    assert_int_equal(pn_crc32c(0, "123456789", 9), 0xe3069283);
    assert_int_equal(pn_crc32c(0, "", 0), 0);
}

TEST(any_length_and_any_cut_give_the_scalar_sum) {
    static uint8_t bytes[20000];
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (uint8_t)(i * 2654435761U >> 13);
    for (size_t size = 0; size + 7 < sizeof bytes; size += 1 + size / 16) {
        const uint8_t *start = bytes + size % 7;
        const uint32_t expected = pn_crc32c_with(PN_ISA_SCALAR, 0, start, size);
        const size_t cut = size / 3;
        assert_int_equal(pn_crc32c(0, start, size), expected);
        assert_int_equal(pn_crc32c(pn_crc32c(0, start, cut), start + cut, size - cut), expected);
    }
}

TEST(blocks_that_are_summed_together_or_joined_give_the_scalar_sums) {
    enum { MOST = 30 };
    static uint8_t bytes[1 + MOST * 1024];
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (uint8_t)(i * 2654435761U >> 13);
    for (size_t size = 64; size <= 1024; size *= 4) {
        uint32_t expected[MOST], found[MOST];
        pn_crc32c_blocks_with(PN_ISA_SCALAR, bytes + 1, size, MOST, expected);
        for (size_t count = 1; count <= MOST; count++) {
            pn_crc32c_blocks(bytes + 1, size, count, found);
            assert_memory_equal(found, expected, count * sizeof *found);
        }
        const pn_crc32c_joiner joiner = pn_crc32c_joiner_for(size);
        assert_int_equal(pn_crc32c_join(&joiner, found[0], found[1]),
                         pn_crc32c(0, bytes + 1, 2 * size));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_check_value_is_the_standard_one),
        cmocka_unit_test(any_length_and_any_cut_give_the_scalar_sum),
        cmocka_unit_test(blocks_that_are_summed_together_or_joined_give_the_scalar_sums),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
