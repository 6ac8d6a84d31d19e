/* The cache gives the bytes of a remote file, whatever was fetched ahead. */
#include "check.h"
#include "runtime/context.h"
#include "runtime/parallel.h"
#include "storage/backend.h"
#include "storage/range_cache.h"

enum { FILE_SIZE = 1 << 20, GAP = 1000, LONGEST_READ = 20000 };

/* A remote file whose bytes follow from their position. */
typedef struct fixture {
    pn_object object;
    pennon_context *context;
    pn_range_cache *cache;
    atomic_size_t requests;
    atomic_bool is_down;
} fixture;

static uint8_t byte_at(uint64_t offset) { return (uint8_t)(offset * 7 + offset / 251); }

static pennon_status serve(pn_object *object, const pn_read *reads, size_t count,
                           pennon_error *error) {
    fixture *f = (fixture *)object;
    if (f->is_down) return pn_fail(error, PENNON_STORAGE, "the server is down");
    for (size_t r = 0; r < count; r++, f->requests++) {
        for (size_t i = 0; i < reads[r].size; i++)
            ((uint8_t *)reads[r].into)[i] = byte_at(reads[r].offset + i);
    }
    return PENNON_OK;
}

static void start(fixture *f, size_t limit) {
    static const pn_backend backend = {.gap = GAP, .is_remote = true, .read_ranges = serve};
    static char location[] = "mock://file";
    pennon_error error;
    *f = (fixture){.object = {.backend = &backend, .size = FILE_SIZE, .location = location}};
    assert_ok(pennon_context_create(NULL, &f->context, &error));
    f->cache = pn_range_cache_create(f->context->waiting_pool, f->context->memory, limit);
}

static void finish(fixture *f) {
    pn_range_cache_close(f->cache);
    pennon_context_close(f->context);
}

static pennon_status read_and_compare(fixture *f, uint64_t offset, size_t size,
                                      pennon_error *error) {
    uint8_t bytes[LONGEST_READ] = {0};
    PN_TRY(pn_range_cache_read(f->cache, &f->object, &(pn_read){offset, size, bytes}, 1, error));
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] != byte_at(offset + i)) return pn_corrupt(error, "a wrong byte");
    }
    return PENNON_OK;
}

TEST(near_ranges_are_one_request_and_are_not_fetched_again) {
    fixture f;
    pennon_error error;
    const pn_read ranges[] = {
        {5000, 100, NULL}, {0, 100, NULL}, {900, 100, NULL}, {950, 300, NULL}};
    start(&f, FILE_SIZE);
    assert_ok(pn_range_cache_load(f.cache, &f.object, ranges, PN_COUNT(ranges), &error));
    assert_ok(read_and_compare(&f, 50, 1200, &error));
    assert_int_equal(f.requests, 2);
    assert_ok(read_and_compare(&f, 1000, 4100, &error));
    assert_int_equal(f.requests, 3);
    finish(&f);
}

TEST(a_failed_fetch_leaves_nothing_to_wait_for) {
    fixture f;
    pennon_error error;
    const pn_read ranges[] = {{0, 100, NULL}, {5000, 100, NULL}, {9000, 100, NULL}};
    start(&f, FILE_SIZE);
    f.is_down = true;
    assert_fails(pn_range_cache_load(f.cache, &f.object, ranges, PN_COUNT(ranges), &error),
                 PENNON_STORAGE, "down");
    f.is_down = false;
    assert_ok(read_and_compare(&f, 0, 9100, &error));
    finish(&f);
}

static pennon_status read_at_random(void *user, size_t item, pennon_error *error) {
    uint64_t seed = item;
    size_t size = 1 + next_random(&seed) % LONGEST_READ;
    return read_and_compare(user, next_random(&seed) % (FILE_SIZE - size), size, error);
}

TEST(many_threads_get_the_right_bytes_however_little_is_kept) {
    for (size_t limit = 1; limit <= FILE_SIZE; limit *= 32) {
        fixture f;
        pennon_error error;
        start(&f, limit);
        assert_ok(pn_parallel_for(f.context->waiting_pool, 2000, read_at_random, &f, &error));
        finish(&f);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(near_ranges_are_one_request_and_are_not_fetched_again),
        cmocka_unit_test(a_failed_fetch_leaves_nothing_to_wait_for),
        cmocka_unit_test(many_threads_get_the_right_bytes_however_little_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
