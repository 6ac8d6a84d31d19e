/* The cache gives the bytes of a remote file, whatever was fetched ahead. */
#include <stdlib.h>

#include "check.h"
#include "runtime/context.h"
#include "runtime/parallel.h"
#include "storage/backend.h"
#include "storage/range_request.h"

enum { FILE_SIZE = 8 << 20, GAP = 1000, LONGEST_READ = 20000 };

/* A remote file whose bytes follow from their position. */
typedef struct fixture {
    pennon_context *context;
    pn_range_cache *cache;
    atomic_size_t requests;
    atomic_bool is_down;
} fixture;

/* One thread's way to it. */
typedef struct handle {
    pn_object object;
    pn_traffic traffic;
    fixture *file;
} handle;

static uint8_t byte_at(uint64_t offset) { return (uint8_t)(offset * 7 + offset / 251); }

static pennon_status serve(pn_object *object, const pn_read *reads, size_t count,
                           pennon_error *error) {
    fixture *f = ((handle *)object)->file;
    if (f->is_down) return pn_fail(error, PENNON_STORAGE, "the server is down");
    for (size_t r = 0; r < count; r++, f->requests++) {
        for (size_t i = 0; i < reads[r].size; i++)
            ((uint8_t *)reads[r].into)[i] = byte_at(reads[r].offset + i);
    }
    return PENNON_OK;
}

static pennon_status stream(pn_object *object, uint64_t offset, size_t size, pn_sink *sink,
                            pennon_error *error) {
    uint8_t *bytes = pn_malloc(size);
    pennon_status status = serve(object, &(pn_read){offset, size, bytes}, 1, error);
    /* In pieces, the first half of them twice, as when a broken request is repeated. */
    for (size_t end = size / 2, attempt = 0; status == PENNON_OK && attempt < 2;
         end = size, attempt++) {
        for (size_t at = 0; at < end; at += LONGEST_READ)
            sink->put(sink, at, (pn_bytes){bytes + at, pn_min(end - at, LONGEST_READ)});
    }
    pn_free(bytes);
    return status;
}

static pn_object *open_handle(fixture *f, pn_range_lease *lease, handle *out) {
    static const pn_backend backend = {
        .gap = GAP, .is_remote = true, .read_ranges = serve, .stream = stream};
    static char location[] = "mock://file";
    *out = (handle){{&backend, FILE_SIZE, &out->traffic, .location = location},
                    {.range_cache = f->cache, .lease = lease},
                    f};
    return &out->object;
}

static pennon_status load(fixture *f, pn_range_lease *lease, const pn_read *ranges, size_t count,
                          pennon_error *error) {
    return pn_object_prefetch(open_handle(f, lease, &(handle){0}), ranges, count, error);
}

static void start(fixture *f, size_t memory) {
    pennon_error error;
    const pennon_context_options options = {sizeof options, .memory_bytes = memory};
    *f = (fixture){0};
    assert_ok(pennon_context_create(&options, &f->context, &error));
    f->cache = pn_range_cache_create(f->context);
}

static void finish(fixture *f) {
    pn_range_cache_close(f->cache);
    assert_int_equal(f->context->bytes_fetched, 0);
    pennon_context_close(f->context);
}

static pennon_status read_and_compare(fixture *f, uint64_t offset, size_t size,
                                      pennon_error *error) {
    uint8_t bytes[LONGEST_READ] = {0};
    PN_TRY(pn_object_read_ranges(open_handle(f, NULL, &(handle){0}),
                                 &(pn_read){offset, size, bytes}, 1, error));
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
    assert_ok(load(&f, NULL, ranges, PN_COUNT(ranges), &error));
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
    assert_fails(load(&f, NULL, ranges, PN_COUNT(ranges), &error), PENNON_STORAGE, "down");
    f.is_down = false;
    assert_ok(read_and_compare(&f, 0, 9100, &error));
    finish(&f);
}

