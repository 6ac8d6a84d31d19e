/* What each encoder writes, the decoders read back by the encoding's own message. */
#include "arrow/select.h"
#include "base/wire/protobuf.h"
#include "check.h"
#include "encoding/distinct.h"
#include "encoding/encode.h"
#include "encoding/fsst_write.h"

static pennon_error error;
static const size_t COUNTS[] = {1, 2, 63, 64, 65, 256, 1023, 1024, 1025, 2500};

/* Rows before those that are encoded. */
enum { SKIPPED = 3 };

static pn_array words(size_t width, size_t count, size_t bits, size_t run, uint64_t *seed) {
    pn_array array = pn_array_of_width(width, NULL);
    uint64_t value = 0;
    for (size_t i = 0; i < count; i++) {
        if (bits && i % run == 0) value = next_random(seed) >> (64 - bits);
        assert_ok(pn_array_append_value(&array, &value, width, &error));
    }
    return array;
}

/* Of up to `longest` bytes, from an alphabet that includes 0 and FSST's escape. */
static pn_array strings(pn_type_id type, size_t count, size_t longest, size_t letters,
                        uint64_t *seed) {
    pn_array array;
    uint8_t bytes[600];
    assert_ok(pn_array_init(&array, &(pn_type){.id = type}, NULL, &error));
    for (size_t i = 0; i < count; i++) {
        const size_t size = next_random(seed) % (longest + 1);
        for (size_t j = 0; j < size; j++) bytes[j] = (uint8_t)(next_random(seed) % letters - 1);
        assert_ok(pn_array_append_value(&array, bytes, size, &error));
    }
    return array;
}

static const pn_encoding *through_its_message(const pn_encoding *encoding, pn_arena *arena) {
    pn_proto_writer message = {0};
    pn_proto_field at[2];
    const pn_encoding *parsed = NULL;
    pn_encoding_put(&message, 1, encoding);
    assert_true(pn_proto_fields(pn_buffer_bytes(&message.bytes), at, PN_COUNT(at)));
    assert_ok(pn_encoding_parse(at[1].bytes, arena, &parsed, &error));
    pn_buffer_release(&message.bytes);
    return parsed;
}

/* `from` is what is encoded, and `plain` what has to come back. */
static void assert_round_trip(const pn_encoding *encoding, const pn_array *from,
                              const pn_array *plain, bool as_block) {
    pn_arena arena = {0};
    pn_encoder encoder;
    pn_decoder decoder;
    pn_buffer out = {0};
    pn_array back;
    pn_encoder_init(&encoder, NULL);
    pn_decoder_init(&decoder, NULL);
    assert_ok(pn_array_init_like(&back, plain, NULL, &error));
    const pn_encoding *parsed = through_its_message(encoding, &arena);
    const pn_rows rows = pn_rows_range(SKIPPED, from->length - SKIPPED),
                  all = pn_rows_range(0, rows.count);
    if (as_block) {
        assert_ok(pn_encode_block(&encoder, encoding, from, rows, &out, &error));
        assert_ok(pn_decode_block(&decoder, parsed, pn_buffer_bytes(&out), rows.count, all, &back,
                                  &error));
    } else {
        size_t sizes[2] = {0};
        assert_ok(pn_encode_chunk(&encoder, encoding, from, rows, &out, sizes, &error));
        assert_int_equal(out.size, pn_round_up(sizes[0], 8) + pn_round_up(sizes[1], 8));
        const pn_bytes buffers[] = {{out.data, sizes[0]},
                                    {out.data + pn_round_up(sizes[0], 8), sizes[1]}};
        const pn_chunk_values chunk = {rows.count, pn_chunk_buffer_count(encoding), buffers};
        assert_ok(pn_decode_chunk(&decoder, parsed, chunk, all, &back, &error));
    }
    assert_int_equal(back.length, rows.count);
    for (size_t i = 0; i < rows.count; i++)
        assert_true(pn_bytes_equal(pn_array_value(&back, i), pn_array_value(plain, SKIPPED + i)));
    pn_array_release(&back);
    pn_buffer_release(&out);
    pn_decoder_release(&decoder);
    pn_encoder_release(&encoder);
    pn_arena_release(&arena);
}

