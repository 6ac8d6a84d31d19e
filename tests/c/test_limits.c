/* The limits of docs/safety.md that no table from a real writer comes near. The others are in
 * tests/safety/test_limits.py. */
#include <zstd.h>

#include "check.h"
#include "encoding/decode.h"
#include "exec/batch.h"
#include "storage/http/xml.h"

enum { ZSTD_BLOCK = 128 << 10 };

static pennon_error error;

static void add(pn_buffer *to, const void *bytes, size_t size) {
    assert_ok(pn_buffer_append(to, bytes, size, &error));
}

/* A frame that does not record its size. Each block repeats one byte, and so takes four. */
static void add_frame_of_zeros(pn_buffer *to, size_t size) {
    add(to, "\x28\xb5\x2f\xfd\x00\x38", 6);
    for (size_t left = size / ZSTD_BLOCK; left > 0; left--)
        add(to, &(uint32_t){ZSTD_BLOCK << 3 | 2 | (left == 1)}, 4);
}

/* Releases `stored`, and returns the room that was taken. */
static size_t inflate(pn_buffer *stored, pennon_status expected) {
    pn_inflater inflater = {0};
    pn_buffer plain = {0};
    assert_int_equal(pn_inflate(&inflater, PN_CODEC_ZSTD, pn_buffer_bytes(stored), &plain, &error),
                     expected);
    size_t taken = plain.size ? plain.size : plain.capacity;
    pn_buffer_release(&plain);
    pn_buffer_release(stored);
    pn_inflater_release(&inflater);
    return taken;
}

TEST(a_zstd_frame_of_4_gib_is_refused_unread) {
    pn_buffer stored = {0};
    add(&stored, &(uint64_t){(uint64_t)4 << 30}, 8);
    add_frame_of_zeros(&stored, (size_t)4 << 30);
    assert_int_equal(inflate(&stored, PENNON_UNSUPPORTED), 0);
    assert_int_equal(error.reason, PENNON_REASON_LIMIT);
}

TEST(a_size_that_the_frame_denies_takes_no_memory) {
    uint8_t plain[4096], frame[2 * sizeof plain];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof plain; i++) plain[i] = (uint8_t)(next_random(&seed) >> 32);
    pn_buffer stored = {0};
    add(&stored, &(uint64_t){100 << 20}, 8);
    add(&stored, frame, ZSTD_compress(frame, sizeof frame, plain, sizeof plain, 1));
    assert_int_equal(inflate(&stored, PENNON_CORRUPT), 0);
}

TEST(a_bare_zstd_frame_is_given_up_at_1_gib) {
    pn_buffer stored = {0};
    add_frame_of_zeros(&stored, 8 << 20);
    assert_int_equal(inflate(&stored, PENNON_OK), 8 << 20);
    add_frame_of_zeros(&stored, (size_t)64 << 30);
    assert_int_equal(inflate(&stored, PENNON_UNSUPPORTED), 1 << 30);
    assert_int_equal(error.reason, PENNON_REASON_LIMIT);
}

TEST(a_count_that_the_bytes_cannot_hold_takes_no_memory) {
    static const pn_encoding_kind kinds[] = {PN_ENCODING_INLINE_BITPACKING, PN_ENCODING_RLE,
                                             PN_ENCODING_BYTE_STREAM_SPLIT,
                                             PN_ENCODING_OUT_OF_LINE_BITPACKING};
    static const uint8_t zeros[64];
    pn_decoder decoder;
    pn_decoder_init(&decoder, NULL);
    for (size_t i = 0; i < PN_COUNT(kinds); i++) {
        pn_array values = pn_array_of_width(8, NULL);
        pennon_status status = pn_decode_block(&decoder, &(pn_encoding){kinds[i], .bits = 64},
                                               (pn_bytes){zeros, sizeof zeros}, INT32_MAX,
                                               pn_rows_range(0, INT32_MAX), &values, &error);
        bool takes_no_bits = kinds[i] == PN_ENCODING_OUT_OF_LINE_BITPACKING;
        assert_int_equal(status, takes_no_bits ? PENNON_UNSUPPORTED : PENNON_CORRUPT);
        assert_null(values.values.data);
    }
}

static pennon_status reserve_over_4_gib(void *user, size_t rows, pn_array *batch,
                                        pennon_error *failure) {
    (void)user, (void)rows;
    return pn_array_reserve_values(batch, ((size_t)4 << 30) + 1, failure);
}

TEST(a_row_has_at_most_4_gib_in_a_buffer) {
    const pn_batch_recipe recipe = {&(pn_type){.id = PN_LARGE_BINARY}, .fill = reserve_over_4_gib};
    pn_array row = {0};
    assert_true(pn_is_batch_full(pn_batch_build(&recipe, &(size_t){1}, &row, &error), &error));
}

static pennon_status parse_encoding_of_depth(size_t depth) {
    uint8_t message[256] = {0}, *const end = message + sizeof message, *start = end - 2;
    start[0] = PN_ENCODING_CONSTANT << 3 | 2;
    for (size_t level = 1; level < depth; level++) {
        const uint8_t size = (uint8_t)(end - start);
        const uint8_t list[] = {PN_ENCODING_FIXED_SIZE_LIST << 3 | 2,
                                (size + 3) | 0x80,
                                (size + 3) >> 7,
                                2 << 3 | 2,
                                size | 0x80,
                                size >> 7};
        memcpy(start -= sizeof list, list, sizeof list);
    }
    pn_arena arena = {0};
    const pn_encoding *encoding;
    pennon_status status =
        pn_encoding_parse((pn_bytes){start, end - start}, &arena, &encoding, &error);
    pn_arena_release(&arena);
    return status;
}

TEST(encodings_nest_32_deep) {
    assert_ok(parse_encoding_of_depth(32));
    assert_fails(parse_encoding_of_depth(33), PENNON_UNSUPPORTED, "nest over 32");
}

/* `depth` elements within each other, and `leaves` more in the innermost. */
static pennon_status parse_xml(size_t depth, size_t leaves) {
    pn_buffer text = {0};
    for (size_t i = 0; i < depth; i++) add(&text, "<a>", 3);
    for (size_t i = 0; i < leaves; i++) add(&text, "<b/>", 4);
    for (size_t i = 0; i < depth; i++) add(&text, "</a>", 4);
    add(&text, "", 1);
    pn_arena arena = {0};
    const pn_xml *root;
    pennon_status status = pn_xml_parse((const char *)text.data, &arena, &root, &error);
    pn_arena_release(&arena);
    pn_buffer_release(&text);
    return status;
}

TEST(xml_is_bounded_in_depth_and_in_elements) {
    assert_ok(parse_xml(16, 0));
    assert_int_equal(parse_xml(17, 1), PENNON_STORAGE);
    assert_ok(parse_xml(1, (1 << 20) - 1));
    assert_int_equal(parse_xml(1, 1 << 20), PENNON_STORAGE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_zstd_frame_of_4_gib_is_refused_unread),
        cmocka_unit_test(a_size_that_the_frame_denies_takes_no_memory),
        cmocka_unit_test(a_bare_zstd_frame_is_given_up_at_1_gib),
        cmocka_unit_test(a_count_that_the_bytes_cannot_hold_takes_no_memory),
        cmocka_unit_test(a_row_has_at_most_4_gib_in_a_buffer),
        cmocka_unit_test(encodings_nest_32_deep),
        cmocka_unit_test(xml_is_bounded_in_depth_and_in_elements),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
