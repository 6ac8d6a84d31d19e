/* The foundations: bitmaps, memory, the cache, hashes, protobuf and UTF-8. */
#include "base/bitmap.h"
#include "base/hash.h"
#include "base/utf8.h"
#include "base/wire/protobuf.h"
#include "check.h"
#include "runtime/context.h"

enum { BITS = 300 };

static void randomise(uint8_t *bytes, size_t size, uint64_t *seed) {
    for (size_t i = 0; i < size; i++) bytes[i] = (uint8_t)next_random(seed);
}

TEST(a_lone_bit_is_found_from_anywhere) {
    enum { MANY = 2000 };
    uint8_t bits[MANY / 8];
    for (size_t lone = 0; lone < MANY; lone++) {
        const bool value = lone % 3;
        memset(bits, value ? 0 : 0xff, sizeof bits);
        bits[lone / 8] ^= (uint8_t)(1 << lone % 8);
        for (size_t first = lone % 7; first < MANY; first += 41) {
            assert_int_equal(pn_bitmap_find(bits, first, MANY, value), first > lone ? MANY : lone);
            assert_int_equal(pn_bitmap_find(bits, 0, first, value), pn_min(first, lone));
        }
    }
}

TEST(bitmaps_are_copied_and_counted_at_any_offset) {
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        uint8_t from[BITS / 8 + 1] = {0}, to[sizeof from], before[sizeof from];
        randomise(from, sizeof from, &seed);
        randomise(to, sizeof to, &seed);
        memcpy(before, to, sizeof to);
        size_t source = next_random(&seed) % 100, target = next_random(&seed) % 100;
        size_t count = next_random(&seed) % 200, ones = 0;
        pn_bitmap_copy(to, target, from, source, count);
        for (size_t i = 0; i < BITS; i++) {
            bool inside = i >= target && i < target + count;
            assert_int_equal(pn_bit(to, i),
                             inside ? pn_bit(from, i - target + source) : pn_bit(before, i));
            ones += inside && pn_bit(to, i);
        }
        assert_int_equal(pn_bitmap_count(to, target, count), ones);

        pn_bitmap_fill(to, target, count, round % 2);
        for (size_t i = 0; i < BITS; i++)
            assert_int_equal(pn_bit(to, i),
                             i >= target && i < target + count ? round % 2 : pn_bit(before, i));
    }
}

TEST(positions_are_those_of_the_set_bits) {
    uint64_t seed = 2;
    for (size_t count = 0; count <= BITS; count++) {
        uint8_t bits[BITS / 8 + 1] = {0};
        uint32_t positions[BITS + 8];
        randomise(bits, sizeof bits, &seed);
        size_t found = pn_bitmap_positions(bits, count, positions), next = 0;
        for (size_t i = 0; i < count; i++) {
            if (pn_bit(bits, i)) assert_int_equal(positions[next++], i);
        }
        assert_int_equal(found, next);
    }
}

TEST(rows_without_gaps_are_cut_as_a_range) {
    const uint32_t picks[] = {3, 4, 5, 9, 11};
    pn_rows rest = {100, PN_COUNT(picks), picks};
    pn_rows head = pn_rows_cut(&rest, 109);
    assert_null(head.picks);
    assert_int_equal(head.first, 103);
    assert_int_equal(head.count, 3);
    assert_int_equal(pn_rows_at(pn_rows_from(rest, 109), 1), 2);
}

TEST(utf8_is_strict) {
    const char *valid[] = {"",
                           "plain text, longer than a word",
                           "\xc2\x80",
                           "\xe0\xa0\x80",
                           "\xed\x9f\xbf",
                           "12345678\xf4\x8f\xbf\xbf"};
    const char *invalid[] = {"\x80",
                             "\xc0\x80",
                             "\xe0\x9f\xbf",
                             "\xed\xa0\x80",
                             "\xf0\x8f\xbf\xbf",
                             "\xf4\x90\x80\x80",
                             "1234567\xe2\x82",
                             "\xe2\x28\xa1",
                             "\xff"};
    for (size_t i = 0; i < PN_COUNT(valid); i++) assert_true(pn_is_utf8(pn_bytes_of(valid[i])));
    for (size_t i = 0; i < PN_COUNT(invalid); i++)
        assert_false(pn_is_utf8(pn_bytes_of(invalid[i])));
}