static void assert_round_trips_compressed(const pn_encoding *inner, const pn_array *from,
                                          const pn_array *plain, bool as_block) {
    assert_round_trip(inner, from, plain, as_block);
    for (pn_codec codec = PN_CODEC_LZ4; codec <= PN_CODEC_ZSTD; codec++) {
        const pn_encoding general = {.kind = PN_ENCODING_GENERAL, .codec = codec, .inner = inner};
        assert_round_trip(&general, from, plain, as_block);
    }
}

TEST(bits_are_packed_to_every_width) {
    uint64_t seed = 1;
    for (size_t width = 1; width <= 8; width *= 2) {
        for (size_t bits = 0; bits <= width * 8; bits++) {
            for (size_t i = 0; i < PN_COUNT(COUNTS); i++) {
                pn_array values = words(width, SKIPPED + COUNTS[i], bits, 1, &seed);
                pn_encoding packed = {.kind = PN_ENCODING_INLINE_BITPACKING, .bits = width * 8};
                assert_round_trip(&packed, &values, &values, false);
                packed.kind = PN_ENCODING_OUT_OF_LINE_BITPACKING;
                packed.packed_bits = bits;
                if (bits) assert_round_trip(&packed, &values, &values, true);
                pn_array_release(&values);
            }
        }
    }
}

TEST(runs_of_any_length_come_back) {
    static const size_t runs[] = {1, 2, 254, 255, 256, 510, 9000};
    uint64_t seed = 2;
    for (size_t width = 1; width <= 8; width *= 2) {
        for (size_t i = 0; i < PN_COUNT(COUNTS) * PN_COUNT(runs); i++) {
            pn_array values = words(width, SKIPPED + COUNTS[i / PN_COUNT(runs)], width * 8,
                                    runs[i % PN_COUNT(runs)], &seed);
            const pn_encoding rle = {.kind = PN_ENCODING_RLE, .bits = width * 8};
            assert_round_trip(&rle, &values, &values, false);
            assert_round_trip(&rle, &values, &values, true);
            pn_array_release(&values);
        }
    }
}

TEST(words_come_back_flat_split_and_compressed) {
    uint64_t seed = 3;
    for (size_t i = 0; i < PN_COUNT(COUNTS) * 2; i++) {
        const size_t width = i % 2 ? 4 : 8;
        pn_array values = words(width, SKIPPED + COUNTS[i / 2], 20, 3, &seed);
        pn_encoding encoding = {.kind = PN_ENCODING_FLAT, .bits = width * 8};
        assert_round_trips_compressed(&encoding, &values, &values, true);
        encoding.kind = PN_ENCODING_BYTE_STREAM_SPLIT;
        assert_round_trips_compressed(&encoding, &values, &values, false);
        pn_array_release(&values);
    }
}

TEST(strings_come_back_from_chunks_and_blocks) {
    uint64_t seed = 4;
    for (size_t i = 0; i < PN_COUNT(COUNTS) * 4; i++) {
        pn_array values = strings(i % 2 ? PN_BINARY : PN_LARGE_BINARY, SKIPPED + COUNTS[i / 4],
                                  i % 4 / 2 * 9, 256, &seed);
        const pn_encoding variable = {.kind = PN_ENCODING_VARIABLE, .bits = values.width * 8ULL};
        assert_round_trips_compressed(&variable, &values, &values, false);
        assert_round_trips_compressed(&variable, &values, &values, true);
        pn_array_release(&values);
    }
}

/* Returns to how many percent the strings shrank. */
static size_t assert_fsst_round_trip(const pn_array *sample, const pn_array *values) {
    pn_fsst fsst;
    pn_buffer scratch = {0};
    pn_array compressed;
    size_t expected;
    assert_ok(pn_fsst_train(sample, &scratch, &fsst, &expected, &error));
    assert_ok(pn_array_init_like(&compressed, values, NULL, &error));
    assert_ok(pn_fsst_compress(&fsst, values, &scratch, &compressed, &error));
    const pn_encoding variable = {.kind = PN_ENCODING_VARIABLE, .bits = values->width * 8ULL};
    const pn_encoding encoding = {.kind = PN_ENCODING_FSST, .fsst = &fsst, .inner = &variable};
    assert_round_trip(&encoding, &compressed, values, false);
    const size_t percent = compressed.values.size * 100 / pn_max(values->values.size, 1);
    pn_array_release(&compressed);
    pn_buffer_release(&scratch);
    return percent;
}

