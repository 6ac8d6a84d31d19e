/* Roaring bitmaps and sequences of row ids, written and read back. */
#include "base/bitmap.h"
#include "base/wire/protobuf.h"
#include "base/wire/roaring.h"
#include "check.h"
#include "format/sequence.h"
#include "table/sequence.h"

enum { BITS = 5 * PN_ROARING_BLOCK + 77, IDS = 3000, SHAPES = 7 };

/* None, all, few, half, runs, and blocks that differ. */
static bool is_member(size_t shape, size_t i, uint64_t random) {
    const bool members[SHAPES] = {
        false,         true,        random % 1000 == 0,
        random % 2,    i / 300 % 2, i / PN_ROARING_BLOCK % 2 ? random % 3 == 0 : i % 9000 < 50,
        i > 5 && i < 9};
    return members[shape];
}

TEST(bitmaps_of_any_shape_read_back) {
    static uint8_t bitmap[BITS / 8 + 1];
    static uint32_t members[BITS];
    pennon_error error;
    uint64_t seed = 1;
    for (size_t shape = 0; shape < SHAPES; shape++) {
        size_t count = 0;
        for (uint32_t i = 0; i < BITS; i++) {
            pn_bit_put(bitmap, i, is_member(shape, i, next_random(&seed)));
            if (pn_bit(bitmap, i)) members[count++] = i;
        }
        pn_buffer of_bits = {0}, of_list = {0}, read = {0};
        assert_ok(pn_roaring_write(bitmap, BITS, &of_bits, &error));
        assert_ok(pn_roaring_write_list(members, count, &of_list, &error));
        const pn_bytes stored = pn_buffer_bytes(&of_bits);
        assert_true(pn_bytes_equal(stored, pn_buffer_bytes(&of_list)));
        assert_ok(pn_roaring_read_list(stored, count, &read, &error));
        assert_true(pn_bytes_equal(pn_buffer_bytes(&read),
                                   (pn_bytes){(const uint8_t *)members, count * sizeof *members}));
        if (count)
            assert_fails(pn_roaring_read_list(stored, count - 1, &read, &error), PENNON_CORRUPT,
                         "too many");
        pn_buffer_release(&of_bits);
        pn_buffer_release(&of_list);
        pn_buffer_release(&read);
    }
}

static uint64_t next_id(size_t shape, uint64_t last, uint64_t random) {
    const uint64_t ids[SHAPES] = {last + 1,
                                  last + 1 + (random % 100 == 0),
                                  last + 1 + random % 3,
                                  last + 1 + random % 900,
                                  last + 1 + (random % 70 == 0 ? random >> 30 : 0),
                                  last - 1,
                                  random >> 1};
    return ids[shape];
}

TEST(row_ids_in_any_order_read_back) {
    static uint64_t ids[IDS], read[IDS];
    pennon_error error;
    uint64_t seed = 1;
    for (size_t shape = 0; shape < SHAPES; shape++) {
        for (size_t i = 0; i < IDS; i++)
            ids[i] = next_id(shape, i ? ids[i - 1] : IDS, next_random(&seed));
        pn_proto_writer out = {0};
        pn_put_row_ids(&out, ids, IDS);
        pn_arena arena = {0};
        size_t count = 0;
        pn_cursor in = pn_cursor_over(pn_buffer_bytes(&out.bytes));
        for (pn_proto_field field; pn_proto_next(&in, &field);) {
            pn_sequence segment;
            assert_ok(pn_sequence_parse(field.bytes, &arena, &segment, &error));
            assert_true(segment.count <= IDS - count);
            pn_sequence_gather(&segment, pn_rows_range(0, segment.count), read + count);
            count += segment.count;
        }
        assert_int_equal(count, IDS);
        assert_memory_equal(ids, read, sizeof ids);
        if (shape < 3) assert_true(out.bytes.size < IDS / 3);
        pn_arena_release(&arena);
        pn_buffer_release(&out.bytes);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(bitmaps_of_any_shape_read_back),
                                       cmocka_unit_test(row_ids_in_any_order_read_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
