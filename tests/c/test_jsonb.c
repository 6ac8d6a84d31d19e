/* Binary JSON to text, and the shortest form of its numbers. */
#include <float.h>

#include "base/shortest.h"
#include "check.h"
#include "encoding/jsonb.h"

#define BYTES(literal) ((pn_bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

/* {"a":[-2,"x\n",true],"b":1.5} */
static const char DOCUMENT[] = "\x40\0\0\2"
                               "\x10\0\0\1"
                               "\x10\0\0\1"
                               "\x50\0\0\x14"
                               "\x20\0\0\x09"
                               "ab"
                               "\x80\0\0\3"
                               "\x20\0\0\2"
                               "\x10\0\0\2"
                               "\x40\0\0\0"
                               "\x40\xfe"
                               "x\n"
                               "\x60\x3f\xf8\0\0\0\0\0\0";

/* Makes `text` an array of the one document, within `limit` bytes. */
static pennon_status print(pn_bytes document, size_t limit, pn_array *text, pennon_error *error) {
    pn_array stored;
    pn_array_release(text);
    PN_TRY(pn_array_init(&stored, &(pn_type){.id = PN_LARGE_BINARY}, NULL, error));
    PN_TRY(pn_array_append_value(&stored, document.data, document.size, error));
    PN_TRY(pn_array_init(text, &(pn_type){.id = PN_STRING}, NULL, error));
    pn_array_set_limit(text, limit);
    pennon_status status = pn_jsonb_append_text(text, &stored, error);
    pn_array_release(&stored);
    return status;
}

TEST(a_document_is_printed_within_the_batch_limit) {
    pennon_error error;
    pn_array text = {0};
    const pn_bytes expected = BYTES("{\"a\":[-2,\"x\\n\",true],\"b\":1.5}");
    assert_ok(print(BYTES(DOCUMENT), expected.size, &text, &error));
    assert_true(pn_bytes_equal(pn_array_value(&text, 0), expected));
    assert_true(pn_is_batch_full(print(BYTES(DOCUMENT), expected.size - 1, &text, &error), &error));
    pn_array_release(&text);
}

TEST(a_document_that_is_cut_short_or_changed_is_safe) {
    pennon_error error;
    pn_array text = {0};
    pn_bytes document = BYTES(DOCUMENT);
    for (size_t size = 1; size < document.size; size++)
        assert_fails(print((pn_bytes){document.data, size}, SIZE_MAX, &text, &error),
                     PENNON_CORRUPT, "malformed");
    for (size_t bit = 0; bit < document.size * 8; bit++) {
        uint8_t changed[sizeof DOCUMENT];
        memcpy(changed, DOCUMENT, sizeof changed);
        changed[bit / 8] ^= 1 << bit % 8;
        pennon_status status = print((pn_bytes){changed, document.size}, SIZE_MAX, &text, &error);
        assert_true(status == PENNON_OK || status == PENNON_CORRUPT ||
                    (status == PENNON_UNSUPPORTED && error.reason == PENNON_REASON_ENCODING));
    }
    assert_fails(print(BYTES("\x20\0\0\0\x10\0\0\1\xff"), SIZE_MAX, &text, &error), PENNON_CORRUPT,
                 "UTF-8");
    pn_array_release(&text);
}

TEST(nesting_takes_no_stack) {
    const size_t depth = 200000, size = depth * 8 + 4;
    uint32_t *words = pn_malloc(size);
    assert_non_null(words);
    for (size_t i = 0; i < depth; i++) {
        words[2 * i] = __builtin_bswap32(0x80000001);
        words[2 * i + 1] = __builtin_bswap32((uint32_t)(0x50000000 + size - 8 * (i + 1)));
    }
    words[2 * depth] = __builtin_bswap32(0x80000000);
    pennon_error error;
    pn_array text = {0};
    assert_ok(print((pn_bytes){(const uint8_t *)words, size}, SIZE_MAX, &text, &error));
    assert_int_equal(text.values.size, 2 * (depth + 1));
    assert_memory_equal(text.values.data + depth - 1, "[[]]", 4);
    pn_array_release(&text);
    pn_free(words);
}

TEST(floats_get_their_shortest_digits) {
    static const struct {
        double value;
        bool is_single;
        pn_decimal expected;
    } cases[] = {
        {0, false, {0, 0}},
        {-1200, false, {12, 2}},
        {0.1 + 0.2, false, {30000000000000004, -17}},
        {0x1p-44, false, {5684341886080802, -29}},
        {DBL_TRUE_MIN, false, {5, -324}},
        {DBL_MAX, false, {17976931348623157, 292}},
        {0.1F, true, {1, -1}},
        {FLT_MAX, true, {34028235, 31}},
    };
    for (size_t i = 0; i < PN_COUNT(cases); i++) {
        pn_decimal found = pn_shortest(cases[i].value, cases[i].is_single);
        assert_int_equal(found.digits, cases[i].expected.digits);
        assert_int_equal(found.exponent, cases[i].expected.exponent);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_document_is_printed_within_the_batch_limit),
        cmocka_unit_test(a_document_that_is_cut_short_or_changed_is_safe),
        cmocka_unit_test(nesting_takes_no_stack),
        cmocka_unit_test(floats_get_their_shortest_digits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