/* Short text is judged sequence by sequence, and long text in blocks of 128 bytes. */
TEST(utf8_is_judged_alike_anywhere_in_long_text) {
    static const uint8_t edges[] = {0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc0, 0xc1, 0xc2,
                                    0xdf, 0xe0, 0xe1, 0xed, 0xef, 0xf0, 0xf1, 0xf4, 0xf5};
    static const size_t places[] = {0, 60, 124, 125, 126, 127, 252, 253, 254, 255};
    const size_t n = PN_COUNT(edges);
    uint8_t text[300];
    for (size_t i = 0; i < n * n * n * n; i++) {
        const uint8_t four[] = {edges[i % n], edges[i / n % n], edges[i / n / n % n],
                                edges[i / n / n / n]};
        const bool is_valid = pn_is_utf8((pn_bytes){four, 4});
        for (size_t p = i % 3; p < PN_COUNT(places); p += is_valid ? 1 : 3) {
            memcpy((uint8_t *)memset(text, 'a', sizeof text) + places[p], four, 4);
            assert_int_equal(pn_is_utf8((pn_bytes){text, sizeof text}), is_valid);
            assert_int_equal(pn_is_utf8((pn_bytes){text, places[p] + 4}), is_valid);
        }
    }
}

TEST(the_hash_is_xxh64) {
    const char *sentence = "Nobody inspects the spammish repetition";
    assert_int_equal(pn_hash("", 0, 0), 0xef46db3751d8e999);
    assert_int_equal(pn_hash("abc", 3, 0), 0x44bc2cf5ad770999);
    assert_int_equal(pn_hash(sentence, strlen(sentence), 0), 0xfbcea83c8a378bf1);
}

TEST(a_message_that_is_cut_short_is_malformed) {
    const uint8_t message[] = {0x08, 0x96, 0x01, 0x12, 0x02, 'h', 'i'};
    pn_proto_field at[3];
    assert_true(pn_proto_fields((pn_bytes){message, sizeof message}, at, 3));
    assert_int_equal(at[1].value, 150);
    assert_true(pn_bytes_equal(at[2].bytes, pn_bytes_of("hi")));
    for (size_t size = 1; size < sizeof message; size++)
        assert_int_equal(pn_proto_fields((pn_bytes){message, size}, at, 3), size == 3);
}

TEST(messages_hold_no_terminal_escapes) {
    pennon_error error;
    pennon_status status = pn_corrupt(&error, "name '%s'", "\x1b[2J\xff\xc3\xa9");
    assert_int_equal(pn_error_add_context(&error, status, "opening %d", 7), PENNON_CORRUPT);
    assert_string_equal(error.message, "opening 7: name '?[2J?\xc3\xa9'");
}

TEST(options_of_older_and_newer_callers) {
    pennon_error error;
    uint64_t ours[3], older[2] = {16, 5}, newer[4] = {32, 5, 6, 0}, unset[2] = {0, 5};
    assert_ok(pn_options_read(older, ours, sizeof ours, &error));
    assert_true(ours[1] == 5 && ours[2] == 0);
    assert_ok(pn_options_read(newer, ours, sizeof ours, &error));
    newer[3] = 1;
    assert_fails(pn_options_read(newer, ours, sizeof ours, &error), PENNON_UNSUPPORTED,
                 "does not know");
    assert_fails(pn_options_read(unset, ours, sizeof ours, &error), PENNON_INVALID_ARGUMENT,
                 "_INIT");
}

static void *counted_allocate(void *user, size_t size) {
    *(size_t *)user += size;
    return pn_aligned_alloc(64, size);
}

static void counted_release(void *user, void *block, size_t size) {
    *(size_t *)user -= size;
    pn_free(block);
}

TEST(released_buffers_are_reused_within_the_limit) {
    pennon_error error;
    size_t held = 0;
    pn_memory *memory =
        pn_memory_create(&(pennon_allocator){counted_allocate, counted_release, &held});
    pn_memory_set_limit(memory, 1 << 20);
    pn_buffer buffer = {.memory = memory}, others[8];
    assert_ok(pn_buffer_resize(&buffer, 100000, &error));
    const uint8_t *first = buffer.data;
    pn_buffer_release(&buffer);
    assert_ok(pn_buffer_resize(&buffer, 99000, &error));
    assert_ptr_equal(buffer.data, first);
    pn_buffer_release(&buffer);

    for (size_t i = 0; i < PN_COUNT(others); i++) {
        others[i] = (pn_buffer){.memory = memory};
        assert_ok(pn_buffer_resize(&others[i], 300000, &error));
    }
    for (size_t i = 0; i < PN_COUNT(others); i++) pn_buffer_release(&others[i]);
    assert_in_range(held, 1, (1 << 20) + PN_COUNT(others) * PN_SLACK);
    assert_fails(pn_buffer_reserve(&buffer, SIZE_MAX, &error), PENNON_OUT_OF_MEMORY, "memory");
    pn_memory_release(memory);
    assert_int_equal(held, 0);
}