TEST(fsst_takes_any_bytes_with_any_table) {
    static const size_t alphabets[] = {1, 2, 5, 256}, longest[] = {1, 9, 500};
    uint64_t seed = 5;
    for (size_t i = 0; i < 60; i++) {
        const pn_type_id type = i % 7 % 2 ? PN_BINARY : PN_LARGE_BINARY;
        pn_array values = strings(type, SKIPPED + COUNTS[i % PN_COUNT(COUNTS)], longest[i % 3],
                                  alphabets[i / 15], &seed);
        pn_array others = strings(type, 99, 30, 3, &seed);
        if (values.values.size) assert_fsst_round_trip(&values, &values);
        assert_in_range(assert_fsst_round_trip(&others, &values), 0, 200);
        pn_array_release(&values);
        pn_array_release(&others);
    }
}

TEST(fsst_finds_the_symbols_of_a_small_alphabet) {
    uint64_t seed = 6;
    pn_array values = strings(PN_BINARY, 2000, 200, 2, &seed);
    assert_in_range(assert_fsst_round_trip(&values, &values), 12, 40);
    pn_array_release(&values);
}

static void assert_coded(const pn_array *values) {
    static uint32_t codes[3000];
    pn_distinct set;
    assert_ok(pn_distinct_init(&set, values, NULL, &error));
    assert_false(pn_distinct_has(&set, values, 0));
    assert_ok(
        pn_distinct_add(&set, values, pn_rows_range(0, values->length), SIZE_MAX, codes, &error));
    size_t next = 0;
    for (size_t i = 0; i < values->length; i++) {
        assert_in_range(codes[i], 0, next);
        assert_true(
            pn_bytes_equal(pn_array_value(&set.values, codes[i]), pn_array_value(values, i)));
        assert_true(pn_distinct_has(&set, values, i));
        for (size_t j = 0; codes[i] == next && j < next; j++)
            assert_false(pn_bytes_equal(pn_array_value(&set.values, j), pn_array_value(values, i)));
        next += codes[i] == next;
    }
    assert_int_equal(set.values.length, next);
    pn_distinct_release(&set);
}

TEST(distinct_values_are_numbered_as_they_come) {
    uint64_t seed = 7;
    for (size_t width = 1; width <= 8; width++) {
        pn_array values = words(width, 3000, 8, 1, &seed);
        assert_coded(&values);
        pn_array_release(&values);
    }
    pn_array values = strings(PN_LARGE_BINARY, 3000, 12, 2, &seed);
    assert_coded(&values);
    pn_array_release(&values);
}

TEST(any_one_byte_tells_two_values_apart) {
    pn_array values;
    uint8_t bytes[40] = {0};
    assert_ok(pn_array_init(&values, &(pn_type){.id = PN_BINARY}, NULL, &error));
    for (size_t size = 0; size < sizeof bytes; size++) {
        for (size_t changed = 0; changed <= size; changed++) {
            bytes[changed] = 1;
            assert_ok(pn_array_append_value(&values, bytes, size, &error));
            assert_ok(pn_array_append_value(&values, bytes, size, &error));
            bytes[changed] = 0;
        }
    }
    assert_coded(&values);
    pn_array_release(&values);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bits_are_packed_to_every_width),
        cmocka_unit_test(runs_of_any_length_come_back),
        cmocka_unit_test(words_come_back_flat_split_and_compressed),
        cmocka_unit_test(strings_come_back_from_chunks_and_blocks),
        cmocka_unit_test(fsst_takes_any_bytes_with_any_table),
        cmocka_unit_test(fsst_finds_the_symbols_of_a_small_alphabet),
        cmocka_unit_test(distinct_values_are_numbered_as_they_come),
        cmocka_unit_test(any_one_byte_tells_two_values_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
