/* The two forms in which deleted rows are listed: Roaring bitmaps and Arrow files. */
#include <stdio.h>

#include "arrow/ipc/file_read.h"
#include "base/alloc.h"
#include "base/bitmap.h"
#include "base/wire/roaring.h"
#include "check.h"

enum { BITS = 3 * 65536 + 70 };

static pennon_error error;

/* Calls `read` on every prefix, and with each of the first bytes changed in three ways. The input
 * ends where its allocation does, so that a sanitizer sees any read past it. */
static void damage(pn_bytes intact, size_t changed, pennon_status (*read)(pn_bytes stored)) {
    uint8_t *copy = pn_malloc(intact.size);
    for (size_t size = 0; size < intact.size; size++) {
        uint8_t *start = memcpy(copy + intact.size - size, intact.data, size);
        assert_int_equal(read((pn_bytes){start, size}), PENNON_CORRUPT);
    }
    memcpy(copy, intact.data, intact.size);
    for (size_t i = 0; i < 3 * pn_min(changed, intact.size); i++) {
        copy[i / 3] ^= (const uint8_t[]){0x01, 0x80, 0xff}[i % 3];
        assert_int_not_equal(read((pn_bytes){copy, intact.size}), PENNON_OUT_OF_MEMORY);
        copy[i / 3] = intact.data[i / 3];
    }
    pn_free(copy);
}

static uint8_t members[(BITS + 7) / 8];

static pennon_status read_roaring(pn_bytes stored) {
    memset(members, 0, sizeof members);
    return pn_roaring_read(stored, members, BITS, &error);
}

#define WORDS(...) \
    ((pn_bytes){(const uint8_t *)(uint16_t[]){__VA_ARGS__}, sizeof((uint16_t[]){__VA_ARGS__})})

TEST(roaring_arrays) {
    pn_bytes stored = WORDS(12346, 0, 2, 0, 0, 1, 3, 0, 24, 0, 28, 0, 5, 65535, 69);
    assert_ok(read_roaring(stored));
    assert_int_equal(pn_bitmap_count(members, 0, BITS), 3);
    assert_true(pn_bit(members, 5) && pn_bit(members, 65535) && pn_bit(members, BITS - 1));
    damage(stored, SIZE_MAX, read_roaring);

    assert_ok(read_roaring(WORDS(12346, 0, 0, 0)));
    assert_fails(read_roaring(WORDS(12346, 0, 1, 0, 3, 0, 16, 0, 70)), PENNON_CORRUPT,
                 "below 196678");
    assert_fails(read_roaring(WORDS(12346, 0, 1, 0, 4, 0, 16, 0, 0)), PENNON_CORRUPT, "below");
    assert_fails(read_roaring(WORDS(12346, 0, 1, 0, 0, 1, 16, 0, 9, 9)), PENNON_CORRUPT,
                 "ascending");
}

/* With runs, the header has an odd size, and positions only from four containers on. */
static pn_buffer with_runs(uint16_t containers, uint8_t flags, pn_bytes rest) {
    pn_buffer stored = {0};
    assert_ok(pn_buffer_append(&stored, (uint16_t[]){12347, containers - 1}, 4, &error));
    assert_ok(pn_buffer_append(&stored, &flags, 1, &error));
    assert_ok(pn_buffer_append(&stored, rest.data, rest.size, &error));
    return stored;
}

TEST(roaring_runs_and_bitmaps) {
    pn_buffer stored = with_runs(1, 1, WORDS(1, 65535, 1, 0, 65535));
    assert_ok(read_roaring(pn_buffer_bytes(&stored)));
    assert_int_equal(pn_bitmap_find(members, 0, BITS, true), 65536);
    assert_int_equal(pn_bitmap_find(members, 65536, BITS, false), 2 * 65536);
    pn_buffer_release(&stored);

    stored = with_runs(4, 0x9,
                       WORDS(0, 6, 1, 0, 2, 32767, 3, 9, /* keys and counts */
                             0, 0, 0, 0, 0, 0, 0, 0,     /* positions */
                             2, 3, 1, 100, 4, 77));      /* two runs; an array */
    for (size_t i = 0; i < 8192; i++) assert_ok(pn_buffer_append(&stored, "\x55", 1, &error));
    assert_ok(pn_buffer_append(&stored, (uint16_t[]){1, 60, 9}, 6, &error));
    assert_ok(read_roaring(pn_buffer_bytes(&stored)));
    for (size_t i = 0; i < BITS; i++) {
        bool expected = i == 3 || i == 4 || (i >= 100 && i < 105) || i == 65536 + 77 ||
                        (i / 65536 == 2 && i % 2 == 0) || i >= BITS - 10;
        assert_int_equal(pn_bit(members, i), expected);
    }
    damage(pn_buffer_bytes(&stored), 100, read_roaring);
    pn_buffer_release(&stored);
}

static pn_bytes arrow_file(const char *name) {
    static uint8_t content[4096];
    char path[64];
    snprintf(path, sizeof path, "tests/data/row_lists/%s.arrow", name);
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    size_t size = fread(content, 1, sizeof content, file);
    fclose(file);
    return (pn_bytes){content, size};
}

static pennon_status read_arrow(pn_bytes stored) {
    pn_buffer numbers = {0};
    pennon_status status = pn_ipc_read_integers(stored, 100, &numbers, &error);
    assert_in_range(numbers.size, 0, 400);
    pn_buffer_release(&numbers);
    return status;
}

TEST(arrow_files) {
    const char *const names[] = {"zstd", "old"};
    for (size_t n = 0; n < PN_COUNT(names); n++) {
        pn_bytes stored = arrow_file(names[n]);
        pn_buffer numbers = {0};
        assert_ok(pn_ipc_read_integers(stored, 100, &numbers, &error));
        assert_int_equal(numbers.size, 400);
        for (size_t i = 0; i < 100; i++)
            assert_int_equal(pn_load(numbers.data + 4 * i, 4), 7 * i % 100);
        assert_fails(pn_ipc_read_integers(stored, 99, &numbers, &error), PENNON_CORRUPT,
                     "more values");
        pn_buffer_release(&numbers);
        damage(stored, SIZE_MAX, read_arrow);
    }
    assert_fails(read_arrow(arrow_file("lz4")), PENNON_UNSUPPORTED, "other than zstd");
    assert_fails(read_arrow(arrow_file("wide")), PENNON_CORRUPT, "32-bit integers");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(roaring_arrays),
        cmocka_unit_test(roaring_runs_and_bitmaps),
        cmocka_unit_test(arrow_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