TEST(new_buffers_take_the_place_of_idle_ones_of_other_sizes) {
    enum { COUNT = 2000, SIZE = 8 << 10 };
    pennon_error error;
    size_t held = 0;
    pn_memory *memory =
        pn_memory_create(&(pennon_allocator){counted_allocate, counted_release, &held});
    pn_memory_set_limit(memory, 2 * COUNT * SIZE);
    const size_t sizes[] = {SIZE, SIZE / 8 * 5, SIZE / 2};
    for (size_t s = 0; s < PN_COUNT(sizes); s++) {
        pn_buffer buffers[COUNT];
        for (size_t i = 0; i < COUNT; i++) {
            buffers[i] = (pn_buffer){.memory = memory};
            assert_ok(pn_buffer_resize(&buffers[i], sizes[s], &error));
            assert_in_range(held, 1, COUNT * SIZE / 8 * 9);
        }
        for (size_t i = 0; i < COUNT; i++) pn_buffer_release(&buffers[i]);
    }
    pn_memory_release(memory);
}

TEST(buffers_are_aligned_wherever_they_lie) {
    pennon_error error;
    for (size_t size = 1; size < 8 << 20; size = size * 3 + 1) {
        pn_buffer buffer = {.shuns_heap = size % 2};
        assert_ok(pn_buffer_resize(&buffer, size, &error));
        assert_int_equal((uintptr_t)buffer.data % 64, 0);
        memset(buffer.data, 1, size + PN_SLACK);
        pn_buffer_release(&buffer);
    }
}

TEST(a_buffer_is_reused_on_the_core_that_took_it_before_any_other) {
    pennon_error error;
    pn_memory *memory = pn_memory_create(NULL);
    pn_memory_set_limit(memory, 1 << 20);
    pn_buffer near = {.memory = memory}, far = {.memory = memory};
    assert_ok(pn_buffer_resize(&near, 1000, &error));
    assert_ok(pn_buffer_resize(&far, 1000, &error));
    const pn_buffer was_near = near, was_far = far;
    far.shelf = near.shelf ^ 1;
    pn_buffer_release(&near);
    pn_buffer_release(&far);
    assert_ok(pn_buffer_resize(&near, 1000, &error));
    assert_ok(pn_buffer_resize(&far, 1000, &error));
    if (near.shelf == was_near.shelf) { /* or the thread has moved */
        assert_ptr_equal(near.data, was_near.data);
        assert_ptr_equal(far.data, was_far.data);
    }
    pn_buffer_release(&near);
    pn_buffer_release(&far);
    pn_memory_release(memory);
}

static size_t destroyed;

static void destroy_item(pn_cached *item) {
    destroyed++;
    pn_free(item);
}

static bool is_cached(pn_cache *cache, uint64_t owner) {
    pn_cached *item = pn_cache_find(cache, (pn_cache_key){.part = owner});
    pn_cached_release(item);
    return item != NULL;
}

TEST(the_cache_drops_what_was_used_least_recently) {
    enum { ITEMS = 200, ROOM = 100, SIZE = 1000 };
    pn_cache *cache = pn_cache_create();
    pn_cache_set_limit(cache, (size_t)ROOM * SIZE);
    for (uint64_t owner = 0; owner < ITEMS; owner++) {
        pn_cached *item = pn_malloc(sizeof *item);
        pn_cached_init(item, SIZE, destroy_item);
        pn_cache_add(cache, (pn_cache_key){.part = owner}, item);
        pn_cached_release(item);
        assert_true(is_cached(cache, 0));
    }
    assert_int_equal(destroyed, ITEMS - ROOM);
    assert_false(is_cached(cache, ROOM));
    assert_true(is_cached(cache, ROOM + 1));

    pn_cached *in_use = pn_cache_find(cache, (pn_cache_key){.part = 0});
    in_use->size += (size_t)ROOM * SIZE;
    pn_cache_update(cache, in_use);
    assert_false(is_cached(cache, 0));
    assert_int_equal(destroyed, ITEMS - 1);
    pn_cached_release(in_use);
    assert_int_equal(destroyed, ITEMS);
    pn_cache_destroy(cache);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lone_bit_is_found_from_anywhere),
        cmocka_unit_test(bitmaps_are_copied_and_counted_at_any_offset),
        cmocka_unit_test(positions_are_those_of_the_set_bits),
        cmocka_unit_test(rows_without_gaps_are_cut_as_a_range),
        cmocka_unit_test(utf8_is_strict),
        cmocka_unit_test(utf8_is_judged_alike_anywhere_in_long_text),
        cmocka_unit_test(the_hash_is_xxh64),
        cmocka_unit_test(a_message_that_is_cut_short_is_malformed),
        cmocka_unit_test(messages_hold_no_terminal_escapes),
        cmocka_unit_test(options_of_older_and_newer_callers),
        cmocka_unit_test(released_buffers_are_reused_within_the_limit),
        cmocka_unit_test(new_buffers_take_the_place_of_idle_ones_of_other_sizes),
        cmocka_unit_test(buffers_are_aligned_wherever_they_lie),
        cmocka_unit_test(a_buffer_is_reused_on_the_core_that_took_it_before_any_other),
        cmocka_unit_test(the_cache_drops_what_was_used_least_recently),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