TEST(leased_bytes_beyond_the_memory_wait_on_disk) {
    fixture f;
    pennon_error error;
    pn_range_lease lease = {0};
    start(&f, 1);
    assert_ok(load(&f, &lease, &(pn_read){0, FILE_SIZE, NULL}, 1, &error));
    assert_int_equal(f.context->bytes_fetched, PN_RANGE_BLOCK);
    assert_ok(read_and_compare(&f, PN_RANGE_BLOCK - 100, LONGEST_READ, &error));
    assert_ok(read_and_compare(&f, FILE_SIZE / 2, LONGEST_READ, &error));
    assert_int_equal(f.requests, 1);
    pn_range_lease_end(f.cache, &lease);
    assert_ok(read_and_compare(&f, FILE_SIZE / 2, LONGEST_READ, &error));
    assert_int_equal(f.requests, 2);
    finish(&f);
}

TEST(without_a_disk_they_are_fetched_when_they_are_read) {
    fixture f;
    pennon_error error;
    pn_range_lease lease = {0};
    setenv("TMPDIR", "/nonexistent", 1);
    start(&f, 1);
    assert_ok(load(&f, &lease, &(pn_read){0, FILE_SIZE, NULL}, 1, &error));
    assert_true(lease.is_full);
    assert_int_equal(f.context->bytes_fetched, PN_RANGE_BLOCK);
    assert_ok(read_and_compare(&f, FILE_SIZE / 2, LONGEST_READ, &error));
    assert_int_equal(f.requests, 2);
    pn_range_lease_end(f.cache, &lease);
    unsetenv("TMPDIR");
    finish(&f);
}

TEST(the_start_of_a_request_is_freed_once_it_has_been_read) {
    fixture f;
    pennon_error error;
    pn_range_lease all = {0}, rest = {0};
    start(&f, 2 * FILE_SIZE);
    assert_ok(load(&f, &all, &(pn_read){0, 4 * PN_RANGE_BLOCK, NULL}, 1, &error));
    assert_ok(load(&f, &rest, &(pn_read){3 * PN_RANGE_BLOCK, PN_RANGE_BLOCK, NULL}, 1, &error));
    assert_ok(read_and_compare(&f, 2 * PN_RANGE_BLOCK - 100, 100, &error));
    pn_range_lease_end(f.cache, &all);
    assert_int_equal(f.context->bytes_fetched, 2 * PN_RANGE_BLOCK); /* the third is still unread */
    assert_ok(read_and_compare(&f, 2 * PN_RANGE_BLOCK, 100, &error));
    assert_int_equal(f.requests, 1);
    pn_range_lease_end(f.cache, &rest);
    assert_int_equal(f.context->bytes_fetched, 0);
    finish(&f);
}

static pennon_status read_at_random(void *user, size_t item, pennon_error *error) {
    uint64_t seed = item;
    size_t size = 1 + next_random(&seed) % LONGEST_READ;
    const pn_read range = {next_random(&seed) % (FILE_SIZE - size), size, NULL};
    pn_range_lease lease = {0};
    pennon_status status = item % 2 ? load(user, &lease, &range, 1, error) : PENNON_OK;
    if (status == PENNON_OK) status = read_and_compare(user, range.offset, size, error);
    pn_range_lease_end(((fixture *)user)->cache, &lease);
    return status;
}

TEST(many_threads_get_the_right_bytes_however_little_is_kept) {
    for (size_t limit = 1; limit <= 2 * FILE_SIZE; limit <<= 24) {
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
        cmocka_unit_test(leased_bytes_beyond_the_memory_wait_on_disk),
        cmocka_unit_test(the_start_of_a_request_is_freed_once_it_has_been_read),
        cmocka_unit_test(without_a_disk_they_are_fetched_when_they_are_read),
        cmocka_unit_test(many_threads_get_the_right_bytes_however_little_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
