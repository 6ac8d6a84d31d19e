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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_check_value_is_the_standard_one),
        cmocka_unit_test(any_length_and_any_cut_give_the_scalar_sum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
